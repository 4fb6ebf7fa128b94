//! The tester without a terminal.

use serde_json::{Value, json};

use super::canned::{Canned, TOOLS, Transport};
use crate::support::{Ran, SERVERS, each, mini_a, mock, refusal, run};

fn test(switches: &[&str], words: &[&str]) -> Ran {
    run(&mut mini_a(&[&["mcptest", &format!("mcp={}", mock("a", switches))], words].concat()))
}

#[test]
fn a_call_types_its_arguments_by_the_schema() {
    let ran = test(
        &[],
        &["--", "echo", "MESSAGE=007", "times=3", "address=(city: Porto)", "tags=a,b", "other=[1]"],
    );
    let expected =
        json!({"message": "007", "times": 3, "address": {"city": "Porto"}, "tags": ["a", "b"], "other": [1]});
    assert_eq!((ran.code, &ran.json()["structuredContent"]), (0, &expected));
    assert!(ran.stderr.contains("`other`"));
    assert_eq!(
        run(&mut mini_a(&["mcp=(cmd: 'ojob mcps/mcp-time.yaml')", "MCPTEST=true", "--", "current-time"]))
            .code,
        0
    );
}

#[test]
fn the_exit_code_says_whose_fault_it_is() {
    for (words, code, expected) in [
        (&["--", "fail"][..], 1, "It went wrong."),
        (&["--", "reject"], 1, "Not today."),
        (&["--", "ecko"], 2, "tools: echo"),
        (&["--", "echo"], 2, "`message`"),
        (&["--", "echo", "message=a", "times=many"], 2, "integer"),
        (&["--", "crash"], 3, "exit status: 7"),
    ] {
        let ran = test(&[], words);
        assert!(
            ran.code == code && ran.json().to_string().contains(expected),
            "{words:?}: {} {}",
            ran.code,
            ran.stdout
        );
    }
    assert_eq!(run(&mut mini_a(&["mcptest", "mcp=(cmd: 'exit 1')", "list=true"])).code, 3);
    assert!(refusal(&["mcptest", "mcp=time"]).contains("need a terminal"));
    assert!(refusal(&["mcptest", "mcp=time,web", "list=true"]).contains("time, web"));
    assert!(refusal(&["mcptest", "mcp=time", "list=true", "check=true"]).contains("only one"));
    assert_eq!(
        run(&mut mini_a(&["mcptest", "mcp=time,web", "connection=web", "list=true"])).json()["serverInfo"]["name"],
        "mini-a-web"
    );
}

#[test]
fn it_lists_everything_and_shows_the_traffic_on_request() {
    let ran = test(&[], &["list=true", "debug=true"]);
    let listed = ran.json();
    assert_eq!((each(&listed["tools"], "name").len(), each(&listed["prompts"], "name")), (18, vec!["greet"]));
    assert_eq!(listed["resourceTemplates"][0]["name"], "user");
    assert!(ran.stderr.contains(r#"→ {"jsonrpc":"2.0","id":0,"method":"initialize""#), "{}", ran.stderr);
}

#[test]
fn a_question_is_answered_as_the_script_says() {
    for (option, expected) in [
        ("elicit=accept", r#""content":{"name":"Ada"}"#),
        ("elicit=decline", "decline"),
        ("elicit=", "cancel"),
    ] {
        assert!(
            test(&[], &[option, "--", "ask"]).json()["content"][0]["text"]
                .as_str()
                .unwrap()
                .contains(expected)
        );
    }
}

#[test]
fn check_finds_what_clients_refuse_and_nothing_in_this_programs_servers() {
    let ran = test(&["odd", "noisy"], &["check=true"]);
    let report = ran.json();
    assert_eq!(
        (ran.code, &report["stdoutNoise"]),
        (1, &json!(["Welcome to the mock!", "[1, 2]", "no line end:"]))
    );
    let errors =
        report["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] == "error");
    assert_eq!(
        each(&Value::from_iter(errors.cloned()), "rule"),
        [
            "duplicate",
            "root",
            "root",
            "items",
            "name",
            "boolean-schema",
            "items",
            "reference",
            "invalid-schema"
        ]
    );
    assert!(report["startMs"].as_f64() > Some(0.0) && report["largest"][0]["tool"] == "echo");
    for server in SERVERS {
        let ran = run(&mut mini_a(&["mcptest", &format!("mcp={server} outputschemas=true"), "check=true"]));
        assert_eq!((ran.code, &ran.json()["findings"]), (0, &json!([])), "{server}");
    }
}

#[test]
fn what_cannot_be_as_it_was_asked_for_is_said() {
    let program = &mock("a", &[])["cmd"][0];
    for (mcp, word) in [
        (serde_json::json!({"cmd": [program], "protocol": "2024-11-05"}), "speaks 2025-06-18"),
        (serde_json::json!({"cmd": [program], "env": {"V": 1.10}}), "Quote the value of `V`"),
        (serde_json::json!({"cmd": [program], "clientInfo": {"name": true}}), "`clientInfo`"),
        (serde_json::json!({"cmd": "echo 'Error: why' >&2; seq 99 >&2"}), "Error: why\n  61\n  62"),
        (
            serde_json::json!({"cmd": "printf 'Traceback\\n  File a.py\\nKeyError' >&2"}),
            "Traceback\n    File a.py\n  KeyError",
        ),
    ] {
        let ran = run(&mut mini_a(&["mcptest", &format!("mcp={mcp}"), "list=true"]));
        assert!(ran.code != 0 && ran.stderr.contains(word), "{}", ran.stderr);
    }
    let mcp = format!("mcp=[time, {}]", mock("a", &["odd"]));
    assert!(
        run(&mut mini_a(&["mcptest", &mcp, "connection=c2", "check=true"])).stdout.contains("\"duplicate\"")
    );
}

#[test]
fn a_type_that_does_not_exist_is_the_servers_fault_and_the_call_is_sent() {
    let properties = json!({"count": {"type": "int"}, "zip": {"type": "str"}});
    let server = Canned::sound(false).with(TOOLS, "/tools/0/inputSchema/properties", Some(properties));
    let ran = server.serve(Transport::Stdio).test(&["debug=true", "--", "probe", "count=1", "zip=2"]);
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    for part in ["server has a fault at `/inputSchema/properties/count/type`", r#"{"count":1,"zip":"2"}"#] {
        assert!(ran.stderr.contains(part), "{}", ran.stderr);
    }
}

#[test]
fn a_silent_server_gets_a_hint_and_the_exit_that_the_tester_caused_is_not_reported() {
    let silent = json!({"cmd": "while read -r line; do :; done", "timeout": 600});
    let ran = run(&mut mini_a(&["mcptest", &format!("mcp={silent}"), "list=true"]));
    assert!(ran.code == 3 && ran.stderr.contains("still waiting"), "{}", ran.stderr);
    assert!(ran.stdout.contains("must flush") && !ran.stdout.contains("ended with"), "{}", ran.stdout);
}
