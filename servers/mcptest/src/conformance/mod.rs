//! Judging a server's messages as they were written, before the lenient client has mended them.

mod node;
mod shapes;

use std::collections::{BTreeMap, HashMap};

use common::connect::Frame;
use common::json;
use common::text::clip;
use serde::Serialize;
use serde_json::Value;

pub use self::node::{Fault, describe, pointer};
use self::node::{Node, faults_in};
use self::shapes::Era;

const MAX_REJECTIONS: usize = 50;
const MAX_SHOWN_BYTES: usize = 2000;
/// TypeScript's SDK closes the connection at a longer line.
const MAX_LINE_BYTES: usize = 10 << 20;
const DISCOVER: &str = "server/discover";

/// A message that an official SDK refuses.
#[derive(Clone, Serialize)]
pub struct Rejection {
    /// Of the request that it answers, or else its own.
    pub method: String,
    pub faults: Vec<Fault>,
    /// The start of its text.
    pub received: String,
}

#[derive(Clone, Default)]
struct Request {
    method: String,
    /// The tool that it calls.
    tool: Option<String>,
}

/// Follows one connection's traffic.
#[derive(Default)]
pub struct Inspector {
    era: Era,
    /// The requests without a reply, by id. A cancelled one stays, since its reply may still come.
    open: BTreeMap<i64, Request>,
    /// The id of the last request that a caller waits for.
    latest: Option<i64>,
    declares_tools: bool,
    output_schemas: HashMap<String, Value>,
    rejections: Vec<Rejection>,
    /// Text that is not JSON, in place of the latest request's reply. It may be the server's log of that reply, and
    /// is acquitted if the reply follows.
    unreadable: Option<Rejection>,
    /// A message without a line end is acquitted if the line end follows.
    unterminated: Option<Rejection>,
    /// The request during which a reply to no request came.
    misanswered: Option<i64>,
}

impl Inspector {
    pub fn sent(&mut self, message: &Value) {
        let (Some(id), Some(method)) = (message["id"].as_i64(), message["method"].as_str()) else { return };
        if ["initialize", DISCOVER].contains(&method) {
            self.rejections = self.take();
            self.open.clear();
            self.output_schemas.clear();
            self.misanswered = None;
            self.era = if method == DISCOVER { Era::Stateless } else { Era::Handshake };
        }
        let tool = message["params"]["name"].as_str().filter(|_| method == "tools/call").map(str::to_owned);
        self.open.insert(id, Request { method: method.to_owned(), tool });
        if method != "subscriptions/listen" {
            self.rejections.extend(self.unreadable.take());
            self.latest = Some(id);
        }
    }

    pub fn received(&mut self, frame: Frame) {
        if frame.text.trim().is_empty() {
            self.unterminated = None;
            return;
        }
        let parsed = parse(frame.text);
        if frame.is_noise && !parsed.as_ref().is_ok_and(|message| message.get("jsonrpc").is_some()) {
            return;
        }
        let waiting = self.waiting().map(|(_, request)| request.method.clone()).unwrap_or_default();
        let rejection = |method: &str, faults| Rejection {
            method: method.to_owned(),
            faults,
            received: clip(frame.text.trim_end(), MAX_SHOWN_BYTES).into(),
        };
        let whole = |message: String| Fault { path: String::new(), message };
        let message = match parsed {
            Ok(message) => message,
            Err(_) if self.waiting().is_none() => return,
            Err(error) => {
                let advice = if frame.is_line { " Each message needs one line to itself." } else { "" };
                let fault = whole(format!("It is not JSON: {error}.{advice}"));
                self.unreadable.get_or_insert_with(|| rejection(&waiting, vec![fault]));
                return;
            }
        };
        // A server of an earlier revision refuses the probe in any way that it likes.
        if waiting == DISCOVER && message.get("result").is_none() {
            return;
        }
        let mut method = message["method"].as_str().map_or(waiting, |method| clip(method, 100).into());
        let mut faults = faults_in(&message, |root| match root.object() {
            root if message.get("method").is_some() => shapes::notice(&root),
            root if root.value.is_some() => method = self.reply(&root),
            _ => {}
        });
        if frame.is_line && frame.text.len() > MAX_LINE_BYTES {
            faults.push(whole(format!(
                "It has over {MAX_LINE_BYTES} bytes, the most that TypeScript's SDK reads on STDIO."
            )));
        }
        if frame.is_line && !frame.text.ends_with('\n') {
            let fault = whole("It has no line end, so clients go on waiting for the rest of it.".to_owned());
            self.rejections.extend(self.unterminated.replace(rejection(&method, vec![fault])));
        }
        let is_known = self.rejections.iter().any(|known| known.method == method && known.faults == faults);
        if !faults.is_empty() && !is_known {
            self.rejections.push(rejection(&method, faults));
        }
        self.rejections.truncate(MAX_REJECTIONS);
    }

