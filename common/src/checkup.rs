//! What `mini-a doctor` finds.

use crate::Result;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verdict {
    Fine,
    /// The server works, but maybe not as meant.
    Doubtful,
    Faulty,
}

#[derive(Debug)]
pub struct Finding {
    pub subject: String,
    pub verdict: Verdict,
    /// What was seen, and unless that is fine, what to do.
    pub text: String,
}

impl Finding {
    pub fn new(subject: impl Into<String>, verdict: Verdict, text: impl Into<String>) -> Finding {
        Finding { subject: subject.into(), verdict, text: text.into() }
    }

    /// `advice` follows an error's own message.
    pub fn of(subject: impl Into<String>, outcome: Result<String>, advice: &str) -> Finding {
        match outcome {
            Ok(text) => Finding::new(subject, Verdict::Fine, text),
            Err(error) => Finding::new(subject, Verdict::Faulty, format!("{error} {advice}").trim_end()),
        }
    }
}
