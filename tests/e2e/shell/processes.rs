//! No process outlives its command.

use serde_json::json;

use super::{start, stdout};
use crate::support::{Folder, eventually, terminate};

/// Leaves a child, a grandchild in a session of its own, and one that ignores SIGTERM. Each notes its id.
const TREE: &str = r#"note='echo $$ >> pids; exec sleep 600'; sh -c "$note" & (setsid sh -c "$note" > /dev/null 2>&1 &)
    (setsid sh -c "trap '' TERM HUP; $note" &); until [ "$(cat pids 2> /dev/null | wc -l)" = 3 ]; do sleep 0.01; done; echo hi"#;

fn alive(folder: &Folder) -> usize {
    let ids = std::fs::read_to_string(folder.path("pids")).unwrap_or_default();
    ids.lines()
        .filter(|id| std::fs::read(format!("/proc/{id}/cmdline")).is_ok_and(|words| !words.is_empty()))
        .count()
}

#[test]
fn fault_46_what_a_command_leaves_behind_is_ended_with_it() {
    for sandbox in ["usesandbox=auto", "usesandbox=off"] {
        let (folder, mut client) = start(&["readwrite=true", sandbox]);
        assert_eq!(stdout(&mut client, TREE), "hi\n");
        assert_eq!((folder.read("pids").lines().count(), alive(&folder)), (3, 0));
    }
}

#[test]
fn fault_46_a_timeout_ends_the_tree_and_keeps_the_output() {
    let (folder, mut client) = start(&["readwrite=true", "shelltimeout=2000"]);
    let result = client
        .call("shell-exec", json!({"command": format!("{TREE}; sh -c 'sleep 600'"), "timeout": 600_000}));
    assert_eq!(
        (&result["stdout"], &result["timedOut"], &result["exitcode"]),
        (&json!("hi\n"), &json!(true), &json!(124))
    );
    assert_eq!((folder.read("pids").lines().count(), alive(&folder)), (3, 0));
}

#[test]
fn a_job_that_is_stopped_may_clean_up_and_say_so() {
    let (folder, mut client) = start(&["readwrite=true"]);
    client.call("shell-start", json!({"command": "trap 'echo stopping; echo ok > cleaned; exit 0' TERM; echo ready; sleep 600 & wait"}));
    client.call("shell-output", json!({"id": 1, "waitMs": 20_000}));
    let last = client.call("shell-stop", json!({"id": 1}));
    assert_eq!(
        (&last["stdout"], &last["exitcode"], folder.read("cleaned").as_str()),
        (&json!("stopping\n"), &json!(0), "ok\n")
    );
}

#[test]
fn faults_11_and_17_a_cancellation_or_the_servers_end_ends_the_tree() {
    for (tool, ending) in [
        ("shell-exec", "cancel"),
        ("shell-exec", "eof"),
        ("shell-exec", "kill"),
        ("shell-start", "term"),
        ("shell-start", "stop"),
    ] {
        let (folder, mut client) = start(&["readwrite=true"]);
        let command = if tool == "shell-exec" { format!("{TREE}; sleep 600") } else { TREE.to_owned() };
        let id = client.send("tools/call", json!({"name": tool, "arguments": {"command": command}}));
        eventually("all have started", || alive(&folder) == 3);
        assert_eq!(stdout(&mut client, "echo meanwhile"), "meanwhile\n");
        assert_eq!(alive(&folder), 3);
        match ending {
            "cancel" => client.send_line(
                &json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
                    .to_string(),
            ),
            "eof" => drop(client.child.stdin.take()),
            "kill" => client.child.kill().unwrap(),
            "term" => terminate(&client.child),
            _ => assert_eq!(client.call("shell-stop", json!({"id": 1}))["running"], false),
        }
        eventually(ending, || alive(&folder) == 0);
    }
}
