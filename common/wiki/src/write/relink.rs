//! Repairing links after a move.
//!
//! Every link is resolved in the wiki as it is and as it will be. One that would lead elsewhere is written anew,
//! so this also catches a link to a third page whose name the moved one takes. The same is done for
//! [`pointers`], in pages and in the other files that [`sources`] finds.

mod filters;
mod mentions;
mod moves;
mod outside;
mod pointers;
mod references;
pub(crate) mod sources;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use common::Result;
use common::decode;
use foldhash::{HashMap, HashSet};
pub(crate) use moves::Moves;
use rayon::prelude::*;

use super::history::{Kept, Record};
use super::{Change, Original, Session, Write};
use crate::index::{self, Indexed, LOG_PAGE, Snapshot};
use crate::links::pointers::{in_file, is_repairable};
use crate::links::{self, Atlas, Files, Names};
use crate::page::{Link, LinkKind, Page, Role, revision};
use crate::path;
use crate::store::while_waiting;

/// A move that this one reverses. Its pages get their old bytes back, if they have not changed since.
pub(crate) struct Reversed<'a> {
    pub kept: &'a Kept,
    pub record: &'a Record,
    /// Even where that leaves a link broken, as it was.
    pub is_undo: bool,
}

/// The pages that there will be.
struct Future<'s> {
    pages: Vec<(Cow<'s, str>, &'s index::Record)>,
    names: Names,
}

impl Atlas for Future<'_> {
    fn path(&self, at: usize) -> &str {
        &self.pages[at].0
    }

    fn position(&self, path: &str) -> Option<usize> {
        self.pages.binary_search_by(|(own, _)| (**own).cmp(path)).ok()
    }

    fn names(&self) -> &Names {
        &self.names
    }
}

/// What a move does to a link or a pointer.
#[derive(Clone, PartialEq)]
enum Verdict<T = String> {
    Stays,
    /// The link stays, but leads to what has moved in place of nothing or of a replaced page.
    Affected,
    Becomes(T),
    /// The link no longer leads where it did, and cannot be made to.
    Breaks,
}

struct Relinker<'s> {
    session: &'s Session<'s>,
    snapshot: &'s Snapshot,
    moves: &'s Moves,
    removed: HashSet<String>,
    future: Future<'s>,
    /// The paths that get a new page: a redirect, or the page that an undo brings back.
    created: HashSet<String>,
    /// For an undo: the pages that linked to the move's destination before it was made.
    earlier_linkers: HashSet<String>,
    is_folder_move: bool,
    filters: filters::Cache,
    /// The files that are no pages, as far as they have an extension.
    attachments: Vec<String>,
    /// The attachments before and after, once a link looks for one by name.
    files: OnceLock<(Files, Files)>,
    is_obsidian: bool,
    /// Of the store. For a folder, its path.
    identity: String,
    reversed: Option<Reversed<'s>>,
    /// By path: the number of the reversed move's write.
    earlier: BTreeMap<&'s str, usize>,
}

/// What a move leaves for a person to do.
#[derive(Default)]
pub(crate) struct Leftovers {
    /// Each file, by its new path, and line where a pointer no longer leads where it did.
    pub broken: Vec<(String, usize)>,
    /// Files that may hold pointers, and cannot be read.
    pub unread: Vec<String>,
}

/// What becomes of one page or file.
struct Repair {
    /// `None` if the move means nothing to it. With the old bytes, the file is only affected.
    write: Option<Write>,
    broken: Vec<(String, usize)>,
}

