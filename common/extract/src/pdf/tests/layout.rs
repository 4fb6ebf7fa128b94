//! Columns, headings, lists and tables.

use super::{Sample, at, lines, set, text_of};

const PUMPS: [[&str; 3]; 3] = [["Pump", "Litres", "Hours"], ["North", "120", "8"], ["South", "45", "16"]];
const PUMPS_TABLE: &str =
    "| Pump | Litres | Hours |\n| --- | --- | --- |\n| North | 120 | 8 |\n| South | 45 | 16 |";

/// Row by row, with columns 100 apart from 55, and rows `pitch` apart from 114.
fn cells<const N: usize>(rows: &[[&str; N]], pitch: usize) -> String {
    let row = |(row, cells): (usize, &[&str; N])| -> String {
        (0..N).map(|column| at(55 + 100 * column, 114 + pitch * row, cells[column])).collect()
    };
    rows.iter().enumerate().map(row).collect()
}

pub fn rule(from: (usize, usize), to: (usize, usize)) -> String {
    format!("{} {} m {} {} l S\n", from.0, 800 - from.1, to.0, 800 - to.1)
}

#[test]
fn columns_are_read_one_after_the_other_however_they_are_drawn() {
    let line = |side: &str, number: usize| format!("the {side} column goes on in line {number} here");
    let drawn = |side, x, number| at(x, 100 + 12 * number, &line(side, number));
    let left = (0..9).map(|number| drawn("west", 50, number));
    let right = (0..9).map(|number| drawn("east", 230, number));
    let title = at(50, 60, "A line that runs across both of the columns, from the left to the right.");
    let whole = |side| (0..9).map(|number| line(side, number)).collect::<Vec<_>>().join(" ");
    let in_turn: String = right.clone().chain(left.clone()).collect();
    let across: String = left.zip(right).map(|(left, right)| left + &right).collect();
    for content in [in_turn, across] {
        let text = text_of(&(content + &title));
        assert!(
            text.starts_with("A line") && text.ends_with(&format!("{} {}", whole("west"), whole("east"))),
            "{text}"
        );
    }
}

#[test]
fn columns_of_two_lines_are_read_in_turn_if_they_are_drawn_so() {
    let west = ["Open the valve on the main pipe slowly", "and then wait until the pressure has"];
    let east = ["settled before you read the gauge on", "the north pump."];
    assert_eq!(text_of(&(lines(50, 100, &west) + &lines(250, 100, &east))), [west, east].concat().join(" "));
    let row = |row: usize| at(50, 100 + 12 * row, west[row]) + &at(250, 100 + 12 * row, east[row]);
    assert!(text_of(&(row(0) + &row(1))).contains("slowly settled"));
}

#[test]
fn a_short_answer_in_the_type_of_long_ones_is_no_heading() {
    let question = "which of the pumps were running at the time, and who had last looked at their seals";
    let answer = "both of the pumps were running, and nobody had looked at their seals since the spring";
    let mut content = lines(50, 60, &[question; 12]) + &set("F 12", 50, 400, "N/A");
    assert!(text_of(&content).ends_with("# N/A"));
    content.extend((0..5).map(|line| set("F 12", 50, 250 + 14 * line, answer)));
    assert!(text_of(&content).ends_with("\n\nN/A"));
}

#[test]
fn headings_paragraphs_lists_and_listings() {
    let content = [
        set("B 20", 50, 60, "Manual"),
        set("B 14", 50, 90, "Start"),
        lines(
            50,
            110,
            &["Open the valve slowly and wait until the pressure has", "settled. Then read the gauge."],
        ),
        set("B 10", 50, 150, "Checks"),
        at(50, 170, "\\225 Seals") + &at(70, 182, "\\225 Rubber") + &at(50, 194, "\\225 Bolts"),
        lines(50, 220, &["Ada Example", "1 Mill Lane"]),
        set("M 10", 50, 260, "if low:") + &set("M 10", 74, 272, "stop"),
    ];
    assert_eq!(
        text_of(&content.concat()),
        "# Manual\n\n## Start\n\nOpen the valve slowly and wait until the pressure has settled. Then read the gauge.\n\n\
         ### Checks\n\n* Seals\n  * Rubber\n* Bolts\n\nAda Example\n1 Mill Lane\n\n```\nif low:\n    stop\n```"
    );
}

