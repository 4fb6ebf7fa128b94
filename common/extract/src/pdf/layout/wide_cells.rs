//! A box of a ruled table that spans columns, but holds several cells with no borders between them.

use std::collections::BTreeMap;

use super::centring::{self, Head};
use super::columns::{Columns, Phrase, phrases};
use super::grid::GridCell;
use super::rules::Rules;
use super::words::{self, Word};

/// Heads of groups are in the first rows of the grid, and have few lines.
const MAX_HEAD_ROWS: usize = 3;
const MAX_HEAD_LINES: usize = 3;

/// The cells in the box `cell`. `xs` are the edges of the table's columns.
pub fn parted(cell: GridCell, xs: &[f64], rules: &Rules) -> Vec<GridCell> {
    if cell.columns.len() == 1 {
        return vec![cell];
    }
    let lines = words::rows(cell.words.clone());
    let phrases = lines.iter().map(|line| phrases(line, rules)).collect();
    let wide = WideCell { cell: &cell, edges: &xs[cell.columns.start..=cell.columns.end], lines, phrases };
    if let Some(cells) = wide.as_heads().or_else(|| wide.by_words()).or_else(|| wide.by_phrases()) {
        return cells;
    }
    // A label at the left of a whole row heads a section, and is no value of each column.
    let (first, end) = (cell.columns.start, cell.columns.end);
    let is_label = cell.rows.start > 0
        && first <= 1
        && end + 1 == xs.len()
        && cell.columns.len() > 3
        && words::extent(&cell.words).x1 < xs[first].midpoint(xs[end]);
    vec![if is_label { GridCell { columns: first..first + 1, ..cell } } else { cell }]
}

/// A cell over several columns, which are counted from the first that it covers.
struct WideCell<'c> {
    cell: &'c GridCell,
    edges: &'c [f64],
    lines: Vec<Vec<Word>>,
    phrases: Vec<Vec<Phrase>>,
}

impl WideCell<'_> {
    fn column(&self, x: f64) -> usize {
        self.edges[1..self.edges.len() - 1].partition_point(|edge| *edge <= x)
    }

    fn crosses_edge(&self, left: f64, right: f64) -> bool {
        self.column(left + 1.0) < self.column(right - 1.0)
    }

    fn placed_phrases(&self) -> impl Iterator<Item = (&Phrase, &[Word])> {
        let lines = self.phrases.iter().zip(&self.lines);
        lines.flat_map(|(phrases, line)| phrases.iter().map(|phrase| (phrase, &line[phrase.words.clone()])))
    }

    /// `pieces` are the first column, the number of columns and some of the words of each cell.
    fn cells<'w>(&self, pieces: impl Iterator<Item = (usize, usize, &'w [Word])>) -> Vec<GridCell> {
        let mut cells = BTreeMap::new();
        for (column, count, words) in pieces {
            let start = self.cell.columns.start + column;
            let empty =
                GridCell { rows: self.cell.rows.clone(), columns: start..start + count, words: Vec::new() };
            cells.entry(start).or_insert(empty).words.extend_from_slice(words);
        }
        cells.into_values().collect()
    }

    /// Heads that stand apart, each centred over its own group of the columns.
    fn as_heads(&self) -> Option<Vec<GridCell>> {
        if self.cell.rows.start >= MAX_HEAD_ROWS
            || self.lines.len() > MAX_HEAD_LINES
            || self.phrases.iter().any(|line| line.len() >= self.edges.len())
        {
            return None;
        }
        let texts = Columns::of(self.phrases.iter().map(Vec::as_slice));
        if texts.0.len() < 2 || self.placed_phrases().any(|(phrase, _)| texts.of_phrase(phrase).len() > 1) {
            return None;
        }
        let columns: Vec<_> = self.edges.windows(2).map(|pair| (pair[0], pair[1])).collect();
        let head = |&(left, right): &(f64, f64)| Head {
            middle: left.midpoint(right),
            least: self.column(left)..self.column(right) + 1,
            most: 0..columns.len(),
        };
        let heads: Vec<_> = texts.0.iter().map(head).collect();
        let spans = centring::spans(&heads, &columns)?;
        // The table's first column often has no name.
        let is_whole = spans[0].start <= usize::from(self.cell.columns.start == 0)
            && spans[spans.len() - 1].end == columns.len();
        let has_groups = spans.iter().all(|span| span.len() > 1)
            || texts.0.iter().any(|(left, right)| self.crosses_edge(*left, *right));
        let pieces = self.placed_phrases().map(|(phrase, words)| {
            let span = &spans[texts.of_phrase(phrase).start.min(spans.len() - 1)];
            (span.start, span.len(), words)
        });
        (is_whole && has_groups).then(|| self.cells(pieces))
    }

    /// Some tables have upright borders only in their header. The words keep clear of the lines that those would
    /// take, and stand far apart there.
    fn by_words(&self) -> Option<Vec<GridCell>> {
        let words = &self.cell.words;
        if words.iter().any(|word| self.crosses_edge(word.spot.bounds.x0, word.spot.bounds.x1)) {
            return None;
        }
        let column = |word: &Word| self.column(word.spot.bounds.center().x);
        let pairs = self.lines.iter().flat_map(|line| line.windows(2));
        let crossings = pairs.filter(|pair| column(&pair[0]) != column(&pair[1]));
        let least_gap = crossings.map(|pair| pair[0].gap_to(&pair[1])).reduce(f64::min)?;
        let pieces = words.iter().map(|word| (column(word), 1, std::slice::from_ref(word)));
        (least_gap >= 0.5).then(|| self.cells(pieces))
    }

    /// A body of many lines, in which a few long texts run on into the next column.
    fn by_phrases(&self) -> Option<Vec<GridCell>> {
        let column = |phrase: &Phrase| self.column(phrase.left + 1.0);
        let split = || self.phrases.iter().filter(|line| line.len() > 1);
        let shares_column =
            split().any(|line| line.windows(2).any(|pair| column(&pair[0]) == column(&pair[1])));
        let (long, short): (Vec<_>, Vec<_>) =
            self.placed_phrases().partition(|(phrase, _)| self.crosses_edge(phrase.left, phrase.right));
        // Such a text on a line of its own is wrapped, unless it starts the line, as a title or a note does.
        let is_body = split().count() >= 3
            && !shares_column
            && 8 * long.len() <= short.len()
            && long.iter().all(|(phrase, _)| !phrase.is_number && column(phrase) > 0);
        is_body.then(|| self.cells(self.placed_phrases().map(|(phrase, words)| (column(phrase), 1, words))))
    }
}
