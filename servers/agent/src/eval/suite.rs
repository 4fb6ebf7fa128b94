//! The files of a suite, and the scenarios that they and their variants stand for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use common::text::quoted;
use common::{Error, Members, Result};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::scenario::Scenario;
use super::setup::fill;
use crate::custom::files;

const MAX_CASES: usize = 10_000;
/// Keys that only the original's format has. Its other keys are ours too, and so say nothing about a file.
const ORIGINALS_ONLY: [&str; 3] = ["maximum", "mode", "audit_all"];
/// Members that a scenario has only in our format.
const OURS_ONLY: &str =
    "/setup/state /llm_judge/criteria /regression/cost /regression/tokens /regression/steps /regression/time";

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
    #[serde(alias = "input_per_million")]
    pub input: f64,
    pub cached: Option<f64>,
    #[serde(alias = "output_per_million")]
    pub output: f64,
}

pub fn files(path: &Path) -> Result<Vec<PathBuf>> {
    files::file_or_folder(path, &["yaml", "yml", "json"])
}

/// Each variant is a scenario of its own. Workspaces are given places in `scratch`, and are not made yet.
pub fn read(paths: &[PathBuf], scratch: Option<&Path>) -> Result<Vec<Scenario>> {
    let (mut all, mut names) = (Vec::new(), HashSet::new());
    for path in paths {
        let bad = |why: &dyn std::fmt::Display| Error::option(format!("In {}: {why}.", files::shown(path)));
        let written = match files::structured(path)? {
            list @ Value::Array(_) => json!({"scenarios": list}),
            one if one.get("goal").is_some() => json!({"scenarios": [one]}),
            suite => suite,
        };
        let suite = Suite::deserialize(written).map_err(|error| bad(&error))?;
        let has_our_keys = suite.has_our_keys();
        for (at, written) in suite.scenarios.iter().enumerate() {
            let misread = |why: &dyn std::fmt::Display| bad(&format!("Scenario {}: {why}", at + 1));
            let originals_key = ORIGINALS_ONLY.iter().find(|key| !has_our_keys && written.get(key).is_some());
            if let Some(key) = originals_key {
                tracing::warn!(
                    "In {}: Scenario {} has the original's `{key}`, and takes its meanings: a limit on `tokens` counts input alone, \
                    and more failed tool calls are a regression. Give the suite a `name` for ours.",
                    files::shown(path),
                    at + 1
                );
            }
            let (common, variants) = variants_of(written).map_err(|why| misread(&why))?;
            for Variant { suffix, overrides } in variants {
                let mut written = overridden(common.clone(), overrides);
                let workspace = match scratch {
                    _ if !written["setup"]["workspace"].is_object() => None,
                    Some(scratch) => Some(scratch.join(all.len().to_string())),
                    None => {
                        return Err(misread(
                            &"`setup.workspace` needs a temporary folder, and none can be made",
                        ));
                    }
                };
                let goal = written["goal"].as_str().unwrap_or_default().to_owned();
                if let Some(folder) = &workspace {
                    fill(&mut written, "{{workspace}}", &folder.to_string_lossy());
                }
                let mut scenario = Scenario::deserialize(written).map_err(|error| misread(&error))?;
                if scenario.name.is_empty() {
                    scenario.name = format!("{} {}", path.file_stem().unwrap_or_default().display(), at + 1);
                    scenario.name_by_goal = Some(goal + &suffix);
                }
                let prefix = suite.name.as_ref().map(|name| format!("{name}/")).unwrap_or_default();
                scenario.name = format!("{prefix}{}{suffix}", scenario.name);
                scenario.args =
                    suite.args.clone().into_iter().chain(std::mem::take(&mut scenario.args)).collect();
                scenario.pricing.clone_from(&suite.pricing);
                scenario.is_the_originals = originals_key.is_some();
                scenario.workspace = workspace;
                let name = quoted(&scenario.name);
                scenario.complete().map_err(|why| bad(&format!("{name}: {why}")))?;
                if !names.insert(scenario.name.clone()) || names.len() > MAX_CASES {
                    return Err(bad(&format!(
                        "{name} is there twice, or there are over {MAX_CASES} scenarios"
                    )));
                }
                all.push(scenario);
            }
        }
    }
    if all.iter().any(|scenario| scenario.audit_all.is_some()) {
        tracing::warn!(
            "`audit_all` has no effect: the report holds every answer, and marks none for an audit."
        );
    }
    Some(all).filter(|all| !all.is_empty()).ok_or_else(|| Error::option("`evalfile` has no scenario."))
}

impl Suite {
    fn has_our_keys(&self) -> bool {
        let is_ours = |scenario: &Value| {
            OURS_ONLY.split_whitespace().any(|member| scenario.pointer(member).is_some())
                || scenario["variants"].is_object()
                || scenario["llm_judge"].is_string()
        };
        self.name.is_some()
            || !self.args.is_empty()
            || !self.pricing.is_empty()
            || self.scenarios.iter().any(is_ours)
    }
}

#[derive(Default)]
struct Variant {
    /// What it adds to the scenario's name.
    suffix: String,
    overrides: Members,
}

/// A scenario without its `variants`, and each of those. With none, there is one that changes nothing.
fn variants_of(scenario: &Value) -> Result<(Members, Vec<Variant>), String> {
    let mut common = scenario.as_object().cloned().ok_or("it must be a map")?;
    if !common.contains_key("args")
        && let Some(args) = common.shift_remove("mode")
    {
        common.insert("args".to_owned(), args);
    }
    let listed = match common.shift_remove("variants") {
        None => Vec::new(),
        Some(Value::Array(listed)) => listed,
        Some(Value::Object(named)) => {
            named.into_iter().map(|(name, args)| json!({"name": name, "args": args})).collect()
        }
        Some(_) => return Err("`variants` must be a list or a map".to_owned()),
    };
    let mut variants = Vec::new();
    for (number, variant) in (1..).zip(listed) {
        let Value::Object(mut overrides) = variant else {
            return Err(format!("variant {number} must be a map"));
        };
        let name = overrides
            .shift_remove("name")
            .map_or_else(|| format!("variant-{number}"), |name| common::json::plain(&name));
        variants.push(Variant { suffix: format!(" [{}]", name.trim()), overrides });
    }
    if variants.is_empty() {
        variants.push(Variant::default());
    }
    Ok((common, variants))
}

/// Maps are merged at any depth, but an option's value is replaced whole.
fn overridden(mut base: Members, overrides: Members) -> Value {
    for (key, value) in overrides {
        let merged = match (base.shift_remove(&key), value) {
            (Some(Value::Object(args)), Value::Object(more)) if key == "args" => {
                Value::Object(args.into_iter().chain(more).collect())
            }
            (Some(Value::Object(inner)), Value::Object(more)) => overridden(inner, more),
            (Some(earlier), Value::Null) => earlier,
            (_, value) => value,
        };
        base.insert(key, merged);
    }
    base.into()
}
