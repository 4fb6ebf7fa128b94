//! The commands that start with `/`. A reply is Markdown, so that every view can show it.

mod completion;
mod figures;
mod jobs;
mod markdown;
mod options;
mod wiki;

use common::durable::Access;
use common::options::UserPath;
use common::text::{is_plain, nearest, quoted};
use common::{Call, Code, Error, Result};

pub use self::completion::Suggestion;
pub use self::markdown::fenced;
use self::markdown::{escaped, table};
use super::{Fate, Message, Session, Shelf};
use crate::custom::files;
use crate::models::Role;

/// What a view is to do.
pub enum Reply {
    Markdown(String),
    /// To be shown as it is.
    Source(String),
    /// A user's own command stands for this.
    Goal(String),
    /// A saved conversation: the one with this id, or one that the person picks.
    Restore(Option<String>),
    /// Have the person pick a saved model for this option.
    PickModel(&'static str),
    ManageModels,
    Clear,
    ClearScreen,
    Exit,
}

struct Command {
    name: &'static str,
    arguments: &'static str,
    summary: &'static str,
    /// What its first argument may be.
    words: &'static [&'static str],
}

const fn command(
    name: &'static str,
    arguments: &'static str,
    summary: &'static str,
    words: &'static [&'static str],
) -> Command {
    Command { name, arguments, summary, words }
}

#[rustfmt::skip]
const COMMANDS: &[Command] = &[
    command("help", "", "List the commands", &[]),
    command("model", "[main|lc|val|dec] [NAME]", "Show the model, or use a saved one; `manage` edits those", &["main", "lc", "val", "dec", "manage"]),
    command("models", "", "Show each model, and where it is set", &[]),
    command("show", "[PREFIX]", "Show the options that are set, or all with a prefix", &[]),
    command("set", "KEY VALUE", "Set an option", &[]),
    command("toggle", "KEY", "Turn an option on or off", &[]),
    command("unset", "KEY", "Clear an option", &[]),
    command("reset", "", "Go back to the options of the start", &[]),
    command("history", "[N]", "List your latest goals", &[]),
    command("last", "[md]", "Show the last answer again, or its Markdown", &["md"]),
    command("save", "PATH", "Write the last answer to a file", &[]),
    command("context", "[llm|vm]", "Show what fills the context", &["llm", "analyze", "vm"]),
    command("compact", "[N]", "Fold all but the last N exchanges (6) into a summary", &[]),
    command("summarize", "[N]", "The same by the main model, and show the summary", &[]),
    command("stats", "[MODE] [out=FILE]", "Show what this conversation has used", &["summary", "detailed", "tools", "memory", "wiki"]),
    command("clear", "", "Start a new conversation", &[]),
    command("restore", "[ID]", "Go on with a saved conversation", &[]),
    command("skills", "[PREFIX]", "List the skills, or use the skill library", &["search", "recommend", "open", "read", "related", "compose", "context"]),
    command("wiki", "OPERATION ...", "Search, read, lint and mount wikis", wiki::OPERATIONS),
    command("graph", "OPERATION ...", "Ask the wiki's graph", wiki::GRAPH_OPERATIONS),
    command("ingest", "SOURCE [SECTION] [dryrun] [force]", "Turn a folder, repository or page into wiki pages", &[]),
    command("absorb", "OPERATION [SPEC|ID]", "Take pages from other wikis", jobs::ABSORB_OPERATIONS),
    command("dream", "[memory|wiki] [MODE] [dryrun]", "Tidy the memory and the wiki", &["memory", "wiki", "dryrun"]),
    command("delegate", "GOAL", "Have another agent work a goal meanwhile", &[]),
    command("subtasks", "", "List those", &[]),
    command("subtask", "[wait|cancel] N", "Show one's result, wait for it, or cancel it", &["result", "wait", "cancel"]),
    command("cls", "", "Clear the screen", &[]),
    command("exit", "", "Leave", &[]),
];

fn misused(name: &str) -> Error {
    let own = COMMANDS.iter().find(|own| own.name == name);
    let words = own
        .map(|own| own.words)
        .filter(|words| words.len() > 3)
        .map(|words| format!(" It takes: {}.", words.join(", ")));
    let usage = format!("/{name} {}", own.map_or("", |own| own.arguments));
    Error::argument(format!("Type it as `{}`.{}", usage.trim_end(), words.unwrap_or_default()))
}

