//! Tables without a full grid of borders, known by text that is aligned in columns.

use super::columns::{Columns, MAX_COLUMNS, Phrase, is_number, phrases};
use super::grid::GridCell;
use super::rows::{self, TableLine};
use super::rules::{Rules, between, separates};
use super::words::{Spot, Word, distinct_rows, main_spot};
use super::{Line, Region, grid, header};

/// Between baselines. Rows that are further apart belong to different tables.
const MAX_PITCH: f64 = 3.6;
/// A header may stand this far above its first row.
const MAX_HEADER_PITCH: f64 = 5.0;
/// Beyond this pitch, a row has to fit the columns above it.
const LOOSE_PITCH: f64 = 2.1;
/// Lines in a row that have only a first cell, and those that have only some other.
const MAX_LABEL_LINES: usize = 3;
const MAX_WRAPPED_LINES: usize = 30;
/// A longer line above a table is running text, and no part of a column's name.
const MAX_LONE_NAME_WORDS: usize = 4;

struct Row {
    words: Vec<Word>,
    phrases: Vec<Phrase>,
    main: Spot,
}

impl Row {
    fn is_split(&self) -> bool {
        (2..=MAX_COLUMNS).contains(&self.phrases.len())
    }

    fn has_amounts(&self) -> bool {
        self.phrases[1..].iter().any(|phrase| phrase.is_number)
    }

    fn is_header_of(&self, below: Option<&Row>) -> bool {
        let has_its_cells = |below: &Row| below.has_amounts() && below.phrases.len() <= self.phrases.len();
        self.phrases.len() > 2 && !self.has_amounts() && below.is_some_and(has_its_cells)
    }

    fn pitch_from(&self, above: &Row) -> f64 {
        (self.main.baseline - above.main.baseline) / self.main.size.max(above.main.size)
    }
}

/// The words of one column of the page, as text and tables.
pub fn regions(words: Vec<Word>, rules: &Rules, is_right_to_left: bool) -> Vec<Region> {
    let rows: Vec<_> = distinct_rows(words)
        .into_iter()
        .map(|words| Row { phrases: phrases(&words, rules), main: main_spot(&words), words })
        .collect();
    let text = |rows: &[Row]| {
        let lines: Vec<_> = rows.iter().map(|row| Line::new(&row.words, is_right_to_left)).collect();
        (!lines.is_empty()).then_some(Region::Text(lines))
    };
    let mut regions = Vec::new();
    let (mut text_start, mut at) = (0, 0);
    while at < rows.len() {
        let end = at + table_length(&rows[at..]);
        let columns = Columns::of(rows[at..end].iter().map(|row| &row.phrases[..]));
        if is_table(&rows[at..end], &columns) {
            let start = at - lone_header_lines(&rows[text_start..=at], &columns, rules);
            let table = cells_under_levels(&rows[start..end], rules).map(|cells| (start, cells));
            if let Some((start, cells)) =
                table.or_else(|| Some((at, cells(&rows[at..end], &columns, rules)?)))
            {
                regions.extend(text(&rows[text_start..start]));
                regions.push(grid::table(cells, is_right_to_left));
                (text_start, at) = (end, end);
                continue;
            }
        }
        // A long run that is no table is not tried again from each of its lines.
        at += ((end - at) / 8).max(1);
    }
    regions.extend(text(&rows[text_start..]));
    regions
}

/// `None` if the lines are all one row.
fn cells(rows: &[Row], columns: &Columns, rules: &Rules) -> Option<Vec<GridCell>> {
    let lines = table_lines(rows, columns, rules);
    let groups = rows::group(&lines, true);
    (groups.len() > 1).then(|| without_chance_spans(grid::cells(lines, &groups)))
}

/// `None` unless the header has several levels.
fn cells_under_levels(rows: &[Row], rules: &Rules) -> Option<Vec<GridCell>> {
    let columns = Columns::of(rows.iter().map(|row| &row.phrases[..]));
    let mut lines = table_lines(rows, &columns, rules);
    let (mut cells, length) = header::of_levels(&lines, &columns, rules)?;
    let groups = rows::group(&lines, true);
    let depth = cells.iter().map(|cell| cell.rows.end).max().unwrap_or(0);
    let body =
        groups.iter().map(|group| group.start.saturating_sub(length)..group.end.saturating_sub(length));
    for GridCell { rows, columns, words } in grid::cells(lines.split_off(length), &body.collect::<Vec<_>>()) {
        let (rows, columns) = (depth + rows.start..depth + rows.end, columns.start..columns.start + 1);
        cells.push(GridCell { rows, columns, words });
    }
    Some(cells)
}

