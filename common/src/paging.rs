//! Keeping a reply small, and saying where it stopped.

use std::io;

use serde::Serialize;

use crate::text::{prefix_bytes, prefix_chars};
use crate::{Error, Result};

/// Bytes of JSON that the items of a reply may take, unless the caller asks for more items.
pub const DEFAULT_REPLY_BYTES: usize = 16_000;
/// Bytes of JSON that the items of any reply may take.
pub const MAX_REPLY_BYTES: usize = 64_000;

/// The room that is left in a reply.
#[derive(Debug, Clone, Copy)]
pub struct Budget {
    bytes: usize,
    untouched: bool,
}

impl Default for Budget {
    fn default() -> Self {
        Budget::of(DEFAULT_REPLY_BYTES)
    }
}

impl Budget {
    pub fn of(bytes: usize) -> Self {
        Budget { bytes, untouched: true }
    }

    /// The large budget for a caller who asked for more than the default.
    pub fn raised_if(asked_for_more: bool) -> Self {
        Budget::of(if asked_for_more { MAX_REPLY_BYTES } else { DEFAULT_REPLY_BYTES })
    }

    /// Takes room for `item`, if there is any. The first item always fits, so that paging moves on.
    pub fn admit(&mut self, item: &impl Serialize) -> bool {
        let size = json_size(item) + 1;
        if size > self.bytes && !self.untouched {
            return false;
        }
        *self = Budget { bytes: self.bytes.saturating_sub(size), untouched: false };
        true
    }

    pub fn bytes_left(&self) -> usize {
        self.bytes
    }

    /// Bytes of plain text that should still fit, leaving some for JSON's escapes.
    pub fn text_room(&self) -> usize {
        self.bytes * 7 / 8
    }

    /// The start of `text` that fits in `max_chars` and in this budget.
    pub fn prefix<'t>(&self, text: &'t str, max_chars: usize) -> &'t str {
        let mut part = prefix_chars(text, max_chars);
        while let size = json_size(part)
            && size > self.bytes
            && !part.is_empty()
        {
            part = prefix_bytes(part, part.len() * self.text_room() / size);
        }
        part
    }

    /// The first of `items` that fit.
    pub fn fill<T: Serialize>(&mut self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        items.into_iter().take_while(|item| self.admit(item)).collect()
    }
}

/// One reply's part of a longer list.
#[derive(Debug)]
pub struct Slice<T> {
    pub items: Vec<T>,
    /// The offset of the first item that was left out.
    pub next: Option<usize>,
}

/// Up to `limit` of `all`, from `offset` on, as far as they fit. `shape` runs only on those.
pub fn slice<S, T: Serialize>(
    all: &[S],
    offset: usize,
    limit: usize,
    mut budget: Budget,
    shape: impl FnMut(&S) -> T,
) -> Result<Slice<T>> {
    check_offset(offset, all.len())?;
    let items = budget.fill(all[offset..].iter().take(limit).map(shape));
    let end = offset + items.len();
    Ok(Slice { items, next: (end < all.len()).then_some(end) })
}

/// The same for items that are already in shape.
pub fn take<T: Serialize>(all: Vec<T>, offset: usize, limit: usize, mut budget: Budget) -> Result<Slice<T>> {
    let total = all.len();
    check_offset(offset, total)?;
    let items = budget.fill(all.into_iter().skip(offset).take(limit));
    let end = offset + items.len();
    Ok(Slice { items, next: (end < total).then_some(end) })
}

pub fn check_offset(offset: usize, total: usize) -> Result<()> {
    if offset > 0 && offset >= total {
        return Err(Error::argument(format!(
            "`offset` is {offset}, but there are only {total} items. Pass `next` from the last reply, or no offset."
        )));
    }
    Ok(())
}

/// The length of `value` as compact JSON.
pub fn json_size(value: &(impl Serialize + ?Sized)) -> usize {
    measure_json(value, <[u8]>::len)
}

/// Roughly the tokens of `value` as compact JSON. Prose has four bytes to a token, but digits and punctuation have
/// two, Base64 and hex have less, and a character of Chinese is a token by itself.
pub fn json_tokens(value: &(impl Serialize + ?Sized)) -> usize {
    let quarters = |byte: &u8| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b' ' => 1,
        // A character of several bytes is counted by its first.
        0x80..0xc0 => 0,
        0xe0..0xf0 => 4,
        0xf0.. => 8,
        _ => 2,
    };
    let is_digit_of_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
    let of_run = |run: &[u8]| if is_encoded(run) { 3 * run.len() } else { run.iter().map(quarters).sum() };
    let of_piece = |piece: &[u8]| {
        piece.chunk_by(|a, b| is_digit_of_base64(a) && is_digit_of_base64(b)).map(of_run).sum()
    };
    measure_json(value, of_piece) / 4
}

/// Whether `run` is Base64 or hex, and no name or path. In those a new word, which is a capital after a small letter or
/// a change between letters and digits, starts at nearly every other byte. In a name it starts at every fifth.
fn is_encoded(run: &[u8]) -> bool {
    const MIN_BYTES: usize = 20;
    let starts_word = |pair: &&[u8]| {
        matches!(
            pair,
            [b'a'..=b'z', b'A'..=b'Z']
                | [b'a'..=b'z' | b'A'..=b'Z', b'0'..=b'9']
                | [b'0'..=b'9', b'a'..=b'z' | b'A'..=b'Z']
        )
    };
    run.len() >= MIN_BYTES && run.windows(2).filter(starts_word).count() * 10 >= run.len() * 3
}

fn measure_json(value: &(impl Serialize + ?Sized), measure: impl Fn(&[u8]) -> usize) -> usize {
    struct Sum<F>(usize, F);
    impl<F: Fn(&[u8]) -> usize> io::Write for Sum<F> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += self.1(bytes);
            Ok(bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut sum = Sum(0, measure);
    serde_json::to_writer(&mut sum, value).map_or(usize::MAX / 8, |()| sum.0)
}

/// The most that one text may show, if the short ones show all of theirs and the others share what is left.
pub fn fair_share(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (at, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - at);
        if *size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paging_yields_each_item_once_even_when_one_is_over_budget() {
        let all = ["a", "bb", "this one is far over the budget", "c", "d"];
        let (mut seen, mut next) = (Vec::new(), Some(0));
        while let Some(offset) = next {
            let part = slice(&all, offset, 3, Budget::of(10), |item| *item).unwrap();
            seen.push(part.items);
            next = part.next;
        }
        assert_eq!(seen, [&all[..2], &all[2..3], &all[3..]]);
    }

    #[test]
    fn a_prefix_fits_any_budget_however_small() {
        for bytes in 0..20 {
            let part = Budget::of(bytes).prefix("é\"\n and more than fits in any", 100);
            assert!(json_size(part) <= bytes || part.is_empty(), "{bytes}: {part}");
        }
    }

    #[test]
    fn names_and_paths_cost_no_more_than_their_words() {
        for text in
            ["getElementsByTagNameInDocument", "servers/agent/src/x86_64/utf8_names", "MAX_REPLY_BYTES_OF_V2"]
        {
            let (start, end) = text.split_at(text.len() / 2);
            assert_eq!(json_tokens(&format!("{text} ")), json_tokens(&format!("{start} {end}")), "{text}");
        }
    }

    #[test]
    fn an_offset_past_the_end_is_an_error() {
        assert!(slice(&[1, 2], 2, 5, Budget::default(), |n| *n).is_err());
        assert!(slice(&[0; 0], 0, 5, Budget::default(), |n| *n).unwrap().items.is_empty());
    }
}
