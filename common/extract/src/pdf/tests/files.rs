//! Forms, comments, scans and damage.

use proptest::prelude::*;

use super::{SCAN, Sample, at, stream};
use crate::Failure;
use crate::model::Remarks;
use crate::pdf::{convert, pages};

fn annotated(content: &str, annotations: &[&str]) -> Vec<u8> {
    let page = format!(
        "/Annots [{}]",
        annotations.iter().map(|entries| format!("<< {entries} >> ")).collect::<String>()
    );
    let look = stream("/Subtype /Form /BBox [0 0 100 14]", "BT /F 10 Tf 2 4 Td (1,200.00) Tj ET");
    Sample { pages: &[content], objects: &[&look], page: &page, ..Sample::default() }.bytes()
}

fn read(bytes: &[u8], remarks: Remarks) -> String {
    convert(bytes.to_vec(), remarks)
        .expect("a readable sample")
        .converted
        .text
        .replace("<!-- Page 1 -->", "")
        .trim()
        .to_owned()
}

#[test]
fn a_field_reads_as_it_is_shown_beside_its_label() {
    for (entries, shown) in [
        ("/FT /Tx /V (1200) /AP << /N 10 0 R >>", "Field: 1,200.00"),
        ("/Parent << /FT /Tx /V <FEFF005A006F00EB> >>", "Field: Zoë"),
        ("/FT /Ch /V (n) /Opt [[(s) (South)] [(n) (North)]]", "Field: North"),
        ("/FT /Btn /AS /Yes", "Field: ☒"),
        ("/FT /Btn /AS /Off /Parent << /V /Other >>", "Field: ☐"),
        ("/FT /Tx /Ff 8192 /V (password)", "Field:"),
        ("/FT /Tx /F 2 /V (hidden)", "Field:"),
    ] {
        let field = format!("/Subtype /Widget /Rect [100 696 200 710] {entries}");
        assert_eq!(read(&annotated(&at(50, 100, "Field:"), &[&field]), Remarks::Shown), shown);
    }
}

#[test]
fn a_form_that_asks_to_be_redrawn_gives_no_earlier_value() {
    let look = stream("/Subtype /Form /BBox [0 0 100 14]", "BT /F 10 Tf 2 4 Td (Smith) Tj ET");
    let sample = Sample {
        pages: &[&at(50, 100, "Field:")],
        objects: &[&look],
        page: "/Annots [<< /Subtype /Widget /Rect [100 696 200 710] /FT /Tx /V (Jones) /AP << /N 10 0 R >> >>]",
        catalog: "/AcroForm << /NeedAppearances true >>",
        ..Sample::default()
    };
    assert_eq!(sample.text(), "Field: Jones");
}

#[test]
fn a_rectangle_that_a_reviewer_has_drawn_hides_text_if_it_is_opaque() {
    for (entries, content, shown) in [
        ("", "0 0 100 14 re f", "Paid to"),
        ("/CA 0.4", "0 0 100 14 re f", "Paid to Jones"),
        ("", "0 0 100 14 re S", "Paid to Jones"),
    ] {
        let look = stream("/Subtype /Form /BBox [0 0 100 14]", content);
        let page =
            format!("/Annots [<< /Subtype /Square /Rect [83 696 183 710] {entries} /AP << /N 10 0 R >> >>]");
        let line = at(50, 100, "Paid to Jones");
        assert_eq!(
            Sample { pages: &[&line], objects: &[&look], page: &page, ..Sample::default() }.text(),
            shown
        );
    }
}

#[test]
fn links_and_comments_stand_at_their_words() {
    let bytes = annotated(
        &at(50, 100, "See the terms today"),
        &[
            "/Subtype /Link /Rect [86 696 113 710] /A << /S /URI /URI (https://example.org/t) >>",
            "/Subtype /Highlight /Rect [50 696 68 710] /QuadPoints [50 710 68 710 50 696 68 696] /T (Ada) /Contents (Too soon)",
        ],
    );
    assert_eq!(
        read(&bytes, Remarks::Shown),
        "See[^comment-1] the [terms](https://example.org/t) today\n\n[^comment-1]: Ada: Too soon"
    );
    assert_eq!(
        read(&bytes, Remarks::Commented),
        "See the [terms](https://example.org/t) today\n\n<!-- Comment by Ada: Too soon -->"
    );
}

