//! Where paths go.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

use crate::path;
use crate::write::Rename;

#[derive(Default)]
pub(crate) struct Moves {
    pub(super) renames: HashMap<String, String>,
    /// Folders whose content is renamed piece by piece.
    pub(super) merged: HashMap<String, String>,
    /// The old paths, [comparable](path::comparable).
    sources: HashSet<String>,
    destinations: HashSet<String>,
}

impl Moves {
    pub fn new(renames: &[Rename], merged: &[Rename]) -> Moves {
        let map = |all: &[Rename]| all.iter().map(|Rename { from, to }| (from.clone(), to.clone())).collect();
        Moves {
            renames: map(renames),
            merged: map(merged),
            sources: renames.iter().chain(merged).map(|rename| path::comparable(&rename.from)).collect(),
            destinations: renames.iter().map(|rename| rename.to.clone()).collect(),
        }
    }

    pub fn apply<'p>(&self, path: &'p str) -> Cow<'p, str> {
        let renamed = |above: &str| Some(format!("{}{}", self.renames.get(above)?, &path[above.len()..]));
        let moved = path::ancestors(path).find_map(renamed).or_else(|| self.merged.get(path).cloned());
        moved.map_or(path.into(), Cow::Owned)
    }

    /// Whether `path` moves, if letter case and Unicode form do not count.
    pub(super) fn resembles_source(&self, path: &str) -> bool {
        path::ancestors(&path::comparable(path)).any(|above| self.sources.contains(above))
    }

    pub(super) fn is_destination(&self, path: &str) -> bool {
        path::ancestors(path).any(|above| self.destinations.contains(above))
    }
}
