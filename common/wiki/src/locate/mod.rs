//! From the `path` and `wiki` arguments to a page, a folder or a set of pages.

mod missing;
mod names;

use common::confined::RelativePath;
use common::text::{nearest, quoted};
use common::{Call, Code, Error, Result};
pub(crate) use names::{Form, ambiguous};
use percent_encoding::percent_decode_str;

use crate::index::{Indexed, Snapshot};
use crate::links::Atlas;
use crate::page::{LinkKind, MAX_PAGE_BYTES, Page};
use crate::path::{self, comparable};
use crate::store::{Entry, own_error};
use crate::wiki::{Member, Wiki};

/// A page's `ref` is this and its path.
pub const REFERENCE: &str = "wiki:";

pub fn reference(address: &str) -> String {
    format!("{REFERENCE}{address}")
}

/// A path, and the members in which to look for it.
pub(crate) struct Place<'w> {
    pub members: Vec<&'w Member>,
    pub path: String,
    pub form: Form,
    /// With its `#`, if a `[[link]]` had one.
    pub anchor: Option<String>,
}

/// A page, read from its store just now.
pub(crate) struct Found<'w> {
    pub member: &'w Member,
    pub path: String,
    pub entry: Entry,
    pub page: Page,
    /// The part after `#`, if the path came with one.
    pub anchor: Option<String>,
}

impl Found<'_> {
    pub fn address(&self) -> String {
        self.member.address(&self.path)
    }
}

impl Wiki {
    /// The members that a `wiki` argument selects, in their own order.
    pub(crate) fn select(&self, names: &[String]) -> Result<Vec<&Member>> {
        if names.is_empty() || names == ["*"] {
            return Ok(self.members.iter().collect());
        }
        let mut chosen: Vec<&Member> = Vec::new();
        for name in names {
            let bare = name.trim().trim_start_matches('@').trim_end_matches('/');
            let Some(member) = self.members.iter().find(|member| member.name.eq_ignore_ascii_case(bare))
            else {
                let known =
                    nearest(bare, self.members.iter().map(|member| member.name.as_str()), 20).join(", ");
                return Err(Error::argument(format!(
                    "There is no wiki {}. Give `*` alone, or any of: {known}.",
                    quoted(name)
                )));
            };
            if chosen.iter().any(|earlier| earlier.id == member.id) {
                return Err(Error::argument(format!("`wiki` names `{}` twice.", member.name)));
            }
            chosen.push(member);
        }
        chosen.sort_by_key(|member| member.id);
        Ok(chosen)
    }

    /// The mount that the first segment of `path` names, and the rest of the path.
    pub(crate) fn split_mount<'p>(&self, path: &'p str) -> Option<(&Member, &'p str)> {
        let named = path.strip_prefix('@')?;
        let (name, rest) = named.split_once('/').unwrap_or((named, ""));
        Some((self.members[1..].iter().find(|mount| mount.name == name)?, rest))
    }

    /// A path without `@name/` is the main wiki's, unless that is not selected or does not exist.
    pub(crate) fn place(&self, typed: Option<&str>, selector: &[String]) -> Result<Place<'_>> {
        let mut members = self.select(selector)?;
        let typed = typed.unwrap_or_default();
        let written = typed.strip_prefix(REFERENCE).unwrap_or(typed);
        let link = names::wikilink(written)?;
        let parsed = RelativePath::parse(link.as_ref().map_or(written, |link| link.place()))?;
        let mut path = parsed.as_str();
        if path::is_hidden(path) {
            return Err(Error::new(
                Code::FORBIDDEN,
                "Hidden files and folders, and `node_modules`, are not part of the wiki.",
            ));
        }
        if let Some((mount, rest)) = self.split_mount(path) {
            if !members.iter().any(|member| member.id == mount.id) {
                return Err(Error::argument(format!(
                    "`path` is in `{}`, which `wiki` leaves out. Drop `wiki`.",
                    mount.name
                )));
            }
            (members, path) = (vec![mount], rest);
        } else if !path.is_empty() && members[0].id == 0 {
            if self.has_primary {
                members.truncate(1);
            } else if members.len() > 1 {
                members.remove(0);
            }
        }
        let form = Form::of(typed, link.as_ref(), path);
        let anchor = link.and_then(|link| Some(format!("#{}", link.anchor()?.trim())));
        Ok(Place { members, path: path.to_owned(), form, anchor })
    }

    pub(crate) fn page(&self, typed: &str, selector: &[String], call: &Call) -> Result<Found<'_>> {
        let place = self.place(Some(typed), selector)?;
        self.find_page(&place, call)?.ok_or_else(|| self.missing("page", &place, selector, call))
    }

    pub(crate) fn find_page<'w>(&'w self, place: &Place<'w>, call: &Call) -> Result<Option<Found<'w>>> {
        let member = place.only_member()?;
        let found = match place.form {
            Form::Link => match member.view(call)?.page_named(&place.path)? {
                Some(path) => load(member, &path)?,
                None => None,
            },
            Form::Path | Form::PathOrName => place.find_by_spelling(member, call)?,
        };
        Ok(found.map(|found| Found { anchor: place.anchor.clone().or(found.anchor), ..found }))
    }
}

