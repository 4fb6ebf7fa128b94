//! What a user adds: skills, commands, hooks and plugins.

mod commands;
pub mod files;
pub mod hooks;
mod plugins;
pub mod skills;

use std::path::PathBuf;
use std::sync::Arc;

use common::connect::Definition;
use common::options::{UserPath, number};
use common::{Error, Result, home};
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::commands::{missing_files, with_mentions};
use self::hooks::Hooks;
use self::skills::Skills;

#[derive(Deserialize, JsonSchema)]
pub struct CustomOptions {
    /// An agent file: a path, a name in `agents/` under the home, or its text.
    #[serde(rename = "agent")]
    #[schemars(extend("x-aliases" = ["agentfile"]))]
    _agent: Option<String>,
    /// Presets of options, such as `shell,utils`.
    #[serde(rename = "mode")]
    #[schemars(extend("x-env" = "OAF_MINI_A_MODE"))]
    _mode: Option<String>,
    #[schemars(extend("x-unlisted" = true))]
    pub agentname: Option<String>,
    #[schemars(extend("x-unlisted" = true))]
    pub agentdescription: Option<String>,
    /// Offer the skills in `skills/` under the home.
    #[serde(default)]
    useskills: bool,
    /// More folders of skills. Giving any turns `useskills` on.
    #[serde(default)]
    extraskills: Vec<UserPath>,
    /// The most skills that are loaded at once because the goal names them as `$name` or `/name`.
    #[serde(default = "number::<1>")]
    skillmaxautoload: u64,
    /// Characters of a skill in one reply.
    #[serde(default = "number::<8000>")]
    #[schemars(range(min = 100))]
    skillcontextchars: u64,
    /// Characters of the prompt's list of skills.
    #[serde(default = "number::<1536>")]
    skillmanifestchars: u64,
    /// More folders of commands.
    #[serde(default)]
    extracommands: Vec<UserPath>,
    /// More folders of hooks.
    #[serde(default)]
    extrahooks: Vec<UserPath>,
    /// Folders that are plugins.
    #[serde(default)]
    plugins: Vec<UserPath>,
    /// A folder of plugins. By default, `plugins` under the home.
    pluginsroot: Option<UserPath>,
    /// More of those.
    #[serde(default)]
    pluginsroots: Vec<UserPath>,
}

pub struct Custom {
    pub skills: Skills,
    pub hooks: Arc<Hooks>,
    /// The plugins'.
    pub servers: Vec<Definition>,
    command_folders: Vec<PathBuf>,
}

fn existing<'p>(option: &str, given: impl IntoIterator<Item = &'p UserPath>) -> Result<Vec<PathBuf>> {
    let checked = |path: &UserPath| {
        let real = path.canonicalize().ok().filter(|real| real.is_dir());
        real.ok_or_else(|| Error::option(format!("In `{option}`, {} is no folder.", files::shown(path))))
    };
    given.into_iter().map(checked).collect()
}

impl Custom {
    pub fn discover(options: &CustomOptions) -> Result<Custom> {
        let folders = |name: &str, extra| {
            Ok([vec![home::folder().join(name)], existing(&format!("extra{name}"), extra)?].concat())
        };
        let plugins = plugins::discover(options)?;
        let of_plugins: Vec<_> = plugins
            .iter()
            .map(|plugin| plugin.root.join("skills"))
            .filter(|folder| folder.is_dir())
            .collect();
        let is_wanted = options.useskills || !options.extraskills.is_empty() || !of_plugins.is_empty();
        let skill_folders: Result<Vec<_>> = folders("skills", &options.extraskills);
        Ok(Custom {
            skills: Skills::new([skill_folders?, of_plugins].concat(), options, is_wanted),
            hooks: Arc::new(Hooks::read(&folders("hooks", &options.extrahooks)?)?),
            servers: plugins.into_iter().flat_map(|plugin| plugin.servers).collect(),
            command_folders: folders("commands", &options.extracommands)?,
        })
    }
}

/// The example file that a flag such as `--agent` prints.
pub fn starter(flag: &str) -> Option<&'static str> {
    match flag {
        "--agent" => Some(include_str!("starters/agent.md")),
        "--skill" => Some(include_str!("starters/skill.md")),
        "--command" => Some(include_str!("starters/command.md")),
        "--hook" => Some(include_str!("starters/hook.yaml")),
        _ => None,
    }
}
