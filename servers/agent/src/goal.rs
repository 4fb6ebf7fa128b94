//! A goal from start to end: hooks, memory and a plan around the loop.

use std::borrow::Cow;

use common::text::clip;
use common::{Call, Code, Error, Members, Result};
use model::tokens;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::agent::Agent;
use crate::custom::hooks::Moment;
use crate::events::{Event, View};
use crate::format::Format;
use crate::history::{History, NO_ANSWER};
use crate::job::Job;
use crate::memory::Memory;
use crate::metrics::Metrics;
use crate::models::Role;
use crate::plan::{Planner, Planning};
use crate::run::Run;
use crate::tools::{Board, Offer};

pub const MAX_GOAL_BYTES: usize = 4 << 20;

const SHORTEN: &str = "Rewrite the user's request as briefly as you can. Keep every requirement, name, number, path and \
    quotation. Do not carry it out. Reply with the rewritten request alone.";

pub struct Goal {
    pub text: String,
    pub format: Format,
    pub is_raw: bool,
    pub is_chat: bool,
    /// Whose memories it sees and adds to.
    pub session: Option<String>,
    pub planning: Planning,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Completed,
    /// A limit ended the run, and the answer is the best that there was.
    Incomplete,
}

pub struct Ending {
    pub answer: Value,
    /// The answer as text.
    pub printed: String,
    /// Why it is incomplete.
    pub reason: Option<String>,
}

pub struct Outcome {
    pub ending: Ending,
    pub state: Members,
    pub metrics: Metrics,
}

impl Ending {
    pub fn of_text(text: String, reason: Option<String>) -> Ending {
        Ending { answer: text.as_str().into(), printed: text, reason }
    }

    pub fn has_answer(&self) -> bool {
        self.reason.is_none() || !self.printed.starts_with(NO_ANSWER)
    }

    pub fn status(&self) -> Status {
        if self.reason.is_some() { Status::Incomplete } else { Status::Completed }
    }
}

impl Agent {
    /// However it ends, `history` holds what was said.
    pub async fn work(
        &self,
        goal: Goal,
        history: &mut History,
        view: &dyn View,
        call: Call,
    ) -> Result<Outcome> {
        if goal.text.len() > MAX_GOAL_BYTES {
            return Err(Error::new(
                Code::TOO_LARGE,
                format!("A goal has at most {MAX_GOAL_BYTES} bytes. Put the rest in a file."),
            ));
        }
        let job = Job::new(self, view, call)?;
        job.tell(Event::Goal { goal: &goal.text });
        let session = goal.session.clone().unwrap_or_else(|| job.id().to_owned());
        let visit = self.toolbox.enter(job.id(), &session);
        let board = Board::new(self.options.steps.state.clone().unwrap_or_default());
        let ending = pursue(&job, goal, &session, &board, history).await;
        visit.leave().await;
        if let Err(error) = &ending {
            job.tell(Event::Failed { error: error.code.0, message: &error.message });
        }
        let metrics = job.used();
        job.tell(Event::End { metrics: &metrics });
        self.record.measure(job.id(), &metrics, true);
        Ok(Outcome { ending: ending?, state: board.into_state(), metrics })
    }
}

async fn pursue(
    job: &Job<'_>,
    mut goal: Goal,
    session: &str,
    board: &Board,
    history: &mut History,
) -> Result<Ending> {
    let Agent { options, custom, models, .. } = job.agent;
    if let Some(converted) = goal.planning.converted(&goal.text) {
        return Ok(told(job, converted));
    }
    models.check(&job.call)?;
    let asked = goal.text.clone();
    let mut notes = custom.hooks.run(Moment::BeforeGoal { goal: &asked }, &job.call).await?;
    goal.text = options
        .prompt
        .goalprefix
        .iter()
        .cloned()
        .chain([shortened(job, goal.text).await?])
        .collect::<Vec<_>>()
        .join("\n");

    let offer = Offer::gather(job, &goal).await?;
    let memory = Memory::of(job, session);
    let recalled = memory.recall(&goal.text).await?;
    notes.extend(recalled.clone().into_iter().chain(offer.preloaded.clone()));
    notes.extend(options.library.suggestions(job, &goal.text).await?);
    let planner = Planner::begin(job, &goal, &offer).await?;
    let ending = match planner {
        Some(planner) if goal.planning.stops_at_plan() => told(job, planner.into_ending(goal.format)),
        planner => {
            notes.extend(planner.as_ref().map(Planner::briefing));
            board.set_planner(planner);
            notes.extend(board.briefing());
            history.begin(&goal.text, &notes);
            let ending = Run::new(job, &goal, offer, board, history).finish().await;
            let saved = board.close_plan(ending.as_ref().ok());
            let ending = told(job, ending?);
            saved?;
            memory.reflect(history, recalled.as_deref(), &ending).await;
            ending
        }
    };
    let after =
        custom.hooks.run(Moment::AfterGoal { goal: &asked, result: &ending.printed }, &job.call).await?;
    after.into_iter().for_each(|output| job.notice(output));
    Ok(ending)
}

fn told(job: &Job, mut ending: Ending) -> Ending {
    if let Cow::Owned(printed) = job.agent.record.without_keys(&ending.printed) {
        let data = serde_json::from_str(&printed).ok().filter(|_| !ending.answer.is_string());
        (ending.answer, ending.printed) = (data.unwrap_or_else(|| printed.as_str().into()), printed);
    }
    job.tell(Event::Answer {
        status: ending.status(),
        answer: &ending.printed,
        reason: ending.reason.as_deref(),
    });
    ending
}

async fn shortened(job: &Job<'_>, goal: String) -> Result<String> {
    let options = &job.agent.options.context;
    let is_long = goal.chars().count() as u64 > options.compressgoalchars
        || tokens::of_text(&goal) > options.compressgoaltokens;
    if !options.compressgoal || !is_long {
        return Ok(goal);
    }
    let short =
        job.optional("Shortening the goal", job.consult(Role::LowCost, SHORTEN, goal.clone()).await)?;
    let short = short.map(|(short, _)| short).filter(|short| !short.is_empty() && short.len() < goal.len());
    Ok(short
        .inspect(|short| job.notice(format!("The goal is shortened to: {}", clip(short, 300))))
        .unwrap_or(goal))
}
