//! `config=`: AURA's TOML, as another way to write an agent's options.

mod connections;
mod document;
mod posts;
mod written;

use std::path::Path;
use std::sync::Arc;

use common::launch::typed;
use common::text::{is_plain, quoted};
use common::{Error, Members, Result};
use model::Limits;
use serde_json::{Value, json};

use self::document::Document;
use self::posts::Staffing;
use self::written::{File, RouteMode};
use crate::agent::Card;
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
    pub post: Post,
    pub team: Option<Team>,
    pub servers: Vec<Forwarding>,
    pub client_tools: Option<Globs>,
    pub secrets: Vec<String>,
}

/// The agents of a file or a folder. Each has the `given` options too.
pub fn read(path: &Path, given: &Members, limits: &Arc<Limits>) -> Result<Vec<(AgentOptions, Extras)>> {
    let paths = files::file_or_folder(path, &["toml"])?;
    if !(1..=MAX_AGENTS).contains(&paths.len()) {
        return Err(Error::option(format!(
            "{} must hold 1 to {MAX_AGENTS} .toml files.",
            files::shown(path)
        )));
    }
    let mut known = std::collections::HashMap::new();
    let agent = |path: &std::path::PathBuf| {
        let (document, file) = Document::read::<File>(path)?;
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
        let options = typed(&Value::from(options(&document, &file, given.clone())?))?;
        extras(&document, &file, &options, limits, id.clone()).map(|extras| (options, extras))
    };
    paths.iter().map(agent).collect()
}

fn options(document: &Document, file: &File, mut all: Members) -> Result<Members> {
    let llm = &file.agent.llm;
    all.insert("model".to_owned(), llm.definition(document, "agent.llm")?.0.into());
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

fn extras(
    document: &Document,
    file: &File,
    options: &AgentOptions,
    limits: &Arc<Limits>,
    id: String,
) -> Result<Extras> {
    let idle = [
        (
            "mcp.sanitize_schemas",
            file.mcp.sanitize_schemas == Some(false),
            "Schemas are always fitted to the provider.",
        ),
        ("tools.custom_tools", !file.tools.custom_tools.is_empty(), "It is reserved, and has no effect."),
        (
            "orchestration.artifacts.persistence_drain_timeout_ms",
            file.orchestration.artifacts.persistence_drain_timeout_ms.is_some(),
            "Artifacts are written before the run ends.",
        ),
    ];
    idle.into_iter().filter(|(_, is_given, _)| *is_given).for_each(|(key, _, why)| document.notice(key, why));

    let (agent, mut secrets) = (&file.agent, Vec::new());
    let mut staffing = Staffing { document, file, options, limits, stores: Vec::new() };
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
        (true, globs) => {
            Some(staffing.globs("agent.client_tool_filter", globs.as_deref().unwrap_or(&["*".to_owned()]))?)
        }
        (false, Some(_)) => {
            return Err(document.fault("agent.client_tool_filter", "It needs `enable_client_tools = true`."));
        }
        (false, None) => None,
    };
    let (post, team) = staffing.all()?;
    let models = team.iter().flat_map(|team| &team.workers).flat_map(|worker| &worker.model);
    secrets.extend(models.flat_map(|model| model.definition.secrets.clone()));
    let abilities = file.mcp.servers.values().filter_map(|server| server.description.clone());
    let abilities =
        abilities.chain(team.iter().flat_map(|team| &team.workers).map(|worker| worker.description.clone()));
    let card = Card {
        name: agent.name.clone(),
        description: abilities.collect::<Vec<_>>().join("; "),
        owner: agent.model_owner.clone().unwrap_or_else(|| agent.llm.provider.name()),
        created: agent.created_at.unwrap_or_else(crate::now),
        is_hidden: agent.hidden,
        id,
    };
    let servers = file.mcp.servers.iter().map(connection).collect::<Result<_>>()?;
    Ok(Extras { card: Some(card), post, team, servers, client_tools, secrets })
}
