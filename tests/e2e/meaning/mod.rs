mod keeping;
mod local;
mod qdrant;
mod recall;
mod search;
mod service;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Client, Folder, eventually};

const PAGES: [(&str, &str); 3] = [
    ("garage.md", "# Garage\n\nOpen on Mondays.\n\n## Parking\n\nLeave the automobile outside.\n"),
    ("pets.md", "# Pets\n\nA puppy may come to the office.\n"),
    ("money.md", "# Money\n\nSend each invoice to finance.\n"),
];

/// With a home of its own, and the wiki or store in `wiki`.
fn command(folder: &Folder, server: &str, options: &[&str]) -> Command {
    let place = if server == "memory" { "datadir=wiki/store" } else { "wikiroot=wiki" };
    folder.command(&[&[server, place, "homedir=home"], options].concat())
}

fn embedding(client: &mut Client) -> Value {
    client.call("context", json!({}))["embedding"].take()
}

#[track_caller]
fn wait_for_vectors(client: &mut Client) {
    eventually("all is embedded", || {
        let state = embedding(client);
        state["coverage"] == 1.0 && state.get("error").is_none()
    });
}

#[track_caller]
fn embedded(folder: &Folder, options: &[&str]) -> Client {
    let mut client = Client::connect(&mut command(folder, "wiki", options));
    wait_for_vectors(&mut client);
    client
}

fn warnings(reply: &Value) -> String {
    reply.get("warnings").map(Value::to_string).unwrap_or_default()
}
