//! Results, batches and jobs.

use serde_json::json;

use super::{NO_POLICY, exec, start, stdout};
use crate::support::{each, peak_mib, run};

#[test]
fn a_result_has_only_what_the_command_did_and_a_failing_command_is_a_result() {
    let (folder, mut client) = start(&NO_POLICY);
    let command = "cat - b.txt; echo $A$MY_TOKEN >&2; exit 3";
    let result = client.call(
        "shell-exec",
        json!({"command": command, "stdin": "in\n", "cwd": "sub", "env": {"A": 1, "MY_TOKEN": "2"}}),
    );
    assert_eq!(result, json!({"stdout": "in\nb\n", "stderr": "12\n", "exitcode": 3}));
    assert_eq!(exec(&mut client, "true"), json!({"stdout": "", "exitcode": 0}));
    assert_eq!(
        ["kill -9 $$", "-x", "no-such-program"].map(|command| exec(&mut client, command)["exitcode"].take()),
        [137, 127, 127]
    );
    assert_eq!(
        client.call("shell-exec", json!({"command": "echo '{\"a\": [1]}'", "parseJson": true}))["stdout"],
        json!({"a": [1]})
    );
    assert_eq!(client.call("shell-exec", json!({"command": "echo a", "parseJson": true}))["stdout"], "a\n");
    client.failure("not-found", "shell-exec", json!({"command": "true", "cwd": "nowhere"}));
    assert_eq!(run(&mut super::command(&folder, &["--", "shell-exec", "command=false"])).code, 1);
}

#[test]
fn fault_45_nothing_waits_for_input() {
    let (_folder, mut client) = start(&NO_POLICY);
    assert_eq!(stdout(&mut client, "cat; read x; read y < /dev/tty; echo $PAGER"), "cat\n");
    let unread = client.call("shell-exec", json!({"command": "true", "stdin": "x".repeat(1 << 20)}));
    assert_eq!(unread["exitcode"], 0);
}

#[test]
fn fault_47_a_flood_is_cut_in_flat_memory() {
    let (_folder, mut client) = start(&NO_POLICY);
    stdout(&mut client, "true");
    let before = peak_mib(&client.child);
    let flood = exec(
        &mut client,
        "echo first; head -c 50000000 /dev/zero; head -c 50000000 /dev/urandom >&2; echo last; exit 7",
    );
    let text = flood["stdout"].as_str().unwrap();
    assert!(text.starts_with("first\n") && text.ends_with("last\n") && text.contains("bytes truncated"));
    assert_eq!((&flood["exitcode"], &flood["truncated"]), (&json!(7), &json!(true)));
    let endless = client.call("shell-exec", json!({"command": "yes", "timeout": 1500}));
    assert!(endless["timedOut"] == true && endless["stdout"].as_str().unwrap().starts_with("y\ny\n"));
    assert!(peak_mib(&client.child) < before + 10);
}

#[test]
fn output_that_is_cut_can_be_read_back() {
    let (_folder, mut client) = start(&[]);
    let whole: String = (1..=30_000).map(|number| format!("{number}é\n")).collect();
    let cut = exec(&mut client, "seq -f %gé 30000 >&2");
    let head = cut["stderr"].as_str().unwrap().split("\n[...").next().unwrap();
    assert!(
        cut["notes"][0].as_str().unwrap().contains(&format!("id=1 stream=stderr, and offset={}", head.len()))
    );
    let rest = client.all_replies("shell-output", json!({"id": 1, "stream": "stderr", "offset": head.len()}));
    assert_eq!(head.to_owned() + &each(&json!(rest), "stderr").concat(), whole);
    let found = client.call("shell-output", json!({"id": 1, "stream": "stderr", "grep": "^12345é$"}));
    assert_eq!(found["stderr"], format!("{}:12345é\n", whole.find("12345").unwrap()));
    client.failure("invalid-argument", "shell-output", json!({"id": 1, "offset": 1}));

    client.call("shell-start", json!({"command": "echo first; read; seq 30000"}));
    client.call("shell-output", json!({"id": 2, "waitMs": 20_000}));
    client.call("shell-input", json!({"id": 2, "close": true}));
    let last = client.call("shell-output", json!({"id": 2, "untilExit": true}));
    let offset = "first\n".len() + last["stdout"].as_str().unwrap().find("\n[...").unwrap();
    assert!(last["notes"][0].as_str().unwrap().contains(&format!("offset={offset} ")), "{last}");
}

