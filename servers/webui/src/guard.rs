//! What a request must show, and what every reply tells a browser.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, ORIGIN, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderValue, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use common::Site;
use common::options::Secret;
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

pub async fn check_site(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let header = move |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = header(HOST).unwrap_or_default();
    let refused = match header(ORIGIN) {
        _ if !guard.site.accepts_host(host) => Some("Host"),
        origin => origin.filter(|origin| !guard.site.has_served(origin, host)).map(|_| "Origin"),
    };
    let mut response = match refused {
        None => next.run(request).await,
        Some(name) => {
            let error = format!("This {name} is not allowed. The operator can add it to `allowedhosts`.");
            (StatusCode::FORBIDDEN, reply(&json!({"error": error}))).into_response()
        }
    };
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

pub async fn check_token(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let of_header = request
        .headers()
        .get("x-mini-a-token")
        .map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
    match of_header
        .or_else(|| parameter(request.uri(), "token"))
        .is_some_and(|given| guard.token.matches(&given))
    {
        true => next.run(request).await,
        false => reply(&json!({"error": "unauthorized"})),
    }
}
