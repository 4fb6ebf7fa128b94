//! Accepting connections: a bounded number, none for a slow sender, and a drain at the end.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::middleware::{from_fn, map_response};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::bodies;
use crate::HttpLimits;

/// For the last answers, and for streams that never end.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
/// Each connection may buffer this much, so it also bounds a request's headers.
const BUFFER_BYTES: usize = 64 << 10;

/// Connections get three quarters of the process's file handles at most, so that its work still has some.
fn affordable(connections: usize) -> usize {
    #[cfg(unix)]
    if let Some(handles) = rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
        return connections.min(usize::try_from(handles / 4 * 3).unwrap_or(usize::MAX));
    }
    connections
}

pub async fn serve(
    listener: TcpListener,
    routes: Router,
    limits: HttpLimits,
    stop: impl Future<Output = ()>,
    work_ended: impl Future<Output = ()>,
) {
    let routes = routes.layer(from_fn(bodies::limit)).layer(map_response(bodies::restore_digits));
    let slots = Arc::new(Semaphore::new(affordable(limits.connections)));
    let graceful = GracefulShutdown::new();
    let accept = async {
        loop {
            let (stream, peer) = match listener.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    // Mostly a lack of file handles, which passes.
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(Duration::from_millis(200)).await;
                    continue;
                }
            };
            let Ok(slot) = slots.clone().try_acquire_owned() else { continue };
            let _ = stream.set_nodelay(true);
            // Otherwise a client that stops reading would keep its connection for good.
            #[cfg(target_os = "linux")]
            let _ = rustix::net::sockopt::set_tcp_user_timeout(&stream, limits.body_time.as_millis() as u32);
            let routes = TowerToHyperService::new(routes.clone());
            let with_peer = service_fn(move |mut request| {
                request.extensions_mut().insert(peer);
                routes.call(request)
            });
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                .max_buf_size(BUFFER_BYTES)
                .header_read_timeout(limits.header_time)
                .serve_connection(TokioIo::new(stream), with_peer);
            let connection = graceful.watch(connection);
            tokio::spawn(async move {
                let _slot = slot;
                connection.await
            });
        }
    };
    tokio::select! {
        () = stop => {}
        () = accept => {}
    }
    drop(listener);
    tokio::select! {
        () = graceful.shutdown() => {}
        () = async { work_ended.await; sleep(DRAIN_TIMEOUT).await } => {}
    }
}
