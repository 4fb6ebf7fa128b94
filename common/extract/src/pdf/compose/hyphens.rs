//! Whether a hyphen at the end of a line only breaks a word. The document's other words are the dictionary.

use std::hash::{BuildHasher, Hasher};

use foldhash::HashSet;
use foldhash::fast::FixedState;

use crate::pdf::layout::Line;

#[derive(Debug, PartialEq)]
pub enum Hyphen {
    /// As in `exam-ple`.
    BreaksWord,
    /// As in `well-known`.
    JoinsWords,
    Unknown,
}

#[derive(Default)]
pub struct Vocabulary {
    /// The hashes of the words, and of the pairs with a hyphen, that stand whole on a line.
    words: HashSet<u64>,
    /// More of the document's hyphens are known to break a word than to join two.
    is_hyphenated: bool,
}

fn hash(parts: &[&str]) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    for c in parts.iter().flat_map(|part| part.chars()).flat_map(char::to_lowercase) {
        hasher.write_u32(c.into());
    }
    hasher.finish()
}

/// The letters before the hyphen that ends `text`.
pub fn broken_start(text: &str) -> Option<&str> {
    let before = text.strip_suffix(['-', '‐'])?;
    Some(&before[before.trim_end_matches(char::is_alphabetic).len()..]).filter(|letters| !letters.is_empty())
}

pub fn first_letters(text: &str) -> &str {
    &text[..text.len() - text.trim_start_matches(char::is_alphabetic).len()]
}

impl Vocabulary {
    pub fn new<'l, Lines: Iterator<Item = &'l Line>>(lines: impl Fn() -> Lines) -> Vocabulary {
        let mut vocabulary = Vocabulary::default();
        if !lines().any(|line| line.runs.last().is_some_and(|run| broken_start(&run.text).is_some())) {
            return vocabulary;
        }
        let mut breaks = Vec::new();
        let mut open = None;
        for text in lines().map(Line::text) {
            let mut whole = &text[..];
            if let Some(start) = open.take() {
                breaks.push((start, first_letters(whole).to_owned()));
                whole = &whole[first_letters(whole).len()..];
            }
            if let Some(start) = broken_start(whole) {
                open = Some(start.to_owned());
                whole = whole.trim_end_matches(['-', '‐']).trim_end_matches(char::is_alphabetic);
            }
            for compound in
                whole.split(|c: char| !c.is_alphabetic() && c != '-').filter(|word| !word.is_empty())
            {
                let mut before = None;
                for word in compound.split('-') {
                    vocabulary.words.insert(hash(&[word]));
                    vocabulary.words.extend(before.replace(word).map(|before| hash(&[before, "-", word])));
                }
            }
        }
        let count = |parts: fn(&str, &str) -> u64| {
            breaks
                .iter()
                .filter(|(start, end)| !end.is_empty() && vocabulary.words.contains(&parts(start, end)))
                .count()
        };
        let is_hyphenated =
            count(|start, end| hash(&[start, end])) > count(|start, end| hash(&[start, "-", end]));
        Vocabulary { is_hyphenated, ..vocabulary }
    }

    pub fn judge(&self, start: &str, end: &str, is_code: bool) -> Hyphen {
        let has = |parts: &[&str]| self.words.contains(&hash(parts));
        let is_word = |part: &str| part.chars().count() > 3 && has(&[part]);
        match () {
            () if end.is_empty() || has(&[start, "-", end]) => Hyphen::JoinsWords,
            () if has(&[start, end]) => Hyphen::BreaksWord,
            // Typesetters break code only at its hyphens, as in `--dry-run`.
            () if is_code => Hyphen::JoinsWords,
            () if end.starts_with(char::is_uppercase) != start.ends_with(char::is_uppercase) => {
                Hyphen::JoinsWords
            }
            () if is_word(start) && is_word(end) => Hyphen::JoinsWords,
            () if self.is_hyphenated => Hyphen::BreaksWord,
            () => Hyphen::Unknown,
        }
    }
}
