mod ground;

use crate::fixtures::zip;
use crate::{Converted, Failure, Outcome, Remarks};

fn part(body: &str) -> String {
    let prefixes = [
        "office",
        "text",
        "table",
        "style",
        "fo",
        "svg",
        "xlink",
        "form",
        "field",
        "dc",
        "chart",
        "presentation",
    ];
    let spaces: String = prefixes.iter().map(|prefix| format!(" xmlns:{prefix}='urn:{prefix}'")).collect();
    format!(
        "<office:document{spaces} xmlns:draw='urn:oasis:names:tc:opendocument:xmlns:drawing:1.0'>{body}</office:document>"
    )
}

/// `body` is the content of `office:KIND`.
fn content(kind: &str, styles: &str, body: &str) -> String {
    part(&format!(
        "<office:automatic-styles>{styles}</office:automatic-styles><office:body><office:{kind}>{body}</office:{kind}></office:body>"
    ))
}

fn convert(parts: &[(&str, String)]) -> Outcome<Converted> {
    let kind = ("mimetype", "application/vnd.oasis.opendocument.text-template".to_owned());
    crate::document(&zip(&[&[kind], parts].concat()), Remarks::Shown)
}

fn read(kind: &str, styles: &str, body: &str) -> Converted {
    convert(&[("content.xml", content(kind, styles, body))]).expect("a document")
}

fn style(family: &str, name: &str, properties: &str) -> String {
    format!(
        "<style:style style:family='{family}' style:name='{name}'><style:{family}-properties {properties}/></style:style>"
    )
}

fn p(text: &str) -> String {
    format!("<text:p>{text}</text:p>")
}

fn cell(attributes: &str, text: &str) -> String {
    format!(
        "<table:table-cell {attributes}>{}</table:table-cell>",
        if text.is_empty() { String::new() } else { p(text) }
    )
}

fn row(attributes: &str, cells: &[String]) -> String {
    format!("<table:table-row {attributes}>{}</table:table-row>", cells.concat())
}

fn sheet(content: &[String]) -> String {
    format!("<table:table table:name='Stock'>{}</table:table>", content.concat())
}

fn text_box(attributes: &str, text: &str) -> String {
    format!("<draw:frame {attributes}><draw:text-box>{text}</draw:text-box></draw:frame>")
}

const CLAUSES: &str = "<text:list-style style:name='L'>\
    <text:list-level-style-number text:level='1' style:num-format='1' style:num-suffix='.' text:start-value='2'/>\
    <text:list-level-style-number text:level='2' style:num-format='a' style:num-suffix=')' text:display-levels='2'/>\
    </text:list-style>";

#[test]
fn lists_continue_restart_and_show_their_upper_levels() {
    let item = |text: &str| format!("<text:list-item>{text}</text:list-item>");
    let list = |attributes: &str, items: &str| {
        format!("<text:list text:style-name='L' {attributes}>{items}</text:list>")
    };
    let body = [
        list("xml:id='a'", &item(&(p("One") + &list("", &item(&p("Sub")))))),
        p("Other"),
        list("", &format!("<text:list-item text:start-value='7'>{}</text:list-item>", p("Seven"))),
        p("Again"),
        list("text:continue-list='a'", &(item(&list("", &item(&p("More")))) + &item(&p("Two")))),
    ];
    assert_eq!(
        read("text", CLAUSES, &body.concat()).text,
        "2. One\n   * 2.a) Sub\n\nOther\n\n7. Seven\n\nAgain\n\n* 2.b) More\n3. Two"
    );
}

#[test]
fn chapters_are_numbered_and_pages_have_their_margins() {
    let styles = part(
        "<office:styles><text:outline-style style:name='Outline'><text:outline-level-style text:level='1' style:num-format='I'/>\
         <text:outline-level-style text:level='2' style:num-format='1' text:display-levels='2'/></text:outline-style></office:styles>\
         <office:master-styles><style:master-page style:name='Standard'><style:header><text:p>Withdrawn</text:p></style:header>\
         <style:footer><text:p>Page <text:page-number>1</text:page-number></text:p></style:footer></style:master-page>\
         <style:master-page style:name='Unused'><style:header><text:p>Old</text:p></style:header></style:master-page></office:master-styles>",
    );
    let body = "<text:h text:outline-level='1'>Pumps</text:h><text:h text:outline-level='2'>Seals</text:h>\
        <text:h text:outline-level='1' text:is-list-header='true'>Aside</text:h><text:h text:outline-level='1'>Valves</text:h>";
    let converted =
        convert(&[("content.xml", content("text", "", body)), ("styles.xml", styles)]).expect("a document");
    assert_eq!(converted.text, "Header: Withdrawn\n\n# I Pumps\n\n## I.1 Seals\n\n# Aside\n\n# II Valves");
}

