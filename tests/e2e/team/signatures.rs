//! `AURA_HITL_WEBHOOK_SECRET`: signed approval requests and decisions.

use std::time::{SystemTime, UNIX_EPOCH};

use aws_lc_rs::hmac;

use super::*;

const VARIABLE: &str = "AURA_HITL_WEBHOOK_SECRET";
const SECRET: &str = "primary-0123456789-0123456789-0123456789";
const SECONDARY: &str = "secondary-0123456789-0123456789-0123456789";

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

fn signed(secret: &str, timestamp: u64, label: &str, body: &str) -> Vec<(&'static str, String)> {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    let tag = hmac::sign(&key, format!("{timestamp}.{label}.{body}").as_bytes());
    let digits: String = tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    vec![("X-Aura-Signature-256", format!("sha256={digits}")), ("X-Aura-Timestamp", timestamp.to_string())]
}

#[test]
fn a_webhook_gets_signed_requests_and_only_its_signed_yes_counts() {
    let (folder, model, tools) = (empty(), puppet(), remote_tools());
    let webhook = Endpoint::answering_with_headers(|asked| {
        let asked = asked.json();
        let id = asked["decision_id"].as_str().unwrap();
        let label = format!("approval-decision:{id}");
        let yes = json!({"approved": true});
        let body = yes.to_string();
        let headers = match asked["items"][0]["arguments"]["case"].as_str().unwrap() {
            "primary" => signed(SECRET, now(), &label, &body),
            "secondary" => signed(SECONDARY, now(), &label, &body),
            "another secret" => signed(&SECRET.to_uppercase(), now(), &label, &body),
            "another body" => signed(SECRET, now(), &label, r#"{"approved":false}"#),
            "another decision" => signed(SECRET, now(), "approval-decision:1", &body),
            "a request" => signed(SECRET, now(), &format!("approval-request:{id}"), &body),
            "old" => signed(SECRET, now() - 200, &label, &body),
            "early" => signed(SECRET, now() + 200, &label, &body),
            _ => Vec::new(),
        };
        (200, headers, yes)
    });
    let cases = [
        "unsigned",
        "primary",
        "another secret",
        "another body",
        "another decision",
        "secondary",
        "a request",
        "old",
        "early",
    ];
    let script = Value::from_iter(cases.map(|case| json!({"deploy": {"case": case}})));
    let options = [&*with_remote(&tools), "requireapproval=deploy", &format!("approvalurl={}", webhook.url)];
    let mut command = goal_command(&folder, &model, &script, &options);
    command.env(VARIABLE, SECRET).env("AURA_HITL_WEBHOOK_SECRET_SECONDARY", SECONDARY);
    run(command.env("AURA_HITL_WEBHOOK_TOLERANCE_SECS", "100"));

    assert_eq!(calls_of(&tools, "deploy"), [json!({"case": "primary"}), json!({"case": "secondary"})]);
    assert_eq!(webhook.received().len(), cases.len());
    for request in webhook.received() {
        let id = request.json()["decision_id"].as_str().unwrap().to_owned();
        assert_eq!(id.split('-').map(str::len).collect::<Vec<_>>(), [8, 4, 4, 4, 12]);
        let timestamp = request.header("x-aura-timestamp").unwrap().parse().unwrap();
        let body = String::from_utf8_lossy(&request.body);
        let expected = signed(SECRET, timestamp, &format!("approval-request:{id}"), &body);
        assert_eq!(request.header("x-aura-signature-256"), Some(&*expected[0].1));
    }
}

#[test]
fn a_server_takes_no_unsigned_decision_by_any_route() {
    let (folder, model, tools) = (empty(), puppet(), remote_tools());
    let options = ["agent", "onport=0", "usetools=true", &with_remote(&tools), "requireapproval=deploy"];
    let server = HttpServer::spawn(command(&folder, &model, &options).env(VARIABLE, SECRET));
    let task = start_task(&server, &[], json!([{"deploy": {}}]));
    let waiting = task_once(&server, &[], &task, "INPUT_REQUIRED");
    let id = waiting["metadata"]["approvals"][0]["decision_id"].as_str().unwrap();
    let path = format!("/v1/approvals/{id}");
    let yes = json!({"approved": true});

    assert_eq!(post(&server, &path, &[], yes.clone()).status, 401);
    let as_a_part =
        json!({"message": {"taskId": task, "parts": [{"data": {"decision_id": id, "approved": true}}]}});
    assert_has(&post(&server, "/a2a/v1/message:send", &[], as_a_part).body, &["only signed decisions"]);
    assert!(calls_of(&tools, "deploy").is_empty());

    let headers = signed(SECRET, now(), &format!("approval-decision:{id}"), &yes.to_string());
    let headers: Vec<_> = headers.iter().map(|(name, value)| (*name, value.as_str())).collect();
    assert_eq!(post(&server, &path, &headers, yes).status, 204);
    task_once(&server, &[], &task, "COMPLETED");
    assert_eq!(calls_of(&tools, "deploy").len(), 1);
}

#[test]
fn a_parent_signs_the_decisions_that_it_passes_to_a_worker() {
    let (folder, model, tools) = (empty(), puppet(), remote_tools());
    let options = ["agent", "onport=0", "usetools=true", "workermode=true", &with_remote(&tools)];
    let worker = HttpServer::spawn(command(&folder, &model, &options).env(VARIABLE, SECRET));
    let script = json!([{"delegate-subtask": {"goal": json!([{"deploy": {}}]).to_string()}}]);
    let options = [&*format!("workers={}", worker.url("")), "requireapproval=deploy"];
    let ran = run(goal_command(&folder, &model, &script, &options).env(VARIABLE, SECRET));
    assert_has(&ran.stdout, &["nobody to ask"]);
}

#[test]
fn a_secret_that_would_not_protect_stops_the_start() {
    let (folder, model) = (empty(), puppet());
    for (variable, secret, option, refusal) in [
        (VARIABLE, "too-short", "usetools=true", "at least 32 bytes"),
        (VARIABLE, "", "usetools=true", "is empty"),
        ("AURA_HITL_WEBHOOK_SECRET_SECONDARY", SECONDARY, "usetools=true", "needs `approvalsecret`"),
        (VARIABLE, SECRET, "approvalurl=http://approvals.invalid/", "https://"),
    ] {
        let ran = run(command(&folder, &model, &["goal=Hello", option]).env(variable, secret));
        assert_eq!(ran.code, 2, "{}", ran.stderr);
        assert_has(&ran.stderr, &[refusal]);
    }
}
