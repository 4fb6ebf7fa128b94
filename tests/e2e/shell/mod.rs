mod asking;
mod credentials;
mod everyday;
pub mod machine;
mod policy;
mod processes;
mod running;
mod sandbox;
mod sessions;
mod settings;

use serde_json::{Value, json};

use crate::support::{Client, Folder};

/// Leaves all refusing to the kernel.
const NO_POLICY: [&str; 2] = ["shellban=[]", "shellallowpipes=true"];

fn command(folder: &Folder, options: &[&str]) -> std::process::Command {
    let mut command = folder.command(&[&["shell", "cwd=wiki"], options].concat());
    command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", folder.path(""));
    command
}

fn start(options: &[&str]) -> (Folder, Client) {
    let folder = Folder::with([("a.txt", "one\ntwo\n"), ("sub/b.txt", "b\n"), ("../outside/o.txt", "o\n")]);
    let client = Client::connect(&mut command(&folder, options));
    (folder, client)
}

#[track_caller]
fn exec(client: &mut Client, command: &str) -> Value {
    client
        .attempt("shell-exec", json!({"command": command}))
        .unwrap_or_else(|error| panic!("{command}: {error}"))
}

#[track_caller]
fn stdout(client: &mut Client, command: &str) -> String {
    let result = exec(client, command);
    assert_eq!(result["exitcode"], 0, "{result}");
    result["stdout"].as_str().unwrap().to_owned()
}
