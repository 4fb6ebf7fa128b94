//! One place that keeps records, safe against other processes.

pub mod db;
mod mirror;
pub mod passages;
mod postings;
mod sqlite;
pub mod vectors;

use std::sync::Arc;

use common::{Call, Error, Result};
use meaning::{Home, Meaning};
use parking_lot::Mutex;

pub use self::db::Db;
pub use self::mirror::Mirror;
pub use self::passages::Facet;
pub use self::sqlite::Sqlite;
use self::vectors::Vectors;
use crate::record::Part;

type Work<'w> = &'w mut dyn FnMut(&Db) -> Result<()>;
type SharedBackend = Arc<Mutex<Box<dyn Backend>>>;

/// `work` may run more than once, and only its last run counts.
pub trait Backend: Send {
    fn read(&mut self, work: Work) -> Result<()>;

    /// It is durable when this returns, and nothing is changed if it fails.
    fn write(&mut self, call: &Call, work: Work) -> Result<()>;

    /// Differs after another process has written, and may otherwise.
    fn edition(&mut self) -> Result<u64>;

    fn close(&mut self) {}
}

pub struct Store {
    /// For messages. It holds no secret.
    pub name: String,
    /// Entries of any other part are not looked at.
    pub parts: Vec<Part>,
    pub vectors: Vectors,
    backend: SharedBackend,
}

impl Store {
    pub fn new(home: Home, parts: Vec<Part>, backend: Box<dyn Backend>, meaning: &Meaning) -> Store {
        let (name, backend) = (home.owner.clone(), Arc::new(Mutex::new(backend)));
        Store { vectors: Vectors::new(home, backend.clone(), meaning), name, parts, backend }
    }

    pub fn read<T>(&self, work: impl FnMut(&Db) -> Result<T>) -> Result<T> {
        outcome_of(work, |work| self.backend.lock().read(work))
    }

    pub fn write<T>(&self, call: &Call, mut work: impl FnMut(&Db) -> Result<T>) -> Result<T> {
        let mut backend = self.backend.lock();
        call.check()?;
        let _exit = common::exit::postpone();
        let noted =
            |db: &Db| Ok((work(db)?, Vec::from_iter(db.changes.borrow().keys().cloned()), db.wipes.get()));
        let (outcome, ids, wipes) = outcome_of(noted, |work| backend.write(call, work))?;
        drop(backend);
        self.vectors.note_written(ids);
        if wipes {
            self.vectors.erase_unused()?;
        }
        Ok(outcome)
    }

    /// Runs `work` and undoes it, if `is_dry`.
    pub fn try_out<T>(&self, is_dry: bool, call: &Call, mut work: impl FnMut(&Db) -> Result<T>) -> Result<T> {
        const UNDONE: common::Code = common::Code("dry-run");
        let mut planned = None;
        let outcome = self.write(call, |db| {
            planned = Some(work(db)?);
            if is_dry { Err(Error::new(UNDONE, "")) } else { Ok(()) }
        });
        match (outcome, planned) {
            (Err(error), _) if error.code != UNDONE => Err(error),
            (_, planned) => planned.ok_or_else(|| Error::internal("a store did no work")),
        }
    }

    pub fn close(&self) {
        self.backend.try_lock().iter_mut().for_each(|backend| backend.close());
    }
}

fn outcome_of<T>(mut work: impl FnMut(&Db) -> Result<T>, run: impl FnOnce(Work) -> Result<()>) -> Result<T> {
    let mut outcome = None;
    run(&mut |db| work(db).map(|value| outcome = Some(value)))?;
    outcome.ok_or_else(|| Error::internal("a store did no work"))
}
