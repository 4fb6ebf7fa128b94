//! Posting one message over Streamable HTTP. rmcp's own client reads and writes bodies by its types, which round numbers.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::stream::BoxStream;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Response, StatusCode};
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, JsonRpcMessage, JsonRpcRequest, ListToolsResult,
    ServerJsonRpcMessage, ServerResult,
};
use rmcp::transport::streamable_http_client::{
    AuthRequiredError, HttpStatusError, InsufficientScopeError, StreamableHttpClient, StreamableHttpError,
    StreamableHttpPostResponse,
};
use serde::Deserialize;

use super::decoder::{self, Decoded, MALFORMED};
use super::outgoing::encode;
use super::{FrameTap, MAX_MESSAGE_BYTES, sse};
use crate::connect::failure;
use crate::{json, sized};

const SESSION: &str = "mcp-session-id";
const JSON: &str = "application/json";
const EVENTS: &str = "text/event-stream";

type Error = StreamableHttpError<reqwest::Error>;
pub type Outcome<T> = Result<T, Error>;
pub type Headers = HashMap<HeaderName, HeaderValue>;
pub type Session = Option<Arc<str>>;
pub type Events = BoxStream<'static, Result<sse_stream::Sse, sse_stream::Error>>;

#[derive(Clone)]
pub struct Poster(pub reqwest::Client);

impl StreamableHttpClient for Poster {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Session,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<StreamableHttpPostResponse> {
        let mut post =
            self.0.post(&*uri).header(ACCEPT, format!("{JSON}, {EVENTS}")).header(CONTENT_TYPE, JSON);
        for (name, value) in headers {
            // A header may repeat an argument.
            post = match value.to_str().ok().and_then(json::restored) {
                Some(digits) => post.header(name, digits),
                None => post.header(name, value),
            };
        }
        if let Some(session) = &session {
            post = post.header(SESSION, &**session);
        }
        if let Some(token) = token {
            post = post.bearer_auth(token);
        }
        let response = post.body(encode(&message)?).send().await?;
        if response.status() == StatusCode::NOT_FOUND && session.is_some() {
            return Err(Error::SessionExpired);
        }
        if !response.status().is_success() {
            return refusal(response).await.map(|error| StreamableHttpPostResponse::Json(error, None));
        }
        let tap = FrameTap::of(&message);
        let JsonRpcMessage::Request(request) = message else {
            return Ok(StreamableHttpPostResponse::Accepted);
        };
        let session = header(&response, SESSION).map(str::to_owned);
        match media_type(&response) {
            _ if matches!(response.status(), StatusCode::ACCEPTED | StatusCode::NO_CONTENT) => {
                Ok(StreamableHttpPostResponse::Accepted)
            }
            Some(kind) if kind == EVENTS => {
                Ok(StreamableHttpPostResponse::Sse(sse::events(response), session))
            }
            Some(kind) if kind == JSON => {
                Ok(StreamableHttpPostResponse::Json(reply(response, request, tap).await?, session))
            }
            kind => Err(Error::UnexpectedContentType(kind)),
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<()> {
        self.0.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Session,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<Events> {
        self.0
            .get_stream_with_max_sse_event_size(uri, session, last_event, token, headers, MAX_MESSAGE_BYTES)
            .await
    }
}

fn header<'r>(response: &'r Response, name: &str) -> Option<&'r str> {
    response.headers().get(name)?.to_str().ok()
}

fn media_type(response: &Response) -> Option<String> {
    Some(header(response, CONTENT_TYPE.as_str())?.split(';').next()?.trim().to_ascii_lowercase())
}

/// Reads a response, and stops once it has more than `limit` bytes.
async fn body(mut response: Response, limit: usize) -> Outcome<String> {
    let mut bytes = Vec::new();
    while bytes.len() <= limit
        && let Some(piece) = response.chunk().await?
    {
        bytes.extend_from_slice(&piece);
    }
    Ok(super::text_of(bytes))
}

async fn reply(
    response: Response,
    request: JsonRpcRequest<ClientRequest>,
    tap: Option<FrameTap>,
) -> Outcome<ServerJsonRpcMessage> {
    let text = body(response, MAX_MESSAGE_BYTES).await?;
    if text.len() > MAX_MESSAGE_BYTES {
        return Ok(decoder::failure(request.id, &decoder::too_large()));
    }
    if let Some(tap) = tap {
        tap.show(&text, false);
    }
    let is_typed = decoder::has_typed_result(&request.request);
    let decoded = sized(text.len(), move || Ok(decoder::decode(&text, |_| is_typed))).await;
    let Ok(Decoded::Message(message)) = decoded else { return Ok(decoder::failure(request.id, MALFORMED)) };
    match *message {
        JsonRpcMessage::Response(mut response) if response.id == request.id => {
            // rmcp learns from a typed list which arguments it must repeat in headers.
            if let ClientRequest::ListToolsRequest(_) = request.request
                && let ServerResult::CustomResult(listed) = &response.result
                && let Ok(listed) = ListToolsResult::deserialize(&listed.0)
            {
                response.result = ServerResult::ListToolsResult(listed);
            }
            Ok(JsonRpcMessage::Response(response))
        }
        error @ JsonRpcMessage::Error(_) => Ok(error),
        _ => Ok(decoder::failure(request.id, "its reply is not to this request")),
    }
}

/// The JSON-RPC error in a response that is no success, or else the failure of the transport.
async fn refusal(response: Response) -> Outcome<ServerJsonRpcMessage> {
    let status = response.status();
    match (status, header(&response, WWW_AUTHENTICATE.as_str())) {
        (StatusCode::UNAUTHORIZED, Some(challenge)) => {
            return Err(Error::AuthRequired(AuthRequiredError::new(challenge.to_owned())));
        }
        (StatusCode::FORBIDDEN, Some(challenge)) => {
            let refusal = InsufficientScopeError::new(challenge.to_owned(), scope_in(challenge));
            return Err(Error::InsufficientScope(refusal));
        }
        _ => {}
    }
    // The status of these three says more than their bodies do.
    let may_be_error =
        media_type(&response).is_some_and(|kind| kind == JSON) && !matches!(status.as_u16(), 401 | 403 | 429);
    let limit = if may_be_error { MAX_MESSAGE_BYTES } else { failure::MAX_MESSAGE_BYTES };
    let text = body(response, limit).await.unwrap_or_default();
    if may_be_error
        && let Decoded::Message(message) = decoder::decode(&text, |_| false)
        && let JsonRpcMessage::Error(_) = *message
    {
        return Ok(*message);
    }
    if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
        return Err(HttpStatusError::new(status.as_u16(), None).into());
    }
    let text = crate::text::prefix_bytes(&text, failure::MAX_MESSAGE_BYTES);
    Err(Error::UnexpectedServerResponse(format!("HTTP {status}: {text}").into()))
}

/// The parameter `scope` of a `WWW-Authenticate` header.
fn scope_in(challenge: &str) -> Option<String> {
    const NAME: &str = "scope=";
    let value = &challenge[challenge.to_ascii_lowercase().find(NAME)? + NAME.len()..];
    let scope = match value.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => value.split([',', ' ']).next(),
    };
    scope.filter(|scope| !scope.is_empty()).map(str::to_owned)
}
