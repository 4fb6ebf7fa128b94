use crate::fixtures::{RELATIONSHIPS, relations, zip};
use crate::{Converted, Remarks};

/// `parts` are the types of relation and the inner XML of other parts, which get the ids `r0`, `r1` and so on.
fn word(body: &str, parts: &[(&str, &str)]) -> Converted {
    let root = |inner: &str| format!(r#"<root xmlns:r="{RELATIONSHIPS}">{inner}</root>"#);
    let names: Vec<_> = (0..parts.len()).map(|at| format!("part{at}.xml")).collect();
    let targets: Vec<_> = parts.iter().zip(&names).map(|((kind, _), name)| (*kind, name.as_str())).collect();
    let mut files = vec![
        ("_rels/.rels".to_owned(), relations(&[("officeDocument", "word/document.xml")])),
        ("word/document.xml".to_owned(), root(&format!("<body>{body}</body>"))),
        ("word/_rels/document.xml.rels".to_owned(), relations(&targets)),
    ];
    files.extend(parts.iter().zip(&names).map(|((_, inner), name)| (format!("word/{name}"), root(inner))));
    crate::document(&zip(&files), Remarks::Shown).unwrap()
}

fn run(text: &str) -> String {
    format!("<r><t>{text}</t></r>")
}

fn paragraph(text: &str) -> String {
    format!("<p>{}</p>", if text.starts_with('<') { text.to_owned() } else { run(text) })
}

fn item(list: u32, level: u32, text: &str) -> String {
    format!(r#"<p><pPr><numPr><ilvl val="{level}"/><numId val="{list}"/></numPr></pPr>{}</p>"#, run(text))
}

fn level(at: u32, format: &str, pattern: &str, more: &str) -> String {
    format!(
        r#"<lvl ilvl="{at}"><start val="1"/><numFmt val="{format}"/><lvlText val="{pattern}"/>{more}</lvl>"#
    )
}

fn field(data: &str, code: &str, result: Option<&str>) -> String {
    let result =
        result.map_or(String::new(), |result| format!(r#"<r><fldChar fldCharType="separate"/></r>{result}"#));
    format!(
        r#"<r><fldChar fldCharType="begin">{data}</fldChar></r><r><instrText>{code}</instrText></r>{result}<r><fldChar fldCharType="end"/></r>"#
    )
}

fn cell(properties: &str, text: &str) -> String {
    format!(
        "<tc><tcPr>{properties}</tcPr>{}</tc>",
        if text.starts_with("<tbl") { text.to_owned() } else { paragraph(text) }
    )
}

#[test]
fn clauses_have_the_numbers_that_word_shows() {
    let numbering = format!(
        r#"<abstractNum abstractNumId="0">{}{}{}</abstractNum><abstractNum abstractNumId="1"><numStyleLink val="Law"/></abstractNum>
        <num numId="1"><abstractNumId val="0"/></num><num numId="2"><abstractNumId val="1"/></num>
        <num numId="3"><abstractNumId val="0"/><lvlOverride ilvl="0"><startOverride val="9"/></lvlOverride></num>"#,
        level(0, "upperRoman", "Article %1", r#"<pStyle val="H"/>"#),
        level(1, "decimalZero", "%1.%2", "<isLgl/>"),
        level(2, "lowerLetter", "(%3)", r#"<lvlRestart val="1"/>"#),
    );
    let styles = r#"<style styleId="H"><name val="heading 1"/><pPr><numPr><numId val="1"/></numPr></pPr></style>
        <style styleId="Law"><pPr><numPr><numId val="1"/></numPr></pPr></style>"#;
    let heading = |text| format!(r#"<p><pPr><pStyle val="H"/></pPr>{}</p>"#, run(text));
    let deleted = r#"<p><pPr><numPr><ilvl val="1"/><numId val="1"/></numPr><rPr><del/></rPr></pPr><del><r><delText>x</delText></r></del></p>"#;
    let body = [
        heading("Rent"),
        item(1, 1, "a"),
        item(1, 2, "b"),
        deleted.to_owned(),
        item(2, 1, "c"),
        item(1, 2, "d"),
        heading("End"),
        item(1, 2, "e"),
        item(3, 0, "f"),
        item(3, 0, "g"),
    ];
    let converted = word(&body.concat(), &[("numbering", &numbering), ("styles", styles)]);
    let expected = "# Article I Rent\n\n* 1.01 a\n  * (a) b\n* 1.02 c\n  * (b) d\n\n# Article II End\n\n* (a) e\n* Article IX f\n* Article X g";
    assert_eq!(converted.text, expected);
    assert_eq!(converted.warnings, ["Tracked changes are shown as accepted."]);
}

#[test]
fn fields_show_their_results_and_never_their_codes() {
    let nested = format!(
        r#"<r><fldChar fldCharType="begin"/></r><r><instrText>IF </instrText></r>{}<r><fldChar fldCharType="separate"/></r>{}<r><fldChar fldCharType="end"/></r>"#,
        field("", "REF a", Some(&run("condition"))),
        run("Madam")
    );
    let lines = [
        nested,
        field("", r#"HYPERLINK "https://example.org/a b" \l "top""#, Some(&run("site"))),
        field("", "SEQ Figure", Some(&run("4"))) + &run(" and ") + &field("", "SEQ Figure", None),
        field("", r#"SYMBOL 109 \f "Symbol""#, None) + &field("", r#"XE "index""#, None),
        field(r#"<ffData><checkBox><default val="1"/><checked val="0"/></checkBox></ffData>"#, "FORMCHECKBOX", None),
        field(r#"<ffData><ddList><result val="1"/><listEntry val="Am"/><listEntry val="Pm"/></ddList></ffData>"#, "FORMDROPDOWN", None),
        r#"<sdt><sdtPr><checkbox><checked val="1"/></checkbox></sdtPr><sdtContent><r><t>☐</t></r></sdtContent></sdt>"#.to_owned(),
        field("", "DATE", None),
    ];
    let converted = word(&lines.map(|line| paragraph(&line)).concat(), &[]);
    let expected = "Madam|[site](https://example.org/a%20b#top)|4 and 5|µ|☐|Pm|☒|[not read: field DATE with no stored result]";
    assert_eq!(converted.text.replace("\n\n", "|"), expected);
}

#[test]
fn cells_stay_under_their_columns_however_they_span_or_shift() {
    let inner = format!("<tbl><tr>{}{}</tr></tbl>", cell("", "x"), cell("", "y"));
    let rows = [
        [cell("", "A"), cell("", "B"), cell("", "C")].concat(),
        [cell(r#"<vMerge val="restart"/>"#, "tall"), cell(r#"<gridSpan val="2"/>"#, "wide")].concat(),
        [cell("<vMerge/>", ""), cell(r#"<hMerge val="restart"/>"#, "older"), cell("<hMerge/>", "")].concat(),
        format!("<trPr><del/></trPr>{}", cell("", "gone")),
        format!(
            r#"<trPr><gridBefore val="2"/></trPr><sdt><sdtContent>{}</sdtContent></sdt>"#,
            cell("", &inner)
        ),
    ];
    let converted = word(&format!("<tbl>{}</tbl>", rows.map(|row| format!("<tr>{row}</tr>")).concat()), &[]);
    let expected = "| A | B | C |\n| --- | --- | --- |\n| tall | wide | wide |\n| tall | older | older |\n\
        |  |  | (inner table 1, below) |\n\nInner table 1:\n\n| x | y |\n| --- | --- |";
    assert_eq!(converted.text, expected);
}

#[test]
fn hidden_text_is_left_out_and_what_is_not_known_is_marked() {
    let styles = r#"<style styleId="Base"><rPr><vanish/></rPr></style><style styleId="Key"><basedOn val="Base"/></style>"#;
    let body = [
        format!(r#"<p><pPr><pStyle val="Key"/></pPr>{}</p>"#, run("answer")),
        paragraph(
            r#"<r><rPr><rStyle val="Key"/></rPr><t>answer</t></r><r><rPr><rStyle val="Key"/><vanish val="0"/></rPr><t>seen </t></r>
            <future><r><t>inside </t><novelty/></r></future><r><object><OLEObject ProgID="Excel.Sheet.12"/></object></r>"#,
        ),
        paragraph(
            r#"<r><drawing><anchor><docPr hidden="1"/><txbxContent><p><r><t>answer</t></r></p></txbxContent></anchor></drawing></r>"#,
        ),
    ];
    let converted = word(&body.concat(), &[("styles", styles)]);
    assert_eq!(
        converted.text,
        "seen inside [not read: element novelty][not read: embedded object Excel.Sheet.12]"
    );
    assert_eq!(converted.warnings[..2], ["Hidden text is left out.", "Hidden shapes are left out."]);
}

#[test]
fn notes_are_numbered_in_order_and_only_headers_that_a_page_shows_are_read() {
    let body = format!(
        r#"<p>{}<r><footnoteReference id="7"/></r><r><footnoteReference customMarkFollows="1" id="2"/><t>†</t></r>
        <r><endnoteReference id="1"/></r><r><commentReference id="0"/></r><r><pict><textbox><txbxContent>{}</txbxContent></textbox></pict></r></p>
        <sectPr><headerReference type="default" r:id="r0"/><headerReference type="first" r:id="r1"/><footerReference r:id="r2"/>
        <footnotePr><numStart val="3"/></footnotePr></sectPr>"#,
        run("Text"),
        paragraph("Box")
    );
    let note = |tag, id, text| format!(r#"<{tag} id="{id}" author="Ada">{}</{tag}>"#, paragraph(text));
    let converted = word(
        &body,
        &[
            ("header", &paragraph("Withdrawn")),
            ("header", &paragraph("Unused")),
            ("footer", &paragraph(&field("", "PAGE", Some(&run("2"))))),
            ("footnotes", &(note("footnote", 2, "Dagger") + &note("footnote", 7, "First"))),
            ("endnotes", &note("endnote", 1, "Last")),
            ("comments", &note("comment", 0, "Sure?")),
        ],
    );
    let expected = "Header: Withdrawn|Text[^3][^†][^i][^comment-1]|Box|[^3]: First|[^†]: Dagger|[^i]: Last|[^comment-1]: Ada: Sure?";
    assert_eq!(converted.text.replace("\n\n", "|"), expected);
}

#[test]
fn a_bound_control_shows_its_data() {
    let control = r#"<sdt><sdtPr><dataBinding xpath="/n:a[1]/n:b[2]" storeItemID="{ab}"/><text/></sdtPr><sdtContent><r><t>stale</t></r></sdtContent></sdt>"#;
    let files = [
        ("_rels/.rels", relations(&[("officeDocument", "word/d.xml")])),
        ("word/d.xml", format!("<document><body><p>{control}</p></body></document>")),
        ("word/_rels/d.xml.rels", relations(&[("customXml", "../data.xml")])),
        ("data.xml", "<a><b>other</b><b>current</b></a>".to_owned()),
        ("_rels/data.xml.rels", relations(&[("customXmlProps", "about.xml")])),
        ("about.xml", r#"<item itemID="{AB}"/>"#.to_owned()),
    ];
    assert_eq!(crate::document(&zip(&files), Remarks::Shown).unwrap().text, "current");
}

#[test]
fn equations_keep_their_accents_braces_and_signs() {
    let formula = format!(
        r#"<oMathPara><oMath><acc><accPr><chr val="̅"/></accPr><e>{}</e></acc>{}<d><dPr><begChr val="{{"/><endChr val=""/></dPr>
        <e><eqArr><e>{}</e><e><sSup><e>{}</e><sup>{}</sup></sSup></e></eqArr></e></d></oMath></oMathPara>"#,
        run("x"),
        run("="),
        run("5%"),
        run("y"),
        run("2")
    );
    assert_eq!(
        word(&paragraph(&formula), &[]).text,
        r"$$\bar{x}=\{\begin{aligned}5\% \\ y^{2}\end{aligned}$$"
    );
}

#[test]
fn a_merged_in_document_is_read_down_to_a_limit_whatever_the_case_of_its_name() {
    let holding = |inner: Vec<u8>| {
        let body = format!(
            r#"<document xmlns:r="{RELATIONSHIPS}">{}<altChunk r:id="r0"/></document>"#,
            paragraph("a")
        );
        zip(&[
            ("_rels/.rels", relations(&[("officeDocument", "word/d.xml")]).into_bytes()),
            ("word\\D.xml", body.into_bytes()),
            ("word/_rels/d.xml.rels", relations(&[("aFChunk", "in%20it.docx")]).into_bytes()),
            ("word/In it.docx", inner),
        ])
    };
    let twice = holding(holding(b"no package".to_vec()));
    assert_eq!(crate::document(&twice, Remarks::Shown).unwrap().text, "a\n\na\n\n[not read: imported file]");
    let deep = crate::document(&holding(holding(twice)), Remarks::Shown);
    assert!(matches!(deep, Err(crate::Failure::TooLarge(_))));
}

#[test]
fn lines_in_a_monospaced_font_are_code_and_keep_their_indents() {
    let code = |text| format!(r#"<r><rPr><rFonts ascii="Consolas"/></rPr><t>{text}</t></r>"#);
    let body = [run("Call ") + &code("f()"), code("if a:"), code("    f()")].map(|line| paragraph(&line));
    assert_eq!(word(&body.concat(), &[]).text, "Call `f()`\n\n```\nif a:\n    f()\n```");
}

fn formatted(properties: &str, text: &str) -> String {
    format!("<r><rPr>{properties}</rPr><t>{text}</t></r>")
}

#[test]
fn a_power_in_a_monospaced_font_stays_a_power() {
    let font = r#"<rFonts ascii="Courier New"/>"#;
    let line = formatted(font, "10") + &formatted(&format!(r#"{font}<vertAlign val="superscript"/>"#), "6");
    assert_eq!(word(&paragraph(&line), &[]).text, "`10`^(`6`)");
}

#[test]
fn small_text_that_is_moved_up_or_down_is_a_script() {
    let moved = |rise, size, text| formatted(&format!(r#"<position val="{rise}"/><sz val="{size}"/>"#), text);
    let lines = [
        run("10") + &moved(7, 13, "-") + &moved(7, 13, "6") + &run(" K") + &moved(-2, 13, "m"),
        run("10") + &moved(7, 20, "6"),
    ];
    assert_eq!(word(&lines.map(|line| paragraph(&line)).concat(), &[]).text, "10^-6 K_m\n\n106");
}

#[test]
fn a_field_that_never_ends_swallows_no_text() {
    let endless = r#"<r><fldChar fldCharType="begin"/></r><r><instrText>XE a</instrText></r><del><r><fldChar fldCharType="end"/></r></del>"#;
    let body = paragraph(&(run("Before") + endless)) + &paragraph(&field("", "REF a", Some(&run("After"))));
    assert_eq!(word(&body, &[]).text, "Before\n\nAfter");
}

#[test]
fn a_list_in_a_note_takes_no_number_from_the_body() {
    let numbering = format!(
        r#"<abstractNum abstractNumId="0">{}</abstractNum><num numId="1"><abstractNumId val="0"/></num>"#,
        level(0, "decimal", "%1.", "")
    );
    let notes = format!(r#"<footnote id="1">{}</footnote>"#, item(1, 0, "Noted"));
    assert_eq!(
        word(&item(1, 0, "First"), &[("numbering", &numbering), ("footnotes", &notes)]).text,
        "1. First"
    );
}

#[test]
fn hidden_formulas_and_links_are_left_out() {
    let answer = r#"<r><rPr><sty val="p"/></rPr><rPr><vanish/></rPr><t>42</t></r>"#;
    let link = field("", r#"HYPERLINK "https://example.org/key""#, Some(&formatted("<vanish/>", "key")));
    let line = format!(
        "{}<oMath>{}{answer}</oMath><oMath><rad><e>{answer}</e></rad></oMath>{link}",
        run("So "),
        run("x=")
    );
    let converted = word(&paragraph(&line), &[]);
    assert_eq!(converted.text, "So $x=$");
    assert_eq!(converted.warnings, ["Hidden text is left out."]);
}

#[test]
fn white_text_is_left_out_only_where_nothing_can_lie_behind_it() {
    let white = |text| formatted(r#"<color val="FFFFFF"/>"#, text);
    let shading = r#"<shd val="clear" fill="000080"/>"#;
    let table = |properties: &str, of_cell, text| {
        format!("<tbl><tblPr>{properties}</tblPr><tr>{}</tr></tbl>", cell(of_cell, &white(text)))
    };
    let styles = format!(
        r#"<style type="table" styleId="Plain"/><style type="table" styleId="Dark"><tblStylePr><tcPr>{shading}</tcPr></tblStylePr></style>"#
    );
    let body = [
        paragraph(&(run("a") + &white("unseen") + &run("b"))),
        format!("<p><pPr>{shading}</pPr>{}</p>", white("paragraph")),
        paragraph(&formatted(r#"<color val="FFFFFF"/><highlight val="red"/>"#, "highlight")),
        table("", shading, "cell"),
        table(r#"<tblStyle val="Dark"/>"#, "", "style"),
        table(r#"<tblStyle val="Plain"/>"#, "", "unseen"),
        paragraph(&format!("<r><pict><txbxContent>{}</txbxContent></pict></r>", paragraph(&white("box")))),
    ];
    let converted = word(&body.concat(), &[("styles", &styles)]);
    assert_eq!(converted.text.replace("\n\n", "|"), "a b|paragraph|highlight|cell|style|box");
    assert_eq!(converted.warnings, ["White text on a white background is left out."]);

    let cover = paragraph(&white("Cover"));
    assert_eq!(word(&cover, &[("header", "<p><r><drawing><anchor/></drawing></r></p>")]).text, "Cover");
    assert_eq!(
        word(&format!(r#"<p><r><drawing><anchor behindDoc="1"/></drawing></r></p>{cover}"#), &[]).text,
        "Cover"
    );
}

#[test]
fn an_underlined_plus_is_plus_or_minus_outside_links() {
    let plus = |line| formatted(&format!(r#"<u val="{line}"/>"#), "+");
    let link = format!(r#"<hyperlink anchor="top">{}</hyperlink>"#, plus("single"));
    let line = [run("1"), plus("single"), run("2"), plus("none"), run("3"), link].concat();
    assert_eq!(word(&paragraph(&line), &[]).text, "1±2+3+");
}
