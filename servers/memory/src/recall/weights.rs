//! The weights of ranking.

// BM25. Memories are short, so length matters little.
pub const SATURATION: f32 = 0.9;
pub const LENGTH: f32 = 0.4;
/// As if the store had so many more passages, so that a word of a small store counts as rare.
pub const UNSEEN_PASSAGES: f32 = 50.0;

// The weight of a query's term, against a plain word.
pub const COMMON_WORD: f32 = 0.4;
/// A name that no memory has. It shows that the query is about something else.
pub const UNKNOWN_NAME: f32 = 1.5;
pub const UNKNOWN_POWER: f32 = 0.7;
/// A part of an identifier, a whole compound, or a word of a date.
pub const PIECE: f32 = 0.5;
pub const GLYPH: f32 = 0.3;
/// A word that starts with the query's, or the other way round.
pub const RELATIVE: f32 = 0.5;
/// Two words in the query's order, in rare words.
pub const PHRASE: f32 = 0.1;
pub const DATE: f32 = 1.5;

/// People tell of things some days later.
pub const DAYS_AFTER: i64 = 7;
pub const AFTER_DATE: f32 = 0.6;

// What a passage gets of its neighbours' matches.
pub const NEIGHBOUR: f32 = 0.4;
/// The one before it asks a question.
pub const ANSWER: f32 = 0.8;
pub const SITTING: f32 = 0.2;
pub const NEAR: usize = 2;
pub const FAR: usize = 8;
/// A longer pause ends a sitting.
pub const PAUSE_MINUTES: i64 = 30;
pub const LINKED: f32 = 0.5;

// One shared word is more likely chance in a long passage.
pub const SHORT_WORDS: f32 = 12.0;
pub const LONG_WORDS: f32 = 28.0;
pub const CHANCE: f32 = 0.5;

// Meaning.
/// The most that closeness adds to a rank, as a share of the query's weight.
pub const MEANING: f32 = 0.3;
/// The closeness of texts that have nothing to do with each other.
pub const UNRELATED: f32 = 0.12;
/// The closeness of texts that say the same.
pub const SURE: f32 = 0.8;
/// What a logit of the cross-encoder adds, where the best hit has 1.
pub const LOGIT: f32 = 0.03;
/// The closest passage must lead by this much to count in full.
pub const LEAST_LEAD: f32 = 0.2;
/// What is left of `MEANING` for a passage that lacks an identifier which another has.
pub const OTHER_IDENTIFIER: f32 = 0.2;

// Factors.
/// The passage opens with a word of the query, as one about a person or a thing does.
pub const SUBJECT: f32 = 1.5;
/// The query asks when, and the passage names a time.
pub const TELLS_TIME: f32 = 1.4;
/// The query has an identifier, and only other passages have it.
pub const WITHOUT_IDENTIFIER: f32 = 0.5;
pub const ARCHIVED: f32 = 0.9;
