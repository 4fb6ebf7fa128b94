//! Repairing links after a move.
//!
//! Every link is resolved in the wiki as it is and as it will be. One that would lead elsewhere is written anew,
//! so this also catches a link to a third page whose name the moved one takes. The same is done for
//! [`pointers`], in pages and in the other files that [`sources`] finds.

mod moves;
mod pointers;
pub(crate) mod sources;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use common::editable::{Editable, Splice, decode};
use common::text::quoted;
use common::{Code, Error, Result};
use foldhash::{HashMap, HashSet};
pub(crate) use moves::Moves;
use rayon::prelude::*;

use super::history::{Kept, Record};
use super::{Change, Original, Session, Write};
use crate::index::{self, Indexed, LOG_PAGE, Snapshot};
use crate::links::pointers::{in_file, is_repairable};
use crate::links::{self, Atlas, Base, Files, Names, Route, spelled_out};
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

enum Verdict {
    Stays,
    /// It stays, but leads to a moved page in place of nothing or of a replaced page.
    Affected,
    /// To this decoded place. `old_target` is where it led.
    Changes {
        place: String,
        old_target: String,
    },
}

struct Relinker<'s> {
    session: &'s Session<'s>,
    snapshot: &'s Snapshot,
    moves: &'s Moves,
    removed: HashSet<String>,
    future: Future<'s>,
    /// For an undo: the paths that get a page back, and the pages that had linked there all along.
    refilled: HashSet<String>,
    loyal: HashSet<String>,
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
        refilled: change.writes.iter().map(|write| write.path.clone()).collect(),
        loyal: undone.into_iter().flat_map(|record| record.affected.keys().cloned()).collect(),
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
    Ok(leftovers)
}

