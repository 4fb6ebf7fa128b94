//! Keys seen as folders and files, for the time of one plan.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use remote::Listed;

use super::{Shelf, head};
use crate::path;
use crate::write::history::{Kept, STORE};

/// A plan that asks about more folders is likely to ask about all.
const MAX_SINGLE_FOLDERS: usize = 32;

/// Each name, and whether it is a folder.
type Children = Arc<BTreeMap<String, bool>>;

pub(crate) struct Survey {
    pub shelf: Arc<Shelf>,
    seen: Mutex<Seen>,
    /// A plan takes what cannot be looked at for absent, so after a failure it must not be used.
    failure: Mutex<Option<io::Error>>,
}

#[derive(Default)]
struct Seen {
    folders: HashMap<String, Children>,
    /// Sorted by key. With it, `folders` is complete.
    everything: Option<Vec<Listed>>,
}

impl Survey {
    pub fn new(shelf: Arc<Shelf>) -> Survey {
        Survey { shelf, seen: Mutex::default(), failure: Mutex::default() }
    }

    pub fn take_failure(&self) -> Option<io::Error> {
        self.failure.lock().take()
    }

    /// After one failure, nothing more is asked.
    fn ask<T>(&self, request: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let copy = |error: &io::Error| io::Error::new(error.kind(), error.to_string());
        if let Some(error) = &*self.failure.lock() {
            return Err(copy(error));
        }
        request().inspect_err(|error| *self.failure.lock() = Some(copy(error)))
    }

    /// `None` if nothing is there.
    pub fn is_folder(&self, target: &str) -> Option<bool> {
        let mut folder = "";
        for step in path::ancestors(target).collect::<Vec<_>>().into_iter().rev() {
            let is_folder = *self.children(folder).ok()?.get(path::file_name(step))?;
            if !is_folder {
                return (step == target).then_some(false);
            }
            folder = step;
        }
        (target.is_empty() || self.has_objects(target)).then_some(true)
    }

    /// Some servers go on listing a folder whose last object is gone.
    fn has_objects(&self, folder: &str) -> bool {
        self.children(folder).is_ok_and(|children| {
            children.values().any(|is_folder| !is_folder)
                || children.keys().any(|name| self.has_objects(&path::join(folder, name)))
        })
    }

    pub fn children(&self, folder: &str) -> io::Result<Children> {
        let mut seen = self.seen.lock();
        if seen.everything.is_none() && !seen.folders.contains_key(folder) {
            let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
            let is_single = seen.folders.len() < MAX_SINGLE_FOLDERS;
            match if is_single { self.ask(|| self.shelf.pages.children(&prefix))? } else { None } {
                Some(names) => {
                    let child = |name: &String| (name.trim_end_matches('/').to_owned(), name.ends_with('/'));
                    let children = names.iter().map(child).filter(|(name, _)| !name.is_empty());
                    seen.folders.insert(folder.to_owned(), Arc::new(children.collect()));
                }
                None => *seen = Seen::of(self.ask(|| self.shelf.pages.list(""))?),
            }
        }
        Ok(seen.folders.get(folder).cloned().unwrap_or_default())
    }

    /// The object at `path`, or those in the folder, hidden ones too.
    pub(super) fn at_or_below(&self, target: &str) -> io::Result<Vec<Listed>> {
        if self.is_folder(target) != Some(true) {
            let gone = || io::Error::other(format!("{} is gone", self.shelf.pages.location(target)));
            return Ok(vec![self.ask(|| self.shelf.pages.stat(target))?.ok_or_else(gone)?]);
        }
        let prefix = format!("{target}/");
        let Some(all) = &self.seen.lock().everything else { return self.shelf.pages.list(&prefix) };
        let from = &all[all.partition_point(|listed| listed.key < prefix)..];
        Ok(from.iter().take_while(|listed| listed.key.starts_with(&prefix)).cloned().collect())
    }

    pub fn read(&self, path: &str, limit: u64) -> io::Result<Vec<u8>> {
        let in_history = path.strip_prefix(STORE).and_then(|rest| rest.strip_prefix('/'));
        let (remote, key) = in_history.map_or((&self.shelf.pages, path), |key| (&self.shelf.history, key));
        Ok(self.ask(|| remote.get(key, limit))?.ok_or(io::ErrorKind::NotFound)?.bytes)
    }

    pub fn history_files(&self) -> io::Result<Vec<String>> {
        Ok(self.shelf.history.list("")?.into_iter().map(|file| file.key).collect())
    }

    pub fn kept(&self) -> io::Result<Vec<Kept>> {
        Ok(head::read(&self.shelf.history)?.map(|(head, _)| head.changes).unwrap_or_default())
    }
}

impl Seen {
    fn of(mut everything: Vec<Listed>) -> Seen {
        everything.sort_by(|a, b| a.key.cmp(&b.key));
        let mut folders: HashMap<&str, BTreeMap<String, bool>> = HashMap::new();
        for Listed { key, .. } in &everything {
            for step in path::ancestors(key).filter(|step| !step.ends_with('/')) {
                let siblings = folders.entry(path::parent(step)).or_default();
                if siblings.insert(path::file_name(step).to_owned(), step != key) == Some(true) {
                    break;
                }
            }
        }
        let folders =
            folders.into_iter().map(|(folder, children)| (folder.to_owned(), Arc::new(children))).collect();
        Seen { folders, everything: Some(everything) }
    }
}
