//! Check boxes and radio buttons that are drawn as shapes, as in a printed or flattened form.
//!
//! Bullets, a chart's legend and markers, icons and small cells look much the same. So a shape is judged by what
//! is painted in it, then by the text beside it, and last by the shapes that stand in line with it.

use hayro::kurbo::{Point, Rect};

use super::marks::{MAX_COMPARISONS, is_printed_box};
use super::words::{Spot, Word};
use crate::pdf::read::annotations::{EMPTY_BOX, TICKED_BOX};
use crate::pdf::read::shapes::{Colour, Form, Shape};
use crate::pdf::read::tags::Tag;
use crate::pdf::read::{Drawing, turned};

/// A box's side in points, and in ems of its label. A bullet is smaller.
const SIDE: std::ops::Range<f64> = 5.0..25.0;
const SIDE_IN_EMS: std::ops::Range<f64> = 0.55..2.4;
/// In ems.
const MAX_LABEL_GAP: f64 = 2.5;
/// In sides of a box: how large a tick may be, and how far apart the boxes of one question.
const MAX_TICK_SIZE: f64 = 3.0;
const MAX_PEER_DISTANCE: f64 = 30.0;
/// A cross has two parts. More are an icon or a hatching.
const MAX_TICK_PARTS: usize = 2;
const TICKS: &str = "Xx×✓✔✕✖✗✘√☓🗸🗴•●■";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Content {
    Empty,
    /// A cross or a tick.
    Ticked,
    /// A dot or another sign, which is a tick only among empty boxes.
    Marked,
    Filled(Colour),
}

struct Candidate {
    bounds: Rect,
    is_round: bool,
    content: Content,
    content_id: Option<i32>,
    /// The nearest word on its line, and whether that is near enough to belong to it.
    label: Option<usize>,
    is_beside_label: bool,
    /// The border of a cell stands between the box and its label.
    is_walled_off: bool,
    /// The word that is typed into it as a tick.
    tick: Option<usize>,
}

/// What is drawn on a page, in the frame in which its main text is upright.
struct Page<'w> {
    shapes: Vec<Shape>,
    lines: Vec<Rect>,
    words: &'w [Word],
    angle: i16,
}

fn side(bounds: Rect) -> f64 {
    bounds.size().max_side()
}

fn is_tick(word: &Word) -> bool {
    word.text.chars().count() == 1 && TICKS.contains(&word.text)
}

fn has_box_form(shape: &Shape) -> bool {
    let squareness = shape.bounds.size().min_side() / side(shape.bounds);
    match shape.form {
        Form::Rectangle => squareness > 0.75,
        Form::Oval => squareness > 0.92,
        Form::Slant | Form::Rim | Form::Other => false,
    }
}

/// Whether `shape` is in the place of a tick in `bounds`. A tick by hand runs over the edges.
fn is_mark_in(shape: &Shape, bounds: Rect) -> bool {
    bounds.contains(shape.bounds.center())
        && (0.25..MAX_TICK_SIZE).contains(&(side(shape.bounds) / side(bounds)))
}

/// Adds a word for each drawn box, and ticks the printed boxes that have a tick over them. Gives the places of
/// the drawn boxes, in the frame of `angle`.
pub fn add(
    words: &mut Vec<Word>,
    drawing: &Drawing,
    angle: i16,
    tag: impl Fn(Option<i32>) -> Tag,
) -> Vec<Rect> {
    if angle % 90 != 0 || drawing.shapes.is_full() {
        return Vec::new();
    }
    let page = Page::new(drawing, words, angle);
    let (drawn, printed) = (page.drawn_boxes(), page.ticked_printed_boxes());
    let mut is_spent = vec![false; words.len()];
    for (at, tick) in printed {
        words[at].text = TICKED_BOX.into();
        if let Some(tick) = tick {
            is_spent[tick] = true;
        }
    }
    for found in &drawn {
        let Some(label) = found.label.map(|at| &words[at]) else { continue };
        let text = if found.content == Content::Empty { EMPTY_BOX } else { TICKED_BOX };
        let Spot { bounds: text_bounds, baseline, size, order, .. } = label.spot;
        // The word is narrower than its box, so that a space parts it from a label that touches the box.
        let Rect { x0, mut x1, .. } = found.bounds.inflate(-0.15 * size, 0.0);
        // A wider gap than a space would make a column of the boxes, apart from their labels.
        if found.is_beside_label && !found.is_walled_off && text_bounds.x0 > x1 {
            x1 = x1.max(text_bounds.x0 - 0.3 * size);
        }
        let mut word = Word::new(text, (x0, x1), baseline, size, angle);
        word.spot.order = order;
        word.tag = tag(found.content_id);
        if word.tag.cell.is_none() && found.is_beside_label {
            word.tag = label.tag;
        }
        if let Some(tick) = found.tick {
            is_spent[tick] = true;
            word.comments = std::mem::take(&mut words[tick].comments);
        }
        words.push(word);
    }
    let mut is_spent = is_spent.into_iter();
    words.retain(|word| is_spent.next() != Some(true) || !word.comments.is_empty());
    drawn.iter().map(|found| found.bounds).collect()
}

