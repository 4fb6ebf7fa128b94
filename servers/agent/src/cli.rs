//! `mini-a goal="..."`.

use std::collections::HashMap;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use common::console::style::{Ink, note};
use common::durable::Access;
use common::launch::INTERRUPTED;
use common::launch::{self, Prepare, Program};
use common::options::{Unsupported, UserPath};
use common::{About, Call, Code, Error, Result, Trust};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use crate::agent::Agent;
use crate::custom::files;
use crate::goal::Goal;
use crate::history::{Conversation, History};
use crate::memory::USUAL_SESSION;
use crate::options::{self, AgentOptions};
use crate::plan::{PlanFormat, PlanSource, Planning};
use crate::terminal::{Person, Terminal, TerminalOptions};

const INCOMPLETE: u8 = 3;

pub struct GoalProgram;

#[derive(Deserialize, JsonSchema)]
pub struct GoalOptions {
    #[serde(flatten)]
    task: Task,
    #[serde(flatten)]
    agent: AgentOptions,
}

#[derive(Deserialize, JsonSchema)]
struct Task {
    /// What to do.
    goal: Option<String>,
    /// In place of a goal: a command or a skill, as `/name arguments`.
    exec: Option<String>,
    /// A file that the run carries on from, and is saved to.
    conversation: Option<UserPath>,
    /// A file that gets the answer too.
    #[schemars(extend("x-aliases" = ["outputfile"]))]
    outfile: Option<UserPath>,
    #[serde(flatten)]
    plan: PlanSource,
    #[serde(flatten)]
    terminal: TerminalOptions,
}

impl GoalProgram {
    /// Whether a command line that names no server asks for a goal.
    pub fn is_meant_by(words: &[String]) -> bool {
        let selects = |key: &str| {
            ["goal", "exec", "agent", "agentfile", "planfile", "plancontent"]
                .iter()
                .any(|own| own.eq_ignore_ascii_case(key))
        };
        let keys: Vec<_> = words.iter().map(|word| word.split_once('=').map(|(key, _)| key)).collect();
        keys.iter().flatten().any(|key| selects(key))
            || (ambient_goal().is_some() && keys.iter().all(Option::is_some))
    }
}

/// A hook is told its run's goal in the same variable.
fn ambient_goal() -> Option<String> {
    std::env::var("MINI_A_GOAL")
        .ok()
        .filter(|goal| !goal.is_empty() && std::env::var_os("MINI_A_HOOK_EVENT").is_none())
}

impl Program for GoalProgram {
    const ABOUT: About = About {
        name: "goal",
        aliases: &[],
        summary: "Work one goal with a model and tools. The word `goal` may be left out: mini-a goal=\"...\".",
        instructions: "",
        examples: &[
            "goal=\"Which tests fail, and why?\" useshell=true useutils=true usetools=true",
            "goal=\"How do we roll back?\" usewiki=true wikiroot=docs usememory=true mcpproxy=true",
            "goal=\"The time in Lisbon and Tokyo\" mcp=time format=json model=\"(type: ollama, model: gemma3)\"",
        ],
        trust: Trust::Privileged,
        sessions: false,
    };
    const UNSUPPORTED: &'static [&'static [Unsupported]] = &[options::UNSUPPORTED];
    const PREPARE: Option<Prepare> = Some(options::prepare);

    type Options = GoalOptions;

    fn run(GoalOptions { task, agent }: GoalOptions, call: Option<&[String]>) -> Result<ExitCode> {
        if call.is_some() {
            return Err(Error::option("A goal takes no `--`. Give it as goal=\"...\"."));
        }
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::internal)?;
        let outcome = runtime.block_on(async {
            let (cancel, signal) = (CancellationToken::new(), launch::signal().map_err(Error::internal)?);
            let call = Call::new(cancel.clone(), None).with_client(Arc::new(Person(cancel.clone())));
            tokio::spawn(async move {
                signal.await;
                cancel.cancel();
            });
            let agent = Agent::start(agent)?;
            let outcome = work(&agent, task, call).await;
            agent.close().await;
            outcome.map_err(|error| Error::new(error.code, agent.record.without_keys(&error.message)))
        });
        runtime.shutdown_background();
        match outcome {
            Err(error) if error.code == Code::CANCELLED => {
                note(Ink::Yellow.on("Stopped."));
                Ok(INTERRUPTED.into())
            }
            outcome => outcome,
        }
    }
}

