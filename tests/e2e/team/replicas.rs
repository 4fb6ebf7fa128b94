//! Two replicas on a real Redis or Valkey.

use std::sync::{Arc, Barrier};

use super::*;
use crate::support::redis::{PASSWORD, Redis, free_port};
use crate::support::terminate;

const KIM: Headers = &[("x-token", "kim-0123456789")];
const LEE: Headers = &[("x-token", "lee-0123456789")];

fn replica(folder: &Folder, model: &Model, port: &str) -> Command {
    let mut command = command(folder, model, &["agent", "onport=0", "config=a.toml"]);
    command.env("AURA_SESSION_STORE", "redis").env("AURA_SESSION_STORE_PREFIX", "team");
    command.env("AURA_SESSION_STORE_URL", format!("redis://:{PASSWORD}@127.0.0.1:{port}"));
    command
}

fn guarded(model: &Model, tools: &Endpoint) -> Folder {
    let more = format!(
        "[mcp.servers.r]\ntransport = 'http_streamable'\nurl = '{}'\nheaders_from_request = {{ x-user = 'x-token' }}\n\
         [hitl]\nrequire_approval = ['deploy']\nroute = {{ mode = 'conversational' }}",
        tools.url
    );
    Folder::with([("a.toml", toml("a", model, "", &more))])
}

fn approve(server: &HttpServer, who: Headers, id: &Value) -> u16 {
    post(server, &format!("/v1/approvals/{}", id.as_str().unwrap()), who, json!({"approved": true})).status
}

#[test]
fn a_store_that_is_away_stops_the_start() {
    let model = puppet();
    let ran = run(&mut replica(&guarded(&model, &remote_tools()), &model, &free_port()));
    assert!(
        ran.code == 1 && ran.stderr.contains("session store") && !ran.stderr.contains(PASSWORD),
        "{}",
        ran.stderr
    );
}

#[test]
#[ignore = "needs Redis and Valkey"]
fn a_task_of_one_replica_is_streamed_approved_and_cancelled_on_the_other() {
    for flavour in ["redis", "valkey"] {
        let (redis, model, tools) = (Redis::start(flavour, &[]), puppet(), remote_tools());
        let folder = guarded(&model, &tools);
        let [one, other] = [(); 2].map(|()| HttpServer::spawn(&mut replica(&folder, &model, &redis.port)));
        assert_eq!(other.send("GET", "/health", &[], "").json()["session_store"]["backend"], "redis");

        let id = start_task(&one, KIM, json!([{"deploy": {}}, "It is out."]));
        let events = other.events(&format!("/a2a/v1/tasks/{id}:subscribe"), KIM, &json!({}));
        let decision =
            task_once(&other, KIM, &id, "INPUT_REQUIRED")["metadata"]["approvals"][0]["decision_id"].take();
        assert_eq!(other.send("GET", &format!("/a2a/v1/tasks/{id}"), LEE, "").status, 404);
        assert_eq!(other.send("GET", "/a2a/v1/tasks", LEE, "").json()["tasks"], json!([]));
        assert_eq!(
            [approve(&other, LEE, &decision), approve(&other, KIM, &decision), approve(&one, KIM, &decision)],
            [404, 204, 404]
        );
        let events: Vec<_> = events.map(|(_, event)| event).collect();
        let [.., answer, end] = &events[..] else { panic!() };
        assert_eq!(answer["artifactUpdate"]["artifact"]["parts"][0]["text"], "It is out.");
        assert_eq!(
            (&end["statusUpdate"]["status"]["state"], calls_of(&tools, "deploy").len()),
            (&json!("TASK_STATE_COMPLETED"), 1)
        );
        assert!(
            !redis.ask(&["keys", "*"]).contains("kim-")
                && redis.ask(&["keys", "*"]).lines().all(|key| key.starts_with("team:"))
        );

        let mut chat = one.events("/v1/chat/completions", LEE, &streamed(&json!([{"deploy": {}}])));
        assert_eq!(
            approve(
                &other,
                LEE,
                &chat.find(|(name, _)| name == "aura.approval_pending").unwrap().1["decision_id"]
            ),
            204
        );
        assert_eq!(content(chat), "Got user=lee-0123456789");

        let id = start_task(&one, KIM, json!([{"deploy": {}}]));
        let decision =
            task_once(&other, KIM, &id, "INPUT_REQUIRED")["metadata"]["approvals"][0]["decision_id"].take();
        assert_eq!(post(&other, &format!("/a2a/v1/tasks/{id}:cancel"), LEE, json!({})).status, 404);
        assert_eq!(post(&other, &format!("/a2a/v1/tasks/{id}:cancel"), KIM, json!({})).status, 200);
        assert_eq!(approve(&other, KIM, &decision), 404);
        task_once(&one, KIM, &id, "CANCELED");
        assert_eq!(calls_of(&tools, "deploy").len(), 2);
    }
}

