//! `mcpproxymode=flat`.

use serde_json::{Value, json};

use super::{TOOL, command, start, text};
use crate::support::{Client, each, mock, new_revision};

const FLAT: [&str; 2] = ["mcpproxymode=flat", "mcpproxywait=30000"];

fn call(client: &mut Client, tool: &str) -> Value {
    client.request("tools/call", json!({"name": tool}))
}

#[test]
fn fault_65_each_tool_has_a_portable_name_and_a_bad_schema_harms_no_other() {
    let mut client = start(
        &[mock("a", &["odd"]), mock("b", &[]), json!("time")],
        &[FLAT[0], FLAT[1], "toolprefix=p-", "mcpproxydeny=crash"],
    );
    let tools = client.tools();
    let names = each(&tools, "name");
    assert_eq!(names.len(), 2 * 17 + 2 + 3);
    assert!(
        names
            .iter()
            .all(|name| name.len() <= 64
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)))
    );
    let broken = &tools[names.iter().position(|name| *name == "p-broken").unwrap()];
    assert_eq!(broken, &json!({"name": "p-broken", "inputSchema": {"type": "object", "properties": {}}}));
    for (name, expected) in [
        ("p-a__search", "search of a"),
        ("p-b__get-a_b__c", "get-a_b__c of b"),
        ("p-odd_name", "odd.name of a"),
        ("p-current-time", "timezone"),
        ("p-search", "ambiguous"),
        ("p-a__crash", "forbidden"),
    ] {
        assert!(text(&call(&mut client, name)["result"]).contains(expected), "{name}");
    }
}

#[test]
fn results_and_errors_are_the_servers_own() {
    let mut client = start(&[mock("a", &[])], &FLAT);
    let failed = json!({"isError": true, "content": [{"type": "text", "text": "It went wrong."}], "structuredContent": {"code": 5}});
    assert_eq!(call(&mut client, "fail")["result"], failed);
    assert_eq!(
        call(&mut client, "reject")["error"],
        json!({"code": -32099, "message": "Not today.", "data": {"retry": false}})
    );
    assert_eq!(call(&mut client, "picture")["result"]["content"][1]["data"], "R0lGODdh");
    assert_eq!(call(&mut client, "nothing")["error"]["code"], -32602);
}

#[test]
fn a_spilled_result_is_read_with_proxy_dispatch() {
    let mut client = start(&[mock("a", &[])], &[FLAT[0], "mcpproxythreshold=100"]);
    let note: Value =
        text(&client.request("tools/call", json!({"name": "big", "arguments": {"rows": 9}}))["result"])
            .parse()
            .unwrap();
    assert_eq!(
        client.call(TOOL, json!({"action": "readresult", "resultFile": note["resultFile"], "path": "total"}))
            ["value"],
        9
    );
}

#[test]
fn resources_and_prompts_of_several_servers_stay_apart() {
    let mut client = start(&[mock("a", &[]), mock("b", &[]), json!("wiki")], &FLAT);
    let mut result = |method, params| client.request(method, params)["result"].take();
    let listed = result("resources/list", json!({}));
    let uris = each(&listed["resources"], "uri");
    assert_eq!(uris[..2], ["mock://readme", "proxy://c2/mock://readme"]);
    let templates = result("resources/templates/list", json!({}));
    let filled = each(&templates["resourceTemplates"], "uriTemplate")[1].replace("{user}", "ada");
    for (uri, expected) in
        [(uris[0], "by a"), (uris[1], "by b"), (uris[2], "#"), (&filled, "by b"), ("mock://users/x", "by a")]
    {
        let read = result("resources/read", json!({"uri": uri}))["contents"][0].take();
        assert!(read["uri"] == uri && read["text"].as_str().unwrap().contains(expected), "{read}");
    }
    assert_eq!(each(&result("prompts/list", json!({}))["prompts"], "name"), ["a__greet", "b__greet"]);
    assert_eq!(
        result("prompts/get", json!({"name": "b__greet", "arguments": {"who": "x"}}))["messages"][0]["content"]
            ["text"],
        "b greets \"x\""
    );
}

#[test]
fn fault_63_a_change_of_tools_is_announced_in_both_revisions() {
    let until = |client: &mut Client, method: &str| while client.receive()["method"] != method {};
    let mut older = start(&[mock("a", &[])], &FLAT);
    let before = older.tools().as_array().unwrap().len();
    older.send("tools/call", json!({"name": "grow"}));
    while older.tools().as_array().unwrap().len() == before {}
    older.send("tools/call", json!({"name": "grow"}));
    until(&mut older, "notifications/tools/list_changed");

    let (mut newer, meta) = (Client::spawn(&mut command(&[mock("a", &[])], &FLAT)), new_revision(json!({})));
    newer.request("tools/list", json!({"_meta": meta}));
    newer.send("subscriptions/listen", json!({"_meta": meta, "notifications": {"toolsListChanged": true}}));
    until(&mut newer, "notifications/subscriptions/acknowledged");
    newer.send("tools/call", json!({"name": "grow", "_meta": meta}));
    until(&mut newer, "notifications/tools/list_changed");
    assert!(
        each(&newer.request("tools/list", json!({"_meta": meta}))["result"]["tools"], "name")
            .contains(&"extra_0")
    );
}

#[test]
fn names_outlast_a_server_that_hangs() {
    let mut client = start(&[mock("a", &[]), mock("b", &[])], &FLAT);
    client.request("prompts/list", json!({}));
    client.send("tools/call", json!({"name": "b__deaf"}));
    let greeting = client.request("prompts/get", json!({"name": "a__greet", "arguments": {"who": "Ada"}}));
    assert!(greeting.to_string().contains("a greets"), "{greeting}");
    let echo = client.request("tools/call", json!({"name": "a__echo", "arguments": {"mesage": "x"}}));
    assert_eq!(echo["result"]["_meta"]["mini-a/repairs"].as_array().unwrap().len(), 1);
}
