//! `mini-a a2a`: A2A agents as tools.

mod agents;
mod kept;
mod tasks;

use std::sync::Arc;
use std::time::Duration;

use common::checkup::Finding;
use common::options::{Secret, number};
use common::{About, Asked, Call, Mode, Result, Server, Tool, Trust};
use schemars::JsonSchema;
use serde::Deserialize;

use self::agents::Agents;
use self::kept::Kept;

const TASK: &str = "Give an agent a task, and wait for its answer. It sees none of your conversation.";

pub struct A2aServer {
    agents: Agents,
    /// `None` for one call from a command line, which has no later call to read the rest with.
    kept: Option<Kept>,
    pause: Duration,
    timeout: u64,
    note: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct A2aOptions {
    /// The agents' base URLs.
    #[serde(default)]
    #[schemars(length(max = 100))]
    agents: Vec<Secret>,
    /// The bearer token that they are sent. By default, `apitoken`, unless that guards this server's own port.
    agenttoken: Option<Secret>,
    apitoken: Option<Secret>,
    /// The most milliseconds between two looks at a task.
    #[serde(default = "number::<1000>")]
    #[schemars(range(min = 10, max = 60_000))]
    pollinterval: u64,
    /// Seconds for which a call waits for its task.
    #[serde(default = "number::<120>")]
    #[schemars(range(min = 1, max = 86_400))]
    timeout: u64,
    /// Added to the description of `a2a-task`.
    #[schemars(length(max = 10_000))]
    serverdesc: Option<String>,
}

impl Server for A2aServer {
    const ABOUT: About = About {
        name: "a2a",
        aliases: &["mcp-a2a"],
        summary: "Use any A2A agent as a tool.",
        instructions: "`a2a-agents` says what each agent can do, and `a2a-task` gives one a task.",
        examples: &[
            "agents=https://billing.example.com,https://sre.example.com",
            "agents=http://localhost:8080 -- a2a-task agent=sre input=\"Which pods are failing?\"",
        ],
        trust: Trust::Privileged,
        sessions: false,
    };
    const USES_APITOKEN: bool = true;

    type Options = A2aOptions;

    fn start(options: A2aOptions, mode: Mode) -> Result<Self> {
        if options.agents.is_empty() {
            tracing::warn!("There is no agent to offer. Give their URLs as `agents`.");
        }
        let token = options.agenttoken.or(options.apitoken.filter(|_| !mode.is_for_http()));
        Ok(A2aServer {
            agents: Agents::new(&options.agents, token)?,
            kept: (!matches!(mode, Mode::OneCall { .. })).then(Kept::default),
            pause: Duration::from_millis(options.pollinterval),
            timeout: options.timeout,
            note: options.serverdesc,
        })
    }

    fn tools() -> Vec<Tool<Self>> {
        vec![listing(), task()]
    }

    fn own_tools(&self) -> Vec<Tool<Self>> {
        vec![listing(), self.note.iter().fold(task(), |tool, note| tool.noting(note))]
    }

    fn writable(&self) -> bool {
        true
    }

    fn examine(self: Arc<Self>, _: Call) -> Asked<'static, Vec<Finding>> {
        Box::pin(async move { Ok(self.agents.examine().await) })
    }
}

fn listing() -> Tool<A2aServer> {
    Tool::<A2aServer>::reads("a2a-agents", "List the agents and their skills.")
        .open_world()
        .running(|server, args, _| async move { Ok::<agents::Listing, _>(server.agents.list(args).await) })
}

fn task() -> Tool<A2aServer> {
    Tool::<A2aServer>::destroys::<tasks::Outcome>("a2a-task", TASK)
        .open_world()
        .running(|server, args, call| async move { server.task(args, &call).await })
}
