//! The files that a model may not read, and those that it may not change even where it may write.
//!
//! `files` asks [`Protected`] before each call, and the shell's sandbox before each system call. All paths given to
//! it are absolute and have their links resolved, and none needs to exist.

pub mod git;
mod git_config;
pub mod in_use;
pub mod lists;
mod made;
mod names;

use std::collections::HashSet;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::git::Repository;
use self::lists::{CREDENTIAL_STORES, PROJECT_SETTINGS};
pub use self::made::MadeFolders;
use self::names::Folded;
pub use self::names::is_env_file;
use crate::options::UserPath;
use crate::{credentials, durable, home};

/// How much of a file of settings is looked at.
pub const HEAD_BYTES: u64 = 1 << 20;
/// How many entries of a folder are looked at, since a browser's profile has many thousands.
const MAX_CHILDREN: usize = 1000;
/// How many `.env` files are looked at for links. All others are still known by their names.
const MAX_ENV_FILES: usize = 100;

#[derive(Default, Deserialize, JsonSchema)]
pub struct ProtectOptions {
    /// Credential files and protected settings to open on purpose, such as `.env,~/.kube`.
    #[serde(default)]
    #[schemars(extend("x-in-root" = true))]
    pub unprotect: Vec<UserPath>,
    /// More files and folders that `readwrite` must not change.
    #[serde(default)]
    #[schemars(extend("x-in-root" = true))]
    pub protect: Vec<UserPath>,
    /// The folder whose `.openaf-mini-a` is protected, besides the one in your home.
    pub homedir: Option<UserPath>,
}

