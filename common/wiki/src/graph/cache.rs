//! A member's graph, made again when its pages or its stored concepts have changed.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use common::{Code, Error, Result, home};
use parking_lot::Mutex;

use super::concepts::Concepts;
use super::falkor::Falkor;
use super::{FILE, Graph, file};
use crate::backend::Origin;
use crate::index::Snapshot;
use crate::member::{Parts, Serving};
use crate::source::Source;
use crate::store::{Folder, Store};
use crate::wiki::{Role, View, Wiki};

pub struct Cache {
    /// The folder that the graph's own is in, or would be.
    pub root: Option<PathBuf>,
    /// That of a remote wiki is on this machine.
    beside: Option<Folder>,
    falkor: Option<Arc<Falkor>>,
    /// Strangers get no concepts, since a model has read text that they may not.
    has_concepts: bool,
    trusted_for: Duration,
    stored: Mutex<Option<Stored>>,
    built: Mutex<Option<Built>>,
}

struct Stored {
    checked_at: Instant,
    stamp: Option<u64>,
    concepts: Arc<Concepts>,
    failure: Option<Error>,
}

struct Built {
    snapshot: Weak<Snapshot>,
    concepts: Arc<Concepts>,
    graph: Arc<Graph>,
}

impl Cache {
    pub(crate) fn new(parts: &Parts<'_>, source: &Source, serving: Serving<'_>) -> Cache {
        let root = match &parts.origin {
            Origin::Nothing => None,
            Origin::Local(root) | Origin::Mirror(root, _) => Some(root.clone()),
            Origin::Remote(_) => {
                let base = serving.index_dir.map_or_else(|| home::folder().join("cache"), Path::to_owned);
                Some(
                    base.join("graphs")
                        .join(crate::page::revision(source.indexer().store.identity().as_bytes())),
                )
            }
        };
        let falkor = serving.graphs.falkor.clone().filter(|_| parts.id == 0);
        let is_trusted = parts.id > 0 || falkor.is_some();
        Cache {
            beside: root.clone().filter(|_| matches!(parts.origin, Origin::Remote(_))).map(Folder::new),
            has_concepts: !matches!(serving.role, Role::Screened(_)),
            trusted_for: Duration::from_millis(if is_trusted {
                serving.graphs.tuning.wikimountgraphttlms
            } else {
                0
            }),
            stored: Mutex::default(),
            built: Mutex::default(),
            root,
            falkor,
        }
    }

    /// The store that has a `graph.json`, and its stamp.
    pub fn file_in<'s>(&'s self, store: &'s dyn Store) -> Option<(&'s dyn Store, u64)> {
        let mut stores = [store].into_iter().chain(self.beside.as_ref().map(|folder| folder as &dyn Store));
        stores.find_map(|store| Some((store, store.graph_stamp()?)))
    }

    /// The concepts as they are stored now.
    pub fn load(&self, store: &dyn Store) -> Result<Concepts> {
        if let Some(concepts) = self.falkor.as_ref().map(|falkor| falkor.concepts()).transpose()?.flatten() {
            return Ok(concepts);
        }
        let unreadable = |error| Error::new(Code::UNAVAILABLE, format!("{FILE} cannot be read: {error}."));
        self.file_in(store).map_or(Ok(Concepts::default()), |(store, _)| {
            file::read(&store.graph_file().map_err(unreadable)?)
        })
    }

    pub fn forget(&self) {
        *self.stored.lock() = None;
    }

    fn concepts(&self, store: &dyn Store) -> (Arc<Concepts>, Option<Error>) {
        let mut stored = self.stored.lock();
        if self.has_concepts
            && stored.as_ref().is_none_or(|stored| stored.checked_at.elapsed() >= self.trusted_for)
        {
            let stamp = self.file_in(store).map(|(_, stamp)| stamp);
            let (concepts, failure) = match stored.take() {
                Some(known) if known.stamp == stamp && self.falkor.is_none() => {
                    (known.concepts, known.failure)
                }
                known => match self.load(store) {
                    Ok(concepts) => (Arc::new(concepts), None),
                    Err(error) => (known.map(|known| known.concepts).unwrap_or_default(), Some(error)),
                },
            };
            *stored = Some(Stored { checked_at: Instant::now(), stamp, concepts, failure });
        }
        let stored = stored.get_or_insert_with(|| Stored {
            checked_at: Instant::now(),
            stamp: None,
            concepts: Arc::default(),
            failure: None,
        });
        (stored.concepts.clone(), stored.failure.clone())
    }
}

impl Wiki {
    pub(crate) fn graph_of(&self, view: &View<'_>, warnings: &mut Vec<String>) -> Result<Arc<Graph>> {
        let (concepts, failure) = view.member.graph.concepts(view.member.store());
        warnings.extend(
            failure.map(|error| format!("The graph of `{}` may lack concepts. {error}", view.member.name)),
        );
        let mut built = view.member.graph.built.lock();
        let is_current = |built: &&Built| {
            built.snapshot.as_ptr() == Arc::as_ptr(&view.snapshot) && Arc::ptr_eq(&built.concepts, &concepts)
        };
        if let Some(built) = built.as_ref().filter(is_current) {
            return Ok(built.graph.clone());
        }
        let graph = Arc::new(Graph::build(self, view, &concepts)?);
        *built = Some(Built { snapshot: Arc::downgrade(&view.snapshot), concepts, graph: graph.clone() });
        Ok(graph)
    }
}
