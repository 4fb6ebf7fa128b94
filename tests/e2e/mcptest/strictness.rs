//! The tester fails on whatever an official SDK rejects.

use std::process::Command;

use serde_json::{Value, json};

use super::canned::{CALL, Canned, Served, TOOLS, Transport, UNKNOWN_METHOD, reply, sound_results};
use crate::agent::assert_has;
use crate::support::{Client, Folder, Terminal, exit_of, installed, mini_a, project, run};

struct Case {
    server: Canned,
    method: &'static str,
    /// What the tester must say. A sound server has `None`.
    says: Option<String>,
    transports: &'static [Transport],
}

const EVERYWHERE: &[Transport] = &[Transport::Stdio, Transport::Json, Transport::Events];
const STDIO: &[Transport] = &[Transport::Stdio];
const RESULT: &str = r#""result":{"content":[],"structuredContent":{"count":3}}"#;

/// The sound server with one member of a result changed, and the path at which that is a fault.
fn changed_members() -> Vec<Case> {
    let output = "/tools/0/outputSchema/properties/count";
    let handshake = [
        ("initialize", "/serverInfo/version", None, Some("")),
        ("initialize", "/protocolVersion", Some(json!("2025-01-01")), Some("")),
        ("initialize", "/capabilities/tools", Some(json!(true)), Some("")),
        ("initialize", "/instructions", Some(Value::Null), Some("")),
        (TOOLS, "/nextCursor", Some(Value::Null), Some("")),
        (TOOLS, "/tools/0/inputSchema", Some(json!({})), Some("/type")),
        (TOOLS, "/tools/0/inputSchema/required", Some(json!("count")), Some("")),
        (TOOLS, output, Some(json!({"type": "int"})), Some("/type")),
        (
            TOOLS,
            "/tools/0/outputSchema/$schema",
            Some(json!("http://json-schema.org/draft-07/schema#")),
            None,
        ),
        (CALL, "/content", Some(json!("Three.")), Some("")),
        (CALL, "/content", None, Some("")),
        (CALL, "/content", Some(json!([])), None),
        (CALL, "/content/0/text", Some(json!(3)), Some("")),
        (CALL, "/content/0/type", Some(json!("json")), Some("")),
        (CALL, "/content/0/annotations/priority", Some(json!(2)), Some("")),
        (CALL, "/content/0/annotations/lastModified", Some(json!("2026-01-31T12:00:00")), Some("")),
        (CALL, "/content/0/annotations/lastModified", Some(json!("2026-02-30T12:00:00Z")), Some("")),
        (CALL, "/content/1/data", Some(json!("data:image/png;base64,AAEC")), Some("")),
        (CALL, "/content/1/data", Some(json!("AA\nE")), None),
        (CALL, "/content/2/mimeType", None, Some("")),
        (CALL, "/content/3/name", None, Some("")),
        (CALL, "/content/4/resource/text", None, Some("")),
        (CALL, "/isError", Some(json!("false")), Some("")),
        (CALL, "/structuredContent", None, Some("")),
        (CALL, "/structuredContent", Some(json!([3])), Some("")),
        (CALL, "/structuredContent/count", Some(json!("three")), Some("")),
        (CALL, "/structuredContent/count", Some(json!(3.0)), None),
        (CALL, "/unknown", Some(json!(1)), None),
        ("resources/list", "/resources/0/size", Some(json!(1.5)), Some("")),
        ("resources/templates/list", "/resourceTemplates", None, Some("")),
        ("resources/read", "/contents/1/blob", Some(json!("not base64!")), Some("")),
        ("prompts/list", "/prompts/0/arguments", Some(json!({})), Some("")),
        ("prompts/get", "/messages/0/role", Some(json!("system")), Some("")),
        ("prompts/get", "/messages/0/content", Some(json!("Hello.")), Some("")),
    ];
    let stateless = [
        (CALL, "/resultType", None, Some("")),
        (CALL, "/unknown", Some(json!(1)), None),
        (TOOLS, "/cacheScope", None, Some("")),
        (TOOLS, "/tools/0/outputSchema", Some(json!({"type": "array", "items": {}})), None),
        (TOOLS, "/tools/0/inputSchema/properties/count/x-mcp-header", Some(json!("A B")), Some("")),
    ];
    let all =
        handshake.into_iter().map(|row| (false, row)).chain(stateless.into_iter().map(|row| (true, row)));
    all.map(|(is_stateless, (method, path, value, below))| {
        let server = Canned::sound(is_stateless).with(method, path, value);
        // An SDK may compile an output schema only when its tool is called.
        let method = if path == output { CALL } else { method };
        Case {
            server,
            method,
            says: below.map(|below| format!("/result{path}{below}")),
            transports: EVERYWHERE,
        }
    })
    .collect()
}

