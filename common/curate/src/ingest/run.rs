//! One ingestion, from the files that were found to the changes.
//!
//! Pages that exist are written first, then new ones, then the removals. So whenever a run is cut short, the next one
//! still sees that the set of pages is changing, and looks at every link again.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use common::{Call, Result};
use model::Adviser;
use rayon::prelude::*;
use wiki::Editor;
use wiki::authoring::{Known, Sources};
use wiki::page::FrontMatter;
use wiki::publish::Inheritance;

use super::convert::may_link;
use super::examine::{Draft, Examined};
use super::holdings::{Held, Holdings, Names, Placed};
use super::merge::LinkTargets;
use super::options::{IngestArgs, Mode};
use super::render::Links;
use super::report::{IngestReport, Note};
use super::source::{Discovery, File, Source};

pub struct Run<'a> {
    pub editor: &'a Editor,
    pub args: &'a IngestArgs,
    pub source: &'a Source,
    pub inheritance: Inheritance,
    pub adviser: Option<Adviser>,
    pub section: String,
    pub source_id: String,
    pub call: &'a Call,
}

/// What a run has come to so far.
pub struct Tally {
    pub report: IngestReport,
    /// The files that had pages before the run.
    pub with_pages: HashSet<String>,
    /// The paths and texts of the markers for files that have failed for the first time.
    pub markers: Vec<(String, String)>,
}

/// The files, by what they need.
#[derive(Default)]
struct Plan<'f> {
    drafts: Vec<Draft<'f>>,
    unchanged: Vec<&'f File>,
    /// The pages that the original made of these very files, by the file's id.
    adopted: BTreeMap<String, Known>,
}