#[test]
#[ignore = "needs Redis"]
fn the_tasks_of_a_replica_that_is_stopped_or_killed_fail() {
    let (mut redis, model, tools) = (Redis::start("redis", &[]), puppet(), remote_tools());
    let folder = guarded(&model, &tools);
    let [stopped, mut killed, left] =
        [(); 3].map(|()| HttpServer::spawn(&mut replica(&folder, &model, &redis.port)));
    let ids = [&stopped, &killed, &left].map(|server| start_task(server, KIM, json!([{"deploy": {}}])));
    let decisions = ids.each_ref().map(|id| {
        task_once(&left, KIM, id, "INPUT_REQUIRED")["metadata"]["approvals"][0]["decision_id"].take()
    });
    let watching = left.events(&format!("/a2a/v1/tasks/{}:subscribe", ids[1]), KIM, &json!({}));
    terminate(&stopped.child);
    killed.child.kill().unwrap();
    assert_has(&task_once(&left, KIM, &ids[0], "FAILED").to_string(), &["was stopped"]);
    assert_has(&watching.last().unwrap().1.to_string(), &["TASK_STATE_FAILED", "has died"]);
    assert_eq!(approve(&left, KIM, &decisions[1]), 404);

    redis.kill();
    let health = left.send("GET", "/health", &[], "");
    assert_eq!((health.status, &health.json()["status"]), (200, &json!("degraded")));
    eventually("it is not ready", || left.send("GET", "/readyz", &[], "").status == 503);
    redis.restart();
    eventually("the approval counts", || approve(&left, KIM, &decisions[2]) == 204);
    task_once(&left, KIM, &ids[2], "COMPLETED");
}

#[test]
#[ignore = "needs Redis"]
fn no_call_that_writes_begins_after_another_replica_has_cancelled() {
    let (redis, tools, turns) = (Redis::start("redis", &[]), remote_tools(), Arc::new(Barrier::new(2)));
    let held = turns.clone();
    let model = Model::choosing(move |sent| {
        (0..2).filter(|_| sent.results().is_empty()).for_each(|_| _ = held.wait());
        follow(sent)
    });
    let folder = guarded(&model, &tools);
    let [one, other] =
        [(); 2].map(|()| HttpServer::spawn(replica(&folder, &model, &redis.port).arg("auditch=audit.jsonl")));
    let id = start_task(&one, KIM, json!([{"whoami": {}}, null]));
    turns.wait();
    assert_eq!(post(&other, &format!("/a2a/v1/tasks/{id}:cancel"), KIM, json!({})).status, 200);
    turns.wait();
    eventually("the run ends", || folder.read("audit.jsonl").contains("\"event\":\"end\""));
    assert!(calls_of(&tools, "whoami").is_empty());
}

#[test]
#[ignore = "needs Redis"]
fn a_message_that_reaches_both_replicas_starts_one_task() {
    let (redis, model, tools) = (Redis::start("redis", &[]), puppet(), remote_tools());
    let folder = guarded(&model, &tools);
    let [one, other] = [(); 2].map(|()| HttpServer::spawn(&mut replica(&folder, &model, &redis.port)));
    for round in 1..=5 {
        let sending = message(&json!([{"whoami": {}}]));
        assert_eq!(super::a2a::send_at_once(&[&one, &other, &one, &other], KIM, &sending).len(), 1);
        assert_eq!(calls_of(&tools, "whoami").len(), round);
    }
}
