//! Redacting text that arrives in pieces, where a secret may span several.

use super::Redactor;
use super::redactor::spans_of;
use crate::text::is_plain;

/// The pieces that it gives add up to [`Redactor::answer`] of the whole text.
///
/// Dropping it without [`finish`](Self::finish) drops what it holds back, which suits a text that was cut off.
pub struct RedactedStream<'r> {
    redactor: &'r Redactor,
    /// The end of the text so far, which may turn out to be the start of a secret.
    held: String,
}

impl<'r> RedactedStream<'r> {
    pub(super) fn new(redactor: &'r Redactor) -> RedactedStream<'r> {
        RedactedStream { redactor, held: String::new() }
    }

    /// What can be shown now that `piece` has arrived.
    pub fn push(&mut self, piece: &str) -> String {
        self.held.push_str(piece);
        let text = self.held.as_str();
        let begun_at = |secret: &String| {
            let earliest = (text.len() + 1).saturating_sub(secret.len());
            (earliest..text.len()).find(|at| text.get(*at..).is_some_and(|end| secret.starts_with(end)))
        };
        let mut cut = self.redactor.distinct_values().filter_map(begun_at).min().unwrap_or(text.len());
        // A whole secret that the cut would split waits too.
        let whole = spans_of(self.redactor.distinct_values(), text);
        while let Some(split) = whole.iter().find(|span| span.start < cut && cut < span.end) {
            cut = split.start;
        }
        let ready = self.redactor.answer(&text[..cut]).into_owned();
        self.held.drain(..cut);
        ready
    }

    /// The rest of a text that has ended.
    pub fn finish(self) -> String {
        self.redactor.answer(&self.held).into_owned()
    }
}

/// Follows a log line by line, where the lines of a private key look like nothing by themselves.
#[derive(Default)]
pub struct KeyBlocks {
    is_inside: bool,
}

impl KeyBlocks {
    /// Whether `line` is part of a key's body.
    pub fn hides(&mut self, line: &str) -> bool {
        let is_body = self.is_inside
            && line.split_whitespace().last().is_none_or(|word| is_plain(word, "+/=,-:"))
            && !line.contains("-----END");
        self.is_inside = is_body
            || (line.contains("-----BEGIN") && line.contains("PRIVATE KEY") && !line.contains("-----END"));
        is_body
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_three_pieces_give_the_whole_answer() {
        let redactor = Redactor::new(["key-é-12345", "12345-more", "key-é-12345-longer"]);
        let text = "a key-é-12345-more, key-é-12345-longer key-key-é-12345 and key-é";
        let cuts: Vec<_> = text.char_indices().map(|(at, _)| at).collect();
        for (number, &first) in cuts.iter().enumerate() {
            for &second in &cuts[number..] {
                let mut stream = redactor.stream();
                let shown =
                    [&text[..first], &text[first..second], &text[second..]].map(|piece| stream.push(piece));
                assert_eq!(
                    shown.concat() + &stream.finish(),
                    "a <redacted>, <redacted> key-<redacted> and key-é"
                );
            }
        }
    }

    #[test]
    fn the_lines_of_a_private_key_are_hidden_and_no_others() {
        let mut blocks = KeyBlocks::default();
        let lines = [
            "QUJD",
            "key: -----BEGIN EC PRIVATE KEY-----",
            "QUJD+/",
            "12:00 REVG==",
            "-----END EC PRIVATE KEY-----",
            "QUJD",
        ];
        assert_eq!(lines.map(|line| blocks.hides(line)), [false, false, true, true, false, false]);
    }

    #[test]
    fn text_that_starts_no_secret_is_not_held_back() {
        assert_eq!(Redactor::new(["key-12345"]).stream().push("Plain words. "), "Plain words. ");
    }
}
