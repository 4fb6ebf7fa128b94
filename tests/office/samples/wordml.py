"""WordprocessingML, as Word writes it. Wherever content is taken, plain text stands for a run."""

from __future__ import annotations

from xml.sax.saxutils import escape

from .drawingml import CENTIMETRE, frame, graphic
from .package import MICROSOFT, NAMESPACES, XMLNS, Package

MAIN = "word/document.xml"
CHANGE = 'w:id="900" w:author="Ingrid" w:date="2024-05-06T07:08:00Z"'
PAGE = """<w:pgSz w:w="11906" w:h="16838"/>
    <w:pgMar w:top="1440" w:right="1200" w:bottom="1440" w:left="1200" w:header="600" w:footer="600"/>"""
PAGE_BREAK = '<w:r><w:br w:type="page"/></w:r>'
COLUMN_WIDTH = 1800
STYLES = """<w:style w:type="paragraph" w:default="1" w:styleId="Normal"><w:name w:val="Normal"/></w:style>"""
SETTINGS = f"""<w:compat><w:compatSetting w:name="compatibilityMode" w:uri="{MICROSOFT}/word"
    w:val="15"/></w:compat>"""


def document(*blocks: str, styles: str = "", page: str = "", **parts: str) -> Package:
    """`page` has the last section's properties. `parts` are such as `numbering` and `header1`."""
    package = Package("docx")
    body = f"<w:body>{''.join(blocks)}<w:sectPr>{page}{PAGE}</w:sectPr></w:body>"
    package.add(MAIN, "wordprocessingml.document.main", root("document", body))
    package.relate("", "main", "officeDocument", MAIN)
    for name, xml in {"styles": STYLES + styles, "settings": SETTINGS, **parts}.items():
        kind = name.rstrip("0123456789")
        tag = {"header": "hdr", "footer": "ftr"}.get(kind, kind)
        package.add(f"word/{name}.xml", f"wordprocessingml.{kind}", root(tag, xml))
        package.relate(MAIN, name, kind, f"word/{name}.xml")
    return package


def root(tag: str, content: str) -> str:
    return f'<w:{tag} {XMLNS} mc:Ignorable="w14 w15">{content}</w:{tag}>'


def values(**elements: object) -> str:
    """`values(numId=2)` is `<w:numId w:val="2"/>`."""
    return "".join(f'<w:{tag} w:val="{value}"/>' for tag, value in elements.items())


def run(text: str, properties: str = "", tag: str = "t") -> str:
    return f'<w:r><w:rPr>{properties}</w:rPr><w:{tag} xml:space="preserve">{escape(text)}</w:{tag}></w:r>'


def runs(*content: str) -> str:
    return "".join(piece if piece.startswith("<") else run(piece) for piece in content)


def paragraph(*content: str, properties: str = "", style: str = "") -> str:
    named = values(pStyle=style) if style else ""
    return f"<w:p><w:pPr>{named}{properties}</w:pPr>{runs(*content)}</w:p>"


def section_break(properties: str) -> str:
    return paragraph(properties=f"<w:sectPr>{properties}{PAGE}</w:sectPr>")


def style(name: str, content: str, kind: str = "paragraph") -> str:
    identifier = name.title().replace(" ", "")
    return f'<w:style w:type="{kind}" w:styleId="{identifier}">{values(name=name)}{content}</w:style>'


def inserted(*content: str) -> str:
    return f"<w:ins {CHANGE}>{runs(*content)}</w:ins>"


def deleted(text: str) -> str:
    return f"<w:del {CHANGE}>{run(text, tag='delText')}</w:del>"


def bookmark(number: int, name: str, *content: str) -> str:
    return f'<w:bookmarkStart w:id="{number}" w:name="{name}"/>{runs(*content)}<w:bookmarkEnd w:id="{number}"/>'


def field_mark(kind: str, content: str = "") -> str:
    return f'<w:r><w:fldChar w:fldCharType="{kind}">{content}</w:fldChar></w:r>'


def field_code(code: str) -> str:
    return run(f" {code} ", tag="instrText")


def field(code: str, *result: str, form: str = "") -> str:
    data = f"<w:ffData><w:enabled/>{form}</w:ffData>" if form else ""
    shown = field_mark("separate") + runs(*result) if result else ""
    return field_mark("begin", data) + field_code(code) + shown + field_mark("end")


def control(properties: str, *content: str) -> str:
    return f"<w:sdt><w:sdtPr>{properties}</w:sdtPr><w:sdtContent>{runs(*content)}</w:sdtContent></w:sdt>"


