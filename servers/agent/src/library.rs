//! The skill library: where it is, what a run is told of it, and how much of it a run may read.

use common::options::{UserPath, number};
use common::{Code, Error, Members, Result};
use proxy_server::{Subject, texts};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::job::Job;
use crate::options::PassedOn;
use crate::tools::names;

pub const SERVER: &str = "skills";
pub const PREFIX: &str = "skillwiki_";

#[derive(Clone, Deserialize, JsonSchema)]
pub struct LibraryOptions {
    /// Start `skills`, on the wiki that `wikiroot` and the like name unless one of the next three is given.
    #[serde(default)]
    pub useskillswiki: bool,
    /// The folder of a wiki of skills alone.
    skillwikiroot: Option<UserPath>,
    /// As `wikibackend`.
    skillwikibackend: Option<String>,
    /// As `wikimounts`.
    skillwikimounts: Option<String>,
    /// Start each run with the skills that are recommended for its goal.
    #[serde(default)]
    skillsautosearch: bool,
    /// The most skills that a run reads, local ones included, if it has the library.
    #[serde(default = "number::<3>")]
    #[schemars(range(min = 1, max = 100))]
    skillsmaxloaded: u64,
    /// The most characters of them, likewise.
    #[serde(default = "number::<12_000>")]
    #[schemars(range(min = 1, max = 1_000_000))]
    skillsmaxchars: u64,
}

impl LibraryOptions {
    pub fn pass_on(&self, passed: &mut PassedOn) {
        let root = self.skillwikiroot.as_ref().map(|root| root.to_string_lossy().into_owned());
        let own = [
            ("wikiroot", &root),
            ("wikibackend", &self.skillwikibackend),
            ("wikimounts", &self.skillwikimounts),
        ];
        let is_dedicated = own.iter().any(|(_, value)| value.is_some());
        if !self.useskillswiki && (is_dedicated || self.skillsautosearch) {
            tracing::warn!(
                "The `skillwiki...` options and `skillsautosearch` have no effect without `useskillswiki`."
            );
        }
        for (key, value) in own.into_iter().filter(|_| is_dedicated) {
            passed.set(SERVER, key, value.as_deref().unwrap_or_default());
        }
    }

    /// A note on the skills that may fit the goal.
    pub async fn suggestions(&self, job: &Job<'_>, goal: &str) -> Result<Option<String>> {
        if !self.useskillswiki || !self.skillsautosearch {
            return Ok(None);
        }
        let tool = format!("{PREFIX}recommend");
        let asked = job.agent.toolbox.hub.ask(
            SERVER,
            &tool,
            json!({"task": common::text::prefix_chars(goal, 8000)}),
            &job.call,
        );
        let found = job.optional("Searching the skills", asked.await)?.unwrap_or_default();
        let line = |card: &Value| {
            format!(
                "\n- {}: {}",
                common::json::plain(&card["name"]),
                common::json::plain(&card["description"])
            )
        };
        let lines: String = found["skills"].as_array().into_iter().flatten().map(line).collect();
        Ok((!lines.is_empty())
            .then(|| format!("These skills may fit. Read one with `{PREFIX}read` if it does.{lines}")))
    }
}

/// What one run has read of skills.
#[derive(Default)]
pub struct Reading {
    names: Vec<String>,
    chars: u64,
}

impl Reading {
    fn counts(tool: Subject, options: &LibraryOptions) -> bool {
        let is_local = tool.connection == names::OWN && tool.name == "skill";
        options.useskillswiki
            && (is_local
                || (tool.server == SERVER && ["read", "compose"].iter().any(|own| tool.name.ends_with(own))))
    }

    /// Asks the library for no more than is left.
    pub fn narrow(&self, tool: Subject, arguments: &mut Members, options: &LibraryOptions) {
        if Reading::counts(tool, options) && tool.server == SERVER {
            let (left, asked) = (
                options.skillsmaxchars.saturating_sub(self.chars),
                arguments.get("maxChars").and_then(Value::as_u64),
            );
            arguments.insert("maxChars".into(), left.min(asked.unwrap_or(left)).max(1).into());
        }
    }

    /// Fails, so that the model does not get it, if the result goes past a budget. Calls may run side by side, so it is only known now.
    pub fn charge(
        &mut self,
        tool: Subject,
        arguments: &Members,
        result: &Members,
        options: &LibraryOptions,
    ) -> Result<()> {
        if !Reading::counts(tool, options) || proxy_server::is_error(result) {
            return Ok(());
        }
        let text: String = texts(result).collect();
        let read = match result.get("structuredContent").cloned().or_else(|| serde_json::from_str(&text).ok())
        {
            Some(value) if tool.server == SERVER => {
                value["skills"].as_array().cloned().unwrap_or_else(|| vec![value])
            }
            _ => arguments.get("name").map(|name| json!({"name": name, "text": text})).into_iter().collect(),
        };
        let (mut names, mut chars) = (self.names.clone(), self.chars);
        for skill in &read {
            names.extend(skill["name"].as_str().map(str::to_lowercase).filter(|name| !names.contains(name)));
            chars += skill["text"].as_str().unwrap_or_default().chars().count() as u64;
        }
        let LibraryOptions { skillsmaxloaded, skillsmaxchars, .. } = *options;
        if names.len() as u64 > skillsmaxloaded || chars > skillsmaxchars {
            let message = format!(
                "A run reads at most {skillsmaxloaded} skills and {skillsmaxchars} characters of them, and this one has read {} and {}. Go on with what you have.",
                self.names.len(),
                self.chars
            );
            return Err(Error::new(Code::FORBIDDEN, message));
        }
        (self.names, self.chars) = (names, chars);
        Ok(())
    }
}
