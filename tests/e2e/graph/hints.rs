use serde_json::json;

use super::{ON, edge_names, hinted, neighbours, sample};
use crate::support::{Client, Folder, HttpServer, each, eventually, files_below, redis};

#[test]
fn hints_follow_the_hits_within_their_caps_and_filters_and_follow_edits() {
    let folder = sample();
    let (before, mut client) = (files_below(&folder.path("")), folder.serve(&[ON]));
    let all = ["canary.md link", "oncall.md tag:ops", "rollback.md link"];
    assert_eq!(hinted(&mut client, json!({})), all);
    let found = client.call("search", json!({"query": "zeppelin", "limit": 2}));
    assert_eq!(
        (each(&found["results"], "path"), each(&found["related"], "path").len()),
        (vec!["deploy.md", "canary.md"], 2)
    );
    assert_eq!(found["results"][1]["via"], json!({"from": "deploy.md", "by": "link"}));
    assert_eq!(hinted(&mut client, json!({"tag": "ops"})), ["oncall.md tag:ops"]);
    assert_eq!(client.call("search", json!({"query": "vouchers"}))["results"][1]["via"]["by"], "successor");
    assert_eq!(client.call("context", json!({}))["retrieval"]["graph"], "local");
    assert_eq!(files_below(&folder.path("")), before);

    for (options, count) in
        [(&[][..], 0), (&[ON, "wikigraphsearchhints=false"], 0), (&[ON, "wikigraphhintcap=1"], 1)]
    {
        assert_eq!(hinted(&mut folder.serve(options), json!({})).len(), count, "{options:?}");
    }
    std::fs::remove_file(folder.path("canary.md")).unwrap();
    folder.write("oncall.md", "# On call\n\nSee [[Shipping]].\n");
    eventually("it follows", || hinted(&mut client, json!({})) == ["oncall.md backlink", "rollback.md link"]);
}

#[test]
fn expand_graph_adds_pages_beyond_the_limit_within_its_budgets() {
    let folder = sample();
    let mut client = folder.serve(&[]);
    assert_eq!(client.find_with(json!({"query": "zeppelin", "limit": 1, "expandGraph": true})).len(), 4);
    assert_eq!(hinted(&mut client, json!({"expandGraph": true, "maxGraphExpansion": 2})).len(), 2);
    assert_eq!(hinted(&mut client, json!({"expandGraph": true, "maxGraphEdges": 1})).len(), 1);
    client.failure("invalid-argument", "search", json!({"query": "z", "expandGraph": true, "regex": true}));
    let passages =
        client.call("retrieve", json!({"query": "zeppelin", "expandGraph": true}))["passages"].take();
    assert_eq!((each(&passages, "path").len(), &passages[1]["via"]["from"]), (4, &json!("deploy.md")));
}

#[test]
fn wikis_are_joined_by_links_and_rare_keys_within_the_selection() {
    let folder = Folder::with([(
        "a.md",
        "---\ntags: [rare, common, go]\naliases: [Blimp]\n---\nA zeppelin. [x](@team/linked.md)\n",
    )]);
    for (name, text) in [
        ("linked", "[x](second.md)"),
        ("second", "Far."),
        ("tagged", "#rare"),
        ("named", "---\naliases: [blimp]\n---\nText."),
        ("short", "#go"),
        ("c1", "#common"),
        ("c2", "#common"),
    ] {
        folder.write(&format!("../team/{name}.md"), text);
    }
    let with = |option: &str, arguments| {
        let mut client = folder.serve(&[ON, "wikimounts=[(name: team, root: team)]", option]);
        hinted(&mut client, arguments).join(", ").replace("@team/", "").replace(".md", "")
    };
    assert_eq!(with("wikigraphcross=true", json!({})), "linked link, named alias:blimp, tagged tag:rare");
    for (option, due) in [
        ("wikigraphcrossjoin=link", "linked link"),
        ("wikigraphcrosscap=1", "linked link"),
        ("wikigraphcrossdepth=2", "linked link, named alias:blimp, second link, tagged tag:rare"),
        ("wikigraphcrossminkeylen=2", "linked link, named alias:blimp, short tag:go, tagged tag:rare"),
        (
            "wikigraphcrossmaxdf=0.5",
            "c1 tag:common, c2 tag:common, linked link, named alias:blimp, tagged tag:rare",
        ),
        ("wikigraphcross=false", ""),
        ("wikigraphmounts=false", ""),
    ] {
        assert_eq!(with(option, json!({})), due, "{option}");
    }
    assert_eq!(with("wikigraphcross=true", json!({"wiki": "primary"})), "");
    let mut client = folder.serve(&[ON, "wikimounts=[(name: team, root: team)]"]);
    let due = ["doc:@team/linked.md LINKS_TO doc:@team/second.md", "doc:a.md LINKS_TO doc:@team/linked.md"];
    assert_eq!(neighbours(&mut client, "@team/linked.md"), due);
}

