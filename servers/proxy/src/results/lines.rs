//! Reading a kept result by bytes and by lines.

use std::borrow::Cow;
use std::sync::LazyLock;

use common::paging::{Budget, check_offset};
use common::text::clip;
use common::{Call, Error, Result};
use regex::{Captures, Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Serialize;

use super::payload::Format;
use super::reading::{Op, Part};
use super::{ReadArgs, Stored};

/// How much of a long line is shown on either side of a match.
const REACH: usize = 200;

/// The start of `bytes` that is whole characters and fits in `room`. It is never empty, so that paging moves on.
pub fn fitting(bytes: &[u8], room: usize) -> &str {
    let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let within = &text[..text.floor_char_boundary(room)];
    // An escape takes more than its character, which may not double the reply.
    let fitted = Budget::of(room + room / 8 + 8).prefix(within, usize::MAX);
    if fitted.is_empty() { &text[..text.ceil_char_boundary(text.len().min(1))] } else { fitted }
}

pub fn read(stored: &Stored, args: &ReadArgs) -> Result<Part> {
    let offset =
        args.offset.map_or_else(|| stored.start_of(args.from_line.unwrap_or(1)), |own| Ok(own as u64))?
            as usize;
    check_offset(offset, stored.bytes as usize)?;
    let end = args.to_line.map_or(Ok(stored.bytes), |last| stored.start_of(last.saturating_add(1)))?;
    let bytes = stored.bytes_at(offset as u64..end.min((offset + args.room() + 8) as u64))?;
    let inside = bytes.iter().take_while(|byte| *byte & 0xc0 == 0x80).count();
    let content = fitting(&bytes[inside..], args.room());
    let reached = offset + inside + content.len();
    Ok(Part {
        content: Some(content.to_owned()),
        next: ((reached as u64) < end).then(|| args.from(reached)),
        ..Part::default()
    })
}

pub fn slice(stored: &Stored, first: usize, last: usize, args: &ReadArgs) -> Result<Part> {
    if first > stored.lines.max(1) || last < first {
        return Err(Error::argument(format!(
            "`fromLine` must be at most `toLine`, and at most the {} lines that there are.",
            stored.lines
        )));
    }
    let last = last.min(stored.lines);
    let (start, end) = (stored.start_of(first)?, stored.start_of(last + 1)?);
    let bytes = stored.bytes_at(start..end.min(start + args.room() as u64 + 4))?;
    let mut content = fitting(&bytes, args.room());
    let rest = ReadArgs {
        result_file: args.result_file.clone(),
        to_line: Some(last),
        path: args.path.clone(),
        max_bytes: args.max_bytes,
        ..ReadArgs::default()
    };
    let next = match content.rfind('\n') {
        _ if start + content.len() as u64 == end => None,
        Some(line_end) => {
            content = &content[..=line_end];
            Some(ReadArgs { op: Some(Op::Slice), from_line: Some(first + content.lines().count()), ..rest })
        }
        // One line is more than a reply.
        None => Some(ReadArgs { op: Some(Op::Read), offset: Some(start as usize + content.len()), ..rest }),
    };
    let lines = content.lines().count();
    Ok(Part {
        lines: Some(lines),
        from_line: Some(first),
        to_line: Some(first + lines - 1),
        content: Some(content.to_owned()),
        next,
        ..Part::default()
    })
}

/// If the lines do not all fit, it keeps the end, and `next` goes back for the others.
pub fn tail(stored: &Stored, count: usize, args: &ReadArgs) -> Result<Part> {
    let first = stored.lines.saturating_sub(count) + 1;
    let whole = slice(stored, first, usize::MAX, args)?;
    if whole.next.is_none() {
        return Ok(whole);
    }
    // Half the room, since escapes take some.
    let bytes = stored.bytes_at(
        stored.start_of(first)?.max(stored.bytes.saturating_sub(args.room() as u64 / 2))..stored.bytes,
    )?;
    let text =
        String::from_utf8_lossy(&bytes[bytes.iter().take_while(|byte| *byte & 0xc0 == 0x80).count()..]);
    let content = text.split_once('\n').map(|(_, lines)| lines).filter(|lines| !lines.is_empty());
    let lines = content.unwrap_or(&text).lines().count();
    let before = stored.lines - content.map_or(0, |_| lines);
    let next = ReadArgs {
        op: Some(Op::Slice),
        from_line: Some(first),
        to_line: Some(before),
        lines: None,
        limit: None,
        ..args.clone()
    };
    Ok(Part {
        lines: Some(lines),
        from_line: Some(stored.lines + 1 - lines),
        to_line: Some(stored.lines),
        content: Some(content.unwrap_or(&text).to_owned()),
        next: Some(next),
        ..Part::default()
    })
}

#[derive(Serialize, JsonSchema)]
pub struct Match {
    line: usize,
    /// For `read`, where `text` is only part of its line.
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<usize>,
    text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    before: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    after: Vec<String>,
}

/// So that `^` and `\b` work inside JSON's strings. Each escape keeps its two bytes, and so offsets hold.
fn with_real_breaks(json: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\[\\nrt]").expect("it is a constant"));
    ESCAPE.replace_all(json, |escape: &Captures| match &escape[0] {
        r"\n" => "\r\n",
        r"\r" => "\r\r",
        r"\t" => " \t",
        _ => r"\\",
    })
}

/// A line counts once, and a long one once for each stretch of it that has a match.
pub fn grep(stored: &Stored, args: &ReadArgs, max_matches: usize, call: &Call) -> Result<Part> {
    let pattern = args.pattern.as_deref().ok_or_else(|| Error::argument("`grep` needs `pattern`."))?;
    let regex = RegexBuilder::new(pattern)
        .case_insensitive(true)
        .multi_line(true)
        .crlf(true)
        .size_limit(1 << 20)
        .build();
    let regex = regex.map_err(|error| Error::argument(format!("`pattern` is no regex: {error}")))?;
    let (kept, skip, context) = (stored.text()?, args.offset.unwrap_or(0), args.context.unwrap_or(0));
    let text = if stored.format == Format::Text { kept.as_str().into() } else { with_real_breaks(&kept) };
    let mut wanted = args.limit.filter(|limit| *limit > 0).unwrap_or(max_matches).min(max_matches);
    let (mut matches, mut count, mut budget) = (Vec::new(), 0, Budget::of(args.room()));
    let (mut at, mut line, mut counted_to) = (0, 1, 0);
    while at < text.len()
        && let Some(found) =
            regex.find_at(&text, at).filter(|found| found.start() < text.len() || !text.ends_with('\n'))
    {
        call.check()?;
        let reach = text.ceil_char_boundary((found.start() + 2 * REACH).min(text.len()));
        let line_end = text[found.start()..reach].find('\n').map(|end| found.start() + end);
        let end = line_end.unwrap_or(reach);
        if count >= skip && matches.len() < wanted {
            line += memchr::memchr_iter(b'\n', &kept.as_bytes()[counted_to..found.start()]).count();
            counted_to = found.start();
            let line_start = text[..found.start()].rfind('\n').map_or(0, |end| end + 1);
            let start = line_start.max(text.floor_char_boundary(found.start().saturating_sub(REACH)));
            let short = |line| clip(line, REACH).into_owned();
            let mut before: Vec<_> = text[..line_start].lines().rev().take(context).map(short).collect();
            before.reverse();
            let found = Match {
                offset: (!(start == 0 || kept[..start].ends_with('\n'))
                    || (line_end.is_none() && end < text.len()))
                .then_some(start),
                text: text[start..end].trim_end_matches('\r').to_owned(),
                after: text[end..]
                    .lines()
                    .take(if context > 0 { context + 1 } else { 0 })
                    .skip(1)
                    .map(short)
                    .collect(),
                line,
                before,
            };
            if budget.admit(&found) { matches.push(found) } else { wanted = 0 }
        }
        (count, at) = (count + 1, line_end.map_or(end, |end| end + 1));
    }
    check_offset(skip, count)?;
    let next = Some(skip + matches.len()).filter(|next| *next < count).map(|next| args.from(next));
    Ok(Part {
        match_count: Some(count),
        returned_matches: Some(matches.len()),
        limited: next.is_some(),
        matches: Some(matches),
        next,
        ..Part::default()
    })
}
