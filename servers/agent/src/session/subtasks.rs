//! Subtasks that a person starts, which run beside the conversation.

use std::sync::Arc;

use common::text::{clip, quoted};
use common::{Call, Code, Error, Result};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Host;
use crate::crew::{self, Assignment, Needs, Progress};
use crate::events::{Event, View};
use crate::goal::Goal;
use crate::job::Job;
use crate::seat::{Origin, Part};
use crate::shared::Stage;

const MAX_RUNNING: usize = 16;
/// Of an answer, in the note by which the model learns of it.
const NOTED_BYTES: usize = 16_000;

pub struct Subtask {
    pub number: usize,
    pub goal: String,
    progress: watch::Receiver<Progress>,
    cancel: CancellationToken,
}

#[derive(Default)]
pub struct Subtasks {
    all: Vec<Subtask>,
    /// The numbers of those whose end the person knows of, and of those that the model does.
    told: [Mutex<Vec<usize>>; 2],
}

/// It says whether charts would be drawn, which changes the prompt.
pub struct Unwatched(pub bool);

impl View for Unwatched {
    fn show(&self, _: &Event) {}

    fn draws_charts(&self) -> bool {
        self.0
    }
}

impl Subtask {
    pub fn now(&self) -> Progress {
        self.progress.borrow().clone()
    }

    pub async fn ended(&self) {
        let _ = self.progress.clone().wait_for(|progress| progress.status.is_over()).await;
    }

    pub async fn cancel(&self) {
        self.cancel.cancel();
        self.ended().await;
    }
}

/// Nobody can be asked in it, so a call that needs an approval is denied.
async fn run(host: &Host, goal: String, session: &str, call: Call) -> Result<Progress> {
    let origin = Origin { id: common::random::handle()?, ..Origin::default() };
    let job =
        Job::new(&host.agent, Goal::new(&host.agent, String::new(), origin)?.seat, &Unwatched(false), call)?;
    let mut assignment = Assignment::new(&job, goal, Part::Delegate, job.seat.post.clone());
    assignment.needs = Some(Needs::default());
    crew::alongside(&job, session, async { Ok(job.crew.start(&job, assignment)?.ended().await) }).await
}

impl Subtasks {
    /// Gives its number.
    pub fn start(&mut self, host: Arc<Host>, goal: String, session: String) -> Result<usize> {
        if self.running().count() >= MAX_RUNNING {
            return Err(Error::new(Code::BUSY, format!("At most {MAX_RUNNING} subtasks run at once.")));
        }
        let (tell, progress) = watch::channel(Progress { status: Stage::Running, ..Progress::default() });
        let (cancel, number) = (CancellationToken::new(), self.all.len() + 1);
        let (call, own) = (Call::new(cancel.clone(), None), goal.clone());
        tokio::spawn(async move {
            let failed = |error: Error| Progress {
                status: Stage::Failed,
                error: Some(error.message),
                ..Progress::default()
            };
            let ended = Box::pin(run(&host, own, &session, call)).await.unwrap_or_else(failed);
            Host::release(host).await;
            tell.send_replace(ended);
        });
        self.all.push(Subtask { number, goal, progress, cancel });
        Ok(number)
    }

    pub fn all(&self) -> &[Subtask] {
        &self.all
    }

    pub fn named(&self, number: &str) -> Result<&Subtask> {
        let found = self.all.iter().find(|own| own.number.to_string() == number);
        found.ok_or_else(|| {
            Error::new(
                Code::NOT_FOUND,
                format!("There is no subtask {}. `/subtasks` lists them.", quoted(number)),
            )
        })
    }

    fn running(&self) -> impl Iterator<Item = &Subtask> {
        self.all.iter().filter(|own| !own.progress.borrow().status.is_over())
    }

    pub fn are_running(&self) -> bool {
        self.running().next().is_some()
    }

    fn untold(&self, whom: usize) -> Vec<(&Subtask, Progress)> {
        let mut told = self.told[whom].lock();
        let new = self.all.iter().filter(|own| !told.contains(&own.number)).map(|own| (own, own.now()));
        let ended: Vec<_> = new.filter(|(_, progress)| progress.status.is_over()).collect();
        told.extend(ended.iter().map(|(own, _)| own.number));
        ended
    }

    /// For the person, once each.
    pub fn news(&self) -> Vec<String> {
        let line = |(own, progress): (&Subtask, Progress)| {
            format!("Subtask {0}: {1}. `/subtask {0}` shows it.", own.number, progress.status.name())
        };
        self.untold(0).into_iter().map(line).collect()
    }

    /// A new conversation has no use for those of the last.
    pub fn keep_from_the_model(&self) {
        *self.told[1].lock() = self.all.iter().map(|own| own.number).collect();
    }

    /// For the model, likewise.
    pub fn notes(&self) -> Vec<String> {
        let note = |(own, progress): (&Subtask, Progress)| {
            let answer = progress.answer?;
            Some(format!(
                "The user gave another agent subtask {}: {}\nIts answer:\n{}",
                own.number,
                own.goal,
                clip(&answer, NOTED_BYTES)
            ))
        };
        self.untold(1).into_iter().filter_map(note).collect()
    }

    pub async fn close(&self) {
        futures_util::future::join_all(self.all.iter().map(Subtask::cancel).collect::<Vec<_>>()).await;
    }
}
