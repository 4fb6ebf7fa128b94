//! Bytes to text. Each way to treat a file's encoding is one function here, and callers add no guess or fallback.
//!
//! | Policy | The encoding is | Bytes that do not fit it |
//! |---|---|---|
//! | [`strict`] | UTF-8 | refuse the whole text |
//! | [`strict_in`], [`stream`] | the one that the user has named | refuse the text |
//! | [`lossy`], [`normalized`] | UTF-8 | become U+FFFD, and are flagged |
//! | [`xml`] | the one that the XML declares | become U+FFFD |
//! | [`detected`] | declared, or else guessed | become U+FFFD |
//!
//! Under every policy a byte order mark overrules the encoding, and is no part of the text. Protocols and the output
//! of programs are UTF-8 by contract, and need nothing from here.

use std::borrow::Cow;
use std::io::Read;
use std::sync::LazyLock;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use regex::bytes::Regex;

/// Browsers also honour a `<meta>` that comes later than the 1,024 bytes of the standard.
const HEAD_BYTES: usize = 64 << 10;
const GUESSED_FROM_BYTES: usize = 1 << 20;

static IN_HEADER: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i-u)charset\s*=\s*["']?([\w:.-]+)"#));
static IN_XML: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i-u)\A<\?xml\s[^<>]*?encoding\s*=\s*["']?([\w:.-]+)"#));
static IN_META: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i-u)<meta\s[^<>]*?charset\s*=\s*["']?([\w:.-]+)"#));

pub struct Decoded {
    pub text: String,
    /// Some of the bytes were no text.
    pub is_malformed: bool,
}

/// For a file whose every character counts, such as settings or a tool's input.
pub fn strict(bytes: &[u8]) -> Option<String> {
    strict_in(bytes, UTF_8)
}

pub fn strict_in(bytes: &[u8], encoding: &'static Encoding) -> Option<String> {
    let (text, _, is_malformed) = encoding.decode(bytes);
    (!is_malformed).then(|| text.into_owned())
}

/// For a file in which a stray byte must not hide the rest.
pub fn lossy(bytes: &[u8]) -> Decoded {
    let (text, _, is_malformed) = UTF_8.decode(bytes);
    Decoded { text: text.into_owned(), is_malformed }
}

/// For pages and other text that is read by lines: as [`lossy`], with `\n` line ends. A NUL counts as malformed.
pub fn normalized(bytes: &[u8]) -> Decoded {
    let Decoded { text, is_malformed } = lossy(bytes);
    let is_malformed = is_malformed || text.contains('\0');
    Decoded { text: with_plain_line_ends(text).into_owned(), is_malformed }
}

/// For the parts of a package. As the XML standard has it, the first bytes tell UTF-16 even without a mark.
pub fn xml(bytes: &[u8]) -> String {
    let encoding = match bytes {
        [b'<', 0, ..] => UTF_16LE,
        [0, b'<', ..] => UTF_16BE,
        _ => declared_within(bytes, &IN_XML).unwrap_or(UTF_8),
    };
    encoding.decode(bytes).0.into_owned()
}

/// For a web page or someone else's file, whose encoding nobody can be asked for. `content_type` counts first, then
/// the markup unless that type rules markup out, then a guess.
pub fn detected(bytes: &[u8], content_type: &str) -> String {
    let is_markup = content_type.is_empty() || content_type.contains("ml");
    let in_markup = || declared_within(bytes, &IN_XML).or_else(|| declared_within(bytes, &IN_META));
    let encoding = declared(content_type.as_bytes(), &IN_HEADER)
        .or_else(|| if is_markup { in_markup() } else { None })
        .unwrap_or_else(|| guess(bytes));
    encoding.decode(bytes).0.into_owned()
}

/// A file of any size as UTF-8, for a reader that takes only a part of it, and checks that with [`stream_part`].
pub fn stream(file: impl Read, encoding: &'static Encoding) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding).filter(|encoding| *encoding != UTF_8))
        .utf8_passthru(true)
        .strip_bom(true)
        .build(file)
}

/// The text of bytes from a [`stream`] in `encoding`, without a character that their end cuts if they `are_cut`.
/// `None` if the file is not in that encoding there.
pub fn stream_part<'b>(bytes: &'b [u8], are_cut: bool, encoding: &'static Encoding) -> Option<&'b str> {
    let text = match str::from_utf8(bytes) {
        Err(error) if are_cut && error.error_len().is_none() => str::from_utf8(&bytes[..error.valid_up_to()]),
        text => text,
    };
    // Where the encoding has no U+FFFD, the decoder has put it in.
    let (_, _, lacks_replacement) = encoding.encode("\u{fffd}");
    text.ok().filter(|text| !(lacks_replacement && text.contains(char::REPLACEMENT_CHARACTER)))
}

/// For text that another program has decoded, such as a tool's argument, and for a file that is written back whole.
pub fn without_mark(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

pub fn with_plain_line_ends<'t>(text: impl Into<Cow<'t, str>>) -> Cow<'t, str> {
    let text = text.into();
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text }
}

