//! Puts one server into the text of a client's file. All else stays, comments included.

use std::path::Path;

use common::coerce::Fitted;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, value};

use crate::clients::Client;
use crate::invocation::Invocation;

/// An error completes a sentence that starts with the file's name.
pub fn merged(text: &str, client: Client, name: &str, invocation: &Invocation) -> Fitted<String> {
    match client {
        Client::Codex => into_toml(text, client, name, invocation),
        _ => into_json(text, client, name, invocation),
    }
}

/// An entry is only updated if it starts this program, from wherever.
fn check_owner(name: &str, command: Option<&str>, invocation: &Invocation) -> Fitted<()> {
    match command {
        Some(own) if own == invocation.command || Path::new(own).file_stem() == Some("mini-a".as_ref()) => {
            Ok(())
        }
        _ => Err(format!("already has another server called `{name}`. Choose another with `name=`.")),
    }
}

fn not_a_map(key: &str) -> String {
    format!("has a `{key}` that is no map.")
}

fn into_json(text: &str, client: Client, name: &str, invocation: &Invocation) -> Fitted<String> {
    let root = CstRootNode::parse(text, &Default::default()).map_err(|error| {
        format!("is not JSON: see line {}, column {}.", error.line_display(), error.column_display())
    })?;
    let below = |map: &CstObject, key| map.object_value_or_create(key).ok_or_else(|| not_a_map(key));
    let servers = below(&root.object_value_or_create().ok_or("holds no map.")?, client.list())?;
    if servers.get(name).is_some() {
        let command = below(&servers, name)?.get("command").and_then(|own| own.value()?.to_serde_value());
        check_owner(name, command.as_ref().and_then(|own| own.as_str()), invocation)?;
    }
    let entry = below(&servers, name)?;
    let set = |map: &CstObject, key: &str, new: CstInputValue| match map.get(key) {
        Some(old) => old.set_value(new),
        None => drop(map.append(key, new)),
    };
    if client.wants_type() {
        set(&entry, "type", "stdio".into());
    }
    set(&entry, "command", invocation.command.as_str().into());
    set(&entry, "args", invocation.args.clone().into());
    for old in entry.object_value("env").iter().flat_map(CstObject::properties) {
        if old.name().and_then(|name| name.decoded_value().ok()).is_some_and(|name| invocation.drops(&name)) {
            old.remove();
        }
    }
    for (variable, secret) in &invocation.env {
        set(&below(&entry, "env")?, variable, secret.as_str().into());
    }
    Ok(root.to_string())
}

fn into_toml(text: &str, client: Client, name: &str, invocation: &Invocation) -> Fitted<String> {
    // The parser's own message would show the line, which may hold a key.
    let mut root: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
        let before = common::text::prefix_bytes(text, error.span().map_or(0, |span| span.start));
        format!("is not TOML: see line {}.", before.matches('\n').count() + 1)
    })?;
    let servers = table_below(root.as_table_mut(), client.list())?;
    if let Some(old) = servers.get(name) {
        check_owner(name, old.get("command").and_then(Item::as_str), invocation)?;
    }
    let entry = table_below(servers, name)?;
    // Through `entry`, a key keeps the comments above it.
    let set = |table: &mut dyn TableLike, key: &str, new: Item| *table.entry(key).or_insert(value("")) = new;
    set(entry, "command", value(&invocation.command));
    set(entry, "args", value(Array::from_iter(&invocation.args)));
    if let Some(env) = entry.get_mut("env").and_then(Item::as_table_like_mut) {
        let dropped: Vec<_> =
            env.iter().map(|(name, _)| name.to_owned()).filter(|name| invocation.drops(name)).collect();
        dropped.iter().for_each(|name| drop(env.remove(name)));
    }
    for (variable, secret) in &invocation.env {
        set(table_below(entry, "env")?, variable, value(secret));
    }
    Ok(root.to_string())
}

fn table_below<'t>(parent: &'t mut dyn TableLike, key: &str) -> Fitted<&'t mut dyn TableLike> {
    if !parent.contains_key(key) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(key, table.into());
    }
    parent.get_mut(key).and_then(Item::as_table_like_mut).ok_or_else(|| not_a_map(key))
}
