use super::*;

#[test]
fn white_text_is_left_out_only_where_nothing_can_lie_behind_it() {
    let styles =
        style("text", "W", "fo:color='#FFFFFF'") + &style("paragraph", "D", "fo:background-color='#000080'");
    let body = format!(
        "<text:p>a{}b{}</text:p><text:p text:style-name='D'>{}</text:p>",
        white("X"),
        text_box("", &p(&white("box"))),
        white("dark")
    );
    let converted = read("text", &styles, &body);
    assert_eq!(converted.text, "a b\n\nbox\n\ndark");
    assert_eq!(converted.warnings, ["White text on a white background is left out."]);
    let styles = styles + &style("graphic", "B", "style:run-through='background'");
    assert_eq!(read("text", &styles, &body).text, "aXb\n\nbox\n\ndark");
}

fn white(text: &str) -> String {
    format!("<text:span text:style-name='W'>{text}</text:span>")
}

fn colours() -> String {
    let navy = "fo:background-color='#000080'";
    [
        style("text", "W", "fo:color='#FFFFFF'"),
        style("table-cell", "Navy", navy),
        style("table-row", "Navy", navy),
        style("section", "Navy", navy),
        style("graphic", "Navy", "draw:fill='solid' draw:fill-color='#000080'"),
    ]
    .concat()
}

#[test]
fn tables_and_sections_show_white_text_only_if_they_have_a_background() {
    let section =
        |style, text| format!("<text:section text:style-name='{style}'>{}</text:section>", p(&white(text)));
    let table = sheet(&[
        row("", &[cell("", &white("X")), cell("table:style-name='Navy'", &white("cell"))]),
        row("table:style-name='Navy'", &[cell("", ""), cell("", &white("row"))]),
    ]);
    let converted = read("text", &colours(), &(section("Plain", "X") + &section("Navy", "section") + &table));
    assert_eq!(converted.text, "section\n\n| cell |\n| --- |\n| row |");
    assert_eq!(converted.warnings, ["White text on a white background is left out."]);
}

#[test]
fn a_cell_is_white_by_its_own_style_or_its_columns() {
    let in_white = |name: &str, more: &str| {
        format!(
            "<style:style style:family='table-cell' style:name='{name}'><style:text-properties fo:color='#ffffff'/>{more}</style:style>"
        )
    };
    let styles = colours() + &in_white("White", "") + &in_white("Conditional", "<style:map/>");
    let column = |style| format!("<table:table-column table:default-cell-style-name='{style}'/>");
    let cells = [
        cell("", "X"),
        cell("", &white("navy")),
        cell("", &format!("plain{}", white("X"))),
        cell("table:style-name='Conditional'", "maybe"),
        cell("table:style-name='White' office:value-type='float' office:value='7'", ""),
    ];
    let parts = [column("White"), column("Navy"), row("", &cells)];
    let converted = read("spreadsheet", &styles, &sheet(&parts));
    assert_eq!(converted.text.lines().nth(2), Some("| navy | plain | maybe |"));
    assert_eq!(converted.warnings, ["White text on a white background is left out: Stock (A1, C1, E1)."]);
    let conditions = "<table:conditional-formats><table:conditional-format/></table:conditional-formats>";
    assert!(
        read("spreadsheet", &styles, &sheet(&[parts.concat(), conditions.to_owned()])).warnings.is_empty()
    );
}

#[test]
fn a_slide_shows_white_text_over_a_colour_and_in_its_notes() {
    let place = |top| format!("svg:x='1cm' svg:y='{top}cm' svg:width='9cm' svg:height='2cm'");
    let at =
        |top, style, text| text_box(&format!("draw:style-name='{style}' {}", place(top)), &p(&white(text)));
    let body = format!(
        "<draw:page>{}{}<draw:rect draw:style-name='Navy' {}/>{}<presentation:notes>{}</presentation:notes></draw:page>\
         <draw:page draw:style-name='Navy'>{}</draw:page>",
        at(1, "", "X"),
        at(5, "Navy", "filled"),
        place(10),
        at(11, "", "over"),
        at(1, "", "note"),
        at(1, "", "page"),
    );
    let converted =
        read("presentation", &(colours() + &style("drawing-page", "Navy", "draw:fill='gradient'")), &body);
    assert_eq!(
        converted.text.replace("\n\n", "|"),
        "<!-- Slide 1 -->|filled|over|### Notes|note|<!-- Slide 2 -->|page"
    );
    assert_eq!(converted.warnings, ["White text on a white background is left out: slide 1."]);
}
