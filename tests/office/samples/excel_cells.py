"""Excel's cells: kinds of value, formulas, merges and what is hidden."""

from __future__ import annotations

import datetime

import openpyxl

from . import sample
from .package import Package
from .workbooks import FIRST_SHEET, Workbook


@sample(same_lines=True)
def kinds_of_value() -> Package:
    book = Workbook()
    sheet = book.sheet(
        ["Kind", "Value"],
        ["truth", True],
        ["falsehood", False],
        ["markup", "<b>5 & 6</b> *x*"],
        ["foreign", "Żubr 北海道"],
        ["literal escape", "_x0041_"],
        ["rich"],
        ["link"],
    )
    sheet.write_rich_string(
        "B7", "Sun", book.add_format({"bold": True}), "flower", " oil"
    )
    sheet.write_url("B8", "https://example.org/menu", string="Catalogue")
    return book.package()


@sample(absent="オオサカ")
def phonetic_guide_not_shown() -> Package:
    book = Workbook()
    book.sheet(["Branch", "大阪"])
    package = book.package()
    guide = '<rPh sb="0" eb="2"><t>オオサカ</t></rPh><phoneticPr fontId="0"/>'
    package.replace("xl/sharedStrings.xml", "大阪</t>", f"大阪</t>{guide}")
    return package


@sample(same_grid=True)
def inline_strings_without_addresses() -> Package:
    def text(word: str, address: str = "") -> str:
        return f'<c {address} t="inlineStr"><is><t>{word}</t></is></c>'

    book = Workbook()
    book.sheet()
    package = book.package()
    skipping = text("Vendor", 'r="C3"')
    rows = f"""<row>{text("Ticket")}{text("State")}{text("Owner")}</row>
        <row>{text("Leak")}<c/>{text("Plumber")}</row><row r="3">{text("Draught")}{skipping}</row>"""
    package.replace(FIRST_SHEET, "<sheetData/>", f"<sheetData>{rows}</sheetData>")
    return package


@sample(same_lines=True)
def stored_results() -> Package:
    book = Workbook()
    labels = ["sum", "ratio", "joined", "test", "division", "lookup", "array"]
    sheet = book.sheet(["Base", 40], *([label] for label in labels))
    sheet.write_formula("B2", "=B1+17", None, 57)
    sheet.write_formula("B3", "=B1/160", book.add_format({"num_format": "0%"}), 0.25)
    sheet.write_formula("B4", '=A1&"line"', None, "Baseline")
    sheet.write_formula("B5", "=B1>3", book.add_format({"num_format": "General"}), True)
    sheet.write_formula("B6", "=B1/0", None, "#DIV/0!")
    sheet.write_formula("B7", "=NA()", None, "#N/A")
    sheet.write_array_formula("B8", "{=SUM(B1:B2*2)}", None, 194)
    return book.package()


@sample(unstored_results="84 455 539", shows=[r"=B2.?C2", r"=B3.?C3", r"=SUM\(D2:D3\)"])
def formulas_without_results() -> Package:
    book = openpyxl.Workbook()
    book.active.append(["Item", "Count", "Each", "Cost"])
    book.active.append(["Bolt", 12, 7, "=B2*C2"])
    book.active.append(["Clamp", 35, 13, "=B3*C3"])
    book.active.append(["Total", None, None, "=SUM(D2:D3)"])
    return Package.saved_by(book.save, "xlsx")


@sample(unstored_results="33 51 69", shows=[r"=A2\+22", r"=A3\+22", r"=A4\+22"])
def shared_formula_without_results() -> Package:
    book = openpyxl.Workbook()
    for row in [["Now", "Later"], [11, "=FIRST"], [29, "=NEXT"], [47, "=NEXT"]]:
        book.active.append(row)
    package = Package.saved_by(book.save, "xlsx")
    package.replace(
        FIRST_SHEET, "<f>FIRST</f>", '<f t="shared" ref="B2:B4" si="0">A2+22</f>'
    )
    for _ in range(2):
        package.replace(FIRST_SHEET, "<f>NEXT</f>", '<f t="shared" si="0"/>')
    return package


