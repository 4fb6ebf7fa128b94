//! Spilled results, and files of arguments.

use serde_json::{Value, json};

use super::{TOOL, calling, command, dispatch, said, start, text, with};
use crate::support::{Client, Folder, HttpServer, eventually, mock};

/// The arguments of `readresult` for what the call spills.
fn spill(client: &mut Client, arguments: Value) -> Value {
    let reply = client.call(TOOL, with(calling("big", arguments), json!({"resultToFile": true})));
    json!({"action": "readresult", "resultFile": reply["resultFile"]})
}

fn read(client: &mut Client, file: &Value, more: Value) -> Value {
    client.call(TOOL, with(file.clone(), more))
}

fn joined(client: &mut Client, file: &Value, more: Value) -> String {
    client
        .all_replies(TOOL, with(file.clone(), more))
        .iter()
        .map(|reply| reply["content"].as_str().unwrap())
        .collect()
}

#[test]
fn a_result_over_the_threshold_becomes_a_handle_and_a_preview() {
    let mut client = start(&[mock("a", &[])], &["mcpproxythreshold=1000"]);
    assert_eq!(said(&mut client, "big", json!({"text": "x", "times": 1000})).len(), 1000);
    let reply = client.call(TOOL, calling("big", json!({"rows": 50})));
    assert_eq!(
        (&reply["autoSpilled"], &reply["keys"], &reply["resultFormat"]),
        (&json!(true), &json!(["total", "rows"]), &json!("json"))
    );
    assert!(
        reply["preview"].as_str().unwrap().starts_with("{\n \"total\": 50")
            && !reply["resultFile"].as_str().unwrap().contains('/')
    );
    let inline =
        dispatch(&mut client, with(calling("big", json!({"rows": 50})), json!({"resultSizeThreshold": 0})));
    assert!(text(&inline).ends_with("]}"));
    let picture = dispatch(&mut client, with(calling("picture", json!({})), json!({"resultToFile": true})));
    assert!(text(&picture).contains("resultFile") && picture["content"][1]["data"] == "R0lGODdh");
}

#[test]
fn faults_12_and_13_text_is_read_in_parts_that_add_up() {
    let mut client = start(&[mock("a", &[])], &[]);
    let lines: Vec<_> = (1..=9000)
        .map(|n| if n == 4000 { "語\"".repeat(20_000) + "needle" } else { format!("línea {n} → 🦀\r") })
        .collect();
    let whole = lines.join("\n");
    let file = spill(&mut client, json!({"text": whole}));
    let stat = read(&mut client, &file, json!({}));
    assert_eq!((&stat["byteSize"], &stat["lineCount"]), (&json!(whole.len()), &json!(9000)));
    assert_eq!(joined(&mut client, &file, json!({"op": "read"})), whole);
    assert_eq!(
        joined(&mut client, &file, json!({"op": "slice", "start": 3, "end": 8000})),
        lines[2..8000].join("\n") + "\n"
    );
    assert_eq!(
        joined(&mut client, &file, json!({"op": "head", "lines": 2, "maxBytes": 1})),
        lines[..2].join("\n") + "\n"
    );
    assert_eq!(
        read(&mut client, &file, json!({"arguments": {"op": "tail", "lines": "2"}}))["content"],
        lines[8998..].join("\n")
    );
    let tail = read(&mut client, &file, json!({"op": "tail", "lines": 3000}));
    assert_eq!(
        joined(&mut client, &tail["next"], json!({})) + tail["content"].as_str().unwrap(),
        lines[6000..].join("\n")
    );

    let found = read(&mut client, &file, json!({"op": "grep", "pattern": "^LÍNEA 12 |needle", "context": 1}))
        ["matches"]
        .take();
    assert_eq!(
        found[0],
        json!({"line": 12, "text": "línea 12 → 🦀", "before": ["línea 11 → 🦀"], "after": ["línea 13 → 🦀"]})
    );
    assert!(
        found[1]["line"] == 4000
            && found[1]["text"].as_str().unwrap().ends_with("needle")
            && found[1]["offset"].is_u64()
    );
    let pages = client.all_replies(TOOL, with(file.clone(), json!({"pattern": "a 1\\d\\d\\d "})));
    assert_eq!(
        (pages.len(), &pages[0]["matchCount"], &pages[9]["matches"][99]["line"]),
        (10, &json!(1000), &json!(1999))
    );
    for bad in [
        json!({"op": "grep", "pattern": "("}),
        json!({"op": "slice", "fromLine": 9001}),
        json!({"op": "schema"}),
    ] {
        client.failure("invalid-argument", TOOL, with(file.clone(), bad));
    }
    let empty = spill(&mut client, json!({"text": ""}));
    for op in ["read", "head", "tail", "slice"] {
        assert_eq!(joined(&mut client, &empty, json!({"op": op})), "");
    }
}

