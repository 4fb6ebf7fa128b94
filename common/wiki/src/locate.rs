//! From the `path` and `wiki` arguments to a page, a folder or a set of pages.

use crate::page::LinkKind;
use common::confined::RelativePath;
use common::text::{nearest, prefix_chars, quoted};
use common::{Call, Code, Error, Result};
use percent_encoding::percent_decode_str;
use rayon::prelude::*;

use crate::index::{Indexed, Snapshot};
use crate::links::Atlas;
use crate::page::{MAX_PAGE_BYTES, Page};
use crate::path::{self, comparable};
use crate::store::{Entry, own_error};
use crate::wiki::{Member, View, Wiki};

/// A page's `ref` is this and its path.
pub const REFERENCE: &str = "wiki:";
const NEAREST_SHOWN: usize = 5;

pub fn reference(address: &str) -> String {
    format!("{REFERENCE}{address}")
}

/// A path, and the members in which to look for it.
pub(crate) struct Place<'w> {
    pub members: Vec<&'w Member>,
    pub path: String,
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
        let parsed = RelativePath::parse(typed.strip_prefix(REFERENCE).unwrap_or(typed))?;
        let mut path = parsed.as_str();
        if path::is_hidden(path) {
            return Err(Error::new(Code::FORBIDDEN, "Hidden files and folders are not part of the wiki."));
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
        Ok(Place { members, path: path.to_owned() })
    }

    pub(crate) fn page(&self, typed: &str, selector: &[String], call: &Call) -> Result<Found<'_>> {
        let place = self.place(Some(typed), selector)?;
        self.find_page(&place, call)?.ok_or_else(|| self.missing("page", &place, selector, call))
    }

    pub(crate) fn find_page<'w>(&'w self, place: &Place<'w>, call: &Call) -> Result<Option<Found<'w>>> {
        let member = place.only_member()?;
        // An exact path needs no index, and so does not wait for the first build.
        if member.source.is_built() && !member.source.is_remote() {
            member.view(call)?;
        }
        if let Some(found) = load(member, &place.path)? {
            return Ok(Some(found));
        }
        let snapshot = member.view(call)?.snapshot;
        if let Some(why) = snapshot.skipped.get(&place.path) {
            return Err(Error::new(
                Code::FORBIDDEN,
                format!("{} {why}.", quoted(&member.address(&place.path))),
            ));
        }
        let (path, anchor) = place.path.rsplit_once('#').unwrap_or((&place.path, ""));
        // Obsidian writes a heading below another as `page#outer#inner`.
        let outermost = path.split('#').next().unwrap_or_default();
        let decoded = percent_decode_str(path).decode_utf8_lossy();
        // The last is for a page whose own name starts as a reference does.
        for (spelling, anchor) in [
            (&*place.path, ""),
            (path, anchor),
            (&decoded, anchor),
            (outermost, anchor),
            (&reference(&place.path), ""),
        ] {
            let as_link =
                || crate::links::find(&*snapshot, "", &format!("/{spelling}"), LinkKind::Markdown, false);
            if let Some(at) = snapshot.names().page(&*snapshot, spelling).or_else(as_link) {
                let anchor = (!anchor.is_empty())
                    .then(|| format!("#{}", percent_decode_str(anchor).decode_utf8_lossy()));
                return Ok(load(member, &snapshot.pages[at].path)?.map(|found| Found { anchor, ..found }));
            }
        }
        Ok(None)
    }

    /// The error for a path that leads nowhere, with the pages that were most likely meant.
    pub(crate) fn missing(&self, what: &str, place: &Place<'_>, selector: &[String], call: &Call) -> Error {
        let views = match self.select(selector).and_then(|members| self.views(members, call)) {
            Ok((views, _)) => views,
            Err(error) => return error,
        };
        let near = nearest_pages(&views, &place.path);
        let advice = if near.is_empty() {
            "Try `search` or `browse`".to_owned()
        } else {
            format!("The nearest pages: `{}`", near.join("`, `"))
        };
        let address = quoted(&place.members[0].address(&place.path));
        Error::new(Code::NOT_FOUND, format!("There is no {what} {address}. {advice}.")).with("nearest", near)
    }
}

impl<'w> Place<'w> {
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

/// Ranks by name first, since a page is more often moved or misspelt than renamed outright.
fn nearest_pages(views: &[View<'_>], wanted: &str) -> Vec<String> {
    const SHORTLIST: usize = 200;
    let route = |path: &str| comparable(path::route(path));
    let wanted = route(wanted);
    let wanted = prefix_chars(&wanted, 200);
    let likeness = |a: &str, b: &str| strsim::normalized_damerau_levenshtein(a, prefix_chars(b, 200));

    let pages =
        views.par_iter().flat_map(|view| view.snapshot.pages.par_iter().map(move |page| (view, page)));
    let mut ranked: Vec<_> = pages
        .map(|(view, page)| {
            let route = route(&page.path);
            let shared_start = route.bytes().zip(wanted.bytes()).take_while(|(a, b)| a == b).count();
            let by_name = strsim::jaro_winkler(path::file_name(wanted), path::file_name(&route));
            (by_name + 0.3 * shared_start as f64 / wanted.len().max(1) as f64, view, page)
        })
        .collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.truncate(SHORTLIST);
    for (score, _, page) in &mut ranked {
        let route = route(&page.path);
        *score = likeness(path::file_name(wanted), path::file_name(&route)) + likeness(wanted, &route);
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.iter().take(NEAREST_SHOWN).map(|(_, view, page)| view.member.address(&page.path)).collect()
}
