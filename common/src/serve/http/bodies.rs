//! What the bodies of every route pass through: limits on the way in, and numbers' digits on the way out.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt};
use hyper::body::{Frame, SizeHint};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{Sleep, sleep, timeout};

use super::guard;
use crate::json::{self, MAX_REQUEST_VALUES, ValueCounter};
use crate::serve::quota::{self, Reservation};
use crate::serve::wire;
use crate::{Code, Error, HttpLimits};

/// For routes that set no shorter time. A body holds its part of the quota while it comes.
const MAX_BODY_TIME: Duration = Duration::from_secs(300);
/// How long a refused body is still read. A client that is cut off while it sends never sees the refusal.
const DRAIN_TIME: Duration = Duration::from_secs(2);

/// What a request's body has taken. As an extension of the request, it lasts as long as the call.
#[derive(Clone, Default)]
struct Meter(Arc<Mutex<Usage>>);

#[derive(Default)]
struct Usage {
    bytes: usize,
    counter: ValueCounter,
    is_upload: bool,
    reservation: Reservation,
    /// With the unread rest of the body.
    refusal: Option<(Refusal, Body)>,
}

#[derive(Clone, Copy)]
enum Refusal {
    TooManyValues,
    NoRoom,
    TooSlow,
}

impl Usage {
    fn add(&mut self, piece: &[u8]) -> Result<(), Refusal> {
        self.bytes += piece.len();
        let values = if self.is_upload { 0 } else { self.counter.feed(piece) };
        if values > MAX_REQUEST_VALUES {
            return Err(Refusal::TooManyValues);
        }
        if self.reservation.cover(self.bytes, values) { Ok(()) } else { Err(Refusal::NoRoom) }
    }
}

impl Refusal {
    fn response(self, is_protocol: bool) -> Response {
        let (status, error) = match self {
            Refusal::TooManyValues => {
                (StatusCode::PAYLOAD_TOO_LARGE, Error::new(Code::TOO_LARGE, wire::too_many_values()))
            }
            Refusal::TooSlow => {
                (StatusCode::REQUEST_TIMEOUT, Error::new(Code::TIMEOUT, "The body came too slowly."))
            }
            Refusal::NoRoom => (StatusCode::SERVICE_UNAVAILABLE, Error::new(Code::BUSY, quota::EXHAUSTED)),
        };
        let retry = (error.code == Code::BUSY).then_some([(RETRY_AFTER, "1")]);
        let reply =
            if is_protocol { guard::refuse(status, &error.message) } else { reply(status, &error.to_json()) };
        (retry, reply).into_response()
    }
}

fn reply(status: StatusCode, body: &Value) -> Response {
    (status, [(CONTENT_TYPE, "application/json")], body.to_string()).into_response()
}

/// Says, before it is read, that a request's body is a file which is not parsed as JSON. Only its bytes count then.
pub fn expect_upload(request: &Request) {
    if let Some(meter) = request.extensions().get::<Meter>() {
        meter.0.lock().is_upload = true;
    }
}

/// A body that fails once it is past a limit. It is read only when its route reads it, and so after any token check.
struct Metered {
    inner: Body,
    meter: Meter,
    deadline: Pin<Box<Sleep>>,
}

impl HttpBody for Metered {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let refusal = match Pin::new(&mut self.inner).poll_frame(context) {
            Poll::Ready(Some(Ok(frame))) => {
                match frame.data_ref().map_or(Ok(()), |piece| self.meter.0.lock().add(piece)) {
                    Ok(()) => return Poll::Ready(Some(Ok(frame))),
                    Err(refusal) => refusal,
                }
            }
            Poll::Ready(end) => return Poll::Ready(end),
            Poll::Pending => {
                ready!(self.deadline.as_mut().poll(context));
                Refusal::TooSlow
            }
        };
        let rest = std::mem::take(&mut self.inner);
        self.meter.0.lock().refusal = Some((refusal, rest));
        Poll::Ready(Some(Err(axum::Error::new("the body is past a limit"))))
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}

/// Bounds a body's values, and the memory of all bodies together. Each route bounds its own bytes.
pub async fn limit(request: Request, next: Next) -> Response {
    if request.body().is_end_stream() {
        return next.run(request).await;
    }
    let is_protocol = request.uri().path() == "/mcp";
    let meter = Meter::default();
    let deadline = Box::pin(sleep(MAX_BODY_TIME));
    let mut request = request.map(|inner| Body::new(Metered { inner, meter: meter.clone(), deadline }));
    request.extensions_mut().insert(meter.clone());
    let response = next.run(request).await;
    let refusal = meter.0.lock().refusal.take();
    drop(meter);
    let Some((refusal, rest)) = refusal else { return response };
    let mut rest = rest.into_data_stream();
    let _ = timeout(DRAIN_TIME, async { while let Some(Ok(_)) = rest.next().await {} }).await;
    refusal.response(is_protocol)
}

/// For `/mcp`: moves a tool's arguments out of the body, into [`wire::Arguments`].
pub async fn split_arguments(State(limits): State<HttpLimits>, request: Request, next: Next) -> Response {
    if request.method() != Method::POST {
        return next.run(request).await;
    }
    let (mut parts, body) = request.into_parts();
    let split = match guard::within(limits, body).await {
        Ok(bytes) => wire::split(bytes),
        Err(refusal) => return *refusal,
    };
    let envelope = match split {
        Ok((envelope, arguments)) => {
            parts.extensions.insert(arguments);
            envelope.to_string()
        }
        Err(refusal) => return reply(StatusCode::BAD_REQUEST, &refusal),
    };
    next.run(Request::from_parts(parts, envelope.into())).await
}

/// Writes the literals of [`json::parse_keeping_digits`] as numbers. Each piece of a stream is a whole event.
pub async fn restore_digits(response: Response) -> Response {
    let restored =
        |piece: Bytes| str::from_utf8(&piece).ok().and_then(json::restored).map_or(piece, Bytes::from);
    let (mut parts, body) = response.into_parts();
    let body = match parts.headers.get(CONTENT_TYPE).map(HeaderValue::as_bytes) {
        Some(b"text/event-stream") => Body::from_stream(body.into_data_stream().map_ok(restored)),
        Some(b"application/json") if body.size_hint().exact().is_some_and(|size| size > 0) => {
            let Ok(whole) = to_bytes(body, usize::MAX).await else {
                return StatusCode::INTERNAL_SERVER_ERROR.into_response();
            };
            parts.headers.remove(CONTENT_LENGTH);
            restored(whole).into()
        }
        _ => body,
    };
    Response::from_parts(parts, body)
}
