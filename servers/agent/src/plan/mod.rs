//! Plans: made by a model or read from a file, and kept up to date as a run goes.

mod data;
mod document;
mod markdown;
mod planner;

use std::path::{Path, PathBuf};

use common::options::{UserPath, number};
use common::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::document::Document;
pub use self::planner::{Planner, StepUpdate};
use crate::custom::files;
use crate::goal::Ending;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct PlanOptions {
    /// Make a plan first, and work through it.
    #[schemars(extend("default" = false))]
    pub useplanning: Option<bool>,
    /// The same.
    #[serde(default)]
    forceplanning: bool,
    /// Only make the plan, which is then the answer.
    #[serde(default)]
    pub planmode: bool,
    /// Answer with the plan in another format, and do not work it.
    #[serde(default)]
    pub convertplan: bool,
    /// The shape of a new plan.
    #[serde(default)]
    planstyle: Style,
    /// The format of a new or converted plan. By default, that of its file's name, or else Markdown.
    pub planformat: Option<PlanFormat>,
    /// When a plan's progress is written to its file and its log.
    #[serde(default)]
    pub updatefreq: Cadence,
    /// With `auto`, the most steps between two lines in the log.
    #[serde(default = "number::<3>")]
    #[schemars(range(min = 1))]
    pub updateinterval: u64,
    /// Count steps that achieve nothing too.
    #[serde(default)]
    pub forceupdates: bool,
    /// A file that gets a line for each update.
    pub planlog: Option<UserPath>,
    /// A second one, for the caller of `run-goal`.
    #[serde(skip)]
    pub callers_log: Option<UserPath>,
    /// At the end, add the outcome to the plan's execution history.
    #[serde(default)]
    saveplannotes: bool,
}

#[derive(Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Style {
    /// numbered steps.
    #[default]
    Simple,
    /// phases of tasks.
    Legacy,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PlanFormat {
    Md,
    Markdown,
    Json,
    Yaml,
}

#[derive(Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Cadence {
    /// at each change, and every `updateinterval` steps.
    #[default]
    Auto,
    /// after every step.
    Always,
    /// when a step of the plan ends.
    Checkpoints,
    /// not at all.
    Never,
}

/// What only the command line can ask for.
#[derive(Default, Deserialize, JsonSchema)]
pub struct PlanSource {
    /// A plan in Markdown, JSON or YAML. It is resumed if it exists, and else made.
    planfile: Option<UserPath>,
    /// The text of a plan.
    plancontent: Option<String>,
    /// Only judge the plan. The exit code is 3 if it has faults.
    #[serde(default)]
    validateplan: bool,
    /// Try the plan's blocked steps again.
    #[serde(default)]
    resumefailed: bool,
}

pub struct Planning {
    options: PlanOptions,
    path: Option<PathBuf>,
    given: Option<Document>,
    validates: bool,
    retries_blocked: bool,
}

impl PlanFormat {
    pub fn of(path: &Path) -> Option<PlanFormat> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "md" | "markdown" => Some(PlanFormat::Md),
            "json" => Some(PlanFormat::Json),
            "yaml" | "yml" => Some(PlanFormat::Yaml),
            _ => None,
        }
    }
}

impl Planning {
    pub fn new(options: PlanOptions, source: PlanSource) -> Result<Planning> {
        let path = source.planfile.map(|path| path.to_path_buf());
        let saved = path
            .as_deref()
            .filter(|path| path.exists())
            .map(files::exact_text)
            .transpose()?
            .filter(|text| !text.trim().is_empty());
        let text = match (saved, source.plancontent) {
            (Some(_), Some(_)) => {
                return Err(Error::option(
                    "`plancontent` would replace the plan in `planfile`. Give one of them.",
                ));
            }
            (saved, typed) => saved.or(typed),
        };
        let given = text
            .map(|text| Document::parse(&text))
            .transpose()
            .map_err(|fault| Error::option(format!("The plan cannot be used: {fault}.")))?;
        if source.resumefailed && given.is_none() {
            return Err(Error::option("`resumefailed` needs the `planfile` of an earlier run."));
        }
        path.iter()
            .map(|path| &**path)
            .chain(options.planlog.as_deref())
            .chain(options.callers_log.as_deref())
            .try_for_each(files::check_writable)?;
        Ok(Planning {
            options,
            path,
            given,
            validates: source.validateplan,
            retries_blocked: source.resumefailed,
        })
    }

    /// For a subtask.
    pub fn none(options: &PlanOptions) -> Planning {
        let options = PlanOptions {
            useplanning: Some(false),
            forceplanning: false,
            planmode: false,
            convertplan: false,
            ..options.clone()
        };
        Planning { options, path: None, given: None, validates: false, retries_blocked: false }
    }

    /// Turns it on, unless an option has turned it off.
    pub fn suggest(&mut self) {
        self.options.useplanning.get_or_insert(true);
    }

    pub fn has_file(&self) -> bool {
        self.path.is_some()
    }

    pub fn files(&self) -> impl Iterator<Item = (&'static str, &Path)> {
        let log = self.options.planlog.as_deref().map(|path| ("planlog", path));
        self.path.as_deref().map(|path| ("planfile", path)).into_iter().chain(log)
    }

    /// For the command line, where these options are about the one goal.
    pub fn check(&self, has_goal: bool, is_chat: bool) -> Result<()> {
        if has_goal && self.given.is_some() && self.options.planmode {
            return Err(Error::option(
                "There is a plan already, which `planmode` would not replace. Name a new `planfile`.",
            ));
        }
        if is_chat && self.is_on() && !self.stops_at_plan() {
            tracing::warn!("A plan has no effect with `chatbotmode`.");
        } else if !self.is_on() && (self.options.planlog.is_some() || self.options.saveplannotes) {
            tracing::warn!("`planlog` and `saveplannotes` have no effect without a plan.");
        }
        Ok(())
    }

    pub fn is_on(&self) -> bool {
        self.options.useplanning == Some(true)
            || self.options.forceplanning
            || self.stops_at_plan()
            || self.path.is_some()
            || self.given.is_some()
    }

    pub fn stops_at_plan(&self) -> bool {
        self.options.planmode || self.options.convertplan || self.validates
    }

    /// The goal of the plan that was given.
    pub fn goal(&self) -> Option<String> {
        let goal = self.given.as_ref()?.plan().goal;
        Some(if goal.is_empty() { "Carry out the plan.".to_owned() } else { goal })
    }

    /// The ending of a conversion that needs no model. The goal's text may be the plan.
    pub fn converted(&self, goal: &str) -> Option<Ending> {
        let in_goal = || Document::parse(goal).ok().filter(|_| goal.trim_start().starts_with(['#', '{']));
        let document = self.options.convertplan.then(|| self.given.clone().or_else(in_goal)).flatten()?;
        let other = if document.is_markdown() { PlanFormat::Json } else { PlanFormat::Md };
        Some(document.converted(self.options.planformat.unwrap_or(other)).into_ending())
    }
}
