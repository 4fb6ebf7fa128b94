//! The HTTP client under rmcp's transport. It notices two ends that rmcp would wait out in silence: an error that
//! names no request, and a server that has gone while a stream of it was open.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::stream::BoxStream;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse, StreamableHttpResponseLimits,
};
use tokio_util::sync::CancellationToken;

use super::MAX_MESSAGE_BYTES;
use crate::connect::failure::{self, Failure, Fate};

type Outcome<T> = Result<T, StreamableHttpError<reqwest::Error>>;
type Headers = HashMap<HeaderName, HeaderValue>;
type Session = Option<Arc<str>>;

#[derive(Clone)]
pub struct Posting<C> {
    pub inner: C,
    pub gone: CancellationToken,
    pub has_streamed: Arc<AtomicBool>,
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
        let id =
            if let JsonRpcMessage::Request(request) = &message { Some(request.id.clone()) } else { None };
        let (mut limits, has_session) = (StreamableHttpResponseLimits::default(), session.is_some());
        (limits.max_sse_event_size, limits.max_json_response_size) = (MAX_MESSAGE_BYTES, MAX_MESSAGE_BYTES);
        let mut response = self
            .inner
            .post_message_with_response_limits(uri, message, session, token, headers, limits)
            .await
            .map_err(|error| {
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
        Ok(response)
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
    ) -> Outcome<BoxStream<'static, Result<sse_stream::Sse, sse_stream::Error>>> {
        let is_renewal = last_event.is_some() || self.has_streamed.load(Ordering::Relaxed);
        let stream = self
            .inner
            .get_stream_with_max_sse_event_size(uri, session, last_event, token, headers, MAX_MESSAGE_BYTES)
            .await;
        match &stream {
            Ok(_) => self.has_streamed.store(true, Ordering::Relaxed),
            Err(error) if is_renewal && is_gone(error) => self.gone.cancel(),
            Err(_) => {}
        }
        stream
    }
}
