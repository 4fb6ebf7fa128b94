//! Absorption: chosen pages of other wikis come into this one, by a plan that is saved first.

mod plan;
mod planning;
mod scope;
mod select;
mod spec;
mod topic;

use std::collections::HashMap;
use std::path::Path;

use common::options::{Prefix, number};
use common::paging::Budget;
use common::text::quoted;
use common::{Call, Code, Error, Result, decode, diff, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wiki::authoring::{ChangeKind, Diff, Label, OnRefusal};
use wiki::page::revision;

use self::plan::{Plan, Shelf};
use self::spec::Spec;
use crate::Curator;

const FOLDER: &str = ".mini-a-wiki-absorb";
const LIST_BYTES: usize = 2500;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AbsorbArgs {
    #[serde(default)]
    pub op: Op,
    /// For plan: a file, or [(root: dir, paths: [], exclude: [], tags: [], query: words, into: folder)]
    pub spec: Option<String>,
    /// A plan's id
    pub plan: Option<String>,
    #[serde(default = "number::<100>")]
    #[schemars(range(min = 1, max = 20_000))]
    pub max_pages: u64,
    /// Of the chosen pages, at four characters each
    #[serde(default = "number::<100_000>")]
    #[schemars(range(min = 1, max = 50_000_000))]
    pub max_tokens: u64,
    /// For show: the last nextOffset
    #[serde(default)]
    pub offset: usize,
}

impl Prefix for AbsorbArgs {
    const PREFIX: &'static str = "absorb";
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Op {
    Plan,
    Show,
    Apply,
    Resume,
    #[default]
    Status,
    Delete,
    Cancel,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Planned,
    /// The wiki has all that it would write.
    Applied,
    Stale,
    Unreadable,
    Deleted,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Summary {
    pub id: String,
    pub state: State,
    #[serde(skip_serializing_if = "is_default")]
    pub created: String,
    /// How many it writes.
    pub pages: usize,
    /// Why it is stale or unreadable.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<String>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct AbsorbReport {
    pub ok: bool,
    #[serde(flatten)]
    pub plan: Option<Summary>,
    /// For `status` with no plan, newest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plans: Option<Vec<Summary>>,
    #[serde(skip_serializing_if = "is_default")]
    pub writes: Vec<String>,
    /// What is left out, and why.
    #[serde(skip_serializing_if = "is_default")]
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub diff: Option<Diff>,
    /// Ids in the history, for `undo`.
    #[serde(skip_serializing_if = "is_default")]
    pub changes: Vec<u64>,
    /// A list is cut. The plan's file has all.
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
}

impl Curator {
    /// `output` is the folder of plans, where that is not the wiki's own.
    pub fn absorb(&self, args: AbsorbArgs, output: Option<&Path>, call: &Call) -> Result<AbsorbReport> {
        let own = self.editor.folder().filter(|folder| folder.is_dir()).map(|folder| folder.join(FOLDER));
        let folder =
            output.map(Path::to_owned).or(own.filter(|_| args.op != Op::Plan || self.editor.is_writable()));
        let shelf = Shelf(folder.ok_or_else(|| {
            Error::option(
                "The plan needs a place: give `absorboutput`, or `wikiaccess=rw` for a wiki in a folder.",
            )
        })?);
        if output.is_none() && shelf.0.is_symlink() {
            return Err(Error::new(Code::FORBIDDEN, format!("`{FOLDER}` is a symbolic link.")));
        }
        if !matches!(args.op, Op::Plan | Op::Show | Op::Status) {
            self.check_writable()?;
        }
        let mut report = AbsorbReport { ok: true, ..AbsorbReport::default() };
        let id = match (args.op, &args.plan, &args.spec) {
            (Op::Plan, None, Some(spec)) => {
                shelf.save(&self.plan_absorption(&Spec::read(spec, &self.allowed)?, &args, call)?)?
            }
            (Op::Plan, ..) | (_, _, Some(_)) => {
                return Err(Error::argument(
                    "`plan` takes a specification, and the other operations a plan's id.",
                ));
            }
            (Op::Status, None, _) => return self.list_plans(&shelf, call),
            (_, None, _) => {
                return Err(Error::argument("This operation needs a plan's id. `status` lists them."));
            }
            (_, Some(id), _) => id.trim().to_lowercase(),
        };
        if let Op::Delete | Op::Cancel = args.op {
            shelf.delete(&id)?;
            let deleted =
                Summary { id, state: State::Deleted, created: String::new(), pages: 0, reason: None };
            return Ok(AbsorbReport { plan: Some(deleted), ..report });
        }
        let plan = shelf.load(&id)?;
        let present = self.present(&plan, call)?;
        let mut summary = self.summary(id, &plan, &present, call)?;
        if let Op::Apply | Op::Resume = args.op {
            if let Some(why) = summary.reason {
                return Err(Error::new(
                    Code::CONFLICT,
                    format!("The plan is stale, so nothing was changed: {why} Plan again."),
                ));
            }
            call.advance("Writing", 0, 1);
            let title = format!("{} page(s) by the plan {}", plan.writes.len(), summary.id);
            let label = Label { kind: ChangeKind::Absorb, title: &title, path: "", continues: None };
            report
                .changes
                .extend(self.editor.rewrite(&plan.writes, label, OnRefusal::ChangeNothing, call)?.id);
            let indexed = self.finish(ChangeKind::Absorb, !report.changes.is_empty(), call);
            let indexed = indexed.map_err(|error| wiki::after_changes(error, &report.changes))?;
            report.changes.extend(indexed);
            summary.state = State::Applied;
        }
        if args.op == Op::Show {
            let unified = |write: &wiki::authoring::Rewrite| {
                let old = present
                    .get(&write.path)
                    .filter(|_| write.before.is_some() && summary.state != State::Applied);
                let (path, old) = (write.path.as_str(), old.map(|bytes| decode::normalized(bytes).text));
                diff::unified(
                    old.as_deref().map(|text| (path, text)),
                    write.text.as_deref().map(|text| (path, text)),
                )
            };
            report.diff = Some(Diff::of(&plan.writes.iter().map(unified).collect::<String>(), args.offset)?);
        }
        report.writes = Budget::of(LIST_BYTES).fill(plan.writes.iter().map(|write| write.path.clone()));
        report.notes = Budget::of(LIST_BYTES).fill(plan.notes.iter().cloned());
        report.truncated = report.writes.len() < plan.writes.len() || report.notes.len() < plan.notes.len();
        Ok(AbsorbReport { plan: Some(summary), ..report })
    }

    fn list_plans(&self, shelf: &Shelf, call: &Call) -> Result<AbsorbReport> {
        let mut plans = Vec::new();
        for id in shelf.ids()? {
            plans.push(match shelf.load(&id) {
                Ok(plan) => self.summary(id, &plan, &self.present(&plan, call)?, call)?,
                Err(error) => Summary {
                    id,
                    state: State::Unreadable,
                    created: String::new(),
                    pages: 0,
                    reason: Some(error.message),
                },
            });
        }
        plans.sort_by(|a, b| (&b.created, &b.id).cmp(&(&a.created, &a.id)));
        let (count, plans) = (plans.len(), Budget::default().fill(plans));
        Ok(AbsorbReport {
            ok: true,
            truncated: plans.len() < count,
            plans: Some(plans),
            ..AbsorbReport::default()
        })
    }

    /// The pages that are where the plan writes.
    fn present(&self, plan: &Plan, call: &Call) -> Result<HashMap<String, Vec<u8>>> {
        let read = |write: &wiki::authoring::Rewrite| {
            self.editor.bytes_of(&write.path, call).transpose().map(|bytes| Ok((write.path.clone(), bytes?)))
        };
        plan.writes.iter().filter_map(read).collect()
    }

    fn summary(
        &self,
        id: String,
        plan: &Plan,
        present: &HashMap<String, Vec<u8>>,
        call: &Call,
    ) -> Result<Summary> {
        let is_done = |write: &wiki::authoring::Rewrite| {
            present.get(&write.path).map(Vec::as_slice) == write.text.as_deref().map(str::as_bytes)
        };
        let is_applied = plan.writes.iter().all(is_done);
        let changed = plan.writes.iter().find(|write| {
            !is_done(write) && present.get(&write.path).map(|bytes| revision(bytes)) != write.before
        });
        let reason = match changed {
            _ if plan.destination != self.editor.folder().and_then(|folder| folder.canonicalize().ok()) => {
                Some("it was made for another wiki.".to_owned())
            }
            _ if is_applied => None,
            Some(write) => Some(format!("{} has changed.", quoted(&write.path))),
            None => self.changed_source(plan, call)?,
        };
        let state = if reason.is_some() {
            State::Stale
        } else if is_applied {
            State::Applied
        } else {
            State::Planned
        };
        Ok(Summary { id, state, created: plan.created.clone(), pages: plan.writes.len(), reason })
    }

    fn changed_source(&self, plan: &Plan, call: &Call) -> Result<Option<String>> {
        for source in &plan.sources {
            let Ok(wiki) = self.allowed.path(&source.root).and_then(|root| select::open(&root)) else {
                return Ok(Some("a source cannot be read any more.".to_owned()));
            };
            for (page, planned) in &source.pages {
                if wiki.bytes_of(page, call)?.is_none_or(|bytes| revision(&bytes) != *planned) {
                    return Ok(Some(format!("{} has changed in its source.", quoted(page))));
                }
            }
        }
        Ok(None)
    }
}
