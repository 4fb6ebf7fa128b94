//! Why a request has no result, and whether the server may have acted on it.

use std::error::Error as StdError;

use rmcp::ServiceError;
use rmcp::transport::streamable_http_client::{HttpStatusError, StreamableHttpError};
use serde_json::Value;

use crate::text::{clip, one_line};
use crate::{Code, Error};

pub(super) const MAX_MESSAGE_BYTES: usize = 2000;

#[derive(Debug, Clone)]
pub struct Failure {
    pub fate: Fate,
    pub error: Error,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Fate {
    /// The connection is gone, and the server did not take the request. Only this may be sent again.
    Undelivered,
    /// The connection is gone, and the server may have acted.
    Lost,
    /// The server answered with this JSON-RPC error.
    Rejected(Value),
    /// The connection is still good.
    GivenUp,
}

impl Failure {
    pub(super) fn new(fate: Fate, code: Code, message: &str) -> Failure {
        Failure { fate, error: Error::new(code, clip(message, MAX_MESSAGE_BYTES)) }
    }

    pub(super) fn of(error: ServiceError) -> Failure {
        match error {
            ServiceError::McpError(error) => {
                let message = format!("The server answered with error {}: {}", error.code.0, error.message);
                Failure::new(
                    Fate::Rejected(serde_json::to_value(error).unwrap_or_default()),
                    Code::UPSTREAM,
                    &message,
                )
            }
            ServiceError::TransportSend(error) => Failure::in_transit(error.error.as_ref()),
            ServiceError::TransportClosed => {
                Failure::new(Fate::Lost, Code::UNAVAILABLE, "The server closed the connection.")
            }
            other => Failure::new(Fate::GivenUp, Code::UPSTREAM, &format!("The server failed: {other}.")),
        }
    }

    pub(super) fn in_transit(error: &(dyn StdError + 'static)) -> Failure {
        let http = error.downcast_ref::<StreamableHttpError<reqwest::Error>>();
        let client = match http {
            Some(StreamableHttpError::Client(error)) => Some(error),
            _ => error.downcast_ref::<reqwest::Error>(),
        };
        let is_broken_pipe = |error: &std::io::Error| error.kind() == std::io::ErrorKind::BrokenPipe;
        let fate = match (http, status(error)) {
            (Some(StreamableHttpError::SessionExpired), _) => Fate::Undelivered,
            (_, Some(400 | 404)) => Fate::Lost,
            (Some(StreamableHttpError::ResponseBodyTooLarge { .. }), _) | (_, Some(_)) => Fate::GivenUp,
            _ if client.is_some_and(reqwest::Error::is_connect) => Fate::Undelivered,
            _ if error.downcast_ref().is_some_and(is_broken_pipe) => Fate::Undelivered,
            _ => Fate::Lost,
        };
        let inner = client.map_or(error, |client| client);
        let cause = crate::text::root_cause(inner);
        let message = match (status(error), http) {
            (Some(status @ (401 | 403)), _) => {
                let message = format!("The server answered HTTP {status}. Check `auth` and `headers`.");
                return Failure::new(fate, Code::FORBIDDEN, &message);
            }
            (Some(status @ 300..=399), _) => {
                format!(
                    "The server answered HTTP {status}, a redirect to another origin. Give that address as `url`."
                )
            }
            (Some(_), Some(StreamableHttpError::UnexpectedServerResponse(text))) => {
                format!("The server answered {}.", one_line(text).trim_end_matches([':', '.']))
            }
            (Some(status), _) => format!("The server answered HTTP {status}."),
            (None, Some(StreamableHttpError::UnexpectedContentType(kind))) => format!(
                "The address answers with {}, and not with MCP. Check its path.",
                kind.as_deref().unwrap_or("no content type")
            ),
            (None, _) => format!("The server cannot be reached: {cause}."),
        };
        Failure::new(fate, Code::UNAVAILABLE, &message)
    }
}

/// The HTTP status with which a request was turned away.
pub(super) fn status(error: &(dyn StdError + 'static)) -> Option<u16> {
    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::HttpStatus(HttpStatusError { status, .. })) => Some(*status),
        Some(StreamableHttpError::AuthRequired(_)) => Some(401),
        Some(StreamableHttpError::InsufficientScope(_)) => Some(403),
        Some(StreamableHttpError::UnexpectedServerResponse(text)) => {
            text.strip_prefix("HTTP ")?.get(..3)?.parse().ok()
        }
        Some(StreamableHttpError::Client(error)) => error.status().map(|status| status.as_u16()),
        _ => None,
    }
}

/// The `WWW-Authenticate` header, perhaps empty, of a refusal that signing in may lift.
pub(super) fn challenge(error: &(dyn StdError + 'static)) -> Option<String> {
    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>()? {
        StreamableHttpError::AuthRequired(refusal) => Some(refusal.www_authenticate_header.clone()),
        StreamableHttpError::InsufficientScope(refusal) if refusal.required_scope.is_some() => {
            Some(refusal.www_authenticate_header.clone())
        }
        _ => (status(error) == Some(401)).then(String::new),
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure { fate: Fate::GivenUp, error }
    }
}