def level(
    depth: int, form: str, label: str, start: int = 1, linked: str = "", font: str = ""
) -> str:
    link = values(pStyle=linked) if linked else ""
    fonts = (
        f'<w:rPr><w:rFonts w:ascii="{font}" w:hAnsi="{font}" w:hint="default"/></w:rPr>'
    )
    return f"""<w:lvl w:ilvl="{depth}">{values(start=start, numFmt=form)}{link}{values(lvlText=label)}
        <w:pPr><w:ind w:left="{720 * (depth + 1)}" w:hanging="720"/></w:pPr>{fonts if font else ""}</w:lvl>"""


def list_instance(number: int, definition: int, overrides: str = "") -> str:
    return f'<w:num w:numId="{number}">{values(abstractNumId=definition)}{overrides}</w:num>'


def lists(*definitions: str) -> str:
    """Each definition gets an instance, numbered from 1."""
    numbered = list(enumerate(definitions, 1))
    return "".join(
        f'<w:abstractNum w:abstractNumId="{number}">{levels}</w:abstractNum>'
        for number, levels in numbered
    ) + "".join(list_instance(number, number) for number, _ in numbered)


def numbered(instance: int, depth: int = 0) -> str:
    return f"<w:numPr>{values(ilvl=depth, numId=instance)}</w:numPr>"


def item(instance: int, depth: int, *content: str) -> str:
    return paragraph(*content, properties=numbered(instance, depth))


def cell(content: str = "", properties: str = "", span: int = 1) -> str:
    blocks = content if content.startswith("<") else paragraph(content)
    spanning = values(gridSpan=span) if span > 1 else ""
    return f'<w:tc><w:tcPr><w:tcW w:w="{COLUMN_WIDTH * span}" w:type="dxa"/>{spanning}{properties}</w:tcPr>{blocks}</w:tc>'


def row(*cells: str, properties: str = "") -> str:
    content = "".join(xml if xml.startswith("<") else cell(xml) for xml in cells)
    return f"<w:tr><w:trPr>{properties}</w:trPr>{content}</w:tr>"


def table(columns: int, *rows: str, properties: str = "") -> str:
    grid = f'<w:gridCol w:w="{COLUMN_WIDTH}"/>' * columns
    return f"""<w:tbl><w:tblPr>{properties}<w:tblW w:w="{COLUMN_WIDTH * columns}" w:type="dxa"/>
        <w:tblLayout w:type="fixed"/></w:tblPr><w:tblGrid>{grid}</w:tblGrid>{"".join(rows)}</w:tbl>"""


def notes(kind: str, *contents: str) -> str:
    """The footnotes or endnotes after Word's two separators, numbered from 1."""
    xml = ""
    for number, separator in [(-1, "separator"), (0, "continuationSeparator")]:
        line = paragraph(f"<w:r><w:{separator}/></w:r>")
        xml += f'<w:{kind} w:type="{separator}" w:id="{number}">{line}</w:{kind}>'
    for number, content in enumerate(contents, 1):
        xml += f'<w:{kind} w:id="{number}">{content}</w:{kind}>'
    return xml


def drawing(content: str, width: float, height: float, attributes: str = "") -> str:
    return f"""<w:drawing><wp:inline><wp:extent cx="{int(width * CENTIMETRE)}" cy="{int(height * CENTIMETRE)}"/>
        <wp:docPr id="7" name="Object" {attributes}/>{content}</wp:inline></w:drawing>"""


def shape(blocks: str, top: float = 0) -> str:
    return f"""<wps:wsp><wps:cNvSpPr txBox="1"/><wps:spPr><a:xfrm>{frame(0, top, 10, 2.5)}</a:xfrm>
        <a:prstGeom prst="rect"><a:avLst/></a:prstGeom></wps:spPr>
        <wps:txbx><w:txbxContent>{blocks}</w:txbxContent></wps:txbx><wps:bodyPr/></wps:wsp>"""


def vml_box(blocks: str) -> str:
    return f"""<w:pict><v:rect style="width:280pt;height:70pt"><v:textbox>
        <w:txbxContent>{blocks}</w:txbxContent></v:textbox></v:rect></w:pict>"""


def text_box(blocks: str) -> str:
    """Word stores the text twice: for itself, and for its older versions."""
    modern = drawing(graphic(NAMESPACES["wps"], shape(blocks)), 10, 2.5)
    return f"""<w:r><mc:AlternateContent><mc:Choice Requires="wps">{modern}</mc:Choice>
        <mc:Fallback>{vml_box(blocks)}</mc:Fallback></mc:AlternateContent></w:r>"""
