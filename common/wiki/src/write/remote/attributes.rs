//! The metadata and tags of the objects that a change touches, kept in its folder as `attributes.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use remote::Attributes;
use serde::{Deserialize, Serialize};

use super::Shelf;
use super::steps::Steps;
use crate::write::Change;
use crate::write::history::STORE;

pub(crate) const FILE_NAME: &str = "attributes.json";
const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 1 << 30;

/// It is empty where objects have no attributes, as in a cluster.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct SavedAttributes {
    format: u32,
    /// What each page is written with, by its path.
    pub written: BTreeMap<String, Attributes>,
    /// What each page had that the history keeps, by the name of its copy there. An undo gives them back.
    copies: BTreeMap<String, Attributes>,
}

impl SavedAttributes {
    /// `copies` has the name of each copy in the history, with the path of its page.
    pub fn gather(
        change: &Change,
        steps: &Steps,
        copies: &[(&str, &str)],
        shelf: &Shelf,
    ) -> io::Result<SavedAttributes> {
        let mut sources: BTreeMap<&str, &str> = steps.moved_pages().map(|(from, to)| (to, from)).collect();
        sources.extend(
            change.writes.iter().filter_map(|write| Some((write.path.as_str(), write.like.as_deref()?))),
        );
        let wanted: BTreeSet<_> =
            sources.values().copied().chain(copies.iter().map(|(_, path)| *path)).collect();
        let found = look_up(wanted, shelf)?;
        let named = |(name, source): (&str, &str)| Some((name.to_owned(), found.get(source)?.clone()));
        Ok(SavedAttributes {
            format: FORMAT,
            written: sources.into_iter().filter_map(named).collect(),
            copies: copies.iter().copied().filter_map(named).collect(),
        })
    }

    /// Those of the change in `folder` of the history, which need not have any.
    pub fn read(folder: &str, shelf: &Shelf) -> io::Result<SavedAttributes> {
        let Some(stored) = shelf.history.get(&format!("{folder}/{FILE_NAME}"), MAX_BYTES)? else {
            return Ok(SavedAttributes::default());
        };
        let stored: serde_json::Value = serde_json::from_slice(&stored.bytes)?;
        if stored["format"].as_u64() > Some(FORMAT.into()) {
            return Err(io::Error::other(crate::write::history::newer_format()));
        }
        Ok(serde_json::from_value(stored)?)
    }

    pub fn is_empty(&self) -> bool {
        self.written.is_empty() && self.copies.is_empty()
    }
}

/// The attributes of each path, which is that of a page or of a copy in the history.
fn look_up<'p>(paths: BTreeSet<&'p str>, shelf: &Shelf) -> io::Result<BTreeMap<&'p str, Attributes>> {
    let mut found = BTreeMap::new();
    let mut pages = Vec::new();
    let mut changes = BTreeMap::new();
    for path in paths {
        let in_history = path.strip_prefix(STORE).and_then(|rest| rest.strip_prefix('/')?.split_once('/'));
        let Some((folder, name)) = in_history else {
            pages.push(path);
            continue;
        };
        if !changes.contains_key(folder) {
            changes.insert(folder, SavedAttributes::read(folder, shelf)?);
        }
        found.extend(changes[folder].copies.get(name).map(|attributes| (path, attributes.clone())));
    }
    let of_pages = pages.iter().zip(shelf.pages.attributes(&pages)?);
    found.extend(of_pages.filter_map(|(path, attributes)| Some((*path, attributes?))));
    Ok(found)
}