impl<'w> Page<'w> {
    fn new(drawing: &Drawing, words: &'w [Word], angle: i16) -> Page<'w> {
        let frame = turned(angle);
        let turn = |shape: &Shape| Shape { bounds: frame.transform_rect_bbox(shape.bounds), ..*shape };
        Page {
            shapes: drawing.shapes.all.iter().map(turn).collect(),
            lines: drawing.rules.iter().map(|line| frame.transform_rect_bbox(*line)).collect(),
            words,
            angle,
        }
    }

    fn upright_words(&self) -> impl Iterator<Item = (usize, &Word)> {
        self.words.iter().enumerate().filter(|(_, word)| word.angle == self.angle)
    }

    /// Whether so many boxes can each be compared with all that the page has.
    fn can_compare(&self, boxes: usize) -> bool {
        boxes.saturating_mul(self.shapes.len() + self.lines.len() + self.words.len()) <= MAX_COMPARISONS
    }

    /// The words that are an empty box with a tick over it, each with that tick if it is a word too.
    fn ticked_printed_boxes(&self) -> Vec<(usize, Option<usize>)> {
        let boxes: Vec<_> =
            self.upright_words().filter(|(_, word)| is_printed_box(&word.text) && !word.is_value).collect();
        if !self.can_compare(boxes.len()) {
            return Vec::new();
        }
        let ticked = |(at, word): (usize, &Word)| {
            let bounds = word.spot.bounds;
            let typed = self
                .upright_words()
                .find(|(_, tick)| is_tick(tick) && bounds.contains(tick.spot.bounds.center()));
            let is_drawn = |shape: &Shape| {
                matches!(shape.form, Form::Slant | Form::Other)
                    && !shape.paint.colour.is_pale()
                    && is_mark_in(shape, bounds)
            };
            (typed.is_some() || self.shapes.iter().any(is_drawn)).then(|| (at, typed.map(|(tick, _)| tick)))
        };
        boxes.into_iter().filter_map(ticked).collect()
    }

    fn drawn_boxes(&self) -> Vec<Candidate> {
        let mut outlines: Vec<_> = self
            .shapes
            .iter()
            .filter(|shape| has_box_form(shape) && SIDE.contains(&side(shape.bounds)))
            .collect();
        if !self.can_compare(outlines.len()) {
            return Vec::new();
        }
        // A box is often painted several times, as its ground, its border and its dot.
        outlines.sort_by(|a, b| side(b.bounds).total_cmp(&side(a.bounds)));
        let mut distinct = Vec::<&Shape>::new();
        for shape in outlines {
            if !distinct.iter().any(|larger| larger.bounds.contains(shape.bounds.center())) {
                distinct.push(shape);
            }
        }
        let mut all: Vec<_> = distinct.into_iter().filter_map(|shape| self.candidate(shape)).collect();
        // Squares in a tight row take one letter each, and say nothing about the boxes around them.
        let mut is_comb =
            all.iter().map(|one| !one.is_round && one.is_crowded(&all)).collect::<Vec<_>>().into_iter();
        all.retain(|_| is_comb.next() == Some(false));
        let is_placed: Vec<_> = all.iter().map(|one| one.is_placed_as_box(&all)).collect();
        let is_swatch: Vec<_> = all.iter().map(|one| self.is_swatch(one, &all)).collect();
        let is_box = |at: usize| {
            let one = &all[at];
            let alike = || (0..all.len()).filter(|other| one.is_like(&all[*other]));
            let peers = || alike().filter(|other| *other != at && one.is_in_line_with(&all[*other]));
            // A marker in a legend has its likes strewn over the chart.
            let is_marker = 2 * alike().filter(|other| is_placed[*other]).count() <= alike().count();
            let is_sure = match one.content {
                Content::Empty | Content::Ticked if !one.is_round => true,
                Content::Empty => peers().next().is_some(),
                _ => peers().any(|peer| all[peer].content == Content::Empty && is_placed[peer]),
            };
            is_placed[at] && is_sure && !is_marker && !is_swatch[at] && !peers().any(|peer| is_swatch[peer])
        };
        let verdicts: Vec<_> = (0..all.len()).map(is_box).collect();
        all.into_iter().zip(verdicts).filter_map(|(one, is_box)| is_box.then_some(one)).collect()
    }

    fn candidate(&self, shape: &Shape) -> Option<Candidate> {
        let bounds = shape.bounds;
        let mut content = self.content(bounds).filter(|_| !self.is_part_of_lines(bounds))?;
        let inner = bounds.inflate(-0.2 * side(bounds), -0.2 * side(bounds));
        let mut tick = None;
        let mut nearest: Option<(usize, f64)> = None;
        for (at, word) in self.upright_words() {
            let text = word.spot.bounds;
            if text.overlaps(inner) {
                // Any other text in it makes it a cell, a key, or the ground of a field that has its own value.
                if !is_tick(word) || matches!(content, Content::Filled(_)) {
                    return None;
                }
                (tick, content) = (Some(at), Content::Ticked);
            } else if matches!(&*word.text, EMPTY_BOX | TICKED_BOX) && text.inflate(2.0, 2.0).overlaps(bounds)
            {
                return None;
            } else if (text.center().y - bounds.center().y).abs() < 0.5 * side(bounds).max(word.spot.size) {
                let gap = (text.x0 - bounds.x1).max(bounds.x0 - text.x1) / word.spot.size;
                if nearest.is_none_or(|(_, least)| gap < least) {
                    nearest = Some((at, gap));
                }
            }
        }
        let label =
            nearest.filter(|(at, _)| SIDE_IN_EMS.contains(&(side(bounds) / self.words[*at].spot.size)));
        let is_walled_off = label.is_some_and(|(at, _)| {
            let way = Rect::new(bounds.x1 + 1.0, inner.y0, self.words[at].spot.bounds.x0, inner.y1);
            self.lines.iter().any(|line| line.overlaps(way))
        });
        Some(Candidate {
            is_walled_off,
            bounds,
            is_round: shape.form == Form::Oval,
            content,
            content_id: shape.paint.content_id,
            label: label.map(|(at, _)| at),
            is_beside_label: label.is_some_and(|(_, gap)| gap < MAX_LABEL_GAP),
            tick,
        })
    }

    /// What the shapes in `bounds` leave to be seen. None if that is nothing, or a part of some drawing.
    fn content(&self, bounds: Rect) -> Option<Content> {
        let mut has_border = false;
        let mut fill = None;
        let mut marks = Vec::<&Shape>::new();
        for shape in self.shapes.iter().filter(|shape| shape.bounds.overlaps(bounds.inflate(1.0, 1.0))) {
            let (colour, share) = (shape.paint.colour, side(shape.bounds) / side(bounds));
            if has_box_form(shape) && (0.7..1.01).contains(&share) && is_mark_in(shape, bounds) {
                if !shape.paint.is_solid {
                    has_border |= !colour.is_pale();
                } else if colour.is_pale() {
                    // A smaller white shape on a dark one leaves a border.
                    has_border |= fill.take().is_some() && share < 0.98;
                    marks.clear();
                } else {
                    fill = Some(colour);
                }
            } else if shape.form == Form::Rim
                && share >= 0.6
                && bounds.inflate(1.0, 1.0).contains_rect(shape.bounds)
            {
                has_border |= !colour.is_pale();
            } else if shape.form == Form::Rectangle && share > 1.0 {
                continue;
            } else if is_mark_in(shape, bounds) {
                let is_repeated =
                    marks.last().is_some_and(|last| last.bounds == shape.bounds && shape.form != Form::Slant);
                if (fill.is_some() || !colour.is_pale()) && !is_repeated {
                    marks.push(shape);
                }
            } else if share < MAX_TICK_SIZE
                && !has_box_form(shape)
                && shape.form != Form::Slant
                && !bounds.contains_rect(shape.bounds)
            {
                return None;
            }
        }
        match (marks.len(), fill) {
            (_, None) if !has_border => None,
            (0, None) => Some(Content::Empty),
            (0, Some(colour)) => Some(Content::Filled(colour)),
            (1..=MAX_TICK_PARTS, _) if marks.iter().all(|mark| mark.form == Form::Slant) => {
                Some(Content::Ticked)
            }
            (1..=MAX_TICK_PARTS, _) => Some(Content::Marked),
            _ => Some(Content::Filled(Colour::Unknown)),
        }
    }

    /// Whether a line runs through `bounds`, as through a chart's marker, or its sides go on, as a cell's do.
    fn is_part_of_lines(&self, bounds: Rect) -> bool {
        let Rect { x0, y0, x1, y1 } = bounds;
        let inner = bounds.inflate(-0.3 * side(bounds), -0.3 * side(bounds));
        let near: Vec<_> = self.lines.iter().filter(|line| line.overlaps(bounds.inflate(1.0, 1.0))).collect();
        let goes_on = |corner: Point, step: (f64, f64)| {
            let stretch = Rect::from_points(corner, corner + step);
            near.iter().any(|line| line.inflate(0.6, 0.6).contains_rect(stretch))
        };
        let level =
            [y0, y1].map(|y| goes_on((x0, y).into(), (-3.0, 0.0)) || goes_on((x1, y).into(), (3.0, 0.0)));
        let upright =
            [x0, x1].map(|x| goes_on((x, y0).into(), (0.0, -3.0)) || goes_on((x, y1).into(), (0.0, 3.0)));
        level.into_iter().chain(upright).filter(|goes_on| *goes_on).count() >= 2
            || near.iter().any(|line| line.overlaps(inner) && side(**line) > 0.9 * side(bounds))
    }

    /// Whether `one` shows a colour of a chart: its neighbours have other colours, or bars or slices have its own.
    fn is_swatch(&self, one: &Candidate, all: &[Candidate]) -> bool {
        let Content::Filled(colour) = one.content else { return false };
        let differs = |other: &Candidate| matches!(other.content, Content::Filled(other) if other != colour);
        let reach = MAX_PEER_DISTANCE * side(one.bounds);
        let is_bar = |shape: &&Shape| {
            shape.paint.is_solid
                && shape.paint.colour == colour
                && shape.bounds.size().min_side() > 0.5 * side(one.bounds)
                && shape.bounds.area() > 2.0 * one.bounds.area()
                && shape.bounds.overlaps(one.bounds.inflate(reach, reach))
        };
        // The bands behind a form's headings are wide and all alike.
        let is_band = |shape: &Shape| shape.bounds.width() > reach;
        colour == Colour::Unknown
            || all.iter().any(|other| one.is_like(other) && one.is_in_line_with(other) && differs(other))
            || self.shapes.iter().filter(is_bar).any(|shape| !is_band(shape))
    }
}

impl Candidate {
    fn is_like(&self, other: &Candidate) -> bool {
        self.is_round == other.is_round && (0.85..1.18).contains(&(side(self.bounds) / side(other.bounds)))
    }

