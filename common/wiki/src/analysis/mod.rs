//! From text to search terms: split, fold, stem.

mod split;
mod stop_words;

use common::text::prefix_bytes;
use frostem::{Algorithm, Stemmer};
pub use split::{Kind, split};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// A longer word is found by its start.
const MAX_TERM_BYTES: usize = 128;

/// Languages that need no stemmer, and the names for having none.
const UNSTEMMED: [&str; 9] = ["none", "standard", "cjk", "chinese", "japanese", "korean", "thai", "zh", "ja"];

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Analyzer {
    stemming: Option<Algorithm>,
}

impl Analyzer {
    /// `language` is an English name or an ISO code.
    pub fn for_language(language: &str) -> Option<Analyzer> {
        if UNSTEMMED.iter().any(|name| name.eq_ignore_ascii_case(language)) {
            return Some(Analyzer { stemming: None });
        }
        Algorithm::from_name(language).ok().map(|algorithm| Analyzer { stemming: Some(algorithm) })
    }

    pub fn languages() -> impl Iterator<Item = &'static str> {
        Algorithm::all().iter().map(|algorithm| algorithm.name()).chain(["none"])
    }

    pub fn language(&self) -> &'static str {
        self.stemming.map_or("none", Algorithm::name)
    }

    /// The term that a piece is indexed and looked up by.
    pub fn term(&self, kind: Kind, piece: &str) -> String {
        let folded = fold(piece);
        if matches!(kind, Kind::Word | Kind::Part) { self.stem(&folded) } else { folded }
    }

    pub fn stem(&self, folded: &str) -> String {
        self.stemming
            .map_or_else(|| folded.to_owned(), |algorithm| Stemmer::new(algorithm).stem(folded).into_owned())
    }

    /// The terms of `text` that take a position, in order: what a phrase must match.
    pub fn sequence(&self, text: &str) -> Vec<String> {
        let mut terms = Vec::new();
        split(text, |kind, span| terms.extend(kind.advances().then(|| self.term(kind, &text[span]))));
        terms
    }

    /// Whether `word` carries grammar and no topic.
    pub fn is_stop_word(&self, word: &str) -> bool {
        // `IT`, `WHO` and `US` are names.
        let is_acronym = word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_uppercase());
        !is_acronym && stop_words::contains(self.language(), &word.to_lowercase())
    }
}

/// One spelling for a word, whatever its case, accents, width or Unicode form.
pub fn fold(piece: &str) -> String {
    fold_whole(prefix_bytes(piece, MAX_TERM_BYTES))
}

fn fold_whole(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let mut folded = String::with_capacity(text.len());
    for c in text.nfkd().flat_map(char::to_lowercase) {
        match c {
            // Russian `й` is a letter of its own.
            '\u{306}' if folded.ends_with('и') => folded.push(c),
            // Accents, Hebrew and Arabic vowel signs, and what is invisible.
            '\u{300}'..='\u{36F}' | '\u{591}'..='\u{5C7}' | '\u{64B}'..='\u{655}' | '\u{640}' => {}
            '\u{AD}' | '\u{200C}' | '\u{200D}' | '\u{FE00}'..='\u{FE0F}' => {}
            'ß' => folded += "ss",
            'æ' => folded += "ae",
            'œ' => folded += "oe",
            'ø' => folded.push('o'),
            'ł' => folded.push('l'),
            'đ' | 'ð' => folded.push('d'),
            'ı' => folded.push('i'),
            'ς' => folded.push('σ'),
            c => folded.push(c),
        }
    }
    folded.nfc().collect()
}

/// A name reduced to what people remember of it: `flatMap()`, `flat-map` and `Flat Map` are one name, while
/// `C`, `C++` and `C#` are three, and so are `1.10`, `11.0` and `110`.
pub fn name_key(name: &str) -> String {
    let mut key = String::new();
    let mut after_gap = false;
    for c in fold_whole(prefix_bytes(name, 1024)).chars() {
        if c.is_alphanumeric()
            || is_combining_mark(c)
            || (matches!(c, '+' | '#') && !after_gap && !key.is_empty())
        {
            if after_gap && c.is_ascii_digit() && key.ends_with(|last: char| last.is_ascii_digit()) {
                key.push('.');
            }
            key.push(c);
            after_gap = false;
        } else {
            after_gap = true;
        }
    }
    key
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_fold_together() {
        for (a, b) in [
            ("Résumé", "resume"),
            ("re\u{301}sume\u{301}", "resume"),
            ("Straße", "strasse"),
            ("İstanbul", "istanbul"),
            ("Привет", "привет"),
            ("Ёжный", "ежный"),
            ("ΟΔΌΣ", "οδος"),
            ("ＡＢＣ", "abc"),
            ("ｶﾞ", "ガ"),
            ("\u{1112}\u{1161}\u{11AB}", "한"),
        ] {
            assert_eq!(fold(a), fold(b), "{a}");
        }
        assert_ne!(fold("が"), fold("か"));
    }

    #[test]
    fn names_keep_what_tells_them_apart() {
        assert_eq!(["flatMap()", "flat-map", "Flat Map"].map(name_key), ["flatmap"; 3]);
        assert_eq!(
            ["C", "C++", "C#", "1.10", "11.0", "Ça 2"].map(name_key),
            ["c", "c++", "c#", "1.10", "11.0", "ca2"]
        );
    }
}
