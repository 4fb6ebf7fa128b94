//! From glyphs at places to lines and tables, in the order in which they are read.
//!
//! Distances are mostly in ems, which are multiples of the text's size.

mod aligned;
pub mod bidi;
mod centring;
mod check_boxes;
mod columns;
mod glyphs;
mod grid;
mod header;
mod lines;
mod marks;
mod order;
mod rows;
mod ruled;
mod rules;
mod tagged;
mod wide_cells;
mod words;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

pub use lines::{Line, Run};
use rules::Rules;
pub use words::is_unspaced;
use words::{Placed, Spot, Word};

use super::read::annotations::Annotations;
use super::read::tags::Tag;
use super::read::{Drawing, turned};

pub enum Region {
    /// Lines of one column.
    Text(Vec<Line>),
    Table(Vec<TableCell>),
    Picture,
}

pub struct TableCell {
    pub rows: Range<u32>,
    pub columns: Range<u32>,
    pub lines: Vec<Line>,
}

/// What has a place of its own in the order of reading.
enum Item {
    Word(Word),
    Figure(Spot, Region),
}

impl Placed for Item {
    fn spot(&self) -> &Spot {
        match self {
            Item::Word(word) => &word.spot,
            Item::Figure(spot, _) => spot,
        }
    }
}

/// `tag` tells what the structure tree says of a piece of marked content.
pub fn regions(drawing: &Drawing, annotations: Annotations, tag: impl Fn(Option<i32>) -> Tag) -> Vec<Region> {
    let mut words = words::of(&drawing.glyphs, &annotations.links, &tag);
    marks::add_annotations(&mut words, annotations);
    let mut letters = BTreeMap::<i16, usize>::new();
    for word in &words {
        *letters.entry(word.angle).or_default() += word.text.len();
    }
    let mut angles: Vec<_> = letters.keys().copied().collect();
    angles.sort_by_key(|angle| Reverse(letters[angle]));
    let is_right_to_left = bidi::is_mostly_right_to_left(words.iter().map(|word| &*word.text));

    let mut regions = Vec::new();
    for (rank, angle) in angles.into_iter().enumerate() {
        let rules = Rules::new(drawing, angle);
        let mut items = Vec::new();
        if rank == 0 {
            items.extend(pictures(drawing, &words, angle));
            let boxes = check_boxes::add(&mut words, drawing, angle, &tag);
            marks::add_drawn(&mut words, drawing, &rules, &boxes, angle);
        }
        items.extend(ruled::take_tables(&mut words, &rules, angle, is_right_to_left));
        let mut upright: Vec<_> = words.extract_if(.., |word| word.angle == angle).collect();
        items.extend(tagged::take_tables(&mut upright, is_right_to_left));
        items.extend(upright.into_iter().map(Item::Word));
        for column in order::columns(items, is_right_to_left) {
            regions.extend(of_column(column, &rules, is_right_to_left));
        }
    }
    regions
}

/// The pictures that stand for themselves, and are not the ground of some text.
fn pictures(drawing: &Drawing, words: &[Word], angle: i16) -> Vec<Item> {
    let bare = drawing.figures().filter(|area| !words.iter().any(|word| area.contains(word.centre())));
    bare.map(|area| Item::Figure(Spot::of_figure(turned(angle).transform_rect_bbox(area)), Region::Picture))
        .collect()
}

fn of_column(mut items: Vec<Item>, rules: &Rules, is_right_to_left: bool) -> Vec<Region> {
    items.sort_by(|a, b| a.spot().baseline.total_cmp(&b.spot().baseline));
    let mut regions = Vec::new();
    let mut words = Vec::new();
    for item in items {
        match item {
            Item::Word(word) => words.push(word),
            Item::Figure(_, figure) => {
                regions.extend(aligned::regions(std::mem::take(&mut words), rules, is_right_to_left));
                regions.push(figure);
            }
        }
    }
    regions.extend(aligned::regions(words, rules, is_right_to_left));
    regions
}
