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
        (
            "[{goal: a, expected: {metrics: {fork_cache_hits: 1}}}]",
            "`metrics.fork_cache_hits` is not measured",
        ),
        ("[{goal: a, regression: {shadow_actual_tokens: 1}}]", "`shadow_actual_tokens`"),
        ("[{goal: a, setup: {workspace: {files: {../x: y}}}}]", "outside its workspace"),
        ("[{goal: a, setup: {workspace: {files: {/x: y}}}}]", "outside its workspace"),
        (
            "[{goal: a, setup: {workspace: {}}, artifact_assertions: [{file: '{{workspace}}/../x', assertion: {min: 1}}]}]",
            "outside its workspace",
        ),
        ("[{goal: a, setup: {repeatHistory: {messages: [], count: 1001}}}]", "from 1 to 1000"),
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

const ORIGINALS_SUITE: &str = r#"
scenarios:
- name: sum
  goal: '[{"write-file": {"path": "{{workspace}}/out/sum.json", "content": "{\"total\": 3}"}}, "It is 3."]'
  mode: &base {useutils: true, readwrite: true}
  setup: {workspace: {files: {out/sum.json: '{"total": 0}', in.yaml: 'n: [1, 2]'}}}
  artifact_assertions:
  - {file: '{{workspace}}/out/sum.json', format: json, assertion: {path: total, equals: 3}}
  - {file: in.yaml, format: yaml, assertion: {path: n.1, equals: 2}}
  expected: {contains: '3', metrics: {tool_calls: 1, model_calls.main: {min: 2}}}
  assertions: [{name: brevity, path: result.answer.length, max: 9}]
  limits: {tokens: 200}
  regression: {input_tokens: 50}
  llm_judge: {enabled: true, args: {modellock: main}}
  variants:
  - name: plain
  - {name: greedy, expected: {metrics: {tool_calls: 2}}, llm_judge: {enabled: false}}
- goal: '["Recalled."]'
  args: {<<: *base, readwrite: false}
  setup:
    repeatHistory: {count: 3, messages: [{role: user, content: 'Turn {{iteration}}.'}]}
    conversation: [{role: assistant, content: The last word.}]
"#;

fn judging_model() -> Model {
    Model::choosing(|sent| match sent.has("these expectations") {
        true => text(json!({"verdict": "PASS"})),
        false if sent.has("The last word.") => text("Recalled."),
        false => follow(sent),
    })
}

#[test]
fn the_originals_suite_and_baseline_mean_what_they_mean_there() {
    let baseline = json!({"version": 1, "type": "mini-a-evaluation", "scenarios": [
        {"name": "sum [plain]", "success": true, "metrics": {"input_tokens": 149}},
        {"name": "[\"Recalled.\"]", "success": true, "metrics": {}},
    ]});
    let folder = Folder::with([
        ("evals/a.yaml", ORIGINALS_SUITE),
        ("base.json", &baseline.to_string()),
        ("tmp/kept", ""),
    ]);
    let model = judging_model();
    let evaluate = |options: &[&str]| {
        run(command(&folder, &model, &["eval=true", "evalfile=evals", "usetools=true"])
            .args(options)
            .env("TMPDIR", folder.path("tmp")))
    };
    let ran = evaluate(&[]);
    assert_has(
        &(ran.stdout + &ran.stderr),
        &["pass  sum [plain]", "`metrics.tool_calls` must be 2.", "pass  a 2", "2 passed, 1 failed."],
    );
    let sent = model.sent();
    let judged: Vec<_> = sent.iter().filter(|sent| sent.has("these expectations")).collect();
    assert!(judged.len() == 1 && judged[0].has("n: [1, 2]"));
    assert!(["Turn 0.", "Turn 2.", "The last word."].iter().all(|text| sent.last().unwrap().has(text)));
    assert_eq!(std::fs::read_dir(folder.path("tmp")).unwrap().count(), 1, "the workspaces are gone");

    let ran = evaluate(&["evalbaseline=base.json"]);
    assert_has(&ran.stdout, &["`input_tokens` rose from 149 to 200, by more than 50."]);
    assert_eq!(ran.stdout.matches("not in the baseline").count(), 1);

    folder.write("evals/a.yaml", format!("name: ours{ORIGINALS_SUITE}"));
    assert_has(&evaluate(&[]).stdout, &["`tokens` is 220, over 200"]);
}

#[test]
fn a_warm_up_leaves_a_contract_and_no_file_and_lc_only_asks_no_other_model() {
    let suite = r#"
- name: warm
  goal: '[{"write-file": {"path": "out.txt", "content": "ready"}}, "Done."]'
  args: {useutils: true, readwrite: true}
  setup: {workspace: {files: {}}}
  expected: {metrics: {model_calls.main: 0, failed_tool_calls: 0}}
  artifact_assertions: [{file: out.txt, assertion: {equals: ready}}]
  variants:
  - {name: small, execution_role: lc-only}
  - {name: large, execution_role: lc-only, args: {modellock: main}}
  - name: kept
    setup: {warmup: true}
    expected: {metrics: {model_calls.main: {max: 1}}}
    args: {modelstrategy: supervised, reusecontract: true, contractargs: '{{workspace}}/out.txt'}
"#;
    let main = Model::choosing(|sent| match sent.has("Write a contract") {
        true => text(json!({"checks": [{"type": "artifact", "path": "out.txt"}]})),
        false => follow(sent),
    });
    let (folder, small) = (Folder::with([("a.yaml", suite)]), puppet());
    let low_cost = format!("modellc={}", small.definition(""));
    let ran =
        run(&mut command(&folder, &main, &["eval=true", "evalfile=a.yaml", "usetools=true", &low_cost]));
    assert_has(
        &(ran.stdout + &ran.stderr),
        &["pass  warm [small]", "other than `modellc`", "pass  warm [kept]"],
    );
    assert_eq!(main.sent().iter().filter(|sent| sent.has("Write a contract")).count(), 1);
    assert_eq!(small.sent().len(), 6, "two requests for each of three runs");
    assert!(!folder.path("home/.openaf-mini-a/contracts").exists());
}

#[test]
fn a_map_that_only_looks_like_comparisons_is_still_the_exact_answer() {
    for answer in [json!({"metrics": {"cpu": 3}}), json!({"name": "Ada", "min": 3})] {
        let suite = json!([{"goal": json!([answer.to_string()]).to_string(), "expected": answer}]);
        let ran = evaluate(&Folder::with([("evals/a.json", suite.to_string())]), &[]);
        assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
    }
}

#[test]
fn only_a_scenarios_own_key_of_the_originals_makes_its_limit_count_input_alone() {
    let limited = json!({"name": "limited", "goal": "[\"Hi.\"]", "limits": {"tokens": 105}});
    for (key, value, has_notice) in [
        ("setup", json!({"workspace": {"files": {}}}), false),
        ("variants", json!([{"name": "a"}]), false),
        ("maximum", json!({"tokens": 105}), true),
    ] {
        let suite = json!([limited, {"name": "other", "goal": "[\"Hi.\"]", key: value}]);
        let ran = evaluate(&Folder::with([("evals/a.json", suite.to_string())]), &[]);
        assert_has(&ran.stdout, &["`tokens` is 110, over 105", "pass  other"]);
        assert_eq!(ran.stderr.contains("counts input alone"), has_notice, "{}", ran.stderr);
    }
}
