//! The text of a web page, whose encoding is declared in one of several places or not at all.

use std::sync::LazyLock;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use regex::bytes::Regex;

/// Browsers also honour a `<meta>` that comes later than the 1,024 bytes of the standard.
const HEAD_BYTES: usize = 64 << 10;
const GUESSED_FROM_BYTES: usize = 1 << 20;

/// A byte order mark wins, then the `Content-Type` header, then the markup, then a guess.
pub fn decode(bytes: &[u8], content_type: &str) -> String {
    static IN_HEADER: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i-u)charset\s*=\s*["']?([\w:.-]+)"#));
    static IN_MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?i-u)(?:<meta\s[^<>]*?charset|\A<\?xml\s[^<>]*?encoding)\s*=\s*["']?([\w:.-]+)"#)
    });
    let declared =
        |pattern: &Regex, text: &[u8]| Encoding::for_label_no_replacement(&pattern.captures(text)?[1]);
    let head = |size: usize| &bytes[..bytes.len().min(size)];
    let is_markup = content_type.is_empty() || content_type.contains("ml");
    let encoding = declared(&IN_HEADER, content_type.as_bytes())
        // Markup that can be read as ASCII is not UTF-16, whatever it says.
        .or_else(|| is_markup.then(|| declared(&IN_MARKUP, head(HEAD_BYTES)))?.map(Encoding::output_encoding))
        .or_else(|| str::from_utf8(bytes).is_ok().then_some(UTF_8))
        .unwrap_or_else(|| guess(head(GUESSED_FROM_BYTES)));
    encoding.decode(bytes).0.into_owned()
}

/// The likeliest encoding of bytes that are not UTF-8.
pub fn guess(bytes: &[u8]) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, false);
    detector.guess(None, Utf8Detection::Allow)
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}
