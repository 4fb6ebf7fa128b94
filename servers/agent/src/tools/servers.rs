//! The servers that the options ask for.

use common::connect::{self, Definition};
use common::{Error, Headers, Result, coerce};
use indexmap::IndexMap;
use serde_json::json;

use super::{Access, Policy};
use crate::custom::Custom;
use crate::library;
use crate::options::{AgentOptions, CHILDREN};

pub struct Servers {
    pub definitions: Vec<Definition>,
    pub forwarding: Vec<Forwarding>,
    pub children: Vec<&'static str>,
}

/// A server, and the headers that it is sent of a caller's: by its name for each, the caller's.
pub struct Forwarding {
    pub definition: Definition,
    pub headers: IndexMap<String, String>,
}

impl Forwarding {
    pub fn with(&self, given: &Headers) -> Definition {
        let pairs = self.headers.iter().filter_map(|(sent, taken)| Some((sent.as_str(), given.get(taken)?)));
        self.definition.with_headers(pairs)
    }
}

pub fn servers(
    options: &mut AgentOptions,
    policy: &Policy,
    custom: &Custom,
    more: Vec<Forwarding>,
) -> Result<Servers> {
    options.tools.mcpproxy = options.tools.router.uses_proxy(options.tools.mcpproxy)?;
    options.hub.mcpproxythreshold =
        Some(options.context.inline_bytes(options.hub.mcpproxythreshold.unwrap_or(0)));
    let tools = &mut options.tools;
    // In the order of `CHILDREN`.
    let switches = [
        ("useshell", tools.useshell),
        ("useutils", tools.useutils),
        ("usestdutils", tools.has_standard_names()),
        ("usewiki", tools.usewiki),
        ("wikiaccess=rw", tools.usewiki && tools.wikiaccess == Access::Rw),
        ("usememory", options.memory.is_on()),
        ("useskillswiki", options.library.useskillswiki),
    ];
    let children: Vec<_> =
        CHILDREN.into_iter().zip(switches).filter(|(_, (_, is_on))| *is_on).map(|(name, _)| name).collect();
    for (key, server) in tools.passedon.idle(&children) {
        let switch = CHILDREN
            .into_iter()
            .zip(switches)
            .find(|(name, _)| *name == server)
            .map_or("", |(_, (switch, _))| switch);
        tracing::warn!("`{key}` has no effect without `{switch}`.");
    }
    if !tools.useutils
        && (tools.utilsroot.is_some() || tools.utilsallow.is_some() || !tools.utilsdeny.is_empty())
    {
        tracing::warn!("The `utils...` options have no effect without `useutils`.");
    }
    if tools.utilsroot.is_some() || tools.passedon.get("files", "fileallow").is_none() {
        tools.passedon.set(
            "files",
            "root",
            tools.utilsroot.as_deref().map_or(".".into(), |root| root.to_string_lossy()),
        );
    }
    if tools.passedon.get("wiki-ops", "wikigraphsemantic").and_then(|value| coerce::boolean(&value.into()))
        == Some(true)
    {
        options.models.model.iter().for_each(|model| tools.passedon.set("wiki-ops", "model", model.expose()));
    }
    // As `files` reads them.
    for path in &mut options.hub.fileallow {
        if let Some(inside) =
            tools.utilsroot.as_ref().map(|root| root.join(&**path)).filter(|own| own.exists())
        {
            *path = inside.to_string_lossy().into_owned().into();
        }
    }
    options.library.pass_on(&mut tools.passedon);
    policy.narrow(&mut tools.passedon, tools.useshell)?;

    let mut definitions = Vec::new();
    for child in &children {
        let mut entry = tools.passedon.entry(child)?;
        match *child {
            "wiki-ops" => entry["blacklist"] = json!(["context", "read", "search"]),
            "web" => entry["includeTools"] = json!(["get-url"]),
            library::SERVER => entry["cmd"]
                .as_array_mut()
                .into_iter()
                .for_each(|words| words.push(format!("toolprefix={}", library::PREFIX).into())),
            _ => {}
        }
        definitions.extend(connect::parse(&entry.to_string())?);
    }
    let (plain, mut forwarding): (Vec<_>, Vec<_>) =
        more.into_iter().partition(|server| server.headers.is_empty());
    let mut others = options.hub.connect.definitions()?;
    others.extend(custom.servers.iter().cloned().chain(plain.into_iter().map(|server| server.definition)));
    if policy.denies_mcp() && !(others.is_empty() && forwarding.is_empty()) {
        tracing::warn!("The policy denies `mcp`, so no server of `mcp` or of a plugin is started.");
        (others, forwarding) = Default::default();
    }
    definitions.extend(others.into_iter().chain(forwarding.iter().map(|server| server.definition.clone())));
    connect::name_apart(&mut definitions);
    let named = definitions.split_off(definitions.len() - forwarding.len());
    forwarding.iter_mut().zip(named).for_each(|(server, named)| server.definition = named);
    match definitions.is_empty() && options.hub.bridge.mcpprogcall {
        true => Err(Error::option("`mcpprogcall` needs servers to call.")),
        false => Ok(Servers { definitions, forwarding, children }),
    }
}
