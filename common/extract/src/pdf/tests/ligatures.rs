//! Ligatures whose letters the file states only in part.

use super::text::{to_unicode, with_font};

/// What the code 1 gives between `a` and `z`, if its glyph has `name` and is stated to mean `stated`.
fn read(name: &str, stated: &str) -> String {
    let font = format!(
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /ToUnicode 11 0 R /FirstChar 1 /LastChar 122 \
         /Widths [{}] /Encoding << /BaseEncoding /WinAnsiEncoding /Differences [1 /{name}] >> >>",
        "500 ".repeat(122)
    );
    let map = to_unicode("<00> <FF>", &format!("1 beginbfchar <01> <{stated}> endbfchar"));
    with_font("BT /X 10 Tf 50 700 Td (a\\001z) Tj ET", &[&font, &map])
}

#[test]
fn a_ligature_has_all_the_letters_of_its_name() {
    for (name, stated, text) in [
        ("T_h", "0068", "aThz"),
        ("f_f_i.alt", "0066", "affiz"),
        ("fl", "006C", "aflz"),
        ("f_t", "E039", "aftz"),
        ("f_i", "FFFD", "afiz"),
        ("f_f", "0020", "affz"),
    ] {
        assert_eq!(read(name, stated), text, "{name}");
    }
}

#[test]
fn a_name_does_not_overrule_another_meaning() {
    assert_eq!(read("fi", "00E9"), "aéz");
    assert_eq!(read("f_alt", "0066"), "afz");
}
