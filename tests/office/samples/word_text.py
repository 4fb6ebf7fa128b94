"""Word's running text: characters, tracked changes, hidden text, notes, comments and headers."""

from __future__ import annotations

import docx

from . import sample
from . import wordml as w
from .drawingml import png
from .package import Package

RAISED = w.values(vertAlign="superscript")
VANISH = "<w:vanish/>"


def symbol(code: str, font: str = "Symbol") -> str:
    return f'<w:r><w:sym w:font="{font}" w:char="{code}"/></w:r>'


def note_mark(kind: str, number: int) -> str:
    return f'<w:r><w:rPr>{RAISED}</w:rPr><w:{kind}Reference w:id="{number}"/></w:r>'


def note(kind: str, *content: str) -> str:
    return w.paragraph(
        f"<w:r><w:rPr>{RAISED}</w:rPr><w:{kind}Ref/></w:r>", " ", *content
    )


def margin(kind: str, number: int, pages: str = "default") -> str:
    return f'<w:{kind}Reference w:type="{pages}" r:id="{kind}{number}"/>'


@sample(same_lines=True)
def written_by_python_docx() -> Package:
    document = docx.Document()
    document.add_heading("Orchard survey", 0)
    document.add_heading("Yield", 1)
    document.add_paragraph("Pears rose 12.5% to £3,480.", "Intense Quote")
    for step in ("Prune", "Graft", "Harvest"):
        document.add_paragraph(step, "List Number")
    document.add_paragraph("Ladders", "List Bullet")
    document.add_paragraph("Baskets", "List Number 2")
    document.add_picture(png())
    table = document.add_table(2, 2)
    for cell, text in zip(
        [*table.row_cells(0), *table.row_cells(1)], ["Tree", "Age", "Quince", "37"]
    ):
        cell.text = text
    return Package.saved_by(document.save, "docx")


@sample(same_lines=True, shows=["Passed [✓✔]", "Failed [✗✘🗶]"])
def symbols() -> Package:
    font = '<w:rFonts w:ascii="Symbol" w:hAnsi="Symbol"/>'
    return w.document(
        w.paragraph("Dose 75 ", symbol("F06D"), "g for ", symbol("F0A3"), " 4 weeks"),
        w.paragraph("Keep at ", symbol("F02D"), "18 ", symbol("F0B0"), "C"),
        w.paragraph("Load 47 k", symbol("F057"), " ", symbol("F0B1"), " 5%"),
        w.paragraph(symbol("F044"), "t ", symbol("F0B3"), " 9 ", symbol("F0B4"), " 16"),
        w.paragraph("Typed in the font ", w.run("\uf061 \uf062 \uf0b9 \uf070", font)),
        w.paragraph("Passed ", symbol("F0FC", "Wingdings")),
        w.paragraph("Failed ", symbol("F0FB", "Wingdings")),
    )


@sample(shows=[r"6\.02 × 10 +23"])
def runs_and_breaks() -> Package:
    return w.document(
        w.paragraph(
            "Water", w.run("proof", "<w:b/>"), '<w:proofErr w:type="spellEnd"/>', "ing"
        ),
        w.paragraph("Pay 1", w.run("4", "<w:i/>"), w.run("50.", "<w:b/>"), "75 now"),
        w.paragraph("6.02 × 10", w.run("23", RAISED), " per mole"),
        w.paragraph("CO", w.run("2", w.values(vertAlign="subscript")), " level"),
        w.paragraph(
            "left", "<w:r><w:tab/></w:r>", "right", "<w:r><w:br/></w:r>", "below"
        ),
        w.paragraph("carriage", "<w:r><w:cr/></w:r>", "return"),
        w.paragraph(
            "near",
            '<w:r><w:ptab w:relativeTo="margin" w:alignment="right" w:leader="none"/></w:r>',
            " far",
        ),
        w.paragraph("Dial 555", "<w:r><w:noBreakHyphen/></w:r>", "0188"),
        w.paragraph("hyphen", "<w:r><w:softHyphen/></w:r>", "ation"),
        w.paragraph(
            w.run("shouted ", "<w:caps/>"), w.run("Dignified", "<w:smallCaps/>")
        ),
        w.paragraph(
            w.run("cancelled", "<w:strike/>"), " ", w.run("void", "<w:dstrike/>")
        ),
        w.paragraph("overleaf", w.PAGE_BREAK, "continued"),
    )


