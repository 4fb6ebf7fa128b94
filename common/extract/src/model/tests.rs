use super::numerals::{LOWER_LATIN, Numerals};
use super::*;

fn written(blocks: Vec<Block>, remarks: Remarks) -> String {
    Document { blocks, ..Document::default() }.into_markdown(remarks).unwrap().text
}

fn markdown(blocks: Vec<Block>) -> String {
    written(blocks, Remarks::Shown)
}

fn text(words: &str) -> Vec<Inline> {
    vec![Inline::plain(words)]
}

fn styled(words: &str, style: Style) -> Inline {
    Inline::Text { text: words.into(), style }
}

#[test]
fn labels_read_as_displayed_and_items_nest_without_gaps() {
    let item = |depth, label: &str, words| Block::item(depth, Label::Text(label.into()), text(words));
    let items = vec![
        item(2, "9.", "a"),
        item(2, "10.", "b"),
        item(5, "(i)", "c"),
        Block::item(6, Label::Bullet, text("d\ne")),
        item(2, "4.", "f"),
    ];
    assert_eq!(markdown(items), "9. a\n10. b\n    * (i) c\n      * d\n        e\n\n<!-- -->\n\n4. f");
}

#[test]
fn text_that_looks_like_markup_stays_text() {
    let lines = "# 1\n[[a]] <!-- b %%c%% `d` $x$\n$5 or $6, a_b_c, 2*3\n- 5 °C\n---\n1. one\n7. seven";
    let expected = "\\# 1\n\\[\\[a]] \\<!-- b \\%\\%c\\%\\% \\`d\\` \\$x\\$\n$5 or $6, a_b_c, 2*3\n\\- 5 °C\n\\---\n1. one\n7\\. seven";
    assert_eq!(markdown(vec![Block::paragraph(lines)]), expected);
}

#[test]
fn typed_marks_pair_with_none_on_another_line_or_in_another_run() {
    let italic = Style { italic: true, ..Style::default() };
    let raised = Style { position: Position::Superscript, ..Style::default() };
    let lowered = Style { position: Position::Subscript, ..Style::default() };
    for (line, expected) in [
        (text("*a\nb*"), "\\*a\nb\\*"),
        (text("Name* and age**\n* required"), "Name* and age**\n* required"),
        (vec![styled("a*b", italic)], r"*a\*b*"),
        (text("*see ~~y~~*"), r"\*see \~\~y\~\~\*"),
        (text("- > 5 years\n1. > 9"), "\\- > 5 years\n1. \\> 9"),
        (vec![Inline::plain("["), styled("1", raised), Inline::plain("]")], r"\[^1]"),
        (vec![Inline::plain("log"), styled("10", lowered), Inline::plain("100")], "log_(10)100"),
        (vec![Inline::Formula("a<b, c<!--d".into())], "$a<b, c< !--d$"),
    ] {
        assert_eq!(markdown(vec![Block::Paragraph(line)]), expected);
    }
    assert_eq!(markdown(vec![Block::heading(1, "Part #"), Block::heading(1, "C#")]), "# Part \\#\n\n# C#");
}

#[test]
fn a_cell_cannot_turn_its_comment_into_code() {
    let comment = Inline::Comment { author: String::new(), blocks: vec![Block::paragraph("or 6`")] };
    let table = Table::of_rows([vec![vec![Inline::plain("5`"), comment]]]);
    assert_eq!(
        written(vec![Block::Table(table)], Remarks::Commented),
        "| 5\\` <!-- Comment: or 6\\` --> |\n| --- |"
    );
}

#[test]
fn text_makes_no_markup_with_a_link_or_a_note_beside_it() {
    let link = || Inline::Link { target: "https://a.example".into(), text: text("a") };
    let note = Inline::Note { label: "1".into(), blocks: vec![Block::paragraph("n")] };
    let line = vec![
        Inline::plain("Go!"),
        link(),
        Inline::plain(" C:\\"),
        link(),
        Inline::plain(" ["),
        note,
        Inline::plain("(b)"),
    ];
    let expected = r"Go\![a](https://a.example) C:\\[a](https://a.example) \[[^1]\(b)";
    assert_eq!(markdown(vec![Block::Paragraph(line)]), format!("{expected}\n\n[^1]: n"));
}

