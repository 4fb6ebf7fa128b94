//! Whether a page's text is what its glyphs show. A font may state no meanings for its codes, or wrong ones.

use unicode_normalization::UnicodeNormalization;

use super::read::UNKNOWN;

/// Fewer words are too few to judge.
const MIN_WORDS: usize = 6;

pub fn is_garbled(text: &str) -> bool {
    let unknown = text.matches(UNKNOWN).count();
    if unknown >= 3 && 5 * unknown > text.chars().filter(|c| !c.is_whitespace()).count() {
        return true;
    }
    let (mut words, mut odd_words, mut length, mut odd_length) = (0, 0, 0, 0);
    for word in text.split_whitespace() {
        let word = word.trim_matches(|c: char| ".,;:()[]\"'“”‘’".contains(c));
        let letters = word.chars().filter(|c| c.is_alphabetic()).count();
        if letters < 4 {
            continue;
        }
        words += 1;
        length += letters;
        if is_odd(word) {
            odd_words += 1;
            odd_length += letters;
        }
    }
    // A wrong font often lacks the space too, and then gives a few long words.
    (words >= MIN_WORDS || length > 100) && 2 * odd_words > words && 2 * odd_length > length
}

/// Whether no language writes such a word. Only Latin letters are judged, since wrong codes mostly come out as those.
fn is_odd(word: &str) -> bool {
    let letters = || word.chars().filter(|c| c.is_alphabetic());
    if letters().any(|c| c > '\u{24f}') || word.contains("://") {
        return false;
    }
    let count = letters().count();
    let is_vowel = |c: &char| "aeiouyAEIOUYøæ".contains(*c);
    let vowels = if word.is_ascii() {
        word.chars().filter(is_vowel).count()
    } else {
        word.nfd().filter(is_vowel).count()
    };
    let accented = letters().filter(|c| !c.is_ascii()).count();
    let pairs = || word.chars().zip(word.chars().skip(1));
    let inner_capitals = pairs().filter(|(before, c)| before.is_lowercase() && c.is_uppercase()).count();
    // A backslash before a word is TeX's, or that of a path on Windows.
    let has_stray_backslash =
        word.split('\\').skip(1).any(|rest| !rest.chars().take(4).any(char::is_lowercase));
    let has_control_codes = has_stray_backslash || word.contains(|c| "^`|~¤¦§¨¬¯´¸".contains(c));
    5 * vowels <= count || 4 * accented > 3 * count || 4 * inner_capitals > count || has_control_codes
}
