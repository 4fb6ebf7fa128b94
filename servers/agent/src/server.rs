//! `mini-a agent`: the agent as the tool `run-goal`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use common::checkup::Finding;
use common::launch::Prepare;
use common::options::{Unsupported, UserPath};
use common::text::{is_plain, quoted};
use common::{
    About, Asked, Call, Client, Code, Error, Members, Mode, Naming, Progress, Result, Server, Tool, Trust,
    home,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agent::Agent;
use crate::events::{Event, View};
use crate::format::Format;
use crate::goal::{Goal, Outcome, Status};
use crate::history::History;
use crate::idle::IdleReview;
use crate::memory::USUAL_SESSION;
use crate::metrics::Metrics;
use crate::options::{self, AgentOptions};
use crate::plan::{Cadence, PlanFormat, PlanSource, Planning};

const DESCRIPTION: &str = "Have an agent work a goal with its own tools, and return its answer. It sees none of your \
    conversation, so put all that it needs in the goal.";

pub struct AgentServer {
    agent: Agent,
    own: OwnOptions,
    has_one_client: bool,
    review: Option<Arc<IdleReview>>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ServerOptions {
    #[serde(flatten)]
    own: OwnOptions,
    #[serde(flatten)]
    agent: AgentOptions,
}

#[derive(Deserialize, JsonSchema)]
struct OwnOptions {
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
    format: Option<Format>,
    /// Leave the answer unchecked
    raw: Option<bool>,
    /// Answer without tools
    #[serde(default)]
    chatbotmode: bool,
    /// Make a plan first
    useplanning: Option<bool>,
    /// Only make the plan
    #[serde(default)]
    planmode: bool,
    planformat: Option<PlanFormat>,
    /// Convert the plan that is given as the goal
    #[serde(default)]
    convertplan: bool,
    /// A bare file name for the plan's log
    #[schemars(length(max = 100))]
    planlog: Option<String>,
    #[schemars(description = "When that is written")]
    updatefreq: Option<Cadence>,
    #[schemars(range(min = 1))]
    updateinterval: Option<u64>,
    forceupdates: Option<bool>,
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
        summary: "Offer an agent as a tool: a goal in, an answer out.",
        instructions: "`run-goal` hands a whole task to another agent. Its `status` says whether the answer is complete.",
        examples: &[
            "usewiki=true wikiroot=docs tooldesc=\"Answers questions about our runbooks\"",
            "agent=reviewer.agent.md onport=8080",
            "mcp=time -- run-goal goal=\"What time is it in Tokyo?\"",
        ],
        trust: Trust::Privileged,
        sessions: true,
    };
    const UNSUPPORTED: &'static [&'static [Unsupported]] = &[options::UNSUPPORTED, options::FOR_ONE_GOAL];
    const PREPARE: Option<Prepare> = Some(options::prepare);
    const HAS_LASTING_CALLS: bool = true;

    type Options = ServerOptions;

    fn start(ServerOptions { own, mut agent }: ServerOptions, mode: Mode) -> Result<Self> {
        if own.idlereviewms.is_some() {
            let model = agent.models.model.as_ref().filter(|_| agent.memory.is_on());
            let model = model.ok_or_else(|| {
                Error::option("`idlereviewms` needs `usememory=true`, and `model` or OAF_MODEL.")
            })?;
            agent.tools.passedon.set("memory", "model", model.expose());
        }
        let agent = Agent::start(agent)?;
        let review = own
            .idlereviewms
            .map(|ms| IdleReview::new(agent.toolbox.hub.clone(), std::time::Duration::from_millis(ms)));
        Ok(AgentServer { agent, own, has_one_client: mode != Mode::Http, review })
    }

    fn examine(self: Arc<Self>, call: Call) -> Asked<'static, Vec<Finding>> {
        Box::pin(async move {
            let (models, servers) =
                tokio::join!(self.agent.models.examine(&call), self.agent.toolbox.hub.examine(&call));
            Ok(models.into_iter().chain(servers?).collect())
        })
    }

    fn tools() -> Vec<Tool<Self>> {
        let draft = Tool::<Self>::destroys::<Answered>("run-goal", DESCRIPTION)
            .open_world()
            .fails_if(|answered| answered.status == Status::Incomplete);
        vec![draft.running(|server, args, call| async move { server.run_goal(args, call).await })]
    }

    fn own_tools(&self) -> Vec<Tool<Self>> {
        let description = self.own.tooldesc.as_ref().or(self.agent.options.custom.agentdescription.as_ref());
        Self::tools()
            .into_iter()
            .map(|tool| tool.described_as(description.map_or(DESCRIPTION, String::as_str)))
            .collect()
    }

    fn naming(&self) -> Naming {
        Naming {
            name: self.own.servername.clone(),
            title: self.own.servertitle.clone().or(self.agent.options.custom.agentname.clone()),
        }
    }

    fn writable(&self) -> bool {
        true
    }

    fn close(&self) -> Asked<'_, ()> {
        Box::pin(async {
            self.agent.close().await;
            Ok(())
        })
    }
}

