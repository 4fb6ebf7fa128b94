//! `mini-a eval`.

use super::*;
use crate::support::project;

const SUITE: &str = r#"
pricing: {scripted: {input: 1000, output: 2000}}
scenarios:
  - name: tool
    goal: '[{"echo": {"message": "hi"}}, "{\"n\": 2}"]'
    args: {format: json}
    assertions: [{path: answer.n, equals: 2}, {path: tools, contains: echo}]
    limits: {cost: 0.25, steps: 2}
    regression: {tokens: 0.5}
  - name: judged
    goal: '["Hello."]'
    expected: Hello.
    llm_judge: It greets.
    variants: {plain: {}, brief: {promptprofile: minimal}}
"#;

fn evaluate(folder: &Folder, options: &[&str]) -> Ran {
    let model = Model::choosing(|sent| {
        if sent.has("It greets.") { text(json!({"verdict": "PASS", "score": 0.9})) } else { follow(sent) }
    });
    run(command(folder, &model, &["eval=true", "evalfile=evals", "usetools=true", &with_mock(&[])])
        .args(options))
}

#[test]
fn a_suite_is_checked_priced_and_compared_with_its_baseline() {
    let folder = Folder::with([("evals/core.yaml", format!("\u{feff}{}", SUITE.replace('\n', "\r\n")))]);
    let ran = evaluate(&folder, &["evalwritebaseline=base.json"]);
    assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
    assert_has(&ran.stdout, &["pass  tool", "cost 0.2400", "pass  judged [brief]", "3 passed, 0 failed."]);
    let baseline = folder.read("base.json");

    folder.write(
        "evals/core.yaml",
        SUITE
            .replace("'[{\"echo\"", "'[{\"count\": {}}, {\"env\": {}}, {\"echo\"")
            .replace("expected: Hello.", "expected: Bye."),
    );
    let ran =
        evaluate(&folder, &["evalbaseline=base.json", "evalwritebaseline=base.json", "evalout=out.json"]);
    assert_has(
        &ran.stdout,
        &[
            "`steps` is 4, over 2",
            "`cost` is 0.48",
            "Regression: `tokens` is 440, over 330",
            "must be \"Bye.\"",
            "passed in the baseline",
        ],
    );
    assert_eq!((ran.code, folder.read("base.json")), (1, baseline));
    assert_has(&folder.read("out.json"), &["\"failed\": 3"]);
    assert_has(&evaluate(&folder, &["evalout=evals/core.yaml"]).stderr, &["the same file"]);
    let sample = format!("evalbaseline={}", project().join("tests/samples/eval-report-v1.json").display());
    assert_has(&evaluate(&folder, &[&sample]).stdout, &["Regression: `tokens`"]);
}

#[test]
fn a_suite_that_could_not_fail_or_has_a_typo_is_refused_before_it_runs() {
    for (suite, named) in [
        ("scenarios: []", "no scenario"),
        ("[{goal: a, asertions: []}]", "asertions"),
        ("[{goal: a, assertions: [{path: answer}]}]", "asserts nothing"),
        ("[{goal: a, assertions: [{path: tool, contains: x}]}]", "starts with one of"),
        ("[{goal: a, assertions: [{matches: '('}]}]", "regex"),
        ("[{goal: a}, {goal: b, args: {useshel: true}}]", "useshell"),
    ] {
        let ran = evaluate(&Folder::with([("evals/a.yml", suite)]), &[]);
        assert!(
            ran.code == 2 && ran.stdout.is_empty() && ran.stderr.contains(named),
            "{suite}: {}",
            ran.stderr
        );
    }
}
