//! The start and the end of a stream, in bounded memory, to show in a reply.

use std::collections::VecDeque;

use common::paging::json_size;

pub struct Capture {
    limit: usize,
    head: Vec<u8>,
    /// What came last, after the head.
    tail: VecDeque<u8>,
    total: u64,
    /// Where in the stream the head starts.
    start: u64,
}

pub struct Excerpt {
    pub text: String,
    /// Where in the stream the part starts that is left out, if one is.
    pub cut_at: Option<u64>,
}

impl Capture {
    pub fn new(limit: usize) -> Capture {
        Capture { limit, head: Vec::new(), tail: VecDeque::new(), total: 0, start: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.total == 0
    }

    /// How many bytes it holds.
    pub fn len(&self) -> usize {
        self.head.len() + self.tail.len()
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (head, rest) = bytes.split_at(bytes.len().min(self.limit / 2 - self.head.len()));
        self.head.extend(head);
        let room = self.limit - self.limit / 2;
        self.tail.extend(&rest[rest.len().saturating_sub(room)..]);
        self.tail.drain(..self.tail.len().saturating_sub(room));
    }

    /// What has come since the last call. While `is_open`, half a character waits for its other half.
    pub fn take_at_most(&mut self, bytes: usize, is_open: bool) -> Excerpt {
        let Capture { mut head, tail, mut total, limit, start } =
            std::mem::replace(self, Capture::new(self.limit));
        let mut tail = Vec::from(tail);
        let is_whole = total <= limit as u64;
        if is_whole {
            tail.splice(0..0, std::mem::take(&mut head));
        }
        if is_open {
            self.push(&tail.split_off(without_open_end(&tail).len()));
            total -= self.total;
        }
        self.start = start + total;
        // JSON spells a control character in six bytes.
        let fits = |text: &str| json_size(text) <= bytes + bytes / 6 + 100;
        if is_whole {
            let text = String::from_utf8_lossy(&tail).into_owned();
            if fits(&text) {
                return Excerpt { text, cut_at: None };
            }
            head = tail.drain(..tail.len() / 2).collect();
        }
        let (mut head, mut tail) = (&head[..], &tail[..]);
        loop {
            head = without_open_end(head);
            tail = &tail[tail.iter().take(3).take_while(|byte| *byte & 0xc0 == 0x80).count()..];
            let omitted = total - (head.len() + tail.len()) as u64;
            let text = format!(
                "{}\n[... {omitted} bytes truncated ...]\n{}",
                String::from_utf8_lossy(head),
                String::from_utf8_lossy(tail)
            );
            if fits(&text) {
                return Excerpt { text, cut_at: Some(start + head.len() as u64) };
            }
            (head, tail) = (&head[..head.len() * 3 / 4], &tail[tail.len().div_ceil(4)..]);
        }
    }
}

/// `bytes` without half a character at their end.
pub fn without_open_end(bytes: &[u8]) -> &[u8] {
    let last = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let is_open = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
    &bytes[..bytes.len() - if is_open { last.len() } else { 0 }]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fault_13_no_cut_and_no_read_splits_a_character() {
        let text = "é→語🦀".repeat(20);
        for limit in 16..40 {
            let mut capture = Capture::new(limit);
            text.as_bytes().chunks(7).for_each(|chunk| capture.push(chunk));
            let cut = capture.take_at_most(limit, false).text;
            let (head, rest) = cut.split_once("\n[... ").unwrap();
            let (omitted, tail) = rest.split_once(" bytes truncated ...]\n").unwrap();
            assert!(text.starts_with(head) && text.ends_with(tail));
            assert_eq!(head.len() + omitted.parse::<usize>().unwrap() + tail.len(), text.len());

            let read = |chunk| {
                capture.push(chunk);
                capture.take_at_most(limit, true).text
            };
            assert_eq!(text.as_bytes().chunks(5).map(read).collect::<String>(), text);
        }
    }
}
