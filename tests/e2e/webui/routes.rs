//! The original's routes, and the guards of all.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{TOKEN, Web};
use crate::agent::{assert_has, command, empty};
use crate::support::model::{KEY, Model, Say, call, text};
use crate::support::{Folder, HttpServer, each, eventually};

fn events(web: &Web, uuid: &str) -> Vec<(String, Value)> {
    let body = web.server.send("GET", &format!("/stream?uuid={uuid}&token={TOKEN}"), &[], "").body;
    let event = |block: &str| {
        let field = |name| block.lines().find_map(|line| line.strip_prefix(name));
        Some((field("event: ")?.to_owned(), serde_json::from_str(field("data: ")?).unwrap()))
    };
    body.split("\n\n").filter_map(event).collect()
}

#[test]
fn a_prompt_is_answered_streamed_and_carried_on() {
    let model =
        Model::saying([call("current-time", json!({})), text("It is noon now."), text("Still noon.")]);
    let folder = empty();
    let web =
        Web::start(&folder, &model, &["mcp=time", "goalprefix=Be exact.", "logpromptheaders=X-User-Id"]);
    let info = web.server.send("GET", "/info", &[("x-mini-a-token", TOKEN)], "").json();
    assert_eq!(
        [&info["status"], &info["usehistory"], &info["usemath"]],
        [&json!("ok"), &json!(false), &json!(false)]
    );

    let started = web.post_with(&[("x-user-id", "ada")], "/prompt", json!({"prompt": "What time is it?"}));
    let uuid = started["uuid"].as_str().unwrap();
    let events = events(&web, uuid);
    let pieces: Vec<_> = events
        .iter()
        .filter(|(name, _)| name == "stream")
        .map(|(_, data)| data["message"].as_str().unwrap())
        .collect();
    assert_eq!(
        (&*events[0].0, &*events.last().unwrap().0, pieces),
        ("ready", "done", vec!["It ", "is ", "noon ", "now."])
    );
    assert!(
        events.contains(&("interaction".into(), json!({"event": "final", "message": "It is noon now."})))
    );
    let result = web.finished(uuid);
    assert_eq!(each(&result["history"], "event"), ["👤", "⚙️", "final"]);
    assert_has(result["content"].as_str().unwrap(), &["What time is it?", "It is noon now."]);
    assert_eq!(
        (&result["phase"], &result["plan"]["active"], &result["subagents"]),
        (&json!("finished"), &json!(false), &json!([]))
    );

    assert_eq!(web.ask(uuid, "And now?"), "Still noon.");
    let last = model.sent().pop().unwrap();
    assert!(
        last.has("It is noon now.")
            && last.results().len() == 1
            && last.last().starts_with("Be exact.\nAnd now?")
    );
    assert_has(&web.server.log(), &["X-User-Id=\"ada\""]);
    assert!(!folder.path("../home").exists(), "nothing is stored unless that is asked for");
}

#[test]
fn a_conversation_works_one_prompt_at_a_time_and_can_be_stopped() {
    let model = Model::saying([Say::Silence, text("Elsewhere"), text("After")]);
    let web = Web::start(&empty(), &model, &[]);
    web.post("/prompt", json!({"uuid": "a", "prompt": "Wait"}));
    eventually("the model is asked", || model.sent().len() == 1);
    for (path, body) in [
        ("/prompt", json!({"prompt": "More"})),
        ("/clear", json!({"force": true})),
        ("/load-history", json!({"history": []})),
    ] {
        let mut body = body;
        body["uuid"] = "a".into();
        let refusal = web.post(path, body);
        assert_eq!((&refusal["error"], &refusal["busy"]), (&json!("session busy"), &json!(true)), "{path}");
    }
    assert_eq!(web.ask("b", "Another"), "Elsewhere");
    assert_eq!(web.post("/result", json!({"uuid": "a"}))["status"], "processing");
    web.post("/result", json!({"uuid": "a", "request": "stop"}));
    assert_eq!(each(&web.finished("a")["history"], "event"), ["👤", "🛑"]);
    assert_eq!(web.ask("a", "Go on"), "After");
    assert!(model.sent()[2].has("stopped this turn") && !model.sent()[2].has("Another"));
}

