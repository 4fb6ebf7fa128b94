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

/// For a program that ends while a question of its own is still open.
pub fn restore() {
    if crossterm::terminal::is_raw_mode_enabled().unwrap_or(false) {
        let _ = crossterm::terminal::disable_raw_mode();
        let _ = crossterm::execute!(std::io::stderr(), crossterm::cursor::Show);
    }
}
