//! The models, servers and vector stores that a file names.

use std::time::Duration;

use aws::Account;
use common::connect;
use common::text::is_plain;
use common::{Error, Result};
use model::{Definition, EmbeddingModel};
use remote::Peer;
use reqwest::header::{HeaderName, HeaderValue};
use serde_json::{Value, json};

use super::document::Document;
use super::variables::Silence;
use super::written::{Llm, Provider, Route, Server, Store, StoreKind, Transport};
use crate::approval::WebhookHeaders;
use crate::tools::Forwarding;
use crate::vectors::{Source, VectorStore};

const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
/// The most that a model's time limits take.
const LONGEST_SILENCE: Duration = Duration::from_secs(86_400);
const QDRANT_GRPC: u16 = 6334;
const QDRANT_REST: u16 = 6333;

impl Document {
    /// Each of `keys` is a name, whether it is given, and whether it applies to `kind`.
    fn only_for(&self, table: &str, kind: &str, keys: &[(&str, bool, bool)]) -> Result<()> {
        match keys.iter().find(|(_, is_given, applies)| *is_given && !applies) {
            Some((key, ..)) => {
                Err(self.fault(&format!("{table}.{key}"), format!("It does not go with this `{kind}`.")))
            }
            None => Ok(()),
        }
    }

    fn required<'v, T>(&self, table: &str, key: &str, value: &'v Option<T>) -> Result<&'v T> {
        value.as_ref().ok_or_else(|| self.fault(&format!("{table}.{key}"), "It is required."))
    }

    pub fn peer(&self, key: &str, url: &str) -> Result<Peer> {
        Peer::at(url).ok_or_else(|| self.fault(key, "It must start with http:// or https://."))
    }
}

