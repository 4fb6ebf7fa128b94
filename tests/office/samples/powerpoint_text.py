"""PowerPoint's text: placeholders, lists, layouts, masters, notes, comments and what is hidden."""

from __future__ import annotations

from pptx.enum.shapes import MSO_SHAPE
from pptx.oxml import parse_xml
from pptx.util import Cm

from . import decks, sample
from .decks import Deck, add_box, counted, fill, paragraph, run
from .package import XMLNS, Package


@sample(same_lines=True, absent="Click Master")
def placeholders() -> Package:
    deck = Deck()
    deck.slide("Glacier retreat", decks.TITLE_SLIDE).placeholders[
        1
    ].text = "Season 2033"
    columns = deck.slide("Findings", decks.TWO_CONTENTS)
    fill(
        columns.placeholders[1],
        paragraph("Ice thinned"),
        paragraph("by 3.8 m", depth=1),
    )
    fill(columns.placeholders[2], paragraph("Lakes grew 27%"))
    deck.slide("Left unfilled", decks.TITLE_AND_CONTENT)
    return deck.package()


@sample(same_lines=True)
def automatic_numbers() -> Package:
    deck = Deck()
    schemes = {
        "arabicPeriod": 7,
        "arabicParenR": 21,
        "arabicParenBoth": 31,
        "arabicPlain": 41,
        "alphaLcParenR": 1,
        "alphaUcPeriod": 5,
        "alphaLcParenBoth": 16,
        "romanUcPeriod": 9,
        "romanLcParenBoth": 3,
    }
    for scheme, start in schemes.items():
        bullet = counted(scheme, start)
        items = [
            paragraph(f"{scheme} {place}", bullet=bullet)
            for place in ("opens", "closes")
        ]
        add_box(deck.slide("Scheme"), 5, *items)
    return deck.package()


@sample(same_lines=True)
def nested_and_interrupted_numbers() -> Package:
    numbers, letters = counted("arabicPeriod"), counted("alphaLcParenR")
    deck = Deck()
    add_box(
        deck.slide("Drill"),
        5,
        paragraph("Alarm", bullet=numbers),
        paragraph("Shout", depth=1, bullet=letters),
        paragraph("Ring", depth=1, bullet=letters),
        paragraph("Leave", bullet=numbers),
        paragraph("Stairs", depth=1, bullet=letters),
        paragraph("Gather", bullet=numbers),
        paragraph("Calmly", depth=1, bullet='<a:buChar char="•"/>'),
        paragraph("Count", bullet=numbers),
        paragraph("Afterwards", bullet="<a:buNone/>"),
    )
    return deck.package()


@sample(same_lines=True)
def numbers_from_the_layout() -> Package:
    deck = Deck()
    slide = deck.slide("Agenda", decks.TITLE_AND_CONTENT)
    styles = slide.slide_layout.placeholders[1].element.xpath(".//a:lstStyle")[0]
    level = f'<a:lvl1pPr {XMLNS} marL="900000" indent="-900000">{counted("romanUcPeriod")}</a:lvl1pPr>'
    styles.append(parse_xml(level))
    items = [paragraph("Welcome"), paragraph("Accounts"), paragraph("Elections")]
    fill(slide.placeholders[1], *items, paragraph("Refreshments", bullet="<a:buNone/>"))
    return deck.package()


@sample(shows=[r"10 +9 cells", "Under 35 μm"])
def runs_on_a_slide() -> Package:
    deck = Deck()
    slide = deck.slide("Culture\vmedium")
    link = slide.part.relate_to(
        "https://example.org/agar",
        "http://schemas.openxmlformats.org/officeDocument/2006/relationships/hyperlink",
        is_external=True,
    )
    in_symbol_font = run("\uf06d", properties='<a:sym typeface="Symbol" charset="2"/>')
    add_box(
        slide,
        6,
        paragraph("Incu", run("bat", 'b="1"'), "ion at ≥ 37 °C"),
        paragraph("10", run("9", 'baseline="30000"'), " cells"),
        paragraph("upper", "<a:br/>", "lower\ttabbed"),
        paragraph(run("Protocol", properties=f'<a:hlinkClick r:id="{link}"/>')),
        paragraph("Under 35 ", in_symbol_font, "m"),
        paragraph(
            run("sterile", 'cap="all"'), " ", run("reused", 'strike="sngStrike"')
        ),
    )
    return deck.package()


