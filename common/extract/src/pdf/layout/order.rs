//! The order of reading: a page is cut at the gutters between its columns, and never at those of a table.

use std::ops::Range;

use super::Item;
use super::words::{Placed, Spot, extent, rows};

const MIN_GUTTER: f64 = 0.7;
/// Of cuts within cuts.
const MAX_DEPTH: usize = 12;
/// How many gutters are followed down the page at once, and how many are tried.
const MAX_OPEN: usize = 200;
const MAX_TRIED: usize = 30;
/// A line of running text has at least this many letters.
const PROSE_LETTERS: usize = 20;
const SHORT_COLUMN_LINES: usize = 5;

/// Items that no level line can part.
struct Band {
    items: Range<usize>,
    top: f64,
    bottom: f64,
    /// The stretches across that nothing covers.
    free: Vec<(f64, f64)>,
}

#[derive(Clone)]
struct Gutter {
    bands: Range<usize>,
    left: f64,
    right: f64,
}

/// The items in groups, each of which is read from the top down.
pub fn columns(items: Vec<Item>, is_right_to_left: bool) -> Vec<Vec<Item>> {
    let mut columns = Vec::new();
    cut(items, is_right_to_left, 0, &mut columns);
    columns
}

fn cut(mut items: Vec<Item>, is_right_to_left: bool, depth: usize, columns: &mut Vec<Vec<Item>>) {
    if items.is_empty() {
        return;
    }
    items.sort_by(|a, b| a.spot().bounds.y0.total_cmp(&b.spot().bounds.y0));
    let spots: Vec<_> = items.iter().map(|item| *item.spot()).collect();
    let Some((range, middle)) = (depth < MAX_DEPTH).then(|| best_cut(&spots)).flatten() else {
        return columns.push(items);
    };
    let below = items.split_off(range.end);
    let beside = items.split_off(range.start);
    let is_first = |item: &Item| (item.spot().bounds.x0 < middle) != is_right_to_left;
    let (first, second) = beside.into_iter().partition(is_first);
    for part in [items, first, second, below] {
        cut(part, is_right_to_left, depth + 1, columns);
    }
}

/// The items that stand beside the tallest gutter between columns, and its place across.
fn best_cut(spots: &[Spot]) -> Option<(Range<usize>, f64)> {
    let mut sizes: Vec<_> = spots.iter().map(|spot| spot.size).filter(|size| *size > 0.0).collect();
    sizes.sort_by(f64::total_cmp);
    let em = sizes.get(sizes.len() / 2).copied().unwrap_or(10.0);
    let bands = bands(spots, MIN_GUTTER * em);
    let mut gutters = gutters(&bands, MIN_GUTTER * em);
    let height = |gutter: &Gutter| bands[gutter.bands.end - 1].bottom - bands[gutter.bands.start].top;
    gutters.retain(|gutter| gutter.left.is_finite() && gutter.right.is_finite() && height(gutter) > 1.5 * em);
    gutters.sort_by(|a, b| height(b).total_cmp(&height(a)));
    gutters.iter().take(MAX_TRIED).find_map(|gutter| {
        let middle = gutter.left.midpoint(gutter.right);
        let range = trimmed(&bands[gutter.bands.clone()], spots, middle, em);
        parts_columns(&spots[range.clone()], middle).then_some((range, middle))
    })
}

/// `spots` are in the order of their tops.
fn bands(spots: &[Spot], min_gutter: f64) -> Vec<Band> {
    let mut bands = Vec::<Band>::new();
    for (at, Spot { bounds, .. }) in spots.iter().enumerate() {
        match bands.last_mut().filter(|band| bounds.y0 < band.bottom) {
            Some(band) => {
                band.items.end = at + 1;
                band.bottom = band.bottom.max(bounds.y1);
            }
            None => {
                bands.push(Band { items: at..at + 1, top: bounds.y0, bottom: bounds.y1, free: Vec::new() })
            }
        }
    }
    for band in &mut bands {
        let mut covered: Vec<_> = spots[band.items.clone()].iter().map(|spot| spot.bounds).collect();
        covered.sort_by(|a, b| a.x0.total_cmp(&b.x0));
        let mut reached = f64::NEG_INFINITY;
        for bounds in covered {
            if bounds.x0 - reached >= min_gutter {
                band.free.push((reached, bounds.x0));
            }
            reached = reached.max(bounds.x1);
        }
        band.free.push((reached, f64::INFINITY));
    }
    bands
}