impl Provider {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Llm {
    /// As `model=` has it, and as that is read.
    pub fn definition(
        &self,
        document: &Document,
        table: &str,
        silence: Silence,
    ) -> Result<(String, Definition)> {
        let (is_bedrock, fault) =
            (self.provider == Provider::Bedrock, |key, why| document.fault(&format!("{table}.{key}"), why));
        document.only_for(
            table,
            "provider",
            &[
                ("region", self.region.is_some(), is_bedrock),
                ("profile", self.profile.is_some(), is_bedrock),
                (
                    "reasoning_effort",
                    self.reasoning_effort.is_some(),
                    matches!(self.provider, Provider::OpenAi | Provider::OpenRouter),
                ),
            ],
        )?;
        match self.provider {
            Provider::Bedrock => drop(document.required(table, "region", &self.region)?),
            Provider::Ollama => {}
            _ if self.base_url.is_some() => {}
            _ => drop(document.required(
                table,
                "api_key",
                &self.api_key.clone().filter(|key| !key.is_empty()),
            )?),
        }
        self.base_url
            .iter()
            .try_for_each(|url| document.peer(&format!("{table}.base_url"), url).map(drop))?;
        if self.temperature.is_some_and(|own| !(0.0..=2.0).contains(&own)) {
            return Err(fault("temperature", "Expected a number from 0 to 2."));
        }
        if self.reasoning_effort.as_ref().is_some_and(|own| !EFFORTS.contains(&own.as_str())) {
            return Err(fault(
                "reasoning_effort",
                "Expected none, minimal, low, medium, high, xhigh or max.",
            ));
        }
        if self.model.trim().is_empty() {
            return Err(fault("model", "It is empty."));
        }
        let mut params = self.additional_params.clone();
        params.extend(
            self.reasoning_effort
                .iter()
                .map(|effort| ("reasoning_effort".to_owned(), effort.as_str().into())),
        );
        let millis = |time: Duration| time.min(LONGEST_SILENCE).as_millis() as u64;
        let text = json!({
            "type": self.provider.name(),
            "model": self.model,
            "key": self.api_key,
            "url": self.base_url,
            "temperature": self.temperature,
            "params": params,
            "firstTokenTimeout": silence.first_token.map(millis),
            "inactivityTimeout": silence.inactivity.map(millis),
            "options": {"region": self.region, "profile": self.profile},
        })
        .to_string();
        Definition::parse(&text, table)
            .map(|definition| (text, definition))
            .map_err(|error| document.fault(table, error.message))
    }
}

impl Server {
    pub fn connection(
        &self,
        document: &Document,
        name: &str,
        only: Option<&Vec<String>>,
    ) -> Result<Forwarding> {
        let (table, is_local) = (&format!("mcp.servers.{name}"), self.transport == Transport::Stdio);
        document.only_for(
            table,
            "transport",
            &[
                ("url", self.url.is_some(), !is_local),
                ("headers", !self.headers.is_empty(), !is_local),
                ("headers_from_request", !self.headers_from_request.is_empty(), !is_local),
                ("cmd", self.cmd.is_some(), is_local),
                ("args", !self.args.is_empty(), is_local),
                ("env", !self.env.is_empty(), is_local),
            ],
        )?;
        let is_header = |name: &String| !name.is_empty() && is_plain(name, "-_.");
        if let Some((sent, _)) =
            self.headers_from_request.iter().find(|(sent, taken)| !is_header(sent) || !is_header(taken))
        {
            return Err(document
                .fault(&format!("{table}.headers_from_request.{sent}"), "Both sides are names of headers."));
        }
        let mut entry = match self.transport {
            Transport::Stdio => {
                json!({"cmd": document.required(table, "cmd", &self.cmd.clone().filter(|words| !words.is_empty()))?, "args": self.args, "env": self.env})
            }
            transport => {
                let url = document.required(table, "url", &self.url)?;
                document.peer(&format!("{table}.url"), url)?;
                // Nobody is there to sign in, and a stored sign-in would be one person's for every caller.
                json!({"type": if transport == Transport::Sse { "sse" } else { "remote" }, "url": url, "headers": self.headers, "auth": {"type": "none"}})
            }
        };
        entry["id"] = name.into();
        match only {
            Some(globs) if globs.is_empty() => entry["blacklist"] = json!(["*"]),
            globs => entry["includeTools"] = json!(globs),
        }
        let definition =
            connect::parse(&entry.to_string()).map_err(|error| document.fault(table, error.message))?.pop();
        Ok(Forwarding {
            definition: definition.ok_or_else(|| Error::internal("no connection"))?,
            headers: self.headers_from_request.clone(),
        })
    }
}

impl Route {
    pub fn webhook_headers(&self, document: &Document) -> Result<WebhookHeaders> {
        let is_webhook = self.url.is_some();
        document.only_for(
            "hitl.route",
            "mode",
            &[
                ("headers", !self.headers.is_empty(), is_webhook),
                ("headers_from_request", !self.headers_from_request.is_empty(), is_webhook),
            ],
        )?;
        let mut headers = WebhookHeaders::default();
        for (name, value) in &self.headers {
            let (Ok(sent), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
                let key = format!("hitl.route.headers.{name}");
                return Err(document.fault(&key, "Expected a header's name, and a value of one line."));
            };
            value.set_sensitive(true);
            headers.fixed.insert(sent, value);
        }
        for (name, taken) in &self.headers_from_request {
            let (Ok(sent), Ok(_)) = (HeaderName::try_from(name), HeaderName::try_from(taken)) else {
                let key = format!("hitl.route.headers_from_request.{name}");
                return Err(document.fault(&key, "Both sides are names of headers."));
            };
            headers.forwarded.push((sent, taken.clone()));
        }
        Ok(headers)
    }

