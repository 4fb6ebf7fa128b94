//! The commands that get a person going: `setup`, `doctor` and `completions`.

mod clients;
pub mod completions;
pub mod doctor;
pub mod entry;
mod invocation;
mod merge;

use common::launch::{self, Entry};
use common::{Error, Result};

fn server<'e>(entries: &'e [Entry], name: &str) -> Result<&'e Entry> {
    entries
        .iter()
        .find(|entry| entry.is_server() && entry.answers_to(name))
        .ok_or_else(|| Error::option(launch::no_such_server(name)))
}
