//! A part of a file with its escapes undone, which knows where each of its bytes is in the file.
//!
//! Excerpts nest: a filter's string lies in a YAML scalar, in a code block, in a canvas's JSON string.

use std::borrow::Cow;
use std::ops::Range;

use super::{Kind, Pointer};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Quoting {
    /// The text is as it is written.
    Verbatim,
    /// Between this quote, with backslashes, as in JSON and JavaScript.
    Backslash(char),
    /// YAML's single quotes, in which a quote is doubled.
    Doubled,
    /// A YAML scalar without quotes.
    Plain,
    /// The text around it cannot be parsed, so nothing may be written into it.
    Unknown,
}

impl Quoting {
    pub fn escape(self, text: &str) -> Option<String> {
        match self {
            Quoting::Verbatim | Quoting::Plain => Some(text.to_owned()),
            Quoting::Backslash(quote) => {
                Some(text.replace('\\', "\\\\").replace(quote, &format!("\\{quote}")))
            }
            Quoting::Doubled => Some(text.replace('\'', "''")),
            Quoting::Unknown => None,
        }
    }

    /// The character that `written` starts with, and how many bytes stand for it.
    fn first_char(self, written: &str) -> Option<(char, usize)> {
        let first = written.chars().next()?;
        let special = match (self, first) {
            (Quoting::Backslash(_), '\\') => unescaped(written),
            (Quoting::Doubled, '\'') if written.starts_with("''") => Some(('\'', 2)),
            (Quoting::Verbatim | Quoting::Unknown, _) => None,
            // YAML folds a line break and the indent after it.
            (_, '\n') => Some((' ', written.len() - written.trim_ascii_start().len())),
            _ => None,
        };
        Some(special.unwrap_or((first, first.len_utf8())))
    }
}

/// The character of the escape that `written` starts with, and the escape's length.
fn unescaped(written: &str) -> Option<(char, usize)> {
    let number = |span: Range<usize>| u32::from_str_radix(written.get(span)?, 16).ok();
    Some(match written[1..].chars().next()? {
        'n' => ('\n', 2),
        't' => ('\t', 2),
        'r' => ('\r', 2),
        'x' => (char::from_u32(number(2..4)?)?, 4),
        'U' => (char::from_u32(number(2..10)?)?, 10),
        'u' => match char::from_u32(number(2..6)?) {
            Some(letter) => (letter, 6),
            None => {
                let pair = [number(2..6)? as u16, number(8..12)? as u16];
                (char::decode_utf16(pair).next()?.ok()?, 12)
            }
        },
        other => (other, 1 + other.len_utf8()),
    })
}

pub(super) struct Excerpt<'e> {
    pub text: Cow<'e, str>,
    /// Offsets in `text` and in the outer text, from which on the two run alike.
    anchors: Vec<(usize, usize)>,
    quoting: Quoting,
    outer: Option<&'e Excerpt<'e>>,
}

impl<'e> Excerpt<'e> {
    pub fn whole(text: &'e str) -> Excerpt<'e> {
        Excerpt { text: text.into(), anchors: vec![(0, 0)], quoting: Quoting::Verbatim, outer: None }
    }

    /// What is written at `span`, which leaves out the quotes.
    pub fn part(&self, span: Range<usize>, quoting: Quoting) -> Excerpt<'_> {
        let mut text = String::with_capacity(span.len());
        let mut anchors = vec![(0, span.start)];
        let mut at = span.start;
        while let Some((letter, length)) = quoting.first_char(&self.text[at..span.end]) {
            // A page's parse drops these two, which would shift its offsets.
            text.push(match letter {
                '\r' => ' ',
                '\u{feff}' => '\u{200b}',
                letter => letter,
            });
            at += length;
            if length != letter.len_utf8() {
                anchors.push((text.len(), at));
            }
        }
        Excerpt { text: text.into(), anchors, quoting, outer: Some(self) }
    }

    /// The lines of a code block, without the marks of the quotes and lists around it.
    pub fn joined(&self, spans: &[Range<usize>]) -> Excerpt<'_> {
        let mut text = String::new();
        let mut anchors = vec![(0, 0)];
        for span in spans {
            anchors.push((text.len(), span.start));
            text += &self.text[span.clone()];
        }
        Excerpt { text: text.into(), anchors, quoting: Quoting::Verbatim, outer: Some(self) }
    }

    /// How many excerpts lie around it.
    pub fn depth(&self) -> usize {
        std::iter::successors(self.outer, |excerpt| excerpt.outer).count()
    }

    pub fn pointer(&self, span: Range<usize>, kind: Kind) -> Pointer {
        let mut pointer =
            Pointer { kind, text: self.text[span.clone()].to_owned(), span, quotings: Vec::new() };
        for excerpt in std::iter::successors(Some(self), |excerpt| excerpt.outer) {
            pointer.span = excerpt.outside(pointer.span.start)..excerpt.outside(pointer.span.end);
            pointer.quotings.push(excerpt.quoting);
        }
        pointer
    }

    /// A pointer that is all of the excerpt.
    pub fn as_pointer(&self, kind: Kind) -> Pointer {
        self.pointer(0..self.text.len(), kind)
    }

    fn outside(&self, offset: usize) -> usize {
        let (inner, outer) = self.anchors[self.anchors.partition_point(|(inner, _)| *inner <= offset) - 1];
        outer + offset - inner
    }
}
