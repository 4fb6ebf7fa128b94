//! The best documents for some clauses, and how common each clause is.
//!
//! It works on any mapping in which `raw` is text, and users' words only ever go in as values.

use std::io;

use elasticsearch::SearchParts;
use serde_json::{Value, json};

use super::Cluster;
use super::document::{self, Hits};
use crate::{Backend, Object};

/// What a clause counts for where only the start of a word matches, or only the path does.
const START_WEIGHT: f32 = 0.5;
const PATH_WEIGHT: f32 = 0.5;

#[derive(Debug, Default)]
pub struct Search {
    pub clauses: Vec<Clause>,
    /// Only paths that start so, or at least have these words.
    pub path: String,
    /// Only texts with one of each group.
    pub having: Vec<Vec<String>>,
    pub size: usize,
    /// Paths that are asked about.
    pub probes: Vec<String>,
}

#[derive(Debug)]
pub struct Clause {
    /// Words or phrases that all mean it.
    pub texts: Vec<String>,
    /// How its words start, for an index that has no stemmer.
    pub starts: Vec<String>,
    pub weight: f32,
    pub demand: Demand,
    pub may_be_misspelt: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Demand {
    Required,
    /// A document needs one of these.
    Sufficient,
    Optional,
}

#[derive(Default)]
pub struct Found {
    pub objects: Vec<(String, Object)>,
    pub documents: usize,
    /// The documents that have each clause.
    pub frequencies: Vec<usize>,
    /// Whether each probe is there.
    pub probes: Vec<bool>,
}

impl Cluster {
    pub(super) async fn run(&self, search: &Search) -> io::Result<Found> {
        let counted = search.clauses.iter().map(|clause| any(clause.texts.iter().map(|text| phrase(text))));
        let probes = search.probes.iter().map(|path| is_path(path));
        let filters: Vec<_> = [json!({"match_all": {}})].into_iter().chain(counted).chain(probes).collect();
        let counting = json!({"size": 0, "aggs": {"counts": {"filters": {"filters": filters}}}});
        let best = |misspelt: &[bool]| {
            let query = query(search, misspelt);
            json!({"query": query, "size": search.size, "_source": document::FIELDS, "track_total_hits": false})
        };
        let (mut counted, mut hits) =
            futures_util::future::try_join(self.ask(counting), self.ask(best(&[]))).await?;

        let place = self.location("");
        let buckets = std::mem::take(&mut counted.aggregations);
        counted.whole(&place)?;
        let count =
            |at: usize| buckets["counts"]["buckets"][at]["doc_count"].as_u64().unwrap_or_default() as usize;
        let frequencies: Vec<_> = (1..=search.clauses.len()).map(count).collect();
        let misspelt: Vec<_> = search
            .clauses
            .iter()
            .zip(&frequencies)
            .map(|(clause, count)| clause.may_be_misspelt && *count == 0)
            .collect();
        if misspelt.contains(&true) {
            hits = self.ask(best(&misspelt)).await?;
        }
        let object = |hit: document::Hit| {
            let key = hit.path()?.to_owned();
            self.object(&key, hit, u64::MAX).ok().map(|object| (key, object))
        };
        Ok(Found {
            objects: document::one_for_each_path(hits.whole(&place)?)
                .into_iter()
                .filter_map(object)
                .collect(),
            documents: count(0),
            probes: (0..search.probes.len()).map(|at| count(1 + frequencies.len() + at) > 0).collect(),
            frequencies,
        })
    }

    async fn ask(&self, body: Value) -> io::Result<Hits> {
        let (client, index) = (self.client().await?, [self.index()]);
        self.request(|| client.search(SearchParts::Index(&index)).body(&body).send()).await
    }
}

fn query(search: &Search, misspelt: &[bool]) -> Value {
    let demanded = |demand| {
        let clauses = search.clauses.iter().enumerate().filter(move |(_, clause)| clause.demand == demand);
        clauses.map(|(at, clause)| scored(clause, misspelt.get(at) == Some(&true)))
    };
    let mut must: Vec<_> = demanded(Demand::Required).collect();
    let mut should: Vec<_> = demanded(Demand::Optional).collect();
    if must.is_empty() { &mut must } else { &mut should }.push(any(demanded(Demand::Sufficient)));
    let words = search.clauses.iter().filter(|clause| clause.demand != Demand::Optional);
    let words: Vec<_> = words.filter_map(|clause| clause.texts.first().map(String::as_str)).collect();
    should.push(json!({"match": {"path": {"query": words.join(" "), "boost": PATH_WEIGHT}}}));

    let mut filter: Vec<_> =
        search.having.iter().map(|group| any(group.iter().map(|text| phrase(text)))).collect();
    if !search.path.is_empty() {
        let starts = ["path", "path.keyword"].map(|field| json!({"prefix": {field: search.path}}));
        filter.push(any(starts
            .into_iter()
            .chain([json!({"match": {"path": {"query": search.path, "operator": "and"}}})])));
    }
    json!({"bool": {"must": must, "should": should, "filter": filter}})
}

fn scored(clause: &Clause, is_misspelt: bool) -> Value {
    let starts =
        clause.starts.iter().map(|start| json!({"prefix": {"raw": {"value": start, "boost": START_WEIGHT}}}));
    let near = clause.texts.iter().take(usize::from(is_misspelt));
    let near = near
        .map(|word| json!({"match": {"raw": {"query": word, "fuzziness": "AUTO", "max_expansions": 10}}}));
    let queries: Vec<_> = clause.texts.iter().map(|text| phrase(text)).chain(starts).chain(near).collect();
    json!({"dis_max": {"queries": queries, "boost": clause.weight}})
}

fn phrase(text: &str) -> Value {
    json!({"match_phrase": {"raw": text}})
}

fn any(queries: impl Iterator<Item = Value>) -> Value {
    let should: Vec<_> = queries.chain([json!({"match_none": {}})]).collect();
    json!({"bool": {"should": should}})
}

fn is_path(path: &str) -> Value {
    any(["path", "path.keyword"].into_iter().map(|field| json!({"term": {field: path}})))
}

/// The document at `path`, and perhaps others. A default mapping has no keyword for a long path.
pub(super) fn at_path(path: &str) -> Value {
    any([is_path(path), json!({"match_phrase": {"path": path}})].into_iter())
}
