//! One run's plan, from its making to its last save.

use std::io::Write;
use std::path::PathBuf;

use common::durable::Access;
use common::options::UserPath;
use common::text::{clip, one_line};
use common::{Code, Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::data::{Plan, Status, Task};
use super::document::Document;
use super::{Cadence, PlanFormat, PlanOptions, Planning, Style, markdown};
use crate::custom::files;
use crate::events::Event;
use crate::format::Format;
use crate::goal::{Ending, Goal};
use crate::history::History;
use crate::job::Job;
use crate::models::Role;
use crate::reply::json;
use crate::tools::Offer;

const PLAN: &str = "Plan how an agent should reach the goal with its tools. Do not carry it out. Use as few steps as the goal \
    needs, each one concrete. Reply with JSON alone:";
const FLAT: &str = r#"{"steps": [{"task": "..."}]}"#;
const PHASED: &str = r#"{"phases": [{"name": "Phase 1: ...", "tasks": [{"description": "..."}]}]}"#;
const CRITICISE: &str = r#"Judge whether this plan reaches its goal with the tools named. Name only faults that would make it fail.
Reply with JSON alone: {"verdict": "PASS" or "REVISE", "issues": ["..."]}"#;
const MAX_REPLANS: u32 = 2;
const TRANSCRIPT_BYTES: usize = 12_000;

#[derive(Deserialize, JsonSchema)]
pub struct StepUpdate {
    /// Its number
    #[schemars(range(min = 1))]
    step: usize,
    status: Status,
    /// Why, if it is blocked
    #[schemars(length(max = 1000), extend("x-aliases" = ["reason", "blockedReason"]))]
    note: Option<String>,
}

#[derive(Deserialize)]
struct Critique {
    verdict: String,
    #[serde(default)]
    issues: Vec<String>,
}

pub struct Planner {
    document: Document,
    options: PlanOptions,
    path: Option<PathBuf>,
    /// The file's text when it was last read or written.
    saved: Option<String>,
    /// Since then, each with its step's place unless it is a new one.
    changes: Vec<(Option<usize>, Task)>,
    /// A person has changed the steps, and the model has not been told.
    is_edited: bool,
    steps_since: u64,
    has_new_block: bool,
    replans: u32,
    has_reminded: bool,
    /// Of a validation.
    faults: Option<Vec<String>>,
}

fn setting(job: &Job, offer: &Offer, goal: &str) -> String {
    let tools: String = offer
        .specs()
        .iter()
        .map(|tool| format!("- {}: {}\n", tool.name, clip(&one_line(&tool.description), 400)))
        .collect();
    format!("{}\n\nTools:\n{tools}\nGoal: {goal}", job.agent.persona.grounds().join("\n\n")).trim().to_owned()
}

async fn drafted(job: &Job<'_>, shape: &str, mut question: String) -> Result<Plan> {
    let mut fault = String::new();
    for _ in 0..2 {
        let (reply, _) = job.consult(Role::Main, &format!("{PLAN}\n{shape}"), question.clone()).await?;
        let data = json::typed::<common::Members>(&reply).map(|members| Value::from(members).to_string());
        match Document::parse(data.as_deref().unwrap_or(json::unfenced(&reply))) {
            Ok(document) => return Ok(document.plan()),
            Err(why) => fault = why,
        }
        question += &format!("\n\nYour last reply was no plan: {fault}.");
    }
    Err(Error::new(model::MODEL_ERROR, format!("The model made no plan: {fault}.")))
}

async fn criticised(job: &Job<'_>, plan: &Plan, setting: &str) -> Result<Vec<String>> {
    let shown = format!("{setting}\n\n{}", markdown::write(plan));
    if crate::cost::decisions::clears(
        job,
        &shown,
        "Can this plan be carried out as it is, and would it reach the goal?",
    )
    .await?
    {
        return Ok(Vec::new());
    }
    let (reply, _) = job.consult(Role::Validator, CRITICISE, shown).await?;
    match json::typed::<Critique>(&reply) {
        Some(critique) if critique.verdict.eq_ignore_ascii_case("pass") => Ok(Vec::new()),
        Some(Critique { issues, verdict }) => {
            Ok(if issues.is_empty() { vec![format!("The verdict is {verdict}.")] } else { issues })
        }
        None => Err(Error::new(model::MODEL_ERROR, "The model gave no verdict on the plan.")),
    }
}

/// A plan with faults is made again, once.
async fn made(job: &Job<'_>, goal: &Goal, setting: &str) -> Result<Document> {
    let Planning { options, path, validates, .. } = &goal.planning;
    let shape = if options.planstyle == Style::Legacy { PHASED } else { FLAT };
    let mut plan = drafted(job, shape, setting.to_owned()).await?;
    let mut faults = plan.faults();
    if job.agent.models.has(Role::Validator) && !validates {
        faults.extend(
            job.optional("Validating the plan", criticised(job, &plan, setting).await)?.into_iter().flatten(),
        );
    }
    if !faults.is_empty() {
        job.notice(format!("The plan is made again: {}", faults.join(" ")));
        plan = drafted(
            job,
            shape,
            format!("{setting}\n\n{}\nThat plan has faults: {}", markdown::write(&plan), faults.join(" ")),
        )
        .await?;
    }
    plan.goal.clone_from(&goal.text);
    Ok(Document::of(
        &plan,
        options.planformat.or(path.as_deref().and_then(PlanFormat::of)).unwrap_or(PlanFormat::Md),
    ))
}

/// Where the step `at` of `own` is after a person's edit: the same text's same occurrence, or else a reworded
/// step in the same place.
fn counterpart(at: usize, own: &[String], edited: &[String]) -> Option<usize> {
    let text = own.get(at)?;
    let earlier = own[..at].iter().filter(|other| *other == text).count();
    let same = (0..edited.len()).filter(|place| edited[*place] == *text).nth(earlier);
    same.or((own.len() == edited.len() && !own.contains(&edited[at])).then_some(at))
}

impl Planner {
    pub async fn begin(job: &Job<'_>, goal: &Goal, offer: &Offer) -> Result<Option<Planner>> {
        let planning = &goal.planning;
        if !planning.is_on() || (goal.is_chat && !planning.stops_at_plan()) {
            return Ok(None);
        }
        job.view.planning(true);
        let planner = Box::pin(Planner::prepare(job, goal, offer)).await;
        job.view.planning(false);
        planner
    }

    async fn prepare(job: &Job<'_>, goal: &Goal, offer: &Offer) -> Result<Option<Planner>> {
        let (planning, setting) = (&goal.planning, setting(job, offer, &goal.text));
        let document = match &planning.given {
            Some(document) => document.clone(),
            None if planning.stops_at_plan() || planning.path.is_some() => made(job, goal, &setting).await?,
            None => match job.optional("Planning", made(job, goal, &setting).await)? {
                Some(document) => document,
                None => return Ok(None),
            },
        };
        let (plan, path) = (document.plan(), planning.path.clone());
        let saved = path
            .as_deref()
            .and_then(|path| files::exact_text(path).ok())
            .filter(|text| !text.trim().is_empty());
        let faults = if planning.validates {
            Some([plan.faults(), criticised(job, &plan, &setting).await?].concat())
        } else {
            None
        };
        let (options, changes) = (planning.options.clone(), Vec::new());
        let mut planner = Planner {
            document,
            options,
            path,
            saved,
            changes,
            is_edited: false,
            steps_since: 0,
            has_new_block: false,
            replans: 0,
            has_reminded: false,
            faults,
        };
        for (at, _) in plan
            .tasks()
            .enumerate()
            .filter(|(_, task)| planning.retries_blocked && task.status == Status::Blocked)
        {
            planner.mark(at, Status::Pending, None);
        }
        if planner.saved.is_none() {
            planner.save("planned")?;
        }
        if !planning.stops_at_plan() {
            plan.faults().into_iter().for_each(|fault| job.notice(fault));
            job.tell(Event::Plan { text: &planner.listing() });
        }
        Ok(Some(planner))
    }

    pub fn into_ending(self, format: Format) -> Ending {
        let asked = match format {
            Format::Json => Some(PlanFormat::Json),
            Format::Yaml => Some(PlanFormat::Yaml),
            _ => None,
        };
        match self.faults {
            Some(faults) if faults.is_empty() => Ending::of_text("PASS".to_owned(), None),
            Some(faults) => Ending::of_text(
                format!("REVISE\n- {}", faults.join("\n- ")),
                Some("The plan has faults.".to_owned()),
            ),
            None => match self.options.planformat.or(asked) {
                Some(format) => self.document.converted(format).into_ending(),
                None => self.document.into_ending(),
            },
        }
    }

    pub fn as_data(&self) -> Value {
        self.document.clone().converted(PlanFormat::Json).into_ending().answer
    }

    fn listing(&self) -> String {
        self.document
            .plan()
            .tasks()
            .zip(1..)
            .map(|(task, number)| markdown::line(Some(number), task))
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub fn briefing(&self) -> String {
        let plan = self.document.plan();
        let hints = plan.phases.iter().flat_map(|phase| phase.suggestions.iter().chain(&phase.references));
        let notes: String = [&plan.dependencies, &plan.knowledge_base, &plan.notes, &plan.execution_history]
            .into_iter()
            .flatten()
            .chain(hints)
            .map(|note| format!("\n- {note}"))
            .collect();
        format!(
            "Work through the open steps of this plan in order, and do not repeat what is done. Call `update_plan` as each one ends.\n{}{notes}",
            self.listing()
        )
    }

    fn mark(&mut self, at: usize, status: Status, note: Option<String>) {
        if let Some(task) = self.document.plan().tasks().nth(at).filter(|task| task.status != status) {
            let task =
                Task { status, blocked_reason: note.filter(|_| status == Status::Blocked), ..task.clone() };
            self.document.mark(at, &task);
            self.has_new_block |= status == Status::Blocked;
            self.changes.push((Some(at), task));
        }
    }

    pub fn update(&mut self, StepUpdate { step, status, note }: StepUpdate) -> Result<String> {
        let count = self.document.plan().tasks().count();
        if step > count {
            return Err(Error::argument(format!("The plan has {count} steps.")));
        }
        self.mark(step - 1, status, note);
        let plan = self.document.plan();
        let next = plan.tasks().zip(1..).find(|(task, _)| task.status.is_open());
        Ok(next.map_or("No step is open.".to_owned(), |(task, number)| {
            format!("The first open step is {number}: {}", task.task)
        }))
    }

    /// As the original's `state.plan.currentStep` does.
    pub fn advance_to(&mut self, step: usize) {
        for (at, _) in
            self.document.plan().tasks().enumerate().take(step).filter(|(_, task)| task.status.is_open())
        {
            self.mark(at, if at + 1 == step { Status::InProgress } else { Status::Done }, None);
        }
    }

    pub async fn after_step(
        &mut self,
        job: &Job<'_>,
        history: &History,
        offer: &Offer,
        has_progressed: bool,
    ) -> Result<Option<String>> {
        let mut has_changed = false;
        if std::mem::take(&mut self.has_new_block) && self.replans < MAX_REPLANS {
            self.replans += 1;
            let question = format!(
                "{}\n\n{}\n\nA step of this plan is blocked. Plan only what is left, by another way.\n{}",
                setting(job, offer, &self.document.plan().goal),
                history.transcript(TRANSCRIPT_BYTES),
                self.listing()
            );
            if let Some(rest) = job.optional("Replanning", drafted(job, FLAT, question).await)? {
                self.advance_past_open();
                for task in rest.tasks() {
                    self.document.add(task);
                    self.changes.push((None, task.clone()));
                }
                has_changed = true;
            }
        }
        self.steps_since += u64::from(has_progressed || self.options.forceupdates);
        let is_due = match self.options.updatefreq {
            Cadence::Auto => !self.changes.is_empty() || self.steps_since >= self.options.updateinterval,
            Cadence::Always => !self.changes.is_empty() || self.steps_since > 0,
            Cadence::Checkpoints => self.changes.iter().any(|(_, task)| !task.status.is_open()),
            Cadence::Never => false,
        };
        if is_due {
            job.tell(Event::Plan { text: &self.listing() });
            job.optional("Saving the plan", self.save("updated"))?;
        }
        has_changed |= std::mem::take(&mut self.is_edited);
        Ok(has_changed
            .then(|| format!("The plan has changed. Go on with its open steps.\n{}", self.listing())))
    }

    fn advance_past_open(&mut self) {
        for (at, _) in self.document.plan().tasks().enumerate().filter(|(_, task)| task.status.is_open()) {
            self.mark(at, Status::Skipped, None);
        }
    }

    pub fn reminder(&mut self) -> Option<String> {
        let is_due = self.document.plan().tasks().any(|task| task.status.is_open())
            && !std::mem::replace(&mut self.has_reminded, true);
        is_due.then(|| format!("The plan has open steps. Do them, or say with `update_plan` what became of them, and then answer.\n{}", self.listing()))
    }

    /// A blocked step counts unless others were planned in its place.
    pub fn shortfall(&self) -> Option<String> {
        let plan = self.document.plan();
        let open = plan.tasks().filter(|task| task.status.is_open()).count();
        let last_tried = plan.tasks().filter(|task| task.status != Status::Skipped).last();
        match last_tried.filter(|task| task.status == Status::Blocked) {
            Some(task) => Some(format!("The plan is blocked at: {}", task.task)),
            None => (open > 0).then(|| format!("{open} of the plan's steps are still open.")),
        }
    }

    pub fn close(&mut self, ending: Option<&Ending>) -> Result<()> {
        let outcome = ending
            .map_or("failed", |ending| if ending.reason.is_some() { "incomplete" } else { "completed" });
        if self.options.saveplannotes {
            self.take_in_edits();
            let answer = ending.map(|ending| format!(": {}", clip(&ending.printed, 500))).unwrap_or_default();
            self.document.add_to_history(&format!("{:.0} {outcome}{answer}", jiff::Timestamp::now()));
        }
        if self.options.updatefreq == Cadence::Never && !self.options.saveplannotes {
            Ok(())
        } else {
            self.save(outcome)
        }
    }

    /// A person may have edited the file meanwhile. Their text stays, and gets this run's changes.
    fn take_in_edits(&mut self) {
        let now = self
            .path
            .as_deref()
            .and_then(|path| files::exact_text(path).ok())
            .filter(|now| self.saved.as_ref() != Some(now));
        let Some((mut theirs, text)) = now.and_then(|text| Some((Document::parse(&text).ok()?, text))) else {
            return;
        };
        let texts =
            |document: &Document| Vec::from_iter(document.plan().tasks().map(|task| task.task.clone()));
        let own = texts(&self.document);
        self.changes.iter().filter(|(at, _)| at.is_none()).for_each(|(_, task)| theirs.add(task));
        let edited = texts(&theirs);
        for (at, task) in &self.changes {
            at.and_then(|at| counterpart(at, &own, &edited)).into_iter().for_each(|at| theirs.mark(at, task));
        }
        for (at, task) in &mut self.changes {
            *at = at
                .and_then(|at| counterpart(at, &own, &edited))
                .or_else(|| edited.iter().rposition(|text| *text == task.task));
        }
        self.changes.retain(|(at, _)| at.is_some());
        self.is_edited |= own != edited;
        (self.document, self.saved) = (theirs, Some(text));
    }

    fn save(&mut self, what: &str) -> Result<()> {
        self.take_in_edits();
        let text = self.document.text();
        if let Some(path) = self.path.as_ref().filter(|_| self.saved.as_ref() != Some(&text)) {
            if files::exact_text(path)
                .is_ok_and(|now| !now.trim().is_empty() && self.saved.as_ref() != Some(&now))
            {
                return Err(Error::new(
                    Code::CONFLICT,
                    format!(
                        "{} has been changed into something that is no plan, and is left so.",
                        files::shown(path)
                    ),
                ));
            }
            files::write(path, &text, Access::Usual)?;
        }
        (self.saved, self.steps_since) = (Some(text), 0);
        let changes: String = self
            .changes
            .drain(..)
            .map(|(_, task)| format!(";{}", &markdown::line(Some(0), &task)[2..]))
            .collect();
        let plan = self.document.plan();
        let done = plan.tasks().filter(|task| task.status == Status::Done).count();
        let line = format!(
            "{:.0} {what}: {done} of {} done{changes}\n",
            jiff::Timestamp::now(),
            plan.tasks().count()
        );
        let append = |log: &UserPath| {
            std::fs::OpenOptions::new().create(true).append(true).open(&**log)?.write_all(line.as_bytes())
        };
        let appended = self.options.planlog.iter().chain(&self.options.callers_log).try_for_each(append);
        appended.map_err(|error| {
            Error::new(Code::UNAVAILABLE, format!("The plan's log cannot be written: {error}."))
        })
    }
}
