//! What a request must show, and what every reply tells a browser.

use std::borrow::Cow;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use common::options::Secret;
use common::{Site, token};
use serde_json::json;

use crate::routes::reply;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; \
    connect-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub struct Guard {
    pub site: Site,
    pub token: Secret,
}

pub fn parameter(uri: &Uri, name: &str) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(uri.query()?.as_bytes());
    pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

fn header<'r>(request: &'r Request, name: &str) -> Option<Cow<'r, str>> {
    request.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()))
}

fn refusal(name: &str) -> Response {
    let error = format!("This {name} is not allowed. The operator can add it to `allowedhosts`.");
    (StatusCode::FORBIDDEN, reply(&json!({"error": error}))).into_response()
}

/// For every request.
pub async fn check_host(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let is_known = guard.site.accepts_host(&header(&request, "host").unwrap_or_default());
    let mut response = if is_known { next.run(request).await } else { refusal("Host") };
    let usual = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in usual {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// For all but the page's files, which a frame without an origin needs too.
pub async fn check_caller(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let host = header(&request, "host").unwrap_or_default();
    if header(&request, "origin").is_some_and(|origin| !guard.site.has_served(&origin, &host)) {
        return refusal("Origin");
    }
    // A link or a frame can send no header.
    let is_in_address = parameter(request.uri(), "token").is_some_and(|given| guard.token.matches(&given));
    match is_in_address || token::is_presented(&guard.token, request.headers()) {
        true => next.run(request).await,
        false => reply(&json!({"error": "unauthorized"})),
    }
}
