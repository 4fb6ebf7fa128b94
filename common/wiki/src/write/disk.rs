//! What a plan must know of a folder or a bucket besides its pages: spellings, links and ignore rules.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::Path;
use std::sync::Arc;

use common::confined::{Child, Root};
use common::text::quoted;
use common::{Code, Error, Result};

use super::Rename;
use super::history::{Kept, STORE};
use super::remote::{Shelf, Survey};
use crate::path::{self, comparable};
use crate::store::{icloud, is_addressable, own_error};
use common::ignores::{self, Ignores, OuterRules};

const MAX_NAME_BYTES: usize = 255;

pub(crate) enum Disk {
    Folder(Root),
    Remote(Survey),
}

impl Disk {
    pub fn open(root: &Path) -> Result<Disk> {
        Root::open(root).map(Disk::Folder).map_err(|error| unavailable("The wiki's root", &error))
    }

    pub fn of(shelf: &Arc<Shelf>) -> Disk {
        Disk::Remote(Survey::new(shelf.clone()))
    }

    /// Fails if something could not be looked at, and so seemed absent.
    pub fn check(&self) -> Result<()> {
        let failure = if let Disk::Remote(survey) = self { survey.take_failure() } else { None };
        failure.map_or(Ok(()), |error| Err(unavailable("The wiki", &error)))
    }

    /// Whether it is a folder, if anything is there. A link is not what it leads to.
    fn kind(&self, path: &str) -> Option<bool> {
        match self {
            Disk::Folder(root) => {
                Some(root.dir().symlink_metadata(if path.is_empty() { "." } else { path }).ok()?.is_dir())
            }
            Disk::Remote(survey) => survey.is_folder(path),
        }
    }

    pub fn exists(&self, path: &str) -> bool {
        self.kind(path).is_some()
    }

    pub fn is_folder(&self, path: &str) -> bool {
        self.kind(path) == Some(true)
    }

    pub fn is_read_only(&self, path: &str) -> bool {
        let Disk::Folder(root) = self else { return false };
        root.dir().symlink_metadata(path).is_ok_and(|metadata| metadata.permissions().readonly())
    }

    pub fn modified(&self, path: &str) -> Option<jiff::Timestamp> {
        let Disk::Folder(root) = self else { return None };
        root.dir().symlink_metadata(path).ok()?.modified().ok()?.into_std().try_into().ok()
    }

    pub fn holds_files(&self) -> bool {
        !matches!(self, Disk::Remote(survey) if !survey.shelf.holds_files)
    }

    pub fn read(&self, path: &str, limit: u64) -> io::Result<Vec<u8>> {
        match self {
            Disk::Folder(root) => root.read(path, limit),
            Disk::Remote(survey) => survey.read(path, limit),
        }
    }

    /// The changes in the history, newest first.
    pub fn kept(&self) -> Result<Vec<Kept>> {
        match self {
            Disk::Folder(_) => Kept::in_folder(self),
            Disk::Remote(survey) => survey.kept().map_err(|error| unavailable("The history", &error)),
        }
    }

    /// Every file of the history, by its path there.
    pub fn history_files(&self) -> Result<Vec<String>> {
        let names = |folder: &str| match self.names(&path::join(STORE, folder)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            names => names,
        };
        let in_folder = || -> io::Result<Vec<String>> {
            let mut files = Vec::new();
            for name in names("")? {
                if self.is_folder(&path::join(STORE, &name)) {
                    files.extend(names(&name)?.iter().map(|file| path::join(&name, file)));
                } else {
                    files.push(name);
                }
            }
            Ok(files)
        };
        let files = if let Disk::Remote(survey) = self { survey.history_files() } else { in_folder() };
        files.map_err(|error| unavailable("The history", &error))
    }

    /// Whether it holds nothing but hidden files. A file that iCloud has offloaded is not one of those.
    pub fn is_empty(&self) -> bool {
        self.names("").is_ok_and(|names| {
            names.iter().all(|name| name.starts_with('.') && icloud::original(name).is_none())
        })
    }

    /// Whether it is empty, and not because its last page has been deleted.
    pub fn is_new(&self) -> Result<bool> {
        Ok(self.is_empty() && self.kept()?.is_empty())
    }

    pub fn names(&self, folder: &str) -> io::Result<Vec<String>> {
        let mut names: Vec<_> =
            self.children(folder)?.into_iter().filter_map(|child| child.name.into_string().ok()).collect();
        names.sort();
        Ok(names)
    }

    fn children(&self, folder: &str) -> io::Result<Vec<Child>> {
        let child =
            |(name, is_folder): (&String, &bool)| Child { name: name.into(), is_folder: Some(*is_folder) };
        match self {
            Disk::Folder(root) => Ok(root.children(folder)?.1),
            Disk::Remote(survey) => Ok(survey.children(folder)?.iter().map(child).collect()),
        }
    }