#[test]
fn spans_links_notes_and_comments_keep_their_meaning() {
    let styles = style("text", "S", "style:font-name='Symbol'")
        + &style("text", "U", "style:text-position='super 58%'");
    let body = p(
        "50 <text:span text:style-name='S'>m</text:span>g,\n   10<text:span text:style-name='U'>6</text:span> \
        <text:a xlink:href='https://p.test'>h</text:a><text:a xlink:href='https://p.test'>ere</text:a><text:note><text:note-citation>i</text:note-citation><text:note-body>\
        <text:p>Dry.</text:p></text:note-body></text:note> <text:new>on</text:new> <text:date>1 May</text:date>\
        <office:annotation><dc:creator>Ada</dc:creator><dc:date>2020</dc:date><text:p>Sure?</text:p></office:annotation>",
    );
    assert_eq!(
        read("text", &styles, &body).text,
        "50 µg, 10^6 [here](https://p.test)[^i] on 1 May[^comment-1]\n\n[^i]: Dry.\n\n[^comment-1]: Ada: Sure?"
    );
}

#[test]
fn hidden_and_deleted_text_is_left_out_and_named() {
    let body = [
        "<text:tracked-changes><text:changed-region text:id='c'><text:deletion><text:p>Gone</text:p></text:deletion></text:changed-region></text:tracked-changes>",
        &p("Kept<text:change text:change-id='c'/><text:span text:style-name='H'> secret</text:span>"),
        &p("<text:hidden-paragraph text:is-hidden='true'/>Draft"),
        "<text:section text:name='Costs' text:display='none'><text:p>9000</text:p></text:section>",
    ];
    let converted = read("text", &style("text", "H", "text:display='none'"), &body.concat());
    assert_eq!(converted.text, "Kept");
    assert_eq!(
        converted.warnings,
        [
            "Tracked changes are shown as accepted.",
            "Hidden text is left out.",
            "Hidden sections are left out: Costs."
        ]
    );
}

#[test]
fn conditions_are_worked_out_and_hidden_clauses_are_counted() {
    let clause = |text: &str| {
        format!(
            "<text:list text:style-name='L' text:continue-numbering='true'><text:list-item>{}</text:list-item></text:list>",
            p(text)
        )
    };
    let section = |condition: &str, text: &str| {
        format!(
            "<text:section text:name='S' text:display='condition' text:condition='ooow:{condition}'>{text}</text:section>"
        )
    };
    let body = [
        "<text:user-field-decls><text:user-field-decl text:name='Plan' office:string-value='gold'/></text:user-field-decls>",
        &section("plan EQ \"gold\" AND NOT (2 > 10)", &clause("Fee")),
        &clause("<text:hidden-paragraph text:condition='ooow:Plan != \"free\"'/>Adverts"),
        &section("Plan == \"free\"", &clause("Term")),
        &p("<text:hidden-text text:condition='ooow:0' text:string-value='Shown' text:is-hidden='true'/>\
            <text:hidden-text text:condition='ooow:db.a.b' text:is-hidden='true'>Secret</text:hidden-text>"),
    ];
    assert_eq!(read("text", CLAUSES, &body.concat()).text, "4. Term\n\nShown");
}

#[test]
fn forms_show_what_is_filled_in() {
    let body = "<office:forms><form:form><form:checkbox form:id='a' form:label='Paid' form:current-state='checked'/>\
        <form:text form:id='b' form:value='Name' form:current-value='Ada'/></form:form></office:forms>\
        <text:p><draw:control draw:control='a'/></text:p><text:p><draw:control draw:control='b'/></text:p>\
        <text:p><field:fieldmark field:type='vnd.oasis.opendocument.field.FORMDROPDOWN'><field:param field:name='Dropdown_ListEntry' field:value='Red'/>\
        <field:param field:name='Dropdown_ListEntry' field:value='Blue'/><field:param field:name='Dropdown_Selected' field:value='1'/></field:fieldmark></text:p>";
    assert_eq!(read("text", "", body).text, "☒ Paid\n\nAda\n\nBlue");
}

#[test]
fn frames_give_their_text_formula_or_figures() {
    let object = |name: &str| {
        format!("<draw:frame><draw:object xlink:href='./{name}'/><draw:image xlink:href='x'/></draw:frame>")
    };
    let body =
        p(&format!("So {}{} and {}{}", object("F"), text_box("", &p("Boxed")), object("."), object("C")));
    let figures = [
        row("", &[cell("", ""), cell("", "Sold")]),
        row("", &[cell("", "May"), cell("office:value='8.5'", "8.5")]),
    ];
    let chart = format!(
        "<chart:chart chart:class='chart:circle'><chart:title>{}</chart:title><chart:series/>{}</chart:chart>",
        p("Sales"),
        sheet(&figures)
    );
    let parts = [
        ("content.xml", content("text", "", &body)),
        ("F/content.xml", "<math><mfrac><mi>a</mi><mi>b</mi></mfrac></math>".to_owned()),
        ("C/content.xml", content("chart", "", &chart)),
    ];
    assert_eq!(
        convert(&parts).expect("a document").text,
        "So $\\frac{a}{b}$ and [not read: embedded object]\n\nBoxed\n\nChart (pie): Sales\n\n| Category | Sold |\n| --- | --- |\n| May | 8.5 |"
    );
}

