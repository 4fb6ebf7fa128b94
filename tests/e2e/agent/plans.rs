//! Plans.

use serde_json::{Value, json};

use super::{assert_has, empty, work, worked};
use crate::support::Folder;
use crate::support::model::{Model, Say, call, text};

fn plan(tasks: &[&str]) -> Say {
    text(json!({"steps": Value::from_iter(tasks.iter().map(|task| json!({"task": task})))}))
}

fn mark(step: usize, status: &str) -> Say {
    call("update_plan", json!({"step": step, "status": status, "note": "No runner"}))
}

#[test]
fn a_plan_is_made_saved_as_it_goes_and_resumed() {
    for file in ["plan.md", "plan.json", "plan.yaml"] {
        let (folder, option) = (empty(), format!("planfile={file}"));
        let (ran, sent) =
            work(&folder, &[&option, "planlog=log"], [plan(&["Build", "Test"]), mark(1, "done")]);
        assert!(
            ran.code == 1
                && sent[1].has("1. Build\n2. Test")
                && folder.read("log").contains("1 of 2 done; Build [DONE]")
        );
        let sent = worked(
            &folder,
            &[&option, "goal=", "saveplannotes=true"],
            [text("Early"), mark(2, "done"), text("Shipped")],
        );
        assert!(
            sent[0].has("Do the job")
                && sent[0].has("1. Build [DONE]\n2. Test")
                && sent[1].last().contains("open steps")
        );
        let (ran, sent) = work(&folder, &[&option, "convertplan=true", "planformat=md"], []);
        assert!(sent.is_empty());
        assert_has(&ran.stdout, &["# Plan: Do the job", "2. Test [DONE]", "completed: Shipped"]);
    }
}

#[test]
fn a_blocked_step_leads_to_a_new_plan_and_can_be_tried_again() {
    let folder = Folder::with([(
        "plan.md",
        "\u{feff}# Plan: Ship\r\n\r\nMy note.\r\n\r\n- [ ] Test\r\n- [ ] Tag\r\n",
    )]);
    let sent = worked(
        &folder,
        &["planfile=plan.md"],
        [mark(1, "blocked"), plan(&["Test by hand"]), mark(3, "done"), text("Done")],
    );
    assert_has(sent[2].last(), &["3. Test by hand"]);
    assert_eq!(
        folder.read("plan.md"),
        "\u{feff}# Plan: Ship\r\n\r\nMy note.\r\n\r\n- [ ] Test [BLOCKED: No runner]\r\n- [ ] Tag [SKIPPED]\r\n- [x] Test by hand\r\n"
    );
    assert!(
        worked(&folder, &["planfile=plan.md", "resumefailed=true"], [mark(1, "done"), text("Done")])[0]
            .has("1. Test\n")
    );
}

#[test]
fn planmode_runs_nothing_and_a_validator_has_a_plan_made_again() {
    let critic = Model::always(text(json!({"verdict": "REVISE", "issues": ["It never tests."]})));
    let validator = format!("modelval={}", critic.definition(""));
    let (ran, sent) = work(
        &empty(),
        &["planmode=true", "planformat=json", "mcp=time", &validator],
        [plan(&["Ship"]), plan(&["Test", "Ship"])],
    );
    assert_eq!(
        (ran.code, &ran.json()["steps"][1]),
        (0, &json!({"id": 2, "task": "Ship", "status": "pending"}))
    );
    assert!(sent[0].has("current-time") && sent[0].tools().is_empty() && sent[1].has("It never tests."));
    let (ran, _) = work(
        &empty(),
        &["plancontent=1. Ship (depends on: Build)\n2. Build", "validateplan=true", &validator],
        [],
    );
    assert!(
        ran.code == 3 && ran.stdout.contains("does not come before") && ran.stdout.contains("never tests")
    );
    assert_has(&work(&empty(), &["plancontent=Just prose"], []).0.stderr, &["no steps"]);
}
