//! `mini-a completions`. The shells' scripts ask the program itself, so they never go stale.

use std::process::ExitCode;

use common::launch::{self, Entry};
use common::schema::{self, Schema};
use common::{Error, Result, coerce};

use crate::{clients, entry};

const SCRIPTS: [(&str, &str); 3] = [
    ("bash", include_str!("mini-a.bash")),
    ("zsh", include_str!("mini-a.zsh")),
    ("fish", include_str!("mini-a.fish")),
];
const COMMANDS: [&str; 5] = ["setup", "doctor", "completions", "catalog", "--help"];

const USAGE: &str =
    "mini-a completions bash|zsh|fish: Print the script that completes servers, options and tools.

  source <(mini-a completions bash)     in ~/.bashrc
  source <(mini-a completions zsh)      in ~/.zshrc, after compinit
  mini-a completions fish | source      in ~/.config/fish/config.fish";

pub fn run(entries: &[Entry], words: &[String]) -> Result<ExitCode> {
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    match words[..] {
        ["--", ref before @ .., typed] => {
            let mut found = candidates(entries, before, typed);
            found.retain(|own| own.to_lowercase().starts_with(&typed.to_lowercase()));
            if found.is_empty() { Ok(ExitCode::SUCCESS) } else { launch::print(&found.join("\n")) }
        }
        _ if words.iter().all(|word| launch::asks_for_help(word)) => launch::print(USAGE),
        _ => match SCRIPTS.iter().find(|(shell, _)| words == [*shell]) {
            Some((_, script)) => launch::print(script),
            None => Err(Error::option("Name one shell: bash, zsh or fish.")),
        },
    }
}

fn candidates(entries: &[Entry], before: &[&str], typed: &str) -> Vec<String> {
    let listed = |names: Vec<&str>| names.into_iter().map(str::to_owned).collect();
    let options_of = |name| {
        let entry = entries.iter().find(|entry| entry.answers_to(name));
        entry.map(|entry| members(&entry.options(), typed)).unwrap_or_default()
    };
    match *before {
        [] if !typed.contains('=') => {
            let names = entries
                .iter()
                .map(|entry| if entry.about.name == "goal" { "goal=" } else { entry.about.name });
            listed(names.chain(COMMANDS).collect())
        }
        ["completions"] => listed(SCRIPTS.map(|(shell, _)| shell).into()),
        ["setup"] => listed(clients::NAMES.map(|(name, _)| name).into()),
        ["setup", _] | ["doctor"] => listed(launch::server_names()),
        ["setup", _, server, ..] => [options_of(server), members(&entry::own_options(), typed)].concat(),
        ["doctor", server, ..] => options_of(server),
        [server, ref rest @ ..] if !server.contains('=') => {
            let mut tools = launch::inputs_of(server).into_iter();
            match rest.splitn(2, |word| *word == "--").nth(1) {
                None => options_of(server),
                Some([]) => tools.map(|(name, _)| name).collect(),
                Some([tool, ..]) => tools
                    .find(|(name, _)| name == tool)
                    .map(|(_, input)| members(&input, typed))
                    .unwrap_or_default(),
            }
        }
        _ => options_of("goal"),
    }
}

/// The keys, or once one is typed, the values that it can have.
fn members(schema: &Schema, typed: &str) -> Vec<String> {
    let Some((key, _)) = typed.split_once('=') else {
        return schema::properties(&schema::listed(schema)).map(|(name, _)| format!("{name}=")).collect();
    };
    let values = match coerce::declared(schema, key) {
        Some((_, member)) if schema::text(member, "type") == "boolean" => vec!["true", "false"],
        Some((_, member)) => schema::strings(member, "enum").collect(),
        None => Vec::new(),
    };
    values.into_iter().map(|value| format!("{key}={value}")).collect()
}
