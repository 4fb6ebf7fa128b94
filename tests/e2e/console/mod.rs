mod commands;
mod models;
mod terminal;

use std::process::Command;

use crate::agent::command;
use crate::support::model::Model;
use crate::support::{Folder, Ran, run};

/// It works in the folder's wiki, and its home is beside that.
fn console(folder: &Folder, model: &Model, options: &[&str]) -> Command {
    let mut command = command(folder, model, &[&["usetools=true"], options].concat());
    command.env("HOME", folder.path("../home")).env("TERM", "xterm");
    command
}

fn piped(folder: &Folder, model: &Model, options: &[&str], input: &str) -> Ran {
    folder.write("../input", input);
    run(console(folder, model, options).stdin(std::fs::File::open(folder.path("../input")).unwrap()))
}
