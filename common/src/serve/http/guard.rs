//! What a request must show before it reaches the protocol.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::body::{Body, Bytes, HttpBody, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{
    ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HOST, ORIGIN, RETRY_AFTER, WWW_AUTHENTICATE,
};
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use subtle::ConstantTimeEq;

use crate::options::Secret;
use crate::serve::gate::{Admission, Caller, HttpLimits};
use crate::serve::options::ServeOptions;
use crate::serve::service::Service;
use crate::serve::wire::{self, INVALID_REQUEST, Screened};

pub struct Guard {
    names: Vec<String>,
    any_name: bool,
    on_loopback: bool,
    token: Option<Secret>,
}

impl Guard {
    pub fn new(options: &ServeOptions, bound: IpAddr) -> Guard {
        let listed = options.allowedhosts.iter().chain(&options.host).filter_map(|name| host_of(name));
        Guard {
            names: listed.chain(["localhost".to_owned()]).collect(),
            any_name: options.allowedhosts.iter().any(|name| name == "*"),
            on_loopback: bound.is_loopback(),
            token: options.apitoken.clone(),
        }
    }

    fn knows(&self, host: &str) -> bool {
        self.any_name
            || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
            || self.names.iter().any(|name| name == host)
    }

    /// DNS rebinding needs a name, so on an open port a bare address is safe. Probes and scrapers use one.
    fn accepts_host(&self, header: &str) -> bool {
        host_of(header)
            .is_some_and(|host| self.knows(&host) || (!self.on_loopback && host.parse::<IpAddr>().is_ok()))
    }

    fn accepts_origin(&self, header: &str) -> bool {
        header.contains("://") && host_of(header).is_some_and(|host| self.knows(&host))
    }

    fn accepts_token(&self, given: Option<&str>) -> bool {
        let is_right = |token: &Secret| {
            given.is_some_and(|given| given.as_bytes().ct_eq(token.expose().as_bytes()).into())
        };
        self.token.as_ref().is_none_or(is_right)
    }
}

/// The bare host of `name`, `name:port` or a URL.
fn host_of(text: &str) -> Option<String> {
    if text.parse::<IpAddr>().is_ok() {
        return Some(text.to_owned());
    }
    let uri: Uri = text.parse().ok().filter(|_| !text.contains('@'))?;
    Some(uri.host()?.trim_matches(['[', ']']).to_ascii_lowercase())
}

pub async fn check_site(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let header = move |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let refused = if !header(HOST).is_some_and(|host| guard.accepts_host(host)) {
        "Host"
    } else if header(ORIGIN).is_some_and(|origin| !guard.accepts_origin(origin)) {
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
    if guard.accepts_token(bearer_token(&request)) { next.run(request).await } else { unauthorized() }
}

pub async fn pass_gate(State(service): State<Arc<Service>>, mut request: Request, next: Next) -> Response {
    let peer = request.extensions().get::<SocketAddr>().map_or(IpAddr::from([0; 4]), SocketAddr::ip);
    match service.gate().map(|gate| gate.admit(bearer_token(&request), peer)) {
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

fn bearer_token(request: &Request) -> Option<&str> {
    let (scheme, token) =
        str::from_utf8(request.headers().get(AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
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

#[cfg(test)]
mod tests {
    use super::*;

    fn guard(bound: &str, allowed: &[&str]) -> Guard {
        let allowedhosts = allowed.iter().map(|name| name.to_string()).collect();
        Guard::new(&ServeOptions { allowedhosts, ..ServeOptions::default() }, bound.parse().unwrap())
    }

    #[test]
    fn names_must_be_listed() {
        let guard = guard("127.0.0.1", &["Wiki.example"]);
        for host in ["localhost:80", "127.0.0.1:1", "[::1]:2", "wiki.EXAMPLE:443"] {
            assert!(guard.accepts_host(host) && guard.accepts_origin(&format!("https://{host}")), "{host}");
        }
        for host in ["other.example", "localhost.other.example", "other.example@localhost", "192.0.2.1", ""] {
            assert!(!guard.accepts_host(host) && !guard.accepts_origin(&format!("https://{host}")), "{host}");
        }
        assert!(!guard.accepts_origin("null"));
    }

    #[test]
    fn an_open_port_accepts_an_address_as_host_but_not_as_origin() {
        let open = guard("0.0.0.0", &[]);
        assert!(open.accepts_host("192.0.2.1:8888"));
        assert!(!open.accepts_origin("http://192.0.2.1") && !open.accepts_host("other.example"));
        assert!(guard("0.0.0.0", &["*"]).accepts_host("other.example"));
    }
}
