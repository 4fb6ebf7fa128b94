//! Making [pointers](crate::links::pointers) follow a move, and telling which of them cannot.

use std::path::Path;

use common::editable::Editable;

use super::{Relinker, Verdict};
use crate::links::pointers::{self, Filter, Kind, Origin, Pointer, SETTINGS_FOLDER};
use crate::links::{self, normalised, spelled_out};
use crate::page::{Link, LinkKind};
use crate::path::{self, comparable};

/// What an import may leave out.
const SCRIPT_EXTENSIONS: [&str; 5] = [".js", ".jsx", ".ts", ".tsx", ".mjs"];
/// Where generators keep pages and pictures, beside their configuration.
const SITE_FOLDERS: [&str; 6] = ["", "docs", "content", "src/content/docs", "static", "public"];

#[derive(PartialEq)]
enum Fate {
    Stays,
    /// It stays, but leads to what has moved in place of nothing.
    Affected,
    Becomes(String),
    /// It no longer leads where it did, and cannot be made to.
    Breaks,
}

/// What a move does to the pointers of one file.
#[derive(Default)]
pub(super) struct Followed {
    /// `None` if no byte changes.
    pub bytes: Option<Vec<u8>>,
    pub is_affected: bool,
    pub broken_lines: Vec<usize>,
}

/// The file that holds a pointer.
#[derive(Clone, Copy)]
struct Holder<'h> {
    path: &'h str,
    /// The nearest folder above it that has Obsidian's settings.
    vault: Option<&'h str>,
}

