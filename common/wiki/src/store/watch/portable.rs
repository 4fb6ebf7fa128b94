//! macOS and Windows, where one watch covers a whole tree.

use std::path::MAIN_SEPARATOR;
use std::sync::Arc;

use notify::event::ModifyKind;
use notify::{Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::Reporter;

pub struct Watch {
    _watcher: RecommendedWatcher,
    reporter: Arc<Reporter>,
}

impl Watch {
    pub fn start(reporter: Arc<Reporter>) -> Option<Watch> {
        let listener = reporter.clone();
        let handler = move |event: notify::Result<Event>| match event {
            Ok(event) if event.need_rescan() => listener.events_were_lost(),
            Ok(event) => {
                let content_only = matches!(event.kind, EventKind::Modify(ModifyKind::Data(_)));
                for changed in
                    event.paths.iter().filter_map(|changed| changed.strip_prefix(&listener.root).ok())
                {
                    listener.changed(&changed.to_string_lossy().replace(MAIN_SEPARATOR, "/"), content_only);
                }
            }
            Err(error) => listener.fail(error),
        };
        let config = Config::default().with_follow_symlinks(false).with_event_kinds(EventKindMask::CORE);
        let started = RecommendedWatcher::new(handler, config).and_then(|mut watcher| {
            watcher.watch(&reporter.root, RecursiveMode::Recursive).map(|()| watcher)
        });
        Some(Watch { _watcher: started.inspect_err(|error| reporter.fail(error)).ok()?, reporter })
    }

    /// The root's watch already covers it.
    pub fn cover(&self, _folder: &str) {}

    /// These systems report late, and cannot be asked to hurry.
    pub fn flush(&self) -> bool {
        false
    }

    pub fn is_complete(&self) -> bool {
        !self.reporter.has_failed()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_new_page_is_reported_and_a_hidden_one_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        std::fs::create_dir(root.join("a")).unwrap();
        let (sender, changes) = mpsc::channel();
        let watch =
            Watch::start(Reporter::new(&root, Arc::new(move |scope| drop(sender.send(scope))))).unwrap();
        watch.cover("a");
        std::fs::write(root.join("a/.hidden.md"), "x").unwrap();
        std::fs::write(root.join("a/page.md"), "x").unwrap();

        let mut reported = std::iter::from_fn(|| changes.recv_timeout(Duration::from_secs(10)).ok());
        assert_eq!(reported.find(|scope| scope.ends_with(".md")).as_deref(), Some("a/page.md"));
        assert!(watch.is_complete() && !watch.flush());
    }
}
