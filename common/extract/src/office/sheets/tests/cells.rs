use super::*;
use crate::Failure;

#[test]
fn values_read_as_displayed() {
    let sheet = rows(&[
        "<c s='1'><v>0.12345</v></c>|<c s='2'><v>44204</v></c>|<c s='2' t='d'><v>2025-01-09T00:00:00</v></c>",
        "<c t='b'><v>1</v></c>|<c t='e'><f>1/0</f><v>#DIV/0!</v></c>|<c s='3' t='str'><f>A9</f><v>Who</v></c>",
    ]);
    let book = Book { settings: "<workbookPr date1904='1'/>", ..Book::of(sheet) };
    assert_eq!(
        book.with_formats(&["0.0%", "d mmm yyyy", "\"Dr \"@"]).lines(),
        ["## S", "| 12.3% (0.12345) | 9 Jan 2025 | 9 Jan 2025 |", "| TRUE | #DIV/0! | Dr Who |"]
    );
}

#[test]
fn a_cell_without_a_style_takes_its_columns_unless_excel_saved_it() {
    let sheet = "<cols><col min='1' max='2' style='1'/></cols><sheetData><row><c><v>1</v></c><c s='0'><v>1</v></c></row>\
                 <row s='2' customFormat='1'><c><v>1</v></c></row></sheetData>";
    let mut book = Book::of(sheet).with_formats(&["0%", "0.0"]);
    assert_eq!(book.lines()[1..], ["| 100% | 1 |", "| 1.0 |  |"]);
    book.settings = "<fileVersion appName='xl'/>";
    assert_eq!(book.lines()[1..], ["| 1 | 1 |", "| 1 |  |"]);
}

#[test]
fn a_condition_on_the_value_sets_the_format_and_any_other_is_named() {
    let rules = "<conditionalFormatting sqref='A1:B1'>\
        <cfRule type='cellIs' dxfId='1' priority='1' operator='greaterThan'><formula>1000</formula></cfRule>\
        <cfRule type='expression' dxfId='1' priority='2'><formula>C1</formula></cfRule></conditionalFormatting>";
    let styles = "<styleSheet><dxfs><dxf/><dxf><numFmt formatCode='0.0,\" t\"'/></dxf></dxfs></styleSheet>";
    let mut book = Book::of(rows(&["640|7200|7200"]) + rules);
    book.parts.push(("styles", "styles.xml", styles.into()));
    assert_eq!(
        book.lines()[1..],
        ["| 640 | 7.2 t (7200) | 7200 |", "Number formats that depend on a formula are not applied: S."]
    );
}

#[test]
fn rich_text_keeps_what_changes_its_meaning() {
    let strings = "<sst><si><r><t>10</t></r><r><rPr><vertAlign val='superscript'/></rPr><t>6</t></r>\
        <r><t> </t></r><r><rPr><rFont val='Symbol'/></rPr><t>m</t></r><r><t>g</t></r></si>\
        <si><t>東京</t><rPh><t>トウキョウ</t></rPh></si><si/><si><t>a_x000D_\nb _x005F_x000D_ &amp; _xD83D__xDE00_</t></si></sst>";
    let styles = "<styleSheet><fonts><font><b/></font><font><strike/></font><font><name val='Wingdings'/></font></fonts>\
        <cellXfs><xf/><xf fontId='1'/><xf fontId='2'/><xf><extLst><ext><xfComplement i='0'/></ext></extLst></xf></cellXfs></styleSheet>";
    let mut book = Book::of(rows(&[
        "<c t='s'><v>0</v></c>|<c t='s'><v>1</v></c>|<c t='s'><v>3</v></c>",
        "<c s='1'><v>5</v></c>|<c s='2' t='str'><v>ü</v></c>|<c s='3' t='b'><v>1</v></c>",
    ]));
    book.parts =
        vec![("sharedStrings", "strings.xml", strings.into()), ("styles", "styles.xml", styles.into())];
    assert_eq!(book.lines()[1..], ["| 10^6 µg | 東京 | a<br>b \\_x000D\\_ & 😀 |", "| ~~5~~ | ✓ | ☒ |"]);
}

