//! Picks a server or mode, and maps its outcome to an exit code.

mod dream;

use std::process::ExitCode;

use common::launch::{self, Entry};
use common::{Error, Result, child, options};

const AGENT: Entry = Entry::of::<agent::AgentServer>();
const GOAL: Entry = Entry::program::<agent::GoalProgram>();
const CONSOLE: Entry = Entry::program::<console::Console>();
const WEB_UI: Entry = Entry::program::<webui::WebUi>();
const SERVERS: &[Entry] = &[
    Entry::of::<wiki_server::WikiServer>(),
    Entry::of::<wiki_ops_server::WikiOpsServer>(),
    Entry::of::<wiki_safe_server::WikiSafeServer>(),
    Entry::of::<skills_server::SkillsServer>(),
    Entry::of::<memory_server::MemoryServer>(),
    Entry::of::<shell_server::ShellServer>(),
    Entry::of::<files_server::FilesServer>(),
    Entry::of::<time_server::TimeServer>(),
    Entry::of::<web_server::WebServer>(),
    Entry::of::<proxy_server::ProxyServer>(),
    Entry::of::<a2a_server::A2aServer>(),
    AGENT,
    CONSOLE,
    WEB_UI,
    GOAL,
    Entry::program::<console::ModelManager>(),
    Entry::program::<agent::Evaluation>(),
    Entry::program::<mcptest::Tester>(),
    Entry::program::<memory_server::Manager>(),
    Entry::program::<wiki_ops_server::Ingest>(),
    Entry::program::<wiki_ops_server::Absorb>(),
    Entry::program::<dream::Dream>(),
    Entry::program::<wiki_ops_server::Manager>(),
];

#[global_allocator]
static ALLOCATOR: common::memory::Allocator = common::memory::Allocator;

fn main() -> ExitCode {
    #[cfg(unix)]
    survive_file_size_limit();
    run().unwrap_or_else(|error| launch::report(&error))
}

/// Makes a write past `ulimit -f` an error of that write. The signal is caught, since children would inherit ignoring it.
#[cfg(unix)]
fn survive_file_size_limit() {
    use std::sync::Arc;
    use std::sync::atomic::AtomicBool;
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::new(AtomicBool::new(false)));
}

fn run() -> Result<ExitCode> {
    let words: Result<Vec<_>, _> = std::env::args_os().skip(1).map(|word| word.into_string()).collect();
    let words = words.map_err(|_| Error::option("The command line must be UTF-8."))?;
    launch::register(SERVERS);
    let Some((first, rest)) = words.split_first() else { return converse(&words) };
    let first = first.as_str();
    if let Some(server) = SERVERS.iter().find(|server| server.answers_to(first)) {
        return server.run(rest);
    }
    match first {
        "setup" => return setup::entry::run(SERVERS, rest),
        "doctor" => return setup::doctor::run(SERVERS, rest),
        "completions" => return setup::completions::run(SERVERS, rest),
        _ => {}
    }
    if first == child::HELPER_FLAG
        && let Some((name, words)) = rest.split_first()
        && let Some(helper) =
            SERVERS.iter().flat_map(|server| server.helpers).find(|helper| helper.name == name)
    {
        return Ok((helper.main)(words));
    }
    // The original selects a mode with an option, as in `mcptest=true`.
    for mode in SERVERS.iter().filter(|entry| !entry.is_server() && entry.about.name != GOAL.about.name) {
        let selects = |word: &String| word.eq_ignore_ascii_case(&format!("{}=true", mode.about.name));
        if let Some(at) = words.iter().take_while(|word| *word != "--").position(selects) {
            return mode.run(&[&words[..at], &words[at + 1..]].concat());
        }
    }
    if words.iter().any(|word| word.eq_ignore_ascii_case("workermode=true")) {
        return AGENT.run(&words);
    }
    if let Some(example) = agent::starter(first) {
        return launch::print(example);
    }
    // No server's name has a space, so this is a goal without its key.
    if first.trim().contains(' ') && options::pairs(&words[..1]).is_err() {
        return GOAL.run(&[&[format!("goal={first}")], rest].concat());
    }
    if first.contains('=')
        && (!words.iter().any(|word| launch::asks_for_help(word)) || agent::GoalProgram::is_meant_by(&words))
    {
        return converse(&words);
    }
    match first {
        _ if first == "help" || words.iter().any(|word| launch::asks_for_help(word)) => {
            launch::print(&launch::overview(SERVERS))
        }
        "--version" | "-V" => launch::print(concat!("mini-a ", env!("CARGO_PKG_VERSION"))),
        "catalog" => launch::catalog::run(SERVERS, rest),
        _ => Err(Error::option(launch::no_such_server(first))),
    }
}

/// Options alone are for the agent: in a browser, on one goal, or in the console.
fn converse(words: &[String]) -> Result<ExitCode> {
    let is_switch = |word: &String| word.eq_ignore_ascii_case("web=true");
    let has = |key: &str| {
        words
            .iter()
            .filter_map(|word| word.split_once('='))
            .any(|(own, value)| own.eq_ignore_ascii_case(key) && !value.is_empty())
    };
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let is_for_a_goal = agent::GoalProgram::is_meant_by(words);
    match () {
        () if has("onport") || words.iter().any(is_switch) || (is_set("MINI_A_PORT") && !is_for_a_goal) => {
            WEB_UI.run(&words.iter().filter(|word| !is_switch(word)).cloned().collect::<Vec<_>>())
        }
        () if is_for_a_goal => GOAL.run(words),
        () => CONSOLE.run(words),
    }
}
