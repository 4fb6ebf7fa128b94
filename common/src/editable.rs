//! A text file that is changed as plain text, and keeps every byte that no change touches.
//!
//! The text has no byte order mark and `\n` line ends, whatever the file has. New text takes the file's
//! encoding and its usual line end.

use std::ops::Range;

use encoding_rs::{Encoding, UTF_8, UTF_16BE};
use memchr::memmem;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::decode::{self, Decoded, with_plain_line_ends};
use crate::text::one_line;
use crate::{Call, Code, Error, Result, diff};

const LINES_NAMED: usize = 10;
const MAX_REPLACEMENTS: usize = 100;

/// New text for a range of [`Editable::text`].
#[derive(Debug, Clone, PartialEq)]
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

impl Splice {
    pub fn new(range: Range<usize>, text: impl Into<String>) -> Splice {
        Splice { range, text: text.into() }
    }
}

/// An item of a tool's `edits`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Replacement {
    pub old_text: String,
    #[schemars(extend("x-keep-empty" = true))]
    pub new_text: String,
}

impl Replacement {
    /// The old and new texts of a call that may give one pair, a list, or both.
    pub fn list<'a>(
        old: Option<&'a str>,
        new: Option<&'a str>,
        more: &'a [Replacement],
    ) -> Result<Vec<(&'a str, &'a str)>> {
        let is_paired =
            if old.is_some() { new.is_some() } else { !more.is_empty() && new.is_none_or(str::is_empty) };
        if !is_paired || more.len() > MAX_REPLACEMENTS {
            return Err(Error::argument(format!(
                "Give `oldText` with `newText`, which is empty to delete it, or up to {MAX_REPLACEMENTS} `edits`."
            )));
        }
        Ok(old
            .zip(new)
            .into_iter()
            .chain(more.iter().map(|edit| (&*edit.old_text, &*edit.new_text)))
            .collect())
    }

    /// Runs `replace` on each pair, and adds up the matches.
    pub fn apply_all(
        pairs: &[(&str, &str)],
        call: &Call,
        mut replace: impl FnMut(&str, &str) -> Result<usize>,
    ) -> Result<usize> {
        let counts = pairs.iter().enumerate().map(|(at, (old, new))| {
            call.check()?;
            replace(old, new).map_err(|mut error| {
                if pairs.len() > 1 {
                    error.message = format!("Replacement {} failed, so none was made. {error}", at + 1);
                }
                error
            })
        });
        counts.sum()
    }
}

#[derive(Debug, Clone)]
pub struct Editable {
    bytes: Vec<u8>,
    text: String,
    is_malformed: bool,
}

impl Editable {
    pub fn new(bytes: Vec<u8>) -> Editable {
        let Decoded { text, is_malformed } = decode::normalized(&bytes);
        Editable { bytes, text, is_malformed }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// Applies `splices`, which must not overlap.
    pub fn splice(&mut self, mut splices: Vec<Splice>) -> Result<()> {
        splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
        splices.dedup();
        let (encoding, mark) = decode::mark(&self.bytes).unwrap_or((UTF_8, 0));
        let line_end = usual_line_end(&decode::lossy(&self.bytes).text);
        let mut offsets =
            Offsets { units: units(&self.bytes[mark..], encoding).peekable(), text: 0, file: mark };
        let (mut bytes, mut copied) = (Vec::with_capacity(self.bytes.len()), 0);
        for Splice { range, text } in &splices {
            if range.start < offsets.text {
                return Err(Error::internal("two changes overlap"));
            }
            bytes.extend(&self.bytes[copied..offsets.in_file(range.start)]);
            copied = offsets.in_file(range.end);
            let text = with_plain_line_ends(text).replace('\n', line_end);
            match encoding {
                _ if encoding == UTF_8 => bytes.extend(text.bytes()),
                _ if encoding == UTF_16BE => bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes)),
                _ => bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes)),
            }
        }
        bytes.extend(&self.bytes[copied..]);
        drop(offsets);

        let changed = Editable::new(bytes);
        // In a file of an unknown encoding, only ASCII is sure to mean the same as the rest.
        let is_sure = || !self.text.contains('\0') && splices.iter().all(|splice| splice.text.is_ascii());
        if self.is_malformed && changed.is_malformed && !splices.is_empty() && !is_sure() {
            let message =
                "The file is not UTF-8, so this text would mix two encodings in it. Save it as UTF-8 first.";
            return Err(Error::argument(message));
        }
        *self = changed;
        Ok(())
    }

    /// Puts `text` in place of `range`. Lines that are in both keep their bytes.
    pub fn rewrite(&mut self, range: Range<usize>, text: &str) -> Result<()> {
        let text = with_plain_line_ends(text);
        let is_regular = !self.is_malformed && !self.bytes.contains(&b'\r');
        if is_regular {
            return self.splice(vec![Splice::new(range, text)]);
        }
        let changes = diff::changed_spans(&self.text[range.clone()], &text);
        let splices = changes
            .into_iter()
            .map(|(old, new)| Splice::new(range.start + old.start..range.start + old.end, &text[new]));
        self.splice(splices.collect())
    }

    /// Replaces the one occurrence of `old` in `within`, or `all` of them, and says how many there were.
    pub fn replace(
        &mut self,
        within: Range<usize>,
        old: &str,
        new: &str,
        all: bool,
        limit: u64,
    ) -> Result<usize> {
        let (old, scope) = (with_plain_line_ends(old), &self.text[within.clone()]);
        let starts: Vec<_> = memmem::find_iter(scope.as_bytes(), old.as_bytes()).collect();
        let Some(&first) = starts.first() else {
            let advice = match one_line(&old) {
                words if !words.is_empty() && one_line(scope).contains(&words) => {
                    "It is there with other spaces or line breaks: copy it exactly"
                }
                _ => "Read the text again, and copy it exactly",
            };
            return Err(Error::new(Code::NOT_FOUND, format!("`oldText` matches nowhere. {advice}.")));
        };
        // `aa` is in `aaa` twice.
        let second = memmem::find(&scope.as_bytes()[first + 1..], old.as_bytes());
        if !all && second.is_some() {
            let line_of = |at: &usize| (self.text[..within.start + at].matches('\n').count() + 1).to_string();
            let mut lines: Vec<_> = starts.iter().take(LINES_NAMED).map(line_of).collect();
            lines.dedup();
            let count = starts.len().max(2);
            let message = format!(
                "`oldText` matches {count} times (line {}). Add the text around it, or set `replaceAll`.",
                lines.join(", ")
            );
            return Err(Error::new(Code::AMBIGUOUS, message).with("count", count));
        }
        if starts.len() as u64 * new.len() as u64 > limit {
            return Err(Error::new(Code::TOO_LARGE, format!("The result would pass {} MiB.", limit >> 20)));
        }
        let ranges = starts.iter().map(|at| within.start + at..within.start + at + old.len());
        match starts[..] {
            [_] => self.rewrite(within.start + first..within.start + first + old.len(), new)?,
            _ => self.splice(ranges.map(|range| Splice::new(range, new)).collect())?,
        }
        Ok(starts.len())
    }
}

