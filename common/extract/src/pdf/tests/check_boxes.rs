//! Check boxes that are drawn as shapes, and shapes that only look like them.

use super::text::with_font;
use super::{Sample, at, text_of};

const SQUARE: &str = "0 0 10 10 re";
const CIRCLE: &str =
    "10 5 m 10 7.76 7.76 10 5 10 c 2.24 10 0 7.76 0 5 c 0 2.24 2.24 0 5 0 c 7.76 0 10 2.24 10 5 c";
const CROSS: &str = "0 0 m 10 10 l S 0 10 m 10 0 l S";
const TICK: &str = "2 5 m 4 2 l 9 9 l S";

/// Draws `shape`, which is 10 points wide, before text whose baseline is `down` from the top.
fn put(x: usize, down: usize, shape: &str) -> String {
    format!("q 1 0 0 1 {x} {} cm {shape} Q\n", 798 - down)
}

fn question(first: &str, second: &str) -> String {
    [
        at(50, 100, "Insured:"),
        put(92, 100, first),
        at(105, 100, "Yes"),
        put(128, 100, second),
        at(141, 100, "No"),
    ]
    .concat()
}

#[test]
fn every_way_to_draw_a_box_and_to_tick_it_is_read() {
    let borders = [
        format!("{SQUARE} S"),
        format!("1 g {SQUARE} B 0 g"),
        format!("{SQUARE} 1 1 8 8 re f*"),
        format!("{SQUARE} f 1 g 1 1 8 8 re f 0 g"),
        "0 0 10 .5 re f 0 9.5 10 .5 re f 0 0 .5 10 re f 9.5 0 .5 10 re f".into(),
        format!("{CIRCLE} S"),
        // Bevelled, as Acrobat draws fields.
        format!("{CIRCLE} S 0.5 G 7.8 7.8 m 6.3 9.4 3.7 9.4 2.2 7.8 c 0.6 6.3 0.6 3.7 2.2 2.2 c S 0 G"),
        format!(
            "1 g {SQUARE} f 0 g 0 0 m 0 10 l 10 10 l 9 9 l 1 9 l 1 1 l f 0 0 m 10 0 l 10 10 l 9 9 l 9 1 l 1 1 l f"
        ),
    ];
    let ticks = [CROSS, TICK, "3 3 4 4 re f", "1 4 m 4 1 l 13 13 l 4 3 l f", "BT /F 9 Tf 2 2 Td (X) Tj ET"];
    for border in &borders {
        for tick in ticks {
            let text = text_of(&question(border, &format!("{border} {tick}")));
            assert_eq!(text, "Insured: ☐ Yes ☒ No", "{border} {tick}");
        }
    }
}

#[test]
fn a_filled_box_is_ticked_among_empty_ones() {
    let empty = format!("{SQUARE} S");
    assert_eq!(text_of(&question(&format!("{SQUARE} B"), &empty)), "Insured: ☒ Yes ☐ No");
    assert_eq!(text_of(&question(&format!("0 0 1 rg {SQUARE} f 1 G {TICK}"), &empty)), "Insured: ☒ Yes ☐ No");
    assert_eq!(text_of(&question(&format!("{empty} 1 G {TICK}"), &empty)), "Insured: ☐ Yes ☐ No");
}

#[test]
fn a_tick_counts_over_a_printed_box_and_as_an_annotation() {
    let dingbats = "<< /Type /Font /Subtype /Type1 /BaseFont /ZapfDingbats >>";
    let printed = "BT /X 10 Tf 0 2 Td (o) Tj ET";
    assert_eq!(
        with_font(&question(printed, &format!("{printed} {TICK}")), &[dingbats]),
        "Insured: ❏ Yes ☒ No"
    );

    let read = |shape: &str, annotation: &str| {
        let page = format!("/Annots [<< /Rect [128 698 138 708] {annotation} >>]");
        let shape = format!("{shape} S");
        Sample { pages: &[&question(&shape, &shape)], page: &page, ..Sample::default() }.text()
    };
    assert_eq!(read(SQUARE, "/Subtype /Ink"), "Insured: ☐ Yes ☒ No");
    assert_eq!(read(SQUARE, "/Subtype /Widget /FT /Btn /AS /Yes"), "Insured: ☐ Yes ☒ No");
    assert!(!read(&format!("{TICK} {CIRCLE}"), "/Subtype /Widget /FT /Btn /AS /Off").contains("☒ No"));
}

#[test]
fn boxes_far_from_their_questions_keep_their_columns() {
    let mut content = at(50, 100, "Item") + &at(200, 100, "Yes") + &at(260, 100, "No");
    for (down, item, ticked) in [(116, "Brakes", 200), (132, "Lights", 260), (148, "Tyres", 200)] {
        content += &at(50, down, item);
        for x in [200, 260] {
            content += &put(x, down, &format!("{SQUARE} S {}", if x == ticked { CROSS } else { "" }));
        }
    }
    let text = text_of(&content);
    assert!(text.ends_with("| Brakes | ☒ | ☐ |\n| Lights | ☐ | ☒ |\n| Tyres | ☒ | ☐ |"), "{text}");
}

#[test]
fn bullets_legends_and_cells_are_no_boxes() {
    let (empty, filled, round) = (format!("{SQUARE} S"), format!("{SQUARE} B"), format!("{CIRCLE} S"));
    let on_line = format!("{empty} -3 5 m 12 5 l S");
    let strewn: String = (0..5).map(|at| put(100 + 37 * at, 200 + 23 * at, &empty)).collect();
    let numbered = format!("{round} BT /F 8 Tf 3 2 Td (1) Tj ET");
    for (case, content) in [
        ("large bullets", question(&filled, &filled)),
        ("hollow bullets", question("3 3 4 4 re S", "3 3 4 4 re S")),
        (
            "colours",
            question(&format!("1 0 0 rg {filled}"), &format!("0 0 1 rg {filled}"))
                + &put(170, 100, &empty)
                + &at(183, 100, "Other"),
        ),
        ("black and white bars", question(&filled, &empty) + "100 560 20 90 re B 120 560 20 60 re S"),
        ("markers on lines", question(&on_line, &on_line)),
        ("markers of a scatter plot", question(&empty, "") + &strewn),
        ("numbers in circles", question(&numbered, &numbered)),
        ("one circle", question(&round, "")),
        ("a comb", at(50, 100, "Year:") + &put(80, 100, &empty) + &put(92, 100, &empty)),
        (
            "cells",
            at(63, 100, "One")
                + &at(63, 110, "Two")
                + "50 698 10 10 re 60 698 90 10 re 50 688 10 10 re 60 688 90 10 re S",
        ),
    ] {
        let text = text_of(&content);
        assert!(!text.contains(['☐', '☒']), "{case}: {text}");
    }
}