/// The strips that stay free through several bands, each as tall as it can be.
fn gutters(bands: &[Band], min_gutter: f64) -> Vec<Gutter> {
    let narrowed = |gutter: &Gutter, (left, right): (f64, f64)| {
        let narrowed =
            Gutter { left: left.max(gutter.left), right: right.min(gutter.right), ..gutter.clone() };
        (narrowed.right - narrowed.left >= min_gutter).then_some(narrowed)
    };
    let mut ended = Vec::new();
    let mut open = Vec::<Gutter>::new();
    for (at, band) in bands.iter().enumerate() {
        let mut next = Vec::new();
        for gutter in open {
            let before = next.len();
            next.extend(band.free.iter().filter_map(|free| narrowed(&gutter, *free)));
            // A strip that goes on only beside the text has come to its end too.
            if next[before..].iter().all(|rest| rest.right - rest.left < 0.5 * (gutter.right - gutter.left)) {
                ended.push(gutter);
            }
        }
        for &(left, right) in band.free.iter().take(MAX_OPEN) {
            if !next.iter().any(|gutter| gutter.left >= left && gutter.right <= right) {
                next.push(Gutter { bands: at..at, left, right });
            }
        }
        next.truncate(MAX_OPEN);
        for gutter in &mut next {
            gutter.bands.end = at + 1;
        }
        open = next;
    }
    ended.extend(open);
    for gutter in &mut ended {
        while let Some(above) = gutter.bands.start.checked_sub(1)
            && let Some(taller) = bands[above].free.iter().find_map(|free| narrowed(gutter, *free))
        {
            *gutter = Gutter { bands: above..taller.bands.end, ..taller };
        }
    }
    ended
}

/// The items of `bands`, without a running header or footer, and without what follows both columns.
fn trimmed(mut bands: &[Band], spots: &[Spot], middle: f64, em: f64) -> Range<usize> {
    let is_line = |band: &Band| band.bottom - band.top < 1.6 * em;
    if let [first, second, _, ..] = bands
        && is_line(first)
        && second.top - first.bottom > 1.8 * em
    {
        bands = &bands[1..];
    }
    if let [.., _, before, last] = bands
        && is_line(last)
        && last.top - before.bottom > 1.8 * em
    {
        bands = &bands[..bands.len() - 1];
    }
    let all = &spots[bands[0].items.start..bands[bands.len() - 1].items.end];
    let orders = |is_left: bool| {
        let side = all.iter().filter(move |spot| (spot.bounds.x0 < middle) == is_left && !spot.is_figure());
        side.map(|spot| spot.order)
    };
    if let Some(last_on_right) = orders(false).max().filter(|_| orders(true).min() < orders(false).min()) {
        while let [rest @ .., last] = bands
            && !rest.is_empty()
            && spots[last.items.clone()].iter().all(|spot| spot.order > last_on_right)
        {
            bands = rest;
        }
    }
    bands[0].items.start..bands[bands.len() - 1].items.end
}

/// The text next to a gutter, on one side of it.
struct Side {
    baselines: Vec<(f64, f64)>,
    letters: usize,
    signs: usize,
    prose_lines: usize,
    /// The usual width of its lines, and how many come near that.
    width: f64,
    full_lines: usize,
}

