//! inotify, which takes a watch for each folder. Each thread of a listing adds its own, and only for folders that
//! are served; going through `notify`'s one thread slows the start on a large wiki.

use std::io::ErrorKind;
use std::sync::Arc;

use foldhash::HashMap;
use inotify::{EventMask, Inotify, WatchDescriptor, WatchMask, Watches};
use parking_lot::Mutex;

use super::Reporter;
use crate::path;

const EVENTS: WatchMask = WatchMask::CREATE
    .union(WatchMask::DELETE)
    .union(WatchMask::MOVE)
    .union(WatchMask::MODIFY)
    .union(WatchMask::ATTRIB)
    .union(WatchMask::ONLYDIR)
    .union(WatchMask::DONT_FOLLOW);

type Folders = Arc<Mutex<HashMap<WatchDescriptor, String>>>;

pub struct Watch {
    watches: Watches,
    folders: Folders,
    reporter: Arc<Reporter>,
}

impl Watch {
    pub fn start(reporter: Arc<Reporter>) -> Option<Watch> {
        let inotify = Inotify::init().inspect_err(|error| reporter.fail(error)).ok()?;
        let watch =
            Watch { watches: inotify.watches(), folders: Folders::default(), reporter: reporter.clone() };
        let folders = watch.folders.clone();
        std::thread::spawn(move || listen(inotify, &folders, &reporter));
        Some(watch)
    }

    /// A folder that was moved keeps its descriptor, and gets its new path here.
    pub fn cover(&self, folder: &str) {
        if self.reporter.has_failed() {
            return;
        }
        match self.watches.clone().add(self.reporter.root.join(folder), EVENTS) {
            Ok(descriptor) => drop(self.folders.lock().insert(descriptor, folder.to_owned())),
            // Such a folder has nothing to serve.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::PermissionDenied
                ) => {}
            Err(error) => {
                let is_limit = error.kind() == ErrorKind::StorageFull;
                self.reporter.fail(if is_limit {
                    "fs.inotify.max_user_watches is reached".to_owned()
                } else {
                    error.to_string()
                });
                // Other programs share the limit.
                self.remove_all();
            }
        }
    }

    pub fn is_complete(&self) -> bool {
        !self.reporter.has_failed()
    }

    fn remove_all(&self) {
        for (descriptor, _) in self.folders.lock().drain() {
            let _ = self.watches.clone().remove(descriptor);
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.remove_all();
    }
}

/// Ends when the last watch has gone.
fn listen(mut inotify: Inotify, folders: &Folders, reporter: &Reporter) {
    let mut buffer = vec![0; 16 << 10];
    loop {
        let events = match inotify.read_events_blocking(&mut buffer) {
            Ok(events) => events,
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Err(error) => return reporter.fail(error),
        };
        for event in events {
            if event.mask.contains(EventMask::Q_OVERFLOW) {
                reporter.events_were_lost();
            } else if event.mask.contains(EventMask::IGNORED) {
                let mut folders = folders.lock();
                folders.remove(&event.wd);
                if folders.is_empty() {
                    return;
                }
            } else if let Some((folder, name)) = { folders.lock().get(&event.wd).cloned() }.zip(event.name) {
                reporter
                    .changed(&path::join(&folder, &name.to_string_lossy()), event.mask == EventMask::MODIFY);
            }
        }
    }
}
