//! Whether two short texts are on one subject.

use std::collections::HashSet;

use super::lines::Line;

/// A text with a smaller share of its words in another is on something else.
const UNRELATED_SHARE: f64 = 0.25;
/// From here on, scripts such as Chinese put no spaces between words, so each character counts as one.
const FIRST_UNSPACED: char = '\u{2e80}';

pub struct Words(HashSet<String>);

impl Words {
    pub fn of<'l, 't: 'l>(lines: impl IntoIterator<Item = &'l Line<'t>>) -> Words {
        let runs = lines.into_iter().flat_map(|line| line.text.split(|c: char| !c.is_alphanumeric()));
        Words(
            runs.flat_map(|run| run.split_inclusive(|c| c >= FIRST_UNSPACED))
                .map(str::to_lowercase)
                .collect(),
        )
    }

    pub fn count_in(&self, other: &Words) -> usize {
        self.0.iter().filter(|word| other.0.contains(*word)).count()
    }

    pub fn is_mostly_in(&self, other: &Words) -> bool {
        2 * self.count_in(other) >= self.0.len().max(1)
    }

    pub fn is_related_to(&self, other: &Words) -> bool {
        self.count_in(other) as f64 >= UNRELATED_SHARE * self.0.len().max(1) as f64
    }
}
