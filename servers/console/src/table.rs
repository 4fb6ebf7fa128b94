//! A table that fits the terminal: in columns if it can, and else a row after another.

use common::console::style::Ink;
use common::paging::fair_share;
use pulldown_cmark::Alignment;

use crate::line::Line;

const GAP: usize = 2;
/// A column that must wrap is of no use when it is narrower.
const MIN_WRAPPED: usize = 12;

/// The first of `rows` is the head.
pub fn draw(rows: &[Vec<Line>], alignments: &[Alignment], width: usize) -> Vec<Line> {
    let widest =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(Line::width).max().unwrap_or(0);
    let natural: Vec<_> = (0..alignments.len()).map(widest).collect();
    let room = width.saturating_sub(GAP * natural.len().saturating_sub(1));
    let share =
        if natural.iter().sum::<usize>() <= room { usize::MAX } else { fair_share(natural.clone(), room) };
    if share < MIN_WRAPPED {
        return stacked(rows, width);
    }
    let widths: Vec<_> = natural.iter().map(|own| share.min(*own)).collect();
    let mut lines = Vec::new();
    for (at, row) in rows.iter().enumerate() {
        let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, width)| cell.wrapped(*width)).collect();
        for level in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
            let (mut line, mut start) = (Line::default(), 0);
            for ((cell, width), alignment) in cells.iter().zip(&widths).zip(alignments) {
                if let Some(part) = cell.get(level).filter(|part| !part.is_empty()) {
                    let spare = width.saturating_sub(part.width());
                    let indent = match alignment {
                        Alignment::Right => spare,
                        Alignment::Center => spare / 2,
                        _ => 0,
                    };
                    let gap = " ".repeat((start + indent).saturating_sub(line.width()));
                    line = line.and(Ink::Plain, gap).join(part);
                }
                start += width + GAP;
            }
            lines.push(line);
        }
        if at == 0 {
            let rules: Vec<_> = widths.iter().map(|width| "─".repeat(*width)).collect();
            lines.push(Line::of(Ink::Dim, rules.join(&" ".repeat(GAP))));
        }
    }
    lines
}

fn stacked(rows: &[Vec<Line>], width: usize) -> Vec<Line> {
    let Some((head, body)) = rows.split_first() else { return Vec::new() };
    let record = |row: &Vec<Line>| {
        let filled = head.iter().zip(row).filter(|(_, cell)| !cell.is_empty());
        filled
            .flat_map(|(name, cell)| name.clone().and(Ink::Plain, ": ").join(cell).wrapped(width))
            .collect::<Vec<_>>()
    };
    body.iter().map(record).collect::<Vec<_>>().join(&Line::default())
}
