//! Searching where the pages are. The cluster finds candidates and counts words, and the candidates are then
//! ranked here like any other pages, so that their scores and passages compare with those of other wikis.

use std::sync::Arc;
use std::time::Duration;

use common::Result;
use foldhash::HashMap;
use parking_lot::Mutex;
use remote::{Demand, Remote, Search};

use super::corpus::Filter;
use super::expand::may_be_misspelt;
use super::query::{Clause, Query, Role};
use crate::analysis::{Kind, split};
use crate::index::{LOG_PAGE, RULES_PAGE, Sample, Settings, Snapshot};
use crate::lexical::Lexical;
use crate::page::MAX_PAGE_BYTES;
use crate::source::unreadable;
use crate::store::{Entry, is_page_path};

const CANDIDATES: std::ops::RangeInclusive<usize> = 60..=1000;
/// A shorter start matches too many words.
const MIN_START_CHARS: usize = 3;
/// A cluster refuses a query of over 1,024 parts.
const MAX_CLAUSES: usize = 64;
const MAX_VARIANTS: usize = 6;

pub(crate) struct Cluster {
    remote: Remote,
    probing: Arc<Mutex<Probing>>,
}

#[derive(Default)]
struct Probing {
    is_running: bool,
    is_reached: Option<bool>,
}

impl Cluster {
    pub fn new(remote: Remote) -> Cluster {
        Cluster { remote, probing: Arc::default() }
    }

    pub fn is_reached(&self) -> Option<bool> {
        self.probing.lock().is_reached
    }

    /// Finds out in the background whether the index answers, unless it once has.
    pub fn probe(&self) {
        let mut probing = self.probing.lock();
        if probing.is_reached == Some(true) || std::mem::replace(&mut probing.is_running, true) {
            return;
        }
        let (remote, probing) = (self.remote.clone(), self.probing.clone());
        std::thread::spawn(move || {
            let outcome = remote.stat(RULES_PAGE);
            let mut probing = probing.lock();
            if let (Err(cause), None) = (&outcome, probing.is_reached) {
                tracing::warn!("cannot read {}: {cause}", remote.location(""));
            }
            *probing = Probing { is_running: false, is_reached: Some(outcome.is_ok()) };
        });
    }

    /// A snapshot of the pages among which the best `count` are.
    pub fn sample(
        &self,
        wanted: &Wanted<'_>,
        lexical: &Lexical,
        settings: Settings,
        limit: Duration,
    ) -> Result<Snapshot> {
        let mut query = Query::parse(wanted.text, lexical);
        query.clauses.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        query.clauses.truncate(MAX_CLAUSES);
        let mut spellings = HashMap::default();
        split(wanted.text, |kind, span| {
            let piece = &wanted.text[span];
            if kind != Kind::Part {
                spellings.insert(lexical.analyzer.term(kind, piece), piece.to_lowercase());
            }
        });
        let spelled =
            |term: &String| spellings.get(term).or(lexical.spellings.get(term)).unwrap_or(term).clone();
        let search = Search {
            clauses: query
                .clauses
                .iter()
                .map(|clause| for_cluster(clause, query.required_phrases > 0, &spelled))
                .collect(),
            path: wanted.filter.path.to_owned(),
            having: wanted.filter.tags.clone(),
            size: (2 * wanted.count).clamp(*CANDIDATES.start(), *CANDIDATES.end()),
            probes: vec![RULES_PAGE.to_owned(), LOG_PAGE.to_owned()],
        };
        let found = self.remote.search(&search, limit).map_err(|cause| unreadable(&cause, true))?;
        let terms = query.clauses.into_iter().map(|mut clause| clause.variants.swap_remove(0).0);
        let sample = Sample {
            pages: found.documents,
            is_managed: found.probes.iter().all(|is_there| *is_there),
            frequencies: terms.zip(found.frequencies).collect(),
        };
        let is_page = |(path, page): &(String, remote::Object)| {
            is_page_path(path) && !crate::path::is_hidden(path) && page.bytes.len() as u64 <= MAX_PAGE_BYTES
        };
        let pages = found.objects.into_iter().filter(is_page);
        let pages = pages.map(|(path, page)| (Entry { path, stamp: 0, size: 0, location: None }, page.bytes));
        Snapshot::of_sample(pages.collect(), Settings { is_catalogue: false, ..settings }, sample)
            .map_err(common::Error::internal)
    }
}

/// A ranked search.
pub(crate) struct Wanted<'a> {
    pub text: &'a str,
    pub count: usize,
    pub filter: &'a Filter<'a>,
}

impl Wanted<'_> {
    pub fn has_words(&self, lexical: &Lexical) -> bool {
        !Query::parse(self.text, lexical).clauses.is_empty()
    }
}

fn for_cluster(
    clause: &Clause,
    requires_phrases: bool,
    spelled: &impl Fn(&String) -> String,
) -> remote::Clause {
    let variants = || clause.variants.iter().take(MAX_VARIANTS).map(|(terms, _)| terms);
    // A stem need not be the start of its word: `happi` is not that of `happy`.
    let start = |stem: &String| -> String {
        stem.chars()
            .zip(spelled(stem).chars())
            .take_while(|(a, b)| a == b)
            .map(|(shared, _)| shared)
            .collect()
    };
    let single = variants().filter(|terms| terms.len() == 1 && clause.role != Role::Supporting);
    remote::Clause {
        texts: variants().map(|terms| Vec::from_iter(terms.iter().map(spelled)).join(" ")).collect(),
        starts: single
            .map(|terms| start(&terms[0]))
            .filter(|start| start.chars().count() >= MIN_START_CHARS)
            .collect(),
        weight: clause.weight,
        demand: match clause.role {
            Role::Phrase if requires_phrases => Demand::Required,
            Role::Supporting => Demand::Optional,
            _ => Demand::Sufficient,
        },
        may_be_misspelt: clause.spelling.as_ref().is_some_and(may_be_misspelt),
    }
}
