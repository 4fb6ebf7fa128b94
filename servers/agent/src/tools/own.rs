//! The tools that are the agent's own.

use common::coerce::{self, Input};
use common::{Error, Members, Result, schema};
use model::{ToolCall, ToolSpec};
use proxy_server::Subject;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Board, names};
use crate::custom::skills::SkillArgs;
use crate::events::Event;
use crate::goal::Goal;
use crate::history::Lookup;
use crate::job::Job;
use crate::plan::StepUpdate;
use crate::{approval, cost, crew, team};

pub const DELEGATE: &str = "delegate-subtask";

#[derive(Clone, Copy, PartialEq)]
pub enum Own {
    Question,
    TodoWrite,
    Skill,
    /// The same under AURA's two names, for the seat's own skills.
    PostSkill,
    UpdatePlan,
    UpdateState,
    Decide,
    PrintChart,
    RequestApproval,
    Lookup(Lookup),
    Crew(crew::Tool),
    Team(team::Tool),
    /// By its place among the seat's.
    VectorSearch(usize),
    /// The caller runs it.
    Client,
}

#[derive(Deserialize, JsonSchema)]
struct LoadArgs {
    #[serde(rename = "name")]
    _name: String,
    #[serde(rename = "offset")]
    _offset: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct FileArgs {
    #[serde(flatten)]
    _skill: LoadArgs,
    /// Within the skill's folder
    #[serde(rename = "path")]
    _path: String,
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

#[derive(Deserialize, JsonSchema)]
struct ChartArgs {
    /// The whole map of an oafPrintChart block, with its type
    data: Members,
}

/// As the gate sees it.
pub fn subject(name: &str) -> Subject<'_> {
    Subject { connection: names::OWN, aliases: Default::default(), server: "", name, listed: &Value::Null }
}

pub fn spec<T: JsonSchema>(name: &str, description: &str) -> ToolSpec {
    ToolSpec {
        name: name.into(),
        description: description.into(),
        schema: schema::listed(&schema::input::<T>()).into(),
    }
}

pub fn typed<T: DeserializeOwned + JsonSchema>(arguments: Members) -> Result<T> {
    let fitted = coerce::object(arguments, &schema::input::<T>(), Input::Arguments)?;
    serde_json::from_value(fitted.into()).map_err(|error| Error::argument(format!("Bad arguments: {error}.")))
}

impl Own {
    /// Those that the options, the seat and the goal call for. Of two with one name, the first counts.
    pub fn offered(job: &Job, goal: &Goal) -> Vec<(Own, ToolSpec)> {
        let (options, post, mut all) = (&job.agent.options, &job.seat.post, Vec::new());
        let utils = options.tools.useutils && job.team().is_none();
        let has_skills = post.skills.as_ref().is_some_and(|skills| skills.are_offered(true));
        let mut add =
            |applies: bool, own, spec: &dyn Fn() -> ToolSpec| all.extend(applies.then(|| (own, spec())));
        add(utils, Own::Question, &|| {
            spec::<QuestionArgs>("question", "Ask the user what only they can say.")
        });
        add(utils, Own::TodoWrite, &|| {
            spec::<TodoArgs>("todowrite", "Keep a list of what is to do, for work of several steps.")
        });
        add(job.agent.custom.skills.are_offered(options.tools.has_standard_names()), Own::Skill, &|| {
            spec::<SkillArgs>(
                "skill",
                "Load a skill's instructions, or one of its files. With no name, list them.",
            )
        });
        add(has_skills, Own::PostSkill, &|| spec::<LoadArgs>("load_skill", "Load a skill's instructions."));
        add(has_skills, Own::PostSkill, &|| {
            spec::<FileArgs>("read_skill_file", "Read a file that a skill refers to.")
        });
        add(goal.planning.is_on(), Own::UpdatePlan, &|| {
            spec::<StepUpdate>("update_plan", "Record what has become of a step of the plan.")
        });
        add(options.steps.state.is_some(), Own::UpdateState, &|| {
            spec::<StateArgs>("update_state", "Change the state.")
        });
        add(utils && cost::decisions::are_gates(job), Own::Decide, &cost::decisions::spec);
        add(job.view.draws_charts(), Own::PrintChart, &|| {
            spec::<ChartArgs>("printChart", "Show the user a chart now, before the answer.")
        });
        add(job.agent.toolbox.approvals().is_on(), Own::RequestApproval, &approval::spec);
        all.extend(
            Lookup::offered(&options.context.vm).into_iter().map(|(tool, spec)| (Own::Lookup(tool), spec)),
        );
        all.extend(crew::Tool::offered(job).into_iter().map(|(tool, spec)| (Own::Crew(tool), spec)));
        all.extend(team::Tool::offered(job).into_iter().map(|(tool, spec)| (Own::Team(tool), spec)));
        all.extend(post.stores.iter().enumerate().map(|(at, store)| (Own::VectorSearch(at), store.spec())));
        all
    }

    /// It reaches outside the run. A resumed run does the others again, to get back to where it was.
    pub fn is_journalled(self) -> bool {
        matches!(self, Own::Question | Own::RequestApproval | Own::VectorSearch(_))
    }

    /// `id` is the call's.
    pub async fn run(
        self,
        job: &Job<'_>,
        board: &Board,
        id: &str,
        name: &str,
        arguments: Members,
    ) -> Result<String> {
        match self {
            Own::Question => question(job, typed(arguments)?).await,
            Own::PostSkill => job
                .seat
                .post
                .skills
                .as_ref()
                .ok_or_else(|| Error::internal("no skills"))?
                .load(typed(arguments)?, name),
            Own::Decide => cost::decisions::tool(job, typed(arguments)?).await,
            Own::RequestApproval => approval::tool(job, typed(arguments)?).await,
            Own::Lookup(tool) => tool.run(board.archive(), arguments),
            Own::Crew(tool) => tool.run(job, arguments).await,
            Own::Team(tool) => tool.run(job, board, arguments).await,
            Own::VectorSearch(at) => job.seat.post.stores[at].search(typed(arguments)?, &job.call).await,
            Own::Client => {
                if let Some(narrator) = job.narrator() {
                    narrator.handed_over(job, id);
                }
                board.hand_over(ToolCall {
                    id: id.to_owned(),
                    name: name.to_owned(),
                    arguments,
                    fault: None,
                });
                Ok("The caller has not sent a result.".to_owned())
            }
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
            Own::Skill => job.agent.custom.skills.load(typed(arguments)?, name),
            Own::PrintChart => {
                job.view.draw(&typed::<ChartArgs>(arguments)?.data).map(|()| "It is shown.".to_owned())
            }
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
    let _waiting = approval::Waiting::in_seat(Some(&job.seat));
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
