"""Presentations from python-pptx, whose template is PowerPoint's own."""

from __future__ import annotations

import pptx
from pptx.oxml import parse_xml
from pptx.shapes.autoshape import Shape
from pptx.slide import Slide

from .drawingml import frame
from .package import XMLNS, Package

FIRST_SLIDE = "ppt/slides/slide1.xml"
TITLE_SLIDE, TITLE_AND_CONTENT, TWO_CONTENTS, TITLE_ONLY = 0, 1, 3, 5


class Deck:
    def __init__(self) -> None:
        self.presentation = pptx.Presentation()

    def slide(self, title: str, layout: int = TITLE_ONLY) -> Slide:
        slide = self.presentation.slides.add_slide(
            self.presentation.slide_layouts[layout]
        )
        slide.shapes.title.text = title
        return slide

    def package(self) -> Package:
        return Package.saved_by(self.presentation.save, "pptx")


def run(text: str, attributes: str = "", properties: str = "") -> str:
    return f'<a:r><a:rPr lang="en-US" {attributes}>{properties}</a:rPr><a:t>{text}</a:t></a:r>'


def paragraph(*content: str, depth: int = 0, bullet: str = "") -> str:
    """Plain text stands for a run."""
    runs = "".join(piece if piece.startswith("<") else run(piece) for piece in content)
    indent = f'marL="{700000 * (depth + 1)}" indent="-700000"' if bullet else ""
    return f'<a:p {XMLNS}><a:pPr lvl="{depth}" {indent}>{bullet}</a:pPr>{runs}</a:p>'


def counted(scheme: str, start: int = 1) -> str:
    return (
        f'<a:buFont typeface="+mj-lt"/><a:buAutoNum type="{scheme}" startAt="{start}"/>'
    )


def fill(shape: Shape, *paragraphs: str) -> None:
    body = shape.text_frame.paragraphs[0]._p.getparent()
    body.remove(shape.text_frame.paragraphs[0]._p)
    body.extend(map(parse_xml, paragraphs))


def add_box(
    owner: Slide,
    top: float,
    *paragraphs: str,
    attributes: str = "",
    placeholder: str = "",
) -> None:
    """Puts text on a slide, a layout or a master, `top` centimetres down."""
    place = f"<a:xfrm>{frame(2, top, 20, len(paragraphs))}</a:xfrm>"
    shape = f"""<p:sp {XMLNS}><p:nvSpPr><p:cNvPr id="{100 + len(owner.shapes)}" name="Box" {attributes}/>
        <p:cNvSpPr/><p:nvPr>{placeholder}</p:nvPr></p:nvSpPr>
        <p:spPr>{place}<a:prstGeom prst="rect"><a:avLst/></a:prstGeom></p:spPr>
        <p:txBody><a:bodyPr wrap="square"/>{"".join(paragraphs)}</p:txBody></p:sp>"""
    owner.shapes._spTree.insert_element_before(parse_xml(shape), "p:extLst")
