//! What all goals of a process share.

use std::sync::Arc;

use common::Result;

use crate::custom::Custom;
use crate::models::{Models, Role};
use crate::options::AgentOptions;
use crate::prompt::Persona;
use crate::record::Record;
use crate::tools::{Policy, Toolbox};

pub struct Agent {
    pub options: AgentOptions,
    pub models: Models,
    pub persona: Persona,
    pub custom: Custom,
    pub toolbox: Toolbox,
    pub record: Arc<Record>,
}

impl Agent {
    /// Checks everything, and then starts the servers without waiting for them. It needs a runtime.
    pub fn start(mut options: AgentOptions) -> Result<Agent> {
        let models = Models::new(&options.models)?;
        options.cost.check(models.has(Role::LowCost))?;
        let policy = Policy::read(&options.tools)?;
        let (persona, custom) = (Persona::read(&options.prompt)?, Custom::discover(&options.custom)?);
        let servers = crate::tools::servers(&mut options, &policy, &custom)?;
        let record = Record::open(
            &options.record,
            models.secrets(),
            servers.definitions.iter().flat_map(|own| own.secrets()),
        )?;
        let toolbox = Toolbox::start(servers, &options, policy, custom.hooks.clone(), record.clone())?;
        Ok(Agent { options, models, persona, custom, toolbox, record })
    }

    pub async fn close(&self) {
        tokio::join!(self.toolbox.close(), self.record.close());
    }
}
