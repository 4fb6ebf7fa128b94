//! `retrieve`: the best passages, packed into a budget.

use std::collections::BTreeMap;
use std::collections::hash_map::{Entry, HashMap};
use std::ops::Range;

use common::paging::Budget;
use common::text::prefix_chars;
use common::{Call, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::search::first_match;
use super::{DEFAULT_CHARS, MAX_CHARS, MAX_QUERY_CHARS, echo};
use crate::citation::{Citation, Cited, Extent};
use crate::graph::hints::{Expansion, Via};
use crate::index::{Indexed, Stored};
use crate::locate::reference;
use crate::provenance::conflict_of;
use crate::search::scan::Pattern;
use crate::search::{Corpus, Filter, Ranking, Wanted, snippet};
use crate::wiki::{Member, Wiki};

const PAGES: usize = 40;
/// A passage that scores less than this share of the best one is padding.
const RELEVANT_SHARE: f32 = 0.25;
/// Each further passage of one page counts for this much of the one before, which lets other pages in.
const SAME_PAGE_DECAY: f32 = 0.85;
/// Passages in a row that may fail to fit before packing ends.
const MAX_MISFITS: usize = 3;
/// `expandGraph` sets aside one part of so many.
const GRAPH_PART: usize = 3;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RetrieveArgs {
    /// As for search
    #[schemars(length(max = MAX_QUERY_CHARS))]
    pub query: String,
    /// Text budget, up to 32000
    #[schemars(range(min = 1), extend("default" = DEFAULT_CHARS))]
    pub max_chars: Option<usize>,
    pub path: Option<String>,
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["tags"]))]
    pub tag: Vec<String>,
    #[serde(default)]
    pub wiki: Vec<String>,
    #[serde(flatten)]
    pub expansion: Expansion,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RetrieveResult {
    pub query: String,
    pub passages: Vec<CitedPassage>,
    #[serde(skip_serializing_if = "is_default")]
    pub near_matches: BTreeMap<String, Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    /// Relevant text did not fit.
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub hint: Option<&'static str>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CitedPassage {
    pub r#ref: String,
    pub path: String,
    pub title: String,
    pub heading: String,
    pub line_start: usize,
    pub line_end: usize,
    pub text: String,
    /// The page disagrees with the file that it was ingested from, so its text may be stale.
    #[serde(skip_serializing_if = "is_default")]
    pub source_conflict: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub url: Option<String>,
    /// If the graph leads to it from a page that matched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<Via>,
    /// The URL again, if the operator named a key for it.
    #[serde(flatten)]
    pub citation: Citation,
}

/// The reply as it fills up.
struct Packer<'w> {
    wiki: &'w Wiki,
    result: RetrieveResult,
    chars: usize,
    bytes: Budget,
    misfits: usize,
}

impl Wiki {
    pub fn retrieve(&self, args: RetrieveArgs, call: &Call) -> Result<RetrieveResult> {
        let place = self.filter_place(args.path.as_deref(), &args.wiki, call)?;
        let filter = Filter::new(&place.path, &args.tag);
        let wanted = Wanted { text: &args.query, count: PAGES, filter: &filter };
        let (views, warnings) = self.views_for(Some(wanted), place.members, call)?;
        let corpus = Corpus::new(&views, &filter);
        let mut packer = Packer {
            wiki: self,
            result: RetrieveResult { query: echo(&args.query)?, warnings, ..RetrieveResult::default() },
            chars: args.max_chars.unwrap_or(DEFAULT_CHARS).min(MAX_CHARS),
            bytes: Budget::raised_if(args.max_chars.is_some()),
            misfits: 0,
        };
        packer.bytes.admit(&packer.result.query);
        if let Some(ranking) = self.rank(&args.query, PAGES, &corpus, call)? {
            let reach = args.expansion.reach(&self.graphs);
            // Matches would fill any budget.
            let reserved = if reach.is_some() { packer.chars / GRAPH_PART } else { 0 };
            packer.chars -= reserved;
            let shown = packer.pack_ranked(&ranking)?;
            (packer.chars, packer.misfits) = (packer.chars + reserved, 0);
            if let Some(reach) = reach {
                for hint in
                    self.hints(&ranking.pages[..shown], &views, &filter, reach, &mut packer.result.warnings)?
                {
                    let count = packer.result.passages.len();
                    packer.offer(hint.member, &hint.page, &hint.page.stored()?, 0, |_, _| 0..0);
                    packer
                        .result
                        .passages
                        .get_mut(count)
                        .into_iter()
                        .for_each(|added| added.via = Some(hint.via.clone()));
                }
            }
            packer.result.warnings.extend(ranking.warnings);
            packer.result.near_matches = ranking.near_matches;
        } else {
            let pattern = Pattern::new(args.query.trim(), false, false)?;
            let scanned = self.scan(&pattern, &views, &filter, call)?;
            packer.result.truncated = !scanned.is_complete;
            for found in scanned.pages {
                let found = first_match(&pattern, found)?;
                if !packer
                    .offer(found.member, found.page, &found.stored, found.passage, |_, _| found.focus.clone())
                {
                    break;
                }
            }
        }
        if packer.result.passages.is_empty() {
            packer.result.warnings.extend(filter.warning(&views));
        }
        let hint =
            packer.result.truncated.then_some("More matches: raise maxChars, or narrow with path or tag.");
        Ok(RetrieveResult { hint, ..packer.result })
    }
}