/// Why a path is protected.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reason {
    Credential,
    /// It is run or obeyed later, outside any sandbox.
    Setting,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Change {
    /// Making a regular file, or changing its content or attributes.
    Write,
    MakeFolder,
    /// Putting a link or a whole folder there, which brings along whatever it holds.
    Graft,
    /// Giving it another name, under which it would not be protected.
    Move,
    Remove,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Protected {
    /// Credentials that no list of names finds: moved by a variable, behind a link, or in the system's folders.
    stores: Vec<Located>,
    /// The settings of the home and of the workspaces, which cannot be removed or moved away either.
    settings: Vec<Located>,
    unprotected: Vec<PathBuf>,
    home: PathBuf,
    #[serde(skip)]
    pub made: Arc<MadeFolders>,
    /// Found when first needed, which each command and each call of `files` does anew.
    #[serde(skip)]
    hard_linked_settings: OnceLock<HashSet<(u64, u64)>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Located {
    path: PathBuf,
    folded: Folded,
}

impl Reason {
    /// The sentences that tell a model why `path` is refused, and what the user can do.
    pub fn explain(self, path: &Path) -> String {
        let why = match self {
            Reason::Credential => "holds credentials, so it cannot be read, changed or moved",
            Reason::Setting => "decides what later runs outside the sandbox, so it cannot be changed",
        };
        let path = path.to_string_lossy();
        let path = crate::text::clip(&path, 300);
        format!("`{path}` {why}. Only the user can open it, by starting the server with `unprotect={path}`.")
    }
}

impl Protected {
    /// Relative paths in `options` start at `workspace`.
    pub fn new(options: &ProtectOptions, workspace: &Path) -> Protected {
        if let Some(folder) = &options.homedir {
            home::move_to(folder.to_path_buf());
        }
        let home = resolved(&std::env::home_dir().unwrap_or_default());
        let given = |paths: &[UserPath]| paths.iter().map(|path| workspace.join(&**path)).collect::<Vec<_>>();
        let mut stores = in_home(&home, &[CREDENTIAL_STORES, lists::HOME_STORES].concat());
        stores.extend(lists::SYSTEM_STORES.iter().map(PathBuf::from));
        let in_use = in_use::all();
        stores.extend(in_use.homes);
        // A journal holds copies of files, and a forged one would be rolled back onto any file.
        stores.extend(durable::journal_folders());
        stores.retain(|store| store.symlink_metadata().is_ok() || !store.starts_with(&home));
        // Tools that manage dotfiles leave links in the stores, to files with names that no list has.
        let links: Vec<_> =
            stores.iter().flat_map(|store| children(store)).filter(|path| path.is_symlink()).collect();
        stores.extend(links.into_iter().filter(|link| !is_public(link, &Folded::of(link))));
        let mut settings =
            in_home(&home, &[lists::HOME_SETTINGS, lists::HOME_STORES, PROJECT_SETTINGS].concat());
        settings.extend(given(&options.protect));
        settings.extend(in_use.settings);
        let protected = Protected {
            stores: located(stores),
            settings: located(settings),
            unprotected: given(&options.unprotect).iter().flat_map(|path| both_ends(path)).collect(),
            home,
            made: Arc::default(),
            hard_linked_settings: OnceLock::new(),
        };
        protected.with_workspace(workspace)
    }

    /// Also protects what governs `folder`: its clients' settings and its repository's.
    pub fn with_workspace(mut self, folder: &Path) -> Protected {
        let mut settings: Vec<_> = PROJECT_SETTINGS.iter().map(|name| folder.join(name)).collect();
        if let Some(repository) = Repository::around(folder) {
            settings.extend(repository.settings(&in_home(&self.home, &[".gitconfig", ".config/git/config"])));
        }
        self.settings.extend(located(settings));
        self
    }

    /// Also hides what the `.env` files near the top of `workspace` are links to, or have as a second name.
    pub fn with_env_files(mut self, workspace: &Path) -> Protected {
        const MAX_FOLDERS: usize = 200;
        let env_files = nearest_files(workspace, MAX_FOLDERS, has_env_name).into_iter().take(MAX_ENV_FILES);
        self.stores.extend(located(env_files.filter(|path| path.is_file())));
        self
    }

    pub fn is_unprotected(&self, path: &Path) -> bool {
        self.unprotected.iter().any(|opened| path.starts_with(opened))
    }

    /// Whether the file at `path` may be read. Folders may always be listed.
    pub fn check_read(&self, path: &Path) -> Result<(), Reason> {
        let folded = Folded::of(path);
        let is_environment =
            folded.as_str().starts_with("/proc/") && matches!(folded.file_name(), "environ" | "mem");
        let is_hidden = is_environment
            || is_env_file(folded.file_name())
            || (self.is_in_store(path, &folded) && !is_public(path, &folded))
            || (self.may_hold_credentials(path, &folded) && holds_secret(path));
        if is_hidden && !self.is_unprotected(path) { Err(Reason::Credential) } else { Ok(()) }
    }

    fn is_in_store(&self, path: &Path, folded: &Folded) -> bool {
        folded.find(path, CREDENTIAL_STORES).is_some()
            || self.stores.iter().any(|store| folded.is_within(&store.folded))
    }

    fn may_hold_credentials(&self, path: &Path, folded: &Folded) -> bool {
        let is_listed = |list| folded.find(path, list).is_some_and(|found| found.is_exact);
        let is_command_line = folded.as_str().starts_with("/proc/") && folded.file_name() == "cmdline";
        is_command_line
            || is_listed(lists::MAY_HOLD_CREDENTIALS)
            || is_listed(PROJECT_SETTINGS)
            || self.settings.iter().any(|setting| setting.folded == *folded)
            || (folded.file_name().contains("config") && is_git_config(path))
    }

    /// The device and inode of each credential file that has a second name, under which no list would find it.
    pub fn hard_linked_credentials(&self) -> HashSet<(u64, u64)> {
        let mut found = HashSet::new();
        for store in &self.stores {
            for path in children(&store.path).chain([store.path.clone()]) {
                let metadata = path.symlink_metadata().ok().filter(|metadata| metadata.is_file());
                if let Some(identity) = metadata.and_then(|metadata| shared_inode(&metadata))
                    && self.check_read(&path).is_err()
                {
                    found.insert(identity);
                }
            }
        }
        found
    }

    pub fn check_change(&self, path: &Path, change: Change) -> Result<(), Reason> {
        if self.is_unprotected(path) {
            return Ok(());
        }
        let folded = Folded::of(path);
        if self.changes_credential(path, &folded, change) {
            return Err(Reason::Credential);
        }
        if self.changes_setting(path, &folded, change) {
            return Err(Reason::Setting);
        }
        self.check_git_change(path, change)
    }

    fn changes_credential(&self, path: &Path, folded: &Folded, change: Change) -> bool {
        // Wherever a `.env` file is moved with its folder, its name still hides it.
        let stores = self.stores.iter().filter(|store| !is_env_file(store.folded.file_name()));
        if touches(stores, path, folded, change) {
            return true;
        }
        if let Some(store) = folded.find(path, CREDENTIAL_STORES) {
            // A clone may bring a `.ssh` of test keys along.
            return change == Change::Move || !self.is_new(store.base);
        }
        let leads_to_stores = folded.leading_to(path, CREDENTIAL_STORES);
        let is_file = || path.symlink_metadata().is_ok_and(|found| !found.is_dir());
        match change {
            Change::Move => {
                leads_to_stores.iter().any(|(_, store)| store.exists())
                    || (is_file() && self.check_read(path).is_err())
            }
            Change::Graft if leads_to_stores.iter().any(|(base, _)| *base == self.home) => true,
            // Nobody could put back what a model overwrites or removes unseen. Packages ship such files by mistake.
            _ => {
                self.check_read(path).is_err()
                    && is_file()
                    && folded.find(path, lists::GENERATED_FOLDERS).is_none()
                    && !path.parent().is_some_and(|folder| self.is_new(folder))
            }
        }
    }

    fn changes_setting(&self, path: &Path, folded: &Folded, change: Change) -> bool {
        if touches(&self.settings, path, folded, change)
            || (change == Change::Write && self.is_second_name_of_setting(path))
        {
            return true;
        }
        let is_listed = || folded.find(path, PROJECT_SETTINGS).is_some_and(|found| !self.is_new(found.base));
        let leads_to_listed =
            || folded.leading_to(path, PROJECT_SETTINGS).iter().any(|(base, _)| !self.is_new(base));
        match change {
            Change::Write => is_listed(),
            Change::Graft => is_listed() || leads_to_listed(),
            Change::MakeFolder | Change::Move | Change::Remove => false,
        }
    }

    /// A write reaches every hard link of a file.
    fn is_second_name_of_setting(&self, path: &Path) -> bool {
        let inode_of = |path: &Path| {
            path.metadata().ok().filter(|found| found.is_file()).and_then(|file| shared_inode(&file))
        };
        let Some(inode) = inode_of(path) else { return false };
        let find = || {
            let settings = self.settings().flat_map(|setting| children(setting).chain([setting.to_owned()]));
            settings.filter_map(|setting| inode_of(&setting)).collect()
        };
        self.hard_linked_settings.get_or_init(find).contains(&inode)
    }

    /// The part of [`Protected::check_change`] that keeps every repository, old or new, from running planted code.
    pub fn check_git_change(&self, path: &Path, change: Change) -> Result<(), Reason> {
        let arms_repository = || git::completed_by(path).is_some_and(|folder| !git::is_inert(folder));
        let is_refused = match change {
            Change::Write => {
                git::is_hook(path) || git::is_config(path) || (!path.exists() && arms_repository())
            }
            Change::Graft => {
                git::is_hook(path) || git::is_hooks_folder(path) || git::is_config(path) || arms_repository()
            }
            Change::MakeFolder => arms_repository(),
            Change::Move | Change::Remove => {
                git::governed_by(path).is_some_and(|git_dir| !self.is_new(git_dir))
            }
        };
        if is_refused && !self.is_unprotected(path) { Err(Reason::Setting) } else { Ok(()) }
    }

    /// Whether a repository's configuration at `path` may go from `old` to `new`. Git must be able to note which
    /// branch tracks which, and to set up a new repository.
    pub fn check_git_config(&self, path: &Path, old: &str, new: &str) -> Result<(), Reason> {
        let git_dir = path.parent().unwrap_or(path);
        let is_new = self.is_new(git_dir);
        let may_differ = |setting: &git_config::Setting| {
            // `git mv` and `git submodule deinit` change where a submodule's worktree is.
            let moves_submodule = setting.key == "core.worktree"
                && !git_dir.ends_with(".git")
                && (git::names_submodule(setting, git_dir) || git_config::settings(old).contains(setting));
            setting.is_bookkeeping()
                || moves_submodule
                || (is_new && git::is_for_new_repository(setting, git_dir))
        };
        let is_allowed = self.is_unprotected(path) || git_config::differ_only_in(old, new, may_differ);
        if is_allowed { Ok(()) } else { Err(Reason::Setting) }
    }

    /// Whether `folder` is a model's own work, or is yet to be made.
    pub fn is_new(&self, folder: &Path) -> bool {
        folder.symlink_metadata().map_or(true, |found| self.made.contains(&found))
    }

    /// The credentials that are known by their place, for a sandbox that cannot judge names.
    pub fn stores(&self) -> impl Iterator<Item = &Path> {
        self.stores.iter().map(|store| &*store.path).filter(|path| !self.is_unprotected(path))
    }

    /// The settings that are known by their place, for a sandbox that cannot judge names.
    pub fn settings(&self) -> impl Iterator<Item = &Path> {
        self.settings.iter().map(|setting| &*setting.path).filter(|path| !self.is_unprotected(path))
    }

    pub fn unprotected(&self) -> &[PathBuf] {
        &self.unprotected
    }
}

/// Whether `path` is the configuration of a repository or of a user, which git cannot do without.
pub fn is_git_config(path: &Path) -> bool {
    git::is_config(path) || path.ends_with(".gitconfig") || path.ends_with(".config/git/config")
}

/// Whether a line of git's configuration has a token. Many of its names, such as `signingkey`, only sound like a secret's.
pub fn is_secret_git_line(line: &str) -> bool {
    let lower = line.to_lowercase();
    // The patterns take longer to compile than git takes to run.
    let is_suspect = ["@", "pass", "token", "secret", "apikey"].iter().any(|sign| lower.contains(sign));
    let is_plain_email = lower.trim_start().starts_with("email") || lower.contains("= git@");
    lower.contains("authorization:")
        || (is_suspect
            && !is_plain_email
            && (credentials::without_logins(line) != line || credentials::holds_credential(line)))
}

fn holds_secret(settings: &Path) -> bool {
    let text = head_of(settings);
    if is_git_config(settings) {
        return text.lines().any(is_secret_git_line);
    }
    let has_maven_password = text.split("<password>").skip(1).any(|value| !value.starts_with(['$', '{']));
    credentials::holds_credential(&text) || credentials::embeds_secret(&text) || has_maven_password
}

/// The files that are `wanted` in the first `max_folders` folders of `workspace`, nearest first.
pub fn nearest_files(workspace: &Path, max_folders: usize, wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut folders = vec![workspace.to_owned()];
    for index in 0..max_folders {
        let Some(folder) = folders.get(index) else { break };
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let path = entry.path();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                found.extend(Some(path).filter(|path| wanted(path)));
            } else if !path.ends_with(".git")
                && !lists::GENERATED_FOLDERS.iter().any(|name| path.ends_with(name))
            {
                folders.push(path);
            }
        }
    }
    found
}

