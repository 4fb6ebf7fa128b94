//! What every mini-a server shares.
//!
//! A server implements [`Server`]: a struct of options and a list of [`Tool`]s with typed arguments and
//! results. Everything else follows from those types: the command line and its help, both transports,
//! schemas, coercion, audit, metrics and the generated catalog.
//!
//! Libraries take this crate without its `serve` feature, which leaves out the protocol.

pub mod audit;
mod call;
pub mod checkup;
pub mod child;
pub mod coerce;
pub mod confined;
pub mod credentials;
pub mod decode;
pub mod diff;
pub mod durable;
pub mod editable;
mod error;
pub mod exit;
pub mod home;
pub mod ignores;
pub mod isolated;
pub mod json;
pub mod lock;
pub mod memory;
pub mod options;
pub mod paging;
pub mod placeholders;
pub mod protected;
pub mod schema;
pub mod slon;
pub mod text;

#[cfg(feature = "serve")]
pub mod connect;
#[cfg(feature = "serve")]
pub mod console;
#[cfg(all(unix, feature = "serve"))]
pub mod family;
#[cfg(feature = "http")]
pub mod http;
#[cfg(feature = "serve")]
pub mod launch;
#[cfg(feature = "serve")]
pub mod random;
#[cfg(feature = "serve")]
pub mod redis;
#[cfg(feature = "serve")]
mod serve;
#[cfg(feature = "serve")]
pub mod token;

pub use call::{Asked, Call, Client, Headers, POLL_CANCELLATION, Progress};
pub use error::{Code, Error, Result};
#[cfg(feature = "serve")]
pub use serve::{
    gate::{Admission, Gate, HttpLimits},
    http::{Routes, Site, expect_upload, serve_routes},
    media,
    prompts::{Prompt, PromptPage, Prompts},
    relay::{Members, REJECTION, Relay, Relayed},
    resources::{Resource, ResourcePage, ResourceText, Resources},
    server::{About, Mode, Naming, Server, Trust},
    tool::{Image, PORTABLE_NAME_BYTES, Passed, Tool, blocking, sized},
};

/// For `skip_serializing_if`: a flag such as `truncated` appears only when it is set.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
