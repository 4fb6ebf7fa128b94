//! Encodings, and taking some lines out of a stream of any size.

use std::io::{self, BufRead, BufReader, Read};

use common::paging::Budget;
use common::{Call, Error, Result, decode};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

pub fn encoding(label: Option<&str>) -> Result<&'static Encoding> {
    let Some(label) = label else { return Ok(UTF_8) };
    decode::encoding_named(label).ok_or_else(|| {
        Error::argument(
            "`encoding` is unknown. Use a name such as utf-8, utf-16le, windows-1252 or shift_jis.",
        )
    })
}

/// The name of `used`, for a reply, if it is not the encoding that the caller expects.
pub fn overruling(used: &'static Encoding, asked: &'static Encoding) -> Option<String> {
    (used != asked).then(|| used.name().to_lowercase())
}

pub fn encode(text: &str, encoding: &'static Encoding, with_mark: bool) -> Result<Vec<u8>> {
    let units = || with_mark.then_some(0xfeff).into_iter().chain(decode::without_mark(text).encode_utf16());
    match encoding.encode(text) {
        _ if encoding == UTF_16LE => Ok(units().flat_map(u16::to_le_bytes).collect()),
        _ if encoding == UTF_16BE => Ok(units().flat_map(u16::to_be_bytes).collect()),
        (bytes, _, false) => Ok(bytes.into_owned()),
        _ => {
            Err(Error::argument(format!("{} lacks some characters of the text. Use utf-8.", encoding.name())))
        }
    }
}

/// Lines count from 1.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub first: usize,
    pub last: Option<usize>,
    /// Bytes of the first line to skip.
    pub offset: usize,
    pub max_chars: usize,
    pub budget: Budget,
}

pub struct Window {
    pub text: String,
    /// The line and offset at which the rest starts.
    pub rest: Option<(usize, usize)>,
    pub last: usize,
    /// Known if the end was reached.
    pub total: Option<usize>,
}

pub enum Unfit {
    /// With the bytes that are not UTF-8.
    Malformed(Vec<u8>),
    NotIn(&'static Encoding),
    Binary,
    Io(io::Error),
    Other(Error),
}

impl From<io::Error> for Unfit {
    fn from(error: io::Error) -> Unfit {
        Unfit::Io(error)
    }
}

/// Reads no further than it must, and holds no more than it returns.
pub fn window(
    file: impl Read,
    encoding: &'static Encoding,
    wanted: Wanted,
    call: &Call,
) -> std::result::Result<Window, Unfit> {
    let mut source = BufReader::with_capacity(64 << 10, decode::stream(file, encoding));
    let Wanted { first, last, offset, max_chars, budget } = wanted;
    let past_the_end = |lines| {
        Unfit::Other(Error::argument(format!("`startLine` is past the end: there are {lines} lines.")))
    };
    for line in 1..first {
        if source.skip_until(b'\n')? == 0 {
            return Err(past_the_end(line - 1));
        }
        if line % 4096 == 0 {
            call.check().map_err(Unfit::Other)?;
        }
    }
    io::copy(&mut source.by_ref().take(offset as u64), &mut io::sink())?;
    let mut bytes = Vec::new();
    // Always more than can be shown, so that a cut is known to be one.
    let mut part = source.by_ref().take(budget.bytes_left() as u64 + 8);
    for _ in first..=last.unwrap_or(usize::MAX) {
        if part.read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
    }
    let is_full = part.limit() == 0;
    if bytes.is_empty() && (first, offset) != (1, 0) {
        return Err(past_the_end(first - 1));
    }
    if bytes.contains(&0) {
        return Err(Unfit::Binary);
    }
    let Some(read) = decode::stream_part(&bytes, is_full, encoding) else {
        return Err(if encoding == UTF_8 { Unfit::Malformed(bytes) } else { Unfit::NotIn(encoding) });
    };
    let mut text = budget.prefix(read, max_chars);
    let is_cut = text.len() < read.len();
    if is_cut {
        text = text.rfind('\n').map_or(text, |end| &text[..=end]);
    }
    let breaks = text.matches('\n').count();
    let last = first + breaks - usize::from(text.is_empty() || text.ends_with('\n'));
    Ok(Window {
        rest: is_cut.then(|| (first + breaks, if breaks == 0 { offset + text.len() } else { 0 })),
        total: (!is_cut && source.fill_buf()?.is_empty()).then_some(last),
        text: text.to_owned(),
        last,
    })
}