impl Run<'_> {
    pub fn work(&self, found: Discovery, mut holdings: Holdings) -> Result<IngestReport> {
        let Discovery { files, skipped, errors, has_any, .. } = found;
        let is_whole = errors.is_empty();
        let report = IngestReport {
            section: self.section.clone(),
            source_id: self.source_id.clone(),
            skipped,
            failed: errors,
            ..IngestReport::default()
        };
        let mut tally =
            Tally { report, with_pages: holdings.pages.keys().cloned().collect(), markers: Vec::new() };
        let mut plan = self.plan(&files, &mut holdings, &mut tally)?;

        let held = &holdings.pages;
        let missing = self.missing(held);
        let mut prunes = self.args.prune && !missing.is_empty();
        if prunes {
            tally.report.prune_blocked =
                self.objection_to_pruning(&missing, held, is_whole, has_any, &tally.report);
            prunes = tally.report.prune_blocked.is_none();
        }
        let pruned = missing.iter().filter(|missing| prunes && self.is_removable(**missing));
        let pruned: Vec<_> = pruned.map(|(file, _)| file.as_str()).collect();
        if !pruned.is_empty() || plan.drafts.iter().any(|draft| !held.contains_key(&draft.file.id)) {
            self.plan_new_links(&mut plan, held)?;
        }
        tally.report.counts.unchanged = plan.unchanged.len() + plan.adopted.len();

        let failures = tally.report.failed.len();
        if !plan.drafts.is_empty() {
            plan.drafts.sort_by_key(|draft| (draft.asks_the_model(), !held.contains_key(&draft.file.id)));
            self.write(&plan.drafts, &plan.links(held, &pruned), held, &mut tally)
                .map_err(|error| wiki::after_changes(error, &tally.report.changes))?;
        }
        if prunes && tally.report.failed.len() > failures {
            tally.report.prune_blocked = Some("Some pages could not be written.".to_owned());
            prunes = false;
        }
        if prunes {
            self.prune(&missing, &mut tally)
                .map_err(|error| wiki::after_changes(error, &tally.report.changes))?;
        } else {
            for (file, held) in missing {
                tally.report.missing.push(file.clone());
                tally
                    .report
                    .conflicts
                    .extend(held.conflict.as_ref().map(|conflict| Note::new(file, conflict)));
            }
        }
        self.mark_stale_pages(&files, held, &mut tally)
            .map_err(|error| wiki::after_changes(error, &tally.report.changes))?;
        self.remember_failures(&tally);
        Ok(tally.report)
    }

    fn plan<'f>(&self, files: &'f [File], holdings: &mut Holdings, tally: &mut Tally) -> Result<Plan<'f>> {
        let names = Names::of(files, &self.section, self.args.layout);
        let examined =
            self.each("Reading", files, |file| self.examine(file, holdings.pages.get(&file.id), false))?;
        let mut plan = Plan::default();
        for (file, examined) in files.iter().zip(examined) {
            match examined {
                Examined::Unchanged => plan.unchanged.push(file),
                Examined::Skipped(why) => tally.report.skipped.push(Note::new(&file.id, why)),
                Examined::Failed(error, hash) => {
                    self.record_failure(&file.id, hash.as_deref(), error, tally)?
                }
                Examined::InConflict(why) => tally.report.conflicts.push(Note::new(&file.id, why)),
                Examined::Due(draft) if !draft.page.is_empty() => plan.drafts.push(draft),
                Examined::Due(draft) => match holdings.place(file, &draft.hash, &names) {
                    Placed::At(page) => plan.drafts.push(Draft { page, ..draft }),
                    Placed::Current(page) => {
                        plan.adopted.insert(file.id.clone(), Known::new(page, &FrontMatter::default()));
                    }
                    Placed::Taken(why) => tally.report.conflicts.push(Note::new(&file.id, why)),
                },
            }
        }
        Ok(plan)
    }

    /// Pages come or go, so the links of unchanged files may lead elsewhere.
    fn plan_new_links(&self, plan: &mut Plan<'_>, held: &BTreeMap<String, Held>) -> Result<()> {
        let has_links = |file: &&File| may_link(file.format) && held[&file.id].mode != Some(Mode::Distill);
        let (linking, others): (Vec<_>, Vec<_>) = plan.unchanged.iter().copied().partition(has_links);
        plan.unchanged = others;
        let examined =
            self.each("Checking links", &linking, |&file| self.examine(file, held.get(&file.id), true))?;
        for (&file, examined) in linking.iter().zip(examined) {
            match examined {
                Examined::Due(draft) => plan.drafts.push(draft),
                _ => plan.unchanged.push(file),
            }
        }
        Ok(())
    }

    fn each<'i, I: Sync, T: Send>(
        &self,
        what: &str,
        items: &'i [I],
        work: impl Fn(&'i I) -> T + Sync,
    ) -> Result<Vec<T>> {
        let done = AtomicUsize::new(0);
        let one = |item| {
            self.call.advance(what, done.fetch_add(1, Ordering::Relaxed), items.len());
            self.call.check().map(|()| work(item))
        };
        let all = items.par_iter().map(one).collect();
        self.call.check().and(all)
    }
}

impl Plan<'_> {
    /// New links avoid the files that are `pruned`, while the links that pages have now still lead to them.
    fn links(&self, held: &BTreeMap<String, Held>, pruned: &[&str]) -> Links {
        let mut known = self.adopted.clone();
        known.extend(held.iter().map(|(file, held)| (file.clone(), held.known.clone())));
        for draft in &self.drafts {
            let file = draft.file.id.clone();
            if let Some(converted) = draft.converted() {
                known.insert(file, Known::new(draft.page.clone(), &converted.page.front_matter));
            } else {
                known.entry(file).or_insert_with(|| Known::new(draft.page.clone(), &FrontMatter::default()));
            }
        }
        let targets =
            LinkTargets::new(known.iter().map(|(file, known)| (file.as_str(), known.page.as_str())));
        for file in pruned {
            known.remove(*file);
        }
        Links { sources: Sources::new(known), targets }
    }
}
