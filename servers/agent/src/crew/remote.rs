//! A subtask on a worker. It is sent again only where it is known not to have run.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use a2a::{Sent, State};
use common::{Call, Error, Members, Result, json, random};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use remote::Miss;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::local::Clock;
use super::workers::{Needs, Profile, Worker};
use super::{Assignment, Progress};
use crate::approval::{Decision, Pending, Purpose};
use crate::events::Event;
use crate::job::Job;
use crate::metrics::Metrics;
use crate::shared::Stage;

const PATIENCE: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const MAX_PAUSE: Duration = Duration::from_millis(500);
/// What workers take as a goal, in characters. Notes that do not fit go as `forkState`.
const MAX_GOAL_CHARS: usize = 10_000;
const NOT_REPEATED: &str = "The worker may have done some or all of it, so it was not sent again.";

/// Where it went.
#[derive(Serialize, Deserialize)]
struct Ticket {
    worker: String,
    id: String,
}

struct Link {
    worker: Arc<Worker>,
    profile: Arc<Profile>,
    id: String,
}

/// What a worker says of a task.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Report {
    status: Stage,
    last_activity_at: Value,
    approvals: Vec<Pending>,
    result: Option<Finding>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Finding {
    answer: Value,
    error: Value,
    reason: Option<String>,
    metrics: Value,
    changes: u64,
}

fn unknown(why: impl std::fmt::Display) -> Progress {
    Progress::ended(Stage::Unknown, format!("{why} {NOT_REPEATED}"))
}

pub async fn attempt(
    job: &Job<'_>,
    assignment: &Assignment,
    needs: &Needs,
    subtask: &str,
    call: &Call,
) -> Progress {
    let work = async {
        let progress = submit(job, assignment, needs, subtask, call).await?;
        job.call.check().map(|()| progress)
    };
    job.once(&format!("remote-{subtask}"), work).await.unwrap_or_else(|error| {
        Progress::ended(if call.check().is_err() { Stage::Cancelled } else { Stage::Unknown }, error.message)
    })
}

async fn submit(
    job: &Job<'_>,
    assignment: &Assignment,
    needs: &Needs,
    subtask: &str,
    call: &Call,
) -> Result<Progress> {
    let (workers, toolbox, seat) = (&job.agent.workers, &job.agent.toolbox, &assignment.seat);
    // Each attempt has one more note.
    let entry = job.entry(&format!("ticket-{subtask}-{}", assignment.notes.len()));
    if let Some(entry) = &entry {
        if let Some(Ticket { worker, id }) = entry.outcome()? {
            let (worker, profile) = workers.at(&worker).await?;
            return Ok(Link { worker, profile, id }.follow(job, assignment, subtask, call).await);
        } else if entry.has_begun() {
            return Ok(unknown("The run was interrupted while it was being sent."));
        }
    }
    let limits = toolbox.limits(seat, &job.agent.options.tools);
    let ranked = match workers.ranked(needs, &assignment.goal, !limits.are_none()).await {
        Ok(ranked) => ranked,
        Err(error) => return Ok(Progress::ended(Stage::Failed, error.message)),
    };
    if let Some(entry) = &entry {
        entry.begin().await?;
    }
    let mut refusals = Vec::new();
    for (worker, profile) in ranked {
        let mut link = Link { worker, profile, id: String::new() };
        match link.send(assignment, json!(limits), &random::handle()?).await {
            Err(Miss::Unsent(why) | Miss::Refused(_, why)) => refusals.push(why),
            Err(Miss::Unknown(why)) => return Ok(unknown(why)),
            Ok(Some(report)) => return Ok(concluded(job, report)),
            Ok(None) => {
                if let Some(entry) = &entry {
                    entry.keep(&Ticket { worker: link.worker.address(), id: link.id.clone() }).await?;
                }
                return Ok(link.follow(job, assignment, subtask, call).await);
            }
        }
    }
    Ok(Progress::ended(Stage::Failed, refusals.join(" ")))
}

