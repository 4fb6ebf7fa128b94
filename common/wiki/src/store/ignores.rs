//! The `.gitignore` rules in force in a folder.

use std::path::Path;
use std::sync::Arc;

use common::confined::Root;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

pub const FILE_NAME: &str = ".gitignore";
const MAX_BYTES: u64 = 1 << 20;

/// From the outermost folder to the innermost, which wins.
#[derive(Clone, Default)]
pub struct Ignores(Vec<Arc<Gitignore>>);

impl Ignores {
    /// The rules of the repository that `root` lies in. Someone who serves an ignored folder means it, so
    /// rules that ignore the root itself are dropped.
    pub fn above(root: &Path) -> Ignores {
        let Some(depth) = root.ancestors().position(|folder| folder.join(".git").exists()) else {
            return Ignores::default();
        };
        let folders: Vec<_> = root.ancestors().take(depth + 1).collect();
        let mut ignores = Ignores::default();
        for step in folders.windows(2).rev() {
            if let Ok(outer) = Root::open(step[1]) {
                ignores = ignores.entering(&outer, "");
            }
            if ignores.hide(step[0], true) {
                return Ignores::default();
            }
        }
        ignores
    }

    /// These rules and those of `folder`, if it has any.
    pub fn entering(mut self, root: &Root, folder: &str) -> Ignores {
        if let Ok(bytes) = root.read(&crate::path::join(folder, FILE_NAME), MAX_BYTES) {
            let mut rules = GitignoreBuilder::new(root.path().join(folder));
            for line in encoding_rs::UTF_8.decode(&bytes).0.lines() {
                // Git, too, passes over a pattern that it cannot read.
                let _ = rules.add_line(None, line);
            }
            self.0.extend(rules.build().map(Arc::new));
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn hide(&self, absolute: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.0.iter().rev().map(|rules| rules.matched(absolute, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}