fn usual_line_end(text: &str) -> &'static str {
    let both = text.matches("\r\n").count();
    let alone = |end: char| text.matches(end).count() - both;
    let counts = [(alone('\r'), "\r"), (both, "\r\n"), (alone('\n'), "\n")];
    counts.into_iter().max_by_key(|(count, _)| *count).map_or("\n", |(_, end)| end)
}

/// Each character as [`decode::lossy`] reads it, and its size in the file.
fn units<'b>(bytes: &'b [u8], encoding: &'static Encoding) -> Box<dyn Iterator<Item = (char, usize)> + 'b> {
    if encoding == UTF_8 {
        return Box::new(bytes.utf8_chunks().flat_map(|chunk| {
            let broken = chunk.invalid().len();
            let valid = chunk.valid().chars().map(|c| (c, c.len_utf8()));
            valid.chain((broken > 0).then_some((char::REPLACEMENT_CHARACTER, broken)))
        }));
    }
    let number = if encoding == UTF_16BE { u16::from_be_bytes } else { u16::from_le_bytes };
    let (pairs, odd) = bytes.as_chunks();
    let decoded = char::decode_utf16(pairs.iter().copied().map(number));
    let sized = decoded.map(|c| c.map_or((char::REPLACEMENT_CHARACTER, 2), |c| (c, 2 * c.len_utf16())));
    Box::new(sized.chain(odd.iter().map(|_| (char::REPLACEMENT_CHARACTER, 1))))
}

/// Walks the text and the file side by side.
struct Offsets<I: Iterator> {
    units: std::iter::Peekable<I>,
    text: usize,
    file: usize,
}

impl<I: Iterator<Item = (char, usize)>> Offsets<I> {
    fn in_file(&mut self, offset: usize) -> usize {
        while self.text < offset
            && let Some((c, size)) = self.units.next()
        {
            self.file += size;
            if c != '\r' || self.units.peek().is_none_or(|(next, _)| *next != '\n') {
                self.text += c.len_utf8();
            }
        }
        self.file
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replaced(file: &[u8], old: &str, new: &str) -> Result<Vec<u8>> {
        let mut file = Editable::new(file.to_vec());
        file.replace(0..file.text().len(), old, new, false, 1 << 20).map(|_| file.into_bytes())
    }

    #[test]
    fn fault_51_marks_line_ends_and_foreign_bytes_stay() {
        for (before, after) in [
            (&b"\xef\xbb\xbfa\r\nb\r\nc\r\n"[..], &b"\xef\xbb\xbfa\r\nx\r\ny\r\nc\r\n"[..]),
            (b"a\rb\rc", b"a\rx\ry\rc"),
            (b"\xe9\r\na\nb\nc\r\n\xff\n", b"\xe9\r\na\nx\ny\nc\r\n\xff\n"),
        ] {
            assert_eq!(replaced(before, "a\nb\n", "a\nx\r\ny\n").unwrap(), after);
        }
        for number in [u16::to_le_bytes, u16::to_be_bytes] {
            let utf16 = |text: &str| text.encode_utf16().flat_map(number).collect::<Vec<_>>();
            let after = replaced(&utf16("\u{feff}🦀\r\nb\r\n"), "b", "é\n語").unwrap();
            assert_eq!(after, utf16("\u{feff}🦀\r\né\r\n語\r\n"));
        }
        assert!(replaced(b"caf\xe9 b", "b", "é").unwrap_err().message.contains("UTF-8"));
        assert_eq!(replaced(b"caf\xe9", "\u{fffd}", "é").unwrap(), "café".as_bytes());
    }

    #[test]
    fn fault_29_matches_are_unique_and_new_text_is_literal() {
        assert_eq!(replaced(b"a b", "b", r"$$5 $& $1 ${x} $' \1").unwrap(), br"a $$5 $& $1 ${x} $' \1");
        assert!(replaced(b"a\nb\na", "a", "").unwrap_err().message.contains("2 times (line 1, 3)"));
        assert_eq!(replaced(b"aaa", "aa", "").unwrap_err().code, Code::AMBIGUOUS);
        assert!(replaced(b"a  b", "a b", "").unwrap_err().message.contains("other spaces"));
    }
}
