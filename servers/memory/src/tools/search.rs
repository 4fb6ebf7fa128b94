//! `memory_search` and `memory_get`.

use common::paging::{self, Budget};
use common::text::clip;
use common::{Call, Error, Members, Result};
use jiff::ToSpan;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Caller, More, Shown, needed, space_name, tags, time};
use crate::memory::Memory;
use crate::options::MAX_RESULTS;
use crate::recall::{self, Filter, Hit, Policy, Sense};
use crate::record::{Entry, Kind, Scope, Section, Tier};
use crate::store::Facet;
use crate::view::View;

pub const MAX_QUERY_CHARS: usize = 10_000;
const MAX_RANKED_OFFSET: usize = 1000;
const MAX_PAGE_BYTES: usize = 12_000;
const MAX_HISTORY_BYTES: usize = 4000;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct SearchArgs {
    /// Plain words. It may name a date
    #[schemars(length(max = MAX_QUERY_CHARS))]
    pub query: Option<String>,
    #[schemars(range(min = 1))]
    pub limit: Option<usize>,
    /// The default gives only what is plainly related
    pub policy: Option<Policy>,
    pub space: Option<String>,
    pub kind: Option<String>,
    pub section: Option<Section>,
    /// All of these
    #[schemars(extend("x-aliases" = ["tag"]))]
    pub tags: Option<Vec<String>>,
    /// ISO 8601
    #[schemars(extend("x-aliases" = ["from", "after"]))]
    pub since: Option<String>,
    #[schemars(extend("x-aliases" = ["to"]))]
    pub until: Option<String>,
    pub scope: Option<Scope>,
    pub tier: Option<Tier>,
    #[serde(skip)]
    pub takes_all_spaces: bool,
    pub offset: Option<usize>,
    #[serde(flatten)]
    pub caller: Caller,
}

