//! Language models of any provider, behind one request and one reply.

mod address;
mod adviser;
mod catalog;
mod client;
mod definition;
mod dialect;
mod draft;
mod embedding;
mod failure;
pub mod json;
mod limits;
mod listing;
mod message;
mod ollama_context;
mod provider;
mod receive;
mod silence;
pub mod tokens;
mod transport;
mod wire;

pub use adviser::Adviser;
pub use client::{Heard, Listener, Model};
pub use definition::Definition;
pub use embedding::{EmbeddingModel, Side};
pub use failure::{
    MODEL_ERROR, OVERFLOW, REJECTED, STALE_REASONING, TOOLS_REFUSED, blames_images, blames_tools,
};
pub use limits::Limits;
pub use message::{Finish, Image, Opaque, Reply, Request, Step, ToolCall, ToolResult, ToolSpec, Turn, Usage};
pub use provider::{ALL as PROVIDERS, Facts, Provider};
