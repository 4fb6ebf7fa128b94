//! The HTTP client under rmcp's transport. It notices the ends that rmcp would wait out in silence: an error that
//! names no request, a request that gets no reply, and a server that has gone while a stream of it was open.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use sse_stream::Sse;
use tokio_util::sync::CancellationToken;

use super::poster::{Events, Headers, Outcome, Session};
use super::reply_stream::{Awaited, Interrupted, ReplyStream};
use super::{FrameTap, decoder};
use crate::connect::failure::{self, Failure, Fate};

/// The stream of notices opens beside the first request, and so may be a little later.
const STREAM_DELAY: Duration = Duration::from_millis(250);

/// What is known of a connection's streams.
#[derive(Default)]
pub struct Streams {
    has_notices: AtomicBool,
    interrupted: Interrupted,
    tap: OnceLock<FrameTap>,
}

#[derive(Clone)]
pub struct Posting<C> {
    pub inner: C,
    pub gone: CancellationToken,
    pub has_streamed: Arc<Streams>,
}

/// Many servers answer an unknown session with 400 and such a message, and not with 404.
fn is_about_session(message: &str) -> bool {
    let message = message.to_lowercase();
    [
        "bad request: no valid session",
        "bad request: server not initialized",
        "session not found",
        "invalid session",
    ]
    .iter()
    .any(|start| message.starts_with(start))
}

fn is_gone(error: &StreamableHttpError<reqwest::Error>) -> bool {
    matches!(failure::status(error), Some(400 | 404)) || Failure::in_transit(error).fate == Fate::Undelivered
}

impl<C> Posting<C> {
    fn screened(&self, events: Events, awaited: Option<Awaited>, last_event: Option<String>) -> Events {
        let Streams { interrupted, tap, .. } = &*self.has_streamed;
        ReplyStream { awaited, last_event, interrupted: interrupted.clone(), tap: tap.get().cloned() }
            .screen(events)
    }

    /// Some servers only accept a request, and reply on the stream of notices.
    async fn can_reply_later(&self) -> bool {
        let has_stream = || self.has_streamed.has_notices.load(Ordering::Relaxed);
        if !has_stream() {
            tokio::time::sleep(STREAM_DELAY).await;
        }
        has_stream()
    }
}

impl<C: StreamableHttpClient<Error = reqwest::Error> + Sync> StreamableHttpClient for Posting<C> {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Session,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<StreamableHttpPostResponse> {
        if let Some(tap) = FrameTap::of(&message) {
            self.has_streamed.tap.get_or_init(|| tap);
        }
        let awaited = match &message {
            JsonRpcMessage::Request(sent) => {
                Some(Awaited { id: sent.id.clone(), is_typed: decoder::has_typed_result(&sent.request) })
            }
            _ => None,
        };
        let id = awaited.as_ref().map(|awaited| awaited.id.clone());
        let has_session = session.is_some();
        let mut response =
            self.inner.post_message(uri, message, session, token, headers).await.map_err(|error| {
                let says = |words| error.to_string().to_lowercase().contains(words);
                let is_refused =
                    failure::status(&error) == Some(400) && (says("session") || says("not initialized"));
                if has_session && is_refused { StreamableHttpError::SessionExpired } else { error }
            })?;
        if let StreamableHttpPostResponse::Json(JsonRpcMessage::Error(refusal), _) = &mut response {
            // A tool may have sessions of its own, but its errors have its request's id.
            let is_the_transports = refusal.id != id || refusal.error.message.starts_with("Bad Request");
            if has_session && is_the_transports && is_about_session(&refusal.error.message) {
                return Err(StreamableHttpError::SessionExpired);
            }
            refusal.id = id;
        }
        Ok(match (response, awaited) {
            (StreamableHttpPostResponse::Sse(events, session), awaited) => {
                StreamableHttpPostResponse::Sse(self.screened(events, awaited, None), session)
            }
            (StreamableHttpPostResponse::Accepted, Some(awaited)) if !self.can_reply_later().await => {
                StreamableHttpPostResponse::Json(
                    decoder::failure(awaited.id, "it took the request, and sent no reply"),
                    None,
                )
            }
            (response, _) => response,
        })
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<()> {
        self.inner.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Session,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<Events> {
        let Streams { has_notices, interrupted, .. } = &*self.has_streamed;
        let awaited = last_event.as_ref().and_then(|event| interrupted.lock().remove(event));
        let is_renewal = last_event.is_some() || has_notices.load(Ordering::Relaxed);
        let error = match self.inner.get_stream(uri, session, last_event.clone(), token, headers).await {
            Ok(events) => {
                has_notices.fetch_or(awaited.is_none(), Ordering::Relaxed);
                return Ok(self.screened(events, awaited, last_event));
            }
            Err(error) => error,
        };
        if is_renewal && is_gone(&error) {
            self.gone.cancel();
            return Err(error);
        }
        // rmcp would go on trying for good.
        let Some(awaited) = awaited else { return Err(error) };
        let failure = decoder::failure(awaited.id, "its reply broke off, and cannot be resumed");
        Ok(stream::iter([Ok(Sse::default().data(serde_json::to_string(&failure)?))]).boxed())
    }
}
