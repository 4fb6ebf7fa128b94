//! The options of every server that matches by meaning.

use common::options::Secret;
use common::{Error, Result};
use model::Definition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::local::Source;

const DEFAULT_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
const DEFAULT_RERANKER: &str = "cross-encoder/ms-marco-MiniLM-L6-v2";
const DEFAULT_RERANKED: usize = 10;
const DEFAULT_TIMEOUT_MS: u64 = 60_000;
pub const DEFAULT_STORE_TIMEOUT_MS: u64 = 5000;
pub const DEFAULT_COLLECTION: &str = "mini-a";

#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
pub struct MeaningOptions {
    /// Match by meaning too: `local`, a model's name or folder, or a service such as `(type: ollama)`.
    pub embedding: Option<EmbeddingOptions>,
    /// Have a cross-encoder order the best hits: `local`, or a model's name or folder.
    pub rerank: Option<RerankOptions>,
    /// Keep the vectors in Qdrant: `(type: qdrant, url: 'http://qdrant:6333')`.
    pub vectorstore: Option<StoreOptions>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-shorthand" = "model"))]
pub struct EmbeddingOptions {
    /// Where the model runs.
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["provider", "protocol"]))]
    r#type: Kind,
    /// Its name there. A local one is on Hugging Face, or in a folder.
    model: Option<String>,
    /// The service's address.
    #[schemars(extend("x-aliases" = ["endpoint"]))]
    url: Option<String>,
    /// The service's key. By default, the provider's usual variable.
    #[schemars(extend("x-aliases" = ["apiKey", "api_key"]))]
    key: Option<Secret>,
    /// A narrower width, from a service that offers one.
    #[schemars(range(min = 1, max = crate::space::MAX_WIDTH))]
    pub dimensions: Option<u32>,
    /// Milliseconds for one request of passages.
    #[schemars(range(min = 1, max = 3_600_000), extend("default" = DEFAULT_TIMEOUT_MS))]
    timeout: Option<u64>,
    /// Of Bedrock.
    region: Option<String>,
    /// A profile of the shared AWS configuration.
    profile: Option<String>,
    /// Put before each query. By default, what the model is known to want.
    #[schemars(length(max = 500), extend("x-keep-empty" = true))]
    pub query_prefix: Option<String>,
    /// The same for each passage.
    #[schemars(length(max = 500), extend("x-keep-empty" = true))]
    pub passage_prefix: Option<String>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    #[default]
    Local,
    Ollama,
    OpenAi,
    Bedrock,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[schemars(extend("x-shorthand" = "model"))]
pub struct RerankOptions {
    /// Where the model runs.
    #[serde(default, rename = "type")]
    _type: RerankKind,
    /// On Hugging Face, or in a folder.
    #[schemars(extend("default" = DEFAULT_RERANKER))]
    model: Option<String>,
    /// How many hits it reads.
    #[serde(default = "default_reranked")]
    #[schemars(range(min = 2, max = 40))]
    pub top: usize,
}

#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum RerankKind {
    #[default]
    Local,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[schemars(extend("x-shorthand" = "type"))]
pub struct StoreOptions {
    /// `local` is a file.
    pub r#type: StoreKind,
    /// Of Qdrant's REST API.
    pub url: Option<String>,
    /// Qdrant's API key.
    #[schemars(extend("x-aliases" = ["apiKey", "api_key"]))]
    pub key: Option<Secret>,
    /// How the collections' names start. Each model gets its own.
    #[schemars(length(max = 100), extend("default" = DEFAULT_COLLECTION, "x-aliases" = ["collection_name"]))]
    pub collection: Option<String>,
    /// Milliseconds for one request.
    #[schemars(range(min = 1, max = 600_000), extend("default" = DEFAULT_STORE_TIMEOUT_MS))]
    pub timeout: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StoreKind {
    Local,
    Qdrant,
}

pub enum Chosen {
    Local(Source),
    Service(Box<Definition>),
}

fn default_reranked() -> usize {
    DEFAULT_RERANKED
}

fn is_one_of(model: Option<&str>, words: &[&str]) -> bool {
    model.is_some_and(|model| words.iter().any(|word| model.eq_ignore_ascii_case(word)))
}

fn is_off(model: Option<&str>) -> bool {
    is_one_of(model, &["false", "off", "none"])
}

fn local(model: Option<&str>, usual: &str, option: &str) -> Result<Source> {
    Source::named(model.filter(|_| !is_one_of(model, &["local", "true"])).unwrap_or(usual), option)
}

impl EmbeddingOptions {
    pub fn is_on(&self) -> bool {
        !is_off(self.model.as_deref())
    }

    pub fn chosen(&self) -> Result<Chosen> {
        let model = self.model.as_deref();
        let for_services = [
            ("url", self.url.is_some()),
            ("key", self.key.is_some()),
            ("dimensions", self.dimensions.is_some()),
            ("timeout", self.timeout.is_some()),
        ];
        let for_bedrock = [("region", self.region.is_some()), ("profile", self.profile.is_some())];
        let idle = for_services.iter().filter(|_| self.r#type == Kind::Local);
        let mut idle = idle.chain(for_bedrock.iter().filter(|_| self.r#type != Kind::Bedrock));
        if let Some((key, _)) = idle.find(|(_, is_given)| *is_given) {
            return Err(Error::option(format!(
                "In `embedding`, `{key}` needs the `type` of a service that has it."
            )));
        }
        let usual = match self.r#type {
            Kind::Local if is_one_of(model, &["ollama", "openai", "bedrock"]) => {
                return Err(Error::option("A service is named as in embedding=\"(type: ollama)\"."));
            }
            Kind::Local => return local(model, DEFAULT_MODEL, "embedding").map(Chosen::Local),
            Kind::Ollama => "nomic-embed-text",
            Kind::OpenAi => "text-embedding-3-small",
            Kind::Bedrock => "amazon.titan-embed-text-v2:0",
        };
        let model = model.unwrap_or(usual);
        let width_key = if model.contains("cohere.") { "output_dimension" } else { "dimensions" };
        let definition = json!({
            "type": self.r#type,
            "model": model,
            "url": self.url,
            "key": self.key.as_ref().map(Secret::expose),
            "timeout": self.timeout.unwrap_or(DEFAULT_TIMEOUT_MS),
            "retries": 1,
            "params": Map::from_iter(self.dimensions.map(|width| (width_key.to_owned(), Value::from(width)))),
            "options": {"region": self.region, "profile": self.profile},
        });
        Ok(Chosen::Service(Box::new(Definition::parse(&definition.to_string(), "embedding")?)))
    }
}

impl RerankOptions {
    pub fn is_on(&self) -> bool {
        !is_off(self.model.as_deref())
    }

    pub fn source(&self) -> Result<Source> {
        local(self.model.as_deref(), DEFAULT_RERANKER, "rerank")
    }
}
