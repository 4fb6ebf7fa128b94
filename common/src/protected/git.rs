//! Where git keeps what it runs and obeys.

use std::path::{Path, PathBuf};

use super::git_config::{self, Setting};
use super::lists::HOOK_MANAGERS;
use super::{children, head_of, resolved};
use crate::options::UserPath;

/// The repository that git would use in a folder.
#[derive(Debug)]
pub struct Repository {
    worktree: PathBuf,
    /// It holds this worktree's index and `HEAD`.
    pub git_dir: PathBuf,
    /// It holds the objects, the hooks and the configuration. Only in a linked worktree is it not `git_dir`.
    pub common_dir: PathBuf,
}

impl Repository {
    pub fn around(folder: &Path) -> Option<Repository> {
        let worktree = folder.ancestors().find(|folder| folder.join(".git").exists())?.to_owned();
        let entry = worktree.join(".git");
        let git_dir = match entry.is_dir() {
            true => entry.canonicalize().ok()?,
            false => pointed_at(&worktree, head_of(&entry).strip_prefix("gitdir:")?)?,
        };
        let common_dir =
            pointed_at(&git_dir, &head_of(&git_dir.join("commondir"))).unwrap_or(git_dir.clone());
        Some(Repository { worktree, git_dir, common_dir })
    }

    /// Whether the repository agrees that this worktree is its own. Anyone who can write a folder can make its `.git`
    /// point at any repository, so only then may the repository be opened for writing.
    pub fn owns_worktree(&self) -> bool {
        let entry = self.worktree.join(".git");
        if self.git_dir != self.common_dir {
            let is_listed = self.git_dir.parent() == Some(&self.common_dir.join("worktrees"));
            return is_listed
                && pointed_at(&self.git_dir, &head_of(&self.git_dir.join("gitdir"))) == Some(entry);
        }
        let names_worktree = |setting: &Setting| {
            setting.key == "core.worktree"
                && pointed_at(&self.git_dir, &setting.value).as_ref() == Some(&self.worktree)
        };
        self.git_dir == entry
            || git_config::settings(&head_of(&self.git_dir.join("config"))).iter().any(names_worktree)
    }

    /// The files and folders that decide what git runs here. They need not exist.
    pub(super) fn settings(&self, user_configs: &[PathBuf]) -> Vec<PathBuf> {
        let config = self.common_dir.join("config");
        let mut hooks = vec![self.common_dir.join("hooks")];
        let mut paths =
            vec![config.clone(), self.git_dir.join("config.worktree"), self.git_dir.join("commondir")];
        if !self.worktree.join(".git").is_dir() || self.worktree.join(".git").is_symlink() {
            paths.push(self.worktree.join(".git"));
        }
        for file in user_configs.iter().chain([&config]) {
            for setting in git_config::settings(&head_of(file)) {
                let named = UserPath::from(setting.value.trim_matches('"').to_owned());
                match &*setting.key {
                    "core.hookspath" => hooks.push(resolved(&self.worktree.join(&*named))),
                    "include.path" | "includeif.*.path" => {
                        paths.push(resolved(&file.with_file_name("").join(&*named)))
                    }
                    _ => {}
                }
            }
        }
        let installed: String = hooks
            .iter()
            .flat_map(|folder| children(folder))
            .filter(|hook| !is_sample(hook))
            .map(|hook| head_of(&hook))
            .collect();
        for (_, files) in HOOK_MANAGERS.iter().filter(|(word, _)| installed.contains(word)) {
            paths.extend(files.iter().map(|file| self.worktree.join(file)));
        }
        // A hook is often a link to a script in the worktree.
        let links = hooks.iter().flat_map(|folder| children(folder)).filter(|hook| hook.is_symlink());
        paths.extend(links.map(|hook| resolved(&hook)));
        // `core.hooksPath=/dev/null` turns hooks off, and `.` would make the whole worktree read-only.
        paths.extend(
            hooks.into_iter().filter(|path| !path.starts_with("/dev") && !self.worktree.starts_with(path)),
        );
        paths
    }
}

fn pointed_at(base: &Path, written: &str) -> Option<PathBuf> {
    Some(written.trim()).filter(|path| !path.is_empty()).and_then(|path| base.join(path).canonicalize().ok())
}

fn has_name(path: &Path, name: &str) -> bool {
    path.file_name().is_some_and(|found| found.to_string_lossy().to_uppercase() == name.to_uppercase())
}

fn has_entry(folder: &Path, name: &str) -> bool {
    folder.join(name).symlink_metadata().is_ok()
}

/// Git takes any folder with these two for a repository, whatever its name, once a `.git` file points at it.
pub fn is_git_dir(folder: &Path) -> bool {
    has_name(folder, ".git") || (has_entry(folder, "objects") && has_entry(folder, "refs"))
}

/// Whether `path` is the configuration of some repository.
pub fn is_config(path: &Path) -> bool {
    has_name(path, "config.worktree") || (has_name(path, "config") && path.parent().is_some_and(is_git_dir))
}

pub(super) fn is_hooks_folder(path: &Path) -> bool {
    has_name(path, "hooks") && path.parent().is_some_and(is_git_dir)
}

/// Whether `path` is, or lies in, something that some repository may run. `git init` writes only samples.
pub(super) fn is_hook(path: &Path) -> bool {
    path.ancestors().skip(1).any(is_hooks_folder) && !is_sample(path)
}

/// The repository whose hooks or configuration `path` is, lies in, or is the `.git` of.
pub(super) fn governed_by(path: &Path) -> Option<&Path> {
    if has_name(path, ".git") && path.is_dir() {
        return Some(path);
    }
    let hooks = path.ancestors().find(|folder| is_hooks_folder(folder)).filter(|_| !is_sample(path));
    hooks.or(is_config(path).then_some(path))?.parent()
}

fn is_sample(hook: &Path) -> bool {
    hook.extension().is_some_and(|extension| extension == "sample")
}

/// The folder that becomes a repository when `path` is made.
pub fn completed_by(path: &Path) -> Option<&Path> {
    let other =
        if has_name(path, "objects") { "refs" } else { has_name(path, "refs").then_some("objects")? };
    path.parent().filter(|folder| has_entry(folder, other))
}

/// Whether a folder that is about to become a repository brings no hook and no setting that runs anything.
pub(super) fn is_inert(folder: &Path) -> bool {
    let (hooks, config) = (folder.join("hooks"), folder.join("config"));
    let has_hooks = hooks.is_symlink() || children(&hooks).any(|hook| !is_sample(&hook));
    let is_plain_file =
        |found: std::fs::Metadata| found.is_dir() || (found.is_file() && found.len() < super::HEAD_BYTES);
    !has_hooks
        && config.symlink_metadata().map_or(true, is_plain_file)
        && git_config::differ_only_in("", &head_of(&config), |setting| is_for_new_repository(setting, folder))
}

pub(super) fn is_for_new_repository(setting: &Setting, git_dir: &Path) -> bool {
    setting.is_bookkeeping() || setting.is_setting_up() || names_submodule(setting, git_dir)
}

/// A submodule's repository names its worktree. Any other folder would let a later checkout write there.
pub(super) fn names_submodule(setting: &Setting, git_dir: &Path) -> bool {
    setting.key == "core.worktree"
        && pointed_at(git_dir, &setting.value).is_some_and(|worktree| worktree.join(".git").is_file())
}