#[test]
fn a_table_without_borders_is_a_table_at_every_rotation() {
    for (matrix, page) in [
        ("1 0 0 1 0 0", ""),
        ("1 0 0 1 0 0", "/Rotate 180"),
        ("0 1 -1 0 800 0", "/Rotate 90"),
        ("0 1 -1 0 800 0", ""),
        ("0 -1 1 0 -300 800", "/Rotate 270"),
    ] {
        let content = format!("{matrix} cm {}", cells(&PUMPS, 14));
        assert_eq!(
            Sample { pages: &[&content], page, ..Sample::default() }.text(),
            PUMPS_TABLE,
            "{matrix} {page}"
        );
    }
}

#[test]
fn a_table_that_is_drawn_column_by_column_keeps_its_rows() {
    let column = |column: usize| lines(55 + 100 * column, 114, &PUMPS.map(|row| row[column]));
    assert_eq!(text_of(&(0..3).map(column).collect::<String>()), PUMPS_TABLE);
}

#[test]
fn wrapped_and_empty_cells_stay_in_their_rows_and_columns() {
    let rows = [
        ["Item", "Debit", "Credit"],
        ["Rent for the", "900", ""],
        ["upper floor", "", ""],
        ["Refund", "", "35"],
        ["Fee", "4", ""],
    ];
    assert_eq!(
        text_of(&cells(&rows, 12)),
        "| Item | Debit | Credit |\n| --- | --- | --- |\n| Rent for the upper floor | 900 |  |\n| Refund |  | 35 |\n| Fee | 4 |  |"
    );
}

#[test]
fn borders_tell_merged_cells() {
    let mut content = cells(&[["Site", "Pump"], ["Mill", "North"], ["", "South"]], 20);
    content += "50 640 200 60 re S\n";
    content +=
        &[rule((150, 100), (150, 160)), rule((50, 120), (250, 120)), rule((150, 140), (250, 140))].concat();
    assert_eq!(text_of(&content), "| Site | Pump |\n| --- | --- |\n| Mill | North |\n| Mill | South |");
}

#[test]
fn a_body_without_borders_between_its_rows_is_parted() {
    let mut content = cells(&PUMPS, 20) + "50 640 300 60 re S\n";
    content +=
        &[rule((150, 100), (150, 160)), rule((250, 100), (250, 160)), rule((50, 120), (350, 120))].concat();
    assert_eq!(text_of(&content), PUMPS_TABLE);
}

#[test]
fn a_blank_line_within_borders_parts_rows_of_text() {
    let mut content =
        cells(&[["Site", "Pump"], ["Mill", "North"], ["Weir", "South"]], 24) + "50 630 200 70 re S\n";
    content += &[rule((150, 100), (150, 170)), rule((50, 120), (250, 120))].concat();
    assert_eq!(text_of(&content), "| Site | Pump |\n| --- | --- |\n| Mill | North |\n| Weir | South |");
}

#[test]
fn a_numbered_list_is_no_table() {
    let item = |(at_line, text): (usize, &str)| {
        at(50, 100 + 12 * at_line, &format!("{}.", at_line + 1)) + &at(75, 100 + 12 * at_line, text)
    };
    assert_eq!(
        text_of(&["Drain", "Rinse", "Fill"].into_iter().enumerate().map(item).collect::<String>()),
        "1. Drain\n2. Rinse\n3. Fill"
    );
}

#[test]
fn the_structure_tree_tells_headings_and_cells() {
    let marked = |id: usize, text: String| format!("/P << /MCID {id} >> BDC {text} EMC\n");
    let content = [
        marked(0, at(50, 60, "Terms")),
        marked(1, at(50, 100, "Word")) + &marked(2, at(150, 100, "Meaning")),
        marked(3, lines(50, 112, &["Head", "Lift"])) + &marked(4, lines(150, 112, &["Height", "Rise"])),
    ];
    let row =
        |first: usize| format!("<< /S /TR /K [<< /S /TD /K {first} >> << /S /TD /K {} >>] >>", first + 1);
    let tree = format!(
        "<< /K << /S /Document /Pg 100 0 R /K [<< /S /H2 /K 0 >> << /S /Table /K [{} {}] >>] >> >>",
        row(1),
        row(3)
    );
    assert_eq!(
        Sample {
            pages: &[&content.concat()],
            objects: &[&tree],
            catalog: "/StructTreeRoot 10 0 R",
            ..Sample::default()
        }
        .text(),
        "## Terms\n\n| Word | Meaning |\n| --- | --- |\n| Head Lift | Height Rise |"
    );
}

#[test]
fn a_running_header_stays_on_each_page_and_is_no_heading() {
    let page =
        set("B 14", 50, 40, "Handbook") + &at(50, 100, "The text of this page is longer than its header.");
    let text = Sample { pages: &[&page, &page, &page], ..Sample::default() }.text();
    assert_eq!((text.matches("Handbook").count(), text.contains('#')), (3, false));
}
