//! `config=`: AURA's TOML, as another way to write an agent's options.

mod connections;
mod document;
mod env_file;
mod overview;
mod posts;
mod variables;
mod written;

use std::path::Path;
use std::sync::Arc;

use common::launch::typed;
use common::text::{is_plain, quoted};
use common::{Error, Members, Result};
use model::Limits;
use serde_json::{Value, json};

use self::document::Document;
pub use self::overview::Overview;
use self::overview::ServerOverview;
use self::posts::Staffing;
pub use self::variables::Silence;
use self::variables::Variables;
pub use self::written::Transport;
use self::written::{File, Llm, RouteMode};
use crate::agent::Card;
use crate::approval::SECRET_VARIABLE;
use crate::custom::files;
use crate::options::AgentOptions;
use crate::seat::Post;
use crate::team::Team;
use crate::tools::{Forwarding, Globs};

const MAX_AGENTS: usize = 500;

/// What a file says that no option can.
#[derive(Default)]
pub struct Extras {
    pub card: Option<Card>,
    pub overview: Overview,
    pub post: Post,
    pub team: Option<Team>,
    pub servers: Vec<Forwarding>,
    pub client_tools: Option<Globs>,
    pub secrets: Vec<String>,
}

/// The agents of a file or a folder. Each has the `given` options too, and `silence` unless its file sets another limit.
pub fn read(
    path: &Path,
    given: &Members,
    limits: &Arc<Limits>,
    silence: Silence,
) -> Result<Vec<(AgentOptions, Extras)>> {
    let paths = files::file_or_folder(path, &["toml"])?;
    if !(1..=MAX_AGENTS).contains(&paths.len()) {
        return Err(Error::option(format!(
            "{} must hold 1 to {MAX_AGENTS} .toml files.",
            files::shown(path)
        )));
    }
    let mut known = std::collections::HashMap::new();
    let variables = Variables::default();
    let agent = |path: &std::path::PathBuf| {
        let (document, file) = Document::read::<File>(path, &variables)?;
        let (key, id) = file
            .agent
            .alias
            .as_ref()
            .map_or(("agent.name", &file.agent.name), |alias| ("agent.alias", alias));
        if id.trim().is_empty() {
            return Err(document.fault(key, "It is empty."));
        } else if let Some(other) = known.insert(id.clone(), path.clone()) {
            return Err(document.fault(
                key,
                format!("{} is also the agent of {}. Give one an `alias`.", quoted(id), files::shown(&other)),
            ));
        }
        let (table, llm) = model_table(&document, &file)?;
        let team = &file.orchestration;
        let of_team = variables::seconds(team.timeouts.stream_inactivity_timeout_secs);
        let silence =
            Silence { inactivity: of_team.filter(|_| team.enabled).or(silence.inactivity), ..silence };
        let mut all = given.clone();
        all.insert("model".to_owned(), llm.definition(&document, table, silence)?.0.into());
        let mut options: AgentOptions = typed(&Value::from(with_options_of(&document, &file, llm, all)?))?;
        if let Some(hitl) = &file.hitl {
            let headers = hitl.route.webhook_headers(&document)?;
            // The file's credentials are for the file's webhook.
            if !given.contains_key("approvalurl") {
                options.approval.headers = headers;
            }
        }
        if options.approval.guards_calls()
            && options.approval.signing.secrets().next().is_none()
            && variables.is_in_env_file(SECRET_VARIABLE)
        {
            return Err(Error::option(format!(
                ".env sets {SECRET_VARIABLE}, which counts only in the environment. Export it, or decisions would need no signature."
            )));
        }
        tell_of_idle_keys(&document, &file);
        let staffing = Staffing {
            document: &document,
            file: &file,
            options: &options,
            llm,
            silence,
            limits,
            stores: Vec::new(),
        };
        let mut extras = extras(staffing, id.clone())?;
        extras.secrets.extend(variables.secrets());
        Ok((options, extras))
    };
    paths.iter().map(agent).collect()
}