/// Whole replies to a call.
fn written_replies() -> Vec<Case> {
    let sound = format!(r#"{{"jsonrpc":"2.0","id":@ID@,{RESULT}}}"#);
    let progress =
        r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":1}}"#;
    let rows = [
        (format!("{sound}\n"), None, EVERYWHERE),
        (format!("{sound}\r\n"), None, STDIO),
        (format!("{progress}\n\n{sound}\n"), None, STDIO),
        (format!("Working...\n{sound}\n"), None, STDIO),
        (sound.replace(":3", ":3,\"big\":1e999") + "\n", None, STDIO),
        (sound.replace("@ID@", "9999") + "\n", Some("the id of the request, and is 9999"), EVERYWHERE),
        (sound.replace("@ID@", "0") + "\n", Some("the id of the request, and is 0"), STDIO),
        (sound.replace("\"id\":@ID@,", "") + "\n", Some("/id: It is missing"), STDIO),
        (sound.replace("\"jsonrpc\":\"2.0\",", "") + "\n", Some("/jsonrpc: It is missing"), EVERYWHERE),
        (sound.replace("\"2.0\"", "2") + "\n", Some("/jsonrpc: It must be"), STDIO),
        (sound.replace("\"id\"", "\"error\":null,\"id\"") + "\n", Some("/error: "), EVERYWHERE),
        (sound.replace("\"id\"", "\"took\":3,\"id\"") + "\n", Some("/took: "), EVERYWHERE),
        (
            sound.replace(RESULT, "\"result\":\"Three.\"") + "\n",
            Some("/result: It must be an object"),
            EVERYWHERE,
        ),
        (sound.replace(RESULT, "\"error\":\"No.\"") + "\n", Some("/error: It must be an object"), EVERYWHERE),
        (sound.replace(":3", ":NaN") + "\n", Some("It is not JSON"), EVERYWHERE),
        (sound.replace(',', ",\n") + "\n", Some("one line to itself"), STDIO),
        (format!("Working...{sound}\n"), Some("one line to itself"), STDIO),
        (format!("\u{feff}{sound}\n"), Some("It is not JSON"), STDIO),
        (format!("[{sound}]\n"), Some("It must be an object, and is a list"), STDIO),
        (sound.replace(":3", r#":3,"cut":"\ud83d""#) + "\n", Some("It is not JSON"), STDIO),
        (sound.clone(), Some("no line end"), STDIO),
    ];
    let case = |(text, says, transports): (String, Option<&str>, _)| Case {
        server: Canned::sound(false).answering(CALL, text),
        method: CALL,
        says: says.map(str::to_owned),
        transports,
    };
    rows.into_iter().map(case).collect()
}

/// Faults that take two replies to see, or that a later sound reply must not hide.
fn related_replies() -> Vec<Case> {
    let with_format = |format: &str, value: &str| {
        let schema = json!({"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "properties": {"at": {"type": "string", "format": format}}});
        Canned::sound(false).with(TOOLS, "/tools/0/outputSchema", Some(schema)).with(
            CALL,
            "/structuredContent/at",
            Some(value.into()),
        )
    };
    let greeting = format!("Starting...{}", reply(&sound_results(false)[0].1));
    let failure = reply(&json!({"content": [], "isError": true, "structuredContent": {"error": "No."}}));
    let rows = [
        (with_format("date-time", "2026-01-31T12:00:00Z"), None),
        (with_format("date-time", "2026-01-31T12:00:00"), Some("/result/structuredContent/at")),
        (with_format("uuid", "17"), Some("/result/structuredContent/at")),
        (Canned::sound(false).answering(CALL, failure), Some("/result/structuredContent: ")),
        (Canned::sound(false).with("initialize", "/capabilities/tools", None), Some("lack `tools`")),
        (Canned::sound(false).answering("initialize", greeting), Some("`initialize`")),
    ];
    let case = |(server, says): (Canned, Option<&str>)| Case {
        server,
        method: CALL,
        says: says.map(str::to_owned),
        transports: STDIO,
    };
    rows.into_iter().map(case).collect()
}

/// Each case on each of its transports.
fn served(cases: &[Case]) -> Vec<(&Case, Transport, Served)> {
    let pairs = cases.iter().flat_map(|case| case.transports.iter().map(move |transport| (case, *transport)));
    pairs.map(|(case, transport)| (case, transport, case.server.serve(transport))).collect()
}

fn side_by_side<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(4));
        let threads: Vec<_> =
            shares.map(|share| scope.spawn(|| share.iter().map(&work).collect::<Vec<_>>())).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

fn assert_judged(cases: &[Case]) {
    let misjudged = side_by_side(&served(cases), |(case, transport, server)| {
        let ran = server.test_method(case.method);
        let said = ran.stdout + &ran.stderr;
        let is_right = match &case.says {
            Some(says) => ran.code == 1 && said.contains(says) && !said.contains("did not answer"),
            None => ran.code == 0,
        };
        (!is_right).then(|| format!("{transport:?} {:?}: exit {}, {said}\n", case.says, ran.code))
    });
    let misjudged: String = misjudged.into_iter().flatten().collect();
    assert!(misjudged.is_empty(), "{misjudged}");
}

#[test]
fn a_wrong_member_is_named_by_its_path() {
    assert_judged(&changed_members());
    assert_judged(&related_replies());
}

#[test]
fn a_wrong_envelope_id_or_line_end_is_named_and_not_taken_for_silence() {
    assert_judged(&written_replies());
}

#[test]
fn a_rejected_result_is_still_shown_and_the_proxy_still_passes_it_on() {
    let server = Canned::sound(false).with(CALL, "/content", Some("Three.".into())).serve(Transport::Stdio);
    assert_eq!(server.test(&["--", "probe"]).json()["content"], "Three.");

    let mut terminal = Terminal::run(&mini_a(&["mcptest", &server.option()]));
    for (question, keys) in [("What next?", "\r"), ("Tool", "\r"), ("Arguments", "\r")] {
        terminal.answer(question, keys);
    }
    for expected in
        ["\"Three.\"\nstructuredContent", "/result/content: It must be a list", "✗ Some clients will fail"]
    {
        terminal.sees(expected);
    }
    terminal.answer("What next?", "quit\r");
    assert_eq!(exit_of(&mut terminal.child).code(), Some(1));

    let text = r#"{"jsonrpc":"2.0","id":"@ID@","error":null,"result":{"content":[{"type":"text","text":"Three."}]}}"#;
    let server = Canned::sound(false).answering(CALL, text).serve(Transport::Stdio);
    assert_has(
        &server.test(&["--", "probe"]).stderr,
        &["/id: ", "/error: ", "/structuredContent: ", "no line end"],
    );
    let mut proxy = Client::connect(&mut mini_a(&["proxy", &server.option()]));
    proxy.send(
        "tools/call",
        json!({"name": "proxy-dispatch", "arguments": {"action": "call", "tool": "probe"}}),
    );
    let passed = proxy.receive()["result"].take();
    assert!(passed["isError"] != true && passed.to_string().contains("Three."), "{passed}");
}

/// The severity and the path of each finding of `rule`, and the exit code.
fn checked(server: Canned, rule: &str) -> (Vec<String>, i32) {
    let ran = server.serve(Transport::Stdio).test(&["check=true"]);
    let report = ran.json();
    let findings = report["findings"].as_array().unwrap().iter().filter(|finding| finding["rule"] == rule);
    let place = |finding: &Value| {
        format!("{} {}", finding["severity"].as_str().unwrap(), finding["path"].as_str().unwrap())
    };
    let mut places: Vec<_> = findings.map(place).collect();
    places.sort();
    (places, ran.code)
}

#[test]
fn check_names_invalid_schemas_and_defaults() {
    let properties = json!({
        "a": {"type": "int"},
        "b": {"type": "string", "required": true, "default": 3},
        "c": {"type": "array", "items": {"type": "integer", "minimum": "1"}},
        "d": {"type": "string", "default": null},
        "e": {"type": "string", "enum": ["x"], "default": "y"},
        "default": {"type": "number", "default": 1},
    });
    let with =
        |properties| Canned::sound(false).with(TOOLS, "/tools/0/inputSchema/properties", Some(properties));
    let at = |places: &[(&str, &str)]| {
        (
            places
                .iter()
                .map(|(severity, path)| format!("{severity} /inputSchema/properties/{path}"))
                .collect(),
            1,
        )
    };
    assert_eq!(
        checked(with(properties.clone()), "invalid-schema"),
        at(&[("error", "a/type"), ("error", "b/required"), ("error", "c/items/minimum")])
    );
    assert_eq!(
        checked(with(properties), "default"),
        at(&[("error", "b/default"), ("error", "e/default"), ("warning", "d/default")])
    );
    for broken in [json!({"type": "string", "pattern": "("}), json!({"$ref": "#/$defs/none"})] {
        assert_eq!(checked(with(json!({"a": broken})), "invalid-schema").0.len(), 1);
    }
}

#[test]
fn check_names_capabilities_that_are_declared_and_refused() {
    let refusing = |method| Canned::sound(false).answering(method, UNKNOWN_METHOD);
    let declaring = |path: &str, value| {
        Canned::sound(false).with("initialize", &format!("/capabilities/{path}"), Some(value))
    };
    for (server, capability) in [
        (refusing(TOOLS), "tools"),
        (refusing("resources/list"), "resources"),
        (refusing("resources/read"), "resources"),
        (refusing("prompts/list"), "prompts"),
        (refusing("prompts/get"), "prompts"),
        (declaring("resources/subscribe", json!(true)), "resources/subscribe"),
        (declaring("logging", json!({})), "logging"),
        (declaring("completions", json!({})), "completions"),
    ] {
        assert_eq!(checked(server, "capability"), (vec![format!("error /capabilities/{capability}")], 1));
    }
    let without_templates = checked(refusing("resources/templates/list"), "capability");
    assert_eq!(without_templates, (vec!["warning /capabilities/resources".to_owned()], 0));
    let wants_arguments =
        Canned::sound(false).answering("prompts/get", UNKNOWN_METHOD.replace("32601", "32602"));
    for server in [wants_arguments, Canned::sound(true)] {
        assert_eq!(checked(server, "capability"), (Vec::new(), 0));
    }
}

#[test]
fn a_line_that_is_too_long_for_typescript_is_named() {
    let server = Canned::sound(false).with(CALL, "/content/0/text", Some("x".repeat(10 << 20).into()));
    let ran = server.serve(Transport::Stdio).test(&["--", "probe"]);
    assert!(ran.code == 1 && ran.stderr.contains("over 10485760 bytes"), "{}", ran.stderr);
}

#[test]
#[ignore = "needs the reference servers"]
fn the_reference_servers_are_clean() {
    let folder = Folder::with([("a.txt", "A")]);
    let node = |name: &str| {
        json!([installed("node/bin/node"), installed(&format!("node_modules/.bin/{name}")), folder.path("")])
    };
    let mut everything = node("mcp-server-everything");
    everything[2] = "stdio".into();
    for (command, call) in [
        (everything.clone(), "get-structured-content location=Chicago"),
        (everything, "get-annotated-message messageType=error includeImage=true"),
        (node("mcp-server-filesystem"), "list_allowed_directories"),
        (json!([installed("venv/bin/mcp-server-time")]), "get_current_time timezone=UTC"),
    ] {
        let mcp = format!("mcp={}", json!({"cmd": command}));
        for words in ["check=true".to_owned(), format!("-- {call}")] {
            let ran = run(mini_a(&["mcptest", &mcp]).args(words.split(' ')));
            assert_eq!(ran.code, 0, "{command} {words}: {}{}", ran.stdout, ran.stderr);
        }
    }
}

/// The path of each member and item in `value`, and whether it is a member.
fn paths(value: &Value, path: &str) -> Vec<(String, bool)> {
    let children: Vec<_> = match value {
        Value::Object(members) => {
            members.iter().map(|(key, member)| (format!("{path}/{key}"), member)).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().map(|(at, item)| (format!("{path}/{at}"), item)).collect()
        }
        _ => Vec::new(),
    };
    let with_below =
        |(path, child): (String, &Value)| [paths(child, &path), vec![(path, value.is_object())]].concat();
    children.into_iter().flat_map(with_below).collect()
}

/// The sound servers, with each member in turn left out, null, and of another type.
fn mutations() -> Vec<(String, Case)> {
    let mut cases = Vec::new();
    for is_stateless in [false, true] {
        for (method, result) in sound_results(is_stateless) {
            for (path, is_member) in paths(&result, "") {
                let other =
                    if result.pointer(&path).unwrap().is_string() { json!(7) } else { json!("seven") };
                for value in [Some(Value::Null), Some(other)].into_iter().chain(is_member.then_some(None)) {
                    // The specification requires these, and the tester cannot connect without them, but the SDKs can.
                    let is_defaulted = ["/resultType", "/ttlMs", "/cacheScope"].contains(&path.as_str());
                    if method == "server/discover" && is_defaulted && value.is_none() {
                        continue;
                    }
                    let name = format!("{method} {path} = {value:?}, stateless: {is_stateless}");
                    let server = Canned::sound(is_stateless).with(method, &path, value);
                    let method = if path.contains("/outputSchema") { CALL } else { method };
                    cases.push((name, Case { server, method, says: None, transports: &[Transport::Json] }));
                }
            }
        }
    }
    cases
}

/// For each server, why those SDKs fail on it that do.
fn sdk_failures(servers: &[(&Case, Transport, Served)]) -> Vec<Vec<String>> {
    let job = |(case, _, server): &(&Case, Transport, Served)| json!({"target": server.target, "stateless": case.server.is_stateless, "method": case.method});
    let folder = Folder::with([("jobs.json", Value::from_iter(servers.iter().map(job)).to_string())]);
    let verdicts = side_by_side(&["Python", "1", "2"], |sdk| {
        let (program, script) =
            if *sdk == "Python" { ("venv/bin/python", "py") } else { ("node/bin/node", "mjs") };
        let mut command = Command::new(installed(program));
        command
            .arg(project().join(format!("tests/clients/sdk_verdicts.{script}")))
            .arg(folder.path("jobs.json"));
        let ran =
            run(command.arg(installed("node_modules")).arg(sdk).env_clear().env("PATH", "/usr/bin:/bin"));
        assert_eq!(ran.code, 0, "{sdk}: {}", ran.stderr);
        let verdicts: Vec<Option<String>> = serde_json::from_str(&ran.stdout).unwrap();
        assert_eq!(verdicts.len(), servers.len());
        verdicts.into_iter().map(|why| Some(format!("{sdk}: {}", why?))).collect::<Vec<_>>()
    });
    (0..servers.len()).map(|at| verdicts.iter().filter_map(|of_sdk| of_sdk[at].clone()).collect()).collect()
}

#[test]
#[ignore = "needs the Python and TypeScript SDKs"]
fn the_tester_fails_exactly_when_an_official_sdk_does() {
    let mut cases: Vec<_> =
        [changed_members(), written_replies(), related_replies()].into_iter().flatten().collect();
    let written = cases.len();
    let mut names: Vec<_> = cases.iter().map(|case| format!("{} {:?}", case.method, case.says)).collect();
    for (name, case) in mutations() {
        names.push(name);
        cases.push(case);
    }
    let servers = served(&cases);
    let failures = sdk_failures(&servers);
    let runs = side_by_side(&servers, |(case, _, server)| server.test_method(case.method));
    let numbers = cases.iter().enumerate().flat_map(|(at, case)| case.transports.iter().map(move |_| at));
    let mut differences = String::new();
    for (((number, (case, transport, _)), failures), ran) in numbers.zip(&servers).zip(&failures).zip(&runs) {
        let is_sound = failures.is_empty();
        if is_sound != (ran.code == 0) || (number < written && is_sound != case.says.is_none()) {
            differences += &format!(
                "{}, {transport:?}: {failures:?}, but exit {}. {}\n",
                names[number], ran.code, ran.stderr
            );
        }
    }
    let rejected = failures.iter().filter(|failures| !failures.is_empty()).count();
    println!("Of {} servers, the SDKs reject {rejected}.", servers.len());
    assert!(differences.is_empty(), "{differences}");
}
