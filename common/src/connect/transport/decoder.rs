//! From a server's text to messages. A reply that cannot be read fails its request, which would otherwise wait.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use regex::Regex;
use rmcp::ErrorData;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, CustomResult, JsonRpcMessage, RequestId,
    ServerJsonRpcMessage, ServerResult,
};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::MAX_MESSAGE_BYTES;
use crate::text::{clip, prefix_bytes, suffix_bytes};
use crate::{json, memory};

/// How much of each end of an unreadable text is searched for a reply's id.
pub const EDGE_BYTES: usize = 400;
const MAX_NOISE_BYTES: usize = 4000;
/// How many places in a line may look like the start of a message and turn out to be none.
const MAX_FALSE_STARTS: usize = 8;

pub const MALFORMED: &str = "its reply is not valid JSON-RPC";

pub fn too_large() -> String {
    format!("its reply has over {MAX_MESSAGE_BYTES} bytes")
}

/// The error that stands in for the reply to `id`.
pub fn failure(id: RequestId, why: &str) -> ServerJsonRpcMessage {
    JsonRpcMessage::error(ErrorData::internal_error(why.to_owned(), None), Some(id))
}

/// Whether rmcp reads the result of this request itself.
pub fn has_typed_result(request: &ClientRequest) -> bool {
    use ClientRequest::{DiscoverRequest, InitializeRequest, SubscriptionsListenRequest};
    matches!(request, InitializeRequest(_) | DiscoverRequest(_) | SubscriptionsListenRequest(_))
}

pub enum Decoded {
    Message(Box<ServerJsonRpcMessage>),
    /// JSON that names a request, but has no usable result or error.
    Spoilt(RequestId),
    Other,
}

/// Results stay JSON, with their numbers' digits. rmcp would try each of its types, and drop the keys that it lacks.
pub fn decode(text: &str, is_typed: impl FnOnce(&RequestId) -> bool) -> Decoded {
    let Ok(Value::Object(mut members)) = parse(text) else { return Decoded::Other };
    members.retain(|key, value| !value.is_null() || key == "result");
    let is_reply = !members.contains_key("method");
    // Some servers send a number back as a string.
    let id = members.get("id").and_then(|id| json::plain(id).parse().ok()).filter(|_| is_reply);
    let Some(number) = id else { return typed(members.into()).map_or(Decoded::Other, Decoded::Message) };
    let id = RequestId::Number(number);
    if !members.contains_key("jsonrpc") {
        let is_bare_reply =
            members.len() == 2 && ["result", "error"].iter().any(|key| members.contains_key(*key));
        return if is_bare_reply { Decoded::Spoilt(id) } else { Decoded::Other };
    }
    members.insert("id".into(), number.into());
    match (members.shift_remove("result").unwrap_or_default(), members.contains_key("error")) {
        (result @ Value::Object(_), false) if !is_typed(&id) => {
            let result = ServerResult::CustomResult(CustomResult(result));
            return Decoded::Message(Box::new(JsonRpcMessage::response(result, id)));
        }
        (result @ Value::Object(_), false) => drop(members.insert("result".into(), result)),
        (Value::Null, true) => {}
        _ => return Decoded::Spoilt(id),
    }
    typed(members.into()).map_or(Decoded::Spoilt(id), Decoded::Message)
}

/// A large text is parsed on a thread that then ends. A thread that lived on would keep the memory once it is freed.
fn parse(text: &str) -> serde_json::Result<Value> {
    if text.len() >= memory::LARGE_BYTES {
        memory::release_soon();
        let parsed = std::thread::scope(|scope| {
            std::thread::Builder::new()
                .spawn_scoped(scope, || json::parse_keeping_digits(text))
                .ok()?
                .join()
                .ok()
        });
        if let Some(parsed) = parsed {
            return parsed;
        }
    }
    json::parse_keeping_digits(text)
}

fn typed(mut message: Value) -> Option<Box<ServerJsonRpcMessage>> {
    let data = message.pointer_mut("/error/data").map(Value::take);
    json::round_literals(&mut message);
    if let Some(data) = data {
        message["error"]["data"] = data;
    }
    serde_json::from_value(message).ok()
}

/// Finds the id of a reply in text that is not JSON: one with `NaN`, one that is cut short or spans lines, or a
/// Python dict.
#[derive(Default)]
pub struct Salvage {
    /// The ends of the latest unreadable texts.
    recent: String,
    /// A reply has begun whose id comes after its result.
    is_open: bool,
}

