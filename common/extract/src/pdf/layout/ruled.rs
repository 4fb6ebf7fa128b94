//! Tables with borders between their rows and their columns.

use std::collections::BTreeMap;
use std::ops::Range;

use hayro::kurbo::{Point, Rect};

use super::columns::{MAX_COLUMNS, is_number, phrases};
use super::grid::{self, GridCell};
use super::rows::{self, TableLine};
use super::rules::{Rule, Rules, SNAP, between, separates};
use super::words::{self, Spot, Word};
use super::{Item, wide_cells};
use crate::pdf::read::turned;

/// A page with more rules of either direction is a drawing.
const MAX_RULES: usize = 5000;
const MAX_ROWS: usize = 1000;
const MAX_TABLES: usize = 200;
/// A box with more words frames a page or a column.
const MAX_CELL_WORDS: usize = 250;
/// A longer text across columns is a remark, and no value of each.
const MAX_SPANNING_WORDS: usize = 8;

/// Which of some things belong together.
struct Sets(Vec<usize>);

impl Sets {
    fn new(count: usize) -> Sets {
        Sets((0..count).collect())
    }

    /// The lowest member of the set that `member` is in.
    fn first(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.first(one), self.first(other));
        self.0[one.max(other)] = one.min(other);
    }
}

/// Rules that touch each other.
#[derive(Default)]
struct Lattice {
    level: Vec<Rule>,
    upright: Vec<Rule>,
}

/// Takes the words of each table out of `words`. A cell may also hold words that are not written at `angle`.
pub fn take_tables(words: &mut Vec<Word>, rules: &Rules, angle: i16, is_right_to_left: bool) -> Vec<Item> {
    let frame = turned(angle);
    let mut tables = Vec::new();
    for (mut lattice, bounds) in lattices(rules) {
        let inside: Vec<_> = words.iter().filter(|word| bounds.contains(frame * word.centre())).collect();
        if 2 * inside.iter().filter(|word| word.angle == angle).count() <= inside.len() {
            continue;
        }
        let placed: Vec<_> = inside.into_iter().map(|word| (frame * word.centre(), word)).collect();
        lattice.add_implied_borders(bounds, &placed);
        if let Some(cells) = lattice.cells(bounds, &placed, rules).filter(|cells| is_table(cells, rules)) {
            words.retain(|word| !bounds.contains(frame * word.centre()));
            let table = grid::table(without_form_spans(with_inner_rows(cells)), is_right_to_left);
            tables.push(Item::Figure(Spot::of_figure(bounds.inflate(-1.0, -1.0)), table));
        }
    }
    tables
}

/// The smaller first, since a frame may enclose a table.
fn lattices(rules: &Rules) -> Vec<(Lattice, Rect)> {
    let Rules { level, upright, .. } = rules;
    if level.len().max(upright.len()) > MAX_RULES {
        return Vec::new();
    }
    let mut sets = Sets::new(level.len() + upright.len());
    for (number, post) in upright.iter().enumerate() {
        let first = level.partition_point(|rule| rule.at < post.from - SNAP);
        for (at, rule) in (first..).zip(between(level, post.from - SNAP, post.to + SNAP)) {
            if (rule.from - SNAP..=rule.to + SNAP).contains(&post.at) {
                sets.join(at, level.len() + number);
            }
        }
    }
    let mut lattices = BTreeMap::<usize, Lattice>::new();
    for (at, rule) in level.iter().enumerate() {
        lattices.entry(sets.first(at)).or_default().level.push(*rule);
    }
    for (at, rule) in (level.len()..).zip(upright) {
        lattices.entry(sets.first(at)).or_default().upright.push(*rule);
    }
    let with_bounds = |lattice: Lattice| {
        let level = lattice.level.iter().map(|rule| Rect::new(rule.from, rule.at, rule.to, rule.at));
        let upright = lattice.upright.iter().map(|rule| Rect::new(rule.at, rule.from, rule.at, rule.to));
        let bounds = level.chain(upright).reduce(|all, rule| all.union(rule))?;
        let inner = between(&lattice.upright, bounds.x0 + SNAP, bounds.x1 - SNAP);
        (!inner.is_empty() && !lattice.level.is_empty()).then_some((lattice, bounds))
    };
    let mut lattices: Vec<_> = lattices.into_values().filter_map(with_bounds).collect();
    lattices.sort_by(|a, b| a.1.area().total_cmp(&b.1.area()));
    lattices.split_off(lattices.len().saturating_sub(MAX_TABLES))
}

/// The places of `rules` and of the table's two sides, which need have no border.
fn edges(rules: &[Rule], first: f64, last: f64) -> Vec<f64> {
    let mut edges: Vec<_> =
        [first].into_iter().chain(rules.iter().map(|rule| rule.at)).chain([last]).collect();
    edges.dedup_by(|edge, before| *edge - *before <= SNAP);
    edges
}