#[test]
fn a_cell_is_as_displayed_with_its_exact_value_where_that_differs() {
    let number = |value: &str| format!("office:value-type='float' office:value='{value}'");
    let date = |value: &str| format!("office:value-type='date' office:date-value='{value}'");
    let time = |value: &str| format!("office:value-type='time' office:time-value='{value}'");
    let cases = [
        (number("12.3456"), "12.35", "12.35 (12.3456)"),
        (number("1200.5"), "1.200,50 €", "1.200,50 €"),
        (number("0.125"), "12.5%", "12.5%"),
        (number("0.30000000000000004"), "0.3", "0.3"),
        (number("12000"), "12", "12 (12000)"),
        (number("12000"), "1.20E+04", "1.20E+04"),
        (number("-5"), "5", "5 (-5)"),
        (number("4.5"), "", "4.5"),
        (date("2024-03-05"), "03/05/24", "03/05/24 (2024-03-05)"),
        (date("2024-03-05"), "5 March 2024", "5 March 2024"),
        (date("2024-03-05T14:30:00"), "2024-03-05", "2024-03-05 (2024-03-05 14:30:00)"),
        (time("PT14H30M00S"), "02:30 PM", "02:30 PM"),
        (time("PT36H00M00S"), "12:00", "12:00 (36:00:00)"),
    ];
    for (attributes, shown, expected) in cases {
        let converted = read("spreadsheet", "", &sheet(&[row("", &[cell(&attributes, shown)])]));
        assert_eq!(converted.text, format!("## Stock\n\n| {expected} |\n| --- |"));
        assert!(converted.warnings.is_empty());
    }
}

#[test]
fn a_formula_without_a_result_is_shown_among_labelled_cells() {
    let formula =
        cell("table:formula='of:=SUM([.A1:.A2];[$Old.C1])' office:value-type='float' office:value='0'", "");
    let converted = read("spreadsheet", "", &sheet(&[row("", &[cell("", "4"), formula])]));
    assert_eq!(
        converted.text,
        "## Stock\n\n|  | A | B |\n| --- | --- | --- |\n| 1 | 4 | `=SUM(A1:A2;Old!C1)` |"
    );
    assert!(converted.warnings[0].starts_with("Formulas with no stored result"));
}

#[test]
fn cells_repeat_and_span_and_hidden_ones_are_named() {
    let covered = "<table:covered-table-cell><text:p>Under</text:p></table:covered-table-cell>".to_owned();
    let shown = sheet(&[
        "<table:table-column/><table:table-column table:visibility='collapse'/>".to_owned(),
        row("", &[cell("", "Part"), cell("", "Cost"), cell("", "Size")]),
        row("table:number-rows-repeated='1000000'", &[cell("table:number-columns-repeated='16384'", "")]),
        row(
            "",
            &[cell("table:number-rows-spanned='2'", "Seal"), cell("table:number-columns-repeated='2'", "S")],
        ),
        row("", &[covered, cell("", ""), cell("", "M")]),
        row("table:visibility='filter'", &[cell("", "Bolt")]),
    ]);
    let hidden = format!(
        "<table:table table:name='Pay' table:style-name='H'>{}</table:table>",
        row("", &[cell("", "9000")])
    );
    let converted = read("spreadsheet", &style("table", "H", "table:display='false'"), &(shown + &hidden));
    assert_eq!(converted.text, "## Stock\n\n| Part | Size |\n| --- | --- |\n| Seal | S |\n| Seal | M |");
    assert_eq!(
        converted.warnings,
        [
            "Hidden sheets are left out: Pay.",
            "Hidden or filtered rows are left out: Stock (1000004).",
            "Hidden columns are left out: Stock (B).",
            "Values that a merged cell covers are left out: Stock (A1000003)."
        ]
    );
}

