//! Making a change where nothing can be renamed or locked, but one object can be replaced if it is unchanged.
//!
//! | In the history | What |
//! |---|---|
//! | `head.json` | The format's version, who is writing, the change under way, and the changes that are kept |
//! | `<folder>/` | A change, as on a disk, and in S3 its `attributes.json`. Until it is finished, also its steps, in `steps-<n>` |
//!
//! A writer takes the head, stages its steps, and names them in the head, which is the commit. Each step only
//! replaces the version that was planned on, and can be repeated. So whoever takes the head next finishes them.

mod attributes;
mod head;
mod steps;
mod survey;

use std::io;

use attributes::SavedAttributes;
use common::text::quoted;
use common::{Call, Code, Error, Result};
pub(crate) use head::Shelf;
use head::{Lease, Pending};
use jiff::Timestamp;
use remote::{Content, Expected, Outcome, Remote, Write};
use steps::{Left, Steps};
pub(crate) use survey::Survey;

use super::history::{self, Bounds, Kept, RECORD, Record};
use super::{Change, Failure, log};
use crate::dates;

const STEPS_PART_BYTES: usize = 8 << 20;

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
        let Some(pending) = self.lease.pending() else { return Ok(Vec::new()) };
        let failed = |error| {
            let id = pending.change.id;
            Error::new(
                Code::UNAVAILABLE,
                format!("Change {id} was interrupted, and cannot be finished yet: {error}."),
            )
        };
        let steps = self.staged_steps(&pending).map_err(failed)?;
        let attributes = SavedAttributes::read(&pending.change.name, self.shelf).map_err(failed)?;
        for Left { path, .. } in steps
            .make(&self.shelf.pages, &attributes, &self.lease, false)
            .map_err(failed)?
            .unwrap_or_default()
        {
            tracing::warn!("{path} was changed meanwhile, and is left as it is; run lint to check its links");
        }
        self.finish(&pending, None).map_err(failed)?;
        tracing::warn!("finished the interrupted change {}", pending.change.id);
        Ok(steps.paths().map(str::to_owned).collect())
    }

    pub(super) fn commit(&self, change: &Change, now: Timestamp, bounds: Bounds) -> Result<u64, Failure> {
        let unchanged = |error| Failure::Error(unavailable(&error, "Nothing was changed"));
        let steps = Steps::plan(change, self.survey).map_err(unchanged)?.ok_or(Failure::Overtaken)?;
        let (pending, attributes) = self.stage(change, &steps, now).map_err(unchanged)?;
        let id = pending.change.id;

        let _exit = common::exit::postpone();
        if !self.lease.commit(&pending).map_err(|error| {
            let advice = format!("If the change was recorded, it is made later: look for {id} in the history before you repeat it");
            Failure::Error(unavailable(&error, &advice))
        })? {
            return Err(Failure::Overtaken);
        }
        let unfinished = |error| {
            let advice = format!(
                "Change {id} is recorded, and the next change or start finishes it. Do not repeat it"
            );
            Failure::Error(unavailable(&error, &advice))
        };
        let left = match steps.make(&self.shelf.pages, &attributes, &self.lease, true).map_err(unfinished)? {
            Ok(left) => left,
            Err(Left { refusal, .. }) => {
                self.lease.withdraw().map_err(unfinished)?;
                let refused =
                    |why| Failure::Error(Error::new(Code::FORBIDDEN, format!("Nothing was changed: {why}.")));
                return Err(refusal.map_or(Failure::Overtaken, refused));
            }
        };
        // The pages are as they should be. If the head cannot say so, the next writer finds that out.
        if let Err(error) = self.finish(&pending, Some(bounds)) {
            tracing::warn!("change {id} is made, and not yet in the history: {error}");
        }
        left.iter()
            .filter(|left| log::owns(&left.path))
            .for_each(|_| tracing::warn!("the log lacks change {id}"));
        match left.into_iter().find(|left| !log::owns(&left.path)) {
            None => Ok(id),
            Some(Left { path, refusal }) => {
                let why = refusal.unwrap_or_else(|| "another program wrote it meanwhile".to_owned());
                let message = format!(
                    "Change {id} was made, but not all of it: {} is left, as {why}. Run `lint`.",
                    quoted(&path)
                );
                Err(Failure::Error(Error::new(Code::CONFLICT, message)))
            }
        }
    }

    pub(super) fn add_files(&self, files: &[(&str, Vec<u8>)]) -> Result<()> {
        let failed = |error| unavailable(&error, "Try again");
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
            .filter_map(|(at, _)| Some((format!("old-{at}"), change.writes[at].original.as_ref()?)));
        let removed =
            change.removals.iter().enumerate().map(|(at, removal)| (format!("removed-{at}"), removal));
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
        for outcome in self.shelf.history.write_all(&writes.collect::<Vec<_>>())? {
            if let Outcome::Refused(why) = outcome {
                return Err(io::Error::other(why));
            }
        }
        Ok((pending, attributes))
    }

    fn staged_steps(&self, pending: &Pending) -> io::Result<Steps> {
        let mut bytes = Vec::new();
        for key in pending.steps_keys() {
            let missing = || io::Error::other(format!("{} is missing", self.shelf.history.location(&key)));
            bytes.extend(self.shelf.history.get(&key, STEPS_PART_BYTES as u64)?.ok_or_else(missing)?.bytes);
        }
        postcard::from_bytes(&bytes).map_err(io::Error::other)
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

fn steps_name(number: usize) -> String {
    format!("steps-{number}")
}

fn unavailable(error: &io::Error, advice: &str) -> Error {
    Error::new(Code::UNAVAILABLE, format!("The wiki cannot be written: {error}. {advice}."))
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
