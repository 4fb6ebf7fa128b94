//! Where a link leads, as far as that decides what strangers may see of it.

use std::cell::RefCell;
use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;
use url::Url;

use super::census::{Census, name_hash};
use super::{Scope, addresses};
use crate::links::{self, Atlas, spelled_out};
use crate::page::{Link, LinkKind, Role};
use crate::path;

/// How many leading parts of an address may be the site's own prefix, as in `/en-US/docs/v2/`.
const MAX_PREFIX_PARTS: usize = 8;

#[derive(Debug, Clone, PartialEq)]
pub enum Reach {
    /// To a page or an attachment that anyone may see.
    Served,
    /// To an address on the open web, which is shown too.
    Public(String),
    /// Out of the wiki, to an address that is not shown.
    Elsewhere,
    /// To no page that is known to be served. The page may be in a mount, or have been private and deleted.
    Unknown,
    Withheld,
}

/// The view from one page.
pub struct Outlook<'a> {
    pub census: &'a Census,
    /// The names of the pages that the wiki's bundle leaves out.
    pub left_out: &'a BTreeSet<u64>,
    /// The server's scope, and those of its tenants.
    pub scope: &'a Scope,
    pub audiences: &'a [Scope],
    /// The page's mount, and its path there.
    pub prefix: &'a str,
    pub from: &'a str,
    /// Gets the [`name_hash`] of each link that has led to no page.
    pub dangling: RefCell<Vec<u64>>,
}

