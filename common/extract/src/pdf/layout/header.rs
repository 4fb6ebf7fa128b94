//! A header of several levels, in a table without a full grid of borders.

use std::ops::Range;

use super::centring::{self, Head};
use super::columns::{Columns, is_number};
use super::grid::GridCell;
use super::rows::TableLine;
use super::rules::{Rule, Rules, between};
use super::words::{Word, extent, main_spot};

pub const MAX_LINES: usize = 10;
/// Between the baselines of one cell.
pub const MAX_WRAP_PITCH: f64 = 1.5;
/// What stands further above the names of the columns, with no rule between, is a title.
const MAX_LEVEL_PITCH: f64 = 1.9;

/// What one line of the header has in one cell.
struct Part<'t> {
    line: usize,
    columns: Range<usize>,
    words: &'t [Word],
    left: f64,
    right: f64,
    baseline: f64,
    size: f64,
}

impl<'t> Part<'t> {
    fn new(line: usize, columns: Range<usize>, words: &'t [Word]) -> Part<'t> {
        let (bounds, main) = (extent(words), main_spot(words));
        Part {
            line,
            columns,
            words,
            left: bounds.x0,
            right: bounds.x1,
            baseline: main.baseline,
            size: main.size,
        }
    }

    /// Crowded names run together. Text across columns is the rest of their names if each column has the start
    /// of one in the line above.
    fn as_ends_of_names(&self, earlier: &[Part], columns: &Columns) -> Option<Vec<Part<'t>>> {
        let span = |word: &Word| columns.covered(word.spot.bounds.x0, word.spot.bounds.x1);
        let is_started = |end: &Part| {
            earlier.iter().any(|start| start.line + 1 == self.line && start.columns == end.columns)
        };
        let ends = self.words.chunk_by(|a, b| span(a) == span(b));
        let ends: Vec<_> = ends.map(|words| Part::new(self.line, span(&words[0]), words)).collect();
        let fills_columns =
            ends.iter().map(|end| end.columns.clone()).eq(self.columns.clone().map(|at| at..at + 1));
        (ends.len() > 1 && fills_columns && ends.iter().all(is_started)).then_some(ends)
    }

    fn middle(&self) -> f64 {
        self.left.midpoint(self.right)
    }

    fn overlaps(&self, columns: &Range<usize>) -> bool {
        self.columns.start < columns.end && columns.start < self.columns.end
    }

    /// The shortest of `rules` between this and `below`.
    fn rule_over(&self, below: &Part, rules: &[Rule]) -> Option<Rule> {
        let rules = between(rules, self.baseline + 0.15 * self.size, below.baseline - 0.5 * below.size);
        let under = rules.iter().filter(|rule| (rule.from..=rule.to).contains(&self.middle()));
        under.min_by(|a, b| (a.to - a.from).total_cmp(&(b.to - b.from))).copied()
    }
}

/// The header's cells and the number of its lines, if one of the cells heads several others.
pub fn of_levels(lines: &[TableLine], columns: &Columns, rules: &Rules) -> Option<(Vec<GridCell>, usize)> {
    let length = length(lines)?;
    let in_body = Columns(stretches(&lines[length..], columns));
    let mut parts = Vec::new();
    for (line, TableLine { parts: in_line, .. }) in lines[..length].iter().enumerate() {
        for (span, words) in in_line {
            // Text that runs on from the first column is only long.
            let part = Part::new(line, if span.start == 0 { 0..1 } else { span.clone() }, words);
            let ends = part.as_ends_of_names(&parts, &in_body);
            parts.extend(ends.unwrap_or_else(|| vec![part]));
        }
    }
    let has_gap = parts.windows(2).any(|pair| {
        let (above, below) = (pair[0].baseline, pair[1].baseline);
        below - above > MAX_LEVEL_PITCH * pair[1].size && between(&rules.level, above, below).is_empty()
    });
    if has_gap || parts.iter().any(|part| part.columns.end > columns.0.len()) {
        return None;
    }
    for line in 0..length - 1 {
        widen(&mut parts, line, &stretches(&lines[line + 1..], columns), rules);
    }
    let cells = stacked(&parts, columns.0.len(), rules);
    let heads_several = |head: &GridCell| {
        let is_under =
            |cell: &&GridCell| cell.rows.start == head.rows.end && head.columns.contains(&cell.columns.start);
        cells.iter().filter(is_under).count() > 1
    };
    cells.iter().any(heads_several).then_some((cells, length))
}

