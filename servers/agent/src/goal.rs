//! A goal from start to end: hooks, memory and a plan around the loop.

use std::borrow::Cow;
use std::sync::Arc;

use common::text::clip;
use common::{Asked, Call, Code, Error, Members, Result};
use model::{ToolCall, tokens};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agent::Agent;
use crate::custom::hooks::Moment;
use crate::cycles::Cycles;
use crate::events::{Event, View};
use crate::format::Format;
use crate::history::{History, NO_ANSWER};
use crate::job::Job;
use crate::memory::Memory;
use crate::metrics::Metrics;
use crate::models::Role;
use crate::plan::{PlanSource, Planner, Planning};
use crate::prompt::situation;
use crate::run::Run;
use crate::seat::{Origin, Part, Seat};
use crate::supervised::Supervisor;
use crate::tools::{Board, Offer};
use crate::traces::Span;
use crate::{cost, crew};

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
    pub cycles: Option<Cycles>,
    /// Shown to the model beside the goal.
    pub notes: Vec<String>,
    pub state: Option<Members>,
    pub seat: Seat,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// Calls of the caller's own tools, whose results the run needs to go on.
    pub handover: Vec<ToolCall>,
    pub metrics: Metrics,
}

impl Goal {
    /// As the agent's options have it.
    pub fn new(agent: &Agent, text: String, origin: Origin) -> Result<Goal> {
        let options = &agent.options;
        let comms = options.crew.agentcomms.as_ref().map(crew::Member::root).transpose()?;
        Ok(Goal {
            planning: Planning::new(options.plan.clone(), PlanSource::default())?,
            cycles: Cycles::of_research(&options.research)?,
            is_chat: options.steps.chatbotmode,
            is_raw: options.steps.raw,
            format: options.steps.format,
            session: options.memory.memorysessionid.clone(),
            seat: Seat {
                origin: Arc::new(Origin { agent: agent.card.id.clone(), ..origin }),
                post: agent.post.clone(),
                comms,
                ..Seat::default()
            },
            notes: Vec::new(),
            state: options.steps.state.clone(),
            text,
        })
    }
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
    /// However it ends, `history` holds what was said. It is boxed because subtasks lead back here.
    pub fn work<'a>(
        &'a self,
        mut goal: Goal,
        history: &'a mut History,
        view: &'a dyn View,
        call: Call,
    ) -> Asked<'a, Outcome> {
        Box::pin(async move {
            if goal.text.len() > MAX_GOAL_BYTES {
                let message = format!("A goal has at most {MAX_GOAL_BYTES} bytes. Put the rest in a file.");
                return Err(Error::new(Code::TOO_LARGE, message));
            }
            let name =
                if matches!(goal.seat.part, Part::Worker(_)) { &goal.seat.post.name } else { &self.card.id };
            let span = Span::of_agent(&goal.seat.trace, name, call.headers());
            goal.seat.trace = span.context();
            let job = Job::new(self, goal.seat.clone(), view, call)?;
            job.tell(Event::Goal { goal: &goal.text });
            let session = goal.session.get_or_insert_with(|| job.id().to_owned()).clone();
            let visit = self.toolbox.enter(job.id(), &session, job.seat.clone());
            let board = Board::new(goal.state.take().unwrap_or_default(), &goal.text);
            let ending = crew::alongside(&job, &session, pursue(&job, goal, &session, &board, history)).await;
            visit.leave().await;
            if let Err(error) = &ending {
                job.tell(Event::Failed { error: error.code.0, message: &error.message });
            }
            let metrics = job.used();
            job.tell(Event::End { metrics: &metrics });
            self.record.measure(job.id(), &metrics, true);
            span.end(ending.as_ref().map(|_| Some(metrics.tokens)).map_err(|error| error.code.0));
            let ending =
                ending.map_err(|error| Error::new(error.code, self.record.without_keys(&error.message)))?;
            let (state, handover) = board.into_parts();
            Ok(Outcome { ending, state, handover, metrics })
        })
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
    if !job.leads() {
        let offer = Offer::gather(job, &goal).await?;
        return attempt(job, &goal, offer, Vec::new(), board, history)
            .await
            .map(|(ending, _)| told(job, ending));
    }
    let asked = goal.text.clone();
    let mut notes =
        job.once("before-goal", custom.hooks.run(Moment::BeforeGoal { goal: &asked }, &job.call)).await?;
    let own = shortened(job, goal.text).await?;
    goal.text = options.prompt.goalprefix.iter().cloned().chain([own]).collect::<Vec<_>>().join("\n");
    cost::choose(job, &mut goal).await?;

    let mut offer = Offer::gather(job, &goal).await?;
    let last_run =
        job.seat.origin.last_run.as_ref().map(|run| std::mem::replace(&mut *run.lock(), job.id().to_owned()));
    if last_run.is_some_and(|run| job.hub.hand_over(&run, &job.call)) && !goal.is_chat {
        offer.add_reader();
    }
    let memory = Memory::of(job, session);
    let recalled = job.once("recall", Box::pin(memory.recall(&goal.text))).await?;
    notes.extend(recalled.clone().into_iter().chain(offer.preloaded.clone()));
    notes.extend(Box::pin(options.library.suggestions(job, &goal.text)).await?);
    notes.extend(crew::scout(job).await?);
    if let Some(team) = job.team() {
        notes.extend(team.earlier_runs(job).await?);
    }
    let (ending, saved) = match &goal.cycles {
        Some(cycles) => (cycles.repeat(job, &goal, &offer, &notes, board, history).await?, Ok(())),
        None => attempt(job, &goal, offer, notes, board, history).await?,
    };
    if board.is_handing_over() {
        return Ok(ending);
    }
    let ending = told(job, ending);
    saved?;
    if let Some(team) = job.team() {
        job.optional("Keeping the run's artifacts", team.keep(job, board, &asked, &ending).await)?;
    }
    if !goal.planning.stops_at_plan() {
        Box::pin(memory.reflect(history, recalled.as_deref(), &ending)).await;
    }
    let after = custom.hooks.run(Moment::AfterGoal { goal: &asked, result: &ending.printed }, &job.call);
    job.once("after-goal", after).await?.into_iter().for_each(|output| job.notice(output));
    Ok(ending)
}

/// One run of the loop, and whether its plan could be saved.
pub async fn attempt(
    job: &Job<'_>,
    goal: &Goal,
    offer: Offer,
    mut notes: Vec<String>,
    board: &Board,
    history: &mut History,
) -> Result<(Ending, Result<()>)> {
    let planner = match Planner::begin(job, goal, &offer).await? {
        Some(planner) if goal.planning.stops_at_plan() => {
            return Ok((planner.into_ending(goal.format), Ok(())));
        }
        planner => planner,
    };
    let supervisor = Supervisor::begin(job, goal, &offer).await?;
    notes.splice(..0, situation::note(job, goal, &offer).await?);
    notes.extend(goal.notes.iter().cloned().chain(planner.as_ref().map(Planner::briefing)));
    board.set_planner(planner);
    notes.extend(board.briefing().into_iter().chain(supervisor.as_ref().map(Supervisor::briefing)));
    if offer.is_empty() && !goal.is_chat && history.has_calls() {
        job.notice(
            "This conversation has used tools, and this run has none. Give the options for them again.",
        );
    }
    history.open_archive(&job.agent.options.context.vm);
    history.begin(&goal.text, &notes);
    let ending = Box::pin(Run::new(job, goal, offer, board, history, supervisor).finish()).await;
    let saved = board.close_plan(ending.as_ref().ok());
    Ok((ending?, saved))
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
