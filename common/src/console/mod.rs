//! Menus and colour, for the modes that a person works in.

pub mod forms;
pub mod prompts;
pub mod questions;
pub mod style;

use std::io::{self, IsTerminal};

/// Whether a person can be asked.
pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}
