//! The routes. As in the original, a failure is `{error}` with the status 200.

mod original;
mod page;
mod servers;

use std::sync::Arc;

use axum::Router;
use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use common::json::parse_keeping_digits;
use common::{Code, Error, Result};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::app::App;
use crate::assets;
use crate::guard::{self, Guard};

/// Ten images in Base64, and the longest texts.
const MAX_BODY_BYTES: usize = 80 << 20;
const BODY_TIME: std::time::Duration = std::time::Duration::from_secs(300);

/// A request whose body is JSON.
pub struct Sent<T> {
    pub app: Arc<App>,
    pub headers: HeaderMap,
    pub body: T,
}

pub fn reply(body: &Value) -> Response {
    ([(CONTENT_TYPE, "application/json")], common::json::to_text(body)).into_response()
}

fn failure(error: Error) -> Response {
    let mut body = json!({"error": error.message, "code": error.code.0});
    if error.code == Code::BUSY {
        body["busy"] = true.into();
    }
    reply(&body)
}

async fn body(request: Request, limit: usize) -> Result<Vec<u8>> {
    let too_large =
        || Error::new(Code::TOO_LARGE, format!("That is over {} MiB, or was cut short.", limit >> 20));
    if axum::body::HttpBody::size_hint(request.body()).lower() > limit as u64 {
        return Err(too_large());
    }
    let read = tokio::time::timeout(BODY_TIME, to_bytes(request.into_body(), limit)).await;
    read.map_err(|_| Error::new(Code::TIMEOUT, "The body came too slowly."))?
        .map(Into::into)
        .map_err(|_| too_large())
}

async fn sent<T: DeserializeOwned>(app: Arc<App>, request: Request) -> Result<Sent<T>> {
    let (headers, bytes) = (request.headers().clone(), body(request, MAX_BODY_BYTES).await?);
    let text = str::from_utf8(&bytes).map_err(|_| Error::argument("The body is not UTF-8."))?;
    let body =
        parse_keeping_digits(if text.is_empty() { "{}" } else { text }).and_then(serde_json::from_value);
    let bad = |error: serde_json::Error| {
        Error::argument(format!(
            "The body is not as expected: {}.",
            common::text::clip(&error.to_string(), 300)
        ))
    };
    Ok(Sent { app, headers, body: body.map_err(bad)? })
}

fn json_route<T, F>(handle: fn(Sent<T>) -> F) -> MethodRouter<Arc<App>>
where
    T: DeserializeOwned + Send + 'static,
    F: Future<Output = Result<Value>> + Send + 'static,
{
    post(move |State(app), request| async move {
        let outcome = async { Box::pin(handle(sent(app, request).await?)).await };
        outcome.await.map_or_else(failure, |own| reply(&own))
    })
}

pub fn all(app: Arc<App>, guard: Guard) -> Router {
    let guard = Arc::new(guard);
    Router::new()
        .route("/info", get(original::info))
        .route("/stream", get(async |State(app), uri| original::stream(app, uri).await.map_err(failure)))
        .route("/prompt", json_route(original::prompt))
        .route("/result", json_route(original::result))
        .route("/load-history", json_route(original::load_history))
        .route("/clear", json_route(original::clear))
        .route("/md2html", json_route(original::md2html))
        .route("/ping", json_route(original::ping))
        .route("/api/conversations", json_route(page::conversations))
        .route("/api/chat", json_route(page::chat))
        .route("/api/suggestions", json_route(page::suggestions))
        .route("/api/questions", json_route(page::questions))
        .route("/api/answer", json_route(page::answer))
        .route(
            "/api/attach",
            post(async |State(app), request| page::attach(app, request).await.map_err(failure)),
        )
        .route("/api/servers", json_route(servers::list))
        .route("/api/server", json_route(servers::describe))
        .route("/api/connect", json_route(servers::connect))
        .route("/api/call", json_route(servers::call))
        .route("/api/wiki-page", json_route(servers::wiki_page))
        .route("/api/atlas", json_route(servers::prepare_atlas))
        .route(
            "/api/memory-pack",
            post(async |State(app), request| servers::memory_pack(app, request).await.map_err(failure)),
        )
        .route_layer(from_fn_with_state(guard.clone(), guard::check_caller))
        .route("/atlas/{ticket}", get(servers::atlas))
        .route("/healthz", get(async || reply(&json!({"status": "ok"}))))
        .fallback(get(assets::serve))
        .layer(from_fn_with_state(guard, guard::check_host))
        .with_state(app)
}
