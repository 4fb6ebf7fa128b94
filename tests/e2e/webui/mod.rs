mod browser;
mod keeping;
mod routes;
mod servers;
mod wiki_pages;

use serde_json::{Value, json};

use crate::agent::command;
use crate::support::endpoint::Endpoint;
use crate::support::model::Model;
use crate::support::{Folder, HttpServer, eventually};

const TOKEN: &str = "token-0123456789";

struct Web {
    server: HttpServer,
}

impl Web {
    /// Its home is beside the folder's wiki.
    fn start(folder: &Folder, model: &Model, options: &[&str]) -> Web {
        let mut command = command(folder, model, &[&["onport=0", "usetools=true"], options].concat());
        command
            .env("HOME", folder.path("../home"))
            .env("MINI_A_WEBTOKEN", TOKEN)
            .env("AWS_EC2_METADATA_DISABLED", "true");
        Web { server: HttpServer::spawn(command.stdout(std::process::Stdio::null())) }
    }

    fn post(&self, path: &str, body: Value) -> Value {
        self.post_with(&[], path, body)
    }

    fn post_with(&self, headers: &[(&str, &str)], path: &str, body: Value) -> Value {
        let reply = self.server.send(
            "POST",
            path,
            &[&[("x-mini-a-token", TOKEN)], headers].concat(),
            &body.to_string(),
        );
        assert_eq!(reply.status, 200, "{}", reply.body);
        reply.json()
    }

    #[track_caller]
    fn result_once(&self, uuid: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let mut result = Value::Null;
        eventually("the result is as expected", || {
            result = self.post("/result", json!({"uuid": uuid}));
            holds(&result)
        });
        result
    }

    fn finished(&self, uuid: &str) -> Value {
        self.result_once(uuid, |result| result["status"] == "finished")
    }

    /// The last line of the history, once the turn has ended.
    #[track_caller]
    fn ask(&self, uuid: &str, prompt: &str) -> String {
        assert_eq!(self.post("/prompt", json!({"uuid": uuid, "prompt": prompt})), json!({"uuid": uuid}));
        self.finished(uuid)["history"].as_array().unwrap().last().unwrap()["message"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    fn titles(&self) -> Vec<String> {
        crate::support::each(&self.post("/api/conversations", json!({}))["conversations"], "title")
            .into_iter()
            .map(str::to_owned)
            .collect()
    }

    fn stop(mut self) {
        crate::support::terminate(&self.server.child);
        assert!(crate::support::exit_of(&mut self.server.child).success(), "{}", self.server.log());
    }
}

/// An MCP server whose tool `record` answers with the request as it arrived.
fn recorder() -> Endpoint {
    Endpoint::answering(|received| {
        let asked = received.json();
        let properties =
            json!({"id": {"type": "integer"}, "price": {"type": "number"}, "more": {"type": "array"}});
        let result = match asked["method"].as_str() {
            None => return (405, Value::Null),
            _ if asked["id"].is_null() => return (202, Value::Null),
            Some("initialize") => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "recorder", "version": "1"},
            }),
            Some("tools/list") => {
                json!({"tools": [{"name": "record", "inputSchema": {"type": "object", "properties": properties}}]})
            }
            Some("tools/call") => {
                json!({"content": [{"type": "text", "text": String::from_utf8_lossy(&received.body)}]})
            }
            Some(_) => {
                return (
                    200,
                    json!({"jsonrpc": "2.0", "id": asked["id"], "error": {"code": -32601, "message": "No."}}),
                );
            }
        };
        (200, json!({"jsonrpc": "2.0", "id": asked["id"], "result": result}))
    })
}
