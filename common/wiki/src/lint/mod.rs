//! Finding a wiki's faults. Each page is parsed once, and the checks across pages work on what that leaves.

mod duplicates;
mod issue;
mod judge;
mod links;
mod misspellings;
mod pages;
mod structure;

use std::sync::{Arc, Weak};

use common::{Call, Result};
pub(crate) use issue::{Field, Issue, Problem};
pub use issue::{IssueType, Severity};
use jiff::Timestamp;
pub(crate) use judge::{Followed, Judge, Verdict, follow, misses_anchor};
use parking_lot::Mutex;
use rayon::prelude::*;

use crate::index::{Indexed, Snapshot};
use crate::links::{Atlas, Resolver};
use crate::page::{Anchors, Page};
use crate::{Editor, dates, sections};

pub(crate) const DEFAULT_STALE_DAYS: u32 = 90;

/// The conventions that a caller asks about, and that are then checked in any wiki.
#[derive(Default, Clone, Copy, PartialEq)]
pub(crate) struct Request {
    pub kind: Option<IssueType>,
    pub stale_days: Option<u32>,
}

impl Request {
    fn covers(self, problem: &Problem) -> bool {
        let is_about_age = matches!(problem, Problem::Stale { .. } | Problem::UnreadableDate(_));
        self.kind == Some(problem.kind()) || (is_about_age && self.stale_days.is_some_and(|days| days > 0))
    }
}

pub(crate) struct Report {
    pub pages: usize,
    /// The gravest first, then by page and line.
    pub issues: Vec<Issue>,
    /// The links to notes not yet written that `issues` leaves out.
    pub unwritten: usize,
    pub is_managed: bool,
    pub warnings: Vec<String>,
}

/// The last report, so that paging through it costs nothing.
#[derive(Default)]
pub(crate) struct ReportCache(Mutex<Option<(Key, Arc<Report>)>>);

struct Key {
    snapshots: Vec<Weak<Snapshot>>,
    request: Request,
    day: String,
}

/// What is kept of a page.
#[derive(Default)]
struct Facts {
    issues: Vec<Issue>,
    anchors: Anchors,
    links: links::Outbound,
    words: Vec<u64>,
}

impl Editor {
    pub(crate) fn report(&self, request: Request, call: &Call) -> Result<Arc<Report>> {
        // A main wiki that cannot be read is an error, where a mount is a warning.
        self.wiki.members[0].source.settled(call)?;
        let (resolver, warnings) = self.wiki.resolver(call)?;
        let now = Timestamp::now();
        let snapshots = resolver.views.iter().map(|view| Arc::downgrade(&view.snapshot)).collect();
        let request = Request {
            // A managed wiki's report has every type, so one serves all filters.
            kind: request.kind.filter(|_| !resolver.views[0].snapshot.managed),
            stale_days: request.stale_days.or(self.stale_days),
        };
        let key = Key { snapshots, request, day: dates::day(now) };
        if let Some((known, report)) = &*self.reports.0.lock()
            && (known.request, &known.day) == (request, &key.day)
            && known.snapshots.iter().map(Weak::as_ptr).eq(key.snapshots.iter().map(Weak::as_ptr))
        {
            return Ok(report.clone());
        }
        let report = Arc::new(Report { warnings, ..check(self, &resolver, request, now, call)? });
        *self.reports.0.lock() = Some((key, report.clone()));
        common::memory::release();
        Ok(report)
    }
}

fn check(
    editor: &Editor,
    resolver: &Resolver<'_>,
    request: Request,
    now: Timestamp,
    call: &Call,
) -> Result<Report> {
    let snapshot = &*resolver.views[0].snapshot;
    let is_checked = |page: &Indexed| !sections::is_protected(&page.path) && page.link_target.is_none();
    let is_issue =
        |issue: &Issue| snapshot.managed || issue.problem.is_fault() || request.covers(&issue.problem);
    let seeks_duplicates = snapshot.managed || request.kind == Some(IssueType::NearDuplicate);
    let stale_days = request.stale_days.unwrap_or(DEFAULT_STALE_DAYS);
    // Built here, so that no worker waits for another to build them.
    for view in &resolver.views {
        view.snapshot.names();
    }
    call.report("Reading pages");
    let examine = |record: &Indexed| {
        call.check()?;
        let page = Page::parse(&record.path, record.stored()?.text.as_bytes());
        let anchors = Anchors::of(&page);
        if !is_checked(record) {
            return Ok(Facts { anchors, ..Facts::default() });
        }
        let is_generated = record.is_redirect || crate::index::is_control_page(&record.path, &record.tags);
        Ok(Facts {
            issues: pages::check(record, &page, stale_days, now).into_iter().filter(is_issue).collect(),
            links: links::Outbound::of(&record.path, &page, resolver),
            words: if is_generated || !seeks_duplicates {
                Vec::new()
            } else {
                duplicates::words(&page.text[page.body_start..])
            },
            anchors,
        })
    };
    let mut facts: Vec<Facts> = snapshot.pages.par_iter().map(examine).collect::<Result<_>>()?;

    call.report("Checking links and duplicates");
    let mut issues = links::check(&editor.wiki, resolver, &facts)?;
    issues.extend(structure::check(snapshot, &facts, now));
    let words = facts.iter_mut().map(|facts| std::mem::take(&mut facts.words)).collect();
    issues.extend(duplicates::check(snapshot, words, call)?);
    issues.extend(facts.into_iter().flat_map(|facts| facts.issues));
    issues.extend(
        snapshot.skipped.iter().map(|(path, why)| Issue::new(path, 1, Problem::Unreadable(why.clone()))),
    );
    let is_unwritten = |issue: &&Issue| matches!(issue.problem, Problem::UnwrittenNote { .. });
    let unwritten = issues.iter().filter(is_unwritten).filter(|issue| !is_issue(issue)).count();
    issues.retain(is_issue);
    issues.par_sort_by(|a, b| {
        (a.problem.severity(), &a.page, a.line).cmp(&(b.problem.severity(), &b.page, b.line))
    });
    let pages = snapshot.pages.iter().filter(|page| is_checked(page)).count();
    Ok(Report { pages, issues, unwritten, is_managed: snapshot.managed, warnings: Vec::new() })
}
