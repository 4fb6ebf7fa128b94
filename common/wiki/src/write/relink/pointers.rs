//! Making [pointers](crate::links::pointers) follow a move, and telling which of them cannot.

use std::path::Path;

use common::editable::Editable;
use percent_encoding::percent_decode_str;

use super::{Relinker, Verdict};
use crate::links::pointers::{self, Kind, Pointer, SETTINGS_FOLDER};
use crate::links::{self, normalised, spelled_out};
use crate::page::{Link, LinkKind};
use crate::path::{self, comparable};

/// What an import may leave out.
pub(super) const SCRIPT_EXTENSIONS: [&str; 6] = [".js", ".jsx", ".ts", ".tsx", ".mjs", ".json"];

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
pub(super) struct Holder<'h> {
    pub path: &'h str,
    /// The nearest folder above it that has Obsidian's settings.
    pub vault: Option<&'h str>,
}

impl Relinker<'_> {
    /// For the file or page at `from`, which holds `bytes`.
    pub(super) fn follow(&self, from: &str, bytes: &[u8], may_write: bool) -> Followed {
        let mut file = Editable::new(bytes.to_vec());
        let found = pointers::in_file(from, file.text());
        let lines = pointers::lines(file.text(), found.iter());
        let mut verdicts = self.verdicts(from, &found);
        let mut splices = Vec::new();
        for (pointer, verdict) in found.iter().zip(&mut verdicts) {
            let Verdict::Becomes(text) = verdict else { continue };
            match pointer.splice(text).filter(|_| may_write) {
                Some(splice) => splices.push(splice),
                None => *verdict = Verdict::Breaks,
            }
        }
        // A new name may hold a character that ends the string or the link around it.
        let is_repaired = !splices.is_empty()
            && file.splice(splices).is_ok()
            && have_new_texts(&found, &verdicts, &pointers::in_file(from, file.text()));
        let is_broken = |verdict: &Verdict| {
            *verdict == Verdict::Breaks || (!is_repaired && matches!(verdict, Verdict::Becomes(_)))
        };
        let mut broken_lines: Vec<_> = lines
            .into_iter()
            .zip(&verdicts)
            .filter(|(_, verdict)| is_broken(verdict))
            .map(|(line, _)| line)
            .collect();
        broken_lines.dedup();
        Followed {
            bytes: is_repaired.then(|| file.into_bytes()),
            is_affected: verdicts.contains(&Verdict::Affected),
            broken_lines,
        }
    }

    /// Whether the move bears on any of `found`.
    pub(super) fn bears_on(&self, from: &str, found: &[Pointer]) -> bool {
        self.verdicts(from, found).iter().any(|verdict| *verdict != Verdict::Stays)
    }

    /// Whether the pointers of `other` will lead where those of `text` do now.
    pub(super) fn keeps_pointers(&self, from: &str, text: &str, other: &str) -> bool {
        let current = pointers::in_file(from, text);
        let others = pointers::in_file(from, other);
        let is_kept = |((current, verdict), other): ((&Pointer, Verdict), &Pointer)| {
            if let (Kind::Link { link: old, .. }, Kind::Link { link: new, .. }) = (&current.kind, &other.kind)
            {
                return self.keeps_link(from, old, new) && self.keeps_attachment(from, old, new);
            }
            let wanted = if let Verdict::Becomes(text) = &verdict { text } else { &current.text };
            comparable(wanted.trim_start_matches("./")) == comparable(other.text.trim_start_matches("./"))
        };
        current.len() == others.len()
            && current.iter().zip(self.verdicts(from, &current)).zip(&others).all(is_kept)
    }

    fn verdicts(&self, from: &str, found: &[Pointer]) -> Vec<Verdict> {
        if found.is_empty() {
            return Vec::new();
        }
        let is_vault = |folder: &&str| self.session.disk.exists(&path::join(folder, SETTINGS_FOLDER));
        let holder = Holder { path: from, vault: path::ancestors(from).map(path::parent).find(is_vault) };
        let verdict = |pointer: &Pointer| match self.judge_pointer(holder, pointer) {
            Verdict::Becomes(text) if text == pointer.text => Verdict::Stays,
            verdict => verdict,
        };
        found.iter().map(verdict).collect()
    }

    fn judge_pointer(&self, holder: Holder<'_>, pointer: &Pointer) -> Verdict {
        let disk = self.session.disk;
        let text = &*pointer.text;
        let rooted = Rooted::of(text, holder.vault.unwrap_or_default(), self.outer_folders(holder, text));
        match &pointer.kind {
            Kind::Link { link, is_enclosed } => self.judge_link(holder.path, link, text, *is_enclosed),
            // The folder that it is merged with has files of its own, which would be chosen too.
            Kind::Path | Kind::Source if self.moves.merged.contains_key(&rooted.path()) => Verdict::Breaks,
            Kind::Source if !disk.exists(&rooted.path()) && self.moved(&rooted.path()).is_none() => {
                let script = Rooted { extension: ".js", ..rooted };
                self.judge_path(if disk.exists(&script.path()) { script } else { rooted.of_note() })
            }
            Kind::Path | Kind::Source => self.judge_existing_path(rooted),
            Kind::Note => match Link::new(text, LinkKind::Wiki) {
                Some(link) if !disk.exists(&rooted.of_note().path()) => {
                    self.judge_link(holder.path, &link, text, false)
                }
                _ => self.judge_path(rooted.of_note()),
            },
            Kind::Location { must_exist: true } => self.judge_existing_path(rooted),
            Kind::Location { must_exist: false } => self.judge_path(rooted),
            Kind::Uri => self.judge_uri(text),
            Kind::Below(folder) => normalised(path::parent(holder.path), folder)
                .map_or(Verdict::Stays, |root| self.judge_path(Rooted::of(text, &root, 0))),
            Kind::Relative => self.judge_relative(holder.path, text),
            Kind::Filter(filter) => self.judge_filter(*filter, rooted),
            Kind::Mention(origin) if self.is_mention_broken(holder, *origin, text) => Verdict::Breaks,
            Kind::Mention(_) => Verdict::Stays,
        }
    }

    fn judge_link(&self, from: &str, link: &Link, written: &str, is_enclosed: bool) -> Verdict {
        match self.judge(from, link) {
            Verdict::Stays => Verdict::Stays,
            Verdict::Affected => Verdict::Affected,
            Verdict::Becomes(new) if link.kind == LinkKind::Wiki => Verdict::Becomes(new.place),
            Verdict::Becomes(new) => Verdict::Becomes(links::encoded_like(
                &new.place,
                written,
                is_enclosed,
                false,
                &new.old_target,
            )),
            Verdict::Breaks => Verdict::Breaks,
        }
    }

    /// For a path that is of no use once the folder at it is gone.
    fn judge_existing_path(&self, rooted: Rooted<'_>) -> Verdict {
        match self.judge_path(rooted) {
            Verdict::Stays if self.is_emptied(&rooted.path()) => Verdict::Breaks,
            verdict => verdict,
        }
    }

    fn judge_uri(&self, encoded: &str) -> Verdict {
        let link = Link::wiki(&percent_decode_str(encoded).decode_utf8_lossy());
        match link.map(|link| self.judge("", &link)) {
            Some(Verdict::Becomes(_) | Verdict::Breaks) => Verdict::Breaks,
            _ => Verdict::Stays,
        }
    }

    fn judge_path(&self, rooted: Rooted<'_>) -> Verdict {
        if rooted.core.is_empty() {
            return Verdict::Stays;
        }
        let old = rooted.path();
        let Some(new) = self.moved(&old) else {
            return if self.moves.is_destination(&old) { Verdict::Affected } else { Verdict::Stays };
        };
        let root = self.moves.apply(rooted.root);
        match new.strip_prefix(&*root).map(|below| below.trim_start_matches('/')) {
            Some(below) if !below.is_empty() && path::is_within(&new, &root) => {
                Verdict::Becomes(rooted.with(below))
            }
            _ => Verdict::Breaks,
        }
    }

    fn judge_relative(&self, from: &str, text: &str) -> Verdict {
        let Some(target) = spelled_out(from, text) else { return Verdict::Stays };
        let script = |extension: &&str| {
            Some(self.moved(&format!("{target}{extension}"))?.strip_suffix(extension)?.to_owned())
        };
        let new_target = self
            .moved(&target)
            .or_else(|| SCRIPT_EXTENSIONS.iter().find_map(script))
            .unwrap_or_else(|| target.clone());
        let new_from = self.moves.apply(from);
        // An example names a file that is not there. Of what lies above the root, nothing is known.
        let is_example = || {
            let disk = self.session.disk;
            let exists = |end: &&str| disk.exists(&disk.spelled(&format!("{target}{end}")));
            !target.starts_with("../") && ![""].iter().chain(&SCRIPT_EXTENSIONS).any(exists)
        };
        if spelled_out(&new_from, text).as_ref() == Some(&new_target) || is_example() {
            return if self.moves.is_destination(&target) { Verdict::Affected } else { Verdict::Stays };
        }
        let folder = path::relative(path::parent(&new_from), path::parent(&new_target));
        // Without a dot, an import names a package.
        let dot = if text.starts_with('.') && !folder.starts_with("..") { "./" } else { "" };
        let slash = if text.ends_with('/') { "/" } else { "" };
        Verdict::Becomes(format!("{dot}{}{slash}", path::join(&folder, path::file_name(&new_target))))
    }

    /// Where the file or folder at `old` goes, if it moves. `old` may be in another letter case or Unicode form.
    pub(super) fn moved(&self, old: &str) -> Option<String> {
        let moved =
            |old: &str| Some(self.moves.apply(old)).filter(|new| new != old).map(|new| new.into_owned());
        moved(old)
            .or_else(|| self.moves.resembles_source(old).then(|| moved(&self.session.disk.spelled(old)))?)
    }

    /// The length of `docs/` in `docs/a.md`, if the wiki is the folder `docs` of a larger site or vault.
    pub(super) fn outer_folders(&self, holder: Holder<'_>, text: &str) -> usize {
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

/// Whether `repaired` are the pointers `found`, each with the text that it was to get.
fn have_new_texts(found: &[Pointer], verdicts: &[Verdict], repaired: &[Pointer]) -> bool {
    let wanted = found.iter().zip(verdicts).map(|(pointer, verdict)| match verdict {
        Verdict::Becomes(text) => text,
        _ => &pointer.text,
    });
    wanted.eq(repaired.iter().map(|pointer| &pointer.text))
}

/// A path as it is written from some root.
#[derive(Clone, Copy)]
pub(super) struct Rooted<'t> {
    pub root: &'t str,
    /// What is written around `core`, and stays: slashes, and folders above the wiki.
    prefix: &'t str,
    pub core: &'t str,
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

    pub fn of_note(self) -> Rooted<'t> {
        Rooted { extension: if path::is_page(self.core) { "" } else { ".md" }, ..self }
    }

    pub fn path(self) -> String {
        path::join(self.root, self.core) + self.extension
    }

    /// The text with `below`, a path from the root, in place of its own.
    pub fn with(self, below: &str) -> String {
        format!("{}{}{}", self.prefix, below.strip_suffix(self.extension).unwrap_or(below), self.suffix)
    }
}
