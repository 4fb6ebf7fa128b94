//! Repairing links after a move.
//!
//! Every link is resolved in the wiki as it is and as it will be. One that would lead elsewhere is written anew,
//! so this also catches a link to a third page whose name the moved one takes.

use std::borrow::Cow;
use std::collections::BTreeMap;

use common::editable::{Editable, Splice};
use common::text::quoted;
use common::{Code, Error, Result};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::history::{Kept, Record};
use super::{Change, Original, Rename, Session, Write};
use crate::index::{self, LOG_PAGE, Snapshot};
use crate::links::{self, Atlas, Base, Files, Names, Route, spelled_out};
use crate::page::{Link, LinkKind, Page, Role, revision};
use crate::path;
use crate::store::while_waiting;

/// Where paths go.
#[derive(Default)]
pub(crate) struct Moves {
    renames: HashMap<String, String>,
    /// Folders whose content is renamed piece by piece.
    merged: HashMap<String, String>,
}

impl Moves {
    pub fn new(renames: &[Rename], merged: &[Rename]) -> Moves {
        let map = |all: &[Rename]| all.iter().map(|Rename { from, to }| (from.clone(), to.clone())).collect();
        Moves { renames: map(renames), merged: map(merged) }
    }

    pub fn apply<'p>(&self, path: &'p str) -> Cow<'p, str> {
        let renamed = |above: &str| Some(format!("{}{}", self.renames.get(above)?, &path[above.len()..]));
        let moved = path::ancestors(path).find_map(renamed).or_else(|| self.merged.get(path).cloned());
        moved.map_or(path.into(), Cow::Owned)
    }
}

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
    /// Before and after, if any link finds an attachment by name.
    files: Option<(Files, Files)>,
    is_obsidian: bool,
}

/// Adds the writes that keep links whole to `change`, whose own writes must all be new pages.
pub(crate) fn plan(
    change: &mut Change,
    moves: &Moves,
    reversed: Option<Reversed<'_>>,
    session: &Session<'_>,
    snapshot: &Snapshot,
) -> Result<()> {
    let store = session.member().store();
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
    let (links, is_obsidian) = (links?, store.is_obsidian_vault());
    let is_by_name =
        |link: &Link| link.role == Role::Attachment && (is_obsidian || link.kind == LinkKind::Wiki);
    let attachments = match links.iter().flatten().any(is_by_name) {
        true => store.attachments().map_err(|error| super::disk::unavailable("The wiki", &error))?,
        false => None,
    };
    let files = attachments.map(|paths| {
        let moved = paths.iter().map(|path| moves.apply(path).into_owned()).collect();
        (Files::of(paths), Files::of(moved))
    });
    let refilled = change.writes.iter().map(|write| write.path.clone()).collect();
    let loyal = reversed
        .iter()
        .filter(|reversed| reversed.is_undo)
        .flat_map(|reversed| reversed.record.affected.keys().cloned())
        .collect();
    let relinker =
        Relinker { session, snapshot, moves, removed, future, refilled, loyal, files, is_obsidian };

    let earlier: BTreeMap<_, _> = reversed
        .iter()
        .flat_map(|reversed| reversed.record.page_writes())
        .filter(|(_, write)| write.old.is_some())
        .map(|(number, write)| (write.new.path.as_str(), number))
        .collect();
    let is_concerned = |path: &str, links: &[Link]| {
        earlier.contains_key(path)
            || links.iter().any(|link| !matches!(relinker.judge(path, link), Ok(Verdict::Stays)))
    };
    let concerned = snapshot.pages.par_iter().zip(&links).filter(|(page, links)| {
        // The log tells what was, and a symbolic link has no bytes of its own.
        let is_exempt = page.link_target.is_some() || (session.is_managed && page.path == LOG_PAGE);
        !is_exempt && !relinker.removed.contains(&page.path) && is_concerned(&page.path, links)
    });
    let repaired = concerned.map(|(page, _)| {
        session.call.check()?;
        let Some(original) = session.read(&page.path)? else { return Ok(None) };
        let restored = reversed
            .as_ref()
            .and_then(|reversed| relinker.restored(&original, reversed, earlier.get(page.path.as_str())));
        let bytes = restored.map_or_else(|| relinker.repaired(&original), Ok)?;
        Ok(Some(Write { path: moves.apply(&page.path).into_owned(), ..Write::over(original, bytes) }))
    });
    for write in while_waiting(store, || repaired.collect::<Result<Vec<_>>>())?.into_iter().flatten() {
        if write.original.as_ref().is_some_and(|original| original.bytes == write.bytes) {
            change.affected.insert(write.path.clone(), revision(&write.bytes));
        }
        change.write(write);
    }
    Ok(())
}

