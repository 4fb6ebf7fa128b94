//! `browse`: what is directly in a folder.

use common::paging::{self, Budget};
use common::{Call, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::folders::{Child, Folder, NO_PAGES};
pub use super::folders::{IndexPage, PageSummary};
use crate::wiki::Wiki;

const SUGGESTIONS: usize = 5;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct BrowseArgs {
    /// A folder; default the root
    #[serde(skip_serializing_if = "is_default")]
    pub path: Option<String>,
    /// false adds descriptions
    #[serde(skip_serializing_if = "is_default")]
    pub compact: Option<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub wiki: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub offset: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct BrowseResult {
    pub path: String,
    /// The index page of this folder, or else of the closest one above it.
    pub nearest_index: IndexPage,
    #[serde(flatten)]
    pub contents: Contents,
    /// Only in a folder that holds no pages. Folders end in `/`.
    #[serde(skip_serializing_if = "is_default")]
    pub other_files: Vec<String>,
    pub suggested_next_reads: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<BrowseArgs>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Contents {
    pub child_sections: Vec<Section>,
    pub direct_pages: Vec<PageSummary>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Section {
    pub path: String,
    pub name: String,
    pub index: IndexPage,
    pub page_count: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub mount: bool,
}

impl Wiki {
    pub fn browse(&self, args: BrowseArgs, call: &Call) -> Result<BrowseResult> {
        self.in_folder(args.path.as_deref(), &args.wiki, call, |folder, mut warnings| {
            let mut other_files = Vec::new();
            let (contents, next) = if folder.page_count() == 0 && !folder.path.is_empty() {
                warnings.retain(|warning| warning != NO_PAGES);
                let member = folder.view.member;
                let files = member.other_files()?.directly_in(folder.path);
                let part = paging::slice(&files, args.offset, usize::MAX, Budget::default(), |file| {
                    member.address(file)
                })?;
                other_files = part.items;
                (Contents::default(), part.next)
            } else {
                folder.contents(args.offset, args.compact == Some(false))?
            };
            let mut indexes =
                std::iter::successors(Some(folder), Folder::parent).map(|folder| folder.index());
            let nearest_index = indexes.find(|index| index.exists).unwrap_or_else(|| folder.index());

            let indexes = [&nearest_index]
                .into_iter()
                .chain(contents.child_sections.iter().map(|section| &section.index));
            let pages = contents
                .direct_pages
                .iter()
                .map(|page| &page.path)
                .filter(|path| **path != nearest_index.path);
            let suggested = indexes.filter(|index| index.exists).map(|index| &index.path).chain(pages);
            Ok(BrowseResult {
                path: folder.address(),
                suggested_next_reads: suggested.take(SUGGESTIONS).cloned().collect(),
                nearest_index,
                contents,
                other_files,
                warnings,
                truncated: next.is_some(),
                next: next.map(|offset| BrowseArgs { offset, ..args.clone() }),
            })
        })
    }
}

impl Folder<'_> {
    /// The children from `offset` on, as far as they fit, and the offset of the rest.
    pub(super) fn contents(&self, offset: usize, detailed: bool) -> Result<(Contents, Option<usize>)> {
        let part =
            paging::slice(&self.children(), offset, usize::MAX, Budget::default(), |child| match child {
                Child::Page(page) => (None, Some(PageSummary::of(self.view, page, detailed))),
                Child::Folder(folder) => {
                    let (path, name, index) = (folder.address(), folder.name(), folder.index());
                    (
                        Some(Section {
                            path,
                            name,
                            index,
                            page_count: folder.page_count(),
                            mount: folder.is_mount(),
                        }),
                        None,
                    )
                }
            })?;
        let mut contents = Contents::default();
        for (section, page) in part.items {
            contents.child_sections.extend(section);
            contents.direct_pages.extend(page);
        }
        Ok((contents, part.next))
    }
}
