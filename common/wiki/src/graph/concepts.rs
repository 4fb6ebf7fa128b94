//! What a model has found in pages. It holds only while a page's text is the same.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use common::Result;
use common::text::{clip, one_line};
use rayon::prelude::*;
use regex::Regex;

use super::{Provenance, Relation};
use crate::index::{Indexed, Snapshot};
use crate::markup::pattern;

pub const USUAL_RELATION: &str = "RELATED_TO";
const MAX_NAME_BYTES: usize = 120;
const MAX_RELATION_CHARS: usize = 40;
const MAX_SUMMARY_BYTES: usize = 600;
/// Tells these hashes from the original's, whose recipe is not known.
const OWN_HASH: &str = "xxh3:";

/// By path.
#[derive(Default)]
pub struct Concepts(pub BTreeMap<String, Arc<PageConcepts>>);

#[derive(Debug, Default, Clone)]
pub struct PageConcepts {
    pub hash: String,
    pub summary: String,
    pub mentions: Vec<String>,
    pub facts: Vec<Fact>,
}

#[derive(Debug, Clone)]
pub struct Fact {
    pub from: String,
    /// Capitals, digits and `_`.
    pub relation: String,
    pub to: String,
    pub provenance: Provenance,
    pub confidence: Option<f64>,
}

/// An edge as `graph.json` and FalkorDB have it.
pub struct StoredEdge<'e> {
    pub ends: [End<'e>; 2],
    pub relation: &'e str,
    pub provenance: Provenance,
    pub page: Option<&'e str>,
    pub confidence: Option<f64>,
}

pub enum End<'e> {
    Page(&'e str),
    Concept(&'e str),
    Other,
}

impl<'e> End<'e> {
    pub fn of(id: &'e str, name: Option<&'e str>) -> End<'e> {
        match id.split_once(':') {
            Some(("doc", path)) => End::Page(path),
            Some(("concept", lower)) => End::Concept(name.unwrap_or(lower)),
            _ => End::Other,
        }
    }
}

/// Without the targets of links, which a move rewrites.
pub fn hash_of(text: &str) -> String {
    static TARGET: LazyLock<Regex> = LazyLock::new(|| pattern(r"\]\([^)\n]*\)|\[\[[^\]|\n]*|\]: [^\n]*"));
    format!("{OWN_HASH}{}", crate::page::revision(TARGET.replace_all(text, "").as_bytes()))
}

fn name_of(text: &str) -> Option<String> {
    Some(clip(&one_line(text), MAX_NAME_BYTES).into_owned()).filter(|name| !name.is_empty())
}

impl PageConcepts {
    pub fn new(hash: &str, summary: &str) -> PageConcepts {
        PageConcepts {
            hash: hash.to_owned(),
            summary: clip(&one_line(summary), MAX_SUMMARY_BYTES).into_owned(),
            ..Default::default()
        }
    }

    pub fn mention(&mut self, name: &str) {
        self.mentions.extend(name_of(name));
    }

    pub fn state(
        &mut self,
        [from, relation, to]: [&str; 3],
        provenance: Provenance,
        confidence: Option<f64>,
    ) {
        let words: Vec<_> =
            relation.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let relation: String =
            words.join("_").to_ascii_uppercase().chars().take(MAX_RELATION_CHARS).collect();
        let is_usable =
            relation.starts_with(|c: char| c.is_ascii_alphabetic()) && relation != Relation::LinksTo.name();
        self.facts.extend(name_of(from).zip(name_of(to)).map(|(from, to)| Fact {
            relation: if is_usable { relation } else { USUAL_RELATION.to_owned() },
            confidence: confidence.map(|confidence| confidence.clamp(0.0, 1.0)),
            from,
            to,
            provenance,
        }));
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.mentions.iter().chain(self.facts.iter().flat_map(|fact| [&fact.from, &fact.to]))
    }
}

impl Concepts {
    pub fn describe(&mut self, page: &str, hash: &str, summary: &str) {
        self.0.insert(page.to_owned(), Arc::new(PageConcepts::new(hash, summary)));
    }

    /// Takes note of it if it has to do with a concept.
    pub fn add(&mut self, edge: StoredEdge<'_>) {
        match (edge.ends, edge.page) {
            ([End::Concept(from), End::Concept(to)], Some(page)) => {
                self.of_page(page).state([from, edge.relation, to], edge.provenance, edge.confidence);
            }
            ([End::Page(page), End::Concept(name)] | [End::Concept(name), End::Page(page)], _) => {
                self.of_page(page).mention(name)
            }
            _ => {}
        }
    }

    fn of_page(&mut self, page: &str) -> &mut PageConcepts {
        Arc::make_mut(self.0.entry(page.to_owned()).or_default())
    }

    /// For each page, what still holds. A page that has moved is known by its hash, and the original's are adopted.
    pub(super) fn of_pages(
        &self,
        pages: &[Indexed],
        snapshot: &Snapshot,
    ) -> Result<Vec<Option<Arc<PageConcepts>>>> {
        let gone = self.0.iter().filter(|(path, _)| snapshot.find(path).is_none());
        let moved: foldhash::HashMap<_, _> = gone.map(|(_, concepts)| (&concepts.hash, concepts)).collect();
        let current = |page: &Indexed| {
            let known = self.0.get(&page.path);
            if known.is_none() && moved.is_empty() {
                return Ok(None);
            }
            let hash = hash_of(&page.stored()?.text);
            Ok(match known {
                Some(known) if known.hash == hash => Some(known.clone()),
                Some(known) if !known.hash.starts_with(OWN_HASH) => {
                    let has_content = known.names().next().is_some() || !known.summary.is_empty();
                    has_content.then(|| Arc::new(PageConcepts { hash, ..PageConcepts::clone(known) }))
                }
                _ => moved.get(&hash).copied().cloned(),
            })
        };
        pages.par_iter().map(current).collect()
    }
}
