//! A suite of scenarios, as it is written.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use common::text::quoted;
use common::{Error, Members, Result};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::report::Spent;
use crate::assertion::Assertion;
use crate::custom::files;

const MAX_CASES: usize = 10_000;
const SUBJECTS: [&str; 5] = ["answer", "status", "state", "metrics", "tools"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Suite {
    name: Option<String>,
    #[serde(rename = "description")]
    _description: Option<String>,
    args: Members,
    pricing: IndexMap<String, Price>,
    scenarios: Vec<Value>,
}

/// For a million tokens.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub cached: Option<f64>,
    pub output: f64,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    pub name: String,
    #[serde(rename = "description")]
    _description: Option<String>,
    pub goal: String,
    pub args: Members,
    pub setup: Setup,
    expected: Option<Value>,
    pub assertions: Vec<Assertion>,
    pub limits: Spent,
    /// By how much each may exceed the baseline's: 0.2 is a fifth.
    pub regression: Spent,
    pub llm_judge: Option<Judge>,
    variants: IndexMap<String, Members>,
    #[serde(skip)]
    pub pricing: IndexMap<String, Price>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Setup {
    pub context: Option<String>,
    pub state: Option<Members>,
}

#[derive(Clone, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "criteria as a text, or a map with `criteria` and `threshold`"
)]
pub enum Judge {
    Plain(String),
    Scored { criteria: String, threshold: Option<f64> },
}

pub fn files(path: &Path) -> Result<Vec<PathBuf>> {
    files::file_or_folder(path, &["yaml", "yml", "json"])
}

/// Each variant is a scenario of its own.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Scenario>> {
    let (mut all, mut names) = (Vec::new(), HashSet::new());
    for path in paths {
        let bad = |why: &dyn std::fmt::Display| Error::option(format!("In {}: {why}.", files::shown(path)));
        let written = match files::structured(path)? {
            list @ Value::Array(_) => serde_json::json!({"scenarios": list}),
            one if one.get("goal").is_some() => serde_json::json!({"scenarios": [one]}),
            suite => suite,
        };
        let suite = Suite::deserialize(written).map_err(|error| bad(&error))?;
        for (at, written) in suite.scenarios.into_iter().enumerate() {
            let mut scenario = Scenario::deserialize(written)
                .map_err(|error| bad(&format!("Scenario {}: {error}", at + 1)))?;
            let own = Some(scenario.name).filter(|name| !name.is_empty());
            let own = own
                .unwrap_or_else(|| format!("{} {}", path.file_stem().unwrap_or_default().display(), at + 1));
            scenario.name = suite.name.iter().cloned().chain([own]).collect::<Vec<_>>().join("/");
            scenario.complete().map_err(|why| bad(&format!("{}: {why}", quoted(&scenario.name))))?;
            let variants = std::mem::take(&mut scenario.variants);
            let plain = variants.is_empty().then(|| (scenario.name.clone(), Members::new()));
            for (name, more) in variants
                .into_iter()
                .map(|(name, more)| (format!("{} [{name}]", scenario.name), more))
                .chain(plain)
            {
                if !names.insert(name.clone()) || names.len() > MAX_CASES {
                    return Err(bad(&format!(
                        "{} is there twice, or there are over {MAX_CASES} scenarios",
                        quoted(&name)
                    )));
                }
                let args = suite.args.clone().into_iter().chain(scenario.args.clone()).chain(more).collect();
                all.push(Scenario { name, args, pricing: suite.pricing.clone(), ..scenario.clone() });
            }
        }
    }
    Some(all).filter(|all| !all.is_empty()).ok_or_else(|| Error::option("`evalfile` has no scenario."))
}

impl Scenario {
    fn complete(&mut self) -> Result<(), String> {
        let as_assertion = |value: &Value| {
            Assertion::deserialize(value).ok().filter(|own| value.is_object() && !own.is_empty())
        };
        self.assertions.extend(
            self.expected
                .take()
                .map(|value| as_assertion(&value).unwrap_or_else(|| Assertion::of_equal(value))),
        );
        if self.goal.trim().is_empty() {
            return Err("It has no `goal`".to_owned());
        } else if self.assertions.iter().any(Assertion::is_empty) {
            return Err("An assertion asserts nothing".to_owned());
        } else if matches!(self.llm_judge, Some(Judge::Scored { threshold: Some(least), .. }) if !(0.0..=1.0).contains(&least))
        {
            return Err("The judge's `threshold` is from 0 to 1".to_owned());
        }
        let starts = self
            .assertions
            .iter()
            .filter_map(|own| own.path.as_ref()?.split(['$', '.', '[']).find(|key| !key.is_empty()));
        if let Some(start) = starts.into_iter().find(|start| !SUBJECTS.contains(start)) {
            return Err(format!(
                "A `path` starts with one of {}, and not with {}",
                SUBJECTS.join(", "),
                quoted(start)
            ));
        }
        self.assertions.iter().try_for_each(Assertion::check)
    }
}