    /// Checks a reply, and returns the method of its request.
    fn reply(&mut self, reply: &Node) -> String {
        let request = self.request_of(reply);
        let result = shapes::envelope(reply);
        let Some(members) = result.value else { return request.method };
        let is_last = shapes::result(&request.method, &result, self.era);
        match request.method.as_str() {
            "initialize" | DISCOVER => self.declares_tools = members["capabilities"].get("tools").is_some(),
            "tools/list" => self.note_tools(&result),
            _ => {}
        }
        if is_last && let Some(schema) = request.tool.and_then(|tool| self.output_schemas.get(&tool)) {
            shapes::structured_content(&result, schema, self.era);
        }
        request.method
    }

    /// The request that `reply` answers. With a wrong id, that is taken to be the one that a caller waits for.
    fn request_of(&mut self, reply: &Node) -> Request {
        let id = reply.required("id");
        let number = id.value.and_then(|id| json::plain(id).parse::<i64>().ok());
        if let Some((number, request)) = number.and_then(|number| self.open.remove_entry(&number)) {
            id.must_be(&format!("the number {number}, as in the request"), Value::is_number);
            if self.latest == Some(number) {
                self.unreadable = None;
            }
            return request;
        }
        let Some((number, request)) = self.waiting() else {
            id.fault("No request with this id waits for a reply.");
            return Request::default();
        };
        let request = request.clone();
        id.must_be(&format!("{number}, the id of the request"), |_| false);
        self.misanswered = Some(number);
        request
    }

    fn note_tools(&mut self, result: &Node) {
        let tools = result.optional("tools");
        let listed = tools.value.and_then(Value::as_array).map(Vec::as_slice).unwrap_or_default();
        if !listed.is_empty() && !self.declares_tools {
            tools.fault("The server's `capabilities` lack `tools`, so TypeScript's SDK lists none of these.");
        }
        for tool in listed {
            let Some(name) = tool["name"].as_str() else { continue };
            match tool.get("outputSchema").filter(|schema| schema.is_object()) {
                Some(schema) => self.output_schemas.insert(name.to_owned(), schema.clone()),
                None => self.output_schemas.remove(name),
            };
        }
    }

    fn waiting(&self) -> Option<(i64, &Request)> {
        self.latest.and_then(|id| Some((id, self.open.get(&id)?)))
    }

    /// The id of the request that a caller waits for, if a reply with another id has come in its place.
    pub fn misanswered(&self) -> Option<i64> {
        self.waiting().map(|(id, _)| id).filter(|id| self.misanswered == Some(*id))
    }

    /// The caller has stopped waiting for its request.
    pub fn abandon(&mut self) {
        self.latest = None;
    }

    pub fn awaits_line_end(&self) -> bool {
        self.unterminated.is_some()
    }

    /// A probe for the newest revision does not count once `initialize` has succeeded.
    pub fn connected(&mut self) {
        if self.era == Era::Handshake {
            self.rejections.retain(|rejection| rejection.method != DISCOVER);
        }
    }

    pub fn has_rejections(&self) -> bool {
        !self.rejections.is_empty() || self.unreadable.is_some() || self.unterminated.is_some()
    }

    /// The rejections since they were last taken.
    pub fn take(&mut self) -> Vec<Rejection> {
        let mut rejections = std::mem::take(&mut self.rejections);
        rejections.extend(self.unreadable.take());
        rejections.extend(self.unterminated.take());
        rejections
    }
}

/// As strict as the SDKs' parsers, which differ from serde_json's only in taking numbers of any size.
fn parse(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(text).or_else(|error: serde_json::Error| {
        if !error.to_string().starts_with("number out of range") {
            return Err(error);
        }
        let mut value = json::parse_keeping_digits(text)?;
        json::round_literals(&mut value);
        Ok(value)
    })
}
