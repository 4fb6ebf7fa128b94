//! The main wiki or a mount: its store, its index, and how clients address it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use common::{Call, Error, Result};
use meaning::{Index, Meaning};

use crate::backend::{Kind, Origin};
use crate::bundle::{Demands, Supply};
use crate::citation::{Cited, Template};
use crate::graph::{self, GraphSettings};
use crate::index::{Indexer, Settings, Snapshot};
use crate::options::{MountOptions, ReadPolicy, RetrievalOptions};
use crate::search::Cluster;
use crate::source::{Patience, Source};
use crate::store::{self, Bundled, Mirrored, Objects, Store};
use crate::vectors;
use crate::wiki::{PRIMARY, Role};

pub(crate) struct Member {
    /// Its place in `Wiki::members`.
    pub id: usize,
    pub name: String,
    /// Put before its paths: `@name/`, or nothing.
    pub prefix: String,
    pub label: Option<String>,
    pub description: String,
    pub origin: Origin,
    pub read_policy: ReadPolicy,
    pub source: Source,
    /// If its searches run there.
    pub cluster: Option<Cluster>,
    /// With `embedding`, unless it has no text at hand.
    pub vectors: Option<Index>,
    pub graph: graph::Cache,
    template: Option<Template>,
}

/// A member at one moment.
pub(crate) struct View<'w> {
    pub member: &'w Member,
    pub snapshot: Arc<Snapshot>,
}

/// What one member is made from.
pub(crate) struct Parts<'o> {
    pub id: usize,
    pub mount: Option<&'o MountOptions>,
    pub origin: Origin,
    /// For messages.
    pub root_option: String,
    pub template: Option<Template>,
    pub retrieval: RetrievalOptions,
    pub settings: Settings,
    pub shadowed: Vec<String>,
}

/// What all members have in common.
#[derive(Clone, Copy)]
pub(crate) struct Serving<'o> {
    pub role: Role<'o>,
    pub long_lived: bool,
    pub watches: bool,
    pub index_dir: Option<&'o Path>,
    pub meaning: &'o Meaning,
    pub graphs: &'o GraphSettings,
}

impl Member {
    pub fn open(parts: Parts<'_>, serving: Serving<'_>) -> Result<Member> {
        let prefix = parts.mount.map(|mount| format!("@{}/", mount.name)).unwrap_or_default();
        let mut store = open_store(&parts, serving)?;
        let cluster = match &parts.origin {
            Origin::Remote(distant) if distant.searches_natively => Some(Cluster::new(distant.pages.clone())),
            _ => None,
        };
        if let Role::Screened(screen) = serving.role {
            if cluster.is_some() {
                return Err(Error::option(
                    "`wikiessearch=native` is refused here: the cluster would search withheld text too.",
                ));
            }
            store = screen.around(store, &prefix, parts.origin.local_folder());
        }
        let settings = Settings { is_catalogue: cluster.is_some(), ..parts.settings };
        let indexer = Indexer::new(store, settings, serving.index_dir, parts.shadowed.clone());
        let source =
            Source::new(indexer, serving.watches, Duration::from_millis(parts.retrieval.deadline_ms()));
        if cluster.is_some() && serving.meaning.embeds() {
            tracing::warn!(
                "`embedding` has no effect on a wiki with `wikiessearch=native`, which has no text here."
            );
        }
        Ok(Member {
            vectors: vectors::follow(&source, serving.meaning, serving.long_lived),
            graph: graph::Cache::new(&parts, &source, serving),
            id: parts.id,
            name: parts.mount.map_or(PRIMARY, |mount| &mount.name).to_owned(),
            prefix,
            label: parts.mount.and_then(|mount| mount.label.clone()),
            description: parts.mount.and_then(|mount| mount.description.clone()).unwrap_or_default(),
            origin: parts.origin,
            read_policy: parts.retrieval.read_policy.unwrap_or_default(),
            source,
            cluster,
            template: parts.template,
        })
    }

    /// Starts whatever it needs to answer a search.
    pub fn warm_up(&self) {
        match &self.cluster {
            Some(cluster) => cluster.probe(),
            None => self.source.wake(),
        }
    }

    /// Whether it can answer, once that is known. One that cannot tries again, since it gets no calls meanwhile.
    pub fn readiness(&self) -> Option<bool> {
        if let Some(cluster) = &self.cluster {
            cluster.probe();
            return cluster.is_reached();
        }
        let readiness = self.source.is_built().then(|| self.source.is_readable());
        if readiness == Some(false) {
            self.source.nudge();
        }
        readiness
    }

    pub fn store(&self) -> &dyn Store {
        &*self.source.indexer().store
    }

    pub fn kind(&self) -> Kind {
        match &self.origin {
            Origin::Nothing | Origin::Local(_) => Kind::Fs,
            Origin::Mirror(_, distant) | Origin::Remote(distant) => distant.kind,
        }
    }

    pub fn view(&self, call: &Call) -> Result<View<'_>> {
        Ok(View { member: self, snapshot: self.source.current(Patience::Alone, call)?.snapshot })
    }

    /// `path` as clients see it.
    pub fn address(&self, path: &str) -> String {
        format!("{}{path}", self.prefix)
    }

    pub fn mount_name(&self) -> Option<String> {
        (self.id > 0).then(|| self.name.clone())
    }

    pub fn url(&self, cited: Cited<'_>) -> Option<String> {
        self.template.as_ref().map(|template| template.render(&self.name, cited))
    }
}

fn open_store(parts: &Parts<'_>, serving: Serving<'_>) -> Result<Arc<dyn Store>> {
    let unopened = |root: &Path, error| {
        let place = std::path::absolute(root).unwrap_or_else(|_| root.to_owned());
        Error::option(format!("`{}` cannot be opened at {}: {error}.", parts.root_option, place.display()))
    };
    let local = |root| store::open_local(root).map_err(|error| unopened(root, error));
    Ok(match &parts.origin {
        Origin::Nothing => Arc::new(store::Empty),
        Origin::Local(root) => local(root)?.into(),
        Origin::Mirror(root, distant) => {
            std::fs::create_dir_all(root).map_err(|error| unopened(root, error))?;
            Arc::new(Mirrored::new(root.clone(), local(root)?, Objects::new(distant.clone())))
        }
        Origin::Remote(distant) => {
            let pages = Objects::new(distant.clone());
            // A writer must see the pages as they are.
            let writes = parts.id == 0 && matches!(serving.role, Role::Writer) && distant.history.is_some();
            let Some(place) = distant.bundle.clone().filter(|_| !writes) else { return Ok(Arc::new(pages)) };
            let is_strict = parts.retrieval.read_policy == Some(ReadPolicy::Strict);
            let demands =
                Demands { limits: parts.retrieval.limits(), strictly: is_strict.then_some(parts.settings) };
            let supply = Supply::new(place, demands, serving.index_dir, &distant.identity);
            Bundled::start(pages, supply, distant.refresh.filter(|_| serving.long_lived))
        }
    })
}
