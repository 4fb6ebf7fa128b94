//! What the operator, an editor or a server has closed stays closed.

use serde_json::{Value, json};

use super::{TOOL, calling, command, said, start, status};
use crate::support::{Client, Folder, each, mock};

const FLAT: [&str; 2] = ["mcpproxymode=flat", "mcpproxywait=30000"];

/// What is served of the resource, the template, the prompt and their completions, before any list was asked for.
fn served(rule: &str) -> Vec<&'static str> {
    let mut client = start(&[mock("a", &[])], &[FLAT[0], FLAT[1], rule]);
    let completing = |reference: Value| json!({"ref": reference, "argument": {"name": "x", "value": ""}});
    let requests = [
        ("read", "resources/read", json!({"uri": "mock://readme"})),
        ("read", "resources/read", json!({"uri": "proxy://c1/mock://readme"})),
        ("user", "resources/read", json!({"uri": "mock://users/ada"})),
        (
            "user",
            "completion/complete",
            completing(json!({"type": "ref/resource", "uri": "mock://users/{user}"})),
        ),
        ("greet", "prompts/get", json!({"name": "greet"})),
        ("greet", "completion/complete", completing(json!({"type": "ref/prompt", "name": "greet"}))),
    ];
    let mut outcomes: Vec<_> = requests
        .into_iter()
        .map(|(what, method, params)| (what, client.request(method, params).get("result").is_some()))
        .collect();
    for (what, method, key) in [
        ("read", "resources/list", "resources"),
        ("user", "resources/templates/list", "resourceTemplates"),
        ("greet", "prompts/list", "prompts"),
    ] {
        outcomes.push((what, client.request(method, json!({}))["result"][key] != json!([])));
    }
    let open: Vec<_> =
        ["read", "user", "greet"].into_iter().filter(|what| outcomes.contains(&(what, true))).collect();
    assert!(open.iter().all(|what| !outcomes.contains(&(what, false))), "{rule}: {outcomes:?}");
    open
}

#[test]
fn filters_cover_resources_templates_prompts_and_completions() {
    for (rule, open) in [
        ("mcpproxydeny=crash", &["read", "user", "greet"][..]),
        ("mcpproxydeny=a/*", &[]),
        ("mcpproxydeny=mock/*", &[]),
        ("mcpproxydeny=readme,a/greet", &["user"]),
        ("mcpproxydeny=mock://users/*", &["read", "greet"]),
        ("mcpproxydeny=user", &["read", "greet"]),
        ("mcpproxyallow=echo", &[]),
        ("mcpproxyallow=a/*", &["read", "user", "greet"]),
        ("mcpproxyallow=readme,greet", &["read", "greet"]),
        ("mcpproxyallow=mock://users/*", &["user"]),
    ] {
        assert_eq!(served(rule), open, "{rule}");
    }
}

#[test]
fn another_spelling_of_a_uri_opens_nothing() {
    for (rule, uris) in [
        (
            "mcpproxydeny=mock://users/ada",
            &["mock://users/%61da", "mock://users/x/../ada", "MOCK://users/ada?x#y"][..],
        ),
        (
            "mcpproxyallow=mock://users/public/*",
            &["mock://users/public/../ada", "mock://users/public/%2e%2e%2fada"],
        ),
    ] {
        let mut client = start(&[mock("a", &[])], &[FLAT[0], rule]);
        for uri in uris {
            assert_eq!(
                client.request("resources/read", json!({"uri": uri}))["error"]["data"]["error"],
                "forbidden",
                "{uri}"
            );
        }
        assert!(
            client.request("resources/read", json!({"uri": "mock://users/public/bo"}))["result"].is_object()
        );
    }
}

