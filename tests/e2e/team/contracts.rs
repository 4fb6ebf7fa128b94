//! Contracts in the original's format.

use super::long_work::supervised;
use super::*;
use crate::support::model::call;

const CONTRACT: &str = "---
schema: mini-a.contract/v1
id: stock
revision: 1
goal: Count the stock.
constraints: [Change nothing else.]
scope: {workspace: work}
inputs:
  ledger: {position: 1, kind: file, required: true, variability: variable}
  shop: {position: 2, kind: value, required: false, variability: stable}
capabilities: [artifact-read, write-file]
preconditions:
- {id: P1, method: schema, source: {path: rules.yaml, format: yaml}, schema: {required: [unit]}}
assumptions: [{id: A1, statement: The rules name a unit., check: P1}, {id: A2, statement: Nothing was stolen.}]
steps: [{id: S1, section: Count}]
criteria: [{id: C1, requirement: The ledger has two items.}, {id: C2, requirement: The answer is polite.}]
checks:
- {id: K1, criterion: C1, method: assertion, source: {input: ledger, format: json}, assertion: {path: result.items.length, equals: 2}, required_evidence: [ledger], mandatory: true}
- {id: K2, criterion: C2, method: semantic, rubric: It says please., required_evidence: [final_answer, K1], mandatory: true}
- {id: K3, criterion: C2, method: assertion, source: {answer: true}, assertion: {contains: thanks}, required_evidence: [final_answer], mandatory: false}
escalation: {local_repairs: 2}
---
## Count

Fill in {{arg1}}.
";
const OPTIONS: [&str; 2] = ["contractfile=c.md", "contractargs=ledger.json"];

fn shop(contract: &str) -> Folder {
    Folder::with([
        ("c.md", contract),
        ("work/rules.yaml", "\u{feff}unit: box\r\n"),
        ("work/ledger.json", "{\"items\": []}"),
    ])
}

fn write(content: &str) -> Say {
    call("write-file", json!({"path": "ledger.json", "content": content}))
}

fn pass() -> Vec<Say> {
    vec![text(json!({"verdict": "PASS"}))]
}