/// The encoding that the byte order mark of `bytes` stands for, and the mark's length.
pub fn mark(bytes: &[u8]) -> Option<(&'static Encoding, usize)> {
    Encoding::for_bom(bytes)
}

/// The encoding that a person means by `name`, also as Java and Python spell it.
pub fn encoding_named(name: &str) -> Option<&'static Encoding> {
    let name = name.to_lowercase().replace("cp932", "ms932");
    let spellings = [name.replace('_', "-"), name.replace(['-', '_'], ""), name];
    spellings.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
}

/// The likeliest encoding of `bytes`.
pub fn guess(bytes: &[u8]) -> &'static Encoding {
    // The detector would say the same, many times more slowly.
    if str::from_utf8(bytes).is_ok() {
        return UTF_8;
    }
    // Leading ASCII tells nothing, and so does not count against the bytes that are looked at.
    let end = bytes.len().min(Encoding::ascii_valid_up_to(bytes) + GUESSED_FROM_BYTES);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..end], false);
    detector.guess(None, Utf8Detection::Allow)
}

fn declared(text: &[u8], declaration: &Regex) -> Option<&'static Encoding> {
    Encoding::for_label_no_replacement(&declaration.captures(text)?[1])
}

/// Markup that can be read as ASCII is not UTF-16, whatever it says.
fn declared_within(markup: &[u8], declaration: &Regex) -> Option<&'static Encoding> {
    declared(&markup[..markup.len().min(HEAD_BYTES)], declaration).map(Encoding::output_encoding)
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

#[cfg(test)]
mod tests {
    use encoding_rs::{GB18030, SHIFT_JIS, WINDOWS_1252};

    use super::*;

    fn utf16(text: &str) -> [Vec<u8>; 2] {
        [u16::to_le_bytes, u16::to_be_bytes].map(|bytes_of| text.encode_utf16().flat_map(bytes_of).collect())
    }

    fn streamed(file: &[u8], encoding: &'static Encoding) -> Option<String> {
        let mut bytes = Vec::new();
        stream(file, encoding).read_to_end(&mut bytes).unwrap();
        stream_part(&bytes, false, encoding).map(str::to_owned)
    }

    #[test]
    fn a_mark_decides_under_every_policy_and_is_no_text() {
        let marked = "\u{feff}Café 🦀";
        for bytes in utf16(marked).into_iter().chain([marked.as_bytes().to_vec()]) {
            for text in [
                strict(&bytes).unwrap(),
                strict_in(&bytes, SHIFT_JIS).unwrap(),
                lossy(&bytes).text,
                normalized(&bytes).text,
                xml(&bytes),
                detected(&bytes, "text/html; charset=koi8-r"),
                streamed(&bytes, UTF_8).unwrap(),
            ] {
                assert_eq!(text, "Café 🦀");
            }
        }
    }

    #[test]
    fn a_foreign_byte_is_refused_replaced_or_understood() {
        let bytes = b"Un caf\xe9 cr\xe8me\r\n";
        assert_eq!(strict(bytes), None);
        assert_eq!(streamed(bytes, UTF_8), None);
        assert_eq!(lossy(bytes).text, "Un caf\u{fffd} cr\u{fffd}me\r\n");
        assert_eq!(normalized(bytes).text, "Un caf\u{fffd} cr\u{fffd}me\n");
        assert!(lossy(bytes).is_malformed);
        assert_eq!(strict_in(bytes, WINDOWS_1252).unwrap(), "Un café crème\r\n");
        assert_eq!(detected(bytes, "text/plain"), "Un café crème\r\n");
    }

    #[test]
    fn a_guess_looks_past_any_amount_of_ascii() {
        let bytes = [&b"plain ".repeat(GUESSED_FROM_BYTES / 5)[..], b"un caf\xe9 cr\xe8me"].concat();
        assert!(detected(&bytes, "text/plain").ends_with("un café crème"));
    }

    #[test]
    fn xml_is_in_the_encoding_that_it_declares_or_shows() {
        let part = r#"<?xml version="1.0" encoding="UTF-16"?><t>é語</t>"#;
        for bytes in utf16(part).into_iter().chain([part.as_bytes().to_vec()]) {
            assert_eq!(xml(&bytes), part);
        }
        assert!(xml(b"<?xml version='1.0' encoding='ISO-8859-1'?><t>\xe9</t>").ends_with("<t>é</t>"));
    }

    #[test]
    fn a_stream_tells_a_replacement_from_a_written_one() {
        assert_eq!(streamed(b"a\x81 b", SHIFT_JIS), None);
        assert_eq!(streamed(&GB18030.encode("a\u{fffd}").0, GB18030).unwrap(), "a\u{fffd}");
        assert_eq!(stream_part(&"aé".as_bytes()[..2], true, UTF_8), Some("a"));
        assert_eq!(stream_part(&"aé".as_bytes()[..2], false, UTF_8), None);
    }
}