#[test]
fn what_is_hidden_is_left_out_and_named() {
    let cells = rows(&[
        "a|secret|b|secret",
        "hidden:secret",
        "hidden:secret",
        "hidden:",
        "<c s='1'><v>9</v></c>||c||0",
    ]);
    let columns = "<cols><col min='2' max='2' hidden='true'/><col min='4' max='4' width='0'/></cols>";
    let mut book = Book::of(format!("<sheetView showZeros='0'/>{columns}{cells}")).with_formats(&[";;;"]);
    book.sheets.push(("name='Old' state='hidden'", rows(&["secret"])));
    book.sheets.push(("name='Keys' state='veryHidden'", rows(&["secret"])));
    assert_eq!(
        book.lines()[1..],
        [
            "| a | b |",
            "|  | c |",
            "Hidden sheets are left out: Old, Keys.",
            "Hidden or filtered rows are left out: S (2-3).",
            "Hidden columns are left out: S (B, D).",
            "Values that their number format hides are left out: S (A5).",
            "Zeros are displayed as empty cells in: S.",
        ]
    );
}

#[test]
fn a_merged_cell_holds_for_its_rows_even_if_its_first_is_hidden() {
    let cells = rows(&["Item|Allergen", "hidden:Scone|Nuts", "Flapjack|covered", "Brownie|Nuts", "Apple"]);
    assert_eq!(
        Book::of(format!("{cells}<mergeCells><mergeCell ref='B2:B4'/></mergeCells>")).lines()[2..],
        [
            "| Flapjack | Nuts |",
            "| Brownie | Nuts |",
            "| Apple |  |",
            "Hidden or filtered rows are left out: S (2).",
            "Values that a merged cell covers are left out: S (B3).",
        ]
    );
}

#[test]
fn a_formula_without_a_result_can_be_followed() {
    let mut book = Book::of(rows(&[
        "",
        "|4|<c><f t='shared' si='0' ref='C2:C3'>B2*$B$2*Vat</f></c>",
        "|2|<c><f t='shared' si='0'/></c>",
        "|=_xlfn.CONCAT('Q 1'!A1)|<c t='str'><f>\"\"</f><v/></c>",
    ]));
    book.settings = "<definedNames><definedName name='VAT'>Rates!$A$1</definedName><definedName name='Unused'>Other!A1</definedName></definedNames>";
    book.sheets.extend(["name='Q 1'", "name='Rates'", "name='Other'"].map(|name| (name, rows(&["7"]))));
    assert_eq!(
        book.lines().join("\n"),
        "## S\n|  | B | C |\n| 2 | 4 | `=B2*$B$2*Vat` |\n| 3 | 2 | `=B3*$B$2*Vat` |\n| 4 | `=CONCAT('Q 1'!A1)` |  |\n\
         ## Q 1\n|  | A |\n| 1 | 7 |\n## Rates\n|  | A |\n| 1 | 7 |\n## Other\n| 7 |\n\
         ## Names in formulas\n* VAT: `=Rates!$A$1`\n\
         Formulas with no stored result are shown as formulas, with row numbers and column letters, in: S."
    );
}

#[test]
fn a_stored_zero_is_no_result_if_the_file_asks_to_be_calculated() {
    let mut book =
        Book::of(rows(&["<c><f t='array' ref='A1:B1'>C1:D1</f><v>0</v></c>|0|0|<c><f>1+2</f><v>3</v></c>"]));
    assert_eq!(book.lines()[1], "| 0 | 0 | 0 | 3 |");
    book.settings = "<calcPr fullCalcOnLoad='1'/>";
    assert_eq!(book.lines()[1..3], ["|  | A | C | D |", "| 1 | `{=C1:D1}` fills A1:B1 | 0 | 3 |"]);
}

#[test]
fn links_keep_their_addresses() {
    let cells = rows(&["Site|Inner|=HYPERLINK(\"https://b.example\",\"B\")"]);
    let links = "<hyperlink ref='A1' r:id='r0' location='top'/><hyperlink ref='B1' location='S!A1'/>";
    let mut book = Book::of(format!("{cells}<hyperlinks>{links}</hyperlinks>"));
    book.sheet_parts.push(("hyperlink", "https://a.example/x", String::new()));
    assert_eq!(book.lines()[1..], ["| [Site](https://a.example/x#top) | Inner | [B](https://b.example) |"]);
}

