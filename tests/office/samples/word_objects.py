"""Word's text boxes, frames, equations, charts and SmartArt."""

from __future__ import annotations

import io

import docx
from pptx.chart.data import CategoryChartData

from . import drawingml, sample
from . import wordml as w
from .drawingml import math, terms
from .package import NAMESPACES, Package

PLACE = "<w:r><w:drawing/></w:r>"


def equation(*pieces: str) -> str:
    return w.paragraph(
        f"<m:oMathPara><m:oMath>{terms(*pieces)}</m:oMath></m:oMathPara>"
    )


def place(package: Package, graphic: str) -> Package:
    package.replace(w.MAIN, PLACE, f"<w:r>{w.drawing(graphic, 15, 8)}</w:r>")
    return package


@sample(shows=[r"\A(?!(?s:.*)Flammable(?s:.*)Flammable)"])
def text_boxes() -> Package:
    return w.document(
        w.paragraph(
            "Before", w.text_box(w.paragraph("Flammable above 61 °C")), "after"
        ),
        w.paragraph(f"<w:r>{w.vml_box(w.paragraph('Older callout'))}</w:r>"),
        w.paragraph(w.text_box(w.table(2, w.row("Boxed", "Grid")) + w.paragraph())),
        w.paragraph(w.text_box(w.item(1, 0, "Evacuate") + w.item(1, 0, "Report"))),
        w.paragraph(
            "Framed aside",
            properties='<w:framePr w:w="3000" w:hAnchor="page" w:x="7000"/>',
        ),
        w.paragraph("Closing"),
        page='<w:headerReference w:type="default" r:id="header1"/>',
        header1=w.paragraph(w.text_box(w.paragraph("Banner overhead"))),
        numbering=w.lists(w.level(0, "upperLetter", "%1.", 16)),
    )


@sample()
def grouped_shapes() -> Package:
    size = f'cx="{10 * drawingml.CENTIMETRE}" cy="{6 * drawingml.CENTIMETRE}"'
    group = f"""<wpg:wgp><wpg:cNvGrpSpPr/><wpg:grpSpPr><a:xfrm>{drawingml.frame(0, 0, 10, 6)}
        <a:chOff x="0" y="0"/><a:chExt {size}/></a:xfrm></wpg:grpSpPr>
        {w.shape(w.paragraph("Intake valve"))}{w.shape(w.paragraph("Settling tank"), 3)}</wpg:wgp>"""
    package = w.document(w.paragraph("Flow"), w.paragraph(PLACE))
    return place(package, drawingml.graphic(NAMESPACES["wpg"], group))


@sample()
def equations() -> Package:
    summation = math("nary", '<m:chr m:val="∑"/>', sub="k", sup="64", e="w")
    rows = [
        f"<m:mr><m:e>{terms(a)}</m:e><m:e>{terms(b)}</m:e></m:mr>"
        for a, b in [("31", "32"), ("33", "34")]
    ]
    inline = f"<m:oMath>{terms(math('sSub', e='v', sub='0'), '≤', '88')}</m:oMath>"
    return w.document(
        w.paragraph("Provided that ", inline, " holds"),
        equation("y", "=", math("f", num="17", den="α")),
        equation(math("rad", deg="3", e="729"), "±", math("sSup", e="z", sup="12")),
        equation(summation, "≈", math("sSubSup", e="q", sub="5", sup="6")),
        equation(math("nary", sub="7", sup="9", e="g")),
        equation(math("func", fName="sin", e="θ"), "×", math("bar", e="u")),
        equation(math("d", e=f"<m:m>{''.join(rows)}</m:m>")),
        equation(
            math("limLow", e="lim", lim="n"), math("sPre", sub="92", sup="238", e="X")
        ),
        equation(math("borderBox", e="451"), math("groupChr", e="452")),
    )


@sample(
    axis_ticks="0 500 1000", shows=[r"Spring \| 412 \| 156", r"Autumn \| 873 \| 291"]
)
def chart_in_text() -> Package:
    data = CategoryChartData()
    data.categories = ["Spring", "Autumn"]
    data.add_series("Swifts", [412, 873])
    data.add_series("Herons", [156, 291])
    package = w.document(w.paragraph("Census"), w.paragraph(PLACE))
    return place(package, drawingml.column_chart(package, w.MAIN, "Birds ringed", data))


@sample()
def smart_art_in_text() -> Package:
    package = w.document(w.paragraph("Reporting lines"), w.paragraph(PLACE))
    nodes = [("Director", 0), ("Curator", 1), ("Archivist", 1), ("Team of 12", 3)]
    return place(package, drawingml.smart_art(package, w.MAIN, nodes))


# WordArt is drawn as curves, which have no words.
@sample(shows=["SPECIMEN"])
def watermark() -> Package:
    art = """<w:r><w:pict><v:shape id="PowerPlusWaterMarkObject1" type="#_x0000_t136"
        style="position:absolute;width:400pt;height:100pt;rotation:315">
        <v:textpath style="font-family:Calibri" string="SPECIMEN"/></v:shape></w:pict></w:r>"""
    return w.document(
        w.paragraph("Certificate of origin"),
        page='<w:headerReference w:type="default" r:id="header1"/>',
        header1=w.paragraph(art),
    )


@sample()
def document_merged_in() -> Package:
    inner, file = docx.Document(), io.BytesIO()
    inner.add_paragraph("Standard terms apply for 24 months")
    inner.save(file)
    package = w.document(
        w.paragraph("Offer"), '<w:altChunk r:id="terms"/>', w.paragraph("Signature")
    )
    content_type = (
        "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
    )
    package.add("word/terms.docx", content_type, file.getvalue())
    package.relate(w.MAIN, "terms", "aFChunk", "word/terms.docx")
    return package