    /// `typed`, with each name that exists in another letter case or Unicode form as the disk has it.
    pub fn spelled(&self, typed: &str) -> String {
        typed.split('/').fold(String::new(), |folder, name| {
            let (names, wanted) = (self.names(&folder).unwrap_or_default(), comparable(name));
            let exactly = names.iter().find(|own| *own == name);
            let own = exactly.or_else(|| names.iter().find(|own| comparable(own) == wanted));
            let offloaded = || {
                names.iter().filter_map(|name| icloud::original(name)).find(|file| comparable(file) == wanted)
            };
            path::join(&folder, own.map(String::as_str).or_else(offloaded).unwrap_or(name))
        })
    }

    /// Whether `to` is only another way to write `from`. On a disk that ignores letter case, it seems to exist.
    pub fn is_respelling(&self, from: &str, to: &str) -> bool {
        comparable(from) == comparable(to) && self.spelled(to) == from
    }

    /// Whether nothing is at `path` once `removed` are gone, and the folders that they leave empty.
    pub fn is_vacant_without(&self, path: &str, removed: &BTreeSet<&str>) -> bool {
        let holds_only_those = || {
            let names = self.names(path).unwrap_or_default();
            !names.is_empty()
                && names.iter().all(|name| self.is_vacant_without(&path::join(path, name), removed))
        };
        !self.exists(path) || removed.contains(path) || (self.is_folder(path) && holds_only_those())
    }

    /// Whether only real folders, or nothing, lie on the way to `path`.
    pub fn is_direct(&self, path: &str) -> bool {
        path::ancestors(path).skip(1).all(|folder| self.kind(folder) != Some(false))
    }

    /// Fails unless the wiki would serve something that is put at `path`.
    pub fn check_servable(&self, path: &str, is_folder: bool) -> Result<()> {
        let top = path.split('/').next().unwrap_or_default();
        let (code, problem) =
            if !is_addressable(path) || path.split('/').any(|name| name.len() > MAX_NAME_BYTES) {
                (Code::TOO_LARGE, "is too long for a path. Shorten it")
            } else if top.starts_with('@') && !self.exists(top) {
                (Code::FORBIDDEN, "starts with `@`, as the path of a mount does, and mounts are read-only")
            } else if !self.is_direct(path) {
                (Code::FORBIDDEN, "lies behind a file or a symbolic link, where the wiki has no pages")
            } else if self.rules_above(path, is_folder).is_none() {
                (Code::FORBIDDEN, "is ignored by git, and so is not part of the wiki")
            } else {
                return self.check_downloaded(path);
            };
        Err(Error::new(code, format!("{} {problem}.", quoted(path))))
    }

    /// Fails if only iCloud's placeholder is at `path`. A file that is put there would be its rival.
    fn check_downloaded(&self, path: &str) -> Result<()> {
        if matches!(self, Disk::Folder(_)) && self.exists(&icloud::placeholder(path)) && !self.exists(path) {
            return Err(icloud::refusal(path));
        }
        Ok(())
    }

    /// The renames that bring the folder `from` to `to`, and the folders that they empty.
    ///
    /// Where both have a folder, its content is moved, and hidden and ignored files stay behind.
    pub fn folder_renames(&self, from: &str, to: &str) -> Result<(Vec<Rename>, Vec<Rename>)> {
        let (mut renames, mut merged) = (Vec::new(), Vec::new());
        let mut pending = vec![Rename { from: from.to_owned(), to: to.to_owned() }];
        while let Some(rename) = pending.pop() {
            let is_folder = self.is_folder(&rename.from);
            if self.rules_above(&rename.from, is_folder).is_none() {
                continue;
            }
            self.check_servable(&rename.to, is_folder)?;

            if is_folder && self.is_folder(&rename.to) && !self.is_respelling(&rename.from, &rename.to) {
                let names =
                    self.names(&rename.from).map_err(|error| unavailable(&quoted(&rename.from), &error))?;
                // A placeholder is hidden, and so would stay behind.
                for file in names.iter().filter_map(|name| icloud::original(name)) {
                    self.check_downloaded(&path::join(&rename.from, file))?;
                }
                let below = |name: &String| Rename {
                    from: path::join(&rename.from, name),
                    to: path::join(&rename.to, name),
                };
                pending.extend(names.iter().rev().filter(|name| !path::is_hidden(name)).map(below));
                merged.push(rename);
                continue;
            }
            if is_folder {
                self.check_same_visibility(&rename)?;
            }
            renames.push(rename);
        }
        Ok((renames, merged))
    }

