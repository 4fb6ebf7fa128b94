//! `mini-a` with no server's name: a conversation with the agent, at a terminal or through pipes.

mod asking;
mod charts;
mod completion;
mod input;
mod keeping;
mod line;
mod markdown;
mod modelman;
mod screen;
mod table;
mod talk;
mod tty;

use std::process::ExitCode;

use agent::session::{self, SessionOptions, ShowOptions};
use common::child::Helper;
use common::launch::{Log, Prepare, Program};
use common::options::{Unsupported, number};
use common::{About, Error, Result, Trust};
use schemars::JsonSchema;
use serde::Deserialize;

use self::keeping::KeepingOptions;
pub use self::modelman::ModelManager;

pub struct Console;

#[derive(Deserialize, JsonSchema)]
pub struct ConsoleOptions {
    #[serde(flatten)]
    start: StartOptions,
    #[serde(flatten)]
    _look: Look,
    #[serde(flatten)]
    _session: SessionOptions,
}

/// Those that `/set` cannot change.
#[derive(Deserialize, JsonSchema)]
struct StartOptions {
    #[serde(flatten)]
    keeping: KeepingOptions,
    /// How many typed lines the arrow keys and Ctrl-R reach. With 0, none is stored.
    #[serde(default = "number::<500>")]
    #[schemars(range(max = 100_000), extend("x-env" = "OAF_MINI_A_CON_HIST_SIZE"))]
    linehistory: u64,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
struct Look {
    #[serde(flatten)]
    show: ShowOptions,
    /// Draw the model's `oafPrintChart` blocks as charts, and offer it `printChart`.
    #[serde(default)]
    useasciiviz: bool,
}

impl Program for Console {
    const ABOUT: About = About {
        name: "console",
        aliases: &["mini-a-con"],
        summary: "Talk to the agent. The word `console` may be left out, and `/help` lists the commands.",
        instructions: "",
        examples: &[
            "useshell=true useutils=true",
            "usewiki=true wikiroot=docs usememory=true",
            "historykeep=true resume=true",
        ],
        trust: Trust::Privileged,
        sessions: false,
    };
    const UNSUPPORTED: &'static [&'static [Unsupported]] = session::UNSUPPORTED;
    const HELPERS: &'static [Helper] = session::HELPERS;
    const PREPARE: Option<Prepare> = Some(|words, schema| {
        if tty::is_attended() {
            agent::vault::ask_with(|| {
                screen::lines(&[]);
                tty::mark_pastes(false);
                modelman::ask_for_password().ok()
            });
        }
        session::PREPARE(words, schema)
    });
    const LOG: Option<Log> = Some(screen::log);

    type Options = ConsoleOptions;

    fn run(options: ConsoleOptions, call: Option<&[String]>) -> Result<ExitCode> {
        if call.is_some() {
            return Err(Error::option("To call a tool, name its server before `--`."));
        }
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::internal)?;
        let _modes = tty::Modes::take();
        let outcome = runtime.block_on(Box::pin(talk::run(options.start)));
        // A thread may still wait for a key.
        runtime.shutdown_background();
        outcome
    }
}
