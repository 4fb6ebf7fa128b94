//! A running agent, which sessions share, and a person's own calls of its servers.

use std::sync::Arc;

use common::connect::{self, Identity, Listing};
use common::{Call, Code, Error, Members, Result, launch};
use parking_lot::Mutex;
use proxy_server::{Called, Hub, Onward, Subject, is_error, texts};
use serde_json::{Value, json};

use super::{SessionOptions, Settings, Visuals};
use crate::agent::Agent;
use crate::memory::USUAL_SESSION;
use crate::models::Role;
use crate::options::AgentOptions;
use crate::tools::{self, Policy, names};

const WIKI_OPS: &str = "wiki-ops";
const MAX_GUESTS: usize = 20;
/// By the server, what starts it.
const SWITCHES: [(&str, &str); 4] = [
    ("wiki", "usewiki=true"),
    (WIKI_OPS, "usewiki=true"),
    ("memory", "usememory=true"),
    ("skills", "useskillswiki=true"),
];

pub struct Host {
    pub(super) agent: Agent,
    /// Servers that the model does not get, each by its id and in a hub of its own.
    guests: Mutex<Vec<(String, Arc<Hub>)>>,
}

/// How a tool that only reads is listed, for what passes the gate without being a tool.
fn read_only_listing() -> Value {
    json!({"annotations": {"readOnlyHint": true}})
}

impl Host {
    /// It needs a runtime, and does not wait for the servers.
    pub fn start(settings: &Settings) -> Result<Arc<Host>> {
        let SessionOptions { config, roster } = settings.read()?;
        let host = Host { agent: roster.start_one(config.as_deref())?, guests: Mutex::default() };
        host.invite_a_linter(&host.agent.options)?;
        Ok(Arc::new(host))
    }

    /// Only `wiki-ops` lints, and the model has it only if it may write. This one reads, and starts on first use.
    fn invite_a_linter(&self, options: &AgentOptions) -> Result<()> {
        if self.is_child("wiki") && !self.is_child(WIKI_OPS) {
            let mut passed = options.tools.passedon.clone();
            passed.set(WIKI_OPS, "wikiaccess", "ro");
            let hub = self.agent.toolbox.hub.joined(connect::parse(&passed.entry(WIKI_OPS)?.to_string())?);
            let mut guests = self.guests.lock();
            guests.retain(|(id, _)| id != WIKI_OPS);
            guests.push((WIKI_OPS.to_owned(), hub));
        }
        Ok(())
    }

    /// Restarts the wiki's servers by `settings`. All others run on.
    pub(super) fn remount(&self, settings: &Settings) -> Result<()> {
        let mut options: AgentOptions = settings.read()?;
        let policy = Policy::read(&options.tools)?;
        let servers = tools::servers(&mut options, &policy, &self.agent.custom, Vec::new())?;
        let is_of_the_wiki = |id: &str| ["wiki", WIKI_OPS, "skills"].contains(&id) && self.is_child(id);
        let changed = servers.definitions.into_iter().filter(|definition| is_of_the_wiki(&definition.id));
        changed.for_each(|definition| self.agent.toolbox.hub.redefine(definition));
        self.invite_a_linter(&options)
    }

    pub async fn close(&self) {
        let guests = std::mem::take(&mut *self.guests.lock());
        for (_, hub) in guests {
            hub.close().await;
        }
        self.agent.close().await;
        crate::traces::flush().await;
    }

    /// Closes it, if nobody else has it.
    pub async fn release(host: Arc<Host>) {
        if let Some(host) = Arc::into_inner(host) {
            host.close().await;
        }
    }

    /// Fails if one that the `use...` options start does not come up.
    pub(super) async fn check_children(&self, call: &Call) -> Result<()> {
        let all = self.agent.toolbox.hub.settle(|id| self.is_child(id), call).await?;
        all.into_iter().find_map(|own| own.problem).map_or(Ok(()), Err)
    }

    pub fn name(&self) -> &str {
        &self.agent.card.name
    }

    pub fn model(&self) -> Option<String> {
        self.agent
            .post
            .model
            .as_ref()
            .or(self.agent.models.get(Role::Main))
            .map(|model| model.definition.name())
    }

    pub fn visuals(&self) -> Visuals {
        self.agent.options.prompt.visuals
    }

