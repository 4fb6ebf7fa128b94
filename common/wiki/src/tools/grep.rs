//! `grep`: the lines that match, in a page, a folder or a mount.

use std::time::Instant;

use common::paging::{Budget, check_offset};
use common::{Call, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MAX_CONTEXT_LINES;
use crate::locate::reference;
use crate::search::scan::{self, Pattern};
use crate::search::snippet;
use crate::wiki::Wiki;

const DEFAULT_MATCHES: usize = 20;
const MAX_MATCHES: usize = 50;
const LINE_BYTES: usize = 400;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GrepArgs {
    /// A page or folder; default all
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-aliases" = ["ref"]))]
    pub path: Option<String>,
    #[schemars(length(max = 1000))]
    pub pattern: String,
    /// Up to 50
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 1), extend("default" = DEFAULT_MATCHES))]
    pub limit: Option<usize>,
    /// Up to 5
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("default" = 1))]
    pub context_lines: Option<usize>,
    /// Otherwise pattern is plain text
    #[serde(default, skip_serializing_if = "is_default")]
    pub regex: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub case_sensitive: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub wiki: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub offset: usize,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct GrepResult {
    pub path: String,
    pub pattern: String,
    /// The pages that were read.
    pub scanned: usize,
    pub matches: Vec<GrepMatch>,
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<GrepArgs>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GrepMatch {
    pub path: String,
    pub r#ref: String,
    pub line: usize,
    pub text: String,
    pub context_before: Vec<String>,
    pub context_after: Vec<String>,
}

/// The reply as it fills up.
struct Collector {
    pattern: Pattern,
    result: GrepResult,
    /// Matches so far, skipped ones included.
    seen: usize,
    wanted: std::ops::Range<usize>,
    context_lines: usize,
    budget: Budget,
}

impl Wiki {
    pub fn grep(&self, args: GrepArgs, call: &Call) -> Result<GrepResult> {
        let place = self.place(args.path.as_deref(), &args.wiki)?;
        let limit = args.limit.unwrap_or(DEFAULT_MATCHES).min(MAX_MATCHES);
        let context_lines = args.context_lines.unwrap_or(1).min(MAX_CONTEXT_LINES);
        let mut collector = Collector {
            pattern: Pattern::new(&args.pattern, args.regex, args.case_sensitive)?,
            result: GrepResult {
                path: args.path.clone().unwrap_or_default(),
                pattern: args.pattern.clone(),
                ..Default::default()
            },
            seen: 0,
            wanted: args.offset..args.offset.saturating_add(limit),
            context_lines,
            budget: Budget::raised_if(limit > DEFAULT_MATCHES || context_lines > 1),
        };
        if self.is_folder(&place, call)? {
            let views;
            (views, collector.result.warnings) = self.views(place.members.iter().copied(), call)?;
            let deadline = Instant::now() + self.scan_time;
            let pages = views
                .iter()
                .filter_map(|view| Some((view, view.snapshot.below(view.snapshot.folder(&place.path)?))));
            for (view, page) in pages.flat_map(|(view, pages)| pages.iter().map(move |page| (view, page))) {
                call.check()?;
                if Instant::now() > deadline {
                    collector
                        .result
                        .warnings
                        .push("The scan stopped at its time limit. Narrow it with `path`.".to_owned());
                    return Ok(GrepResult { truncated: true, ..collector.result });
                }
                if !collector.add(&view.member.address(&page.path), &page.stored()?.text) {
                    break;
                }
            }
        } else {
            let found = self
                .find_page(&place, call)?
                .ok_or_else(|| self.missing("page or folder", &place, &args.wiki, call))?;
            collector.result.path = found.address();
            collector.add(&found.address(), &found.page.text);
        }
        check_offset(args.offset, collector.seen)?;
        let next = collector
            .result
            .truncated
            .then(|| GrepArgs { offset: args.offset + collector.result.matches.len(), ..args });
        Ok(GrepResult { next, ..collector.result })
    }
}

impl Collector {
    /// Returns whether there is room for more.
    fn add(&mut self, path: &str, text: &str) -> bool {
        self.result.scanned += 1;
        for found in self.pattern.lines(text) {
            self.seen += 1;
            if self.seen <= self.wanted.start {
                continue;
            }
            let (context_before, context_after) = scan::context(text, found.offset, self.context_lines);
            let text = snippet::excerpt(found.line, found.span, LINE_BYTES);
            let found = GrepMatch {
                path: path.to_owned(),
                r#ref: reference(path),
                line: found.number,
                text,
                context_before,
                context_after,
            };
            if self.seen > self.wanted.end || !self.budget.admit(&found) {
                self.result.truncated = true;
                return false;
            }
            self.result.matches.push(found);
        }
        true
    }
}