impl Packer<'_> {
    /// Gives the place after the last page that it has shown.
    fn pack_ranked(&mut self, ranking: &Ranking<'_>) -> Result<usize> {
        let mut order = Vec::new();
        for (place, hit) in ranking.pages.iter().enumerate() {
            let decays = std::iter::successors(Some(1.0), |decay| Some(decay * SAME_PAGE_DECAY));
            order.extend(
                hit.passages
                    .iter()
                    .zip(decays)
                    .map(|(&(passage, score), decay)| (score * decay, score, place, passage)),
            );
        }
        // Measured without the bonus of a page that the query names, which would leave every other page out.
        let least = ranking.best_unnamed_score * RELEVANT_SHARE;
        order.retain(|(_, score, ..)| *score >= least);
        order.sort_by(|a, b| b.0.total_cmp(&a.0));

        let (mut texts, mut shown) = (HashMap::new(), 0);
        for (_, _, place, passage) in order {
            let hit = &ranking.pages[place];
            let stored = match texts.entry(place) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(slot) => slot.insert(hit.page.stored()?),
            };
            let focus = |text: &str, width| ranking.highlighter(hit).densest(text, width);
            if !self.offer(hit.member, &hit.page, stored, passage, focus) {
                break;
            }
            shown = if self.misfits == 0 { shown.max(place + 1) } else { shown };
        }
        Ok(shown)
    }

    /// Adds a passage if it fits; the first one is cut to fit, around its match. Returns whether to go on.
    fn offer(
        &mut self,
        member: &Member,
        page: &Indexed,
        stored: &Stored,
        passage: usize,
        focus: impl Fn(&str, usize) -> Range<usize>,
    ) -> bool {
        let passage = &stored.passages[passage];
        let whole = &stored.text[passage.span.clone()];
        let is_first = self.result.passages.is_empty();
        let mut span = 0..whole.len();
        let room = prefix_chars(whole, self.chars).len().min(self.bytes.text_room());
        if room < whole.len() {
            self.result.truncated = true;
            if !is_first {
                self.misfits += 1;
                return self.misfits < MAX_MISFITS;
            }
            span = cut(whole, focus(whole, room.min(200)), room.min(self.chars));
        }
        let (text, line_start) =
            (&whole[span.clone()], passage.line_start + whole[..span.start].matches('\n').count());
        let path = member.address(&page.path);
        let has_own_key = self.wiki.citation_field.as_ref().is_some_and(|key| key != "url");
        let source =
            Cited { path: &page.path, title: &page.title, extent: Extent::Passage(passage, &stored.text) };
        let cited = CitedPassage {
            r#ref: reference(&path),
            path,
            title: page.title.clone(),
            heading: passage.heading.clone(),
            line_start,
            line_end: line_start + text.matches('\n').count(),
            text: text.to_owned(),
            source_conflict: conflict_of(&stored.text),
            url: member.url(source),
            via: None,
            citation: if has_own_key { self.wiki.citation(member, source) } else { Citation::new() },
        };
        if !self.bytes.admit(&cited) && !is_first {
            self.result.truncated = true;
            return false;
        }
        (self.chars, self.misfits) = (self.chars.saturating_sub(text.chars().count()), 0);
        self.result.passages.push(cited);
        true
    }
}

/// At most `width` bytes around `focus`, in whole lines where the match's own lines fit.
fn cut(text: &str, focus: Range<usize>, width: usize) -> Range<usize> {
    let Range { mut start, mut end } = snippet::window(text, focus.clone(), width);
    if start > 0 && !text[..start].ends_with('\n') {
        start += text[start..focus.start].find('\n').map_or(0, |at| at + 1);
    }
    if focus.end < end && end < text.len() && !text[end..].starts_with('\n') {
        end = text[focus.end..end].rfind('\n').map_or(end, |at| focus.end + at);
    }
    start..end
}
