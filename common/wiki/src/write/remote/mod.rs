//! Making a change where nothing can be renamed or locked, but one object can be replaced if it is unchanged.
//!
//! | In the history | What |
//! |---|---|
//! | `head.json` | The format's version, who is writing, the change under way, and the changes that are kept |
//! | `<folder>/` | A change, as on a disk, and in S3 its `attributes.json`. Until it is finished, also its steps, in `steps-<n>` |
//!
//! A writer takes the head, stages its steps, and names them in the head, which is the commit. Each step only
//! replaces the version that was planned on, and can be repeated. So whoever takes the head next finishes them.
//!
//! If the history is deleted meanwhile, the writer goes on from its memory. If it also dies, the next one with the same
//! home finishes the change from its [backup](super::backup).

mod attributes;
mod head;
mod steps;
mod survey;

use std::io;

pub(super) use attributes::FILE_NAME as ATTRIBUTES;
use attributes::SavedAttributes;
use common::text::quoted;
use common::{Call, Code, Error, Result};
pub(crate) use head::Shelf;
use head::{Lease, Pending};
use jiff::Timestamp;
use remote::{Content, Expected, Outcome, Remote, Write};
use serde::{Deserialize, Serialize};
use steps::{GivenUp, Left, Steps};
pub(crate) use survey::Survey;

use super::history::{self, Bounds, Kept, RECORD, Record, Staged};
use super::{Change, Erasure, Failure, NOT_MADE, log};
use crate::dates;

const STEPS_PART_BYTES: usize = 8 << 20;

/// A change in its backup.
#[derive(Serialize, Deserialize)]
struct Saved<S> {
    id: u64,
    /// Where it is staged in the history.
    folder: String,
    steps: S,
    /// As in `attributes.json`.
    attributes: Vec<u8>,
}

/// The head, held.
pub(crate) struct Turn<'s> {
    shelf: &'s Shelf,
    survey: &'s Survey,
    lease: Lease<'s>,
}

