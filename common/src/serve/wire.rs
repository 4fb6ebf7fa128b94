//! The first look at a client's bytes. rmcp drops some malformed requests in silence; here each is answered.

use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::ClientJsonRpcMessage;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny, MapAccess, Visitor};
use serde_json::{Value, json};

use super::relay::Members;
use crate::json::{self, MAX_REQUEST_VALUES};
use crate::memory;
use crate::paging::json_size;

pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// All of a message but a tool's arguments. rmcp copies that part many times.
const MAX_ENVELOPE_BYTES: usize = 4 << 20;
const MAX_ENVELOPE_VALUES: usize = 20_000;
/// A session keeps its handshake for as long as it lasts.
const MAX_HANDSHAKE_BYTES: usize = 16 << 10;
const MAX_HANDSHAKE_VALUES: usize = 300;
/// A longer id is not repeated in a refusal.
const MAX_ID_BYTES: usize = 1000;

const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const INTERNAL_ERROR: i32 = -32603;

pub enum Screened {
    /// The message, and the same as JSON.
    Message(Box<ClientJsonRpcMessage>, Value),
    /// The JSON-RPC error to answer with.
    Refused(Value),
    /// A malformed notification, which JSON-RPC forbids to answer.
    Dropped,
}

/// The arguments of a tool's call. They travel beside their request, as an extension, so that rmcp copies none.
#[derive(Clone, Default)]
pub struct Arguments(Arc<Mutex<Option<Members>>>);

impl Arguments {
    pub fn take(&self) -> Option<Members> {
        self.0.lock().take()
    }
}

/// Parses a message whose values have been counted, and takes a tool's arguments out of it. The error is the reply.
pub fn split(bytes: impl AsRef<[u8]>) -> Result<(Value, Arguments), Value> {
    let size = bytes.as_ref().len();
    memory::release_after(size);
    let mut message = parse(bytes.as_ref())?;
    drop(bytes);
    memory::release_after(size);
    let is_call = message["method"] == "tools/call";
    let arguments = match message.pointer_mut("/params/arguments") {
        Some(Value::Object(arguments)) if is_call => Some(std::mem::take(arguments)),
        _ => None,
    };
    let (what, max_bytes, max_values) = if message["method"] == "initialize" {
        // Only these two are large in real handshakes, and no server has a use for them.
        remove(message.pointer_mut("/params/clientInfo"), "icons", |_| true);
        remove(message.pointer_mut("/params/capabilities"), "experimental", |_| true);
        ("A handshake", MAX_HANDSHAKE_BYTES, MAX_HANDSHAKE_VALUES)
    } else {
        ("Apart from a tool's arguments, a message", MAX_ENVELOPE_BYTES, MAX_ENVELOPE_VALUES)
    };
    if json_size(&message) > max_bytes || json::count_values(message.to_string().as_bytes()) > max_values {
        let problem = format!("{what} has at most {max_bytes} bytes and {max_values} values.");
        return Err(refusal(usable_id(&message), INVALID_REQUEST, &problem));
    }
    Ok((message, Arguments(Arc::new(Mutex::new(arguments)))))
}

pub fn screen(bytes: &[u8]) -> Screened {
    parse(bytes).map_or_else(Screened::Refused, typed)
}

fn parse(bytes: &[u8]) -> Result<Value, Value> {
    let not_json =
        |why: &dyn std::fmt::Display| refusal(Value::Null, PARSE_ERROR, &format!("Not JSON: {why}."));
    let text = str::from_utf8(bytes).map_err(|error| not_json(&error))?;
    let mut message = json::parse_keeping_digits(text).map_err(|error| not_json(&error))?;
    // Some clients write an absent member as null.
    remove(message.get_mut("params"), "arguments", Value::is_null);
    remove(Some(&mut message), "params", Value::is_null);
    round_typed_numbers(&mut message);
    Ok(message)
}

/// rmcp's types need real numbers. The parts that are only passed on keep their digits.
fn round_typed_numbers(message: &mut Value) {
    const PASSED_ON: [&str; 4] =
        ["/params/arguments", "/params/inputResponses", "/params/_meta", "/result/content"];
    let is_elicited = message["result"].get("action").is_some();
    let passed_on = PASSED_ON.map(|pointer| {
        message
            .pointer_mut(pointer)
            .filter(|_| is_elicited || pointer.starts_with("/params"))
            .map(Value::take)
    });
    json::round_literals(message);
    for (pointer, part) in PASSED_ON.into_iter().zip(passed_on) {
        if let (Some(place), Some(part)) = (message.pointer_mut(pointer), part) {
            *place = part;
        }
    }
}

pub fn typed(json: Value) -> Screened {
    let has_id = json.get("id").is_some();
    match ClientJsonRpcMessage::deserialize(&json) {
        // A request with an unusable id would otherwise pass for a notification.
        Ok(message) if !has_id || !matches!(message, ClientJsonRpcMessage::Notification(_)) => {
            Screened::Message(Box::new(message), json)
        }
        _ if !has_id && json["method"].is_string() => Screened::Dropped,
        _ => {
            let message = "Not a JSON-RPC 2.0 request: send one object with jsonrpc, id, method and an object as params.";
            Screened::Refused(refusal(usable_id(&json), INVALID_REQUEST, message))
        }
    }
}

fn usable_id(message: &Value) -> Value {
    let is_usable = |id: &&Value| id.is_number() || id.as_str().is_some_and(|id| id.len() <= MAX_ID_BYTES);
    message.get("id").filter(is_usable).cloned().unwrap_or_default()
}

fn remove(object: Option<&mut Value>, key: &str, is_unwanted: fn(&Value) -> bool) {
    if let Some(Value::Object(members)) = object
        && members.get(key).is_some_and(is_unwanted)
    {
        members.shift_remove(key);
    }
}

pub fn refusal(id: Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

pub fn too_many_values() -> String {
    format!("A request has at most {MAX_REQUEST_VALUES} JSON values, keys included.")
}

/// The id of a message that is not to be parsed, and may be cut off. It is null if `start` does not hold it.
pub fn id_in(start: &[u8]) -> Value {
    let text = || first_id::<String>(start).filter(|id| id.len() <= MAX_ID_BYTES).map(Value::from);
    first_id::<i64>(start).map(Value::from).or_else(text).unwrap_or_default()
}

fn first_id<T: DeserializeOwned>(start: &[u8]) -> Option<T> {
    struct FirstId<'a, T>(&'a mut Option<T>);
    impl<'de, T: DeserializeOwned> Visitor<'de> for FirstId<'_, T> {
        type Value = ();

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a request")
        }

        fn visit_map<M: MapAccess<'de>>(self, mut members: M) -> Result<(), M::Error> {
            while members.next_key::<String>()?.is_some_and(|key| key != "id") {
                members.next_value::<IgnoredAny>()?;
            }
            *self.0 = Some(members.next_value()?);
            Ok(())
        }
    }
    let mut id = None;
    // The visitor leaves the rest unread, which is an error that does not matter here.
    let _ = serde::Deserializer::deserialize_map(
        &mut serde_json::Deserializer::from_slice(start),
        FirstId(&mut id),
    );
    id
}