@sample()
def shapes_and_groups() -> Package:
    deck = Deck()
    shapes = deck.slide("Supply chain").shapes
    outer = shapes.add_group_shape().shapes
    inner = outer.add_group_shape().shapes
    for owner, form, top, text in [
        (shapes, MSO_SHAPE.CHEVRON, 5, "Quarry"),
        (outer, MSO_SHAPE.OVAL, 9, "Crusher 240 t"),
        (inner, MSO_SHAPE.RECTANGULAR_CALLOUT, 13, "Railhead"),
    ]:
        owner.add_shape(form, Cm(3), Cm(top), Cm(12), Cm(3)).text = text
    return deck.package()


@sample(repeated="Northwind Cooperative", absent="Unused Prompting")
def text_of_layouts_and_masters() -> Package:
    deck = Deck()
    layouts = deck.presentation.slide_layouts
    add_box(deck.presentation.slide_master, 16, paragraph("Northwind Cooperative"))
    add_box(layouts[decks.TITLE_ONLY], 14, paragraph("Embargoed until 9 June"))
    add_box(layouts[decks.TWO_CONTENTS], 14, paragraph("Unused"))
    layouts[decks.TITLE_AND_CONTENT].placeholders[1].text = "Prompting"
    deck.slide("Dividend")
    deck.slide("Outlook", decks.TITLE_AND_CONTENT)
    return deck.package()


@sample(absent="Suppressed")
def master_switched_off() -> Package:
    deck = Deck()
    add_box(deck.presentation.slide_master, 16, paragraph("Suppressed"))
    deck.slide("Bare canvas").slide_layout.element.set("showMasterSp", "0")
    return deck.package()


@sample(page_numbers="1 2", repeated="Trustees only Winter term")
def slide_footers() -> Package:
    deck = Deck()
    for number, title in enumerate(["Enrolment", "Bursaries"], 1):
        slide = deck.slide(title)
        field = f"""<a:fld id="{{C1FF6DA9-008F-8B48-92A6-B652298478BF}}" type="slidenum">
            <a:rPr lang="en-US"/><a:t>{number}</a:t></a:fld>"""
        footers = [("dt", "Winter term"), ("ftr", "Trustees only"), ("sldNum", field)]
        for index, (kind, content) in enumerate(footers, 10):
            placeholder = f'<p:ph type="{kind}" idx="{index}"/>'
            add_box(slide, 4 + index, paragraph(content), placeholder=placeholder)
    return deck.package()


@sample(page_numbers="1 3")
def speaker_notes() -> Package:
    deck = Deck()
    notes = deck.slide("Pricing").notes_slide.notes_text_frame
    notes.text = "Concede at most 6.5%\nMention the warranty"
    deck.slide("Silent")
    deck.slide("Questions").notes_slide.notes_text_frame.text = "Finish by 11:45"
    return deck.package()


@sample(shows=["Yusuf"])
def slide_comments() -> Package:
    deck = Deck()
    deck.slide("Roadmap")
    package = deck.package()
    authors = f"""<p:cmAuthorLst {XMLNS}>
        <p:cmAuthor id="0" name="Yusuf" initials="Y" lastIdx="1" clrIdx="0"/></p:cmAuthorLst>"""
    comments = f"""<p:cmLst {XMLNS}><p:cm authorId="0" dt="2024-05-06T07:08:00.000" idx="1">
        <p:pos x="100" y="100"/><p:text>Slipped by 13 weeks</p:text></p:cm></p:cmLst>"""
    for source, kind, name, xml in [
        ("ppt/presentation.xml", "commentAuthors", "ppt/commentAuthors.xml", authors),
        (decks.FIRST_SLIDE, "comments", "ppt/comments/comment1.xml", comments),
    ]:
        package.add(name, f"presentationml.{kind}", xml)
        package.relate(source, kind, kind, name)
    return package


@sample(hidden="Layoffs 340 whisper Postponed", warns=["2"])
def hidden_slides_and_shapes() -> Package:
    deck = Deck()
    opening = deck.slide("Expansion")
    add_box(opening, 6, paragraph("Opens in August"))
    add_box(opening, 8, paragraph("Postponed"), attributes='hidden="1"')
    backup = deck.slide("Layoffs 340")
    backup.element.set("show", "0")
    backup.notes_slide.notes_text_frame.text = "whisper"
    deck.slide("Thanks")
    return deck.package()
