//! Making a query's tests of names and paths follow a move.

use std::hash::Hash;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::pointers::Rooted;
use super::{Relinker, Verdict};
use crate::links::pointers::Filter;
use crate::path;

/// A template puts one query on thousands of pages, and judging it takes a look at every file.
#[derive(Default)]
pub(super) struct Cache {
    /// By filter, text and root.
    verdicts: Mutex<HashMap<(Filter, String, String), Verdict>>,
    /// By folder.
    emptied: Mutex<HashMap<String, bool>>,
}

fn cached<K: Eq + Hash, V: Clone>(cache: &Mutex<HashMap<K, V>>, key: K, compute: impl FnOnce() -> V) -> V {
    if let Some(known) = cache.lock().get(&key) {
        return known.clone();
    }
    let value = compute();
    cache.lock().insert(key, value.clone());
    value
}

impl Relinker<'_> {
    pub(super) fn judge_filter(&self, filter: Filter, rooted: Rooted<'_>) -> Verdict {
        let key = (filter, rooted.with(rooted.core), rooted.root.to_owned());
        cached(&self.filters.verdicts, key, || self.try_filter(filter, rooted))
    }

    /// A filter points at something if it spells out its whole name. It is repaired if it then picks the same files.
    fn try_filter(&self, filter: Filter, rooted: Rooted<'_>) -> Verdict {
        let Some(renamed) = self.renamed_in_filter(filter, rooted) else {
            let is_emptied = !filter.is_on_names() && self.is_emptied(&rooted.path());
            return if is_emptied { Verdict::Breaks } else { Verdict::Stays };
        };
        // `startsWith("Meeting")` may be a rule for pages to come, though only `Meeting.md` passes it today.
        let may_rewrite = self.is_folder_move || filter.is_equality();
        let new_text = rooted.with(&renamed);
        let pages = self.snapshot.pages.iter().map(|page| page.path.as_str());
        let files: Vec<_> = pages.chain(self.attachments.iter().map(String::as_str)).collect();
        let picked = |text: &str, is_after: bool| -> Vec<bool> {
            let folded = filter.folded(text);
            let matches = |file: &&str| {
                let file = if is_after { self.moves.apply(file) } else { (*file).into() };
                filter.matches(&file, &folded)
            };
            files.iter().map(matches).collect()
        };
        let old_text = rooted.with(rooted.core);
        let before = picked(&old_text, false);
        if before.contains(&true) && picked(&old_text, true) == before {
            Verdict::Stays
        } else if may_rewrite && picked(&new_text, true) == before {
            Verdict::Becomes(new_text)
        } else {
            Verdict::Breaks
        }
    }

    /// The new form of a filter's text, if that is the path of something that moves, or its last names.
    fn renamed_in_filter(&self, filter: Filter, rooted: Rooted<'_>) -> Option<String> {
        let disk = self.session.disk;
        // The name of a folder that stays means that folder, and no file that shares it.
        let names_folder = !filter.is_on_names() && disk.is_folder(&rooted.path());
        if names_folder && self.moved(&rooted.path()).is_none() {
            return None;
        }
        if !filter.is_on_names() && rooted.root.is_empty() {
            let note = || Some(path::without_extension(&self.moved(&rooted.of_note().path())?).to_owned());
            if let Some(new) = self.moved(rooted.core).or_else(note) {
                return Some(new);
            }
        }
        let wanted = filter.folded(rooted.core);
        let depth = rooted.core.matches('/').count();
        let ending = |path: &'_ str| path.rmatch_indices('/').nth(depth).map_or(0, |(at, _)| at + 1);
        let renames = self.moves.renames.iter().chain(&self.moves.merged);
        let renamed = renames.filter_map(|(from, to)| {
            let forms = [(from.as_str(), to.as_str()), (stem(from), stem(to))];
            let (_, to) =
                forms.into_iter().find(|(from, _)| filter.folded(&from[ending(from)..]) == wanted)?;
            (!filter.is_on_names() || !disk.is_folder(from)).then(|| to[ending(to)..].to_owned())
        });
        renamed.min()
    }

    /// Whether the move takes the last file out of `folder`, which is then removed.
    pub(super) fn is_emptied(&self, folder: &str) -> bool {
        let renames = &self.moves.renames;
        cached(&self.filters.emptied, folder.to_owned(), || {
            renames.keys().any(|from| path::is_within(from, folder))
                && !renames.values().any(|to| path::is_within(to, folder))
                && self.created.is_empty()
                && self.session.disk.is_vacant_without(folder, &renames.keys().map(String::as_str).collect())
        })
    }
}

fn stem(file: &str) -> &str {
    path::extension(file).map_or(file, |extension| &file[..file.len() - extension.len() - 1])
}
