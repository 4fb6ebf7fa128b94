//! `graph_build`: find concepts, save the graph, and export it.

use std::path::Path;
use std::sync::Arc;

use common::{Call, Code, Error, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Editor;
use crate::graph::export::{self, Format};
use crate::graph::extraction::{Extracted, extract};
use crate::graph::file::{self, Shelf};
use crate::graph::{Graph, Stats};
use crate::index::Snapshot;
use crate::wiki::View;

const MAX_WARNINGS: usize = 10;
/// Concepts are saved after so many pages, so that a crash wastes little.
const PAGES_BETWEEN_SAVES: usize = 200;

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct GraphBuildArgs {
    /// Ask the model for the concepts of new and changed pages
    pub semantic: Option<bool>,
    /// Files to write. html is an atlas to explore
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["format", "exports"]))]
    pub export: Vec<Format>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct GraphBuildResult {
    pub ok: bool,
    /// Unless it is semantic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structural: Option<Stats>,
    /// If it is: the pages that got concepts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stats: Option<Stats>,
    /// The pages that got none. The next build tries them again.
    #[serde(skip_serializing_if = "is_default")]
    pub failed: usize,
    /// What was written.
    pub files: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
}

impl Editor {
    pub fn graph_build(&self, args: GraphBuildArgs, call: &Call) -> Result<GraphBuildResult> {
        self.prepare(call)?;
        let mut result = GraphBuildResult { ok: true, ..GraphBuildResult::default() };
        let is_semantic = args.semantic.unwrap_or(self.building.wikigraphsemantic);
        is_semantic.then(|| self.building.model()).transpose()?;
        let mut graph = match self.save_graph(Extracted::default(), call) {
            Err(error) if error.code == Code::UNREADABLE && !self.has_falkor() => {
                Shelf::open(self.graph_root()?, call)?.set_aside()?;
                result.warnings.push(format!(
                    "The saved graph was damaged, so its concepts are gone. It is kept as {}.",
                    file::DAMAGED
                ));
                self.save_graph(Extracted::default(), call)?
            }
            saved => saved?,
        };
        if is_semantic {
            graph = self.add_concepts(graph, &mut result, call)?;
        }
        let mut files = Vec::new();
        for format in args.export {
            let (text, note) = format.of(&graph)?;
            files.push((format.file_name(), text));
            result.warnings.extend(note);
        }
        if !files.is_empty() {
            let shelf = Shelf::open(self.graph_root()?, call)?;
            files.iter().try_for_each(|(name, text)| shelf.put(name, text.as_bytes()))?;
        }
        let saved = [file::NAME, export::REPORT].into_iter().filter(|_| !self.has_falkor());
        let folder = std::path::absolute(self.graph_root()?.join(file::FOLDER)).map_err(file::unwritable)?;
        result.files = saved
            .chain(files.iter().map(|(name, _)| *name))
            .map(|name| folder.join(name).display().to_string())
            .collect();
        *if is_semantic { &mut result.stats } else { &mut result.structural } = Some(graph.stats());
        Ok(result)
    }

    fn add_concepts(&self, first: Graph, result: &mut GraphBuildResult, call: &Call) -> Result<Graph> {
        let due = first
            .pages
            .iter()
            .zip(&first.concepts)
            .filter(|(page, known)| known.is_none() && !page.is_redirect);
        let (due, mut last, mut changed) = (Vec::from_iter(due.map(|(page, _)| page)), None, 0);
        for pages in due.chunks(PAGES_BETWEEN_SAVES) {
            let mut extracted = extract(self.building.model()?, pages, call);
            (changed, result.failed) =
                (changed + extracted.pages.len(), result.failed + extracted.failures.len());
            result.warnings.append(&mut extracted.failures);
            result.warnings.truncate(MAX_WARNINGS);
            let stop = extracted.stop.take();
            // Also when the call is cancelled.
            last = Some(self.save_graph(extracted, &Call::default())?);
            if let Some(error) = stop {
                let message = format!(
                    "{error} The concepts of {changed} pages are saved, and the next build goes on from there."
                );
                return Err(Error::new(error.code, message));
            }
        }
        result.changed = Some(changed);
        Ok(last.unwrap_or(first))
    }

    pub fn has_falkor(&self) -> bool {
        self.wiki.graphs.falkor.is_some()
    }

    fn graph_root(&self) -> Result<&Path> {
        self.wiki.members[0]
            .graph
            .root
            .as_deref()
            .ok_or_else(|| Error::new(Code::FORBIDDEN, "There is no main wiki."))
    }

    /// The stored concepts are read within the turn, so those of another writer are kept.
    pub(crate) fn save_graph(&self, new: Extracted, call: &Call) -> Result<Graph> {
        let main = &self.wiki.members[0];
        let current = || {
            let mut concepts = main.graph.load(main.store())?;
            concepts.0.extend(new.pages);
            Graph::build(&self.wiki, &View { member: main, snapshot: main.source.settled(call)? }, &concepts)
        };
        let graph = if let Some(falkor) = &self.wiki.graphs.falkor {
            let (mut turn, graph) = (falkor.take_turn(call)?, current()?);
            turn.sync(&graph, &main.store().identity(), call).map(|()| graph)?
        } else {
            let (shelf, graph) = (Shelf::open(self.graph_root()?, call)?, current()?);
            shelf.put(file::NAME, &graph.to_json(true)?)?;
            shelf.put(export::REPORT, export::report(&graph).as_bytes()).map(|()| graph)?
        };
        main.graph.forget();
        Ok(graph)
    }

    /// A wiki that has no saved graph gets none, and another wiki's is left alone.
    pub(crate) fn save_graph_again(&self, call: &Call) -> Result<()> {
        let main = &self.wiki.members[0];
        let is_saved = match &self.wiki.graphs.falkor {
            Some(falkor) => falkor.is_of(&main.store().identity())?,
            None => self.wiki.has_graph() && main.graph.file_in(main.store()).is_some(),
        };
        if is_saved { self.save_graph(Extracted::default(), call).map(drop) } else { Ok(()) }
    }

    /// For a bundle. Its readers can tell the rest from the pages.
    pub(crate) fn published_concepts(&self, snapshot: &Arc<Snapshot>) -> Result<Option<Vec<u8>>> {
        if !self.wiki.has_graph() {
            return Ok(None);
        }
        let main = &self.wiki.members[0];
        let graph = Graph::build(
            &self.wiki,
            &View { member: main, snapshot: snapshot.clone() },
            &main.graph.load(main.store())?,
        )?;
        graph.concepts.iter().any(Option::is_some).then(|| graph.to_json(false)).transpose()
    }
}
