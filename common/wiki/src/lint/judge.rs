//! What to make of a link that the resolver leads to no page. `lint` and a page's view share this verdict.

use std::sync::OnceLock;

use common::Result;

use super::Problem;
use super::misspellings::Spellings;
use crate::Wiki;
use crate::index::Snapshot;
use crate::links::{Atlas, Files, PageId, PageList, Resolver, find, spelled_out};
use crate::markup::lists;
use crate::page::{Anchors, Link, LinkKind, Page, Reference, Role, is_no_wikilink};
use crate::path;
use crate::source::unreadable;

/// Of files that a wikilink may name, besides those that the parse already knows for attachments.
const FILE_EXTENSIONS: &str = "3gp 7z base csv doc docx epub flac gz heic html ics ipynb json key m4a mkv numbers odp ods odt \
    ogv opus pages ppt pptx rtf tar tif tiff tsv txt xls xlsx xml yaml yml";

/// A link that a reader meets, and the page that it leads to.
pub(crate) struct Followed<'p> {
    pub reference: &'p Reference,
    pub target: Option<PageId>,
    /// The link is written `![[name]]`.
    pub is_embed: bool,
}

/// The links of the page at `path` in the resolver's `view`. The uses of one definition count once.
pub(crate) fn follow<'p>(
    resolver: &Resolver<'_>,
    view: usize,
    path: &str,
    page: &'p Page,
) -> Vec<Followed<'p>> {
    let this_page = resolver.views[view].snapshot.position(path).map(|at| (view, at));
    let mut seen = foldhash::HashSet::default();
    let mut followed = Vec::new();
    for reference in page.references.iter().filter(|reference| seen.insert(reference.span.start)) {
        let link = &reference.link;
        let target = match link.role {
            Role::Dormant | Role::Pointer => continue,
            Role::Attachment => None,
            _ if link.place().is_empty() => this_page,
            _ => resolver.resolve(view, path, link),
        };
        let before = page.text[..reference.span.start].strip_suffix("[[");
        let is_no_link = |before: &str| {
            is_no_wikilink(before, &link.target) || labels_an_address(&page.text[reference.span.end..])
        };
        if target.is_some() || !before.is_some_and(is_no_link) {
            followed.push(Followed {
                reference,
                target,
                is_embed: before.is_some_and(|before| before.ends_with('!')),
            });
        }
    }
    followed
}

/// Whether `after` is the rest of `[[full text]] (https://...)`, whose brackets only set off a label.
fn labels_an_address(after: &str) -> bool {
    let aside =
        after.strip_prefix("]]").and_then(|rest| rest.trim_start_matches(' ').strip_prefix(['(', '（']));
    aside.is_some_and(|aside| aside.starts_with("https://") || aside.starts_with("http://"))
}

/// Whether the page that `link` leads to, which has these anchors, lacks the one that it names.
pub(crate) fn misses_anchor(link: &Link, anchors: &Anchors) -> bool {
    link.anchor().is_some_and(|anchor| !anchors.has(anchor) && !anchor.contains('{') && !is_template(anchor))
}

/// A template is filled in when a site is built, or a note is made from it.
fn is_template(target: &str) -> bool {
    ["{{", "{%", "${", "<%"].iter().any(|mark| target.contains(mark))
}

pub(crate) enum Verdict<'j> {
    /// The path of an attachment, a folder, or a page that is not served.
    Exists(&'j str),
    /// The link may lead somewhere that cannot be seen from here.
    Unknown,
    Fault(Problem),
}

pub(crate) struct Judge<'r> {
    wiki: &'r Wiki,
    snapshot: &'r Snapshot,
    is_obsidian: bool,
    /// The pages that are there and are not served. Each has an issue of its own.
    skipped: PageList<'r>,
    /// `None` if the store cannot list them.
    files: Option<Files>,
    spellings: OnceLock<Spellings<'r>>,
}

impl<'r> Judge<'r> {
    /// For links in the resolver's `view`. It lists that wiki's attachments, which takes a walk of its folder.
    pub fn new(wiki: &'r Wiki, resolver: &'r Resolver<'_>, view: usize) -> Result<Self> {
        let member = resolver.views[view].member;
        let attachments =
            member.store().attachments().map_err(|cause| unreadable(&cause, member.source.is_remote()))?;
        Ok(Judge {
            wiki,
            snapshot: &resolver.views[view].snapshot,
            is_obsidian: resolver.is_obsidian[view],
            skipped: resolver.views[view].snapshot.skipped_atlas(),
            files: attachments.map(Files::of),
            spellings: OnceLock::new(),
        })
    }

