//! Vectors from a service.

use std::sync::Arc;

use common::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::Definition;
use crate::failure::Failure;
use crate::listing::{self, Purpose};
use crate::provider::Provider;
use crate::receive::{self, Event};
use crate::silence::SilenceClock;
use crate::transport::{Post, Transport};
use crate::wire::{ollama_call, push_segments};

/// Cohere's models take no more.
const MAX_TEXTS: usize = 96;
const REQUESTS_AT_ONCE: usize = 8;

/// Some models read a question otherwise than its answer.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Side {
    Query,
    Passage,
}

pub struct EmbeddingModel {
    transport: Transport,
    format: Format,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    OpenAi,
    Ollama,
    /// It takes one text a request.
    Titan,
    Cohere,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Answer {
    Numbered { data: Vec<Numbered> },
    Listed { embeddings: Vec<Vec<f32>> },
    ByType { embeddings: ByType },
    Single { embedding: Vec<f32> },
}

#[derive(Deserialize)]
struct Numbered {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

#[derive(Deserialize)]
struct ByType {
    float: Vec<Vec<f32>>,
}

impl EmbeddingModel {
    pub fn new(definition: Definition) -> EmbeddingModel {
        let format = match definition.facts.provider {
            Provider::Ollama => Format::Ollama,
            Provider::Bedrock if definition.model.contains("cohere.") => Format::Cohere,
            Provider::Bedrock => Format::Titan,
            _ => Format::OpenAi,
        };
        EmbeddingModel { transport: Transport::new(Arc::new(definition), Arc::default()), format }
    }

    pub fn name(&self) -> String {
        self.transport.definition.name()
    }

    /// Whether a text gets the vector that it would get as a passage.
    pub fn reads_alike(&self, side: Side) -> bool {
        side == Side::Passage || self.format != Format::Cohere
    }

    /// One vector for each text. Someone waits for a query, so that is tried only once.
    pub async fn embed(&self, texts: &[String], side: Side) -> Result<Vec<Vec<f32>>> {
        let size = if self.format == Format::Titan { 1 } else { MAX_TEXTS };
        let requests: Vec<_> = texts.chunks(size).map(|texts| self.request(texts, side)).collect();
        match stream::iter(requests).buffered(REQUESTS_AT_ONCE).try_concat().await {
            Ok(vectors) => Ok(vectors),
            Err(failure) => Err(self
                .transport
                .error(&listing::add_offer(failure, &self.transport, Purpose::Embedding).await)),
        }
    }

    async fn request(&self, texts: &[String], side: Side) -> Result<Vec<Vec<f32>>, Failure> {
        let Definition { params, retries, silence, .. } = &*self.transport.definition;
        let model = self.transport.model_id().await;
        let mut url = self.transport.base().await?;
        locate(&self.transport.definition, &mut url);
        let mut body = match self.format {
            Format::OpenAi | Format::Ollama => json!({"model": model, "input": texts}),
            Format::Titan => json!({"inputText": texts.concat()}),
            Format::Cohere if side == Side::Query => json!({"texts": texts, "input_type": "search_query"}),
            Format::Cohere => json!({"texts": texts, "input_type": "search_document"}),
        };
        params.iter().for_each(|(key, value)| body[key] = value.clone());
        let read = |sent: Result<reqwest::Response, Failure>| async move {
            let mut whole = Value::Null;
            let keep = |event| {
                if let Event::Part(part) = event {
                    whole = part;
                }
                Ok(())
            };
            receive::events(sent?, &SilenceClock::new(*silence), keep).await?;
            vectors(whole, texts.len())
        };
        let retries = if side == Side::Query { 0 } else { *retries };
        let post = Post { url: &url, body: &body.to_string(), estimate: 0, retries };
        self.transport.persist(post, &|_| {}, read).await
    }
}

fn locate(definition: &Definition, url: &mut Url) {
    let path = url.path().to_owned();
    match definition.facts.provider {
        Provider::Ollama => *url = ollama_call(url.clone(), "embed"),
        Provider::Bedrock => {
            push_segments(url, ["model", &definition.model, "invoke"]);
            url.set_path(&url.path().replace(':', "%3A"));
        }
        _ => {
            url.set_path(path.trim_end_matches("/embeddings"));
            push_segments(url, ["embeddings"]);
        }
    }
}

fn vectors(reply: Value, due: usize) -> Result<Vec<Vec<f32>>, Failure> {
    if !reply["error"].is_null() {
        return Err(Failure::in_stream(&reply));
    }
    let vectors = match Answer::deserialize(reply).map_err(|_| Failure::passing("sent no vectors"))? {
        Answer::Numbered { mut data } => {
            data.sort_by_key(|item| item.index);
            data.into_iter().map(|item| item.embedding).collect()
        }
        Answer::Listed { embeddings } | Answer::ByType { embeddings: ByType { float: embeddings } } => {
            embeddings
        }
        Answer::Single { embedding } => vec![embedding],
    };
    match vectors.len() {
        count if count == due => Ok(vectors),
        count => Err(Failure::passing(format!("sent {count} vectors for {due} texts"))),
    }
}