/// The places of the nearest of `rules` before and after `place` that pass `point`. A missing one is infinitely far.
fn nearest(rules: &[Rule], place: f64, point: f64) -> (f64, f64) {
    let (before, after) = rules.split_at(rules.partition_point(|rule| rule.at < place));
    let passes = |rule: &&Rule| (rule.from..=rule.to).contains(&point);
    (
        before.iter().rfind(passes).map_or(f64::NEG_INFINITY, |rule| rule.at),
        after.iter().find(passes).map_or(f64::INFINITY, |rule| rule.at),
    )
}

impl Lattice {
    /// An upright border that starts between two lines of a box parts them, as it does a group's head from the
    /// names of its columns.
    fn add_implied_borders(&mut self, bounds: Rect, words: &[(Point, &Word)]) {
        let is_loose = |post: &&Rule| !separates(&self.level, post.from - SNAP, post.from + SNAP, post.at);
        let mut implied = Vec::new();
        for post in between(&self.upright, bounds.x0 + SNAP, bounds.x1 - SNAP)
            .iter()
            .filter(is_loose)
            .take(MAX_COLUMNS)
        {
            let (left, right) = nearest(&self.upright, post.at, post.from - SNAP);
            // Open ground at the left holds a form's labels, and is no box.
            if left.is_infinite() {
                continue;
            }
            let right = right.min(bounds.x1);
            let (top, bottom) = nearest(&self.level, post.from, post.at);
            let area = Rect::new(left, top, right, bottom);
            let inside = words.iter().filter(|(centre, _)| area.contains(*centre));
            let mut offsets = inside.map(|(centre, word)| (centre.y - post.from) / word.spot.size);
            if offsets.clone().any(|offset| offset < 0.0)
                && offsets.clone().any(|offset| offset > 0.0)
                && offsets.all(|offset| offset.abs() > 0.3)
            {
                implied.push(Rule { at: post.from, from: left, to: right });
            }
        }
        self.level.append(&mut implied);
        self.level.sort_by(|a, b| a.at.total_cmp(&b.at));
    }

    /// The cells that hold words. Places of the grid with no border between them are one cell.
    fn cells(&self, bounds: Rect, words: &[(Point, &Word)], rules: &Rules) -> Option<Vec<GridCell>> {
        let (xs, ys) = (edges(&self.upright, bounds.x0, bounds.x1), edges(&self.level, bounds.y0, bounds.y1));
        let (width, height) = (xs.len() - 1, ys.len() - 1);
        if !(2..=MAX_COLUMNS).contains(&width) || !(1..=MAX_ROWS).contains(&height) {
            return None;
        }
        let mut sets = Sets::new(width * height);
        for row in 0..height {
            for column in 0..width {
                let (at, x, y) = (row * width + column, xs[column], ys[row]);
                if column > 0 && !separates(&self.upright, x, x + SNAP, y.midpoint(ys[row + 1])) {
                    sets.join(at, at - 1);
                }
                if row > 0 && !separates(&self.level, y, y + SNAP, x.midpoint(xs[column + 1])) {
                    sets.join(at, at - width);
                }
            }
        }
        let mut areas = BTreeMap::<usize, (Range<usize>, Range<usize>, usize)>::new();
        for at in 0..width * height {
            let (row, column) = (at / width, at % width);
            let (rows, columns, places) =
                areas.entry(sets.first(at)).or_insert((row..row, column..column, 0));
            rows.end = row + 1;
            *columns = columns.start.min(column)..columns.end.max(column + 1);
            *places += 1;
        }
        let place =
            |edges: &[f64], at: f64| edges.partition_point(|edge| *edge <= at).clamp(1, edges.len() - 1) - 1;
        let mut cells = BTreeMap::new();
        for &(centre, word) in words {
            let (row, column) = (place(&ys, centre.y), place(&xs, centre.x));
            let (rows, columns, places) = &areas[&sets.first(row * width + column)];
            // An area that is no rectangle, such as the ground around boxes, is read row by row.
            let (rows, columns) = if *places == rows.len() * columns.len() {
                (rows.clone(), columns.clone())
            } else if row == 0 && (0..width).all(|at| sets.first(at) == 0) {
                (0..1, 0..width)
            } else {
                let area = sets.first(row * width + column);
                let first =
                    (0..column).rev().take_while(|left| sets.first(row * width + left) == area).last();
                (row..row + 1, first.unwrap_or(column)..first.unwrap_or(column) + 1)
            };
            let cell = cells.entry((rows.start, columns.start));
            cell.or_insert(GridCell { rows, columns, words: Vec::new() }).words.push(word.clone());
        }
        Some(cells.into_values().flat_map(|cell| wide_cells::parted(cell, &xs, rules)).collect())
    }
}

