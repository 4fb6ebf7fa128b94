//! A folder of long work: one process has it at a time, and `state.json` says where the work stands.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use common::durable::{self, Access};
use common::text::{is_plain, quoted};
use common::{Code, Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::custom::files;

const VERSION: u64 = 1;
const STATE: &str = "state.json";
const MAX_STATE_BYTES: u64 = 256 << 20;

pub struct Folder {
    pub id: String,
    path: PathBuf,
    lock: Option<File>,
}

impl Folder {
    /// With no `id`, it is a new one that starts with `kind`. `option` is what gives the id.
    pub fn of(root: &Path, id: Option<String>, kind: &str, option: &str) -> Result<Folder> {
        let id = match id {
            Some(id) => id,
            None => format!(
                "{kind}-{}-{}",
                jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"),
                &common::random::handle()?[..6]
            ),
        };
        if id.len() > 100 || id.starts_with('.') || !is_plain(&id, "-_.") {
            return Err(Error::option(format!(
                "`{option}` is up to 100 letters, digits, `-`, `_` and `.`, and {} is not.",
                quoted(&id)
            )));
        }
        Ok(Folder { path: root.join(&id), id, lock: None })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn take(&mut self) -> Result<()> {
        let unusable = |error| {
            Error::new(Code::UNAVAILABLE, format!("{} cannot be written: {error}.", files::shown(&self.path)))
        };
        let lock = durable::private_folder(&self.path)
            .and_then(|()| durable::lock_file_of(&self.path.join(STATE)))
            .map_err(unusable)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                Error::new(Code::BUSY, format!("{} is running in another process.", quoted(&self.id)))
            }
            TryLockError::Error(error) => unusable(error),
        })?;
        self.lock = Some(lock);
        Ok(())
    }

    pub fn is_taken(&self) -> bool {
        File::open(self.path.join(STATE).with_added_extension("lock"))
            .is_ok_and(|lock| lock.try_lock_shared().is_err())
    }

    pub fn state<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let path = self.path.join(STATE);
        if !path.exists() {
            return Ok(None);
        }
        let refused = |why| {
            Error::new(Code::UNREADABLE, format!("{} {why}, and is left as it is.", files::shown(&path)))
        };
        let state: Value = serde_json::from_str(&files::text_within(&path, MAX_STATE_BYTES)?)
            .map_err(|_| refused("is damaged"))?;
        match state["version"].as_u64() {
            Some(VERSION) => T::deserialize(state).map(Some).map_err(|_| refused("is damaged")),
            Some(..VERSION) | None => Err(refused("is another program's")),
            Some(_) => Err(refused("is of a newer format")),
        }
    }

    pub fn save(&self, state: &impl Serialize) -> Result<()> {
        let mut state = json!(state);
        (state["version"], state["updatedAt"]) = (VERSION.into(), crate::shared::iso(crate::now()).into());
        self.write(STATE, &format!("{state:#}\n"))
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        files::write(&self.path.join(name), text, Access::Private)
    }
}
