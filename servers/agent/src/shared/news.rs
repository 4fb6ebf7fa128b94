//! A run's events as a caller over HTTP gets them.

use common::text::{clip, one_line};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;

use crate::events::{Event, View};

const MAX_MESSAGE_BYTES: usize = 500;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Step,
    Text,
    ToolStart,
    ToolComplete,
    Progress,
    ApprovalRequested,
    ApprovalPending,
    ApprovalCompleted,
    /// One of AURA's events, named by the message. Only a chat has these, so none is ever stored.
    Narrated,
    /// The `tool_calls` of a chunk, likewise.
    ToolDelta,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct News {
    pub event: Kind,
    pub message: String,
    /// In milliseconds since 1970.
    pub ts: u64,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub data: Value,
}

/// It holds no tool's arguments or results, and no notice, since those may say what only the operator should know.
#[derive(Clone)]
pub struct Feed {
    pub sender: UnboundedSender<News>,
    pub streams: bool,
}

impl Feed {
    pub fn send(&self, event: Kind, message: &str, data: Value) {
        let _ = self.sender.send(News { event, message: message.to_owned(), ts: crate::now(), data });
    }

    fn pass(&self, event: &Event, subtask: Option<&str>) {
        let brief = |text: &str| one_line(&clip(text, MAX_MESSAGE_BYTES));
        match *event {
            Event::Within { subtask, inner } => self.pass(inner, Some(subtask)),
            Event::Call { id, tool, .. } => self.send(
                Kind::ToolStart,
                &brief(tool),
                json!({"tool_id": id, "tool_name": tool, "subtask": subtask}),
            ),
            Event::Result { id, tool, ok, ms, .. } => {
                let data = json!({"tool_id": id, "tool_name": tool, "success": ok, "duration_ms": ms, "subtask": subtask});
                self.send(Kind::ToolComplete, &brief(tool), data)
            }
            Event::Subtask { id, worker, status, .. } => {
                let data = json!({"subtask": id, "worker": worker, "status": status});
                self.send(Kind::Progress, &format!("{worker}: {}", status.name()), data)
            }
            _ if subtask.is_some() => {}
            Event::Step { step, .. } => self.send(Kind::Step, &format!("Step {step}"), json!({"step": step})),
            Event::End { metrics } => self.send(Kind::Step, "", json!({"changes": metrics.changes})),
            Event::Text { text } => self.send(Kind::Text, text, Value::Null),
            Event::Notice { message } => {
                tracing::info!("{message}");
                // A request that is tried again starts its text anew.
                self.send(Kind::Step, "", Value::Null);
            }
            _ => {}
        }
    }
}

impl View for Feed {
    fn show(&self, event: &Event) {
        self.pass(event, None);
    }

    fn streams(&self) -> bool {
        self.streams
    }
}
