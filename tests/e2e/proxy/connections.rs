//! The ways to name a server, and what becomes of their secrets.

use serde_json::{Value, json};

use super::{TOOL, calling, command, said, start, status, with};
use crate::support::{Client, Folder, HttpServer, each, mini_a, mock, refusal};

#[test]
fn the_originals_forms_start_this_programs_servers() {
    for mcp in [
        "time",
        "mcp-time, web",
        "(cmd: 'ojob mcps/mcp-time.yaml', timeout: 30000, shared: true)",
        "[(cmd: 'ojob mcps/mcp-time.yaml'), (cmd: 'ojob mcps/mcp-file.yaml')]",
        "(cmd: 'ojob mcps/mcp-time.yaml timezone=$ZONE'), (type: ojob, options: (job: mcps/mcp-web.yaml))",
        "{\"CMD\": [\"mini-a\", \"time\"]}",
    ] {
        let mut client =
            Client::connect(mini_a(&["mcp-proxy", &format!("mcp={mcp}")]).env("ZONE", "Asia/Tokyo"));
        assert_eq!(
            said(&mut client, "current-time", json!({})).contains("Tokyo"),
            mcp.contains("ZONE"),
            "{mcp}"
        );
    }
}

#[test]
fn a_bad_definition_is_refused_by_name_and_without_its_values() {
    for (mcp, expected) in [
        ("mcp=tiem", "The nearest is `time`"),
        ("mcp=(cmd: a, timout: 5)", "`timeout`"),
        ("mcp=(url: http://hunter2)", "Quote a text"),
        ("mcp=(url: hunter2)", "`url` must be"),
        ("mcp=[time | (cmd: a, url: 'http://hunter2')]", "connection 2"),
        ("mcp=(type: sse, cmd: a)", "go with `url`"),
        ("mcp=(cmd: a, auth: (token: hunter2))", "need `url`"),
        ("mcp=(url: 'http://a', auth: (type: bearer))", "`auth.token`"),
        ("mcp=(url: 'http://a', auth: (clientSecret: hunter2))", "`clientId`"),
        ("mcp=(url: 'http://a', headers: (Key: 'hunter2\\n'))", "`Key`"),
        ("mcp=(type: ojob, options: (job: mcps/mcp-fin.yaml))", "`mcp-fin`"),
        ("mcpconfig=nowhere.json", "cannot be read"),
        ("mcpconfig=time.md", "line 1"),
        ("mcpproxydeny=a[", "`mcpproxydeny`"),
    ] {
        let message = refusal(&["proxy", mcp]);
        assert!(message.contains(expected) && !message.contains("hunter2"), "{mcp}: {message}");
    }
    assert!(refusal(&["proxy", "mcp=time", "mcp=web"]).contains("twice"));
}

#[test]
fn a_child_gets_only_the_secrets_that_are_meant_for_it() {
    let server = with(
        mock("a", &["--api-key", "hunter2-argument"]),
        json!({"env": {"MY_TOKEN": "hunter2-own", "N": 5}}),
    );
    let inherited = [("OPENAI_API_KEY", "x"), ("OAF_MODEL", "x"), ("MINI_A_LABEL", "x"), ("PLAIN", "yes")];
    let mut client = Client::connect(command(&[server], &["loglevel=trace"]).envs(inherited));
    let listed = client.call(TOOL, json!({"action": "list"}));
    assert!(!format!("{listed}{}", client.log()).contains("hunter2"));
    let env: Value = said(&mut client, "env", json!({})).parse().unwrap();
    assert_eq!(
        (&env["MY_TOKEN"], &env["N"], &env["PLAIN"]),
        (&json!("hunter2-own"), &json!("5"), &json!("yes"))
    );
    assert!(inherited[..3].iter().all(|(name, _)| env.get(name).is_none()));
}

