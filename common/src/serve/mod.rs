//! From a [`server::Server`] to the protocol. No type of rmcp's reaches a server.

mod asking;
pub(crate) mod audit;
mod conduit;
pub mod gate;
mod handler;
pub mod http;
pub mod media;
mod metrics;
pub mod options;
pub mod pending;
pub mod prompts;
mod quota;
pub mod relay;
mod relaying;
pub mod resources;
pub mod server;
pub mod service;
pub mod shutdown;
pub mod stdio;
mod tasks;
#[cfg(test)]
mod tests;
pub mod tool;
mod wire;
