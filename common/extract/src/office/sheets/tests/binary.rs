use std::io::{Cursor, Write};

use super::*;
use crate::Failure;

fn words(numbers: &[u16]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

fn longs(numbers: &[u32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

fn utf16(text: &str) -> Vec<u8> {
    words(&Vec::from_iter(text.encode_utf16()))
}

/// What the workbooks of both formats below show.
const EXPECTED: [&str; 7] = [
    "## S",
    "| Größe € | 12.5% |",
    r"| Größe € | #DIV/0\![^comment-1] |",
    "[^comment-1]: Ada: Check",
    "Hidden sheets are left out: H.",
    "Hidden or filtered rows are left out: S (3).",
    "Hidden columns are left out: S (C).",
];

fn biff(kind: u16, fields: &[&[u8]]) -> Vec<u8> {
    let body = fields.concat();
    [words(&[kind, body.len() as u16]), body].concat()
}

/// `settings` are more of the global records.
fn xls(settings: &[u8], sheet: &[Vec<u8>]) -> Vec<u8> {
    let start = |kind| biff(0x809, &[&words(&[0x600, kind, 0, 0, 0, 0, 0, 0])]);
    let globals = |offset: u32| {
        [
            start(5),
            settings.to_vec(),
            biff(0x41e, &[&words(&[164, 4]), b"\x000.0%"]),
            biff(0xe0, &[&[0; 20]]),
            biff(0xe0, &[&words(&[0, 164]), &[0; 16]]),
            biff(0x85, &[&longs(&[offset]), b"\0\0\x01\0S"]),
            biff(0x85, &[&longs(&[offset]), b"\x02\0\x01\0H"]),
            // The string changes from one byte a character to two where it is continued.
            biff(0xfc, &[&longs(&[1, 1]), b"\x07\0\0Gr\xf6"]),
            biff(0x3c, &[&[1], &utf16("ße €")]),
            biff(0x0a, &[]),
        ]
        .concat()
    };
    let stream = [globals(globals(0).len() as u32), start(0x10), sheet.concat(), biff(0x0a, &[])].concat();
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    file.create_stream("Workbook").unwrap().write_all(&stream).unwrap();
    file.into_inner().into_inner()
}

#[test]
fn an_xls_file_reads_as_displayed() {
    let sheet = [
        biff(0x7d, &[&words(&[2, 2, 2000, 0, 1, 0])]),
        biff(0x208, &[&words(&[2, 0, 1, 255, 0, 0, 0x120, 0])]),
        biff(0xfd, &[&words(&[0, 0, 0]), &longs(&[0])]),
        biff(0x203, &[&words(&[0, 1, 1]), &0.125f64.to_le_bytes()]),
        biff(0x27e, &[&words(&[0, 2, 0]), &longs(&[7 << 2 | 2])]),
        biff(0x205, &[&words(&[1, 1, 0]), &[7, 1]]),
        biff(0x27e, &[&words(&[2, 0, 0]), &longs(&[7 << 2 | 2])]),
        biff(0x5d, &[&words(&[0x15, 18, 25, 1, 0]), &[0; 16]]),
        biff(0x1b6, &[&[0; 10], &words(&[5, 0, 0, 0])]),
        biff(0x3c, &[b"\0Check"]),
        biff(0x1c, &[&words(&[1, 1, 0, 1, 3]), b"\0Ada"]),
        biff(0xe5, &[&words(&[1, 0, 1, 0, 0])]),
    ];
    assert_eq!(lines(document(&xls(&[], &sheet), Remarks::Shown).unwrap()), EXPECTED);
    let locked = xls(&biff(0x2f, &[&[0; 6]]), &sheet);
    assert!(matches!(document(&locked, Remarks::Shown), Err(Failure::Encrypted)));
}

#[test]
fn an_xls_sheet_has_its_prompts_and_margins_and_names_its_conditions() {
    let texts = b"\x04\0\0Unit\x01\0\0\0\x05\0\0In kg\x01\0\0\0";
    let sheet = [
        biff(0x27e, &[&words(&[0, 0, 0]), &longs(&[7 << 2 | 2])]),
        biff(0x1be, &[&longs(&[1 << 18]), texts, &[0; 8], &words(&[1, 0, 0, 0, 0])]),
        biff(0x89c, &[&[0; 28], &words(&[2, 0, 0, 5, 0]), b"\x05\0\0Cover"]),
        biff(0x1b1, &[&[0; 6], &longs(&[1 << 25])]),
    ];
    let lines = lines(document(&xls(&[], &sheet), Remarks::Shown).unwrap());
    assert_eq!(lines[1..4], ["Header: Cover", "| 7[^comment-1] |", "[^comment-1]: Unit: In kg"]);
    assert_eq!(lines[4], "Number formats that a condition sets are not applied: S.");
}

#[test]
fn an_xls_formula_that_was_never_calculated_is_shown() {
    // The tokens are 1, 2 and a plus.
    let sheet = [biff(0x06, &[&[0; 20], &words(&[7]), &[0x1e, 1, 0, 0x1e, 2, 0, 3]])];
    assert_eq!(lines(document(&xls(&[], &sheet), Remarks::Shown).unwrap())[2], "| 1 | `=1+2` |");
    let calculated = xls(&biff(0x1c1, &[&[0; 8]]), &sheet);
    assert_eq!(lines(document(&calculated, Remarks::Shown).unwrap())[1], "| 0 |");
}

fn record(kind: u16, fields: &[&[u8]]) -> Vec<u8> {
    let body = fields.concat();
    let kind = if kind < 0x80 { vec![kind as u8] } else { vec![kind as u8 | 0x80, (kind >> 7) as u8] };
    [kind, vec![body.len() as u8], body].concat()
}

fn text(text: &str) -> Vec<u8> {
    [longs(&[text.chars().count() as u32]), utf16(text)].concat()
}

#[test]
fn an_xlsb_file_reads_as_displayed() {
    let row = |row, flags| record(0, &[&longs(&[row, 0]), &words(&[300, flags])]);
    let workbook = [
        record(156, &[&longs(&[0, 1]), &text("r0"), &text("S")]),
        record(156, &[&longs(&[1, 2]), &text("r0"), &text("H")]),
    ];
    let styles = [
        record(44, &[&words(&[164]), &text("0.0%")]),
        record(617, &[]),
        record(47, &[&words(&[0, 0, 0])]),
        record(47, &[&words(&[0, 164, 0])]),
    ];
    let sheet = [
        record(60, &[&longs(&[2, 2, 2000, 0]), &words(&[1])]),
        row(0, 0),
        record(7, &[&longs(&[0, 0, 0])]),
        record(2, &[&longs(&[1, 1, 0x4029_0000 | 1])]),
        record(13, &[&longs(&[0, 7 << 2 | 2])]),
        row(1, 0),
        record(3, &[&longs(&[1, 0]), &[7]]),
        row(2, 0x1000),
        record(4, &[&longs(&[0, 0]), &[1]]),
        record(176, &[&longs(&[0, 1, 0, 0])]),
    ];
    let notes = [
        record(632, &[&text("Ada")]),
        record(635, &[&longs(&[0, 1, 1, 1, 1])]),
        record(637, &[&[0], &text("Check")]),
    ];
    let file = zip(&[
        ("_rels/.rels", relations(&[("officeDocument", "xl/workbook.bin")]).into_bytes()),
        ("xl/_rels/workbook.bin.rels", relations(&[("worksheet", "s.bin")]).into_bytes()),
        ("xl/_rels/s.bin.rels", relations(&[("comments", "notes.bin")]).into_bytes()),
        ("xl/workbook.bin", workbook.concat()),
        ("xl/styles.bin", styles.concat()),
        ("xl/sharedStrings.bin", record(19, &[&[0], &text("Größe €")])),
        ("xl/s.bin", sheet.concat()),
        ("xl/notes.bin", notes.concat()),
    ]);
    assert_eq!(lines(document(&file, Remarks::Shown).unwrap()), EXPECTED);
}

#[test]
fn damage_is_told_in_plain_words() {
    let cause = |bytes: &[u8]| match document(bytes, Remarks::Shown) {
        Err(Failure::Damaged(cause)) => cause,
        other => panic!("{other:?}"),
    };
    let whole = xls(&[], &[]);
    assert_eq!(cause(&whole[..whole.len() / 2]), "some of its data is missing or out of place");
    let mut package = zip(&[("_rels/.rels", "<Relationships><Relationship></Relationships>")]);
    assert_eq!(cause(&package[..60]), "the list of its parts, which ends the file, is missing or broken");
    assert_eq!(cause(&package), "the XML in a part of it is broken, or nested too deeply");
    package[50] ^= 0xff;
    assert_eq!(cause(&package), "a part of it cannot be unpacked");
}

const WITHOUT_WHITE: [&str; 3] = ["## S", "| 2 |", "White text on a white background is left out: S (A1)."];

#[test]
fn white_values_in_xls_are_left_out_unless_something_colours_them() {
    let read = |settings: Vec<u8>, more: Vec<u8>| {
        let font = biff(0x31, &[&words(&[200, 0, 9, 400, 0, 0, 0]), b"\x01\0A"]);
        let format = |pattern: u16| biff(0xe0, &[&[0; 16], &words(&[pattern << 10, 12])]);
        let cell = |at: u16| biff(0x27e, &[&words(&[0, at, at]), &longs(&[u32::from(at + 1) << 2 | 2])]);
        let file = xls(&[font, format(0), format(1), settings].concat(), &[cell(0), cell(1), more]);
        let mut lines = lines(document(&file, Remarks::Shown).unwrap());
        lines.retain(|line| !line.starts_with("Hidden sheets"));
        lines
    };
    let true_colour = |rgb| biff(0x87d, &[&[0; 18], &words(&[1, 13, 20, 2, 0]), &longs(&[rgb, 0, 0])]);
    assert_eq!(read(Vec::new(), Vec::new()), WITHOUT_WHITE);
    assert_eq!(read(true_colour(0xff_ffff), Vec::new()), WITHOUT_WHITE);
    let red_palette = biff(0x92, &[&words(&[2]), &longs(&[0, 0xff])]);
    let condition = biff(0x1b1, &[&[0; 10]]);
    for (settings, more) in
        [(true_colour(0xe0_e0e0), Vec::new()), (red_palette, Vec::new()), (Vec::new(), condition)]
    {
        assert_eq!(read(settings, more), ["## S", "| 1 | 2 |"]);
    }
}

#[test]
fn white_values_in_xlsb_are_left_out_unless_something_colours_them() {
    let read = |more: Vec<u8>| {
        let styles = [
            record(43, &[&[0; 12], &[5, 0, 0, 0, 255, 255, 255, 255, 0], &text("A")]),
            record(45, &[&[0; 12]]),
            record(45, &[&longs(&[1]), &[5, 0, 0, 0, 0, 0, 128, 255]]),
            record(617, &[]),
            record(47, &[&words(&[0, 0, 0, 0])]),
            record(47, &[&words(&[0, 0, 0, 1])]),
        ];
        let cell = |at| record(2, &[&longs(&[at, at, (at + 1) << 2 | 2])]);
        let file = zip(&[
            ("_rels/.rels", relations(&[("officeDocument", "xl/workbook.bin")]).into_bytes()),
            ("xl/_rels/workbook.bin.rels", relations(&[("worksheet", "s.bin")]).into_bytes()),
            ("xl/workbook.bin", record(156, &[&longs(&[0, 1]), &text("r0"), &text("S")])),
            ("xl/styles.bin", styles.concat()),
            ("xl/s.bin", [cell(0), cell(1), more].concat()),
        ]);
        lines(document(&file, Remarks::Shown).unwrap())
    };
    assert_eq!(read(Vec::new()), WITHOUT_WHITE);
    assert_eq!(read(record(463, &[&[0; 12]])), ["## S", "| 1 | 2 |"]);
}
