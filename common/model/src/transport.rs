//! HTTP requests to a model's provider: their address, their credentials, and further tries.

use std::sync::Arc;
use std::time::Duration;

use common::credentials::Redactor;
use common::text::clip;
use common::{Error, http};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Method, RequestBuilder, Response};
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use crate::client::{Heard, Listener};
use crate::definition::Auth;
use crate::failure::{Failure, MODEL_ERROR};
use crate::provider::{self, Provider};
use crate::{Definition, Limits, address, catalog, receive};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const MAX_PAUSE: Duration = Duration::from_secs(30);
/// A provider that asks for a longer wait has run out of quota.
const MAX_ASKED_WAIT: Duration = Duration::from_secs(300);
const MAX_ERROR_BODY: usize = 64 << 10;
const MAX_SHOWN: usize = 600;
/// The time and the bytes of an answer about models. OpenRouter's list is the largest.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_LOOKUP_BODY: usize = 16 << 20;

pub struct Transport {
    pub definition: Arc<Definition>,
    pub limits: Arc<Limits>,
    client: OnceCell<Client>,
}

/// A request that is sent until it succeeds.
pub struct Post<'a> {
    pub url: &'a Url,
    pub body: &'a str,
    /// The tokens that it takes from the rate limit.
    pub estimate: u64,
    pub retries: u32,
}

impl Transport {
    pub fn new(definition: Arc<Definition>, limits: Arc<Limits>) -> Transport {
        Transport { definition, limits, client: OnceCell::new() }
    }

    /// The provider's address, to which the path of a call is added.
    pub async fn base(&self) -> Result<Url, Failure> {
        match &self.definition.address {
            Some(address) => Ok(address.base.clone()),
            None => self.aws_address("bedrock-runtime").await,
        }
    }

    pub async fn aws_address(&self, service: &str) -> Result<Url, Failure> {
        let region = self.definition.account.region().await;
        Url::parse(&format!("https://{service}.{region}.amazonaws.com"))
            .map_err(|_| Failure::before_sending(Error::option("Its `region` is no name of a region.")))
    }

    /// The model as a request names it.
    pub async fn model_id(&self) -> String {
        let definition = &*self.definition;
        if definition.facts.provider != Provider::Bedrock || definition.model != catalog::BEDROCK_DEFAULT {
            return definition.deployment.as_ref().unwrap_or(&definition.model).clone();
        }
        let profile = match &definition.address {
            // With an address and a key, nothing else needs AWS's chain, which may wait for an instance's metadata.
            Some(address) if definition.key.is_some() => {
                let labels = address.base.host_str().unwrap_or_default().split('.');
                let of_host = labels.skip_while(|label| !label.starts_with("bedrock-runtime")).nth(1);
                let region =
                    (definition.account.given_region().or(of_host).map(str::to_owned)).or_else(|| {
                        ["AWS_REGION", "AWS_DEFAULT_REGION"].into_iter().find_map(provider::variable)
                    });
                catalog::bedrock_profile(region.as_deref().unwrap_or(aws::DEFAULT_REGION))
            }
            _ => catalog::bedrock_profile(definition.account.region().await),
        };
        format!("{profile}.{}", definition.model)
    }

    /// `read` gets each response or refusal, and a passing failure of its own is tried again too.
    pub async fn persist<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        post: Post<'_>,
        listener: Listener<'_>,
        read: impl Fn(Result<Response, Failure>) -> F,
    ) -> Result<T, Failure> {
        let mut tries = 0;
        loop {
            self.limits.admit(post.estimate, || listener(Heard::Throttled)).await;
            let request = self.request(post.url, Some(post.body)).await?;
            let mut failure = match read(self.send(request).await).await {
                Ok(answer) => return Ok(answer),
                Err(failure) if failure.code == MODEL_ERROR => failure,
                Err(failure) => return Err(failure),
            };
            let wait = failure.retry_after.unwrap_or_else(|| pause(tries));
            tries += 1;
            if wait > MAX_ASKED_WAIT {
                failure.postscript = format!(" It asks for a wait of {} s.", wait.as_secs());
            } else if tries <= post.retries {
                listener(Heard::Retry { why: &self.described(&failure), wait });
                tokio::time::sleep(wait).await;
                continue;
            } else if tries > 1 {
                failure.postscript = format!(" It was tried {tries} times.");
            }
            return Err(failure);
        }
    }

    /// One quick question about the provider's models. With a `body`, it is a POST.
    pub async fn look_up(&self, url: &Url, body: Option<&str>) -> Result<Value, Failure> {
        let response = self.send(self.request(url, body).await?.timeout(LOOKUP_TIMEOUT)).await?;
        let body = receive::start_of(response, MAX_LOOKUP_BODY, self.definition.silence.first_token).await;
        Ok(serde_json::from_str(&body).unwrap_or_default())
    }

    pub fn described(&self, failure: &Failure) -> String {
        // Providers quote the key that they refuse.
        let redactor = Redactor::new(&self.definition.secrets);
        let what = redactor.text(&failure.what);
        let what = clip(what.trim_end_matches('.'), MAX_SHOWN);
        format!("The model {} {what}.{}", self.definition.name(), redactor.text(&failure.postscript))
    }

    pub fn error(&self, failure: &Failure) -> Error {
        Error::new(failure.code, self.described(failure))
    }

    async fn connect(&self) -> Result<Client, Failure> {
        let builder = http::builder_for(&self.base().await?);
        let built = tokio::task::spawn_blocking(|| builder.build()).await;
        let built = built.map_err(|error| Failure::before_sending(Error::internal(error)))?;
        built.map_err(|error| {
            Failure::passing(format!("cannot be asked, since HTTPS cannot be set up: {error}"))
        })
    }

    async fn request(&self, url: &Url, body: Option<&str>) -> Result<RequestBuilder, Failure> {
        let definition = &*self.definition;
        let client = self.client.get_or_try_init(|| Box::pin(self.connect())).await?;
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let mut request = client.request(method.clone(), url.clone());
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, "application/json").body(body.to_owned());
        }
        let is_dated = definition.azure_root().is_some() && address::is_dated(url);
        request = match (definition.auth, definition.key.as_deref()) {
            (Some(Auth::None), _) => request,
            (Some(Auth::ApiKey), Some(key)) => request.header("api-key", key),
            // Azure's dated APIs, of which its list of deployments is one, take only a JWT of Entra's as a bearer token.
            (None, Some(key)) if is_dated && !key.starts_with("eyJ") => request.header("api-key", key),
            (_, key) => definition.facts.wire.authorised(request, key),
        };
        if definition.facts.provider == Provider::Bedrock && definition.key.is_none() {
            let body = body.unwrap_or_default().as_bytes();
            let signature = definition.account.sign_as(method.as_str(), "bedrock", url.as_str(), body).await;
            for (name, value) in signature.map_err(Failure::before_sending)? {
                request = request.header(name, value);
            }
        }
        Ok(request.headers(definition.headers.clone()))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let silence = self.definition.silence.first_token;
        let response = silence.within(request.send()).await?;
        if response.status().is_success() {
            return Ok(response);
        }
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        Err(Failure::of_status(status, &headers, &receive::start_of(response, MAX_ERROR_BODY, silence).await))
    }
}

/// Doubling, and spread out so that goals which failed together do not return together.
fn pause(tries: u32) -> Duration {
    let spread = 0.75 + f64::from(getrandom::u32().unwrap_or_default() % 500) / 1000.0;
    (FIRST_PAUSE * (1 << tries.min(10))).min(MAX_PAUSE).mul_f64(spread)
}
