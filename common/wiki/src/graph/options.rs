//! The options of the knowledge graph.

use std::sync::Arc;
use std::time::Duration;

use common::options::Secret;
use common::{Error, Result};
use model::Definition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::falkor::Falkor;

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tuning {
    /// How communities are found.
    wikigraphcommunity: Algorithm,
    /// Add the pages that the graph leads to, after a search's own.
    pub wikigraphsearchhints: bool,
    /// The most such hints within one wiki.
    #[schemars(range(max = 20))]
    pub wikigraphhintcap: usize,
    /// Follow the graphs of mounts too.
    pub wikigraphmounts: bool,
    /// Milliseconds after which the concepts of a mount, or in FalkorDB, are looked at again.
    pub wikimountgraphttlms: u64,
    /// Follow links and shared keys from one wiki into another.
    pub wikigraphcross: bool,
    /// What may join two wikis.
    pub wikigraphcrossjoin: Vec<Join>,
    /// The most hints from such joins.
    #[schemars(range(max = 20))]
    pub wikigraphcrosscap: usize,
    /// 2 adds the neighbours of a joined page.
    #[schemars(range(min = 1, max = 2))]
    pub wikigraphcrossdepth: u8,
    /// A key that a larger share of a wiki's pages has joins nothing.
    #[schemars(range(min = 0, max = 1))]
    pub wikigraphcrossmaxdf: f64,
    /// Nor does one with fewer characters.
    pub wikigraphcrossminkeylen: usize,
}

impl Default for Tuning {
    fn default() -> Self {
        Tuning {
            wikigraphcommunity: Algorithm::Louvain,
            wikigraphsearchhints: true,
            wikigraphhintcap: 5,
            wikigraphmounts: true,
            wikimountgraphttlms: 60_000,
            wikigraphcross: true,
            wikigraphcrossjoin: vec![Join::Link, Join::Tag, Join::Alias, Join::Concept],
            wikigraphcrosscap: 5,
            wikigraphcrossdepth: 1,
            wikigraphcrossmaxdf: 0.25,
            wikigraphcrossminkeylen: 3,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Algorithm {
    Louvain,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Join {
    Link,
    Tag,
    Alias,
    Concept,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct GraphOptions {
    /// Keep a graph of links, tags, aliases and concepts, which adds hints to searches.
    #[serde(default)]
    usewikigraph: bool,
    #[serde(flatten)]
    tuning: Tuning,
    /// Keep the graph in this FalkorDB, in place of `graph.json`. It implies `usewikigraph`.
    wikigraphfalkorhost: Option<String>,
    /// Its port.
    #[schemars(extend("default" = DEFAULT_PORT))]
    wikigraphfalkorport: Option<u16>,
    /// The graph's name there. Each wiki needs its own.
    #[schemars(length(max = 200), extend("default" = DEFAULT_GRAPH))]
    wikigraphfalkorgraph: Option<String>,
    /// Its user.
    wikigraphfalkoruser: Option<String>,
    /// Its password.
    wikigraphfalkorpass: Option<Secret>,
}

const DEFAULT_PORT: u16 = 6379;
const DEFAULT_GRAPH: &str = "mini_a_wiki";
const DEFAULT_DEBOUNCE_MS: u64 = 5000;

pub struct GraphSettings {
    pub is_on: bool,
    pub tuning: Tuning,
    pub falkor: Option<Arc<Falkor>>,
}

impl GraphOptions {
    pub fn is_on(&self) -> bool {
        self.usewikigraph || self.wikigraphfalkorhost.is_some()
    }

    pub(crate) fn settings(&self) -> Result<GraphSettings> {
        let (user, password) = (self.wikigraphfalkoruser.as_deref(), self.wikigraphfalkorpass.as_ref());
        let is_described = self.wikigraphfalkorport.is_some()
            || self.wikigraphfalkorgraph.is_some()
            || user.is_some()
            || password.is_some();
        if is_described && self.wikigraphfalkorhost.is_none() {
            tracing::warn!("the `wikigraphfalkor...` options have no effect without `wikigraphfalkorhost`.");
        }
        if !self.is_on() && self.tuning != Tuning::default() {
            tracing::warn!(
                "without `usewikigraph`, the `wikigraph...` options have no effect but on `expandGraph`."
            );
        }
        let falkor = |host: &String| {
            let graph = self.wikigraphfalkorgraph.as_deref().unwrap_or(DEFAULT_GRAPH);
            Falkor::new(host, self.wikigraphfalkorport.unwrap_or(DEFAULT_PORT), graph, user, password)
                .map(Arc::new)
        };
        let falkor = self.wikigraphfalkorhost.as_ref().map(falkor).transpose()?;
        Ok(GraphSettings { is_on: self.is_on(), tuning: self.tuning.clone(), falkor })
    }
}

impl GraphSettings {
    pub fn name(&self) -> &'static str {
        match self.falkor {
            Some(_) => "falkordb",
            None if self.is_on => "local",
            None => "none",
        }
    }
}

/// Of a server that writes.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct BuildOptions {
    /// Have `graph_build` ask `model` for each page's concepts, unless a call says otherwise.
    #[serde(default)]
    pub(crate) wikigraphsemantic: bool,
    /// The model for that, and for distilling, merging and dreams, such as `(type: openai, model: gpt-6.1-terra)`.
    #[schemars(extend("x-env" = "OAF_MODEL"))]
    model: Option<Secret>,
    /// When a graph that has been saved is saved again after a change.
    #[serde(default)]
    wikigraphautosave: Policy,
    /// The milliseconds without a change that `debounced` waits for.
    #[schemars(range(max = 86_400_000), extend("default" = DEFAULT_DEBOUNCE_MS))]
    wikigraphsavedebouncems: Option<u64>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Policy {
    #[default]
    Always,
    Debounced,
    Off,
}

impl BuildOptions {
    pub(crate) fn check(&self, has_graph: bool) -> Result<()> {
        if self.wikigraphsavedebouncems.is_some() && self.wikigraphautosave != Policy::Debounced {
            tracing::warn!("`wikigraphsavedebouncems` has no effect without `wikigraphautosave=debounced`.");
        }
        if !has_graph && self.wikigraphautosave == Policy::Debounced {
            tracing::warn!("`wikigraphautosave` has no effect without `usewikigraph`.");
        }
        if self.wikigraphsemantic { self.model().map(drop) } else { Ok(()) }
    }

    pub(crate) fn has_model(&self) -> bool {
        self.model.is_some()
    }

    pub(crate) fn model(&self) -> Result<Definition> {
        let missing =
            || Error::option("Concepts need a model. Start the server with `model`, or with OAF_MODEL set.");
        Definition::parse(self.model.as_ref().ok_or_else(missing)?.expose(), "model")
    }

    /// `None` if changes are not saved.
    pub(crate) fn quiet_time(&self) -> Option<Duration> {
        match self.wikigraphautosave {
            Policy::Always => Some(Duration::ZERO),
            Policy::Debounced => {
                Some(Duration::from_millis(self.wikigraphsavedebouncems.unwrap_or(DEFAULT_DEBOUNCE_MS)))
            }
            Policy::Off => None,
        }
    }
}
