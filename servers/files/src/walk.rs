//! Walking a tree by folder handles, on all cores and in sorted order. Links are never followed.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use cap_std::fs::Dir;
use common::confined::{Child, children_of, open_folder, read_file, read_within};
use common::ignores::{self, Ignores, OuterRules};
use common::text::quoted;
use common::{Call, Error, Result};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use rayon::prelude::*;

use crate::scope::{Place, Scope};

/// The later ones win, as in ripgrep.
const RULE_FILES: [&str; 3] = [ignores::FILE_NAME, ".ignore", ".rgignore"];
const MAX_DEPTH: usize = 100;
/// How many entries are looked at side by side. It bounds the work that is done past a full reply.
const STRIDE: usize = 128;
const MAX_GLOBS: usize = 100;
/// Of all patterns together, since compiling one takes seventy times its size.
const MAX_GLOB_BYTES: usize = 16_000;

pub struct Walk<'w> {
    pub scope: &'w Scope,
    pub call: &'w Call,
    pub max_depth: usize,
    pub includes_hidden: bool,
    pub includes_ignored: bool,
    pub excluded: GlobSet,
    /// It stops once it has this many.
    pub wanted: usize,
}

pub struct Entry<'e> {
    pub dir: &'e Dir,
    pub name: &'e OsStr,
    pub real: &'e Path,
    /// From where the walk started.
    pub relative: &'e Path,
    /// `None` for a link or a special file.
    pub is_folder: Option<bool>,
}

pub struct Found<T> {
    pub items: Vec<T>,
    /// Entries that could not be looked at.
    pub skipped: usize,
}

/// Patterns without a `/` match a name at any depth, as in `.gitignore`.
pub fn globs(patterns: &[String]) -> Result<GlobSet> {
    if patterns.len() > MAX_GLOBS || patterns.iter().map(String::len).sum::<usize>() > MAX_GLOB_BYTES {
        return Err(Error::argument(format!(
            "Give at most {MAX_GLOBS} patterns, of {MAX_GLOB_BYTES} bytes in all."
        )));
    }
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        if pattern.starts_with('!') {
            return Err(Error::argument("A pattern cannot start with `!`. Put it in `exclude`."));
        }
        let bare = pattern.trim_end_matches('/');
        let anchored = if bare.contains('/') {
            bare.trim_start_matches("./").trim_start_matches('/').to_owned()
        } else {
            format!("**/{bare}")
        };
        let glob = GlobBuilder::new(&anchored).literal_separator(true).empty_alternates(true).build();
        set.add(glob.map_err(|error| {
            Error::argument(format!("{} is no glob: {}.", quoted(pattern), error.kind()))
        })?);
    }
    set.build().map_err(|error| Error::argument(format!("The patterns are unusable: {}.", error.kind())))
}

struct Walker<'w, F> {
    walk: &'w Walk<'w>,
    start: &'w Path,
    visit: F,
    skipped: AtomicUsize,
}

impl Walk<'_> {
    /// What `visit` makes of each entry below `start`, or of `start` itself if that is a file.
    pub fn run<T: Send>(
        &self,
        start: &Place,
        visit: impl Fn(&Entry<'_>) -> io::Result<Vec<T>> + Sync,
    ) -> Result<Found<T>> {
        let metadata = start.metadata()?;
        let (parent, name) = start.open_parent(false).map_err(start.failure())?;
        if !metadata.is_dir() {
            start.check_regular(&metadata)?;
            let entry = Entry {
                dir: &parent,
                name: name.as_os_str(),
                real: &start.real,
                relative: name,
                is_folder: Some(false),
            };
            return Ok(Found { items: visit(&entry).map_err(start.failure())?, skipped: 0 });
        }
        let walker = Walker { walk: self, start: &start.real, visit, skipped: AtomicUsize::new(0) };
        let items = walker
            .folder(&parent, name, &start.real, self.rules_above(&start.real), 1)
            .map_err(start.failure())?;
        self.call.check()?;
        Ok(Found { items, skipped: walker.skipped.into_inner() })
    }

    fn rules_above(&self, start: &Path) -> Ignores {
        if self.includes_ignored {
            return Ignores::default();
        }
        let mut between: Vec<_> =
            start.ancestors().take_while(|folder| self.scope.leads_to_allowed(folder)).collect();
        let top = between.last().copied().unwrap_or(start);
        between.reverse();
        between.pop();
        let files = between.into_iter().flat_map(|folder| RULE_FILES.map(|name| (folder, folder.join(name))));
        let read = |(folder, file): (_, PathBuf)| {
            Some((folder, read_file(Some(&file).filter(|file| file.is_file())?, ignores::MAX_BYTES).ok()?))
        };
        files
            .filter_map(read)
            .fold(OuterRules::of(top).for_root(top), |rules, (folder, bytes)| rules.with(folder, &bytes))
    }
}

impl<T: Send, F: Fn(&Entry<'_>) -> io::Result<Vec<T>> + Sync> Walker<'_, F> {
    fn folder(
        &self,
        parent: &Dir,
        name: &Path,
        real: &Path,
        mut rules: Ignores,
        depth: usize,
    ) -> io::Result<Vec<T>> {
        if depth > MAX_DEPTH {
            return Err(io::Error::other("too deep"));
        }
        let dir = open_folder(parent, name)?;
        let mut children = children_of(&dir)?;
        children.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        for file in RULE_FILES
            .iter()
            .filter(|file| !self.walk.includes_ignored && children.iter().any(|child| child.name == **file))
        {
            rules = rules.with(real, &read_within(&dir, file, ignores::MAX_BYTES).unwrap_or_default());
        }
        let mut items = Vec::new();
        for stride in children.chunks(STRIDE) {
            if items.len() >= self.walk.wanted || self.walk.call.check().is_err() {
                break;
            }
            let visit = |child| self.child(&dir, child, real, &rules, depth);
            match stride {
                [only] => items.extend(visit(only)),
                _ => items.par_extend(stride.par_iter().flat_map_iter(visit)),
            }
        }
        items.truncate(self.walk.wanted);
        Ok(items)
    }

    fn child(&self, dir: &Dir, child: &Child, folder: &Path, rules: &Ignores, depth: usize) -> Vec<T> {
        let (walk, real) = (self.walk, folder.join(&child.name));
        let is_hidden = child.name.as_encoded_bytes().starts_with(b".");
        if (is_hidden && !walk.includes_hidden) || !walk.scope.leads_to_allowed(&real) {
            return Vec::new();
        }
        // Some file systems do not say what an entry is.
        let is_folder = child.is_folder.or_else(|| {
            dir.symlink_metadata(&child.name)
                .ok()
                .filter(|found| found.is_dir() || found.is_file())
                .map(|found| found.is_dir())
        });
        let relative = real.strip_prefix(self.start).unwrap_or(&real);
        let is_ignored =
            !walk.includes_ignored && (child.name == ".git" || rules.hide(&real, is_folder == Some(true)));
        if is_ignored || (!walk.excluded.is_empty() && walk.excluded.is_match(relative)) {
            return Vec::new();
        }
        let or_skip = |outcome: io::Result<Vec<T>>| {
            outcome.inspect_err(|_| _ = self.skipped.fetch_add(1, Ordering::Relaxed)).unwrap_or_default()
        };
        let mut items =
            or_skip((self.visit)(&Entry { dir, name: &child.name, real: &real, relative, is_folder }));
        if is_folder == Some(true) && depth < walk.max_depth {
            items.extend(or_skip(self.folder(dir, Path::new(&child.name), &real, rules.clone(), depth + 1)));
        }
        items
    }
}