pub fn has_env_name(path: &Path) -> bool {
    path.file_name().is_some_and(|name| is_env_file(&name.to_string_lossy()))
}

/// Whether `path` is that of a credential file in anyone's home or project, by its names alone.
pub fn has_credential_name(path: &Path) -> bool {
    let folded = Folded::of(path);
    has_env_name(path) || (folded.find(path, CREDENTIAL_STORES).is_some() && !is_public(path, &folded))
}

fn is_public(path: &Path, folded: &Folded) -> bool {
    folded.find(path, lists::PUBLIC_PARTS).is_some() || folded.file_name().ends_with(".pub")
}

/// Whether `change` reaches one of `places`, or swaps a folder on the way to it.
fn touches<'p>(
    places: impl IntoIterator<Item = &'p Located>,
    path: &Path,
    folded: &Folded,
    change: Change,
) -> bool {
    let swaps_folder =
        matches!(change, Change::Move | Change::Graft) || (change == Change::Remove && path.is_symlink());
    places
        .into_iter()
        .any(|place| folded.is_within(&place.folded) || (swaps_folder && place.folded.is_within(folded)))
}

/// Each of `names` in the home, and wherever a variable has moved it.
fn in_home(home: &Path, names: &[&str]) -> Vec<PathBuf> {
    let mut paths: Vec<_> = names.iter().map(|name| home.join(name)).collect();
    for (variable, usual) in lists::MOVING_VARIABLES {
        let value = std::env::var_os(variable).unwrap_or_default();
        // `/dev/null` is how people turn such a file off.
        for moved in std::env::split_paths(&value)
            .filter(|path| (path.is_absolute() || path.is_file()) && !path.starts_with("/dev/null"))
        {
            let below = names.iter().filter(|name| names::starts_with_names(name, usual));
            paths.extend(
                below.map(|name| {
                    moved.join(name[usual.len()..].trim_start_matches('/')).components().collect()
                }),
            );
        }
    }
    paths
}