#[test]
fn bearer_tokens_and_headers_reach_a_remote_server_and_no_reply() {
    let upstream = HttpServer::start("time", &["apitoken=hunter2-right"]);
    let url = upstream.url("/mcp?key=hunter2-query");
    let servers = [
        json!({"id": "auth", "type": "remote", "url": url, "auth": {"type": "bearer", "token": "hunter2-right"}}),
        json!({"id": "header", "type": "sse", "url": url, "headers": {"authorization": "Bearer hunter2-right"}}),
        json!({"id": "wrong", "url": url, "auth": {"token": "hunter2-wrong"}}),
    ];
    let mut client = start(&servers, &["mcpproxywait=30000"]);
    let listed = client.call(TOOL, json!({"action": "list"}));
    assert_eq!(each(&listed["connections"], "state")[..2], ["ready", "ready"]);
    assert!(client.failure("unavailable", TOOL, calling("wrong/sleep", json!({}))).contains("401"));
    assert!(!format!("{listed}{}", client.log()).contains("hunter2"));
}

#[test]
fn editors_files_are_read_as_they_are_saved() {
    let program = &mock("a", &[])["cmd"][0];
    let servers = format!(
        r#"{{
        // The one that works.
        "é one": {{"command": {program}, "args": ["name=${{WHO}}", ""], "envFile": "${{workspaceFolder}}/.env",
            "env": {{"A": "${{env:WHO}}-${{UNSET:-else}}", "B": "${{input:my-key}}", "C": "${{workspaceFolderBasename}}"}}, "trust": true,}},
        /* These must not stop it. */
        "unset": {{"command": "x", "args": ["${{UNSET}}"]}},
        "off": {{"command": "x", "disabled": true}},
        "itself": {{"command": "mini-a", "args": ["proxy", "mcpconfig=wiki/.vscode/mcp.json"]}},
    }}"#
    );
    let plain = format!(r#"{{"servers": {servers}, "inputs": []}}"#);
    let utf16 = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{{\"mcpServers\": {servers}}}").replace('\n', "\r\n");
    for file in [
        plain.into_bytes(),
        windows.into_bytes(),
        format!(r#"{{"mcp": {{"servers": {servers}}}}}"#).into_bytes(),
        utf16,
    ] {
        let folder = Folder::with([
            (".vscode/mcp.json", &file[..]),
            (".env", b"\xef\xbb\xbf# Local\r\nD=\"from file\"\r\nA=loses\r\n"),
        ]);
        let mut command = folder.command(&["proxy", "mcpconfig=wiki/.vscode/mcp.json"]);
        let mut client = Client::connect(command.env("WHO", "Ada").env("MY_KEY", "k"));
        let connections = status(&mut client);
        assert_eq!(each(&connections, "id"), ["é one", "unset"]);
        assert!(connections[1]["lastError"].as_str().unwrap().contains("`UNSET` is not set"));
        let env: Value = said(&mut client, "env", json!({})).parse().unwrap();
        assert_eq!(
            ["A", "B", "C", "D"].map(|name| env[name].as_str().unwrap()),
            ["Ada-else", "k", "wiki", "from file"]
        );
        assert_eq!(said(&mut client, "search", json!({})), "search of Ada");
    }
}

#[test]
fn a_server_of_only_the_new_revision_is_reached() {
    assert_eq!(said(&mut start(&[mock("a", &["modern"])], &[]), "search", json!({})), "search of a");
}

#[test]
fn what_an_editor_has_switched_off_or_declared_holds() {
    let program = &mock("a", &[])["cmd"][0];
    let env = json!({"A": "$WHO", "B": "${UNSET:-${WHO}/x}", "C": "${input:region}", "D": "$5"});
    let file = json!({
        "mcpServers": {"a": {"command": program, "cwd": "sub", "env": env, "includeTools": ["env"]}, "b": {"command": program}},
        "mcp": {"excluded": ["b"]},
        "inputs": [{"id": "region", "default": "eu"}],
    });
    let folder = Folder::with([(".gemini/settings.json", file.to_string()), ("sub/unused", String::new())]);
    let mut client =
        Client::connect(folder.command(&["proxy", "mcpconfig=wiki/.gemini/settings.json"]).env("WHO", "Ada"));
    assert_eq!(each(&status(&mut client), "id"), ["a"]);
    let env: Value = said(&mut client, "env", json!({})).parse().unwrap();
    assert_eq!(["A", "B", "C", "D"].map(|name| env[name].as_str().unwrap()), ["Ada", "Ada/x", "eu", "$5"]);
    client.failure("forbidden", TOOL, calling("search", json!({})));
}
