//! Asking a model, and asking again when that may help.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use common::credentials::Redactor;
use common::text::clip;
use common::{Call, Error, Result, http};
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use crate::draft::Draft;
use crate::failure::{Failure, MODEL_ERROR, REJECTED};
use crate::provider::Provider;
use crate::receive::{self, Event};
use crate::{Definition, Finish, Limits, Reply, Request, Turn, Usage, tokens};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const MAX_PAUSE: Duration = Duration::from_secs(30);
/// A provider that asks for a longer wait has run out of quota.
const MAX_ASKED_WAIT: Duration = Duration::from_secs(300);
const MAX_ERROR_BODY: usize = 64 << 10;
const MAX_SHOWN: usize = 600;
const MAX_CORRECTIONS: u32 = 2;

/// What happens before a reply is whole.
#[derive(Debug, Clone, Copy)]
pub enum Heard<'a> {
    /// The body of a request. It holds no key.
    Sent(&'a Value),
    Text(&'a str),
    /// The text so far is void.
    Retry {
        why: &'a str,
        wait: Duration,
    },
    /// `rpm` or `tpm` holds the request back.
    Throttled,
}

pub type Listener<'a> = &'a (dyn Fn(Heard) + Sync);

pub struct Model {
    pub definition: Definition,
    limits: Arc<Limits>,
    /// Turns the provider's address into that of the call.
    pub(crate) locate: fn(&Definition, &mut Url),
    http: OnceCell<(reqwest::Client, Url)>,
}

impl Model {
    pub fn new(definition: Definition, limits: Arc<Limits>) -> Model {
        let locate = |definition: &Definition, url: &mut Url| definition.facts.wire.locate(definition, url);
        Model { definition, limits, locate, http: OnceCell::new() }
    }

    pub async fn ask(&self, request: &Request<'_>, listener: Listener<'_>, call: &Call) -> Result<Reply> {
        tokio::select! {
            biased;
            cancelled = call.cancelled() => Err(cancelled),
            reply = self.ask_and_correct(request, listener) => reply,
        }
    }

    /// The tokens of input that the model is known to take.
    pub fn window(&self) -> Option<u64> {
        crate::catalog::window(&self.definition.model)
    }

    /// The same request would get the same empty or malformed reply, so each further one says what was wrong.
    async fn ask_and_correct(&self, request: &Request<'_>, listener: Listener<'_>) -> Result<Reply> {
        let mut turns = Cow::Borrowed(request.turns);
        let mut usage = Usage::default();
        let mut corrections = 0;
        loop {
            let reply = self.converse(&Request { turns: &turns, ..*request }, listener).await?;
            usage += reply.usage;
            let Some((failure, correction)) = flaw(&reply).filter(|_| !request.is_step) else {
                return Ok(Reply { usage, ..reply });
            };
            let why = self.described(&failure);
            if corrections == MAX_CORRECTIONS.min(self.definition.retries) {
                return Err(Error::new(failure.code, why));
            }
            corrections += 1;
            listener(Heard::Retry { why: &why, wait: Duration::ZERO });
            turns.to_mut().push(Turn::User(correction.to_owned()));
        }
    }

    async fn converse(&self, request: &Request<'_>, listener: Listener<'_>) -> Result<Reply> {
        let Definition { facts, retries, .. } = &self.definition;
        let (body, estimate) = (facts.wire.body(&self.definition, request), tokens::of_request(request));
        listener(Heard::Sent(&body));
        let read = |sent: Result<reqwest::Response, Failure>| async move {
            match async { self.read(sent?, request, listener).await }.await {
                Err(failure) if failure.is_malformed_call() => {
                    Draft { finish: Some(Finish::MalformedCall), ..Draft::default() }.sealed(request, None)
                }
                outcome => outcome.map_err(|failure| failure.given(request)),
            }
        };
        let reply = self.persist(&body.to_string(), estimate, *retries, listener, read).await?;
        self.limits.settle(estimate, reply.usage.total());
        Ok(reply)
    }

    pub(crate) async fn persist<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        body: &str,
        estimate: u64,
        retries: u32,
        listener: Listener<'_>,
        read: impl Fn(Result<reqwest::Response, Failure>) -> F,
    ) -> Result<T> {
        let mut tries = 0;
        loop {
            self.limits.admit(estimate, || listener(Heard::Throttled)).await;
            let post = self.post(body).await?;
            let failure = match read(self.send(post).await).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            let (why, wait) = (self.described(&failure), failure.retry_after.unwrap_or_else(|| pause(tries)));
            tries += 1;
            let end = match failure.code {
                MODEL_ERROR if wait > MAX_ASKED_WAIT => {
                    format!(" It asks for a wait of {} s.", wait.as_secs())
                }
                MODEL_ERROR if tries <= retries => {
                    listener(Heard::Retry { why: &why, wait });
                    tokio::time::sleep(wait).await;
                    continue;
                }
                MODEL_ERROR if tries > 1 => format!(" It was tried {tries} times."),
                _ => String::new(),
            };
            return Err(Error::new(failure.code, why + &end));
        }
    }

    fn described(&self, failure: &Failure) -> String {
        // Providers quote the key that they refuse.
        let what = Redactor::new(&self.definition.secrets).text(&failure.what);
        format!("The model {} {}.", self.definition.name(), clip(what.trim_end_matches('.'), MAX_SHOWN))
    }

    async fn connect(&self) -> Result<(reqwest::Client, Url)> {
        let definition = &self.definition;
        let mut url = match &definition.base {
            Some(base) => base.clone(),
            None => Url::parse(&format!(
                "https://bedrock-runtime.{}.amazonaws.com",
                definition.account.region().await
            ))
            .map_err(|_| Error::option("The model's `region` is no name of a region."))?,
        };
        (self.locate)(definition, &mut url);
        let builder = http::builder_for(&url).read_timeout(definition.timeout);
        let built = tokio::task::spawn_blocking(|| builder.build()).await.map_err(Error::internal)?;
        Ok((
            built.map_err(|error| Error::new(MODEL_ERROR, format!("HTTPS cannot be set up: {error}.")))?,
            url,
        ))
    }

    async fn post(&self, body: &str) -> Result<reqwest::RequestBuilder> {
        let (definition, (client, url)) =
            (&self.definition, self.http.get_or_try_init(|| Box::pin(self.connect())).await?);
        let mut post =
            client.post(url.clone()).header(CONTENT_TYPE, "application/json").body(body.to_owned());
        post = definition.facts.wire.authorised(post, definition.key.as_deref());
        if definition.facts.provider == Provider::Bedrock && definition.key.is_none() {
            let signature = definition.account.sign("bedrock", url.as_str(), body.as_bytes()).await?;
            post = signature.into_iter().fold(post, |post, (name, value)| post.header(name, value));
        }
        Ok(post.headers(definition.headers.clone()))
    }

    async fn send(&self, post: reqwest::RequestBuilder) -> Result<reqwest::Response, Failure> {
        let response =
            post.send().await.map_err(|error| Failure::of_transport(error, self.definition.timeout))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Err(Failure::of_status(status, &headers, &receive::start_of(response, MAX_ERROR_BODY).await))
    }

    async fn read(
        &self,
        response: reqwest::Response,
        request: &Request<'_>,
        listener: Listener<'_>,
    ) -> Result<Reply, Failure> {
        let Definition { facts, timeout, .. } = &self.definition;
        let mut draft = Draft::default();
        let received = receive::events(response, *timeout, |event| {
            let known = draft.text.len();
            match event {
                Event::End => draft.finish = draft.finish.or(Some(Finish::Done)),
                Event::Part(part) if !part["error"].is_null() => return Err(Failure::in_stream(&part)),
                Event::Part(part) => facts.wire.absorb(&mut draft, part)?,
            }
            if draft.text.len() > known {
                listener(Heard::Text(&draft.text[known..]));
            }
            Ok(())
        });
        // Once a reply has ended, only its counts can be lost.
        if let Err(failure) = received.await
            && draft.finish.is_none()
        {
            return Err(failure);
        }
        let owner = facts.wire.keeps(&draft).then(|| self.definition.name());
        draft.sealed(request, owner)
    }
}

/// Why a reply is of no use, and what to tell the model about that.
fn flaw(reply: &Reply) -> Option<(Failure, &'static str)> {
    match reply.finish {
        Finish::MalformedCall => Some((
            Failure::passing("sent a malformed reply"),
            "Your reply was malformed and could not be read. Give it again, in the form that was asked for.",
        )),
        _ if !reply.is_blank() => None,
        Finish::Length => Some((
            Failure::lasting(REJECTED, "spent all its tokens before it said anything. Raise `maxtokens`."),
            "You ran out of tokens before you said anything. Think less, and answer now.",
        )),
        Finish::Done => Some((Failure::passing("sent an empty reply"), "Your reply was empty. Answer now.")),
    }
}

/// Doubling, and spread out so that goals which failed together do not return together.
fn pause(tries: u32) -> Duration {
    let spread = 0.75 + f64::from(getrandom::u32().unwrap_or_default() % 500) / 1000.0;
    (FIRST_PAUSE * (1 << tries.min(10))).min(MAX_PAUSE).mul_f64(spread)
}
