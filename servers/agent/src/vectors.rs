//! `vector_search_<name>`: passages from a store that something else has filled, or from a few files.

use std::path::PathBuf;
use std::time::Duration;

use aws::Account;
use common::text::{clip, prefix_bytes};
use common::{Call, Code, Error, Members, Result, blocking};
use model::{EmbeddingModel, Side, ToolSpec};
use remote::Peer;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::custom::files;

const PATIENCE: Duration = Duration::from_secs(30);
const PASSAGE_BYTES: usize = 1500;
const MAX_PASSAGES: usize = 50_000;
const MAX_HIT_BYTES: usize = 4000;
/// Where the usual tools that fill Qdrant put a point's text.
const TEXT_KEYS: [&str; 5] = ["text", "content", "page_content", "document", "chunk"];

pub struct VectorStore {
    pub name: String,
    pub about: Option<String>,
    pub source: Source,
}

pub enum Source {
    Memory { model: EmbeddingModel, documents: Vec<PathBuf>, passages: OnceCell<Vec<(Hit, Vec<f32>)>> },
    Qdrant { model: EmbeddingModel, server: Peer, collection: String, vector: Option<String> },
    Bedrock { account: Box<Account>, endpoint: Peer, id: String, is_managed: bool },
}

#[derive(Deserialize, JsonSchema)]
pub struct SearchArgs {
    #[schemars(length(max = 10_000))]
    query: String,
    #[schemars(range(min = 1, max = 20), extend("default" = 5))]
    limit: Option<usize>,
    #[schemars(range(min = 0, max = 1))]
    min_score: Option<f64>,
}

#[derive(Clone, Serialize)]
pub struct Hit {
    content: String,
    score: f64,
    metadata: Members,
}

async fn embedded(model: &EmbeddingModel, query: &str) -> Result<Vec<f32>> {
    Ok(model.embed(&[query.to_owned()], Side::Query).await?.pop().unwrap_or_default())
}

fn cosine(a: &[f32], b: &[f32]) -> f64 {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| f64::from(a * b)).sum::<f64>();
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt().max(f64::MIN_POSITIVE)
}

/// Each ends at a blank line where it can.
fn passages(mut paths: Vec<PathBuf>) -> Result<Vec<Hit>> {
    let mut all = Vec::new();
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            let is_text = |own: &PathBuf| {
                !own.is_symlink()
                    && (own.is_dir() || files::has_ending(own, &["md", "markdown", "txt", "rst"]))
            };
            paths.extend(files::listing(&path)?.into_iter().filter(is_text));
            continue;
        }
        let (text, source) = (files::text(&path)?, path.file_name().unwrap_or_default().to_string_lossy());
        let mut rest = text.trim();
        while !rest.is_empty() {
            let window = prefix_bytes(rest, PASSAGE_BYTES);
            let end = ["\n\n", "\n", " "]
                .iter()
                .find_map(|mark| window.rfind(mark).filter(|at| *at > PASSAGE_BYTES / 3));
            let (content, later) =
                rest.split_at(end.filter(|_| window.len() < rest.len()).unwrap_or(window.len()));
            all.push(Hit {
                content: content.to_owned(),
                score: 0.0,
                metadata: Members::from_iter([("source".to_owned(), json!(source))]),
            });
            rest = later.trim_start();
        }
        if all.len() > MAX_PASSAGES {
            return Err(Error::new(
                Code::TOO_LARGE,
                format!("An `in_memory` store holds at most {MAX_PASSAGES} passages."),
            ));
        }
    }
    Ok(all)
}

impl VectorStore {
    pub fn spec(&self) -> ToolSpec {
        let about = format!("Search by meaning in: {}", self.about.as_ref().unwrap_or(&self.name));
        crate::tools::spec::<SearchArgs>(&format!("vector_search_{}", self.name), &about)
    }

    pub async fn search(
        &self,
        SearchArgs { query, limit, min_score }: SearchArgs,
        call: &Call,
    ) -> Result<String> {
        let mut hits = tokio::select! {
            hits = self.nearest(&query, limit.unwrap_or(5)) => hits?,
            cancelled = call.cancelled() => return Err(cancelled),
        };
        hits.retain(|hit| min_score.is_none_or(|least| hit.score >= least));
        for hit in &mut hits {
            (hit.content, hit.score) =
                (clip(&hit.content, MAX_HIT_BYTES).into(), (hit.score * 1000.0).round() / 1000.0);
            hit.metadata.retain(|_, value| common::paging::json_size(value) <= MAX_HIT_BYTES);
        }
        Ok(json!({"results": hits}).to_string())
    }

    async fn nearest(&self, query: &str, limit: usize) -> Result<Vec<Hit>> {
        let members = |value: &Value| value.as_object().cloned().unwrap_or_default();
        let listed = |list: &Value, hit: &dyn Fn(&Value) -> Hit| {
            let list = list
                .as_array()
                .ok_or_else(|| Error::new(Code::UPSTREAM, "The store's answer is not understood."))?;
            Ok(list.iter().take(limit).map(hit).collect())
        };
        match &self.source {
            Source::Memory { model, documents, passages: known } => {
                let fill = || async {
                    let documents = documents.clone();
                    let hits = blocking(move || passages(documents)).await?;
                    let texts: Vec<_> = hits.iter().map(|hit| hit.content.clone()).collect();
                    Ok::<_, Error>(hits.into_iter().zip(model.embed(&texts, Side::Passage).await?).collect())
                };
                let (known, wanted) = (known.get_or_try_init(fill).await?, embedded(model, query).await?);
                let mut scored: Vec<_> =
                    known.iter().map(|(hit, vector)| (cosine(vector, &wanted), hit)).collect();
                scored.sort_by(|a, b| b.0.total_cmp(&a.0));
                Ok(scored.into_iter().take(limit).map(|(score, hit)| Hit { score, ..hit.clone() }).collect())
            }
            Source::Qdrant { model, server, collection, vector } => {
                let asked = json!({"query": embedded(model, query).await?, "using": vector, "limit": limit, "with_payload": true});
                let reply = server
                    .post(server.url(&format!("collections/{collection}/points/query")), &asked, PATIENCE)
                    .await?;
                listed(&reply["result"]["points"], &|point| {
                    let mut metadata = members(&point["payload"]);
                    let text = TEXT_KEYS
                        .iter()
                        .find_map(|key| metadata.shift_remove(*key))
                        .map(|text| common::json::plain(&text));
                    Hit {
                        content: text.unwrap_or_default(),
                        score: point["score"].as_f64().unwrap_or_default(),
                        metadata,
                    }
                })
            }
            Source::Bedrock { account, endpoint, id, is_managed } => {
                let search =
                    if *is_managed { "managedSearchConfiguration" } else { "vectorSearchConfiguration" };
                let asked = json!({
                    "retrievalQuery": {"text": query},
                    "retrievalConfiguration": {search: {"numberOfResults": limit}},
                });
                let (url, body) = (endpoint.url(&format!("knowledgebases/{id}/retrieve")), asked.to_string());
                let signature = account.sign("bedrock", url.as_str(), body.as_bytes()).await?;
                let reply = endpoint.send(url, Some(body), &signature, PATIENCE).await?;
                listed(&reply["retrievalResults"], &|found| {
                    let location =
                        found.get("location").map(|location| ("location".to_owned(), location.clone()));
                    Hit {
                        content: found["content"]["text"].as_str().unwrap_or_default().to_owned(),
                        score: found["score"].as_f64().unwrap_or_default(),
                        metadata: members(&found["metadata"]).into_iter().chain(location).collect(),
                    }
                })
            }
        }
    }
}
