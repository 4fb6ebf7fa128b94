//! Pages that have both text and pictures.

use super::{Sample, at, lines};

/// From the left margin, with its lower edge at `y`.
fn picture(width: usize, height: usize, y: usize, bits: usize) -> String {
    format!("q {width} 0 0 {height} 50 {y} cm BI /W 1 /H 1 /CS /G /BPC {bits} /F /AHx ID 80> EI Q\n")
}

fn prose(down: usize) -> String {
    lines(70, down, &["The steps that follow replace those of the manual, and apply from today on."; 4])
}

#[test]
fn a_large_picture_is_marked_and_its_page_keeps_its_text() {
    let pictured = prose(100) + &picture(450, 400, 100, 8);
    let reading = Sample { pages: &[&prose(100), &pictured], ..Sample::default() }.reading();
    assert!(reading.unread_pages.is_empty());
    let converted = reading.with_page_advice("It").expect("text");
    assert!(
        converted
            .text
            .contains("<!-- Page 2 -->\n\n[not read: what the pictures on this page show]\n\nThe steps"),
        "{}",
        converted.text
    );
    assert_eq!(
        converted.warnings,
        [
            "These pages have large pictures, and any text in those is not read: 2.",
            "Pass `page=2` to see that page as an image."
        ]
    );
}

#[test]
fn only_pictures_that_may_hold_much_text_are_named() {
    let large = picture(450, 400, 100, 8);
    for (case, drawn, is_named) in [
        ("two figures", picture(400, 180, 100, 8) + &picture(400, 180, 300, 8), true),
        ("strips", (0..40).map(|at| picture(450, 10, 100 + 10 * at, 8)).collect(), true),
        ("a label on it", large.clone() + &at(100, 500, "North"), true),
        ("an excerpt of a scan", picture(400, 100, 100, 1), true),
        ("a small figure", picture(400, 200, 100, 8), false),
        ("a black logo", picture(100, 100, 100, 1), false),
        ("a ground for text", large.clone() + &prose(400), false),
        ("read by OCR", format!("{large} 3 Tr {} 0 Tr ", at(100, 500, "North")), false),
    ] {
        let reading = Sample { pages: &[&(drawn + &prose(100))], ..Sample::default() }.reading();
        assert_eq!(reading.pictured_pages == [1], is_named, "{case}");
    }
}
