//! A2A as a server. JSON-RPC and HTTP+JSON of 1.0, and JSON-RPC of 0.3, are three ways to call the same methods.

mod listing;
mod methods;
mod shape;
mod v0_3;

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::Response;
use axum::routing::{any, get, post};
use common::text::quoted;
use common::{Code, Error, Headers, Members, Result};
use futures_util::StreamExt;
use serde_json::{Value, json};

pub use self::methods::Sending;
use self::methods::{
    Answer, NO_METHOD, NO_PUSH, NOT_CANCELABLE, UNSUPPORTED, WRONG_CONTENT, WRONG_VERSION, call,
};
pub use self::shape::shown;
use super::web::{self, body, event, reply, status_of, streamed};
use super::{Service, Table};

const REST_PATH: &str = "/a2a/v1";
const RPC_PATH: &str = "/a2a/v1/rpc";
/// A client of 0.3 is often given only the server's address, and posts to that.
const V0_3_PATH: &str = "/";
const VERSION_PARAMETER: &str = "a2a-version";

pub fn routes() -> Table {
    let posted = |method: &'static str| {
        post(move |State(service): State<Arc<Service>>, headers: HeaderMap, uri: Uri, sent: Bytes| {
            rest(service, headers, uri, method, body(&sent))
        })
    };
    let queried = |method: &'static str| {
        get(move |State(service): State<Arc<Service>>, headers: HeaderMap, uri: Uri| {
            let params = asked(&uri);
            rest(service, headers, uri, method, Ok(params))
        })
    };
    let json_rpc = |version: &'static str| {
        post(move |State(service): State<Arc<Service>>, headers: HeaderMap, uri: Uri, sent: Bytes| {
            rpc(service, headers, uri, version, sent)
        })
    };
    vec![
        (V0_3_PATH, json_rpc(v0_3::VERSION)),
        (RPC_PATH, json_rpc(a2a::VERSION)),
        ("/a2a/v1/message:send", posted("SendMessage")),
        ("/a2a/v1/message:stream", posted("SendStreamingMessage")),
        ("/a2a/v1/tasks", queried("ListTasks")),
        ("/a2a/v1/tasks/{*id}", any(one_task)),
        ("/a2a/v1/extendedAgentCard", queried("GetExtendedAgentCard")),
    ]
}