    /// The credentials among the fixed headers, each also without its scheme, such as `Bearer`.
    pub fn secrets(&self) -> impl Iterator<Item = String> {
        let secret = self.headers.iter().filter(|(name, _)| common::credentials::is_secret_name(name));
        secret.filter_map(|(_, value)| value.split_whitespace().last()).map(str::to_owned)
    }
}

impl Store {
    /// It adds its keys to `secrets`.
    pub fn open(&self, document: &Document, table: &str, secrets: &mut Vec<String>) -> Result<VectorStore> {
        let kind = self.r#type;
        let (is_qdrant, is_bedrock) = (kind == StoreKind::Qdrant, kind == StoreKind::BedrockKb);
        document.only_for(
            table,
            "type",
            &[
                ("embedding_model", self.embedding_model.is_some(), !is_bedrock),
                ("documents", self.documents.is_some(), kind == StoreKind::InMemory),
                ("url", self.url.is_some(), is_qdrant || is_bedrock),
                ("collection_name", self.collection_name.is_some(), is_qdrant),
                ("vector_name", self.vector_name.is_some(), is_qdrant),
                ("api_key", self.api_key.is_some(), is_qdrant),
                ("knowledge_base_id", self.knowledge_base_id.is_some(), is_bedrock),
                ("managed", self.managed, is_bedrock),
                ("region", self.region.is_some(), is_bedrock),
                ("profile", self.profile.is_some(), is_bedrock),
            ],
        )?;
        let plain = |key: &str, value: &Option<String>, marks: &str| {
            let name = document.required(table, key, value)?.clone();
            let is_fit = (1..=255).contains(&name.len()) && !name.starts_with('.') && is_plain(&name, marks);
            is_fit.then_some(name).ok_or_else(|| {
                document.fault(
                    &format!("{table}.{key}"),
                    format!("Expected letters, digits and any of `{marks}`."),
                )
            })
        };
        secrets.extend(self.api_key.clone());
        let mut model = || {
            let written = document.required(table, "embedding_model", &self.embedding_model)?;
            let (_, definition) =
                written.definition(document, &format!("{table}.embedding_model"), Silence::default())?;
            secrets.extend(definition.secrets.clone());
            Ok::<_, Error>(EmbeddingModel::new(definition))
        };
        let url_key = &format!("{table}.url");
        let source = match kind {
            StoreKind::InMemory => {
                let documents: Vec<_> =
                    self.documents.iter().flatten().map(|path| path.to_path_buf()).collect();
                if let Some(at) = documents.iter().position(|path| !path.exists()) {
                    return Err(document
                        .fault(&format!("{table}.documents.{at}"), "There is no such file or folder."));
                } else if documents.is_empty() {
                    document.notice(table, "It is empty. List files or folders in `documents`.");
                }
                Source::Memory { model: model()?, documents, passages: Default::default() }
            }
            StoreKind::Qdrant => {
                let mut server = document
                    .peer(url_key, document.required(table, "url", &self.url)?)?
                    .with_header("api-key", self.api_key.clone());
                if server.base.port() == Some(QDRANT_GRPC) {
                    let _ = server.base.set_port(Some(QDRANT_REST));
                }
                let collection = plain("collection_name", &self.collection_name, "-_.")?;
                Source::Qdrant { model: model()?, server, collection, vector: self.vector_name.clone() }
            }
            StoreKind::BedrockKb => {
                let region = plain("region", &self.region, "-")?;
                let usual = format!("https://bedrock-agent-runtime.{region}.amazonaws.com");
                let account: Value = json!({"region": region, "profile": self.profile});
                Source::Bedrock {
                    account: Box::new(Account::new(
                        serde_json::from_value(account).map_err(Error::internal)?,
                        table,
                    )?),
                    endpoint: document.peer(url_key, self.url.as_ref().unwrap_or(&usual))?,
                    id: plain("knowledge_base_id", &self.knowledge_base_id, "-_")?,
                    is_managed: self.managed,
                }
            }
        };
        Ok(VectorStore {
            name: plain("name", &Some(self.name.clone()), "-_")?,
            about: self.context_prefix.clone(),
            source,
        })
    }
}
