//! `tree`: folders and pages, nested.

use common::paging::{Budget, check_offset};
use common::{Call, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::browse::Contents;
use super::folders::{Child, Folder, IndexPage, PageSummary};
use crate::wiki::Wiki;

const DEFAULT_DEPTH: usize = 3;
const MAX_DEPTH: usize = 16;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct TreeArgs {
    /// A folder; default the root
    #[serde(skip_serializing_if = "is_default")]
    pub path: Option<String>,
    /// Levels to nest
    #[serde(skip_serializing_if = "is_default")]
    pub depth: Option<usize>,
    /// One level; the default without depth
    #[serde(skip_serializing_if = "is_default")]
    pub compact: Option<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub wiki: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub offset: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct TreeResult {
    #[serde(flatten)]
    pub shape: Shape,
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<TreeArgs>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Shape {
    Compact {
        path: String,
        index: IndexPage,
        page_count: usize,
        #[serde(flatten)]
        contents: Contents,
    },
    Nested {
        #[serde(flatten)]
        root: Node,
        prefix: String,
        depth: usize,
    },
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Node {
    pub path: String,
    pub name: String,
    pub index: IndexPage,
    pub page_count: usize,
    pub direct_page_count: usize,
    pub child_section_count: usize,
    pub pages: Vec<PageSummary>,
    /// Nodes like this one.
    #[schemars(with = "Vec<Map<String, Value>>")]
    pub sections: Vec<Node>,
}

impl Wiki {
    pub fn tree(&self, args: TreeArgs, call: &Call) -> Result<TreeResult> {
        self.in_folder(args.path.as_deref(), &args.wiki, call, |folder, mut warnings| {
            if args.compact == Some(true) && args.depth > Some(1) {
                warnings.push("`compact` shows one level, whatever `depth` says.".to_owned());
            }
            let (shape, next) = if args.compact.unwrap_or(args.depth.is_none()) {
                let (contents, next) = folder.contents(args.offset, false)?;
                (
                    Shape::Compact {
                        path: folder.address(),
                        index: folder.index(),
                        page_count: folder.page_count(),
                        contents,
                    },
                    next,
                )
            } else {
                let depth = args.depth.unwrap_or(DEFAULT_DEPTH).min(MAX_DEPTH);
                let mut walk =
                    Walk { offset: args.offset, position: 0, budget: Budget::default(), is_full: false };
                let children = folder.children();
                let mut root = bare_node(folder, &children);
                walk.fill(&mut root, folder, children, depth);
                check_offset(args.offset, walk.position)?;
                (
                    Shape::Nested { root, prefix: folder.address(), depth },
                    walk.is_full.then_some(walk.position),
                )
            };
            Ok(TreeResult {
                shape,
                warnings,
                truncated: next.is_some(),
                next: next.map(|offset| TreeArgs { offset, ..args.clone() }),
            })
        })
    }
}

/// Goes through the tree in one fixed order, and keeps the items from `offset` on while they fit. A later reply
/// repeats only the folders that are needed to hold its items.
struct Walk {
    offset: usize,
    position: usize,
    budget: Budget,
    is_full: bool,
}

impl Walk {
    /// `depth` is how many more levels of folders are shown.
    fn fill(&mut self, node: &mut Node, folder: Folder<'_>, children: Vec<Child<'_>>, depth: usize) {
        for child in children {
            match child {
                _ if self.is_full => return,
                Child::Page(page) => {
                    let page = PageSummary::of(folder.view, page, false);
                    node.pages.extend(self.takes(&page).then_some(page));
                }
                Child::Folder(_) if depth == 0 => {}
                Child::Folder(inner) => {
                    let children = inner.children();
                    let mut section = bare_node(inner, &children);
                    let is_new = self.takes(&section);
                    self.fill(&mut section, inner, children, depth - 1);
                    if is_new || !section.pages.is_empty() || !section.sections.is_empty() {
                        node.sections.push(section);
                    }
                }
            }
        }
    }

    fn takes(&mut self, item: &impl Serialize) -> bool {
        let is_due = self.position >= self.offset;
        self.is_full = is_due && !self.budget.admit(item);
        self.position += usize::from(!self.is_full);
        is_due && !self.is_full
    }
}

fn bare_node(folder: Folder<'_>, children: &[Child<'_>]) -> Node {
    let direct_page_count = children.iter().filter(|child| matches!(child, Child::Page(_))).count();
    Node {
        path: folder.address(),
        name: folder.name(),
        index: folder.index(),
        page_count: folder.page_count(),
        direct_page_count,
        child_section_count: children.len() - direct_page_count,
        pages: Vec::new(),
        sections: Vec::new(),
    }
}
