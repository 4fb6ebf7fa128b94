//! inotify, which takes a watch for each folder. Each thread of a listing adds its own, and only for folders that
//! are served; going through `notify`'s one thread slows the start on a large wiki.

use std::io::ErrorKind;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use inotify::{EventMask, Inotify, WatchDescriptor, WatchMask, Watches};
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::Reporter;
use crate::path;

const EVENTS: WatchMask = WatchMask::CREATE
    .union(WatchMask::DELETE)
    .union(WatchMask::MOVE)
    .union(WatchMask::MODIFY)
    .union(WatchMask::ATTRIB)
    .union(WatchMask::ONLYDIR)
    .union(WatchMask::DONT_FOLLOW);

/// A flood of events must not hold up a call.
const FLUSH_PATIENCE: Duration = Duration::from_millis(50);

/// The kernel's queue of events.
struct Queue {
    descriptor: OwnedFd,
    /// Held from taking events off it until they are reported.
    in_hand: Mutex<()>,
}

impl Queue {
    fn has_events(&self, wait: Option<&Timespec>) -> bool {
        poll(&mut [PollFd::new(&self.descriptor, PollFlags::IN)], wait) != Ok(0)
    }
}

type Folders = Arc<Mutex<HashMap<WatchDescriptor, String>>>;

pub struct Watch {
    watches: Watches,
    queue: Arc<Queue>,
    folders: Folders,
    reporter: Arc<Reporter>,
}

impl Watch {
    pub fn start(reporter: Arc<Reporter>) -> Option<Watch> {
        let inotify = Inotify::init().inspect_err(|error| reporter.fail(error)).ok()?;
        let descriptor =
            inotify.as_fd().try_clone_to_owned().inspect_err(|error| reporter.fail(error)).ok()?;
        let (queue, folders) =
            (Arc::new(Queue { descriptor, in_hand: Mutex::default() }), Folders::default());
        let watch = Watch {
            watches: inotify.watches(),
            queue: queue.clone(),
            folders: folders.clone(),
            reporter: reporter.clone(),
        };
        std::thread::spawn(move || listen(inotify, &queue, &folders, &reporter));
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

    pub fn flush(&self) -> bool {
        let since = Instant::now();
        while self.is_complete() && since.elapsed() < FLUSH_PATIENCE {
            let in_hand = self.queue.in_hand.lock();
            if !self.queue.has_events(Some(&Timespec::default())) {
                return true;
            }
            drop(in_hand);
            std::thread::sleep(Duration::from_micros(100));
        }
        false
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
fn listen(mut inotify: Inotify, queue: &Queue, folders: &Folders, reporter: &Reporter) {
    let mut buffer = vec![0; 16 << 10];
    loop {
        queue.has_events(None);
        let _in_hand = queue.in_hand.lock();
        let events = match inotify.read_events(&mut buffer) {
            Ok(events) => events,
            Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => continue,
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