#[test]
fn styles_split_no_word_and_raised_text_keeps_its_meaning() {
    let bold = Style { bold: true, ..Style::default() };
    let raised = Style { position: Position::Superscript, ..Style::default() };
    let lowered = Style { position: Position::Subscript, ..Style::default() };
    let line = vec![
        styled("W", bold),
        Inline::plain("ord "),
        styled("very ", bold),
        styled("bold ", bold),
        Inline::plain("10"),
        styled("-6", raised),
        Inline::plain(" 1"),
        styled("st", raised),
        Inline::plain(" CO"),
        styled("2", lowered),
        Inline::plain(" x"),
        styled("2", raised),
        Inline::plain("y"),
    ];
    assert_eq!(markdown(vec![Block::Paragraph(line)]), "Word **very bold** 10^-6 1st CO2 x^(2)y");
}

#[test]
fn emphasis_runs_on_through_raised_and_lowered_text() {
    let bold = |words, position| styled(words, Style { bold: true, position, ..Style::default() });
    let line = vec![
        bold("CO", Position::Baseline),
        bold("2", Position::Subscript),
        bold(" per\nm", Position::Baseline),
        bold("3", Position::Superscript),
    ];
    assert_eq!(markdown(vec![Block::Paragraph(line)]), "**CO2** **per**\n**m^3**");
}

#[test]
fn a_merged_cell_is_in_each_place_that_it_covers() {
    let mut table = Table::default();
    for cell in [
        Cell::at(0, 0, text("Prices")).spanning(1, 9),
        Cell::at(1, 0, text("Item")),
        Cell::at(1, 2, text("2026")).spanning(1, 7),
        Cell::at(2, 0, text("Nuts")).spanning(2, 1),
        Cell::at(2, 2, text("a|b")),
        Cell::at(2, 8, text("40")).spanning(2, 1),
        Cell::at(3, 2, text("c\nd")),
    ] {
        table.add(cell);
    }
    let expected = "Prices\n\n| Item | 2026 | 2026 |\n| --- | --- | --- |\n| Nuts | a\\|b | 40 |\n| Nuts | c<br>d | 40 (merged) |";
    assert_eq!(markdown(vec![Block::Table(table)]), expected);
}

#[test]
fn remarks_are_notes_or_comments_that_their_text_cannot_end() {
    let comment = Inline::Comment { author: "Ada".into(), blocks: vec![Block::paragraph("no --> way")] };
    let blocks = vec![
        Block::Heading { level: 1, text: vec![Inline::plain("Plan"), comment] },
        Block::SpeakerNotes(vec![Block::paragraph("Slowly"), Block::paragraph("Smile")]),
    ];
    assert_eq!(
        markdown(blocks.clone()),
        "# Plan[^comment-1]\n\n### Notes\n\nSlowly\n\nSmile\n\n[^comment-1]: Ada: no --> way"
    );
    assert_eq!(
        written(blocks, Remarks::Commented),
        "# Plan\n\n<!-- Comment by Ada: no --&gt; way -->\n\n<!-- Speaker notes: Slowly Smile -->"
    );
}

#[test]
fn symbol_fonts_give_their_signs_and_an_unknown_one_is_marked() {
    let mut line = Vec::new();
    for (font, codes) in [
        ("Symbol", "m\u{f0a3}\u{f0b0}±åÖò"),
        ("Wingdings", "üûþýJàè¨"),
        ("Wingdings 2", "PR£"),
        ("Webdings", "ÿ"),
    ] {
        symbols::add_run(&mut line, codes, font, Style::default());
    }
    let document = Document { blocks: vec![Block::Paragraph(line)], ..Document::default() };
    let converted = document.into_markdown(Remarks::Shown).unwrap();
    assert_eq!(converted.text, "µ≤°±∑√∫✓✗☑☒☺→➔☐✓☑☐[not read: symbol of the font Webdings]");
    assert!(converted.warnings[0].ends_with(": symbol of the font Webdings."));
}

