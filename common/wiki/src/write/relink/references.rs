//! Making links follow a move.

use common::editable::{Editable, Splice};
use common::text::quoted;
use common::{Code, Error, Result};

use super::{Relinker, Verdict};
use crate::links::{self, Atlas, Base, Route, spelled_out};
use crate::page::{Link, LinkKind, Page, Role};
use crate::path;
use crate::write::Original;

pub(super) struct NewPlace {
    /// Decoded.
    pub place: String,
    /// Where the link led.
    pub old_target: String,
}

fn becomes(place: String, old_target: &str) -> Verdict<NewPlace> {
    Verdict::Becomes(NewPlace { place, old_target: old_target.to_owned() })
}

impl Relinker<'_> {
    pub(super) fn judge(&self, from: &str, link: &Link) -> Verdict<NewPlace> {
        if link.place().is_empty() || self.is_in_mount(link) {
            return Verdict::Stays;
        }
        let new_from = self.moves.apply(from);
        let found = self.find(&self.future, &new_from, link);
        let Some((at, wanted)) =
            self.find(self.snapshot, from, link).and_then(|at| Some((at, self.successor(from, at)?)))
        else {
            return match self.judge_file(from, &new_from, link) {
                Verdict::Stays if found.is_some() || self.gains_attachment(from, link) => Verdict::Affected,
                verdict => verdict,
            };
        };
        let slug = self.snapshot.pages[at].slug.as_deref();
        let old = Route { slug, ..Route::new(from, self.snapshot.path(at)) };
        let new = Route { slug, ..Route::new(&new_from, self.future.path(wanted)) };
        let place = link.decoded_place();
        if found == Some(wanted)
            && !(self.is_obsidian && loses_its_name(&place, old, new))
            && ((old.from, old.to) == (new.from, new.to) || is_as_meant(link, &place, old, new))
        {
            return if self.removed.contains(old.to) { Verdict::Affected } else { Verdict::Stays };
        }
        let leads_there = |place: &String| {
            let place = if link.kind == LinkKind::Wiki { place.clone() } else { place.replace('%', "%25") };
            links::find(&self.future, &new_from, &place, link.kind, self.is_obsidian) == Some(wanted)
        };
        // These keys hold a path from the root, which other programs read too.
        let is_pointer = link.role == Role::Pointer;
        let places =
            if is_pointer { vec![new.to.to_owned()] } else { new.places_like(&place, old, link.kind) };
        places.into_iter().find(leads_there).map_or(Verdict::Breaks, |place| becomes(place, old.to))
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
    fn judge_file(&self, from: &str, new_from: &str, link: &Link) -> Verdict<NewPlace> {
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
                return Verdict::Stays;
            }
            let as_target = |place: &String| if is_markdown { links::encoded(place) } else { place.clone() };
            let mut places = new.places_like(&place, old, link.kind).into_iter();
            let place = places.find(|place| leads_there(as_target(place)));
            return place.map_or(Verdict::Breaks, |place| becomes(place, old.to));
        }
        if !is_markdown {
            return self.judge_unwritten(from, &place);
        }
        // `[todo](TBD)` and `{{base}}/a.png` are no paths, and `@name/` may be a mount elsewhere.
        let names_a_file = (path::is_page(&place) || link.role == Role::Attachment)
            && !place.contains('{')
            && !place.starts_with('@');
        let is_meant = |target: &String| names_a_file || target.starts_with("..");
        let Some((base, target)) =
            on_disk.or_else(|| Some((Base::Folder, spelled_out(from, &place).filter(is_meant)?)))
        else {
            return Verdict::Stays;
        };
        let new_target = self.moves.apply(&target);
        let leads_there = |place: &str| base.target(new_from, place).is_some_and(|found| found == new_target);
        if leads_there(&place) {
            let is_filled = !is_there && self.moves.is_destination(&target);
            return if is_filled { Verdict::Affected } else { Verdict::Stays };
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
        exact.map_or(Verdict::Stays, |new| becomes(slash(new), &target))
    }

    /// A wikilink to a page that is not written yet, such as `[[Daily/{{date}}]]`, follows its folder.
    fn judge_unwritten(&self, from: &str, place: &str) -> Verdict<NewPlace> {
        if !self.is_folder_move {
            return Verdict::Stays;
        }
        let is_relative = place.starts_with("./") || place.starts_with("../");
        let old = if is_relative {
            spelled_out(from, place)
        } else {
            Some(place.trim_start_matches('/').to_owned())
        };
        let Some(old) = old else { return Verdict::Stays };
        let moved = |folder: &str| Some(self.moved(folder)? + &old[folder.len()..]);
        let Some(new) = path::ancestors(&old).skip(1).find_map(moved) else {
            let is_filled = self.moves.is_destination(path::parent(&old));
            return if is_filled { Verdict::Affected } else { Verdict::Stays };
        };
        let new_from = self.moves.apply(from);
        if !is_relative {
            let slash = if place.starts_with('/') { "/" } else { "" };
            becomes(format!("{slash}{new}"), &old)
        } else if spelled_out(&new_from, place).as_ref() == Some(&new) {
            Verdict::Stays
        } else {
            let relative = path::relative(path::parent(&new_from), &new);
            becomes(if relative.starts_with("../") { relative } else { format!("./{relative}") }, &old)
        }
    }

    /// The page's bytes, with its references repaired.
    pub(super) fn relinked(&self, original: &Original) -> Result<Vec<u8>> {
        let page = Page::parse(&original.path, &original.bytes);
        let (mut splices, mut first) = (Vec::new(), None);
        for reference in &page.references {
            let link = &reference.link;
            match self.judge(&original.path, link) {
                Verdict::Stays | Verdict::Affected => {}
                Verdict::Becomes(new) if link.kind != LinkKind::Wiki || !new.place.contains(['|', '#']) => {
                    let written = links::written(&new.place, reference, &page.text, &new.old_target);
                    splices.push(Splice::new(reference.place_span(&page.text), written));
                    first.get_or_insert(link);
                }
                Verdict::Becomes(_) | Verdict::Breaks => return Err(unwritable(&original.path, link)),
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
