//! Who works a goal: for which request, in which part, and with which rights.

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use model::{Model, ToolSpec};
use proxy_server::Hub;

use crate::crew::Member;
use crate::custom::skills::Skills;
use crate::durable::Journal;
use crate::shared::Desk;
use crate::tools::{Globs, Rights, Scratchpad};
use crate::vectors::VectorStore;
use crate::watch::{Repeats, Turns};

/// What a configuration file says of an agent or of one of its workers, beyond what options can.
#[derive(Default)]
pub struct Post {
    pub name: String,
    pub description: String,
    /// In place of `youare`.
    pub persona: Option<String>,
    /// In place of all the agent's models, for steps.
    pub model: Option<Model>,
    /// Of one reply.
    pub max_tokens: Option<u32>,
    /// In place of `maxcontext`.
    pub window: Option<u64>,
    pub tools: Option<Globs>,
    pub stores: Vec<Arc<VectorStore>>,
    pub turns: Option<Turns>,
    pub repeats: Repeats,
    pub scratchpad: Option<Scratchpad>,
    pub skills: Option<Skills>,
    /// For one request to a model.
    pub patience: Option<Duration>,
}

/// What a goal shares with all the subtasks below it.
#[derive(Default)]
pub struct Origin {
    /// The request's or the task's.
    pub id: String,
    pub agent: String,
    /// Names the conversation, for this caller alone.
    pub session: Option<String>,
    pub desk: Option<Desk>,
    pub journal: Option<Journal>,
    /// With the connections that carry this caller's headers.
    pub hub: OnceLock<Arc<Hub>>,
    /// Questions that a person has yet to answer. Nobody counts as stalled meanwhile.
    pub waiting: AtomicUsize,
    /// In a conversation, the run whose kept results the next one takes over.
    pub last_run: Option<Arc<parking_lot::Mutex<String>>>,
}

#[derive(Clone, Default, PartialEq)]
pub enum Part {
    #[default]
    Lead,
    /// On the task of that number in a coordinator's plans.
    Worker(usize),
    Delegate,
}

#[derive(Clone, Default)]
pub struct Seat {
    pub origin: Arc<Origin>,
    pub post: Arc<Post>,
    pub part: Part,
    pub rights: Rights,
    /// How many agents are above it.
    pub depth: u64,
    /// Its place among the subtasks, which is the same when the run is resumed.
    pub path: String,
    /// A caller's limits, which only lower the operator's.
    pub max_steps: Option<u64>,
    pub max_tokens: Option<u32>,
    /// Tools that the caller runs.
    pub client_tools: Vec<ToolSpec>,
    pub comms: Option<Arc<Member>>,
    pub trace: opentelemetry::Context,
}

impl Seat {
    /// A seat below this one. Whatever `post` says, it has no right that this one lacks.
    pub fn below(&self, part: Part, post: Arc<Post>, path: String) -> Seat {
        Seat {
            origin: self.origin.clone(),
            rights: self.rights.clone().within(post.tools.clone()),
            depth: self.depth + 1,
            trace: self.trace.clone(),
            post,
            part,
            path,
            ..Seat::default()
        }
    }
}
