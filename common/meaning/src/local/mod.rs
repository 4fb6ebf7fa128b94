//! Models of the BERT family, run in this process from the files that sentence-transformers reads.

mod bert;
mod hub;
mod weights;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use common::text::prefix_bytes;
use common::{Call, Code, Error, Result};
use model::Side;
use rayon::prelude::*;
use rten_gemm::GemmExecutor;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokenizers::{Encoding, Tokenizer, TruncationParams};

use self::bert::{Bert, Config};
pub use self::hub::Source;
use self::weights::{Checkpoint, Linear, Outcome};
use crate::supply::Notice;

/// About so many tokens go through the layers together, which keeps their states in the cache.
const TOKENS_AT_ONCE: usize = 256;
/// More than any model's window holds.
const MAX_TEXT_BYTES: usize = 8000;

/// Passages yield to everything else, and leave the usual threads to searches.
static BACKGROUND: LazyLock<Option<rayon::ThreadPool>> = LazyLock::new(|| {
    let lower_priority = |_| {
        // Only on Linux does this mean the thread, and not the process.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::nice(5);
    };
    rayon::ThreadPoolBuilder::new().start_handler(lower_priority).build().ok()
});

pub struct SentenceEncoder {
    network: Network,
    pools_first_token: bool,
    lowers_case: bool,
    pub prompts: Prompts,
    /// Differs whenever the vectors would.
    pub fingerprint: String,
}

#[derive(Default, Clone, Deserialize)]
pub struct Prompts {
    pub query: Option<String>,
    #[serde(alias = "passage")]
    pub document: Option<String>,
}

pub struct CrossEncoder {
    network: Network,
    pooler: Linear,
    classifier: Linear,
}

struct Network {
    name: String,
    bert: Bert,
    tokenizer: Tokenizer,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    max_seq_length: Option<usize>,
    do_lower_case: bool,
    prompts: Prompts,
    pooling_mode: Option<String>,
    pooling_mode_cls_token: bool,
    pooling_mode_mean_tokens: Option<bool>,
}

#[derive(Deserialize)]
struct Module {
    r#type: String,
}

struct Files(PathBuf);

impl Files {
    fn bytes(&self, name: &str) -> Outcome<Vec<u8>> {
        read(&self.0.join(name))
            .map_err(|error| format!("{} cannot be read ({error})", self.0.join(name).display()))
    }

    fn optional<T: DeserializeOwned + Default>(&self, name: &str) -> Outcome<T> {
        match self.0.join(name).metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(T::default()),
            _ => parsed(&self.bytes(name)?, name),
        }
    }
}

fn read(path: &Path) -> std::io::Result<Vec<u8>> {
    let file = std::fs::File::open(path)?;
    let size = file.metadata()?.len();
    common::confined::read_limited(file, size, hub::MAX_FILE_BYTES)
}

fn parsed<T: DeserializeOwned>(bytes: &[u8], name: &str) -> Outcome<T> {
    serde_json::from_str(&common::decode::normalized(bytes).text)
        .map_err(|error| format!("its {name} is not understood ({error})"))
}

fn check_family(config: &[u8]) -> Outcome<()> {
    #[derive(Deserialize)]
    struct Family {
        model_type: String,
    }
    match parsed::<Family>(config, hub::CONFIG)?.model_type.as_str() {
        "bert" => Ok(()),
        other => {
            Err(format!("its `model_type` is `{other}`, and only `bert` runs locally; a service can run it"))
        }
    }
}

fn unusable(name: &str, why: &str) -> Error {
    Error::new(Code::UNREADABLE, format!("The model {name} cannot be used: {why}."))
}

impl Network {
    fn load(
        name: String,
        files: &Files,
        checkpoint: &Checkpoint<'_>,
        window: Option<usize>,
    ) -> Outcome<Network> {
        let config = files.bytes(hub::CONFIG)?;
        check_family(&config)?;
        let config: Config = parsed(&config, hub::CONFIG)?;
        let max_length = window.unwrap_or(usize::MAX).min(config.max_position_embeddings).max(8);
        let mut tokenizer = Tokenizer::from_bytes(files.bytes(hub::TOKENIZER)?)
            .map_err(|error| format!("its {} is not understood ({error})", hub::TOKENIZER))?;
        // The file's own length is that of its training.
        let cut = TruncationParams { max_length, ..TruncationParams::default() };
        tokenizer.with_padding(None).with_truncation(Some(cut)).map_err(|error| error.to_string())?;
        Ok(Network { bert: Bert::load(&config, checkpoint)?, tokenizer, name })
    }

    fn tokens<'t>(&self, input: impl Into<tokenizers::EncodeInput<'t>>) -> Result<Encoding> {
        let tokens = self
            .tokenizer
            .encode_fast(input, true)
            .map_err(|error| unusable(&self.name, &error.to_string()))?;
        if tokens.is_empty() { Err(unusable(&self.name, "its tokenizer adds no marks")) } else { Ok(tokens) }
    }

    /// `pool` gets the rows of one text.
    fn pooled<T>(&self, texts: &[Encoding], pool: impl Fn(&[f32]) -> Outcome<T>) -> Result<Vec<T>> {
        let all = self.bert.encode(texts).and_then(|states| {
            let mut rest = &states[..];
            let own_rows =
                |text: &Encoding| rest.split_off(..text.len() * self.bert.width).unwrap_or_default();
            texts.iter().map(own_rows).map(pool).collect()
        });
        all.map_err(|why: String| unusable(&self.name, &why))
    }
}