impl Side {
    fn new(words: Vec<&Spot>, is_left: bool) -> Side {
        let mut side =
            Side { baselines: Vec::new(), letters: 0, signs: 0, prose_lines: 0, width: 0.0, full_lines: 0 };
        let mut widths = Vec::new();
        for row in rows(words) {
            let mut phrases = row.chunk_by(|a, b| b.bounds.x0 - a.bounds.x1 < 1.5 * a.size);
            let Some(phrase) = (if is_left { phrases.next_back() } else { phrases.next() }) else { continue };
            let letters: usize = phrase.iter().map(|word| word.letters).sum();
            let signs: usize = phrase.iter().map(|word| word.signs).sum();
            side.letters += letters;
            side.signs += signs;
            side.baselines.push((phrase[0].baseline, phrase[0].size));
            if letters >= PROSE_LETTERS && letters > signs {
                widths.push(extent(phrase).width());
            }
        }
        widths.sort_by(f64::total_cmp);
        side.baselines.sort_by(|a, b| a.0.total_cmp(&b.0));
        side.prose_lines = widths.len();
        side.width = widths.get(widths.len() * 2 / 3).copied().unwrap_or(0.0);
        side.full_lines = widths.iter().filter(|width| (**width / side.width - 1.0).abs() < 0.15).count();
        side
    }

    fn lines(&self) -> usize {
        self.baselines.len()
    }

    fn is_prose(&self) -> bool {
        self.prose_lines >= 3 && 2 * self.prose_lines >= self.lines()
    }

    /// Whether it is a few lines of running text, of which the last may be short.
    fn is_short_prose(&self) -> bool {
        self.prose_lines >= self.lines().saturating_sub(1).max(1) && self.lines() <= SHORT_COLUMN_LINES
    }

    /// Whether it is a column of paragraphs, with at least `lines` that fill it.
    fn is_dense(&self, lines: usize) -> bool {
        self.full_lines >= lines && 5 * self.full_lines >= 3 * self.lines()
    }

    /// The share of its lines that are level with one of `other`.
    fn level_with(&self, other: &Side) -> f64 {
        let is_level = |(baseline, size): &&(f64, f64)| {
            let at = other.baselines.partition_point(|(theirs, _)| *theirs < baseline - 0.3 * size);
            other.baselines.get(at).is_some_and(|(theirs, _)| *theirs < baseline + 0.3 * size)
        };
        self.baselines.iter().filter(is_level).count() as f64 / self.lines() as f64
    }
}

/// Whether the two sides of `middle` are read one after the other, and not row by row.
fn parts_columns(spots: &[Spot], middle: f64) -> bool {
    let is_left = |spot: &Spot| spot.bounds.x0 < middle;
    if spots.iter().all(is_left) || !spots.iter().any(is_left) {
        return false;
    }
    let mut words: Vec<_> = spots.iter().filter(|spot| !spot.is_figure()).collect();
    words.sort_by_key(|word| word.order);
    let crossings = words.windows(2).filter(|pair| is_left(pair[0]) != is_left(pair[1])).count();
    let (left, right) = words.into_iter().partition(|word| is_left(word));
    let (left, right) = (Side::new(left, true), Side::new(right, false));
    let (short, long) = if left.lines() <= right.lines() { (&left, &right) } else { (&right, &left) };
    if short.lines() == 0 {
        return true;
    }
    if left.is_dense(8) && right.is_dense(8) && (left.width / right.width - 1.0).abs() < 0.15 {
        return true;
    }
    if left.is_prose() && right.is_prose() {
        return crossings <= (short.lines() / 4).max(2);
    }
    // So few lines tell little, so one side has to be drawn whole before the other.
    if crossings == 1 && short.lines() > 1 && left.is_short_prose() && right.is_short_prose() {
        return true;
    }
    let is_drawn_apart = crossings <= 2 + short.lines() / 8;
    let has_numbers = [&left, &right].iter().any(|side| side.signs > side.letters);
    let is_long_text = left.is_dense(5) || right.is_dense(5) || short.lines() >= 15;
    is_drawn_apart && (short.level_with(long) < 0.75 || (is_long_text && !has_numbers))
}
