//! Pages whose files are gone.

use std::collections::{BTreeMap, HashMap, HashSet};

use common::Result;
use common::text::quoted;
use extract::Format;
use serde_json::Value;
use wiki::authoring::{Rewrite, with_keys_in_place};
use wiki::path;
use wiki::provenance::CONFLICT;
use wiki::tools::lint::{IssueType, LintArgs};

use super::holdings::Held;
use super::report::{IngestReport, Note};
use super::run::{Run, Tally};
use super::source::stem;
use super::stamp::{GONE, STALE};

/// A file that is gone, and its page.
pub type Missing<'h> = (&'h String, &'h Held);

/// A file without a page that may be a missing one, moved or saved in another format.
fn replacement_without_page<'r>(
    missing: &[Missing<'_>],
    held: &BTreeMap<String, Held>,
    report: &'r IngestReport,
) -> Option<&'r str> {
    let name = |file: &str| path::comparable(stem(path::file_name(file)));
    let gone: HashSet<_> = missing.iter().map(|(file, _)| name(file)).collect();
    let unwritten = report.failed.iter().chain(&report.skipped).chain(&report.conflicts);
    unwritten
        .map(|note| note.source.as_str())
        .filter(|file| {
            !held.contains_key(*file)
                && Format::of_name(file)
                    .is_some_and(|format| !matches!(format, Format::Image | Format::Code(_)))
        })
        .find(|file| gone.contains(&name(file)))
}

impl Run<'_> {
    /// Without the pages that a person has chosen to keep.
    pub fn missing<'h>(&self, held: &'h BTreeMap<String, Held>) -> Vec<Missing<'h>> {
        let is_kept = |held: &Held| held.is_gone && held.conflict.is_none();
        held.iter().filter(|(file, held)| !is_kept(held) && self.source.lacks(file)).collect()
    }

    /// Whether pruning removes the page. An edit keeps it, unless the source is to win.
    pub fn is_removable(&self, (file, held): Missing<'_>) -> bool {
        held.is_intact || self.args.takes_source(file, &held.known.page)
    }

    pub fn objection_to_pruning(
        &self,
        missing: &[Missing<'_>],
        held: &BTreeMap<String, Held>,
        is_whole: bool,
        has_any: bool,
        report: &IngestReport,
    ) -> Option<String> {
        let filter = self.args.filter();
        if !is_whole {
            Some("A folder of the source could not be read.".to_owned())
        } else if !has_any && !self.args.allow_empty_prune {
            Some("The source is empty. If that is meant, set `ingestallowemptyprune`.".to_owned())
        } else if let Some((_, held)) = missing.iter().find(|(_, held)| held.filter != filter) {
            let page = quoted(&held.known.page);
            Some(format!("{page} was ingested with other filters or another size limit. Prune with those."))
        } else {
            let replacement = quoted(replacement_without_page(missing, held, report)?);
            Some(format!("{replacement} has the name of a file that is gone, and gets no page."))
        }
    }

    /// Removes the pages that may go, and marks the edited ones as in conflict.
    pub fn prune(&self, missing: &[Missing<'_>], tally: &mut Tally) -> Result<()> {
        let (mut marks, mut removals) = (Vec::new(), Vec::new());
        for &(file, held) in missing {
            let rewrite = |text| {
                (
                    file.clone(),
                    Rewrite { path: held.known.page.clone(), before: Some(held.revision.clone()), text },
                )
            };
            if self.is_removable((file, held)) {
                removals.push(rewrite(None));
                continue;
            }
            let conflict = format!(
                "This page was edited, and its source {} is gone. To keep the page, remove the key `{CONFLICT}`; \
                to remove it, prune with `ingesttakesource`.",
                quoted(file)
            );
            if !held.is_gone {
                let keys = [(GONE, true.into()), (CONFLICT, conflict.as_str().into()), (STALE, Value::Null)];
                match self.text_of(held).and_then(|text| with_keys_in_place(&text, &keys)) {
                    Ok(text) => marks.push(rewrite(Some(text))),
                    Err(error) => tally.report.failed.push(Note::new(file, error)),
                }
            }
            tally.report.conflicts.push(Note::new(file, conflict));
            tally.report.missing.push(file.clone());
        }
        let marked = self.commit(marks, tally)?;
        tally.report.written.extend(marked);
        tally.report.removed = self.commit(removals, tally)?;
        if !self.args.dry_run && !tally.report.removed.is_empty() {
            self.name_orphaned_links(&mut tally.report)?;
        }
        Ok(())
    }

    /// Names the links to pruned pages that people wrote, which no ingestion rewrites.
    fn name_orphaned_links(&self, report: &mut IngestReport) -> Result<()> {
        // `[[Getting Started]]` led to `getting-started.md`.
        let key = |page: &str| path::comparable(path::without_extension(page)).replace(' ', "-");
        let removed: HashMap<_, _> = report.removed.iter().map(|page| (key(page), page.clone())).collect();
        let mut next = Some(LintArgs {
            r#type: Some(IssueType::BrokenLink),
            limit: Some(usize::MAX),
            ..LintArgs::default()
        });
        while let Some(args) = next {
            let found = self.editor.lint(args, self.call)?;
            for issue in found.issues.iter().filter(|issue| path::file_name(&issue.page) != "index.md") {
                let target = issue.details.resolved.as_deref();
                if let Some(target) = target.and_then(|target| removed.get(&key(target))) {
                    let warning = format!("It links to {}, which is pruned.", quoted(target));
                    report.warnings.push(Note::new(&issue.page, warning));
                }
            }
            next = found.next;
        }
        Ok(())
    }
}
