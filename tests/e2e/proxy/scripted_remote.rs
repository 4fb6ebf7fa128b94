//! An MCP server on loopback whose tool `raw` replies with the text that it is given, on each HTTP transport.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Transport {
    Json,
    Events,
    LegacySse,
}

pub struct ScriptedRemote {
    pub entry: Value,
    state: Arc<State>,
}

struct State {
    transport: Transport,
    received: Mutex<String>,
    legacy_stream: Mutex<Option<TcpStream>>,
}

const EVENTS_HEAD: &str = "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: text/event-stream\r\n\r\n";

impl ScriptedRemote {
    pub fn start(transport: Transport) -> ScriptedRemote {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let kind = if transport == Transport::LegacySse { "sse" } else { "remote" };
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let state =
            Arc::new(State { transport, received: Mutex::default(), legacy_stream: Mutex::default() });
        let served = state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let _ = served.serve(stream);
            }
        });
        ScriptedRemote {
            entry: json!({"id": "a", "type": kind, "url": url, "protocol": "2025-06-18"}),
            state,
        }
    }

    /// The bodies of all requests, as they came.
    pub fn received(&self) -> String {
        self.state.received.lock().unwrap().clone()
    }
}

impl State {
    fn serve(&self, mut stream: TcpStream) -> std::io::Result<()> {
        let mut reader = BufReader::new(stream.try_clone()?);
        let head: Vec<_> =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = String::new();
        reader.take(length.unwrap_or(0)).read_to_string(&mut body)?;
        *self.received.lock().unwrap() += &body;
        let bare = |status| format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
        if body.is_empty() && self.transport == Transport::LegacySse {
            *self.legacy_stream.lock().unwrap() = Some(stream.try_clone()?);
            return write!(stream, "{EVENTS_HEAD}event: endpoint\ndata: /post\n\n");
        }
        let Ok(request) = body.parse::<Value>() else { return stream.write_all(bare(500).as_bytes()) };
        let arguments = &request["params"]["arguments"];
        if let Some(response) = arguments["response"].as_str() {
            return stream.write_all(response.as_bytes());
        }
        let result = match request["method"].as_str().unwrap_or_default() {
            "initialize" => {
                json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}})
            }
            "tools/list" => json!({"tools": [{"name": "raw", "inputSchema": {"type": "object"}}]}),
            "tools/call" => json!({"content": [{"type": "text", "text": "fine"}]}),
            _ => return stream.write_all(bare(202).as_bytes()),
        };
        let reply = match arguments["line"].as_str() {
            Some(line) => line.replace("ID", &request["id"].to_string()),
            None => json!({"jsonrpc": "2.0", "id": request["id"], "result": result}).to_string(),
        };
        let event = format!("id: 1\ndata: {}\n\n", reply.trim_end().replace('\n', "\ndata: "));
        match self.transport {
            Transport::Json => {
                write!(
                    stream,
                    "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: application/json\r\n\r\n{reply}"
                )
            }
            Transport::Events => write!(stream, "{EVENTS_HEAD}{event}"),
            Transport::LegacySse => {
                stream.write_all(bare(202).as_bytes())?;
                self.legacy_stream.lock().unwrap().as_ref().unwrap().write_all(event.as_bytes())
            }
        }
    }
}