/// The agent's model, and the name of its table.
fn model_table<'f>(document: &Document, file: &'f File) -> Result<(&'static str, &'f Llm)> {
    match (&file.agent.llm, &file.llm) {
        (Some(llm), None) => Ok(("agent.llm", llm)),
        (None, Some(llm)) => Ok(("llm", llm)),
        (Some(_), Some(_)) => {
            Err(document.fault("llm", "`agent.llm` names the model too. Keep one of them."))
        }
        (None, None) => Err(document.fault("agent", "`llm` is required.")),
    }
}

/// `all`, and the options that the file stands for where `all` lacks them.
fn with_options_of(document: &Document, file: &File, llm: &Llm, mut all: Members) -> Result<Members> {
    let falls_back = file
        .orchestration
        .worker
        .values()
        .flat_map(|own| &own.llm)
        .chain([llm])
        .any(|own| own.fallback_tool_parsing);
    let mut usual =
        vec![("usetools", json!(true)), ("noagentsmd", json!(true)), ("toolfallback", json!(falls_back))];
    if file.tools.filesystem && !all.contains_key("useutils") {
        usual.extend([("useutils", json!(true)), ("utilsdeny", json!(["question", "todowrite"]))]);
    }
    if let Some(hitl) = &file.hitl {
        let (route, key) = (&hitl.route, "hitl.route.url");
        match (route.mode, &route.url) {
            (RouteMode::Webhook, Some(url)) => {
                usual.push(("approvalurl", document.peer(key, url).map(|_| json!(url))?))
            }
            (RouteMode::Webhook, None) => return Err(document.fault(key, "It is required.")),
            (RouteMode::Conversational, Some(_)) => {
                return Err(document.fault(key, "It does not go with this `mode`."));
            }
            (RouteMode::Conversational, None) => {}
        }
        if route.timeout_secs.is_some_and(|seconds| !(1..=86_400).contains(&seconds)) {
            return Err(document.fault("hitl.route.timeout_secs", "Expected 1 to 86,400."));
        }
        usual.extend(route.timeout_secs.map(|seconds| ("approvaltimeout", json!(seconds))));
        Globs::new("require_approval", &hitl.require_approval)
            .map_err(|error| document.fault("hitl.require_approval", error.message))?;
        let guarded = all.entry("requireapproval").or_insert(json!([]));
        guarded
            .as_array_mut()
            .into_iter()
            .for_each(|globs| globs.extend(hitl.require_approval.iter().map(|glob| json!(glob))));
    }
    usual.into_iter().for_each(|(key, value)| _ = all.entry(key).or_insert(value));
    Ok(all)
}

/// Gives a notice for each key that is taken and has no effect.
fn tell_of_idle_keys(document: &Document, file: &File) {
    const UNREAD: &str = "It has no effect, as in AURA.";
    const NEEDS_ORCHESTRATION: &str = "It has no effect without `enabled = true`.";
    const NOTHING_TO_DRAIN: &str = "Artifacts are written before the run ends.";
    let agent = &file.agent;
    let team = &file.orchestration;
    let has_timeouts =
        team.timeouts.per_call_timeout_secs > 0 || team.timeouts.stream_inactivity_timeout_secs > 0;
    let maps_headers =
        file.hitl.as_ref().is_some_and(|hitl| !hitl.route.tool_headers_from_response.is_empty());
    let keys = [
        ("agent.context", !agent.context.is_empty(), UNREAD),
        (
            "agent.client_tool_filter",
            agent.client_tool_filter.is_some() && !agent.enable_client_tools,
            "It has no effect without `enable_client_tools = true`.",
        ),
        (
            "mcp.sanitize_schemas",
            file.mcp.sanitize_schemas == Some(false),
            "Schemas are always fitted to the provider.",
        ),
        ("tools.custom_tools", !file.tools.custom_tools.is_empty(), "It is reserved, and has no effect."),
        ("hitl.route.tool_headers_from_response", maps_headers, UNREAD),
        ("orchestrator", file.orchestrator.is_some(), UNREAD),
        (
            "workers",
            file.workers.is_some(),
            "It has no effect, as in AURA. Workers go in `orchestration.worker`.",
        ),
        ("orchestration.quality_threshold", team.quality_threshold.is_some(), UNREAD),
        (
            "orchestration.max_iterations",
            team.max_iterations.is_some(),
            "It has no effect, as in AURA. `max_planning_cycles` limits the plans.",
        ),
        ("orchestration.worker", !team.enabled && !team.worker.is_empty(), NEEDS_ORCHESTRATION),
        ("orchestration.timeouts", !team.enabled && has_timeouts, NEEDS_ORCHESTRATION),
        (
            "orchestration.persistence_drain_timeout_ms",
            team.persistence_drain_timeout_ms.is_some(),
            NOTHING_TO_DRAIN,
        ),
        (
            "orchestration.artifacts.persistence_drain_timeout_ms",
            team.artifacts.persistence_drain_timeout_ms.is_some(),
            NOTHING_TO_DRAIN,
        ),
    ];
    for (key, is_given, why) in keys {
        if is_given {
            document.notice(key, why);
        }
    }
}

