"""Word's fields, forms and content controls."""

from __future__ import annotations

from . import sample
from . import wordml as w
from .package import Package

TICKED, UNTICKED = "[☒☑]", "☐"


@sample(
    same_lines=True, absent="MERGEFIELD MERGEFORMAT ARABIC ADDIN citationID indexed"
)
def field_results() -> Package:
    simple = (
        f'<w:fldSimple w:instr=" SEQ Figure \\* ARABIC ">{w.run("1")}</w:fldSimple>'
    )
    return w.document(
        w.paragraph("Figure ", simple, " Kiln"),
        w.paragraph("Figure ", w.field(r"SEQ Figure \* ARABIC", "2"), " Wheel"),
        w.paragraph("Fired at ", w.bookmark(1, "heat", "1280 degrees")),
        w.paragraph(
            "Never above ", w.field(r"REF heat \h \* MERGEFORMAT", "1280 degrees")
        ),
        w.paragraph("Dear ", w.field("MERGEFIELD Surname", "«Surname»")),
        w.paragraph(
            "As shown ",
            w.field('ADDIN ZOTERO_ITEM {"citationID":"x"}', "(Okafor, 2019)"),
        ),
        w.paragraph("Glazes", w.field('XE "indexed"'), " vary"),
    )


@sample(absent="HYPERLINK PAGEREF", page_numbers="1 1")
def contents_and_links() -> Package:
    def entry(title: str, anchor: str) -> str:
        page = w.field(rf"PAGEREF {anchor} \h", "1")
        content = w.runs(title, "<w:r><w:tab/></w:r>", page)
        return f'<w:hyperlink w:anchor="{anchor}">{content}</w:hyperlink>'

    start = (
        w.field_mark("begin")
        + w.field_code(r'TOC \o "1-3" \h')
        + w.field_mark("separate")
    )
    tab_stop = '<w:tabs><w:tab w:val="right" w:leader="dot" w:pos="9000"/></w:tabs>'
    gallery = (
        f"<w:docPartObj>{w.values(docPartGallery='Table of Contents')}</w:docPartObj>"
    )
    package = w.document(
        w.control(
            gallery,
            w.paragraph(start, entry("Arrival", "_Toc1"), properties=tab_stop),
            w.paragraph(entry("Departure", "_Toc2"), properties=tab_stop),
            w.paragraph(w.field_mark("end")),
        ),
        w.paragraph(w.bookmark(1, "_Toc1", "Arrival"), style="Heading1"),
        w.paragraph(f'<w:hyperlink r:id="site">{w.run("Timetable")}</w:hyperlink>'),
        w.paragraph(w.bookmark(2, "_Toc2", "Departure"), style="Heading1"),
        w.paragraph(
            w.field(
                'HYPERLINK "https://example.org/b"', "Book ", w.run("seats", "<w:b/>")
            )
        ),
        styles=w.style("heading 1", f"<w:pPr>{w.values(outlineLvl=0)}</w:pPr>"),
    )
    package.relate(w.MAIN, "site", "hyperlink", "https://example.org/a")
    return package


# LibreOffice works an IF out anew and draws nothing, where Word shows the stored result.
@sample(same_lines=True, absent="MERGEFIELD loser QUOTE", shows=["Result Champion"])
def nested_fields() -> Package:
    condition = w.field_code("IF") + w.field("MERGEFIELD Rank", "7")
    condition += w.field_code('= 7 "Champion" "loser"')
    return w.document(
        w.paragraph(
            "Result ",
            w.field_mark("begin") + condition + w.field_mark("separate"),
            "Champion",
            w.field_mark("end"),
        ),
        w.paragraph("Motto ", w.field('QUOTE "Onward"', "Onward")),
        w.paragraph(
            w.field_mark("begin"),
            w.field_code("BIBLIOGRAPHY"),
            w.field_mark("separate"),
            "Abara 2004",
        ),
        w.paragraph("Brandt 2011", w.field_mark("end")),
        w.paragraph("Afterword"),
    )


@sample(shows=["Gap 40 ± 2"], absent="MACROBUTTON NoMacro")
def fields_without_a_result() -> Package:
    return w.document(
        w.paragraph("Gap 40 ", w.field(r'SYMBOL 177 \f "Symbol" \s 10'), " 2"),
        w.paragraph("Name ", w.field("MACROBUTTON NoMacro Click and type")),
    )


