//! Headers of tables: which columns each name heads, and where the header starts.

use super::layout::rule;
use super::{at, set, text_of};

/// Courier's letters are 6 wide at this size, so the text's middle is known.
fn centred(middle: usize, down: usize, text: &str) -> String {
    set("M 10", middle - 3 * text.len(), down, text)
}

/// Cells that `|` parts, in columns whose middles are 60 apart from 80.
fn row(down: usize, cells: &str) -> String {
    cells.split('|').enumerate().map(|(column, text)| centred(80 + 60 * column, down, text)).collect()
}

/// Three rows of a label and `count` amounts, 14 apart.
fn body(down: usize, count: usize) -> String {
    let amounts = "|10.5".repeat(count);
    (0..)
        .zip(["Mill", "Weir", "Dock"])
        .map(|(at, site)| row(down + 14 * at, &format!("{site}{amounts}")))
        .collect()
}

fn level(down: usize, from: usize, to: usize) -> String {
    rule((from, down), (to, down))
}

fn uprights(places: &[usize], top: usize, bottom: usize) -> String {
    places.iter().map(|x| rule((*x, top), (*x, bottom))).collect()
}

/// The lines of the text, with a table's rows as [`row`] takes them.
fn read(content: &[String]) -> Vec<String> {
    let text = text_of(&content.concat());
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with("| ---"));
    let bare = |line: &str| match line.strip_prefix('|').and_then(|line| line.strip_suffix('|')) {
        Some(cells) => cells.split('|').map(str::trim).collect::<Vec<_>>().join("|"),
        None => line.to_owned(),
    };
    lines.map(bare).collect()
}

/// Borders around a header of two rows from 100 to 128, and around each row of a body under it.
fn frame(right: usize) -> String {
    let levels: String = [100, 128, 142, 156, 170].map(|down| level(down, 50, right)).concat();
    levels + &uprights(&[50, 110, right], 100, 170)
}

#[test]
fn heads_in_one_box_each_take_the_columns_that_they_are_centred_over() {
    let content = [
        frame(350) + &level(114, 110, 350) + &uprights(&[170, 230, 290], 114, 170),
        centred(170, 110, "Spring") + &centred(290, 110, "Autumn"),
        row(124, "Site|In|Out|In|Out") + &body(138, 4),
    ];
    assert_eq!(read(&content)[..2], ["Site|Spring|Spring|Autumn|Autumn", "Site|In|Out|In|Out"]);
}

#[test]
fn borders_that_start_under_a_head_part_it_from_the_names() {
    let content = [
        frame(290) + &uprights(&[170, 230], 113, 170),
        centred(200, 110, "Flow") + &row(124, "Site|Low|Mean|High") + &body(138, 3),
    ];
    assert_eq!(read(&content)[..2], ["Site|Flow|Flow|Flow", "Site|Low|Mean|High"]);
}

#[test]
fn a_boxed_header_gives_its_columns_to_a_body_in_which_a_text_runs_on() {
    let content = [
        [100, 114, 190].map(|down| level(down, 50, 290)).concat(),
        uprights(&[50, 290], 100, 190) + &uprights(&[110, 170, 230], 100, 114),
        row(110, "Site|In|Job|Cost") + &row(126, "Mill|1|Seal|20") + &set("M 10", 175, 138, "and its rings"),
        row(150, "Weir|2|Oil|30") + &row(162, "Dock|3|Belt|40"),
    ];
    assert_eq!(read(&content)[..3], ["Site|In|Job|Cost", "Mill|1|Seal and its rings|20", "Weir|2|Oil|30"]);
}

#[test]
fn heads_over_one_rule_share_out_its_columns() {
    let content = [
        row(100, "||Day|||Night") + &level(104, 50, 470),
        row(114, "Site|Low|Mean|High|Low|Mean|High") + &body(128, 6),
    ];
    assert_eq!(read(&content)[..2], ["Site|Day|Day|Day|Night|Night|Night", "|Low|Mean|High|Low|Mean|High"]);
}

