//! A2A 1.0 as a server. JSON-RPC and HTTP+JSON are two ways to call the same methods.

mod methods;
mod shape;

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::Response;
use axum::routing::{any, get, post};
use common::{Code, Error, Members, Result};
use futures_util::StreamExt;
use serde_json::{Value, json};

pub use self::methods::Sending;
use self::methods::{Answer, NO_METHOD, NO_PUSH, NOT_CANCELABLE, UNSUPPORTED, WRONG_CONTENT, call};
pub use self::shape::shown;
use super::web::{self, body, event, reply, status_of, streamed};
use super::{Service, Table};

pub fn routes() -> Table {
    let posted = |method: &'static str| {
        post(move |State(service): State<Arc<Service>>, headers: HeaderMap, sent: Bytes| {
            rest(service, headers, method, body(&sent))
        })
    };
    let list = |State(service): State<Arc<Service>>, headers: HeaderMap, uri: Uri| {
        rest(service, headers, "ListTasks", Ok(asked(&uri)))
    };
    vec![
        ("/a2a/v1/rpc", post(rpc)),
        ("/a2a/v1/message:send", posted("SendMessage")),
        ("/a2a/v1/message:stream", posted("SendStreamingMessage")),
        ("/a2a/v1/tasks", get(list)),
        ("/a2a/v1/tasks/{*id}", any(one_task)),
    ]
}

pub async fn card(State(service): State<Arc<Service>>, headers: HeaderMap) -> Response {
    let ((name, description), url) = (service.about(), service.url(&headers));
    let interface = |path, binding| json!({"url": format!("{url}{path}"), "protocolBinding": binding, "protocolVersion": a2a::VERSION});
    let mut card = json!({
        "name": name,
        "description": description,
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": [interface("/a2a/v1/rpc", "JSONRPC"), interface("/a2a/v1", "HTTP+JSON")],
        "capabilities": {"streaming": true, "pushNotifications": false},
        "defaultInputModes": ["text/plain", "application/json"],
        "defaultOutputModes": ["text/plain"],
        "skills": service.skills(),
    });
    if service.options.apitoken.is_some() {
        card["securitySchemes"] = json!({"bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}});
        card["securityRequirements"] = json!([{"schemes": {"bearer": {}}}]);
    }
    reply(StatusCode::OK, &card)
}

fn asked(uri: &Uri) -> Members {
    web::query(uri).into_iter().map(|(key, value)| (key, value.into())).collect()
}

async fn one_task(
    State(service): State<Arc<Service>>,
    Path(path): Path<String>,
    verb: Method,
    headers: HeaderMap,
    uri: Uri,
) -> Response {
    let (id, method) = match (path.split_once(':'), verb) {
        _ if path.contains("/pushNotificationConfigs") => ("", "GetTaskPushNotificationConfig"),
        (Some((id, "cancel")), Method::POST) => (id, "CancelTask"),
        (Some((id, "subscribe")), Method::GET | Method::POST) => (id, "SubscribeToTask"),
        (None, Method::GET) => (path.as_str(), "GetTask"),
        _ => ("", ""),
    };
    rest(
        service,
        headers,
        method,
        Ok(asked(&uri).into_iter().chain([("id".to_owned(), id.into())]).collect()),
    )
    .await
}

/// Its code in JSON-RPC, its status over HTTP, and its details.
fn described(error: &Error) -> (i64, StatusCode, Value) {
    let (code, status, reason) = match error.code {
        Code::NOT_FOUND => (-32001, StatusCode::NOT_FOUND, "TASK_NOT_FOUND"),
        NOT_CANCELABLE => (-32002, StatusCode::BAD_REQUEST, "TASK_NOT_CANCELABLE"),
        NO_PUSH => (-32003, StatusCode::BAD_REQUEST, "PUSH_NOTIFICATION_NOT_SUPPORTED"),
        UNSUPPORTED => (-32004, StatusCode::BAD_REQUEST, "UNSUPPORTED_OPERATION"),
        WRONG_CONTENT => (-32005, StatusCode::BAD_REQUEST, "CONTENT_TYPE_NOT_SUPPORTED"),
        NO_METHOD => (-32601, StatusCode::NOT_FOUND, "METHOD_NOT_FOUND"),
        // Unlike an internal error, it tells the caller that nothing was begun.
        Code::BUSY => (-32000, StatusCode::TOO_MANY_REQUESTS, "BUSY"),
        _ if status_of(error).is_client_error() => (-32602, StatusCode::BAD_REQUEST, "INVALID_PARAMS"),
        _ => (-32603, status_of(error), "INTERNAL_ERROR"),
    };
    (
        code,
        status,
        json!([{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason, "domain": "a2a-protocol.org"}]),
    )
}

async fn rest(
    service: Arc<Service>,
    headers: HeaderMap,
    method: &'static str,
    params: Result<Members>,
) -> Response {
    let failure = |error: &Error| {
        let (_, status, details) = described(error);
        json!({"error": {"code": status.as_u16(), "message": error.message, "details": details}})
    };
    match async { call(&service, &web::headers(&headers), method, params?).await }.await {
        Ok(Answer::One(result)) => reply(StatusCode::OK, &result),
        Ok(Answer::Many(results)) => streamed(results.map(move |result| match result {
            Ok(result) => event(&result),
            Err(error) => event(&failure(&error)).event("error"),
        })),
        Err(error) => reply(described(&error).1, &failure(&error)),
    }
}

async fn rpc(State(service): State<Arc<Service>>, headers: HeaderMap, sent: Bytes) -> Response {
    let refusal = |code, message| {
        reply(
            StatusCode::OK,
            &json!({"jsonrpc": "2.0", "id": null, "error": {"code": code, "message": message}}),
        )
    };
    let Ok(mut request) = serde_json::from_slice::<Value>(&sent) else {
        return refusal(-32700, "The body is no JSON.");
    };
    let Some(method) = request["method"].as_str().map(str::to_owned) else {
        return refusal(-32600, "It has no `method`.");
    };
    let (id, params) =
        (request["id"].take(), request["params"].as_object_mut().map(std::mem::take).unwrap_or_default());
    let wrapped = move |outcome: Result<Value>| match outcome {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(error) => {
            let (code, _, details) = described(&error);
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": error.message, "data": details}})
        }
    };
    match call(&service, &web::headers(&headers), &method, params).await {
        Ok(Answer::Many(results)) => streamed(results.map(move |result| event(&wrapped(result)))),
        Ok(Answer::One(result)) => reply(StatusCode::OK, &wrapped(Ok(result))),
        Err(error) => reply(StatusCode::OK, &wrapped(Err(error))),
    }
}
