//! The low-cost model, the advisor, and the evidence gate.

use serde_json::json;

use super::{assert_has, empty, with_mock, work, worked};
use crate::support::Folder;
use crate::support::model::{Model, Say, Sent, call, text};

fn good(number: usize) -> Say {
    call("echo", json!({"message": number.to_string()}))
}

fn bad(number: usize) -> Say {
    call("fail", json!({"n": number}))
}

/// What the low-cost and the main model were sent.
#[track_caller]
fn both(folder: &Folder, options: &[&str], cheap: Vec<Say>, main: Vec<Say>) -> (Vec<Sent>, Vec<Sent>) {
    let (counts, cheap) = ((cheap.len(), main.len()), Model::saying(cheap));
    let main = worked(
        folder,
        &[&[&*with_mock(&[]), &format!("modellc={}", cheap.definition(""))], options].concat(),
        main,
    );
    assert_eq!((cheap.sent().len(), main.len()), counts, "{options:?}");
    (cheap.sent(), main)
}

#[test]
fn the_main_model_takes_over_when_it_must_and_hands_back() {
    let (folder, done) = (empty(), || text("Done"));
    let (cheap, main) =
        both(&folder, &["deescalate=2"], vec![bad(1), bad(2), done()], vec![good(1), good(2)]);
    assert_eq!((main[0].results().len(), cheap[2].results().len()), (2, 4));
    both(&folder, &[], vec![good(1), bad(1), bad(2), bad(3)], vec![done()]);
    both(&folder, &["lcescalatedefer=false"], vec![good(1), bad(1), bad(2)], vec![done()]);
    both(&folder, &["lcbudget=200", "deescalate=1"], vec![good(1), good(2)], vec![good(3), good(4), done()]);
    both(&folder, &["lccontextlimit=10"], vec![good(1)], vec![done()]);
    both(&folder, &["modellock=lc"], vec![bad(1), bad(2), bad(3), done()], vec![]);
    both(&folder, &["modellock=main"], vec![], vec![done()]);
    both(&folder, &[], vec![Say::Status(404, "", "No such model")], vec![done()]);
    let broken = || text(r#"{"action": "#);
    let (cheap, _) = both(
        &folder,
        &["usetools=false", "lcreplytool=true"],
        vec![broken(), broken()],
        vec![text(r#"{"action": "final", "answer": "a"}"#)],
    );
    assert_eq!(cheap[1].tools(), ["submit_reply"]);
}

#[test]
fn the_advisor_is_consulted_within_its_budgets() {
    let (folder, advice) = (empty(), || text(json!({"proceed": true, "advice": "Try echo."})));
    let struggle = || vec![bad(1), bad(2), bad(3), bad(4), good(1), text("Done")];
    let (cheap, main) = both(
        &folder,
        &["modelstrategy=advisor", "advisorbudgetratio=1"],
        struggle(),
        vec![advice(), advice()],
    );
    assert!(
        cheap[1].last().contains("Try echo.") && main[0].tools().is_empty() && main[0].has("It went wrong.")
    );
    for limit in ["advisormaxuses=1", "advisorbudgetratio=0.1", "advisorcooldownsteps=9"] {
        both(&folder, &["modelstrategy=advisor", "advisorbudgetratio=1", limit], struggle(), vec![advice()]);
    }
}

#[test]
fn a_hard_decision_that_needs_consent_runs_only_with_it() {
    for (verdict, mode, runs) in [
        (r#"{"proceed": true}"#, "require", true),
        (r#"{"proceed": false, "advice": "No."}"#, "require", false),
        ("Sure", "require", false),
        (r#"{"proceed": false}"#, "warn", true),
    ] {
        let folder = empty();
        let options =
            ["useutils=true", "readwrite=true", "modelstrategy=advisor", &format!("harddecision={mode}")];
        let (cheap, _) = both(
            &folder,
            &options,
            vec![call("write-file", json!({"path": "new", "content": "x"})), text("Done")],
            vec![text(verdict)],
        );
        assert_eq!((folder.path("new").exists(), cheap[1].has("advisor")), (runs, !verdict.contains("true")));
    }
}

#[test]
fn the_evidence_gate_sends_back_what_no_result_supports() {
    let options = [&*with_mock(&[]), "evidencegate=true", "evidencegatestrictness=high"];
    let sent = worked(
        &empty(),
        &options,
        [text("It is 8443."), good(8080), text("It is 8443."), text("It is 8080.")],
    );
    assert_has(sent[1].last(), &["no evidence"]);
    assert_has(sent[3].last(), &["8443"]);
    assert_eq!(work(&empty(), &options, vec![text("A guess"); 4]).0.code, 3);
    let folder = empty();
    worked(
        &folder,
        &["useutils=true", "readwrite=true", "evidencegate=true"],
        [call("write-file", json!({"path": "new", "content": "x"})), text("A"), text("B")],
    );
    assert!(!folder.path("new").exists());
}