impl<'s> Turn<'s> {
    /// Waits for other writers. `None` if nothing was ever written, and `may_create` is false.
    pub(super) fn take(survey: &'s Survey, may_create: bool, call: &Call) -> Result<Option<Turn<'s>>> {
        let shelf = &*survey.shelf;
        Ok(Lease::take(shelf, may_create, call)?.map(|lease| Turn { shelf, survey, lease }))
    }

    /// Finishes a change that was cut short, and gives its paths.
    pub(super) fn recover(&self) -> Result<Vec<String>> {
        let failed = |id: u64| {
            move |error: io::Error| {
                let message = format!("Change {id} was interrupted, and cannot be finished yet: {error}.");
                Error::new(Code::UNAVAILABLE, message)
            }
        };
        let mut saved: Option<Saved<Steps>> =
            self.shelf.backup.load().map_err(|error| unavailable(&error, NOT_MADE))?;
        let mut paths = Vec::new();
        if let Some(pending) = self.lease.pending() {
            let saved = saved.take_if(|saved| saved.folder == pending.change.name);
            paths = self.recover_pending(&pending, saved).map_err(failed(pending.change.id))?;
        }
        // A change that the history has reached was finished by another writer. Otherwise the history was deleted.
        if let Some(saved) =
            saved.filter(|saved| saved.id > self.lease.newest_id().max(self.shelf.ids.last()))
        {
            let resume = || self.resume(saved.id, &saved.steps, &serde_json::from_slice(&saved.attributes)?);
            paths.extend(resume().map_err(failed(saved.id))?);
        }
        self.shelf.backup.remove();
        Ok(paths)
    }

    fn recover_pending(&self, pending: &Pending, saved: Option<Saved<Steps>>) -> io::Result<Vec<String>> {
        let id = pending.change.id;
        let paths = if let Some(saved) = saved {
            self.resume(id, &saved.steps, &serde_json::from_slice(&saved.attributes)?)?
        } else if let Some(steps) = self.staged_steps(pending)? {
            self.resume(id, &steps, &SavedAttributes::read(&pending.change.name, self.shelf)?)?
        } else {
            tracing::warn!("change {id} was interrupted, and its steps have been deleted; run lint");
            return self.lease.withdraw().map(|()| vec![String::new()]);
        };
        self.finish(pending, None).map(|()| paths)
    }

    /// Makes the steps that are not made yet, and gives the paths of all.
    fn resume(&self, id: u64, steps: &Steps, attributes: &SavedAttributes) -> io::Result<Vec<String>> {
        for Left { path, .. } in
            steps.make(&self.shelf.pages, attributes, &self.lease, false)?.unwrap_or_default()
        {
            tracing::warn!("{path} was changed meanwhile, and is left as it is; run lint to check its links");
        }
        self.shelf.ids.note(id);
        tracing::warn!("finished the interrupted change {id}");
        Ok(steps.paths().map(str::to_owned).collect())
    }

    pub(super) fn commit(&self, change: &Change, now: Timestamp, bounds: Bounds) -> Result<u64, Failure> {
        let unchanged = |error| Failure::Error(unavailable(&error, NOT_MADE));
        let steps = Steps::plan(change, self.survey).map_err(unchanged)?.ok_or(Failure::Overtaken)?;
        let (pending, attributes) = self.stage(change, &steps, now).map_err(unchanged)?;
        let id = pending.change.id;
        let saved = Saved {
            id,
            folder: pending.change.name.clone(),
            steps: &steps,
            attributes: serde_json::to_vec(&attributes).map_err(|error| unchanged(error.into()))?,
        };

        let _exit = common::exit::postpone();
        if !self.lease.commit(&pending).map_err(|error| {
            let advice = format!("If the change was recorded, it is made later: look for {id} in the history before you repeat it.");
            Failure::Error(unavailable(&error, &advice))
        })? {
            return Err(Failure::Overtaken);
        }
        // One write is whole by itself, and at worst lacks its line in the log.
        if steps.paths().filter(|path| !log::owns(path)).count() > 1 {
            self.shelf.backup.save(&saved);
        }
        let unfinished = |error| {
            let advice = format!(
                "Change {id} is recorded, and the next change or start finishes it. Do not repeat it."
            );
            Failure::Error(unavailable(&error, &advice).with("id", id))
        };
        let made = steps.make(&self.shelf.pages, &attributes, &self.lease, true).map_err(unfinished)?;
        self.shelf.backup.remove();
        let left = match made {
            Ok(left) => left,
            Err(given_up) => {
                self.lease.withdraw().map_err(unfinished)?;
                return Err(failure_of(given_up));
            }
        };
        self.shelf.ids.note(id);
        // The pages are as they should be. If the head cannot say so, the next writer finds that out.
        if let Err(error) = self.finish(&pending, Some(bounds)) {
            tracing::warn!("change {id} is made, and not yet in the history: {error}");
        }
        if left.iter().any(|left| log::owns(&left.path)) {
            tracing::warn!("the log lacks change {id}");
        }
        match left.into_iter().find(|left| !log::owns(&left.path)) {
            None => Ok(id),
            Some(Left { path, refusal }) => {
                let why = refusal.unwrap_or_else(|| "another program wrote it meanwhile".to_owned());
                let message = format!(
                    "Change {id} was made, but not all of it: {} is left, as {why}. Run `lint`.",
                    quoted(&path)
                );
                Err(Failure::Error(Error::new(Code::CONFLICT, message).with("id", id)))
            }
        }
    }

    /// The records go first, so that an undo never takes a half erased change for a whole one.
    pub(super) fn erase(&self, erasure: &Erasure) -> io::Result<()> {
        let mut records = Vec::new();
        for (kept, record) in &erasure.records {
            records.push((format!("{}/{RECORD}", kept.name), serde_json::to_vec(record)?));
        }
        let write = |key, content| Write { key, expected: Expected::Anything, content };
        let rewrites = records.iter().map(|(key, bytes)| write(key.as_str(), Content::Bytes(bytes)));
        let removals = erasure.files.iter().map(|key| write(key.as_str(), Content::Deleted));
        for writes in [rewrites.collect::<Vec<_>>(), removals.collect()] {
            self.lease.check()?;
            self.write_history(&writes)?;
        }
        Ok(())
    }

    fn write_history(&self, writes: &[Write<'_>]) -> io::Result<()> {
        for (write, outcome) in writes.iter().zip(self.shelf.history.write_all(writes)?) {
            match outcome {
                Outcome::Done(_) => {}
                Outcome::Refused(why) => return Err(io::Error::other(why)),
                Outcome::Overtaken => {
                    let place = self.shelf.history.location(write.key);
                    return Err(io::Error::other(format!("{place} was written meanwhile")));
                }
            }
        }
        Ok(())
    }

    pub(super) fn add_files(&self, files: &[(&str, Vec<u8>)]) -> Result<()> {
        let failed = |error| unavailable(&error, "Try again.");
        let writes = files.iter().map(|(key, bytes)| Write {
            key,
            expected: Expected::Nothing,
            content: Content::Bytes(bytes),
        });
        for ((path, _), outcome) in
            files.iter().zip(self.shelf.pages.write_all(&writes.collect::<Vec<_>>()).map_err(failed)?)
        {
            match outcome {
                Outcome::Done(_) => {}
                Outcome::Overtaken => {
                    return Err(Error::new(
                        Code::CONFLICT,
                        format!("{} was written meanwhile.", quoted(path)),
                    ));
                }
                Outcome::Refused(why) => return Err(failed(io::Error::other(why))),
            }
        }
        Ok(())
    }

    fn stage(
        &self,
        change: &Change,
        steps: &Steps,
        now: Timestamp,
    ) -> io::Result<(Pending, SavedAttributes)> {
        let record = Record::of(change, dates::stamp(now));
        let old = record
            .page_writes()
            .filter_map(|(at, _)| Some((Staged::Old.name(at), change.writes[at].original.as_ref()?)));
        let removed =
            change.removals.iter().enumerate().map(|(at, removal)| (Staged::Removed.name(at), removal));
        let copies: Vec<_> = old.chain(removed).collect();
        let paths: Vec<_> = copies.iter().map(|(name, page)| (name.as_str(), page.path.as_str())).collect();
        let attributes = SavedAttributes::gather(change, steps, &paths, self.shelf)?;
        let saved_attributes = serde_json::to_vec(&attributes)?;
        let mut files: Vec<_> = copies.into_iter().map(|(name, page)| (name, &page.bytes[..])).collect();
        let kept = self.lease.next_change(files.iter().map(|(_, bytes)| bytes.len() as u64).sum());

        let (record, steps) =
            (serde_json::to_vec(&record)?, postcard::to_stdvec(steps).map_err(io::Error::other)?);
        let parts = steps.chunks(STEPS_PART_BYTES);
        let pending = Pending { change: kept, parts: parts.len() };
        files.extend(parts.enumerate().map(|(at, part)| (steps_name(at), part)));
        if !attributes.is_empty() {
            files.push((attributes::FILE_NAME.to_owned(), &saved_attributes));
        }
        files.push((RECORD.to_owned(), &record));
        let files: Vec<_> = files.into_iter().map(|(name, bytes)| (pending.key(&name), bytes)).collect();
        let writes = files.iter().map(|(key, bytes)| Write {
            key,
            expected: Expected::Anything,
            content: Content::Bytes(bytes),
        });
        self.write_history(&writes.collect::<Vec<_>>())?;
        Ok((pending, attributes))
    }

    /// `None` if they have been deleted.
    fn staged_steps(&self, pending: &Pending) -> io::Result<Option<Steps>> {
        let mut bytes = Vec::new();
        for key in pending.steps_keys() {
            let Some(part) = self.shelf.history.get(&key, STEPS_PART_BYTES as u64)? else { return Ok(None) };
            bytes.extend(part.bytes);
        }
        postcard::from_bytes(&bytes).map(Some).map_err(io::Error::other)
    }

    /// With `bounds`, it also ends the turn.
    fn finish(&self, pending: &Pending, bounds: Option<Bounds>) -> io::Result<()> {
        let dropped = self.lease.finish(|newest_first: &mut Vec<Kept>| {
            bounds.map(|bounds| newest_first.split_off(history::within(newest_first, bounds)))
        })?;
        delete(&self.shelf.history, pending.steps_keys().collect());
        dropped.iter().for_each(|kept| delete_folder(&self.shelf.history, &kept.name));
        Ok(())
    }
}

impl Pending {
    fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.change.name)
    }

