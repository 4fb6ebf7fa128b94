//! Folders, as `browse` and `tree` see them. A folder is whatever pages lie below a path.
//! One that holds none is only shown when it is asked for.

use common::text::quoted;
use common::{Call, Error, Result, is_default};
use schemars::JsonSchema;
use serde::Serialize;

use crate::index::{Indexed, Record};
use crate::locate::{Form, Place};
use crate::path;
use crate::wiki::{View, Wiki};

pub(super) const NO_PAGES: &str = "This folder holds no pages. `browse` lists its other files.";

#[derive(Debug, Serialize, JsonSchema)]
pub struct PageSummary {
    pub path: String,
    pub title: String,
    #[serde(flatten)]
    pub details: Option<PageDetails>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PageDetails {
    pub description: String,
    pub r#type: String,
    /// A day, from the front matter; empty if that has none.
    pub updated: String,
}

/// The page that stands for a folder.
#[derive(Debug, Serialize, JsonSchema)]
pub struct IndexPage {
    pub path: String,
    pub exists: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub updated: Option<String>,
}

impl PageSummary {
    pub(super) fn of(view: &View<'_>, page: &Record, detailed: bool) -> PageSummary {
        let details = || PageDetails {
            description: page.description.clone(),
            r#type: page.kind.clone(),
            updated: day(page),
        };
        PageSummary {
            path: view.member.address(&page.path),
            title: page.title.clone(),
            details: detailed.then(details),
        }
    }
}

fn day(page: &Record) -> String {
    let is_iso = page.updated.as_bytes().get(4) == Some(&b'-');
    if is_iso { page.updated.split(['T', ' ']).next().unwrap_or_default() } else { &page.updated }.to_owned()
}

#[derive(Clone, Copy)]
pub(super) struct Folder<'v> {
    pub view: &'v View<'v>,
    pub path: &'v str,
    /// Other wikis, which appear as folders of this one.
    pub mounts: &'v [View<'v>],
}

pub(super) enum Child<'v> {
    Folder(Folder<'v>),
    Page(&'v Indexed),
}

impl<'v> Folder<'v> {
    /// With a final `/`, except for the root.
    pub fn address(&self) -> String {
        self.view.member.address(&if self.path.is_empty() {
            String::new()
        } else {
            format!("{}/", self.path)
        })
    }

    pub fn name(&self) -> String {
        if self.is_mount() {
            format!("@{}", self.view.member.name)
        } else {
            path::file_name(self.path).to_owned()
        }
    }

    pub fn is_mount(&self) -> bool {
        self.path.is_empty() && self.view.member.id > 0
    }

    pub fn page_count(&self) -> usize {
        self.view.snapshot.below(self.path).len()
            + self.mounts.iter().map(|mount| mount.snapshot.pages.len()).sum::<usize>()
    }

    pub fn index(&self) -> IndexPage {
        let ranked = self.children().into_iter().filter_map(|child| match child {
            Child::Page(page) => Some((path::index_rank(&page.path)?, page)),
            Child::Folder(_) => None,
        });
        let page = ranked.min_by_key(|(rank, _)| *rank).map(|(_, page)| page);
        IndexPage {
            path: self
                .view
                .member
                .address(&page.map_or_else(|| path::join(self.path, "index.md"), |page| page.path.clone())),
            exists: page.is_some(),
            title: page.map(|page| page.title.clone()),
            updated: page.map(|page| day(page)).filter(|day| !day.is_empty()),
        }
    }

    pub fn parent(&self) -> Option<Folder<'v>> {
        (!self.path.is_empty()).then(|| Folder { path: path::parent(self.path), ..*self })
    }

    /// Mounts, then folders, then pages.
    pub fn children(&self) -> Vec<Child<'v>> {
        let mut children: Vec<_> =
            self.mounts.iter().map(|view| Child::Folder(Folder { view, path: "", mounts: &[] })).collect();
        let mut pages = Vec::new();
        let depth = if self.path.is_empty() { 0 } else { self.path.len() + 1 };
        let mut rest = self.view.snapshot.below(self.path);
        while let Some(page) = rest.first() {
            let taken = match page.path[depth..].find('/') {
                Some(end) => {
                    let path = &page.path[..depth + end];
                    children.push(Child::Folder(Folder { view: self.view, path, mounts: &[] }));
                    self.view.snapshot.below(path).len()
                }
                None => {
                    pages.push(Child::Page(page));
                    1
                }
            };
            rest = &rest[taken..];
        }
        children.extend(pages);
        children
    }
}

impl Wiki {
    pub(super) fn is_folder(&self, place: &Place<'_>, call: &Call) -> Result<bool> {
        if place.path.is_empty() {
            return Ok(true);
        }
        if place.form == Form::Link {
            return Ok(false);
        }
        let (views, _) = self.views(place.members.iter().copied(), call)?;
        Ok(views.iter().any(|view| {
            view.snapshot.find(&place.path).is_none() && view.snapshot.folder(&place.path).is_some()
        }))
    }

    /// Runs `work` on the folder that `path` and `selector` name, with any warnings about its wikis.
    pub(super) fn in_folder<T>(
        &self,
        path: Option<&str>,
        selector: &[String],
        call: &Call,
        work: impl FnOnce(Folder<'_>, Vec<String>) -> Result<T>,
    ) -> Result<T> {
        let place = self.place(path, selector)?;
        if place.path.is_empty() && place.members.len() > 1 {
            let (mut mounts, warnings) = self.views(place.members, call)?;
            let nothing = || View { member: &self.members[0], snapshot: Default::default() };
            let primary = if mounts[0].member.id == 0 { mounts.remove(0) } else { nothing() };
            return work(Folder { view: &primary, path: "", mounts: &mounts }, warnings);
        }
        let (views, mut warnings) = self.views([place.only_member()?], call)?;
        let view = &views[0];
        match view.snapshot.folder(&place.path) {
            Some(path) => work(Folder { view, path, mounts: &[] }, warnings),
            None if view.snapshot.find(&place.path).is_some() => Err(Error::argument(format!(
                "{} is a page. Use `read` or `open` on it.",
                quoted(&place.path)
            ))),
            None => match view.member.other_files()?.folder(&place.path) {
                Some(path) => {
                    warnings.push(NO_PAGES.to_owned());
                    work(Folder { view, path, mounts: &[] }, warnings)
                }
                None => Err(self.missing("folder", &place, selector, call)),
            },
        }
    }
}
