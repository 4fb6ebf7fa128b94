//! Conversations that outlast a page, a process or a machine.

use serde_json::json;

use super::Web;
use crate::agent::{assert_has, empty};
use crate::support::model::{Model, Say, Sent, call, text};
use crate::support::{each, eventually, project};

#[test]
fn conversations_outlast_a_stop_in_the_middle_of_a_turn() {
    let (folder, model) = (empty(), Model::saying([text("One"), Say::Silence, text("Three"), text("Fresh")]));
    let web = Web::start(&folder, &model, &["usehistory=true"]);
    web.ask("a", "First");
    web.post("/prompt", json!({"uuid": "a", "prompt": "Second"}));
    eventually("the model is asked", || model.sent().len() == 2);
    web.stop();

    let web = Web::start(&folder, &model, &["usehistory=true"]);
    assert_eq!(web.titles(), ["First"]);
    assert_eq!(each(&web.finished("a")["history"], "message"), ["First", "One", "Second", "Stopped."]);
    web.ask("a", "Third");
    web.post("/clear", json!({"uuid": "a"}));
    web.ask("a", "Anew");
    assert!(model.sent()[2].has("One") && !model.sent()[3].has("One"));
    assert_eq!(web.titles(), ["Anew", "First"], "clearing keeps the file");
    web.post("/clear", json!({"uuid": "a", "force": true}));
    assert_eq!(web.titles(), ["First"]);
}

#[test]
fn idle_conversations_close_and_old_ones_are_pruned() {
    let (folder, model) = (empty(), Model::always(text("Fine")));
    let web = Web::start(&folder, &model, &["historyretention=1"]);
    web.ask("a", "Passing");
    eventually("it is gone", || web.titles().is_empty());

    folder.write("kept/notes.json", "no conversation");
    let web = Web::start(
        &folder,
        &model,
        &["historyretention=1", "usehistory=true", "historypath=kept", "historykeepcount=2"],
    );
    ["a", "b", "c"].iter().for_each(|id| drop(web.ask(id, id)));
    eventually("only two are left", || {
        web.ask("c", "Once more");
        web.titles() == ["c", "b"]
    });
    assert!(folder.path("kept/notes.json").exists() && !folder.path("kept/c-a.json").exists());
}

#[test]
fn stored_conversations_and_options_open_and_newer_ones_are_left_alone() {
    let (folder, model) = (empty(), Model::always(text("Fine")));
    let sample = |name: &str| std::fs::read(project().join("tests/samples").join(name)).unwrap();
    folder.write("kept/c-old.json", sample("conversation-v1.json"));
    folder.write("chosen/old.json", sample("web-options-v1.json"));
    folder.write("kept/c-new.json", r#"{"version": 2}"#);
    let web =
        Web::start(&folder, &model, &["webadvanced=true", "historypath=kept", "webadvancedpath=chosen"]);
    assert_eq!(web.ask("old", "Go on"), "Fine");
    assert!(model.sent()[0].system().contains("Speak softly") && model.sent()[0].messages().len() > 2);
    assert_eq!(web.post("/prompt", json!({"uuid": "new", "prompt": "Hello"}))["code"], "unreadable");
    assert_eq!(folder.read("kept/c-new.json"), r#"{"version": 2}"#);
}

#[test]
#[ignore = "needs MinIO"]
fn a_bucket_carries_conversations_to_another_machine_and_loses_neither_side_of_a_fork() {
    use crate::support::services::{ACCESS_KEY, SECRET};
    let (bucket, model) = (
        crate::backends::homes::Bucket::new(),
        Model::choosing(|sent| text(format!("Turn {}", sent.messages().len() / 2))),
    );
    let options = format!(
        "usehistory=true historys3bucket={} historys3prefix=chats historys3url=http://127.0.0.1:{} historys3accesskey={ACCESS_KEY} historys3secret={SECRET} historys3useversion1=true",
        bucket.name,
        crate::support::services::minio()
    );
    let machines = [empty(), empty(), empty(), empty()];
    let start = |at: usize| Web::start(&machines[at], &model, &options.split(' ').collect::<Vec<_>>());
    let first = start(0);
    first.ask("a", "Shared");
    first.ask("b", "Doomed");
    first.stop();

    let (second, third) = (start(1), start(2));
    for web in [&second, &third] {
        eventually("the conversations arrive", || web.titles().len() == 2);
        assert_eq!(each(&web.finished("a")["history"], "message"), ["Shared", "Turn 1"]);
    }
    assert_eq!(second.ask("a", "By the second"), "Turn 2");
    second.post("/clear", json!({"uuid": "b", "force": true}));
    second.stop();
    assert_eq!(third.ask("a", "By the third"), "Turn 2");
    third.stop();

    let fourth = start(3);
    eventually("both sides arrive", || fourth.titles() == ["Shared", "Shared"]);
    let listed = fourth.post("/api/conversations", json!({}));
    let all: String =
        each(&listed["conversations"], "uuid").iter().map(|id| fourth.finished(id).to_string()).collect();
    assert!(all.contains("By the second") && all.contains("By the third"), "{all}");
}

#[test]
fn a_turn_with_its_attachment_and_its_calls_survives_a_signal() {
    use rustix::process::{Pid, Signal, kill_process};
    crate::support::let_children_hear_hangups();
    for (signal, remark) in [(Signal::KILL, "The program ended during this turn."), (Signal::HUP, "Stopped.")]
    {
        let write = call("write-file", json!({"path": "n.txt", "content": "x"}));
        let (folder, model) = (empty(), Model::saying([write, Say::Silence, text("Back")]));
        let options = ["usehistory=true", "useutils=true", "readwrite=true"];
        let mut web = Web::start(&folder, &model, &options);
        web.post("/prompt", json!({"uuid": "a", "prompt": "Note it", "attachments": [picture()]}));
        eventually("the call has its result", || model.sent().len() == 2);
        kill_process(Pid::from_child(&web.server.child), signal).unwrap();
        crate::support::exit_of(&mut web.server.child);

        let web = Web::start(&folder, &model, &options);
        assert_eq!(web.titles(), ["Note it"]);
        assert_eq!(each(&web.finished("a")["history"], "message")[1..], ["write-file", remark]);
        assert_eq!(web.ask("a", "Go on"), "Back");
        let last = model.sent().pop().unwrap();
        assert_has(last.results()[0], &["Written."]);
        assert!(has_picture(&last));
    }
}

fn picture() -> serde_json::Value {
    json!({"name": "dot.png", "image": {"mimeType": "image/png", "data": "AAAA"}})
}

fn has_picture(sent: &Sent) -> bool {
    sent.body.to_string().contains("base64,AAAA")
}

#[test]
fn an_unrelated_refusal_removes_no_image() {
    let refusal = Say::Status(400, "", "Unsupported parameter: temperature");
    let (folder, model) = (empty(), Model::saying([text("A dot"), refusal, text("Still a dot")]));
    let web = Web::start(&folder, &model, &[]);
    web.post("/prompt", json!({"uuid": "a", "prompt": "Look", "attachments": [picture()]}));
    web.finished("a");
    assert_has(&web.ask("a", "And now?"), &["temperature"]);
    assert_eq!(web.ask("a", "What is in the picture?"), "Still a dot");
    assert!(model.sent().iter().all(has_picture));
}
