//! What a run tells of itself, to a person, a client and the audit log alike.

use common::Members;
use serde::Serialize;

use crate::goal::Status;
use crate::metrics::Metrics;
use crate::shared::Stage;

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event<'a> {
    Goal {
        goal: &'a str,
    },
    Step {
        step: u64,
        model: &'a str,
    },
    /// A piece of what may become the answer.
    Text {
        text: &'a str,
    },
    /// What the model says of its next move.
    Thought {
        text: &'a str,
    },
    /// Its reasoning.
    Thinking {
        text: &'a str,
    },
    Call {
        id: &'a str,
        tool: &'a str,
        arguments: &'a Members,
    },
    Result {
        id: &'a str,
        tool: &'a str,
        ok: bool,
        ms: u64,
        text: &'a str,
    },
    Plan {
        text: &'a str,
    },
    /// A retry, a change of model, a compaction and the like.
    Notice {
        message: &'a str,
    },
    /// One has begun or ended.
    Subtask {
        id: &'a str,
        worker: &'a str,
        status: Stage,
        /// Its goal, or what went wrong.
        message: &'a str,
    },
    /// An event of a subtask. It is only shown, since the subtask records its own.
    Within {
        subtask: &'a str,
        inner: &'a Event<'a>,
    },
    Answer {
        status: Status,
        answer: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<&'a str>,
    },
    Failed {
        error: &'a str,
        message: &'a str,
    },
    End {
        metrics: &'a Metrics,
    },
}

impl Event<'_> {
    /// Whether the event opens or closes a run. Each process that works on the run emits these.
    pub fn is_boundary(&self) -> bool {
        matches!(self, Event::Goal { .. } | Event::Answer { .. } | Event::Failed { .. } | Event::End { .. })
    }
}

pub trait View: Sync {
    fn show(&self, event: &Event);

    /// Takes an event of a resumed run that an earlier process has shown already.
    fn replay(&self, _event: &Event) {}

    /// Whether it shows `Text`.
    fn streams(&self) -> bool {
        false
    }

    /// A plan is being made, or no longer.
    fn planning(&self, _is_on: bool) {}

    /// All that the run has used so far.
    fn spent(&self, _tokens: model::Usage) {}

    /// Whether it can [`draw`](View::draw), and draws the charts in an answer.
    fn draws_charts(&self) -> bool {
        false
    }

    fn draw(&self, _chart: &Members) -> common::Result<()> {
        Ok(())
    }
}