/// A year names a column as often as it fills one.
fn is_amount(words: &[Word]) -> bool {
    is_number(words) && !matches!(words, [word] if matches!(word.text.parse(), Ok(1900..2100)))
}

/// How many lines stand above the first row of data, which only amounts tell.
fn length(lines: &[TableLine]) -> Option<usize> {
    let has_label = |line: &TableLine| line.first_column().is_some();
    // The first column has one name, which may be wrapped. A further label starts the body.
    let named = lines.iter().position(has_label)?;
    // Numbers name the columns if the first rule across the table is under them, and a head above.
    let is_header = |at: usize| {
        at == named
            && at > 0
            && !lines[at].has_rule_above
            && lines.get(at + 1).is_some_and(|next| next.has_rule_above)
    };
    let is_data = |at: &usize| {
        let line = &lines[*at];
        has_label(line) && line.parts[1..].iter().any(|(_, words)| is_amount(words)) && !is_header(*at)
    };
    let data = (0..lines.len().min(MAX_LINES + 1)).find(is_data)?;
    let starts_body = |at: &usize| {
        let (line, is_full) = (&lines[*at], lines[*at].parts.len() >= lines[data].parts.len());
        has_label(line) && (line.has_rule_above || (is_full && lines[named].parts.len() >= line.parts.len()))
    };
    let end = (named + 1..data).find(starts_body).unwrap_or(data);
    // A label alone heads a section of the body.
    let last = lines[..end].iter().rposition(|line| line.parts.len() > 1 || !has_label(line))?;
    (last > 0).then_some(last + 1)
}

/// Where the text of each column stands in `lines`, which leave out the heads that have made it look wider.
fn stretches(lines: &[TableLine], columns: &Columns) -> Vec<(f64, f64)> {
    let mut found = vec![None; columns.0.len() + 1];
    for (span, words) in lines.iter().flat_map(|line| &line.parts).filter(|(span, _)| span.len() == 1) {
        let bounds = extent(words);
        found[span.start] = Some(bounds.union(found[span.start].unwrap_or(bounds)));
    }
    let stretches = columns.0.iter().zip(found);
    stretches.map(|(whole, found)| found.map_or(*whole, |bounds| (bounds.x0, bounds.x1))).collect()
}