@sample(
    absent="Breakfast Supper Economy FORMTEXT",
    shows=[
        f"{TICKED} Vegan",
        f"{UNTICKED} Halal",
        f"{TICKED} Kosher",
        f"{UNTICKED} Raw",
    ],
)
def legacy_form() -> Package:
    def box(state: str) -> str:
        return w.field(
            "FORMCHECKBOX", form=f"<w:checkBox><w:sizeAuto/>{state}</w:checkBox>"
        )

    def choice(state: str, *entries: str) -> str:
        listed = "".join(w.values(listEntry=entry) for entry in entries)
        return w.field("FORMDROPDOWN", form=f"<w:ddList>{state}{listed}</w:ddList>")

    return w.document(
        w.paragraph(
            "Guest ", w.field("FORMTEXT", "Mirela Stan", form="<w:textInput/>")
        ),
        w.paragraph(box(w.values(default=0) + "<w:checked/>"), " Vegan"),
        w.paragraph(box(w.values(default=0)), " Halal"),
        w.paragraph(box(w.values(default=1)), " Kosher"),
        w.paragraph(box(w.values(default=1, checked=0)), " Raw"),
        w.paragraph(
            "Meal ", choice(w.values(result=1), "Breakfast", "Luncheon", "Supper")
        ),
        w.paragraph("Cabin ", choice("", "Premium", "Economy")),
    )


@sample(absent="Lisbon internal", shows=[f"{TICKED} Insured", f"{UNTICKED} Fragile"])
def content_controls() -> Package:
    def box(state: int, shown: str) -> str:
        states = """<w14:checkedState w14:val="2612" w14:font="MS Gothic"/>
            <w14:uncheckedState w14:val="2610" w14:font="MS Gothic"/>"""
        checkbox = (
            f'<w14:checkbox><w14:checked w14:val="{state}"/>{states}</w14:checkbox>'
        )
        return w.control(checkbox, shown)

    cities = """<w:listItem w:displayText="Lisbon" w:value="L"/>
        <w:listItem w:displayText="Tallinn" w:value="T"/>"""
    date = f"""<w:date w:fullDate="2031-03-14T00:00:00Z">
        {w.values(dateFormat="d MMMM yyyy", lid="en-GB")}</w:date>"""
    return w.document(
        w.paragraph(
            "Sender ", w.control(w.values(tag="internal") + "<w:text/>", "Halvard")
        ),
        w.paragraph(
            "Port ", w.control(f"<w:dropDownList>{cities}</w:dropDownList>", "Tallinn")
        ),
        w.paragraph("Via ", w.control(f"<w:comboBox>{cities}</w:comboBox>", "Gdynia")),
        w.paragraph("Sails ", w.control(date, "14 March 2031")),
        w.paragraph(box(1, "☒"), " Insured"),
        w.paragraph(box(0, "☐"), " Fragile"),
        w.paragraph(
            "Weight ", w.control("<w:showingPlcHdr/><w:text/>", "Enter kilograms")
        ),
        w.control(
            "", w.paragraph("Outer block"), w.control("", w.paragraph("Nested remark"))
        ),
    )


@sample(same_lines=True)
def wrappers_around_text() -> Package:
    def custom(content: str) -> str:
        return (
            f'<w:customXml w:uri="urn:example" w:element="part">{content}</w:customXml>'
        )

    place = f'<w:smartTag w:uri="urn:example" w:element="place">{w.run("Dunedin")}</w:smartTag>'
    alternatives = f"""<mc:AlternateContent xmlns:future="urn:example:future">
        <mc:Choice Requires="future"><future:thing/></mc:Choice>
        <mc:Fallback>{w.run("fallback")}</mc:Fallback></mc:AlternateContent>"""
    editable = f'<w:permStart w:id="1" w:edGrp="everyone"/>{w.run("Editable")}<w:permEnd w:id="1"/>'
    return w.document(
        w.paragraph("Born in ", place),
        w.paragraph("Invoice ", custom(w.run("60412"))),
        custom(w.paragraph("Tagged paragraph")),
        w.paragraph(editable, " range"),
        w.paragraph("Older readers see the ", alternatives),
    )