    pub fn verdict(&self, from: &str, link: &Link, is_embed: bool) -> Verdict<'_> {
        let place = link.decoded_place();
        let bare = place.trim_start_matches('/');
        if is_template(&place) || place.is_empty() {
            return Verdict::Unknown;
        }
        if let Some((mount, _)) = self.wiki.split_mount(bare) {
            let is_page = link.role == Role::Page && (path::is_page(bare) || path::extension(bare).is_none());
            return match is_page && mount.source.is_readable() {
                true => broken(link, bare.to_owned(), None),
                false => Verdict::Unknown,
            };
        }
        if let Some(at) = find(&self.skipped, from, link.place(), link.kind, self.is_obsidian) {
            return Verdict::Exists(self.skipped.path(at));
        }
        let may_be_file = link.kind == LinkKind::Markdown || path::extension(&place).is_some();
        if let Some(files) = self.files.as_ref().filter(|_| may_be_file)
            && let Some(at) = files.find(from, link, self.is_obsidian)
        {
            return Verdict::Exists(&files.paths[at]);
        }
        if let Some((mount, _)) = bare.strip_prefix('@').and_then(|named| named.split_once('/'))
            && self.snapshot.below(&format!("@{mount}")).is_empty()
        {
            return Verdict::Fault(Problem::UnresolvedMountLink {
                link: link.clone(),
                mount: mount.to_owned(),
            });
        }
        let is_from_root = link.kind == LinkKind::Wiki && !place.starts_with('.');
        let resolved = spelled_out(if is_from_root { "" } else { from }, &place);
        let Some(resolved) = resolved.filter(|resolved| !path::is_hidden(resolved)) else {
            return Verdict::Unknown;
        };
        // `[[Node.js]]` is a note, while `[[Books.base]]` and `[[Budget.xlsx]]` are files.
        let has_extension = path::extension(&place)
            .is_some_and(|extension| link.kind == LinkKind::Markdown || lists(FILE_EXTENSIONS, extension));
        if link.role == Role::Page && (path::is_page(&place) || !has_extension) {
            return self.missing_page(from, link, resolved, is_embed);
        }
        // A site may get its root's files from anywhere.
        let Some(files) = self.files.as_ref().filter(|_| !place.starts_with('/')) else {
            return Verdict::Unknown;
        };
        let moved_to = match files.named(path::file_name(&resolved)) {
            [only] => Some(files.paths[*only].clone()),
            _ => None,
        };
        broken(link, resolved, moved_to)
    }

    fn missing_page(&self, from: &str, link: &Link, resolved: String, is_embed: bool) -> Verdict<'_> {
        let is_wikilink = link.kind == LinkKind::Wiki;
        let name = path::file_name(&resolved);
        let is_specific = (path::is_page(name) || is_wikilink) && path::index_rank(name).is_none();
        let namesakes = if is_specific { self.snapshot.names().named(name) } else { &[] };
        let moved_to = match namesakes {
            [only] => Some(self.snapshot.path(*only)).filter(|only| *only != from).map(str::to_owned),
            _ => None,
        };
        let near = if is_specific && namesakes.is_empty() {
            let spellings = self.spellings.get_or_init(|| Spellings::of(self.snapshot));
            spellings.meant_by(path::without_extension(name), from).map(str::to_owned)
        } else {
            // Of several pages with that name, none can be chosen, but one shows what may be meant.
            namesakes.get(1).and(namesakes.first()).map(|&at| self.snapshot.path(at).to_owned())
        };
        let resolved = match is_wikilink && !path::is_page(&resolved) {
            false => resolved,
            // A managed wiki names its files so, and the resolver finds them.
            true if self.snapshot.managed && !self.is_obsidian => {
                format!("{}.md", resolved.to_lowercase().replace(' ', "-"))
            }
            true => format!("{resolved}.md"),
        };
        // Obsidian invites links to notes that do not exist yet, and makes the note when one is clicked.
        let is_by_name = is_wikilink || !link.place().contains('/');
        let link = link.clone();
        Verdict::Fault(match self.is_obsidian && is_by_name && !is_embed && namesakes.is_empty() {
            true => Problem::UnwrittenNote { link, resolved, near },
            false => Problem::BrokenLink { link, resolved, moved_to, near },
        })
    }
}

fn broken(link: &Link, resolved: String, moved_to: Option<String>) -> Verdict<'static> {
    Verdict::Fault(Problem::BrokenLink { link: link.clone(), resolved, moved_to, near: None })
}