#[derive(Serialize, JsonSchema)]
pub struct Found {
    pub results: Vec<Shown>,
    /// How many weaker matches the policy has left out. `exhaustive-v1` gives them.
    #[serde(skip_serializing_if = "common::is_default")]
    pub withheld: usize,
    /// What of `embedding` and `rerank` was not to be had.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(flatten)]
    pub more: More,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct GetArgs {
    /// Or a key
    #[schemars(extend("x-aliases" = ["key"]))]
    pub id: Option<String>,
    pub space: Option<String>,
    /// An earlier value: 1 is the last
    pub version: Option<usize>,
    pub offset: Option<usize>,
    #[serde(flatten)]
    pub caller: Caller,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Whole {
    #[serde(flatten)]
    pub shown: Shown,
    created_at: String,
    updated_at: String,
    confirmed_at: String,
    confirm_count: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    archived_from: Option<String>,
    /// Fields from the original's file, if they are short.
    #[serde(skip_serializing_if = "Members::is_empty")]
    original: Members,
    /// How many earlier values it has.
    versions: usize,
    /// The latest of them, each cut to 500 bytes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    history: Vec<Earlier>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Members>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Earlier {
    version: usize,
    value: String,
    at: String,
    superseded_at: String,
}

impl Memory {
    pub fn search(&self, args: SearchArgs, call: &Call) -> Result<Found> {
        // A day given as `until` is meant whole.
        let is_epoch = |text: &str| text.trim().parse::<u64>().is_ok_and(|number| number >= 1_000_000_000);
        let is_day = args.until.as_ref().is_some_and(|text| !text.contains(':') && !is_epoch(text));
        let last = if is_day { 24.hours() } else { 1.microsecond() };
        let filter = Filter {
            space: space_name(&args.space)?,
            kind: args.kind.as_ref().map(|kind| kind.to_lowercase()),
            section: args.section,
            tags: tags(args.tags.clone().unwrap_or_default())?,
            scope: args.scope,
            tiers: args.tier.into_iter().collect(),
            since: time("since", &args.since)?,
            before: time("until", &args.until)?.and_then(|until| until.checked_add(last).ok()),
            takes_hidden: false,
            takes_all_spaces: args.takes_all_spaces,
        };
        let (offset, limit) = (
            args.offset.unwrap_or(0),
            args.limit.unwrap_or(self.options.defaultrecalllimit).min(MAX_RESULTS),
        );
        let query = args.query.as_deref().filter(|query| !["", "*"].contains(&query.trim()));
        if query.is_some() && offset > MAX_RANKED_OFFSET {
            return Err(Error::argument(format!(
                "With a query, `offset` is at most {MAX_RANKED_OFFSET}. Narrow the search."
            )));
        }
        let sense = self.sense(query, call)?;
        self.read(&args.caller.session, |view| {
            filter.space.as_deref().map(|name| view.space(name)).transpose()?;
            filter.kind.as_deref().map(|kind| check_kind(view, kind)).transpose()?;
            let mut hits = self.hits(view, query, &sense, &filter, offset.saturating_add(limit + 1))?;
            let found = hits.len();
            if query.is_some() {
                hits.truncate(self.options.recallquality.admitted(args.policy, &hits));
            }
            paging::check_offset(offset, hits.len())?;
            let mut shown = Vec::new();
            for hit in hits.iter().skip(offset).take(limit) {
                let score = query.map(|_| hit.rounded());
                shown.extend(
                    entry_of(view, hit)?
                        .map(|entry| Shown { score, ..self.shown(entry, Some(hit.span.clone())) }),
                );
            }
            let results = Budget::raised_if(args.limit.is_some()).fill(shown);
            let end = offset + results.len();
            let more = More::at((end < hits.len()).then_some(end), &args);
            let mut warnings = sense.warnings.lock().clone();
            if hits.is_empty() && found > 0 {
                warnings.push(
                    "Only weak matches were found. Try fewer words, or `policy` exhaustive-v1.".to_owned(),
                );
            }
            Ok(Found {
                withheld: if more.truncated { 0 } else { found - hits.len() },
                warnings,
                results,
                more,
            })
        })
    }

    /// With no query, the latest.
    pub fn hits(
        &self,
        view: &View,
        query: Option<&str>,
        sense: &Sense,
        filter: &Filter,
        count: usize,
    ) -> Result<Vec<Hit>> {
        let unscored =
            |(source, id)| Hit { source, id, span: 0..usize::MAX, score: 1.0, sureness: 1.0, shared: 1.0 };
        match query {
            Some(query) => recall::search(view, query, sense, filter, count),
            None => Ok(filter.latest(view, count)?.into_iter().map(unscored).collect()),
        }
    }

    pub fn get(&self, args: GetArgs) -> Result<Whole> {
        let (name, space) = (needed("id", args.id.clone())?, space_name(&args.space)?);
        let (mut entry, history) = self.read(&args.caller.session, |view| {
            let entry = view.named(&name, space.as_deref())?;
            let history = view.history(&entry.id)?;
            Ok((entry, history))
        })?;
        if let Some(at) = args.version.and_then(|version| version.checked_sub(1)) {
            let earlier = history
                .get(at)
                .ok_or_else(|| Error::argument(format!("It has {} earlier values.", history.len())))?;
            (entry.value, entry.at) = (earlier.value.clone(), earlier.at);
        }
        let (value, offset) = (std::mem::take(&mut entry.value), args.offset.unwrap_or(0));
        paging::check_offset(offset, value.len())?;
        let start = value.floor_char_boundary(offset);
        let part = Budget::of(MAX_PAGE_BYTES).prefix(&value[start..], usize::MAX);
        let next = More::at(Some(start + part.len()).filter(|end| *end < value.len()), &args).next;
        let earlier = history.iter().zip(1..).map(|(revision, version)| Earlier {
            value: clip(&revision.value, 500).into(),
            at: revision.at.to_string(),
            superseded_at: revision.superseded_at.to_string(),
            version,
        });
        let original = std::mem::take(&mut entry.original);
        Ok(Whole {
            created_at: entry.created_at.to_string(),
            updated_at: entry.updated_at.to_string(),
            confirmed_at: entry.confirmed_at.to_string(),
            confirm_count: entry.confirm_count,
            archived_from: entry.archived_from.clone(),
            original: if paging::json_size(&original) <= paging::DEFAULT_REPLY_BYTES / 8 {
                original
            } else {
                Members::new()
            },
            versions: history.len(),
            history: if offset == 0 { Budget::of(MAX_HISTORY_BYTES).fill(earlier) } else { Vec::new() },
            shown: Shown { value: part.to_owned(), truncated: next.is_some(), ..self.shown(entry, None) },
            next,
        })
    }
}

/// A file of the original's may have kinds of its own.
fn check_kind(view: &View, kind: &str) -> Result<()> {
    let Err(unknown) = Kind::deserialize(serde_json::json!(kind)) else { return Ok(()) };
    for source in view.sources {
        if !source.db.heads(Facet::Kind(kind))?.is_empty() {
            return Ok(());
        }
    }
    Err(Error::argument(format!("`kind` is an {}.", clip(&unknown.to_string(), 300))))
}

pub fn entry_of(view: &View, hit: &Hit) -> Result<Option<Entry>> {
    view.sources[hit.source].db.entry(&hit.id)
}
