//! `mini-a setup`: prints a server's entry for a client, or writes it into the client's file.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use common::confined::read_file;
use common::console::style::{Ink, note};
use common::durable::{self, Access};
use common::editable::Editable;
use common::launch::{self, Entry};
use common::options::{self, UserPath};
use common::schema::{self, Schema};
use common::text::is_plain;
use common::{Code, Error, Result, coerce};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::clients::{self, Client, Scope};
use crate::invocation::Invocation;
use crate::merge::merged;

/// Claude Code keeps its history in the same file.
const MAX_FILE_BYTES: u64 = 64 << 20;
const HIDDEN: &str = "<hidden>";

#[derive(Deserialize, JsonSchema)]
struct Options {
    /// Put the entry into the client's file, and keep a backup.
    #[serde(default)]
    write: bool,
    /// What the client calls the server, in place of its own name.
    #[schemars(length(max = 64))]
    name: Option<String>,
    /// Your own file, or that of the project in this folder.
    #[serde(default)]
    #[schemars(extend("default" = "user"))]
    scope: Scope,
    /// The client's file, if it is elsewhere.
    clientfile: Option<UserPath>,
}

pub(crate) fn own_options() -> Schema {
    schema::input::<Options>()
}

fn usage() -> String {
    format!(
        "mini-a setup <client> <server> key=value ...: Print the entry with which a client starts a server.

Clients: {}
Servers: {}

Options, besides the server's own:
{}
Examples:
  mini-a setup claude-desktop wiki wikiroot=~/notes write=true
  mini-a setup vscode shell cwd=. scope=project",
        clients::NAMES.map(|(name, _)| name).join(", "),
        launch::server_names().join(", "),
        launch::described(&own_options()),
    )
}

pub fn run(entries: &[Entry], words: &[String]) -> Result<ExitCode> {
    if words.is_empty() || words.iter().any(|word| launch::asks_for_help(word)) {
        return launch::print(&usage());
    }
    let client = Client::named(&words[0])?;
    let server = words.get(1).ok_or_else(|| {
        Error::option(format!("Name a server after the client: {}.", launch::server_names().join(", ")))
    })?;
    let server = crate::server(entries, server)?;
    let schema = own_options();
    let is_own =
        |word: &String| word.split_once('=').is_some_and(|(key, _)| coerce::declared(&schema, key).is_some());
    let (own, servers): (Vec<_>, Vec<_>) = words[2..].iter().cloned().partition(is_own);
    let options: Options = launch::typed(&options::parse(&own, &[], &schema, &[])?.values)?;
    let name = options.name.as_deref().unwrap_or(server.about.name);
    if !is_plain(name, "-_") {
        return Err(Error::option("`name` may have letters, digits, `-` and `_`."));
    }
    if options.clientfile.is_some() && options.scope == Scope::Project {
        return Err(Error::option("`clientfile` and `scope` both choose the file. Drop one."));
    }
    server.check(&servers)?;
    let mut invocation = Invocation::new(server, entries, &servers)?;
    let file = options.clientfile.map_or_else(|| client.file(options.scope), |own| Ok(own.to_path_buf()))?;
    let file = std::path::absolute(file).map_err(Error::internal)?;

    let mut notes = std::mem::take(&mut invocation.notes);
    let has_secrets = !invocation.env.is_empty();
    if options.write {
        let outcome = write(&file, |text| merged(text, client, name, &invocation))?;
        notes.push(format!("It replaces any earlier entry `{name}`. `name=` keeps several."));
        notes.extend(
            has_secrets.then(|| "The file now holds a secret. Do not share or commit it.".to_owned()),
        );
        launch::print(&outcome)?;
    } else {
        invocation.env.iter_mut().for_each(|(_, secret)| HIDDEN.clone_into(secret));
        launch::print(&merged("", client, name, &invocation).map_err(Error::internal)?)?;
        notes.extend(has_secrets.then(|| format!("Put each option's value in place of {HIDDEN}.")));
        notes.push(format!("This belongs in {}. `write=true` puts it there.", file.display()));
    }
    notes.iter().for_each(|own| note(Ink::Dim.on(own)));
    Ok(ExitCode::SUCCESS)
}

/// Says what it did.
fn write(file: &Path, change: impl Fn(&str) -> coerce::Fitted<String>) -> Result<String> {
    let shown = file.display();
    let failed =
        |error: io::Error| Error::new(Code::UNAVAILABLE, format!("{shown} cannot be changed: {error}."));
    let refused =
        |problem: &str| Error::new(Code::CONFLICT, format!("{shown} is unchanged, since it {problem}"));
    let _turn = take_turn(file).map_err(failed)?;
    durable::recover().map_err(failed)?;
    let old = match read_file(file, MAX_FILE_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        read => Some(read.map_err(failed)?),
    };
    let mut edited = Editable::new(old.clone().unwrap_or_default());
    let text = change(edited.text()).map_err(|problem| refused(&problem))?;
    edited.rewrite(0..edited.text().len(), &text)?;
    if old.as_deref() == Some(edited.bytes()) {
        return Ok(format!("{shown} has this entry already."));
    }
    let backup = old.map(|bytes| back_up(file, &bytes)).transpose().map_err(failed)?;
    durable::replace(file, edited.bytes(), Access::Private).map_err(failed)?;
    let kept = backup.map(|path| format!(" The old one is {}.", path.display())).unwrap_or_default();
    Ok(format!("Wrote {shown}.{kept} Restart the client to load it."))
}

/// Locks the folder, since `<file>.lock` is a name that Claude Code uses itself.
fn take_turn(file: &Path) -> io::Result<Option<std::fs::File>> {
    let folder = file.parent().unwrap_or(file);
    std::fs::create_dir_all(folder)?;
    Ok(std::fs::File::open(folder).ok().filter(|folder| folder.lock().is_ok()))
}

/// No earlier backup is replaced.
fn back_up(file: &Path, bytes: &[u8]) -> io::Result<PathBuf> {
    let numbered = |number: u32| file.with_added_extension(format!("{number}.bak"));
    let free = (1..=u32::MAX).map(numbered).find(|path| path.symlink_metadata().is_err());
    let path = free.ok_or(io::ErrorKind::AlreadyExists)?;
    durable::replace(&path, bytes, Access::Private).map(|()| path)
}
