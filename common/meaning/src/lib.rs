//! Matching by meaning: sentence models, and the vectors that they make.
//!
//! A [`Meaning`] has the models of one server. Each wiki or memory store has an [`Index`], whose thread embeds what
//! its [`Feed`] offers. All of it may fail or lag, so callers use it to add to a lexical search.

mod embedder;
mod index;
mod local;
mod options;
mod space;
mod store;
mod supply;

use std::sync::Arc;
use std::time::Duration;

use common::checkup::Finding;
use common::{Call, Error, Result};
use schemars::JsonSchema;
use serde::Serialize;

use self::embedder::Embedder;
pub use self::index::{Feed, Index};
use self::local::CrossEncoder;
pub use self::options::MeaningOptions;
pub use self::space::Question;
pub use self::store::{Home, Key, KeySet, key_of};
use self::supply::Supply;

/// How long a call waits for a model to load, or for texts that are about to be embedded.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Patience {
    Brief(Duration),
    /// The process ends with the call, so there is no later.
    Whole,
}

/// What `context` says of the vectors.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Coverage {
    pub model: String,
    /// The share of all passages that has a vector, from 0 to 1.
    pub coverage: f64,
    /// Why that does not grow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Default)]
pub struct Meaning {
    embedder: Option<Arc<Embedder>>,
    qdrant: Option<Arc<store::Qdrant>>,
    reranker: Option<(Arc<Supply<CrossEncoder>>, usize)>,
}

impl Meaning {
    /// Only checks the options.
    pub fn new(options: MeaningOptions) -> Result<Meaning> {
        let embedding = options.embedding.filter(|embedding| embedding.is_on());
        let embedder = embedding.map(Embedder::new).transpose()?.map(Arc::new);
        let qdrant = options.vectorstore.map(store::Qdrant::new).transpose()?.flatten().map(Arc::new);
        if qdrant.is_some() && embedder.is_none() {
            return Err(Error::option("`vectorstore` needs `embedding`."));
        }
        let reranker = |options: options::RerankOptions| {
            let source = options.source()?;
            Ok::<_, Error>((Supply::new(move |notice| CrossEncoder::load(&source, notice)), options.top))
        };
        let reranker = options.rerank.filter(|rerank| rerank.is_on()).map(reranker).transpose()?;
        Ok(Meaning { embedder, qdrant, reranker })
    }

    /// Starts to load the models.
    pub fn warm_up(&self) {
        self.embedder.iter().for_each(|embedder| embedder.warm_up());
        self.reranker.iter().for_each(|(reranker, _)| reranker.warm_up());
    }

    pub fn embeds(&self) -> bool {
        self.embedder.is_some()
    }

    /// `None` without `embedding`. It rests until it is first touched.
    pub fn index(&self, home: Home, feed: impl Feed) -> Option<Index> {
        Some(Index::new(self.embedder.clone()?, self.qdrant.clone(), home, Box::new(feed)))
    }

    /// `None` without `embedding`.
    pub fn question(&self, text: &str, patience: Patience, call: &Call) -> Option<Result<Question>> {
        Some(self.embedder.as_ref()?.question(text, patience, call))
    }

    pub fn coverage<'i>(&self, indexes: impl IntoIterator<Item = &'i Index>) -> Option<Coverage> {
        let embedder = self.embedder.as_ref()?;
        let all: Vec<_> = indexes.into_iter().map(Index::progress).collect();
        let (done, total) =
            all.iter().fold((0, 0), |(done, total), own| (done + own.done, total + own.total));
        let share = if total == 0 { 1.0 } else { done as f64 / total as f64 };
        let is_sure = all.iter().all(|own| own.is_current);
        // Rounded down, so that 1 means all.
        let coverage = (share * 1000.0).floor() / 1000.0;
        let skipped: usize = all.iter().map(|own| own.skipped).sum();
        let lack = (skipped > 0).then(|| {
            format!(
                "{skipped} passages have no vector: the model refuses them, or this server may not write."
            )
        });
        let failure = embedder.failure().or_else(|| all.into_iter().find_map(|own| own.failure));
        Some(Coverage {
            model: embedder.name.clone(),
            coverage: match total {
                _ if is_sure => coverage,
                0 => 0.0,
                _ => coverage.min(0.999),
            },
            error: failure.map(|error| error.message).or(lack),
        })
    }

    /// Tries each model and service once.
    pub fn examine(&self, call: &Call) -> Vec<Finding> {
        const SAMPLE: &str = "check";
        let embedding = self.embedder.as_ref().map(|embedder| {
            let answered = embedder.question(SAMPLE, Patience::Whole, call);
            let advice = "Until `embedding` works, search goes by words alone.";
            Finding::of("embedding", answered.map(|_| format!("{} answers.", embedder.name)), advice)
        });
        let store = self.qdrant.as_ref().map(|qdrant| {
            let advice = "Check `url` and `key` in `vectorstore`, or drop it to keep vectors in a file.";
            Finding::of("vectorstore", qdrant.collections().map(|_| "Qdrant answers.".to_owned()), advice)
        });
        let reranker = self.reranker.as_ref().map(|_| {
            let scored = self.rerank(SAMPLE, &[SAMPLE.to_owned()], Patience::Whole, call);
            let advice = "Until `rerank` works, hits keep their first order.";
            Finding::of("rerank", scored.map(|_| "The model answers.".to_owned()), advice)
        });
        [embedding, store, reranker].into_iter().flatten().collect()
    }

    /// How many of the best hits [`Meaning::rerank`] should get.
    pub fn reranked_hits(&self) -> usize {
        self.reranker.as_ref().map_or(0, |(_, top)| *top)
    }

    /// How well each text answers the query, as a logit.
    pub fn rerank(&self, query: &str, texts: &[String], patience: Patience, call: &Call) -> Result<Vec<f32>> {
        let (reranker, _) = self.reranker.as_ref().ok_or_else(|| Error::internal("there is no reranker"))?;
        reranker.get(patience, call)?.scores(query, texts, call)
    }
}
