//! Hearing of changes to a folder from the operating system.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(test, not(target_os = "linux")))]
mod portable;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

#[cfg(target_os = "linux")]
pub use linux::Watch;
#[cfg(not(target_os = "linux"))]
pub use portable::Watch;

use super::{OnChange, icloud};
use crate::path;
use common::ignores;

/// Turns a watcher's events into paths to look at again.
pub struct Reporter {
    /// It has no links in it.
    root: PathBuf,
    on_change: OnChange,
    has_failed: AtomicBool,
}

impl Reporter {
    pub fn new(root: &Path, on_change: OnChange) -> Arc<Reporter> {
        Arc::new(Reporter { root: root.to_owned(), on_change, has_failed: AtomicBool::new(false) })
    }

    /// `content_only` says that nothing was created, moved or deleted.
    fn changed(&self, changed: &str, content_only: bool) {
        let offloaded =
            icloud::original(path::file_name(changed)).map(|name| path::join(path::parent(changed), name));
        let changed = offloaded.as_deref().unwrap_or(changed);
        let scope = match path::file_name(changed) {
            ignores::FILE_NAME => path::parent(changed),
            _ if content_only && !path::is_page(changed) => return,
            _ => changed,
        };
        if !path::is_hidden(scope) {
            (self.on_change)(scope.to_owned());
        }
    }

    fn events_were_lost(&self) {
        self.changed("", false);
    }

    fn fail(&self, cause: impl Display) {
        if !self.has_failed.swap(true, Ordering::Relaxed) {
            tracing::warn!(
                "cannot watch {} ({cause}); looking for changes on each call instead",
                self.root.display()
            );
        }
    }

    fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
    }
}
