//! What can be told of a text from its words alone, to hold a model's proposal against the memories.

use std::collections::BTreeSet;

/// Of a word, so that its endings do not count.
const STEM_CHARS: usize = 5;
const FILLERS: &str =
    "a an and are as at be by for has have in is it its of on s that the their to was were with";
/// `t` ends "don't".
const NEGATIONS: &str =
    "not no never none nor without cannot t não nunca sem nicht nie kein keine ne pas jamais sans 不 没";

pub struct Wording {
    pub words: BTreeSet<String>,
    /// Those of `words` that have a digit or a capital letter.
    pub particulars: BTreeSet<String>,
    pub is_negated: bool,
}

/// The part of `words` that `others` has too.
pub fn share(words: &BTreeSet<String>, others: &BTreeSet<String>) -> f64 {
    words.intersection(others).count() as f64 / words.len().max(1) as f64
}

impl Wording {
    pub fn of(text: &str) -> Wording {
        let mut own = Wording { words: BTreeSet::new(), particulars: BTreeSet::new(), is_negated: false };
        let words = text.split(|c: char| !c.is_alphanumeric()).flat_map(|word| match word {
            // These scripts put no spaces between words.
            _ if word.chars().any(|c| c >= '\u{e00}') => word.chars().map(String::from).collect(),
            _ => vec![word.to_owned()],
        });
        for word in words.filter(|word| !word.is_empty()) {
            let (lower, is_number) = (word.to_lowercase(), word.contains(char::is_numeric));
            let is_among = |list: &str| list.split(' ').any(|listed| listed == lower);
            if is_among(NEGATIONS) {
                own.is_negated = true;
            } else if !is_among(FILLERS) {
                let stem = if is_number {
                    &lower
                } else {
                    common::text::prefix_chars(lower.trim_end_matches('s'), STEM_CHARS)
                };
                own.particulars.extend((is_number || lower != word).then(|| stem.to_owned()));
                own.words.insert(stem.to_owned());
            }
        }
        own
    }

    /// Whether `other` has half of its words. One name in common is not enough.
    pub fn is_like(&self, other: &Wording) -> bool {
        share(&self.words, &other.words) >= 0.5
            && self.words.intersection(&other.words).count() >= self.words.len().min(2)
    }
}