    /// How far `other` is across and down, in sides.
    fn offset(&self, other: &Candidate) -> (f64, f64) {
        let offset = (other.bounds.center() - self.bounds.center()) / side(self.bounds);
        (offset.x.abs(), offset.y.abs())
    }

    fn is_in_line_with(&self, other: &Candidate) -> bool {
        let (across, down) = self.offset(other);
        across.min(down) < 0.3 && across.max(down) < MAX_PEER_DISTANCE
    }

    /// Whether its like stands right next to it, with no room for a label.
    fn is_crowded(&self, all: &[Candidate]) -> bool {
        all.iter().any(|other| {
            let (across, down) = self.offset(other);
            self.is_like(other) && down < 0.3 && (0.5..1.5).contains(&across)
        })
    }

    /// Beside its label, or in a column or a row of boxes that have text on their lines, as in a questionnaire.
    fn is_placed_as_box(&self, all: &[Candidate]) -> bool {
        let is_neighbour = |other: &Candidate| {
            let (across, down) = self.offset(other);
            let is_next = |along: f64, aside: f64| aside < 0.1 && (1.0..6.0).contains(&along);
            let is_in_column = other.label.is_some() && is_next(down, across);
            self.is_like(other) && (is_in_column || (other.is_beside_label && is_next(across, down)))
        };
        !self.is_crowded(all)
            && (self.is_beside_label || (self.label.is_some() && all.iter().any(is_neighbour)))
    }
}