/// One card has the members of both versions, and each client passes over those of the other.
pub async fn card(State(service): State<Arc<Service>>, headers: HeaderMap) -> Response {
    let ((name, description), url) = (service.about(), service.url(&headers));
    let interface = |path, binding, version| json!({"url": format!("{url}{path}"), "protocolBinding": binding, "protocolVersion": version});
    let mut card = json!({
        "name": name,
        "description": description,
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": [
            interface(RPC_PATH, "JSONRPC", a2a::VERSION),
            interface(REST_PATH, "HTTP+JSON", a2a::VERSION),
            interface(V0_3_PATH, "JSONRPC", v0_3::VERSION),
        ],
        "url": format!("{url}{V0_3_PATH}"),
        "preferredTransport": "JSONRPC",
        "protocolVersion": "0.3.0",
        "capabilities": {"streaming": true, "pushNotifications": false},
        "defaultInputModes": ["text/plain", "application/json"],
        "defaultOutputModes": ["text/plain"],
        "skills": service.skills(),
    });
    if service.options.apitoken.is_some() {
        card["securitySchemes"] = json!({"bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}, "type": "http", "scheme": "Bearer"}});
        card["security"] = json!([{"bearer": []}]);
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
    let params = asked(&uri).into_iter().chain([("id".to_owned(), id.into())]).collect();
    rest(service, headers, uri, method, Ok(params)).await
}

/// A request that names no version gets the one of its path. A patch number does not count.
fn check_version(headers: &Headers, uri: &Uri, served: &str) -> Result<()> {
    let query = web::query(uri);
    let in_query = query.iter().find(|(key, _)| key.eq_ignore_ascii_case(VERSION_PARAMETER));
    let given = headers.get(VERSION_PARAMETER).into_iter().chain(in_query.map(|(_, value)| value.as_str()));
    match given.map(str::trim).find(|version| !version.is_empty()) {
        Some(version) if !version.split('.').take(2).eq(served.split('.')) => {
            let message = format!(
                "A2A {} is not served at this path. This agent serves {} at {RPC_PATH} and {REST_PATH}, and {} at {V0_3_PATH}.",
                quoted(version),
                a2a::VERSION,
                v0_3::VERSION
            );
            Err(Error::new(WRONG_VERSION, message))
        }
        _ => Ok(()),
    }
}

/// An error in the terms of each binding.
struct Described {
    rpc_code: i64,
    http_status: StatusCode,
    /// The name of its `google.rpc.Code`.
    status: &'static str,
    details: Value,
}

fn described(error: &Error) -> Described {
    const PRECONDITION: (StatusCode, &str) = (StatusCode::BAD_REQUEST, "FAILED_PRECONDITION");
    const ARGUMENT: (StatusCode, &str) = (StatusCode::BAD_REQUEST, "INVALID_ARGUMENT");
    const NOT_FOUND: (StatusCode, &str) = (StatusCode::NOT_FOUND, "NOT_FOUND");
    let (rpc_code, (http_status, status), reason) = match error.code {
        Code::NOT_FOUND => (-32001, NOT_FOUND, "TASK_NOT_FOUND"),
        NOT_CANCELABLE => (-32002, PRECONDITION, "TASK_NOT_CANCELABLE"),
        NO_PUSH => (-32003, PRECONDITION, "PUSH_NOTIFICATION_NOT_SUPPORTED"),
        UNSUPPORTED => (-32004, PRECONDITION, "UNSUPPORTED_OPERATION"),
        WRONG_CONTENT => (-32005, ARGUMENT, "CONTENT_TYPE_NOT_SUPPORTED"),
        WRONG_VERSION => (-32009, PRECONDITION, "VERSION_NOT_SUPPORTED"),
        NO_METHOD => (-32601, NOT_FOUND, "METHOD_NOT_FOUND"),
        // Unlike an internal error, it tells the caller that nothing was begun.
        Code::BUSY => (-32000, (StatusCode::TOO_MANY_REQUESTS, "RESOURCE_EXHAUSTED"), "BUSY"),
        _ if status_of(error).is_client_error() => (-32602, ARGUMENT, "INVALID_PARAMS"),
        Code::UNAVAILABLE => (-32603, (status_of(error), "UNAVAILABLE"), "INTERNAL_ERROR"),
        Code::TIMEOUT => (-32603, (status_of(error), "DEADLINE_EXCEEDED"), "INTERNAL_ERROR"),
        _ => (-32603, (status_of(error), "INTERNAL"), "INTERNAL_ERROR"),
    };
    let details = json!([{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason, "domain": "a2a-protocol.org"}]);
    Described { rpc_code, http_status, status, details }
}

async fn rest(
    service: Arc<Service>,
    headers: HeaderMap,
    uri: Uri,
    method: &'static str,
    params: Result<Members>,
) -> Response {
    let failure = |error: &Error| {
        let Described { http_status, status, details, .. } = described(error);
        json!({"error": {"code": http_status.as_u16(), "status": status, "message": error.message, "details": details}})
    };
    let headers = web::headers(&headers);
    let answer = async {
        check_version(&headers, &uri, a2a::VERSION)?;
        call(&service, &headers, method, params?).await
    };
    match answer.await {
        Ok(Answer::One(result)) => reply(StatusCode::OK, &result),
        Ok(Answer::Many(results)) => streamed(results.map(move |result| match result {
            Ok(result) => event(&result),
            Err(error) => event(&failure(&error)).event("error"),
        })),
        Err(error) => reply(described(&error).http_status, &failure(&error)),
    }
}

async fn rpc(
    service: Arc<Service>,
    headers: HeaderMap,
    uri: Uri,
    version: &'static str,
    sent: Bytes,
) -> Response {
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
            let Described { rpc_code, details, .. } = described(&error);
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": rpc_code, "message": error.message, "data": details}})
        }
    };
    let headers = web::headers(&headers);
    let answer = async {
        check_version(&headers, &uri, version)?;
        match version {
            v0_3::VERSION => v0_3::call(&service, &headers, &method, params).await,
            _ => call(&service, &headers, &method, params).await,
        }
    };
    match answer.await {
        Ok(Answer::Many(results)) => streamed(results.map(move |result| event(&wrapped(result)))),
        Ok(Answer::One(result)) => reply(StatusCode::OK, &wrapped(Ok(result))),
        Err(error) => reply(StatusCode::OK, &wrapped(Err(error))),
    }
}