/// Adds the writes that keep links and pointers whole to `change`, whose own writes must all be new pages.
pub(crate) fn plan(
    change: &mut Change,
    moves: &Moves,
    reversed: Option<Reversed<'_>>,
    session: &Session<'_>,
    snapshot: &Snapshot,
) -> Result<Leftovers> {
    let store = session.member().store();
    let mut attachments = sources::attachments(session)?;
    attachments.retain(|file| path::extension(file).is_some());
    let files = sources::list(session, &attachments, moves.renames.keys().map(String::as_str));
    let removed: HashSet<_> = change.removals.iter().map(|removal| removal.path.clone()).collect();
    let nameless = index::Record::default();
    let future = || {
        let staying = snapshot.pages.iter().filter(|page| !removed.contains(&page.path));
        let new = change.writes.iter().map(|write| (Cow::Owned(write.path.clone()), &nameless));
        let mut pages: Vec<_> = staying.map(|page| (moves.apply(&page.path), &**page)).chain(new).collect();
        pages.sort_by(|a, b| a.0.cmp(&b.0));
        Future { names: Names::of(pages.iter().map(|(path, record)| (&**path, *record))), pages }
    };
    snapshot.names();
    let (links, future) = rayon::join(|| snapshot.links(), future);
    let links = links?;
    let record = reversed.as_ref().map(|reversed| reversed.record);
    let undone = record.filter(|_| reversed.as_ref().is_some_and(|reversed| reversed.is_undo));
    let overwrites =
        record.into_iter().flat_map(Record::page_writes).filter(|(_, write)| write.old.is_some());
    let relinker = Relinker {
        session,
        snapshot,
        moves,
        removed,
        future,
        created: change.writes.iter().map(|write| write.path.clone()).collect(),
        earlier_linkers: undone.into_iter().flat_map(|record| record.affected.keys().cloned()).collect(),
        is_folder_move: !moves.merged.is_empty()
            || moves.renames.keys().any(|from| session.disk.is_folder(from)),
        filters: filters::Cache::default(),
        attachments,
        files: OnceLock::new(),
        is_obsidian: store.is_obsidian_vault(),
        identity: store.identity(),
        earlier: overwrites.map(|(number, write)| (write.new.path.as_str(), number)).collect(),
        reversed,
    };

    let settled = relinker.settled_addresses(&links);
    let pages = snapshot.pages.par_iter().zip(&links).map(|(page, links)| {
        // The log tells what was, and a symbolic link has no bytes of its own.
        let is_exempt = page.link_target.is_some() || (session.is_managed && page.path == LOG_PAGE);
        if is_exempt || relinker.removed.contains(&page.path) {
            return Ok(None);
        }
        relinker.repair_page(page, links, &settled)
    });
    let pages = pages.filter_map(Result::transpose);
    let pages = while_waiting(store, || pages.collect::<Result<Vec<_>>>())?;
    let (files, unread) = sources::examine_each(session, files, |file| relinker.repair(file, false))?;

    let mut leftovers = Leftovers { unread, ..Leftovers::default() };
    for repair in pages.into_iter().chain(files) {
        leftovers.broken.extend(repair.broken);
        let Some(write) = repair.write else { continue };
        if write.original.as_ref().is_some_and(|original| original.bytes == write.bytes) {
            change.affected.insert(write.path.clone(), revision(&write.bytes));
        }
        change.write(write);
    }
    relinker.look_outside(&mut leftovers);
    Ok(leftovers)
}