@sample(same_lines=True)
def written_by_openpyxl() -> Package:
    book = openpyxl.Workbook(iso_dates=True)
    sheet = book.active
    sheet.column_dimensions["B"].width = 25
    sheet.append(["Event", "When"])
    sheet.append(["Launch", datetime.date(2029, 11, 23)])
    sheet.append(["Briefing", datetime.datetime.fromisoformat("2029-10-05T08:45:30")])
    sheet.append(["Burn", datetime.timedelta(hours=31, minutes=20)])
    return Package.saved_by(book.save, "xlsx")


@sample(
    same_grid=True,
    absent="buried",
    shows=[r"Pecan \| Nuts", r"Pear \| +\|", r"Tart \| Unknown \| Unknown"],
)
def merged_cells() -> Package:
    book = Workbook()
    sheet = book.sheet(
        ["Dish", "Allergen", "Shelf"],
        ["Praline", None, "Top"],
        ["Pecan", None, "Middle"],
        ["Pear", None, "Bottom"],
        ["Torte"],
        ["Tart"],
    )
    sheet.merge_range("B2:B3", "Nuts", book.top_left)
    sheet.merge_range("B5:C6", "Unknown", book.top_left)
    sheet.write("C6", "buried")
    return book.package()


@sample(same_grid=True)
def cells_far_apart() -> Package:
    book = Workbook()
    sheet = book.sheet()
    sheet.write_row("C4", ["Depot", "Vans", None, "Drivers"], book.top_left)
    sheet.write_row("C5", ["Leith", 14, None, 19], book.top_left)
    sheet.write_row("C6", ["Govan", None, None, 8], book.top_left)
    sheet.write("H30", "Stray", book.top_left)
    return book.package()


@sample(hidden="salaries 71000 passwords", warns=["Payroll", "Vault"])
def hidden_sheets() -> Package:
    book = Workbook()
    book.sheet(["Rota", "Hours"], ["Kitchen", 36])
    book.sheet(["salaries", 71000], name="Payroll").hide()
    book.sheet(["passwords"], name="Vault").very_hidden()
    book.sheet(["Holidays", "Days"], ["Summer", 15])
    return book.package()


@sample(hidden="markup 43 27 obsolete 66 folded 81")
def hidden_rows_and_columns() -> Package:
    book = Workbook()
    sheet = book.sheet(
        ["Product", "markup", "Price"],
        ["Lamp", 43, 120],
        ["obsolete", None, 66],
        ["folded", None, 81],
        ["Stool", 27, 95],
    )
    sheet.set_column("B:B", 30, None, {"hidden": True})
    sheet.set_row(2, None, None, {"hidden": True})
    sheet.set_row(3, None, None, {"hidden": True, "level": 1})
    return book.package()


@sample(shows=[r"Tandem \| 1,150"])
def table_with_totals() -> Package:
    book = Workbook()
    money = book.add_format({"num_format": "#,##0"})
    columns = [
        {"header": "Cycle", "total_string": "Altogether"},
        {
            "header": "Takings",
            "total_function": "sum",
            "total_value": 3590,
            "format": money,
        },
    ]
    data = [["Tandem", 1150], ["Folder", 2440]]
    book.sheet().add_table(
        "A1:B4", {"data": data, "columns": columns, "total_row": True}
    )
    return book.package()


@sample()
def many_rows_and_sheets() -> Package:
    book = Workbook()
    for start, name in [(10000, "Inbound"), (20000, "Outbound")]:
        rows = ([f"crate {start + n}", start + n + 0.5, -start - n] for n in range(500))
        book.sheet([name, "Gross", "Balance"], *rows)
    return book.package()