impl Salvage {
    pub fn feed(&mut self, text: &str) -> Option<RequestId> {
        static PATTERNS: LazyLock<Option<[Regex; 2]>> = LazyLock::new(|| {
            let version = r#"["']jsonrpc["']\s*:\s*["']2\.0["']"#;
            let id = r#"["']id["']\s*:\s*["']?([0-9]+)["']?"#;
            let before = format!(r"(?:{version}\s*,\s*)?");
            let start = format!(r#"\{{\s*{before}(?:{id}\s*,\s*)?{before}["'](?:result|error)["']\s*:"#);
            let end = format!(r",\s*{id}\s*(?:,\s*{version}\s*)?\}}\s*$");
            Some([Regex::new(&start).ok()?, Regex::new(&end).ok()?])
        });
        let [start, end] = PATTERNS.as_ref()?;
        self.recent = suffix_bytes(&self.recent, EDGE_BYTES).to_owned();
        if text.len() > 2 * EDGE_BYTES {
            self.recent.extend([prefix_bytes(text, EDGE_BYTES), "…", suffix_bytes(text, EDGE_BYTES)]);
        } else {
            self.recent += text;
        }
        // A reply that starts a line starts anew. Any other start may be a part of the result that is open.
        let is_new = text.starts_with('{') && start.find(text).is_some_and(|found| found.start() == 0);
        let searched = if is_new { text } else { &self.recent };
        let opening = start.captures(searched).filter(|_| is_new || !self.is_open);
        self.is_open |= opening.is_some();
        let closing = || end.captures(&self.recent).filter(|_| self.is_open)?.get(1);
        let id = opening.and_then(|opening| opening.get(1)).or_else(closing)?.as_str().parse().ok()?;
        *self = Salvage::default();
        Some(RequestId::Number(id))
    }
}

/// For a stream that carries the replies to all requests, among whatever else the server prints.
#[derive(Clone, Default)]
pub struct Decoder(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    awaited: HashMap<RequestId, Awaited>,
    /// Counts the messages that were sent.
    sent: u64,
    /// The place of the latest message that awaits no reply, until a later one is answered. An error that names no
    /// request may be about that message.
    unconfirmed: Option<u64>,
    /// Errors that name no request, and the requests that they can be about.
    anonymous: Vec<ErrorData>,
    suspects: Vec<RequestId>,
    salvage: Salvage,
}

struct Awaited {
    place: u64,
    is_typed: bool,
}

/// What one line or event holds.
#[derive(Default)]
pub struct Heard {
    pub messages: Vec<ServerJsonRpcMessage>,
    pub noise: String,
    /// The request whose reply the noise seems to be.
    pub spoilt: Option<RequestId>,
}

impl Heard {
    pub fn is_noise(&self) -> bool {
        self.messages.is_empty() && self.spoilt.is_none()
    }
}

impl Decoder {
    pub fn note(&self, message: &ClientJsonRpcMessage) {
        let mut state = self.0.lock();
        state.sent += 1;
        let place = state.sent;
        match message {
            JsonRpcMessage::Request(sent) => {
                state
                    .awaited
                    .insert(sent.id.clone(), Awaited { place, is_typed: has_typed_result(&sent.request) });
                return;
            }
            JsonRpcMessage::Notification(sent) => {
                if let ClientNotification::CancelledNotification(notice) = &sent.notification
                    && let Some(id) = &notice.params.request_id
                {
                    state.awaited.remove(id);
                    state.anonymous.clear();
                }
            }
            _ => {}
        }
        state.unconfirmed = Some(place);
    }

    /// The error for a request that is still waiting.
    pub fn give_up(&self, id: RequestId, why: &str) -> Option<ServerJsonRpcMessage> {
        self.0.lock().awaited.remove(&id).map(|_| failure(id, why))
    }

    /// Of a text that is not whole, only the two ends are there.
    pub fn read(&self, text: &str, is_whole: bool) -> Heard {
        let mut heard = Heard::default();
        match if is_whole { self.decode(text) } else { Decoded::Other } {
            Decoded::Message(message) => self.accept(*message, &mut heard),
            decoded => {
                let noise = if is_whole { self.extract(text, &mut heard) } else { text };
                heard.noise = clip(noise.trim_end(), MAX_NOISE_BYTES).into();
                heard.spoilt = match decoded {
                    Decoded::Spoilt(id) => Some(id),
                    _ => self.0.lock().salvage.feed(noise),
                };
            }
        }
        heard
    }

    fn decode(&self, text: &str) -> Decoded {
        decode(text, |id| self.0.lock().awaited.get(id).is_some_and(|awaited| awaited.is_typed))
    }

