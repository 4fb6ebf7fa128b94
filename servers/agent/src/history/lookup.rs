//! The tools that read the archive.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use common::text::{one_line, prefix_bytes, quoted};
use common::{Code, Error, Members, Result};
use model::{ToolSpec, Turn};
use regex::RegexBuilder;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::archive::{Archive, BATCH, Depth, VmOptions};
use super::outline;
use crate::tools::{spec, typed};

const PAGE_BYTES: usize = 8000;
const MAX_HITS: usize = 10;
const AROUND_BYTES: usize = 120;
const NEIGHBOURS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Lookup {
    Search,
    Get,
    Expand,
    Children,
    Related,
}

#[derive(Deserialize, JsonSchema)]
struct SearchArgs {
    /// Words that must all occur
    #[schemars(length(max = 500))]
    query: String,
}

#[derive(Deserialize, JsonSchema)]
struct GetArgs {
    /// t12 is a turn, and t12.1 its first result
    id: String,
    offset: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct IdArgs {
    /// Such as t12 or t0-t63
    id: String,
}

impl Lookup {
    pub fn offered(options: &VmOptions) -> Vec<(Lookup, ToolSpec)> {
        let (prefix, count) = match options.applied() {
            None => return Vec::new(),
            Some(Depth::References) => ("history", 3),
            Some(Depth::Outline) => ("context", 5),
        };
        let named = |name| format!("{prefix}_{name}");
        let all = [
            (
                Lookup::Search,
                spec::<SearchArgs>(
                    &named("search"),
                    "Find words in the archived turns of this conversation.",
                ),
            ),
            (Lookup::Get, spec::<GetArgs>(&named("get"), "Read an archived turn or result exactly.")),
            (Lookup::Expand, spec::<IdArgs>(&named("expand"), "List the turns around one.")),
            (Lookup::Children, spec::<IdArgs>(&named("children"), "List the parts of a stretch of turns.")),
            (
                Lookup::Related,
                spec::<IdArgs>(
                    &named("related"),
                    "List the turns whose calls share an argument with this one's.",
                ),
            ),
        ];
        all.into_iter().take(count).collect()
    }

    pub fn run(self, archive: Option<Archive>, arguments: Members) -> Result<String> {
        let archive = archive.unwrap_or_default();
        let turns = archive.turns();
        let named = |arguments| typed(arguments).and_then(|IdArgs { id }| range_of(&id, turns.len()));
        let ranges: Vec<_> = match self {
            Lookup::Search => return search(&turns, typed(arguments)?),
            Lookup::Get => return get(&turns, typed(arguments)?),
            Lookup::Expand => {
                let at = named(arguments)?.start;
                (at.saturating_sub(NEIGHBOURS)..turns.len().min(at + NEIGHBOURS + 1))
                    .map(|at| at..at + 1)
                    .collect()
            }
            Lookup::Children => {
                let range = named(arguments)?;
                let size = range.len().div_ceil(BATCH);
                range.clone().step_by(size).map(|start| start..range.end.min(start + size)).collect()
            }
            Lookup::Related => {
                let at = named(arguments)?.start;
                let own = values(&turns[at]);
                let related = (0..turns.len())
                    .rev()
                    .filter(|other| *other != at && !own.is_disjoint(&values(&turns[*other])));
                related.take(MAX_HITS).map(|at| at..at + 1).collect()
            }
        };
        Ok(listed(ranges.into_iter().map(|range| outline::line(&turns, range)).collect()))
    }
}

fn listed(lines: Vec<String>) -> String {
    if lines.is_empty() { "There is none.".to_owned() } else { lines.join("\n") }
}

fn missing(id: &str, count: usize) -> Error {
    Error::new(
        Code::NOT_FOUND,
        format!("There is no {}. The turns are t0 to t{}.", quoted(id), count.saturating_sub(1)),
    )
}

fn range_of(id: &str, count: usize) -> Result<Range<usize>> {
    let number = |text: &str| text.trim().trim_start_matches('t').split('.').next()?.parse::<usize>().ok();
    let (first, last) = id.split_once('-').unwrap_or((id, id));
    let bounds = number(first).zip(number(last)).filter(|(first, last)| first <= last && *last < count);
    bounds.map(|(first, last)| first..last + 1).ok_or_else(|| missing(id, count))
}

fn values(turn: &Turn) -> HashSet<&str> {
    let Turn::Model(step) = turn else { return HashSet::new() };
    step.calls.iter().flat_map(|(call, _)| call.arguments.values()).filter_map(Value::as_str).collect()
}

/// The turn's own words and calls, and then each result.
fn texts(turn: &Turn) -> Vec<Cow<'_, str>> {
    match turn {
        Turn::User(text) => vec![text.into()],
        Turn::Shown(_) => vec![super::UNSEEN.into()],
        Turn::Model(step) => {
            let calls = step
                .calls
                .iter()
                .map(|(call, _)| format!("\n{} {}", call.name, Value::from(call.arguments.clone())));
            let results = step.calls.iter().map(|(_, result)| result.text.as_str().into());
            [(step.text.clone() + &calls.collect::<String>()).into()].into_iter().chain(results).collect()
        }
    }
}

fn get(turns: &[Turn], GetArgs { id, offset }: GetArgs) -> Result<String> {
    let texts = texts(&turns[range_of(&id, turns.len())?.start]);
    let part = id.split_once('.').map_or(Some(0), |(_, part)| part.parse().ok());
    let text = part.and_then(|part: usize| texts.get(part)).ok_or_else(|| missing(&id, turns.len()))?;
    let start = text.floor_char_boundary(offset.unwrap_or(0));
    let page = prefix_bytes(&text[start..], PAGE_BYTES);
    Ok(match start + page.len() {
        end if end < text.len() => format!("{page}\n(It goes on at offset={end}.)"),
        _ if part == Some(0) && texts.len() > 1 => {
            format!("{page}\n(Its results are {id}.1 to {id}.{}.)", texts.len() - 1)
        }
        _ => page.to_owned(),
    })
}

fn search(turns: &[Turn], SearchArgs { query }: SearchArgs) -> Result<String> {
    let word = |word| {
        RegexBuilder::new(&regex::escape(word)).case_insensitive(true).build().map_err(Error::internal)
    };
    let words = query.split_whitespace().map(word).collect::<Result<Vec<_>>>()?;
    let mut hits = Vec::new();
    for (number, turn) in turns.iter().enumerate().rev() {
        for (part, text) in texts(turn).iter().enumerate() {
            let found = words.iter().map(|word| word.find(text)).collect::<Option<Vec<_>>>();
            let Some(first) = found.and_then(|found| found.first().copied()) else { continue };
            let start = text.floor_char_boundary(first.start().saturating_sub(AROUND_BYTES));
            let id = if part == 0 { format!("t{number}") } else { format!("t{number}.{part}") };
            hits.push(format!(
                "{id} at offset {start}: {}",
                one_line(prefix_bytes(&text[start..], 3 * AROUND_BYTES))
            ));
        }
        if hits.len() > MAX_HITS {
            hits.truncate(MAX_HITS);
            hits.push("(There are earlier ones. Add a word.)".to_owned());
            break;
        }
    }
    Ok(listed(hits))
}
