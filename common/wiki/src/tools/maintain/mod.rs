//! `maintain`: operations on whole pages and folders.

mod copy;
mod delete;
mod echoes;
mod erase;
mod history;
mod ingestion;
mod lineage;
mod moves;
mod tidy;
mod undo;

use common::paging::Budget;
use common::{Call, Error, Result, is_default};
pub use delete::{OrphanedLink, Orphans};
pub use erase::Erased;
pub use history::{Entry, History};
pub use moves::{FileLine, Unrepaired};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Editor;
use crate::write::{Change, Diff, Done, Session};

/// For each list of paths in a reply.
const LIST_BYTES: usize = 3000;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Op {
    /// a page, file or folder, repairing links.
    Move,
    /// a page.
    Delete,
    /// add AGENTS.md, index.md and log.md, after which edits are dated and logged; with path, one folder's index.
    Init,
    /// bring index pages up to date.
    Indexes,
    /// apply lint's fixable fixes.
    Repair,
    /// list recent changes.
    History,
    /// take back change id, or the latest one to path, or the latest.
    Undo,
    /// a mount (path @name), or a folder of it, into this wiki.
    Copy,
    /// a deleted page's text from the history and caches, for good.
    Erase,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MaintainArgs {
    pub op: Op,
    /// The page or folder
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-aliases" = ["from", "ref"]))]
    pub path: Option<String>,
    /// Where to move or copy it. End with / to move a page into a folder
    #[serde(skip_serializing_if = "is_default")]
    pub to: Option<String>,
    /// Leave a stub that links to the new place
    #[serde(default, skip_serializing_if = "is_default")]
    pub leave_redirect: bool,
    /// move: take along the pictures that only this page uses
    #[serde(default, skip_serializing_if = "is_default")]
    pub with_attachments: bool,
    /// move, copy: replace a page at to. undo: discard later edits
    #[serde(default, skip_serializing_if = "is_default")]
    pub overwrite: bool,
    /// From read. Fail with conflict if the page has changed since
    #[serde(skip_serializing_if = "is_default")]
    pub revision: Option<String>,
    /// A change, from history
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<u64>,
    /// Only return the diff
    #[serde(default, skip_serializing_if = "is_default")]
    pub dry_run: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub offset: usize,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct MaintainResult {
    pub ok: bool,
    /// Of this change in the history, if anything was changed.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<u64>,
    /// `delete`: the page.
    #[serde(skip_serializing_if = "is_default")]
    pub path: Option<String>,
    #[serde(flatten)]
    pub moved: Option<Moved>,
    #[serde(flatten)]
    pub copied: Option<Copied>,
    #[serde(flatten)]
    pub changed: Option<Changed>,
    #[serde(flatten)]
    pub created: Option<Created>,
    #[serde(flatten)]
    pub orphans: Option<Orphans>,
    #[serde(flatten)]
    pub unrepaired: Option<Unrepaired>,
    #[serde(flatten)]
    pub erased: Option<Erased>,
    /// `repair`: how many of lint's issues it fixed.
    #[serde(skip_serializing_if = "is_default")]
    pub fixed: Option<usize>,
    /// `undo`: the change that was taken back. Of an ingestion, the first, with the `files` of all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undone: Option<Entry>,
    /// `undo`: every change of the ingestion.
    #[serde(skip_serializing_if = "is_default")]
    pub undone_ids: Vec<u64>,
    /// `undo`: the pages that it deleted.
    #[serde(skip_serializing_if = "is_default")]
    pub deleted: Vec<String>,
    #[serde(flatten)]
    pub history: Option<History>,
    #[serde(flatten)]
    pub diff: Option<Diff>,
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<MaintainArgs>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Moved {
    pub from: String,
    pub to: String,
    pub pages_moved: usize,
    pub redirect_created: bool,
    /// With `withAttachments`: their new paths.
    #[serde(skip_serializing_if = "is_default")]
    pub attachments_moved: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Copied {
    pub pages_copied: usize,
    /// Images and other files that are no pages.
    pub files_copied: usize,
    /// They were there already.
    pub unchanged: usize,
}

/// The pages that were there already, and whose text changed.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Changed {
    pub pages_changed: usize,
    pub changed_pages: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Created {
    pub created: Vec<String>,
    pub skipped: Vec<String>,
}

type Planned = Result<(Change, MaintainResult)>;

impl Editor {
    pub fn maintain(&self, args: MaintainArgs, call: &Call) -> Result<MaintainResult> {
        let args = MaintainArgs { id: args.id.filter(|id| *id > 0), ..args };
        args.check()?;
        let mut result = MaintainResult { ok: true, ..self.operate(&args, call)? };
        if let Some(offset) = result.diff.as_ref().and_then(|diff| diff.next_offset) {
            (result.truncated, result.next) = (true, Some(MaintainArgs { offset, ..args }));
        } else if let Some(id) =
            result.id.filter(|_| result.truncated && !matches!(args.op, Op::Delete | Op::Copy))
        {
            result.next = Some(MaintainArgs::history(Some(id), None, 0));
        }
        Ok(result)
    }

    /// What the operation would change. It is not for `copy` or `erase`.
    pub fn whole_diff(&self, args: MaintainArgs, call: &Call) -> Result<String> {
        Ok(self.planned(&MaintainArgs { dry_run: true, ..args }, call)?.change.unified())
    }

    fn operate(&self, args: &MaintainArgs, call: &Call) -> Result<MaintainResult> {
        if args.op == Op::Copy {
            return self.prepare(call).and_then(|()| self.copy(args, call));
        }
        if args.op == Op::Erase {
            return self.erase(args, call);
        }
        let done = self.planned(args, call)?;
        let diff = args.dry_run.then(|| done.change.diff(args.offset)).transpose()?;
        Ok(MaintainResult { id: done.id, diff, ..done.facts })
    }

    fn planned(&self, args: &MaintainArgs, call: &Call) -> Result<Done<MaintainResult>> {
        self.prepare(call)?;
        let plan: &dyn Fn(&Session<'_>) -> Planned = match args.op {
            Op::Copy | Op::Erase => return Err(Error::internal("the operation is not one change")),
            Op::Move => &|session| moves::plan(args, session),
            Op::Delete => &|session| delete::plan(args, session),
            Op::Init => &|session| tidy::init(args, session),
            Op::Indexes => &|session| tidy::indexes(args, session),
            Op::Repair => &|session| tidy::repair(args, self, session),
            Op::History => &|session| history::list(args, session),
            Op::Undo => &|session| undo::plan(args, session),
        };
        if !matches!(args.op, Op::History | Op::Undo) {
            // Other writers should not wait for this process's first index.
            self.wiki.members[0].view(call)?;
        }
        self.transact(args.dry_run || args.op == Op::History, call, plan)
    }
}

impl MaintainArgs {
    pub fn of(op: Op) -> MaintainArgs {
        MaintainArgs {
            op,
            path: None,
            to: None,
            leave_redirect: false,
            with_attachments: false,
            overwrite: false,
            revision: None,
            id: None,
            dry_run: false,
            offset: 0,
        }
    }

    fn history(id: Option<u64>, path: Option<String>, offset: usize) -> MaintainArgs {
        MaintainArgs { id, path, offset, ..MaintainArgs::of(Op::History) }
    }

    /// An argument that the operation has no use for shows that another operation was meant.
    fn check(&self) -> Result<()> {
        use Op::{Copy, Delete, History, Move, Undo};
        let misplaced = [
            ("to", self.to.is_some() && !matches!(self.op, Move | Copy)),
            ("leaveRedirect", self.leave_redirect && self.op != Move),
            ("withAttachments", self.with_attachments && self.op != Move),
            ("overwrite", self.overwrite && !matches!(self.op, Move | Undo | Copy)),
            ("revision", self.revision.is_some() && !matches!(self.op, Move | Delete)),
            ("id", self.id.is_some() && !matches!(self.op, History | Undo)),
            ("dryRun", self.dry_run && self.op == History),
            ("offset", self.offset > 0 && !self.dry_run && self.op != History),
        ];
        match misplaced.iter().find(|(_, is_misplaced)| *is_misplaced) {
            Some((name, _)) => {
                Err(Error::argument(format!("`{name}` has no meaning for this `op`. Leave it out.")))
            }
            None if self.id.is_some() && self.path.is_some() => {
                Err(Error::argument("Give `id` or `path`, not both."))
            }
            None => Ok(()),
        }
    }

    fn required_path(&self) -> Result<&str> {
        self.path.as_deref().ok_or_else(|| Error::argument("This `op` needs `path`."))
    }
}

impl MaintainResult {
    /// The first of `paths`, as many as fit.
    fn listed<'p>(&mut self, paths: impl Iterator<Item = &'p String> + Clone) -> Vec<String> {
        let listed = Budget::of(LIST_BYTES).fill(paths.clone().cloned());
        self.truncated |= listed.len() < paths.count();
        listed
    }

    fn with_changed(mut self, change: &Change) -> MaintainResult {
        let changed = change.writes.iter().filter(|write| write.original.is_some()).map(|write| &write.path);
        self.changed =
            Some(Changed { pages_changed: changed.clone().count(), changed_pages: self.listed(changed) });
        self
    }

    fn with_deleted(mut self, change: &Change) -> MaintainResult {
        self.deleted = self.listed(change.removals.iter().map(|removal| &removal.path));
        self
    }

    fn with_created(mut self, change: &Change, skipped: &[String]) -> MaintainResult {
        let created = change.writes.iter().filter(|write| write.original.is_none()).map(|write| &write.path);
        self.created = Some(Created { created: self.listed(created), skipped: self.listed(skipped.iter()) });
        self
    }
}
