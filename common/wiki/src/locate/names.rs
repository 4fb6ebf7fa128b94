//! Finding a page by its name, an alias or a `[[link]]`.

use common::text::quoted;
use common::{Call, Code, Error, Result};

use super::{Place, REFERENCE};
use crate::index::Snapshot;
use crate::links::{Atlas, PageList, pages_named};
use crate::page::Link;
use crate::store::icloud;
use crate::wiki::{View, Wiki};
use crate::{path, sections};

const CANDIDATES_SHOWN: usize = 10;

/// How a `path` argument is written.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Path,
    /// A text with no folder in it. If nothing is at that path, it is a name.
    PathOrName,
    /// `[[Name]]`, which never means a folder.
    Link,
}

/// The link, if `typed` is `[[target#anchor|label]]`, with or without a `!` before it.
pub(super) fn wikilink(typed: &str) -> Result<Option<Link>> {
    let link = typed.trim();
    let link = link.strip_prefix('!').unwrap_or(link);
    let Some(inside) = link.strip_prefix("[[").and_then(|rest| rest.strip_suffix("]]")) else {
        return Ok(None);
    };
    match Link::wiki(inside) {
        Some(link) if !link.place().is_empty() && !link.place().contains("]]") => Ok(Some(link)),
        _ => Err(Error::argument(format!("{} does not name one page.", quoted(typed)))),
    }
}

impl Form {
    /// `path` is what `typed` comes to within its wiki.
    pub(super) fn of(typed: &str, link: Option<&Link>, path: &str) -> Form {
        let is_from_root = |text: &str| text.starts_with(['/', '\\']) || text.starts_with("./");
        if let Some(link) = link {
            return if is_from_root(link.place()) || path.is_empty() { Form::Path } else { Form::Link };
        }
        let name = path.split('#').next().unwrap_or_default();
        // The `ref` of a page that is gone must not lead to another.
        let is_reference = typed.starts_with(REFERENCE) && path::is_page(name);
        // Any folder may have an index or rules, so such a name alone says nothing.
        let is_generic = path::index_rank(name).is_some() || sections::is_protected(name);
        let has_folder = name.contains('/') || typed.ends_with(['/', '\\']) || is_from_root(typed);
        if name.is_empty() || has_folder || is_reference || is_generic {
            Form::Path
        } else {
            Form::PathOrName
        }
    }
}

impl Snapshot {
    /// The pages that are there but are not served, such as those that iCloud has offloaded.
    pub(crate) fn skipped_pages(&self) -> impl Iterator<Item = &str> {
        self.skipped
            .keys()
            .map(String::as_str)
            .filter(|page| path::is_page(page) && self.find(page).is_none())
    }

    pub(crate) fn skipped_atlas(&self) -> PageList<'_> {
        PageList::of(self.skipped_pages().map(|page| (page, None)))
    }
}

impl View<'_> {
    /// The paths of all the pages that `name` may mean, skipped ones too.
    pub(crate) fn pages_named(&self, name: &str) -> Vec<String> {
        fn paths(atlas: &impl Atlas, name: &str, is_obsidian: bool) -> Vec<String> {
            pages_named(atlas, name, is_obsidian).into_iter().map(|at| atlas.path(at).to_owned()).collect()
        }
        let snapshot = &*self.snapshot;
        let is_obsidian = self.member.store().is_obsidian_vault();
        if snapshot.skipped_pages().next().is_none() {
            return paths(snapshot, name, is_obsidian);
        }
        let served = snapshot.pages.iter().map(|page| (page.path.as_str(), Some(&**page)));
        let all = PageList::of(served.chain(snapshot.skipped_pages().map(|page| (page, None))));
        paths(&all, name, is_obsidian)
    }

    /// The path of the one page that `name` means. A name that several pages have is an error.
    pub(crate) fn page_named(&self, name: &str) -> Result<Option<String>> {
        let mut pages = self.pages_named(name);
        if pages.len() > 1 {
            return Err(ambiguous(name, pages.iter().map(|page| self.member.address(page)).collect()));
        }
        let Some(page) = pages.pop() else { return Ok(None) };
        if self.snapshot.find(&page).is_none() {
            self.check_not_skipped(&page)?;
        }
        Ok(Some(page))
    }

    /// Says why, if something is at `path` that is not served.
    pub(super) fn check_not_skipped(&self, path: &str) -> Result<()> {
        let address = self.member.address(path);
        match self.snapshot.skipped.get(path) {
            None => Ok(()),
            Some(why) if why == icloud::OFFLOADED => Err(icloud::refusal(&address)),
            Some(why) => Err(Error::new(Code::FORBIDDEN, format!("{} {why}.", quoted(&address)))),
        }
    }
}

impl Wiki {
    /// [`Wiki::place`] for a `path` that narrows a search: a page's name or link becomes that page's path.
    pub(crate) fn filter_place(
        &self,
        typed: Option<&str>,
        selector: &[String],
        call: &Call,
    ) -> Result<Place<'_>> {
        let place = self.place(typed, selector)?;
        let is_link = place.form == Form::Link;
        // A search in a cluster does not list the wiki, and a folder's name must not make it.
        let is_in_cluster = place.members.iter().any(|member| member.cluster.is_some());
        if place.form == Form::Path || (is_in_cluster && !is_link) {
            return Ok(place);
        }
        let (views, _) = self.views(place.members.iter().copied(), call)?;
        if !is_link && views.iter().any(|view| view.snapshot.folder(&place.path).is_some()) {
            return Ok(place);
        }
        let mut named = Vec::new();
        for view in &views {
            named.extend(view.pages_named(&place.path).into_iter().map(|page| (view.member, page)));
        }
        let is_prefix = views.iter().any(|view| !view.snapshot.filtered(&place.path).is_empty());
        match &named[..] {
            [] if is_link => Err(self.missing("page", &place, selector, call)),
            [] => Ok(place),
            [(member, page)] => {
                Ok(Place { members: vec![*member], path: page.clone(), form: Form::Path, anchor: None })
            }
            _ if is_prefix && !is_link => Ok(place),
            _ => {
                Err(ambiguous(&place.path, named.iter().map(|(member, page)| member.address(page)).collect()))
            }
        }
    }
}

pub(crate) fn ambiguous(name: &str, mut candidates: Vec<String>) -> Error {
    let count = candidates.len();
    candidates.truncate(CANDIDATES_SHOWN);
    let shown: Vec<_> = candidates.iter().map(|path| quoted(path)).collect();
    let more = if count > shown.len() { " and others" } else { "" };
    let message =
        format!("{} names {count} pages: {}{more}. Give the path of one.", quoted(name), shown.join(", "));
    Error::new(Code::AMBIGUOUS, message).with("candidates", candidates)
}
