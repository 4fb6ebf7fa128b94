//! `http-request`.

use serde_json::json;

use super::{Reply, Site, serve};

#[test]
fn methods_that_change_things_need_readwrite() {
    let site = Site::of([("/", Reply::status(200))]);
    let mut client = serve(&[]);
    for method in ["post", "PUT", "PATCH", "DELETE"] {
        client.failure("forbidden", "http-request", json!({"url": site.url("/"), "method": method}));
    }
    client.failure(
        "forbidden",
        "http-request",
        json!({"url": site.url("/"), "headers": {"X-HTTP-Method-Override": "DELETE"}}),
    );
    for headers in [json!({"Host": "other"}), json!({"A": "b\r\nC: d"})] {
        client.failure("invalid-argument", "http-request", json!({"url": site.url("/"), "headers": headers}));
    }
    assert!(site.is_untouched());
    assert_eq!(client.call("http-request", json!({"url": site.url("/"), "method": "HEAD"}))["status"], 200);
    assert_eq!(serve(&["readwrite=true"]).tools()[2]["annotations"]["destructiveHint"], true);
}

#[test]
fn data_is_sent_as_json_a_form_or_a_query() {
    let site = Site::of([
        ("/", Reply::of("application/json", r#"{"ok": [1]}"#)),
        ("/303", Reply::redirect(303, "/")),
        ("/308", Reply::redirect(308, "/")),
    ]);
    let mut client = serve(&["readwrite=true"]);
    let (data, form) =
        (json!({"a": "b&c", "n": [1, 2]}), json!({"content-type": "application/x-www-form-urlencoded"}));
    for (path, mut arguments, start, end) in [
        ("/", json!({"data": data}), "GET /?a=b%26c&n=1&n=2 ", "\r\n\r\n"),
        ("/308", json!({"method": "POST", "data": data}), "POST / ", r#"{"a":"b&c","n":[1,2]}"#),
        ("/303", json!({"method": "POST", "data": data}), "GET / ", "\r\n\r\n"),
        ("/", json!({"method": "PUT", "data": data, "headers": form}), "PUT / ", "\r\na=b%26c&n=1&n=2"),
        ("/", json!({"method": "PATCH", "body": "<x/>", "data": {}}), "PATCH / ", "\r\n<x/>"),
    ] {
        arguments["url"] = site.url(path).into();
        let result = client.call("http-request", arguments);
        assert_eq!(
            (&result["body"], &result["headers"]["content-type"]),
            (&json!({"ok": [1]}), &json!("application/json"))
        );
        let sent = site.requests().pop().unwrap();
        assert!(sent.starts_with(start) && sent.ends_with(end), "{sent}");
    }
    assert_eq!(client.call("http-request", json!({"url": site.url("/no")}))["status"], 404);
    client.failure("http-error", "http-request", json!({"url": site.url("/no"), "throwExceptions": true}));
}

#[test]
fn a_long_answer_is_read_on_without_repeating_the_request() {
    let text = "語 line\n".repeat(9000);
    let site = Site::of([("/", Reply::of("text/plain", text.clone()))]);
    let mut client = serve(&["readwrite=true"]);
    let first = client.call("http-request", json!({"url": site.url("/"), "method": "POST"}));
    let rest = client.all_replies("get-url", first["next"].clone());
    let parts = [&first["body"]].into_iter().chain(rest.iter().map(|reply| &reply["content"]));
    assert!(
        parts.map(|part| part.as_str().unwrap()).collect::<String>() == text && site.requests().len() == 1
    );
}