async fn work(agent: &Agent, task: Task, call: Call) -> Result<ExitCode> {
    let (options, mut plan) = (&agent.options, agent.options.plan.clone());
    if plan.convertplan || plan.planmode {
        plan.planformat = plan.planformat.or(task.outfile.as_deref().and_then(PlanFormat::of));
    }
    let planning = Planning::new(plan, task.plan)?;
    planning.check(task.goal.is_some() || task.exec.is_some(), options.steps.chatbotmode)?;
    let text = match (task.goal, task.exec) {
        (Some(_), Some(_)) => return Err(Error::option("Give `goal` or `exec`, and not both.")),
        (_, Some(line)) => Some(agent.custom.expanded(&line)?),
        (goal, None) => goal.or_else(ambient_goal).or_else(|| planning.goal()),
    };
    let text = text
        .filter(|text| !text.trim().is_empty())
        .ok_or_else(|| Error::option("There is no goal. Give one as goal=\"...\"."))?;
    task.outfile.iter().chain(&task.conversation).try_for_each(|path| files::check_writable(path))?;
    let own = [("outfile", &task.outfile), ("conversation", &task.conversation)];
    check_apart(
        own.into_iter().filter_map(|(key, path)| Some((key, path.as_deref()?))).chain(planning.files()),
    )?;
    let (mut conversation, mut history) = match &task.conversation {
        Some(path) => {
            Conversation::open(path).map(|(conversation, history)| (Some(conversation), history))?
        }
        None => (None, History::default()),
    };
    let of_file = task
        .conversation
        .as_deref()
        .and_then(|path| std::path::absolute(path).ok())
        .map(|path| path.display().to_string());
    let goal = Goal {
        text: text.clone(),
        format: options.steps.format,
        is_raw: options.steps.raw,
        is_chat: options.steps.chatbotmode,
        session: Some(
            options.memory.memorysessionid.clone().or(of_file).unwrap_or_else(|| USUAL_SESSION.to_owned()),
        ),
        planning,
    };
    let heading: Vec<_> = [&options.custom.agentname, &options.custom.agentdescription]
        .into_iter()
        .flatten()
        .cloned()
        .collect();
    if !heading.is_empty() {
        note(Ink::Dim.on(heading.join(": ")));
    }

    let terminal = Terminal::new(task.terminal, agent.record.clone());
    let ending = agent.work(goal, &mut history, &terminal, call).await.map(|outcome| outcome.ending);
    let answer =
        ending.as_ref().ok().filter(|ending| ending.has_answer()).map(|ending| ending.printed.as_str());
    let saved = conversation.as_mut().map(|conversation| conversation.save(&mut history, &text, answer));
    let written = task
        .outfile
        .zip(answer)
        .map(|(path, answer)| files::write(&path, &format!("{}\n", answer.trim_end()), Access::Usual));
    let is_complete = ending?.reason.is_none();
    saved.into_iter().chain(written).chain(terminal.failure.into_inner().map(Err)).collect::<Result<()>>()?;
    Ok(if is_complete { ExitCode::SUCCESS } else { INCOMPLETE.into() })
}

fn check_apart<'p>(files: impl Iterator<Item = (&'static str, &'p Path)>) -> Result<()> {
    let mut seen = HashMap::new();
    for (key, path) in files {
        let in_folder =
            || Some(std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?.join(path.file_name()?));
        if let Some(other) =
            path.canonicalize().ok().or_else(in_folder).and_then(|real| seen.insert(real, key))
        {
            return Err(Error::option(format!(
                "`{other}` and `{key}` are the same file, so one would replace the other."
            )));
        }
    }
    Ok(())
}