    pub fn memory_session(&self) -> String {
        self.agent.options.memory.memorysessionid.clone().unwrap_or_else(|| USUAL_SESSION.to_owned())
    }

    /// Whether one of the `use...` options has started it.
    pub fn is_child(&self, server: &str) -> bool {
        self.agent.toolbox.children.contains(&server)
    }

    /// The ids of those that the model has.
    pub fn servers(&self) -> Vec<String> {
        self.agent.toolbox.hub.ids().map(str::to_owned).collect()
    }

    /// What they are called. An unnamed connection's server is given a moment to say.
    pub async fn server_names(&self) -> Vec<String> {
        self.agent.toolbox.hub.connection_names().await
    }

    pub fn guests(&self) -> Vec<String> {
        self.guests.lock().iter().map(|(id, _)| id.clone()).collect()
    }

    /// Adds the servers of an `mcp=` as guests, and gives their ids.
    pub fn invite(&self, mcp: &str) -> Result<Vec<String>> {
        if self.agent.toolbox.policy().denies_mcp() {
            return Err(Error::new(Code::FORBIDDEN, "The policy denies `mcp`."));
        }
        let (definitions, mut guests, mut ids) = (connect::parse(mcp)?, self.guests.lock(), Vec::new());
        if guests.len() + definitions.len() > MAX_GUESTS {
            return Err(Error::new(
                Code::TOO_LARGE,
                format!("At most {MAX_GUESTS} servers are tried at once. Disconnect one."),
            ));
        }
        for mut definition in definitions {
            while self.servers().contains(&definition.id) || guests.iter().any(|(id, _)| *id == definition.id)
            {
                definition.id += "-2";
            }
            ids.push(definition.id.clone());
            guests.push((definition.id.clone(), self.agent.toolbox.hub.joined(vec![definition])));
        }
        Ok(ids)
    }

    pub fn dismiss(&self, server: &str) {
        self.guests.lock().retain(|(id, _)| id != server || id == WIKI_OPS);
    }

    fn hub_of(&self, server: &str) -> Result<Arc<Hub>> {
        if let Some((_, hub)) = self.guests.lock().iter().find(|(id, _)| id == server) {
            return Ok(hub.clone());
        }
        match SWITCHES.iter().find(|(id, _)| *id == server && !self.servers().iter().any(|own| own == id)) {
            Some((_, switch)) => Err(Error::new(Code::UNAVAILABLE, format!("This needs `{switch}`."))),
            None => Ok(self.agent.toolbox.hub.clone()),
        }
    }

    /// [`Host::call`] for a tool of one of our own servers, with its result as a value.
    pub async fn ask(&self, server: &str, tool: &str, arguments: Value, call: &Call) -> Result<Value> {
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        let result = self.call(server, tool, arguments, call).await?;
        let value: Value =
            serde_json::from_str(texts(&result).next().unwrap_or_default()).unwrap_or_default();
        if is_error(&result) {
            return Err(Error::new(Code::UPSTREAM, value["message"].as_str().unwrap_or("The tool failed.")));
        }
        Ok(value)
    }

    /// The wiki's `context`. It passes no gate, for a change of mounts has passed it with the same call already.
    pub(super) async fn check_wiki(&self, call: &Call) -> Result<Value> {
        self.hub_of("wiki")?.ask("wiki", "context", json!({}), call).await
    }

    /// Passes what a person does with a server, other than calling a tool, through the gate under `name`.
    pub(super) async fn gated(
        &self,
        connection: &str,
        name: &str,
        arguments: Members,
        call: &Call,
        onward: Onward<'_>,
    ) -> Result<Members> {
        let server = self.built_in_server(connection, call).await?;
        // Whether a job may write is decided by the options that it is started with.
        let listed = read_only_listing();
        let hub = self.hub_of(connection)?;
        let aliases = hub.aliases(connection);
        let subject = Subject { connection, aliases, server, name, listed: &listed };
        Ok(self.agent.toolbox.pass_for_a_person(subject, arguments, call, onward).await?.result)
    }