/// The last of `rows` starts a table. This is how many before it belong to the header though they have one cell:
/// the start of a wrapped name, or a group's head over a rule that leaves out the first column.
fn lone_header_lines(rows: &[Row], columns: &Columns, rules: &Rules) -> usize {
    let is_header = |pair: &&[Row]| {
        let (row, below) = (&pair[0], &pair[1]);
        let [phrase] = &row.phrases[..] else { return false };
        let (span, pitch) = (columns.covered(phrase.left, phrase.right), below.pitch_from(row));
        let (from, to) =
            (row.main.baseline + 0.15 * row.main.size, below.main.baseline - 0.5 * below.main.size);
        let middle = phrase.left.midpoint(phrase.right);
        let mut under = [&rules.level, &rules.shade_edges]
            .into_iter()
            .flat_map(|rules| between(rules, from, to))
            .filter(|rule| (rule.from..=rule.to).contains(&middle));
        let is_centred =
            |lower: &Phrase| (lower.left.midpoint(lower.right) - middle).abs() < 0.3 * row.main.size;
        let is_wrapped = (span.len() == 1 || below.phrases.iter().any(is_centred))
            && row.words.len() <= MAX_LONE_NAME_WORDS
            && pitch < header::MAX_WRAP_PITCH
            && under.clone().next().is_none();
        let heads_group = pitch < LOOSE_PITCH && under.any(|rule| rule.from > columns.0[0].1);
        let is_same_type = (row.main.size / below.main.size - 1.0).abs() < 0.15;
        span.start > 0 && is_same_type && ((is_wrapped && !below.has_amounts()) || heads_group)
    };
    rows.windows(2).rev().take(header::MAX_LINES).take_while(is_header).count()
}

/// Without borders, only a header is known to span columns. Other text that runs on is only long.
fn without_chance_spans(mut cells: Vec<GridCell>) -> Vec<GridCell> {
    let is_amount =
        |cell: &&GridCell| cell.rows.start > 0 && cell.columns.start > 0 && is_number(&cell.words);
    let header_rows = cells.iter().filter(is_amount).map(|cell| cell.rows.start).min().unwrap_or(1).min(3);
    for cell in cells.iter_mut().filter(|cell| cell.rows.start >= header_rows || cell.columns.start == 0) {
        cell.columns.end = cell.columns.start + 1;
    }
    cells
}

/// Whether the first row is a title above more columns. It has a number before it, such as `Table 5`, or a unit
/// in brackets after it, each set apart by a gap.
fn is_caption(rows: &[Row]) -> bool {
    let Row { words, phrases, .. } = &rows[0];
    let ([label, title] | [label, title, _]) = &phrases[..] else { return false };
    let is_numbered = words[label.words.end - 1].text.contains(char::is_numeric)
        && !label.is_number
        && label.words.len() <= 3
        && title.words.len() > 3;
    let last = &words[phrases[phrases.len() - 1].words.clone()];
    let has_unit =
        last.len() > 2 && last[0].text.starts_with('(') && last[last.len() - 1].text.ends_with(')');
    let has_more_columns = rows.iter().skip(1).take(header::MAX_LINES).any(|row| row.phrases.len() > 3);
    has_more_columns && if phrases.len() == 2 { is_numbered || has_unit } else { is_numbered && has_unit }
}

/// Whether `rows` start with a header, which may have several lines, and amounts under it.
fn starts_with_header(rows: &[Row]) -> bool {
    let data = rows.iter().take(header::MAX_LINES + 1).position(Row::has_amounts);
    data.is_some_and(|data| {
        let is_close = rows[..data].windows(2).all(|pair| pair[1].pitch_from(&pair[0]) <= LOOSE_PITCH);
        is_close && rows[..data].iter().any(|row| row.is_header_of(rows.get(data)))
    })
}

