//! The agents of a process, and which of them a request means.

use std::path::Path;
use std::sync::Arc;

use common::launch::typed;
use common::text::quoted;
use common::{Code, Error, Members, Result};
use model::Limits;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::agent::Agent;
use crate::aura::{self, Extras, Silence};
use crate::options::{AgentOptions, ModelOptions};
use crate::tools::ToolOptions;

#[derive(Deserialize, JsonSchema)]
pub struct RosterOptions {
    /// Of several agents in `config`, the one for a goal or request that names none.
    #[schemars(extend("x-env" = "DEFAULT_AGENT"))]
    defaultagent: Option<String>,
    /// They are read once for each agent, with what its file adds.
    #[serde(flatten)]
    #[schemars(with = "AgentOptions")]
    given: Members,
}

type Written = (AgentOptions, Extras);

pub struct Roster {
    pub agents: Vec<Arc<Agent>>,
    /// `defaultagent`.
    pub usual: Option<String>,
}

impl RosterOptions {
    fn read(&self, config: Option<&Path>, silence: Silence) -> Result<(Vec<Written>, Arc<Limits>)> {
        let given = Value::from(self.given.clone());
        let models: ModelOptions = typed(&given)?;
        let limits = Arc::new(Limits::new(models.rpm, models.tpm));
        let all = match config {
            Some(path) => aura::read(path, &self.given, &limits, silence)?,
            None => vec![(typed(&given)?, Extras::default())],
        };
        Ok((all, limits))
    }

    /// `adjust` sees each agent's options before it starts.
    pub fn start_all(
        self,
        config: Option<&Path>,
        adjust: impl Fn(&mut AgentOptions) -> Result<()>,
    ) -> Result<Roster> {
        let silence = if config.is_some() { Silence::of_server()? } else { Silence::default() };
        let (all, limits) = self.read(config, silence)?;
        if all.len() > 1 && all[0].0.crew.workerreg.is_some() {
            return Err(Error::option("`workerreg` is for one agent. With several, list the `workers`."));
        }
        check_reach(&all, config)?;
        let start = |(mut options, extras)| {
            adjust(&mut options).and_then(|()| Agent::start(options, extras, &limits)).map(Arc::new)
        };
        let roster =
            Roster { agents: all.into_iter().map(start).collect::<Result<_>>()?, usual: self.defaultagent };
        if let Some(Err(error)) = roster.usual.as_ref().map(|_| roster.select(None, "")) {
            tracing::warn!("In `defaultagent`: {error}");
        }
        Ok(roster)
    }

    pub fn start_one(self, config: Option<&Path>) -> Result<Agent> {
        let (mut all, limits) = self.read(config, Silence::default())?;
        let cards: Vec<_> = all.iter().flat_map(|(_, extras)| &extras.card).collect();
        let at = place(&cards, self.defaultagent.as_deref(), "`defaultagent`")
            .map_err(|error| Error::option(error.message))?;
        let (options, extras) = all.swap_remove(at);
        Agent::start(options, extras, &limits)
    }
}

/// Whatever `files` reaches, any caller can have read out.
fn check_reach(all: &[Written], config: Option<&Path>) -> Result<()> {
    let tools = all.iter().map(|(options, _)| &options.tools);
    let roots: Vec<_> = tools.filter(|own| own.useutils).map(ToolOptions::workspace).collect();
    let is_reached = |path: &Path| {
        let whole = std::path::absolute(path).unwrap_or_default();
        whole
            .ancestors()
            .find_map(|own| own.canonicalize().ok())
            .is_some_and(|real| roots.iter().any(|root| real.starts_with(root)))
    };
    if all.iter().filter_map(|(_, extras)| extras.team.as_ref()?.keeping.folder.as_deref()).any(is_reached) {
        return Err(Error::option(
            "`memory_dir` has every caller's results, and an agent's file tools reach it. Move it, or set `utilsroot`.",
        ));
    }
    if config.is_some_and(is_reached) {
        tracing::warn!(
            "An agent's file tools reach `config`, so callers can read it. Move it, or set `utilsroot`."
        );
    }
    Ok(())
}

/// A lone agent answers to any name.
fn place(cards: &[&crate::agent::Card], wanted: Option<&str>, key: &str) -> Result<usize> {
    let listed = || {
        cards
            .iter()
            .filter(|card| !card.is_hidden)
            .map(|card| quoted(&card.id))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let wanted = match wanted {
        _ if cards.len() <= 1 => return Ok(0),
        None => {
            return Err(Error::argument(format!(
                "There are several agents. Name one in {key}: {}.",
                listed()
            )));
        }
        Some(wanted) => wanted,
    };
    let named: Vec<_> = (0..cards.len()).filter(|at| cards[*at].name == wanted).collect();
    let found = cards
        .iter()
        .position(|card| card.id == wanted)
        .or(named.first().copied().filter(|_| named.len() == 1));
    found.ok_or_else(|| {
        Error::new(Code::NOT_FOUND, format!("There is no agent {}. There are: {}.", quoted(wanted), listed()))
    })
}

impl Roster {
    /// `key` is where a request names one.
    pub fn select(&self, wanted: Option<&str>, key: &str) -> Result<&Arc<Agent>> {
        let cards: Vec<_> = self.agents.iter().map(|agent| &agent.card).collect();
        Ok(&self.agents
            [place(&cards, wanted.filter(|name| !name.is_empty()).or(self.usual.as_deref()), key)?])
    }

    pub fn listed(&self) -> impl Iterator<Item = &Arc<Agent>> {
        self.agents.iter().filter(|agent| !agent.card.is_hidden)
    }

    pub fn only(&self) -> Option<&Agent> {
        self.agents.first().filter(|_| self.agents.len() == 1).map(Arc::as_ref)
    }

    pub async fn close(&self) {
        futures_util::future::join_all(self.agents.iter().map(|agent| agent.close()).collect::<Vec<_>>())
            .await;
    }
}
