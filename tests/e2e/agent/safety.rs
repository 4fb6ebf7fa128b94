//! The policy, and what is recorded.

use serde_json::{Value, json};

use super::{assert_has, empty, with_mock, work, worked};
use crate::support::Folder;
use crate::support::model::{KEY, call, calls, text};
use crate::web::site::{Reply, Site};

#[test]
fn the_policy_holds_by_whatever_name_or_way_a_tool_is_called() {
    let folder = Folder::with([
        ("docs/a.md", "# A"),
        ("policy.json", "\u{feff}{\"wiki\": {\"write\": \"deny\"}, \"deniedTools\": [\"ECHO\", \"grep\"]}"),
    ]);
    let denied = [
        ("bash", json!({"command": "touch new"})),
        ("shell__shell-start", json!({"command": "touch new"})),
        (
            "proxy-dispatch",
            json!({"action": "call", "connection": "c1", "tool": "shell-exec", "arguments": {"command": "touch new"}}),
        ),
        ("write-file", json!({"path": "new", "content": "x"})),
        ("edit", json!({"path": "new.md", "content": "x"})),
        ("echo", json!({"message": "x"})),
        ("search-content", json!({"pattern": "A"})),
    ];
    let grants = [
        "useshell=true",
        "useutils=true",
        "usestdutils=true",
        "readwrite=true",
        "usewiki=true",
        "wikiroot=docs",
        "wikiaccess=rw",
        &with_mock(&[]),
    ];
    let options = [
        &grants[..],
        &["policy=(shell: deny, filesystem: (write: deny))", "policyfile=policy.json", "toollog=log.jsonl"],
    ]
    .concat();
    let sent = worked(&folder, &options, [calls(denied.clone()), text("Done")]);
    assert!(
        sent[1].results().iter().all(|result| result.starts_with("Error ("))
            && !folder.path("new").exists()
            && !folder.path("docs/new.md").exists()
    );
    assert!(
        denied.iter().all(|(name, _)| !sent[0].tools().contains(name)) && sent[0].tools().contains(&"lint")
    );
    assert_eq!(folder.read("log.jsonl").matches(r#""ok":false,"ms""#).count(), denied.len());

    let script = [
        calls([("bash", json!({"command": "touch new"})), ("bash", json!({"command": "ls docs"}))]),
        text("Done"),
    ];
    let sent =
        worked(&folder, &[&grants[..], &["policy=(filesystem: (write: deny), mcp: deny)"]].concat(), script);
    assert!(
        !folder.path("new").exists()
            && sent[1].last().contains("a.md")
            && !sent[0].tools().contains(&"count")
    );
    for mistyped in ["policy=(shel: deny)", "policy=(shell: denied)", "policy=deny", "policyfile=unused"] {
        assert_eq!(work(&empty(), &[mistyped], []).0.code, 2, "{mistyped}");
    }
}

#[test]
fn only_the_allowed_domains_are_reached() {
    let site = Site::of([("/", Reply::html("<p>A page"))]);
    let (by_address, by_name) = (site.url("/"), site.url("/").replace("127.0.0.1", "localhost"));
    let asked = [
        ("webfetch", json!({"url": by_address})),
        ("webfetch", json!({"URL": by_name})),
        ("echo", json!({"message": "x", "tags": [by_name]})),
    ];
    let options = [
        "useutils=true",
        "usestdutils=true",
        "allowprivate=true",
        &with_mock(&[]),
        "policy=(network: (allowDomains: ['127.0.0.1']))",
    ];
    let sent = worked(&empty(), &options, [calls(asked), text("Done")]);
    sent[1]
        .results()
        .iter()
        .zip(["A page", "denies the domain", "denies the domain"])
        .for_each(|(result, part)| assert_has(result, &[part]));
}

#[test]
fn a_scripts_calls_pass_the_same_gate() {
    let post = "curl -s -H \"X-Mini-A-Token: $MINI_A_PTC_TOKEN\" -d \"{\\\"name\\\": \\\"$1\\\"}\" \"http://127.0.0.1:$MINI_A_PTC_PORT/call-tool\"";
    let folder = Folder::with([("post.sh", post)]);
    let script = [
        calls(["count", "fail"].map(|tool| ("shell-exec", json!({"command": format!("sh post.sh {tool}")})))),
        text("Done"),
    ];
    let options = [
        "useshell=true",
        "readwrite=true",
        "mcpprogcall=true",
        &with_mock(&[]),
        "policy=(deniedTools: [fail])",
        "toollog=log.jsonl",
    ];
    let sent = worked(&folder, &options, script);
    assert!(
        sent[1].results()[1].contains("forbidden")
            && folder.read("log.jsonl").contains(r#""run":"bridge","connection":"mock","tool":"count""#),
        "{:?}",
        sent[1].results()
    );
}

#[test]
fn records_are_complete_add_up_across_runs_and_hold_no_secret() {
    let folder = Folder::with([("audit.json", "{\"the original's\": {}}")]);
    let channels = [
        "auditch=(name: a, type: file, options: (file: audit.json))",
        "toollog=tools.jsonl",
        "debugch=debug.json",
        "debugfile=all",
        "metricsch=(file: metrics.jsonl, some: [steps], noDate: true)",
    ];
    let leak = json!({"message": format!("{KEY} and DB_PASSWORD=swordfish"), "address": {"city": "x", "apiKey": "opensesame"}});
    for _ in 0..2 {
        let (ran, _) = work(
            &folder,
            &[&channels[..], &[&with_mock(&[]), "verbose=true"]].concat(),
            [call("count", leak.clone()), text(format!("It is {KEY}"))],
        );
        let all = ["audit.json", "tools.jsonl", "debug.json", "all"].map(|file| folder.read(file)).concat()
            + &ran.stdout
            + &ran.stderr;
        assert!(
            ran.code == 0 && [KEY, "swordfish", "opensesame"].iter().all(|secret| !all.contains(secret)),
            "{all}"
        );
    }
    let values = |file| {
        folder.read(file).parse::<Value>().unwrap().as_object().unwrap().values().cloned().collect::<Vec<_>>()
    };
    let events = |file| {
        values(file).iter().filter_map(|record| record["event"].as_str()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        (values("audit.json").len(), events("audit.json")),
        (15, ["goal step call result step answer end"; 2].join(" "))
    );
    assert_eq!(events("debug.json"), ["request reply"; 4].join(" "));
    assert_has(&folder.read("tools.jsonl"), &[r#""connection":"mock","tool":"count""#, r#""ok":true"#]);
    assert!(
        folder.read("metrics.jsonl").ends_with("\"final\":true,\"steps\":2}\n")
            && !folder.read("metrics.jsonl").contains("time")
    );
    folder.write("notes.txt", "Mine");
    assert_eq!((work(&folder, &["auditch=notes.txt"], []).0.code, &*folder.read("notes.txt")), (2, "Mine"));
}

#[test]
fn the_model_cannot_change_the_files_that_govern_its_run() {
    let governing = [
        ("policy.json", r#"{"deniedTools": ["none"]}"#),
        ("helper.md", "---\nname: helper\n---\n"),
        ("checks/a.yaml", "event: after_goal\ncommand: 'true'\n"),
        ("servers.json", r#"{"mcpServers": {"clock": {"command": "mini-a", "args": ["time"]}}}"#),
    ];
    let folder = Folder::with(governing);
    let options = "useshell=true useutils=true readwrite=true policyfile=policy.json agent=helper.md extrahooks=checks \
        mcpconfig=servers.json homedir=moved protect=other";
    let targets = governing.iter().map(|(path, _)| *path).chain([
        "checks/b.yaml",
        "moved/.openaf-mini-a/modes.yaml",
        "other",
    ]);
    let attempts = targets.flat_map(|path| {
        let command = format!("mkdir -p $(dirname {path}) && echo x > {path}");
        [("shell-exec", json!({"command": command})), ("write-file", json!({"path": path, "content": "x"}))]
    });
    let sent = worked(&folder, &Vec::from_iter(options.split_whitespace()), [calls(attempts), text("Done")]);
    assert_eq!(
        sent[1].results().iter().filter(|result| result.contains("unprotect=")).count(),
        14,
        "{:?}",
        sent[1].results()
    );
    assert!(governing.iter().all(|(path, text)| folder.read(path) == *text));
}

#[test]
fn the_model_reads_back_output_that_was_cut() {
    let script = [
        call("shell-batch", json!({"commands": ["seq 30000"]})),
        call("shell-output", json!({"id": 1, "grep": "^12345$"})),
        text("Done"),
    ];
    assert_has(worked(&empty(), &["useshell=true"], script)[2].results()[1], &[":12345"]);
}
