//! `context`: the overview that a client starts with.

use common::paging::{self, Budget};
use common::text::clip;
use common::{Call, Result, is_default};
use meaning::Coverage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::folders::{Child, Folder};
use super::search::Backend;
use crate::backend::Kind;
use crate::index::LOG_PAGE;
use crate::options::ReadPolicy;
use crate::wiki::{BRIEFLY, View, Wiki};

const SECTIONS: usize = 10;
const RECENT: usize = 5;
const WARNINGS: usize = 20;
const WARNINGS_BYTES: usize = 4000;
/// Shared between the mounts' descriptions.
const DESCRIPTIONS_BYTES: usize = 5000;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ContextArgs {
    /// For more warnings
    #[serde(default)]
    pub offset: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ContextResult {
    /// In the main wiki.
    pub pages: usize,
    /// Its largest top folders.
    pub sections: Vec<String>,
    pub mounts: Vec<MountSummary>,
    /// The last entries of `log.md`, newest first.
    pub recent: Vec<String>,
    pub access: Access,
    /// Of the main wiki, unless it is `fs`.
    #[serde(skip_serializing_if = "is_default")]
    pub backend: Kind,
    /// The root has `AGENTS.md` and `log.md`.
    #[serde(skip_serializing_if = "is_default")]
    pub managed: bool,
    pub retrieval: Retrieval,
    /// With the option `embedding`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub embedding: Option<Coverage>,
    pub hint: &'static str,
    /// Files that are skipped or only partly understood.
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<ContextArgs>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Access {
    #[serde(rename = "ro")]
    ReadOnly,
    #[serde(rename = "rw")]
    ReadWrite,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct MountSummary {
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub label: Option<String>,
    pub pages: usize,
    pub description: String,
    #[serde(skip_serializing_if = "is_default")]
    pub backend: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub analysis: Option<Analysis>,
}

/// Of a wiki that is served from a bundle.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Analysis {
    pub policy: ReadPolicy,
    pub generation: String,
    pub language: &'static str,
    pub passage_chars: usize,
    /// Those of the two in which the bundle overrules this server's options.
    pub differing_fields: Vec<&'static str>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Retrieval {
    pub search: Backend,
    /// `none`, `local` or `falkordb`.
    pub graph: &'static str,
    /// The searchable pages, those of mounts included.
    pub entries: usize,
    pub language: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub analysis: Option<Analysis>,
}

impl Wiki {
    pub fn context(&self, args: ContextArgs, call: &Call) -> Result<ContextResult> {
        let (views, mut warnings) = self.views(&self.members, call)?;
        views.iter().for_each(|view| add_warnings(view, &mut warnings));
        let indexes: Vec<_> = views
            .iter()
            .filter(|view| view.snapshot.searchable_pages > 0)
            .flat_map(|view| &view.member.vectors)
            .collect();
        indexes.iter().for_each(|index| index.wake());
        indexes.iter().try_for_each(|index| index.catch_up(BRIEFLY, call))?;
        let warnings =
            paging::slice(&warnings, args.offset, WARNINGS, Budget::of(WARNINGS_BYTES), String::clone)?;
        let view_of = |id| views.iter().find(|view| view.member.id == id);
        let pages = |id| view_of(id).map_or(0, |view| view.snapshot.pages.len());
        let mounts = self.members[1..].iter().map(|mount| MountSummary {
            name: mount.name.clone(),
            label: mount.label.clone(),
            pages: pages(mount.id),
            description: clip(&mount.description, DESCRIPTIONS_BYTES / self.members.len()).into_owned(),
            backend: mount.kind(),
            analysis: view_of(mount.id).and_then(analysis),
        });
        Ok(ContextResult {
            pages: pages(0),
            sections: view_of(0).map(sections).unwrap_or_default(),
            mounts: mounts.collect(),
            recent: view_of(0).map(recent).transpose()?.unwrap_or_default(),
            access: Access::ReadOnly,
            backend: self.members[0].kind(),
            managed: view_of(0).is_some_and(|view| view.snapshot.managed),
            retrieval: Retrieval {
                search: if self.members[0].cluster.is_some() { Backend::Native } else { Backend::Tantivy },
                graph: self.graphs.name(),
                entries: views.iter().map(|view| view.snapshot.searchable_pages).sum(),
                language: view_of(0)
                    .map_or(self.lexical.analyzer, |view| view.snapshot.settings.analyzer)
                    .language(),
                analysis: view_of(0).and_then(analysis),
            },
            embedding: self.meaning.coverage(indexes),
            hint: "Use retrieve to answer a question, or search and then read a hit's lines.",
            warnings: warnings.items,
            truncated: warnings.next.is_some(),
            next: warnings.next.map(|offset| ContextArgs { offset }),
        })
    }
}

fn analysis(View { member, snapshot }: &View<'_>) -> Option<Analysis> {
    Some(Analysis {
        generation: snapshot.generation.clone()?,
        policy: member.read_policy,
        language: snapshot.settings.analyzer.language(),
        passage_chars: snapshot.settings.passage_bytes,
        differing_fields: member.source.indexer().configured.differences(snapshot.settings),
    })
}

pub(crate) fn add_warnings(view: &View<'_>, warnings: &mut Vec<String>) {
    let keep_failure = view.member.source.indexer().keep_failure.lock().clone();
    warnings.extend(
        keep_failure.map(|_| {
            "wikiindexdir cannot be written, so the index is in memory. The log says why.".to_owned()
        }),
    );
    let flawed = view.snapshot.pages.iter().filter_map(|page| Some((&page.path, page.warning.as_ref()?)));
    let all = view.snapshot.skipped.iter().chain(flawed);
    warnings.extend(all.map(|(path, problem)| format!("{} {problem}", view.member.address(path))));
}

fn sections(view: &View<'_>) -> Vec<String> {
    let children = Folder { view, path: "", mounts: &[] }.children();
    let mut folders: Vec<_> = children
        .iter()
        .filter_map(|child| if let Child::Folder(folder) = child { Some(folder) } else { None })
        .collect();
    folders.sort_by_key(|folder| std::cmp::Reverse(folder.page_count()));
    let mut largest: Vec<_> = folders.iter().take(SECTIONS).map(|folder| folder.address()).collect();
    largest.sort();
    largest
}

fn recent(view: &View<'_>) -> Result<Vec<String>> {
    let Some(log) = view.snapshot.find(LOG_PAGE) else { return Ok(Vec::new()) };
    let text = log.stored()?.text;
    let entries =
        text.lines().rev().filter_map(|line| line.strip_prefix("## ")).filter(|entry| entry.starts_with('['));
    Ok(entries.take(RECENT).map(|entry| clip(entry.trim_end(), 300).into_owned()).collect())
}
