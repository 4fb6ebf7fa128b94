//! One goal's hold on the agent: its caller, its counts, and the one way in which it asks a model.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use common::{Call, Code, Error, Result, random};
use model::{Heard, Model, Reply, Request, Turn};
use parking_lot::Mutex;
use proxy_server::Hub;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::agent::Agent;
use crate::approval::WorkTimer;
use crate::cost::Choice;
use crate::crew::Crew;
use crate::durable::{Entry, Journal};
use crate::events::{Event, View};
use crate::metrics::Metrics;
use crate::models::{self, Role};
use crate::narration::Narrator;
use crate::reply::{self, Showing};
use crate::seat::{Part, Seat};
use crate::team::Team;
use crate::traces::Span;

pub struct Job<'a> {
    pub agent: &'a Agent,
    pub seat: Seat,
    /// Its owner is the run's id.
    pub call: Call,
    pub hub: Arc<Hub>,
    pub crew: Crew,
    pub metrics: Mutex<Metrics>,
    pub view: &'a dyn View,
    pub chosen: OnceLock<Choice>,
    started: Instant,
    /// Runs from when a coordinator began to work out its next plan, or its answer.
    phase: Mutex<Option<WorkTimer>>,
}

impl<'a> Job<'a> {
    pub fn new(agent: &'a Agent, seat: Seat, view: &'a dyn View, call: Call) -> Result<Job<'a>> {
        let mut call = call.owned_by(&random::handle()?[..16]);
        if let Some(narrator) = &seat.origin.narrator {
            call = call.with_client(narrator.progress_listener(&seat));
        }
        Ok(Job {
            hub: seat.origin.hub.get_or_init(|| agent.toolbox.hub_for(call.headers())).clone(),
            crew: Crew::default(),
            metrics: Mutex::default(),
            chosen: OnceLock::new(),
            started: Instant::now(),
            phase: Mutex::default(),
            agent,
            seat,
            call,
            view,
        })
    }

    pub fn id(&self) -> &str {
        self.call.owner()
    }

    pub fn leads(&self) -> bool {
        self.seat.part == Part::Lead
    }

    /// The team that it coordinates.
    pub fn team(&self) -> Option<&'a Team> {
        self.agent.team.as_ref().filter(|_| self.leads())
    }

    pub fn narrator(&self) -> Option<&Narrator> {
        self.seat.origin.narrator.as_deref()
    }

    /// Gives a coordinator's next request the whole of `per_call_timeout_secs` again.
    pub fn end_phase(&self) {
        *self.phase.lock() = None;
    }

    /// Resolves when a coordinator's phase has had its time, and never for another agent.
    async fn phase_runs_out(&self) -> Error {
        let Some(limit) = self.team().and_then(|team| team.time_limit) else {
            return std::future::pending().await;
        };
        let worked = self.phase.lock().get_or_insert_with(|| WorkTimer::start(&self.seat)).elapsed();
        tokio::time::sleep(limit.saturating_sub(worked)).await;
        let message =
            format!("The coordinator took more than {} s (`per_call_timeout_secs`).", limit.as_secs());
        Error::new(Code::TIMEOUT, message)
    }

    pub fn choice(&self) -> Choice {
        self.chosen.get().copied().unwrap_or_else(|| self.agent.options.cost.as_given(self.leads()))
    }

    /// Emits `event`, unless this is a resumed run and an earlier process has emitted it.
    pub fn tell(&self, event: Event) {
        // A replayed call counts too, so that later events are redacted as they were the first time.
        self.agent.record.learn(&event);
        match event {
            Event::Answer { .. } => self.end_phase(),
            Event::Step { .. } => self.seat.intent.lock().clear(),
            Event::Thought { text } => text.clone_into(&mut self.seat.intent.lock()),
            _ => {}
        }
        let is_logged = |journal: &Journal| journal.take_logged(&self.agent.record, &self.seat.path, &event);
        if !event.is_boundary() && self.seat.origin.journal.as_ref().is_some_and(is_logged) {
            self.view.replay(&event);
        } else {
            self.tell_anew(event);
        }
    }

    /// Emits an event of work that this process really does, even if an earlier one had begun the same work.
    pub fn tell_anew(&self, event: Event) {
        self.agent.record.event(self.id(), &event);
        self.seat
            .origin
            .journal
            .iter()
            .for_each(|journal| journal.trace(&self.agent.record, &self.seat.path, &event));
        if let Event::Step { .. } = event {
            self.agent.record.measure(self.id(), &self.used(), false);
        }
        self.view.show(&event);
        if let Some(narrator) = self.narrator() {
            narrator.event(self, &event);
        }
    }

    pub fn notice(&self, message: impl AsRef<str>) {
        self.tell(Event::Notice { message: message.as_ref() });
    }

    pub fn used(&self) -> Metrics {
        Metrics { elapsed_ms: self.started.elapsed().as_millis() as u64, ..self.metrics.lock().clone() }
    }

    /// The next place of this kind in a durable run's journal.
    pub fn entry(&self, kind: &str) -> Option<Entry<'_>> {
        Some(self.seat.origin.journal.as_ref()?.next(&self.seat.path, kind))
    }

    /// What `work` gives, or what it gave before the run was resumed.
    pub async fn once<T: Serialize + DeserializeOwned + Send + Sync>(
        &self,
        kind: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let Some(entry) = self.entry(kind) else { return work.await };
        if let Some(earlier) = entry.outcome()? {
            return Ok(earlier);
        }
        let outcome = work.await.inspect_err(|_| entry.give_back())?;
        entry.keep(&outcome).await.map(|()| outcome)
    }

    /// `None` is the client's.
    pub fn model(&self, role: Role) -> Option<&Model> {
        self.seat.post.model.as_ref().filter(|_| role == Role::Main).or(self.agent.models.get(role))
    }

    pub fn model_name(&self, role: Role) -> String {
        self.model(role).map_or_else(|| "the client's model".to_owned(), |model| model.definition.name())
    }

    /// `showing` picks what a person sees of the reply as it arrives.
    pub async fn ask(&self, role: Role, request: Request<'_>, showing: Option<Showing>) -> Result<Reply> {
        let kind = if request.forbids_calls { "last" } else { "step" };
        let reply = self.ask_as(kind, role, request, showing).await?;
        if let Some(narrator) = self.narrator() {
            narrator.replied(self, reply.usage);
        }
        Ok(reply)
    }

    async fn ask_as(
        &self,
        kind: &str,
        role: Role,
        request: Request<'_>,
        showing: Option<Showing>,
    ) -> Result<Reply> {
        let role = self.agent.models.standing_in(role);
        // Boxed, or every caller's future would hold its tens of kilobytes.
        let reply = self.once(kind, Box::pin(self.request(role, request, showing))).await?;
        self.metrics.lock().count(role, &self.model_name(role), reply.usage);
        self.view.spent(self.used().tokens);
        Ok(reply)
    }

    async fn request(&self, role: Role, mut request: Request<'_>, showing: Option<Showing>) -> Result<Reply> {
        let Agent { record, options, .. } = self.agent;
        let fresh = showing.filter(|_| self.view.streams());
        request.max_tokens = options
            .models
            .maxtokens
            .map(u32::from)
            .into_iter()
            .chain(self.seat.max_tokens)
            .chain(self.seat.post.max_tokens)
            .min();
        let shown = Mutex::new(fresh.clone());
        // Every view gets its text from here, so none can show a key that spans two pieces.
        let redacted = Mutex::new(record.stream());
        let show = |text: String| {
            if !text.is_empty() {
                self.view.show(&Event::Text { text: &text });
            }
        };
        let listener = |heard: Heard| match heard {
            Heard::Sent(body) => record.request(self.id(), role, body),
            Heard::Text(piece) => {
                let text = shown.lock().as_mut().map(|showing| showing.take(piece)).unwrap_or_default();
                let ready = redacted.lock().push(&text);
                show(ready);
            }
            Heard::Retry { why, wait } => {
                *redacted.lock() = record.stream();
                shown.lock().clone_from(&fresh);
                self.metrics.lock().retries += 1;
                let message = format!("{why} Trying again in {:.1} s.", wait.as_secs_f64());
                self.tell_anew(Event::Notice { message: &message });
            }
            Heard::Throttled => {
                self.tell_anew(Event::Notice { message: "Waiting, to keep within `rpm` or `tpm`." })
            }
        };
        let span = Span::of_model(&self.seat.trace, &self.model_name(role));
        let asked = models::ask(self.model(role), &request, &listener, &self.call);
        let outcome = tokio::select! {
            biased;
            error = self.phase_runs_out() => Err(error),
            outcome = asked => outcome,
        };
        if outcome.is_ok() {
            show(redacted.into_inner().finish());
        }
        span.end(outcome.as_ref().map(|reply| Some(reply.usage)).map_err(|error| error.code.0));
        record.reply(self.id(), role, &outcome);
        outcome
    }

    /// One question beside the conversation.
    pub async fn consult(
        &self,
        role: Role,
        system: &str,
        question: String,
    ) -> Result<(String, model::Usage)> {
        let turns = [Turn::User(question)];
        let request = Request { system, turns: &turns, ..Request::default() };
        // A question beside the conversation is a phase of its own.
        self.end_phase();
        let reply =
            self.ask_as(&format!("consult-{}", &crate::digest([system])[..8]), role, request, None).await;
        self.end_phase();
        let reply = reply?;
        Ok((reply::without_thinking(&reply.text).1.to_owned(), reply.usage))
    }

    /// For help that a run can do without. Only a cancellation is passed on.
    pub fn optional<T>(&self, what: &str, outcome: Result<T>) -> Result<Option<T>> {
        self.call.check()?;
        Ok(outcome.inspect_err(|error| self.notice(format!("{what} failed. {error}"))).ok())
    }
}
