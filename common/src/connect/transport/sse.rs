//! The HTTP+SSE transport of 2024-11-05: one stream from the server, whose first event says where to post.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use reqwest::header::{ACCEPT, CONTENT_TYPE, WWW_AUTHENTICATE};
use reqwest::{RequestBuilder, Response, StatusCode};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::streamable_http_client::{AuthRequiredError, StreamableHttpError};
use sse_stream::SseStream;
use url::Url;

use super::decoder::{Decoder, MALFORMED};
use super::outgoing::encode;
use super::poster::Events;
use super::{FrameTap, MAX_MESSAGE_BYTES};
use crate::connect::failure;
use crate::connect::oauth::Authority;

/// The same as Streamable HTTP's, so that both are judged alike.
type Error = StreamableHttpError<reqwest::Error>;

pub struct Sse {
    client: reqwest::Client,
    authority: Option<Arc<Authority>>,
    endpoint: Url,
    events: BoxStream<'static, sse_stream::Sse>,
    decoder: Decoder,
    unread: VecDeque<ServerJsonRpcMessage>,
    tap: Option<FrameTap>,
}

fn unexpected(what: impl Into<String>) -> Error {
    Error::UnexpectedServerResponse(what.into().into())
}

async fn send(mut request: RequestBuilder, authority: Option<Arc<Authority>>) -> Result<Response, Error> {
    if let Some(authority) = authority
        && let Ok(token) = authority.client.get_access_token().await
    {
        request = request.bearer_auth(token);
    }
    let response = request.send().await.map_err(Error::Client)?;
    let challenge = response.headers().get(WWW_AUTHENTICATE).and_then(|header| header.to_str().ok());
    match response.status() {
        status if status.is_success() => Ok(response),
        StatusCode::UNAUTHORIZED => {
            Err(Error::AuthRequired(AuthRequiredError::new(challenge.unwrap_or_default().to_owned())))
        }
        status => Err(unexpected(format!("HTTP {status}"))),
    }
}

/// The events of a response. One that is too large is an error, since the parser has no limit of its own.
pub fn events(response: Response) -> Events {
    let unparsed = Arc::new(AtomicUsize::new(0));
    let counted = unparsed.clone();
    let bytes = response.bytes_stream().map(move |piece| {
        let piece = piece.map_err(|error| io::Error::new(io::ErrorKind::ConnectionAborted, error))?;
        let is_within = counted.fetch_add(piece.len(), Ordering::Relaxed) <= MAX_MESSAGE_BYTES;
        if is_within { Ok(piece) } else { Err(io::Error::from(io::ErrorKind::FileTooLarge)) }
    });
    SseStream::from_bytes_stream(bytes).inspect(move |_| unparsed.store(0, Ordering::Relaxed)).boxed()
}

pub fn is_too_large(error: &sse_stream::Error) -> bool {
    let sse_stream::Error::Body(cause) = error else { return false };
    cause.downcast_ref().is_some_and(|cause: &io::Error| cause.kind() == io::ErrorKind::FileTooLarge)
}

impl Sse {
    pub async fn open(
        client: reqwest::Client,
        url: &Url,
        authority: Option<Arc<Authority>>,
    ) -> Result<Sse, Error> {
        let response =
            send(client.get(url.clone()).header(ACCEPT, "text/event-stream"), authority.clone()).await?;
        let base = response.url().clone();
        let mut events = events(response).scan((), |(), event| std::future::ready(event.ok())).boxed();
        let endpoint = loop {
            let event = events.next().await.ok_or_else(|| unexpected("it is no MCP event stream"))?;
            if event.event.as_deref() == Some("endpoint") {
                break base.join(event.data.unwrap_or_default().trim()).ok();
            }
        };
        let endpoint = endpoint.filter(|endpoint| endpoint.origin() == base.origin());
        let endpoint = endpoint.ok_or_else(|| unexpected("its endpoint is on another origin"))?;
        Ok(Sse {
            client,
            authority,
            endpoint,
            events,
            decoder: Decoder::default(),
            unread: VecDeque::new(),
            tap: None,
        })
    }
}

impl Transport<RoleClient> for Sse {
    type Error = Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Error>> + Send + 'static {
        self.decoder.note(&message);
        self.tap = self.tap.take().or_else(|| FrameTap::of(&message));
        let request = self.client.post(self.endpoint.clone()).header(CONTENT_TYPE, "application/json");
        let authority = self.authority.clone();
        async move {
            match send(request.body(encode(&message)?), authority).await {
                // Here a POST only hands a message over, so such a refusal is not the tool's.
                Err(error) if matches!(failure::status(&error), Some(400 | 404)) => {
                    Err(Error::SessionExpired)
                }
                outcome => outcome.map(drop),
            }
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        while self.unread.is_empty() {
            let data = self.events.next().await?.data.unwrap_or_default();
            let heard = self.decoder.read(&data, true);
            if let Some(tap) = &self.tap {
                tap.show(&data, heard.is_noise());
            }
            self.unread.extend(heard.messages);
            self.unread.extend(heard.spoilt.and_then(|id| self.decoder.give_up(id, MALFORMED)));
        }
        self.unread.pop_front()
    }

    async fn close(&mut self) -> Result<(), Error> {
        Ok(())
    }
}