impl Relinker<'_> {
    fn find(&self, atlas: &impl Atlas, from: &str, link: &Link) -> Option<usize> {
        let is_local = link.role != Role::Attachment && !link.place().is_empty() && !self.is_in_mount(link);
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
            return Ok(match self.judge_file(from, &new_from, link) {
                Verdict::Stays if found.is_some() => Verdict::Affected,
                verdict => verdict,
            });
        };
        let slug = self.snapshot.pages[at].slug.as_deref();
        let old = Route { slug, ..Route::new(from, self.snapshot.path(at)) };
        let new = Route { slug, ..Route::new(&new_from, self.future.path(wanted)) };
        let place = link.decoded_place();
        if found == Some(wanted)
            && ((old.from, old.to) == (new.from, new.to) || is_as_meant(link, &place, old, new))
        {
            return Ok(if self.removed.contains(old.to) { Verdict::Affected } else { Verdict::Stays });
        }
        let leads_there = |place: &String| {
            let place = if link.kind == LinkKind::Wiki { place.clone() } else { place.replace('%', "%25") };
            links::find(&self.future, &new_from, &place, link.kind, self.is_obsidian) == Some(wanted)
        };
        // These keys hold a path from the root, which other programs read too.
        let is_pointer = link.role == Role::Dormant && link.kind == LinkKind::Wiki;
        let places =
            if is_pointer { vec![new.to.to_owned()] } else { new.places_like(&place, old, link.kind) };
        let place = places.into_iter().find(leads_there).ok_or_else(|| unwritable(from, link))?;
        Ok(Verdict::Changes { place, old_target: old.to.to_owned() })
    }

    /// For a link that leads to no page: to an attachment, out of the wiki, or nowhere.
    fn judge_file(&self, from: &str, new_from: &str, link: &Link) -> Verdict {
        let place = link.decoded_place();
        let by_name = self.files.as_ref().filter(|_| link.kind == LinkKind::Wiki || self.is_obsidian);
        let is_markdown = link.kind == LinkKind::Markdown;
        let on_disk = Base::ALL.iter().filter(|_| is_markdown).find_map(|base| {
            Some((*base, base.target(from, &place).filter(|target| self.session.disk.exists(target))?))
        });
        let is_there = on_disk.is_some();
        if let Some((before, after)) = by_name.filter(|_| !is_there)
            && let Some(at) = before.find(from, link, self.is_obsidian)
        {
            let leads_there = |place: &String| {
                after.find(new_from, &Link { target: place.clone(), ..link.clone() }, self.is_obsidian)
                    == Some(at)
            };
            let (old, new) = (Route::new(from, &before.paths[at]), Route::new(new_from, &after.paths[at]));
            let is_stale_path = place.contains('/') && old.to == place && old.to != new.to;
            if leads_there(&link.target) && !is_stale_path {
                return Verdict::Stays;
            }
            let place = new.places_like(&place, old, link.kind).into_iter().find(leads_there);
            return place
                .map_or(Verdict::Stays, |place| Verdict::Changes { place, old_target: old.to.to_owned() });
        }
        // `[todo](TBD)` and `{{base}}/a.png` are no paths, and `@name/` may be a mount elsewhere.
        let names_a_file = (path::is_page(&place) || link.role == Role::Attachment)
            && !place.contains('{')
            && !place.starts_with('@');
        let is_meant = |target: &String| is_markdown && (names_a_file || target.starts_with(".."));
        let Some((base, target)) =
            on_disk.or_else(|| Some((Base::Folder, spelled_out(from, &place).filter(is_meant)?)))
        else {
            return Verdict::Stays;
        };
        let new_target = self.moves.apply(&target);
        let leads_there = |place: &str| base.target(new_from, place).is_some_and(|found| found == new_target);
        if leads_there(&place) {
            return Verdict::Stays;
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
        exact.map_or(Verdict::Stays, |new| Verdict::Changes { place: slash(new), old_target: target.clone() })
    }

    fn repaired(&self, original: &Original) -> Result<Vec<u8>> {
        let page = Page::parse(&original.path, &original.bytes);
        let (mut splices, mut first) = (Vec::new(), None);
        for reference in &page.references {
            if let Verdict::Changes { place, old_target } = self.judge(&original.path, &reference.link)? {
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

    fn restored(
        &self,
        original: &Original,
        reversed: &Reversed<'_>,
        write: Option<&usize>,
    ) -> Option<Vec<u8>> {
        let revision = revision(&original.bytes);
        if reversed.is_undo && reversed.record.affected.get(&original.path) == Some(&revision) {
            return Some(original.bytes.clone());
        }
        let (number, write) = write.map(|&number| (number, &reversed.record.writes[number]))?;
        let old = write.old.as_ref().filter(|_| write.new.revision == revision)?;
        let bytes = reversed.kept.old(self.session.disk, number, old).ok()?.bytes;
        let keeps_links =
            || self.keeps_links(&original.path, &Page::parse(&original.path, &original.bytes), &bytes);
        (reversed.is_undo || keeps_links()).then_some(bytes)
    }

    /// Whether `bytes` have the links of `page`, each leading to the successor of its page.
    fn keeps_links(&self, from: &str, page: &Page, bytes: &[u8]) -> bool {
        let new_from = self.moves.apply(from);
        let changed = Page::parse(&new_from, bytes);
        let is_kept = |old: &Link, new: &Link| {
            let wanted = self.find(self.snapshot, from, old).and_then(|at| self.successor(from, at));
            old.anchor() == new.anchor()
                && (wanted.is_none() || wanted == self.find(&self.future, &new_from, new))
        };
        changed.references.len() == page.references.len()
            && changed.has_broken_front_matter == page.has_broken_front_matter
            && page.references.iter().zip(&changed.references).all(|(old, new)| is_kept(&old.link, &new.link))
    }
}

/// Whether a link that still leads to its page does so as its author meant, and not only by our looser rules.
fn is_as_meant(link: &Link, place: &str, old: Route<'_>, new: Route<'_>) -> bool {
    if link.kind == LinkKind::Wiki {
        let stem = |path: &str| path::comparable(path::without_extension(path));
        let is_path = place.contains('/') || link.role == Role::Dormant;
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
