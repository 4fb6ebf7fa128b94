//! The first look at a client's bytes. rmcp drops some malformed requests in silence; here each is answered.

use rmcp::model::ClientJsonRpcMessage;
use serde::Deserialize;
use serde_json::{Value, json};

pub const MAX_MESSAGE_BYTES: usize = 16 << 20;

const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;

pub enum Screened {
    /// The message, and the same as JSON.
    Message(Box<ClientJsonRpcMessage>, Value),
    /// The JSON-RPC error to answer with.
    Refused(Value),
    /// A malformed notification, which JSON-RPC forbids to answer.
    Dropped,
}

pub fn screen(bytes: &[u8]) -> Screened {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let parsed =
        str::from_utf8(bytes).map_or_else(|_| serde_json::from_slice(bytes), crate::json::parse_leniently);
    let mut json: Value = match parsed {
        Ok(json) => json,
        Err(error) => {
            return Screened::Refused(refusal(Value::Null, PARSE_ERROR, &format!("Not JSON: {error}.")));
        }
    };
    // Some clients write an absent member as null.
    drop_null(json.get_mut("params"), "arguments");
    drop_null(Some(&mut json), "params");

    let id = json.get("id");
    match ClientJsonRpcMessage::deserialize(&json) {
        // A request with an unusable id would otherwise pass for a notification.
        Ok(message) if id.is_none() || !matches!(message, ClientJsonRpcMessage::Notification(_)) => {
            Screened::Message(Box::new(message), json)
        }
        _ if id.is_none() && json["method"].is_string() => Screened::Dropped,
        _ => {
            let id = id.filter(|id| id.is_string() || id.is_number()).cloned().unwrap_or_default();
            let message = "Not a JSON-RPC 2.0 request: send one object with jsonrpc, id, method and an object as params.";
            Screened::Refused(refusal(id, INVALID_REQUEST, message))
        }
    }
}

fn drop_null(object: Option<&mut Value>, key: &str) {
    if let Some(Value::Object(members)) = object
        && members.get(key).is_some_and(Value::is_null)
    {
        members.remove(key);
    }
}

pub fn refusal(id: Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

/// The answer to a message that is over the limit, with its id if `start` holds that.
pub fn oversized(start: &[u8]) -> Value {
    struct FirstId<'a>(&'a mut Value);
    impl<'de> serde::de::Visitor<'de> for FirstId<'_> {
        type Value = ();

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a request")
        }

        fn visit_map<M: serde::de::MapAccess<'de>>(self, mut members: M) -> Result<(), M::Error> {
            while members.next_key::<String>()?.is_some_and(|key| key != "id") {
                members.next_value::<serde::de::IgnoredAny>()?;
            }
            *self.0 = members.next_value()?;
            Ok(())
        }
    }
    let mut id = Value::Null;
    // This always fails, since the text is cut off; by then the id has been seen, if it comes early.
    let _ = serde::Deserializer::deserialize_map(
        &mut serde_json::Deserializer::from_slice(start),
        FirstId(&mut id),
    );
    refusal(id, INVALID_REQUEST, &format!("A message has at most {MAX_MESSAGE_BYTES} bytes."))
}
