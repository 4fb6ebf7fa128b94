//! The files that this process obeys, such as a policy. The servers that it starts keep a model from changing them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::home;

/// The variable that passes them on. It is no option, so no command line or mode can override it.
const VARIABLE: &str = "MINI_A_FILES_IN_USE";

static REGISTERED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Those of this process, and of the processes that have started it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct InUse {
    pub settings: Vec<PathBuf>,
    /// `homedir` may have given each process its own.
    pub homes: Vec<PathBuf>,
}

/// Call it on reading a file or folder whose content decides what runs or what is allowed.
pub fn register(path: &Path) {
    let mut registered = REGISTERED.lock();
    if let Ok(path) = std::path::absolute(path)
        && !registered.contains(&path)
    {
        registered.push(path);
    }
}

pub(super) fn all() -> InUse {
    let inherited = std::env::var(VARIABLE).ok().and_then(|json| serde_json::from_str(&json).ok());
    let mut in_use: InUse = inherited.unwrap_or_default();
    in_use.settings.extend(REGISTERED.lock().iter().cloned());
    in_use.homes.extend(std::path::absolute(home::folder()));
    in_use
}

/// The variable to set for a server that this process starts.
pub fn variable() -> (&'static str, OsString) {
    let mut in_use = all();
    for paths in [&mut in_use.settings, &mut in_use.homes] {
        // JSON cannot hold a path that is no text, and neither can an option.
        paths.retain(|path| path.to_str().is_some());
    }
    (VARIABLE, serde_json::to_string(&in_use).unwrap_or_default().into())
}
