//! Reaching other MCP servers. What they say stays JSON, since most of it is only passed on.

pub mod arguments;
mod config_file;
mod connection;
mod definition;
mod editor_rules;
pub mod env_file;
mod failure;
mod handler;
mod naming;
mod oauth;
mod opening;
pub mod portability;
mod sources;
mod transport;
mod written;

pub use connection::{Change, Connection, Identity, Listing};
pub use definition::{Definition, Launch, Target};
pub use failure::{Failure, Fate};
pub use naming::{is_reserved, plain_name, spells_out};
pub use opening::FLUSH_HINT;
pub use sources::{ConnectOptions, entries, name_apart, parse};
pub use transport::Frame;
pub use transport::keeper::HELPER;
pub use written::{job_name, tool_globs};

/// What happens on a connection besides its answers.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// Only for an observer that wants traffic.
    Sent(&'a serde_json::Value),
    Received(&'a serde_json::Value),
    /// A line of the server's stdout that is no message.
    Noise(&'a str),
    Stderr(&'a str),
    /// A person must open this address.
    SignIn(&'a str),
    Changed(Change),
}

pub trait Observer: Send + Sync + 'static {
    fn see(&self, event: Event<'_>);

    /// Gets what the server wrote, before any message in it is acted on. Only for an observer that wants traffic.
    fn see_frame(&self, _: Frame<'_>) {}

    /// Whether an error quotes a server's stderr line by line, and not as a few lines joined into one.
    fn wants_stderr_lines(&self) -> bool {
        false
    }

    fn wants_traffic(&self) -> bool {
        false
    }

    /// Whether results hold the literals of [`crate::json::parse_keeping_digits`]. If not, a number that no integer or
    /// double holds is a string of its digits, and in a tool's schema the nearest double.
    fn wants_literals(&self) -> bool {
        false
    }
}