@sample(shows=["Once upon"])
def drop_cap() -> Package:
    dropped = '<w:framePr w:dropCap="drop" w:lines="3" w:wrap="around" w:vAnchor="text" w:hAnchor="text"/>'
    return w.document(
        w.paragraph("O", properties=dropped), w.paragraph("nce upon a time")
    )


@sample(same_lines=True)
def text_that_looks_like_markdown() -> Package:
    lines = [
        "# of crates: 14",
        "> 65 years",
        "- 8 degrees",
        "1987. A wet year",
        "3) typed by hand",
        "Use *stars* and `ticks` and __bars__",
        "See [this](that) and [^it]",
        "Tag <b>bold</b> &amp; <!-- aside -->",
        "From $20 to $35",
        r"Open C:\temp\*.log",
    ]
    return w.document(*(w.paragraph(w.run(line)) for line in lines))


@sample()
def scripts_and_ruby() -> Package:
    ruby = f"""<w:r><w:ruby><w:rubyPr>{w.values(rubyAlign="center", hps=10, hpsRaise=18, hpsBaseText=20, lid="ja-JP")}</w:rubyPr>
        <w:rt>{w.run("やま", w.values(sz=10))}</w:rt><w:rubyBase>{w.run("山")}</w:rubyBase></w:ruby></w:r>"""
    return w.document(
        w.paragraph("Größe żółć Ελλάδα Москва"),
        w.paragraph(w.run("ספר חדש", "<w:rtl/>"), properties="<w:bidi/>"),
        w.paragraph(f'<w:dir w:val="ltr">{w.run("embedded")}</w:dir>'),
        w.paragraph(f'<w:bdo w:val="ltr">{w.run("overridden")}</w:bdo>'),
        w.paragraph("東京 ", ruby),
    )


@sample(same_lines=True, absent="thirty rescinded")
def tracked_changes() -> Package:
    moved = w.run("Signed in duplicate.")
    was_bold = f"<w:rPrChange {w.CHANGE}><w:rPr><w:b/></w:rPr></w:rPrChange>"
    removed_mark = f"<w:rPr><w:del {w.CHANGE}/></w:rPr>"
    return w.document(
        w.paragraph("Pay within ", w.deleted("thirty"), w.inserted("sixty"), " days."),
        w.paragraph(f"<w:moveFrom {w.CHANGE}>{moved}</w:moveFrom>", "Witnessed."),
        w.paragraph("Dated. ", f"<w:moveTo {w.CHANGE}>{moved}</w:moveTo>"),
        w.paragraph(w.inserted("Added "), w.run("plainly", was_bold)),
        w.paragraph("Two halves ", properties=removed_mark),
        w.paragraph("are joined."),
        w.paragraph("Fee ", w.deleted("rescinded "), "2", w.inserted("5"), "0 euros"),
        w.item(1, 0, "Kept"),
        w.paragraph(
            w.inserted("Newly listed"),
            properties=f"{w.numbered(1)}<w:rPr><w:ins {w.CHANGE}/></w:rPr>",
        ),
        w.item(1, 0, "Last"),
        numbering=w.lists(w.level(0, "decimal", "%1.")),
    )


@sample(hidden="margin 4417 answers styled inherited tucked")
def hidden_text() -> Package:
    return w.document(
        w.paragraph("Our price ", w.run("margin 4417 ", VANISH), "stands."),
        w.paragraph(w.run("answers", VANISH), properties=f"<w:rPr>{VANISH}</w:rPr>"),
        w.paragraph("Quiz ", w.run("styled", w.values(rStyle="Secret"))),
        w.paragraph("inherited", style="Hint"),
        w.paragraph(w.run("Revealed", w.values(vanish=0)), style="Key"),
        w.table(
            2, w.row("Cell", w.cell(w.paragraph("Open", w.run(" tucked", VANISH))))
        ),
        w.paragraph("End"),
        styles=w.style("secret", f"<w:rPr>{VANISH}</w:rPr>", "character")
        + w.style("key", f"<w:rPr>{VANISH}</w:rPr>")
        + w.style("hint", w.values(basedOn="Key")),
    )


