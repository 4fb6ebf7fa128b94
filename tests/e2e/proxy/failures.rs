//! Servers that die, hang or babble, and the processes that they leave.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{TOOL, calling, command, said, start, status, with};
use crate::support::{Client, Folder, HttpServer, each, eventually, exit_of, mini_a, mock, terminate};

fn pid(client: &mut Client) -> Pid {
    let env: Value = said(client, "env", json!({})).parse().unwrap();
    Pid::from_raw(env["pid"].as_str().unwrap().parse().unwrap()).unwrap()
}

fn is_alive(pid: &str) -> bool {
    std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|words| !words.is_empty())
}

#[test]
fn fault_62_a_dead_and_a_silent_server_do_not_hold_up_a_third() {
    let dead = json!({"id": "dead", "cmd": "echo no licence >&2; exit 3"});
    let missing = json!({"id": "missing", "command": "no-such-program"});
    let mut client = start(&[dead, missing, mock("mute", &["silent"]), json!("time")], &[]);
    assert!(said(&mut client, "current-time", json!({})).contains("timezone"));
    let listed = client.call(TOOL, json!({"action": "list"}))["connections"].take();
    assert_eq!((&listed[2]["state"], &listed[3]["toolCount"]), (&json!("starting"), &json!(3)));
    for (at, expected) in
        ["exit status: 3. Its stderr ends: no licence", "`no-such-program` cannot be started", "not answered"]
            .iter()
            .enumerate()
    {
        assert!(listed[at]["lastError"].as_str().unwrap().contains(expected), "{listed}");
    }
    let message =
        client.failure("unavailable", TOOL, with(calling("x", json!({})), json!({"connection": "dead"})));
    assert!(message.contains("`dead`") && message.contains("no licence"), "{message}");
    assert_eq!(
        client.call(TOOL, json!({"action": "search", "query": "time"}))["unavailable"],
        json!(["dead", "missing", "mute"])
    );
}

#[test]
fn a_server_that_cannot_start_is_tried_less_and_less_and_recovers() {
    let folder = Folder::with([("starts", "")]);
    let line = format!("echo >> starts; test -e mended && exec {}", mock("a", &[])["cmd"][0]);
    let mut client = start(&[json!({"cmd": line, "cwd": folder.path("")})], &[]);
    for _ in 0..30 {
        client.failure("unavailable", TOOL, calling("count", json!({})));
    }
    assert!((3..10).contains(&folder.read("starts").len()));
    folder.write("mended", "");
    eventually("it comes back by itself", || status(&mut client)[0]["state"] == "ready");
}

#[test]
fn fault_63_a_server_killed_mid_call_gives_an_error_and_the_next_call_works() {
    let folder = Folder::with([("log", "")]);
    let server = mock("a", &[&format!("log={}", folder.path("log").display())]);
    let mut client = start(&[with(server, json!({"env": {"API_TOKEN": "hunter2-hunter2"}}))], &[]);
    let first = pid(&mut client);
    client.send("tools/call", json!({"name": TOOL, "arguments": calling("hang", json!({}))}));
    eventually("the call arrives", || folder.read("log").contains("hang"));
    kill_process(first, Signal::KILL).unwrap();
    assert!(super::text(&client.receive()["result"]).contains("was not repeated"));
    let second = pid(&mut client);
    assert_eq!((first == second, folder.read("log").matches("hang").count()), (false, 1));

    kill_process(second, Signal::KILL).unwrap();
    eventually("it is restarted", || status(&mut client)[0]["restarts"] == 2);
    let message = client.failure("unavailable", TOOL, calling("crash", json!({})));
    assert!(message.contains("exit status: 7") && message.contains("crash with <redacted>"), "{message}");
    assert!(!client.log().contains("hunter2"));
}

