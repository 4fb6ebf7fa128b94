//! The tools that are the agent's own.

use common::coerce::{self, Input};
use common::schema::{self, Schema};
use common::{Error, Members, Result};
use model::ToolSpec;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Board;
use crate::custom::skills::SkillArgs;
use crate::events::Event;
use crate::job::Job;
use crate::plan::StepUpdate;

#[derive(Clone, Copy, PartialEq)]
pub enum Own {
    Question,
    TodoWrite,
    Skill,
    UpdatePlan,
    UpdateState,
}

#[derive(Deserialize, JsonSchema)]
struct QuestionArgs {
    #[schemars(length(max = 4000), extend("x-aliases" = ["prompt", "message"]))]
    question: String,
    /// Answers to choose from
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["choices"]))]
    options: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct TodoArgs {
    /// The whole list
    todos: Vec<Todo>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Todo {
    content: String,
    #[serde(default)]
    status: Stage,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-unlisted" = true))]
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-unlisted" = true))]
    priority: Option<String>,
}

#[derive(Default, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Stage {
    #[default]
    Pending,
    InProgress,
    Completed,
    Cancelled,
}

#[derive(Deserialize, JsonSchema)]
struct StateArgs {
    /// The keys to set. Null removes one
    data: Members,
}

fn typed<T: DeserializeOwned + JsonSchema>(arguments: Members) -> Result<T> {
    let fitted = coerce::object(arguments, &schema::input::<T>(), Input::Arguments)?;
    serde_json::from_value(fitted.into()).map_err(|error| Error::argument(format!("Bad arguments: {error}.")))
}

impl Own {
    fn facts(self) -> (&'static str, &'static str, fn() -> Schema) {
        match self {
            Own::Question => {
                ("question", "Ask the user what only they can say.", schema::input::<QuestionArgs>)
            }
            Own::TodoWrite => (
                "todowrite",
                "Keep a list of what is to do, for work of several steps.",
                schema::input::<TodoArgs>,
            ),
            Own::Skill => (
                "skill",
                "Load a skill's instructions, or one of its files. With no name, list them.",
                schema::input::<SkillArgs>,
            ),
            Own::UpdatePlan => {
                ("update_plan", "Record what has become of a step of the plan.", schema::input::<StepUpdate>)
            }
            Own::UpdateState => ("update_state", "Change the state.", schema::input::<StateArgs>),
        }
    }

    pub fn name(self) -> &'static str {
        self.facts().0
    }

    pub fn spec(self) -> ToolSpec {
        let (name, description, input) = self.facts();
        ToolSpec {
            name: name.into(),
            description: description.into(),
            schema: schema::listed(&input()).into(),
        }
    }

    pub async fn run(self, job: &Job<'_>, board: &Board, arguments: Members) -> Result<String> {
        match self {
            Own::Question => question(job, typed(arguments)?).await,
            Own::TodoWrite => {
                let TodoArgs { todos } = typed(arguments)?;
                let line = |todo: &Todo| {
                    format!("[{}] {}", [' ', '>', 'x', '-'][todo.status as usize], todo.content)
                };
                let text = todos.iter().map(line).collect::<Vec<_>>().join("\n");
                job.tell(Event::Plan { text: &text });
                board.merge_state(Members::from_iter([("todos".to_owned(), json!(todos))]));
                Ok(format!("The list is now:\n{text}"))
            }
            Own::Skill => job.agent.custom.skills.load(typed(arguments)?),
            Own::UpdatePlan => board.update_plan(typed(arguments)?),
            Own::UpdateState => {
                board.merge_state(typed::<StateArgs>(arguments)?.data);
                Ok("The state is changed.".to_owned())
            }
        }
    }
}

async fn question(job: &Job<'_>, QuestionArgs { question, options }: QuestionArgs) -> Result<String> {
    let mut field = json!({"type": "string", "title": "Answer"});
    if !options.is_empty() {
        field["enum"] = options.into();
    }
    let schema = json!({"type": "object", "properties": {"answer": field}, "required": ["answer"]});
    let reply = tokio::select! {
        reply = job.call.elicit(json!({"mode": "form", "message": question, "requestedSchema": schema})) => reply?,
        cancelled = job.call.cancelled() => return Err(cancelled),
    };
    let decide = "Go on with the most sensible assumption, and name it in your answer.";
    Ok(match reply.as_ref().map(|reply| &reply["content"]["answer"]) {
        Some(Value::String(answer)) => format!("The user answers: {answer}"),
        Some(_) => format!("The user gave no answer. {decide}"),
        None => format!("No user can be asked here. {decide}"),
    })
}