fn concluded(job: &Job, report: Report) -> Progress {
    let Finding { answer, error, reason, metrics, changes } = report.result.unwrap_or_default();
    Metrics::deserialize(metrics).iter().for_each(|metrics| job.metrics.lock().absorb(metrics));
    let text = |value: Value| (!value.is_null()).then(|| json::plain(&value));
    let error = text(error)
        .or(reason)
        .or_else(|| (report.status != Stage::Completed).then(|| "The worker gave no reason.".to_owned()));
    Progress {
        status: report.status,
        answer: text(answer),
        error,
        has_changed: changes > 0,
        ..Progress::default()
    }
}

impl From<a2a::Task> for Report {
    fn from(task: a2a::Task) -> Report {
        let member = |key| task.metadata.get(key).cloned().unwrap_or_default();
        let approvals: Vec<Pending> = serde_json::from_value(member("approvals")).unwrap_or_default();
        let status = match task.status.state {
            State::Completed => Stage::Completed,
            State::Canceled => Stage::Cancelled,
            // Our own workers say which kind of failure it is.
            State::Failed | State::Rejected => Stage::deserialize(member("status")).unwrap_or(Stage::Failed),
            // Its question goes to the model as what came of the subtask.
            state if state.waits_for_caller() && approvals.is_empty() => Stage::Completed,
            _ => Stage::Running,
        };
        let (said, waits) = (Value::from(task.output()), task.status.state.waits_for_caller());
        let (answer, error) =
            if status == Stage::Completed { (said, Value::Null) } else { (Value::Null, said) };
        let reason = waits
            .then(|| "The worker needs more to go on.".to_owned())
            .or(member("reason").as_str().map(str::to_owned));
        let result = Some(Finding {
            answer,
            error,
            reason,
            metrics: member("metrics"),
            changes: member("changes").as_u64().unwrap_or(0),
        });
        Report { status, last_activity_at: json!(task.status.timestamp), approvals, result }
    }
}

impl Link {
    /// A report, if the task is over at once.
    async fn send(
        &mut self,
        assignment: &Assignment,
        limits: Value,
        message: &str,
    ) -> Result<Option<Report>, Miss> {
        let whole = [assignment.goal.clone()]
            .into_iter()
            .chain(assignment.notes.clone())
            .collect::<Vec<_>>()
            .join("\n\n");
        let mut metadata = Members::new();
        metadata.extend(self.profile.narrows().then(|| ("limits".to_owned(), limits)));
        let args: Members =
            assignment.seat.max_steps.iter().map(|steps| ("maxsteps".to_owned(), json!(steps))).collect();
        if let Some(client) = &self.profile.a2a {
            metadata.extend((!args.is_empty()).then(|| ("args".to_owned(), args.into())));
            let task = client
                .send(Sent { id: message, text: &whole, metadata, ..Sent::default() }, PATIENCE)
                .await?;
            self.id.clone_from(&task.id);
            return Ok(Some(Report::from(task)).filter(|report| report.status.is_over()));
        }
        let mut body = json!({"goal": whole, "args": args, "metadata": metadata});
        if whole.chars().count() > MAX_GOAL_CHARS {
            (body["goal"], body["forkState"]) =
                (json!(assignment.goal), json!({"context": assignment.notes}));
        }
        assignment.deadline.iter().for_each(|time| body["timeout"] = time.as_secs().max(1).into());
        let (peer, trace) = (&self.worker.peer, crate::traces::header(&assignment.seat.trace));
        let reply = peer.send(peer.url("task"), Some(body.to_string()), &trace, PATIENCE).await?;
        self.id = reply["taskId"]
            .as_str()
            .ok_or_else(|| Miss::Unknown("The worker named no task.".to_owned()))?
            .to_owned();
        Ok(None)
    }

