//! Listing, searching, naming and filtering tools.

use serde_json::{Value, json};

use super::{TOOL, calling, dispatch, said, start, status, text, with};
use crate::support::{Client, each, mock};

fn found(client: &mut Client, query: &str) -> Vec<String> {
    let reply = client.call(TOOL, json!({"action": "search", "query": query, "format": "compact"}));
    each(&reply["results"], "name").into_iter().map(str::to_owned).collect()
}

fn listed(client: &mut Client) -> Vec<String> {
    let replies = client.all_replies(TOOL, json!({"action": "list"}));
    let connections = replies.iter().flat_map(|reply| reply["connections"].as_array().unwrap());
    connections
        .flat_map(|own| {
            each(&own["tools"], "name")
                .into_iter()
                .map(|name| format!("{}/{name}", own["id"].as_str().unwrap()))
        })
        .collect()
}

#[test]
fn search_ranks_by_name_then_description_then_arguments() {
    let mut client = start(&[mock("a", &[]), json!("time"), json!("files")], &["mcpproxywait=30000"]);
    assert_eq!(
        found(&mut client, "open a pull request")[..2]
            .iter()
            .filter(|name| name.contains("ssue") || name.contains("Pull"))
            .count(),
        2
    );
    for (query, best) in [
        ("creating pull requests", "createPullRequest"),
        ("create_pull_request", "createPullRequest"),
        ("TICKET", "list_issues"),
        ("city", "echo"),
        ("ullRequ", "createPullRequest"),
        ("what is the current time", "current-time"),
        ("convert between zones", "timezone-tools"),
        ("read a file", "read-file"),
    ] {
        assert_eq!(found(&mut client, query)[0], best, "{query}");
    }
    assert!(found(&mut client, "zebra").is_empty());
    let hit = client.call(TOOL, json!({"action": "search", "query": "repeat"}))["results"][0].take();
    assert_eq!(
        (&hit["tool"]["inputSchema"]["required"], &hit["matchedFields"]),
        (&json!(["message"]), &json!(["description"]))
    );
}

#[test]
fn faults_12_and_64_five_hundred_tools_cost_under_3_kb_and_are_paged_once_each() {
    let servers: Vec<_> =
        (0..25).map(|at| mock(&format!("a-server-with-a-long-name-{at}"), &["many=20"])).collect();
    let mut client = start(&servers, &["mcpproxywait=30000"]);
    let mut names = listed(&mut client);
    assert!(client.tools().to_string().len() < 3000, "{}", client.tools().to_string().len());
    assert_eq!(names.len(), 25 * 38);
    names.sort();
    names.dedup();
    assert_eq!(client.call(TOOL, json!({"action": "status"}))["totalTools"], names.len());
    let pages = client.all_replies(TOOL, json!({"action": "search", "query": "proposes"}));
    assert_eq!(pages.iter().map(|page| page["results"].as_array().unwrap().len()).sum::<usize>(), 25);
    client.failure("invalid-argument", TOOL, json!({"action": "list", "offset": 5000}));
}

#[test]
fn fault_65_colliding_names_stay_reachable() {
    let mut client = start(&[mock("a", &["odd"]), mock("b", &[])], &["mcpproxywait=30000"]);
    listed(&mut client);
    let refusal = client.attempt(TOOL, calling("search", json!({}))).unwrap_err();
    assert_eq!((&refusal["error"], &refusal["choices"]), (&json!("ambiguous"), &json!(["a", "b"])));
    for (connection, expected) in [("b", "search of b"), ("C1", "search of a")] {
        assert_eq!(
            text(&dispatch(
                &mut client,
                with(calling("search", json!({})), json!({"connection": connection}))
            )),
            expected
        );
    }
    for (name, expected) in
        [("b__get-a_b__c", "get-a_b__c of b"), ("a/search", "search of a"), ("broken", "broken of a")]
    {
        assert_eq!(said(&mut client, name, json!({})), expected);
    }
    assert!(client.failure("not-found", TOOL, calling("ecko", json!({}))).contains("`echo`"));
}

#[test]
fn fault_15_filters_hold_for_calls_as_for_listings() {
    let servers = [with(mock("a", &[]), json!({"blacklist": ["echo"]})), mock("b", &[])];
    let mut client =
        start(&servers, &["mcpproxyallow=e*,b/count,a*", "mcpproxydeny=ENV,c2/ask", "mcpproxywait=30000"]);
    assert_eq!(listed(&mut client), ["a/ask", "b/count", "b/echo"]);
    assert!(found(&mut client, "repository").is_empty());
    for name in ["env", "crash", "a__echo", "c1/count", "b/ask"] {
        client.failure("forbidden", TOOL, calling(name, json!({"message": ""})));
    }
    assert!(said(&mut client, "echo", json!({"message": "x"})).contains('x'));
    start(&servers, &["mcpproxyallow=[]"]).failure("forbidden", TOOL, calling("a/count", json!({})));
}

#[test]
fn fault_63_a_changed_list_is_followed() {
    let mut client = start(&[mock("a", &[])], &[]);
    let hash = |client: &mut Client| -> Value {
        client.call(TOOL, json!({"action": "status"}))["catalogHash"].take()
    };
    let before = hash(&mut client);
    said(&mut client, "grow", json!({}));
    assert_eq!(said(&mut client, "extra_0", json!({})), "extra_0 of a");
    assert_ne!(hash(&mut client), before);
}

#[test]
fn a_lazy_server_starts_when_it_is_needed() {
    let mut client = start(&[mock("a", &[]), mock("b", &[])], &["mcplazy=true", "mcpproxywait=30000"]);
    assert_eq!(each(&status(&mut client), "state"), ["idle", "idle"]);
    dispatch(&mut client, with(calling("search", json!({})), json!({"connection": "b"})));
    said(&mut client, "b__search", json!({}));
    assert_eq!(each(&status(&mut client), "state"), ["idle", "ready"]);
    assert_eq!(found(&mut client, "proposes").len(), 2);
}

#[test]
fn a_denial_may_use_the_name_that_a_server_gives_itself() {
    let mut client = start(&[mock("a", &[])], &["mcpproxydeny=mock/sea*"]);
    client.failure("forbidden", TOOL, calling("search", json!({})));
    assert!(client.log().contains("names no connection"));
}