#[test]
fn no_symbol_font_is_read_as_letters_or_as_symbol() {
    assert_eq!(symbols::shown("WP TypographicSymbols", "A'=@"), "“§’”");
    assert_eq!(symbols::shown("MT Extra", "l \u{f06c}"), "\u{fffd} \u{fffd}");
}

#[test]
fn numerals_count_as_their_programs_do() {
    for (numerals, number, expected) in [
        (Numerals::Letters(LOWER_LATIN), 28, "bb"),
        (Numerals::Alphabetic(LOWER_LATIN), 28, "ab"),
        (Numerals::UpperRoman, 1994, "MCMXCIV"),
        (Numerals::Decimal(2), 7, "07"),
        (Numerals::Ordinal, 112, "112th"),
        (Numerals::OrdinalWords, 25, "Twenty-fifth"),
        (Numerals::CardinalWords, 140, "One hundred forty"),
        (Numerals::Chinese, 12, "十二"),
        (Numerals::Chinese, 105, "一百〇五"),
        (Numerals::Hebrew, 15, "טו"),
    ] {
        assert_eq!(numerals.format(number), expected);
    }
}

#[test]
fn a_list_in_a_cell_keeps_its_levels() {
    let bullet = |depth, words| Block::item(depth, Label::Bullet, text(words));
    let holder =
        Block::Item { depth: 1, label: Label::Bullet, blocks: vec![Block::paragraph("e"), bullet(0, "f")] };
    let numbered = Block::item(3, Label::Text("1.".into()), text("d"));
    let cell = flatten(vec![bullet(1, "a"), bullet(3, "b"), bullet(4, "c"), numbered, holder]);
    let table = markdown(vec![Block::Table(Table::of_rows([vec![cell]]))]);
    assert_eq!(table.lines().next(), Some("| • a<br>◦ b<br>▪ c<br>◦ 1. d<br>• e<br>◦ f |"));
}

#[test]
fn a_sign_that_is_underlined_alone_is_another_sign() {
    // The runs between bars are underlined, and a slash cuts a run in two.
    let line = |runs: &str| {
        let runs = runs.split('|').enumerate().flat_map(|(at, run)| {
            let style = Style { underlined: at % 2 == 1, ..Style::default() };
            run.split('/').map(move |words| styled(words, style))
        });
        runs.collect::<Vec<_>>()
    };
    let shown = |runs| markdown(vec![Block::Paragraph(line(runs))]);
    assert_eq!(shown("5 |+| 1, p |</ |0.05, n |>| 3"), "5 ± 1, p ≤ 0.05, n ≥ 3");
    assert_eq!(shown("so |2/+/2|, |+5| and 3|  >  |2"), "so 2+2, +5 and 3  >  2");
    assert_eq!(words(&line("5 |+| 1")), "5 ± 1");
    let link = Inline::Link { target: "more.html".into(), text: line("|+") };
    assert_eq!(markdown(vec![Block::Paragraph(vec![link])]), "[+](more.html)");
}

#[test]
fn where_a_picture_came_from_is_no_description() {
    for source in [
        r"C:\Users\ann\My Pictures\pump 2.jpg",
        r"Description: Description: D:\scans\pump",
        r"\\server\share\pump.TIF",
        "/Users/ann/Desktop/Screen Shot.png",
        "Macintosh HD:Users:ann:Screen Shot.png",
        "file:///home/ann/pump.png",
        "https://intranet.example/get?id=7",
        "cid:image001.png@01D0",
        "ann/pictures/pump.png",
    ] {
        assert_eq!(Inline::picture(Some(source), None), Inline::picture(None, None), "{source}");
    }
    for description in
        ["Pump", "Input/output", r"C:\Temp is full", "Source: https://example.org", "pump_final.png"]
    {
        assert!(pictures::is_description(description), "{description}");
    }
}