    /// A rule such as `/private/notes.md` stops matching when its folder moves, and the page would be served.
    pub fn check_same_visibility(&self, Rename { from, to }: &Rename) -> Result<()> {
        let rules = |path| self.rules_above(path, true).unwrap_or_default();
        let mut pending = vec![(from.clone(), to.clone(), rules(from), rules(to))];
        while let Some((from, to, mut before, mut after)) = pending.pop() {
            if let Some(own) = self.own_rules(&from) {
                before = before.with(&self.base().join(&from), &own);
                after = after.with(&self.base().join(&to), &own);
            }
            for child in self.children(&from).map_err(|error| unavailable(&quoted(&from), &error))? {
                let name = child.name.to_string_lossy();
                // The links to and from an offloaded page could not be repaired.
                if let Some(page) = icloud::original(&name).filter(|file| path::is_page(file)) {
                    self.check_downloaded(&path::join(&from, page))?;
                }
                let (from, to) = (path::join(&from, &name), path::join(&to, &name));
                let is_folder = child.is_folder.unwrap_or_else(|| self.is_folder(&from));
                let is_ignored = before.hide(&self.base().join(&from), is_folder);
                if is_ignored != after.hide(&self.base().join(&to), is_folder) {
                    let message = format!(
                        "The move would change whether git ignores {}. Change `.gitignore` first.",
                        quoted(&from)
                    );
                    return Err(Error::new(Code::FORBIDDEN, message));
                }
                if is_folder && !is_ignored && !path::is_hidden(&name) && child.name.to_str().is_some() {
                    pending.push((from, to, before.clone(), after.clone()));
                }
            }
        }
        Ok(())
    }

    /// The rules in force in the folder of `path`, or `None` if they hide it.
    fn rules_above(&self, path: &str, is_folder: bool) -> Option<Ignores> {
        let mut rules = self.outer_rules();
        for step in path::ancestors(path).collect::<Vec<_>>().into_iter().rev() {
            if let Some(own) = self.own_rules(path::parent(step)) {
                rules = rules.with(&self.base().join(path::parent(step)), &own);
            }
            if rules.hide(&self.base().join(step), is_folder || step != path) {
                return None;
            }
        }
        Some(rules)
    }

    fn outer_rules(&self) -> Ignores {
        match self {
            Disk::Folder(root) => OuterRules::of(root.path()).for_root(root.path()),
            Disk::Remote(_) => Ignores::default(),
        }
    }

    fn own_rules(&self, folder: &str) -> Option<Vec<u8>> {
        let file = path::join(folder, ignores::FILE_NAME);
        self.exists(&file).then(|| self.read(&file, ignores::MAX_BYTES).ok())?
    }

    /// What ignore rules take for the root.
    fn base(&self) -> &Path {
        if let Disk::Folder(root) = self { root.path() } else { Path::new("/") }
    }
}

/// Tells where new pages may go in folders that the wiki serves. Unlike [`Disk::check_servable`], it looks at each
/// folder once, and not once for every page below it.
pub(crate) struct Vacancies<'d> {
    disk: &'d Disk,
    /// The rules in force in each folder, or `None` if it lies behind a symbolic link.
    rules: HashMap<&'d str, Option<Ignores>>,
}

impl<'d> Vacancies<'d> {
    pub fn of(disk: &'d Disk) -> Vacancies<'d> {
        Vacancies { disk, rules: HashMap::new() }
    }

    /// Whether `folder` has no file of this name in any spelling, and would serve one.
    pub fn has(&mut self, folder: &'d str, name: &str) -> bool {
        let (disk, page) = (self.disk, path::join(folder, name));
        let is_ignored = |rules: &Ignores| rules.hide(&disk.base().join(&page), false);
        let is_taken_by =
            |file: &String| comparable(icloud::original(file).unwrap_or(file)) == comparable(name);
        is_addressable(&page)
            && self.rules_in(folder).is_some_and(|rules| !is_ignored(rules))
            && disk.names(folder).is_ok_and(|names| !names.iter().any(is_taken_by))
    }

    fn rules_in(&mut self, folder: &'d str) -> Option<&Ignores> {
        let disk = self.disk;
        let unknown: Vec<_> =
            path::ancestors(folder).chain([""]).take_while(|step| !self.rules.contains_key(step)).collect();
        for step in unknown.into_iter().rev() {
            let above = match step {
                "" => Some(disk.outer_rules()),
                _ => self.rules.get(path::parent(step)).cloned().flatten().filter(|_| disk.is_folder(step)),
            };
            let rules = above.map(|rules| match disk.own_rules(step) {
                Some(file) => rules.with(&disk.base().join(step), &file),
                None => rules,
            });
            self.rules.insert(step, rules);
        }
        self.rules.get(folder)?.as_ref()
    }
}

pub(super) fn unavailable(what: &str, error: &io::Error) -> Error {
    own_error(error)
        .unwrap_or_else(|| Error::new(Code::UNAVAILABLE, format!("{what} cannot be read: {error}.")))
}
