//! Pages in a local folder.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use cap_std::fs::Metadata;
use common::confined::{Child, Root, read_within};
use parking_lot::RwLock;
use rayon::prelude::*;

use super::watch::{Reporter, Watch};
use super::{Entry, Listing, OnChange, Store, icloud, is_addressable, is_transient, stamp, unaddressable};
use crate::page::MAX_PAGE_BYTES;
use crate::{graph, path};
use common::ignores::{self, Ignores, OuterRules};

pub struct Folder {
    /// As the operator gave it. It may be a link that a deployment points elsewhere.
    configured: PathBuf,
    opened: RwLock<Option<Arc<Opened>>>,
    on_change: OnceLock<OnChange>,
    watch: RwLock<Option<Watch>>,
}

/// The folder that `configured` led to at the last full listing.
struct Opened {
    root: Root,
    inode: u64,
    /// No watch covers these.
    outer_rules: OuterRules,
    ignores: Ignores,
}

/// A folder that is yet to be listed, with the rules of the folders above it.
type Pending = (String, Ignores);

#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Pages,
    Attachments,
}

impl Folder {
    pub fn new(configured: PathBuf) -> Folder {
        Folder { configured, opened: RwLock::default(), on_change: OnceLock::new(), watch: RwLock::default() }
    }

    fn opened(&self) -> io::Result<Arc<Opened>> {
        let known = self.opened.read().clone();
        known.map_or_else(|| self.open().map(Arc::new), Ok)
    }

    fn open(&self) -> io::Result<Opened> {
        let root = Root::open(&self.configured)?;
        let outer_rules = OuterRules::of(root.path());
        Ok(Opened { inode: inode(&root), ignores: outer_rules.for_root(root.path()), outer_rules, root })
    }

    /// Opens the root anew, and moves the watch if it is another folder by now.
    fn reopen(&self) -> io::Result<Arc<Opened>> {
        let opened = self.open().map(Arc::new);
        let before = std::mem::replace(&mut *self.opened.write(), opened.as_ref().ok().cloned());
        let opened = opened?;
        if !before.is_some_and(|before| before.is(&opened.root)) {
            let reporter =
                self.on_change.get().map(|on_change| Reporter::new(opened.root.path(), on_change.clone()));
            *self.watch.write() = reporter.and_then(Watch::start);
        }
        Ok(opened)
    }

    /// Goes level by level, each on all cores.
    fn walk(&self, opened: &Opened, start: Pending, wanted: Wanted) -> io::Result<Listing> {
        let (mut listing, mut level) = (Listing::default(), vec![start]);
        while !level.is_empty() {
            let visit = |(folder, ignores): &Pending| {
                // The watch comes first, or a change could fall between it and the listing.
                self.watch
                    .read()
                    .iter()
                    .filter(|_| wanted == Wanted::Pages)
                    .for_each(|watch| watch.cover(folder));
                opened.visit(folder, ignores, wanted)
            };
            let visits: Vec<_> = level.par_iter().map(visit).collect();
            for ((folder, _), visit) in std::mem::take(&mut level).into_iter().zip(visits) {
                match visit {
                    Ok((found, below)) => {
                        listing.append(found);
                        level.extend(below);
                    }
                    Err(error) if folder.is_empty() => return Err(error),
                    Err(error) => listing.note_failure(folder, "listed", error)?,
                }
            }
            listing.check_size()?;
        }
        Ok(listing)
    }
}

impl Store for Folder {
    fn list(&self, scope: &str) -> io::Result<Listing> {
        if scope.is_empty() {
            let opened = self.reopen()?;
            return self.walk(&opened, (String::new(), opened.ignores.clone()), Wanted::Pages);
        }
        let opened = self.opened()?;
        let mut listing = Listing::default();
        let (metadata, ignores) = match opened.reach(scope) {
            Ok(Some(reached)) => reached,
            Ok(None) => {
                listing.warnings.extend(opened.offloaded(scope)?);
                return Ok(listing);
            }
            Err(error) => return listing.note_failure(scope.to_owned(), "read", error).map(|()| listing),
        };
        if metadata.is_dir() {
            return self.walk(&opened, (scope.to_owned(), ignores), Wanted::Pages);
        }
        opened.consider(scope.to_owned(), &metadata, &mut listing)?;
        Ok(listing)
    }

    fn read(&self, entry: &Entry) -> io::Result<Vec<u8>> {
        self.opened()?.root.read(entry.location(), MAX_PAGE_BYTES).map_err(icloud::explained)
    }

