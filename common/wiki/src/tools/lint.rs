//! `lint`: the wiki's faults, each with its place and what to do.

use std::collections::BTreeMap;

use common::paging::{self, Budget};
use common::text::{clip, nearest};
use common::{Call, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::lint::{Issue, Problem, Report};
pub use crate::lint::{IssueType, Severity};
use crate::page::{Link, LinkKind};
use crate::path::{self, comparable};
use crate::{Editor, links};

const DEFAULT_LIMIT: usize = 50;
const LINE_BYTES: usize = 200;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LintArgs {
    #[serde(skip_serializing_if = "is_default")]
    pub severity: Option<Severity>,
    #[serde(skip_serializing_if = "is_default")]
    pub r#type: Option<IssueType>,
    /// Only this page or folder
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-aliases" = ["path"]))]
    pub page: Option<String>,
    /// Days after which a page is stale; 0 for never. By default 90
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
    /// Of the whole wiki, whatever the filters.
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

/// Each type has some of these.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Details {
    #[serde(skip_serializing_if = "is_default")]
    target: Option<String>,
    #[serde(rename = "linkType", skip_serializing_if = "is_default")]
    link_type: Option<&'static str>,
    #[serde(skip_serializing_if = "is_default")]
    pub resolved: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    detail: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    anchor: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    mount: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    field: Option<&'static str>,
    #[serde(skip_serializing_if = "is_default")]
    count: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    title: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    heading: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    from: Option<u8>,
    #[serde(skip_serializing_if = "is_default")]
    to: Option<u8>,
    #[serde(skip_serializing_if = "is_default")]
    age_days: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    section: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    direct_pages: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    child_indexes: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    parent: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    newer_child: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    similar: Option<String>,
}

impl Editor {
    pub fn lint(&self, args: LintArgs, call: &Call) -> Result<LintResult> {
        self.wiki(call);
        let report = self.report(args.stale_days.unwrap_or(self.stale_days), call)?;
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
        let (details, fix) = self.explained(issue, call);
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

    fn explained(&self, Issue { page, problem, .. }: &Issue, call: &Call) -> (Details, String) {
        let none = Details::default();
        let some = |text: &String| Some(text.clone());
        let of_link = |link: &Link| Details {
            target: some(&link.target),
            link_type: Some(if link.kind == LinkKind::Wiki { "wiki" } else { "md" }),
            ..Details::default()
        };
        let folder = path::parent(page);
        let of_section = Details {
            section: Some(if folder.is_empty() { String::new() } else { format!("{folder}/") }),
            ..Details::default()
        };
        let relative = |target: &str| links::encoded(&path::relative(folder, target));
        match problem {
            Problem::BrokenLink { link, resolved, moved_to } => (
                Details {
                    resolved: some(resolved),
                    detail: moved_to.as_ref().map(|path| format!("{path} has that name")),
                    ..of_link(link)
                },
                match moved_to {
                    Some(path) => format!("Point `{}` to `{path}`.", link.target),
                    None => format!("Create `{resolved}`, or correct or remove the link."),
                },
            ),
            Problem::InvalidAnchor { link, resolved } => {
                let anchor = link.anchor().unwrap_or_default();
                let headings =
                    self.wiki.page(resolved, &[], call).map(|found| found.page.headings).unwrap_or_default();
                let fix =
                    match nearest(anchor, headings.iter().take(2000).map(|heading| heading.id.as_str()), 1)
                        .first()
                    {
                        Some(id) => format!("Correct or remove `#{anchor}`. The nearest is `#{id}`."),
                        None => format!("Remove `#{anchor}`: that page has no headings."),
                    };
                (Details { resolved: some(resolved), anchor: Some(anchor.to_owned()), ..of_link(link) }, fix)
            }
            Problem::UnresolvedMountLink { link, mount } => (
                Details { mount: some(mount), ..of_link(link) },
                format!("Add `{mount}` to `wikimounts`, or correct the link."),
            ),
            Problem::MissingFrontMatter(field) => (
                Details { field: Some(field.key()), ..none },
                format!("Set `{}` in the front matter.", field.key()),
            ),
            Problem::InvalidFrontMatter(why) | Problem::Unreadable(why) => {
                (Details { detail: some(why), ..none }, format!("Mend the file, which {why}."))
            }
            Problem::MissingH1 => (none, "Start the text with its title as a `#` heading.".to_owned()),
            Problem::MultipleH1 { count } => (
                Details { count: Some(*count), ..none },
                "Keep one `#` heading, and make the others `##`.".to_owned(),
            ),
            Problem::TitleMismatch { title, heading } => (
                Details { title: some(title), heading: some(heading), ..none },
                "Make the heading and `title` the same.".to_owned(),
            ),
            Problem::SkippedLevel { from, to } => (
                Details { from: Some(*from), to: Some(*to), ..none },
                format!("Make this heading `{}`.", "#".repeat(usize::from(*from) + 1)),
            ),
            Problem::Stale { age_days } => (
                Details { age_days: Some(*age_days), ..none },
                "Check that the page still holds, and set `updated`.".to_owned(),
            ),
            Problem::MissingIndex { direct_pages, child_indexes } => (
                Details {
                    direct_pages: Some(*direct_pages),
                    child_indexes: Some(*child_indexes),
                    ..of_section
                },
                format!("Run `maintain op=init{}{folder}`.", if folder.is_empty() { "" } else { " path=" }),
            ),
            Problem::IndexMissingLink { target } => (
                Details { target: some(target), ..of_section },
                format!("Link to `{}`, or run `maintain op=indexes`.", relative(target)),
            ),
            Problem::StructuralOrphan { parent } => (
                Details { parent: some(parent), ..of_section },
                format!("Link to it from `{parent}`, or run `maintain op=indexes`."),
            ),
            Problem::SemanticOrphan { parent } => {
                (Details { parent: some(parent), ..none }, "Link to it from a related page.".to_owned())
            }
            Problem::StaleIndex { newer_child } => (
                Details { newer_child: some(newer_child), ..of_section },
                "Run `maintain op=indexes`.".to_owned(),
            ),
            Problem::NearDuplicate { similar } => (
                Details { similar: some(similar), ..none },
                format!("Merge it with `{similar}`, or say how they differ."),
            ),
        }
    }
}

fn summary(report: &Report) -> Summary {
    let mut summary = Summary { pages: report.pages, ..Summary::default() };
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