impl Relinker<'_> {
    /// The targets of links from the root that the move leaves alone. A site repeats such links on many pages, and
    /// they lead to the same place from each, so one look at each saves most of a move's time.
    fn settled_addresses<'l>(&self, links: &'l [Vec<Link>]) -> HashSet<&'l str> {
        let addresses = links.iter().flatten().filter(|link| self.is_address(link));
        let distinct: HashMap<_, _> = addresses.map(|link| (link.target.as_str(), link)).collect();
        let distinct: Vec<_> = distinct.into_values().collect();
        let settled =
            distinct.into_par_iter().filter(|link| matches!(self.judge("", link), Ok(Verdict::Stays)));
        let settled = while_waiting(self.session.member().store(), || settled.collect::<Vec<_>>());
        settled.into_iter().map(|link| link.target.as_str()).collect()
    }

    fn is_address(&self, link: &Link) -> bool {
        // A vault also looks for a name near the page, and an undo spares some pages.
        let is_same_everywhere = !self.is_obsidian && self.loyal.is_empty();
        is_same_everywhere
            && link.kind == LinkKind::Markdown
            && link.role == Role::Page
            && link.target.starts_with('/')
    }

    /// `None` if the move does not concern the page.
    fn repair_page(&self, page: &Indexed, links: &[Link], settled: &HashSet<&str>) -> Result<Option<Repair>> {
        let stays = |link: &Link| {
            (self.is_address(link) && settled.contains(link.target.as_str()))
                || matches!(self.judge(&page.path, link), Ok(Verdict::Stays))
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
        let stays = self.loyal.contains(from) && self.refilled.contains(target);
        self.future.position(&if stays { target.into() } else { self.moves.apply(target) })
    }

    fn judge(&self, from: &str, link: &Link) -> Result<Verdict> {
        if link.place().is_empty() || self.is_in_mount(link) {
            return Ok(Verdict::Stays);
        }
        let new_from = self.moves.apply(from);
        let found = self.find(&self.future, &new_from, link);
        let Some((at, wanted)) =
            self.find(self.snapshot, from, link).and_then(|at| Some((at, self.successor(from, at)?)))
        else {
            return Ok(match self.judge_file(from, &new_from, link)? {
                Verdict::Stays if found.is_some() || self.gains_attachment(from, link) => Verdict::Affected,
                verdict => verdict,
            });
        };
        let slug = self.snapshot.pages[at].slug.as_deref();
        let old = Route { slug, ..Route::new(from, self.snapshot.path(at)) };
        let new = Route { slug, ..Route::new(&new_from, self.future.path(wanted)) };
        let place = link.decoded_place();
        if found == Some(wanted)
            && !(self.is_obsidian && loses_its_name(&place, old, new))
            && ((old.from, old.to) == (new.from, new.to) || is_as_meant(link, &place, old, new))
        {
            return Ok(if self.removed.contains(old.to) { Verdict::Affected } else { Verdict::Stays });
        }
        let leads_there = |place: &String| {
            let place = if link.kind == LinkKind::Wiki { place.clone() } else { place.replace('%', "%25") };
            links::find(&self.future, &new_from, &place, link.kind, self.is_obsidian) == Some(wanted)
        };
        // These keys hold a path from the root, which other programs read too.
        let is_pointer = link.role == Role::Pointer;
        let places =
            if is_pointer { vec![new.to.to_owned()] } else { new.places_like(&place, old, link.kind) };
        let place = places.into_iter().find(leads_there).ok_or_else(|| unwritable(from, link))?;
        Ok(Verdict::Changes { place, old_target: old.to.to_owned() })
    }

    /// Whether a link may find an attachment by its name alone.
    fn is_by_name(&self, link: &Link) -> bool {
        (link.kind == LinkKind::Wiki || self.is_obsidian) && path::extension(link.place()).is_some()
    }

    /// Whether a link finds no attachment, and will.
    fn gains_attachment(&self, from: &str, link: &Link) -> bool {
        self.is_by_name(link) && {
            let (before, after) = self.files();
            before.find(from, link, self.is_obsidian).is_none()
                && after.find(&self.moves.apply(from), link, self.is_obsidian).is_some()
        }
    }

    /// For a link that leads to no page: to an attachment, out of the wiki, or nowhere.
    fn judge_file(&self, from: &str, new_from: &str, link: &Link) -> Result<Verdict> {
        let place = link.decoded_place();
        let is_markdown = link.kind == LinkKind::Markdown;
        let on_disk = Base::ALL.iter().filter(|_| is_markdown).find_map(|base| {
            Some((*base, base.target(from, &place).filter(|target| self.session.disk.exists(target))?))
        });
        let is_there = on_disk.is_some();
        if self.is_by_name(link)
            && !is_there
            && let (before, after) = self.files()
            && let Some(at) = before.find(from, link, self.is_obsidian)
        {
            let leads_there = |target: String| {
                after.find(new_from, &Link { target, ..link.clone() }, self.is_obsidian) == Some(at)
            };
            let (old, new) = (Route::new(from, &before.paths[at]), Route::new(new_from, &after.paths[at]));
            let is_stale_path = place.contains('/') && old.to == place && old.to != new.to;
            if leads_there(link.target.clone()) && !is_stale_path {
                return Ok(Verdict::Stays);
            }
            let as_target = |place: &String| if is_markdown { links::encoded(place) } else { place.clone() };
            let mut places = new.places_like(&place, old, link.kind).into_iter();
            let place =
                places.find(|place| leads_there(as_target(place))).ok_or_else(|| unwritable(from, link))?;
            return Ok(Verdict::Changes { place, old_target: old.to.to_owned() });
        }
        // `[todo](TBD)` and `{{base}}/a.png` are no paths, and `@name/` may be a mount elsewhere.
        let names_a_file = (path::is_page(&place) || link.role == Role::Attachment)
            && !place.contains('{')
            && !place.starts_with('@');
        let is_meant = |target: &String| is_markdown && (names_a_file || target.starts_with(".."));
        let Some((base, target)) =
            on_disk.or_else(|| Some((Base::Folder, spelled_out(from, &place).filter(is_meant)?)))
        else {
            return Ok(Verdict::Stays);
        };
        let new_target = self.moves.apply(&target);
        let leads_there = |place: &str| base.target(new_from, place).is_some_and(|found| found == new_target);
        if leads_there(&place) {
            let is_filled = !is_there && self.moves.is_destination(&target);
            return Ok(if is_filled { Verdict::Affected } else { Verdict::Stays });
        }
        let (old, new) = (Route::new(from, &target), Route::new(new_from, &new_target));
        let served = match base {
            Base::Served(top) => new_target.strip_prefix(top).map(str::to_owned),
            _ => None,
        };
        let exact = served
            .into_iter()
            .chain(new.places_like(&place, old, link.kind))
            .find(|place| leads_there(place));
        let slash = |new: String| if place.ends_with('/') && !new.ends_with('/') { new + "/" } else { new };
        Ok(exact
            .map_or(Verdict::Stays, |new| Verdict::Changes { place: slash(new), old_target: target.clone() }))
    }

    /// The page's bytes, with its references repaired.
    fn relinked(&self, original: &Original) -> Result<Vec<u8>> {
        let page = Page::parse(&original.path, &original.bytes);
        let (mut splices, mut first) = (Vec::new(), None);
        for reference in &page.references {
            if let Verdict::Changes { place, old_target } = self.judge(&original.path, &reference.link)? {
                if reference.link.kind == LinkKind::Wiki && place.contains(['|', '#']) {
                    return Err(unwritable(&original.path, &reference.link));
                }
                let written = links::written(&place, reference, &page.text, &old_target);
                splices.push(Splice::new(reference.place_span(&page.text), written));
                first.get_or_insert(&reference.link);
            }
        }
        let Some(first) = first else { return Ok(original.bytes.clone()) };
        let mut file = Editable::new(original.bytes.clone());
        let in_page = |error: Error| {
            Error::new(
                error.code,
                format!("Nothing was moved, because of {}. {error}", quoted(&original.path)),
            )
        };
        file.splice(splices).map_err(in_page)?;
        match self.keeps_links(&original.path, &page, file.bytes()) {
            true => Ok(file.into_bytes()),
            false => Err(unwritable(&original.path, first)),
        }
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
                && self.keeps_pointers(from, &decode(&original.bytes).0, &decode(&bytes).0));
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

/// Whether a link has the name of its page's file, and will not. Obsidian finds no note by an alias alone.
fn loses_its_name(place: &str, old: Route<'_>, new: Route<'_>) -> bool {
    let name = |path: &str| path::comparable(path::without_extension(path::file_name(path)));
    old.to != new.to && name(place) == name(old.to) && name(place) != name(new.to)
}

/// Whether a link that still leads to its page does so as its author meant, and not only by our looser rules.
fn is_as_meant(link: &Link, place: &str, old: Route<'_>, new: Route<'_>) -> bool {
    if link.kind == LinkKind::Wiki {
        let stem = |path: &str| path::comparable(path::without_extension(path));
        let is_path = place.contains('/') || link.role == Role::Pointer;
        let names = |route: Route<'_>, base: &str| {
            stem(&path::join(base, place.trim_start_matches('/'))) == stem(route.to)
        };
        let is_exact = |route: Route<'_>| names(route, "") || names(route, path::parent(route.from));
        return !is_path || !is_exact(old) || is_exact(new);
    }
    let Some(form) = old.form(place) else { return true };
    // A slug keeps the page's address on the site, wherever its file is.
    let has_own_address = !form.names_the_file() && old.slug.is_some();
    let is_respelled = old.to != new.to && path::comparable(old.to) == path::comparable(new.to);
    has_own_address || (!is_respelled && new.form(place).is_some_and(|new| new.has_base_of(&form)))
}

fn unwritable(page: &str, link: &Link) -> Error {
    let message = format!(
        "Nothing was moved: the link {} in {} cannot be made to follow. Choose a name without brackets, quotes, `:`, `#` or `|`.",
        quoted(&link.target),
        quoted(page)
    );
    Error::new(Code::INVALID_ARGUMENT, message)
}
