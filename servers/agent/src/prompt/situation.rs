//! Where the agent works, and for whom.

use std::path::PathBuf;

use common::Result;

use super::git;
use crate::goal::Goal;
use crate::job::Job;
use crate::tools::Offer;

const SUBTASK: &str = "This is a subtask. Another agent gave it to you, and sees only your answer, so put there all that it \
    needs: what you found, what you changed, and what is left. Keep to the subtask.";
const CONVERSATION: &str = "A person is talking with you, and can reply to your answer. Ask them when a wrong guess would be \
    costly. Otherwise decide, and say what you assumed.";
const ATTENDED: &str = "A person is there. Ask them with `question` when a wrong guess would be costly. Otherwise decide, and \
    say what you assumed.";
const WATCHED: &str = "A person is there and will read your answer, but you cannot put questions to them meanwhile. Where the \
    goal is unclear, take the likeliest reading and say so.";
const UNATTENDED: &str = "Nobody is there to answer questions while you work. Where the goal is unclear, take the likeliest \
    reading and say so.";

/// The working folder, unless the caller is on the network and has no tool that would show it this machine's files.
fn folder(job: &Job, offer: &Offer) -> Option<PathBuf> {
    let is_served = job.seat.origin.desk.is_some() || !job.call.headers().is_empty();
    if is_served && !offer.reaches_files() {
        return None;
    }
    Some(job.agent.options.tools.workspace())
}

/// The section of the system prompt. Nothing in it changes between the runs of one command line in one folder.
pub fn section(job: &Job, offer: &Offer) -> String {
    let mut lines = vec!["# Situation".to_owned()];
    if let Some(folder) = folder(job, offer) {
        lines.push(format!("Working folder: {}", folder.display()));
        let system = match std::env::consts::OS {
            "linux" => "Linux",
            "macos" => "macOS",
            "windows" => "Windows",
            other => other,
        };
        lines.push(format!("System: {system} on {}", std::env::consts::ARCH));
    }
    let audience = if !job.leads() || job.seat.depth > 0 {
        SUBTASK
    } else if job.seat.origin.last_run.is_some() {
        CONVERSATION
    } else if !job.call.can_elicit() {
        UNATTENDED
    } else if offer.asks_questions() {
        ATTENDED
    } else {
        WATCHED
    };
    lines.push(audience.to_owned());
    lines.join("\n")
}

/// What changes from run to run, and so goes beside the goal. A resumed run is told what the first process was.
pub async fn note(job: &Job<'_>, goal: &Goal, offer: &Offer) -> Result<Option<String>> {
    let Some(folder) = folder(job, offer).filter(|_| !goal.is_chat) else { return Ok(None) };
    job.once("git", Box::pin(async { Ok(git::describe(&folder, offer.reaches_files()).await) })).await
}
