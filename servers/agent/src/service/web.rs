//! Requests and replies in JSON.

use std::collections::HashMap;
use std::convert::Infallible;

use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use common::{Code, Error, Headers, Result};
use futures_util::{Stream, StreamExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub fn body<T: DeserializeOwned>(sent: &[u8]) -> Result<T> {
    serde_json::from_slice(if sent.is_empty() { b"{}" } else { sent }).map_err(bad_body)
}

pub fn bad_body(error: serde_json::Error) -> Error {
    Error::argument(format!("The body is not as expected: {}.", common::text::clip(&error.to_string(), 300)))
}

pub fn headers(sent: &HeaderMap) -> Headers {
    Headers::of(sent.iter().map(|(name, value)| (name.as_str(), value.as_bytes())))
}

pub fn query(uri: &Uri) -> HashMap<String, String> {
    url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect()
}

pub fn status_of(error: &Error) -> StatusCode {
    match error.code {
        Code::INVALID_ARGUMENT | Code::INVALID_OPTION => StatusCode::BAD_REQUEST,
        Code::NOT_FOUND => StatusCode::NOT_FOUND,
        Code::FORBIDDEN => StatusCode::FORBIDDEN,
        Code::CONFLICT => StatusCode::CONFLICT,
        Code::TOO_LARGE => StatusCode::PAYLOAD_TOO_LARGE,
        Code::BUSY => StatusCode::TOO_MANY_REQUESTS,
        Code::UNAVAILABLE => StatusCode::SERVICE_UNAVAILABLE,
        Code::TIMEOUT => StatusCode::GATEWAY_TIMEOUT,
        Code::INTERNAL => StatusCode::INTERNAL_SERVER_ERROR,
        _ => StatusCode::BAD_GATEWAY,
    }
}

pub fn reply(status: StatusCode, body: &Value) -> Response {
    let retry = (status == StatusCode::TOO_MANY_REQUESTS).then_some([(RETRY_AFTER, "1")]);
    (status, retry, [(CONTENT_TYPE, "application/json")], body.to_string()).into_response()
}

/// A failure is `{error}`.
pub fn plain_reply(status: StatusCode, outcome: Result<Value>) -> Response {
    match outcome {
        Ok(body) => reply(status, &body),
        Err(error) => reply(status_of(&error), &json!({"error": error.message})),
    }
}

pub fn event(data: &Value) -> Event {
    Event::default().data(data.to_string())
}

/// Comments keep it open through a load balancer while nothing happens.
pub fn streamed(events: impl Stream<Item = Event> + Send + 'static) -> Response {
    (
        [("x-accel-buffering", "no")],
        Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()),
    )
        .into_response()
}
