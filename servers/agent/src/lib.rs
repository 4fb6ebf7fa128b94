//! The agent: `mini-a goal=...` works one goal, and `mini-a agent` offers that as the tool `run-goal`.
//!
//! [`run`] is the loop. Each other module is one concern around it.

mod agent;
mod cli;
mod cost;
mod custom;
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
mod options;
mod plan;
mod prompt;
mod record;
mod reply;
mod run;
mod server;
mod terminal;
mod tools;
mod watch;

pub use cli::GoalProgram;
pub use custom::starter;
pub use server::AgentServer;
