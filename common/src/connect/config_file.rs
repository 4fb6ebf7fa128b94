//! The JSON files in which Claude, Cursor and VS Code list servers.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::definition::{Definition, Target};
use super::editor_rules::EditorRules;
use super::{env_file, written};
use crate::child::is_secret;
use crate::coerce::Fitted;
use crate::confined::read_file;
use crate::options::UserPath;
use crate::text::quoted;

/// Claude Code keeps its history in the same file.
const MAX_BYTES: u64 = 64 << 20;
const LISTS: [&str; 4] = ["/mcpServers", "/servers", "/mcp/servers", "/mcp.servers"];
/// They concern only the editor's own screens.
const COSMETIC: [&str; 6] = ["description", "gallery", "version", "autoApprove", "alwaysAllow", "dev"];
/// [`EditorRules`] has acted on them.
const SWITCHES: [&str; 3] = ["disabled", "enabled", "sandboxEnabled"];

/// An error completes a sentence that starts with the file's name.
pub fn read(path: &Path) -> Fitted<Vec<Definition>> {
    crate::protected::in_use::register(path);
    let file = json_of(path)?;
    let here = std::env::current_dir().unwrap_or_default();
    let project = &file["projects"][&*here.to_string_lossy()];
    let of_project = project.get("mcpServers");
    let lists =
        LISTS.iter().filter_map(|list| file.pointer(list)).chain(of_project).filter_map(Value::as_object);
    let servers: Map<String, Value> = lists.flat_map(Map::clone).collect();
    if servers.is_empty() {
        return Err("has no entry under `mcpServers` or `servers`.".to_owned());
    }
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let rules = EditorRules::of(&file, [&here.join(path), &real], &here)?;
    let mut variables = Variables {
        workspace: workspace(&real, here),
        inputs: file.get("inputs").unwrap_or(&file["mcp"]["inputs"]),
        has_bare_names: real.parent().is_some_and(|folder| folder.ends_with(".gemini")),
        used: Vec::new(),
    };
    let mut definitions = Vec::new();
    for (name, entry) in servers {
        if rules.switch_off(&name, &entry) {
            continue;
        }
        if let Some(setting) = rules.sandbox_setting(&entry) {
            let problem = format!(
                "Its editor runs it in a sandbox (`{setting}`), which this program cannot set up. To run it without one, name it in `mcp`."
            );
            definitions.push(unusable(name, &problem));
            continue;
        }
        let mut definition = match variables.entry(&name, entry) {
            Ok(given) if names_file(&given, &real) => continue,
            Ok(given) => written::definition(given, true),
            Err(problem) => Err(problem),
        }
        .unwrap_or_else(|problem| unusable(name, &problem));
        definition.add_secrets(variables.used.drain(..));
        definitions.push(definition);
    }
    Ok(definitions)
}

pub(super) fn json_of(path: &Path) -> Fitted<Value> {
    jsonc_parser::parse_to_serde_value(&text_of(path)?, &Default::default()).map_err(|error| {
        format!("is not JSON: see line {}, column {}.", error.line_display(), error.column_display())
    })
}

fn text_of(path: &Path) -> Fitted<String> {
    let bytes = read_file(path, MAX_BYTES).map_err(|error| format!("cannot be read: {error}."))?;
    crate::decode::strict(&bytes).ok_or_else(|| "is not UTF-8. Save it as that.".to_owned())
}

fn unusable(id: String, problem: &str) -> Definition {
    Definition {
        id,
        fingerprint: None,
        target: Target::Unusable(problem.to_owned()),
        timeout: None,
        blacklist: Default::default(),
        whitelist: None,
        client_info: None,
        protocol: None,
        written: json!({}),
        secrets: Vec::new(),
    }
}

/// The entry of a proxy that reads this very file, and would start itself without end.
fn names_file(entry: &Map<String, Value>, real: &Path) -> bool {
    let words = entry.get("args").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    let options = words.filter_map(|word| word.split_once('='));
    let lists = options.filter(|(key, _)| key.eq_ignore_ascii_case("mcpconfig")).map(|(_, paths)| paths);
    lists
        .flat_map(|paths| paths.split(','))
        .any(|path| UserPath::from(path.trim().to_owned()).canonicalize().is_ok_and(|path| path == real))
}

/// The project that the file belongs to, or else the current folder.
fn workspace(file: &Path, here: PathBuf) -> PathBuf {
    let folder = file
        .parent()
        .filter(|folder| [".vscode", ".cursor", ".gemini"].iter().any(|name| folder.ends_with(name)));
    let project =
        folder.and_then(Path::parent).filter(|project| Some(*project) != std::env::home_dir().as_deref());
    project.map_or(here, Into::into)
}

struct Variables<'f> {
    workspace: PathBuf,
    /// What VS Code would ask its user.
    inputs: &'f Value,
    /// Gemini CLI also fills in `$NAME`.
    has_bare_names: bool,
    /// Values that look like credentials.
    used: Vec<String>,
}

