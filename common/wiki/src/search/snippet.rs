//! Finding the stretch of a text that best shows why it matched.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Range;

use common::text::one_line;

use super::query::{Query, Role};
use crate::analysis::{Analyzer, Kind, split};

const SUMMARY_BYTES: usize = 280;

pub struct Highlighter {
    pub(super) analyzer: Analyzer,
    /// Each term of the query, and what it is worth.
    terms: Vec<(String, f32)>,
    /// Which of them each piece was, since the hits repeat their words and stemming is slow.
    known: RefCell<foldhash::HashMap<String, Option<usize>>>,
}

impl Highlighter {
    pub(super) fn new(query: &Query) -> Highlighter {
        let mut terms: Vec<(String, f32)> = Vec::new();
        for clause in &query.clauses {
            for (sequence, weight) in &clause.variants {
                let worth = clause.importance() * weight / sequence.len() as f32;
                let worth = if clause.role == Role::Supporting { worth / 4.0 } else { worth };
                for term in sequence {
                    match terms.iter_mut().find(|(known, _)| known == term) {
                        Some((_, total)) => *total += worth,
                        None => terms.push((term.clone(), worth)),
                    }
                }
            }
        }
        Highlighter { analyzer: query.analyzer, terms, known: RefCell::default() }
    }

    /// The match that a [`summary`] of `text` should show, with room left for some words around it.
    pub fn focus(&self, text: &str) -> Range<usize> {
        self.densest(text, SUMMARY_BYTES * 3 / 4)
    }

    /// The span of at most `width` bytes whose distinct terms are worth most. Empty if nothing matches.
    pub fn densest(&self, text: &str, width: usize) -> Range<usize> {
        let found = self.matches(text);
        let (mut best, mut best_worth) = (0..0, 0.0);
        let mut seen = Vec::new();
        for (at, (first, _)) in found.iter().enumerate() {
            let (mut end, mut worth) = (first.end, 0.0);
            seen.clear();
            for (span, term) in
                found[at..].iter().take_while(|(span, _)| span.end <= first.end.max(first.start + width))
            {
                if !seen.contains(term) {
                    seen.push(*term);
                    (end, worth) = (end.max(span.end), worth + self.terms[*term].1);
                }
            }
            // Between equals, the one whose words stand closer wins.
            worth *= 1.0 - 0.05 * (end - first.start) as f32 / width as f32;
            if worth > best_worth {
                (best, best_worth) = (first.start..end, worth);
            }
        }
        best
    }

    /// What the distinct terms of the query in `text` are worth together.
    pub fn worth(&self, text: &str) -> f32 {
        let found: BTreeSet<_> = self.matches(text).into_iter().map(|(_, term)| term).collect();
        found.into_iter().map(|term| self.terms[term].1).sum()
    }

    /// Each match in `text`, in order, with the place of its term.
    fn matches(&self, text: &str) -> Vec<(Range<usize>, usize)> {
        let mut found: Vec<(Range<usize>, usize)> = Vec::new();
        let mut known = self.known.borrow_mut();
        split(text, |kind, span| {
            let piece = &text[span.clone()];
            if !self.may_match(piece) {
                return;
            }
            let term = known.get(piece).copied().filter(|_| kind == Kind::Word).unwrap_or_else(|| {
                let term = self.analyzer.term(kind, piece);
                let place = self.terms.iter().position(|(own, _)| *own == term);
                known.extend((kind == Kind::Word).then(|| (piece.to_owned(), place)));
                place
            });
            found.extend(term.map(|term| (span, term)));
        });
        found.sort_by_key(|(span, _)| span.start);
        found
    }

    /// Spares most words the stemmer, which leaves the first two letters alone.
    fn may_match(&self, piece: &str) -> bool {
        let start = &piece.as_bytes()[..piece.len().min(2)];
        let starts_alike = |term: &str| term.bytes().zip(start).all(|(a, b)| a == b.to_ascii_lowercase());
        !start.is_ascii() || self.terms.iter().any(|(term, _)| starts_alike(term))
    }
}

/// About `width` bytes of `text` around `focus`, cut between words where there are any.
pub fn window(text: &str, focus: Range<usize>, width: usize) -> Range<usize> {
    let spare = width.saturating_sub(focus.len());
    // The text after a match says more than the text before it.
    let lead = if focus.start <= spare / 2 {
        focus.start
    } else {
        (spare / 3).max(spare.saturating_sub(text.len() - focus.end))
    };
    let mut start = text.ceil_char_boundary(focus.start.saturating_sub(lead));
    let mut end = text.floor_char_boundary(start + width).max(start);
    if start > 0 {
        start += text[start..focus.start].find([' ', '\n']).filter(|&gap| gap < 40).map_or(0, |gap| gap + 1);
    }
    if end < text.len() && end > focus.end {
        end = text[focus.end..end]
            .rfind([' ', '\n'])
            .map(|gap| focus.end + gap)
            .filter(|gap| end - gap < 40)
            .unwrap_or(end);
    }
    start..end
}

/// [`window`], with an ellipsis at each cut.
pub fn excerpt(text: &str, focus: Range<usize>, width: usize) -> String {
    let span = window(text, focus, width);
    let mark = |cut: bool| if cut { "…" } else { "" };
    format!("{}{}{}", mark(span.start > 0), &text[span.clone()], mark(span.end < text.len()))
}

/// [`excerpt`], on one line.
pub fn summary(text: &str, focus: Range<usize>) -> String {
    one_line(&excerpt(text, focus, SUMMARY_BYTES))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..Default::default() })]

        #[test]
        fn fault_13_a_window_holds_its_focus_and_splits_no_character(
            before in "[aé→語🦀İ \n]{0,60}", after in "[aé→語🦀İ \n]{0,60}", width in 6..80usize,
        ) {
            let text = format!("{before}needle{after}");
            let span = window(&text, before.len()..before.len() + 6, width);
            prop_assert!(span.len() <= width && text[span].contains("needle"));
        }
    }
}
