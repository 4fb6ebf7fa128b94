//! Telling a slip in a page's name from the name of another page.
//!
//! Two names that are one letter apart become equal when a letter is dropped from one or both. So each name is
//! filed under all that it becomes, and a lookup compares no more than the names that it meets there.

use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

use crate::index::Snapshot;
use crate::path::{self, comparable};

/// Shorter words that are one letter apart are mostly different words, as `Apps` and `Maps` are.
const MIN_WORD_LETTERS: usize = 5;
/// A name of one word has no other to show that it is meant for the same thing, as `Slack` and `Snack` are not.
const MIN_NAME_LETTERS: usize = 8;
const MAX_NAME_BYTES: usize = 200;
const MAX_COMPARISONS: usize = 64;

/// The file names and aliases of a wiki's pages.
pub(super) struct Spellings<'s> {
    /// Each name, and its page's path.
    names: Vec<(&'s str, &'s str)>,
    by_variant: HashMap<u64, Vec<usize>>,
}

impl<'s> Spellings<'s> {
    pub fn of(snapshot: &'s Snapshot) -> Self {
        let mut names = Vec::new();
        for page in &snapshot.pages {
            names.push((path::file_name(path::route(&page.path)), page.path.as_str()));
            names.extend(page.aliases.iter().map(|alias| (alias.as_str(), page.path.as_str())));
        }
        let mut by_variant = HashMap::<_, Vec<_>>::default();
        for (at, (name, _)) in names.iter().enumerate() {
            for variant in variants(&words(name)) {
                by_variant.entry(variant).or_default().push(at);
            }
        }
        Spellings { names, by_variant }
    }

    /// The path of a page other than `from` whose name `typed` may be a slip for.
    pub fn meant_by(&self, typed: &str, from: &str) -> Option<&'s str> {
        let typed = words(typed);
        let variants = variants(&typed);
        let met = variants.iter().filter_map(|variant| self.by_variant.get(variant)).flatten();
        met.take(MAX_COMPARISONS)
            .map(|&at| self.names[at])
            .find(|(name, page)| *page != from && is_slip(&typed, &words(name)))
            .map(|(_, page)| page)
    }
}

/// In lower case, and without accents.
fn words(name: &str) -> Vec<String> {
    let is_accent = |c: &char| ('\u{300}'..='\u{36f}').contains(c);
    let plain: String = comparable(name).nfd().filter(|c| !is_accent(c)).collect();
    plain.split([' ', '-', '_']).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Hashes of the joined words, and of what is left of them without each letter.
fn variants(words: &[String]) -> Vec<u64> {
    let joined = words.concat();
    if joined.is_empty() || joined.len() > MAX_NAME_BYTES {
        return Vec::new();
    }
    let letters = joined.char_indices().filter(|(_, c)| c.is_lowercase());
    let shortened = letters.map(|(at, c)| [&joined[..at], &joined[at + c.len_utf8()..]].concat());
    [joined.clone()].into_iter().chain(shortened).map(|variant| xxh3_64(variant.as_bytes())).collect()
}

/// Names with other digits, or in a script whose every character is a word, are other names.
fn is_slip(typed: &[String], name: &[String]) -> bool {
    if typed.concat() == name.concat() {
        return typed.concat().contains(char::is_alphabetic);
    }
    let differing: Vec<_> = typed.iter().zip(name).filter(|(typed, name)| typed != name).collect();
    let [(typed_word, word)] = differing[..] else { return false };
    typed.len() == name.len()
        && typed_word.chars().chain(word.chars()).all(char::is_lowercase)
        && typed_word.chars().next() == word.chars().next()
        && typed_word.chars().count().max(word.chars().count()) >= MIN_WORD_LETTERS
        && typed.concat().chars().count().max(name.concat().chars().count()) >= MIN_NAME_LETTERS
        && strsim::osa_distance(typed_word, word) == 1
}
