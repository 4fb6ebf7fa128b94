//! What is laid over or drawn beside words and changes what they say: values, comments, strikes and bullets.

use hayro::kurbo::{Point, Rect};

use super::bidi;
use super::rules::Rules;
use super::words::Word;
use crate::model::{Block, Inline};
use crate::pdf::read::annotations::{Annotations, Comment, EMPTY_BOX, TICKED_BOX};
use crate::pdf::read::{Drawing, turned};

/// In points, for a value on a page without other text.
const DEFAULT_SIZE: f64 = 10.0;
const MAX_VALUE_SIZE: f64 = 12.0;
/// Each mark is compared with each word, so a page with more pairs than this gets a rougher treatment.
pub const MAX_COMPARISONS: usize = 50_000_000;

/// Whether `text` is a sign that forms print as an empty check box.
pub fn is_printed_box(text: &str) -> bool {
    matches!(text, EMPTY_BOX | "□" | "❑" | "❏" | "❒" | "◻" | "○" | "❍")
}

fn distance(word: &Word, place: Point) -> f64 {
    let (bounds, place) = (word.spot.bounds, turned(word.angle) * place);
    let across = (bounds.x0 - place.x).max(place.x - bounds.x1).max(0.0);
    // A word on the same line is nearer than one above.
    across + 20.0 * (bounds.center().y - place.y).abs()
}

fn nearest(words: &mut [Word], place: Point) -> Option<&mut Word> {
    words.iter_mut().min_by(|a, b| distance(a, place).total_cmp(&distance(b, place)))
}

pub fn add_annotations(words: &mut Vec<Word>, annotations: Annotations) {
    // A check box often lies over a printed one, which would say that it is not ticked.
    let boxes: Vec<_> =
        annotations.values.iter().filter(|(_, value)| matches!(&**value, EMPTY_BOX | TICKED_BOX)).collect();
    words.retain(|word| {
        let is_box = is_printed_box(&word.text) || word.text == "\u{fffd}";
        !is_box || !boxes.iter().any(|(area, _)| area.inflate(2.0, 2.0).contains(word.centre()))
    });
    let marks = annotations.values.len() + annotations.comments.len() + annotations.struck.len();
    let searched = words.len().min(MAX_COMPARISONS / marks.max(1));
    for (area, value) in &annotations.values {
        let label = nearest(&mut words[..searched], area.center()).map(|label| (label.spot, label.angle));
        let angle = label.map_or(0, |(_, angle)| angle);
        let area = turned(angle).transform_rect_bbox(*area);
        let size =
            label.map_or(DEFAULT_SIZE, |(spot, _)| spot.size).min(area.height().clamp(4.0, MAX_VALUE_SIZE));
        let baseline = match label {
            Some((spot, _)) if (area.y0..area.y1 + 0.3 * size).contains(&spot.baseline) => spot.baseline,
            _ => area.y0 + (area.height() / 2.0 + 0.3 * size).min(1.2 * size),
        };
        let value = common::text::one_line(value);
        let width = (0.5 * size * value.chars().count() as f64).min(0.8 * area.width());
        let left = area.x0 + (0.1 * area.width()).min(2.0);
        let mut word = Word::new(&value, (left, left + width), baseline, size, angle);
        word.text = bidi::reordered_text(&value, bidi::is_mostly_right_to_left([&*value].into_iter()));
        word.spot.order = label.map_or(0, |(spot, _)| spot.order);
        word.is_value = true;
        words.push(word);
    }
    for word in &mut words[..searched] {
        word.is_struck = annotations.struck.iter().any(|area| area.contains(word.centre()));
    }
    for Comment { place, author, text } in annotations.comments {
        if words.is_empty() {
            words.push(Word::new("", (place.x, place.x), place.y, DEFAULT_SIZE, 0));
        }
        if let Some(word) = nearest(&mut words[..searched.max(1)], place) {
            word.comments.push(Inline::Comment { author, blocks: vec![Block::paragraph(text)] });
        }
    }
}

/// Strikes and bullets that are drawn as shapes. A dot in one of the check `boxes` is no bullet.
pub fn add_drawn(words: &mut Vec<Word>, drawing: &Drawing, rules: &Rules, boxes: &[Rect], angle: i16) {
    if (rules.level.len() + drawing.dots.len()) * words.len() > MAX_COMPARISONS {
        return;
    }
    for rule in &rules.level {
        let is_through = |word: &&mut Word| {
            let (bounds, size) = (word.spot.bounds, word.spot.size);
            (0.15..0.45).contains(&((word.spot.baseline - rule.at) / size))
                && rule.from < bounds.x0 + 0.3 * size
                && rule.to > bounds.x1 - 0.3 * size
                && word.angle == angle
        };
        let crossed: Vec<_> = words.iter_mut().filter(is_through).collect();
        // The grid of a chart also runs through words, but on beyond them.
        let length: f64 = crossed.iter().map(|word| word.spot.bounds.width() + 0.5 * word.spot.size).sum();
        if length >= 0.9 * (rule.to - rule.from) {
            for word in crossed {
                word.is_struck = true;
            }
        }
    }
    let mut bullets = Vec::<Word>::new();
    for dot in &drawing.dots {
        let dot: Rect = turned(angle).transform_rect_bbox(*dot);
        let is_after = |word: &&Word| {
            let (bounds, size) = (word.spot.bounds, word.spot.size);
            (bounds.y0..word.spot.baseline).contains(&dot.center().y)
                && (0.2..1.5).contains(&((bounds.x0 - dot.x1) / size))
                && dot.width() < 0.5 * size
                && word.angle == angle
        };
        let is_in_box = || boxes.iter().any(|area| area.contains(dot.center()));
        if let Some(word) = words.iter().find(is_after).filter(|_| !is_in_box()) {
            let mut bullet = Word::new("•", (dot.x0, dot.x1), word.spot.baseline, word.spot.size, angle);
            bullet.spot.order = word.spot.order;
            bullet.tag = word.tag;
            bullets.push(bullet);
        }
    }
    words.append(&mut bullets);
}