/// False for charts and frames, and for a table with more columns than borders, which its alignment tells better.
fn is_table(cells: &[GridCell], rules: &Rules) -> bool {
    let mut per_row = BTreeMap::<usize, usize>::new();
    let (mut lines, mut split_lines, mut number_lines) = (0, 0, 0);
    for cell in cells {
        *per_row.entry(cell.rows.start).or_default() += 1;
        let rows = words::rows(cell.words.clone());
        let numbers = rows.iter().filter(|row| is_number(row)).count();
        let is_list = rows.iter().all(|row| row.len() < 8);
        if cell.words.len() > MAX_CELL_WORDS && !is_list && cells.len() < 8 {
            return false;
        }
        lines += rows.len();
        number_lines += numbers;
        for phrases in rows.iter().map(|row| phrases(row, rules)) {
            split_lines +=
                usize::from(phrases.len() > 1 && phrases[1..].iter().any(|phrase| phrase.is_number));
        }
    }
    let full_rows = per_row.values().filter(|count| **count > 1).count();
    let has_rows =
        full_rows >= 2 || (full_rows == 1 && (per_row.len() <= 2 && lines > cells.len() || number_lines > 4));
    has_rows && (split_lines < 3 || 5 * split_lines < lines)
}

/// Parts each row that lists several amounts one under the other, as the body of a bank statement does, or
/// that has blank lines in place of borders.
fn with_inner_rows(mut cells: Vec<GridCell>) -> Vec<GridCell> {
    cells.sort_by_key(|cell| (cell.rows.start, cell.columns.start));
    // For each row of the grid that is parted, how many rows it gains.
    let mut gains = BTreeMap::<usize, usize>::new();
    let mut parted = Vec::new();
    let mut whole = Vec::new();
    let mut cells = cells.into_iter().peekable();
    while let Some(row) = cells.peek().map(|cell| cell.rows.start) {
        let in_row = std::iter::from_fn(|| cells.next_if(|cell| cell.rows.start == row));
        let (flat, tall): (Vec<_>, Vec<_>) = in_row.partition(|cell| cell.rows.len() == 1);
        whole.extend(tall);
        let lines = lines_of(&flat);
        let groups = match row {
            _ if lists_amounts(&flat) => rows::group(&lines, false),
            0 => Vec::new(),
            _ => rows::at_blank_lines(&lines),
        };
        if groups.len() < 2 {
            whole.extend(flat);
            continue;
        }
        gains.insert(row, groups.len() - 1);
        parted.push((row, grid::cells(lines, &groups)));
    }
    let moved = |row: usize| row + gains.range(..row).map(|(_, gain)| gain).sum::<usize>();
    for cell in &mut whole {
        cell.rows = moved(cell.rows.start)..moved(cell.rows.end);
    }
    for (row, cells) in parted {
        let shifted = |cell: GridCell| GridCell {
            rows: moved(row) + cell.rows.start..moved(row) + cell.rows.end,
            ..cell
        };
        whole.extend(cells.into_iter().map(shifted));
    }
    whole
}

fn lists_amounts(row: &[GridCell]) -> bool {
    let (mut most_amounts, mut tall_cells, mut first_lines) = (0, 0, 0);
    for cell in row.iter().filter(|cell| cell.words.iter().all(|word| word.angle == cell.words[0].angle)) {
        let lines = words::rows(cell.words.clone());
        let amounts = lines.iter().filter(|line| is_number(line)).count();
        if 2 * amounts > lines.len() {
            most_amounts = most_amounts.max(amounts);
        }
        tall_cells += usize::from(lines.len() > 1);
        first_lines = if first_lines == 0 { lines.len() } else { first_lines };
    }
    tall_cells >= 2
        && first_lines >= most_amounts.min(3)
        && (most_amounts >= 3 || (most_amounts == 2 && tall_cells == row.len()))
}

fn lines_of(row: &[GridCell]) -> Vec<TableLine> {
    let mut columns = BTreeMap::new();
    for cell in row {
        columns.extend(cell.words.iter().map(|word| (std::ptr::from_ref(word), &cell.columns)));
    }
    let line = |words: Vec<&Word>| {
        let of_word = |word: &Word| columns[&std::ptr::from_ref(word)];
        let parts = words.chunk_by(|a, b| of_word(a) == of_word(b));
        let parts = parts.map(|part| (of_word(part[0]).clone(), part.iter().copied().cloned().collect()));
        TableLine { parts: parts.collect(), has_rule_above: false }
    };
    words::rows(row.iter().flat_map(|cell| &cell.words).collect()).into_iter().map(line).collect()
}

/// The boxes of a form line up only by chance. Taken as merged cells, each would be repeated across the row.
fn without_form_spans(mut cells: Vec<GridCell>) -> Vec<GridCell> {
    let mut starts: Vec<_> = cells.iter().map(|cell| cell.columns.start).collect();
    starts.sort_unstable();
    starts.dedup();
    let covered = |cell: &GridCell| starts.iter().filter(|start| cell.columns.contains(start)).count();
    let repeats: usize = cells.iter().map(|cell| covered(cell) - 1).sum();
    let is_form = cells.len() > 8 && repeats > cells.len();
    for cell in &mut cells {
        if is_form {
            cell.rows.end = cell.rows.start + 1;
        }
        if is_form || (cell.rows.start > 0 && cell.words.len() > MAX_SPANNING_WORDS) {
            cell.columns.end = cell.columns.start + 1;
        }
    }
    cells
}
