//! From texts to vectors of length 1, with a local model or a service.

use std::sync::Arc;
use std::time::{Duration, Instant};

use common::text::prefix_bytes;
use common::{Call, Code, Error, Result};
use model::{EmbeddingModel, Side};
use parking_lot::Mutex;

use crate::Patience;
use crate::local::{SentenceEncoder, Source};
use crate::options::{Chosen, EmbeddingOptions};
use crate::space::{MAX_WIDTH, PROBES, Question, Space, normalise};
use crate::supply::{Notice, Supply};

const MAX_QUERY_BYTES: usize = 2000;
const QUERY_TIMEOUT: Duration = Duration::from_secs(5);
/// How often a query shows that a service still has the same model. Each batch of passages does.
const VERIFY_AFTER: Duration = Duration::from_secs(10);

/// A part of a model's name, and what its makers put before queries and passages.
const PREFIXES: [(&str, &str, &str); 6] = [
    ("e5-", "query: ", "passage: "),
    ("nomic-embed-text", "search_query: ", "search_document: "),
    ("-en-v1.5", ASKS_FOR_PASSAGES, ""),
    ("mxbai-embed-large", ASKS_FOR_PASSAGES, ""),
    ("snowflake-arctic-embed2", "query: ", ""),
    ("embeddinggemma", "task: search result | query: ", "title: none | text: "),
];
const ASKS_FOR_PASSAGES: &str = "Represent this sentence for searching relevant passages: ";

pub struct Embedder {
    pub name: String,
    supply: Arc<Supply<Session>>,
}

/// A model that has answered.
pub struct Session {
    pub space: Arc<Space>,
    encoder: Encoder,
    verified_at: Mutex<Instant>,
}

struct Encoder {
    name: String,
    engine: Engine,
    query_prefix: String,
    passage_prefix: String,
}

enum Engine {
    Local(Box<SentenceEncoder>),
    Service(Arc<EmbeddingModel>),
}

impl Embedder {
    pub fn new(options: EmbeddingOptions) -> Result<Embedder> {
        Ok(match options.chosen()? {
            Chosen::Local(source) => Embedder {
                name: source.name(),
                supply: Supply::new(move |notice| Session::local(&source, &options, notice)),
            },
            Chosen::Service(definition) => {
                let service = Arc::new(EmbeddingModel::new(*definition));
                let name = service.name();
                let open = move |_: Notice<'_>| {
                    let settings = format!("{} {:?}", service.name(), options.dimensions);
                    Session::open(service.name(), Engine::Service(service.clone()), &settings, &options)
                };
                Embedder { name, supply: Supply::new(open) }
            }
        })
    }

    pub fn warm_up(&self) {
        self.supply.warm_up();
    }

    pub fn failure(&self) -> Option<Error> {
        self.supply.failure()
    }

    pub fn session(&self) -> Result<Arc<Session>> {
        self.supply.get(Patience::Whole, &Call::default())
    }

    pub fn question(&self, text: &str, patience: Patience, call: &Call) -> Result<Question> {
        let session = self.supply.get(patience, call)?;
        let text = format!("{}{}", session.encoder.query_prefix, prefix_bytes(text, MAX_QUERY_BYTES));
        let vector = session
            .embed(vec![text], Side::Query)
            .inspect_err(|error| {
                if !is_refusal(error) {
                    self.supply.fail(error.clone());
                }
            })?
            .concat();
        Ok(Question::new(session.space.clone(), vector))
    }

    /// `None` for a text that the service refuses, which must not hold up the others.
    pub fn passages(&self, session: &Session, texts: &[String]) -> Result<Vec<Option<Vec<f32>>>> {
        let prefixed = texts.iter().map(|text| format!("{}{text}", session.encoder.passage_prefix));
        let error = match session.embed(prefixed.collect(), Side::Passage) {
            Ok(vectors) => return Ok(vectors.into_iter().map(Some).collect()),
            Err(error) => error,
        };
        // One text may be to blame, but only if the probe alone gets through.
        let may_be_one = is_refusal(&error) || error.code == model::MODEL_ERROR;
        let probe = if may_be_one { session.embed(Vec::new(), Side::Passage) } else { Err(error.clone()) };
        probe.inspect_err(|error| self.supply.fail(error.clone()))?;
        if texts.len() == 1 {
            tracing::warn!("a passage gets no vector. {error}");
            return Ok(vec![None]);
        }
        let (first, second) = texts.split_at(texts.len() / 2);
        Ok([self.passages(session, first)?, self.passages(session, second)?].concat())
    }
}

