//! `mcpprogcall`: the tools over plain HTTP, for scripts.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, RawQuery, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use common::connect::{Definition, Launch, Target};
use common::options::Secret;
use common::text::{prefix_chars, quoted};
use common::{Call, Code, Error, Members, Result, blocking, random, slon, token};
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::catalog::Patterns;
use crate::dispatch::ListedTool;
use crate::flat::Flat;
use crate::hub::{Called, Found, Hub, is_error};
use crate::options::BridgeOptions;
use crate::results::{self, Stored};

const MAX_BODY_BYTES: usize = 16 << 20;
const MAX_QUERY_CHARS: usize = 1000;
const PREVIEW_CHARS: usize = 300;

/// A port that is bound before the servers start, since the shell's commands are told of it.
pub struct Door {
    listener: std::net::TcpListener,
    token: Secret,
    note: Option<NamedTempFile>,
}

/// It holds the file that tells scripts a random token.
pub struct Bridge(Mutex<Option<NamedTempFile>>);

impl Bridge {
    pub fn close(&self) {
        self.0.lock().take();
    }
}

impl Door {
    pub fn open(options: &BridgeOptions, definitions: &mut [Definition]) -> Result<Option<Door>> {
        if !options.mcpprogcall {
            if options.mcpprogcallport != 0 || options.mcpprogcalltools.is_some() {
                tracing::warn!("The `mcpprogcall...` options have no effect without `mcpprogcall=true`.");
            }
            return Ok(None);
        }
        let failed = |error: std::io::Error| {
            Error::new(Code::UNAVAILABLE, format!("`mcpprogcall` cannot start: {error}."))
        };
        let listener = std::net::TcpListener::bind(("127.0.0.1", options.mcpprogcallport)).map_err(failed)?;
        listener.set_nonblocking(true).map_err(failed)?;
        let port = listener.local_addr().map_err(failed)?.port().to_string();
        let token = options
            .mcpprogcalltoken
            .as_ref()
            .map_or_else(random::handle, |token| Ok(token.expose().to_owned()))?;
        let variables = [("MINI_A_PTC_PORT", &port), ("MINI_A_PTC_TOKEN", &token)];
        definitions.iter_mut().try_for_each(|definition| tell_shell(definition, &variables))?;

        let mut note = None;
        if options.mcpprogcalltoken.is_none() {
            let file = note.insert(NamedTempFile::with_prefix("mini-a-bridge-").map_err(failed)?);
            variables
                .iter()
                .try_for_each(|(name, value)| writeln!(file, "export {name}={value}"))
                .map_err(failed)?;
        }
        let hint = note.as_ref().map(|file| format!("; its token is in {}", file.path().display()));
        tracing::info!("the bridge for scripts is on http://127.0.0.1:{port}{}", hint.unwrap_or_default());
        Ok(Some(Door { listener, token: token.into(), note }))
    }

    pub fn serve(self, hub: Arc<Hub>, options: &BridgeOptions) -> Result<Bridge> {
        let scripts = Arc::new(Scripts {
            flat: Flat::for_scripts(hub.clone()),
            only: options
                .mcpprogcalltools
                .as_ref()
                .map(|only| Patterns::new("mcpprogcalltools", only))
                .transpose()?,
            max_bytes: options.mcpprogcallmaxbytes as usize,
            lifetime: Duration::from_secs(options.mcpprogcallresultttl),
            max_batch: options.mcpprogcallbatchmax as usize,
            token: self.token,
            hub,
        });
        let routes = Router::new()
            .route("/list-tools", get(list_tools))
            .route("/search-tools", get(search_tools))
            .route("/call-tool", post(call_tool))
            .route("/call-tools-batch", post(call_batch))
            .route("/result/{id}", get(result))
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .layer(from_fn_with_state(scripts.clone(), check_token))
            .with_state(scripts);
        let listener = tokio::net::TcpListener::from_std(self.listener).map_err(Error::internal)?;
        tokio::spawn(common::serve_routes(listener, routes, std::future::pending()));
        Ok(Bridge(Mutex::new(self.note)))
    }
}

/// Adds `variables` to the `env` option of this program's shell server. No other server learns them.
fn tell_shell(definition: &mut Definition, variables: &[(&str, &String)]) -> Result<()> {
    let Target::Process { launch: Launch::BuiltIn("shell", words), env, .. } = &mut definition.target else {
        return Ok(());
    };
    let given = words
        .extract_if(.., |word| word.to_lowercase().starts_with("env="))
        .last()
        .map(|word| word[4..].to_owned());
    let mut all = match given.or_else(|| env.get("MINI_A_ENV").cloned()).filter(|text| !text.is_empty()) {
        Some(text) => slon::parse(&text)
            .ok()
            .filter(Value::is_object)
            .ok_or_else(|| Error::option("The shell's `env` must be a map."))?,
        None => json!({}),
    };
    variables.iter().for_each(|(name, value)| all[name] = value.as_str().into());
    env.insert("MINI_A_ENV".into(), all.to_string());
    Ok(())
}

struct Scripts {
    hub: Arc<Hub>,
    flat: Flat,
    only: Option<Patterns>,
    token: Secret,
    max_bytes: usize,
    lifetime: Duration,
    max_batch: usize,
}

type Shared = State<Arc<Scripts>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Order {
    id: Option<Value>,
    name: String,
    #[serde(default, alias = "arguments")]
    params: Option<Members>,
}

#[derive(Deserialize)]
struct Batch {
    calls: Vec<Order>,
}

/// It has no client, so whatever needs a person's approval is denied.
fn new_call() -> Call {
    Call::default().owned_by("bridge")
}

