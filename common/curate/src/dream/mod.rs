//! A wiki's dream: upkeep in one pass. A model only proposes, and [`proposal`] decides.

mod asking;
mod proposal;

use common::options::{Prefix, number, yes};
use common::paging::Budget;
use common::{Call, Code, Error, Result, is_default};
use model::Adviser;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wiki::Editor;
use wiki::authoring::{ChangeKind, Label, OnRefusal};
use wiki::tools::graph_build::GraphBuildArgs;
use wiki::tools::lint::{LintArgs, Summary};
use wiki::tools::maintain::{MaintainArgs, Op};

use self::proposal::Accepted;
pub use self::proposal::Proposal;
use crate::Curator;

/// Each is a change of its own, and all of a dream's must fit in the history.
const MAX_MOVES: usize = 100;
const OTHER_CHANGES: usize = 4;
const MAX_DIFF_BYTES: usize = 4 << 20;
const SHOWN_BYTES: usize = 5000;

/// What only the operator decides.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct DreamOptions {
    /// Allow a dream's mode `reorg`, in which a model proposes moves.
    #[serde(default)]
    pub dreamwikireorg: bool,
    /// Whether those are made.
    #[serde(default)]
    pub dreamwikiapproval: Approval,
    /// The most requests to the model in one dream.
    #[serde(default = "number::<40>")]
    #[schemars(range(min = 1, max = 10_000))]
    pub dreammaxsteps: u64,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Approval {
    Auto,
    /// if a person at a terminal agrees. A client gets them as proposals.
    #[default]
    Ask,
    Never,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DreamArgs {
    #[serde(default)]
    pub mode: Mode,
    /// Only show the diff
    #[serde(default)]
    pub dry_run: bool,
    /// false keeps auto from asking the model
    #[serde(default = "yes")]
    pub llm: bool,
    /// For reorg
    pub organize: Option<Organize>,
    /// For reorg
    #[schemars(length(max = 10_000))]
    pub instructions: Option<String>,
    /// For undo: a dream's changes
    #[serde(default)]
    pub changes: Vec<u64>,
}

impl Prefix for DreamArgs {
    const PREFIX: &'static str = "dreamwiki";
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// show what apply would do.
    Plan,
    /// the next four.
    #[default]
    Apply,
    Repair,
    Indexes,
    Reindex,
    Graph,
    /// apply, and have the model mend the rest.
    Auto,
    /// have the model move pages.
    Reorg,
    Undo,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Organize {
    Topics,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DreamReport {
    pub ok: bool,
    pub mode: Mode,
    /// Nothing was written, since this was a plan, a dry run, or not approved.
    #[serde(skip_serializing_if = "is_default")]
    pub dry_run: bool,
    /// Lint's counts.
    pub before: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Summary>,
    /// Ids in the history. The mode `undo` takes them back.
    #[serde(skip_serializing_if = "is_default")]
    pub changes: Vec<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub model_calls: usize,
    /// Those that passed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>")]
    pub proposals: Vec<Proposal>,
    /// Why a reply of the model's was dropped, whole.
    #[serde(skip_serializing_if = "is_default")]
    pub rejected: Vec<String>,
    /// Pages that the model was not asked about, for want of steps.
    #[serde(skip_serializing_if = "is_default")]
    pub deferred: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub diff: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub graph: Option<GraphNote>,
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GraphNote {
    pub semantic_requested: bool,
    pub semantic_executed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub semantic_omission_reason: Option<&'static str>,
    pub stats: Option<wiki::authoring::Stats>,
}

/// Shown the diff, it says whether to go on.
pub type Approver<'a> = &'a dyn Fn(&str) -> bool;

struct Dream<'a> {
    editor: &'a Editor,
    args: &'a DreamArgs,
    options: &'a DreamOptions,
    report: DreamReport,
    call: &'a Call,
}

impl Curator {
    pub fn dream(
        &self,
        args: DreamArgs,
        options: &DreamOptions,
        approves: Approver<'_>,
        call: &Call,
    ) -> Result<DreamReport> {
        let (editor, mode) = (&*self.editor, args.mode);
        let is_dry = args.dry_run || mode == Mode::Plan;
        args.check(options, editor.wiki(call).has_graph())?;
        if !is_dry {
            self.check_writable()?;
        }
        let needs_model = mode == Mode::Reorg || (mode == Mode::Auto && args.llm && !is_dry);
        let adviser = needs_model.then(|| editor.adviser()).transpose()?.flatten();
        if mode == Mode::Reorg && adviser.is_none() {
            return Err(Error::option("`reorg` needs `model`, or OAF_MODEL."));
        }
        call.advance("Linting", 0, 1);
        let report = DreamReport {
            ok: true,
            mode,
            dry_run: is_dry,
            before: faults(editor, call)?,
            ..DreamReport::default()
        };
        let mut dream = Dream { editor, args: &args, options, report, call };
        let after = dream
            .run(adviser.as_ref(), approves)
            .and_then(|()| (!dream.report.dry_run).then(|| faults(editor, call)).transpose())
            .map_err(|error| wiki::after_changes(error, &dream.report.changes))?;
        Ok(DreamReport { after, ..dream.report })
    }
}

impl DreamArgs {
    fn check(&self, options: &DreamOptions, has_graph: bool) -> Result<()> {
        match self.mode {
            Mode::Reorg if !options.dreamwikireorg => Err(Error::new(
                Code::FORBIDDEN,
                "`reorg` moves pages, and needs the operator's `dreamwikireorg=true`.",
            )),
            Mode::Graph if !has_graph => Err(Error::option("`graph` needs `usewikigraph=true`.")),
            mode if (mode == Mode::Undo) == self.changes.is_empty() => Err(Error::argument(
                "The mode `undo` takes the `changes` of a dream's report, and no other mode does.",
            )),
            mode if mode != Mode::Reorg && (self.organize.is_some() || self.instructions.is_some()) => {
                Err(Error::argument("Only the mode `reorg` takes instructions, or a way to organize."))
            }
            Mode::Undo if self.dry_run => {
                Err(Error::argument("`undo` has no dry run. `maintain op=undo` shows one change."))
            }
            _ => Ok(()),
        }
    }
}

fn faults(editor: &Editor, call: &Call) -> Result<Summary> {
    Ok(editor.lint(LintArgs { limit: Some(1), ..LintArgs::default() }, call)?.summary)
}

fn dry_diff(editor: &Editor, args: MaintainArgs, call: &Call) -> Result<String> {
    editor.whole_diff(args, call).map(|diff| common::text::clip(&diff, MAX_DIFF_BYTES).into_owned())
}

impl Dream<'_> {
    fn run(&mut self, adviser: Option<&Adviser>, approves: Approver<'_>) -> Result<()> {
        match (self.args.mode, adviser) {
            (Mode::Repair, _) => self.maintain(Op::Repair),
            (Mode::Indexes, _) => self.maintain(Op::Indexes),
            (Mode::Reindex, _) => self.reindex(),
            (Mode::Graph, _) => self.graph(),
            (Mode::Undo, _) => self.undo(&self.args.changes),
            (Mode::Reorg, Some(adviser)) => self.reorganise(adviser, approves),
            (mode, adviser) => {
                self.maintain(Op::Repair)?;
                match adviser {
                    Some(adviser) => self.mend(adviser)?,
                    None if mode == Mode::Auto && self.args.llm && !self.report.dry_run => {
                        self.report
                            .warnings
                            .push("No model is set, so only what needs none was mended.".to_owned());
                    }
                    None => {}
                }
                self.maintain(Op::Indexes)?;
                self.reindex()?;
                if self.editor.wiki(self.call).has_graph() { self.graph() } else { Ok(()) }
            }
        }
    }

    fn maintain(&mut self, op: Op) -> Result<()> {
        self.call.advance(if op == Op::Repair { "Repairing" } else { "Updating the indexes" }, 0, 1);
        if !self.editor.is_writable() {
            self.report.warnings = vec![
                "The wiki is read-only, so there is no diff. `before.fixable` counts what would be mended."
                    .to_owned(),
            ];
            return Ok(());
        }
        let diff = dry_diff(self.editor, MaintainArgs::of(op), self.call)?;
        // In a dry run, the indexes' diff may repeat part of the repair's.
        if !self.report.diff.contains(&diff) {
            self.report.diff += &diff;
        }
        if !self.report.dry_run {
            self.report.changes.extend(self.editor.maintain(MaintainArgs::of(op), self.call)?.id);
        }
        Ok(())
    }

    fn reindex(&mut self) -> Result<()> {
        self.call.advance("Indexing", 0, 1);
        if !self.report.dry_run {
            self.report.warnings.extend(self.editor.reindex(Default::default(), self.call)?.warnings);
        }
        Ok(())
    }

    fn graph(&mut self) -> Result<()> {
        let (is_wanted, is_dry) = (self.editor.builds_concepts(), self.report.dry_run);
        let semantic = is_wanted && !is_dry && self.args.llm;
        let stats = match is_dry {
            true => self.editor.graph_stats(self.call)?,
            false => {
                let built = self.editor.graph_build(
                    GraphBuildArgs { semantic: Some(semantic), ..Default::default() },
                    self.call,
                )?;
                self.report.warnings.extend(built.warnings);
                built.stats.or(built.structural)
            }
        };
        let semantic_omission_reason = (is_wanted && is_dry).then_some("model-free-dry-run");
        self.report.graph = Some(GraphNote {
            semantic_requested: is_wanted,
            semantic_executed: semantic,
            semantic_omission_reason,
            stats,
        });
        Ok(())
    }

    /// Newest first.
    fn undo(&mut self, changes: &[u64]) -> Result<()> {
        for id in changes.iter().collect::<std::collections::BTreeSet<_>>().into_iter().rev() {
            // The changes of an ingestion have gone with its last one.
            if !self.report.changes.is_empty() && self.is_undone(*id)? {
                continue;
            }
            let undone = self
                .editor
                .maintain(MaintainArgs { id: Some(*id), ..MaintainArgs::of(Op::Undo) }, self.call)?;
            self.report.changes.extend(undone.id);
        }
        Ok(())
    }

    fn is_undone(&self, id: u64) -> Result<bool> {
        let found = self
            .editor
            .maintain(MaintainArgs { id: Some(id), ..MaintainArgs::of(Op::History) }, self.call)?;
        Ok(found.history.is_some_and(|history| history.changes.iter().any(|change| change.undone)))
    }

    fn mend(&mut self, adviser: &Adviser) -> Result<()> {
        let questions = asking::about_faults(self.editor, self.options.dreammaxsteps as usize, self.call)?;
        let accepted = self.consult(adviser, asking::MEND, questions)?;
        self.make(&accepted)
    }

    fn reorganise(&mut self, adviser: &Adviser, approves: Approver<'_>) -> Result<()> {
        let (mut questions, total) =
            asking::about_places(self.editor, self.options.dreammaxsteps as usize, self.call)?;
        for question in &mut questions {
            question.material["byTopic"] = self.args.organize.is_some().into();
            question.material["instructions"] = self.args.instructions.clone().into();
        }
        let accepted = self.consult(adviser, asking::SORT, (questions, total))?;
        if accepted.proposals.is_empty() || self.report.dry_run {
            return Ok(());
        }
        let approval = self.options.dreamwikiapproval;
        if approval == Approval::Never || (approval == Approval::Ask && !approves(&self.report.diff)) {
            self.report.dry_run = true;
            self.report.warnings.push("The proposals are not approved, so nothing was changed. `dreamwikiapproval=auto` makes them unasked.".to_owned());
            return Ok(());
        }
        self.make(&accepted)?;
        if self.editor.indexes_lag_behind(ChangeKind::Move, self.call)? {
            self.maintain(Op::Indexes)
        } else {
            Ok(())
        }
    }

    fn consult(
        &mut self,
        adviser: &Adviser,
        task: &str,
        (questions, total): (Vec<asking::Question>, usize),
    ) -> Result<Accepted> {
        let most_moves = MAX_MOVES.min(self.editor.history_length().saturating_sub(OTHER_CHANGES));
        let (mut accepted, mut asked) = (Accepted::default(), 0);
        for (at, question) in questions.iter().enumerate() {
            self.call.advance("Asking the model", at, questions.len());
            let mut material = question.material.clone();
            if !accepted.moves.is_empty() {
                material["newFolders"] = accepted
                    .moves
                    .iter()
                    .map(|(_, to)| wiki::path::parent(to))
                    .collect::<std::collections::BTreeSet<_>>()
                    .into_iter()
                    .collect();
            }
            self.report.model_calls += 1;
            let reply = match adviser.json(task, material.to_string(), self.call) {
                Err(error) if error.code != model::REJECTED && error.code != model::OVERFLOW => {
                    return Err(error);
                }
                reply => reply.and_then(|reply| {
                    reply.ok_or_else(|| Error::argument("It is not the JSON that was asked for."))
                }),
            };
            let shown = question.pages.iter().map(String::as_str).collect();
            let may_move = self.args.mode == Mode::Reorg;
            match reply.and_then(|reply| accepted.with(reply, &shown, may_move, self.editor, self.call)) {
                Ok(more) if more.moves.len() > most_moves => break,
                Ok(more) => accepted = more,
                Err(error) => self.call.check().map(|()| self.report.rejected.push(error.message))?,
            }
            asked += question.pages.len();
        }
        self.report.ok &= self.report.rejected.is_empty();
        self.report.deferred = total - asked;
        self.report.diff += &accepted.diff(self.editor, self.call)?;
        self.report.proposals.clone_from(&accepted.proposals);
        Ok(accepted)
    }

    /// All of it, or nothing: it is taken back if a step fails, or lint then finds more errors.
    fn make(&mut self, accepted: &Accepted) -> Result<()> {
        if accepted.proposals.is_empty() {
            return Ok(());
        }
        let (errors, rewrites, mut made) =
            (faults(self.editor, self.call)?.errors, accepted.rewrites(), Vec::new());
        let mut make = || {
            let title = format!("{} page(s)", rewrites.len());
            let label = Label { kind: ChangeKind::Dream, title: &title, path: "", continues: None };
            made.extend(self.editor.rewrite(&rewrites, label, OnRefusal::ChangeNothing, self.call)?.id);
            for (at, (from, to)) in accepted.moves.iter().enumerate() {
                self.call.advance("Moving", at, accepted.moves.len());
                made.extend(self.editor.maintain(proposal::moving(from, to, false), self.call)?.id);
            }
            match faults(self.editor, self.call)?.errors > errors {
                true => Err(Error::argument("They gave the wiki more errors.")),
                false => Ok(()),
            }
        };
        let Err(error) = make() else {
            self.report.changes.extend(made);
            return Ok(());
        };
        // In a bucket, the change that failed may have been made in part, or be finished by the next one.
        made.extend(error.detail("id").and_then(serde_json::Value::as_u64));
        while let Some(&id) = made.last() {
            // Also after Ctrl-C.
            let undo = MaintainArgs { id: Some(id), ..MaintainArgs::of(Op::Undo) };
            if let Err(failure) = self.editor.maintain(undo, &Call::default()) {
                self.report.changes.extend(made);
                let message = format!("{error} The proposals cannot all be taken back. {failure}");
                return Err(Error::new(failure.code, message));
            }
            made.pop();
        }
        self.report.rejected.push(format!("The proposals were taken back. {error}"));
        (self.report.ok, self.report.proposals) = (false, Vec::new());
        self.call.check()
    }
}

impl DreamReport {
    /// Short enough for a reply.
    pub fn bounded(mut self) -> DreamReport {
        let lengths =
            |report: &DreamReport| [report.diff.len(), report.proposals.len(), report.rejected.len()];
        let before = lengths(&self);
        self.diff = common::text::clip(&self.diff, SHOWN_BYTES).into_owned();
        self.proposals = Budget::of(SHOWN_BYTES).fill(self.proposals);
        self.rejected = Budget::of(SHOWN_BYTES / 2).fill(self.rejected);
        self.truncated = lengths(&self) != before;
        self
    }
}
