//! Ingestion, absorption, dreams and `wikiman`.

mod absorbing;
mod code;
mod dreaming;
mod filters;
mod formats;
mod ingesting;
mod merging;
mod origins;
mod remaking;
mod resuming;
mod scans;
mod sections;
mod stale;
mod undoing;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::model::Model;
use crate::support::{Folder, Ran, files_below, run};

/// An empty wiki, and these files in `src/` beside it.
fn source<T: AsRef<[u8]>>(files: impl IntoIterator<Item = (&'static str, T)>) -> Folder {
    Folder::with(files.into_iter().map(|(path, text)| (format!("../src/{path}"), text)))
}

fn attempt(folder: &Folder, command: &str, options: &[&str]) -> Ran {
    run(folder.command(&[&[command, "wikiroot=wiki"], options].concat()).env("PATH", "/usr/bin:/bin"))
}

/// The report, whose `ok` the exit code must agree with.
#[track_caller]
fn report(folder: &Folder, command: &str, options: &[&str]) -> Value {
    let ran = attempt(folder, command, options);
    let report = ran.json();
    assert_eq!(ran.code == 0, report["ok"] == true, "{report}");
    report
}

#[track_caller]
fn ingest(folder: &Folder, options: &[&str]) -> Value {
    report(folder, "ingest", &[&["ingestsource=src"], options].concat())
}

#[track_caller]
fn tool(folder: &Folder, call: &[&str]) -> Value {
    attempt(folder, "wiki-ops", &[&["--"], call].concat()).json()
}

#[track_caller]
fn assert_no_broken_link(folder: &Folder) {
    let found = tool(folder, &["lint", "type=broken_link"]);
    assert_eq!(found["count"], 0, "{found}");
}

fn option_for(model: &Model) -> String {
    format!("model={}", model.definition(""))
}

/// Without the log and hidden files.
fn pages(folder: &Folder) -> BTreeMap<String, String> {
    let files =
        files_below(&folder.path("")).into_iter().map(|(path, bytes)| (path.display().to_string(), bytes));
    let pages = files.filter(|(path, _)| !path.starts_with('.') && path != "log.md");
    pages.map(|(path, bytes)| (path, String::from_utf8(bytes).unwrap())).collect()
}
