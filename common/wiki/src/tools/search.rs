//! `search`: one hit a page, with the passage that matched.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Instant;

use common::paging::{Budget, check_offset};

use common::{Call, Error, Result, is_default};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MAX_CONTEXT_LINES, MAX_QUERY_CHARS, echo};
use crate::citation::{Citation, Cited, Extent};
use crate::graph::hints::{Expansion, Hint, Reach, Via};
use crate::index::{Indexed, Stored};
use crate::locate::reference;
use crate::provenance::conflict_of;
use crate::search::scan::{self, Pattern};
use crate::search::{Corpus, Filter, Wanted, snippet};
use crate::store::while_waiting;
use crate::wiki::{Member, View, Wiki};

const MAX_HITS: usize = 20;
const MAX_OFFSET: usize = 100_000;

pub const DESCRIPTION: &str =
    "Find the wiki's best pages for a query. Each hit names the lines that matched, to pass to read.";

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchArgs {
    /// A question, words, identifiers or "a phrase"
    #[schemars(length(max = MAX_QUERY_CHARS))]
    pub query: String,
    /// Default and maximum 20
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 1))]
    pub limit: Option<usize>,
    /// Only this folder or page
    #[serde(skip_serializing_if = "is_default")]
    pub path: Option<String>,
    /// Only pages with all these tags; a|b is either
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-aliases" = ["tags"]))]
    pub tag: Vec<String>,
    /// Only these mounts, or primary
    #[serde(default, skip_serializing_if = "is_default")]
    pub wiki: Vec<String>,
    /// Scan lines for query as a regular expression
    #[serde(default, skip_serializing_if = "is_default")]
    pub regex: bool,
    /// Scan lines for query exactly as written
    #[serde(default, skip_serializing_if = "is_default")]
    pub case_sensitive: bool,
    /// Lines around each match, up to 5
    #[serde(default, skip_serializing_if = "is_default")]
    pub context_lines: usize,
    /// Hits to skip
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(max = MAX_OFFSET))]
    pub offset: usize,
    #[serde(flatten)]
    pub expansion: Expansion,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchResult {
    pub query: String,
    pub backend: Backend,
    pub results: Vec<Hit>,
    /// Hints of the graph for which `limit` left no place in `results`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub related: Vec<Related>,
    /// Words that no page has, and what was searched for in their place.
    #[serde(skip_serializing_if = "is_default")]
    pub near_matches: BTreeMap<String, Vec<String>>,
    /// Why the results may be incomplete or empty.
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    /// The pages that a scan read.
    #[serde(skip_serializing_if = "is_default")]
    pub scanned: Option<usize>,
    /// The most pages that a scan may read, if it stopped for that.
    #[serde(skip_serializing_if = "is_default")]
    pub scan_budget: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<SearchArgs>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    #[default]
    Tantivy,
    Scan,
    Native,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hit {
    pub r#ref: String,
    pub path: String,
    pub title: String,
    /// The heading above the passage; empty if there is none.
    pub heading: String,
    /// The part of the passage that matched.
    pub summary: String,
    /// The page disagrees with the file that it was ingested from, so its text may be stale.
    #[serde(skip_serializing_if = "is_default")]
    pub source_conflict: Option<String>,
    /// Comparable only within one search.
    pub score: f64,
    pub line_start: usize,
    pub line_end: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub mount: Option<String>,
    /// If it did not match, and the graph leads to it from a page that did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<Via>,
    #[serde(flatten)]
    pub context: Option<MatchContext>,
    #[serde(flatten)]
    pub citation: Citation,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Related {
    pub path: String,
    pub title: String,
    pub via: Via,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MatchContext {
    pub line: usize,
    pub context_before: Vec<String>,
    pub context_after: Vec<String>,
}

/// A match, before it is shaped into a hit.
pub(super) struct Match<'a> {
    pub member: &'a Member,
    pub page: &'a Indexed,
    pub stored: Stored,
    pub score: f32,
    /// A place in `stored.passages`.
    pub passage: usize,
    /// Within the passage.
    pub focus: Range<usize>,
}

/// The pages that a scan found, best first.
pub(super) struct Scanned<'a> {
    pub pages: Vec<(&'a Member, &'a Indexed, f32)>,
    pub read: usize,
    pub is_complete: bool,
}

impl Wiki {
    pub fn search(&self, args: SearchArgs, call: &Call) -> Result<SearchResult> {
        let place = self.filter_place(args.path.as_deref(), &args.wiki, call)?;
        let filter = Filter::new(&place.path, &args.tag);
        let limit = args.limit.unwrap_or(MAX_HITS).min(MAX_HITS);
        let (query, scans) = (echo(&args.query)?, args.regex || args.case_sensitive);
        let wanted =
            (!scans).then(|| Wanted { text: &args.query, count: args.offset + limit, filter: &filter });
        let (views, warnings) = self.views_for(wanted, place.members, call)?;
        let mut result = SearchResult { query, warnings, ..SearchResult::default() };
        if views.iter().any(|view| view.snapshot.sample.is_some()) {
            result.backend = Backend::Native;
        }

        if scans && args.expansion.expand_graph {
            return Err(Error::argument("`expandGraph` goes with neither `regex` nor `caseSensitive`."));
        }
        let mut budget = Budget::raised_if(args.context_lines > 0 || args.expansion.expand_graph);
        // The reply repeats the query, and so does `next`.
        budget.admit(&[&args.query; 2]);

        let corpus = Corpus::new(&views, &filter);
        let ranking = if scans { None } else { self.rank(&args.query, args.offset + limit, &corpus, call)? };
        let total = match ranking {
            Some(ranking) => {
                let matches = ranking.pages.iter().skip(args.offset).map(|hit| {
                    let (stored, passage) = (hit.page.stored()?, hit.passages[0].0);
                    let focus =
                        ranking.highlighter(hit).focus(&stored.text[stored.passages[passage].span.clone()]);
                    Ok(Match {
                        member: hit.member,
                        page: &hit.page,
                        stored,
                        score: hit.score,
                        passage,
                        focus,
                    })
                });
                result.results = self.hits(matches, &args, &mut budget)?;
                result.warnings.extend(ranking.warnings.iter().cloned());
                let reach = args.expansion.reach(&self.graphs).or_else(|| Reach::of_hints(&self.graphs));
                // They follow the last hit, so a reply that is cut leaves them to the next.
                if let Some(reach) =
                    reach.filter(|_| args.offset + result.results.len() == ranking.pages.len())
                {
                    let hints = self.hints(&ranking.pages, &views, &filter, reach, &mut result.warnings)?;
                    let places =
                        if args.expansion.expand_graph { usize::MAX } else { limit - result.results.len() };
                    self.add_hints(hints, places, &mut result, &mut budget)?;
                }
                if ranking.pages.is_empty() && ranking.requires_phrase {
                    result
                        .warnings
                        .push("No page has the quoted words in a row. Try without the quotes.".to_owned());
                }
                result.near_matches = ranking.near_matches;
                ranking.pages.len()
            }
            // Also for a query such as `??=`, which has no word to look up.
            None => {
                let pattern = Pattern::new(
                    if scans { &args.query } else { args.query.trim() },
                    args.regex,
                    args.case_sensitive,
                )?;
                let scanned = self.scan(&pattern, &views, &filter, call)?;
                let matches = scanned
                    .pages
                    .iter()
                    .skip(args.offset)
                    .take(limit)
                    .map(|&found| first_match(&pattern, found));
                result.results = self.hits(matches, &args, &mut budget)?;
                (result.backend, result.scanned) = (Backend::Scan, Some(scanned.read));
                if !scanned.is_complete {
                    (result.truncated, result.scan_budget) = (true, self.scan_pages);
                    result.warnings.push(
                        "The scan stopped at its limit of pages or time. Narrow it with `path`.".to_owned(),
                    );
                }
                scanned.pages.len()
            }
        };
        check_offset(args.offset, total)?;
        if total == 0 {
            result.warnings.extend(filter.warning(&views));
        }
        let offset = args.offset + result.results.len();
        if offset < total {
            // A ranked search that goes on keeps its end, and with that its order.
            let limit = if result.backend == Backend::Scan { args.limit } else { Some(total - offset) };
            (result.truncated, result.next) = (true, Some(SearchArgs { offset, limit, ..args }));
        }
        Ok(result)
    }

    fn hits<'a>(
        &self,
        matches: impl Iterator<Item = Result<Match<'a>>>,
        args: &SearchArgs,
        budget: &mut Budget,
    ) -> Result<Vec<Hit>> {
        let mut hits = Vec::new();
        for found in matches {
            let hit = self.hit(found?, args.context_lines.min(MAX_CONTEXT_LINES));
            if !budget.admit(&hit) && !hits.is_empty() {
                break;
            }
            hits.push(hit);
        }
        Ok(hits)
    }

    /// The first `places` of them become hits on their pages' openings.
    fn add_hints(
        &self,
        hints: Vec<Hint<'_>>,
        places: usize,
        result: &mut SearchResult,
        budget: &mut Budget,
    ) -> Result<()> {
        for (number, Hint { member, page, via }) in hints.into_iter().enumerate() {
            if number < places {
                let stored = page.stored()?;
                let opening = stored.passages[0].content_start.saturating_sub(stored.passages[0].span.start);
                let found =
                    Match { member, page: &page, stored, score: 0.0, passage: 0, focus: opening..opening };
                let hit = Hit { via: Some(via.clone()), ..self.hit(found, 0) };
                if budget.admit(&hit) {
                    result.results.push(hit);
                    continue;
                }
            }
            result.related.push(Related { path: member.address(&page.path), title: page.title.clone(), via });
        }
        Ok(())
    }

    fn hit(&self, found: Match<'_>, context_lines: usize) -> Hit {
        let Match { member, page, mut stored, score, passage, focus } = found;
        let passage = stored.passages.swap_remove(passage);
        let text = &stored.text[passage.span.clone()];
        let context = (context_lines > 0).then(|| {
            let (context_before, context_after) =
                scan::context(&stored.text, passage.span.start + focus.start, context_lines);
            MatchContext {
                line: passage.line_start + text[..focus.start].matches('\n').count(),
                context_before,
                context_after,
            }
        });
        let citation = self.citation(
            member,
            Cited { path: &page.path, title: &page.title, extent: Extent::Passage(&passage, &stored.text) },
        );
        let mut summary = snippet::summary(text, focus);
        summary.extend(citation.values().filter(|_| self.cites_inline).map(|url| format!(" {url}")));
        let path = member.address(&page.path);
        Hit {
            r#ref: reference(&path),
            path,
            title: page.title.clone(),
            heading: passage.heading,
            summary,
            source_conflict: conflict_of(&stored.text),
            score: (f64::from(score) * 1e4).round() / 1e4,
            line_start: passage.line_start,
            line_end: passage.line_end,
            mount: member.mount_name(),
            via: None,
            context,
            citation,
        }
    }

    /// Reads the indexed text of every page that passes the filter, on all cores.
    pub(super) fn scan<'a>(
        &self,
        pattern: &Pattern,
        views: &'a [View<'_>],
        filter: &Filter<'_>,
        call: &Call,
    ) -> Result<Scanned<'a>> {
        let mut pages = Vec::new();
        for View { member, snapshot } in views {
            let passing = filter
                .by_path(snapshot)
                .iter()
                .filter(|page| filter.has_tags(page) && !snapshot.is_control_page(page));
            pages.extend(passing.map(|page| (*member, page)));
        }
        let deadline = Instant::now() + self.scan_time;
        let score = |&(member, page): &(&'a Member, &'a Indexed)| {
            call.check()?;
            let lines = pattern.lines(&page.stored()?.text).take(100).count() as f32;
            let in_title = f32::from(u8::from(pattern.is_in(&page.title)));
            Ok((member, page, in_title + lines / (lines + 2.0)))
        };
        let allowed = &pages[..self.scan_pages.unwrap_or(usize::MAX).min(pages.len())];
        let read_all = || {
            allowed.par_iter().filter(|_| Instant::now() < deadline).map(score).collect::<Result<Vec<_>>>()
        };
        let fetching = views.iter().find(|view| view.snapshot.settings.is_catalogue);
        let mut found =
            fetching.map_or_else(read_all, |view| while_waiting(view.member.store(), read_all))?;
        let read = found.len();
        found.retain(|(.., score)| *score > 0.0);
        found.sort_by(|a, b| b.2.total_cmp(&a.2));
        Ok(Scanned { pages: found, read, is_complete: read == pages.len() })
    }
}

/// The first match in the body, else in the front matter, else the top of the page.
pub(super) fn first_match<'a>(
    pattern: &Pattern,
    (member, page, score): (&'a Member, &'a Indexed, f32),
) -> Result<Match<'a>> {
    let mut stored = page.stored()?;
    let body_start = stored.passages[0].span.start;
    let found = pattern
        .lines(&stored.text)
        .find(|found| found.offset >= body_start)
        .or_else(|| pattern.lines(&stored.text).next());
    let (mut passage, mut focus) = (0, 0..0);
    if let Some(found) = found {
        let line = found.offset..found.offset + found.line.len();
        let within = stored
            .passages
            .iter()
            .position(|passage| passage.span.start <= line.start && line.end <= passage.span.end);
        passage = within.unwrap_or(stored.passages.len());
        // Front matter and blank lines are in no passage, so the line stands for itself.
        let (line_start, line_end, span) = (found.number, found.number, line.clone());
        stored.passages.push(crate::page::Passage { line_start, line_end, span, ..Default::default() });
        let shift = line.start - stored.passages[passage].span.start;
        focus = shift + found.span.start..shift + found.span.end;
    }
    Ok(Match { member, page, stored, score, passage, focus })
}
