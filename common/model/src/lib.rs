//! Language models of any provider, behind one request and one reply.

mod adviser;
mod catalog;
mod client;
mod definition;
mod draft;
mod embedding;
mod failure;
pub mod json;
mod limits;
mod message;
mod provider;
mod receive;
pub mod tokens;
mod wire;

pub use adviser::Adviser;
pub use client::{Heard, Listener, Model};
pub use definition::Definition;
pub use embedding::{EmbeddingModel, Side};
pub use failure::{MODEL_ERROR, OVERFLOW, REJECTED, STALE_REASONING, TOOLS_REFUSED, blames_images};
pub use limits::Limits;
pub use message::{Finish, Image, Opaque, Reply, Request, Step, ToolCall, ToolResult, ToolSpec, Turn, Usage};
pub use provider::{ALL as PROVIDERS, Facts, Provider};
