//! Long histories, cycles, contracts, and choosing the effort.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::agent::{work, worked};
use crate::support::model::call;
use crate::support::{files_below, project};

fn verdict(name: &str, score: f64, issue: &str) -> Say {
    text(json!({"verdict": name, "score": score, "issues": [issue]}))
}

#[test]
fn old_turns_become_references_that_read_back_exactly_and_the_prompt_stops_growing() {
    let said = |number: usize| format!("<{number}> é {}", "x".repeat(1500));
    for (options, reader) in [
        (&["historyvm=true"][..], "history_get"),
        (&["historyvm=true", "contextvirtualization=true"], "context_get"),
    ] {
        let count = AtomicUsize::new(0);
        let model = Model::choosing(move |_| match count.fetch_add(1, Ordering::SeqCst) {
            number @ ..120 => call("echo", json!({"message": said(number)})),
            120 => call(reader, json!({"id": "t3.1"})),
            _ => text("Done."),
        });
        played(&empty(), &model, json!([]), &[options, &[&with_mock(&[])]].concat());
        let sent = model.sent();
        assert_eq!((sent[121].last(), sent[120].has(&said(2))), (sent[3].last(), false));
        let largest = |range: std::ops::Range<usize>| {
            sent[range].iter().map(|sent| sent.body.to_string().len()).max().unwrap()
        };
        assert!(
            reader == "history_get" || largest(80..120) < largest(20..60) * 5 / 4,
            "{} {}",
            largest(80..120),
            largest(20..60)
        );
    }
}

#[test]
fn research_goes_on_with_what_was_wrong_until_it_passes_or_gives_its_best() {
    let folder = empty();
    let script =
        [text("Thin."), verdict("PASS", 0.5, "Name a source."), text("Sourced."), verdict("REVISE", 0.9, "")];
    let (ran, sent) = work(
        &folder,
        &["valgoal=It has sources.", "validationthreshold=score>=0.8", "outfileall=all.json"],
        script,
    );
    assert_eq!((ran.code, &*ran.stdout), (0, "Sourced.\n"), "{}", ran.stderr);
    assert!(sent[1].has("It has sources.") && sent[2].has("Name a source.") && sent[2].messages().len() == 2);
    assert_has(&folder.read("all.json"), &["Thin.", "Sourced."]);

    let script = [
        text("Fair."),
        verdict("REVISE", 0.6, "More."),
        text("Worse."),
        text("Looks fine, PASS!"),
        verdict("REVISE", 0.1, "Less."),
    ];
    let (ran, sent) = work(&folder, &["deepresearch=true", "maxcycles=2", "persistlearnings=false"], script);
    assert_eq!((ran.code, &*ran.stdout, sent[2].has("More.")), (3, "Fair.\n", false));
    let (ran, _) = work(&folder, &["deepresearch=true"], [text("Unreviewed.")]);
    assert_eq!((ran.code, &*ran.stdout), (3, "Unreviewed.\n"));
    assert_eq!(work(&folder, &["valgoal=./criteria.md"], []).0.code, 2);
}

#[test]
fn an_outer_loop_resumes_from_its_folder_and_stops_when_it_is_stuck() {
    let folder = Folder::with([("TASKS.md", "Mend the build.")]);
    let options = ["outerloop=true", "outerloopsessionid=s1", "taskfile=TASKS.md"];
    assert_eq!(work(&folder, &options, [text("Tried."), verdict("REVISE", 0.2, "It is red.")]).0.code, 1);
    folder.write("TASKS.md", "Mend the tests too.");
    let sent = worked(&folder, &options[..2], [text("Green."), verdict("PASS", 1.0, "")]);
    assert!(sent[0].has("It is red.") && sent[0].has("Mend the tests too."));
    assert_eq!(work(&folder, &options, []).0.stdout, "Green.\n");

    folder.write("TASKS.md", "And the docs.");
    assert_eq!(work(&folder, &options, [text("Written."), verdict("PASS", 1.0, "")]).0.stdout, "Written.\n");

    let stuck = || std::iter::repeat_n([text("Tried."), verdict("REVISE", 0.2, "It is red.")], 5).flatten();
    for (option, cycles) in
        [("outerloopstoponrepeat=true", 2), ("outerloopmaxnochange=2", 3), ("outerloopmaxnochange=0", 5)]
    {
        let (ran, sent) = work(&folder, &["outerloop=true", option], stuck());
        assert_eq!((ran.code, sent.len()), (3, 2 * cycles), "{option}");
    }
    folder.write(
        "home/.openaf-mini-a/sessions/old/state.json",
        include_str!("../../samples/outerloop-v1.json"),
    );
    assert!(
        worked(
            &folder,
            &["outerloop=true", "outerloopsessionid=old"],
            [text("Green."), verdict("PASS", 1.0, "")]
        )[0]
        .has("It is red.")
    );
}

pub fn supervised(
    folder: &Folder,
    options: &[&str],
    main: Vec<Say>,
    low_cost: Vec<Say>,
) -> (Ran, Vec<Sent>, Vec<Sent>) {
    let small = Model::saying(low_cost);
    let own = [
        "modelstrategy=supervised",
        &format!("modellc={}", small.definition("")),
        "useutils=true",
        "readwrite=true",
        "utilsroot=work",
    ];
    let (ran, sent) = work(folder, &[&own, options].concat(), main);
    (ran, sent, small.sent())
}

