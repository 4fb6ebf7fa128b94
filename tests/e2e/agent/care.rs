//! What the operator set up stays in force, and users' files are neither misread nor lost.

use serde_json::json;

use super::{assert_has, command, empty, work, worked};
use crate::support::model::{Model, Say, call, text};
use crate::support::{Folder, run};

fn done(step: usize) -> Say {
    call("update_plan", json!({"step": step, "status": "done"}))
}

#[test]
fn the_policies_of_all_layers_apply() {
    let folder = Folder::with([("a.md", "---\nmini-a: {useshell: true, policy: {shell: deny}}\n---\n")]);
    let options = ["agent=a.md", "mcp=time", "policy=(deniedTools: [sleep])"];
    assert_eq!(
        worked(&folder, &options, [text("Done")])[0].tools(),
        ["current-time", "timezone-tools", "readresult"]
    );
}

#[test]
fn a_proxy_among_the_servers_is_no_way_round_the_policy() {
    let options = ["mcp=(cmd: 'mini-a proxy mcp=shell')", "policy=(shell: deny)"];
    assert!(worked(&empty(), &options, [text("Done")])[0].tools().is_empty());
}

#[test]
fn files_that_say_something_else_than_was_meant_are_refused() {
    let folder = Folder::with([
        ("twice.json", r#"{"deniedTools": ["a"], "deniedTools": ["b"]}"#),
        ("people.json", r#"[{"name": "Ana"}]"#),
        ("home/.openaf-mini-a/modes.yaml", "mine: {params: {useshell: true}}"),
        ("plan.md", "1. A"),
    ]);
    for (options, cause) in [
        (&["policyfile=twice.json"][..], "duplicate field"),
        (&["conversation=people.json"], "missing field `role`"),
        (&["mode=shell"], "missing field `modes`"),
        (&["conversation=c.json", "outfile=./c.json"], "the same file"),
        (&["planfile=plan.md", "validateplan=true", "outfile=plan.md"], "the same file"),
        (&["planfile=plan.md", "planmode=true"], "a plan already"),
    ] {
        let (ran, sent) = work(&folder, options, []);
        assert!(ran.code != 0 && sent.is_empty() && ran.stderr.contains(cause), "{}", ran.stderr);
    }
}

#[test]
fn a_run_without_an_answer_leaves_the_outfile() {
    let folder = Folder::with([("out.md", "Yesterday's")]);
    let guess = || call("no-such-tool", json!({}));
    let (ran, _) = work(&folder, &["outfile=out.md", "maxtotalsteps=1"], [guess(), guess()]);
    assert_eq!((ran.code, folder.read("out.md").as_str()), (3, "Yesterday's"));
}

#[test]
fn passwords_in_a_file_that_was_read_reach_no_record() {
    let file = "{\"password\": \"swordfish99\"}\nDB_PASSWORD=hunter2hunter2\npassword: tr0ub4dor&3x\n";
    let folder = Folder::with([("config", file)]);
    let options = ["useutils=true", "toollog=tools.jsonl", "auditch=audit.jsonl", "debugfile=debug.log"];
    worked(&folder, &options, [call("read-file", json!({"path": "config"})), text("Done")]);
    for record in ["tools.jsonl", "audit.jsonl", "debug.log"].map(|name| folder.read(name)) {
        assert!(record.contains("DB_PASSWORD"));
        assert!(
            !["swordfish", "hunter2", "tr0ub4dor"].iter().any(|secret| record.contains(secret)),
            "{record}"
        );
    }
}

#[test]
fn one_run_does_not_change_what_other_sessions_recall() {
    let (folder, usual) = (empty(), ["memoryuser=true", "memoryreflect=false"]);
    worked(
        &folder,
        &usual,
        [call("memory_write", json!({"value": "The job runs on cluster B"})), text("Done")],
    );
    assert!(worked(&folder, &usual, [text("Done")])[0].has("cluster B"));
    let other = [&usual[..], &["memorysessionid=other"]].concat();
    assert!(!worked(&folder, &other, [text("Done")])[0].has("cluster B"));
}

#[test]
fn a_plan_is_read_in_its_own_order_with_its_own_marks() {
    let plan = "# Plan: Ship\n> it today\n\n## Setup\n1. [x] A\n   - [ ] a1\n## Execution\n 2. B\n3. [ ] C\n";
    let folder = Folder::with([("plan.md", plan)]);
    let (ran, sent) = work(&folder, &["planfile=plan.md", "goal="], [done(4), text("Done"), text("Done")]);
    assert!(sent[0].has("Ship\nit today") && sent[0].has("1. A [DONE]\n2. a1\n3. B\n4. C"));
    assert_eq!(folder.read("plan.md"), plan.replace("[ ] C", "[x] C"));
    assert_eq!(ran.code, 3);
    assert_has(&ran.stderr, &["2 of the plan's steps are still open"]);
}

#[test]
fn marks_find_their_steps_in_a_plan_that_is_edited_meanwhile() {
    for (before, edited, after) in [
        (
            "1. Test\n2. Fix\n3. Test\n",
            "1. Test\n2. Fix\n3. Test\nNote\n",
            "1. Test [DONE]\n2. Fix\n3. Test\nNote\n",
        ),
        ("1. A\n2. B\n", "1. Backup\n2. A\n3. B\n", "1. Backup\n2. A [DONE]\n3. B\n"),
        ("1. Tets\n2. Fix\n", "1. Test\n2. Fix\n", "1. Test [DONE]\n2. Fix\n"),
    ] {
        let folder = Folder::with([("plan.md", before)]);
        let edit = call("write-file", json!({"path": "plan.md", "content": edited}));
        let options = ["planfile=plan.md", "useutils=true", "readwrite=true", "updatefreq=checkpoints"];
        let (_, sent) = work(&folder, &options, [edit, done(1)]);
        assert_eq!(folder.read("plan.md"), after);
        assert_eq!(sent[2].has("The plan has changed"), !edited.contains("Note"));
    }
}

#[test]
fn a_commands_arguments_keep_their_characters() {
    let folder = Folder::with([(
        "home/.openaf-mini-a/commands/e.md",
        "---\rdescription: d\r---\r{{arg1}}|{{arg2}}|{{arg3}}",
    )]);
    let model = Model::saying([text("Done")]);
    run(&mut command(&folder, &model, &[r#"exec=/e "issue #12" C:\tmp\x it's"#, "usetools=true"]));
    assert_eq!(model.sent()[0].last().lines().next(), Some(r"issue #12|C:\tmp\x|it's"));
}

#[test]
fn what_was_cut_off_is_kept_or_named() {
    let parts = [Say::Unfinished("one "), Say::Unfinished("two "), text("three")];
    let (ran, _) = work(&empty(), &["maxtotalsteps=2"], parts);
    assert_eq!((ran.code, ran.stdout.as_str()), (3, "one two three\n"));
    let actions = [(); 4].map(|()| Say::Unfinished(r#"{"action": "final", "answer": "Lo"#));
    let (ran, sent) = work(&empty(), &["usetools=false", "mcp=time"], actions);
    assert!(
        ran.code == 3 && ran.stderr.contains("maxtokens") && ran.stdout == "Lo\n" && sent.len() == 4,
        "{}",
        ran.stderr
    );
}