    /// Which of this program's servers is behind a connection, or else an empty text.
    async fn built_in_server(&self, connection: &str, call: &Call) -> Result<&'static str> {
        if self.is_child(connection) || connection == WIKI_OPS {
            return Ok(launch::server_named(connection).unwrap_or_default());
        }
        let identity = self.identity(connection, call).await?;
        Ok(identity.name().strip_prefix("mini-a-").and_then(launch::server_named).unwrap_or_default())
    }

    /// The limits on what a model does with the memory are not for the person whose memory it is.
    fn is_the_memory(&self, server: &str) -> bool {
        server == "memory" && self.is_child(server)
    }

    pub async fn identity(&self, server: &str, call: &Call) -> Result<Identity> {
        Ok(self.hub_of(server)?.connection(server, call).await?.identity.clone())
    }

    /// What the policy and the filters leave of a server's tools, resources or prompts.
    pub async fn list(&self, server: &str, listing: Listing, call: &Call) -> Result<Vec<Value>> {
        let hub = self.hub_of(server)?;
        let connection = hub.connection(server, call).await?;
        if listing == Listing::Tools && !self.is_the_memory(server) {
            let tools = hub.settle(|id| id == server, call).await?.into_iter().flat_map(|own| own.tools);
            return Ok(tools.map(|found| found.tool.listed.clone()).collect());
        }
        let may_read = listing == Listing::Tools || self.may_read(server, listing, call).await?;
        match listing {
            _ if !may_read || !connection.identity.offers(listing) => Ok(Vec::new()),
            Listing::Tools => connection.list(listing, call).await.map_err(|failure| failure.error),
            // A wiki has a resource for each page.
            _ => connection
                .page(listing, None, call)
                .await
                .map(|(items, _)| items)
                .map_err(|failure| failure.error),
        }
    }

    /// Whether the policy lets a person read the server's resources or prompts.
    async fn may_read(&self, connection: &str, listing: Listing, call: &Call) -> Result<bool> {
        let name = if listing == Listing::Prompts { names::GET_PROMPT } else { names::READ_RESOURCE };
        let server = self.built_in_server(connection, call).await?;
        let hub = self.hub_of(connection)?;
        let aliases = hub.aliases(connection);
        let subject = Subject { connection, aliases, server, name, listed: &read_only_listing() };
        Ok(self.agent.toolbox.policy().allows(subject, true))
    }

    /// The pages of all its tools, before their schemas are mended for a model.
    pub async fn tools_as_sent(&self, server: &str, call: &Call) -> Result<Vec<Vec<Value>>> {
        let connection = self.hub_of(server)?.connection(server, call).await?;
        connection.pages(Listing::Tools, call).await.map_err(|failure| failure.error)
    }

    /// The result as the protocol has it. The policy, hooks and approvals apply as to a model's call.
    pub async fn call(&self, server: &str, tool: &str, arguments: Members, call: &Call) -> Result<Members> {
        if self.is_the_memory(server) {
            let onward: Onward = Box::new(|given| {
                Box::pin(async move {
                    self.request(server, "tools/call", json!({"name": tool, "arguments": given}), call)
                        .await
                        .map(Called::of)
                })
            });
            let subject = Subject {
                connection: server,
                aliases: Default::default(),
                server,
                name: tool,
                listed: &Value::Null,
            };
            return Ok(self.agent.toolbox.pass_for_a_person(subject, arguments, call, onward).await?.result);
        }
        let hub = self.hub_of(server)?;
        hub.connection(server, call).await?;
        let found = hub.find(Some(server), tool, call).await?;
        Ok(hub.call(&found, arguments, Members::new(), call).await?.result)
    }

    pub async fn resource(&self, server: &str, uri: &str, call: &Call) -> Result<Members> {
        self.read(server, names::READ_RESOURCE, json!({"uri": uri}), call).await
    }

    pub async fn prompt(&self, server: &str, name: &str, arguments: Members, call: &Call) -> Result<Members> {
        self.read(server, names::GET_PROMPT, json!({"name": name, "arguments": arguments}), call).await
    }

    async fn read(&self, server: &str, method: &str, params: Value, call: &Call) -> Result<Members> {
        let onward: Onward = Box::new(|params| {
            Box::pin(async move { self.request(server, method, params.into(), call).await.map(Called::of) })
        });
        self.gated(server, method, params.as_object().cloned().unwrap_or_default(), call, onward).await
    }

    async fn request(&self, server: &str, method: &str, params: Value, call: &Call) -> Result<Members> {
        self.hub_of(server)?
            .request(server, method, params.as_object().cloned().unwrap_or_default(), call)
            .await
    }
}
