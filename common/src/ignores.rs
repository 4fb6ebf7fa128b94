//! Git's ignore rules in force in a folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::confined::{Root, read_file, read_within};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

pub const FILE_NAME: &str = ".gitignore";
pub const MAX_BYTES: u64 = 1 << 20;

pub const MAX_FILES: usize = 1000;

/// For a store that holds all its rules at once. Compiled, they take hundreds of times their size.
pub fn check_sizes(sizes: impl ExactSizeIterator<Item = u64>) -> std::io::Result<()> {
    if sizes.len() > MAX_FILES || sizes.fold(0, u64::saturating_add) > MAX_BYTES {
        return Err(std::io::Error::other(format!(
            "it has over {MAX_FILES} .gitignore files, or over {MAX_BYTES} bytes in them"
        )));
    }
    Ok(())
}

/// From the outermost folder to the innermost, which wins.
#[derive(Clone, Default)]
pub struct Ignores(Vec<Arc<Gitignore>>);

/// The files of rules that lie outside a root and bear on it, outermost first: each one's folder and content.
#[derive(PartialEq)]
pub struct OuterRules(Vec<(PathBuf, Vec<u8>)>);

impl OuterRules {
    /// Those of the repository that `root` lies in, if it does.
    pub fn of(root: &Path) -> OuterRules {
        let Some(top) = root.ancestors().find(|folder| folder.join(".git").exists()) else {
            return OuterRules(Vec::new());
        };
        let above = root.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
        let files = above.map(|folder| (folder, FILE_NAME)).chain([(top, ".git/info/exclude")]);
        let read = |(folder, name): (&Path, &str)| {
            let file = Some(folder.join(name)).filter(|path| path.is_file())?;
            Some((folder.to_owned(), read_file(&file, MAX_BYTES).ok()?))
        };
        let mut found: Vec<_> = files.filter_map(read).collect();
        found.reverse();
        OuterRules(found)
    }

    /// Someone who serves an ignored folder means it, so rules that ignore the root itself are dropped.
    pub fn for_root(&self, root: &Path) -> Ignores {
        let ignores =
            self.0.iter().fold(Ignores::default(), |ignores, (folder, bytes)| ignores.with(folder, bytes));
        if root.ancestors().any(|folder| ignores.hide(folder, true)) { Ignores::default() } else { ignores }
    }
}

impl Ignores {
    /// These rules and those of `folder`, if it has any.
    pub fn entering(self, root: &Root, folder: &str) -> Ignores {
        match read_within(root.dir(), Path::new(folder).join(FILE_NAME), MAX_BYTES) {
            Ok(bytes) => self.with(&root.path().join(folder), &bytes),
            Err(_) => self,
        }
    }

    /// These rules, and those of a file in `folder`.
    pub fn with(mut self, folder: &Path, file: &[u8]) -> Ignores {
        let mut rules = GitignoreBuilder::new(folder);
        for line in crate::decode::normalized(file).text.lines() {
            // To git, braces are plain characters. It, too, passes over a pattern that it cannot read.
            let line = line.replace("\\{", "{").replace("\\}", "}").replace('{', "\\{").replace('}', "\\}");
            let _ = rules.add_line(None, &line);
        }
        self.0.extend(rules.build().ok().filter(|rules| !rules.is_empty()).map(Arc::new));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn hide(&self, absolute: &Path, is_folder: bool) -> bool {
        let in_force = self
            .0
            .iter()
            .rev()
            .filter(|rules| absolute.parent().is_some_and(|folder| folder.starts_with(rules.path())));
        let mut verdicts = in_force.map(|rules| rules.matched(absolute, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}