fn located(paths: impl IntoIterator<Item = PathBuf>) -> Vec<Located> {
    let all = paths.into_iter().flat_map(|path| both_ends(&path));
    all.map(|path| Located { folded: Folded::of(&path), path }).collect()
}

/// Where `path` is and, if it is a link, where it leads.
fn both_ends(path: &Path) -> Vec<PathBuf> {
    let mut ends = vec![resolved(path)];
    if let Some((folder, name)) = path.parent().zip(path.file_name()).filter(|_| path.is_symlink()) {
        ends.push(resolved(folder).join(name));
    }
    ends
}

/// `path` with its links resolved, as far as it exists.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let existing = path.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&path);
    let mut real = existing.canonicalize().unwrap_or_else(|_| existing.to_owned());
    for step in path.components().skip(existing.components().count()) {
        match step {
            Component::ParentDir => _ = real.pop(),
            step => real.push(step),
        }
    }
    real
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().take(MAX_CHILDREN).map(|entry| entry.path())
}

/// The start of a regular file as text, with a line for each word of a command line. It is empty if there is no such file.
fn head_of(path: &Path) -> String {
    let mut bytes = Vec::new();
    if path.is_file() {
        let _ = std::fs::File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut bytes));
    }
    crate::decode::lossy(&bytes).text.replace('\0', "\n")
}

/// The device and inode of a file that has more than one name.
#[cfg(unix)]
pub fn shared_inode(metadata: &std::fs::Metadata) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    (metadata.nlink() > 1).then(|| (metadata.dev(), metadata.ino()))
}

#[cfg(not(unix))]
pub fn shared_inode(_: &std::fs::Metadata) -> Option<(u64, u64)> {
    None
}