    /// Takes the messages that share a line with one another, or with what was printed without a line end. Gives the
    /// noise before them, or else after them.
    fn extract<'t>(&self, mut rest: &'t str, heard: &mut Heard) -> &'t str {
        static START: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r#"\{\s*"(?:jsonrpc|id|method|result|error)""#).ok());
        let mut before = "";
        let mut from = 0;
        let mut false_starts = 0;
        while false_starts < MAX_FALSE_STARTS
            && let Some(start) =
                START.as_ref().and_then(|start| start.find_at(rest, from)).map(|found| found.start())
        {
            let mut values = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<IgnoredAny>();
            let Some(Ok(_)) = values.next() else {
                // What follows may be the inside of a spoilt reply, which is not to be taken for a message.
                break;
            };
            from = start + values.byte_offset();
            match self.decode(&rest[start..from]) {
                // After other text, a request is more likely the server's log of what it was sent.
                Decoded::Message(message) if start == 0 || self.is_awaited(&message) => {
                    self.accept(*message, heard);
                    before = if before.is_empty() { &rest[..start] } else { before };
                    rest = &rest[from..];
                    from = 0;
                }
                _ => false_starts += 1,
            }
        }
        if rest.trim().is_empty() { before } else { rest }
    }

    fn is_awaited(&self, message: &ServerJsonRpcMessage) -> bool {
        reply_id(message).is_some_and(|id| self.0.lock().awaited.contains_key(id))
    }

    fn accept(&self, message: ServerJsonRpcMessage, heard: &mut Heard) {
        let state = &mut *self.0.lock();
        state.salvage = Salvage::default();
        if let Some(awaited) = reply_id(&message).and_then(|id| state.awaited.remove(id)) {
            state.unconfirmed.take_if(|place| *place < awaited.place);
        }
        if let JsonRpcMessage::Error(error) = &message
            && error.id.is_none()
            && state.unconfirmed.is_none()
        {
            state.anonymous.push(error.error.clone());
            state.suspects = state.awaited.keys().cloned().collect();
        }
        heard.messages.push(message);
        // Once the other requests have their replies, those that are left are the ones that the errors were about.
        state.suspects.retain(|id| state.awaited.contains_key(id));
        if state.suspects.len() <= state.anonymous.len() {
            for (id, error) in state.suspects.drain(..).zip(state.anonymous.drain(..)) {
                state.awaited.remove(&id);
                heard.messages.push(JsonRpcMessage::error(error, Some(id)));
            }
        }
    }
}

pub fn reply_id(message: &ServerJsonRpcMessage) -> Option<&RequestId> {
    match message {
        JsonRpcMessage::Response(response) => Some(&response.id),
        JsonRpcMessage::Error(error) => error.id.as_ref(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn awaiting(ids: &[i64]) -> Decoder {
        let decoder = Decoder::default();
        for id in ids {
            decoder.note(
                &serde_json::from_value(json!({"jsonrpc": "2.0", "id": id, "method": "ping"})).unwrap(),
            );
        }
        decoder
    }

    #[test]
    fn a_spoilt_reply_is_traced_in_any_order_of_keys_and_over_any_lines() {
        let long = "x".repeat(3000);
        let result =
            format!(r#""result": {{"rows": [{{"id": 8, "n": NaN}}, "{long}", {{"n": 1, "id": 8}}]}}"#);
        let members = [r#""jsonrpc": "2.0""#, r#""id": 7"#, &result];
        for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
            let reply = format!("{{{}}}\n", order.map(|at| members[at]).join(", "));
            let forms =
                [reply.replace('"', "'"), reply.replace(", ", ",\n  "), format!("Loading...{reply}"), reply];
            for form in forms {
                let decoder = awaiting(&[7, 8]);
                let traced: Vec<_> =
                    form.split_inclusive('\n').filter_map(|line| decoder.read(line, true).spoilt).collect();
                assert_eq!(traced, [RequestId::Number(7)], "{}", form.replace(&long, ""));
            }
        }
    }

    #[test]
    fn logs_are_no_replies() {
        for line in [
            r#"got {"jsonrpc":"2.0","id":7,"method":"tools/call","params":{}}"#,
            r#"{"level":30,"id":7,"error":"retrying"}"#,
            r#"{'jsonrpc': '2.0', 'method': 'tools/call', 'id': 7}"#,
        ] {
            let heard = awaiting(&[7]).read(line, true);
            assert!(heard.messages.is_empty() && heard.spoilt.is_none() && heard.noise == line, "{line}");
        }
    }

    #[test]
    fn an_error_that_names_no_request_goes_to_the_one_that_is_left() {
        let error = r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}"#;
        let ids = |heard: Heard| {
            heard.messages.iter().filter_map(reply_id).map(ToString::to_string).collect::<Vec<_>>()
        };
        let decoder = awaiting(&[7, 8]);
        assert!(ids(decoder.read(error, true)).is_empty());
        assert_eq!(ids(decoder.read(r#"{"jsonrpc":"2.0","id":8,"result":{}}"#, true)), ["8", "7"]);

        let decoder = awaiting(&[7]);
        decoder.note(
            &serde_json::from_value(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))
                .unwrap(),
        );
        assert!(ids(decoder.read(error, true)).is_empty());
    }
}
