"""Word's numbering. Each label is compared on the line of its own item."""

from __future__ import annotations

from . import sample
from . import wordml as w
from .package import Package

CLAUSES = (
    w.level(0, "decimal", "%1.")
    + w.level(1, "decimal", "%1.%2")
    + w.level(2, "lowerLetter", "(%3)")
    + w.level(3, "lowerRoman", "(%4)")
)


def three_of_each(*forms: tuple[str, str, int]) -> Package:
    """A list for each number format, label and start."""
    items = [
        w.item(instance, 0, f"{form} {place}")
        for instance, (form, _, _) in enumerate(forms, 1)
        for place in ("opens", "goes on", "closes")
    ]
    return w.document(*items, numbering=w.lists(*(w.level(0, *form) for form in forms)))


@sample(same_lines=True)
def clauses() -> Package:
    return w.document(
        w.item(1, 0, "Mooring"),
        w.item(1, 1, "Berths are let yearly"),
        w.item(1, 1, "Fees fall due in spring"),
        w.paragraph("A plain paragraph interrupts nothing."),
        w.item(1, 2, "by transfer"),
        w.item(1, 3, "from abroad"),
        w.item(1, 3, "from home"),
        w.item(1, 2, "by cheque"),
        w.item(1, 0, "Leaving"),
        w.item(1, 1, "Notice takes a month"),
        w.item(1, 2, "in writing"),
        w.table(2, w.row("Harbour", "Quay")),
        w.item(1, 1, "Keys are returned"),
        numbering=w.lists(CLAUSES),
    )


@sample(same_lines=True)
def latin_number_formats() -> Package:
    return three_of_each(
        ("decimal", "%1)", 98),
        ("decimalZero", "%1.", 8),
        ("upperRoman", "%1.", 48),
        ("lowerRoman", "[%1]", 3),
        ("upperLetter", "Annex %1:", 25),
        ("lowerLetter", "%1)", 52),
        ("ordinal", "%1", 11),
        ("cardinalText", "%1:", 18),
        ("ordinalText", "%1,", 1),
        ("none", "Note%1:", 1),
    )


@sample(same_lines=True)
def other_scripts_number_formats() -> Package:
    return three_of_each(
        ("decimalEnclosedCircle", "%1", 4),
        ("russianLower", "%1)", 1),
        ("russianUpper", "%1.", 3),
        ("chineseCounting", "第%1章", 9),
        ("japaneseCounting", "%1.", 2),
        ("ideographTraditional", "%1.", 1),
        ("ideographZodiac", "%1.", 1),
        ("aiueoFullWidth", "%1.", 1),
        ("irohaFullWidth", "%1.", 2),
        ("ganada", "%1.", 1),
    )


@sample(same_lines=True)
def restarts_and_overrides() -> Package:
    def override(content: str) -> str:
        return f'<w:lvlOverride w:ilvl="0">{content}</w:lvlOverride>'

    return w.document(
        w.item(1, 0, "Sift"),
        w.item(1, 0, "Knead"),
        w.item(2, 0, "Another list between"),
        w.item(1, 0, "Prove"),
        w.item(3, 0, "A second instance counts on"),
        w.item(4, 0, "Restarted"),
        w.item(4, 0, "Glaze"),
        w.item(5, 0, "Set to forty"),
        w.item(5, 1, "Cool"),
        w.item(6, 0, "Redefined"),
        w.item(6, 0, "Slice"),
        numbering=w.lists(CLAUSES, w.level(0, "upperLetter", "%1."))
        + w.list_instance(3, 1)
        + w.list_instance(4, 1, override(w.values(startOverride=1)))
        + w.list_instance(5, 1, override(w.values(startOverride=40)))
        + w.list_instance(
            6,
            1,
            override(w.values(startOverride=7) + w.level(0, "upperRoman", "§ %1", 7)),
        ),
    )


