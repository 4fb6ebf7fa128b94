//! `a2a-task`.

use std::time::Duration;

use a2a::{Client, Sent, State, Task};
use common::paging::json_size;
use common::text::{clip, quoted};
use common::{Call, Code, Error, Result, random};
use remote::Miss;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};

use crate::{A2aServer, kept};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const APPROVAL: &str = "A call of the agent needs a person's approval. Call again with `taskId` and no `input`, and your user is asked.";
/// As JSON. Even at two bytes a token, that is within the 25,000 tokens that Claude Code takes.
const MAX_OUTPUT_BYTES: usize = 48_000;
const MAX_FAILURE_BYTES: usize = 10_000;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TaskArgs {
    /// Its name or baseUrl
    agent: String,
    /// What to do. Leave out to wait for `taskId`
    #[schemars(length(max = 1_000_000), extend("x-private" = true))]
    input: Option<String>,
    /// The id of one of its skills
    skill: Option<String>,
    /// In seconds
    #[schemars(range(min = 1, max = 86_400))]
    timeout: Option<u64>,
    /// To carry on a conversation
    context_id: Option<String>,
    /// A task that still runs, or waits for `input`
    task_id: Option<String>,
    offset: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    agent: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    skill: Option<String>,
    task_id: String,
    context_id: String,
    /// `completed`, or `input-required` or `auth-required` if the agent waits for a reply.
    state: &'static str,
    /// The task's text, and then its files.
    output: String,
    /// How many there are.
    artifacts: usize,
    /// With `taskId`, the `offset` of the rest of the output.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
}

impl A2aServer {
    pub(crate) async fn task(&self, args: TaskArgs, call: &Call) -> Result<Outcome> {
        let (client, patience) =
            (self.agents.named(&args.agent).await?, args.timeout.unwrap_or(self.timeout));
        let (skills, deadline) = (&client.card.skills, Instant::now() + Duration::from_secs(patience));
        if let Some(skill) =
            args.skill.as_ref().filter(|wanted| skills.iter().all(|skill| skill.id != **wanted))
        {
            let known = skills.iter().map(|skill| quoted(&skill.id)).collect::<Vec<_>>().join(", ");
            return Err(Error::argument(format!(
                "The agent has no skill {}. It has: {known}.",
                quoted(skill)
            )));
        }
        if let (None, Some(id), Some(kept)) = (&args.input, &args.task_id, &self.kept)
            && kept::is_made_up(id)
        {
            let answer = kept.get(id, call)?;
            let (output, next_offset) = part_of(&answer.output, args.offset);
            return Ok(Outcome {
                agent: client.card.name.clone(),
                skill: args.skill,
                task_id: answer.id.clone(),
                context_id: answer.context_id.clone(),
                state: State::Completed.name(),
                output,
                artifacts: 0,
                next_offset,
            });
        }
        let mut task = match (&args.input, &args.task_id) {
            (None, None) => {
                return Err(Error::argument("Give `input`, or the `taskId` of a task to wait for."));
            }
            (None, Some(id)) => {
                decided(&client, client.get(id).await?, call, Duration::from_secs(patience)).await?
            }
            (Some(text), task) => {
                let sent = Sent {
                    id: &random::handle()?,
                    context: args.context_id.as_deref(),
                    task: task.as_deref().filter(|id| !kept::is_made_up(id)),
                    metadata: args
                        .skill
                        .iter()
                        .map(|skill| ("skillId".to_owned(), skill.as_str().into()))
                        .collect(),
                    data: None,
                    text,
                };
                client.send(sent, Duration::from_secs(patience)).await.map_err(unrepeated)?
            }
        };
        let mut id = task.id.clone();
        task = tokio::select! {
            settled = timeout_at(deadline, self.settled(&client, task)) => settled.map_err(|_| {
                let message = format!("The task is not done after {patience} s. Do not send it again: wait with its `taskId`.");
                Error::new(Code::TIMEOUT, message).with("taskId", id.as_str())
            })??,
            cancelled = call.cancelled() => return Err(client.cancel(&id).await.map_or(cancelled.clone(), |()| cancelled)),
        };
        let (state, output) =
            (task.status.state, approval(&task).map_or_else(|| task.output(), |_| APPROVAL.to_owned()));
        if state.is_over() && state != State::Completed {
            let message = format!("The task is {}. {}", state.name(), clip(&output, MAX_FAILURE_BYTES));
            return Err(Error::new(Code::UPSTREAM, message.trim_end()).with("taskId", id));
        }
        let (mut part, mut next_offset) = part_of(&output, args.offset);
        if id.is_empty() && next_offset.is_some() {
            match &self.kept {
                Some(kept) => id = kept.add(task.context_id.clone(), output, call)?,
                None => part += &output[next_offset.take().unwrap_or_default()..],
            }
        }
        Ok(Outcome {
            agent: client.card.name.clone(),
            skill: args.skill,
            task_id: id,
            context_id: task.context_id,
            state: state.name(),
            next_offset,
            output: part,
            artifacts: task.artifacts.len(),
        })
    }

    async fn settled(&self, client: &Client, mut task: Task) -> Result<Task> {
        let mut pause = FIRST_PAUSE;
        while !task.status.state.is_over() && !task.status.state.waits_for_caller() {
            pause = (pause * 2).min(self.pause);
            sleep(pause).await;
            match client.get(&task.id).await {
                Ok(now) => task = now,
                Err(refusal @ Miss::Refused(..429, _)) => {
                    return Err(Error::from(refusal).with("taskId", task.id));
                }
                // Looking is safe to repeat.
                Err(_) => {}
            }
        }
        Ok(task)
    }
}

/// As much of `output` from `offset` on as a reply takes, and the offset of the rest.
fn part_of(output: &str, offset: Option<usize>) -> (String, Option<usize>) {
    let start = output.floor_char_boundary(offset.unwrap_or(0));
    let mut bytes = 0;
    let past_the_limit = output[start..].char_indices().find(|(_, character)| {
        bytes += json_size(character) - json_size("");
        bytes > MAX_OUTPUT_BYTES
    });
    let end = past_the_limit.map(|(at, _)| start + at);
    (output[start..end.unwrap_or(output.len())].to_owned(), end)
}

fn unrepeated(miss: Miss) -> Error {
    match miss {
        Miss::Unknown(why) => {
            Miss::Unknown(format!("{why} The agent may have the task, so it was not sent again.")).into()
        }
        other => other.into(),
    }
}

/// What a task of another mini-a waits for.
fn approval(task: &Task) -> Option<&Value> {
    task.metadata.get("approvals")?.get(0).filter(|_| task.status.state.waits_for_caller())
}

/// Only a person decides. A model's `input` is sent as text, which decides nothing.
async fn decided(client: &Client, task: Task, call: &Call, patience: Duration) -> Result<Task> {
    let Some(pending) = approval(&task) else { return Ok(task) };
    let [id, tool, arguments] = ["decision_id", "tool_name", "arguments"].map(|key| &pending[key]);
    let question = format!(
        "Allow this call of {}? {tool} {arguments} {} (approval {id})",
        quoted(&client.card.name),
        pending["origin"]
    );
    let nobody = || {
        Error::new(Code::UNAVAILABLE, "The task waits for an approval, and this client cannot ask its user.")
    };
    let approved = call.confirm(&question).await?.ok_or_else(nobody)?;
    let data = Some(json!({"decision_id": id, "approved": approved}));
    Ok(client
        .send(Sent { id: &random::handle()?, task: Some(&task.id), data, ..Sent::default() }, patience)
        .await?)
}