    fn read_file(&self, path: &str, limit: u64) -> io::Result<Vec<u8>> {
        let opened = self.opened()?;
        // A link counts as what it leads to, which must be visible too.
        let real = opened.root.resolve(path)?.ok_or(io::ErrorKind::NotFound)?;
        match opened.reach(real.as_str())? {
            Some((metadata, _)) if metadata.is_file() => opened.root.read(real.as_str(), limit),
            _ => Err(io::ErrorKind::NotFound.into()),
        }
    }

    fn changed_at(&self, page: &str) -> Option<jiff::Timestamp> {
        self.opened().ok()?.root.dir().metadata(page).ok()?.modified().ok()?.into_std().try_into().ok()
    }

    fn graph_stamp(&self) -> Option<u64> {
        self.opened().ok()?.root.dir().metadata(graph::FILE).ok().as_ref().map(stamp)
    }

    fn graph_file(&self) -> io::Result<Vec<u8>> {
        self.opened()?.root.read(graph::FILE, graph::MAX_FILE_BYTES)
    }

    fn watch(&self, on_change: OnChange) {
        self.on_change.get_or_init(|| on_change);
    }

    fn flush_reports(&self) -> bool {
        self.watch.read().as_ref().is_some_and(Watch::flush)
    }

    fn attachments(&self) -> io::Result<Option<Vec<String>>> {
        let opened = self.opened()?;
        Ok(Some(
            self.walk(&opened, (String::new(), opened.ignores.clone()), Wanted::Attachments)?.attachments,
        ))
    }

    fn has_folder(&self, path: &str) -> bool {
        let reached = self.opened().and_then(|opened| opened.reach(path));
        reached.is_ok_and(|reached| reached.is_some_and(|(metadata, _)| metadata.is_dir()))
    }

    fn may_have_changed(&self) -> bool {
        let same_root = |opened: &Arc<Opened>| {
            Root::open(&self.configured)
                .is_ok_and(|root| opened.is(&root) && opened.outer_rules == OuterRules::of(root.path()))
        };
        !(self.opened.read().as_ref().is_some_and(same_root)
            && self.watch.read().as_ref().is_some_and(Watch::is_complete))
    }

    fn is_obsidian_vault(&self) -> bool {
        self.configured.join(".obsidian").is_dir()
    }

    fn identity(&self) -> String {
        self.configured.components().collect::<PathBuf>().display().to_string()
    }
}

impl Opened {
    fn is(&self, root: &Root) -> bool {
        self.root.path() == root.path() && self.inode == inode(root)
    }

    /// What is at `target`, with the rules above it, if a walk from the root would get there. Only a transient fault is
    /// an error.
    fn reach(&self, target: &str) -> io::Result<Option<(Metadata, Ignores)>> {
        if path::is_hidden(target) || !is_addressable(target) {
            return Ok(None);
        }
        let Some(metadata) = unless_absent(self.root.dir().symlink_metadata(target))? else {
            return Ok(None);
        };
        // This rules out a linked folder on the way, and a disk's other spellings of a hidden name.
        let direct = if metadata.is_symlink() { path::parent(target) } else { target };
        if unless_absent(self.root.resolve(direct))?.flatten().is_none_or(|real| real.as_str() != direct) {
            return Ok(None);
        }

        let mut ignores = self.ignores.clone();
        for end in target.match_indices('/').map(|(at, _)| at).chain([target.len()]) {
            let step = &target[..end];
            ignores = self.entering(ignores, path::parent(step))?;
            if self.is_ignored(&ignores, step, end < target.len() || metadata.is_dir()) {
                return Ok(None);
            }
        }
        Ok(Some((metadata, ignores)))
    }

    /// Whether only iCloud's placeholder is at `file`, which a walk from the root would otherwise reach.
    fn is_offloaded(&self, file: &str) -> io::Result<bool> {
        let exists =
            |path: &str| unless_absent(self.root.dir().symlink_metadata(path)).map(|found| found.is_some());
        if path::is_hidden(file)
            || !is_addressable(file)
            || !exists(&icloud::placeholder(file))?
            || exists(file)?
        {
            return Ok(false);
        }
        let folder = path::parent(file);
        let above = match folder {
            "" => Some(self.ignores.clone()),
            _ => self.reach(folder)?.filter(|(metadata, _)| metadata.is_dir()).map(|(_, ignores)| ignores),
        };
        let Some(above) = above else { return Ok(false) };
        Ok(!self.is_ignored(&self.entering(above, folder)?, file, false))
    }

    /// The warning about `page`, if it is a page that is offloaded.
    fn offloaded(&self, page: &str) -> io::Result<Option<(String, String)>> {
        let is_offloaded = path::is_page(page) && self.is_offloaded(page)?;
        Ok(is_offloaded.then(|| (page.to_owned(), icloud::OFFLOADED.to_owned())))
    }

