//! The ledger of one machine: in memory, and in a state file if there is one. References are only in memory.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use common::durable::{self, Access};
use common::{Error, Result, blocking};
use futures_util::FutureExt;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::book::{Book, VERSION};
use super::{Charge, Grant, Ledger, Outcome, Refusal};
use crate::options::real_path;
use crate::tenants::Tenant;

/// A tenant's oldest references give way past this. It is all that one window can issue at the ceilings.
const MAX_REFERENCES: usize = 2000;

pub struct Local(Arc<Inner>);

struct Inner {
    book: Mutex<Book>,
    file: Option<StateFile>,
    references: Mutex<HashMap<Option<String>, References>>,
}

/// In the order of issue. A ring never grows or rehashes, and searching it takes microseconds.
type References = VecDeque<Issued>;

struct Issued {
    /// Of the reference, so that the time of a search says nothing about one.
    digest: [u8; 32],
    grant: Grant,
    expires: Instant,
}

impl Local {
    pub fn open(state: Option<&Path>) -> Result<Local> {
        let file = state.map(|path| StateFile(real_path(path)));
        let mut book = Book::default();
        if let Some(file) = &file {
            // Saving it now shows at the start, and not at the first call, that it can be written.
            file.update(&mut book, |_| ((), true)).map_err(|error| {
                let path = file.0.display();
                Error::option(format!("`wikirestrictstate` ({path}) is unusable: {error}. Mend it, or delete it to refill every budget."))
            })?;
        }
        Ok(Local(Arc::new(Inner { book: Mutex::new(book), file, references: Mutex::default() })))
    }
}

impl Ledger for Local {
    fn charge<'a>(&'a self, tenant: &'a Arc<Tenant>, charge: Charge) -> Outcome<'a, Vec<bool>> {
        let (inner, tenant) = (self.0.clone(), tenant.clone());
        async move {
            if inner.file.is_none() {
                return inner.charge(&tenant, charge);
            }
            blocking(move || Ok(inner.charge(&tenant, charge))).await.unwrap_or(Err(Refusal::NotRecorded))
        }
        .boxed()
    }

    fn take<'a>(&'a self, tenant: &'a Tenant, reference: &'a str) -> Outcome<'a, Option<Grant>> {
        let digest: [u8; 32] = Sha256::digest(reference).into();
        let mut references = self.0.references.lock();
        let taken = references
            .get_mut(&tenant.name)
            .and_then(|own| own.remove(own.iter().rposition(|issued| issued.digest == digest)?));
        std::future::ready(Ok(taken
            .filter(|issued| Instant::now() < issued.expires)
            .map(|issued| issued.grant)))
        .boxed()
    }
}

impl Inner {
    fn charge(&self, tenant: &Tenant, charge: Charge) -> std::result::Result<Vec<bool>, Refusal> {
        let apply = |book: &mut Book| {
            let before = book.usage();
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
            (book.charge(tenant, &charge, now), book.usage() != before)
        };
        let granted = match &self.file {
            None => apply(&mut self.book.lock()).0?,
            Some(file) => file.update(&mut self.book.lock(), apply).map_err(|error| {
                tracing::error!("`wikirestrictstate` is unusable, so nothing is disclosed: {error}");
                Refusal::NotRecorded
            })??,
        };
        if let Charge::Search(offers) = charge {
            let expires = Instant::now() + tenant.limits.reference_life;
            let mut references = self.references.lock();
            let issued = references.entry(tenant.name.clone()).or_default();
            for (offer, _) in offers.into_iter().zip(&granted).filter(|(_, granted)| **granted) {
                if issued.len() == MAX_REFERENCES {
                    issued.pop_front();
                }
                issued.push_back(Issued {
                    digest: Sha256::digest(offer.reference).into(),
                    grant: offer.grant,
                    expires,
                });
            }
        }
        Ok(granted)
    }
}

struct StateFile(PathBuf);

impl StateFile {
    /// Reads the file, applies `change`, and saves if that says so, all under a lock that other processes
    /// respect. `known` is the book as last seen, which stands in for a file that has been deleted.
    fn update<T>(&self, known: &mut Book, change: impl FnOnce(&mut Book) -> (T, bool)) -> io::Result<T> {
        let folder = self.0.parent().ok_or(io::ErrorKind::IsADirectory)?;
        std::fs::create_dir_all(folder)?;
        // A file of its own, since saving replaces the state file.
        let lock = File::create(self.0.with_added_extension("lock"))?;
        lock.lock()?;

        let mut book = match std::fs::read(&self.0) {
            Ok(bytes) => parse(&encoding_rs::UTF_8.decode(&bytes).0)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => known.clone(),
            Err(error) => return Err(error),
        };
        let (outcome, is_changed) = change(&mut book);
        if is_changed {
            book.version = VERSION;
            durable::replace_through(&self.0, "new", &serde_json::to_vec(&book)?, Access::Usual)?;
        }
        *known = book;
        Ok(outcome)
    }
}

fn parse(text: &str) -> io::Result<Book> {
    let json: serde_json::Value = serde_json::from_str(text)?;
    if json["version"].as_u64() > Some(VERSION.into()) {
        return Err(io::Error::other("a newer version of mini-a wrote it"));
    }
    Ok(serde_json::from_value(json)?)
}
