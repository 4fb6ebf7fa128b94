//! Which of its servers an editor has switched off or confines. Editors keep much of that outside the file that lists them.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::config_file::json_of;
use crate::coerce::Fitted;
use crate::text::quoted;

#[derive(Default)]
pub struct EditorRules {
    disabled: Vec<String>,
    /// Where the editor runs only some servers.
    only: Option<Vec<String>>,
    /// The editor runs in a sandbox as a whole, and so do the commands that it starts.
    confines_all: bool,
}

impl EditorRules {
    /// The rules that bear on `file`, which was named as `paths[0]` and really is at `paths[1]`.
    pub fn of(file: &Value, paths: [&Path; 2], here: &Path) -> Fitted<EditorRules> {
        let home = std::env::home_dir().unwrap_or_default();
        let mut rules = EditorRules::default();
        rules.disabled.extend(names(&file["projects"][&*here.to_string_lossy()]["disabledMcpServers"]));
        let mut folders = paths.into_iter().filter_map(Path::parent);
        if let Some(folder) = folders.find(|folder| folder.ends_with(".gemini")) {
            rules.add_gemini_settings(&optional(home.join(".gemini/settings.json"))?);
            for folder in [folder, &home.join(".gemini")] {
                let states = optional(folder.join("mcp-server-enablement.json"))?;
                let off =
                    states.as_object().into_iter().flatten().filter(|(_, state)| state["enabled"] == false);
                rules.disabled.extend(off.map(|(name, _)| comparable(name)));
            }
        }
        rules.add_gemini_settings(file);
        if let Some(project) =
            paths.into_iter().find(|path| path.ends_with(".mcp.json")).and_then(Path::parent)
        {
            rules
                .add_claude_settings(&project.canonicalize().unwrap_or_else(|_| project.to_owned()), &home)?;
        }
        Ok(rules)
    }

    /// Later settings override earlier ones.
    fn add_gemini_settings(&mut self, settings: &Value) {
        self.disabled.extend(names(&settings["mcp"]["excluded"]));
        if let allowed @ Value::Array(_) = &settings["mcp"]["allowed"] {
            self.only = Some(names(allowed).collect());
        }
        match &settings["tools"]["sandbox"] {
            Value::Null => {}
            sandbox => self.confines_all = *sandbox != false && *sandbox != "" && sandbox["enabled"] != false,
        }
    }

    fn add_claude_settings(&mut self, project: &Path, home: &Path) -> Fitted<()> {
        const KEY: &str = "disabledMcpjsonServers";
        for (folder, name) in
            [(home, "settings.json"), (project, "settings.json"), (project, "settings.local.json")]
        {
            self.disabled.extend(names(&optional(folder.join(".claude").join(name))?[KEY]));
        }
        let state = optional(home.join(".claude.json"))?;
        let state = &state["projects"][&*project.to_string_lossy()];
        self.disabled.extend(names(&state[KEY]).chain(names(&state["disabledMcpServers"])));
        Ok(())
    }

    pub fn switch_off(&self, name: &str, entry: &Value) -> bool {
        let name = comparable(name);
        entry["disabled"] == true
            || entry["enabled"] == false
            || self.disabled.contains(&name)
            || self.only.as_ref().is_some_and(|only| !only.contains(&name))
    }

    /// The setting by which the editor would start the entry's command in a sandbox.
    pub fn sandbox_setting(&self, entry: &Value) -> Option<&'static str> {
        match entry.get("command").or(entry.get("cmd")) {
            Some(_) if entry["sandboxEnabled"] == true => Some("sandboxEnabled"),
            Some(_) if self.confines_all => Some("tools.sandbox"),
            _ => None,
        }
    }
}

fn comparable(name: &str) -> String {
    name.trim().to_lowercase()
}

fn names(list: &Value) -> impl Iterator<Item = String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(comparable)
}

/// Null if there is no such file. One that cannot be read is an error, since it may switch a server off.
fn optional(path: PathBuf) -> Fitted<Value> {
    if !path.exists() {
        return Ok(Value::Null);
    }
    json_of(&path).map_err(|problem| {
        format!("has its switches in {}, which {problem}", quoted(&path.to_string_lossy()))
    })
}
