//! `mini-a goal="..."`.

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
use crate::asking::TerminalClient;
use crate::custom::files;
use crate::cycles::{Cycles, Outer, OuterOptions};
use crate::durable::DurableOptions;
use crate::events::{Event, View};
use crate::goal::{Ending, Goal};
use crate::history::Conversation;
use crate::memory::USUAL_SESSION;
use crate::options;
use crate::piped::{self, Piped};
use crate::plan::{PlanFormat, PlanSource, Planning};
use crate::roster::RosterOptions;
use crate::seat::Origin;
use crate::terminal::{Terminal, TerminalOptions};

const INCOMPLETE: u8 = 3;

pub struct GoalProgram;

#[derive(Deserialize, JsonSchema)]
pub struct GoalOptions {
    #[serde(flatten)]
    task: Task,
    #[serde(flatten)]
    roster: RosterOptions,
}

#[derive(Deserialize, JsonSchema)]
struct Task {
    /// What to do.
    goal: Option<String>,
    /// In place of a goal: a command or a skill, as `/name arguments`.
    exec: Option<String>,
    /// Whether piped input is part of the goal. By default it is, if it starts within 3 s. With `true`, the run waits for
    /// its end, however long that takes.
    usestdin: Option<bool>,
    /// A file that the run carries on from, and is saved to.
    conversation: Option<UserPath>,
    /// A file that gets the answer too.
    #[schemars(extend("x-aliases" = ["outputfile"]))]
    outfile: Option<UserPath>,
    /// A file that gets every cycle's answer and review, with `deepresearch` or `outerloop`.
    outfileall: Option<UserPath>,
    /// An agent in AURA's TOML: a file, or a folder of them.
    config: Option<UserPath>,
    #[serde(flatten)]
    durable: DurableOptions,
    #[serde(flatten)]
    outer: OuterOptions,
    #[serde(flatten)]
    plan: PlanSource,
    #[serde(flatten)]
    terminal: TerminalOptions,
}

impl GoalProgram {
    /// Whether a command line that names no server asks for a goal.
    pub fn is_meant_by(words: &[String]) -> bool {
        let is_among = |key: &str, names: &[&str]| names.iter().any(|own| own.eq_ignore_ascii_case(key));
        let selects = |&(key, value): &(&str, &str)| {
            // A person who names an agent without a goal means to talk to it.
            let is_for_talk = || common::console::has_terminal() && options::lacks_a_goal(value);
            is_among(key, &["goal", "exec", "planfile", "plancontent", "resumerun", "runstatus", "outerloop"])
                || (is_among(key, &["agent", "agentfile"]) && !is_for_talk())
        };
        let pairs: Vec<_> = words.iter().map(|word| word.split_once('=')).collect();
        pairs.iter().flatten().any(selects) || (ambient_goal().is_some() && pairs.iter().all(Option::is_some))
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
            "goal=\"Which tests fail, and why?\" useshell=true useutils=true",
            "goal=\"How do we roll back?\" usewiki=true wikiroot=docs usememory=true mcpproxy=true",
            "goal=\"The time in Lisbon and Tokyo\" mcp=time format=json model=\"(type: ollama, model: qwen3)\"",
        ],
        trust: Trust::Privileged,
        sessions: false,
    };
    const UNSUPPORTED: &'static [&'static [Unsupported]] = &[options::UNSUPPORTED, options::FOR_VIEWS];
    const PREPARE: Option<Prepare> = Some(options::prepare);

    type Options = GoalOptions;

    fn run(GoalOptions { mut task, roster }: GoalOptions, call: Option<&[String]>) -> Result<ExitCode> {
        if call.is_some() {
            return Err(Error::option("A goal takes no `--`. Give it as goal=\"...\"."));
        }
        if let Some(status) = task.durable.status()? {
            return launch::print(&format!("{status:#}"));
        }
        if let Some(folder) = task.durable.enter_run_folder()? {
            note(Ink::Yellow.on(format!("The run goes on in `{folder}`, where it began.")));
        }
        at_the_terminal(async |call| {
            let agent = roster.start_one(task.config.as_deref())?;
            let outcome = work(&agent, task, call).await;
            agent.close().await;
            outcome.map_err(|error| Error::new(error.code, agent.record.without_keys(&error.message)))
        })
    }
}

/// A signal cancels the call that `work` is given, and questions go to whoever is at the terminal.
pub fn at_the_terminal(work: impl AsyncFnOnce(Call) -> Result<ExitCode>) -> Result<ExitCode> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::internal)?;
    let outcome = runtime.block_on(async {
        let (cancel, signal) =
            (CancellationToken::new(), crate::signals::stop_signal().map_err(Error::internal)?);
        let call = Call::new(cancel.clone(), None).with_client(Arc::new(TerminalClient::new(cancel.clone())));
        tokio::spawn(async move {
            signal.await;
            cancel.cancel();
        });
        (work(call).await, crate::traces::flush().await).0
    });
    runtime.shutdown_background();
    common::console::restore();
    match outcome {
        Err(error) if error.code == Code::CANCELLED => {
            note(Ink::Yellow.on("Stopped."));
            Ok(INTERRUPTED.into())
        }
        outcome => outcome,
    }
}

