"""Every way in which the cells of a Word table span or shift."""

from __future__ import annotations

from . import sample
from . import wordml as w
from .package import Package

MERGE_DOWN, MERGED = w.values(vMerge="restart"), "<w:vMerge/>"


def skipping(before: int = 0, after: int = 0) -> str:
    widths = f"""<w:wBefore w:w="{before * w.COLUMN_WIDTH}" w:type="dxa"/>
        <w:wAfter w:w="{after * w.COLUMN_WIDTH}" w:type="dxa"/>"""
    return w.values(gridBefore=before, gridAfter=after) + widths


@sample(same_grid=True, shows=[r"Closed \| Closed \| Matinee"])
def cells_spanning_columns() -> Package:
    return w.document(
        w.table(
            4,
            w.row("Hall", "Monday", "Tuesday", "Friday"),
            w.row("Odeon", w.cell("Closed", span=2), "Matinee"),
            w.row(w.cell("Rialto", span=3), "Gala"),
            w.row("Lyric", "", w.cell("Rehearsal", span=2)),
        )
    )


@sample(same_grid=True, shows=[r"North \| Oats", r"North \| Rye", r"\| +\| Spelt"])
def cells_spanning_rows() -> Package:
    return w.document(
        w.table(
            3,
            w.row("Region", "Crop", "Tonnes"),
            w.row(w.cell("North", MERGE_DOWN), "Barley", "310"),
            w.row(w.cell("", MERGED), "Oats", "425"),
            w.row(w.cell("", w.values(vMerge="continue")), "Rye", "96"),
            w.row("", "Spelt", "58"),
            w.row(w.cell("Fallow", MERGE_DOWN, span=2), "17"),
            w.row(w.cell("", MERGED, span=2), "23"),
        )
    )


@sample(same_grid=True)
def rows_that_start_late_or_end_early() -> Package:
    return w.document(
        w.table(
            4,
            w.row("Stop", "Early", "Noon", "Late"),
            w.row("611", "612", "613", properties=skipping(before=1)),
            w.row("Mill", "721", properties=skipping(after=2)),
            w.row(w.cell("832", MERGE_DOWN), properties=skipping(before=2, after=1)),
            w.row("Ferry", "941", w.cell("", MERGED), "943"),
        )
    )


@sample(same_grid=True)
def legacy_horizontal_merges() -> Package:
    first, rest = w.values(hMerge="restart"), "<w:hMerge/>"
    return w.document(
        w.table(
            3,
            w.row("Shift", "Nurse", "Ward"),
            w.row(w.cell("Unstaffed", first), w.cell("", rest), "Cedar"),
            w.row("Night", "Imani", "Birch"),
        )
    )


@sample(same_grid=True)
def rows_and_cells_in_controls() -> Package:
    return w.document(
        w.table(
            3,
            w.row("Part", "Stock", "Bin"),
            w.row("Washer", w.control("", w.cell("640")), "Upper"),
            w.control(
                "<w15:repeatingSection/>",
                w.control("<w15:repeatingSectionItem/>", w.row("Rivet", "85", "Lower")),
                w.control("<w15:repeatingSectionItem/>", w.row("Dowel", "212", "Side")),
            ),
            w.row("Shim", "33", "Back", properties=f"<w:ins {w.CHANGE}/>"),
        )
    )


@sample(same_grid=True, absent="Discontinued 999")
def deleted_row() -> Package:
    removed = [w.cell(w.paragraph(w.deleted(text))) for text in ("Discontinued", "999")]
    return w.document(
        w.table(
            2,
            w.row("Model", "Price"),
            w.row(*removed, properties=f"<w:del {w.CHANGE}/>"),
            w.row("Current", "145"),
        )
    )


@sample()
def nested_and_floating_tables() -> Package:
    inner = w.table(2, w.row("Flour", "500"), w.row("Salt", "9"))
    floating = '<w:tblpPr w:vertAnchor="text" w:horzAnchor="margin" w:tblpY="900"/>'
    return w.document(
        w.table(
            4,
            w.row("Recipe", w.cell("Makeup", span=3)),
            w.row(
                "Loaf",
                w.cell(w.paragraph("Weigh") + inner + w.paragraph("Mix"), span=3),
            ),
            w.row(
                "either|or", w.cell(w.paragraph("Rest") + w.paragraph("Bake"), span=3)
            ),
        ),
        w.paragraph("Between"),
        w.table(2, w.row("Sidebar", "Oven 230"), properties=floating),
        w.paragraph("Serve"),
    )


@sample(repeated="Locker Holder")
def header_row_on_each_page() -> Package:
    rows = [
        w.row(str(100 + number), f"badge {700 + 3 * number}") for number in range(80)
    ]
    return w.document(
        w.table(2, w.row("Locker", "Holder", properties="<w:tblHeader/>"), *rows)
    )
