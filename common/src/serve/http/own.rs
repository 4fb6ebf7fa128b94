//! A server's own routes, under the same guards and records as `/mcp`.

use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::MethodRouter;

use super::guard::{self, Guard};
use crate::serve::service::Service;
use crate::{Call, Code, Error, HttpLimits};

type Admits = Option<Arc<dyn Fn(IpAddr) -> bool + Send + Sync>>;

#[derive(Default)]
pub struct Routes {
    /// They need no token.
    pub open: Vec<(&'static str, MethodRouter)>,
    pub guarded: Vec<(&'static str, MethodRouter)>,
    /// Who may reach `/mcp` and the guarded routes.
    pub admits: Admits,
    /// Awaited once no connection is accepted any more, before the open ones are ended.
    pub drain: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
}

impl Routes {
    pub(super) fn into_router(
        self,
        service: &Arc<Service>,
        guard: &Arc<Guard>,
        limits: HttpLimits,
    ) -> Router {
        let guarded = self.guarded.into_iter().map(|(path, route)| {
            let route = route
                .layer::<_, std::convert::Infallible>(from_fn_with_state(
                    (service.clone(), path, limits),
                    observe,
                ))
                .layer::<_, std::convert::Infallible>(from_fn_with_state(guard.clone(), guard::check_token))
                .layer(from_fn_with_state(self.admits.clone(), check_peer));
            (path, route)
        });
        let all = self.open.into_iter().chain(guarded);
        all.fold(Router::new(), |router, (path, route)| router.route(path, route))
            .layer(DefaultBodyLimit::max(limits.body_bytes))
    }
}

/// By the connection's address, since anyone can write `X-Forwarded-For`.
pub async fn check_peer(State(admits): State<Admits>, request: Request, next: Next) -> Response {
    let peer = request.extensions().get::<SocketAddr>().map(|peer| peer.ip().to_canonical());
    match admits.is_none_or(|admits| peer.is_some_and(&*admits)) {
        true => next.run(request).await,
        false => guard::refuse(StatusCode::FORBIDDEN, "This address is not in `apiallow`."),
    }
}

async fn observe(
    State((service, path, limits)): State<(Arc<Service>, &'static str, HttpLimits)>,
    request: Request,
    next: Next,
) -> Response {
    let (parts, body) = request.into_parts();
    let request = match guard::within(limits, body).await {
        Ok(bytes) => Request::from_parts(parts, bytes.into()),
        Err(refusal) => return *refusal,
    };
    let mut response = None;
    let answer = async {
        let code = match response.insert(next.run(request).await).status().as_u16() {
            ..400 => return Ok(()),
            404 => Code::NOT_FOUND,
            400..500 => Code::INVALID_ARGUMENT,
            _ => Code::UNAVAILABLE,
        };
        Err(Error::new(code, ""))
    };
    let failure = service.observed(path, Call::default(), answer).await.err();
    response.unwrap_or_else(|| {
        guard::refuse(
            StatusCode::SERVICE_UNAVAILABLE,
            &failure.map(|error| error.message).unwrap_or_default(),
        )
        .into_response()
    })
}
