//! Matching paths against the lists.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::lists::EXAMPLE_WORDS;

/// A path in the form in which it is compared: in lower case, with `/` between its names.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Folded(String);

/// Where a listed name stands in a path.
pub struct Match<'p> {
    /// The folder below which the name starts.
    pub base: &'p Path,
    /// Whether the path is the listed one, and not something inside it.
    pub is_exact: bool,
}

impl Folded {
    pub fn of(path: &Path) -> Folded {
        // Upper case comes first, since disks that ignore case also take `ſ` for `s`.
        let text = path.to_string_lossy();
        let folded =
            if text.is_ascii() { text.to_ascii_lowercase() } else { text.to_uppercase().to_lowercase() };
        Folded(if cfg!(windows) { folded.replace('\\', "/") } else { folded })
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn file_name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_within(&self, folder: &Folded) -> bool {
        starts_with_names(&self.0, &folder.0)
    }

    /// Each way to end the path, shortest first, with the number of names in it.
    fn endings(&self) -> impl Iterator<Item = (&str, usize)> {
        self.0.rmatch_indices('/').map(|(slash, _)| &self.0[slash + 1..]).zip(1..)
    }

    /// The first of `list` that `path`, of which this is the folded form, is or lies in.
    pub fn find<'p>(&self, path: &'p Path, list: &[&str]) -> Option<Match<'p>> {
        self.endings().filter(|(ending, _)| may_be_listed(ending)).find_map(|(ending, names)| {
            let listed = list.iter().find(|listed| starts_with_names(ending, listed))?;
            Some(Match { base: path.ancestors().nth(names)?, is_exact: listed.len() == ending.len() })
        })
    }

    /// The listed paths on the way to which `path` is a folder, as `.vscode` is for `.vscode/mcp.json`, each with its base.
    pub fn leading_to<'p>(&self, path: &'p Path, list: &[&str]) -> Vec<(&'p Path, PathBuf)> {
        let mut found = Vec::new();
        for ((ending, _), base) in self.endings().zip(path.ancestors().skip(1)) {
            let deeper =
                list.iter().filter(|listed| listed.len() > ending.len() && starts_with_names(listed, ending));
            found.extend(deeper.map(|listed| (base, base.join(listed))));
        }
        found
    }
}

/// Whether `ending` starts as some listed name does. Few do, which spares each file of a search all the lists.
fn may_be_listed(ending: &str) -> bool {
    const STARTS: [&str; 9] =
        [".", "_", "library", "appdata", "snap", "opencode", "node_modules", "site-packages", "target"];
    STARTS.iter().any(|start| ending.starts_with(start))
}

/// Whether `path` is `start` or lies below it.
pub fn starts_with_names(path: &str, start: &str) -> bool {
    let (path, start) = (path.as_bytes(), start.as_bytes());
    path.get(start.len()).is_none_or(|next| *next == b'/')
        && path.get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start))
}

/// Whether a file's name is that of a `.env` file with real values: `.env`, `.env.local` or `prod.env`.
pub fn is_env_file(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_variant = name.strip_prefix(".env").is_some_and(|rest| rest.starts_with(['.', '-', '_', '~']));
    let is_example = || name.split(['.', '-', '_']).any(|word| EXAMPLE_WORDS.contains(&word));
    // Go does not build without the `go.env` in its own folder.
    (is_variant || name.ends_with(".env") || name == ".dev.vars") && name != "go.env" && !is_example()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn env_files_are_told_from_their_examples() {
        for name in [".env", ".ENV", ".env.local", ".env.production.bak", ".env-old", ".env~", "prod.env"] {
            assert!(is_env_file(name), "{name}");
        }
        for name in
            [".env.example", ".env.local.sample", "example.env", ".env.dist", "env", ".environment", "go.env"]
        {
            assert!(!is_env_file(name), "{name}");
        }
    }

    #[test]
    fn every_listed_name_is_found() {
        use super::super::lists::*;
        for list in
            [CREDENTIAL_STORES, PUBLIC_PARTS, MAY_HOLD_CREDENTIALS, PROJECT_SETTINGS, GENERATED_FOLDERS]
        {
            for path in list.iter().map(|name| Path::new("/a").join(name)) {
                assert!(Folded::of(&path).find(&path, list).is_some(), "{path:?}");
            }
        }
    }

    #[test]
    fn a_listed_name_matches_whole_names_in_any_case() {
        let base = |path: &'static str| {
            let path = Path::new(path);
            Folded::of(path).find(path, &[".ssh", ".config/Gh"]).map(|found| found.base)
        };
        assert_eq!(base("/Home/É/.ſSH/id"), Some(Path::new("/Home/É")));
        assert_eq!(base("/a/.config/gh"), Some(Path::new("/a")));
        assert_eq!([base("/a/.sshd/id"), base("/a/x.ssh"), base("/a/.config/ghc/x")], [None; 3]);
    }
}
