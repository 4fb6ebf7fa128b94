//! Running one scenario, and finding what is wrong with its outcome.

use std::path::{Path, PathBuf};

use common::text::{clip, quoted};
use common::{Call, Error, Members, Result};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::report::{Finding, Spent};
use super::scenario::{Backend, Judge, Scenario};
use super::{EvalOptions, figures};
use crate::agent::Agent;
use crate::artifact;
use crate::cost::decisions;
use crate::events::{Event, View};
use crate::goal::{Goal, Outcome};
use crate::job::Job;
use crate::models::Role;
use crate::review::{self, Case, RECORD_BYTES, Review};
use crate::seat::{Origin, Seat};

/// Options that a judge with its own `args` keeps from the scenario's.
const MODELS: [&str; 3] = ["model", "modelval", "modeldec"];

/// A scenario with the checked options of each agent that it needs.
pub struct Trial {
    options: EvalOptions,
    warmup: Option<EvalOptions>,
    /// `None` if the scenario's own agent judges.
    judge: Option<EvalOptions>,
    virtualizes: bool,
}

/// The tools that a run and its subtasks call.
#[derive(Default)]
struct Calls(Mutex<Vec<String>>);

impl View for Calls {
    fn show(&self, event: &Event) {
        match event {
            Event::Call { tool, .. } => self.0.lock().push((*tool).to_owned()),
            Event::Within { inner, .. } => self.show(inner),
            _ => {}
        }
    }
}

/// A run's finding, and what a judge is shown of it.
struct Attempt {
    finding: Finding,
    printed: String,
    record: String,
}

fn with(args: &Members, more: impl IntoIterator<Item = (String, Value)>) -> Members {
    let mut args = args.clone();
    for (key, value) in more {
        args.retain(|other, _| !other.eq_ignore_ascii_case(&key));
        args.insert(key, value);
    }
    args
}

impl Trial {
    pub fn prepare(typed: &EvalOptions, scenario: &Scenario) -> Result<Trial> {
        let mut args = scenario.args.clone();
        let mut values = typed.values_with(&args)?;
        let is_on = |values: &Value, option: &str| values.get(option).is_some_and(|value| *value == true);
        if let Some(folder) = &scenario.workspace {
            for (switch, option) in [("useutils", "utilsroot"), ("useshell", "cwd")] {
                if is_on(&values, switch) && !scenario.sets(option) {
                    args.insert(option.to_owned(), folder.to_string_lossy().as_ref().into());
                }
            }
            if args.len() > scenario.args.len() {
                values = typed.values_with(&args)?;
            }
        }
        let options_with = |args: &Members| common::launch::typed(&typed.values_with(args)?);
        let keeping = [("savecontract", "true"), ("reusecontract", "false"), ("contractfile", "")];
        let keeping = keeping.map(|(key, value)| (key.to_owned(), value.into()));
        let warmup = scenario.setup.warmup.then(|| options_with(&with(&args, keeping))).transpose()?;
        let judge = scenario.judge().filter(|judge| !judge.args.is_empty()).map(|judge| {
            let mut models = scenario.args.clone();
            models.retain(|key, _| MODELS.contains(&key.to_lowercase().as_str()));
            // The model that a judge is given must not lose to the scenario's validator.
            let validator = judge.args.get("model").map(|model| ("modelval".to_owned(), model.clone()));
            options_with(&with(&models, validator.into_iter().chain(judge.args.clone())))
        });
        Ok(Trial {
            virtualizes: is_on(&values, "contextvirtualization"),
            options: common::launch::typed(&values)?,
            warmup,
            judge: judge.transpose()?,
        })
    }

    pub async fn run(self, scenario: &Scenario, call: &Call) -> Result<Finding> {
        if let Some(options) = self.warmup {
            let agent = start(options, scenario)?;
            let warmup = attempt(&agent, scenario, self.virtualizes, call).await;
            agent.close().await;
            let failures = warmup?.finding.failures;
            if !failures.is_empty() {
                return Err(Error::option(format!("The warm-up run failed. {}", failures.join(" "))));
            }
        }
        let agent = start(self.options, scenario)?;
        let finding = async {
            let mut attempt = attempt(&agent, scenario, self.virtualizes, call).await?;
            let Some(judge) = scenario.judge() else { return Ok(attempt.finding) };
            let review = match self.judge {
                None => verdict(&agent, judge, scenario, &attempt, call).await?,
                Some(options) => {
                    let other = options.roster.start_one(options.config.as_deref())?;
                    let review = verdict(&other, judge, scenario, &attempt, call).await;
                    other.close().await;
                    review?
                }
            };
            if !review.passed {
                attempt.finding.failures.push(format!(
                    "The judge gives {:.2}. {}",
                    review.score,
                    review.issues.join(" ")
                ));
            }
            Ok(Finding { score: Some(review.score), ..attempt.finding })
        };
        let finding = finding.await;
        agent.close().await;
        finding
    }
}

