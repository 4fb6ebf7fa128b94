//! A change as writes of single objects, in an order in which no page is ever missing.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use remote::{Attributes, Content, Expected, Outcome, Remote, Write};
use serde::{Deserialize, Serialize};

use super::Survey;
use super::attributes::SavedAttributes;
use super::head::Lease;
use crate::path;
use crate::write::{Change, Rename, log};

/// Between two checks of the lease.
const STEPS_AT_ONCE: usize = 256;

/// By path. Stored with postcard, so any change to these types needs a new format.
#[derive(Serialize, Deserialize)]
pub(super) struct Steps(BTreeMap<String, Step>);

#[derive(Serialize, Deserialize)]
struct Step {
    stage: Stage,
    /// The version that it replaces.
    before: Option<String>,
    after: After,
    /// Where the content is moved to. Unless it has arrived, this object stays.
    moved_to: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Stage {
    Arrive,
    Edit,
    Depart,
    Log,
}

#[derive(Serialize, Deserialize)]
enum After {
    Bytes(Vec<u8>),
    CopyOf(String),
    Deleted,
}

/// A step that was not made.
pub(super) struct Left {
    pub path: String,
    /// Without one, another program had written there.
    pub refusal: Option<String>,
}

/// A change that was withdrawn before it had replaced anything.
pub(super) struct GivenUp {
    pub cause: Left,
    /// The copies that it had made, and could not remove.
    pub strays: Vec<String>,
}

impl Steps {
    /// `None` if a page is no longer as the change found it.
    pub fn plan(change: &Change, survey: &Survey) -> io::Result<Option<Steps>> {
        let originals = || change.writes.iter().flat_map(|write| &write.original).chain(&change.removals);
        let (mut moves, mut versions) = (Vec::new(), BTreeMap::new());
        for Rename { from, to } in &change.renames {
            for listed in survey.at_or_below(from)? {
                moves.push((listed.key.clone(), format!("{to}{}", &listed.key[from.len()..])));
                versions.insert(listed.key, listed.version);
            }
        }
        let moved_pages = moves.iter().map(|(from, _)| from.as_str()).filter(|from| path::is_page(from));
        let keys = Vec::from_iter(
            originals().map(|page| page.path.as_str()).chain(moved_pages).collect::<BTreeSet<_>>(),
        );
        let mut contents = BTreeMap::new();
        for (key, found) in keys.iter().zip(survey.shelf.pages.get_all(&keys, log::MAX_BYTES)?) {
            let Some(found) = found? else { return Ok(None) };
            versions.insert((*key).to_owned(), found.version);
            contents.insert(*key, found.bytes);
        }
        if originals().any(|page| contents.get(page.path.as_str()) != Some(&page.bytes)) {
            return Ok(None);
        }

        let step = |path: &str, stage, after| Step {
            stage,
            before: versions.get(path).cloned(),
            after,
            moved_to: None,
        };
        let mut steps = BTreeMap::new();
        for removal in &change.removals {
            steps.insert(removal.path.clone(), step(&removal.path, Stage::Edit, After::Deleted));
        }
        for (from, to) in &moves {
            steps.insert(
                from.clone(),
                Step { moved_to: Some(to.clone()), ..step(from, Stage::Depart, After::Deleted) },
            );
            // Consoles keep an empty object for a folder, which the objects in it make needless.
            if !from.ends_with('/') {
                let after =
                    contents.remove(from.as_str()).map_or_else(|| After::CopyOf(from.clone()), After::Bytes);
                steps.insert(to.clone(), step(to, Stage::Arrive, after));
            }
        }
        for write in &change.writes {
            let stage = if log::owns(&write.path) { Stage::Log } else { Stage::Edit };
            let own =
                steps.entry(write.path.clone()).or_insert_with(|| step(&write.path, stage, After::Deleted));
            own.after = After::Bytes(write.bytes.clone());
        }
        Ok(Some(Steps(steps)))
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The old and new path of each page that moves. Other files are copied by the server.
    pub fn moved_pages(&self) -> impl Iterator<Item = (&str, &str)> {
        let moves = self.0.iter().filter_map(|(from, step)| Some((from.as_str(), step.moved_to.as_deref()?)));
        moves.filter(|(_, to)| self.0.get(*to).is_some_and(|step| matches!(step.after, After::Bytes(_))))
    }

    /// Gives the steps that are left. With `may_give_up`, one that is left before anything is replaced ends the change.
    pub fn make(
        &self,
        pages: &Remote,
        attributes: &SavedAttributes,
        lease: &Lease<'_>,
        may_give_up: bool,
    ) -> io::Result<Result<Vec<Left>, GivenUp>> {
        let (mut left, mut has_begun) = (BTreeMap::<&str, Option<String>>::new(), !may_give_up);
        let mut created = Vec::new();
        for stage in [Stage::Arrive, Stage::Edit, Stage::Depart, Stage::Log] {
            let has_arrived = |step: &Step| step.moved_to.as_deref().is_none_or(|to| !left.contains_key(to));
            let due = self.0.iter().filter(|(_, step)| step.stage == stage && has_arrived(step));
            let writes: Vec<_> =
                due.map(|(key, step)| step.write(key, attributes.written.get(key))).collect();
            for writes in writes.chunks(STEPS_AT_ONCE) {
                lease.check()?;
                for (write, outcome) in writes.iter().zip(pages.write_all(writes)?) {
                    match outcome {
                        Outcome::Done(version)
                            if stage == Stage::Arrive && self.0[write.key].before.is_none() =>
                        {
                            created.push((write.key, version));
                        }
                        Outcome::Done(_) => has_begun = true,
                        Outcome::Overtaken => drop(left.insert(write.key, None)),
                        Outcome::Refused(why) => drop(left.insert(write.key, Some(why))),
                    }
                }
            }
            if !has_begun && let Some((path, refusal)) = left.pop_first() {
                // Half a move would break links. Its copies have replaced nothing, and their sources are all there.
                let removals = created.iter().map(|(key, version)| Write {
                    key,
                    expected: Expected::Version(version),
                    content: Content::Deleted,
                });
                lease.check()?;
                let outcomes = created.iter().zip(pages.write_all(&removals.collect::<Vec<_>>())?);
                let kept = outcomes.filter(|(_, outcome)| !matches!(outcome, Outcome::Done(_)));
                let strays = kept.map(|((key, _), _)| (*key).to_owned()).collect();
                return Ok(Err(GivenUp { cause: Left { path: path.to_owned(), refusal }, strays }));
            }
            has_begun |= !created.is_empty();
        }
        Ok(Ok(left.into_iter().map(|(path, refusal)| Left { path: path.to_owned(), refusal }).collect()))
    }
}

impl Step {
    fn write<'s>(&'s self, key: &'s str, attributes: Option<&'s Attributes>) -> Write<'s> {
        let content = match &self.after {
            After::Bytes(bytes) => {
                attributes.map_or(Content::Bytes(bytes), |attributes| Content::Described(bytes, attributes))
            }
            After::CopyOf(source) => Content::CopyOf(source),
            After::Deleted => Content::Deleted,
        };
        Write { key, expected: self.before.as_deref().map_or(Expected::Nothing, Expected::Version), content }
    }
}
