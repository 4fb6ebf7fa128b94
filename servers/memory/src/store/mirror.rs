//! A store whose truth is a channel. A copy in memory is brought up to date before each use.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use common::{Call, Code, Error, Result};
use rusqlite::Connection;
use wiki::analysis::Analyzer;

use super::db::{self, Db};
use super::{Backend, Work};
use crate::channel::{Channel, Update};
use crate::record::Record;

const PATIENCE: Duration = Duration::from_secs(120);
/// After so many lost races, a writer has the others wait.
const FAIR_TRIES: u32 = 3;
const MIN_TURN: Duration = Duration::from_millis(500);

pub struct Mirror {
    /// With none, the copy is all there is.
    channel: Option<Box<dyn Channel>>,
    copy: Connection,
    name: String,
    language: Option<Analyzer>,
    /// How often the channel has had news.
    updates: u64,
}

impl Mirror {
    pub fn new(
        channel: Option<Box<dyn Channel>>,
        name: String,
        language: Option<Analyzer>,
    ) -> Result<Mirror> {
        let copy = db::in_memory()?;
        Db::begin(&copy, &name, language, true)?.commit()?;
        Ok(Mirror { channel, copy, name, language, updates: 0 })
    }

    pub fn is_lasting(&self) -> bool {
        self.channel.is_some()
    }

    fn catch_up(&mut self, turn: Duration) -> Result<()> {
        let Some(channel) = &mut self.channel else { return Ok(()) };
        let updates = channel.fetch(turn)?;
        if updates.is_empty() {
            return Ok(());
        }
        self.updates += 1;
        let apply = || {
            let db = Db::begin(&self.copy, &self.name, self.language, true)?;
            for update in updates {
                let (mut records, gone) = match update {
                    Update::Changes { records, gone } => (records, gone),
                    Update::Whole(records) => {
                        let (kept, mut gone): (HashSet<_>, _) =
                            (records.iter().map(Record::id).collect(), db.ids()?);
                        gone.retain(|id| !kept.contains(id.as_str()));
                        (records, gone)
                    }
                };
                gone.iter().try_for_each(|id| db.remove(id))?;
                Record::sort(&mut records);
                for record in records {
                    db.put(record)?;
                    db.changes.take();
                }
            }
            db.commit()
        };
        apply().inspect_err(|_| channel.start_over())
    }
}

impl Backend for Mirror {
    fn read(&mut self, work: Work) -> Result<()> {
        self.catch_up(Duration::ZERO)?;
        work(&Db::begin(&self.copy, &self.name, self.language, false)?)
    }

    fn edition(&mut self) -> Result<u64> {
        self.catch_up(Duration::ZERO).map(|()| self.updates)
    }

    fn write(&mut self, call: &Call, work: Work) -> Result<()> {
        let _lock = self.channel.as_ref().map(|channel| channel.lock(call)).transpose()?;
        let (began, mut tries, mut turn) = (Instant::now(), 0, Duration::ZERO);
        while began.elapsed() < PATIENCE {
            call.check()?;
            let tried = Instant::now();
            self.catch_up(turn)?;
            let db = Db::begin(&self.copy, &self.name, self.language, true)?;
            work(&db)?;
            let changes = db.changes.take();
            let Some(channel) = self.channel.as_mut().filter(|_| !changes.is_empty()) else {
                return db.commit();
            };
            if channel.commit(&changes)? {
                return db.commit().inspect_err(|_| channel.start_over());
            }
            tries += 1;
            if tries >= FAIR_TRIES {
                turn = (tried.elapsed() * 3).max(MIN_TURN);
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        Err(Error::new(
            Code::BUSY,
            format!("Other writers keep {} busy, so nothing was changed. Try again.", self.name),
        ))
    }
}