impl Outlook<'_> {
    pub fn reach(&self, target: &str, kind: LinkKind) -> Reach {
        if let Some(address) = Some(target).filter(|_| kind == LinkKind::Markdown).and_then(addresses::parsed)
        {
            return self.outside(target, &address);
        }
        let Some(link) = Link::new(target, kind) else { return Reach::Unknown };
        let place = link.decoded_place();
        // A vault's site, unlike Obsidian itself, also finds a page by its alias or its slug.
        let find = |is_vault| links::find(self.census, self.from, link.place(), kind, is_vault);
        let Some(at) = self.census.is_vault().then(|| find(true)).flatten().or_else(|| find(false)) else {
            return self.unresolved(&link);
        };
        // Programs differ on which of several pages a name alone stands for.
        let is_by_name = !place.contains('/') && (kind == LinkKind::Wiki || self.census.is_vault());
        match self.page(at) {
            Reach::Served if is_by_name && self.has_secret_name(&place) => Reach::Unknown,
            reach => reach,
        }
    }

    fn page(&self, at: usize) -> Reach {
        let is_parted = |scope: &Scope| {
            scope.admits(self.prefix, self.from, None)
                && !scope.admits(self.prefix, self.census.path(at), None)
        };
        if self.census.verdict_at(at).is_secret() {
            Reach::Withheld
        } else if self.audiences.iter().any(is_parted) {
            Reach::Unknown
        } else {
            Reach::Served
        }
    }

    fn has_secret_name(&self, place: &str) -> bool {
        let (secret, left_out) = (&self.census.secret_names, self.left_out);
        (!secret.is_empty() || !left_out.is_empty())
            && name_hash(place).is_some_and(|name| secret.contains(&name) || left_out.contains(&name))
    }

    /// The page that the longest ending of a site's address leads to.
    fn by_ending(&self, address: &str) -> Option<Reach> {
        let starts = address.trim_end_matches('/').match_indices('/').take(MAX_PREFIX_PARTS);
        let mut pages = starts
            .filter_map(|(at, _)| links::find(self.census, "", &address[at..], LinkKind::Markdown, false));
        pages.next().map(|at| self.page(at))
    }

    /// Whether an address from the site's root leads into one of the wiki's folders, after any prefix of the site's.
    fn is_in_a_folder(&self, address: &str) -> bool {
        let folder = path::parent(address);
        let endings = folder.match_indices('/').take(MAX_PREFIX_PARTS).map(|(at, _)| &folder[at + 1..]);
        let mut folders = address.split('/').take(1).chain(endings);
        folders.any(|folder| self.census.below(folder).next().is_some())
    }

    fn unresolved(&self, link: &Link) -> Reach {
        let place = link.decoded_place();
        let spelled = spelled_out(self.from, &place).unwrap_or_default();
        if names_a_file(link) {
            let is_barred = path::is_hidden(spelled.trim_start_matches(['.', '/']))
                || self.scope.excludes(self.prefix, &spelled);
            return if is_barred { Reach::Unknown } else { Reach::Served };
        }
        let is_address =
            link.kind == LinkKind::Markdown && place.starts_with('/') && !place.starts_with("/@");
        let ending = if is_address { self.by_ending(link.place()) } else { None };
        if ending == Some(Reach::Withheld) || self.has_secret_name(&place) {
            return Reach::Withheld;
        }
        match ending {
            Some(reach) => reach,
            None if self.census.below(&spelled).take(100).any(|verdict| !verdict.is_secret()) => {
                Reach::Served
            }
            // A theme gives such a target a meaning of its own, as Hugo's manual does with `[term](g)`.
            None if link.kind == LinkKind::Markdown && place.len() == 1 => Reach::Elsewhere,
            // The wiki may be one part of a site that also has `/pricing`.
            None if is_address && !path::is_page(&place) && !self.is_in_a_folder(&spelled) => {
                Reach::Elsewhere
            }
            None => {
                self.dangling.borrow_mut().extend(name_hash(&place));
                Reach::Unknown
            }
        }
    }

    /// An address with a scheme may still lead to a page of this wiki: on its site, in its repository or in Obsidian.
    fn outside(&self, target: &str, address: &Url) -> Reach {
        let mut place = percent_decode_str(address.path()).decode_utf8_lossy().into_owned();
        // Obsidian Publish writes a space as `+`.
        if !self.has_secret_name(&place) {
            place = place.replace('+', " ");
        }
        let is_web = matches!(address.scheme(), "http" | "https");
        if is_web && self.has_secret_name(&place) {
            // Any site has a `/billing`. A name of several words is no coincidence, nor one on a host of wikis.
            let is_distinctive = path::file_name(place.trim_end_matches('/')).contains(['-', '_', ' '])
                || place.contains("/wiki/")
                || address.host_str() == Some("publish.obsidian.md");
            match self.by_ending(address.path()) {
                Some(Reach::Withheld) => return Reach::Withheld,
                _ if is_distinctive || !self.left_out.is_empty() => return Reach::Unknown,
                _ => {}
            }
        }
        match address.scheme() {
            _ if addresses::is_public(address) && !(is_web && path::is_page(&place)) => {
                Reach::Public(shown(target, address))
            }
            "http" | "https" | "mailto" => Reach::Elsewhere,
            _ if address.query_pairs().any(|(_, value)| self.has_secret_name(&value)) => Reach::Withheld,
            _ if self.has_secret_name(&place) => Reach::Withheld,
            _ if path::is_page(&place) => Reach::Unknown,
            _ => Reach::Elsewhere,
        }
    }
}

/// Whether a link that leads to no page is meant for another kind of file.
fn names_a_file(link: &Link) -> bool {
    let is_of_file = |extension: &str| {
        extension.len() <= 5
            && extension.starts_with(|c: char| c.is_ascii_lowercase())
            && !["html", "htm"].contains(&extension)
    };
    let has_extension = !path::is_page(link.place()) && path::extension(link.place()).is_some_and(is_of_file);
    link.role == Role::Attachment || (link.kind == LinkKind::Markdown && has_extension)
}

fn shown(target: &str, address: &Url) -> String {
    match address.scheme() {
        "mailto" | "tel" => address.path().to_owned(),
        _ if target.contains(char::is_whitespace) || target.starts_with("//") => address.to_string(),
        _ => target.to_owned(),
    }
}
