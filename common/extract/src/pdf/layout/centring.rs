//! Which columns each head of a group stands over, when only its being centred says so.

use std::ops::Range;

/// How many columns a head can gain on each side.
const MAX_REACH: usize = 12;
/// How far a head may be from the middle of its group, in columns. One column more moves the middle by a half.
const MAX_OFFSET: f64 = 0.3;

pub struct Head {
    pub middle: f64,
    /// The columns that its text touches, and those that it could head.
    pub least: Range<usize>,
    pub most: Range<usize>,
}

#[derive(Clone)]
struct Choice {
    spans: Vec<Range<usize>>,
    score: f64,
}

/// The columns of each head, if all can be centred over groups that follow each other without a gap. Wide and
/// even groups are preferred. `columns` are stretches across, from the left.
pub fn spans(heads: &[Head], columns: &[(f64, f64)]) -> Option<Vec<Range<usize>>> {
    let by_score = |a: &&Choice, b: &&Choice| a.score.total_cmp(&b.score);
    let mut choices = vec![Choice { spans: Vec::new(), score: 0.0 }];
    for Head { middle, least, most } in heads {
        let mut longer = Vec::new();
        for start in most.start.max(least.start.saturating_sub(MAX_REACH))..=least.start {
            let ends_here = |choice: &&Choice| choice.spans.last().is_none_or(|last| last.end == start);
            let Some(before) = choices.iter().filter(ends_here).max_by(by_score) else { continue };
            for end in least.end..=most.end.min(least.end + MAX_REACH) {
                let (left, right, count) = (columns[start].0, columns[end - 1].1, (end - start) as f64);
                let offset = (middle - left.midpoint(right)).abs() * count / (right - left);
                if offset <= MAX_OFFSET {
                    let mut choice = before.clone();
                    choice.spans.push(start..end);
                    choice.score += count.ln() - offset;
                    longer.push(choice);
                }
            }
        }
        choices = longer;
    }
    choices.iter().max_by(by_score).map(|best| best.spans.clone())
}
