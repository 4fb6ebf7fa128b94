//! Every number that shapes a ranking. `docs/performance.md` says how they were chosen.

use crate::index::Field;

/// BM25's `k1`.
const SATURATION: f32 = 1.2;
/// However long the text, a match in it counts at least this much.
const LEAST_FREQUENCY: f32 = 0.5;

/// What a match in `field` counts for, and BM25's `b` for the field.
pub fn of_field(field: Field) -> (f32, f32) {
    match field {
        Field::Title => (2.5, 0.5),
        Field::Labels | Field::Headings => (1.5, 0.5),
        Field::Extra => (0.5, 0.5),
        _ => (1.0, 0.7),
    }
}

/// For a title and a query that cover each other.
pub const TITLE_OVERLAP: f32 = 0.6;

/// The best passage's share of a page's score. The whole page has the rest.
pub const PASSAGE_SHARE: f32 = 0.45;
/// BM25's `b` for passages.
pub const PASSAGE_DILUTION: f32 = 0.45;
/// Added to the frequency, for a match in the passage's own heading.
pub const IN_HEADING: f32 = 1.5;
/// For a word right next to another word of the query.
pub const NEARNESS: f32 = 0.3;
/// For a passage that has all of the query.
pub const COVERAGE: f32 = 0.4;

// Clauses, where a plain word is 1.

pub const STOP_WORD: f32 = 0.3;
/// Added when the query has a word again.
pub const REPEAT: f32 = 0.3;
/// A quoted phrase, on top of its words.
pub const PHRASE: f32 = 1.5;
/// An identifier, on top of its words: once for those words in a row, and once more for its exact punctuation.
pub const IDENTIFIER: f32 = 0.5;
/// The same, for words that are only joined by hyphens.
pub const HYPHENATED: f32 = 0.1;
/// A lone character of a longer run of Chinese or Japanese, and the bare word of `C++`.
pub const FRAGMENT: f32 = 0.3;

// Variants, where the word as typed is 1.

/// `flat map`, for `flatMap`.
pub const HUMPS: f32 = 0.5;
pub const SYNONYM: f32 = 0.8;
pub const NEAR_MATCH: f32 = 0.7;
/// What an opt-in of `wikilexical` adds.
pub const EXPANSION: f32 = 0.3;

// Meaning.

/// Closeness's share of a fused score. The words have the rest.
pub const MEANING_SHARE: f32 = 0.6;
/// A page that shares no word with the query must be this close to be found.
pub const LEAST_CLOSENESS: f32 = 0.2;
/// The closest page counts in full only from here on.
pub const FULL_CLOSENESS: f32 = 0.4;
/// What a logit of the cross-encoder adds, where the best hit has 1.
pub const LOGIT: f32 = 0.05;
/// The same without `embedding`, where scores lie further apart and know less.
pub const LOGIT_BESIDE_WORDS: f32 = 0.1;

/// BM25's diminishing return on frequency: 1 for one plain occurrence.
pub fn saturated(frequency: f32) -> f32 {
    frequency * (SATURATION + 1.0) / (frequency + SATURATION)
}

/// What `count` matches are worth in a text of `length`.
pub fn diluted(count: f32, length: f32, average: f32, strength: f32) -> f32 {
    (count / (1.0 - strength + strength * length / average)).max(LEAST_FREQUENCY)
}