@sample(same_lines=True)
def numbered_through_styles() -> Package:
    def heading(depth: int) -> str:
        properties = w.numbered(1, depth) + w.values(outlineLvl=depth)
        return w.style(f"heading {depth + 1}", f"<w:pPr>{properties}</w:pPr>")

    return w.document(
        w.paragraph("Scope", style="Heading1"),
        w.paragraph("Vessels", style="Heading2"),
        w.paragraph("Unnumbered aside", style="Heading2", properties=w.numbered(0)),
        w.paragraph("Cargo", style="Heading2"),
        w.paragraph("Duties", style="Heading1"),
        w.paragraph("Pilots", style="Heading2"),
        w.paragraph("Sound the horn", style="Step"),
        w.paragraph("Drop the anchor", style="UrgentStep"),
        w.paragraph("Log the hour", style="Step"),
        styles=heading(0)
        + heading(1)
        + w.style("step", f"<w:pPr><w:numPr>{w.values(numId=2)}</w:numPr></w:pPr>")
        + w.style("urgent step", w.values(basedOn="Step")),
        numbering=w.lists(
            w.level(0, "upperRoman", "Article %1", 4, linked="Heading1")
            + w.level(1, "decimalZero", "Section %1.%2", linked="Heading2"),
            w.level(0, "decimal", "Step %1:", linked="Step"),
        ),
    )


@sample(same_lines=True)
def list_style_link() -> Package:
    return w.document(
        w.item(2, 0, "Strings"),
        w.item(2, 1, "Viola"),
        w.item(2, 1, "Cello"),
        w.item(2, 0, "Brass"),
        styles=w.style("score", f"<w:pPr>{w.numbered(1)}</w:pPr>", "numbering"),
        numbering=w.lists(
            w.values(styleLink="Score")
            + w.level(0, "upperLetter", "%1)", 3)
            + w.level(1, "decimal", "%1-%2"),
            w.values(numStyleLink="Score"),
        ),
    )


@sample(same_lines=True)
def skipped_levels_and_empty_items() -> Package:
    outline = "".join(
        w.level(depth, "decimal", ".".join(f"%{n + 1}" for n in range(depth + 1)))
        for depth in range(9)
    )
    return w.document(
        w.item(1, 0, "Kingdom"),
        w.item(1, 2, "Class comes early"),
        w.item(1, 1, "Phylum"),
        w.item(1, 1),
        w.item(1, 1, "After a blank"),
        w.item(1, 8, "Variety"),
        w.item(1, 0, "Domain"),
        w.item(2, 0, "Counted from nought"),
        w.item(2, 0, "Onward"),
        numbering=w.lists(outline, w.level(0, "decimal", "%1.", 0)),
    )


@sample(same_lines=True)
def numbering_in_cells() -> Package:
    return w.document(
        w.item(1, 0, "Before the grid"),
        w.table(
            2,
            w.row("Number", "Task"),
            w.row(w.cell(w.item(2, 0)), "Sweep"),
            w.row(w.cell(w.item(2, 0)), "Polish"),
            w.row(w.cell(w.item(1, 0, "Inside") + w.item(1, 0, "Deeper"), span=2)),
        ),
        w.item(1, 0, "Beyond it"),
        numbering=w.lists(CLAUSES, w.level(0, "decimal", "R%1", 71)),
    )


@sample(same_lines=True, shows=[r"\A[^\uf000-\uf0ff]*\Z"])
def bullets_among_numbers() -> Package:
    return w.document(
        w.item(1, 0, "Tents"),
        w.item(1, 1, "Pegs"),
        w.item(1, 2, "Mallet"),
        w.item(2, 0, "Pitch"),
        w.item(2, 1, "Level ground"),
        w.item(2, 2, "Clear stones"),
        w.item(2, 2, "Check drainage"),
        w.item(2, 0, "Strike"),
        numbering=w.lists(
            w.level(0, "bullet", "\uf0b7", font="Symbol")
            + w.level(1, "bullet", "o", font="Courier New")
            + w.level(2, "bullet", "\uf0a7", font="Wingdings"),
            w.level(0, "decimal", "%1.", 5)
            + w.level(1, "bullet", "\uf0b7", font="Symbol")
            + w.level(2, "lowerRoman", "%3."),
        ),
    )
