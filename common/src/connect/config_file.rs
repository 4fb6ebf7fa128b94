//! The JSON files in which Claude, Cursor and VS Code list servers.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::definition::{Definition, Target};
use super::written;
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

/// An error completes a sentence that starts with the file's name.
pub fn read(path: &Path) -> Fitted<Vec<Definition>> {
    let file: Value =
        jsonc_parser::parse_to_serde_value(&text_of(path)?, &Default::default()).map_err(|error| {
            format!("is not JSON: see line {}, column {}.", error.line_display(), error.column_display())
        })?;
    let here = std::env::current_dir().unwrap_or_default();
    let of_project = file["projects"][&*here.to_string_lossy()].get("mcpServers");
    let lists =
        LISTS.iter().filter_map(|list| file.pointer(list)).chain(of_project).filter_map(Value::as_object);
    let servers: Map<String, Value> = lists.flat_map(Map::clone).collect();
    if servers.is_empty() {
        return Err("has no entry under `mcpServers` or `servers`.".to_owned());
    }
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut variables = Variables { workspace: workspace(&real, here), used: Vec::new() };
    let mut definitions = Vec::new();
    for (name, entry) in servers {
        if entry["disabled"] == true || entry["enabled"] == false {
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

fn text_of(path: &Path) -> Fitted<String> {
    let bytes = read_file(path, MAX_BYTES).map_err(|error| format!("cannot be read: {error}."))?;
    crate::text::decode(&bytes).ok_or_else(|| "is not UTF-8. Save it as that.".to_owned())
}

fn unusable(id: String, problem: &str) -> Definition {
    Definition {
        id,
        target: Target::Unusable(problem.to_owned()),
        timeout: None,
        blacklist: Default::default(),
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
    let folder = file.parent().filter(|folder| folder.ends_with(".vscode") || folder.ends_with(".cursor"));
    let project =
        folder.and_then(Path::parent).filter(|project| Some(*project) != std::env::home_dir().as_deref());
    project.map_or(here, Into::into)
}

struct Variables {
    workspace: PathBuf,
    /// Values that look like credentials.
    used: Vec<String>,
}

impl Variables {
    fn entry(&mut self, name: &str, mut entry: Value) -> Fitted<Map<String, Value>> {
        let given = entry.as_object_mut().ok_or("The entry is not a map.")?;
        given.retain(|key, _| !COSMETIC.contains(&key.as_str()) && key != "disabled" && key != "enabled");
        given.values_mut().try_for_each(|value| self.fill(value))?;
        given.insert("id".into(), name.into());
        // Cline counts seconds, and no server is given less than one.
        if let Some(seconds) = given.get("timeout").and_then(Value::as_u64).filter(|time| *time < 1000) {
            given.insert("timeout".into(), (seconds * 1000).into());
        }
        if let Some(Value::String(file)) = given.shift_remove("envFile") {
            let failed = |problem| format!("`envFile` {} {problem}", quoted(&file));
            let text = text_of(&self.workspace.join(&*UserPath::from(file.clone()))).map_err(failed)?;
            let pairs = dotenvy::from_read_iter(text.as_bytes())
                .map(|pair| pair.map(|(name, value)| (name, value.into())));
            let mut env: Map<_, _> = pairs
                .collect::<Result<_, _>>()
                .map_err(|_| failed("has a line that is not NAME=value.".to_owned()))?;
            env.extend(given.get("env").and_then(Value::as_object).cloned().unwrap_or_default());
            given.insert("env".into(), env.into());
        }
        if given.contains_key("command") && !given.contains_key("cwd") {
            given.insert("cwd".into(), self.workspace.to_string_lossy().into());
        }
        Ok(std::mem::take(given))
    }

    fn fill(&mut self, value: &mut Value) -> Fitted<()> {
        match value {
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.fill(item)),
            Value::Object(members) => members.values_mut().try_for_each(|member| self.fill(member)),
            Value::String(text) => {
                let (mut filled, mut rest) = (String::new(), text.as_str());
                while let Some((before, open)) = rest.split_once("${")
                    && let Some((name, after)) = open.split_once('}')
                {
                    filled.extend([before, &self.value(name)?]);
                    rest = after;
                }
                *text = filled + rest;
                Ok(())
            }
            _ => Ok(()),
        }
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
        value
            .or(default.map(str::to_owned))
            .ok_or_else(|| format!("The variable {} is not set.", quoted(&variable)))
    }
}