#[test]
fn parts_are_found_whatever_their_letter_case_and_slashes() {
    let main = format!("<workbook xmlns:r='{RELATIONSHIPS}'><sheet name='S' r:id='r0'/></workbook>");
    let file = zip(&[
        (r"_rels\.rels", relations(&[("officeDocument", "xl/workbook.xml")])),
        (r"xl\_rels\workbook.xml.rels", relations(&[("worksheet", "s.xml")])),
        (r"xl\Workbook.xml", main),
        (r"xl\S.xml", rows(&["a"])),
    ]);
    assert_eq!(lines(document(&file, Remarks::Shown).unwrap()), ["## S", "| a |"]);
}

#[test]
fn a_cut_sheet_and_a_string_repeated_without_end_are_refused() {
    assert!(matches!(Book::of("<sheetData><row>").convert(Remarks::Shown), Err(Failure::Damaged(_))));
    let mut book = Book::of(rows(&["<c t='s'><v>0</v></c>"; 100]));
    book.parts.push((
        "sharedStrings",
        "strings.xml",
        format!("<sst><si><t>{}</t></si></sst>", "a".repeat(1 << 20)),
    ));
    assert!(matches!(book.convert(Remarks::Shown), Err(Failure::TooLarge(_))));
}

#[test]
fn white_values_are_left_out_unless_something_may_colour_their_cells() {
    let styles = "<styleSheet><fonts><font/><font><color theme='0'/></font><font><color theme='0' tint='-0.5'/></font></fonts>\
        <fills><fill><patternFill/></fill><fill><patternFill patternType='solid'><fgColor rgb='FF000080'/></patternFill></fill></fills>\
        <cellXfs><xf/><xf fontId='1'/><xf fontId='1' fillId='1'/><xf fontId='2'/></cellXfs></styleSheet>";
    let read = |more: &str| {
        let mut book =
            Book::of(rows(&["<c s='1'><v>1</v></c>|<c s='2'><v>2</v></c>|<c s='3'><v>3</v></c>"]) + more);
        book.parts.push(("styles", "styles.xml", styles.to_owned()));
        book.parts.push((
            "theme",
            "theme.xml",
            "<theme><lt1><sysClr lastClr='FFFFFF'/></lt1></theme>".to_owned(),
        ));
        book.lines()
    };
    assert_eq!(read(""), ["## S", "| 2 | 3 |", "White text on a white background is left out: S (A1)."]);
    assert_eq!(read("<conditionalFormatting sqref='A1'/>"), ["## S", "| 1 | 2 | 3 |"]);
}

#[test]
fn white_runs_and_formulas_are_left_out_too() {
    let styles = "<styleSheet><fonts><font/><font><color indexed='9'/></font></fonts><fills><fill><patternFill/></fill></fills>\
        <cellXfs><xf/><xf fontId='1'/></cellXfs></styleSheet>";
    let runs = |format, colour| {
        format!(
            "<c s='{format}' t='inlineStr'><is><r><t>cell</t></r><r><rPr><color rgb='{colour}'/></rPr><t>own</t></r></is></c>"
        )
    };
    let mut book = Book::of(rows(&[&format!(
        "{}|{}|<c s='1'><f>1+2</f></c>",
        runs(0, "FFFFFFFF"),
        runs(1, "FF000000")
    )]));
    book.parts.push(("styles", "styles.xml", styles.to_owned()));
    let lines = book.lines();
    assert_eq!(lines[2], "| 1 | cell | own |");
    assert!(lines.contains(&"White text on a white background is left out: S (A1, B1, C1).".to_owned()));
}

#[test]
fn an_underlined_plus_is_plus_or_minus() {
    let cell = "<c t='inlineStr'><is><r><t>1</t></r><r><rPr><u/></rPr><t>+</t></r><r><t>2</t></r></is></c>";
    assert_eq!(Book::of(rows(&[cell])).lines(), ["## S", "| 1±2 |"]);
}