/// The first word, and the rest.
fn split(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(char::is_whitespace).map_or((text, ""), |(first, rest)| (first, rest.trim_start()))
}

/// Quotes keep words together. A backslash is one, as in a Windows path.
fn words(text: &str) -> Result<Vec<String>> {
    shlex::split(&text.replace('\\', "\0").replace('#', "\u{1}"))
        .map(|all| all.into_iter().map(|word| word.replace('\0', "\\").replace('\u{1}', "#")).collect())
        .ok_or_else(|| Error::argument("A quote is not closed."))
}

/// `text` without the quotes around it.
fn unquoted(text: &str) -> &str {
    let inside = |quote| {
        text.strip_prefix(quote)?
            .strip_suffix(quote)
            .filter(|inner: &&str| quote == r#"""""# || !inner.contains(quote))
    };
    [r#"""""#, "\"", "'"].into_iter().find_map(inside).map_or(text, |inner| inner.trim_matches('\n'))
}

fn number(name: &str, text: &str, usual: usize) -> Result<usize> {
    if text.is_empty() { Ok(usual) } else { text.parse().map_err(|_| misused(name)) }
}

impl Session {
    /// A line that starts with a path, such as `/etc/hosts`, is none.
    pub fn is_command(line: &str) -> bool {
        split(line)
            .0
            .strip_prefix('/')
            .is_some_and(|name| is_plain(&name.replace(char::is_alphabetic, "a"), "-_.:?"))
    }

    pub async fn command(&mut self, line: &str, call: &Call) -> Result<Reply> {
        let (name, rest) = split(line);
        let name = name.trim_start_matches('/').to_lowercase();
        let takes_nothing = COMMANDS.iter().any(|own| own.name == name && own.arguments.is_empty());
        let text = match &*name {
            _ if takes_nothing && !rest.is_empty() => return Err(misused(&name)),
            "exit" | "quit" => return Ok(Reply::Exit),
            "cls" => return Ok(Reply::ClearScreen),
            "clear" => return Ok(Reply::Clear),
            "restore" | "resume" => {
                return Ok(Reply::Restore(Some(unquoted(rest).to_owned()).filter(|id| !id.is_empty())));
            }
            "model" => return self.model(rest, call).await,
            "last" if rest == "md" => return self.last_answer().map(Reply::Source),
            "last" if rest.is_empty() => self.last_answer()?,
            "last" => return Err(misused("last")),
            "help" | "?" | "" => self.help(),
            "models" => self.models(),
            "show" => self.show(rest),
            "set" | "toggle" | "unset" | "reset" => Box::pin(self.change(&name, rest, call)).await?,
            "history" => self.goals(number("history", rest, 20)?),
            "save" if rest.is_empty() => return Err(misused("save")),
            "save" => self.write("save", unquoted(rest), &(self.last_answer()? + "\n"))?,
            "context" => Box::pin(self.context(rest, call)).await?,
            "compact" => Box::pin(self.condense(Role::LowCost, number("compact", rest, 6)?, call)).await?,
            "summarize" | "summarise" => {
                Box::pin(self.condense(Role::Main, number("summarize", rest, 6)?, call)).await?
            }
            "stats" => Box::pin(self.stats(rest, call)).await?,
            "skills" => Box::pin(self.skills(rest, call)).await?,
            "wiki" => Box::pin(self.wiki(rest, call)).await?,
            "graph" => Box::pin(self.graph(rest, call)).await?,
            "ingest" | "absorb" | "dream" => Box::pin(self.job(&name, rest, call)).await?,
            "delegate" => self.delegate(rest)?,
            "subtasks" => self.list_subtasks(),
            "subtask" => self.subtask(rest, call).await?,
            _ => {
                return self
                    .host
                    .agent
                    .custom
                    .filled(&name, rest)?
                    .map(Reply::Goal)
                    .ok_or_else(|| self.unknown(&name));
            }
        };
        Ok(Reply::Markdown(text))
    }

    fn unknown(&self, name: &str) -> Error {
        let known = self.commands();
        let near = nearest(name, known.iter().map(|own| own.text.trim_start_matches('/')), 1).concat();
        Error::new(
            Code::NOT_FOUND,
            format!(
                "There is no command {}. The nearest is `/{near}`, and `/help` lists all. A goal starts with another word.",
                quoted(name)
            ),
        )
    }

    fn help(&self) -> String {
        let row = |own: &Command| {
            format!(
                "| `{}` | {} |\n",
                format!("/{} {}", own.name, own.arguments).trim_end().replace('|', "\\|"),
                own.summary
            )
        };
        let own = self
            .host
            .agent
            .custom
            .templates()
            .into_iter()
            .map(|(name, summary)| [format!("/{name}"), summary]);
        format!(
            "| Command | What it does |\n|---|---|\n{}\n{}\n`@path` attaches a file to a goal, and `\\@` is a plain `@`.",
            COMMANDS.iter().map(row).collect::<String>(),
            table(["Your own", "What it does"], own, "")
        )
    }

    fn last_answer(&self) -> Result<String> {
        let last = self.exchanges().into_iter().rfind(|exchange| exchange.fate == Fate::Answered);
        last.map(|exchange| exchange.answer)
            .ok_or_else(|| Error::new(Code::NOT_FOUND, "There is no answer yet."))
    }

    fn goals(&self, count: usize) -> String {
        let all = self.exchanges();
        let rows = (1..).zip(&all).skip(all.len().saturating_sub(count));
        table(
            ["#", "Goal"],
            rows.map(|(number, own): (usize, _)| [number.to_string(), Shelf::title_of(&own.goal)]),
            "There is no goal yet.",
        )
    }

    /// `command` replaces only what it has written itself, and only while that is unchanged.
    fn write(&mut self, command: &str, typed: &str, text: &str) -> Result<String> {
        let path = UserPath::from(typed.to_owned());
        let is_own = || {
            files::exact_text(&path).is_ok_and(|old| self.written.contains(&crate::digest([command, &old])))
        };
        if path.metadata().is_ok_and(|own| own.is_file() && own.len() > 0) && !is_own() {
            return Err(Error::new(
                Code::CONFLICT,
                format!("{} exists, and is left as it is. Give another name.", files::shown(&path)),
            ));
        }
        files::check_writable(&path).and_then(|()| files::write(&path, text, Access::Usual))?;
        self.written.push(crate::digest([command, text]));
        Ok(format!("Saved to {}.", escaped(typed)))
    }

    fn delegate(&mut self, goal: &str) -> Result<String> {
        if goal.is_empty() {
            return Err(misused("delegate"));
        }
        self.host.agent.models.check(&Call::default())?;
        let mut goal = Message::with_mentioned_files(unquoted(goal), &Call::default())?;
        if goal.attachments.iter().any(|own| own.image.is_some()) {
            return Err(Error::argument("A subtask takes no image."));
        }
        goal.limit_pages(0);
        let number = self.subtasks.start(self.host.clone(), goal.into_parts()?.0, self.memory_session())?;
        Ok(format!("Subtask {number} has started. `/subtask wait {number}` waits for it."))
    }

    fn list_subtasks(&self) -> String {
        let rows = self
            .subtasks
            .all()
            .iter()
            .map(|own| [own.number.to_string(), own.now().status.name(), Shelf::title_of(&own.goal)]);
        table(["#", "Status", "Goal"], rows, "There is no subtask. `/delegate GOAL` starts one.")
    }

    async fn subtask(&self, rest: &str, call: &Call) -> Result<String> {
        let (verb, number) = match split(rest) {
            ("", _) => return Err(misused("subtask")),
            (number, "") => ("result", number),
            (number, verb) if number.parse::<usize>().is_ok() => (verb, number),
            both => both,
        };
        let own = self.subtasks.named(number)?;
        match verb {
            "result" => {}
            "cancel" => own.cancel().await,
            "wait" => tokio::select! {
                () = own.ended() => {}
                cancelled = call.cancelled() => return Err(cancelled),
            },
            _ => return Err(misused("subtask")),
        }
        let progress = own.now();
        let why =
            progress.error.map(|why| escaped(&self.host.agent.record.redacted(&why))).unwrap_or_default();
        Ok(format!(
            "Subtask {number}: {}. {why}\n\n{}",
            progress.status.name(),
            progress.answer.unwrap_or_default()
        ))
    }
}
