//! `web-search`, against sites that answer as each engine does.

use serde_json::{Value, json};

use super::{Reply, Site};
use crate::support::{Client, mini_a, refusal};

const ENGINES: [&str; 3] = ["duckduckgo", "searxng", "brave"];

/// The engines are on loopback, and need no `allowprivate`.
fn search(engine: &str, reply: Reply) -> (Result<Value, Value>, String) {
    let site = Site::of([("/search", reply)]);
    let addresses = ENGINES.map(|engine| format!("{engine}url={}", site.url("/search")));
    let mut client = Client::connect(
        mini_a(&["web", "denydomains=spam.example", "loglevel=trace"])
            .args(addresses)
            .env("BRAVE_API_KEY", "hunter2"),
    );
    let outcome = client.attempt("web-search", json!({"query": "a&b é", "searchEngine": engine, "limit": 2}));
    assert!(!format!("{outcome:?}{}", client.log()).contains("hunter2"));
    (outcome, site.requests().concat())
}

fn as_json(value: Value) -> Reply {
    Reply::of("application/json", value.to_string())
}

#[test]
fn each_engines_results_come_in_one_shape() {
    let urls =
        ["https://a.example/?x=1", "https://www.spam.example/", "https://b.example/", "https://c.example/"];
    let block = |class: &str, href: &str| {
        format!(
            r#"<div class="result {class}"><h2><a class="result__a" href="{href}">A &amp; B</a></h2><a class="result__snippet">Some <b>text</b></a></div>"#
        )
    };
    let wrapped = block("", "//duckduckgo.com/l/?uddg=https%3A%2F%2Fa.example%2F%3Fx%3D1&amp;rut=0");
    let page = block("result--ad", "https://ad.example/")
        + &wrapped
        + &urls[1..].iter().map(|url| block("web-result", url)).collect::<String>();
    let searxng =
        urls.map(|url| json!({"url": url, "title": "A & B", "content": "Some text", "engine": "x"}));
    let brave = urls
        .map(|url| json!({"url": url, "title": "A &amp; B", "description": "Some <strong>text</strong>"}));
    for (engine, reply, sent) in [
        ("duckduckgo", Reply::html(page), "\r\n\r\nq=a%26b+%C3%A9"),
        (
            "searxng",
            as_json(json!({"results": searxng, "unresponsive_engines": []})),
            "GET /search?q=a%26b+%C3%A9&format=json ",
        ),
        (
            "brave",
            as_json(json!({"type": "search", "web": {"results": brave}})),
            "x-subscription-token: hunter2",
        ),
    ] {
        let (result, request) = search(engine, reply);
        let expected =
            [urls[0], urls[2]].map(|url| json!({"title": "A & B", "url": url, "description": "Some text"}));
        assert_eq!(result.unwrap()["results"], json!(expected), "{engine}");
        assert!(request.contains(sent) && request.contains("hunter2") == (engine == "brave"), "{request}");
    }
}

#[test]
fn fault_61_a_block_or_a_changed_page_is_never_no_results() {
    let challenge = "<form id=challenge-form><div class=anomaly-modal>Select all the ducks</div></form>";
    for engine in ENGINES {
        for status in [200, 202, 403, 429] {
            let error = search(engine, Reply::Whole(status, String::new(), challenge.into())).0.unwrap_err();
            assert!(
                error["error"] == "blocked" && !error.to_string().contains("ducks"),
                "{engine} {status}: {error}"
            );
        }
        for changed in [
            Reply::html("<div class=hit><a href=x>New layout</a></div>"),
            as_json(json!({"items": []})),
            Reply::status(500),
        ] {
            assert!(search(engine, changed).0.is_err());
        }
    }
    let all_failed =
        as_json(json!({"results": [], "unresponsive_engines": [["google", "Suspended: CAPTCHA"]]}));
    assert_eq!(search("searxng", all_failed).0.unwrap_err()["error"], "blocked");
    let nothing = [
        Reply::html("<div class=no-results>No results.</div>"),
        as_json(json!({"results": []})),
        as_json(json!({"type": "search"})),
    ];
    for (engine, reply) in ENGINES.into_iter().zip(nothing) {
        assert_eq!(search(engine, reply).0.unwrap()["results"], json!([]));
    }
    assert!(refusal(&["web", "searchengine=brave"]).contains("bravekey"));
}