async fn work(agent: &Agent, task: Task, call: Call) -> Result<ExitCode> {
    let (options, mut plan) = (&agent.options, agent.options.plan.clone());
    if plan.convertplan || plan.planmode {
        plan.planformat = plan.planformat.or(task.outfile.as_deref().and_then(PlanFormat::of));
    }
    let planning = Planning::new(plan, task.plan)?;
    planning.check(task.goal.is_some() || task.exec.is_some(), options.steps.chatbotmode)?;
    let mut text = match (task.goal, task.exec) {
        (Some(_), Some(_)) => return Err(Error::option("Give `goal` or `exec`, and not both.")),
        (_, Some(line)) => Some(agent.custom.expanded(&line)?),
        (goal, None) => goal.or_else(ambient_goal).or_else(|| planning.goal()),
    };
    let own =
        [("outfile", &task.outfile), ("outfileall", &task.outfileall), ("conversation", &task.conversation)];
    let own = own.into_iter().filter_map(|(key, path)| Some((key, path.as_deref()?)));
    own.clone().try_for_each(|(_, path)| files::check_writable(path))?;
    files::check_apart(own.chain(planning.files()))?;
    // Both change as the run goes, so a resumed one would not start from the same place.
    if task.durable.is_on() && (task.outer.outerloop || planning.has_file()) {
        return Err(Error::option("`outerloop` and `planfile` resume by themselves. Drop `durable`."));
    }
    let mut input = Piped::default();
    if let Some(text) = &mut text {
        input = piped::read(task.usestdin, &call).await?;
        *text += &input.text;
    }
    let (mut run, outer) = (task.durable.take()?, Outer::open(task.outer, text.as_deref())?);
    if let Some(run) = &run {
        text = run.goal(text)?;
    }
    let text = outer.as_ref().map(Outer::goal).or(text).filter(|text| !text.trim().is_empty());
    let text = text.ok_or_else(|| Error::option("There is no goal. Give one as goal=\"...\"."))?;
    let terminal = Terminal::new(task.terminal, agent.record.clone());
    if let Some(ending) = run.as_ref().and_then(|run| run.ending()) {
        terminal.show(&Event::Answer {
            status: ending.status(),
            answer: &ending.printed,
            reason: ending.reason.as_deref(),
        });
        return deliver(&ending, task.outfile.as_deref(), terminal);
    }

    let mut conversation = task.conversation.as_deref().map(Conversation::open).transpose()?;
    let mut history = conversation.as_ref().map(Conversation::history).unwrap_or_default();
    let of_file = task
        .conversation
        .as_deref()
        .and_then(|path| std::path::absolute(path).ok())
        .map(|path| path.display().to_string());
    let heading = [&options.custom.agentname, &options.custom.agentdescription]
        .into_iter()
        .flatten()
        .cloned()
        .collect::<Vec<_>>()
        .join(": ");
    let resumption = run
        .iter()
        .map(|run| format!("resumerun={}", run.id()))
        .chain(outer.iter().map(|outer| format!("outerloopsessionid={}", outer.id())));
    let lines = [heading].into_iter().chain(resumption.map(|option| format!("To resume it: {option}")));
    lines.filter(|line| !line.is_empty()).for_each(|line| note(Ink::Dim.on(line)));
    let origin = Origin {
        id: run.as_ref().map_or_else(common::random::handle, |run| Ok(run.id().to_owned()))?,
        session: of_file.clone(),
        journal: run.as_mut().map(|run| run.begin(agent, &text)).transpose()?,
        ..Origin::default()
    };
    let mut goal = Goal { planning, ..Goal::new(agent, text.clone(), origin)? };
    goal.notes.extend(input.caveat());
    goal.session = goal.session.or(of_file).or_else(|| Some(USUAL_SESSION.to_owned()));
    goal.cycles =
        outer.map(|outer| Cycles::of_outer_loop(&options.research, outer)).transpose()?.or(goal.cycles);
    options.research.warn_if_idle(goal.cycles.is_some());
    match (&mut goal.cycles, task.outfileall) {
        (Some(cycles), path) => cycles.report = path.map(|path| path.to_path_buf()),
        (None, Some(_)) => return Err(Error::option("`outfileall` needs `deepresearch` or `outerloop`.")),
        (None, None) => {}
    }

    // A durable run has a journal of its own, and is added to the conversation when it ends.
    if let Some(conversation) = conversation.as_mut().filter(|_| run.is_none()) {
        conversation.begin_turn(&mut history, &text)?;
    }
    let outcome = agent.work(goal, &mut history, &terminal, call).await;
    if outcome.as_ref().is_err_and(|error| error.code == Code::CANCELLED) {
        history.keep_goal(&text);
    }
    let ending = outcome.as_ref().ok().map(|outcome| &outcome.ending);
    let answer = ending.filter(|ending| ending.has_answer()).map(|ending| ending.printed.as_str());
    // A run that will be resumed says it all again.
    let conversation = conversation.as_mut().filter(|_| run.is_none() || outcome.is_ok());
    let saved = conversation.map(|conversation| conversation.save(&mut history, &text, answer));
    let ended = run.as_mut().map(|run| run.end(agent, outcome.as_ref()));
    let mut delivered = deliver(&outcome?.ending, task.outfile.as_deref(), terminal);
    if input.has_late_input() {
        note(
            Ink::Yellow
                .on("The answer is incomplete. Input came that the model has not seen. Add `usestdin=true`."),
        );
        delivered = delivered.map(|_| INCOMPLETE.into());
    }
    saved.into_iter().chain(ended).collect::<Result<()>>().and(delivered)
}

fn deliver(ending: &Ending, outfile: Option<&Path>, terminal: Terminal) -> Result<ExitCode> {
    if let Some(path) = outfile.filter(|_| ending.has_answer()) {
        files::write(path, &format!("{}\n", ending.printed.trim_end()), Access::Usual)?;
    }
    let code = if ending.reason.is_none() { ExitCode::SUCCESS } else { INCOMPLETE.into() };
    terminal.failure.into_inner().map_or(Ok(code), Err)
}
