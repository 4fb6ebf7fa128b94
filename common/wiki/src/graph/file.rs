//! `graph.json`, in the original's layout, and the other files of its folder.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use common::confined::Root;
use common::{Code, Error, Result, durable};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::concepts::{Concepts, End, StoredEdge};
use super::{Edge, Graph, Kind, Node, Provenance};
use crate::dates;

pub const FOLDER: &str = ".mini-a-wiki-graph";
pub const NAME: &str = "graph.json";
pub const DAMAGED: &str = "graph.json.damaged";
pub const FILE: &str = ".mini-a-wiki-graph/graph.json";
pub const MAX_FILE_BYTES: u64 = 1 << 30;
const VERSION: u64 = 2;
pub const NEWER: Code = Code("newer-format");

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Layout {
    version: u64,
    #[serde(skip_deserializing)]
    created_at: String,
    nodes: BTreeMap<String, StoredNode>,
    edges: Vec<EdgeRow>,
    summaries: Summaries,
    #[serde(skip_deserializing)]
    communities: Vec<Community>,
    // Only the original uses these two.
    #[serde(skip_deserializing)]
    semantic_cache: BTreeMap<String, ()>,
    #[serde(skip_deserializing)]
    surprise: Vec<()>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredNode {
    #[serde(skip_deserializing)]
    id: String,
    #[serde(skip_deserializing)]
    r#type: &'static str,
    props: Props,
}

#[derive(Serialize, Deserialize)]
struct EdgeRow {
    from: String,
    to: String,
    r#type: Option<String>,
    provenance: Option<Provenance>,
    #[serde(default)]
    props: Props,
}

/// Of a node or an edge. Other programs write any JSON here.
pub type Props = serde_json::Map<String, Value>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Summaries {
    pages: BTreeMap<String, Summary>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Summary {
    #[serde(skip_deserializing)]
    digest: String,
    hash: Option<String>,
    summary: Option<String>,
}

#[derive(Serialize)]
struct Community {
    id: usize,
    label: String,
    members: Vec<String>,
    /// Its share of the pages.
    coverage: f64,
}

pub fn read(bytes: &[u8]) -> Result<Concepts> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let text = common::decode::normalized(bytes).text;
    let layout = match serde_json::from_str::<Layout>(&text) {
        Ok(layout) if layout.version <= VERSION => layout,
        Err(error) if !serde_json::from_str(&text).is_ok_and(|Versioned { version }| version > VERSION) => {
            let message = format!(
                "{FILE} is damaged ({}). `graph_build` replaces it.",
                common::text::clip(&error.to_string(), 200)
            );
            return Err(Error::new(Code::UNREADABLE, message));
        }
        _ => {
            return Err(Error::new(
                NEWER,
                format!("{FILE} has a newer format, and is left as it is. Upgrade mini-a."),
            ));
        }
    };
    let mut concepts = Concepts::default();
    for (page, Summary { hash, summary, .. }) in &layout.summaries.pages {
        concepts.describe(page, hash.as_deref().unwrap_or_default(), summary.as_deref().unwrap_or_default());
    }
    let name = |id: &String| layout.nodes.get(id)?.props.get("name")?.as_str();
    for edge in &layout.edges {
        concepts.add(StoredEdge {
            ends: [&edge.from, &edge.to]
                .map(|id| End::of(id, id.starts_with("concept:").then(|| name(id)).flatten())),
            relation: edge.r#type.as_deref().unwrap_or_default(),
            provenance: edge.provenance.unwrap_or(Provenance::Inferred),
            page: edge.props.get("page").and_then(Value::as_str),
            confidence: edge.props.get("confidence").and_then(Value::as_f64),
        });
    }
    Ok(concepts)
}

impl Graph {
    pub fn node_props(&self, node: Node) -> Props {
        let named = |key: &str, text: &str| (key.to_owned(), Value::from(text));
        let Some(page) = self.page(node) else {
            return Props::from_iter([named(
                if self.kind(node) == Kind::Alias { "value" } else { "name" },
                self.label(node),
            )]);
        };
        let hash = self.concepts[node as usize].as_ref().map(|concepts| named("hash", &concepts.hash));
        [named("path", &page.path), named("title", &page.title), named("updated", &page.updated)]
            .into_iter()
            .chain(hash)
            .collect()
    }

    pub fn edge_props(&self, edge: &Edge) -> Props {
        let Some((page, fact)) = self.fact(edge) else { return Props::new() };
        let confidence = fact.confidence.map(|confidence| ("confidence".to_owned(), confidence.into()));
        [("page".to_owned(), page.path.as_str().into())].into_iter().chain(confidence).collect()
    }

    /// Without `has_structure`, it holds only what cannot be told from the pages.
    pub fn to_json(&self, has_structure: bool) -> Result<Vec<u8>> {
        let ids: Vec<_> = self.nodes().map(|node| self.id(node, "")).collect();
        let id = |node: Node| ids[node as usize].clone();
        let node = |node| {
            (
                id(node),
                StoredNode { id: id(node), r#type: self.kind(node).name(), props: self.node_props(node) },
            )
        };
        let row = |edge: &Edge| {
            let (relation, provenance) = self.describe(edge);
            EdgeRow {
                from: id(edge.from),
                to: id(edge.to),
                r#type: Some(relation.to_owned()),
                provenance: Some(provenance),
                props: self.edge_props(edge),
            }
        };
        let summaries = self.pages.iter().zip(&self.concepts).filter_map(|(page, concepts)| {
            let (hash, summary) =
                concepts.as_ref().map(|own| (own.hash.clone(), own.summary.clone())).unzip();
            hash.is_some()
                .then(|| (page.path.clone(), Summary { digest: page.description.clone(), hash, summary }))
        });
        let community = |(number, members): (usize, &Vec<Node>)| Community {
            id: number,
            label: self.label(members[0]).to_owned(),
            coverage: self.pages_among(members).count() as f64 / self.pages.len() as f64,
            members: members.iter().copied().map(id).collect(),
        };
        let is_kept = |node: Node| has_structure || self.kind(node) == Kind::Concept;
        let layout = Layout {
            version: VERSION,
            created_at: dates::stamp(jiff::Timestamp::now()),
            nodes: self.nodes().filter(|node| is_kept(*node)).map(node).collect(),
            edges: self.edges.iter().filter(|edge| is_kept(edge.to)).map(row).collect(),
            summaries: Summaries { pages: summaries.collect() },
            communities: if has_structure {
                self.communities().iter().enumerate().map(community).collect()
            } else {
                Vec::new()
            },
            ..Layout::default()
        };
        serde_json::to_vec(&layout).map_err(Error::internal)
    }
}

/// The graph's folder, which one process writes at a time. No link in it leads a write elsewhere.
pub struct Shelf {
    dir: cap_std::fs::Dir,
    folder: std::path::PathBuf,
    _turn: std::fs::File,
}

pub fn unwritable(error: io::Error) -> Error {
    Error::new(Code::UNAVAILABLE, format!("{FOLDER} cannot be written: {error}."))
}

impl Shelf {
    pub fn open(root: &Path, call: &common::Call) -> Result<Shelf> {
        let open = || {
            std::fs::create_dir_all(root)?;
            let root = Root::open(root)?;
            root.dir().create_dir_all(FOLDER)?;
            if root.dir().symlink_metadata(FOLDER)?.is_symlink() {
                return Err(io::Error::other("it is a link"));
            }
            let dir = root.dir().open_dir(FOLDER)?;
            let lock = dir.open_with(".lock", cap_std::fs::OpenOptions::new().write(true).create(true))?;
            Ok((dir, root.path().join(FOLDER), lock.into_std()))
        };
        let (dir, folder, lock) = open().map_err(unwritable)?;
        Ok(Shelf { dir, folder, _turn: common::lock::acquire(lock, call)? })
    }

    pub fn set_aside(&self) -> Result<()> {
        self.dir.rename(NAME, &self.dir, DAMAGED).map_err(unwritable)
    }

    pub fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        const DRAFT: &str = ".draft";
        let _exit = common::exit::postpone();
        let target = durable::Target {
            dir: &self.dir,
            path: name.as_ref(),
            real: &self.folder.join(name),
            draft: DRAFT.as_ref(),
            access: durable::Access::Usual,
        };
        target.replace(bytes, || true).map(drop).map_err(unwritable)
    }
}