#[test]
fn a_tool_for_an_app_alone_reaches_only_a_client_that_hosts_apps() {
    let servers = [mock("a", &["app"])];
    let mut client = start(&servers, &[]);
    assert!(client.failure("forbidden", TOOL, calling("confirm_purchase", json!({}))).contains("own app"));
    let found = client.call(TOOL, json!({"action": "search", "query": "purchase"})).to_string();
    assert!(found.contains("show_purchase") && !found.contains("confirm_purchase"), "{found}");

    let hosting =
        json!({"extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}});
    for (capabilities, is_offered) in [(json!({}), false), (hosting, true)] {
        let mut client = Client::connect_able(&mut command(&servers, &FLAT), capabilities);
        assert_eq!(each(&client.tools(), "name").contains(&"confirm_purchase"), is_offered);
        let called = client.request("tools/call", json!({"name": "confirm_purchase"}));
        assert_eq!(called["result"]["isError"] != true, is_offered, "{called}");
    }
}

fn from_editor(folder: &Folder, file: &str) -> Client {
    let mut command = folder.command(&["proxy", &format!("mcpconfig=wiki/{file}")]);
    Client::connect(command.env("HOME", folder.path("home")))
}

#[test]
fn a_server_that_its_editor_has_switched_off_elsewhere_is_not_started() {
    let entry = json!({"command": mock("a", &[])["cmd"][0]});
    let list = json!({"mcpServers": {"on": entry, "Off": entry}});
    let gemini = ".gemini/settings.json";
    for (file, switches, content) in [
        (
            gemini,
            "home/.gemini/mcp-server-enablement.json",
            json!({"off": {"enabled": false}, "on": {"enabled": true}}),
        ),
        (gemini, "home/.gemini/settings.json", json!({"mcp": {"excluded": ["OFF"]}})),
        (".mcp.json", ".claude/settings.local.json", json!({"disabledMcpjsonServers": ["Off"]})),
        (".mcp.json", "home/.claude.json", json!({"projects": {"PROJECT": {"disabledMcpServers": ["Off"]}}})),
    ] {
        let folder = Folder::with([(file, list.to_string())]);
        let project = folder.path("").canonicalize().unwrap();
        folder.write(switches, content.to_string().replace("PROJECT", project.to_str().unwrap()));
        assert_eq!(each(&status(&mut from_editor(&folder, file)), "id"), ["on"], "{switches}");
    }
}

#[test]
fn a_server_that_its_editor_sandboxes_is_not_started_without_one() {
    let folder = Folder::with([("unused", "")]);
    let entry = json!({"command": mock("a", &[])["cmd"][0], "args": [format!("log={}", folder.path("log").display())]});
    let confined = super::with(entry.clone(), json!({"sandboxEnabled": true}));
    for (file, content) in [
        (
            ".vscode/mcp.json",
            json!({"servers": {"a": confined}, "sandbox": {"filesystem": {"denyWrite": ["."]}}}),
        ),
        (".gemini/settings.json", json!({"mcpServers": {"a": entry}, "tools": {"sandbox": "docker"}})),
    ] {
        folder.write(file, content.to_string());
        let refusal = from_editor(&folder, file).failure("unavailable", TOOL, calling("echo", json!({})));
        assert!(refusal.contains("sandbox") && !folder.path("log").exists(), "{refusal}");
    }
}

#[test]
fn a_leading_tilde_in_an_editors_words_is_the_home() {
    let folder = Folder::with([("home/start", r#"exec "$1" "name=$2 $3""#)]);
    std::os::unix::fs::symlink("/bin/sh", folder.path("home/sh")).unwrap();
    let entry = json!({"command": "~/sh", "args": ["~/start", mock("a", &[])["cmd"][0], "~", "a~/b"]});
    folder.write("mcp.json", json!({"mcpServers": {"a": entry}}).to_string());
    let told = said(&mut from_editor(&folder, "mcp.json"), "search", json!({}));
    assert_eq!(told.replace("/ ", " "), format!("search of {} a~/b", folder.path("home").display()));
}

#[test]
fn denying_the_reading_of_resources_holds_in_flat_mode() {
    let mut client = start(&[mock("a", &[])], &[FLAT[0], "mcpproxydeny=resources/read"]);
    let reply = client.request("resources/read", json!({"uri": "mock://readme"}));
    assert_eq!(reply["error"]["data"]["error"], "forbidden");
}
