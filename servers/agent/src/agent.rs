//! What all goals of a process share.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use common::{Error, Result};
use model::{Limits, Model};
use parking_lot::Mutex;

use crate::aura::{Extras, Overview, Transport};
use crate::crew::Workers;
use crate::custom::Custom;
use crate::models::{Models, Role};
use crate::options::AgentOptions;
use crate::prompt::Persona;
use crate::record::Record;
use crate::seat::Post;
use crate::team::Team;
use crate::tools::{Globs, Policy, Toolbox};

pub struct Agent {
    pub options: AgentOptions,
    pub card: Card,
    pub overview: Overview,
    /// Of every server, by its id.
    pub transports: HashMap<String, Transport>,
    pub models: Models,
    /// The names of the models that have refused a request for its tools.
    pub models_without_tools: Mutex<HashSet<String>>,
    /// The names of the models that have made a native call.
    pub models_with_tools: Mutex<HashSet<String>>,
    pub persona: Persona,
    pub custom: Custom,
    pub post: Arc<Post>,
    pub team: Option<Team>,
    pub workers: Arc<Workers>,
    /// Which of a caller's own tools the model may ask for.
    pub client_tools: Option<Globs>,
    pub toolbox: Toolbox,
    pub record: Arc<Record>,
}

/// How callers know it.
pub struct Card {
    /// What they select it by.
    pub id: String,
    pub name: String,
    pub description: String,
    pub owner: String,
    /// In milliseconds since 1970.
    pub created: u64,
    pub is_hidden: bool,
}

/// A model's name without its provider's.
pub fn model_id(model: &Model) -> String {
    let name = model.definition.name();
    name.split_once('/').map_or(name.as_str(), |(_, id)| id).to_owned()
}

impl Agent {
    /// Checks everything, and then starts the servers without waiting for them. It needs a runtime.
    pub fn start(mut options: AgentOptions, extras: Extras, limits: &Arc<Limits>) -> Result<Agent> {
        let Extras { card, mut overview, post, team, servers: more, client_tools, mut secrets } = extras;
        secrets.extend(options.crew.tokens());
        secrets.extend(options.approval.signing.secrets());
        let models = Models::new(&options.models, limits)?;
        options.cost.check(models.has(Role::LowCost))?;
        options.check(&models)?;
        let policy = Policy::read(&options.tools)?;
        if policy.denies_delegation() && team.is_some() {
            return Err(Error::option("The policy denies `delegation`, which orchestration needs."));
        }
        let (persona, custom) = (Persona::read(&options.prompt)?, Custom::discover(&options.custom)?);
        let servers = crate::tools::servers(&mut options, &policy, &custom, more)?;
        let definitions =
            servers.definitions.iter().chain(servers.forwarding.iter().map(|own| &own.definition));
        let transports =
            definitions.clone().map(|server| (server.id.clone(), Transport::of(server))).collect();
        let record = Record::open(
            &options.record,
            models.secrets().chain(&secrets),
            definitions.flat_map(|own| own.secrets()),
        )?;
        let workers = Workers::start(&options.crew)?;
        let toolbox = Toolbox::start(servers, &options, policy, custom.hooks.clone(), record.clone())?;
        let card = card.unwrap_or_else(|| {
            let name = options.custom.agentname.clone().unwrap_or_else(|| "mini-a".to_owned());
            let description = options.custom.agentdescription.clone().unwrap_or_default();
            Card {
                id: name.clone(),
                name,
                description,
                owner: "mini-a".to_owned(),
                created: crate::now(),
                is_hidden: false,
            }
        });
        overview.description = overview.description.or_else(|| options.custom.agentdescription.clone());
        Ok(Agent {
            options,
            card,
            overview,
            transports,
            models,
            models_without_tools: Mutex::default(),
            models_with_tools: Mutex::default(),
            persona,
            custom,
            post: post.into(),
            team,
            workers,
            client_tools,
            toolbox,
            record,
        })
    }

    /// The main model's name at its provider.
    pub fn model_id(&self) -> String {
        self.models.get(Role::Main).map(model_id).unwrap_or_default()
    }

    pub async fn close(&self) {
        self.workers.close();
        tokio::join!(self.toolbox.close(), self.record.close());
    }
}
