//! `setup`, `doctor` and `completions`.

mod completions;
mod doctor;
mod entries;

use crate::support::{Folder, Ran, run};

fn home() -> Folder {
    Folder::with([("page.md", "# Kettle\n\nDescale it monthly.\n")])
}

/// The folder is both the working folder and the home.
fn at_home(folder: &Folder, words: &[&str]) -> Ran {
    run(folder.command(words).env("HOME", folder.path("../")))
}
