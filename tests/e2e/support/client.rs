//! An MCP client on STDIO. It checks every result against the tool's published output schema.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};

use serde_json::{Value, json};

use super::{PATIENCE, each, project};

/// The most that a call with default sizes may return.
const DEFAULT_REPLY_BYTES: usize = 20_000;

pub struct Client {
    pub child: Child,
    lines: Receiver<String>,
    stderr: std::fs::File,
    server: String,
    last_id: u64,
    validators: HashMap<String, jsonschema::Validator>,
    /// What it answers to any request of the server's, and those requests.
    pub answer: Value,
    pub asked: Vec<Value>,
    pub patience: std::time::Duration,
}

/// The `_meta` of a request in the revision that has no handshake.
pub fn new_revision(capabilities: Value) -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": capabilities,
    })
}

pub fn hello(version: &str) -> Value {
    json!({"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}})
}

impl Client {
    /// Starts the server, without a handshake.
    pub fn spawn(command: &mut Command) -> Client {
        let stderr = tempfile::tempfile().unwrap();
        let server =
            command.get_args().next().unwrap().to_string_lossy().trim_start_matches("mcp-").to_owned();
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(stderr.try_clone().unwrap())
            .spawn()
            .unwrap();
        let (sender, lines) = mpsc::channel();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        std::thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Client {
            child,
            lines,
            stderr,
            server,
            last_id: 0,
            validators: HashMap::new(),
            answer: Value::Null,
            asked: Vec::new(),
            patience: PATIENCE,
        }
    }

    pub fn connect(command: &mut Command) -> Client {
        Client::connect_able(command, json!({}))
    }

    pub fn connect_able(command: &mut Command, capabilities: Value) -> Client {
        let (mut client, mut hello) = (Client::spawn(command), hello("2025-06-18"));
        hello["capabilities"] = capabilities;
        assert_eq!(client.request("initialize", hello)["result"]["protocolVersion"], "2025-06-18");
        client.send_line(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
        client
    }

    /// For a server that some other program starts.
    pub fn checking(mut self, server: &str) -> Client {
        self.server = server.to_owned();
        self
    }

    pub fn send_line(&mut self, line: &str) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send_line(
            &json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}).to_string(),
        );
        self.last_id
    }

    /// The next line of stdout, which must be JSON-RPC.
    pub fn receive(&mut self) -> Value {
        let line =
            self.lines.recv_timeout(self.patience).unwrap_or_else(|error| panic!("{error}: {}", self.log()));
        let message: Value = serde_json::from_str(&line).unwrap_or_else(|_| panic!("not JSON: {line}"));
        assert_eq!(message["jsonrpc"], "2.0");
        message
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        loop {
            let message = self.receive();
            if message.get("method").is_some() && message.get("id").is_some() {
                self.send_line(
                    &json!({"jsonrpc": "2.0", "id": message["id"], "result": self.answer}).to_string(),
                );
                self.asked.push(message);
            } else if message["id"] == id {
                return message;
            }
        }
    }

    pub fn tools(&mut self) -> Value {
        self.request("tools/list", json!({}))["result"]["tools"].take()
    }

    /// The result of a call, or its error object.
    pub fn attempt(&mut self, tool: &str, arguments: Value) -> Result<Value, Value> {
        let reply = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let text = reply["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{reply}"));
        let value: Value = serde_json::from_str(text).unwrap();
        if reply["result"]["isError"] == true {
            assert!(
                value["ok"] == false
                    && value["message"].is_string()
                    && reply["result"].get("structuredContent").is_none()
            );
            assert_ne!(value["error"], "internal", "{tool} {arguments}: {}", self.log());
            return Err(value);
        }
        assert_eq!(reply["result"]["structuredContent"], value);
        let is_default = ["maxChars", "limit", "contextLines", "maxHeadings"]
            .iter()
            .all(|size| arguments.get(size).is_none());
        assert!(
            !is_default || text.len() <= DEFAULT_REPLY_BYTES,
            "{tool} {arguments} gave {} bytes",
            text.len()
        );
        self.output_schema(tool)
            .validate(&value)
            .unwrap_or_else(|error| panic!("{tool} breaks its schema: {error}"));
        Ok(value)
    }

    pub fn output_schema(&mut self, tool: &str) -> &jsonschema::Validator {
        let schema = project().join(format!("schemas/{}/{tool}.output.json", self.server));
        self.validators.entry(tool.to_owned()).or_insert_with(|| {
            jsonschema::validator_for(&serde_json::from_slice(&std::fs::read(schema).unwrap()).unwrap())
                .unwrap()
        })
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.attempt(tool, arguments).unwrap()
    }

    /// The message of a call that must fail with `code`.
    #[track_caller]
    pub fn failure(&mut self, code: &str, tool: &str, arguments: Value) -> String {
        let error = self.attempt(tool, arguments).unwrap_err();
        assert_eq!(error["error"], code, "{error}");
        error["message"].as_str().unwrap().to_owned()
    }

    /// Every reply of a paged call, following `next`.
    #[track_caller]
    pub fn all_replies(&mut self, tool: &str, arguments: Value) -> Vec<Value> {
        let mut replies = vec![self.call(tool, arguments)];
        while let Some(next) = replies.last().unwrap().get("next").cloned() {
            assert_eq!(replies.last().unwrap()["truncated"], true);
            replies.push(self.call(tool, next));
        }
        replies
    }

    /// The paths that a search finds, best first.
    #[track_caller]
    pub fn find(&mut self, query: &str) -> Vec<String> {
        self.find_with(json!({"query": query}))
    }

    #[track_caller]
    pub fn find_with(&mut self, arguments: Value) -> Vec<String> {
        each(&self.call("search", arguments)["results"], "path").into_iter().map(str::to_owned).collect()
    }

    pub fn log(&mut self) -> String {
        let mut log = String::new();
        self.stderr.rewind().unwrap();
        self.stderr.read_to_string(&mut log).unwrap();
        log
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