# A mark is drawn in the text and again before its note.
@sample(repeated="1 2 3 i ii", shows=[r"Tides\. +1 ", r"Gauge\. +3 ", r"Winds\. +ii "])
def footnotes_and_endnotes() -> Package:
    return w.document(
        w.paragraph(
            "Tides.", note_mark("footnote", 1), " Currents.", note_mark("endnote", 1)
        ),
        w.paragraph(
            "Swell.", note_mark("footnote", 2), " Winds.", note_mark("endnote", 2)
        ),
        w.table(
            2, w.row(w.cell(w.paragraph("Gauge.", note_mark("footnote", 3))), "Buoy")
        ),
        w.paragraph("Calm"),
        footnotes=w.notes(
            "footnote",
            note("footnote", "Almanac, page 88."),
            note("footnote", "Measured offshore.") + w.paragraph("Peak 7.4 metres."),
            note("footnote", "Error 15 ", symbol("F06D"), "m."),
        ),
        endnotes=w.notes(
            "endnote",
            note("endnote", "Drift bottles."),
            note("endnote", "Beaufort scale."),
        ),
    )


@sample(repeated="D E †", shows=[r"Basalt\. +D ", r"Shale\. +† ", r"Gneiss\. +E "])
def footnote_labels() -> Package:
    custom = f"""<w:r><w:rPr>{RAISED}</w:rPr><w:footnoteReference w:customMarkFollows="1" w:id="2"/>
        <w:t>†</w:t></w:r>"""
    numbering = (
        f"<w:footnotePr>{w.values(numFmt='upperLetter', numStart=4)}</w:footnotePr>"
    )
    return w.document(
        w.paragraph("Basalt.", note_mark("footnote", 1)),
        w.paragraph("Shale.", custom),
        w.paragraph("Gneiss.", note_mark("footnote", 3)),
        page=numbering,
        settings=numbering + w.SETTINGS,
        footnotes=w.notes(
            "footnote",
            note("footnote", "Volcanic"),
            w.paragraph(w.run("†", RAISED), " Sedimentary"),
            note("footnote", "Metamorphic"),
        ),
    )


@sample(shows=["Noor", "Pavel"])
def comments() -> Package:
    document = docx.Document()
    budget = document.add_paragraph("The budget is 8,200.")
    document.add_comment(budget.runs, "Was 7,650 before.\nPlease confirm.", "Noor")
    document.add_comment(budget.runs, "Agreed yesterday", "Pavel")
    cell = document.add_table(1, 2).cell(0, 1).paragraphs[0]
    document.add_comment(cell.add_run("Venue"), "Too small", "Noor")
    return Package.saved_by(document.save, "docx")


@sample(page_numbers="2 3 4", repeated="Leaf Confidential")
def headers_and_footers() -> Package:
    margins = (
        margin("header", 1, "first") + margin("header", 2) + margin("header", 3, "even")
    )
    margins += (
        margin("footer", 1) + margin("footer", 2, "even") + margin("footer", 3, "first")
    )
    return w.document(
        w.paragraph("Cover", w.PAGE_BREAK, "Verso", w.PAGE_BREAK, "Recto"),
        w.section_break(margins + "<w:titlePg/>"),
        w.paragraph("Appendix"),
        page=margin("header", 4, "even"),
        settings="<w:evenAndOddHeaders/>" + w.SETTINGS,
        header1=w.table(2, w.row("Letterhead", "Form Q-77")) + w.paragraph(),
        header2=w.paragraph("Odd running title"),
        header3=w.paragraph("Even revision 19"),
        header4=w.paragraph("Superseded annex"),
        footer1=w.paragraph("Leaf ", w.field("PAGE", "3")),
        footer2=w.paragraph("Confidential ", w.field("PAGE", "2")),
        footer3=w.paragraph("Registered office"),
    )


@sample(absent="titular sinister")
def headers_that_are_switched_off() -> Package:
    return w.document(
        w.paragraph("Minutes"),
        page=margin("header", 1)
        + margin("header", 2, "first")
        + margin("header", 3, "even"),
        header1=w.paragraph("Parish council"),
        header2=w.paragraph("titular"),
        header3=w.paragraph("sinister"),
    )


@sample(same_lines=True)
def longer_than_one_reply() -> Package:
    text = "entry {} was weighed, sealed and carried to the northern warehouse"
    return w.document(
        *(w.item(1, 0, text.format(5000 + number)) for number in range(400)),
        numbering=w.lists(w.level(0, "decimal", "%1.")),
    )