impl SentenceEncoder {
    pub fn load(source: &Source, notice: Notice<'_>) -> Result<SentenceEncoder> {
        let files = Files(source.folder(notice)?);
        let load = || {
            let [limits, pooling, usage] =
                [hub::LIMITS, hub::POOLING, hub::PROMPTS].map(|name| files.optional::<Settings>(name));
            let (limits, pooling) = (limits?, pooling?);
            let mode = pooling.pooling_mode.as_deref();
            let pools_first_token = pooling.pooling_mode_cls_token || mode == Some("cls");
            let takes_mean =
                pooling.pooling_mode_mean_tokens != Some(false) && mode.is_none_or(|mode| mode == "mean");
            let is_plain = |module: &Module| {
                ["Transformer", "Pooling", "Normalize"].iter().any(|kind| module.r#type.ends_with(kind))
            };
            if !(pools_first_token || takes_mean)
                || !files.optional::<Vec<Module>>(hub::MODULES)?.iter().all(is_plain)
            {
                return Err("it needs more than pooling by the mean or the first token".to_owned());
            }
            let weights = files.bytes(hub::WEIGHTS)?;
            let digest = xxhash_rust::xxh3::xxh3_64(&weights);
            Ok(SentenceEncoder {
                network: Network::load(
                    source.name(),
                    &files,
                    &Checkpoint::open(&weights)?,
                    limits.max_seq_length,
                )?,
                fingerprint: format!(
                    "{digest} {:?} {pools_first_token} {}",
                    limits.max_seq_length, limits.do_lower_case
                ),
                lowers_case: limits.do_lower_case,
                prompts: usage?.prompts,
                pools_first_token,
            })
        };
        load().map_err(|why| unusable(&source.name(), &why))
    }

    pub fn embed(&self, texts: &[String], side: Side) -> Result<Vec<Vec<f32>>> {
        let work = || {
            let tokens = |text: &String| match prefix_bytes(text, MAX_TEXT_BYTES) {
                text if self.lowers_case => self.network.tokens(text.to_lowercase()),
                text => self.network.tokens(text),
            };
            let texts: Vec<_> = texts.par_iter().map(tokens).collect::<Result<_>>()?;
            let pooled = groups(&texts)
                .into_par_iter()
                .map(|group| self.network.pooled(group, |rows| Ok(self.pool(rows))));
            Ok(pooled.collect::<Result<Vec<_>>>()?.concat())
        };
        match side {
            Side::Passage if let Some(threads) = &*BACKGROUND => threads.install(work),
            _ => rayon::scope(|_| work()),
        }
    }

    /// A sum will do for the mean, since the length is dropped.
    fn pool(&self, rows: &[f32]) -> Vec<f32> {
        let mut sum = vec![0.0; self.network.bert.width];
        for row in rows.chunks_exact(sum.len()).take(if self.pools_first_token { 1 } else { usize::MAX }) {
            sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
        }
        sum
    }
}

fn groups(texts: &[Encoding]) -> Vec<&[Encoding]> {
    let mut tokens = 0;
    let is_full = |text: &Encoding| {
        tokens = if tokens >= TOKENS_AT_ONCE { text.len() } else { tokens + text.len() };
        tokens >= TOKENS_AT_ONCE
    };
    texts.split_inclusive(is_full).collect()
}

impl CrossEncoder {
    pub fn load(source: &Source, notice: Notice<'_>) -> Result<CrossEncoder> {
        let files = Files(source.folder(notice)?);
        let load = || {
            let weights = files.bytes(hub::WEIGHTS)?;
            let checkpoint = Checkpoint::open(&weights)?;
            let network = Network::load(source.name(), &files, &checkpoint, None)?;
            let head = |name: &str, outputs| {
                let layer = checkpoint.linear(&[name.to_owned()], network.bert.width, outputs);
                layer.map_err(|why| format!("it is no cross-encoder, since {why}"))
            };
            Ok(CrossEncoder {
                classifier: head("classifier", 1)?,
                pooler: head("pooler.dense", network.bert.width)?,
                network,
            })
        };
        load().map_err(|why: String| unusable(&source.name(), &why))
    }

    pub fn scores(&self, query: &str, texts: &[String], call: &Call) -> Result<Vec<f32>> {
        let logit = |rows: &[f32]| {
            let (gemm, mut pooled, mut logit) = (GemmExecutor::new(), Vec::new(), Vec::new());
            self.pooler.apply(&gemm, &rows[..self.network.bert.width], &mut pooled)?;
            pooled.iter_mut().for_each(|value| *value = value.tanh());
            self.classifier.apply(&gemm, &pooled, &mut logit).map(|()| logit[0])
        };
        let score = |text: &String| {
            call.check()?;
            let pair = (prefix_bytes(query, MAX_TEXT_BYTES), prefix_bytes(text, MAX_TEXT_BYTES));
            Ok(self.network.pooled(&[self.network.tokens(pair)?], logit)?[0])
        };
        texts.par_iter().map(score).collect()
    }
}