#[test]
fn a_contract_is_drafted_checked_kept_and_used_again() {
    let folder = Folder::with([("work/unused", "")]);
    let contract = json!({"steps": ["Write it."], "checks": [{"type": "artifact", "path": "out.txt", "contains": "ready"}]});
    let (drafts, write) = (
        vec![text(json!({"checks": [{"type": "artifact", "path": "../x"}]})), text(contract)],
        call("write-file", json!({"path": "out.txt", "content": "ready"})),
    );
    let (ran, main, small) =
        supervised(&folder, &["savecontract=true"], drafts, vec![text("Done."), write, text("Really done.")]);
    assert_eq!((&*ran.stdout, main.len()), ("Really done.\n", 2), "{}", ran.stderr);
    assert!(small[0].has("Write it.") && small[1].last().contains("out.txt"));
    let (ran, main, _) =
        supervised(&folder, &["reusecontract=true", "savecontract=true"], vec![], vec![text("Still done.")]);
    assert_eq!(
        (ran.code, main.len(), files_below(&folder.path("home/.openaf-mini-a/contracts")).len()),
        (0, 0, 1),
        "{}",
        ran.stderr
    );
}

#[test]
fn an_unmet_contract_is_repaired_then_guided_and_then_given_up() {
    let folder = Folder::with([("work/unused", "")]);
    let file = format!("contractfile={}", project().join("tests/samples/contract-v1.md").display());
    assert_has(&supervised(&folder, &[&file], vec![], vec![]).0.stderr, &["1 inputs"]);
    let (ran, main, small) = supervised(
        &folder,
        &[&file, "contractargs='New York'", "savecontract=true"],
        vec![text("Name the city.")],
        vec![text("Rome."); 3],
    );
    assert_eq!((ran.code, main.len(), small.len()), (3, 1, 3), "{}", ran.stderr);
    assert!(
        small[1].last().contains("New York")
            && small[2].last().contains("Name the city.")
            && !folder.path("home/.openaf-mini-a/contracts").exists()
    );
}

#[test]
fn auto_fits_the_effort_to_the_goal_and_an_option_wins() {
    let chosen = |goal: &str, options: &[&str]| {
        let (model, decider) = (Model::always(text("Done.")), Model::always(text(json!({"answer": true}))));
        let [small, quick] = [("modellc", &model), ("modeldec", &decider)]
            .map(|(key, own)| format!("{key}={}", own.definition("")));
        run(command(
            &empty(),
            &model,
            &[&format!("goal={goal}"), "usetools=true", "orchestration=auto", &small, &quick],
        )
        .args(options))
        .stderr
    };
    assert_has(
        &chosen("What time is it?", &["modelstrategy=auto"]),
        &["low: modelstrategy=delegate useplanning=false evidencegate=false"],
    );
    assert!(!chosen("What time is it?", &[]).contains("complexity"));
    assert_has(
        &chosen("Migrate production", &[]),
        &["high, with risks: modelstrategy=advisor useplanning=true evidencegate=true"],
    );
    assert_has(
        &chosen("Migrate production", &["usedecide=false", "evidencegate=false"]),
        &["medium", "useplanning=false evidencegate=false"],
    );
}

#[test]
fn routes_are_ruled_out_and_a_read_goes_to_a_twin_when_its_server_is_down() {
    let model = puppet();
    played(
        &empty(),
        &model,
        json!([]),
        &[
            &with_mock(&[]),
            "useshell=true",
            "adaptiverouting=true",
            "routerdeny=shell_execution,mcp_direct_call",
        ],
    );
    assert_eq!(model.sent()[0].tools(), ["proxy-dispatch"]);
    assert!(!model.sent()[0].body.to_string().contains("shell-exec"));
    let twins = format!("mcp={}", json!([crate::support::mock("a", &[]), crate::support::mock("b", &[])]));
    assert_has(
        &played(
            &empty(),
            &model,
            json!([{"a__crash": {}}, {"a__count": {}}]),
            &[&twins, "adaptiverouting=true"],
        ),
        &["[ROUTE] `b` answered"],
    );
}

#[test]
fn a_resumed_run_goes_by_what_its_checks_found_then_and_a_misspelt_check_is_refused() {
    let contract = "---\nschema: mini-a.contract/v1\nchecks: [{type: artifact, path: out.txt}]\n---\n";
    let (folder, options) =
        (Folder::with([("work/unused", ""), ("c.md", contract)]), ["contractfile=c.md", "runid=r1"]);
    let write = call("write-file", json!({"path": "out.txt", "content": "half"}));
    assert_eq!(supervised(&folder, &options, vec![], vec![text("I cannot."), write]).0.code, 1);
    assert_eq!(supervised(&folder, &options, vec![], vec![text("Whole.")]).0.stdout, "Whole.\n");
    folder.write("c.md", contract.replace("checks:", "criteria: Good\nChecks:"));
    assert_has(&supervised(&folder, &options[..1], vec![], vec![]).0.stderr, &["as `checks`"]);
}
