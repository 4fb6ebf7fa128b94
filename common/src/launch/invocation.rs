//! The command line of the mode that is running, for one whose options change as it runs.

use std::sync::OnceLock;

use super::{Entry, entries};
use crate::options::Parsed;
use crate::schema::Schema;
use crate::{Error, Result};

static CURRENT: OnceLock<Invocation> = OnceLock::new();

pub struct Invocation {
    entry: &'static Entry,
    pub words: Vec<String>,
}

impl Invocation {
    pub(super) fn note(name: &str, words: &[String]) {
        if let Some(entry) = entries().find(|entry| entry.about.name == name) {
            let _ = CURRENT.set(Invocation { entry, words: words.to_vec() });
        }
    }

    pub fn current() -> Result<&'static Invocation> {
        CURRENT.get().ok_or_else(|| Error::internal("no mode is running"))
    }

    pub fn schema(&self) -> Schema {
        self.entry.options()
    }

    /// As if they had been the command line.
    pub fn read(&self, words: &[String]) -> Result<Parsed> {
        self.entry.read(words)
    }
}
