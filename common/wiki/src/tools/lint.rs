//! `lint`: the wiki's faults, each with its place and what to do.

mod advice;

use std::collections::BTreeMap;

pub use advice::Details;
use common::paging::{self, Budget};
use common::text::clip;
use common::{Call, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Editor;
use crate::lint::{Issue, Report, Request};
pub use crate::lint::{IssueType, Severity};
use crate::path::{self, comparable};

const DEFAULT_LIMIT: usize = 50;
const LINE_BYTES: usize = 200;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LintArgs {
    #[serde(skip_serializing_if = "is_default")]
    pub severity: Option<Severity>,
    /// Also checks this type where the wiki is not managed
    #[serde(skip_serializing_if = "is_default")]
    pub r#type: Option<IssueType>,
    /// Only this page or folder
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-aliases" = ["path"]))]
    pub page: Option<String>,
    /// Days after which a page is stale; 0 for never. By default 90, if managed
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(max = 100_000))]
    pub stale_days: Option<u32>,
    /// false adds the text of each issue's line
    #[serde(skip_serializing_if = "is_default")]
    pub compact: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 1), extend("default" = DEFAULT_LIMIT))]
    pub limit: Option<usize>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub offset: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct LintResult {
    /// Of the whole wiki, whatever `severity` and `page` say.
    pub summary: Summary,
    /// None of the issues that the filters let through is an error.
    pub passed: bool,
    /// The issues that the filters let through, shown or not.
    pub count: usize,
    pub issues: Vec<ShownIssue>,
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<LintArgs>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Summary {
    pub pages: usize,
    pub errors: usize,
    pub warnings: usize,
    pub info: usize,
    /// How many of them `maintain op=repair` mends.
    pub fixable: usize,
    #[schemars(with = "BTreeMap<String, usize>")]
    pub types: BTreeMap<IssueType, usize>,
    /// A vault's links to notes that are not written yet. They are no issues, and `type=broken_link` lists them.
    #[serde(skip_serializing_if = "is_default")]
    pub unwritten: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ShownIssue {
    pub severity: Severity,
    pub r#type: IssueType,
    pub page: String,
    pub line: usize,
    #[serde(flatten)]
    pub details: Details,
    pub fix: String,
    #[serde(skip_serializing_if = "is_default")]
    pub fixable: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub text: Option<String>,
}

impl Editor {
    pub fn lint(&self, args: LintArgs, call: &Call) -> Result<LintResult> {
        self.wiki(call);
        let report = self.report(Request { kind: args.r#type, stale_days: args.stale_days }, call)?;
        let scope = args.page.as_deref().map(|typed| self.lint_scope(typed, &report, call)).transpose()?;
        let is_wanted = |Issue { page, problem, .. }: &&Issue| {
            args.severity.is_none_or(|severity| severity == problem.severity())
                && args.r#type.is_none_or(|kind| kind == problem.kind())
                && scope.as_ref().is_none_or(|scope| path::is_within(page, scope))
        };
        let wanted: Vec<_> = report.issues.iter().filter(is_wanted).collect();
        let limit = args.limit.unwrap_or(DEFAULT_LIMIT);
        let part =
            paging::slice(&wanted, args.offset, limit, Budget::raised_if(limit > DEFAULT_LIMIT), |issue| {
                self.shown(issue, report.is_managed, args.compact == Some(false), call)
            })?;
        Ok(LintResult {
            summary: summary(&report),
            passed: wanted.first().is_none_or(|gravest| gravest.problem.severity() != Severity::Error),
            count: wanted.len(),
            issues: part.items,
            warnings: report.warnings.clone(),
            truncated: part.next.is_some(),
            next: part.next.map(|offset| LintArgs { offset, ..args }),
        })
    }

    /// A path that names nothing is an error, or a typo in someone's CI would always pass.
    fn lint_scope(&self, typed: &str, report: &Report, call: &Call) -> Result<String> {
        let place = self.wiki.filter_place(Some(typed), &[], call)?;
        if place.members[0].id != 0 {
            return Err(common::Error::argument(
                "Mounts are not linted. Start a server with that wiki as its root.",
            ));
        }
        let snapshot = self.wiki.members[0].view(call)?.snapshot;
        let wanted = comparable(&place.path);
        let exactly = snapshot
            .find(&place.path)
            .map(|page| page.path.as_str())
            .or_else(|| snapshot.folder(&place.path));
        let reported =
            || report.issues.iter().map(|issue| issue.page.as_str()).find(|page| comparable(page) == wanted);
        match exactly.or_else(reported) {
            Some(path) => Ok(path.to_owned()),
            None => Ok(self.wiki.page(typed, &[], call)?.path),
        }
    }

    fn shown(&self, issue: &Issue, is_managed: bool, with_text: bool, call: &Call) -> ShownIssue {
        let (details, fix) = self.explained(issue, is_managed, call);
        let text = || {
            let found = crate::locate::load(&self.wiki.members[0], &issue.page).ok()??;
            Some(clip(found.page.lines(issue.line, issue.line), LINE_BYTES).into_owned())
        };
        ShownIssue {
            severity: issue.problem.severity(),
            r#type: issue.problem.kind(),
            page: issue.page.clone(),
            line: issue.line,
            details,
            fix,
            fixable: issue.problem.is_fixable(is_managed),
            text: with_text.then(text).flatten(),
        }
    }
}

fn summary(report: &Report) -> Summary {
    let mut summary = Summary { pages: report.pages, unwritten: report.unwritten, ..Summary::default() };
    for Issue { problem, .. } in &report.issues {
        *match problem.severity() {
            Severity::Error => &mut summary.errors,
            Severity::Warning => &mut summary.warnings,
            Severity::Info => &mut summary.info,
        } += 1;
        summary.fixable += usize::from(problem.is_fixable(report.is_managed));
        *summary.types.entry(problem.kind()).or_default() += 1;
    }
    summary
}
