"""What lies on and around Excel's cells: notes, headers, text boxes and charts."""

from __future__ import annotations

from xlsxwriter.chart import Chart

from . import drawingml, sample
from .package import XMLNS, Package
from .workbooks import Workbook


def rainfall_chart(book: Workbook, sheet: str) -> Chart:
    chart = book.add_chart({"type": "column"})
    chart.add_series(
        {
            "name": "Observed",
            "categories": f"={sheet}!$A$2:$A$3",
            "values": f"={sheet}!$B$2:$B$3",
        }
    )
    chart.set_title({"name": "Wettest towns"})
    chart.set_x_axis({"name": "Station"})
    chart.set_y_axis({"name": "Millimetres", "min": 0, "max": 400, "major_unit": 200})
    return chart


@sample(shows=["Oskar"])
def cell_notes() -> Package:
    book = Workbook()
    sheet = book.sheet(["Timber", "Rate"], ["Larch", 42])
    sheet.write_comment("B2", "Per metre, before 19% tax", {"author": "Oskar"})
    sheet.write_comment("A2", "Kiln dried\nGraded twice")
    sheet.write_comment("B3", "Nothing quoted yet")
    sheet.write("A3", "Walnut")
    return book.package()


@sample(page_numbers="1 1", absent="Arial")
def sheet_header_and_footer() -> Package:
    book = Workbook()
    sheet = book.sheet(["Fund", "Units"], ["Gilts", 730], name="Holdings")
    sheet.set_header('&L&"Arial,Bold"&14Unaudited&CProfit && loss&R&A')
    sheet.set_footer("&L&KFF0000Issue 58&RPage &P of &N")
    return book.package()


@sample()
def text_box_on_a_sheet() -> Package:
    book = Workbook()
    sheet = book.sheet(["Route", "Fare"], ["Coastal", 16])
    sheet.insert_textbox("A5", "Prices rise 4.5%\nfrom October", {"width": 300})
    sheet.insert_image("C5", "logo.png", {"image_data": drawingml.png()})
    book.sheet().insert_textbox("A1", "Alone on its sheet", {"width": 300})
    return book.package()


# The chart draws its categories from the cells.
@sample(axis_ticks="0 200 400", repeated="Bergen Galway")
def chart_on_a_sheet() -> Package:
    book = Workbook()
    sheet = book.sheet(["Town", "Rain"], ["Bergen", 271], ["Galway", 134], name="Data")
    sheet.insert_chart("A6", rainfall_chart(book, "Data"))
    return book.package()


@sample(axis_ticks="0 200 400", repeated="Cork Brest")
def chart_sheet() -> Package:
    book = Workbook()
    book.sheet(["Town", "Rain"], ["Cork", 118], ["Brest", 147], name="Data")
    book.add_chartsheet("Plot").set_chart(rainfall_chart(book, "Data"))
    return book.package()


# Calc lays a diagram out anew and draws none of this one, where Excel shows the saved drawing.
@sample(shows=["Collect", "Sort", "Bale"])
def smart_art_on_a_sheet() -> Package:
    book = Workbook()
    book.sheet(["Process"]).insert_textbox("A20", "Reviewed yearly", {"width": 500})
    package = book.package()
    part = "xl/drawings/drawing1.xml"
    diagram = drawingml.smart_art(
        package, part, [("Collect", 0), ("Sort", 0), ("Bale", 2)]
    )
    corners = "".join(
        f"""<xdr:{corner}><xdr:col>{column}</xdr:col><xdr:colOff>0</xdr:colOff>
        <xdr:row>{row}</xdr:row><xdr:rowOff>0</xdr:rowOff></xdr:{corner}>"""
        for corner, column, row in [("from", 0, 2), ("to", 2, 14)]
    )
    anchor = f"""<xdr:twoCellAnchor {XMLNS}>{corners}<xdr:graphicFrame macro=""><xdr:nvGraphicFramePr>
        <xdr:cNvPr id="9" name="Diagram"/><xdr:cNvGraphicFramePr/></xdr:nvGraphicFramePr>
        <xdr:xfrm>{drawingml.frame(0, 1, 11, 6)}</xdr:xfrm>{diagram}</xdr:graphicFrame>
        <xdr:clientData/></xdr:twoCellAnchor>"""
    package.insert(part, anchor, before="</xdr:wsDr>")
    return package