#[test]
fn its_checks_decide_its_judge_sees_the_evidence_and_it_can_be_kept() {
    let folder = shop(&CONTRACT.replace('\n', "\r\n"));
    let absolute = format!("contractargs='{}' north", folder.path("work/ledger.json").display());
    let work = vec![text("Early."), write(r#"{"items": ["nut", "bolt"]}"#), text("Two, please.")];
    let (ran, main, small) = supervised(&folder, &[OPTIONS[0], &absolute, "savecontract=true"], pass(), work);
    assert_eq!(ran.stdout, "Two, please.\n", "{}", ran.stderr);
    assert!(
        small[0].has("ledger.json.") && small[1].last().contains("K1") && !small[1].last().contains("thanks")
    );
    assert_has(
        main[0].last(),
        &["It says please.", "The ledger has two items.", "Nothing was stolen.", "The evidence `ledger`"],
    );
    assert_has(&ran.stderr, &["not mandatory"]);

    let (ran, main, _) =
        supervised(&folder, &["reusecontract=true", &absolute], pass(), vec![text("Again.")]);
    assert_eq!((ran.code, main.len()), (0, 1), "{}", ran.stderr);
    let (ran, main, _) =
        supervised(&folder, &["reusecontract=true", "contractargs=other.json"], vec![], vec![]);
    assert!(ran.stderr.contains("for other `contractargs`") && main[0].has("other.json"), "{}", ran.stderr);
}

#[test]
fn a_tools_result_counts_only_for_its_arguments_and_while_its_artifacts_stand() {
    let check = "{id: K1, criterion: C1, method: tool-result, source: {tool: read-file, params: {path: ledger.json}}, \
        assertion: {path: result.content, contains: nut}, artifacts: [{input: ledger}], required_evidence: [ledger], mandatory: true}";
    let line = CONTRACT.lines().find(|line| line.starts_with("- {id: K1")).unwrap();
    let folder = shop(&CONTRACT.replace(line, &format!("- {check}")));
    let read = |path: &str| call("read-file", json!({"path": path}));
    let work = vec![
        write("nut"),
        read("rules.yaml"),
        text("One."),
        read("ledger.json"),
        write("nuts"),
        text("Two."),
        read("ledger.json"),
        text("Three."),
    ];
    let (ran, _, small) = supervised(&folder, &OPTIONS, pass(), work);
    assert_eq!(ran.stdout, "Three.\n", "{}", ran.stderr);
    assert_has(small[3].last(), &["there must be one"]);
    assert_has(small[6].last(), &["have changed"]);
}

#[test]
fn sources_stay_in_the_workspace_and_no_judge_is_shown_credentials() {
    let folder = shop(CONTRACT);
    let outside = r#"{"items": ["planted", "planted"]}"#;
    folder.write("outside.json", outside);
    for path in ["../outside.json".to_owned(), folder.path("outside.json").display().to_string()] {
        let (ran, _, small) =
            supervised(&folder, &[OPTIONS[0], &format!("contractargs='{path}'")], vec![], vec![]);
        assert!(ran.code == 2 && ran.stderr.contains("is outside") && small.is_empty(), "{}", ran.stderr);
    }
    std::os::unix::fs::symlink("../outside.json", folder.path("work/link.json")).unwrap();
    let (ran, main, _) = supervised(
        &folder,
        &[OPTIONS[0], "contractargs=link.json"],
        vec![text("Go on.")],
        vec![text("Done."); 4],
    );
    assert!(ran.code == 3 && !main[0].has("planted"), "{}", ran.stderr);

    folder.write("work/.env", outside);
    let (_, main, _) = supervised(&folder, &[OPTIONS[0], "contractargs=.env"], pass(), vec![text("Done.")]);
    assert!(main[0].has("holds credentials") && !main[0].has("planted"));
}

#[test]
fn what_would_leave_a_requirement_unenforced_is_refused_by_name() {
    for (written, changed, named) in [
        ("source: {input: ledger,", "source: {input: leger,", "`leger`"),
        ("[final_answer, K1]", "[final_answer, K9]", "`K9`"),
        ("K1, criterion: C1", "K1, criterion: C2", "`C1` has no mandatory check"),
        ("section: Count", "section: Weigh", "`Weigh`"),
        ("path: result.items", "path: items", "starts with `result`"),
        ("mandatory: false", "mandatori: false", "mandatori"),
        ("required: false", "required: true", "`shop` needs word 2"),
        ("required: [unit]", "required: [price]", "P1"),
        ("workspace: work", "workspace: .", "another workspace"),
        ("artifact-read,", "mathematics,", "`mathematics`"),
        (
            "escalation:",
            "dependencies: [{path: rules.yaml, sha256: ab}]\nescalation:",
            "`rules.yaml` has changed",
        ),
    ] {
        let (ran, _, small) =
            supervised(&shop(&CONTRACT.replace(written, changed)), &OPTIONS, vec![], vec![]);
        assert!(ran.code == 2 && ran.stderr.contains(named) && small.is_empty(), "{changed}: {}", ran.stderr);
    }
}

#[test]
fn a_contract_that_a_model_wrote_sends_no_file_to_the_judge() {
    let folder = Folder::with([("work/hr/pay.txt", "planted"), ("work/pub/a.txt", "")]);
    let draft = |source: Value, evidence: Value| {
        text(json!({
            "inputs": {"pay": {"position": 1, "required": false, "kind": "file", "value": "hr/pay.txt"}},
            "criteria": [{"id": "C", "requirement": "It is fine."}],
            "checks": [{"id": "K", "criterion": "C", "method": "artifact", "source": source, "assertion": {"matches": "."}, "required_evidence": evidence}],
        }))
    };
    let options = ["fileallow=work/pub", "savecontract=true", "reusecontract=true"];
    for (source, evidence) in [
        (json!({"path": "hr/pay.txt"}), "K"),
        (json!({"input": "pay"}), "K"),
        (json!({"answer": true}), "pay"),
    ] {
        let drafts = vec![draft(source, json!([evidence])); 2];
        let (ran, main, small) = supervised(&folder, &options, drafts, vec![text("Done.")]);
        assert_has(&ran.stderr, &["no usable contract", "is a file"]);
        assert!(small.is_empty() && !main.iter().any(|sent| sent.has("planted")));
    }

    let script = [vec![draft(json!({"path": "hr/pay.txt"}), json!(["final_answer"]))], pass()].concat();
    assert_eq!(supervised(&folder, &options, script, vec![text("Done.")]).0.code, 0);
    let shelf = std::fs::read_dir(folder.path("home/.openaf-mini-a/contracts")).unwrap().next().unwrap();
    let kept = shelf.unwrap().path().join("1/CONTRACT.md");
    std::fs::write(&kept, std::fs::read_to_string(&kept).unwrap().replace("final_answer", "K")).unwrap();
    for option in ["reusecontract=true".to_owned(), format!("contractfile={}", kept.display())] {
        let (ran, main, _) = supervised(&folder, &[&option], pass(), vec![text("Done.")]);
        assert_has(&ran.stderr, &["`K` is a file"]);
        assert!(!main.iter().any(|sent| sent.has("planted")));
    }
}

#[test]
fn a_kept_contract_is_used_again_only_with_its_own_words() {
    let folder = Folder::with([("work/unused", "")]);
    for city in ["Rome", "Oslo"] {
        let draft = text(json!({"checks": [{"type": "assertion", "contains": city}]}));
        supervised(
            &folder,
            &["savecontract=true", &format!("contractargs={city}")],
            vec![draft],
            vec![text(city)],
        );
    }
    let (ran, main, _) =
        supervised(&folder, &["reusecontract=true", "contractargs=Rome"], vec![], vec![text("Rome")]);
    assert_eq!((ran.code, main.len()), (0, 0), "{}", ran.stderr);
    let (ran, _, small) = supervised(&folder, &["reusecontract=true"], vec![], vec![text("Oslo")]);
    assert!(ran.stderr.contains("for other `contractargs`") && small.is_empty(), "{}", ran.stderr);
}
