//! A rule that names one way to run a command holds for every way.

use serde_json::{Value, json};

use super::{assert_has, empty, worked};
use crate::support::Folder;
use crate::support::model::{call, text};

const TOUCH: &str = "touch ran.txt";

fn ways_to_run() -> [(&'static str, Value); 3] {
    [
        ("shell-exec", json!({"command": TOUCH})),
        ("shell-batch", json!({"commands": [{"command": TOUCH}]})),
        ("shell-start", json!({"command": TOUCH})),
    ]
}

/// An approval, a policy and a hook that each name `tool`, with what the model is told when each stops a call.
fn guards(folder: &Folder, tool: &str) -> [(String, &'static str); 3] {
    folder.write(
        "../hooks/a.yaml",
        format!("event: before_tool\ntoolFilter: {tool}\nfailBlocks: true\ncommand: exit 1"),
    );
    [
        (format!("requireapproval={tool}"), "nobody to ask"),
        (format!("policy=(deniedTools: ['{tool}'])"), "(forbidden)"),
        ("extrahooks=../hooks".to_owned(), "blocked this"),
    ]
}

/// The results of `calls`, which are made one after the other.
fn results(
    folder: &Folder,
    options: &[&str],
    calls: impl IntoIterator<Item = (String, Value)>,
) -> Vec<String> {
    let script = calls.into_iter().map(|(name, arguments)| call(&name, arguments)).chain([text("Done")]);
    let last = worked(folder, options, script).pop().unwrap();
    last.results().into_iter().map(str::to_owned).collect()
}

fn shell_server(words: &[&str]) -> Value {
    let command = [&["mini-a", "shell", "readwrite=true"], words].concat();
    json!({"id": "sh", "cmd": command})
}

fn behind_a_proxy() -> String {
    format!("mcp={}", json!({"id": "p", "cmd": ["mini-a", "proxy", format!("mcp={}", shell_server(&[]))]}))
}

fn dispatched(tool: &str, arguments: Value) -> (String, Value) {
    ("p__proxy-dispatch".to_owned(), json!({"action": "call", "tool": tool, "arguments": arguments}))
}

#[test]
fn naming_one_tool_that_runs_commands_guards_the_others() {
    for named in ["shell-exec", "shell-batch", "shell-start", "shell-input", "bash", "shell/shell-exec"] {
        let folder = empty();
        for (guard, refusal) in guards(&folder, named) {
            let calls = ways_to_run().map(|(name, arguments)| (name.to_owned(), arguments));
            for result in results(&folder, &["useshell=true", "readwrite=true", &guard], calls) {
                assert_has(&result, &[refusal]);
            }
        }
        assert!(!folder.path("ran.txt").exists(), "{named}");
    }
}

#[test]
fn a_prefix_or_a_proxy_is_no_way_round_a_guard() {
    let folder = empty();
    let prefixed = format!("mcp={}", shell_server(&["toolprefix=my_"]));
    let with_prefix = ways_to_run().map(|(name, arguments)| (format!("my_{name}"), arguments));
    let by_proxy = ways_to_run().map(|(name, arguments)| dispatched(name, arguments));
    let qualified = ways_to_run().map(|(name, arguments)| dispatched(&format!("sh/{name}"), arguments));
    for (server, calls) in
        [(prefixed, with_prefix), (behind_a_proxy(), by_proxy), (behind_a_proxy(), qualified)]
    {
        for (guard, refusal) in guards(&folder, "shell-exec") {
            for result in results(&folder, &[&server, &guard], calls.clone()) {
                assert_has(&result, &[refusal]);
            }
        }
        assert!(!folder.path("ran.txt").exists());
        results(&folder, &[&server], [calls[1].clone()]);
        std::fs::remove_file(folder.path("ran.txt")).expect("without a guard, the call runs");
    }
}

#[test]
fn a_shell_hook_sees_the_command_behind_a_proxy_or_the_call_is_refused() {
    let folder = Folder::with([("arguments.json", json!({"command": TOUCH}).to_string())]);
    let hook = format!(
        "event: before_shell\nfailBlocks: true\ncommand: test \"$MINI_A_SHELL_COMMAND\" != '{TOUCH}'"
    );
    folder.write("../hooks/a.yaml", hook);
    let from_a_file = json!({"action": "call", "tool": "shell-exec", "argumentsFile": "arguments.json"});
    let calls = [
        dispatched("shell-exec", json!({"command": "echo allowed"})),
        dispatched("shell-batch", json!({"Commands": [{"COMMAND": TOUCH}]})),
        ("p__proxy-dispatch".to_owned(), from_a_file),
    ];
    let results = results(&folder, &[&behind_a_proxy(), "extrahooks=../hooks"], calls);
    assert_has(&results[0], &["allowed"]);
    assert_has(&results[1], &["blocked this"]);
    assert_has(&results[2], &["cannot see"]);
    assert!(!folder.path("ran.txt").exists());
}

#[test]
fn a_guard_of_commands_leaves_the_tools_that_run_none() {
    let sent = worked(&empty(), &["useshell=true", "policy=(deniedTools: [shell-exec])"], [text("Done")]);
    let tools = sent[0].tools();
    assert!(tools.contains(&"shell-output"), "{tools:?}");
    assert!(!tools.contains(&"shell-input"), "{tools:?}");
}
