//! What a person sees of a reply while it arrives: its text, or the `answer` of its action.

use super::{Protocol, TAGS, without_thinking};

#[derive(Clone)]
pub struct Showing {
    protocol: Protocol,
    /// What has arrived and is not shown yet.
    held: String,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Opening,
    Plain,
    InAnswer,
    Over,
}

impl Showing {
    pub fn new(protocol: Protocol) -> Showing {
        Showing { protocol, held: String::new(), phase: Phase::Opening }
    }

    /// What to show now that `piece` has arrived.
    pub fn take(&mut self, piece: &str) -> String {
        self.held += piece;
        if self.phase == Phase::Opening {
            self.open();
        }
        match self.phase {
            Phase::Plain => std::mem::take(&mut self.held),
            Phase::InAnswer => self.unescaped(),
            Phase::Opening | Phase::Over => String::new(),
        }
    }

    /// Whether an action's `answer` has begun and not ended.
    pub fn is_within_answer(&self) -> bool {
        self.phase == Phase::InAnswer
    }

    fn open(&mut self) {
        let said = without_thinking(&self.held).1.trim_start();
        let may_be_tag = TAGS.iter().any(|tag| format!("<{tag}>").starts_with(said));
        let answer = || {
            said.split_once("\"answer\"")?.1.trim_start().strip_prefix(':')?.trim_start().strip_prefix('"')
        };
        let next = match self.protocol {
            Protocol::Native => (!may_be_tag).then_some((Phase::Plain, said)),
            Protocol::Actions => answer().map(|start| (Phase::InAnswer, start)),
        };
        if let Some((phase, rest)) = next {
            // Trimming must not join this piece to the next.
            let start = self.held.rfind(rest).filter(|_| !rest.is_empty()).unwrap_or(self.held.len());
            (self.phase, self.held) = (phase, self.held[start..].to_owned());
        }
    }

    /// As much of the JSON string as is whole.
    fn unescaped(&mut self) -> String {
        let (bytes, mut end) = (self.held.as_bytes(), 0);
        while end < bytes.len() && bytes[end] != b'"' {
            let length = match bytes[end..] {
                [b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..] => 12,
                [b'\\', b'u', ..] => 6,
                [b'\\', ..] => 2,
                _ => 1,
            };
            if end + length > bytes.len() {
                break;
            }
            end += length;
        }
        if bytes.get(end) == Some(&b'"') {
            self.phase = Phase::Over;
        }
        let whole: String = self.held.drain(..self.held.floor_char_boundary(end)).collect();
        serde_json::from_str(&format!("\"{whole}\"")).unwrap_or(whole)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_is_shown_wherever_the_pieces_break() {
        for (protocol, reply, shown) in [
            (
                Protocol::Actions,
                r#"{"thought": "t", "answer": "a \"é\"\n\ud83d\ude00 b", "state": {}}"#,
                "a \"é\"\n😀 b",
            ),
            (Protocol::Native, "<think>hm</think>\nIt is <b> 2", "It is <b> 2"),
        ] {
            for size in 1..20 {
                let (mut showing, chars) = (Showing::new(protocol), reply.chars().collect::<Vec<_>>());
                assert_eq!(
                    chars
                        .chunks(size)
                        .map(|piece| showing.take(&String::from_iter(piece)))
                        .collect::<String>(),
                    shown,
                    "{size}"
                );
            }
        }
    }
}