#[test]
fn a_lone_head_takes_the_columns_over_which_its_rule_runs() {
    let content = [
        row(100, "|||Month") + &level(104, 175, 345),
        row(114, "Site|All|1|2|3") + &level(118, 50, 350) + &body(128, 4),
    ];
    assert_eq!(read(&content)[..3], ["Site|All|Month|Month|Month", "||1|2|3", "Mill|10.5|10.5|10.5|10.5"]);
}

#[test]
fn the_first_line_of_a_wrapped_name_heads_no_group() {
    let content = [row(100, "||Mean|||Mean"), row(112, "Site|Low|flow|High|Low|lift|High"), body(126, 6)];
    assert_eq!(read(&content)[0], "Site|Low|Mean flow|High|Low|Mean lift|High");
}

#[test]
fn heads_that_are_set_left_are_not_taken_for_centred() {
    let content = [
        row(100, "|Day||Night||Peak") + &level(104, 50, 470),
        row(114, "Site|In|Out|In|Out|In|Out") + &body(128, 6),
    ];
    assert_eq!(read(&content)[0], "|Day||Night||Peak|");
}

#[test]
fn names_that_wrap_on_different_lines_stay_in_their_columns() {
    let content = [
        row(100, "Site|||||Sum") + &centred(168, 100, "Spring") + &centred(288, 100, "Autumn"),
        row(111, "|||||of all") + &row(117, "|Cold|Warm|Cold|Warm") + &row(128, "|water|water|water|water"),
        body(144, 5) + &row(186, "Lock|1|2|3|4|5"),
    ];
    assert_eq!(
        read(&content)[..2],
        ["Site|Spring|Spring|Autumn|Autumn|Sum of all", "|Cold water|Warm water|Cold water|Warm water|"]
    );
}

#[test]
fn crowded_names_are_parted_where_their_columns_end() {
    // Each digit is 5.56 wide, and "Sunday" 33.9.
    let amounts =
        |down| at(50, down, "Mill") + &at(133, down, "100") + &at(170, down, "200") + &at(233, down, "300");
    let content = [
        at(50, 100, "Site") + &at(116, 100, "Sunday Sunday") + &at(233, 100, "Off"),
        amounts(114),
        amounts(128),
    ];
    assert_eq!(read(&content)[0], "Site|Sunday|Sunday|Off");
}

#[test]
fn the_crowded_ends_of_wrapped_names_go_to_their_starts() {
    let content = [
        centred(170, 86, "Pumps")
            + &level(90, 112, 228)
            + &row(100, "|North|South")
            + &row(112, "Site|||Sum"),
        centred(170, 112, "discharge discharge") + &body(126, 3),
    ];
    assert_eq!(
        read(&content)[..3],
        ["Site|Pumps|Pumps|Sum", "|North discharge|South discharge|", "Mill|10.5|10.5|10.5"]
    );
}

#[test]
fn a_header_far_above_its_rows_is_kept_and_a_title_with_a_unit_is_not() {
    let content = [
        centred(80, 82, "Flows") + &centred(250, 82, "\\(in cubic metres\\)"),
        row(100, "Site|Low|Mean|High") + &body(142, 3),
    ];
    assert_eq!(read(&content)[1..3], ["Site|Low|Mean|High", "Mill|10.5|10.5|10.5"]);
}

#[test]
fn a_header_of_several_lines_after_a_gap_starts_another_table() {
    let content = [
        row(100, "Site|Low|Mean|High") + &body(114, 3),
        centred(170, 172, "Night")
            + &level(176, 115, 225)
            + &row(186, "Site|In|Out")
            + &row(198, "|a day|a day"),
        body(212, 2),
    ];
    assert_eq!(read(&content)[3..6], ["Dock|10.5|10.5|10.5", "Site|Night|Night", "|In a day|Out a day"]);
}