/// How many of `rows`, from the first, could be one table.
fn table_length(rows: &[Row]) -> usize {
    if !rows[0].is_split() || is_caption(rows) {
        return 0;
    }
    let mut columns = Columns::default();
    columns.add(&rows[0].phrases);
    let (mut length, mut split_rows, mut labels, mut fullest) = (1, 1, 0, rows[0].phrases.len());
    for (at, pair) in (1..).zip(rows.windows(2)) {
        let (row, pitch) = (&pair[1], pair[1].pitch_from(&pair[0]));
        let spans: Vec<_> =
            row.phrases.iter().map(|phrase| columns.covered(phrase.left, phrase.right)).collect();
        let is_first_data = at <= header::MAX_LINES
            && mostly_fits(&spans)
            && starts_with_header(&rows[..=at])
            && !rows[..at].iter().any(Row::has_amounts);
        if pitch > if is_first_data { MAX_HEADER_PITCH } else { MAX_PITCH }
            || row.main.size > 1.3 * rows[length - 1].main.size
            || (pitch > LOOSE_PITCH
                && split_rows > 1
                && pair[0].has_amounts()
                && starts_with_header(&rows[at..]))
        {
            break;
        }
        if row.is_split() {
            let fits =
                spans.iter().all(|span| span.len() == 1) && spans.windows(2).all(|pair| pair[0] != pair[1]);
            let crosses =
                spans.iter().any(|span| span.len() > 1) || spans.windows(2).any(|pair| pair[0] == pair[1]);
            let is_loose =
                rows[length - 1..=at].windows(2).any(|pair| pair[1].pitch_from(&pair[0]) > LOOSE_PITCH);
            let is_new_header = (is_loose || at > length)
                && row.is_header_of(rows.get(at + 1))
                && rows[length - 1].has_amounts();
            let is_misfit = if is_loose { !fits } else { crosses && at > length && split_rows > 2 };
            if is_new_header || (is_misfit && !mostly_fits(&spans)) {
                break;
            }
            // A header may span the columns of the rows under it.
            if row.phrases.len() > fullest {
                fullest = row.phrases.len();
                columns = Columns::default();
            }
            columns.add(&row.phrases);
            (length, split_rows, labels) = (at + 1, split_rows + 1, 0);
            continue;
        }
        let (phrase, span) = (&row.phrases[0], &spans[0]);
        let width = columns.0[columns.0.len() - 1].1 - columns.0[0].0;
        labels += usize::from(span.start == 0);
        let is_running_text = span.start == 0 && span.len() > 1 && phrase.right - phrase.left > 0.6 * width;
        if is_running_text || labels > MAX_LABEL_LINES || at - length > MAX_WRAPPED_LINES {
            break;
        }
        let is_wrapped = span.start > 0 || row.words[0].text.starts_with(char::is_lowercase);
        if at == length && span.len() == 1 && pitch < 1.5 && is_wrapped {
            length = at + 1;
        }
    }
    length
}

fn mostly_fits(spans: &[std::ops::Range<usize>]) -> bool {
    let mut single_columns: Vec<_> = spans.iter().filter(|span| span.len() == 1).collect();
    single_columns.dedup();
    spans.len() > 3 && 4 * single_columns.len() >= 3 * spans.len()
}

fn has_line_numbers(rows: &[Row]) -> bool {
    let number = |row: &Row| row.words[0].text.parse::<u16>().ok().map(u32::from);
    rows.windows(2).all(|pair| number(&pair[0]).is_some_and(|above| number(&pair[1]) == Some(above + 1)))
}

fn is_table(rows: &[Row], columns: &Columns) -> bool {
    let split: Vec<_> = rows.iter().filter(|row| row.is_split()).collect();
    if split.len() < 2 || !(2..=MAX_COLUMNS).contains(&columns.0.len()) {
        return false;
    }
    let mut by_column = vec![Vec::new(); columns.0.len() + 1];
    let mut total = 0;
    for row in &split {
        total += row.phrases.len();
        for phrase in row.phrases.iter().filter(|phrase| columns.of_phrase(phrase).len() == 1) {
            by_column[columns.of_phrase(phrase).start].push(phrase);
        }
    }
    let tolerance = 0.3 * rows[0].main.size;
    let aligned: Vec<_> = by_column.iter().map(|phrases| aligned_count(phrases, tolerance)).collect();
    let aligned_columns = aligned.iter().filter(|count| **count > 0).count();
    let aligned: usize = aligned.iter().sum();
    let numbers = split.iter().flat_map(|row| &row.phrases).filter(|phrase| phrase.is_number).count();
    let words = || rows.iter().flat_map(|row| &row.words);
    let line_numbers = usize::from(has_line_numbers(rows));
    let is_listing =
        rows.iter().flat_map(|row| &row.words[line_numbers..]).all(|word| word.face.is_monospaced)
            && 5 * numbers.saturating_sub(line_numbers * split.len()) < total;
    let is_formula = 3 * words().filter(|word| word.face.is_math).count() > words().count();
    let is_large_enough =
        split.len() >= 3 || (aligned_columns >= 3 || numbers >= 2) && 4 * aligned >= 3 * total;
    aligned_columns >= 2 && 5 * aligned >= 3 * total && is_large_enough && !is_listing && !is_formula
}