#[test]
fn json_is_explored_by_shape_path_and_fields() {
    for option in ["mcpproxytoon=false", "mcpproxytoon=true"] {
        let mut client = start(&[mock("a", &[])], &[option]);
        let file = spill(&mut client, json!({"rows": 500}));
        let mut value = |more| read(&mut client, &file, more)["value"].take();
        let row = json!({"id": "number", "name": "string", "owner": {"login": "string"}, "note": "string"});
        assert_eq!(value(json!({"op": "schema"})), json!({"total": "number", "rows": ["500 items", row]}));
        assert_eq!(value(json!({"op": "item_schema"}))["owner"], json!({"types": ["object"], "count": 500}));
        for path in ["rows[499].owner.login", "$.rows.-1.owner.login", "/rows/499/owner/login"] {
            assert_eq!(value(json!({"op": "get_in", "path": path})), "user2");
        }
        let pages = client.all_replies(
            TOOL,
            with(
                file.clone(),
                json!({"op": "iterate_over", "path": "rows", "fields": ["id", "owner.login"]}),
            ),
        );
        assert_eq!((pages.len(), &pages[4]["value"][99]), (5, &json!({"id": 499, "owner.login": "user2"})));
        let rows: Value =
            joined(&mut client, &file, json!({"op": "get_in", "path": "rows"})).parse().unwrap();
        assert_eq!(rows[7]["name"], "row é 7");
        assert!(
            client.failure("not-found", TOOL, with(file.clone(), json!({"path": "row"}))).contains("`rows`")
        );
        let head = read(&mut client, &file, json!({"op": "head", "lines": 1}));
        assert_eq!(head["content"], if option.ends_with("true") { "total: 500\n" } else { "{\n" });
    }
}

#[test]
fn a_huge_result_is_spilled_with_no_threshold() {
    let reply = start(&[mock("a", &[])], &[])
        .call(TOOL, calling("big", json!({"text": "0123456789", "times": 2_000_000})));
    assert_eq!(reply["byteSize"], 20_000_000);
}

#[test]
fn a_handle_is_no_path_and_expires() {
    let mut client = start(&[mock("a", &[])], &["mcpproxyresultttl=1", "fileallow=."]);
    client.failure("not-found", TOOL, json!({"action": "readresult", "resultFile": "time.md"}));
    let file = spill(&mut client, json!({"text": "x"}));
    let has_file = || {
        let open = std::fs::read_dir(format!("/proc/{}/fd", client.child.id())).unwrap().flatten();
        open.filter(|fd| fd.file_name() != "2")
            .any(|fd| fd.path().read_link().is_ok_and(|path| path.to_string_lossy().ends_with("(deleted)")))
    };
    eventually("the file is closed", || !has_file());
    client.failure("not-found", TOOL, file);
}

#[test]
fn a_handle_works_only_in_the_session_that_made_it() {
    let server = HttpServer::spawn(&mut command(&[mock("a", &[])], &["onport=0"]));
    let session =
        || start(&[json!({"url": server.url("/mcp"), "protocol": "2025-11-25"})], &["mcpproxymode=flat"]);
    let (mut mine, mut theirs) = (session(), session());
    let file = spill(&mut mine, json!({"text": "{\"message\": \"secret\"}"}));
    assert_eq!(read(&mut mine, &file, json!({"path": "message"}))["value"], "secret");
    theirs.failure("not-found", TOOL, file.clone());
    theirs.failure(
        "not-found",
        TOOL,
        json!({"action": "call", "tool": "echo", "argumentsFile": file["resultFile"]}),
    );
}

