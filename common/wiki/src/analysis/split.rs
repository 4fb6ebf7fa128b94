//! Cutting text into pieces. Pages and queries go through the same cuts, and spans point into the raw text.

use std::ops::Range;

use unicode_normalization::char::is_combining_mark;

const MAX_COMPOUND_BYTES: usize = 96;
const MAX_PARTS: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// A run of letters and digits.
    Word,
    /// A hump of the word before: `flat` and `Map` of `flatMap`, `utf` and `8` of `utf8`.
    Part,
    /// The last so many words, with what joins them: `snake_case`, `3.14.2`. Or one with its sign: `C++`, `@media`.
    Compound { words: usize },
    /// One character of a script that is written without spaces.
    Glyph,
    /// The last two glyphs.
    Pair,
}

impl Kind {
    /// Whether the piece takes the next position. The others share that of the piece before.
    pub fn advances(self) -> bool {
        matches!(self, Kind::Word | Kind::Glyph)
    }
}

pub fn split(text: &str, mut emit: impl FnMut(Kind, Range<usize>)) {
    let bytes = text.as_bytes();
    let mut at = 0;
    while at < bytes.len() {
        if bytes[at].is_ascii() && !bytes[at].is_ascii_alphanumeric() {
            at += 1;
            continue;
        }
        match class_at(text, at) {
            (Class::Letter, _) => at = compound(text, at, &mut emit),
            (Class::Glyph, _) => at = glyphs(text, at, &mut emit),
            (_, width) => at += width,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Letter,
    Glyph,
    /// Belongs to the character before it.
    Mark,
    Other,
}

/// The class and the width of the character at `at`, or of the end of the text.
fn class_at(text: &str, at: usize) -> (Class, usize) {
    let Some(c) = text[at..].chars().next() else { return (Class::Other, 0) };
    let class = match c as u32 {
        ..0x80 if c.is_ascii_alphanumeric() => Class::Letter,
        ..0x80 => Class::Other,
        // The soft hyphen, joiners, decomposed Hangul's vowels and finals, and half-width voicing marks.
        0xAD | 0x200C | 0x200D | 0x1160..=0x11FF | 0xFF9E | 0xFF9F => Class::Mark,
        _ if is_combining_mark(c) => Class::Mark,
        _ if !c.is_alphanumeric() => Class::Other,
        // Thai and Lao, Myanmar, Hangul initials, Khmer, kana to Han, Hangul, more Han, half-width kana, rare Han.
        0xE00..=0xEFF
        | 0x1000..=0x109F
        | 0x1100..=0x115F
        | 0x1780..=0x17FF
        | 0x3005..=0x9FFF
        | 0xAC00..=0xD7FF
        | 0xF900..=0xFAFF
        | 0xFF66..=0xFFDC
        | 0x20000..=0x3FFFF => Class::Glyph,
        _ => Class::Letter,
    };
    (class, c.len_utf8())
}

fn glyphs(text: &str, mut at: usize, emit: &mut impl FnMut(Kind, Range<usize>)) -> usize {
    let mut previous = None;
    while let (Class::Glyph, width) = class_at(text, at) {
        let start = at;
        at += width;
        while let (Class::Mark, width) = class_at(text, at) {
            at += width;
        }
        emit(Kind::Glyph, start..at);
        if let Some(previous) = previous.replace(start) {
            emit(Kind::Pair, previous..at);
        }
    }
    at
}

fn compound(text: &str, start: usize, emit: &mut impl FnMut(Kind, Range<usize>)) -> usize {
    let (mut at, mut words) = (start, 0);
    loop {
        let end = word(text, at, emit);
        words += 1;
        let sign_before = if words == 1 { leading_sign(&text[..at]) } else { 0 };
        let sign_after = trailing_sign(&text[at..end], &text[end..]);
        if sign_before + sign_after > 0 {
            emit(Kind::Compound { words: 1 }, at - sign_before..end + sign_after);
        }
        let joint = text.as_bytes()[end..].iter().take(3).take_while(|byte| b"_.-/:@".contains(byte)).count();
        if (1..=2).contains(&joint) && class_at(text, end + joint).0 == Class::Letter {
            at = end + joint;
            continue;
        }
        if words > 1 && end - start <= MAX_COMPOUND_BYTES {
            emit(Kind::Compound { words }, start..end);
        }
        return end;
    }
}

fn leading_sign(before: &str) -> usize {
    match before.as_bytes() {
        [.., b'-', b'-', b'-'] | [.., b'.' | b')' | b']', b'.'] => 0,
        [.., b'-', b'-'] | [.., b':', b':'] => 2,
        [.., b'@' | b'$' | b'.' | b':' | b'!'] => 1,
        _ => 0,
    }
}

fn trailing_sign(word: &str, after: &str) -> usize {
    match after.as_bytes() {
        [b'+', b'+', ..] => 2,
        [b'#', ..] if word.len() == 1 => 1,
        _ => 0,
    }
}

fn word(text: &str, start: usize, emit: &mut impl FnMut(Kind, Range<usize>)) -> usize {
    let bytes = text.as_bytes();
    let (mut end, mut has_humps) = (start, false);
    loop {
        match bytes.get(end) {
            Some(byte) if byte.is_ascii_alphanumeric() => {
                has_humps |=
                    end > start && !(byte.is_ascii_lowercase() && bytes[end - 1].is_ascii_alphabetic());
                end += 1;
            }
            Some(0x80..) => match class_at(text, end) {
                (Class::Letter | Class::Mark, width) => end += width,
                _ => break,
            },
            _ => break,
        }
    }
    emit(Kind::Word, start..end);
    if has_humps {
        let cuts = || (start + 1..end).filter(|&at| starts_hump(&bytes[at - 1..end]));
        // More humps than that make a hash, not a name.
        if (1..MAX_PARTS).contains(&cuts().take(MAX_PARTS).count()) {
            cuts().chain([end]).fold(start, |from, to| {
                emit(Kind::Part, from..to);
                to
            });
        }
    }
    end
}

/// Whether a hump starts at the second byte.
fn starts_hump(bytes: &[u8]) -> bool {
    match bytes {
        // `URLs` is a plural, while `XMLHttp` is two humps.
        [b'A'..=b'Z', b'A'..=b'Z', b's'] => false,
        [b'a'..=b'z', b'A'..=b'Z', ..] | [b'A'..=b'Z', b'A'..=b'Z', b'a'..=b'z', ..] => true,
        [before, this, ..] => {
            before.is_ascii_alphanumeric()
                && this.is_ascii_alphanumeric()
                && before.is_ascii_digit() != this.is_ascii_digit()
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pieces(text: &str) -> String {
        let mut found = Vec::new();
        split(text, |kind, span| {
            found.push(format!("{}{}", if kind.advances() { "" } else { "+" }, &text[span]))
        });
        found.join(" ")
    }

    #[test]
    fn identifiers_give_their_words_and_themselves() {
        assert_eq!(pieces("Array.flatMap(x)"), "Array flatMap +flat +Map +Array.flatMap x");
        assert_eq!(pieces("ADR-0042, a::b. End"), "ADR 0042 +ADR-0042 a b +a::b End");
        assert_eq!(pieces("C++ C# --force @a/b"), "C +C++ C +C# force +--force a +@a b +a/b");
        assert_eq!(pieces("XMLHttp URLs utf8 don't"), "XMLHttp +XML +Http URLs utf8 +utf +8 don t");
    }

    #[test]
    fn unspaced_scripts_give_glyphs_and_pairs() {
        assert_eq!(pieces("Rust全文検索。한"), "Rust 全 文 +全文 検 +文検 索 +検索 한");
        assert_eq!(
            pieces("か\u{3099}き re\u{301}sume\u{301}"),
            "か\u{3099} き +か\u{3099}き re\u{301}sume\u{301}"
        );
    }
}
