//! `outerloop`: cycles that are kept in `sessions/<id>/`, so that another process goes on from the last whole one.

use std::path::PathBuf;
use std::time::Instant;

use common::options::{UserPath, number};
use common::{Error, Result, home};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Cycle;
use crate::custom::files;
use crate::durable::Folder;

const FOLLOW: &str = "Carry out the standing instructions.";

#[derive(PartialEq, Deserialize, JsonSchema)]
pub struct OuterOptions {
    /// Work the goal in cycles that are kept, each from a fresh context, until a review passes.
    #[serde(default)]
    pub outerloop: bool,
    /// A file of instructions, which is read anew for each cycle.
    #[schemars(extend("x-aliases" = ["taskfile", "specfile"]))]
    outerloopinstructions: Option<UserPath>,
    /// The name of its folder in `sessions` under the home. The same name resumes it.
    outerloopsessionid: Option<String>,
    /// The most cycles, those before a resumption included.
    #[serde(default = "number::<5>")]
    #[schemars(range(min = 1, max = 1000))]
    outerloopmaxcycles: u64,
    /// Seconds after which no cycle begins. 0 is no limit.
    #[serde(default)]
    outerloopmaxtime: u64,
    /// Stop when two reviews in a row find the same.
    #[serde(default)]
    outerloopstoponrepeat: bool,
    /// Stop after so many cycles in a row that neither change anything nor score better. 0 is never.
    #[serde(default = "number::<2>")]
    outerloopmaxnochange: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    goal: String,
    instructions: Option<PathBuf>,
    criteria: Option<String>,
    /// A digest of those three as they were at the last review.
    reviewed: Option<String>,
    cycles: Vec<Cycle>,
}

pub struct Outer {
    options: OuterOptions,
    folder: Folder,
    state: State,
    /// The cycles of earlier processes. A resumption gets at least one of its own.
    resumed_at: usize,
    started: Instant,
}

impl Outer {
    /// `goal` replaces that of a resumed loop.
    pub fn open(options: OuterOptions, goal: Option<&str>) -> Result<Option<Outer>> {
        if !options.outerloop {
            let is_meant =
                OuterOptions::deserialize(serde_json::json!({})).is_ok_and(|usual| usual != options);
            return if is_meant {
                Err(Error::option("The `outerloop...` options need `outerloop=true`."))
            } else {
                Ok(None)
            };
        }
        let mut folder = Folder::of(
            &home::folder().join("sessions"),
            options.outerloopsessionid.clone(),
            "session",
            "outerloopsessionid",
        )?;
        let instructions = options
            .outerloopinstructions
            .as_ref()
            .map(|path| files::text(path).map(|_| path.canonicalize().ok()))
            .transpose()?
            .flatten();
        if goal.is_none() && instructions.is_none() && !folder.path().exists() {
            return Err(Error::option(
                "`outerloop` needs `goal`, `outerloopinstructions`, or the `outerloopsessionid` of an earlier one.",
            ));
        }
        folder.take()?;
        let mut state =
            folder.state()?.unwrap_or_else(|| State { goal: FOLLOW.to_owned(), ..State::default() });
        goal.into_iter().for_each(|goal| state.goal = goal.to_owned());
        state.instructions = instructions.or(state.instructions);
        Ok(Some(Outer { resumed_at: 0, started: Instant::now(), options, folder, state }))
    }

    /// Gives the criteria, which are the earlier ones unless they are `given`. A pass holds only for what was asked then.
    pub(super) fn settle(&mut self, given: Option<String>) -> Result<Option<String>> {
        self.state.criteria = given.or(self.state.criteria.take());
        if self.state.cycles.last().is_some_and(|last| last.review.passed)
            && self.state.reviewed != Some(self.digest()?)
        {
            self.state.cycles.clear();
        }
        self.resumed_at = self.state.cycles.len();
        self.folder.save(&self.state).map(|()| self.state.criteria.clone())
    }

    fn digest(&self) -> Result<String> {
        let (instructions, criteria) =
            (self.instructions()?.unwrap_or_default(), self.state.criteria.as_deref());
        Ok(crate::digest([&*self.state.goal, &instructions, criteria.unwrap_or_default()]))
    }

    pub fn id(&self) -> &str {
        &self.folder.id
    }

    pub fn goal(&self) -> String {
        self.state.goal.clone()
    }

    pub(super) fn max_cycles(&self) -> u64 {
        self.options.outerloopmaxcycles
    }

    pub(super) fn earlier(&self) -> Vec<Cycle> {
        self.state.cycles.clone()
    }

    pub(super) fn instructions(&self) -> Result<Option<String>> {
        self.state.instructions.as_deref().map(files::text).transpose()
    }

    pub(super) fn save(&mut self, done: &[Cycle]) -> Result<()> {
        (self.state.cycles, self.state.reviewed) = (done.to_vec(), Some(self.digest()?));
        self.folder.save(&self.state)
    }

    /// Why no other cycle is to begin.
    pub(super) fn stop(&self, done: &[Cycle]) -> Option<String> {
        let OuterOptions { outerloopmaxtime: seconds, outerloopmaxnochange: most_idle, .. } = self.options;
        let is_idle = |at: &usize| {
            *at > 0 && done[*at].changes == 0 && done[*at].review.score <= done[at - 1].review.score
        };
        let idle = (self.resumed_at..done.len()).rev().take_while(is_idle).count() as u64;
        match done {
            _ if done.len() == self.resumed_at => None,
            _ if seconds > 0 && self.started.elapsed().as_secs() >= seconds => {
                Some(format!("{seconds} s have passed (`outerloopmaxtime`)."))
            }
            [.., before, last]
                if self.options.outerloopstoponrepeat && before.review.issues == last.review.issues =>
            {
                Some("Two reviews in a row found the same (`outerloopstoponrepeat`).".to_owned())
            }
            _ if most_idle > 0 && idle >= most_idle => {
                Some(format!("{idle} cycles in a row changed nothing (`outerloopmaxnochange`)."))
            }
            _ => None,
        }
    }
}
