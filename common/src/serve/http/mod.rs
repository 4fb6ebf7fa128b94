//! Streamable HTTP at `/mcp`, with `/healthz`, `/readyz` and `/metrics` beside it.

mod bodies;
mod connections;
mod guard;
mod own;
pub(super) mod sessions;
mod site;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::from_fn_with_state;
use axum::routing::{any_service, get};
use futures_util::future::{FutureExt, OptionFuture};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use self::bodies::expect_upload;
use self::guard::Guard;
pub use self::own::Routes;
use self::sessions::Sessions;
pub use self::site::Site;
use super::gate::{Gate, HttpLimits};
use super::handler::Handler;
use super::server::Trust;
use super::service::Service;
use super::wire::MAX_MESSAGE_BYTES;
use super::{metrics, shutdown};
use crate::{Error, Result};

/// Within the 30 s that Kubernetes grants by default.
const DRAIN_CALLS_FOR: Duration = Duration::from_secs(20);

/// A port that is bound and not yet served.
pub struct Endpoint {
    pub address: SocketAddr,
    listener: TcpListener,
    service: Arc<Service>,
    own: Routes,
}

impl Endpoint {
    pub async fn bind(service: Arc<Service>, port: u16) -> Result<Endpoint> {
        let options = &service.options;
        let address = Site::address(options.host.as_deref(), port).await?;
        let gate = service.gate();
        let gate_has_tokens = gate.is_some_and(Gate::has_tokens);
        if gate_has_tokens && options.apitoken.is_some() {
            return Err(Error::option("`apitoken` and `apitokens` rule each other out. Drop one."));
        }
        let is_guarded =
            options.apitoken.is_some() || gate_has_tokens || gate.is_some_and(Gate::suits_strangers);
        if !address.ip().is_loopback() && !is_guarded && !options.allowanonymous {
            let host = options.host.as_deref().unwrap_or_default();
            let or_else =
                if service.about.trust == Trust::ReadOnly { ", or `allowanonymous=true`" } else { "" };
            return Err(Error::option(format!(
                "`host={host}` is open to other machines. Set `apitoken`{or_else}."
            )));
        }
        let (listener, address) = Site::listen(address).await?;
        Ok(Endpoint { own: service.routes(address).await?, address, listener, service })
    }

    pub async fn serve(self) -> io::Result<()> {
        let signal = shutdown::signal()?;
        tracing::info!("listening on http://{}/mcp", self.address);
        self.serve_until(signal).await;
        Ok(())
    }

    pub async fn serve_until(mut self, stop: impl Future<Output = ()>) {
        let streams = CancellationToken::new();
        let _end_streams = streams.clone().drop_guard();
        let limits = self.service.gate().map(Gate::limits).unwrap_or_default();
        let drain = OptionFuture::from(self.own.drain.take());
        let routes = routes(self.service.clone(), self.own, self.address, limits, streams);
        connections::serve(self.listener, routes, limits, stop, drain.then(|_| calls_ended(&self.service)))
            .await;
    }
}

/// Serves routes that are no MCP endpoint, within the usual limits, until `stop`.
pub async fn serve_routes(listener: TcpListener, routes: Router, stop: impl Future<Output = ()>) {
    connections::serve(listener, routes, HttpLimits::default(), stop, async {}).await;
}

/// A server with sessions runs commands and goals, which an operator who stops it means to stop too.
async fn calls_ended(service: &Service) {
    let since = Instant::now();
    while !service.about.sessions && service.calls_running() > 0 && since.elapsed() < DRAIN_CALLS_FOR {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

fn routes(
    service: Arc<Service>,
    own: Routes,
    address: SocketAddr,
    limits: HttpLimits,
    streams: CancellationToken,
) -> Router {
    let guard = Arc::new(Guard::new(&service.options, address.ip()));
    let sessions = service.about.sessions && !service.options.stateless;
    // The guard checks Host and Origin, for every route.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(sessions)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_MESSAGE_BYTES)
        .with_cancellation_token(streams);
    let handler = Handler(service.clone());
    let factory = move || Ok(handler.clone());
    let mcp = if sessions {
        any_service(StreamableHttpService::new(factory, Sessions::start(service.clone()), config))
    } else {
        any_service(StreamableHttpService::new(factory, Arc::new(NeverSessionManager::default()), config))
    };
    let mcp = mcp
        .layer(from_fn_with_state(limits, guard::screen_body))
        .layer(from_fn_with_state(limits, bodies::split_arguments))
        .layer(from_fn_with_state(guard.clone(), guard::check_token))
        .layer(from_fn_with_state(service.clone(), guard::pass_gate))
        .layer(from_fn_with_state(own.admits.clone(), own::check_peer));
    let own = own.into_router(&service, &guard, limits);
    let asked = service.clone();
    let readiness = move || async move {
        let (status, body) = match asked.is_ready() {
            true => (StatusCode::OK, r#"{"status":"ok","ready":true}"#),
            false => (StatusCode::SERVICE_UNAVAILABLE, r#"{"status":"unavailable","ready":false}"#),
        };
        (status, [(CONTENT_TYPE, "application/json")], body)
    };
    let metrics = move || async move {
        ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], service.metrics.render(service.calls_running()))
    };
    own.route("/mcp", mcp)
        .route("/healthz", get(async || ([(CONTENT_TYPE, "application/json")], r#"{"status":"ok"}"#)))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
        .layer(from_fn_with_state(guard, guard::check_site))
}
