//! The clients, and where each keeps its servers.

use std::path::PathBuf;

use common::text::quoted;
use common::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Client {
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    VsCode,
    Codex,
    Gemini,
}

pub const NAMES: [(&str, Client); 6] = [
    ("claude-code", Client::ClaudeCode),
    ("claude-desktop", Client::ClaudeDesktop),
    ("cursor", Client::Cursor),
    ("vscode", Client::VsCode),
    ("codex", Client::Codex),
    ("gemini", Client::Gemini),
];

#[derive(Debug, Default, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    #[default]
    User,
    Project,
}

impl Client {
    pub fn named(typed: &str) -> Result<Client> {
        let bare = |name: &str| name.to_lowercase().replace(['-', '_', ' '], "");
        let wanted = bare(typed);
        let found = NAMES.iter().find(|(name, _)| bare(name) == wanted.trim_end_matches("cli"));
        found.map(|(_, client)| *client).ok_or_else(|| {
            let all = NAMES.map(|(name, _)| name).join(", ");
            Error::option(format!("There is no client {}. The clients: {all}.", quoted(typed)))
        })
    }

    /// The key under which its file lists servers.
    pub fn list(self) -> &'static str {
        match self {
            Client::VsCode => "servers",
            Client::Codex => "mcp_servers",
            _ => "mcpServers",
        }
    }

    pub fn wants_type(self) -> bool {
        matches!(self, Client::ClaudeCode | Client::VsCode)
    }

    pub fn file(self, scope: Scope) -> Result<PathBuf> {
        Ok(match (self, scope) {
            (Client::ClaudeCode, Scope::User) => moved_by("CLAUDE_CONFIG_DIR", "")?.join(".claude.json"),
            (Client::ClaudeCode, Scope::Project) => ".mcp.json".into(),
            (Client::ClaudeDesktop, Scope::User) => settings()?.join("Claude/claude_desktop_config.json"),
            (Client::ClaudeDesktop, Scope::Project) => {
                return Err(Error::option("Claude Desktop has no file for a project. Drop `scope`."));
            }
            (Client::Cursor, Scope::User) => home()?.join(".cursor/mcp.json"),
            (Client::Cursor, Scope::Project) => ".cursor/mcp.json".into(),
            (Client::VsCode, Scope::User) => settings()?.join("Code/User/mcp.json"),
            (Client::VsCode, Scope::Project) => ".vscode/mcp.json".into(),
            (Client::Codex, Scope::User) => moved_by("CODEX_HOME", ".codex")?.join("config.toml"),
            (Client::Codex, Scope::Project) => ".codex/config.toml".into(),
            (Client::Gemini, Scope::User) => moved_by("GEMINI_CLI_HOME", "")?.join(".gemini/settings.json"),
            (Client::Gemini, Scope::Project) => ".gemini/settings.json".into(),
        })
    }
}

fn home() -> Result<PathBuf> {
    std::env::home_dir().ok_or_else(|| Error::option("There is no home folder. Give `clientfile`."))
}

fn moved_by(variable: &str, below_home: &str) -> Result<PathBuf> {
    let moved = std::env::var_os(variable).filter(|folder| !folder.is_empty());
    moved.map_or_else(|| Ok(home()?.join(below_home)), |folder| Ok(folder.into()))
}

/// Where desktop programs keep theirs.
fn settings() -> Result<PathBuf> {
    match std::env::consts::OS {
        "macos" => Ok(home()?.join("Library/Application Support")),
        "windows" => moved_by("APPDATA", "AppData/Roaming"),
        _ => moved_by("XDG_CONFIG_HOME", ".config"),
    }
}
