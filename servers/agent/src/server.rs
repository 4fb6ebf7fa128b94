//! `mini-a agent`: the agent as the tool `run-goal`.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use common::checkup::Finding;
use common::launch::Prepare;
use common::options::{Unsupported, UserPath};
use common::text::quoted;
use common::{
    About, Asked, Call, Client, Error, Members, Mode, Naming, Progress, Result, Routes, Server, Tool, Trust,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::events::{Event, View};
use crate::format::Format;
use crate::goal::{Outcome, Status};
use crate::history::History;
use crate::idle::IdleReview;
use crate::memory::USUAL_SESSION;
use crate::metrics::Metrics;
use crate::options::{self, AgentOptions};
use crate::roster::RosterOptions;
use crate::seat::Origin;
use crate::service::{self, Service, ServiceOptions};
use crate::wishes::Wishes;

const DESCRIPTION: &str = "Have an agent work a goal with its own tools, and return its answer. It sees none of your \
    conversation, so put all that it needs in the goal.";

pub struct AgentServer {
    service: Arc<Service>,
    own: OwnOptions,
    has_one_client: bool,
    /// By agent.
    reviews: HashMap<String, Arc<IdleReview>>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ServerOptions {
    #[serde(flatten)]
    own: OwnOptions,
    #[serde(flatten)]
    service: ServiceOptions,
    #[serde(flatten)]
    roster: RosterOptions,
}

#[derive(Deserialize, JsonSchema)]
struct OwnOptions {
    /// Agents in AURA's TOML: a file, or a folder of them.
    #[schemars(extend("x-env" = "CONFIG_PATH"))]
    config: Option<UserPath>,
    /// Have the memory review a session's goals and answers after so many milliseconds of quiet, such as 30000. It writes to the global scope.
    #[schemars(range(max = 86_400_000))]
    idlereviewms: Option<u64>,
    /// The name that the server gives itself.
    #[schemars(length(max = 100), extend("default" = "mini-a-agent"))]
    servername: Option<String>,
    /// Its title. By default, the agent file's `name`.
    #[schemars(length(max = 200))]
    servertitle: Option<String>,
    /// The description of `run-goal`. By default, the agent file's.
    #[schemars(length(max = 10_000))]
    tooldesc: Option<String>,
    /// The folder of callers' plan logs. By default, `runs` under the home.
    runroot: Option<UserPath>,
}

#[derive(Deserialize, JsonSchema)]
struct RunArgs {
    #[schemars(extend("x-private" = true))]
    goal: String,
    /// Which, of several
    agent: Option<String>,
    #[serde(flatten)]
    wishes: Wishes,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Answered {
    /// Its first 1,000 characters.
    goal: String,
    format: Format,
    /// A text, or with `format=json` any JSON value.
    #[schemars(schema_with = "common::schema::any_json")]
    answer: Value,
    status: Status,
    /// Why it is incomplete.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    metrics: Metrics,
    state: Members,
    plan_mode: bool,
    planning: Planned,
}

#[derive(Serialize, JsonSchema)]
struct Planned {
    enabled: bool,
}

impl Server for AgentServer {
    const ABOUT: About = About {
        name: "agent",
        aliases: &["mcp-mini-a"],
        summary: "Offer agents as a tool, and over HTTP also as models, A2A agents and workers.",
        instructions: "`run-goal` hands a whole task to another agent. Its `status` says whether the answer is complete.",
        examples: &[
            "usewiki=true wikiroot=docs tooldesc=\"Answers questions about our runbooks\"",
            "agent=reviewer.agent.md onport=8080",
            "config=agents onport=8080",
            "mcp=time -- run-goal goal=\"What time is it in Tokyo?\"",
        ],
        trust: Trust::Privileged,
        sessions: true,
    };
    const UNSUPPORTED: &'static [&'static [Unsupported]] =
        &[options::UNSUPPORTED, options::FOR_ONE_GOAL, options::FOR_A_SERVER, options::FOR_VIEWS];
    const PREPARE: Option<Prepare> = Some(service::prepare);
    const HAS_LASTING_CALLS: bool = true;

    type Options = ServerOptions;

    fn start(ServerOptions { own, service, roster }: ServerOptions, mode: Mode) -> Result<Self> {
        // An agent among its servers would read it too, and start the same servers again.
        common::child::withhold("CONFIG_PATH");
        let lend_model = |agent: &mut AgentOptions| {
            if own.idlereviewms.is_some() {
                let model = agent.models.model.as_ref().filter(|_| agent.memory.is_on());
                let model = model.ok_or_else(|| {
                    Error::option("`idlereviewms` needs `usememory=true`, and `model` or OAF_MODEL.")
                })?;
                agent.tools.passedon.set("memory", "model", model.expose());
            }
            Ok(())
        };
        let roster = roster.start_all(own.config.as_deref(), lend_model)?;
        let reviews = roster.agents.iter().filter_map(|agent| {
            Some((
                agent.card.id.clone(),
                IdleReview::new(agent.toolbox.hub.clone(), Duration::from_millis(own.idlereviewms?)),
            ))
        });
        let (reviews, logs) = (reviews.collect(), crate::durable::runs_folder(own.runroot.as_deref()));
        Ok(AgentServer {
            service: Service::new(roster, service, logs)?,
            has_one_client: mode != Mode::Http,
            own,
            reviews,
        })
    }

    fn routes(self: Arc<Self>, address: SocketAddr) -> Asked<'static, Routes> {
        Box::pin(self.service.clone().routes(address))
    }

    fn examine(self: Arc<Self>, call: Call) -> Asked<'static, Vec<Finding>> {
        Box::pin(async move {
            let mut findings = Vec::from_iter(self.service.examine().await);
            for agent in &self.service.roster.agents {
                let hub = agent.toolbox.hub_for(call.headers());
                let (models, servers) = tokio::join!(agent.models.examine(&call), hub.examine(&call));
                findings.extend(models.into_iter().chain(servers?));
            }
            Ok(findings)
        })
    }

    fn tools() -> Vec<Tool<Self>> {
        let draft = Tool::<Self>::destroys::<Answered>("run-goal", DESCRIPTION)
            .open_world()
            .fails_if(|answered| answered.status == Status::Incomplete);
        vec![draft.running(|server, args, call| async move { server.run_goal(args, call).await })]
    }

    fn own_tools(&self) -> Vec<Tool<Self>> {
        let roster = &self.service.roster;
        let of_file = roster.only().and_then(|agent| agent.options.custom.agentdescription.as_ref());
        let mut description =
            self.own.tooldesc.as_ref().or(of_file).map_or(DESCRIPTION, String::as_str).to_owned();
        for agent in roster.listed().filter(|_| roster.only().is_none()) {
            description +=
                format!("\nagent={} {}", quoted(&agent.card.id), agent.card.description).trim_end();
        }
        Self::tools().into_iter().map(|tool| tool.described_as(&description)).collect()
    }

    fn naming(&self) -> Naming {
        let of_file = || self.service.roster.only()?.options.custom.agentname.clone();
        Naming { name: self.own.servername.clone(), title: self.own.servertitle.clone().or_else(of_file) }
    }

    fn is_ready(&self) -> bool {
        self.service.is_ready()
    }

    fn writable(&self) -> bool {
        true
    }

    fn close(&self) -> Asked<'_, ()> {
        Box::pin(async {
            self.service.close().await;
            Ok(())
        })
    }
}