#[test]
fn arguments_come_from_a_handle_or_an_allowed_file_and_from_nowhere_else() {
    let given = r#"{"message":"é"}"#;
    let folder = Folder::with([
        ("a.json", format!("\u{feff}{given}\r\n")),
        ("a.slon", "(message: é)\n".into()),
        ("../out.json", given.into()),
        ("list", "[1]".into()),
    ]);
    std::os::unix::fs::symlink(folder.path("../out.json"), folder.path("link.json")).unwrap();
    let mut client =
        Client::connect(command(&[mock("a", &[])], &["fileallow=wiki"]).current_dir(folder.path("../")));
    let from = |file: &Value| json!({"action": "call", "tool": "echo", "argumentsFile": file});
    for file in [
        spill(&mut client, json!({"text": given}))["resultFile"].take(),
        json!("wiki/a.json"),
        json!(folder.path("a.slon")),
    ] {
        assert_eq!(text(&dispatch(&mut client, from(&file))), given);
    }
    folder.write(".docker/config.json", given);
    for file in ["wiki/.docker/config.json", "out.json", "wiki/../out.json", "wiki/link.json", "nothing.json"]
    {
        client.failure("forbidden", TOOL, from(&json!(file)));
    }
    client.failure("invalid-argument", TOOL, from(&json!("wiki/list")));
    start(&[mock("a", &[])], &[]).failure("forbidden", TOOL, from(&json!(folder.path("a.json"))));
}

#[test]
fn a_text_inside_json_is_read_by_its_own_lines() {
    let mut client = start(&[mock("a", &[])], &[]);
    let stdout: String = (1..=1500).map(|number| format!("{number}\n")).collect();
    let file = spill(
        &mut client,
        json!({"text": json!({"stdout": stdout, "stderr": "a\nC:\\new\tend"}).to_string()}),
    );
    for (pattern, line) in [("^777$", "777"), (r"\bend\b", "C:\\\\new \tend\"")] {
        assert_eq!(read(&mut client, &file, json!({"pattern": pattern}))["matches"][0]["text"], line);
    }
    let tail = read(&mut client, &file, json!({"op": "tail", "lines": 2}));
    assert_eq!((&tail["content"], &tail["path"]), (&json!("1499\n1500\n"), &json!("/stdout")));
    assert_eq!(joined(&mut client, &file, json!({"op": "slice", "maxBytes": 999})), stdout);
    assert_eq!(
        joined(&mut client, &file, json!({"op": "read", "path": "stdout", "fromLine": 5, "toLine": 6})),
        "5\n6\n"
    );
    assert_eq!(read(&mut client, &file, json!({"lines": 1, "path": "stderr"}))["content"], "a\n");
}

#[test]
fn json_operations_do_not_guess() {
    let mut client = start(&[mock("a", &[])], &[]);
    let text =
        json!({"users": {"ann": {"age": 1}}, "a.b": 1, "a": {"b": 2}, "rows": [{"id": 1}], "errors": []});
    let file = spill(&mut client, json!({"text": text.to_string()}));
    assert_eq!(read(&mut client, &file, json!({"path": "$[\"a.b\"]"}))["value"], 1);
    let ages = read(&mut client, &file, json!({"path": "users", "fields": ["age"]}));
    assert_eq!(ages["value"], json!([{"key": "ann", "value": {"age": 1}}]));
    assert!(
        client.failure("ambiguous", TOOL, with(file.clone(), json!({"fields": ["id"]}))).contains("`rows`")
    );
    assert!(
        client
            .failure("not-found", TOOL, with(file, json!({"path": "rows", "fields": ["ID"]})))
            .contains("`id`")
    );
}

#[test]
fn many_links_are_spilled_and_one_call_spills_nothing() {
    let links = vec![json!({"type": "resource_link", "uri": "mock://a", "name": "a"}); 500];
    let mut client = start(&[mock("a", &[])], &["mcpproxythreshold=1000"]);
    let reply = client.call(TOOL, calling("raw", json!({"result": json!({"content": links}).to_string()})));
    assert!(reply["lineCount"] == 500 && reply.to_string().len() < 2000);

    let words = ["--", TOOL, "action=call", "tool=big", "arguments=(rows: 20000)"];
    assert!(crate::support::run(&mut command(&[mock("a", &[])], &words)).stdout.contains("row é 19999"));
}

#[test]
fn later_results_push_out_no_earlier_one() {
    let mut client = start(&[mock("a", &[])], &[]);
    let files: Vec<_> =
        (0..300).map(|at| spill(&mut client, json!({"text": format!("result {at}")}))).collect();
    for at in [0, 150, 299] {
        assert_eq!(joined(&mut client, &files[at], json!({"op": "read"})), format!("result {at}"));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_memory_of_a_spilled_result_is_given_back() {
    let mut client = start(&[mock("a", &[])], &[]);
    spill(&mut client, json!({"structure": 300_000}));
    let resident_mib = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", client.child.id())).unwrap();
        status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<usize>().unwrap()
            / 1024
    };
    eventually("most of the peak is freed", || resident_mib() < crate::support::peak_mib(&client.child) / 3);
}
