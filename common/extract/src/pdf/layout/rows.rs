//! Which lines of a table belong to one row, where no border says so.

use std::ops::Range;

use super::columns::is_number;
use super::words::{Word, main_spot};

/// A header that is wrapped over more lines is taken for rows.
const MAX_HEADER_LINES: usize = 6;

/// What one line of a table has in each column.
pub struct TableLine {
    pub parts: Vec<(Range<usize>, Vec<Word>)>,
    pub has_rule_above: bool,
}

impl TableLine {
    fn baseline_and_size(&self) -> (f64, f64) {
        let main = main_spot(&self.parts[0].1);
        (main.baseline, main.size)
    }

    pub fn first_column(&self) -> Option<&[Word]> {
        self.parts.first().filter(|(columns, _)| columns.start == 0).map(|(_, words)| &words[..])
    }

    fn numbers(&self) -> impl Iterator<Item = usize> + '_ {
        self.parts.iter().filter(|(_, words)| is_number(words)).map(|(columns, _)| columns.start)
    }

    fn has_amounts(&self) -> bool {
        self.numbers().any(|column| column > 0)
    }

    fn spans(&self) -> bool {
        self.parts.iter().any(|(columns, _)| columns.len() > 1)
    }
}

fn starts_in_mid_sentence(words: &[Word]) -> bool {
    words[0].text.starts_with(|c: char| c.is_lowercase() || c == '(' || c == '&')
}

/// The lines of each row, where a row starts after a blank line, with a first cell and another.
pub fn at_blank_lines(lines: &[TableLine]) -> Vec<Range<usize>> {
    let starts_row = |above: &TableLine, line: &TableLine| {
        let (baseline, size) = line.baseline_and_size();
        baseline - above.baseline_and_size().0 > 2.0 * size
            && line.first_column().is_some()
            && line.parts.len() > 1
    };
    let mut end = 0;
    let rows = lines.chunk_by(|above, line| !starts_row(above, line)).map(|row| {
        end += row.len();
        end - row.len()..end
    });
    rows.collect()
}

/// The lines of each row. `has_header` is false for a part of a table.
pub fn group(lines: &[TableLine], has_header: bool) -> Vec<Range<usize>> {
    let pitch = |at: usize| {
        let ((above, _), (below, size)) = (lines[at - 1].baseline_and_size(), lines[at].baseline_and_size());
        (below - above) / size
    };
    // The usual distance from one row to the next, taken where a line has cells of its own in several columns.
    let is_full = |at: &usize| lines[*at].first_column().is_some() && lines[*at].parts.len() > 1;
    let mut pitches: Vec<_> = (1..lines.len()).filter(is_full).map(pitch).collect();
    pitches.sort_by(f64::total_cmp);
    let row_pitch = pitches.get(pitches.len() * 3 / 4).copied().unwrap_or(0.0);
    let rules = lines.iter().skip(1).filter(|line| line.has_rule_above).count();
    let is_ruled = rules >= 3 && 4 * rules >= lines.len();
    let header_end = lines.iter().position(|line| line.has_amounts() && line.first_column().is_some());
    let header_end = header_end.filter(|end| has_header && *end <= MAX_HEADER_LINES && 2 * end < lines.len());

    let mut rows = Vec::<Range<usize>>::new();
    for (at, line) in lines.iter().enumerate() {
        let continues = |row: &Range<usize>| {
            let (above, pitch) = (&lines[row.clone()], pitch(at));
            let recent = &above[above.len().saturating_sub(20)..];
            let repeats_number = line
                .numbers()
                .any(|column| recent.iter().any(|above| above.numbers().any(|other| other == column)));
            let spans_differ = line.parts.iter().any(|(columns, _)| {
                let mut parts = recent.iter().flat_map(|above| &above.parts);
                parts.any(|(other, _)| {
                    other != columns && other.start < columns.end && columns.start < other.end
                })
            });
            if line.has_rule_above || repeats_number || spans_differ || pitch > 1.75 {
                return false;
            }
            let has_label = recent.iter().any(|above| above.first_column().is_some());
            let is_label_only = recent.iter().all(|above| above.parts.len() == 1) && has_label;
            if let Some(end) = header_end.filter(|end| row.start < *end) {
                let is_section = line.parts.len() == 1 && line.first_column().is_some() && has_label;
                let is_data =
                    has_label && line.first_column().is_some_and(|label| !starts_in_mid_sentence(label));
                if at < end && pitch < 1.4 && !is_section && !is_label_only && !(is_data && end > 3) {
                    return true;
                }
            }
            // A row of data may stand close under the header.
            if is_full(&at) && line.has_amounts() && is_full(&(at - 1)) && pitch >= 0.85 && row.start == 0 {
                return false;
            }
            if pitch < 0.85 || (pitch < 1.45 && (pitch < row_pitch - 0.25 || (is_ruled && !is_full(&at)))) {
                return true;
            }
            match line.first_column() {
                None => !line.has_amounts() || (is_label_only && pitch < 1.3),
                Some(label) if line.parts.len() == 1 => starts_in_mid_sentence(label) && !line.spans(),
                Some(label) => is_label_only && starts_in_mid_sentence(label),
            }
        };
        match rows.last_mut().filter(|row| continues(row)) {
            Some(row) => row.end = at + 1,
            None => rows.push(at..at + 1),
        }
    }
    rows
}