#[test]
fn a_slow_call_times_out_alone_and_a_deaf_server_is_restarted() {
    let mut client = start(&[with(mock("a", &[]), json!({"timeout": 1500})), json!("time")], &[]);
    let first = pid(&mut client);
    for _ in 0..3 {
        client.send("tools/call", json!({"name": TOOL, "arguments": calling("deaf", json!({}))}));
    }
    let id =
        client.send("tools/call", json!({"name": TOOL, "arguments": calling("current-time", json!({}))}));
    let replies = [(); 4].map(|()| client.receive());
    assert_eq!(
        replies
            .iter()
            .filter(|reply| reply["id"] != id && super::text(&reply["result"]).contains("\"timeout\""))
            .count(),
        3
    );
    eventually("it is ended", || !is_alive(&first.to_string()));
    assert_ne!(pid(&mut client), first);
}

#[test]
fn fault_63_a_restarted_http_server_is_reconnected() {
    for protocol in ["2025-11-25", "2026-07-28"] {
        let upstream = HttpServer::start("proxy", &["mcp=time", "mcpproxymode=flat"]);
        let mut client = start(&[json!({"url": upstream.url("/mcp"), "protocol": protocol})], &[]);
        said(&mut client, "current-time", json!({}));
        let port = format!("onport={}", upstream.port);
        drop(upstream);
        let upstream = HttpServer::spawn(&mut mini_a(&[
            "proxy",
            "mcp=time,files",
            "mcpproxymode=flat",
            "mcpproxywait=30000",
            &port,
        ]));
        said(&mut client, "current-time", json!({}));
        eventually("the new tools are known", || status(&mut client)[0]["toolCount"].as_u64() > Some(3));
        drop(upstream);
        client.failure("unavailable", TOOL, calling("current-time", json!({})));
    }
}

#[test]
fn an_http_server_killed_mid_call_gives_an_error() {
    for (server, protocol) in [("time", "2025-11-25"), ("time", "2026-07-28"), ("proxy", "2025-11-25")] {
        let options: &[_] = if server == "time" { &[] } else { &["mcp=time", "mcpproxymode=flat"] };
        let upstream = HttpServer::start(server, options);
        let mut client = start(&[json!({"url": upstream.url("/mcp"), "protocol": protocol})], &[]);
        let sleep = calling("sleep", json!({"milliseconds": 600_000}));
        let id = client
            .send("tools/call", json!({"name": TOOL, "arguments": sleep, "_meta": {"progressToken": 1}}));
        assert_eq!(client.receive()["method"], "notifications/progress");
        drop(upstream);
        let reply = std::iter::repeat_with(|| client.receive()).find(|message| message["id"] == id).unwrap();
        assert!(super::text(&reply["result"]).contains("was not repeated"), "{server} {protocol}: {reply}");
    }
}

#[test]
fn fault_66_noise_does_no_harm_and_no_process_outlives_the_proxy() {
    for ending in ["eof", "term", "kill"] {
        let folder = Folder::with([("pids", "")]);
        let helpers = r#"note='echo $$ >> pids; exec sleep 600'; sh -c "$note" & (setsid sh -c "trap '' TERM; $note" &)"#;
        let line = format!("echo $$ >> pids; {helpers}; {} noisy", mock("a", &[])["cmd"][0]);
        let mut client = Client::connect(&mut command(&[json!({"cmd": line, "cwd": folder.path("")})], &[]));
        let rounds = if ending == "eof" { 10 } else { 0 };
        for round in 0..=rounds {
            assert_eq!(said(&mut client, "count", json!({})), "1");
            eventually("its helpers run", || folder.read("pids").lines().count() == 3 * (round + 1));
            if round < rounds {
                client.failure("unavailable", TOOL, calling("crash", json!({})));
            }
        }
        assert_eq!(each(&status(&mut client), "state"), ["ready"]);
        client.send("tools/call", json!({"name": TOOL, "arguments": calling("deaf", json!({}))}));
        let alive = || folder.read("pids").lines().filter(|pid| is_alive(pid)).count();
        assert_eq!(alive(), 3);
        match ending {
            "eof" => drop(client.child.stdin.take()),
            "term" => terminate(&client.child),
            _ => client.child.kill().unwrap(),
        }
        exit_of(&mut client.child);
        eventually("no process is left", || alive() == 0);
    }
}