impl<'w> Place<'w> {
    /// Tries the path as it is, then without an anchor, then decoded: each as a path, a name and a site's address.
    fn find_by_spelling(&self, member: &'w Member, call: &Call) -> Result<Option<Found<'w>>> {
        // An exact path needs no index, and so does not wait for the first build.
        if member.source.is_built() && !member.source.is_remote() {
            member.view(call)?;
        }
        if let Some(found) = load(member, &self.path)? {
            return Ok(Some(found));
        }
        let view = member.view(call)?;
        let snapshot = &*view.snapshot;
        view.check_not_skipped(&self.path)?;
        let (path, anchor) = self.path.rsplit_once('#').unwrap_or((&self.path, ""));
        // Obsidian writes a heading below another as `page#outer#inner`.
        let outermost = path.split('#').next().unwrap_or_default();
        let decoded = percent_decode_str(path).decode_utf8_lossy();
        // The last is for a page whose own name starts as a reference does.
        for (spelling, anchor) in [
            (&*self.path, ""),
            (path, anchor),
            (&decoded, anchor),
            (outermost, anchor),
            (&reference(&self.path), ""),
        ] {
            let path_at = |at: usize| snapshot.path(at).to_owned();
            let names = snapshot.names();
            let mut page = names.page(snapshot, spelling).or_else(|| names.by_slug(spelling)).map(path_at);
            if page.is_none() && self.form == Form::PathOrName && !spelling.contains('/') {
                page = view.page_named(spelling)?;
            }
            let as_address =
                || crate::links::find(snapshot, "", &format!("/{spelling}"), LinkKind::Markdown, false);
            if let Some(page) = page.or_else(|| as_address().map(path_at)) {
                let anchor = (!anchor.is_empty())
                    .then(|| format!("#{}", percent_decode_str(anchor).decode_utf8_lossy()));
                return Ok(load(member, &page)?.map(|found| Found { anchor, ..found }));
            }
        }
        Ok(None)
    }

    pub fn only_member(&self) -> Result<&'w Member> {
        match self.members[..] {
            [only] => Ok(only),
            _ if self.path.is_empty() => Err(Error::argument("`path` must name a page.")),
            _ => Err(Error::new(
                Code::AMBIGUOUS,
                "Several wikis are selected. Start `path` with `@name/`, or select one.",
            )),
        }
    }
}

impl Snapshot {
    /// The folder's name as the disk has it, if any page is in it.
    pub(crate) fn folder(&self, typed: &str) -> Option<&str> {
        if typed.is_empty() {
            return Some("");
        }
        let depth = typed.matches('/').count();
        let folder_of = |page: &Indexed| page.path.match_indices('/').nth(depth).map(|(end, _)| end);
        let wanted = comparable(typed);
        let is_alike =
            |page: &&Indexed| folder_of(page).is_some_and(|end| comparable(&page.path[..end]) == wanted);
        let page = self.below(typed).first().or_else(|| self.pages.iter().find(is_alike))?;
        Some(&page.path[..folder_of(page)?])
    }

    /// What a path filter means: a folder, else a page, else the start of paths.
    pub(crate) fn filtered(&self, typed: &str) -> &[Indexed] {
        if let Some(folder) = self.folder(typed) {
            return self.below(folder);
        }
        match self.names().page(self, typed) {
            Some(at) => &self.pages[at..=at],
            None => self.with_prefix(typed),
        }
    }
}

pub(crate) fn load<'w>(member: &'w Member, path: &str) -> Result<Option<Found<'w>>> {
    Ok(load_bytes(member, path)?.map(|(entry, bytes)| Found {
        member,
        page: Page::parse(path, &bytes),
        path: entry.path.clone(),
        entry,
        anchor: None,
    }))
}

pub(crate) fn load_bytes(member: &Member, path: &str) -> Result<Option<(Entry, Vec<u8>)>> {
    if !path::is_page(path) {
        return Ok(None);
    }
    let address = || quoted(&member.address(path));
    member.store().fetch(path).map_err(|error| match error.kind() {
        std::io::ErrorKind::FileTooLarge => Error::new(
            Code::TOO_LARGE,
            format!("{} is larger than {} MiB. Split it to have it served.", address(), MAX_PAGE_BYTES >> 20),
        ),
        _ => own_error(&error).unwrap_or_else(|| {
            Error::new(Code::UNAVAILABLE, format!("{} cannot be read: {error}.", address()))
        }),
    })
}
