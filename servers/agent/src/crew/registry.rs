//! `workerreg`: workers tell a parent where they are, again and again.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{HOST, ORIGIN};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{get, post};
use common::options::Secret;
use common::{Code, Error, Result, Site, token};
use remote::Peer;
use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{CrewOptions, Workers};
use crate::service::web::{body, plain_reply, reply};

const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Named {
    worker_url: String,
}

pub fn serve(workers: &Arc<Workers>, port: u16, options: &CrewOptions) -> Result<()> {
    let host = options.workerreghost.unwrap_or(IpAddr::V4(Ipv4Addr::LOCALHOST));
    // Whoever registers is sent goals, and `workertoken`.
    if options.workerregtoken.is_none() && (!host.is_loopback() || options.workertoken.is_some()) {
        return Err(Error::option(
            "`workerreg` needs `workerregtoken`, beyond loopback or with a token for workers.",
        ));
    }
    let listener = std::net::TcpListener::bind((host, port))
        .and_then(|listener| {
            listener.set_nonblocking(true).and_then(|()| tokio::net::TcpListener::from_std(listener))
        })
        .map_err(|error| {
            Error::new(
                Code::UNAVAILABLE,
                format!("Cannot listen on port {port}: {error}. Check `workerreg`."),
            )
        })?;
    listener.local_addr().iter().for_each(|address| tracing::info!("workers register at http://{address}"));
    let routes = Router::new()
        .route("/worker-register", post(add))
        .route("/worker-deregister", post(remove))
        .route("/worker-list", get(list))
        .with_state(workers.clone())
        .layer(from_fn_with_state(options.workerregtoken.clone(), guard));
    tokio::spawn(common::serve_routes(listener, routes, workers.stop.clone().cancelled_owned()));
    Ok(())
}

async fn guard(State(expected): State<Option<Secret>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let refusal = |status, message: &str| reply(status, &json!({"error": message}));
    let is_local_host = || {
        let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        Site::new([""; 0], Ipv4Addr::LOCALHOST.into()).accepts_host(host)
    };
    match &expected {
        Some(expected) if !token::is_presented(expected, headers) => {
            refusal(StatusCode::UNAUTHORIZED, "Send `workerregtoken` as a bearer token.")
        }
        // A page that rebinds its name to this port sends no `Origin` with a GET. A token keeps it out too.
        None if !is_local_host() => refusal(
            StatusCode::FORBIDDEN,
            "This Host is not allowed. Use a loopback address, or set `workerregtoken`.",
        ),
        _ if headers.contains_key(ORIGIN) => refusal(StatusCode::FORBIDDEN, "A web page is no worker."),
        _ => next.run(request).await,
    }
}

async fn add(State(workers): State<Arc<Workers>>, sent: Bytes) -> Response {
    plain_reply(StatusCode::OK, body(&sent).and_then(|Named { worker_url }| {
        Ok(json!({"status": "ok", "added": workers.add(&worker_url, Some(Instant::now()))?, "workerUrl": worker_url}))
    }))
}

async fn remove(State(workers): State<Arc<Workers>>, sent: Bytes) -> Response {
    plain_reply(
        StatusCode::OK,
        body(&sent).and_then(|Named { worker_url }| {
            Ok(json!({"status": "ok", "removed": workers.remove(&worker_url)?, "workerUrl": worker_url}))
        }),
    )
}

async fn list(State(workers): State<Arc<Workers>>) -> Response {
    let live = workers.live();
    let running: usize =
        live.iter().map(|worker| worker.load.load(std::sync::atomic::Ordering::Relaxed)).sum();
    let addresses: Vec<_> = live.iter().map(|worker| worker.address()).collect();
    reply(
        StatusCode::OK,
        &json!({"workers": addresses, "metrics": {"total": live.len(), "running": running}}),
    )
}

/// The worker's side. After `stop`, it takes its leave.
pub async fn register(parent: Peer, own_url: String, interval: Duration, stop: CancellationToken) {
    let (named, mut last) = (json!({"workerUrl": own_url}), None);
    let beats = async {
        loop {
            let problem = parent
                .post(parent.url("worker-register"), &named, PATIENCE)
                .await
                .err()
                .map(|miss| Error::from(miss).message);
            problem
                .iter()
                .filter(|_| problem != last)
                .for_each(|problem| tracing::warn!("Cannot register. {problem}"));
            // A parent that is not up yet should not have to wait a whole interval.
            tokio::time::sleep(if problem.is_some() { interval.min(PATIENCE) } else { interval }).await;
            last = problem;
        }
    };
    stop.run_until_cancelled(beats).await;
    let _ = parent.post(parent.url("worker-deregister"), &named, PATIENCE).await;
}