    fn steps_keys(&self) -> impl Iterator<Item = String> {
        (0..self.parts).map(|at| self.key(&steps_name(at)))
    }
}

/// Only a change that has left no trace is planned again, or said not to be made.
fn failure_of(GivenUp { cause, strays }: GivenUp) -> Failure {
    let (code, message) = match (cause.refusal, strays.first()) {
        (None, None) => return Failure::Overtaken,
        (Some(why), None) => (Code::FORBIDDEN, format!("The wiki cannot be written: {why}. {NOT_MADE}")),
        (refusal, Some(stray)) => {
            let why = refusal.unwrap_or_else(|| format!("another program wrote {}", quoted(&cause.path)));
            let message = format!(
                "The move was given up, as {why}. Of the copies that it had made, {} cannot be removed, such as {}. Delete them.",
                strays.len(),
                quoted(stray)
            );
            (Code::CONFLICT, message)
        }
    };
    Failure::Error(Error::new(code, message))
}

fn steps_name(number: usize) -> String {
    format!("steps-{number}")
}

fn unavailable(error: &io::Error, advice: &str) -> Error {
    Error::new(Code::UNAVAILABLE, format!("The wiki cannot be written: {error}. {advice}"))
}

/// What cannot be deleted only takes space, since nothing names it any more.
fn delete(history: &Remote, keys: Vec<String>) {
    let writes =
        keys.iter().map(|key| Write { key, expected: Expected::Anything, content: Content::Deleted });
    if let Err(error) = history.write_all(&writes.collect::<Vec<_>>()) {
        tracing::warn!("cannot tidy the history: {error}");
    }
}

fn delete_folder(history: &Remote, folder: &str) {
    match history.list(&format!("{folder}/")) {
        Ok(files) => delete(history, files.into_iter().map(|file| file.key).collect()),
        Err(error) => tracing::warn!("cannot tidy the history: {error}"),
    }
}