impl Relinker<'_> {
    /// The targets of links from the root that the move leaves alone. A site repeats such links on many pages, and
    /// they lead to the same place from each, so one look at each saves most of a move's time.
    fn settled_addresses<'l>(&self, links: &'l [Vec<Link>]) -> HashSet<&'l str> {
        let addresses = links.iter().flatten().filter(|link| self.is_address(link));
        let distinct: HashMap<_, _> = addresses.map(|link| (link.target.as_str(), link)).collect();
        let distinct: Vec<_> = distinct.into_values().collect();
        let settled = distinct.into_par_iter().filter(|link| matches!(self.judge("", link), Verdict::Stays));
        let settled = while_waiting(self.session.member().store(), || settled.collect::<Vec<_>>());
        settled.into_iter().map(|link| link.target.as_str()).collect()
    }

    fn is_address(&self, link: &Link) -> bool {
        // A vault also looks for a name near the page, and an undo spares some pages.
        let is_same_everywhere = !self.is_obsidian && self.earlier_linkers.is_empty();
        is_same_everywhere
            && link.kind == LinkKind::Markdown
            && link.role == Role::Page
            && link.target.starts_with('/')
    }

    /// `None` if the move does not concern the page.
    fn repair_page(&self, page: &Indexed, links: &[Link], settled: &HashSet<&str>) -> Result<Option<Repair>> {
        let stays = |link: &Link| {
            (self.is_address(link) && settled.contains(link.target.as_str()))
                || matches!(self.judge(&page.path, link), Verdict::Stays)
        };
        let is_linking = self.earlier.contains_key(page.path.as_str()) || !links.iter().all(stays);
        let is_concerned = is_linking
            || (page.may_have_pointers()
                && self.bears_on(&page.path, &in_file(&page.path, &page.stored()?.text)));
        if !is_concerned {
            return Ok(None);
        }
        self.session.call.check()?;
        self.session.read(&page.path)?.map(|original| self.repair(original, is_linking)).transpose()
    }

    /// `is_linking` says that the move bears on the references of the page.
    fn repair(&self, original: Original, is_linking: bool) -> Result<Repair> {
        let from = &original.path;
        let new_path = self.moves.apply(from).into_owned();
        let is_page = path::is_page(from);
        let may_write = is_page || (is_repairable(from) && !self.session.disk.is_read_only(from));
        let places = |lines: Vec<usize>| lines.into_iter().map(|line| (new_path.clone(), line)).collect();
        if may_write && let Some(bytes) = self.restored(&original) {
            // Old bytes mend no place that a repair could not.
            let broken = places(self.follow(from, &original.bytes, may_write).broken_lines);
            let write = Write { path: new_path, ..Write::over(original, bytes) };
            return Ok(Repair { write: Some(write), broken });
        }
        let relinked = if is_page { self.relinked(&original)? } else { original.bytes.clone() };
        let followed = self.follow(from, &relinked, may_write);
        let broken = places(followed.broken_lines);
        let is_touched = is_linking || (may_write && followed.is_affected) || followed.bytes.is_some();
        let bytes = followed.bytes.unwrap_or(relinked);
        Ok(Repair {
            write: is_touched.then(|| Write { path: new_path, ..Write::over(original, bytes) }),
            broken,
        })
    }

    fn files(&self) -> &(Files, Files) {
        self.files.get_or_init(|| {
            let moved = self.attachments.iter().map(|path| self.moves.apply(path).into_owned()).collect();
            (Files::of(self.attachments.clone()), Files::of(moved))
        })
    }

    fn find(&self, atlas: &impl Atlas, from: &str, link: &Link) -> Option<usize> {
        let may_be_page = link.role != Role::Attachment || path::is_page(link.place());
        let is_local = may_be_page && !link.place().is_empty() && !self.is_in_mount(link);
        is_local.then(|| links::find(atlas, from, link.place(), link.kind, self.is_obsidian))?
    }

    fn is_in_mount(&self, link: &Link) -> bool {
        self.session.wiki.split_mount(link.place().trim_start_matches('/')).is_some()
    }

    /// Where a link in `from` that leads to the page `at` must lead afterwards.
    fn successor(&self, from: &str, at: usize) -> Option<usize> {
        let target = self.snapshot.path(at);
        let stays = self.earlier_linkers.contains(from) && self.created.contains(target);
        self.future.position(&if stays { target.into() } else { self.moves.apply(target) })
    }

    /// The bytes that the file had before the reversed move, if it has not changed since and they are right again.
    fn restored(&self, original: &Original) -> Option<Vec<u8>> {
        let reversed = self.reversed.as_ref()?;
        let from = &original.path;
        let revision = revision(&original.bytes);
        if reversed.is_undo && reversed.record.affected.get(from) == Some(&revision) {
            return Some(original.bytes.clone());
        }
        let number = *self.earlier.get(from.as_str())?;
        let write = &reversed.record.writes[number];
        let old = write.old.as_ref().filter(|_| write.new.revision == revision)?;
        let bytes = reversed.kept.old(self.session.disk, number, old).ok()?.bytes;
        let keeps_references = || {
            let page = Page::parse(from, &original.bytes);
            let restored = Page::parse(from, &bytes);
            let mut pairs = page.references.iter().zip(&restored.references);
            self.keeps_links(from, &page, &bytes)
                && pairs.all(|(old, new)| self.keeps_attachment(from, &old.link, &new.link))
        };
        let is_right = reversed.is_undo
            || ((!path::is_page(from) || keeps_references())
                && self.keeps_pointers(
                    from,
                    &decode::normalized(&original.bytes).text,
                    &decode::normalized(&bytes).text,
                ));
        is_right.then_some(bytes)
    }

    /// Whether `bytes` have the links of `page`, each leading to the successor of its page.
    fn keeps_links(&self, from: &str, page: &Page, bytes: &[u8]) -> bool {
        let changed = Page::parse(&self.moves.apply(from), bytes);
        let mut pairs = page.references.iter().zip(&changed.references);
        changed.references.len() == page.references.len()
            && changed.has_broken_front_matter == page.has_broken_front_matter
            && pairs.all(|(old, new)| self.keeps_link(from, &old.link, &new.link))
    }

    fn keeps_link(&self, from: &str, old: &Link, new: &Link) -> bool {
        let wanted = self.find(self.snapshot, from, old).and_then(|at| self.successor(from, at));
        old.anchor() == new.anchor()
            && (wanted.is_none() || wanted == self.find(&self.future, &self.moves.apply(from), new))
    }

    fn keeps_attachment(&self, from: &str, old: &Link, new: &Link) -> bool {
        let (before, after) = self.files();
        let wanted = before.find(from, old, self.is_obsidian);
        wanted.is_none() || wanted == after.find(&self.moves.apply(from), new, self.is_obsidian)
    }
}
