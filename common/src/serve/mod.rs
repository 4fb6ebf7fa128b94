//! From a [`server::Server`] to the protocol. `handler`, `wire` and the two transports alone know rmcp.

mod asking;
mod audit;
pub mod gate;
mod handler;
pub mod http;
mod metrics;
pub mod options;
pub mod resources;
pub mod server;
pub mod service;
pub mod shutdown;
pub mod stdio;
#[cfg(test)]
mod tests;
pub mod tool;
mod wire;