impl AgentServer {
    async fn run_goal(&self, args: RunArgs, call: Call) -> Result<Answered> {
        if args.goal.trim().is_empty() {
            return Err(Error::argument("`goal` is empty."));
        }
        let (options, mut plan) = (&self.agent.options, self.agent.options.plan.clone());
        // A caller may take tools away, and never get them where the operator gave none.
        (plan.planmode, plan.convertplan) =
            (plan.planmode || args.planmode, plan.convertplan || args.convertplan);
        (plan.useplanning, plan.planformat) =
            (args.useplanning.unwrap_or(plan.useplanning), args.planformat.or(plan.planformat));
        plan.updatefreq = args.updatefreq.unwrap_or(plan.updatefreq);
        (plan.updateinterval, plan.forceupdates) = (
            args.updateinterval.unwrap_or(plan.updateinterval),
            args.forceupdates.unwrap_or(plan.forceupdates),
        );
        plan.callers_log = args.planlog.as_deref().map(|name| self.log_named(name)).transpose()?;
        let (plan_mode, format) = (plan.planmode, args.format.unwrap_or(options.steps.format));
        let planning = Planning::new(plan, PlanSource::default())?;
        let of_client = if self.has_one_client { USUAL_SESSION } else { call.owner() };
        let (shown, planned) =
            (common::text::prefix_chars(&args.goal, 1000).to_owned(), Planned { enabled: planning.is_on() });
        let goal = Goal {
            text: args.goal,
            is_raw: args.raw.unwrap_or(options.steps.raw),
            is_chat: args.chatbotmode || options.steps.chatbotmode,
            // A session's id is a credential, and a memory's session is not kept secret.
            session: options.memory.memorysessionid.clone().or_else(|| match of_client {
                "" => None,
                USUAL_SESSION => Some(USUAL_SESSION.to_owned()),
                owner => Some(format!("client-{:016x}", xxhash_rust::xxh3::xxh3_64(owner.as_bytes()))),
            }),
            format,
            planning,
        };
        let busy = self
            .review
            .as_ref()
            .zip(goal.session.as_ref())
            .map(|(review, session)| (review.begin(session), goal.text.clone()));
        let caller = Arc::new(Caller { call: call.clone(), reports: AtomicU32::new(0) });
        let outcome =
            self.agent.work(goal, &mut History::default(), &*caller, call.with_client(caller.clone())).await;
        let Outcome { ending, state, metrics } = outcome
            .map_err(|error| Error::new(error.code, self.agent.record.without_keys(&error.message)))?;
        busy.iter().for_each(|(busy, asked)| busy.note(asked, &ending.printed));
        Ok(Answered {
            goal: shown,
            status: ending.status(),
            answer: ending.answer,
            reason: ending.reason,
            planning: planned,
            format,
            metrics,
            state,
            plan_mode,
        })
    }

    fn log_named(&self, name: &str) -> Result<UserPath> {
        let path =
            self.own.runroot.as_deref().map_or_else(|| home::folder().join("runs"), Into::into).join(name);
        let is_bare = !name.starts_with('.') && is_plain(name, "-_.");
        match is_bare && !path.is_symlink() {
            true => Ok(path.to_string_lossy().into_owned().into()),
            false => Err(Error::new(
                Code::FORBIDDEN,
                format!(
                    "`planlog` is a bare name of letters, digits, `-`, `_` and `.`, and {} is not.",
                    quoted(name)
                ),
            )),
        }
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
