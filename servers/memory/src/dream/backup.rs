//! Each record that a dream changed, before and after, in `dream-<id>.json` among the packs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use common::confined::read_file;
use common::durable::{self, Access};
use common::text::{is_plain, quoted};
use common::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use crate::record::{Record, Scope, VERSION};
use crate::store::Db;

const MAX_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
pub struct Backup {
    version: u32,
    pub scope: Scope,
    records: Vec<Changed>,
}

#[derive(Serialize, Deserialize)]
struct Changed {
    id: String,
    before: Option<Record>,
    after: Option<Record>,
}

fn file(folder: &Path, id: &str) -> PathBuf {
    folder.join(format!("dream-{id}.json"))
}

impl Backup {
    /// `None` if the transaction has changed nothing. `before` has every record that it could have.
    pub fn of(db: &Db, scope: Scope, mut before: HashMap<String, Record>) -> Option<Backup> {
        let changes = db.changes.borrow();
        let changed = changes.iter().map(|(id, after)| Changed {
            id: id.clone(),
            before: before.remove(id),
            after: after.clone(),
        });
        let records: Vec<_> = changed.filter(|record| record.before != record.after).collect();
        (!records.is_empty()).then_some(Backup { version: VERSION, scope, records })
    }

    pub fn save(&self, folder: &Path, id: &str) -> Result<()> {
        let save = || {
            durable::private_folder(folder)?;
            durable::replace(&file(folder, id), &serde_json::to_vec(self)?, Access::Private)
        };
        save().map_err(|error| {
            Error::new(
                Code::UNAVAILABLE,
                format!("The backup cannot be written, so nothing was changed: {error}."),
            )
        })
    }

    pub fn load(folder: &Path, id: &str) -> Result<Backup> {
        let bytes = is_plain(id, "").then(|| read_file(&file(folder, id), MAX_BYTES).ok()).flatten();
        let bytes = bytes.ok_or_else(|| {
            Error::new(Code::NOT_FOUND, format!("There is no backup of a dream {}.", quoted(id)))
        })?;
        let backup = serde_json::from_slice(&bytes).ok().filter(|backup: &Backup| backup.version <= VERSION);
        backup.ok_or_else(|| {
            Error::new(Code::UNREADABLE, "The dream's backup is damaged, or from a newer mini-a.")
        })
    }

    /// Gives the number of records.
    pub fn restore(&self, db: &Db) -> Result<usize> {
        for Changed { id, before, after } in &self.records {
            if db.record(id)? != *after {
                let message = format!(
                    "The record {id} has changed since the dream, or it is undone already. Nothing was changed."
                );
                return Err(Error::new(Code::CONFLICT, message));
            }
            before.clone().map_or_else(|| db.remove(id), |record| db.put(record))?;
        }
        Ok(self.records.len())
    }
}
