//! A task and its events in A2A's terms.

use a2a::{Artifact, Message, Part, State, Status};
use common::Result;
use futures_util::{Stream, StreamExt, stream};
use serde_json::{Value, json};

use crate::shared::{Follower, Kind, Stage, Task, iso};

const ANSWER: &str = "answer";

pub fn state(task: &Task) -> State {
    match task.stage {
        Stage::Queued => State::Submitted,
        Stage::Running if task.approvals.is_empty() => State::Working,
        Stage::Running => State::InputRequired,
        Stage::Completed => State::Completed,
        Stage::Cancelled => State::Canceled,
        Stage::Failed | Stage::Timeout | Stage::Unknown => State::Failed,
    }
}

fn message(task: &Task, role: &str, name: &str, parts: Vec<Part>) -> Message {
    let (context_id, task_id) = (Some(task.context.clone()), Some(task.id.clone()));
    Message {
        message_id: format!("{}-{name}", task.id),
        role: role.to_owned(),
        parts,
        context_id,
        task_id,
        ..Message::default()
    }
}

fn status(task: &Task) -> Status {
    let said = match (&task.error, task.approvals.last()) {
        (Some(error), _) => Some(message(task, "ROLE_AGENT", "error", vec![Part::of_text(error)])),
        (_, Some(last)) => {
            let tools: Vec<_> = task.approvals.iter().map(|open| open.request.tool_name.as_str()).collect();
            let text = format!(
                "A person must approve: {}. Answer with a data part {{decision_id, approved}}.",
                tools.join(", ")
            );
            let parts = vec![Part::of_text(text), Part::of_data(json!({"approvals": task.approvals}))];
            Some(message(task, "ROLE_AGENT", &last.decision_id, parts))
        }
        _ => None,
    };
    Status { state: state(task), message: said, timestamp: Some(iso(task.active)) }
}

fn artifact(text: &str) -> Artifact {
    Artifact { artifact_id: ANSWER.to_owned(), name: None, parts: vec![Part::of_text(text)] }
}

pub fn shown(task: &Task) -> a2a::Task {
    let answer = task.answer.as_ref();
    let own = [
        ("status", json!(task.stage)),
        ("agent", json!(task.agent)),
        ("changes", json!(task.changes)),
        ("asksBack", json!(answer.and_then(|own| own.state.get(crate::team::ASKS_BACK)))),
        ("approvals", json!(Some(&task.approvals).filter(|open| !open.is_empty()))),
        ("reason", json!(answer.and_then(|own| own.reason.as_ref()))),
        ("metrics", json!(answer.map(|own| &own.metrics))),
    ];
    let mut metadata = task.metadata.clone();
    for (key, value) in own {
        if value.is_null() {
            metadata.shift_remove(key)
        } else {
            metadata.insert(key.to_owned(), value)
        };
    }
    a2a::Task {
        id: task.id.clone(),
        context_id: task.context.clone(),
        status: status(task),
        artifacts: Vec::from_iter(answer.map(|own| artifact(&own.printed))),
        history: vec![message(task, "ROLE_USER", "goal", vec![Part::of_text(&task.goal)])],
        metadata,
    }
}

/// The task, and then all that happens to it. Each step's text replaces the last one's, and the answer replaces that.
pub fn updates(
    follower: Follower,
    history_length: Option<usize>,
) -> impl Stream<Item = Result<Value>> + Send {
    let first = json!({"task": shown(&follower.task).with_history(history_length)});
    let later = stream::unfold(Some((follower, false)), |going| async move {
        let (mut follower, mut appends) = going?;
        let before = (state(&follower.task), status(&follower.task).message.map(|said| said.message_id));
        let news = match follower.next().await {
            Ok(news) => news,
            Err(error) => return Some((vec![Err(error)], None)),
        };
        let (task, now) = (&follower.task, status(&follower.task));
        let text = |text: &str, append: bool, is_last: bool| json!({"artifactUpdate": {"taskId": task.id, "contextId": task.context, "artifact": artifact(text), "append": append, "lastChunk": is_last}});
        let update = |status: &Status, metadata: Value| json!({"statusUpdate": {"taskId": task.id, "contextId": task.context, "status": status, "metadata": metadata}});
        let mut all = Vec::new();
        for news in news {
            match news.event {
                Kind::Step => appends = false,
                Kind::Text => all.push(text(&news.message, std::mem::replace(&mut appends, true), false)),
                Kind::ToolStart | Kind::ToolComplete | Kind::Progress if task.approvals.is_empty() => {
                    all.push(update(
                        &Status { state: State::Working, message: None, timestamp: Some(iso(news.ts)) },
                        json!(news),
                    ));
                }
                _ => {}
            }
        }
        all.extend(task.answer.as_ref().map(|answer| text(&answer.printed, false, true)));
        // A repeated message may stream a task that had ended before, and its stream must end with that state too.
        if task.stage.is_over()
            || before != (now.state, now.message.as_ref().map(|said| said.message_id.clone()))
        {
            all.push(update(&now, shown(task).metadata.into()));
        }
        let goes_on = !task.stage.is_over();
        Some((all.into_iter().map(Ok).collect(), goes_on.then_some((follower, appends))))
    });
    stream::iter([Ok(first)]).chain(later.flat_map(stream::iter))
}
