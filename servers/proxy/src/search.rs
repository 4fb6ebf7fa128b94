//! Ranking tools for a query: BM25 over weighted fields, with the wiki's words.

use std::collections::HashMap;
use std::sync::LazyLock;

use common::text::prefix_bytes;
use serde_json::Value;
use wiki::analysis::{Analyzer, fold, name_key, split};

use crate::catalog::Tool;
use crate::hub::Found;

pub const FIELDS: [&str; 4] = ["name", "description", "inputSchema", "connection"];
const WEIGHTS: [f32; 4] = [4.0, 1.0, 0.4, 1.5];
const SATURATION: f32 = 1.2;
const LENGTH_EFFECT: f32 = 0.6;
/// A word that only begins a term, as `repo` does `repository`.
const PREFIX_SHARE: f32 = 0.4;
const MIN_PREFIX: usize = 3;
const MAX_FIELD_BYTES: usize = 16_000;

static ANALYZER: LazyLock<Option<Analyzer>> = LazyLock::new(|| Analyzer::for_language("english"));

/// How often each term is in each field, and the fields' lengths.
pub struct Terms {
    counts: HashMap<String, [f32; 4]>,
    lengths: [f32; 4],
}

pub struct Hit {
    pub found: Found,
    pub fields: Vec<&'static str>,
}

fn terms_of(text: &str, mut emit: impl FnMut(&str, String)) {
    if let Some(analyzer) = &*ANALYZER {
        split(text, |kind, span| emit(&text[span.clone()], analyzer.term(kind, &text[span])));
    }
}

/// The names, descriptions and choices of arguments, at any depth.
fn argument_text(schema: &Value, text: &mut String) {
    for (key, value) in schema.as_object().into_iter().flatten() {
        match (key.as_str(), value) {
            ("description", Value::String(words)) => text.extend([words, " "]),
            ("enum", Value::Array(choices)) => {
                text.extend(choices.iter().filter_map(Value::as_str).flat_map(|choice| [choice, " "]))
            }
            ("properties" | "$defs", Value::Object(members)) => {
                for (name, member) in members {
                    text.extend([name, " "]);
                    argument_text(member, text);
                }
            }
            (_, Value::Array(choices)) => choices.iter().for_each(|choice| argument_text(choice, text)),
            _ => argument_text(value, text),
        }
    }
}

impl Terms {
    fn of(tool: &Tool, connection: &str) -> Terms {
        let mut arguments = String::new();
        argument_text(tool.schema(), &mut arguments);
        let name = format!("{} {}", tool.name, tool.listed["title"].as_str().unwrap_or_default());
        let mut terms = Terms { counts: HashMap::new(), lengths: [0.0; 4] };
        for (field, text) in [&name, tool.description(), &arguments, connection].into_iter().enumerate() {
            terms_of(prefix_bytes(text, MAX_FIELD_BYTES), |_, term| {
                terms.counts.entry(term).or_default()[field] += 1.0;
                terms.lengths[field] += 1.0;
            });
        }
        terms
    }

    fn count(&self, term: &str) -> [f32; 4] {
        self.counts.get(term).copied().unwrap_or_else(|| {
            let longer =
                self.counts.iter().filter(|(own, _)| term.len() >= MIN_PREFIX && own.starts_with(term));
            longer.fold([0.0; 4], |sum, (_, count)| {
                std::array::from_fn(|field| sum[field] + count[field] * PREFIX_SHARE)
            })
        })
    }
}

/// The query's terms, without stop words unless it has no others.
fn wanted(query: &str) -> Vec<String> {
    let (mut all, mut topical) = (Vec::new(), Vec::new());
    terms_of(query, |word, term| {
        if !ANALYZER.is_some_and(|analyzer| analyzer.is_stop_word(word)) {
            topical.push(term.clone());
        }
        all.push(term);
    });
    let mut terms = if topical.is_empty() { all } else { topical };
    terms.sort();
    terms.dedup();
    terms
}

/// Best first. A tool that the query names comes before all others.
pub fn rank(tools: &[Found], query: &str) -> Vec<Hit> {
    let terms: Vec<_> = tools
        .iter()
        .map(|Found { upstream, tool }| {
            tool.terms.get_or_init(|| {
                let identity = upstream.state().identity.unwrap_or_default();
                Terms::of(
                    tool,
                    &format!("{} {}", upstream.id(), identity.name().trim_start_matches("mini-a-")),
                )
            })
        })
        .collect();
    let total = tools.len() as f32;
    let usual: [f32; 4] = std::array::from_fn(|field| {
        (terms.iter().map(|own| own.lengths[field]).sum::<f32>() / total).max(1.0)
    });
    let mut scored = vec![(0.0, [false; 4]); tools.len()];
    for term in wanted(query) {
        let counts: Vec<_> = terms.iter().map(|own| own.count(&term)).collect();
        let having = counts.iter().filter(|count| **count != [0.0; 4]).count() as f32;
        let rarity = (1.0 + (total - having + 0.5) / (having + 0.5)).ln();
        for ((count, own), (score, fields)) in counts.iter().zip(&terms).zip(&mut scored) {
            let mut weighted = 0.0;
            for field in 0..FIELDS.len() {
                fields[field] |= count[field] > 0.0;
                weighted += WEIGHTS[field] * count[field]
                    / (1.0 - LENGTH_EFFECT + LENGTH_EFFECT * own.lengths[field] / usual[field]);
            }
            *score += rarity * weighted / (weighted + SATURATION);
        }
    }
    let (key, part) = (name_key(query), fold(query.trim()));
    let mut hits = Vec::new();
    for (found, (score, mut fields)) in tools.iter().zip(scored) {
        // The original finds any part of a name or a description.
        for (field, text) in [&found.tool.name, found.tool.description()].into_iter().enumerate() {
            fields[field] |= score == 0.0 && part.len() >= MIN_PREFIX && text.to_lowercase().contains(&part);
        }
        let fields: Vec<_> =
            FIELDS.into_iter().zip(fields).filter_map(|(name, has)| has.then_some(name)).collect();
        let is_named = !key.is_empty() && name_key(&found.tool.name) == key;
        if is_named || !fields.is_empty() {
            hits.push((is_named, score, Hit { found: found.clone(), fields }));
        }
    }
    hits.sort_by(|a, b| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
    hits.into_iter().map(|(.., hit)| hit).collect()
}
