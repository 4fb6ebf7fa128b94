//! The pages of one wiki at one moment.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use common::{Code, Error, Result};
use rayon::prelude::*;
use tantivy::DocId;

use super::{Field, Record, Segment, Settings, Stored};
use crate::links::{Atlas, Names};
use crate::page::Link;
use crate::path;

pub const RULES_PAGE: &str = "AGENTS.md";
pub const LOG_PAGE: &str = "log.md";
/// Said of a page or folder that is kept from an earlier snapshot.
pub(super) const LAST_SEEN: &str = "is shown as it was last seen, since it cannot be read just now";

/// Whether the page would be one of a managed wiki's own.
pub fn is_control_page(page: &str, tags: &[String]) -> bool {
    let is_generated =
        || path::file_name(page) == "index.md" && tags.iter().any(|tag| tag.eq_ignore_ascii_case("index"));
    page == RULES_PAGE || page == LOG_PAGE || is_generated()
}

/// A page in a segment.
#[derive(Clone)]
pub struct Indexed {
    pub segment: Arc<Segment>,
    pub doc: DocId,
}

impl std::ops::Deref for Indexed {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.segment.records[self.doc as usize]
    }
}

impl Indexed {
    pub fn may_have_pointers(&self) -> bool {
        self.segment.pointing.as_ref().is_none_or(|pointing| pointing.binary_search(&self.doc).is_ok())
    }

    pub fn stored(&self) -> Result<Stored> {
        self.segment.stored(self.doc).map_err(|error| match self.segment.texts {
            Some(_) => Error::new(Code::UNAVAILABLE, format!("The wiki cannot be read: {error}.")),
            None => Error::internal(error),
        })
    }
}

/// A segment, and which of its pages count.
pub struct Part {
    pub segment: Arc<Segment>,
    /// By document number: it is current, and not a control page.
    pub searchable: Vec<bool>,
    /// The size of its current pages.
    pub(super) live_bytes: u64,
}

/// What a cluster says of its whole wiki, for a snapshot of only the pages that it found.
pub struct Sample {
    pub pages: usize,
    pub is_managed: bool,
    /// The pages that have a clause, by its terms.
    pub frequencies: foldhash::HashMap<Vec<String>, usize>,
}

#[derive(Default)]
pub struct Snapshot {
    pub settings: Settings,
    /// Of the bundle that it is from.
    pub generation: Option<String>,
    pub sample: Option<Sample>,
    /// Sorted by path.
    pub pages: Vec<Indexed>,
    pub parts: Vec<Part>,
    /// Why a path is not served.
    pub skipped: BTreeMap<String, String>,
    /// The root has `AGENTS.md` and `log.md`.
    pub managed: bool,
    pub searchable_pages: usize,
    pub searchable_passages: usize,
    /// The sum of `Record::lengths` over the searchable pages.
    pub total_lengths: [u64; Field::SCORED.len()],
    names: OnceLock<Names>,
}

impl Snapshot {
    pub(super) fn new(
        mut pages: Vec<Indexed>,
        skipped: BTreeMap<String, String>,
        settings: Settings,
        sample: Option<Sample>,
    ) -> Snapshot {
        pages.sort_by(|a, b| a.path.cmp(&b.path));
        let mut snapshot = Snapshot { pages, skipped, settings, sample, ..Snapshot::default() };
        snapshot.managed = match &snapshot.sample {
            Some(sample) => sample.is_managed,
            None => snapshot.find(RULES_PAGE).is_some() && snapshot.find(LOG_PAGE).is_some(),
        };

        let mut parts: Vec<Part> = Vec::new();
        let mut places = foldhash::HashMap::default();
        for page in &snapshot.pages {
            let place = *places.entry(Arc::as_ptr(&page.segment)).or_insert_with(|| {
                let searchable = vec![false; page.segment.records.len()];
                parts.push(Part { segment: page.segment.clone(), searchable, live_bytes: 0 });
                parts.len() - 1
            });
            parts[place].live_bytes += page.size;
            if !snapshot.is_control_page(page) {
                parts[place].searchable[page.doc as usize] = true;
                snapshot.searchable_pages += 1;
                snapshot.searchable_passages += page.passages.len();
                snapshot
                    .total_lengths
                    .iter_mut()
                    .zip(page.lengths)
                    .for_each(|(total, length)| *total += u64::from(length));
            }
        }
        Snapshot { parts, ..snapshot }
    }

    /// A managed wiki's rules, log and generated indexes, which would only crowd its search results.
    pub fn is_control_page(&self, page: &Record) -> bool {
        self.managed && is_control_page(&page.path, &page.tags)
    }

    /// Says so if pages are missing for a fault, and not for a rule.
    pub fn gaps(&self) -> Option<String> {
        let count = self.skipped.values().filter(|why| why.starts_with("cannot be ")).count();
        let stale = self.skipped.values().filter(|why| *why == LAST_SEEN).count();
        let fate = match (count, stale) {
            (0, 0) => return None,
            (_, 0) => "left out",
            (0, _) => "shown as they were last seen",
            _ => "left out or shown as they were last seen",
        };
        Some(format!(
            "{} pages or folders cannot be read, and are {fate}. `context` names them.",
            count + stale
        ))
    }

    pub fn find(&self, path: &str) -> Option<&Indexed> {
        self.position(path).map(|at| &self.pages[at])
    }

    /// Each page's links, by its place in `pages`.
    pub fn links(&self) -> Result<Vec<Vec<Link>>> {
        let decoded = self
            .parts
            .par_iter()
            .map(|part| Ok((Arc::as_ptr(&part.segment) as usize, part.segment.links()?)));
        let mut by_segment: foldhash::HashMap<_, _> =
            decoded.collect::<std::io::Result<_>>().map_err(Error::internal)?;
        let take = |page: &Indexed| {
            let links = by_segment.get_mut(&(Arc::as_ptr(&page.segment) as usize));
            links.map(|links| std::mem::take(&mut links[page.doc as usize])).unwrap_or_default()
        };
        Ok(self.pages.iter().map(take).collect())
    }

    pub fn with_prefix(&self, prefix: &str) -> &[Indexed] {
        let from = &self.pages[self.pages.partition_point(|page| page.path.as_str() < prefix)..];
        &from[..from.partition_point(|page| page.path.starts_with(prefix))]
    }

    /// The pages in `folder`, at any depth.
    pub fn below(&self, folder: &str) -> &[Indexed] {
        if folder.is_empty() { &self.pages } else { self.with_prefix(&format!("{folder}/")) }
    }
}

impl Atlas for Snapshot {
    fn path(&self, at: usize) -> &str {
        &self.pages[at].path
    }

    fn position(&self, path: &str) -> Option<usize> {
        self.pages.binary_search_by(|page| page.path.as_str().cmp(path)).ok()
    }

    fn names(&self) -> &Names {
        self.names.get_or_init(|| Names::of(self.pages.iter().map(|page| (page.path.as_str(), &**page))))
    }
}
