//! Who works a goal: for which request, in which part, and with which rights.

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use model::{Model, ToolSpec};
use parking_lot::Mutex;
use proxy_server::Hub;

use crate::approval::Waits;
use crate::crew::Member;
use crate::custom::skills::Skills;
use crate::durable::Journal;
use crate::narration::Narrator;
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
    /// Whether it leads a team.
    pub coordinates: bool,
}

/// What a goal shares with all the subtasks below it.
#[derive(Default)]
pub struct Origin {
    /// The request's or the task's.
    pub id: String,
    pub agent: String,
    /// Names the conversation, for this caller alone.
    pub session: Option<String>,
    /// The caller's own name for the conversation.
    pub session_id: Option<String>,
    /// The caller has named no conversation, and may never come back to this one.
    pub is_session_made_up: bool,
    pub narrator: Option<Arc<Narrator>>,
    pub desk: Option<Desk>,
    pub journal: Option<Journal>,
    /// With the connections that carry this caller's headers.
    pub hub: OnceLock<Arc<Hub>>,
    /// Questions that a person has yet to answer. Nobody counts as stalled meanwhile.
    pub waiting: AtomicUsize,
    /// In a conversation, the run whose kept results the next one takes over.
    pub last_run: Option<Arc<Mutex<String>>>,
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
    /// The `agent_id` of the seat above.
    pub parent_id: Option<String>,
    /// What the model has said of this step's calls.
    pub intent: Arc<Mutex<String>>,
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
    pub waits: Arc<Waits>,
}

impl Seat {
    /// The agent's name in AURA's events.
    pub fn agent_id(&self) -> &str {
        match self.part {
            Part::Lead => "main",
            Part::Worker(_) => &self.post.name,
            Part::Delegate => self.path.rsplit('/').next().unwrap_or_default().trim_end_matches('+'),
        }
    }

    pub fn coordinates(&self) -> bool {
        self.part == Part::Lead && self.post.coordinates
    }

    /// A seat below this one. Whatever `post` says, it has no right that this one lacks.
    pub fn below(&self, part: Part, post: Arc<Post>, path: String) -> Seat {
        Seat {
            origin: self.origin.clone(),
            rights: self.rights.clone().within(post.tools.clone()),
            parent_id: Some(if self.coordinates() { "coordinator" } else { self.agent_id() }.to_owned()),
            depth: self.depth + 1,
            trace: self.trace.clone(),
            waits: Waits::below(&self.waits),
            post,
            part,
            path,
            ..Seat::default()
        }
    }
}