    /// `above` and the rules of `folder`. Passing over rules that cannot be read just now would show what they hide.
    fn entering(&self, above: Ignores, folder: &str) -> io::Result<Ignores> {
        let file = Path::new(folder).join(ignores::FILE_NAME);
        Ok(match unless_absent(read_within(self.root.dir(), file, ignores::MAX_BYTES))? {
            Some(rules) => above.with(&self.root.path().join(folder), &rules),
            None => above,
        })
    }

    fn is_ignored(&self, ignores: &Ignores, path: &str, is_folder: bool) -> bool {
        !ignores.is_empty() && ignores.hide(&self.root.path().join(path), is_folder)
    }

    fn visit(&self, folder: &str, above: &Ignores, wanted: Wanted) -> io::Result<(Listing, Vec<Pending>)> {
        let (dir, children) = self.root.children(folder)?;
        let has_rules = children.iter().any(|child| child.name == ignores::FILE_NAME);
        let ignores = if has_rules { self.entering(above.clone(), folder)? } else { above.clone() };

        let (mut listing, mut below) = (Listing::default(), Vec::new());
        for Child { name: raw_name, is_folder } in children {
            let name = raw_name.to_string_lossy();
            if let Some(file) = icloud::original(&name).map(|file| path::join(folder, file)) {
                match wanted {
                    Wanted::Pages => listing.warnings.extend(self.offloaded(&file)?),
                    Wanted::Attachments if !path::is_page(&file) && self.is_offloaded(&file)? => {
                        listing.attachments.push(file)
                    }
                    Wanted::Attachments => {}
                }
                continue;
            }
            if path::is_hidden(&name)
                || (is_folder == Some(false) && path::is_page(&name) != (wanted == Wanted::Pages))
            {
                continue;
            }
            let is_folder = match is_folder {
                Some(is_folder) => is_folder,
                None => {
                    unless_absent(dir.symlink_metadata(&raw_name))?.is_some_and(|metadata| metadata.is_dir())
                }
            };
            let path = path::join(folder, &name);
            if self.is_ignored(&ignores, &path, is_folder) {
                continue;
            }
            if raw_name.to_str().is_none() || !is_addressable(&path) {
                listing.warnings.push(unaddressable(folder, &name));
            } else if wanted == Wanted::Attachments {
                below.extend(is_folder.then(|| (path.clone(), ignores.clone())));
                listing.attachments.push(path);
            } else if is_folder {
                below.push((path, ignores.clone()));
            } else {
                match dir.symlink_metadata(&raw_name) {
                    Ok(metadata) => self.consider(path, &metadata, &mut listing)?,
                    Err(error) => listing.note_failure(path, "read", error)?,
                }
            }
        }
        Ok((listing, below))
    }

    /// Lists a visible file or link, if it is a page.
    fn consider(&self, path: String, metadata: &Metadata, listing: &mut Listing) -> io::Result<()> {
        let found = match (path::is_page(&path), metadata.is_symlink()) {
            (true, false) if metadata.is_file() => Ok((metadata.clone(), None)),
            (true, false) => Err("is skipped: it is not a regular file"),
            (true, true) => match self.linked_page(&path) {
                Ok(Some((metadata, target))) => Ok((metadata, Some(target))),
                Ok(None) => Err("is skipped: it is a link, and not to a page of this wiki"),
                Err(error) => return listing.note_failure(path, "read", error),
            },
            (false, true) if self.root.path().join(&path).is_dir() => {
                Err("is skipped: links to folders are not followed")
            }
            (false, _) => return Ok(()),
        };
        match found {
            Ok((metadata, location)) => {
                listing.entries.push(Entry { path, stamp: stamp(&metadata), size: metadata.len(), location })
            }
            Err(problem) => listing.warnings.push((path, problem.to_owned())),
        }
        Ok(())
    }

    /// The page that `link` leads to, and its path.
    fn linked_page(&self, link: &str) -> io::Result<Option<(Metadata, String)>> {
        let Some(target) = unless_absent(self.root.resolve(link))?.flatten() else { return Ok(None) };
        let target = target.as_str().to_owned();
        let page = self.reach(&target)?.filter(|(metadata, _)| metadata.is_file() && path::is_page(&target));
        Ok(page.map(|(metadata, _)| (metadata, target)))
    }
}

/// Takes a lasting failure to mean that nothing usable is there. A transient one says nothing, and stays an error.
fn unless_absent<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if is_transient(&error) => Err(error),
        outcome => Ok(outcome.ok()),
    }
}

/// Tells a folder from a new one of the same name.
#[cfg_attr(not(unix), expect(unused_variables))]
fn inode(root: &Root) -> u64 {
    #[cfg(unix)]
    return root.dir().dir_metadata().map_or(0, |metadata| cap_std::fs::MetadataExt::ino(&metadata));
    #[cfg(not(unix))]
    return 0;
}
