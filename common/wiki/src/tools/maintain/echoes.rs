//! Looking for an erased page's lines in the copies that stay. A page that a person copied, or renamed and changed, is
//! another page to the history.

use std::collections::{BTreeSet, HashSet};

use common::text::quoted;
use rayon::prelude::*;

use super::erase::read_copy;
use super::lineage::{KeptCopy, Slot};
use crate::page::Page;
use crate::store::while_waiting;
use crate::write::Session;
use crate::write::history::{Kept, Record, Version};

/// Shorter lines are alike by chance.
const MIN_LETTERS: usize = 8;
const MAX_NAMED: usize = 20;

/// A sentence for each path with a copy that is not `erased`, and has a line of one of the page's `versions`.
pub(super) fn find(
    history: &[(Kept, Record)],
    versions: &BTreeSet<KeptCopy>,
    erased: &BTreeSet<KeptCopy>,
    session: &Session<'_>,
) -> Vec<String> {
    let mut all = Vec::new();
    for (change, (_, record)) in history.iter().enumerate() {
        all.extend(Slot::all(record).map(|(slot, version)| (KeptCopy { change, slot }, version)));
    }
    let lines_of = |copy: &KeptCopy, version: &Version| {
        let found = read_copy(&history[copy.change].0, copy.slot, version, session);
        found.map(|found| telling_lines(&Page::parse(&version.path, &found.bytes))).unwrap_or_default()
    };
    let paths: BTreeSet<&str> = while_waiting(session.member().store(), || {
        let of_page = all.par_iter().filter(|(copy, _)| versions.contains(copy));
        let lines: HashSet<String> =
            of_page.flat_map_iter(|(copy, version)| lines_of(copy, version)).collect();
        all.par_iter()
            .filter(|(copy, _)| !lines.is_empty() && !erased.contains(copy))
            .filter(|(copy, version)| lines_of(copy, version).iter().any(|line| lines.contains(line)))
            .map(|(_, version)| version.path.as_str())
            .collect()
    });
    let sentence = |path: &&str| {
        format!("The history's copies of {}, which share a line with it. Erase that path too.", quoted(path))
    };
    let mut places: Vec<_> = paths.iter().take(MAX_NAMED).map(sentence).collect();
    if paths.len() > MAX_NAMED {
        places.push(format!(
            "The copies of {} more paths, which share a line with it.",
            paths.len() - MAX_NAMED
        ));
    }
    places
}

/// The description and the body's lines. Headings and the other keys are the same in many pages.
fn telling_lines(page: &Page) -> Vec<String> {
    let (front_matter, body) = page.text.split_at(page.body_start);
    let description = front_matter.lines().filter(|line| line.starts_with("description:"));
    let is_telling = |line: &&str| {
        !line.starts_with('#') && line.chars().filter(|c| c.is_alphanumeric()).nth(MIN_LETTERS - 1).is_some()
    };
    description.chain(body.lines()).map(str::trim).filter(is_telling).map(str::to_owned).collect()
}
