//! A2A 1.0, as it is written. What is read may also be 0.3, the drafts before it, or the original's worker.

mod card;
mod client;
mod output;
mod part;
mod task;

pub use card::{Card, Interface, Skill};
pub use client::{Client, Sent};
pub use part::Part;
pub use task::{Artifact, Message, State, Status, Task};

pub const VERSION: &str = "1.0";
pub const CARD_PATH: &str = "/.well-known/agent-card.json";
pub const OLDER_CARD_PATH: &str = "/.well-known/agent.json";