impl Variables<'_> {
    fn entry(&mut self, name: &str, mut entry: Value) -> Fitted<Map<String, Value>> {
        let given = entry.as_object_mut().ok_or("The entry is not a map.")?;
        given.retain(|key, _| !COSMETIC.contains(&key.as_str()) && !SWITCHES.contains(&key.as_str()));
        given.values_mut().try_for_each(|value| self.fill(value))?;
        given.insert("id".into(), name.into());
        // Cline counts seconds, and no server is given less than one.
        if let Some(seconds) = given.get("timeout").and_then(Value::as_u64).filter(|time| *time < 1000) {
            given.insert("timeout".into(), (seconds * 1000).into());
        }
        if let Some(file) = given.shift_remove("envFile").filter(|file| !file.is_null()) {
            let file = file.as_str().ok_or("`envFile` must be one path.")?;
            let pairs = text_of(&self.workspace.join(&*UserPath::from(file.to_owned())))
                .and_then(|text| env_file::pairs(&text))
                .map_err(|problem| format!("`envFile` {} {problem}", quoted(file)))?;
            let mut env: Map<_, _> = pairs.into_iter().map(|(name, value)| (name, value.into())).collect();
            env.extend(given.get("env").and_then(Value::as_object).cloned().unwrap_or_default());
            given.insert("env".into(), env.into());
        }
        if given.contains_key("command") {
            let own = given.get("cwd").and_then(Value::as_str).map(|cwd| UserPath::from(cwd.to_owned()));
            let cwd = own.map_or(self.workspace.clone(), |own| self.workspace.join(&*own));
            given.insert("cwd".into(), cwd.to_string_lossy().into());
        } else if !given.contains_key("cmd") && given.shift_remove("env").is_some_and(|env| env != json!({}))
        {
            tracing::warn!("In {}, `env` has no effect on a remote server.", quoted(name));
        }
        // Cursor's spelling, for a client that a person signs in with.
        if let Some(Value::Object(auth)) = given.get_mut("auth")
            && let Some(id) = auth.shift_remove("CLIENT_ID")
        {
            let secret = auth.shift_remove("CLIENT_SECRET").unwrap_or_default();
            let own =
                [("clientId", id), ("clientSecret", secret), ("grantType", "authorization_code".into())];
            auth.extend(own.map(|(key, value)| (key.to_owned(), value)));
        }
        Ok(std::mem::take(given))
    }

    fn fill(&mut self, value: &mut Value) -> Fitted<()> {
        match value {
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.fill(item)),
            Value::Object(members) => members.values_mut().try_for_each(|member| self.fill(member)),
            Value::String(text) => self.filled(text).map(|filled| *text = filled),
            _ => Ok(()),
        }
    }

    fn filled(&mut self, mut rest: &str) -> Fitted<String> {
        let mut filled = String::new();
        while let Some((before, after)) = rest.split_once('$') {
            let bare = after.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(after.len());
            let (value, length) = match in_braces(after) {
                Some(name) => (self.value(name)?, name.len() + 2),
                None if self.has_bare_names && std::env::var_os(&after[..bare]).is_some() => {
                    (self.value(&after[..bare])?, bare)
                }
                None => ("$".to_owned(), 0),
            };
            filled.extend([before, &value]);
            rest = &after[length..];
        }
        Ok(filled + rest)
    }

    fn value(&mut self, spelled: &str) -> Fitted<String> {
        let shown = |path: &Path| Ok(path.to_string_lossy().into_owned());
        let (name, default) = spelled.split_once(":-").map_or((spelled, None), |(name, or)| (name, Some(or)));
        let input = name.strip_prefix("input:");
        let variable = match (name, input) {
            ("workspaceFolder" | "workspaceRoot", _) => return shown(&self.workspace),
            ("workspaceFolderBasename", _) => {
                return shown(self.workspace.file_name().unwrap_or_default().as_ref());
            }
            ("userHome", _) => return shown(&std::env::home_dir().unwrap_or_default()),
            ("pathSeparator" | "/", _) => return Ok(std::path::MAIN_SEPARATOR.into()),
            // The editor would ask its user.
            (_, Some(id)) => id.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"),
            _ => name.strip_prefix("env:").unwrap_or(name).to_owned(),
        };
        let value = std::env::var(&variable).ok().filter(|value| !value.is_empty() || default.is_none());
        self.used.extend(value.clone().filter(|_| input.is_some() || is_secret(&variable)));
        let declared = || {
            let mut inputs = self.inputs.as_array().into_iter().flatten();
            Some(inputs.find(|own| input.is_some_and(|id| own["id"] == id))?["default"].as_str()?.to_owned())
        };
        match (value.or_else(declared), default) {
            (Some(value), _) => Ok(value),
            (None, Some(default)) => self.filled(default),
            (None, None) => Err(format!("The variable {} is not set.", quoted(&variable))),
        }
    }
}

/// What is between the brace that `text` starts with and its match.
fn in_braces(text: &str) -> Option<&str> {
    const MAX_BYTES: usize = 2000;
    let (inner, mut depth) = (crate::text::prefix_bytes(text.strip_prefix('{')?, MAX_BYTES), 1);
    let closes = |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0
    };
    inner.find(closes).map(|end| &inner[..end])
}