#[test]
fn a_batch_goes_on_past_failures_unless_told_not_to() {
    let (_folder, mut client) = start(&["readwrite=true", "shellban=rm"]);
    let commands = json!(["mkdir made", {"command": "basename $PWD; echo $A$B", "cwd": "made", "env": {"B": "b"}}, "rm a.txt", {"command": "true", "cwd": "no"}, "true"]);
    let results =
        client.call("shell-batch", json!({"commands": commands, "env": {"A": "a"}}))["results"].take();
    let codes: Vec<_> = results.as_array().unwrap().iter().map(|result| result["exitcode"].clone()).collect();
    assert_eq!(
        (json!(codes), &results[1]["stdout"], &results[2]["detected"]),
        (json!([0, 0, 1, -1, 0]), &json!("made\nab\n"), &json!(["rm"]))
    );
    let stopped =
        client.call("shell-batch", json!({"commands": ["true", "false", "true"], "stopOnError": true}));
    assert_eq!(stopped["results"], json!([{"stdout": "", "exitcode": 0}, {"stdout": "", "exitcode": 1}]));
    let mostly_quiet = [vec!["seq 1000"], vec!["true"; 9]].concat();
    assert_eq!(
        client.call("shell-batch", json!({"commands": mostly_quiet}))["results"][0].get("truncated"),
        None
    );
    client.call("shell-batch", json!({"commands": vec!["seq 100000; seq 100000 >&2"; 30]}));
}

#[test]
fn a_prefix_gets_the_command_and_its_variables() {
    for (prefix, expected) in [
        ("shell=env 'WRAPPED=a b'", "a b it's\n"),
        ("shell=sh -ec", "it's\n"),
        ("shell=env WRAPPED=c sh", "c it's\n"),
    ] {
        let (_folder, mut client) = start(&[prefix]);
        assert_eq!(
            client.call("shell-exec", json!({"command": "echo $WRAPPED $A", "env": {"A": "it's"}}))["stdout"],
            expected
        );
        client.failure("blocked", "shell-exec", json!({"command": "rm a.txt"}));
    }
}

#[test]
fn a_job_takes_input_and_gives_each_part_of_its_output_once() {
    let (_folder, mut client) = start(&NO_POLICY);
    let id = client.call(
        "shell-start",
        json!({"command": "echo ready; while read line; do echo got $line; done; echo bye >&2; exit 4"}),
    )["id"]
        .take();
    let news = json!({"id": id, "waitMs": 20_000});
    assert_eq!(client.call("shell-output", news.clone())["stdout"], "ready\n");
    assert_eq!(client.call("shell-input", json!({"id": id, "text": "é\n"})), json!({"running": true}));
    let answer = client.call("shell-output", news);
    assert_eq!(answer, json!({"stdout": "got é\n", "running": true}));
    assert_eq!(client.call("shell-output", json!({"id": id}))["stdout"], "");
    client.call("shell-input", json!({"id": id, "close": true}));
    let last = client.call("shell-output", json!({"id": id, "untilExit": true}));
    assert_eq!(last, json!({"stdout": "", "stderr": "bye\n", "running": false, "exitcode": 4}));
    client.failure("conflict", "shell-input", json!({"id": id, "text": "x"}));
    client.failure("not-found", "shell-stop", json!({"id": 99}));

    (0..32).for_each(|_| drop(client.call("shell-start", json!({"command": "cat"}))));
    client.failure("busy", "shell-start", json!({"command": "cat"}));
    assert_eq!(client.call("shell-output", json!({}))["jobs"].as_array().unwrap().len(), 33);
}
