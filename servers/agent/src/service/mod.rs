//! What `mini-a agent onport=N` serves beside `/mcp`. Each route turns a request into a goal or a task.

mod a2a;
mod chat;
mod completion;
mod info;
mod startup;
mod submitting;
pub mod web;
mod worker;

use common::checkup::Finding;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use common::options::{Secret, number, yes};
use common::{Code, Error, Headers, Members, Result, Routes};
use ipnet::IpNet;
use parking_lot::Mutex;
use remote::Peer;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{OnceCell, Semaphore};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub use self::startup::prepare;
use self::web::{body, reply, status_of};
use self::worker::WorkerOptions;
use crate::approval::Signer;
use crate::narration::NarrationOptions;
use crate::roster::Roster;
use crate::shared::{Desk, Store, StoreOptions, Tasks};

const TASKS_AT_ONCE: usize = 256;
const WORKERS_TASKS_AT_ONCE: usize = 4;
const MAX_QUEUED: usize = 1000;
const MAX_CHATS: usize = 1000;

type Table = Vec<(&'static str, MethodRouter<Arc<Service>>)>;

#[derive(Deserialize, JsonSchema)]
pub struct ServiceOptions {
    /// The URL at which others reach this server, for its A2A card and `workerregurl`.
    #[schemars(extend("x-env" = "AURA_SERVER_URL"))]
    serverurl: Option<String>,
    /// More headers that tell callers apart, besides Authorization and those that are forwarded.
    #[serde(default)]
    callerheaders: Vec<String>,
    #[serde(flatten)]
    narration: NarrationOptions,
    /// Seconds that a chat may take, its waits included. 0 is no limit.
    #[serde(default)]
    #[schemars(range(max = 604_800), extend("x-env" = "STREAMING_TIMEOUT_SECS"))]
    chattimeout: u64,
    /// Serve A2A's routes and the card.
    #[serde(default = "yes")]
    #[schemars(extend("x-env" = "AURA_ENABLE_A2A"))]
    servea2a: bool,
    /// The only addresses and networks that are served, such as `10.0.0.0/8`.
    apiallow: Option<Vec<String>>,
    /// Milliseconds that a task may take, unless it asks for another limit.
    #[serde(default = "number::<300_000>")]
    #[schemars(range(min = 1, max = 604_800_000))]
    defaulttimeout: u64,
    /// The most that it can ask for. By default 600,000, or `defaulttimeout` if that is more.
    #[schemars(range(min = 1, max = 604_800_000))]
    maxtimeout: Option<u64>,
    /// Seconds that running chats and tasks get to finish when the server is stopped.
    #[serde(default)]
    #[schemars(range(max = 86_400), extend("x-env" = "SHUTDOWN_TIMEOUT_SECS"))]
    draintimeout: u64,
    /// Seconds for which an ended task is kept: by default 3,600, or 86,400 in Redis. 0 is for ever.
    #[schemars(range(max = 31_536_000), extend("x-env" = "AURA_SESSION_STORE_TASK_TTL_SECS"))]
    taskretention: Option<u64>,
    /// The `workerreg` ports of parents, at which it registers itself as a worker.
    #[serde(default)]
    workerregurl: Vec<Secret>,
    /// Milliseconds between two registrations.
    #[serde(default = "number::<30_000>")]
    #[schemars(range(min = 10))]
    workerreginterval: u64,
    #[schemars(skip)]
    apitoken: Option<Secret>,
    #[serde(flatten)]
    worker: WorkerOptions,
    #[serde(flatten)]
    store: StoreOptions,
}

pub struct Service {
    pub roster: Roster,
    /// The folder of callers' plan logs.
    pub logs: PathBuf,
    options: ServiceOptions,
    tasks: Arc<Tasks>,
    at_once: usize,
    chats: Arc<Semaphore>,
    caller_headers: Vec<String>,
    allowed: Option<Vec<IpNet>>,
    /// It ends the chats.
    stop: CancellationToken,
    leave: CancellationToken,
    drained: OnceCell<()>,
    registrations: Mutex<Vec<JoinHandle<()>>>,
}

impl Service {
    pub fn new(roster: Roster, options: ServiceOptions, logs: PathBuf) -> Result<Arc<Service>> {
        let network = |text: &String| {
            let read = text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from));
            read.ok_or_else(|| {
                Error::option("`apiallow` lists addresses and networks, such as 127.0.0.1,10.0.0.0/8.")
            })
        };
        if options
            .serverurl
            .iter()
            .map(String::as_str)
            .chain(options.workerregurl.iter().map(Secret::expose))
            .any(|url| Peer::at(url).is_none())
        {
            return Err(Error::option("`serverurl` and `workerregurl` must start with http:// or https://."));
        }
        options.worker.check(!options.workerregurl.is_empty())?;
        let forwarded = roster
            .agents
            .iter()
            .flat_map(|agent| agent.toolbox.forwarded_headers())
            .chain(&options.callerheaders);
        let names: std::collections::BTreeSet<_> =
            forwarded.map(|name| name.to_lowercase()).chain(["authorization".to_owned()]).collect();
        let mut waits = roster.agents.iter().filter_map(|agent| agent.toolbox.approvals().patience());
        if waits.any(|wait| wait > Duration::from_millis(options.defaulttimeout)) {
            tracing::warn!("A task ends at `defaulttimeout`, before an approval would time out.");
        }
        let store = Store::new(&options.store)?;
        let retention = Duration::from_secs(options.taskretention.unwrap_or(if store.is_shared() {
            86_400
        } else {
            3600
        }));
        let at_once = match options.worker.workermode {
            true => roster.agents[0].options.crew.maxconcurrent.unwrap_or(WORKERS_TASKS_AT_ONCE),
            false => TASKS_AT_ONCE,
        };
        Ok(Arc::new(Service {
            tasks: Tasks::new(store, at_once, MAX_QUEUED, Some(retention).filter(|time| !time.is_zero())),
            allowed: options.apiallow.as_ref().map(|all| all.iter().map(network).collect()).transpose()?,
            chats: Semaphore::new(MAX_CHATS).into(),
            caller_headers: names.into_iter().collect(),
            stop: CancellationToken::new(),
            leave: CancellationToken::new(),
            drained: OnceCell::new(),
            registrations: Mutex::default(),
            at_once,
            roster,
            logs,
            options,
        }))
    }

    pub async fn routes(self: Arc<Self>, address: SocketAddr) -> Result<Routes> {
        self.tasks.store.open().await?;
        self.register(address)?;
        let mut open: Table = vec![("/health", get(info::health))];
        let mut guarded: Table = vec![
            ("/aura/info", get(info::info)),
            ("/v1/models", get(chat::models)),
            ("/v1/models/{*id}", get(chat::model)),
            ("/v1/chat/completions", post(chat::complete)),
            ("/v1/approvals/{id}", post(decide)),
        ];
        if self.options.servea2a {
            open.push((::a2a::CARD_PATH, get(a2a::card)));
            guarded.extend(a2a::routes());
        }
        if self.options.worker.workermode {
            open.extend(worker::open_routes());
            guarded.extend(worker::routes());
        }
        let stated = |table: Table| {
            table.into_iter().map(|(path, route)| (path, route.with_state(self.clone()))).collect()
        };
        let mut routes = Routes {
            open: stated(open),
            guarded: stated(guarded),
            admits: None,
            drain: Some(Box::pin({
                let own = self.clone();
                async move { own.drain().await }
            })),
        };
        if let Some(allowed) = self.allowed.clone() {
            routes.admits = Some(Arc::new(move |peer| allowed.iter().any(|network| network.contains(&peer))));
        }
        Ok(routes)
    }

    fn register(&self, address: SocketAddr) -> Result<()> {
        let (options, token) = (&self.options, self.roster.agents[0].options.crew.workerregtoken.as_ref());
        for parent in options.workerregurl.iter().filter_map(|url| Peer::at(url.expose())) {
            let own = options
                .serverurl
                .clone()
                .or_else(|| (!address.ip().is_unspecified()).then(|| format!("http://{address}")));
            let own = own.ok_or_else(|| {
                Error::option(
                    "`workerregurl` needs `serverurl`, since `host` is no address to give a parent.",
                )
            })?;
            let (parent, interval) = (
                parent.with_token(token.map(Secret::expose)),
                Duration::from_millis(options.workerreginterval),
            );
            self.registrations.lock().push(tokio::spawn(crate::crew::register(
                parent,
                own,
                interval,
                self.leave.clone(),
            )));
        }
        Ok(())
    }

    pub async fn examine(&self) -> Option<Finding> {
        let store = Some(&self.tasks.store).filter(|store| store.is_shared())?;
        Some(Finding::of(
            "sessionstore",
            store.beat().await.map(|()| "It answers.".to_owned()),
            "Check `sessionstoreurl`.",
        ))
    }

    /// A chat that is cut off is told so, or its client would send it again.
    async fn drain(&self) {
        let drain = || async {
            self.leave.cancel();
            let idle =
                async { tokio::join!(self.chats.acquire_many(MAX_CHATS as u32), self.tasks.until_idle()) };
            drop(tokio::time::timeout(Duration::from_secs(self.options.draintimeout), idle).await);
            self.stop.cancel();
            self.tasks.close().await;
        };
        self.drained.get_or_init(drain).await;
    }

    pub fn is_ready(&self) -> bool {
        self.tasks.store.is_up()
    }

    pub async fn close(&self) {
        self.drain().await;
        let leaving = std::mem::take(&mut *self.registrations.lock());
        futures_util::future::join_all(leaving).await;
        tokio::join!(self.roster.close(), crate::traces::flush());
    }

    /// Requests with the same credentials are one caller's.
    fn caller(&self, headers: &Headers) -> String {
        let given = self.caller_headers.iter().filter_map(|name| Some([name.as_str(), headers.get(name)?]));
        crate::digest(given.flatten())
    }

    fn labels(&self, headers: &Headers) -> Members {
        let forwarded = || self.roster.agents.iter().flat_map(|agent| agent.toolbox.forwarded_headers());
        let is_open = |name: &&String| {
            !common::child::is_secret(&name.replace('-', "_").to_uppercase())
                && !name.eq_ignore_ascii_case("authorization")
                && !forwarded().any(|own| own.eq_ignore_ascii_case(name))
        };
        self.options
            .callerheaders
            .iter()
            .filter(is_open)
            .filter_map(|name| Some((name.clone(), headers.get(name)?.into())))
            .collect()
    }

    fn url(&self, headers: &HeaderMap) -> String {
        let asked = || format!("http://{}", web::headers(headers).get("host").unwrap_or("localhost"));
        self.options.serverurl.as_ref().map_or_else(asked, |url| url.trim_end_matches('/').to_owned())
    }

    /// All agents of a process have the same secret.
    fn signer(&self) -> Option<&Signer> {
        self.roster.agents[0].toolbox.approvals().signer.as_ref()
    }

    fn max_timeout(&self) -> u64 {
        self.options.maxtimeout.unwrap_or(self.options.defaulttimeout.max(600_000))
    }
}

/// AURA's CLI gives up its run at any status but 204 and 404.
async fn decide(
    State(service): State<Arc<Service>>,
    Path(id): Path<String>,
    headers: HeaderMap,
    sent: Bytes,
) -> Response {
    if let Some(Err(error)) = service.signer().map(|signer| signer.verify_decision(&id, &headers, &sent)) {
        // The reason goes to the log alone, as it would help someone who is guessing.
        tracing::warn!("A decision is refused. {error}");
        return reply(StatusCode::UNAUTHORIZED, &json!({"error": "A decision needs a valid signature."}));
    }
    let decided = async {
        let decision = body(&sent)?;
        let digits = id.replace('-', "");
        if digits.len() != 32 || !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return Err(Error::argument("A `decision_id` is a UUID."));
        }
        Desk::decide(&service.tasks.store, &service.caller(&web::headers(&headers)), &id, &decision).await
    };
    match decided.await {
        Ok(()) => StatusCode::NO_CONTENT.into_response(),
        Err(error) => {
            let status = if error.code == Code::CONFLICT { StatusCode::NOT_FOUND } else { status_of(&error) };
            reply(status, &json!({"error": error.message}))
        }
    }
}