/// How many of a column's phrases share their left edge, their right edge or their middle with another.
fn aligned_count(phrases: &[&Phrase], tolerance: f64) -> usize {
    let edges: [fn(&Phrase) -> f64; 3] =
        [|phrase| phrase.left, |phrase| phrase.right, |phrase| phrase.left.midpoint(phrase.right)];
    let mut is_aligned = vec![false; phrases.len()];
    for edge in edges {
        let mut order: Vec<_> = (0..phrases.len()).collect();
        order.sort_by(|a, b| edge(phrases[*a]).total_cmp(&edge(phrases[*b])));
        for pair in
            order.windows(2).filter(|pair| edge(phrases[pair[1]]) - edge(phrases[pair[0]]) < tolerance)
        {
            is_aligned[pair[0]] = true;
            is_aligned[pair[1]] = true;
        }
    }
    is_aligned.into_iter().filter(|is_aligned| *is_aligned).count()
}

fn table_lines(rows: &[Row], columns: &Columns, rules: &Rules) -> Vec<TableLine> {
    let line = |(at, row): (usize, &Row)| {
        let mut parts = Vec::<(std::ops::Range<usize>, Vec<Word>)>::new();
        for phrase in row.phrases.iter().flat_map(|phrase| at_gutters(&row.words, phrase, columns)) {
            let (span, words) = (columns.of_phrase(&phrase), &row.words[phrase.words]);
            match parts.last_mut().filter(|(last, _)| last.end > span.start) {
                Some((last, earlier)) => {
                    last.end = last.end.max(span.end);
                    earlier.extend_from_slice(words);
                }
                None => parts.push((span, words.to_vec())),
            }
        }
        let has_rule_above = at.checked_sub(1).is_some_and(|above| {
            // An underline is closer to its baseline than a border is.
            let from = rows[above].main.baseline + 0.2 * row.main.size;
            let to = row.main.baseline - 0.5 * row.main.size;
            let middle = row.phrases[0].left.midpoint(row.phrases[0].right);
            [&rules.level, &rules.shade_edges].iter().any(|rules| separates(rules, from, to, middle))
        });
        TableLine { parts, has_rule_above }
    };
    rows.iter().enumerate().map(line).collect()
}

/// A phrase that spans columns is cut where a gap that is wider than a space lies between two of them. A space
/// is enough if all its parts then end where their columns do, as crowded names over numbers do.
fn at_gutters(row: &[Word], phrase: &Phrase, columns: &Columns) -> Vec<Phrase> {
    if columns.of_phrase(phrase).len() == 1 {
        return vec![phrase.clone()];
    }
    let parts = cut_at_gaps(row, phrase, columns, |_, _| 0.15);
    let is_flush = |part: &Phrase| match columns.0[columns.covered(part.left, part.right)] {
        [(_, right)] => (right - part.right).abs() < 0.15 * row[part.words.start].spot.size,
        _ => false,
    };
    if !row[phrase.words.start].face.is_monospaced && parts.iter().all(is_flush) {
        return parts;
    }
    cut_at_gaps(row, phrase, columns, |before, word| match () {
        () if before.spot.letters + word.spot.letters == 0 => 0.15,
        () if word.face.is_monospaced => 0.8,
        () => 0.4,
    })
}

/// Cuts between two words that are in different columns, and more than `least` apart.
fn cut_at_gaps(
    row: &[Word],
    phrase: &Phrase,
    columns: &Columns,
    least: fn(&Word, &Word) -> f64,
) -> Vec<Phrase> {
    let span = |word: &Word| columns.covered(word.spot.bounds.x0, word.spot.bounds.x1);
    let is_cut = |before: &Word, word: &Word| {
        let (left, right) = (span(before), span(word));
        before.gap_to(word) > least(before, word)
            && left.end <= right.start
            && !left.is_empty()
            && !right.is_empty()
    };
    let mut start = phrase.words.start;
    let parts = row[phrase.words.clone()].chunk_by(|before, word| !is_cut(before, word)).map(|words| {
        start += words.len();
        Phrase::new(row, start - words.len()..start)
    });
    parts.collect()
}