fn is_refusal(error: &Error) -> bool {
    [model::REJECTED, model::OVERFLOW].contains(&error.code)
}

impl Session {
    fn local(source: &Source, options: &EmbeddingOptions, notice: Notice<'_>) -> Result<Session> {
        let encoder = SentenceEncoder::load(source, notice)?;
        let settings = encoder.fingerprint.clone();
        Session::open(source.name(), Engine::Local(Box::new(encoder)), &settings, options)
    }

    fn open(name: String, engine: Engine, settings: &str, options: &EmbeddingOptions) -> Result<Session> {
        let lower = name.to_lowercase();
        let known = PREFIXES.iter().find(|(part, ..)| lower.contains(part)).copied().unwrap_or_default();
        let own =
            if let Engine::Local(encoder) = &engine { encoder.prompts.clone() } else { Default::default() };
        let encoder = Encoder {
            query_prefix: options.query_prefix.clone().or(own.query).unwrap_or_else(|| known.1.to_owned()),
            passage_prefix: options
                .passage_prefix
                .clone()
                .or(own.document)
                .unwrap_or_else(|| known.2.to_owned()),
            name,
            engine,
        };
        let probes =
            encoder.run(&PROBES.map(|probe| format!("{}{probe}", encoder.passage_prefix)), Side::Passage)?;
        let space = Space::new(&encoder.name, &format!("{settings} {}", encoder.passage_prefix), &probes);
        Ok(Session { space: Arc::new(space), encoder, verified_at: Mutex::new(Instant::now()) })
    }

    fn embed(&self, mut texts: Vec<String>, side: Side) -> Result<Vec<Vec<f32>>> {
        let Encoder { name, engine, passage_prefix, .. } = &self.encoder;
        let is_due = side == Side::Passage || self.verified_at.lock().elapsed() > VERIFY_AFTER;
        let verifies = is_due && matches!(engine, Engine::Service(service) if service.reads_alike(side));
        texts.extend(verifies.then(|| format!("{passage_prefix}{}", PROBES[0])));
        let mut vectors = self.encoder.run(&texts, side)?;
        let is_same = !verifies || vectors.pop().is_some_and(|anchor| self.space.has_anchor(&anchor));
        if !is_same || vectors.iter().any(|vector| vector.len() != self.space.width()) {
            let message = format!("The model behind {name} has changed, so its vectors are made again.");
            return Err(Error::new(Code::CONFLICT, message));
        }
        if verifies {
            *self.verified_at.lock() = Instant::now();
        }
        Ok(vectors)
    }
}

impl Encoder {
    fn run(&self, texts: &[String], side: Side) -> Result<Vec<Vec<f32>>> {
        let failed = |what: &str| Error::new(model::MODEL_ERROR, format!("The model {} {what}.", self.name));
        let mut vectors = match &self.engine {
            Engine::Local(encoder) => encoder.embed(texts, side)?,
            Engine::Service(service) => {
                let limit = if side == Side::Query { QUERY_TIMEOUT } else { Duration::MAX };
                let work = async { tokio::time::timeout(limit, service.embed(texts, side)).await };
                remote::block_on(work)
                    .map_err(Error::internal)?
                    .map_err(|_| failed("is too slow to answer"))??
            }
        };
        let is_sound = |vector: &Vec<f32>| {
            (1..=MAX_WIDTH).contains(&vector.len())
                && vector.len() == vectors[0].len()
                && vector.iter().all(|value| value.is_finite())
        };
        if !vectors.iter().all(is_sound) {
            return Err(failed("gave vectors that are empty, uneven, too wide or not finite"));
        }
        vectors.iter_mut().for_each(|vector| normalise(vector));
        Ok(vectors)
    }
}
