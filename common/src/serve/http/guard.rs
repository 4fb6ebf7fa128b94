//! What a request must show before it reaches the protocol.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::body::{Body, Bytes, HttpBody, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, HOST, ORIGIN, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::Value;

use super::Site;
use crate::options::Secret;
use crate::serve::gate::{Admission, Caller, HttpLimits};
use crate::serve::options::ServeOptions;
use crate::serve::service::Service;
use crate::serve::wire::{self, INVALID_REQUEST, Screened};
use crate::token;

pub struct Guard {
    site: Site,
    token: Option<Secret>,
}

impl Guard {
    pub fn new(options: &ServeOptions, bound: IpAddr) -> Guard {
        let site = Site::new(options.allowedhosts.iter().chain(&options.host), bound);
        Guard { site, token: options.apitoken.clone() }
    }
}

pub async fn check_site(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let header = move |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let refused = if !header(HOST).is_some_and(|host| guard.site.accepts_host(host)) {
        "Host"
    } else if header(ORIGIN).is_some_and(|origin| !guard.site.accepts_origin(origin)) {
        "Origin"
    } else {
        return next.run(request).await;
    };
    refuse(
        StatusCode::FORBIDDEN,
        &format!("This {refused} is not allowed. The operator can add it to `allowedhosts`."),
    )
}

pub async fn check_token(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let is_accepted =
        guard.token.as_ref().is_none_or(|expected| token::is_presented(expected, request.headers()));
    if is_accepted { next.run(request).await } else { unauthorized() }
}

pub async fn pass_gate(State(service): State<Arc<Service>>, mut request: Request, next: Next) -> Response {
    let peer = request.extensions().get::<SocketAddr>().map_or(IpAddr::from([0; 4]), SocketAddr::ip);
    match service.gate().map(|gate| gate.admit(token::bearer(request.headers()), peer)) {
        None | Some(Admission::Admitted(None)) => {}
        Some(Admission::Admitted(Some(name))) => drop(request.extensions_mut().insert(Caller(name))),
        Some(Admission::UnknownToken) => return unauthorized(),
        Some(Admission::RetryAfter(wait)) => {
            let seconds = wait.as_secs() + 1;
            let refusal =
                refuse(StatusCode::TOO_MANY_REQUESTS, &format!("Too many requests. Retry in {seconds} s."));
            return ([(RETRY_AFTER, seconds)], refusal).into_response();
        }
    }
    next.run(request).await
}

fn unauthorized() -> Response {
    let refusal = refuse(StatusCode::UNAUTHORIZED, "Send a valid token as `Authorization: Bearer <token>`.");
    ([(WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}

pub async fn within(limits: HttpLimits, body: Body) -> Result<Bytes, Box<Response>> {
    let too_large = || {
        refuse(StatusCode::PAYLOAD_TOO_LARGE, &format!("A request has at most {} bytes.", limits.body_bytes))
    };
    if body.size_hint().lower() > limits.body_bytes as u64 {
        return Err(too_large().into());
    }
    match tokio::time::timeout(limits.body_time, to_bytes(body, limits.body_bytes)).await {
        Ok(read) => read.map_err(|_| too_large().into()),
        Err(_) => Err(refuse(StatusCode::REQUEST_TIMEOUT, "The body came too slowly.").into()),
    }
}

/// Reads the body within its limits, and answers a malformed one as STDIO does.
pub async fn screen_body(State(limits): State<HttpLimits>, request: Request, next: Next) -> Response {
    if request.method() != Method::POST {
        return next.run(request).await;
    }
    let (mut parts, body) = request.into_parts();
    let bytes = match within(limits, body).await {
        Ok(bytes) => bytes,
        Err(refusal) => return *refusal,
    };
    let json = match wire::screen(&bytes) {
        Screened::Message(_, json) => json,
        Screened::Refused(error) => return reply(StatusCode::BAD_REQUEST, &error),
        Screened::Dropped => return refuse(StatusCode::BAD_REQUEST, "Not a JSON-RPC 2.0 notification."),
    };
    // rmcp wants both types spelled out, and so would turn away a plain `curl`.
    if parts.headers.get(ACCEPT).is_none_or(|accept| accept == "*/*") {
        parts.headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    }
    parts.headers.remove(CONTENT_LENGTH);
    next.run(Request::from_parts(parts, Body::from(json.to_string()))).await
}

pub fn refuse(status: StatusCode, message: &str) -> Response {
    reply(status, &wire::refusal(Value::Null, INVALID_REQUEST, message))
}

fn reply(status: StatusCode, json: &Value) -> Response {
    (status, [(CONTENT_TYPE, "application/json")], json.to_string()).into_response()
}
