//! What a conversion left out or doubts, in one sentence for each cause.

use common::text::{clip, one_line};
use indexmap::{IndexMap, IndexSet};

const MAX_NAMED: usize = 20;
const MAX_NAME_BYTES: usize = 80;

#[derive(Debug, Default)]
pub struct Warnings(IndexMap<&'static str, IndexSet<String>>);

impl Warnings {
    pub const WHITE_TEXT: &'static str = "White text on a white background is left out";

    /// `cause` is a sentence without its full stop, such as `Hidden text is left out`.
    pub fn add(&mut self, cause: &'static str) {
        self.0.entry(cause).or_default();
    }

    /// Adds `name` to the sheets, slides or pages that are listed after `cause`.
    pub fn name(&mut self, cause: &'static str, name: impl ToString) {
        self.0.entry(cause).or_default().insert(name.to_string());
    }

    pub fn extend(&mut self, more: Warnings) {
        for (cause, names) in more.0 {
            self.0.entry(cause).or_default().extend(names);
        }
    }

    pub fn into_sentences(self) -> Vec<String> {
        let sentence = |(cause, names): (&str, IndexSet<String>)| {
            let listed: Vec<_> =
                names.iter().take(MAX_NAMED).map(|name| one_line(&clip(name, MAX_NAME_BYTES))).collect();
            match names.len() {
                0 => format!("{cause}."),
                1..=MAX_NAMED => format!("{cause}: {}.", listed.join(", ")),
                count => format!("{cause}: {} and {} more.", listed.join(", "), count - MAX_NAMED),
            }
        };
        self.0.into_iter().map(sentence).collect()
    }
}
