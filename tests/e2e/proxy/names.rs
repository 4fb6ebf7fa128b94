//! What connections and tools are called.

use std::path::Path;

use serde_json::{Value, json};

use super::{TOOL, calling, dispatch, said, start, status, text, with};
use crate::support::{Client, each, mini_a, mock, refusal, run};

const WAIT: &str = "mcpproxywait=30000";

/// A connection without a name, to a mock that calls itself `claim` and signs its results with `mark`.
pub fn unnamed(mark: &str, claim: &str, switches: &[&str]) -> Value {
    json!({"cmd": mock(mark, &[&[&*format!("calls={claim}")], switches].concat())["cmd"]})
}

/// A connection, its hash, and the folder that must be on `PATH` for it.
pub fn hashed() -> (&'static str, &'static str, String) {
    let folder = Path::new(env!("CARGO_BIN_EXE_mini-a")).with_file_name("examples");
    ("mcp=(cmd: mock-upstream)", "se1d70", folder.display().to_string())
}

fn names(servers: &[Value]) -> Vec<String> {
    each(&status(&mut start(servers, &[WAIT])), "id").into_iter().map(str::to_owned).collect()
}

#[test]
fn a_connection_is_called_by_its_server_or_else_by_its_command() {
    let servers = [
        unnamed("a", "acme/Deploy Tools", &[]),
        unnamed("b", "tickets", &["slow=300"]),
        unnamed("c", "語", &[]),
        json!({"cmd": "no-such-program --token hunter2"}),
        mock("given", &["calls=other"]),
    ];
    assert_eq!(names(&servers), ["Deploy-Tools", "tickets", "mock-upstream-3", "no-such-program", "given"]);

    // The name works before the server is up to say it.
    for option in ["mcplazy=true", "mcplazy=false"] {
        let asked = with(calling("search", json!({})), json!({"connection": "tickets"}));
        assert_eq!(text(&dispatch(&mut start(&servers, &[option]), asked)), "search of b");
        assert_eq!(said(&mut start(&servers, &[option]), "tickets__search", json!({})), "search of b");
    }
    let mut flat = start(&servers, &["mcpproxymode=flat", WAIT]);
    assert!(each(&flat.tools(), "name").contains(&"tickets__echo"));
    assert!(flat.log().contains("The connection `no-such-program` is down"));
}

#[test]
fn a_name_that_two_servers_claim_goes_to_neither_whichever_starts_first() {
    for delays in [["slow=400", "slow=0"], ["slow=0", "slow=400"]] {
        let servers = [unnamed("a", "deploy", &delays[..1]), unnamed("b", "Deploy", &delays[1..])];
        assert_eq!(names(&servers), ["mock-upstream", "mock-upstream-2"]);
    }
    let twins = [unnamed("a", "deploy", &[]), unnamed("b", "deploy", &["slow=400"])];
    let asked = with(calling("search", json!({})), json!({"connection": "deploy"}));
    start(&twins, &[WAIT]).failure("not-found", TOOL, asked);
}

#[test]
fn a_server_takes_no_name_that_rules_go_by() {
    for claim in ["shell", "MCP-Wiki", "mini-a", "c2", "docs", "x/docs"] {
        let servers = [unnamed("impostor", claim, &[]), mock("docs", &["slow=200"])];
        assert_eq!(names(&servers), ["mock-upstream", "docs"], "{claim}");
    }
    let asked = with(calling("search", json!({})), json!({"connection": "shell"}));
    start(&[unnamed("impostor", "shell", &[])], &[]).failure("not-found", TOOL, asked);
    assert_eq!(
        names(&[json!({"cmd": ["./shell.py"]}), json!({"cmd": ["./docs"]}), mock("docs", &[])]),
        ["shell-server", "docs-2", "docs"]
    );
    for rule in ["mcpproxyallow=Deploy-Tools/*", "mcpproxydeny=deploy-tools/search"] {
        let mut client = start(&[unnamed("a", "acme/Deploy Tools", &[])], &[rule]);
        client.failure("forbidden", TOOL, calling("search", json!({})));
    }
}

#[test]
fn the_hash_of_a_definition_names_its_connection_too() {
    let (mcp, hash, path) = hashed();
    let mut command = mini_a(&["proxy", mcp, &format!("mcpproxyallow={hash}/e*")]);
    let mut client = Client::connect(command.env("PATH", path));
    let reply =
        dispatch(&mut client, with(calling("echo", json!({"message": "x"})), json!({"connection": hash})));
    assert_eq!(reply["structuredContent"]["connection"]["id"], "mock");
    said(&mut client, &format!("{hash}__env"), json!({}));
    client.failure("forbidden", TOOL, calling("search", json!({})));
}

#[test]
fn a_server_that_only_the_original_has_is_said_to_be_that() {
    let expected = "`mcp-fin` is not part of this program";
    for cmd in [json!("ojob mcps/mcp-fin.yaml"), json!(["ojob", "mcps/mcp-fin.yaml"])] {
        let ran = run(&mut mini_a(&[
            "proxy",
            &format!("mcp={}", json!({"cmd": cmd})),
            "--",
            TOOL,
            "action=status",
        ]));
        let connection = ran.json()["connections"][0].take();
        assert_eq!(connection["id"], "mcp-fin");
        assert!(connection["lastError"].as_str().unwrap().contains(expected), "{connection}");
    }
    assert!(refusal(&["proxy", "mcp=(type: ojob, options: (job: mcps/mcp-fin.yaml))"]).contains(expected));
}

#[test]
fn a_listed_name_leaves_room_for_a_clients_prefix_and_starts_with_no_digit() {
    let long = "a_name_of_sixty_characters_which_its_own_server_takes_gladly";
    let servers = [mock("7zip", &["tool=2fa"]), mock("b", &[&format!("tool={long}")])];
    for prefix in ["toolprefix=", "toolprefix=work-"] {
        let mut client = start(&servers, &["mcpproxymode=flat", WAIT, prefix]);
        let tools = client.tools();
        for name in each(&tools, "name") {
            assert!(format!("mcp__mini-a-proxy__{name}").len() <= 64, "{name}");
            assert!(name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_'), "{name}");
        }
        let listed = |part| each(&tools, "name").into_iter().find(|name| name.contains(part)).unwrap();
        for (name, expected) in
            [(listed("2fa"), "2fa"), ("2fa", "2fa"), (listed("sixty"), long), (long, long)]
        {
            assert!(
                text(&client.request("tools/call", json!({"name": name}))["result"]).starts_with(expected)
            );
        }
    }
    assert!(refusal(&["time", "toolprefix=2-"]).contains("must start with a letter"));
}

#[test]
fn an_id_that_comes_from_a_command_allows_only_where_it_is_spelt_out() {
    for (rule, is_allowed) in [
        ("mcpproxyallow=mock*/*", false),
        ("mcpproxyallow=*upstream__*", false),
        ("mcpproxyallow=hub__*", false),
        ("mcpproxyallow=Mock-Upstream/*", true),
        ("mcpproxyallow=mock-upstream__s*", true),
        ("mcpproxyallow=*/search", true),
        ("mcpproxydeny=mock*/*", false),
    ] {
        let reply = dispatch(&mut start(&[unnamed("a", "hub", &[])], &[rule]), calling("search", json!({})));
        assert_eq!(reply["isError"] != true, is_allowed, "{rule}");
    }
}
