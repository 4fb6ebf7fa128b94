//! `maintain op=erase`: removing a page's text from the history and from this server's caches, for good.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use common::text::quoted;
use common::{Call, Code, Error, Result, decode, is_default};
use schemars::JsonSchema;
use serde::Serialize;

use super::lineage::{KeptCopy, Lineage, Slot, Trace};
use super::{MaintainArgs, MaintainResult, echoes};
use crate::editor::Target;
use crate::write::history::{Kept, Record, Version};
use crate::write::{Diff, Erasure, Original, RECOVERED, Session, indexes};
use crate::{Editor, graph, path};

/// In place of the title of a change, which is usually its page's.
const ERASED_TITLE: &str = "(erased)";
const ABSORB_PLANS: &str = ".mini-a-wiki-absorb";

#[derive(Debug, Serialize, JsonSchema)]
pub struct Erased {
    /// Kept versions of the page, and of index pages that had its title or summary.
    pub copies_erased: usize,
    /// Files that crashes had left in the history. Any of them may have held the text.
    #[serde(skip_serializing_if = "is_default")]
    pub leftovers_erased: usize,
    /// Where the text may still be.
    pub not_erased: Vec<String>,
}

struct Plan {
    erased: Erased,
    /// Every path that the page has had.
    names: BTreeSet<String>,
    /// A line for each copy.
    listing: String,
    is_in_history: bool,
    is_in_wiki: bool,
}

impl Editor {
    pub(super) fn erase(&self, args: &MaintainArgs, call: &Call) -> Result<MaintainResult> {
        let typed = args.required_path()?;
        let Plan { mut erased, names, listing, is_in_history, is_in_wiki } =
            self.erase_from_history(args.dry_run, call, |session| plan(typed, session))?;
        // The caches may have a page that the history has already forgotten.
        if !args.dry_run {
            erased.not_erased.extend(self.clear_caches(&names, call));
        }
        erased.not_erased.extend(self.places_out_of_reach());
        if !is_in_history && !is_in_wiki {
            let message = format!(
                "Neither the wiki nor its history has a page {}, so no copy was erased. `op=history` shows its paths.",
                quoted(typed)
            );
            return Err(Error::new(Code::NOT_FOUND, message));
        }
        let unknown = format!("The history has no version of {}.", quoted(typed));
        Ok(MaintainResult {
            erased: Some(erased),
            diff: args.dry_run.then(|| Diff::of(&listing, args.offset)).transpose()?,
            warnings: if is_in_history { Vec::new() } else { vec![unknown] },
            ..MaintainResult::default()
        })
    }

    /// Names each cache that could not be cleared.
    fn clear_caches(&self, names: &BTreeSet<String>, call: &Call) -> Vec<String> {
        let source = &self.wiki.members[0].source;
        let mut failures = Vec::new();
        if source.indexer().index_dir.is_some() {
            // A build that is under way could otherwise write a segment just after this.
            let cleared = source.settled(call).and_then(|snapshot| {
                source.indexer().remove_kept_with(names, snapshot.settings).map_err(|error| {
                    Error::new(Code::UNAVAILABLE, format!("A file of it cannot be removed: {error}."))
                })
            });
            failures.extend(cleared.err().map(|error| format!("The index in `wikiindexdir`. {error}")));
        }
        failures.extend(self.save_graph_again(call).err().map(|error| format!("The saved graph. {error}")));
        failures
    }

    fn places_out_of_reach(&self) -> Vec<String> {
        let root = if let Some(Target::Folder(root)) = &self.target { Some(root) } else { None };
        let has = |name: &str| root.is_some_and(|root| root.join(name).exists());
        let is_in_git = root.is_some_and(|root| root.ancestors().any(|folder| folder.join(".git").exists()));
        let has_graph_folder = has(path::parent(graph::FILE));
        let places = [
            (is_in_git, "Git, if the page was ever committed or staged."),
            (root.is_none(), "A bucket's old versions, or a cluster's snapshots and unmerged segments."),
            (self.publishes(), "The published bundle, until `reindex` replaces it."),
            (
                has_graph_folder && !self.wiki.has_graph(),
                "The saved graph. Erase again with `usewikigraph=true`.",
            ),
            (has_graph_folder && self.wiki.has_graph(), "Exports of the graph, until they are made again."),
            (has(RECOVERED), "What was set aside after a crash, until `.mini-a-wiki-recovered` is deleted."),
            (has(ABSORB_PLANS), "Plans of `absorb` that write the page, until they are deleted."),
            (
                true,
                "Other pages that quote it, backups, vectors of its passages, and the bundles and indexes of other servers.",
            ),
        ];
        places.into_iter().filter(|(applies, _)| *applies).map(|(_, place)| place.to_owned()).collect()
    }
}

