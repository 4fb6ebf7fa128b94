//! The straight lines of a page, joined where they are drawn in pieces.

use hayro::kurbo::Rect;

use crate::pdf::read::{Drawing, turned};

/// In points. Lines that are closer are one, and lines that come this close meet.
pub const SNAP: f64 = 2.5;
const MIN_LENGTH: f64 = 4.0;

#[derive(Debug, Clone, Copy)]
pub struct Rule {
    /// A level rule's height, or an upright rule's distance from the left.
    pub at: f64,
    pub from: f64,
    pub to: f64,
}

/// Each list is in the order of `at`.
#[derive(Default)]
pub struct Rules {
    pub level: Vec<Rule>,
    pub upright: Vec<Rule>,
    /// The upper and lower edges of coloured rectangles.
    pub shade_edges: Vec<Rule>,
}

impl Rules {
    /// As they lie when text that is written at `angle` is upright.
    pub fn new(drawing: &Drawing, angle: i16) -> Rules {
        if angle % 90 != 0 {
            return Rules::default();
        }
        let frame = turned(angle);
        let turn = |area: &Rect| frame.transform_rect_bbox(*area);
        let (level, upright): (Vec<_>, Vec<_>) =
            drawing.rules.iter().map(turn).partition(|line| line.width() >= line.height());
        let level_at = |at: f64, area: &Rect| Rule { at, from: area.x0, to: area.x1 };
        let edges =
            drawing.shades.iter().map(turn).flat_map(|area| [area.y0, area.y1].map(|y| level_at(y, &area)));
        Rules {
            level: joined(level.iter().map(|line| level_at(line.center().y, line))),
            upright: joined(upright.iter().map(|line| Rule {
                at: line.center().x,
                from: line.y0,
                to: line.y1,
            })),
            shade_edges: joined(edges),
        }
    }
}

/// The rules whose place is from `first` to `last`.
pub fn between(rules: &[Rule], first: f64, last: f64) -> &[Rule] {
    let rules = &rules[rules.partition_point(|rule| rule.at < first)..];
    &rules[..rules.partition_point(|rule| rule.at <= last)]
}

/// Whether one of `rules` lies from `first` to `last`, and passes `point` along its length.
pub fn separates(rules: &[Rule], first: f64, last: f64, point: f64) -> bool {
    between(rules, first, last).iter().any(|rule| (rule.from..=rule.to).contains(&point))
}

fn joined(pieces: impl Iterator<Item = Rule>) -> Vec<Rule> {
    let mut pieces: Vec<_> = pieces.collect();
    pieces.sort_by(|a, b| a.at.total_cmp(&b.at));
    let mut rules = Vec::<Rule>::new();
    let mut rest = &mut pieces[..];
    while let Some(at) = rest.first().map(|piece| piece.at) {
        let (in_line, later) = rest.split_at_mut(rest.partition_point(|piece| piece.at <= at + SNAP));
        in_line.sort_by(|a, b| a.from.total_cmp(&b.from));
        let first = rules.len();
        for piece in in_line {
            match rules[first..].last_mut().filter(|rule| piece.from <= rule.to + SNAP) {
                Some(rule) => rule.to = rule.to.max(piece.to),
                None => rules.push(*piece),
            }
        }
        rest = later;
    }
    rules.retain(|rule| rule.to - rule.from >= MIN_LENGTH);
    rules.sort_by(|a, b| a.at.total_cmp(&b.at));
    rules
}