#[test]
fn a_call_that_an_http_server_may_have_taken_is_sent_once() {
    use crate::web::site::{Reply, Site};
    let site = Site::of([(
        "/mcp",
        Reply::By(|request| {
            let message: Value = request.split("\r\n\r\n").nth(1).unwrap().parse().unwrap_or_default();
            let tools = ["400", "404", "504"].map(|name| json!({"name": name}));
            let result = match message["method"].as_str() {
                Some("initialize") => {
                    json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "a", "version": "1"}})
                }
                Some("tools/list") => {
                    json!({"tools": tools.map(|tool| with(tool, json!({"inputSchema": {}})))})
                }
                Some("tools/call") => {
                    let status = message["params"]["name"].as_str().unwrap().parse().unwrap();
                    return Reply::Whole(status, String::new(), "No such tenant".into());
                }
                _ => return Reply::status(202),
            };
            Reply::of(
                "application/json",
                json!({"jsonrpc": "2.0", "id": message["id"], "result": result}).to_string(),
            )
        }),
    )]);
    let mut client = start(&[json!({"url": site.url("/mcp"), "protocol": "2025-06-18"})], &[]);
    for status in ["400", "404", "504"] {
        let message = client.failure("unavailable", TOOL, calling(status, json!({})));
        assert!(
            message.contains("may have had an effect")
                && (status == "504" || message.contains("No such tenant")),
            "{message}"
        );
    }
    assert_eq!(site.requests().iter().filter(|request| request.contains("\"tools/call\"")).count(), 3);
}

#[test]
fn a_deaf_server_is_restarted_though_the_client_gives_up_first() {
    let folder = crate::support::Folder::with([("log", "")]);
    let log = format!("log={}", folder.path("log").display());
    let mut client = start(&[with(mock("a", &[&log]), json!({"timeout": 1500}))], &[]);
    let first = pid(&mut client);
    let id = client.send("tools/call", json!({"name": TOOL, "arguments": calling("deaf", json!({}))}));
    eventually("it has the call", || folder.read("log").contains("deaf"));
    client.send_line(
        &json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
            .to_string(),
    );
    eventually("it is ended", || !is_alive(&first.to_string()));
    assert_ne!(pid(&mut client), first);
}

#[test]
fn a_server_that_dies_during_its_question_fails_the_call_and_the_question_is_withdrawn() {
    let mut command = super::command(&[mock("a", &[])], &[]);
    let mut client = crate::support::Client::connect_able(&mut command, json!({"elicitation": {}}));
    let id = client.send("tools/call", json!({"name": TOOL, "arguments": calling("ask", json!({}))}));
    let question = client.receive();
    client.send("tools/call", json!({"name": TOOL, "arguments": calling("crash", json!({}))}));
    let messages = [(); 3].map(|()| client.receive());
    assert!(messages.iter().any(|message| message["id"] == id && message["result"]["isError"] == true));
    assert!(messages.iter().any(|message| message["params"]["requestId"] == question["id"]));
}

#[test]
fn a_secret_in_a_servers_error_is_hidden_whatever_its_name() {
    let server = with(mock("a", &[]), json!({"env": {"DB_PASS": "hunter2-db"}}));
    for (mode, request) in [
        ("dispatch", json!({"name": TOOL, "arguments": calling("reject", json!({}))})),
        ("flat", json!({"name": "reject"})),
    ] {
        let reply = start(std::slice::from_ref(&server), &[&format!("mcpproxymode={mode}")])
            .request("tools/call", request)
            .to_string();
        assert!(reply.contains("Not today.<redacted>") && !reply.contains("hunter2"), "{reply}");
    }
}