#[test]
fn a_history_is_loaded_and_cleared() {
    let model = Model::always(text("Fine"));
    let web = Web::start(&empty(), &model, &[]);
    let history = json!([{"event": "👤", "message": "I am Ada"}, {"event": "💭", "message": "hm"}, {"event": "final", "message": "Hello"}]);
    assert_eq!(
        web.post("/load-history", json!({"uuid": "a", "history": history})),
        json!({"status": "loaded", "uuid": "a", "entries": 3})
    );
    assert_eq!(each(&web.finished("a")["history"], "message"), ["I am Ada", "Hello"]);
    let other = json!([{"event": "👤", "message": "I am Ada"}, {"event": "final", "message": "<img src=x onerror=y>"}]);
    web.post("/load-history", json!({"uuid": "a", "history": other}));
    assert_eq!(web.finished("a")["content"], "> 👤 I am Ada\n\n&lt;img src=x onerror=y>");
    web.ask("a", "Who am I?");
    assert_eq!(web.post("/ping", json!({"uuid": "a"})), json!({"status": "ok"}));
    assert_eq!(web.post("/clear", json!({"uuid": "a"})), json!({"status": "cleared"}));
    web.ask("a", "And now?");
    assert_eq!(model.sent().iter().map(|sent| sent.has("I am Ada")).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_plan_and_a_failure_reach_the_result_and_the_stream() {
    let todos = json!({"todos": [{"content": "Look", "status": "completed"}, {"content": "Leap"}]});
    let model = Model::saying([call("todowrite", todos), Say::Status(401, "", "No.")]);
    let folder = empty();
    let web = Web::start(&folder, &model, &["useutils=true"]);
    web.ask("a", "Go");
    let plan = &web.finished("a")["plan"];
    assert_eq!((each(&plan["items"], "status"), &plan["overall"]), (vec!["done", "pending"], &json!(50)));
    let names: Vec<_> = events(&web, "a").into_iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["ready", "interaction", "plan", "error", "done"]);
}

#[test]
fn a_token_is_made_and_every_request_needs_it_and_the_right_site() {
    let (folder, model) = (empty(), Model::always(text("Fine")));
    let mut server =
        HttpServer::spawn(command(&folder, &model, &["web=true", "onport=0"]).stdout(Stdio::piped()));
    let line = BufReader::new(server.child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let token = line.strip_prefix(&format!("Open {}", server.url("/#token="))).unwrap();
    assert!(token.len() >= 32 && !server.log().contains(token));

    let api = "conversations chat suggestions questions answer attach servers server connect call atlas memory-pack".split(' ');
    let own = "prompt result load-history clear md2html ping"
        .split(' ')
        .map(str::to_owned)
        .chain(api.map(|name| format!("api/{name}")));
    for (method, path) in
        own.map(|path| ("POST", path)).chain(["info", "stream"].map(|path| ("GET", path.to_owned())))
    {
        for headers in [&[][..], &[("x-mini-a-token", "")], &[("x-mini-a-token", &token[1..])]] {
            let reply = server.send(method, &format!("/{path}"), headers, "");
            assert_eq!((reply.status, reply.json()), (200, json!({"error": "unauthorized"})), "{path}");
        }
    }
    let own_origin = server.url("");
    let ping =
        |header| server.send("POST", &format!("/ping?token={token}"), &[header], r#"{"uuid": "a"}"#).status;
    assert_eq!(ping(("origin", &own_origin)), 200);
    for header in [
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("origin", "https://other.example"),
        ("host", "other.example"),
    ] {
        assert_eq!(ping(header), 403, "{header:?}");
    }
    let page = server.send("GET", "/", &[], "");
    let policy = page.headers["content-security-policy"].to_str().unwrap();
    assert!(
        policy.contains("default-src 'none'") && !policy.contains("unsafe") && !policy.contains("http"),
        "{policy}"
    );
    assert!(page.body.contains("main.js") && !page.body.contains(token));
    let tag = page.headers["etag"].to_str().unwrap();
    assert_eq!(server.send("GET", "/", &[("if-none-match", tag)], "").status, 304);
    assert_eq!(server.send("GET", "/../Cargo.toml", &[], "").status, 404);
}

#[test]
fn bad_requests_are_named() {
    let web = Web::start(&empty(), &Model::always(text("Fine")), &["maxpromptchars=5", "useattach=false"]);
    for path in ["/prompt", "/result", "/clear", "/ping", "/load-history", "/api/chat"] {
        assert_eq!(
            web.post(path, json!({"uuid": "../a", "prompt": "a", "history": []}))["error"],
            "invalid uuid",
            "{path}"
        );
    }
    let refusal = |body| web.post("/prompt", body)["error"].as_str().unwrap_or_default().to_owned();
    assert_has(&refusal(json!({"prompt": "éééééé"})), &["at most 5 characters"]);
    assert_has(&refusal(json!({"prompt": " "})), &["empty"]);
    assert_has(&refusal(json!({"prompt": 1})), &["not as expected"]);
    assert_has(&refusal(json!({"prompt": "a", "attachments": [{"name": "b"}]})), &["useattach"]);
    assert_eq!(refusal(json!({"prompt": "ééééé"})), "");
}

#[test]
fn files_reach_the_model_and_a_key_does_not_reach_the_page() {
    let model = Model::saying([Say::Slowly(&["The key is key-012", "3456789."]), text("Again")]);
    let folder = Folder::with([("secret.txt", "of the server")]);
    let web = Web::start(&folder, &model, &[]);
    let notes = web
        .server
        .send(
            "POST",
            "/api/attach?name=notes%60%0A.txt",
            &[("x-mini-a-token", TOKEN)],
            "\u{feff}one\r\n```\r\ntwo",
        )
        .json();
    let table = web.server.send(
        "POST",
        "/api/attach?name=a.txt",
        &[("x-mini-a-token", TOKEN)],
        &"1,".repeat(120_000),
    );
    assert!(!table.body.contains("values"), "{}", table.body);
    let image = json!({"name": "dot.png", "image": {"mimeType": "image/png", "data": "AAAA"}});
    web.post("/prompt", json!({"uuid": "a", "prompt": "See @secret.txt", "attachments": [notes, image]}));
    assert!(!format!("{:?}", events(&web, "a")).contains(&KEY[..7]));
    let parts = model.sent()[0].messages().last().unwrap()["content"].clone();
    assert_has(
        parts[0]["text"].as_str().unwrap(),
        &["See @secret.txt\n\n````attachment notes' .txt\none\n```\ntwo\n````"],
    );
    assert_eq!(parts[1]["image_url"]["url"], "data:image/png;base64,AAAA");
    assert_eq!(web.ask("a", "/set useshell true"), "Again", "without `webadvanced` it is only a goal");
    assert!(!model.sent()[1].body.to_string().contains("of the server"));
    let binary =
        web.server.send("POST", "/api/attach?name=a.bin", &[("x-mini-a-token", TOKEN)], "a\0b").json();
    assert_has(binary["error"].as_str().unwrap(), &["is no text"]);
}

#[test]
fn the_scanned_pages_of_an_attached_pdf_reach_the_model_as_images() {
    use crate::files::documents::{HELLO, pdf};
    use crate::files::scans::SCAN;

    let model = Model::saying([text("Seen")]);
    let folder = empty();
    let web = Web::start(&folder, &model, &[]);
    let file = String::from_utf8(pdf(&[HELLO, SCAN])).unwrap();
    let read = web.server.send("POST", "/api/attach?name=a.pdf", &[("x-mini-a-token", TOKEN)], &file).json();
    web.post("/prompt", json!({"uuid": "a", "prompt": "Read it", "attachments": [read]}));
    events(&web, "a");
    let parts = model.sent()[0].messages().last().unwrap()["content"].clone();
    assert_has(parts[0]["text"].as_str().unwrap(), &["Hello there", "attachment a.pdf, page 2"]);
    assert!(parts[1]["image_url"]["url"].as_str().unwrap().starts_with("data:image/png;base64,"));
    assert_eq!(parts.as_array().unwrap().len(), 2);
}

#[test]
fn an_attached_notebook_and_its_warnings_reach_the_page_and_the_model() {
    let model = Model::saying([text("Seen")]);
    let folder = empty();
    let web = Web::start(&folder, &model, &[]);
    let notebook = crate::files::formats::NOTEBOOK;
    let read =
        web.server.send("POST", "/api/attach?name=a.ipynb", &[("x-mini-a-token", TOKEN)], notebook).json();
    assert_has(&read["warnings"].to_string(), &["cell 3"]);
    web.post("/prompt", json!({"uuid": "a", "prompt": "Look", "attachments": [read]}));
    web.finished("a");
    assert_has(model.sent()[0].last(), &["```python\nplot()\n```\n\n[not read: picture]", "cell 3"]);
}

#[test]
fn an_approval_waits_for_its_answer_and_takes_only_one() {
    let model = Model::choosing(|sent| {
        if sent.last().starts_with("Go") { call("current-time", json!({})) } else { text(sent.last()) }
    });
    let folder = empty();
    let web = Web::start(&folder, &model, &["mcp=time", "requireapproval=current-time"]);
    for (action, expected) in [("decline", "denied"), ("accept", "timezone")] {
        web.post("/prompt", json!({"uuid": action, "prompt": "Go"}));
        let id = web.result_once(action, |result| result["questions"][0].is_object())["questions"][0]["id"]
            .clone();
        assert_eq!(web.post("/api/answer", json!({"id": id, "action": action}))["status"], "ok");
        assert_has(web.finished(action)["content"].as_str().unwrap(), &[expected]);
        assert_eq!(web.post("/api/answer", json!({"id": id, "action": "accept"}))["code"], "not-found");
    }
}

#[test]
fn a_stream_that_waits_keeps_its_conversation_open() {
    let (folder, model) = (empty(), Model::always(text("Fine")));
    let web = Web::start(&folder, &model, &["historyretention=1"]);
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| events(&web, "a"));
        web.ask("b", "Passing");
        eventually("an idle one has expired", || web.titles().is_empty());
        web.ask("a", "Late");
        assert_eq!(reader.join().unwrap().last().unwrap().0, "done");
    });
}
