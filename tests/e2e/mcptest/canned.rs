//! A server whose every reply a test writes, on STDIO or HTTP.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, LazyLock, Mutex};

use serde_json::{Value, json};

use crate::support::{Folder, Ran, mini_a, project, run};

pub const CALL: &str = "tools/call";
pub const TOOLS: &str = "tools/list";

/// The text of the reply to each method, with `@ID@` for the request's id.
#[derive(Clone)]
pub struct Canned {
    replies: BTreeMap<&'static str, String>,
    pub is_stateless: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    Stdio,
    Json,
    Events,
}

/// A server that can be reached for as long as this lives.
pub struct Served {
    /// A URL, or a command as a list.
    pub target: Value,
    _folder: Option<Folder>,
}

/// Sound results, which between them have every member that the protocol defines.
pub fn sound_results(is_stateless: bool) -> Vec<(&'static str, Value)> {
    let icons = json!([{"src": "data:image/png;base64,AA==", "mimeType": "image/png", "sizes": ["any"], "theme": "dark"}]);
    let annotations =
        json!({"audience": ["user"], "priority": 0.5, "lastModified": "2026-01-31T12:00:00+01:00"});
    let capabilities = json!({
        "tools": {"listChanged": false}, "prompts": {"listChanged": false},
        "resources": {"subscribe": false, "listChanged": false}, "experimental": {"x": {}},
    });
    let handshake = match is_stateless {
        true => (
            "server/discover",
            json!({"supportedVersions": ["2026-07-28"], "capabilities": capabilities, "instructions": "Be kind."}),
        ),
        false => (
            "initialize",
            json!({
                "protocolVersion": "2025-11-25", "capabilities": capabilities, "instructions": "Be kind.",
                "serverInfo": {"name": "canned", "version": "1", "title": "Canned", "description": "Fixed replies.", "websiteUrl": "https://example.com", "icons": icons},
            }),
        ),
    };
    let schema = json!({"type": "object", "properties": {"count": {"type": "integer"}}});
    let mut tool = json!({
        "name": "probe", "title": "Probe", "description": "Count.", "inputSchema": schema, "outputSchema": schema, "_meta": {},
        "annotations": {"title": "Probe", "readOnlyHint": true, "destructiveHint": false, "idempotentHint": true, "openWorldHint": false},
    });
    tool["outputSchema"]["required"] = json!(["count"]);
    if !is_stateless {
        tool["execution"] = json!({"taskSupport": "forbidden"});
    }
    let content = json!([
        {"type": "text", "text": "Three.", "annotations": annotations, "_meta": {}},
        {"type": "image", "data": "AAEC", "mimeType": "image/png"},
        {"type": "audio", "data": "AAE=", "mimeType": "audio/wav"},
        {"type": "resource_link", "uri": "note://a", "name": "a"},
        {"type": "resource", "resource": {"uri": "note://a", "text": "A note."}},
    ]);
    let mut results = vec![
        handshake,
        (TOOLS, json!({"tools": [tool]})),
        (CALL, json!({"content": content, "structuredContent": {"count": 3}, "isError": false, "_meta": {}})),
        (
            "resources/list",
            json!({"resources": [{"uri": "note://a", "name": "a", "title": "A", "description": "A note.", "mimeType": "text/plain", "size": 7, "_meta": {}}]}),
        ),
        (
            "resources/templates/list",
            json!({"resourceTemplates": [{"uriTemplate": "note://{name}", "name": "note", "mimeType": "text/plain"}]}),
        ),
        (
            "resources/read",
            json!({"contents": [{"uri": "note://a", "mimeType": "text/plain", "text": "A note.", "_meta": {}}, {"uri": "note://b", "blob": "AAEC"}]}),
        ),
        (
            "prompts/list",
            json!({"prompts": [{"name": "greet", "arguments": [{"name": "who", "title": "Who", "description": "A name.", "required": false}]}]}),
        ),
        (
            "prompts/get",
            json!({"description": "A greeting.", "messages": [{"role": "user", "content": {"type": "text", "text": "Hello."}}]}),
        ),
    ];
    for (method, result) in results.iter_mut().filter(|_| is_stateless) {
        result["resultType"] = "complete".into();
        if ![CALL, "prompts/get"].contains(method) {
            result["ttlMs"] = 0.into();
            result["cacheScope"] = "private".into();
        }
    }
    results
}

