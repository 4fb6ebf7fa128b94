//! One scenario, from this program's keys or the original's.

use std::path::PathBuf;

use common::Members;
use common::text::quoted;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::figures;
use super::report::{Allowance, Spent};
use super::setup::Setup;
use super::suite::Price;
use crate::artifact::{self, Format};
use crate::assertion::Assertion;

const SUBJECTS: [&str; 5] = ["answer", "status", "state", "metrics", "tools"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    pub name: String,
    #[serde(rename = "description")]
    _description: Option<String>,
    pub goal: String,
    pub args: Members,
    pub setup: Setup,
    pub expected: Option<Value>,
    pub assertions: Vec<Assertion>,
    pub artifact_assertions: Vec<ArtifactAssertion>,
    #[serde(alias = "maximum")]
    pub limits: Spent,
    pub regression: Allowance,
    pub llm_judge: Option<Judge>,
    pub execution_role: Option<ExecutionRole>,
    pub audit_all: Option<bool>,
    #[serde(skip)]
    pub pricing: IndexMap<String, Price>,
    /// The original calls a scenario that has no name by its goal, and so do its baselines.
    #[serde(skip)]
    pub name_by_goal: Option<String>,
    /// Whether it has a key that only the original has, in a file with none that only we have.
    #[serde(skip)]
    pub is_the_originals: bool,
    /// Where `setup.workspace` is made.
    #[serde(skip)]
    pub workspace: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArtifactAssertion {
    pub file: String,
    #[serde(default)]
    pub format: Format,
    pub assertion: Assertion,
}

#[derive(Clone, Copy, Deserialize)]
pub enum ExecutionRole {
    #[serde(rename = "lc-only")]
    LowCostOnly,
}

#[derive(Default, Deserialize)]
#[serde(try_from = "Value")]
pub struct Judge {
    pub is_enabled: bool,
    /// Without any, it judges by the goal and what is expected.
    pub criteria: Option<String>,
    pub threshold: Option<f64>,
    pub backend: Backend,
    /// Options for the agent that judges.
    pub args: Members,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    #[default]
    Default,
    Decide,
}

impl TryFrom<Value> for Judge {
    type Error = String;

    fn try_from(written: Value) -> Result<Judge, String> {
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields, expecting = "criteria as a text, or a map")]
        struct Written {
            enabled: Option<bool>,
            criteria: Option<String>,
            threshold: Option<f64>,
            backend: Backend,
            args: Members,
        }
        let written = match written {
            Value::String(criteria) => Written { criteria: Some(criteria), ..Written::default() },
            Value::Bool(false) => Written { enabled: Some(false), ..Written::default() },
            Value::Bool(true) => Written::default(),
            map => Written::deserialize(map).map_err(|error| format!("in `llm_judge`, {error}"))?,
        };
        let Written { enabled, criteria, threshold, backend, args } = written;
        if threshold.is_some_and(|least| !(0.0..=1.0).contains(&least) || backend == Backend::Decide) {
            return Err(
                "the judge's `threshold` is from 0 to 1, and is not for the backend `decide`".to_owned()
            );
        } else if enabled.is_none() && criteria.is_none() {
            if threshold.is_some() {
                return Err("the judge's `threshold` needs `criteria` or `enabled: true`".to_owned());
            }
            tracing::warn!("`llm_judge` has no effect without criteria or `enabled: true`.");
        }
        Ok(Judge { is_enabled: enabled.unwrap_or(criteria.is_some()), criteria, threshold, backend, args })
    }
}

/// `expected` is the exact answer, unless it is a map of comparisons and of `metrics` that a run has.
fn assertions_of(expected: &Value) -> Result<Vec<Assertion>, String> {
    let exact = || Ok(vec![Assertion::of_equal(expected.clone())]);
    let Some(mut comparisons) = expected.as_object().cloned() else { return exact() };
    if comparisons.contains_key("name") {
        return exact();
    }
    let metrics = match comparisons.shift_remove("metrics") {
        Some(Value::Object(metrics)) => metrics,
        Some(_) => return exact(),
        None => Members::new(),
    };
    let mut all = match Assertion::deserialize(Value::from(comparisons.clone())) {
        Ok(assertion) if !assertion.is_empty() => vec![assertion],
        _ if !metrics.keys().any(|path| figures::is_a_metric(path)) => return exact(),
        _ if comparisons.is_empty() => Vec::new(),
        Ok(_) => return Err("`expected` asserts nothing beside its `metrics`".to_owned()),
        Err(error) => return Err(format!("In `expected`: {error}")),
    };
    for (path, wanted) in metrics {
        let mut assertion = match wanted {
            Value::Object(_) => {
                Assertion::deserialize(wanted).map_err(|error| format!("In `expected.metrics`: {error}"))?
            }
            value => Assertion::of_equal(value),
        };
        assertion.path = Some(format!("metrics.{path}"));
        all.push(assertion);
    }
    Ok(all)
}

fn check_path(assertion: &mut Assertion) -> Result<(), String> {
    let Some(written) = assertion.path.clone() else { return Ok(()) };
    // The original's `result` holds the answer and the metrics again.
    assertion.path = Some(written.strip_prefix("result.").unwrap_or(&written).to_owned());
    let mut steps = assertion.steps();
    match steps.next() {
        Some("metrics") if !figures::is_measured(steps) => Err(format!(
            "{} is not measured here. Of the original's metrics, these are: {}, decision_calls and model_calls",
            quoted(&written),
            figures::COMPARABLE.join(", ")
        )),
        Some(start) if !SUBJECTS.contains(&start) => Err(format!(
            "A `path` starts with one of {}, which {} does not",
            SUBJECTS.join(", "),
            quoted(&written)
        )),
        _ => Ok(()),
    }
}

impl Scenario {
    /// Turns `expected` into assertions, and finds what is wrong before any work is done.
    pub fn complete(&mut self) -> Result<(), String> {
        if self.goal.trim().is_empty() {
            return Err("It has no `goal`".to_owned());
        }
        if let Some(expected) = &self.expected {
            self.assertions.extend(assertions_of(expected)?);
        }
        for assertion in &mut self.assertions {
            check_path(assertion)?;
        }
        for assertion in
            self.assertions.iter().chain(self.artifact_assertions.iter().map(|check| &check.assertion))
        {
            if assertion.is_empty() {
                return Err("An assertion asserts nothing".to_owned());
            }
            assertion.check()?;
        }
        if let Some(workspace) = &self.workspace {
            for path in self.setup.paths().chain(self.artifact_assertions.iter().map(|check| &check.file)) {
                artifact::within(workspace, path)
                    .map_err(|_| format!("{} is outside its workspace", quoted(path)))?;
            }
        }
        self.setup.check()?;
        self.args.extend(std::mem::take(&mut self.setup.args));
        if let Some(state) = self.setup.state.take() {
            self.args.insert("state".to_owned(), state.into());
        }
        if self.execution_role.is_some() && !self.sets("modellock") {
            self.args.insert("modellock".to_owned(), "lc".into());
        }
        Ok(())
    }

    pub fn sets(&self, option: &str) -> bool {
        self.args.keys().any(|key| key.eq_ignore_ascii_case(option))
    }

    pub fn judge(&self) -> Option<&Judge> {
        self.llm_judge.as_ref().filter(|judge| judge.is_enabled)
    }
}