fn start(options: EvalOptions, scenario: &Scenario) -> Result<Agent> {
    if let Some(folder) = &scenario.workspace {
        scenario.setup.make_workspace(folder)?;
    }
    let mut agent = options.roster.start_one(options.config.as_deref())?;
    // A contract for a folder that is about to go has no place among the user's.
    agent.options.contract.store =
        scenario.workspace.as_ref().map(|folder| folder.with_extension("contracts"));
    Ok(agent)
}

async fn attempt(agent: &Agent, scenario: &Scenario, virtualizes: bool, call: &Call) -> Result<Attempt> {
    let calls = Calls::default();
    let mut history = scenario.setup.history(virtualizes)?;
    let goal = Goal {
        notes: Vec::from_iter(scenario.setup.context.clone()),
        ..Goal::new(agent, scenario.goal.clone(), Origin::default())?
    };
    let Outcome { ending, state, metrics, .. } = agent.work(goal, &mut history, &calls, call.clone()).await?;
    let tools = calls.0.into_inner();
    let spent = Spent::of(&metrics, &scenario.pricing);
    let figures = figures::of(&metrics, spent.cost);
    let seen = json!({"answer": ending.answer, "status": ending.status(), "state": state, "metrics": figures, "tools": tools});
    let mut failures: Vec<_> =
        scenario.assertions.iter().filter_map(|assertion| assertion.fault(&seen, "answer")).collect();

    let folder: PathBuf = scenario.workspace.clone().unwrap_or_else(|| agent.options.tools.workspace());
    for check in &scenario.artifact_assertions {
        failures.extend(match artifact::value(&folder, &check.file, check.format) {
            Ok(value) => {
                check.assertion.fault(&value, "").map(|fault| format!("In {}: {fault}", quoted(&check.file)))
            }
            Err(why) => Some(why),
        });
    }
    if !scenario.assertions.iter().any(|assertion| assertion.path.as_deref() == Some("status")) {
        failures.extend(ending.reason);
    }
    let mut limited = spent;
    if scenario.is_the_originals {
        limited.tokens = Some(metrics.tokens.input_tokens as f64);
    }
    failures.extend(limited.beyond(scenario.limits));
    let others = [Role::Main, Role::Validator, Role::Decider];
    if scenario.execution_role.is_some() && others.into_iter().any(|role| metrics.requests_by(role) > 0) {
        failures.push("A model other than `modellc` was asked.".to_owned());
    }
    let mut record = String::new();
    if scenario.judge().is_some() {
        record = history.transcript(RECORD_BYTES) + &artifacts_shown(scenario, &folder);
    }
    let finding = Finding { failures, answer: ending.answer, tools, spent, metrics, ..Finding::default() };
    Ok(Attempt { finding, printed: ending.printed, record })
}

fn artifacts_shown(scenario: &Scenario, folder: &Path) -> String {
    let paths: indexmap::IndexSet<_> = scenario.artifact_assertions.iter().map(|check| &check.file).collect();
    let shown = |path: &&String| {
        let text = artifact::text_for_a_model(folder, path).unwrap_or_else(|why| why);
        format!("\n\nThe file {path} at the end:\n{}", clip(&text, RECORD_BYTES / paths.len()))
    };
    paths.iter().map(shown).collect()
}

async fn verdict(
    agent: &Agent,
    judge: &Judge,
    scenario: &Scenario,
    attempt: &Attempt,
    call: &Call,
) -> Result<Review> {
    let criteria = judge.criteria.clone().unwrap_or_else(|| {
        let is_about_the_answer = |assertion: &&crate::assertion::Assertion| {
            assertion.steps().next().is_none_or(|start| start == "answer")
        };
        let expected: Vec<_> = scenario.assertions.iter().filter(is_about_the_answer).collect();
        format!("The answer achieves the goal, and bears out these expectations: {}", json!(expected))
    });
    let calls = Calls::default();
    let job = Job::new(agent, Seat::default(), &calls, call.clone())?;
    let mut case =
        Case { goal: &scenario.goal, criteria: &criteria, answer: &attempt.printed, record: String::new() };
    if judge.backend == Backend::Default {
        case.record.clone_from(&attempt.record);
        return review::judge(&job, case, judge.threshold).await;
    }
    match decisions::whether(&job, &json!(case).to_string(), "Does the answer meet all of the criteria?")
        .await?
    {
        Some(true) => Ok(Review { passed: true, score: 1.0, issues: Vec::new() }),
        Some(false) => Ok(Review::failed("The decision model says no.")),
        None => Ok(Review::failed(
            "The backend `decide` gave no verdict. It needs `modeldec`, and no `usedecide=false`.",
        )),
    }
}
