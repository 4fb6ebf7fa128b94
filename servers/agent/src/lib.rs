//! The agent: `mini-a goal=...` works one goal, and `mini-a agent` offers that as the tool `run-goal`, and over HTTP
//! also as a model, an A2A agent and a worker.
//!
//! [`run`] is the loop. Each other module is one concern around it. The console and the web UI are built on [`session`].

mod agent;
mod approval;
mod artifact;
mod asking;
mod assertion;
mod aura;
mod cli;
mod cost;
mod crew;
mod custom;
mod cycles;
mod durable;
mod eval;
mod events;
mod format;
mod goal;
mod history;
mod idle;
mod job;
mod library;
mod memory;
mod metrics;
mod models;
mod narration;
mod options;
mod piped;
mod plan;
mod prompt;
mod record;
mod reply;
mod review;
mod roster;
mod run;
mod seat;
mod server;
mod service;
pub mod session;
mod shared;
mod signals;
mod supervised;
mod team;
mod terminal;
mod tools;
mod traces;
pub mod vault;
mod vectors;
mod visuals;
mod watch;
mod wishes;

pub use cli::GoalProgram;
pub use custom::starter;
pub use eval::Evaluation;
pub use server::AgentServer;

/// In milliseconds since 1970.
fn now() -> u64 {
    jiff::Timestamp::now().as_millisecond().unsigned_abs()
}

/// A name for `parts` that is safe in a key or a path, and gives none of them away.
fn digest<'p>(parts: impl IntoIterator<Item = &'p str>) -> String {
    use sha2::Digest;
    let mut hasher = sha2::Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(&hasher.finalize()[..16])
}
