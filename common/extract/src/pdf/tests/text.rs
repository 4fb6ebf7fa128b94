//! Fonts, words and what is visible.

use super::{SCAN, Sample, at, lines, set, stream, text_of};

pub fn to_unicode(code_space: &str, mappings: &str) -> String {
    stream("", &format!("begincmap 1 begincodespacerange {code_space} endcodespacerange {mappings} endcmap"))
}

fn composite(encoding: &str, ordering: &str, entries: &str, descendant: &str) -> String {
    format!(
        "<< /Type /Font /Subtype /Type0 /BaseFont /Own /Encoding /{encoding} {entries} /DescendantFonts [<< /Type /Font \
         /Subtype /CIDFontType2 /BaseFont /Own {descendant} /CIDSystemInfo << /Registry (Adobe) /Ordering ({ordering}) >> >>] >>"
    )
}

pub fn with_font(content: &str, objects: &[&str]) -> String {
    Sample { pages: &[content], objects, fonts: "/X 10 0 R", ..Sample::default() }.text()
}

/// Draws each line from the left, in a font whose codes are the characters.
fn drawn_from_the_left(lines: &[&str]) -> String {
    let hex = |line: &str| line.encode_utf16().map(|code| format!("{code:04X}")).collect::<String>();
    let show =
        |(at, line): (usize, &&str)| format!("BT /X 10 Tf 50 {} Td <{}> Tj ET\n", 700 - 40 * at, hex(line));
    let mut characters: Vec<_> = lines.concat().encode_utf16().collect();
    characters.sort_unstable();
    characters.dedup();
    let pairs: String = characters.iter().map(|code| format!("<{code:04X}> <{code:04X}> ")).collect();
    let map = to_unicode("<0000> <FFFF>", &format!("{} beginbfchar {pairs} endbfchar", characters.len()));
    let font = composite("Identity-H", "Identity", "/ToUnicode 11 0 R", "/DW 500");
    with_font(&lines.iter().enumerate().map(show).collect::<String>(), &[&font, &map])
}

#[test]
fn glyphs_that_are_placed_one_by_one_make_whole_words_in_every_form_of_widths() {
    let glyphs: String = "Plain is better".bytes().map(|code| format!("<{code:04X}> Tj 6 0 Td ")).collect();
    let map = to_unicode("<0000> <FFFF>", "1 beginbfrange <0020> <007A> <0020> endbfrange");
    for widths in
        ["/DW 600".into(), "/DW 0 /W [32 122 600]".into(), format!("/DW 0 /W [32 [{}]]", "600 ".repeat(91))]
    {
        let font = composite("Identity-H", "Identity", "/ToUnicode 11 0 R", &widths);
        assert_eq!(
            with_font(&format!("BT /X 10 Tf 50 700 Td {glyphs} ET"), &[&font, &map]),
            "Plain is better"
        );
    }
}

#[test]
fn gaps_are_spaces_but_kerning_and_letter_spacing_are_not() {
    assert_eq!(text_of("BT /F 10 Tf 50 700 Td [(W) 80 (ater) -250 (le) -20 (vel)] TJ ET"), "Water level");
    assert_eq!(text_of("BT /F 10 Tf 2.5 Tc 50 700 Td (ANNUAL REPORT) Tj ET"), "ANNUAL REPORT");
    assert_eq!(text_of("BT /F 10 Tf 50 Tz 50 700 Td (Nar) Tj 8.05 0 Td (row) Tj ET"), "Narrow");
}

#[test]
fn the_standard_cjk_encodings_are_read_across_and_down() {
    for (encoding, ordering, codes, text) in [
        ("GBK-EUC-H", "GB1", "BACFBCC6", "合计"),
        ("UniGB-UCS2-H", "GB1", "54088BA1", "合计"),
        ("90ms-RKSJ-H", "Japan1", "93FA967B", "日本"),
        ("90ms-RKSJ-V", "Japan1", "93FA967B", "日本"),
        ("ETen-B5-H", "CNS1", "A4A4A4E5", "中文"),
        ("KSCms-UHC-H", "Korea1", "C7D1B1DB", "한글"),
    ] {
        let font = composite(encoding, ordering, "", "");
        assert_eq!(
            with_font(&format!("BT /X 10 Tf 50 700 Td <{codes}> Tj ET"), &[&font]),
            text,
            "{encoding}"
        );
    }
}

