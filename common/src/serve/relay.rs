//! For a server that stands in for others. Lists and results are JSON as the protocol has it.

use serde_json::{Map, Value};
use tokio::sync::broadcast;

use crate::connect::{Change, Listing};
use crate::{Asked, Call};

pub type Members = Map<String, Value>;

pub trait Relay: Send + Sync {
    /// Whether it lists what the others offer. If not, only its own tools reach them.
    fn is_listed(&self) -> bool;

    /// Some items, and the cursor of the next ones.
    fn list<'a>(
        &'a self,
        listing: Listing,
        cursor: Option<String>,
        call: &'a Call,
    ) -> Asked<'a, (Vec<Value>, Option<String>)>;

    /// An error with the detail [`REJECTION`] is sent as that JSON-RPC error.
    fn request<'a>(&'a self, method: Relayed, params: Members, call: &'a Call) -> Asked<'a, Members>;

    fn changes(&self) -> broadcast::Receiver<Change>;
}

pub const REJECTION: &str = "rejection";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Relayed {
    CallTool,
    ReadResource,
    GetPrompt,
    Complete,
}

impl Relayed {
    pub fn method(self) -> &'static str {
        ["tools/call", "resources/read", "prompts/get", "completion/complete"][self as usize]
    }
}