pub fn reply(result: &Value) -> String {
    format!("{{\"jsonrpc\":\"2.0\",\"id\":@ID@,\"result\":{result}}}\n")
}

pub const UNKNOWN_METHOD: &str =
    "{\"jsonrpc\":\"2.0\",\"id\":@ID@,\"error\":{\"code\":-32601,\"message\":\"No such method.\"}}\n";

impl Canned {
    pub fn sound(is_stateless: bool) -> Canned {
        let replies =
            sound_results(is_stateless).into_iter().map(|(method, result)| (method, reply(&result)));
        Canned { replies: replies.collect(), is_stateless }.answering("other", UNKNOWN_METHOD)
    }

    pub fn answering(mut self, method: &'static str, text: impl Into<String>) -> Canned {
        self.replies.insert(method, text.into());
        self
    }

    /// Sets the member at `path` in the sound result of `method`, or with `None` removes it.
    pub fn with(self, method: &'static str, path: &str, value: Option<Value>) -> Canned {
        let (_, mut result) =
            sound_results(self.is_stateless).into_iter().find(|(known, _)| *known == method).unwrap();
        let (parent, key) = path.rsplit_once('/').unwrap();
        match (result.pointer_mut(parent).unwrap(), value) {
            (Value::Array(items), value) => items[key.parse::<usize>().unwrap()] = value.unwrap(),
            (object, Some(value)) => object[key] = value,
            (object, None) => drop(object.as_object_mut().unwrap().shift_remove(key)),
        }
        self.answering(method, reply(&result))
    }

    pub fn serve(&self, transport: Transport) -> Served {
        if transport == Transport::Stdio {
            let folder =
                Folder::with(self.replies.iter().map(|(method, text)| (method.replace('/', "_"), text)));
            let target = json!(["/bin/sh", project().join("tests/servers/canned.sh"), folder.path("")]);
            return Served { target, _folder: Some(folder) };
        }
        let (port, servers) = &*LISTENER;
        let mut servers = servers.lock().unwrap();
        servers.push((self.clone(), transport));
        Served { target: format!("http://127.0.0.1:{port}/{}", servers.len() - 1).into(), _folder: None }
    }
}

impl Served {
    pub fn option(&self) -> String {
        let key = if self.target.is_array() { "cmd" } else { "url" };
        format!("mcp={}", json!({key: self.target}))
    }

    pub fn test(&self, words: &[&str]) -> Ran {
        run(&mut mini_a(&[&["mcptest", &self.option()], words].concat()))
    }

    /// Runs the tester in the way that makes it send `method`.
    pub fn test_method(&self, method: &str) -> Ran {
        self.test(match method {
            CALL => &["--", "probe"],
            "resources/read" | "prompts/get" => &["check=true"],
            _ => &["list=true"],
        })
    }
}

type Servers = Arc<Mutex<Vec<(Canned, Transport)>>>;

/// One port has all the servers on HTTP, each at the path of its number.
static LISTENER: LazyLock<(u16, Servers)> = LazyLock::new(|| {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let servers = Servers::default();
    let known = servers.clone();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let known = known.clone();
            std::thread::spawn(move || answer(stream, &known));
        }
    });
    (port, servers)
});

fn answer(mut stream: TcpStream, servers: &Servers) -> Option<()> {
    let mut reader = BufReader::new(&stream);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length =
        head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    let request: Value = serde_json::from_slice(&body).unwrap_or_default();
    let number: usize = head.first()?.split(' ').nth(1)?[1..].parse().ok()?;
    let (server, transport) = servers.lock().unwrap()[number].clone();
    let (status, kind, text) = match (request["method"].as_str(), request.get("id")) {
        (None, _) => (405, "text/plain", String::new()),
        (_, None) => (202, "text/plain", String::new()),
        (Some(method), Some(id)) => {
            let text = server
                .replies
                .get(method)
                .unwrap_or(&server.replies["other"])
                .replace("@ID@", &id.to_string());
            match transport {
                Transport::Events => (200, "text/event-stream", format!("data: {}\n\n", text.trim_end())),
                _ => (200, "application/json", text),
            }
        }
    };
    let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-type: {kind}");
    stream.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{text}", text.len()).as_bytes()).ok()
}