impl Relinker<'_> {
    /// For the file or page at `from`, which holds `bytes`.
    pub(super) fn follow(&self, from: &str, bytes: &[u8], may_write: bool) -> Followed {
        let mut file = Editable::new(bytes.to_vec());
        let found = pointers::in_file(from, file.text());
        let lines = pointers::lines(file.text(), found.iter());
        let mut fates = self.fates(from, &found);
        let mut splices = Vec::new();
        for (pointer, fate) in found.iter().zip(&mut fates) {
            let Fate::Becomes(text) = fate else { continue };
            match pointer.splice(text).filter(|_| may_write) {
                Some(splice) => splices.push(splice),
                None => *fate = Fate::Breaks,
            }
        }
        // A new name may hold a character that ends the string or the link around it.
        let is_repaired = !splices.is_empty()
            && file.splice(splices).is_ok()
            && are_as_fated(&found, &fates, &pointers::in_file(from, file.text()));
        let is_broken =
            |fate: &Fate| *fate == Fate::Breaks || (!is_repaired && matches!(fate, Fate::Becomes(_)));
        let mut broken_lines: Vec<_> =
            lines.into_iter().zip(&fates).filter(|(_, fate)| is_broken(fate)).map(|(line, _)| line).collect();
        broken_lines.dedup();
        Followed {
            bytes: is_repaired.then(|| file.into_bytes()),
            is_affected: fates.contains(&Fate::Affected),
            broken_lines,
        }
    }

    /// Whether the move bears on any of `found`.
    pub(super) fn bears_on(&self, from: &str, found: &[Pointer]) -> bool {
        self.fates(from, found).iter().any(|fate| *fate != Fate::Stays)
    }

    /// Whether the pointers of `other` will lead where those of `text` do now.
    pub(super) fn keeps_pointers(&self, from: &str, text: &str, other: &str) -> bool {
        let current = pointers::in_file(from, text);
        let others = pointers::in_file(from, other);
        let is_kept = |((current, fate), other): ((&Pointer, Fate), &Pointer)| {
            if let (Kind::Link { link: old, .. }, Kind::Link { link: new, .. }) = (&current.kind, &other.kind)
            {
                return self.keeps_link(from, old, new) && self.keeps_attachment(from, old, new);
            }
            let wanted = if let Fate::Becomes(text) = &fate { text } else { &current.text };
            comparable(wanted.trim_start_matches("./")) == comparable(other.text.trim_start_matches("./"))
        };
        current.len() == others.len()
            && current.iter().zip(self.fates(from, &current)).zip(&others).all(is_kept)
    }

    fn fates(&self, from: &str, found: &[Pointer]) -> Vec<Fate> {
        if found.is_empty() {
            return Vec::new();
        }
        let is_vault = |folder: &&str| self.session.disk.exists(&path::join(folder, SETTINGS_FOLDER));
        let holder = Holder { path: from, vault: path::ancestors(from).map(path::parent).find(is_vault) };
        let fate = |pointer: &Pointer| match self.fate(holder, pointer) {
            Fate::Becomes(text) if text == pointer.text => Fate::Stays,
            fate => fate,
        };
        found.iter().map(fate).collect()
    }

    fn fate(&self, holder: Holder<'_>, pointer: &Pointer) -> Fate {
        let disk = self.session.disk;
        let text = &*pointer.text;
        let rooted = Rooted::of(text, holder.vault.unwrap_or_default(), self.outer_folders(holder, text));
        match &pointer.kind {
            Kind::Link { link, is_enclosed } => self.fate_of_link(holder.path, link, text, *is_enclosed),
            // The folder that it is merged with has files of its own, which would be chosen too.
            Kind::Path | Kind::Source if self.moves.merged.contains_key(&rooted.path()) => Fate::Breaks,
            Kind::Source if !disk.exists(&rooted.path()) && self.moved(&rooted.path()).is_none() => {
                let script = Rooted { extension: ".js", ..rooted };
                self.fate_of_path(if disk.exists(&script.path()) { script } else { rooted.of_note() })
            }
            Kind::Path | Kind::Source => self.fate_of_path(rooted),
            Kind::Note => match Link::new(text, LinkKind::Wiki) {
                Some(link) if !disk.exists(&rooted.of_note().path()) => {
                    self.fate_of_link(holder.path, &link, text, false)
                }
                _ => self.fate_of_path(rooted.of_note()),
            },
            Kind::Location { must_exist } => match self.fate_of_path(rooted) {
                Fate::Stays if *must_exist && self.is_emptied(&rooted.path()) => Fate::Breaks,
                fate => fate,
            },
            Kind::Below(folder) => normalised(path::parent(holder.path), folder)
                .map_or(Fate::Stays, |root| self.fate_of_path(Rooted::of(text, &root, 0))),
            Kind::Relative => self.fate_of_relative(holder.path, text),
            Kind::Filter(filter) => self.fate_of_filter(*filter, rooted),
            Kind::Mention(origin) if self.is_mention_broken(holder, *origin, text) => Fate::Breaks,
            Kind::Mention(_) => Fate::Stays,
        }
    }

    fn fate_of_link(&self, from: &str, link: &Link, written: &str, is_enclosed: bool) -> Fate {
        match self.judge(from, link) {
            Ok(Verdict::Stays) => Fate::Stays,
            Ok(Verdict::Affected) => Fate::Affected,
            Ok(Verdict::Changes { place, .. }) if link.kind == LinkKind::Wiki => Fate::Becomes(place),
            Ok(Verdict::Changes { place, old_target }) => {
                Fate::Becomes(links::encoded_like(&place, written, is_enclosed, false, &old_target))
            }
            Err(_) => Fate::Breaks,
        }
    }

    fn fate_of_path(&self, rooted: Rooted<'_>) -> Fate {
        if rooted.core.is_empty() {
            return Fate::Stays;
        }
        let old = rooted.path();
        let Some(new) = self.moved(&old) else {
            return if self.moves.is_destination(&old) { Fate::Affected } else { Fate::Stays };
        };
        let root = self.moves.apply(rooted.root);
        match new.strip_prefix(&*root).map(|below| below.trim_start_matches('/')) {
            Some(below) if !below.is_empty() && path::is_within(&new, &root) => {
                Fate::Becomes(rooted.with(below))
            }
            _ => Fate::Breaks,
        }
    }

    fn fate_of_relative(&self, from: &str, text: &str) -> Fate {
        let Some(target) = spelled_out(from, text) else { return Fate::Stays };
        let script = |extension: &&str| {
            Some(self.moved(&format!("{target}{extension}"))?.strip_suffix(extension)?.to_owned())
        };
        let new_target = self
            .moved(&target)
            .or_else(|| SCRIPT_EXTENSIONS.iter().find_map(script))
            .unwrap_or_else(|| target.clone());
        let new_from = self.moves.apply(from);
        if spelled_out(&new_from, text).as_ref() == Some(&new_target) {
            return if self.moves.is_destination(&target) { Fate::Affected } else { Fate::Stays };
        }
        let folder = path::relative(path::parent(&new_from), path::parent(&new_target));
        // Without a dot, an import names a package.
        let dot = if text.starts_with('.') && !folder.starts_with("..") { "./" } else { "" };
        let slash = if text.ends_with('/') { "/" } else { "" };
        Fate::Becomes(format!("{dot}{}{slash}", path::join(&folder, path::file_name(&new_target))))
    }

    /// A filter points at something if it spells out its whole name. It is repaired if it then picks the same files.
    fn fate_of_filter(&self, filter: Filter, rooted: Rooted<'_>) -> Fate {
        let Some(renamed) = self.renamed_in_filter(filter, rooted) else { return Fate::Stays };
        let new_text = rooted.with(&renamed);
        let pages = self.snapshot.pages.iter().map(|page| page.path.as_str());
        let files: Vec<_> = pages.chain(self.attachments.iter().map(String::as_str)).collect();
        let picked = |text: &str, is_after: bool| -> Vec<bool> {
            let folded = filter.folded(text);
            let matches = |file: &&str| {
                let file = if is_after { self.moves.apply(file) } else { (*file).into() };
                filter.matches(&file, &folded)
            };
            files.iter().map(matches).collect()
        };
        let old_text = rooted.with(rooted.core);
        let before = picked(&old_text, false);
        if before.contains(&true) && picked(&old_text, true) == before {
            Fate::Stays
        } else if picked(&new_text, true) == before {
            Fate::Becomes(new_text)
        } else {
            Fate::Breaks
        }
    }

    /// The new form of a filter's text, if that is the path of something that moves, or its last names.
    fn renamed_in_filter(&self, filter: Filter, rooted: Rooted<'_>) -> Option<String> {
        let disk = self.session.disk;
        // The name of a folder that stays means that folder, and no file that shares it.
        let names_folder = !filter.is_on_names() && disk.is_folder(&rooted.path());
        if names_folder && self.moved(&rooted.path()).is_none() {
            return None;
        }
        if !filter.is_on_names() && rooted.root.is_empty() {
            let note = || Some(path::without_extension(&self.moved(&rooted.of_note().path())?).to_owned());
            if let Some(new) = self.moved(rooted.core).or_else(note) {
                return Some(new);
            }
        }
        let wanted = filter.folded(rooted.core);
        let depth = rooted.core.matches('/').count();
        let ending = |path: &'_ str| path.rmatch_indices('/').nth(depth).map_or(0, |(at, _)| at + 1);
        let renames = self.moves.renames.iter().chain(&self.moves.merged);
        let renamed = renames.filter_map(|(from, to)| {
            let forms = [(from.as_str(), to.as_str()), (stem(from), stem(to))];
            let (_, to) =
                forms.into_iter().find(|(from, _)| filter.folded(&from[ending(from)..]) == wanted)?;
            (!filter.is_on_names() || !disk.is_folder(from)).then(|| to[ending(to)..].to_owned())
        });
        renamed.min()
    }

    fn is_mention_broken(&self, holder: Holder<'_>, origin: Origin, text: &str) -> bool {
        // Of a path with a placeholder, only the folders at its start are known.
        let known = text.find(['{', '<', '*']).map_or(text, |at| path::parent(&text[..at]));
        let place = known[self.outer_folders(holder, known)..].split('#').next().unwrap_or_default();
        if place.trim_matches(['/', '.']).is_empty()
            || place.contains("://")
            || !crate::store::is_addressable(place)
        {
            return false;
        }
        let folder = path::ancestors(holder.path).map(path::parent).find(|folder| !path::is_hidden(folder));
        let folder = folder.unwrap_or_default();
        let site = |top: &str| SITE_FOLDERS.map(|name| path::join(top, name));
        // Each start comes with where it will be.
        let fixed = |start: String| (self.moves.apply(&start).into_owned(), start);
        let starts: Vec<_> = match origin {
            Origin::Vault => vec![fixed(holder.vault.unwrap_or_default().to_owned())],
            Origin::Site => site(folder).into_iter().map(fixed).collect(),
            Origin::Page => {
                let beside = (path::parent(&self.moves.apply(holder.path)).to_owned(), folder.to_owned());
                let beside = Some(beside).filter(|_| !place.starts_with('/'));
                [fixed(String::new())].into_iter().chain(beside).chain(site("").map(fixed)).collect()
            }
        };
        let is_broken = |(new_start, start): &(String, String)| {
            if origin == Origin::Site {
                // A site names pages by their addresses, as links do.
                let place = place.trim_start_matches('/');
                let [from, new_from] = [start, new_start].map(|start| path::join(start, "index.md"));
                if let Some(at) = links::find(self.snapshot, &from, place, LinkKind::Markdown, false) {
                    let found = links::find(&self.future, &new_from, place, LinkKind::Markdown, false);
                    return Some(found != self.successor(&from, at));
                }
            }
            let [old, new] = [normalised(start, place)?, normalised(new_start, place).unwrap_or_default()];
            let extension =
                ["", ".md"].into_iter().find(|end| self.session.disk.exists(&format!("{old}{end}")))?;
            Some(self.moves.apply(&format!("{old}{extension}")) != format!("{new}{extension}"))
        };
        starts.iter().find_map(is_broken).unwrap_or(false)
    }

    /// Where the file or folder at `old` goes, if it moves. `old` may be in another letter case or Unicode form.
    fn moved(&self, old: &str) -> Option<String> {
        let moved =
            |old: &str| Some(self.moves.apply(old)).filter(|new| new != old).map(|new| new.into_owned());
        moved(old)
            .or_else(|| self.moves.resembles_source(old).then(|| moved(&self.session.disk.spelled(old)))?)
    }

    /// Whether the move takes the last file out of `folder`, which is then removed.
    fn is_emptied(&self, folder: &str) -> bool {
        let renames = &self.moves.renames;
        renames.keys().any(|from| path::is_within(from, folder))
            && !renames.values().any(|to| path::is_within(to, folder))
            && self.refilled.is_empty()
            && self.session.disk.is_vacant_without(folder, &renames.keys().map(String::as_str).collect())
    }

    /// The length of `docs/` in `docs/a.md`, if the wiki is the folder `docs` of a larger site or vault.
    fn outer_folders(&self, holder: Holder<'_>, text: &str) -> usize {
        let is_wiki = |&end: &usize| {
            let outer = text[..end].trim_start_matches('/');
            !outer.is_empty()
                && Path::new(&self.identity).ends_with(outer)
                && !self.session.disk.exists(outer)
        };
        let mut ends = text.match_indices('/').map(|(at, _)| at).filter(|_| holder.vault.is_none());
        ends.find(is_wiki).map_or(0, |end| end + 1)
    }
}

