//! Wikis in buckets, in clusters and on static hosts.

mod attributes;
mod bundles;
mod contract;
mod copying;
mod deleted_history;
mod front;
pub mod homes;
mod native;
mod outages;
mod refusals;
mod settings;
mod vaults;
mod writers;

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Client, each, mini_a};

/// A debug build reads ten thousand objects slowly.
const PATIENCE: Duration = Duration::from_secs(180);

fn command(server: &str, options: &[String], more: &[&str]) -> std::process::Command {
    let mut command = mini_a(&[server]);
    command.args(options).args(more).env("AWS_EC2_METADATA_DISABLED", "true");
    command
}

fn serve(server: &str, options: &[String], more: &[&str]) -> Client {
    let mut client = Client::connect(&mut command(server, options, more));
    client.patience = PATIENCE;
    client
}

#[track_caller]
fn text_of(client: &mut Client, page: &str) -> String {
    client.call("read", json!({"path": page}))["body"].as_str().unwrap().to_owned()
}

fn warnings(result: &Value) -> String {
    result.get("warnings").map(|warnings| each(warnings, "").join("\n")).unwrap_or_default()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in: {text}");
}
