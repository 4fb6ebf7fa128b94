//! Writing a message. A tool's arguments travel beside their request, since rmcp would copy them several times.

use std::sync::Arc;

use rmcp::model::{ClientJsonRpcMessage, GetExtensions, JsonRpcMessage};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::json;
use crate::paging::json_size;

const MAX_OUTLINE_MEMBERS: usize = 256;
const MAX_OUTLINE_TEXT: usize = 8 << 10;

/// The `params` of a tool's call, as an extension of the request. Its `arguments` are the ones that are sent.
#[derive(Clone)]
pub struct CallParams(pub Arc<Map<String, Value>>);

/// The part of `arguments` that stays in the request: the short scalars, which rmcp may have to repeat in headers.
pub fn outline(arguments: &Value) -> Option<Value> {
    fn within(value: &Value, room: &mut usize) -> Option<Value> {
        *room = room.checked_sub(1)?;
        match value {
            Value::Object(members) => {
                let named = members.iter().filter(|(key, _)| key.len() <= MAX_OUTLINE_TEXT);
                Some(named.filter_map(|(key, member)| Some((key, within(member, room)?))).collect())
            }
            Value::Array(_) => None,
            Value::String(text) if text.len() > MAX_OUTLINE_TEXT => None,
            scalar => Some(scalar.clone()),
        }
    }
    within(arguments, &mut { MAX_OUTLINE_MEMBERS })
}

#[derive(Serialize)]
struct Request<'a> {
    #[serde(flatten)]
    envelope: Value,
    params: Params<'a>,
}

#[derive(Serialize)]
struct Params<'a> {
    #[serde(flatten)]
    others: Value,
    arguments: &'a Value,
}

/// A message as it is sent, with its literals as numbers. There is room for a line end after it.
pub fn encode(message: &ClientJsonRpcMessage) -> serde_json::Result<String> {
    let call = match message {
        JsonRpcMessage::Request(sent) => sent.request.extensions().get::<CallParams>(),
        _ => None,
    };
    let Some(arguments) = call.and_then(|call| call.0.get("arguments")) else {
        return serde_json::to_string(message).map(json::restore_digits);
    };
    let remove = |object: &mut Value, key: &str| object.as_object_mut()?.shift_remove(key);
    let mut envelope = serde_json::to_value(message)?;
    let mut others = remove(&mut envelope, "params").unwrap_or_default();
    remove(&mut others, "arguments");
    let request = Request { envelope, params: Params { others, arguments } };
    // A buffer that grew by doubling would leave twice its size behind.
    let mut bytes = Vec::with_capacity(json_size(&request) + 1);
    serde_json::to_writer(&mut bytes, &request)?;
    Ok(json::restore_digits(super::text_of(bytes)))
}
