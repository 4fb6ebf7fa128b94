//! What an ingestion reports.

use common::is_default;
use common::paging::Budget;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Complete,
    #[default]
    Noop,
    Planned,
    Partial,
    Blocked,
    Failed,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct IngestReport {
    pub ok: bool,
    pub status: Status,
    /// The section now has a current page for each file that is not skipped, and no other.
    pub sync_complete: bool,
    pub section: String,
    pub source_id: String,
    pub counts: Counts,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed: Vec<Note>,
    /// Files whose pages disagree with them, or whose place another page has taken.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<Note>,
    #[serde(skip_serializing_if = "is_default")]
    pub prune_blocked: Option<String>,
    /// Files that are gone, and still have pages.
    #[serde(skip_serializing_if = "is_default")]
    pub missing: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Note>,
    /// What a page lacks of its file, and pages that link to a pruned one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Note>,
    #[serde(skip_serializing_if = "is_default")]
    pub written: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub removed: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub planned_writes: Option<Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub planned_removals: Option<Vec<String>>,
    /// Made or, in a dry run, needed.
    #[serde(skip_serializing_if = "is_default")]
    pub model_calls: usize,
    /// Of their input.
    #[serde(skip_serializing_if = "is_default")]
    pub estimated_tokens: usize,
    /// The id in the history by which `undo` takes the whole run back.
    #[serde(skip_serializing_if = "is_default")]
    pub changes: Vec<u64>,
    /// A list is cut. `counts` has its length.
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Counts {
    /// Or planned.
    pub written: usize,
    pub removed: usize,
    pub unchanged: usize,
    pub skipped: usize,
    pub failed: usize,
    pub conflicts: usize,
    pub missing: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Note {
    pub source: String,
    pub reason: String,
}

impl Note {
    pub(super) fn new(source: &str, reason: impl ToString) -> Note {
        Note { source: source.to_owned(), reason: reason.to_string() }
    }
}

impl IngestReport {
    pub(super) fn conclude(mut self, is_dry: bool) -> IngestReport {
        for notes in [&mut self.failed, &mut self.conflicts, &mut self.skipped, &mut self.warnings] {
            notes.sort_by(|a, b| a.source.cmp(&b.source));
        }
        // A page that refused its new text refuses the mark of a stale page too.
        self.failed.dedup_by(|a, b| a.source == b.source);
        self.counts = Counts {
            written: self.written.len(),
            removed: self.removed.len(),
            skipped: self.skipped.len(),
            failed: self.failed.len(),
            conflicts: self.conflicts.len(),
            missing: self.missing.len(),
            warnings: self.warnings.len(),
            ..self.counts
        };
        let has_changed = !self.written.is_empty() || !self.removed.is_empty();
        self.ok = self.failed.is_empty() && self.conflicts.is_empty() && self.prune_blocked.is_none();
        self.sync_complete = self.ok && !is_dry && self.missing.is_empty();
        self.status = match (self.ok, has_changed) {
            _ if is_dry => Status::Planned,
            (true, true) => Status::Complete,
            (true, false) => Status::Noop,
            (false, false) if self.failed.is_empty() => Status::Blocked,
            (false, false) if self.counts.unchanged == 0 => Status::Failed,
            (false, _) => Status::Partial,
        };
        if is_dry {
            self.planned_writes = Some(std::mem::take(&mut self.written));
            self.planned_removals = Some(std::mem::take(&mut self.removed));
        }
        self
    }

    /// Short enough for a reply or a screen.
    pub fn bounded(mut self) -> IngestReport {
        fn cut<T: Serialize>(list: &mut Vec<T>, bytes: usize) -> bool {
            let count = list.len();
            *list = Budget::of(bytes).fill(std::mem::take(list));
            list.len() < count
        }
        let notes = [
            (&mut self.failed, 4000),
            (&mut self.conflicts, 4000),
            (&mut self.skipped, 1500),
            (&mut self.warnings, 1500),
        ];
        let paths = [&mut self.missing, &mut self.written, &mut self.removed];
        let paths = paths.into_iter().chain(&mut self.planned_writes).chain(&mut self.planned_removals);
        let cuts =
            notes.into_iter().map(|(list, bytes)| cut(list, bytes)).chain(paths.map(|list| cut(list, 1200)));
        self.truncated = cuts.fold(false, |any, own| any | own);
        self
    }
}
