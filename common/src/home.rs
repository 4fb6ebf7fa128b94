//! Where this program keeps what outlasts a process.

use std::path::PathBuf;
use std::sync::OnceLock;

static MOVED: OnceLock<PathBuf> = OnceLock::new();

/// For `homedir=`, which stands in for the user's home.
pub fn move_to(folder: PathBuf) {
    let _ = MOVED.set(folder);
}

pub fn folder() -> PathBuf {
    MOVED.get().cloned().or_else(std::env::home_dir).unwrap_or_default().join(".openaf-mini-a")
}
