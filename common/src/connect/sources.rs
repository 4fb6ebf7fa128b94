//! The options that name connections.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::definition::Definition;
use super::{config_file, written};
use crate::coerce::Fitted;
use crate::options::{Secret, UserPath};
use crate::text::quoted;
use crate::{Error, Result, home, launch, slon};

const MAX_CONNECTIONS: usize = 200;

#[derive(Default, Deserialize, JsonSchema)]
pub struct ConnectOptions {
    /// Servers: names of this program's own, as in `time,web`, or one map or a list of maps, such as
    /// `(cmd: 'npx -y a-server')` and `(type: remote, url: 'https://host/mcp')`.
    #[schemars(extend("x-once" = true))]
    pub mcp: Option<Secret>,
    /// Files that list servers, as Claude, Cursor and VS Code keep them.
    #[serde(default)]
    pub mcpconfig: Vec<UserPath>,
    /// The address of one more server.
    pub mcpurl: Option<Secret>,
    /// The folder whose `.openaf-mini-a` keeps the tokens of sign-ins, in place of your home.
    pub homedir: Option<UserPath>,
}

impl ConnectOptions {
    /// Each has an id of its own.
    pub fn definitions(&self) -> Result<Vec<Definition>> {
        self.homedir.iter().for_each(|folder| home::move_to(folder.to_path_buf()));
        let mut all = self.mcp.as_ref().map_or(Ok(Vec::new()), |text| parse(text.expose()))?;
        if let Some(url) = &self.mcpurl {
            let remote = written::definition(only("url", url.expose()), false);
            all.push(remote.map_err(|problem| Error::option(format!("In `mcpurl`: {problem}")))?);
        }
        for path in &self.mcpconfig {
            let failed = |problem| {
                Error::option(format!("In `mcpconfig`, {} {problem}", quoted(&path.to_string_lossy())))
            };
            all.extend(config_file::read(path).map_err(failed)?);
        }
        if all.len() > MAX_CONNECTIONS {
            return Err(Error::option(format!("There are at most {MAX_CONNECTIONS} connections.")));
        }
        name_apart(&mut all);
        Ok(all)
    }
}

/// Of two with one id, the later gets its place added. An id that was made from a command or an address gives way to
/// all others.
pub fn name_apart(all: &mut [Definition]) {
    let mut order: Vec<_> = (0..all.len()).collect();
    order.sort_by_key(|at| all[*at].fingerprint.is_some());
    let mut taken = HashSet::new();
    for at in order {
        let Definition { id, fingerprint, .. } = &mut all[at];
        let place = format!("-{}", at + 1);
        for name in std::iter::once(id).chain(fingerprint) {
            while !taken.insert(name.to_lowercase()) {
                *name += &place;
            }
        }
    }
}

/// The items of the value of `mcp=`, unchecked.
pub fn entries(text: &str) -> Result<Vec<Value>> {
    let text = text.trim();
    let listed = match text.chars().next() {
        Some('[') => slon::parse(text),
        _ if text.contains(['(', '{']) => {
            slon::parse(text).or_else(|error| slon::parse(&format!("[{text}]")).map_err(|_| error))
        }
        // An address may hold commas.
        _ if text.matches("://").count() == 1 && text.starts_with("http") && text.contains('?') => {
            Ok(text.into())
        }
        _ => Ok(text.split(',').map(str::trim).filter(|name| !name.is_empty()).collect()),
    };
    let listed = listed.map_err(|error| {
        Error::option(format!("`mcp` is not SLON or JSON: {error}. Quote a text that holds `:` or `,`."))
    })?;
    Ok(if let Value::Array(entries) = listed { entries } else { vec![listed] })
}

/// The value of `mcp=`.
pub fn parse(text: &str) -> Result<Vec<Definition>> {
    let numbered = |(at, value)| {
        entry(value).map_err(|problem| Error::option(format!("In `mcp`, connection {}: {problem}", at + 1)))
    };
    entries(text)?.into_iter().enumerate().map(numbered).collect()
}

fn entry(value: Value) -> Fitted<Definition> {
    let given = match value {
        Value::Object(given) => given,
        Value::String(url) if url.contains("://") => only("url", &url),
        Value::String(line) => {
            let name = line.split_whitespace().next().unwrap_or_default();
            let hint = || format!("{} For any other, write (cmd: '...').", launch::no_such_server(name));
            launch::server_named(name).ok_or_else(hint)?;
            only("cmd", &format!("mini-a {line}"))
        }
        _ => return Err("It must be a name, an address or a map.".to_owned()),
    };
    written::definition(given, false)
}

fn only(key: &str, value: &str) -> Map<String, Value> {
    Map::from_iter([(key.to_owned(), value.into())])
}