fn reply(outcome: Result<String>) -> Response {
    let status = match outcome.as_ref().map_err(|error| error.code) {
        Ok(_) => StatusCode::OK,
        Err(Code::FORBIDDEN) => StatusCode::FORBIDDEN,
        Err(Code::NOT_FOUND) => StatusCode::NOT_FOUND,
        Err(Code::INVALID_ARGUMENT | Code::AMBIGUOUS) => StatusCode::BAD_REQUEST,
        Err(_) => StatusCode::BAD_GATEWAY,
    };
    let body = outcome.unwrap_or_else(|error| error.to_json().to_string());
    (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
}

async fn check_token(State(scripts): Shared, request: Request, next: Next) -> Response {
    if !token::is_presented(&scripts.token, request.headers()) {
        return reply(Err(Error::new(
            Code::FORBIDDEN,
            "Send the bridge's token as X-Mini-A-Token, or as a bearer token.",
        )));
    }
    next.run(request).await
}

fn parameter(query: &RawQuery, name: &str) -> Option<String> {
    url::form_urlencoded::parse(query.0.as_ref()?.as_bytes())
        .find(|(key, _)| key == name)
        .map(|(_, value)| value.into_owned())
}

fn parsed<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    common::json::parse_keeping_digits(&String::from_utf8_lossy(body))
        .and_then(serde_json::from_value)
        .map_err(|error| Error::argument(format!("The body is not the JSON that this route takes: {error}.")))
}

impl Scripts {
    fn allows(&self, found: &Found) -> bool {
        self.only.as_ref().is_none_or(|only| only.grant(found.upstream.rule_ids(), &found.tool.name))
    }

    fn listing(&self, tools: impl IntoIterator<Item = Found>, query: &RawQuery) -> String {
        let has_schema = parameter(query, "schema").is_some_and(|flag| flag != "0" && flag != "false");
        let names = self.flat.names();
        let names: std::collections::HashMap<_, _> =
            names.iter().map(|(name, found)| (Arc::as_ptr(&found.tool), name)).collect();
        let listed = tools.into_iter().filter(|found| self.allows(found)).filter_map(|found| {
            let mut tool = ListedTool::of(&found.tool, has_schema, true);
            tool.name.clone_from(names.get(&Arc::as_ptr(&found.tool))?);
            Some(tool)
        });
        json!({"tools": listed.collect::<Vec<_>>()}).to_string()
    }

    async fn run(&self, name: &str, params: Option<Members>) -> Result<Value> {
        let call = new_call();
        let found = self.flat.find(name, &call).await?;
        if !self.allows(&found) {
            return Err(Error::new(
                Code::FORBIDDEN,
                format!("`mcpprogcalltools` does not allow {}.", quoted(name)),
            ));
        }
        let Called { result, repairs, .. } =
            self.hub.call(&found, params.unwrap_or_default(), Members::new(), &call).await?;
        let mut outcome = json!({"ok": !is_error(&result)});
        if !repairs.is_empty() {
            outcome["repairs"] = repairs.into();
        }
        if is_error(&result) {
            outcome["error"] = "tool-error".into();
            outcome["message"] =
                prefix_chars(results::texts(&result).next().unwrap_or_default(), PREVIEW_CHARS).into();
        }
        if common::paging::json_size(&result) <= self.max_bytes {
            outcome["result"] = result.into();
            return Ok(outcome);
        }
        outcome["preview"] =
            prefix_chars(results::texts(&result).next().unwrap_or_default(), PREVIEW_CHARS).into();
        let whole = Value::from_iter([("ok", outcome["ok"].clone()), ("result", result.into())]);
        let stored = blocking(move || Stored::of_json(whole.to_string())).await?;
        (outcome["truncated"], outcome["byteSize"]) = (true.into(), stored.bytes.into());
        outcome["resultId"] = self.hub.results.keep(stored, self.lifetime, &call)?.into();
        Ok(outcome)
    }
}

async fn list_tools(State(scripts): Shared, query: RawQuery) -> Response {
    scripts.hub.gather(&scripts.hub.upstreams, false).await;
    reply(Ok(scripts.listing(Hub::tools(&scripts.hub.upstreams), &query)))
}

async fn search_tools(State(scripts): Shared, query: RawQuery) -> Response {
    let Some(words) = parameter(&query, "q") else {
        return reply(Err(Error::argument("Give the words as `?q=`.")));
    };
    let hits = scripts.hub.ranked(None, prefix_chars(&words, MAX_QUERY_CHARS), false).await;
    reply(hits.map(|hits| scripts.listing(hits.into_iter().map(|hit| hit.found), &query)))
}

async fn call_tool(State(scripts): Shared, body: Bytes) -> Response {
    let run = async {
        let Order { name, params, .. } = parsed(&body)?;
        Ok(scripts.run(&name, params).await?.to_string())
    };
    reply(run.await)
}

async fn call_batch(State(scripts): Shared, body: Bytes) -> Response {
    let run = async {
        let Batch { calls } = parsed(&body)?;
        if calls.len() > scripts.max_batch {
            return Err(Error::argument(format!(
                "A batch has at most {} calls. None was made.",
                scripts.max_batch
            )));
        }
        let one = async |at: usize, Order { id, name, params }| {
            let mut outcome = scripts.run(&name, params).await.unwrap_or_else(|error| error.to_json());
            outcome["id"] = id.unwrap_or_else(|| at.into());
            outcome
        };
        let all: Vec<_> = calls.into_iter().enumerate().map(|(at, order)| one(at, order)).collect();
        Ok(json!({"results": join_all(all).await}).to_string())
    };
    reply(run.await)
}

async fn result(State(scripts): Shared, Path(id): Path<String>) -> Response {
    let stored = scripts.hub.results.get(&id, &new_call());
    reply(blocking(move || stored?.text()).await)
}
