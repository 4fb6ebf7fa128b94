//! A subtask in this process.

use std::sync::atomic::{AtomicIsize, Ordering};
use std::time::Duration;

use common::{Call, Code, Error};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use super::{Assignment, Progress};
use crate::approval::WorkTimer;
use crate::events::{Event, View};
use crate::format::Format;
use crate::goal::Goal;
use crate::history::History;
use crate::job::Job;
use crate::plan::Planning;
use crate::seat::Part;
use crate::shared::Stage;

/// The time that is left stands still during a wait for a person, so it is looked at no more often than this.
const DEADLINE_TICK: Duration = Duration::from_millis(50);

/// One of a worker's calls.
#[derive(Clone, Default)]
pub struct Trace {
    pub tool: String,
    /// What the worker said before it.
    pub thought: String,
    /// Its result, if that is to be an artifact.
    pub output: Option<String>,
}

/// Tells when a subtask has taken too long.
pub struct Clock {
    active: Mutex<Instant>,
    time_limit: Option<Duration>,
    timer: WorkTimer,
    stall: Duration,
    /// Calls under way, which have time limits of their own.
    calls: AtomicIsize,
}

impl Clock {
    pub fn new(job: &Job, assignment: &Assignment) -> Clock {
        let (now, stall) = (Instant::now(), job.agent.options.crew.stall());
        Clock {
            active: Mutex::new(now),
            time_limit: assignment.deadline,
            timer: WorkTimer::start(&assignment.seat),
            calls: 0.into(),
            stall,
        }
    }

    pub fn touch(&self) {
        *self.active.lock() = Instant::now();
    }

    /// Resolves to the reason.
    pub async fn runs_out(&self, job: &Job<'_>) -> String {
        loop {
            let stalls = *self.active.lock() + self.stall;
            let left = self.time_limit.map(|limit| limit.saturating_sub(self.timer.elapsed()));
            if left.is_some_and(|left| left.is_zero()) {
                return "It ran past its time limit.".to_owned();
            } else if stalls > Instant::now() {
                let deadline = left.map(|left| Instant::now() + left.max(DEADLINE_TICK));
                sleep_until(deadline.map_or(stalls, |deadline| deadline.min(stalls))).await;
            } else if job.seat.origin.waiting.load(Ordering::Relaxed) > 0
                || self.calls.load(Ordering::Relaxed) > 0
            {
                self.touch();
            } else {
                return format!(
                    "It gave no sign of life for {} ms (`delegationstalltimeout`).",
                    self.stall.as_millis()
                );
            }
        }
    }
}

struct Watcher<'w> {
    job: &'w Job<'w>,
    id: &'w str,
    clock: Clock,
    keeps_trail: bool,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    thought: String,
    trail: Vec<Trace>,
    has_changed: bool,
}

impl Watcher<'_> {
    /// Keeps the subtask's clock, trail and metrics up to date.
    fn track(&self, event: &Event) {
        self.clock.touch();
        let begun = isize::from(matches!(event, Event::Call { .. }))
            - isize::from(matches!(event, Event::Result { .. }));
        self.clock.calls.fetch_add(begun, Ordering::Relaxed);
        match *event {
            Event::Thought { text } if self.keeps_trail => self.seen.lock().thought = text.to_owned(),
            Event::Result { tool, ms, text, .. }
                if let Some(team) = self.job.team().filter(|_| self.keeps_trail) =>
            {
                let (mut seen, output) = (self.seen.lock(), team.promotes(text, ms).then(|| text.to_owned()));
                let thought = std::mem::take(&mut seen.thought);
                seen.trail.push(Trace { tool: tool.to_owned(), thought, output });
            }
            Event::End { metrics } => {
                self.job.metrics.lock().absorb(metrics);
                self.seen.lock().has_changed = metrics.changes > 0;
            }
            _ => {}
        }
    }
}

impl View for Watcher<'_> {
    fn show(&self, event: &Event) {
        self.track(event);
        self.job.view.show(&Event::Within { subtask: self.id, inner: event });
    }

    fn replay(&self, event: &Event) {
        self.track(event);
    }

    /// A reply that is arriving is a sign of life.
    fn streams(&self) -> bool {
        true
    }
}

/// A resumed run goes over a subtask that completed or was under way. One that had ended otherwise must not go on.
pub async fn attempt(
    job: &Job<'_>,
    session: &str,
    assignment: &Assignment,
    id: &str,
    call: &Call,
) -> Progress {
    let Some(entry) =
        job.seat.origin.journal.as_ref().map(|journal| journal.next(&assignment.seat.path, "ended"))
    else {
        return work(job, session, assignment, id, call).await;
    };
    let journalled = async {
        if let Some(earlier) = entry.outcome()? {
            return Ok(earlier);
        }
        let progress = work(job, session, assignment, id, call).await;
        if progress.status != Stage::Completed && job.call.check().is_ok() {
            entry.keep(&progress).await?;
        }
        Ok(progress)
    };
    journalled.await.unwrap_or_else(|error: Error| Progress::ended(Stage::Unknown, error.message))
}

async fn work(job: &Job<'_>, session: &str, assignment: &Assignment, id: &str, call: &Call) -> Progress {
    let goal = Goal {
        state: job.agent.options.steps.state.clone(),
        text: assignment.goal.clone(),
        format: Format::Md,
        is_raw: false,
        is_chat: assignment.is_chat,
        session: Some(session.to_owned()),
        planning: Planning::none(&job.agent.options.plan),
        cycles: None,
        notes: assignment.notes.clone(),
        seat: assignment.seat.clone(),
    };
    let keeps_trail = matches!(goal.seat.part, Part::Worker(_));
    let watcher =
        Watcher { job, id, clock: Clock::new(job, assignment), keeps_trail, seen: Mutex::default() };
    let ((call, cancel), mut history) = (call.branch(), History::default());
    let (outcome, late) = {
        let mut work = job.agent.work(goal, &mut history, &watcher, call);
        tokio::select! {
            outcome = &mut work => (outcome, None),
            why = watcher.clock.runs_out(job) => {
                cancel.cancel();
                (work.await, Some(why))
            }
        }
    };
    let (progress, seen) = (
        match (outcome.map(|outcome| outcome.ending), late) {
            (Ok(ending), _) if ending.has_answer() => Progress {
                status: Stage::Completed,
                answer: Some(ending.printed),
                error: ending.reason,
                ..Progress::default()
            },
            (_, Some(why)) => Progress::ended(Stage::Timeout, why),
            (Ok(ending), None) => Progress::ended(Stage::Failed, ending.reason.unwrap_or_default()),
            (Err(error), None) if error.code == Code::CANCELLED => {
                Progress::ended(Stage::Cancelled, error.message)
            }
            (Err(error), None) => Progress::ended(Stage::Failed, error.message),
        },
        watcher.seen.into_inner(),
    );
    Progress { trail: seen.trail, has_changed: seen.has_changed, ..progress }
}