/// Gives each head in `line` all the columns of its group. A head has a rule under it or stands between
/// columns, which the first line of a wrapped name does not.
fn widen(parts: &mut [Part], line: usize, stretches: &[(f64, f64)], rules: &Rules) {
    let mut heads = Vec::new();
    let first = parts.partition_point(|part| (part.line, part.columns.start) < (line, 1));
    for at in first..parts.partition_point(|part| part.line <= line) {
        let part = &parts[at];
        let Some(below) = parts.iter().find(|other| other.line > line && other.overlaps(&part.columns))
        else {
            continue;
        };
        let (left, right) = stretches[part.columns.start];
        let is_flush = (part.left - left).abs().min((part.right - right).abs()) < 0.3 * part.size;
        let is_between = part.columns.len() > 1 || !(is_flush || (left..right).contains(&part.middle()));
        let rule = part.rule_over(below, &rules.level);
        if rule.is_none() && !is_between {
            continue;
        }
        let mut most = free_columns(parts, part, stretches.len());
        let mut has_own_rule = false;
        for rule in rule.into_iter().chain(part.rule_over(below, &rules.shade_edges)) {
            let before = |x: f64| stretches.partition_point(|(left, right)| left.midpoint(*right) < x);
            let under = before(rule.from).min(part.columns.start)..before(rule.to).max(part.columns.end);
            has_own_rule |= most.start <= under.start && under.end <= most.end;
            most = most.start.max(under.start)..most.end.min(under.end);
        }
        if has_own_rule {
            parts[at].columns = most;
        } else {
            heads.push((
                (at, rule.is_some()),
                Head { middle: part.middle(), least: part.columns.clone(), most },
            ));
        }
    }
    let (places, heads): (Vec<_>, Vec<_>) = heads.into_iter().unzip();
    let mut places = &places[..];
    for run in heads.chunk_by(|left, right| left.most.end == right.least.start) {
        // A lone head is centred over several choices of columns, and may be a title. So it is believed only
        // with a rule under it, and over all of them.
        let is_sure = |spans: &Vec<Range<usize>>| match &spans[..] {
            [lone] => places[0].1 && *lone == run[0].most,
            _ => spans.iter().all(|span| span.len() > 1),
        };
        for ((at, _), span) in
            places.iter().zip(centring::spans(run, stretches).filter(is_sure).unwrap_or_default())
        {
            parts[*at].columns = span;
        }
        places = &places[run.len()..];
    }
}

/// The columns around `head` that are named under it, and neither beside it nor under another head.
fn free_columns(parts: &[Part], head: &Part, width: usize) -> Range<usize> {
    let is_free = |column: &usize| {
        let (above, below): (Vec<_>, Vec<_>) = parts
            .iter()
            .filter(|part| part.columns.contains(column))
            .partition(|part| part.line <= head.line);
        !below.is_empty() && above.iter().all(|part| part.overlaps(&head.columns))
    };
    let before = (1..head.columns.start).rev().take_while(is_free).count();
    let after = (head.columns.end..width).take_while(is_free).count();
    head.columns.start - before..head.columns.end + after
}

/// Builds the cells column by column, since the lines of neighbouring cells need not be level.
fn stacked(parts: &[Part], width: usize, rules: &Rules) -> Vec<GridCell> {
    let mut cells = Vec::<GridCell>::new();
    // The lowest cell of each column so far, and the last part of that cell.
    let mut lowest = vec![None::<(usize, &Part)>; width];
    for part in parts {
        let over = lowest[part.columns.clone()].iter().flatten();
        let nearest = over.clone().max_by_key(|(cell, _)| cells[*cell].rows.end).copied();
        let row = nearest.map_or(0, |(cell, _)| cells[cell].rows.end);
        let in_line = || parts.iter().filter(|other| other.line == part.line && other.columns.start > 0);
        let goes_on = |(cell, above): &(usize, &Part)| {
            let columns = &cells[*cell].columns;
            // The lines of a wrapped head may touch different columns.
            let is_same_head = part.columns.len() > 1
                && (above.middle() - part.middle()).abs() < part.size
                && over.clone().all(|(other, _)| other == cell || cells[*other].rows.end < row)
                && lowest[columns.clone()].iter().flatten().all(|(other, _)| other == cell)
                && in_line().filter(|other| other.overlaps(columns)).count() == 1;
            (*columns == part.columns || is_same_head)
                && (part.columns.start == 0 || !in_line().all(|other| is_amount(other.words)))
                && part.baseline - above.baseline < MAX_WRAP_PITCH * part.size
                && above.rule_over(part, &rules.level).is_none()
        };
        let at = nearest.filter(goes_on).map_or(cells.len(), |(cell, _)| cell);
        if at == cells.len() {
            cells.push(GridCell { rows: row..row + 1, columns: part.columns.clone(), words: Vec::new() });
        }
        let cell = &mut cells[at];
        cell.columns = cell.columns.start.min(part.columns.start)..cell.columns.end.max(part.columns.end);
        cell.words.extend_from_slice(part.words);
        lowest[cell.columns.clone()].fill(Some((at, part)));
    }
    cells
}