    async fn ask(&self, route: &str) -> Result<Report, Miss> {
        let reply =
            self.worker.peer.post(self.worker.peer.url(route), &json!({"taskId": self.id, "reason": (route == "cancel").then_some("The run that gave it has stopped it.")}), PATIENCE).await?;
        Report::deserialize(reply).map_err(|_| Miss::Unknown("The worker's report is malformed.".to_owned()))
    }

    async fn report(&self) -> Result<Report, Miss> {
        match &self.profile.a2a {
            Some(client) => client.get(&self.id).await.map(Report::from),
            None => match self.ask("status").await? {
                report if report.status.is_over() => self.ask("result").await,
                report => Ok(report),
            },
        }
    }

    /// Whether the worker has agreed.
    async fn cancel(&self) -> bool {
        match &self.profile.a2a {
            Some(client) => client.cancel(&self.id).await.is_ok(),
            None => self.ask("cancel").await.is_ok(),
        }
    }

    /// The parent's approver decides for the worker.
    async fn relay(&self, job: &Job<'_>, assignment: &Assignment, pending: Pending, call: &Call) {
        let refusal = job
            .agent
            .toolbox
            .approvals()
            .ask(pending.request, Some(&assignment.seat), call)
            .await
            .into_result()
            .err();
        let decision = Decision::new(refusal.is_none(), refusal.map(|error| error.message));
        let (peer, id) = (
            &self.worker.peer,
            pending.decision_id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', ""),
        );
        let body = json!(decision).to_string();
        let signer = job.agent.toolbox.approvals().signer.as_ref();
        let signature =
            signer.map(|signer| signer.sign(Purpose::Decision, &id, body.as_bytes())).unwrap_or_default();
        if let Err(miss) =
            peer.send(peer.url(&format!("v1/approvals/{id}")), Some(body), &signature, PATIENCE).await
        {
            job.notice(format!("A decision did not reach the worker. {}", Error::from(miss)));
        }
    }

    async fn follow(&self, job: &Job<'_>, assignment: &Assignment, subtask: &str, call: &Call) -> Progress {
        self.worker.load.fetch_add(1, Ordering::Relaxed);
        job.metrics.lock().changes += 1;
        let (clock, (asking, withdraw)) = (Clock::new(job, assignment), call.branch());
        let (mut relays, mut relayed) = (FuturesUnordered::new(), HashSet::new());
        let (mut pause, mut activity) = (FIRST_PAUSE, Value::Null);
        let ended = loop {
            pause = (pause * 2).min(MAX_PAUSE);
            let look = async {
                tokio::time::sleep(pause).await;
                self.report().await
            };
            let report = tokio::select! {
                report = look => report,
                Some(()) = relays.next() => continue,
                why = clock.runs_out(job) => break Err((Stage::Timeout, why)),
                cancelled = call.cancelled() => break Err((Stage::Cancelled, cancelled.message)),
            };
            match report {
                Ok(report) if report.status.is_over() => break Ok(concluded(job, report)),
                Ok(report) => {
                    // A task that waits in the worker's queue has not stalled.
                    if std::mem::replace(&mut activity, report.last_activity_at) != activity
                        || report.status == Stage::Queued
                    {
                        clock.touch();
                        job.view.show(&Event::Within { subtask, inner: &Event::Text { text: "" } });
                    }
                    for pending in
                        report.approvals.into_iter().filter(|own| relayed.insert(own.decision_id.clone()))
                    {
                        relays.push(Box::pin(self.relay(job, assignment, pending, &asking)));
                    }
                }
                Err(Miss::Refused(404, why)) => break Ok(unknown(why)),
                Err(_) => {}
            }
        };
        withdraw.cancel();
        while relays.next().await.is_some() {}
        self.worker.load.fetch_sub(1, Ordering::Relaxed);
        match ended {
            Ok(progress) => progress,
            Err((stage, why)) if self.cancel().await => Progress::ended(stage, why),
            Err((_, why)) => unknown(why),
        }
    }
}
