//! Tests of text, tables and SmartArt, and the builders that the tests of charts and slides share.

use super::graphic;
use crate::fixtures::zip;
use crate::model::Document;
use crate::package::Package;
use crate::xml::parse;
use crate::{Converted, Remarks};

/// Elements have no prefixes in these tests, since the readers go by local names.
pub const NAMESPACES: &str = r#"xmlns:r="http://purl.oclc.org/ooxml/officeDocument/relationships" xmlns:a14="http://schemas.microsoft.com/office/drawing/2010/main""#;

pub fn part(name: &str, text: impl Into<String>) -> (String, String) {
    (name.to_owned(), text.into())
}

/// Relations by their types and targets. Each one's id is its target.
pub fn relations(targets: &[(&str, &str)]) -> String {
    let relation = |(kind, target): &(&str, &str)| {
        let mode = if target.contains("://") { "External" } else { "Internal" };
        format!(r#"<Relationship Id="{target}" Type="x/{kind}" Target="{target}" TargetMode="{mode}"/>"#)
    };
    format!("<Relationships>{}</Relationships>", targets.iter().map(relation).collect::<String>())
}

pub fn paragraph(text: &str) -> String {
    format!("<p><r><t>{text}</t></r></p>")
}

/// A graphic that holds `content`, and can refer to `/data.xml` among `parts`.
pub fn drawn(content: &str, parts: &[(String, String)]) -> Converted {
    let targets =
        relations(&[("data", "/data.xml"), ("hyperlink", "https://example.org/"), ("hyperlink", "#mark")]);
    let bytes = zip(&[parts, &[part("_rels/host.xml.rels", targets)]].concat());
    let mut package = Package::open(&bytes).expect("a package");
    let relations = package.relations("host.xml").expect("relations");
    let source = format!("<graphicData {NAMESPACES}>{content}</graphicData>");
    let data = parse(&source).expect("valid XML");
    let mut document = Document::default();
    document.blocks =
        graphic(data.root_element(), &mut package, &relations, &mut document.warnings).expect("blocks");
    document.into_markdown(Remarks::Shown).expect("Markdown")
}

fn text(paragraphs: &str) -> String {
    drawn(&format!("<lockedCanvas><txBody>{paragraphs}</txBody></lockedCanvas>"), &[]).text
}

#[test]
fn runs_keep_what_their_formatting_says() {
    let runs = r#"<p><r><rPr b="1"/><t>Dose</t></r><r><t> 50 </t></r><r><rPr><latin typeface="Symbol"/></rPr><t>m</t></r>
        <r><t>g of 10</t></r><r><rPr baseline="30%"/><t>6</t></r><br/><r><rPr strike="dblStrike"/><t>old</t></r>
        <r><rPr><sym typeface="Wingdings"/></rPr><t> is &#xf0fc; done</t></r></p>"#;
    assert_eq!(text(runs), "**Dose** 50 µg of 10^6\n~~old~~ is ✓ done");
}

#[test]
fn a_link_is_one_link_however_its_runs_are_cut() {
    let run = |words, action| {
        format!(
            r#"<r><rPr><hlinkClick r:id="https://example.org/" action="{action}"/></rPr><t>{words}</t></r>"#
        )
    };
    let runs = [run("our ", ""), run("site", ""), run(" next", "ppaction://hlinksldjump")].concat();
    assert_eq!(text(&format!("<p>{runs}</p>")), "[our site](https://example.org/) next");
    assert_eq!(text(r##"<p><r><rPr><hlinkClick r:id="#mark"/></rPr><t>back</t></r></p>"##), "back");
}

#[test]
fn an_equation_is_read_and_its_picture_is_not() {
    let equation = r#"<p><AlternateContent><Choice Requires="a14"><m><oMathPara><oMath><f><num><r><t>𝑎</t></r></num>
        <den><r><t>b</t></r></den></f></oMath></oMathPara></m></Choice><Fallback><r><t>a/b</t></r></Fallback></AlternateContent></p>"#;
    assert_eq!(text(equation), r"$$\frac{a}{b}$$");
}

#[test]
fn numbers_count_by_level_and_start_where_they_are_told() {
    let item = |level, scheme, start, words| {
        format!(
            r#"<p><pPr lvl="{level}"><buAutoNum type="{scheme}" startAt="{start}"/></pPr><r><t>{words}</t></r></p>"#
        )
    };
    let paragraphs = [
        item(0, "arabicPeriod", 4, "four"),
        item(1, "alphaLcParenBoth", 1, "first"),
        item(1, "alphaLcParenBoth", 1, "second"),
        item(0, "arabicPeriod", 4, ""),
        item(0, "arabicPeriod", 4, "five"),
        item(1, "alphaLcParenBoth", 1, "again"),
        paragraph("Break"),
        item(0, "arabicPeriod", 4, "anew"),
        item(0, "romanUcParenR", 9, "nine"),
    ];
    assert_eq!(
        text(&paragraphs.concat()),
        "4. four\n   * (a) first\n   * (b) second\n5. five\n   * (a) again\n\nBreak\n\n4. anew\n* IX) nine"
    );
}

#[test]
fn lines_in_a_font_for_code_keep_their_indentation() {
    let line = |words| format!(r#"<p><r><rPr><latin typeface="Consolas"/></rPr><t>{words}</t></r></p>"#);
    assert_eq!(text(&[line("if a:"), line("    b()")].concat()), "```\nif a:\n    b()\n```");
}

#[test]
fn merged_cells_are_placed_whether_or_not_the_covered_ones_are_stored() {
    let cell = |attributes, words| format!("<tc {attributes}><txBody>{}</txBody></tc>", paragraph(words));
    let table = |beside: &str, below: &str| {
        let rows = [
            [cell("", "Site"), cell(r#"gridSpan="2""#, "Staff"), beside.to_owned()].concat(),
            [cell(r#"rowSpan="2""#, "Oslo"), cell("", "day"), cell("", "4")].concat(),
            [below.to_owned(), cell("", "night"), cell("", "2")].concat(),
        ];
        let rows = rows.map(|cells| format!("<tr>{cells}</tr>")).concat();
        drawn(&format!("<tbl><tblGrid><gridCol/><gridCol/><gridCol/></tblGrid>{rows}</tbl>"), &[])
    };
    let expected = "| Site | Staff | Staff |\n| --- | --- | --- |\n| Oslo | day | 4 |\n| Oslo | night | 2 |";
    let full = table(&cell(r#"hMerge="1""#, ""), &cell(r#"vMerge="1""#, "stale"));
    assert_eq!(full.text, expected);
    assert_eq!(full.warnings, ["Text that a merged cell covers is left out."]);
    assert_eq!(table("", "").text, expected);
}

#[test]
fn smart_art_is_nested_and_ordered_by_its_connections() {
    let point =
        |id, kind, words| format!(r#"<pt modelId="{id}" type="{kind}"><t>{}</t></pt>"#, paragraph(words));
    let points = [
        point(3, "node", "Sales"),
        point(2, "asst", "Office"),
        point(1, "node", "Head"),
        point(4, "sibTrans", "Ann"),
        point(5, "node", "Spare"),
    ];
    let shown: String =
        (1..=4).map(|id| format!(r#"<cxn type="presOf" srcId="{id}" destId="9"/>"#)).collect();
    let data = format!(
        r#"<dataModel><ptLst>{}<pt modelId="0" type="doc"><prSet loCatId="hierarchy"/></pt></ptLst><cxnLst>
        <cxn srcId="1" destId="3" srcOrd="1"/><cxn srcId="1" destId="2" srcOrd="0"/><cxn srcId="3" destId="1"/>
        <cxn srcId="0" destId="1" sibTransId="4"/>{shown}</cxnLst></dataModel>"#,
        points.concat()
    );
    let diagram = drawn(r#"<relIds r:cs="other" r:dm="/data.xml"/>"#, &[part("data.xml", data)]);
    assert_eq!(diagram.text, "Diagram (hierarchy):\n\n* Head (Ann)\n  * Office (assistant)\n  * Sales");
    assert_eq!(diagram.warnings, ["SmartArt text that its layout has no place for is left out."]);
}

#[test]
fn what_cannot_be_read_is_marked() {
    for (content, what) in [
        (r#"<oleObj progId="Visio.Drawing.15"/>"#, "embedded object (Visio.Drawing.15)"),
        (r#"<chart r:id="/data.xml"/>"#, "chart"),
        ("<relIds/>", "diagram"),
        ("<hologram/>", "drawing"),
    ] {
        let marked = drawn(content, &[]);
        assert_eq!(marked.text, format!("[not read: {what}]"));
        assert!(marked.warnings[0].contains(what));
    }
}

#[test]
fn an_underlined_plus_is_plus_or_minus() {
    assert_eq!(text(r#"<p><r><t>1</t></r><r><rPr u="sng"/><t>+</t></r><r><t>2</t></r></p>"#), "1±2");
}
