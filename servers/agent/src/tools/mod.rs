//! The tools: which there are, what a model is shown of them, and the gate that every call passes.

mod board;
mod calling;
mod gate;
pub mod names;
mod offer;
mod own;
mod plain;
mod policy;
mod results;
mod rights;
mod routing;
mod scoping;
mod scratchpad;
mod servers;
mod target;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use common::options::{UserPath, number};
use common::{Call, Headers, Members, Result};
use proxy_server::{Bridge, Called, Door, Hub, Onward, Subject};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::board::Board;
pub use self::calling::{Done, Order};
use self::gate::Gate;
pub use self::offer::Offer;
pub use self::own::{spec, typed};
pub use self::policy::Policy;
pub use self::results::set_aside;
pub use self::rights::{Globs, Limits, Rights};
use self::routing::RouterOptions;
pub use self::scratchpad::Scratchpad;
pub use self::servers::{Forwarding, Servers, servers};
pub use self::target::Target;
use crate::approval::Approvals;
use crate::custom::hooks::Hooks;
use crate::options::{AgentOptions, PassedOn};
use crate::record::Record;
use crate::seat::Seat;

#[derive(Deserialize, JsonSchema)]
pub struct ToolOptions {
    /// Start `shell`. It takes that server's options, such as `readwrite`.
    #[serde(default)]
    pub useshell: bool,
    /// Start `files`, and offer `question` and `todowrite`.
    #[serde(default)]
    pub useutils: bool,
    /// With `useutils`, use the names `read`, `glob`, `grep` and `bash`, and add `webfetch` and `skill`.
    #[serde(default)]
    usestdutils: bool,
    /// The folder that `useutils` reaches. By default, the current one.
    utilsroot: Option<UserPath>,
    /// Globs of the only tools of `useutils` that are offered.
    utilsallow: Option<Vec<String>>,
    /// Globs of those that are not.
    #[serde(default)]
    utilsdeny: Vec<String>,
    /// Start `wiki`. It takes that server's options, such as `wikiroot`.
    #[serde(default)]
    usewiki: bool,
    /// `rw` also starts `wiki-ops`.
    #[serde(default)]
    wikiaccess: Access,
    /// Show the model only `proxy-dispatch`, by which it finds and calls the others.
    #[serde(default)]
    pub mcpproxy: bool,
    /// Show it the tools that best match the goal, and `proxy-dispatch` for the rest.
    #[serde(default)]
    capabilityselection: bool,
    /// The same.
    #[serde(default)]
    mcpdynamic: bool,
    /// How many that is.
    #[serde(default = "number::<8>")]
    #[schemars(range(min = 1))]
    capabilitylimit: u64,
    /// What no tool may do, such as `(shell: deny, wiki: (write: deny))`.
    #[schemars(extend("x-once" = true))]
    policy: Option<String>,
    /// The same from files. All apply.
    #[serde(default)]
    policyfile: Vec<UserPath>,
    #[serde(flatten)]
    router: RouterOptions,
    #[serde(default)]
    #[schemars(with = "common::Members", extend("x-unlisted" = true))]
    pub passedon: PassedOn,
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Access {
    #[default]
    Ro,
    Rw,
}

impl ToolOptions {
    pub fn workspace(&self) -> PathBuf {
        let folder = self.utilsroot.as_deref().unwrap_or(Path::new("."));
        folder.canonicalize().unwrap_or_else(|_| folder.to_owned())
    }

    pub fn has_standard_names(&self) -> bool {
        self.useutils && self.usestdutils
    }
}

pub struct Toolbox {
    pub hub: Arc<Hub>,
    gate: Arc<Gate>,
    /// The ids of the servers that the `use...` options have started.
    pub children: Vec<&'static str>,
    forwarding: Vec<Forwarding>,
    inline_bytes: usize,
    bridge: Option<Bridge>,
}

/// One goal's use of the tools.
pub struct Visit<'t> {
    toolbox: &'t Toolbox,
    run: String,
}

impl Toolbox {
    pub fn start(
        servers: Servers,
        options: &AgentOptions,
        policy: Policy,
        hooks: Arc<Hooks>,
        record: Arc<Record>,
    ) -> Result<Toolbox> {
        let Servers { mut definitions, forwarding, children } = servers;
        let gate = Arc::new(Gate::new(options, &children, policy, hooks, record)?);
        let door = Door::open(&options.hub.bridge, &mut definitions)?;
        let hub = Hub::start(definitions, &options.hub, true, Some(gate.clone()))?;
        let bridge = door.map(|door| door.serve(hub.clone(), &options.hub.bridge)).transpose()?;
        Ok(Toolbox {
            inline_bytes: options.hub.mcpproxythreshold.unwrap_or_default(),
            hub,
            gate,
            children,
            forwarding,
            bridge,
        })
    }

    pub async fn close(&self) {
        self.bridge.iter().for_each(Bridge::close);
        self.hub.close().await;
    }

    /// A server that is sent a caller's headers gets a connection for each request, so that no session is shared.
    pub fn hub_for(&self, headers: &Headers) -> Arc<Hub> {
        match &self.forwarding[..] {
            [] => self.hub.clone(),
            servers => self.hub.joined(servers.iter().map(|server| server.with(headers)).collect()),
        }
    }

    pub fn server_ids(&self) -> Vec<String> {
        self.hub
            .ids()
            .map(str::to_owned)
            .chain(self.forwarding.iter().map(|server| server.definition.id.clone()))
            .collect()
    }

    pub fn forwarded_headers(&self) -> impl Iterator<Item = &String> {
        let of_servers = self.forwarding.iter().flat_map(|server| server.headers.values());
        of_servers.chain(self.approvals().forwarded_headers())
    }

    /// The policy, the hooks and approvals, without the memory's limits on a model.
    pub async fn pass_for_a_person(
        &self,
        tool: Subject<'_>,
        arguments: Members,
        call: &Call,
        onward: Onward<'_>,
    ) -> Result<Called> {
        self.gate.recorded(gate::Caller::Person, tool, arguments, call, onward).await
    }

    pub fn approvals(&self) -> &Approvals {
        &self.gate.approvals
    }

    pub fn policy(&self) -> &Policy {
        &self.gate.policy
    }

    /// What a worker on another machine must keep to.
    pub fn limits(&self, seat: &Seat, options: &ToolOptions) -> Limits {
        seat.rights.limits(self.policy().for_a_worker(options), self.approvals().guarded.as_ref(), seat.depth)
    }

    /// Whether a run in `seat` may start subtasks.
    pub fn delegates(&self, seat: &Seat) -> bool {
        let subject = own::subject(own::DELEGATE);
        self.gate.offers_to(subject, Some(seat))
    }

    pub fn enter(&self, run: &str, session: &str, seat: Seat) -> Visit<'_> {
        self.gate.scopes.open(run, session, seat);
        Visit { toolbox: self, run: run.to_owned() }
    }
}

impl Visit<'_> {
    /// Stops the shell's jobs that the goal has left running.
    pub async fn leave(self) {
        for job in self.toolbox.gate.scopes.close(&self.run) {
            let _ = self
                .toolbox
                .hub
                .ask(&job.connection, &job.stopper, json!({"id": job.id}), &Call::default())
                .await;
        }
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        self.toolbox.gate.scopes.close(&self.run);
    }
}