fn extras(mut staffing: Staffing, id: String) -> Result<Extras> {
    let Staffing { document, file, llm, .. } = staffing;
    let agent = &file.agent;
    let mut secrets: Vec<_> = file.hitl.iter().flat_map(|hitl| hitl.route.secrets()).collect();
    for (at, store) in file.vector_stores.iter().enumerate() {
        let table = format!("vector_stores.{at}");
        if staffing.stores.iter().any(|own| own.name == store.name) {
            return Err(document.fault(&format!("{table}.name"), "Another store has this name."));
        }
        staffing.stores.push(store.open(document, &table, &mut secrets)?.into());
    }
    agent.mcp_filter.iter().try_for_each(|globs| staffing.globs("agent.mcp_filter", globs).map(drop))?;
    let connection = |(name, server): (&String, &written::Server)| match is_plain(name, "-_.") {
        true => server.connection(document, name, agent.mcp_filter.as_ref()),
        false => Err(document
            .fault(&format!("mcp.servers.{name}"), "A server's name has letters, digits, `-`, `_` and `.`.")),
    };
    let client_tools = match (agent.enable_client_tools, &agent.client_tool_filter) {
        (true, Some(globs)) if !globs.is_empty() => Some(staffing.globs("agent.client_tool_filter", globs)?),
        (true, _) => Some(staffing.globs("agent.client_tool_filter", &["*".to_owned()])?),
        (false, _) => None,
    };
    let (post, team) = staffing.all()?;
    let models = team.iter().flat_map(|team| &team.workers).flat_map(|worker| &worker.model);
    secrets.extend(models.flat_map(|model| model.definition.secrets.clone()));
    let abilities = file.mcp.servers.values().filter_map(|server| server.description.clone());
    let abilities =
        abilities.chain(team.iter().flat_map(|team| &team.workers).map(|worker| worker.description.clone()));
    let card = Card {
        name: agent.name.clone(),
        description: agent.description.clone().unwrap_or_else(|| abilities.collect::<Vec<_>>().join("; ")),
        owner: agent.model_owner.clone().unwrap_or_else(|| llm.provider.name()),
        created: agent.created_at.unwrap_or_else(crate::now),
        is_hidden: agent.hidden,
        id,
    };
    let servers = file.mcp.servers.iter().map(connection).collect::<Result<_>>()?;
    let overview = Overview {
        description: agent.description.clone(),
        context_window: llm.context_window.map(u64::from),
        servers: file
            .mcp
            .servers
            .iter()
            .map(|(name, server)| (name.clone(), ServerOverview::of(server)))
            .collect(),
    };
    Ok(Extras { card: Some(card), overview, post, team, servers, client_tools, secrets })
}
