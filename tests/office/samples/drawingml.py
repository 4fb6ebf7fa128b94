"""Charts, SmartArt, pictures and equations, which the three formats share."""

from __future__ import annotations

import io

from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from .package import MICROSOFT, NAMESPACES, OPEN_XML, XMLNS, Package

CENTIMETRE = 360_000


def png() -> io.BytesIO:
    file = io.BytesIO()
    Image.new("RGB", (40, 30), "teal").save(file, "PNG")
    file.seek(0)
    return file


def frame(left: float, top: float, width: float, height: float) -> str:
    """The content of an `xfrm`, from centimetres."""
    x, y, cx, cy = (int(length * CENTIMETRE) for length in (left, top, width, height))
    return f'<a:off x="{x}" y="{y}"/><a:ext cx="{cx}" cy="{cy}"/>'


def text_body(text: str) -> str:
    return f'<a:bodyPr/><a:p><a:r><a:rPr lang="en-US" sz="1200"/><a:t>{text}</a:t></a:r></a:p>'


def graphic(uri: str, content: str) -> str:
    return (
        f'<a:graphic><a:graphicData uri="{uri}">{content}</a:graphicData></a:graphic>'
    )


def column_chart(
    package: Package, source: str, title: str, data: CategoryChartData
) -> str:
    """Adds a chart with a legend, whose axis has the ticks 0, 500 and 1000. Gives its graphic."""
    name = f"{source.split('/')[0]}/charts/chart1.xml"
    package.add(name, "drawingml.chart", data.xml_bytes(XL_CHART_TYPE.COLUMN_CLUSTERED))
    package.relate(source, "chart", "chart", name)
    heading = f"<c:title><c:tx><c:rich>{text_body(title)}</c:rich></c:tx></c:title>"
    package.insert(name, heading, before="<c:autoTitleDeleted")
    scale = '<c:scaling><c:max val="1000"/><c:min val="0"/></c:scaling>'
    package.replace(name, "<c:scaling/>", scale)
    package.insert(name, '<c:majorUnit val="500"/>', before="</c:valAx>")
    legend = '<c:legend><c:legendPos val="r"/></c:legend>'
    package.replace(name, "</c:plotArea>", f"</c:plotArea>{legend}")
    return graphic(NAMESPACES["c"], '<c:chart r:id="chart"/>')


def smart_art(package: Package, source: str, nodes: list[tuple[str, int]]) -> str:
    """Adds a diagram with the drawing that Office saves beside it. Gives its graphic.

    A node is its text and its parent, which counts from 1, or is 0 for the root.
    """
    points, links, shapes = (
        '<dgm:pt modelId="0" type="doc"><dgm:prSet/></dgm:pt>',
        "",
        "",
    )
    for number, (text, parent) in enumerate(nodes, 1):
        order = sum(other == parent for _, other in nodes[: number - 1])
        points += f"""<dgm:pt modelId="{number}"><dgm:prSet phldrT="[Text]"/><dgm:spPr/>
            <dgm:t>{text_body(text)}</dgm:t></dgm:pt>"""
        links += f"""<dgm:cxn modelId="{100 + number}" srcId="{parent}" destId="{number}"
            srcOrd="{order}" destOrd="0"/>"""
        shapes += f"""<dsp:sp modelId="{200 + number}">
            <dsp:nvSpPr><dsp:cNvPr id="0" name=""/><dsp:cNvSpPr/></dsp:nvSpPr>
            <dsp:spPr><a:xfrm>{frame(2 * bool(parent), 1.2 * (number - 1), 8, 1)}</a:xfrm>
            <a:prstGeom prst="rect"><a:avLst/></a:prstGeom></dsp:spPr>
            <dsp:txBody>{text_body(text)}</dsp:txBody></dsp:sp>"""
    data = f"""<dgm:dataModel {XMLNS}><dgm:ptLst>{points}</dgm:ptLst><dgm:cxnLst>{links}</dgm:cxnLst>
        <dgm:extLst><a:ext uri="{NAMESPACES["dsp"]}"><dsp:dataModelExt relId="drawing"
        minVer="{OPEN_XML}/drawingml/2006/diagram"/></a:ext></dgm:extLst></dgm:dataModel>"""
    drawing = f"""<dsp:drawing {XMLNS}><dsp:spTree><dsp:nvGrpSpPr><dsp:cNvPr id="0" name=""/>
        <dsp:cNvGrpSpPr/></dsp:nvGrpSpPr><dsp:grpSpPr/>{shapes}</dsp:spTree></dsp:drawing>"""
    layout = f'<dgm:layoutDef {XMLNS}><dgm:layoutNode name="root"/></dgm:layoutDef>'
    style = f'<dgm:styleDef {XMLNS}><dgm:styleLbl name="node0"/></dgm:styleDef>'
    parts = {
        "data": ("drawingml.diagramData", "diagramData", data),
        "layout": ("drawingml.diagramLayout", "diagramLayout", layout),
        "style": ("drawingml.diagramStyle", "diagramQuickStyle", style),
        "colors": (
            "drawingml.diagramColors",
            "diagramColors",
            f"<dgm:colorsDef {XMLNS}/>",
        ),
        "drawing": (
            "application/vnd.ms-office.drawingml.diagramDrawing+xml",
            f"{MICROSOFT}/2007/relationships/diagramDrawing",
            drawing,
        ),
    }
    for identifier, (content_type, kind, xml) in parts.items():
        name = f"{source.split('/')[0]}/diagrams/{identifier}1.xml"
        package.add(name, content_type, xml)
        package.relate(source, identifier, kind, name)
    references = '<dgm:relIds r:dm="data" r:lo="layout" r:qs="style" r:cs="colors"/>'
    return graphic(NAMESPACES["dgm"], references)


def math(tag: str, properties: str = "", **arguments: str) -> str:
    """An element of Office Math. An argument that is plain text is a run."""
    content = "".join(
        f"<m:{name}>{terms(value)}</m:{name}>" for name, value in arguments.items()
    )
    return f"<m:{tag}><m:{tag}Pr>{properties}</m:{tag}Pr>{content}</m:{tag}>"


def terms(*pieces: str) -> str:
    return "".join(
        p if p.startswith("<") else f"<m:r><m:t>{p}</m:t></m:r>" for p in pieces
    )