fn plan(typed: &str, session: &Session<'_>) -> Result<(Erasure, Plan)> {
    let mut history = session.history(usize::MAX)?;
    history.reverse();
    let records: Vec<_> = history.iter().map(|(_, record)| record).collect();
    let typed = &session.ever_named(typed, records.iter().copied())?;
    let wanted = session.path(typed)?;
    let Trace { mut names, copies, changes, .. } =
        Lineage::of(&records).find(&wanted, |path| session.disk.exists(path));
    let is_in_history = !names.is_empty();
    if !is_in_history {
        if session.disk.is_folder(&wanted) {
            return Err(Error::argument("`op=erase` takes one page, not a folder."));
        }
        names.insert(session.disk.spelled(&session.page_path(typed)?));
    }
    let by_folder = by_folder(&names);
    let is_in_wiki = names.iter().any(|name| session.disk.exists(name));
    let versions: BTreeSet<_> = copies.into_iter().collect();
    let mut copies = versions.clone();
    copies.extend(index_copies(&history, &by_folder, session));
    let echoes = echoes::find(&history, &versions, &copies, session);

    let stored: HashSet<_> = session.disk.history_files()?.into_iter().collect();
    let needed: HashSet<_> = history.iter().flat_map(|(kept, record)| kept.files(record)).collect();
    // The lock, the format and the like lie at the top, beside the drafts that format 1 kept there.
    let is_leftover =
        |file: &&String| !needed.contains(*file) && (file.contains('/') || file.starts_with("draft-"));
    let mut erasure =
        Erasure { files: stored.iter().filter(is_leftover).cloned().collect(), ..Erasure::default() };
    let leftovers_erased = erasure.files.len();
    let mut listing = String::new();
    for (change, (kept, mut record)) in history.into_iter().enumerate() {
        let is_titled_by_page = changes.contains(&change) && names.contains(&record.path);
        let mut has_changed = is_titled_by_page && record.title != ERASED_TITLE;
        if is_titled_by_page {
            record.title = ERASED_TITLE.to_owned();
        }
        let first = KeptCopy { change, slot: Slot::Removed(0) };
        for copy in copies.range(first..).take_while(|copy| copy.change == change) {
            let version = match copy.slot {
                Slot::Removed(number) => record.removals.get_mut(number),
                Slot::Old(number) => record.writes[number].old.as_mut(),
            };
            let Some(version) = version else { continue };
            has_changed |= !version.erased;
            version.erased = true;
            let file = path::join(&kept.name, &copy.slot.file_name());
            if stored.contains(&file) {
                listing += &format!("erase {} from change {}\n", version.path, kept.id);
                erasure.files.push(file);
            }
        }
        if has_changed {
            erasure.records.push((kept, record));
        }
    }
    let erased = Erased {
        copies_erased: erasure.files.len() - leftovers_erased,
        leftovers_erased,
        not_erased: [places_in_the_wiki(&names, &by_folder, session)?, echoes].concat(),
    };
    if !is_in_history && !is_in_wiki {
        erasure = Erasure::default();
    }
    Ok((erasure, Plan { erased, names, listing, is_in_history, is_in_wiki }))
}

pub(super) fn read_copy(
    kept: &Kept,
    slot: Slot,
    version: &Version,
    session: &Session<'_>,
) -> Result<Original> {
    match slot {
        Slot::Removed(number) => kept.removed(session.disk, number, version),
        Slot::Old(number) => kept.old(session.disk, number, version),
    }
}

/// The paths by which each folder's index may have listed the page.
fn by_folder(names: &BTreeSet<String>) -> BTreeMap<String, Vec<String>> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for name in names {
        folders.entry(path::parent(name).to_owned()).or_default().push(path::file_name(name).to_owned());
        // A folder's own page is listed as a section of the folder above.
        if path::index_rank(name).is_some() && name.contains('/') {
            let above = path::parent(path::parent(name));
            folders.entry(above.to_owned()).or_default().push(path::relative(above, name));
        }
    }
    folders
}

/// The kept versions of index pages into which `op=indexes` had copied the page's title or description.
fn index_copies(
    history: &[(Kept, Record)],
    by_folder: &BTreeMap<String, Vec<String>>,
    session: &Session<'_>,
) -> Vec<KeptCopy> {
    let mut found = Vec::new();
    for (change, (kept, record)) in history.iter().enumerate() {
        let has_row = |(slot, version): &(Slot, &Version)| {
            let files = by_folder.get(path::parent(&version.path));
            let Some(files) = files.filter(|_| path::index_rank(&version.path).is_some()) else {
                return false;
            };
            let copy = read_copy(kept, *slot, version, session);
            // An erasure that was cut short may have marked the copy, and not yet removed it.
            version.erased
                || copy.is_ok_and(|copy| indexes::describes(&decode::normalized(&copy.bytes).text, files))
        };
        found.extend(Slot::all(record).filter(has_row).map(|(slot, _)| KeptCopy { change, slot }));
    }
    found
}

/// The pages that hold some of the text now. Erasing changes no page.
fn places_in_the_wiki(
    names: &BTreeSet<String>,
    by_folder: &BTreeMap<String, Vec<String>>,
    session: &Session<'_>,
) -> Result<Vec<String>> {
    let mut places = Vec::new();
    for name in names.iter().filter(|name| session.disk.exists(name)) {
        places.push(format!(
            "The page that is at {} now. If it has the text, delete it and erase again.",
            quoted(name)
        ));
    }
    for (folder, files) in by_folder.iter().filter(|(folder, _)| session.disk.is_folder(folder)) {
        let in_folder = session.disk.names(folder).unwrap_or_default();
        for name in in_folder.iter().filter(|name| path::is_page(name) && path::index_rank(name).is_some()) {
            let index = path::join(folder, name);
            if session
                .read(&index)?
                .is_some_and(|page| indexes::describes(&decode::normalized(&page.bytes).text, files))
            {
                places.push(format!(
                    "Its title or summary in {}. Have `op=indexes` or an edit remove that, and erase again.",
                    quoted(&index)
                ));
            }
        }
    }
    if session.is_managed {
        places.push("Its title and path in `log.md`, which only a person edits.".to_owned());
    }
    Ok(places)
}
