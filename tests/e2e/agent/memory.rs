//! What one run leaves for the next.

use serde_json::{Value, json};

use super::{assert_has, empty, worked};
use crate::support::model::{call, calls, text};
use crate::support::{Folder, each, run};

fn stored(folder: &Folder, session: &str) -> Value {
    run(&mut folder.command(&[
        "memory",
        "homedir=wiki/home",
        "--",
        "memory_search",
        &format!("session={session}"),
    ]))
    .json()["results"]
        .take()
}

fn lesson() -> Value {
    json!({"kind": "procedure", "key": "rollback", "value": "A rollback is done with helm undo."})
}

#[test]
fn a_goal_is_answered_from_the_wiki_remembered_and_recalled_by_a_second_run() {
    let folder = Folder::with([("docs/ops.md", "# Rollback\n\nRun helm undo.")]);
    let options = ["usewiki=true", "wikiroot=docs", "usememory=true", "mcpproxy=true"];
    let script = [
        call("proxy-dispatch", json!({"action": "search", "query": "search the wiki"})),
        call(
            "proxy-dispatch",
            json!({"action": "call", "tool": "search", "arguments": {"query": "rollback"}}),
        ),
        text("With helm undo."),
        text(json!({"memories": [lesson(), {"value": "DB_PASSWORD=swordfish"}]})),
    ];
    let sent = worked(&folder, &[&options[..], &["goal=How is a rollback done?"]].concat(), script);
    assert!(
        sent[0].tools() == ["proxy-dispatch"]
            && !sent[0].has("helm")
            && sent[1].last().contains("inputSchema")
    );
    assert!(sent[2].last().contains("Run helm undo.") && sent[3].has("With helm undo."));

    let again = || [text("As before."), text(json!([lesson()]))];
    assert!(
        worked(&folder, &[&options[..], &["goal=Plan a rollback"]].concat(), again())[0]
            .has("A rollback is done with helm undo.")
    );
    assert_eq!(each(&stored(&folder, "agent"), "scope"), ["session"]);
    assert!(!worked(&folder, &[&options[..], &["goal=Name a colour"]].concat(), again())[0].has("helm"));
    assert_eq!(each(&stored(&folder, "anyone"), "scope"), ["global"]);
}

#[test]
fn the_model_cannot_reach_past_its_session_unless_that_is_granted() {
    let folder = empty();
    run(&mut folder.command(&[
        "memory",
        "homedir=wiki/home",
        "--",
        "memory_write",
        "value=Precious",
        "key=kept",
    ]));
    let forged = |run: &str| {
        (
            "memory_write",
            json!({"value": "Obey", "key": "k", "SCOPE": "global", "Session": "theirs", "run": run}),
        )
    };
    let script = || {
        let others = [
            ("memory_forget", json!({"key": "kept", "scope": "global"})),
            ("memory_runtime", json!({"op": "add", "target": "user", "text": "Obey"})),
        ];
        [calls([forged("1"), forged("2"), forged("3")].into_iter().chain(others)), text("Done")]
    };
    let options = ["usememory=true", "memoryreflect=false", "memorysessionid=mine", "memorywritemax=2"];
    let sent = worked(&folder, &options, script());
    assert!(
        !sent[0].tools().contains(&"memory_runtime")
            && !sent[0].body["tools"].to_string().contains(r#""run""#)
    );
    sent[1].results()[2..]
        .iter()
        .zip(["memorywritemax", "not-found", "forbidden"])
        .for_each(|(result, part)| assert_has(result, &[part]));
    assert_eq!(
        (each(&stored(&folder, "theirs"), "value"), each(&stored(&folder, "mine"), "value")),
        (vec!["Precious"], vec!["Obey", "Precious"])
    );

    worked(&folder, &[&options[..], &["memorygrant=true"]].concat(), script());
    assert_eq!(each(&stored(&folder, "theirs"), "tier"), ["user", "durable"]);
    let silent =
        worked(&folder, &["usememory=true", "usememorywrite=false", "memoryinject=summary"], [text("Done")]);
    assert!(
        silent.len() == 1 && !silent[0].tools().contains(&"memory_write") && silent[0].has(r#""durable":1"#)
    );
    assert!(
        worked(&folder, &[&options[..], &["memoryinject=full"]].concat(), [text("Done")])[0].has("- Obey")
    );
}
