//! Resources through `proxy-dispatch`.

use serde_json::{Value, json};

use super::{TOOL, dispatch, start, text, with};
use crate::support::{Folder, each, mock};

const WAIT: &str = "mcpproxywait=30000";

fn reading(uri: &str) -> Value {
    json!({"action": "readresource", "uri": uri})
}

#[test]
fn every_resource_and_template_is_listed_once_in_bounded_pages() {
    let down = json!({"id": "down", "command": "no-such-program"});
    let mut client = start(&[mock("a", &["shelf=1500"]), json!("time"), down, mock("b", &[])], &[WAIT]);
    let pages = client.all_replies(TOOL, json!({"action": "listresources"}));
    assert_eq!(
        pages[0]["templates"][1],
        json!({"connection": "b", "uriTemplate": "mock://users/{user}", "name": "user"})
    );
    assert!(pages.len() > 3 && pages[0]["unavailable"] == json!(["down"]));
    let uris: Vec<_> = pages.iter().flat_map(|page| each(&page["resources"], "uri")).collect();
    let shelf = (0..1500).map(|number| format!("mock://shelf/{number}"));
    assert_eq!(uris, Vec::from_iter(shelf.chain(["mock://readme".to_owned()])));

    let one_by_one =
        client.all_replies(TOOL, json!({"action": "listresources", "connection": "b", "limit": 1}));
    assert_eq!((one_by_one.len(), &one_by_one[1]["resources"][0]["uri"]), (2, &json!("mock://readme")));
    client.failure("invalid-argument", TOOL, json!({"action": "listresources", "cursor": "2"}));
    client.failure("unavailable", TOOL, json!({"action": "listresources", "connection": "down"}));
}

#[test]
fn a_resource_is_read_from_its_own_server_and_a_large_one_is_kept() {
    let mut client = start(&[mock("a", &[]), json!("wiki"), json!("time")], &[WAIT]);
    let page =
        client.call(TOOL, json!({"action": "listresources", "connection": "wiki"}))["resources"][0].take();
    assert!(text(&dispatch(&mut client, reading(page["uri"].as_str().unwrap()))).starts_with("# "));
    for uri in ["mock://readme", "mock://users/ada", "mock://from-a-link"] {
        assert_eq!(text(&dispatch(&mut client, reading(uri))), "Written by a.");
    }
    let picture = dispatch(&mut client, reading("mock://dot"));
    assert_eq!(picture["content"], json!([{"type": "image", "data": "R0lGODdh", "mimeType": "image/gif"}]));
    assert_eq!(picture.get("structuredContent"), None);

    let kept = client.call(TOOL, reading("mock://long"));
    let tail = json!({"action": "readresult", "resultFile": kept["resultFile"], "op": "tail", "lines": 1});
    assert_eq!(client.call(TOOL, tail)["content"], "line 49999\n");
    client.failure("invalid-argument", TOOL, json!({"action": "readresource"}));

    let mut twins = start(&[mock("a", &[]), mock("b", &[])], &[WAIT]);
    assert!(twins.failure("ambiguous", TOOL, reading("mock://readme")).contains("a, b"));
    let of_b = with(reading("mock://readme"), json!({"connection": "b"}));
    assert_eq!(text(&dispatch(&mut twins, of_b)), "Written by b.");
}

#[test]
fn the_filters_hold_for_listing_and_for_reading() {
    for (rule, open) in [
        ("mcpproxydeny=crash", [true, true]),
        ("mcpproxydeny=a/*", [false, false]),
        ("mcpproxydeny=*:*", [false, false]),
        ("mcpproxydeny=readme", [false, true]),
        ("mcpproxydeny=user", [true, false]),
        ("mcpproxyallow=echo", [false, false]),
        ("mcpproxyallow=mock://users/*", [false, true]),
    ] {
        let mut client = start(&[mock("a", &[])], &[rule]);
        let read = ["mock://readme", "mock://users/ada"]
            .map(|uri| dispatch(&mut client, reading(uri))["isError"] != true);
        let listed = client.call(TOOL, json!({"action": "listresources"}));
        assert_eq!(
            (read, [listed["resources"] != json!([]), listed["templates"].is_array()]),
            (open, open),
            "{rule}"
        );
    }
}

#[test]
fn a_rule_that_hides_a_wikis_tools_hides_its_pages() {
    let folder = Folder::with([("a.md", "# The plan\n")]);
    let root = format!("wikiroot={}", folder.path("").display());
    for (keys, rule, is_open) in [
        (json!({"blacklist": ["search"]}), "mcpproxydeny=grep", true),
        (json!({"includeTools": ["search"]}), WAIT, false),
        (json!({"includeTools": ["search", "resources/read"]}), WAIT, true),
        (json!({"blacklist": ["*"]}), WAIT, false),
        (json!({"blacklist": ["read"]}), WAIT, false),
        (json!({"blacklist": ["resources/read"]}), WAIT, false),
        (json!({}), "mcpproxydeny=read", false),
        (json!({}), "mcpproxydeny=kb/read", false),
        (json!({}), "mcpproxydeny=resources/read", false),
        (json!({"cmd": ["mini-a", "wiki", root, "toolprefix=kb-"]}), "mcpproxydeny=kb-read", false),
    ] {
        let wiki = with(json!({"id": "kb", "cmd": ["mini-a", "wiki", root]}), keys.clone());
        let mut client = start(&[wiki], &[rule]);
        let read = dispatch(&mut client, reading("wiki:a.md"));
        let listed = client.call(TOOL, json!({"action": "listresources"}));
        assert_eq!(
            [text(&read).contains("# The plan"), listed.to_string().contains("a.md")],
            [is_open; 2],
            "{keys} {rule}"
        );
        assert!(!client.log().contains("names no connection"));
    }
}

#[test]
fn a_uri_goes_to_no_server_that_has_nothing_like_it() {
    let mut client = start(&[mock("a", &[]), json!("time")], &[WAIT]);
    assert!(client.failure("not-found", TOOL, reading("other://private/x")).contains("its scheme"));
}

#[test]
fn a_rule_on_a_pages_uri_holds_for_each_way_to_name_the_page() {
    let folder = Folder::with([("hr/pay.md", "# Salaries\n"), ("a.md", "# Open\n")]);
    let wiki =
        json!({"id": "kb", "cmd": ["mini-a", "wiki", format!("wikiroot={}", folder.path("").display())]});
    let mut client = start(&[wiki], &["mcpproxydeny=kb/wiki:hr/*"]);
    assert!(text(&dispatch(&mut client, reading("wiki:a.md"))).contains("Open"));
    for uri in ["wiki:hr/pay.md", "wiki:pay", "wiki:./hr/pay", "wiki-view:hr/pay.md", "wiki-view:pay"] {
        assert!(!text(&dispatch(&mut client, reading(uri))).contains("Salaries"), "{uri}");
    }
}
