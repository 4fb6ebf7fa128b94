//! `mini-a mcptest`: try any MCP server, by menus or from a script.

mod answers;
mod capabilities;
mod check;
mod conformance;
mod json_schema;
mod menus;
mod script;
mod session;
mod show;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use common::connect::{ConnectOptions, Definition};
use common::console::has_terminal;
use common::launch::Program;
use common::options::{Treatment, Unsupported};
use common::text::quoted;
use common::{About, Error, Result, Trust};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
pub struct TesterOptions {
    #[serde(flatten)]
    connect: ConnectOptions,
    /// The id of the one to test, if there are several.
    connection: Option<String>,
    /// Print the server's tools, resources and prompts.
    #[serde(default)]
    list: bool,
    /// Report invalid or unportable schemas, refused capabilities, noise on stdout, the start time and what the tool list costs.
    #[serde(default)]
    check: bool,
    /// What happens when the server asks its user something.
    #[serde(default)]
    elicit: Elicit,
    /// Print the traffic and the server's stderr to stderr.
    #[serde(default)]
    debug: bool,
}

#[derive(Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Elicit {
    /// on a terminal, and otherwise say that it cannot.
    #[default]
    Ask,
    /// with the form's defaults.
    Accept,
    Decline,
}

pub struct Tester;

impl Program for Tester {
    const ABOUT: About = About {
        name: "mcptest",
        aliases: &[],
        summary: "Try any MCP server: by menus on a terminal, or with one call from a script.",
        instructions: "",
        examples: &[
            "mcp=\"(cmd: 'npx -y @modelcontextprotocol/server-everything')\"",
            "mcp=https://host/mcp list=true",
            "mcpconfig=.vscode/mcp.json connection=github check=true",
            "mcp=time -- current-time timezone=Asia/Tokyo",
        ],
        trust: Trust::Privileged,
        sessions: false,
    };
    const UNSUPPORTED: &'static [&'static [Unsupported]] = &[&[Unsupported {
        keys: &["libs"],
        treatment: Treatment::RefuseUnless(&[]),
        reason: "no OpenAF library can run here",
    }]];

    type Options = TesterOptions;

    fn run(options: TesterOptions, call: Option<&[String]>) -> Result<ExitCode> {
        let mut definitions = options.connect.definitions()?;
        let ids = |all: &[Definition]| all.iter().map(|own| own.id.as_str()).collect::<Vec<_>>().join(", ");
        if let Some(id) = &options.connection {
            let unknown = Error::option(format!(
                "There is no connection {}. There are: {}.",
                quoted(id),
                ids(&definitions)
            ));
            let by_id = definitions.iter().position(|own| own.id.eq_ignore_ascii_case(id));
            let by_alias = (0..definitions.len()).find(|at| id.eq_ignore_ascii_case(&format!("c{}", at + 1)));
            definitions = vec![definitions.swap_remove(by_id.or(by_alias).ok_or(unknown)?)];
        }
        // It goes on reading the server while a prompt holds the main thread.
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .map_err(Error::internal)?;
        let task = match (call, options.list, options.check) {
            (None, false, false) if has_terminal() && io::stdout().is_terminal() => None,
            (None, false, false) => {
                return Err(Error::option(
                    "The menus need a terminal. From a script, give `list=true`, `check=true` or `-- TOOL key=value`.",
                ));
            }
            (Some(words), false, false) => Some(script::Task::Call(words)),
            (None, true, false) => Some(script::Task::List),
            (None, false, true) => Some(script::Task::Check),
            _ => return Err(Error::option("Give only one of `list=true`, `check=true` and `-- TOOL`.")),
        };
        let outcome = match (task, &definitions[..]) {
            (None, _) => runtime.block_on(menus::run(definitions, &options)),
            (Some(task), [only]) => runtime.block_on(script::run(task, only.clone(), &options)),
            (_, []) => Err(Error::option("Name a server with `mcp=` or `mcpconfig=`.")),
            _ => Err(Error::option(format!("Choose one with `connection=`: {}.", ids(&definitions)))),
        };
        runtime.shutdown_background();
        outcome
    }
}