#[test]
fn right_to_left_text_comes_in_reading_order_with_its_numbers_and_latin_words() {
    let backwards = |text: &str| text.chars().rev().collect::<String>();
    let price = format!("{} 1,250.50 {}", backwards("שקלים"), backwards("המחיר הוא"));
    let product = format!("{} New York {}", backwards("اليوم"), backwards("سافر إلى"));
    assert_eq!(
        drawn_from_the_left(&[&price, &product]),
        "המחיר הוא 1,250.50 שקלים\n\nسافر إلى New York اليوم"
    );
    let quoted = format!("The greeting {} means peace", backwards("שלום עולם"));
    assert_eq!(drawn_from_the_left(&[&quoted]), "The greeting שלום עולם means peace");
    assert_eq!(drawn_from_the_left(&["(בא) דג"]), "גד (אב)");
    assert_eq!(drawn_from_the_left(&[")בא( דג"]), "גד (אב)");
    // Contextual forms, with a ligature of two letters.
    assert_eq!(drawn_from_the_left(&["\u{fee1}\u{fefc}\u{feb3}"]), "سلام");
}

#[test]
fn accents_ligatures_and_replacements_come_as_they_are_typed() {
    assert_eq!(text_of("BT /F 10 Tf 50 700 Td [(caf) -110 (\\264) 443 (e)] TJ ET"), "café");
    assert_eq!(drawn_from_the_left(&["o\u{fb03}ce"]), "office");
    assert_eq!(
        text_of("BT /F 10 Tf 50 700 Td (a) Tj /Span << /ActualText (ct) >> BDC (X) Tj EMC (or) Tj ET"),
        "actor"
    );
    let symbol = "<< /Type /Font /Subtype /Type1 /BaseFont /Symbol >>";
    assert_eq!(with_font("BT /F 10 Tf 50 700 Td (5 ) Tj /X 10 Tf (\\264 W) Tj ET", &[symbol]), "5 × Ω");
}

#[test]
fn raised_struck_and_doubled_text() {
    assert_eq!(
        text_of("BT /F 10 Tf 50 700 Td (Up to 10) Tj /F 7 Tf 4 Ts (6) Tj /F 10 Tf 0 Ts ( cells) Tj ET"),
        "Up to 10^6 cells"
    );
    assert_eq!(text_of(&(at(50, 100, "Fee 100 80") + "70 703 m 87 703 l S")), "Fee ~~100~~ 80");
    assert_eq!(text_of(&(at(50, 100, "Fee 100 80") + "70 699 m 87 699 l S")), "Fee 100 80");
    assert_eq!(text_of(&(at(50, 100, "all shadow") + &at(51, 101, "all shadow"))), "all shadow");
}

#[test]
fn a_hyphen_at_a_line_end_is_judged_by_the_other_words() {
    let text = |first, second| {
        text_of(&(lines(50, 100, &[first, second]) + &at(50, 200, "An example is well-known.")))
    };
    assert!(text("This is the second exam-", "ple of it.").starts_with("This is the second example of it."));
    assert!(text("This second one is well-", "known too.").starts_with("This second one is well-known too."));
    assert!(
        text("This is the second speci-", "men of it.").starts_with("This is the second speci-\nmen of it.")
    );
}

#[test]
fn text_that_no_reader_sees_is_left_out_and_named() {
    for hidden in [
        format!("q 1 g {} Q", at(50, 200, "secret")),
        format!("q 3 Tr {} Q", at(50, 200, "secret")),
        format!("/OC /Draft BDC {} EMC", at(50, 200, "secret")),
        at(50, 200, "secret") + "48 596 60 14 re f",
        format!("0 0 0 rg 48 596 60 14 re f 0 g {}", at(50, 200, "secret")),
    ] {
        let reading = Sample {
            pages: &[&(at(50, 100, "Shown to all") + &hidden)],
            objects: &["<< /Type /OCG /Name (Draft) >>"],
            resources: "/Properties << /Draft 10 0 R >>",
            catalog: "/OCProperties << /OCGs [10 0 R] /D << /OFF [10 0 R] >> >>",
            ..Sample::default()
        }
        .reading();
        assert_eq!(reading.converted.text.trim(), "<!-- Page 1 -->\n\nShown to all", "{hidden}");
        assert_eq!(
            reading.converted.warnings,
            ["Text that is hidden or covered is left out of these pages: 1."]
        );
    }
}

