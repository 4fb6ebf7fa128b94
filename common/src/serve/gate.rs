//! What a server that faces strangers decides for itself about HTTP.

use std::net::IpAddr;
use std::time::Duration;

use super::wire::MAX_MESSAGE_BYTES;

pub trait Gate {
    /// Judges a request to `/mcp` before its body is read.
    fn admit(&self, token: Option<&str>, peer: IpAddr) -> Admission;

    /// Whether it checks tokens itself, in place of `apitoken`.
    fn has_tokens(&self) -> bool;

    /// Whether it may listen beyond loopback with no token at all.
    fn suits_strangers(&self) -> bool;

    fn limits(&self) -> HttpLimits;
}

pub enum Admission {
    /// With the name that tools then get from `Call::caller`.
    Admitted(Option<String>),
    UnknownToken,
    RetryAfter(Duration),
}

#[derive(Debug, Clone, Copy)]
pub struct HttpLimits {
    pub connections: usize,
    pub body_bytes: usize,
    /// Also how long an idle connection is kept.
    pub header_time: Duration,
    /// To send a body, and to take the reply.
    pub body_time: Duration,
}

impl Default for HttpLimits {
    fn default() -> Self {
        HttpLimits {
            connections: 2048,
            body_bytes: MAX_MESSAGE_BYTES,
            // Past the 60 s after which load balancers drop an idle connection themselves.
            header_time: Duration::from_secs(75),
            body_time: Duration::from_secs(30),
        }
    }
}

/// The admitted caller's name, as an extension of the request.
#[derive(Clone)]
pub(super) struct Caller(pub String);
