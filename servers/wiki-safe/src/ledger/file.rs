//! The state file, which the processes of one machine share, and the thread that saves it.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use common::checkup::Finding;
use common::durable::{self, Access};
use common::{Error, Result};
use tokio::sync::oneshot;

use super::Refusal;
use super::book::Book;

pub struct StateFile {
    path: PathBuf,
    /// False if `wikirestrictstate` names it.
    is_under_home: bool,
}

impl StateFile {
    pub const OTHER_PLACES: &str = "Set `homedir` to a folder that can be written, `wikirestrictstate` to such a file, \
        or `wikirestrictrefch` to a Redis.";

    pub fn named(path: PathBuf) -> StateFile {
        StateFile { path, is_under_home: false }
    }

    pub fn under_home(path: PathBuf) -> StateFile {
        StateFile { path, is_under_home: true }
    }

    /// Whether a server could use it. This leaves nothing on the disk.
    pub fn examine(&self) -> Finding {
        let nearest_folder = self.path.ancestors().skip(1).find(|folder| folder.exists());
        let tried = self.read().and_then(|_| tempfile::tempfile_in(nearest_folder.unwrap_or(Path::new("."))));
        let outcome = match tried {
            Ok(_) => Ok(format!("It is kept in {}.", self.path.display())),
            Err(error) => Err(self.unusable(&error)),
        };
        Finding::of("ledger", outcome, "")
    }

    fn unusable(&self, error: &io::Error) -> Error {
        let subject = if self.is_under_home { "The ledger" } else { "`wikirestrictstate`" };
        let advice = if self.path.is_file() && self.read().is_err() {
            "Mend it, or delete it to refill every budget."
        } else if self.is_under_home {
            StateFile::OTHER_PLACES
        } else {
            "Name a file in a folder that can be written."
        };
        Error::option(format!("{subject} ({}) is unusable: {error}. {advice}", self.path.display()))
    }

    fn read(&self) -> io::Result<Option<Book>> {
        match std::fs::read(&self.path) {
            Ok(bytes) => Book::parse(&common::decode::lossy(&bytes).text).map(Some),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn save(&self, book: &Book) -> io::Result<()> {
        let access = if self.is_under_home { Access::Private } else { Access::Usual };
        durable::replace_through(&self.path, "new", &serde_json::to_vec(book)?, access)
    }

    /// Keeps other processes out until it is dropped. The lock is a file of its own, since saving replaces this one.
    fn lock(&self) -> io::Result<File> {
        let folder = self.path.parent().ok_or(io::ErrorKind::IsADirectory)?;
        let lock = if self.is_under_home {
            durable::private_folder(folder)?;
            durable::lock_file_of(&self.path)?
        } else {
            std::fs::create_dir_all(folder)?;
            File::create(self.path.with_added_extension("lock"))?
        };
        lock.lock()?;
        Ok(lock)
    }
}

/// Changes the book, and gives what to do once that is saved.
type Change = Box<dyn FnOnce(&mut Book) -> Acknowledge + Send>;
type Acknowledge = Box<dyn FnOnce()>;

/// Saves all the changes that came during one save with the next, so that a busy server syncs far less often
/// than it is called.
pub struct Writer(mpsc::Sender<Change>);

impl Writer {
    pub fn start(file: StateFile) -> Result<Writer> {
        // Saving now shows at the start, and not at the first call, that the file can be written.
        let first_save = || -> io::Result<Book> {
            let _lock = file.lock()?;
            let book = file.read()?.unwrap_or_default();
            file.save(&book)?;
            Ok(book)
        };
        let mut known = first_save().map_err(|error| file.unusable(&error))?;
        let (sender, changes) = mpsc::channel();
        std::thread::spawn(move || {
            while let Ok(first) = changes.recv() {
                let batch = [first].into_iter().chain(changes.try_iter()).collect();
                if let Err(error) = commit(&file, &mut known, batch) {
                    tracing::error!("{} Until then, nothing is disclosed.", file.unusable(&error));
                }
            }
        });
        Ok(Writer(sender))
    }

    /// Gives the outcome of `change` only after the book has been saved with it.
    pub async fn update<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Book) -> T + Send + 'static,
    ) -> std::result::Result<T, Refusal> {
        let (reply, saved) = oneshot::channel();
        let change: Change = Box::new(move |book| {
            let outcome = change(book);
            Box::new(move || drop(reply.send(outcome)))
        });
        self.0.send(change).map_err(|_| Refusal::NotRecorded)?;
        saved.await.map_err(|_| Refusal::NotRecorded)
    }
}

/// `known` is the book as last seen, which stands in for a file that has been deleted. After a failure, no
/// change is acknowledged.
fn commit(file: &StateFile, known: &mut Book, batch: Vec<Change>) -> io::Result<()> {
    let lock = file.lock()?;
    let stored = file.read()?;
    let mut book = stored.clone().unwrap_or_else(|| known.clone());
    let acknowledgements: Vec<_> = batch.into_iter().map(|change| change(&mut book)).collect();
    if stored.as_ref() != Some(&book) {
        file.save(&book)?;
    }
    drop(lock);
    *known = book;
    for acknowledge in acknowledgements {
        acknowledge();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use futures_util::FutureExt;
    use futures_util::future::try_join_all;
    use wiki::publish::Focus;

    use super::*;
    use crate::ledger::{Grant, Offer};

    #[tokio::test]
    async fn changes_that_wait_together_are_saved_together() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("ledger.json");
        let writer = Writer::start(StateFile::named(path.clone())).unwrap();
        let other_process = StateFile::named(path.clone()).lock().unwrap();

        // Each change grows the book, and notes the size of the last save.
        let mut sizes = try_join_all((0..20).map(|number| {
            let path = path.clone();
            writer.update(move |book| {
                let grant = Grant { page: "a.md".to_owned(), focus: Focus::default(), quote: None };
                let offer = Offer { reference: format!("{number}"), grant, chars: 0, held_chars: 0 };
                book.references.issue(&[offer], u64::MAX, 0);
                path.metadata().unwrap().len()
            })
        }));
        assert!((&mut sizes).now_or_never().is_none());
        drop(other_process);

        let saves = BTreeSet::from_iter(sizes.await.unwrap()).len();
        assert!(saves <= 2, "{saves}");
        assert_eq!(std::fs::read_to_string(&path).unwrap().matches("a.md").count(), 20);
    }
}