#[test]
fn text_on_a_dark_ground_under_a_highlight_or_of_a_scan_is_kept() {
    assert_eq!(text_of(&format!("48 596 60 14 re f 1 g {}", at(50, 200, "Inverse"))), "Inverse");
    let strips: String = (590..615).map(|y| format!("48 {y} 60 1 re f\n")).collect();
    assert_eq!(text_of(&format!("0 0 1 rg {strips} 1 g {}", at(50, 200, "Gradient"))), "Gradient");
    let frame = "40 590 80 26 re f 1 g 41 591 78 24 re f 0 g";
    assert_eq!(text_of(&format!("{frame} {}", at(50, 200, "Framed"))), "Framed");
    assert_eq!(text_of(&format!("7 Tr {} 48 596 60 14 re f", at(50, 200, "Filled"))), "Filled");
    let highlighted = at(50, 200, "Marked") + "/Blend gs 1 1 0 rg 48 596 60 14 re f";
    let resources = "/ExtGState << /Blend << /BM /Multiply >> >>";
    assert_eq!(Sample { pages: &[&highlighted], resources, ..Sample::default() }.text(), "Marked");
    let reading = Sample {
        pages: &[&format!("{SCAN} 3 Tr {}", set("F 12", 50, 200, "Recognised"))],
        ..Sample::default()
    }
    .reading();
    assert!(
        reading.converted.text.trim().ends_with("-->\n\nRecognised") && reading.converted.warnings.is_empty()
    );
}

#[test]
fn garbled_text_says_so() {
    let unmapped = composite("Identity-H", "Identity", "", "");
    let shifted = at(50, 100, "Wkh txlfn eurzq ira mxpsv ryhu wkh odcb grj zkloh vshdnlqj vwudqjh zrugv");
    for content in ["BT /X 10 Tf 50 700 Td <0124012501260127> Tj ET", &shifted] {
        let reading =
            Sample { pages: &[content], objects: &[&unmapped], fonts: "/X 10 0 R", ..Sample::default() }
                .reading();
        assert!(reading.converted.text.contains("[not read: this page's text looks garbled]"), "{content}");
        assert!(reading.converted.warnings[0].contains("looks garbled") && reading.unread_pages == [1]);
    }
    for text in [
        "Čtvrtletní zpráva představenstva společnosti shrnuje hospodářské výsledky",
        "Съешь ещё этих мягких французских булок, выпей",
        r"\begin{choices} \correctchoice{one} \end{choices} \item \section{Aims} \newpage",
        r"C:\Users\Ada D:\Data\Sales C:\Windows\Media E:\Photos\Rome F:\Audio\Piano G:\Video\Home",
    ] {
        assert!(!super::super::garbled::is_garbled(text), "{text}");
    }
}

#[test]
fn a_leader_takes_no_decimal_point_with_it() {
    for (line, shown) in
        [("Rate ........ .05", "Rate .05"), ("Rates ........5", "Rates 5"), ("Rates . . . . . .5", "Rates 5")]
    {
        assert_eq!(text_of(&at(50, 100, line)), shown);
    }
}

#[test]
fn code_keeps_the_hyphen_at_which_its_line_breaks() {
    let prose = lines(50, 100, &["An example, and then another exam-", "ple of the words of this text."]);
    let option = at(50, 200, "To try it out, just pass") + &set("M 10", 152, 200, "--dry-");
    let text = text_of(&(prose + &option + &set("M 10", 50, 212, "run") + &at(72, 212, "to it.")));
    assert!(text.contains("another example") && text.contains("`--dry-run`"), "{text}");
}

#[test]
fn the_tokens_of_a_listing_are_apart_only_where_it_has_a_space() {
    let token = |text: &str| text.chars().map(|c| format!("({c})")).collect::<Vec<_>>().join("-80");
    let line = format!("{}-760{}-160{}-160{}", token("tar"), token("wget"), token(".12"), token(".deb"));
    let text = text_of(&format!("BT /M 10 Tf 50 600 Td [{line}] TJ ET"));
    assert!(text.contains("tar wget.12.deb"), "{text}");
}
