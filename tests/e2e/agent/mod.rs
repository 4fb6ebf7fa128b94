mod care;
mod connections;
mod context;
mod cost;
mod crashes;
mod custom;
mod definitions;
mod guards;
mod images;
mod memory;
pub mod outside;
mod plans;
mod prompt;
mod protocols;
mod safety;
mod served;
mod steps;
mod tools;

use std::process::Command;

use crate::support::model::{Model, Say, Sent};
use crate::support::{Folder, Ran, mock, run};

pub fn empty() -> Folder {
    Folder::with([("unused", "")])
}

/// It works in the folder's `wiki/`, and its home is `home/.openaf-mini-a` there.
pub fn command(folder: &Folder, model: &Model, words: &[&str]) -> Command {
    let mut command = folder.command(words);
    command.current_dir(folder.path("")).env("HOME", folder.path("home")).env("PATH", "/usr/bin:/bin");
    command.env("OAF_MODEL", model.definition(""));
    command
}

/// Works one goal with a model that follows `script`.
pub fn work(folder: &Folder, options: &[&str], script: impl IntoIterator<Item = Say>) -> (Ran, Vec<Sent>) {
    let model = Model::saying(script);
    let ran = run(&mut command(folder, &model, &[&["goal=Do the job"], options].concat()));
    (ran, model.sent())
}

/// Works a goal that must end well.
#[track_caller]
pub fn worked(folder: &Folder, options: &[&str], script: impl IntoIterator<Item = Say>) -> Vec<Sent> {
    let (ran, sent) = work(folder, options, script);
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    sent
}

pub fn with_mock(switches: &[&str]) -> String {
    format!("mcp={}", mock("mock", switches))
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in: {text}"));
}
