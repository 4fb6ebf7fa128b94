//! A service that takes JSON, and whose requests may have effects. None is repeated.

use std::time::Duration;

use common::credentials::Redactor;
use common::text::{clip, one_line, root_cause};
use common::{Code, Error, http};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Method};
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

const MAX_REPLY_BYTES: usize = 16 << 20;
const MAX_SHOWN_BYTES: usize = 300;

pub struct Peer {
    pub base: Url,
    /// They are credentials.
    headers: Vec<(String, String)>,
    client: OnceCell<Client>,
}

/// Why there is no answer.
#[derive(Debug)]
pub enum Miss {
    /// The request never left.
    Unsent(String),
    /// With the status.
    Refused(u16, String),
    /// The service may have acted on it.
    Unknown(String),
}

impl From<Miss> for Error {
    fn from(miss: Miss) -> Error {
        match miss {
            Miss::Refused(_, why) => Error::new(Code::UPSTREAM, why),
            Miss::Unsent(why) | Miss::Unknown(why) => Error::new(Code::UNAVAILABLE, why),
        }
    }
}

impl Peer {
    /// `None` unless `address` is an HTTP URL.
    pub fn at(address: &str) -> Option<Peer> {
        let base = Url::parse(address.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        Some(Peer { base, headers: Vec::new(), client: OnceCell::new() })
    }

    pub fn with_header(mut self, name: &str, value: Option<String>) -> Peer {
        self.headers.extend(value.map(|value| (name.to_owned(), value)));
        self
    }

    pub fn with_token(self, token: Option<&str>) -> Peer {
        self.with_header("authorization", token.map(|token| format!("Bearer {token}")))
    }

    /// Its path and its query may hold a key.
    pub fn name(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    /// With its path, which tells two services of one host apart.
    pub fn address(&self) -> String {
        self.name() + self.base.path().trim_end_matches('/')
    }

    /// `path` below the base.
    pub fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{path}", self.base.path().trim_end_matches('/')));
        url
    }

    pub async fn get(&self, url: Url, patience: Duration) -> Result<Value, Miss> {
        self.send(url, None, &[], patience).await
    }

    pub async fn post(&self, url: Url, body: &Value, patience: Duration) -> Result<Value, Miss> {
        self.send(url, Some(body.to_string()), &[], patience).await
    }

    /// A POST if it has a `body`.
    pub async fn send(
        &self,
        url: Url,
        body: Option<String>,
        more: &[(String, String)],
        patience: Duration,
    ) -> Result<Value, Miss> {
        let (name, method) = (self.name(), if body.is_some() { Method::POST } else { Method::GET });
        let mut request =
            self.client.get_or_try_init(|| self.connect()).await?.request(method, url).timeout(patience);
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, "application/json").body(body);
        }
        let request = self
            .headers
            .iter()
            .chain(more)
            .fold(request, |request, (name, value)| request.header(name, value));
        let missed = |error: reqwest::Error| match error.without_url() {
            error if error.is_connect() || error.is_builder() => {
                Miss::Unsent(format!("{name} cannot be reached: {}.", root_cause(&error)))
            }
            error if error.is_timeout() => {
                Miss::Unknown(format!("{name} did not answer in {} s.", patience.as_secs()))
            }
            error => Miss::Unknown(format!("The connection to {name} was lost: {}.", root_cause(&error))),
        };
        let (mut response, mut bytes) = (request.send().await.map_err(missed)?, Vec::new());
        while let Some(part) = response.chunk().await.map_err(missed)? {
            bytes.extend_from_slice(&part);
            if bytes.len() > MAX_REPLY_BYTES {
                return Err(Miss::Unknown(format!("{name} sent more than {MAX_REPLY_BYTES} bytes.")));
            }
        }
        let status = response.status().as_u16();
        let refusal = || format!("{name} answered {status}: {}", self.shown(&bytes));
        match status {
            204 => Ok(Value::Null),
            200..300 => serde_json::from_slice(&bytes)
                .map_err(|_| Miss::Unknown(format!("{name} answered with no JSON."))),
            // A gateway may have passed it on before it gave up.
            500.. => Err(Miss::Unknown(refusal())),
            _ => Err(Miss::Refused(status, refusal())),
        }
    }

    fn shown(&self, body: &[u8]) -> String {
        let parsed: Value = serde_json::from_slice(body).unwrap_or_default();
        let said = [&parsed["error"]["message"], &parsed["error"], &parsed["message"]]
            .into_iter()
            .find_map(Value::as_str);
        let said = one_line(said.unwrap_or(&String::from_utf8_lossy(body)));
        let secrets = self.headers.iter().filter_map(|(_, value)| value.rsplit(' ').next());
        clip(&Redactor::new(secrets).text(&said), MAX_SHOWN_BYTES).into_owned()
    }

    async fn connect(&self) -> Result<Client, Miss> {
        let builder = http::builder_for(&self.base);
        // Reading the system's certificates blocks.
        let built = tokio::task::spawn_blocking(|| builder.build()).await.ok().and_then(Result::ok);
        built.ok_or_else(|| {
            Miss::Unsent("No request can be made. Check this machine's CA certificates.".to_owned())
        })
    }
}
