//! Tools' caches and leavings. A command must not write the user's own caches, from which code runs later outside the
//! sandbox, and yet few builds run without one.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use common::credentials;

use super::Confinement;

/// The variable that moves a cache, and where that is in the home otherwise.
const CACHES: [(&str, &str); 14] = [
    ("CARGO_HOME", ".cargo"),
    ("GOPATH", "go"),
    ("GRADLE_USER_HOME", ".gradle"),
    ("npm_config_cache", ".npm"),
    ("YARN_GLOBAL_FOLDER", ".yarn/berry"),
    ("BUN_INSTALL_CACHE_DIR", ".bun/install/cache"),
    ("YARN_CACHE_FOLDER", ".cache/yarn"),
    ("COREPACK_HOME", ".cache/node/corepack"),
    ("PIP_CACHE_DIR", ".cache/pip"),
    ("UV_CACHE_DIR", ".cache/uv"),
    ("POETRY_CACHE_DIR", ".cache/pypoetry"),
    ("PRE_COMMIT_HOME", ".cache/pre-commit"),
    ("GOCACHE", ".cache/go-build"),
    ("CCACHE_DIR", ".cache/ccache"),
];
/// Caches that tools can use read-only. Without a network, an empty one in their place would lack every dependency.
const USABLE_READ_ONLY: [&str; 3] = ["CARGO_HOME", "GOPATH", "COREPACK_HOME"];
/// Folders of caches that no one variable should move.
const SHARED_FOLDERS: [&str; 2] = [".cache", ".m2/repository"];
/// Variables that move what test runners and linters would write into a read-only project.
const LEAVINGS: [&str; 5] =
    ["CARGO_TARGET_DIR", "RUFF_CACHE_DIR", "MYPY_CACHE_DIR", "COVERAGE_FILE", "HYPOTHESIS_STORAGE_DIRECTORY"];

fn home() -> PathBuf {
    std::env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or_default()
}

fn location(variable: &str, usual: &str) -> PathBuf {
    let moved =
        [variable, &variable.to_uppercase()].into_iter().find_map(std::env::var_os).map(PathBuf::from);
    let path = moved.filter(|path| path.is_absolute()).unwrap_or_else(|| home().join(usual));
    path.canonicalize().unwrap_or(path)
}

/// The part of a cache's folder that is a cache. People keep their own work beside `pkg` in a `GOPATH`.
fn cached_part(variable: &str, usual: &str) -> PathBuf {
    let folder = location(variable, usual);
    if variable == "GOPATH" { folder.join("pkg") } else { folder }
}

/// The caches that exist, without those that lie in another.
#[cfg(target_os = "linux")]
pub fn existing() -> Vec<PathBuf> {
    let shared = SHARED_FOLDERS.iter().filter_map(|name| home().join(name).canonicalize().ok());
    let all = CACHES.iter().map(|(variable, usual)| cached_part(variable, usual)).chain(shared);
    super::outermost(
        all.filter(|path| path.is_absolute() && path.is_dir() && !home().starts_with(path)).collect(),
    )
}

/// The variables that point tools at private caches, where the user's own have no private overlay.
pub fn variables(confinement: &Confinement) -> io::Result<BTreeMap<OsString, OsString>> {
    let (sandbox, private) = (&confinement.sandbox, confinement.cache_folder());
    let mut variables = BTreeMap::<OsString, OsString>::new();
    for (variable, usual) in CACHES {
        let users = cached_part(variable, usual);
        let is_usable =
            confinement.private.iter().chain(&sandbox.extra_writable).any(|folder| users.starts_with(folder))
                || (USABLE_READ_ONLY.contains(&variable) && !sandbox.has_network && users.is_dir());
        if !is_usable {
            variables.insert(variable.into(), private.join(variable).into());
        }
    }
    if let Some(cargo_home) = variables.get(&OsString::from("CARGO_HOME")) {
        copy_without_credentials(
            &location("CARGO_HOME", ".cargo").join("config.toml"),
            &Path::new(cargo_home).join("config.toml"),
        )?;
    }
    // `~/.npmrc` is hidden for its tokens, but also names the registry.
    let npmrc = location("NPM_CONFIG_USERCONFIG", ".npmrc");
    if !sandbox.protected.is_unprotected(&npmrc) && copy_without_credentials(&npmrc, &private.join("npmrc"))?
    {
        variables.insert("NPM_CONFIG_USERCONFIG".into(), private.join("npmrc").into());
    }
    // Java does not look at `$TMPDIR`.
    let java =
        common::child::environment().find(|(name, _)| name == "JAVA_TOOL_OPTIONS").unwrap_or_default().1;
    let java = format!(
        "{} -Djava.io.tmpdir=\"{}\"",
        java.to_string_lossy(),
        confinement.temporary_folder().display()
    );
    variables.insert("JAVA_TOOL_OPTIONS".into(), java.trim_start().into());
    if sandbox.is_read_only() {
        variables.extend(LEAVINGS.map(|variable| (variable.into(), private.join(variable).into())));
        let pytest = std::env::var("PYTEST_ADDOPTS").unwrap_or_default();
        variables
            .insert("PYTEST_ADDOPTS".into(), format!("{pytest} -o cache_dir=$TMPDIR/pytest-cache").into());
        variables.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());
        variables.insert("GIT_OPTIONAL_LOCKS".into(), "0".into());
    }
    Ok(variables)
}

/// Copies the headings and the plain `name = value` lines of a file of settings. False if there is no such file.
fn copy_without_credentials(source: &Path, target: &Path) -> io::Result<bool> {
    let Some(text) = common::confined::read_file(source, common::protected::HEAD_BYTES)
        .ok()
        .and_then(|bytes| common::decode::strict(&bytes))
    else {
        return Ok(false);
    };
    let is_toml = source.extension().is_some_and(|extension| extension == "toml");
    let is_plain = |line: &&str| match line.split_once('=').map(|(name, _)| name.trim()) {
        _ if credentials::holds_credential(line) || line.trim_start().starts_with(['#', ';']) => false,
        // npm's credentials are named after their registry, or start with `_`.
        Some(name) => !credentials::is_secret_name(name) && !name.starts_with(['/', '_']) && name != "key",
        None => is_toml,
    };
    std::fs::create_dir_all(target.parent().unwrap_or(target))?;
    std::fs::write(
        target,
        text.lines().filter(is_plain).map(|line| format!("{line}\n")).collect::<String>(),
    )?;
    Ok(true)
}
