//! Which tools a model gets, and how they are run.

use serde_json::json;

use super::{assert_has, command, empty, with_mock, work, worked};
use crate::support::model::{Model, call, calls, text};
use crate::support::{Folder, Terminal};

#[test]
fn the_use_options_start_our_servers_with_their_own_options() {
    let folder = Folder::with([("docs/a.md", "# A\n\nThe walrus sleeps.")]);
    let script = [
        calls([
            ("read", json!({"path": "a.md"})),
            ("bash", json!({"command": "env"})),
            ("todowrite", json!({"todos": [{"content": "Rest"}]})),
        ]),
        calls([
            ("edit", json!({"path": "b.md", "content": "# B\n\nA narwhal."})),
            ("question", json!({"question": "Sure?"})),
        ]),
        text("Done"),
    ];
    let options = [
        "useutils=true",
        "usestdutils=true",
        "utilsroot=docs",
        "utilsdeny=glob",
        "useshell=true",
        "usewiki=true",
        "wikiroot=docs",
        "wikiaccess=rw",
    ];
    let sent = worked(&folder, &options, script);
    let (tools, results) = (sent[0].tools(), sent[2].results());
    assert!(
        ["grep", "webfetch", "wiki__read", "search", "lint"].iter().all(|name| tools.contains(name)),
        "{tools:?}"
    );
    assert!(!tools.iter().any(|name| ["glob", "write-file", "http-request"].contains(name) || name.starts_with("wiki-ops")));
    for (result, part) in results.iter().zip(["walrus", "PATH=", "[ ] Rest", "b.md", "No user can be asked"])
    {
        assert_has(result, &[part]);
    }
    assert!(!results[1].contains("OAF_") && folder.read("docs/b.md").contains("narwhal"));
    assert!(!worked(&folder, &["usewiki=true"], [text("Done")])[0].tools().contains(&"edit"));
}

#[test]
fn a_child_that_cannot_start_fails_the_run_and_another_server_is_only_missed() {
    let (ran, sent) = work(&empty(), &["usewiki=true", "wikiroot=nowhere"], []);
    assert!(ran.code == 1 && sent.is_empty() && ran.stderr.contains("nowhere"), "{}", ran.stderr);
    let (ran, sent) =
        work(&empty(), &["mcp=[time, (id: gone, cmd: 'exit 1')]", "readwrite=true"], [text("Done")]);
    assert!(ran.code == 0 && sent[0].tools().contains(&"current-time"));
    assert_has(&ran.stderr, &["`gone` is not up", "`readwrite` has no effect"]);
}

#[test]
fn reads_run_at_once_and_writes_in_their_order() {
    let folder = empty();
    assert!(std::process::Command::new("mkfifo").arg(folder.path("pipe")).status().unwrap().success());
    // Neither end of a pipe opens without the other.
    let meeting = |id: &str, command: String| json!({"id": id, "cmd": ["sh", "-c", command]});
    let relay = |id, side: &str| {
        meeting(
            id,
            format!(
                r#"while read -r line; do case $line in *tools/call*) : {side} pipe;; esac; printf '%s\n' "$line"; done | {}"#,
                crate::support::mock("m", &[])["cmd"][0].as_str().unwrap()
            ),
        )
    };
    let servers = format!("mcp={}", json!([relay("a", "<"), relay("b", ">")]));
    assert_eq!(
        worked(
            &folder,
            &[&servers],
            [calls([("a__count", json!({})), ("b__count", json!({}))]), text("Done")]
        )[1]
        .results(),
        ["1", "1"]
    );

    let append = |number: usize| {
        ("write-file", json!({"path": "order", "content": number.to_string(), "append": true}))
    };
    let script = [calls((0..10).map(append).chain([("read-file", json!({"path": "order"}))])), text("Done")];
    assert_has(worked(&folder, &["useutils=true", "readwrite=true"], script)[1].last(), &["0123456789"]);
}

#[test]
fn a_selection_or_the_proxy_keeps_most_schemas_out_and_every_tool_in_reach() {
    let (folder, mock) = (empty(), with_mock(&["many=80"]));
    let through = || {
        [
            call("proxy-dispatch", json!({"action": "call", "tool": "extra_7"})),
            call("extra_8", json!({})),
            text("Done"),
        ]
    };
    let all = worked(&folder, &[&mock], through());
    for (option, listed) in [
        ("mcpproxy=true", vec![]),
        ("capabilityselection=true", vec!["createPullRequest", "list_issues"]),
        ("mcpdynamic=true", vec!["createPullRequest", "list_issues"]),
    ] {
        let sent = worked(&folder, &[&mock, option, "goal=Open a pull request"], through());
        assert_eq!(
            (sent[0].tools(), sent[2].results()),
            ([listed, vec!["proxy-dispatch"]].concat(), vec!["extra_7 of mock", "extra_8 of mock"])
        );
        assert!(sent[0].body.to_string().len() * 10 < all[0].body.to_string().len() * 4);
    }
}

#[test]
fn a_person_at_the_terminal_answers_the_shells_question() {
    let model = Model::saying([call("shell-exec", json!({"command": "echo approved"})), text("All done")]);
    let folder = empty();
    let mut terminal = Terminal::run(&command(
        &folder,
        &model,
        &["goal=x", "usetools=true", "useshell=true", "checkall=true"],
    ));
    terminal.answer("Your answer", "\r");
    terminal.sees("All done");
    assert_has(model.sent()[1].last(), &["approved\n(exit 0)"]);
}
