//! Copying a bucket into a folder. A file is only replaced while it is as the last copy left it, and never deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use common::Call;
use common::durable::{self, Access};
use rayon::prelude::*;
use remote::Listed;
use serde::{Deserialize, Serialize};

use super::disk::Disk;
use super::history::STORE;
use super::{Journal, MAX_FILE_BYTES};
use crate::page::revision;
use crate::store::{Objects, Store, while_waiting};

const STATE: &str = "s3fs.json";
const FORMAT: u32 = 1;
const FILES_AT_ONCE: usize = 256;
const NAMED: usize = 5;

/// What was copied last.
#[derive(Default, Serialize, Deserialize)]
struct State {
    format: u32,
    source: String,
    files: BTreeMap<String, Copied>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Copied {
    version: String,
    revision: String,
}

/// Gives what people should know. A folder that has been filled before is served even while the bucket is down.
pub(crate) fn copy_down(bucket: &Objects, root: &Path) -> io::Result<Option<String>> {
    let disk = Disk::open(root).map_err(io::Error::other)?;
    let state_file = root.join(STORE).join(STATE);
    let source = bucket.identity();
    let copy = || {
        let (listed, _) = bucket.visible("")?;
        let journal = Journal::open(&disk, true, &Call::default()).map_err(io::Error::other)?;
        let journal = journal.ok_or(io::ErrorKind::NotFound)?;
        journal.recover().map_err(io::Error::other)?;
        let mut state = State::read(&state_file, &source)?;
        let outcome = state.update(&listed, bucket, &disk, &journal);
        match durable::replace(&state_file, &serde_json::to_vec(&state)?, Access::Usual) {
            // The history has been deleted meanwhile. Without a state, no file that differs is replaced.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            saved => saved?,
        }
        let there: BTreeSet<_> = listed.iter().map(|listed| &listed.key).collect();
        let gone = state.files.keys().filter(|path| !there.contains(path) && disk.exists(path));
        Ok([outcome?, gone.cloned().collect()].concat())
    };
    match copy() {
        Ok(apart) if apart.is_empty() => Ok(None),
        Ok(apart) => Ok(Some(format!(
            "{} files are kept as they are in the folder, and differ from {source}: `{}`.",
            apart.len(),
            apart[..apart.len().min(NAMED)].join("`, `")
        ))),
        Err(error) if remote::is_outage(&error) && !State::read(&state_file, &source)?.files.is_empty() => {
            Ok(Some(format!("The folder may lack changes or pages, because {error}.")))
        }
        Err(error) => Err(error),
    }
}

impl State {
    fn read(file: &Path, source: &str) -> io::Result<State> {
        let bytes = common::confined::read_file(file, 1 << 30).unwrap_or_default();
        let stored: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if stored["format"].as_u64() > Some(FORMAT.into()) {
            return Err(io::Error::other(format!("a newer version of mini-a wrote `{STORE}/{STATE}`")));
        }
        let own = serde_json::from_value(stored).ok().filter(|state: &State| state.source == source);
        Ok(own.unwrap_or_else(|| State { format: FORMAT, source: source.to_owned(), ..State::default() }))
    }

    /// Gives the files that changed in the bucket and are not copied.
    fn update(
        &mut self,
        listed: &[Listed],
        bucket: &Objects,
        disk: &Disk,
        journal: &Journal<'_>,
    ) -> io::Result<Vec<String>> {
        let is_new =
            |listed: &&Listed| self.files.get(&listed.key).is_none_or(|last| last.version != listed.version);
        let (changed, mut apart) = (Vec::from_iter(listed.iter().filter(is_new)), Vec::new());
        for files in changed.chunks(FILES_AT_ONCE) {
            let copy = |file: &&Listed| self.copy(file, bucket, disk, journal);
            let outcomes: Vec<_> = while_waiting(bucket, || files.par_iter().map(copy).collect());
            let mut failure = None;
            for (file, outcome) in files.iter().zip(outcomes) {
                match outcome {
                    Ok(Some(copied)) => drop(self.files.insert(file.key.clone(), copied)),
                    Ok(None) => apart.push(file.key.clone()),
                    Err(error) => failure = Some(error),
                }
            }
            failure.map_or(Ok(()), Err)?;
        }
        Ok(apart)
    }

    fn copy(
        &self,
        file: &Listed,
        bucket: &Objects,
        disk: &Disk,
        journal: &Journal<'_>,
    ) -> io::Result<Option<Copied>> {
        let bytes = match bucket.read_file(&file.key, MAX_FILE_BYTES) {
            Err(error) if remote::is_about_one_object(&error) => return Ok(None),
            bytes => bytes?,
        };
        let copied = Copied { version: file.version.clone(), revision: revision(&bytes) };
        let local = disk.read(&file.key, MAX_FILE_BYTES).ok().map(|bytes| revision(&bytes));
        if local.as_ref() == Some(&copied.revision) {
            return Ok(Some(copied));
        }
        let is_untouched = local.as_ref() == self.files.get(&file.key).map(|last| &last.revision)
            && local.is_some() == disk.exists(&file.key)
            && disk.is_direct(&file.key);
        if !is_untouched {
            return Ok(None);
        }
        match journal.put_file(&file.key, &bytes, local.is_some()) {
            Err(error)
                if matches!(error.kind(), io::ErrorKind::AlreadyExists | io::ErrorKind::InvalidFilename) =>
            {
                Ok(None)
            }
            outcome => outcome.map(|()| Some(copied)),
        }
    }
}
