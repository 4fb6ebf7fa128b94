//! The one failure type that reaches a client.

use std::fmt;

use serde::Serialize;
use serde_json::{Map, Value};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A stable name for a kind of failure. Programs match on it, so a code is never renamed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub struct Code(pub &'static str);

impl Code {
    pub const INVALID_ARGUMENT: Code = Code("invalid-argument");
    pub const INVALID_OPTION: Code = Code("invalid-option");
    pub const NOT_FOUND: Code = Code("not-found");
    pub const AMBIGUOUS: Code = Code("ambiguous");
    pub const CONFLICT: Code = Code("conflict");
    pub const FORBIDDEN: Code = Code("forbidden");
    pub const TOO_LARGE: Code = Code("too-large");
    pub const UNAVAILABLE: Code = Code("unavailable");
    pub const TIMEOUT: Code = Code("timeout");
    pub const UNREADABLE: Code = Code("unreadable");
    pub const BUSY: Code = Code("busy");
    pub const CANCELLED: Code = Code("cancelled");
    /// Another server failed.
    pub const UPSTREAM: Code = Code("upstream-error");
    pub const SIGN_IN: Code = Code("sign-in-failed");
    pub const INTERNAL: Code = Code("internal");
}

/// A failure, with a message that says what to do about it.
#[derive(Debug, Clone)]
pub struct Error {
    pub code: Code,
    pub message: String,
    details: Vec<(&'static str, Value)>,
}

impl Error {
    /// Secrets are taken out of `message` here, since it may quote another program and may be shown anywhere.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Error { code, message: crate::credentials::redact_error(message.into()), details: Vec::new() }
    }

    pub fn argument(message: impl Into<String>) -> Self {
        Error::new(Code::INVALID_ARGUMENT, message)
    }

    pub fn option(message: impl Into<String>) -> Self {
        Error::new(Code::INVALID_OPTION, message)
    }

    /// A fault of this program, not of its input.
    pub fn internal(cause: impl fmt::Display) -> Self {
        Error::new(Code::INTERNAL, format!("Internal error: {cause}. Please report it."))
    }

    /// Adds a key to the reply, for a program to act on.
    pub fn with(mut self, key: &'static str, value: impl Into<Value>) -> Self {
        self.details.push((key, value.into()));
        self
    }

    pub fn detail(&self, key: &str) -> Option<&Value> {
        self.details.iter().find(|(own, _)| *own == key).map(|(_, value)| value)
    }

    pub fn to_json(&self) -> Value {
        let mut reply = Map::new();
        reply.insert("ok".into(), false.into());
        reply.insert("error".into(), self.code.0.into());
        reply.insert("message".into(), self.message.as_str().into());
        reply.extend(self.details.iter().map(|(key, value)| (key.to_string(), value.clone())));
        reply.into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