#[test]
fn neighbours_paths_hubs_and_communities_are_answered() {
    let folder = sample();
    assert!(!each(&folder.serve(&[]).tools(), "name").contains(&"graph"));
    let mut client = folder.serve(&[ON]);
    assert_eq!(
        neighbours(&mut client, "tag:Ops"),
        ["doc:deploy.md HAS_TAG tag:ops", "doc:oncall.md HAS_TAG tag:ops"]
    );
    assert_eq!(neighbours(&mut client, "credits"), ["doc:refunds.md SUPERSEDES doc:credits.md"]);
    let related = edge_names(&client.call("related", json!({"path": "deploy.md"}))["graph"]);
    assert_eq!(related.last().unwrap(), "alias:shipping ALIAS_OF doc:deploy.md");

    let path = client.call("graph", json!({"op": "path", "path": "tax.md", "to": "doc:canary.md"}));
    assert_eq!(
        edge_names(&path["edges"]),
        ["doc:billing.md LINKS_TO doc:tax.md", "doc:canary.md LINKS_TO doc:billing.md"]
    );
    assert_eq!(client.call("graph", json!({"op": "path", "path": "tax.md", "to": "alone.md"}))["count"], 0);
    let hubs = client.all_replies("graph", json!({"op": "hubs", "limit": 4}));
    assert_eq!(
        (&hubs[0]["nodes"][0], hubs.len()),
        (&json!({"id": "doc:deploy.md", "title": "Deploy", "degree": 5}), 3)
    );
    let own = client.call("graph", json!({"op": "communities", "path": "tax.md"}));
    assert_eq!(each(&own["nodes"], "title"), ["Billing", "Refunds", "Tax", "Credits"]);
    assert_eq!(
        each(&client.call("graph", json!({"op": "communities"}))["communities"], "label"),
        ["Billing", "Deploy"]
    );
    client.failure("not-found", "graph", json!({"op": "neighbors", "path": "tag:none"}));
    client.failure("invalid-argument", "graph", json!({"op": "path", "path": "tax.md"}));
}

#[test]
fn in_wiki_safe_a_hint_is_an_opaque_reference_that_is_charged_for() {
    let folder = sample();
    folder.write("canary.md", "---\nprivate: true\n---\n# Canary\n\n[a](deploy.md)\n");
    let serve = |option| Client::connect(&mut folder.command(&["wiki-safe", "wikiroot=wiki", ON, option]));
    let mut client = serve("wikirestrictexclude=oncall.md");
    let found = client.call("search", json!({"query": "zeppelin"}))["results"].take();
    assert_eq!(each(&found, "title"), ["Deploy", "Rollback"]);
    assert_eq!((&found[1]["description"], found[1].as_object().unwrap().len()), (&json!("Related page"), 3));
    let read = json!({"reference": found[1]["reference"]});
    assert!(client.call("read", read.clone())["content"].as_str().unwrap().contains("Undo it."));
    client.failure("invalid-or-expired-reference", "read", read);
    assert_eq!(client.call("search", json!({"query": "undo"}))["results"][0]["title"], "Rollback");
    assert_eq!(
        serve("wikirestrictsearchlimit=1").call("search", json!({"query": "zeppelin"}))["results"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
#[ignore = "needs Redis and the original's manual"]
fn the_originals_example_of_wiki_safe_serves() {
    let (server, folder) = (redis::Redis::start("redis", &[]), sample());
    server.ask(&["config", "set", "requirepass", ""]);
    folder.write("synonyms.txt", "blimp, zeppelin\n");
    folder.write("../team-wiki/t.md", "# Team\n\nText.\n");
    let manual = std::fs::read_to_string(crate::support::test_data("../spec/wiki-safe-options.txt")).unwrap();
    let line = manual.split_once("mcp-wiki-safe ").unwrap().1.split_once(" A standalone").unwrap().0;
    let line = line
        .replace("8888", "0")
        .replace("/var/cache/mini-a/wiki", "cache")
        .replace("https://s3.amazonaws.com", "http://127.0.0.1:9");
    let line = line.replace("redis.svc", "127.0.0.1").replace("6379", &server.port);
    let mut shell = std::process::Command::new("/bin/sh");
    shell
        .args(["-c", &format!("exec \"$0\" wiki-safe {line}"), env!("CARGO_BIN_EXE_mini-a")])
        .env_clear()
        .current_dir(folder.path(".."));
    let served = HttpServer::spawn(&mut shell);
    let ask = |tool: &str, arguments| {
        let reply = served.request(&[], "tools/call", json!({"name": tool, "arguments": arguments})).json();
        reply["result"]["structuredContent"].clone()
    };
    let found = ask("wiki-search", json!({"query": "blimp"}))["results"].take();
    assert_eq!((&found[0]["title"], &found[1]["description"]), (&json!("Deploy"), &json!("Related page")));
    assert!(ask("wiki-read", json!({"reference": found[0]["reference"]}))["content"].is_string());
}