impl AgentServer {
    async fn run_goal(&self, args: RunArgs, call: Call) -> Result<Answered> {
        if args.goal.trim().is_empty() {
            return Err(Error::argument("`goal` is empty."));
        }
        let agent = self.service.roster.select(args.agent.as_deref(), "`agent`")?;
        // A session's id is a credential, and a memory's session is not kept secret.
        let session = match if self.has_one_client { USUAL_SESSION } else { call.owner() } {
            "" => None,
            USUAL_SESSION => Some(USUAL_SESSION.to_owned()),
            owner => Some(format!("client-{:016x}", xxhash_rust::xxh3::xxh3_64(owner.as_bytes()))),
        };
        let shown = common::text::prefix_chars(&args.goal, 1000).to_owned();
        let origin = Origin { id: common::random::handle()?, session: session.clone(), ..Origin::default() };
        let mut goal = args.wishes.goal(agent, args.goal, origin, &self.service.logs)?;
        goal.session = goal.session.or(session);
        let (format, planning) = (goal.format, Planned { enabled: goal.planning.is_on() });
        let review = self.reviews.get(&agent.card.id).zip(goal.session.as_ref());
        let busy = review.map(|(review, session)| (review.begin(session), goal.text.clone()));
        let caller = Arc::new(Caller { call: call.clone(), reports: AtomicU32::new(0) });
        let Outcome { ending, state, metrics, .. } =
            agent.work(goal, &mut History::default(), &*caller, call.with_client(caller.clone())).await?;
        busy.iter().for_each(|(busy, asked)| busy.note(asked, &ending.printed));
        Ok(Answered {
            goal: shown,
            status: ending.status(),
            answer: ending.answer,
            reason: ending.reason,
            plan_mode: args.wishes.planmode || agent.options.plan.planmode,
            planning,
            format,
            metrics,
            state,
        })
    }
}

/// The client of one goal. Its own progress and that of its tools count up as one.
struct Caller {
    call: Call,
    reports: AtomicU32,
}

impl Caller {
    fn report(&self, message: Option<String>) {
        let done = f64::from(self.reports.fetch_add(1, Ordering::Relaxed) + 1);
        self.call.progress(Progress { done, total: None, message });
    }
}

impl View for Caller {
    fn show(&self, event: &Event) {
        match event {
            Event::Step { step, .. } => self.report(Some(format!("Step {step}"))),
            Event::Call { tool, .. } => self.report(Some(format!("Calling {}", quoted(tool)))),
            Event::Within { inner: inner @ (Event::Call { .. } | Event::Within { .. }), .. } => {
                self.show(inner)
            }
            Event::Notice { message } => tracing::info!("{}", common::credentials::redact(message)),
            _ => {}
        }
    }
}

impl Client for Caller {
    fn can_elicit(&self) -> bool {
        self.call.can_elicit()
    }

    fn elicit(&self, params: Value) -> Asked<'_, Option<Value>> {
        Box::pin(self.call.elicit(params))
    }

    fn can_sample(&self) -> bool {
        self.call.can_sample()
    }

    fn sample(&self, params: Value) -> Asked<'_, Option<Value>> {
        Box::pin(self.call.sample(params))
    }

    fn progress(&self, progress: Progress) {
        self.report(progress.message);
    }
}