#[test]
fn pages_without_text_are_marked_and_can_be_transcribed() {
    let stamped = format!("{SCAN}{}", at(50, 780, "Scanned with an app"));
    let mut reading =
        Sample { pages: &[&at(50, 100, "Cover"), SCAN, "", &stamped], ..Sample::default() }.reading();
    assert!(
        reading
            .converted
            .text
            .contains("<!-- Page 2 -->\n\n[not read: scanned page]\n\n<!-- Page 3 -->\n\n(blank page)")
    );
    assert_eq!((&reading.unread_pages[..], reading.is_scan), (&[2, 4][..], false));
    reading.transcribe(2, "Second <!-- Page 3 -->");
    reading.transcribe(4, "Fourth");
    let note = "(A model has read this page from its image.)";
    assert_eq!(
        reading.converted.text,
        format!(
            "<!-- Page 1 -->\n\nCover\n\n<!-- Page 2 -->\n\n{note}\n\nSecond &lt;!-- Page 3 -->\n\n<!-- Page 3 -->\n\n\
             (blank page)\n\n<!-- Page 4 -->\n\n{note}\n\nFourth\n"
        )
    );
    assert_eq!(reading.converted.warnings, ["These pages are blank: 3."]);
}

#[test]
fn a_transcript_leaves_no_fence_open_around_later_comments() {
    let mut reading = Sample { pages: &[SCAN, &at(50, 100, "Next")], ..Sample::default() }.reading();
    reading.transcribe(1, "```\nls");
    assert!(reading.converted.text.contains("```\nls\n```\n\n<!-- Page 2 -->"), "{}", reading.converted.text);
}

#[test]
fn a_scan_is_an_error_that_says_what_to_pass() {
    let error = Sample { pages: &[SCAN, SCAN], ..Sample::default() }
        .reading()
        .with_page_advice("It")
        .expect_err("no text");
    assert!(error.message.contains("has no text") && error.message.contains("`page=1`"), "{error}");
}

#[test]
fn a_page_is_drawn_upright() {
    let bytes = Sample { pages: &["0 0 300 800 re f"], page: "/Rotate 90", ..Sample::default() }.bytes();
    let rendered = pages::render(bytes.clone(), 1).expect("a page");
    let picture =
        image::load_from_memory(&rendered.image.expect("an image")).expect("a picture").into_luma8();
    assert!(picture.width() > picture.height() && picture.height() > 1200);
    assert_eq!((picture.get_pixel(10, 10).0, picture.get_pixel(10, picture.height() - 10).0), ([0], [255]));
    for missing in [0, 2] {
        assert!(pages::render(bytes.clone(), missing).is_ok_and(|rendered| rendered.image.is_none()));
    }
}

#[test]
fn a_damaged_page_costs_only_what_is_damaged() {
    let broken = format!("{}[(never closed\n{}", at(50, 100, "Before"), at(50, 200, "After"));
    let endless = stream("/Subtype /Form /BBox [0 0 600 800]", "/Self Do /Self Do");
    let reading = Sample {
        pages: &[&broken, &(at(50, 100, "Whole") + "/Self Do")],
        objects: &[&endless],
        resources: "/XObject << /Self 10 0 R >>",
        ..Sample::default()
    }
    .reading();
    assert_eq!(
        reading.converted.text.trim(),
        "<!-- Page 1 -->\n\n[not read: a damaged part of this page]\n\nBefore\n\nAfter\n\n<!-- Page 2 -->\n\nWhole"
    );
    assert_eq!(reading.converted.warnings, ["These pages are damaged, and could not be read in full: 1."]);
}

#[test]
fn a_file_that_is_cut_short_is_an_error() {
    let whole = Sample { pages: &[&at(50, 100, "One"), &at(50, 100, "Two")], ..Sample::default() }.bytes();
    assert!(matches!(
        convert(whole[..whole.len() * 2 / 3].to_vec(), Remarks::Shown),
        Err(Failure::Damaged(_))
    ));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(7), ..ProptestConfig::with_cases(64) })]

    /// Whatever layout makes of words and rules at any places, it loses no word and no page.
    #[test]
    fn layout_keeps_every_word(
        places in prop::collection::btree_set((0..12_usize, 0..40_usize), 1..150),
        rules in prop::collection::vec((0..12_usize, 0..40_usize, 0..6_usize, 0..20_usize), 0..12),
    ) {
        let word = |(column, row): &(usize, usize)| if column % 2 == 0 { format!("a{column}e{row}o") } else { format!("7{column:02}{row:02}") };
        let mut content: String = places.iter().map(|place| at(20 + 45 * place.0, 50 + 13 * place.1, &word(place))).collect();
        for (column, row, width, height) in rules {
            content += &format!("{} {} {} {} re S\n", 18 + 45 * column, 747 - 13 * row, 45 * width, 13 * height);
        }
        let text = Sample { pages: &[&content], ..Sample::default() }.text();
        let lost: Vec<_> = places.iter().map(word).filter(|word| !text.contains(word)).collect();
        prop_assert!(lost.is_empty(), "{lost:?} in {text}");
    }
}
