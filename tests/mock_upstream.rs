//! An MCP server on STDIO that misbehaves on request, for the tests of `proxy` and `mcptest`.
//!
//! Its arguments are switches: `noisy`, `silent`, `modern`, `odd` (unportable tools), `app` (tools of an MCP App),
//! `camera` (a picture with an output schema), `many=N`, `tool=NAME`, `shelf=N` (resources), `calls=ITS_NAME`,
//! `slow=MS` (to start), `log=FILE`.

#![allow(clippy::unwrap_used)]

use std::io::{BufRead, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

static CALLS: AtomicU64 = AtomicU64::new(0);
static ADDED: AtomicU64 = AtomicU64::new(0);

fn switch(name: &str) -> Option<String> {
    std::env::args().find_map(|word| Some(word.strip_prefix(name)?.trim_start_matches('=').to_owned()))
}

fn write(line: &str) {
    let _ = std::io::stdout().write_all(format!("{line}\n").as_bytes());
}

fn send(mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    write(&message.to_string());
}

fn text(text: impl ToString) -> Value {
    json!({"content": [{"type": "text", "text": text.to_string()}]})
}

fn tools() -> Vec<Value> {
    let plain = |name: &str, about: &str| json!({"name": name, "description": about, "inputSchema": {"type": "object", "properties": {}}});
    let simple = "crash hang deaf progress ask grow big fail reject picture raw env search get-a_b__c count";
    let mut tools: Vec<_> = simple.split(' ').map(|name| plain(name, "For tests.")).collect();
    tools.last_mut().unwrap()["annotations"] = json!({"readOnlyHint": true, "idempotentHint": true});
    let address = json!({"type": "object", "required": ["city"], "properties": {"city": {"type": "string"}}});
    tools.push(json!({"name": "echo", "description": "Repeats a message.", "inputSchema": {
        "type": "object", "required": ["message"], "properties": {
            "message": {"type": "string", "description": "What to say."},
            "times": {"type": "integer", "default": 2},
            "tone": {"type": "string", "enum": ["calm", "loud"]},
            "address": address,
            "tags": {"type": "array", "items": {"type": "string"}},
        },
    }}));
    tools.push(plain("createPullRequest", "Proposes changes to a repository."));
    tools.push(plain(
        "list_issues",
        "Shows the open tickets of a repository, and any pull request that mentions them.",
    ));
    if switch("odd").is_some() {
        tools.push(plain("list_issues", "The same name again."));
        tools.push(json!({"name": "broken", "inputSchema": "none", "description": 7, "outputSchema": {"type": "array"}}));
        let members = json!({"any": true, "list": {"type": "array"}, "linked": {"$ref": "#/$defs/x"}});
        tools.push(json!({"name": "odd.name", "description": "Odd.", "inputSchema": {"type": "object", "properties": members}}));
    }
    if switch("app").is_some() {
        for (name, visibility) in
            [("confirm_purchase", json!(["app"])), ("show_purchase", json!(["model", "app"]))]
        {
            let mut tool = plain(name, "Concerns a purchase.");
            tool["_meta"] = json!({"ui": {"visibility": visibility}});
            tools.push(tool);
        }
    }
    if switch("camera").is_some() {
        let mut tool = plain("shoot", "Takes a picture.");
        tool["outputSchema"] =
            json!({"type": "object", "required": ["width"], "properties": {"width": {"type": "integer"}}});
        tools.push(tool);
    }
    tools.extend(switch("tool").map(|name| plain(&name, "For tests.")));
    let more = switch("many").map_or(0, |count| count.parse().unwrap()) + ADDED.load(Ordering::Relaxed);
    tools.extend((0..more).map(|number| {
        plain(&format!("extra_{number}"), &format!("Does job number {number}, as well as it can be done."))
    }));
    tools
}

fn call(id: &Value, params: &Value) -> Option<Value> {
    let (arguments, count) = (&params["arguments"], CALLS.fetch_add(1, Ordering::Relaxed) + 1);
    let question = json!({"message": format!("Who? ({count})"), "requestedSchema": {"type": "object", "properties": {"name": {"type": "string", "default": "Ada"}}}});
    Some(match params["name"].as_str().unwrap() {
        "crash" => {
            eprintln!("about to crash with {}", std::env::var("API_TOKEN").unwrap_or_default());
            std::process::exit(7)
        }
        "hang" => return None,
        "deaf" => loop {
            std::thread::sleep(Duration::from_secs(60));
        },
        "progress" => {
            for step in 1..=3 {
                let notice = json!({"progressToken": params["_meta"]["progressToken"], "progress": step, "total": 3, "message": "step"});
                send(json!({"method": "notifications/progress", "params": notice}));
            }
            text("done")
        }
        "ask" if switch("modern").is_none() => {
            send(json!({"id": format!("ask {id}"), "method": "elicitation/create", "params": question}));
            return None;
        }
        "ask" if params["requestState"] == "asked" => text(&params["inputResponses"]["who"]),
        "ask" => {
            let requests = json!({"who": {"method": "elicitation/create", "params": question}});
            json!({"resultType": "input_required", "requestState": "asked", "inputRequests": requests})
        }
        "grow" => {
            ADDED.fetch_add(1, Ordering::Relaxed);
            send(json!({"method": "notifications/tools/list_changed"}));
            text("grown")
        }
        "big" if let Some(rows) = arguments["structure"].as_u64() => {
            let rows = vec![r#"{"a":1,"b":[1,2]}"#; rows as usize].join(",");
            write(&format!(
                r#"{{"jsonrpc":"2.0","id":{id},"result":{{"structuredContent":{{"rows":[{rows}]}}}}}}"#
            ));
            return None;
        }
        "big" => match arguments["rows"].as_u64() {
            Some(rows) => {
                let row = |n| {
                    format!(
                        r#"{{"id":{n},"name":"row é {n}","owner":{{"login":"user{}"}},"note":"{}"}}"#,
                        n % 7,
                        "lorem ipsum ".repeat(8)
                    )
                };
                text(format!(
                    r#"{{"total":{rows},"rows":[{}]}}"#,
                    (0..rows).map(row).collect::<Vec<_>>().join(",")
                ))
            }
            None => text(
                arguments["text"]
                    .as_str()
                    .unwrap_or_default()
                    .repeat(arguments["times"].as_u64().unwrap_or(1) as usize),
            ),
        },
        "fail" => {
            json!({"isError": true, "content": [{"type": "text", "text": "It went wrong."}], "structuredContent": {"code": 5}})
        }
        "reject" => {
            let message = format!("Not today.{}", std::env::var("DB_PASS").unwrap_or_default());
            send(json!({"id": id, "error": {"code": -32099, "message": message, "data": {"retry": false}}}));
            return None;
        }
        "picture" => {
            let blocks = json!([{"type": "text", "text": "A dot."}, {"type": "image", "data": "R0lGODdh", "mimeType": "image/gif"}]);
            json!({"content": blocks, "_meta": {"trace": 1}})
        }
        "shoot" => {
            json!({"content": [{"type": "image", "data": "R0lGODdh", "mimeType": "image/gif"}], "structuredContent": {"width": 1}})
        }
        "raw" if let Some(line) = arguments["line"].as_str() => {
            let mut stdout = std::io::stdout();
            let _ = stdout
                .write_all(line.replace("ID", &id.to_string()).as_bytes())
                .and_then(|()| stdout.flush());
            return None;
        }
        "raw" => {
            write(&format!(
                r#"{{"result":{},"jsonrpc":"2.0","id":{id}}}"#,
                arguments["result"].as_str().unwrap()
            ));
            return None;
        }
        "env" => text(Value::from_iter(
            std::env::vars().chain([("pid".to_owned(), std::process::id().to_string())]),
        )),
        "count" => text(count),
        "echo" => json!({"content": text(arguments)["content"], "structuredContent": arguments}),
        name => text(format!("{name} of {}", switch("name").unwrap_or_default())),
    })
}

fn answer(method: &str, id: &Value, params: &Value) -> Option<Value> {
    let capabilities =
        json!({"tools": {"listChanged": switch("modern").is_none()}, "prompts": {}, "resources": {}});
    let info = json!({"name": switch("calls").as_deref().unwrap_or("mock"), "version": "1"});
    let name = switch("name").unwrap_or_default();
    Some(match (method, switch("modern")) {
        ("initialize", None) => {
            json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": info})
        }
        ("server/discover", Some(_)) => {
            let meta = json!({"io.modelcontextprotocol/serverInfo": info});
            json!({"resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": capabilities, "_meta": meta, "ttlMs": 0, "cacheScope": "private"})
        }
        // The second page repeats the end of the first.
        ("tools/list", _) if params["cursor"] == "more" => json!({"tools": tools()[4..]}),
        ("tools/list", _) => json!({"tools": tools()[..5], "nextCursor": "more"}),
        ("tools/call", _) => call(id, params)?,
        ("resources/list", _) if let Some(count) = switch("shelf") => {
            let count: usize = count.parse().unwrap();
            let first = params["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
            let end = count.min(first + 400);
            let resource =
                |number| json!({"uri": format!("mock://shelf/{number}"), "name": format!("book {number}")});
            json!({"resources": Value::from_iter((first..end).map(resource)), "nextCursor": (end < count).then(|| end.to_string())})
        }
        ("resources/read", _) if params["uri"] == "mock://dot" => {
            json!({"contents": [{"uri": params["uri"], "blob": "R0lGODdh", "mimeType": "image/gif"}]})
        }
        ("resources/read", _) if params["uri"] == "mock://long" => {
            let lines: String = (0..50_000).map(|number| format!("line {number}\n")).collect();
            json!({"contents": [{"uri": params["uri"], "text": lines}]})
        }
        ("resources/list", _) => json!({"resources": [{"uri": "mock://readme", "name": "readme"}]}),
        ("resources/templates/list", _) => {
            json!({"resourceTemplates": [{"uriTemplate": "mock://users/{user}", "name": "user"}]})
        }
        ("resources/read", _) => {
            json!({"contents": [{"uri": params["uri"], "text": format!("Written by {name}.")}]})
        }
        ("prompts/list", _) => {
            json!({"prompts": [{"name": "greet", "arguments": [{"name": "who", "required": true}]}]})
        }
        ("prompts/get", _) => {
            let content =
                json!({"type": "text", "text": format!("{name} greets {}", params["arguments"]["who"])});
            json!({"messages": [{"role": "user", "content": content}]})
        }
        _ => {
            send(json!({"id": id, "error": {"code": -32601, "message": "No such method."}}));
            return None;
        }
    })
}

fn main() {
    std::thread::sleep(Duration::from_millis(switch("slow").map_or(0, |ms| ms.parse().unwrap())));
    if switch("noisy").is_some() {
        write("Welcome to the mock!\n[1, 2]");
        send(json!({"method": "notifications/tools/list_changed"}));
        eprint!("{}", "a long line of logs\n".repeat(55_000));
        let _ = std::io::stdout().write_all(b"no line end: ");
    }
    for line in std::io::stdin().lock().lines().map_while(Result::ok).filter(|_| switch("silent").is_none()) {
        if let Some(path) = switch("log") {
            std::fs::File::options()
                .create(true)
                .append(true)
                .open(path)
                .unwrap()
                .write_all(format!("{line}\n").as_bytes())
                .unwrap();
        }
        let message: Value = serde_json::from_str(&line).unwrap();
        match (message["method"].as_str(), &message["id"]) {
            (_, Value::Null) => {}
            (Some(method), id) => answer(method, id, &message["params"])
                .into_iter()
                .for_each(|result| send(json!({"id": id, "result": result}))),
            (None, id) => {
                let call: Value = id.as_str().unwrap().trim_start_matches("ask ").parse().unwrap();
                send(json!({"id": call, "result": text(&message["result"])}));
            }
        }
    }
}