fn stem(file: &str) -> &str {
    path::extension(file).map_or(file, |extension| &file[..file.len() - extension.len() - 1])
}

/// Whether `repaired` are the pointers `found`, each with the text that it was to get.
fn are_as_fated(found: &[Pointer], fates: &[Fate], repaired: &[Pointer]) -> bool {
    let wanted = found.iter().zip(fates).map(|(pointer, fate)| match fate {
        Fate::Becomes(text) => text,
        _ => &pointer.text,
    });
    wanted.eq(repaired.iter().map(|pointer| &pointer.text))
}

/// A path as it is written from some root.
#[derive(Clone, Copy)]
struct Rooted<'t> {
    root: &'t str,
    /// What is written around `core`, and stays: slashes, and folders above the wiki.
    prefix: &'t str,
    core: &'t str,
    suffix: &'t str,
    /// What the path has and the text leaves out.
    extension: &'static str,
}

impl<'t> Rooted<'t> {
    fn of(text: &'t str, root: &'t str, skipped: usize) -> Rooted<'t> {
        let rest = text[skipped..].trim_start_matches("./").trim_start_matches('/');
        let core = rest.trim_end_matches('/');
        Rooted {
            root,
            prefix: &text[..text.len() - rest.len()],
            core,
            suffix: &rest[core.len()..],
            extension: "",
        }
    }

    fn of_note(self) -> Rooted<'t> {
        Rooted { extension: if path::is_page(self.core) { "" } else { ".md" }, ..self }
    }

    fn path(self) -> String {
        path::join(self.root, self.core) + self.extension
    }

    /// The text with `below`, a path from the root, in place of its own.
    fn with(self, below: &str) -> String {
        format!("{}{}{}", self.prefix, below.strip_suffix(self.extension).unwrap_or(below), self.suffix)
    }
}