#[test]
fn slides_have_their_title_first_and_their_notes_last() {
    let item = |text: &str| {
        format!("<text:list text:style-name='L'><text:list-item>{}</text:list-item></text:list>", p(text))
    };
    let body = format!(
        "<draw:page draw:style-name='H'>{}</draw:page><draw:page>{}{}{}<presentation:notes>{}</presentation:notes></draw:page>",
        text_box("", &p("Budget")),
        text_box("", &(item("Prime") + &item("Start"))),
        text_box("presentation:class='title'", &p("Pumps")),
        text_box("draw:display='none'", &p("March")),
        text_box("presentation:class='notes'", &p("Smile")),
    );
    let styles = style("drawing-page", "H", "presentation:visibility='hidden'") + CLAUSES;
    let converted = read("presentation", &styles, &body);
    assert_eq!(converted.text, "<!-- Slide 2 -->\n\n# Pumps\n\n2. Prime\n3. Start\n\n### Notes\n\nSmile");
    assert_eq!(converted.warnings, ["Hidden slides are left out: 1.", "Hidden shapes are left out."]);
}

#[test]
fn shapes_are_read_by_their_places_and_connectors_say_what_they_join() {
    let at = |top: i32, id: &str| {
        text_box(
            &format!("draw:id='{id}' svg:x='1cm' svg:y='{top}cm' svg:width='5cm' svg:height='1cm'"),
            &p(id),
        )
    };
    let connector = "<draw:connector draw:style-name='A' draw:start-shape='Fill' draw:end-shape='Drain'/>\
        <draw:line draw:style-name='A' svg:x1='2cm' svg:y1='8.6cm' svg:x2='2cm' svg:y2='3.4cm'/>\
        <draw:line draw:style-name='A' svg:x1='2cm' svg:y1='8.6cm' svg:x2='20cm' svg:y2='3cm'/>";
    let body = format!(
        "<draw:page draw:master-page-name='M'>{}{}{}{connector}</draw:page>",
        at(9, "Drain"),
        at(2, "Fill"),
        at(-5, "Spare")
    );
    let styles = part(
        "<office:automatic-styles><style:page-layout style:name='P'><style:page-layout-properties fo:page-width='28cm' \
         fo:page-height='21cm'/></style:page-layout></office:automatic-styles><office:master-styles>\
         <style:master-page style:name='M' style:page-layout-name='P'/></office:master-styles>",
    );
    let content = content("presentation", &style("graphic", "A", "draw:marker-end='Arrow'"), &body);
    let converted = convert(&[("content.xml", content), ("styles.xml", styles)]).expect("a document");
    let list = "* Fill → Drain\n* Drain → Fill\n* 1 more: [not read: connection with an unclear end]";
    assert_eq!(converted.text, format!("<!-- Slide 1 -->\n\nFill\n\nDrain\n\nConnections:\n\n{list}"));
    assert_eq!(converted.warnings[0], "Shapes that lie beside the slide are left out, on these slides: 1.");
}

#[test]
fn encrypted_files_and_endless_repeats_are_refused() {
    let manifest = "<manifest><file-entry><encryption-data/></file-entry></manifest>".to_owned();
    assert!(matches!(convert(&[("META-INF/manifest.xml", manifest)]), Err(Failure::Encrypted)));
    let full =
        row("table:number-rows-repeated='1000000'", &[cell("table:number-columns-repeated='16384'", "x")]);
    let parts = [("content.xml", content("spreadsheet", "", &sheet(&[full])))];
    assert!(matches!(convert(&parts), Err(Failure::TooLarge(_))));
}

#[test]
fn an_underlined_plus_is_plus_or_minus() {
    let styles = style("text", "U", "style:text-underline-style='solid'");
    assert_eq!(read("text", &styles, &p("1<text:span text:style-name='U'>+</text:span>2")).text, "1±2");
}

#[test]
fn a_picture_tells_nothing_of_its_authors_disk() {
    let frame = "<draw:frame><draw:image xlink:href='../../ann/a.png'/><svg:title>Pump</svg:title>\
        <svg:desc>/home/ann/a.png</svg:desc></draw:frame>";
    assert_eq!(read("text", "", &p(frame)).text, "![Pump](image)");
}

#[test]
fn a_monospaced_font_is_code_unless_all_the_text_has_it() {
    let font = "style:font-name='Courier New'";
    let styles = style("text", "M", font);
    let mono = |text| format!("<text:span text:style-name='M'>{text}</text:span>");
    let body = p(&format!("Run {}", mono("ls"))) + &p(&mono("a = 1")) + &p(&mono("<text:s text:c='2'/>b"));
    assert_eq!(read("text", &styles, &body).text, "Run `ls`\n\n```\na = 1\n  b\n```");
    let typewriter = part(&format!(
        "<office:styles><style:default-style style:family='paragraph'><style:text-properties {font}/>\
         </style:default-style></office:styles>"
    ));
    let typed = convert(&[("content.xml", content("text", &styles, &body)), ("styles.xml", typewriter)]);
    assert_eq!(typed.expect("a document").text, "Run ls\n\na = 1\n\nb");
    assert!(!read("spreadsheet", &styles, &sheet(&[row("", &[cell("", &mono("7"))])])).text.contains('`'));
}
