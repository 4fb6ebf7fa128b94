//! One goal's hold on the agent: its caller, its counts, and the one way in which it asks a model.

use std::time::Instant;

use common::{Call, Result, random};
use model::{Heard, Reply, Request, Turn};
use parking_lot::Mutex;

use crate::agent::Agent;
use crate::events::{Event, View};
use crate::metrics::Metrics;
use crate::models::Role;
use crate::reply::{self, Showing};

pub struct Job<'a> {
    pub agent: &'a Agent,
    /// Its owner is the run's id.
    pub call: Call,
    pub metrics: Mutex<Metrics>,
    view: &'a dyn View,
    started: Instant,
}

impl<'a> Job<'a> {
    pub fn new(agent: &'a Agent, view: &'a dyn View, call: Call) -> Result<Job<'a>> {
        let call = call.owned_by(&random::handle()?[..16]);
        Ok(Job { agent, call, view, metrics: Mutex::default(), started: Instant::now() })
    }

    pub fn id(&self) -> &str {
        self.call.owner()
    }

    pub fn tell(&self, event: Event) {
        self.agent.record.event(self.id(), &event);
        if let Event::Step { .. } = event {
            self.agent.record.measure(self.id(), &self.used(), false);
        }
        self.view.show(&event);
    }

    pub fn notice(&self, message: impl AsRef<str>) {
        self.tell(Event::Notice { message: message.as_ref() });
    }

    pub fn used(&self) -> Metrics {
        Metrics { elapsed_ms: self.started.elapsed().as_millis() as u64, ..self.metrics.lock().clone() }
    }

    /// `showing` picks what a person sees of the reply as it arrives.
    pub async fn ask(&self, role: Role, mut request: Request<'_>, showing: Option<Showing>) -> Result<Reply> {
        let Agent { models, record, options, .. } = self.agent;
        let (role, fresh) = (models.standing_in(role), showing.filter(|_| self.view.streams()));
        request.max_tokens = options.models.maxtokens.map(u32::from);
        let shown = Mutex::new(fresh.clone());
        let listener = |heard: Heard| match heard {
            Heard::Sent(body) => record.request(self.id(), role, body),
            Heard::Text(piece) => {
                let text = shown.lock().as_mut().map(|showing| showing.take(piece)).unwrap_or_default();
                if !text.is_empty() {
                    self.view.show(&Event::Text { text: &text });
                }
            }
            Heard::Retry { why, wait } => {
                shown.lock().clone_from(&fresh);
                self.metrics.lock().retries += 1;
                self.notice(format!("{why} Trying again in {:.1} s.", wait.as_secs_f64()));
            }
            Heard::Throttled => self.notice("Waiting, to keep within `rpm` or `tpm`."),
        };
        let outcome = models.ask(role, &request, &listener, &self.call).await;
        record.reply(self.id(), role, &outcome);
        outcome.inspect(|reply| self.metrics.lock().count(role, reply.usage))
    }

    /// One question beside the conversation.
    pub async fn consult(
        &self,
        role: Role,
        system: &str,
        question: String,
    ) -> Result<(String, model::Usage)> {
        let turns = [Turn::User(question)];
        let reply = self.ask(role, Request { system, turns: &turns, ..Request::default() }, None).await?;
        Ok((reply::without_thinking(&reply.text).1.to_owned(), reply.usage))
    }

    /// For help that a run can do without. Only a cancellation is passed on.
    pub fn optional<T>(&self, what: &str, outcome: Result<T>) -> Result<Option<T>> {
        self.call.check()?;
        Ok(outcome.inspect_err(|error| self.notice(format!("{what} failed. {error}"))).ok())
    }
}
