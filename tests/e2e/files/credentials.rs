//! `files` reads no credential, and changes nothing that runs later.

use serde_json::json;

use super::read;
use crate::shell::machine::{Machine, SECRET, System};

#[test]
fn no_tool_gives_a_credential_by_any_path() {
    let machine = Machine::new(System::Plain);
    machine.prepare(
        "ln -s ~/.ssh/id_ed25519 innocent; ln ~/.git-credentials second-name; ln -s ../a.txt sub/.env",
    );
    let mut client = machine.start("files", &["root=/", "readwrite=true"]);
    let top = machine.folder.path("../").display().to_string();
    let below_top = "wiki/.env wiki/sub/../sub/.env.production other/.env wiki/innocent wiki/second-name dotfiles/cloud home/.npmrc \
        home/.aws/credentials home/.config/gh/hosts.yml home/.openaf-mini-a/models.key home/.openaf-mini-a/oauth/a.json";
    let environment = format!("/proc/{}/environ", client.child.id());
    for path in below_top.split_whitespace().map(|path| format!("{top}{path}")).chain([environment]) {
        for (tool, arguments) in [
            ("read-file", json!({"path": path, "encoding": "utf-16le"})),
            ("search-content", json!({"path": path, "pattern": "KEY"})),
            ("edit-file", json!({"path": path, "oldText": "KEY", "newText": "K", "dryRun": true})),
            ("write-file", json!({"path": path, "content": ""})),
        ] {
            assert!(client.failure("forbidden", tool, arguments).contains("unprotect="), "{tool} {path}");
        }
    }
    client.failure("forbidden", "read-file", json!({"path": format!("{top}wiki/sub/.env")}));
    for path in ["wiki/.env", "wiki/second-name", "home/.ssh", "home/.config", "home", "dotfiles"] {
        client.failure(
            "forbidden",
            "move-file",
            json!({"path": format!("{top}{path}"), "to": format!("{top}moved")}),
        );
    }
    client.failure(
        "forbidden",
        "delete-file",
        json!({"path": format!("{top}other"), "recursive": true, "confirm": true}),
    );
    let found = client.call("search-content", json!({"path": top, "pattern": "=", "includeHidden": true}));
    assert!(!found.to_string().contains(SECRET) && found.to_string().contains("KEY=example"), "{found}");
    assert_eq!(found["credentialFiles"], 15);
    assert!(read(&mut machine.start("files", &["unprotect=.env"]), ".env").contains(SECRET));
}

#[test]
fn hooks_and_clients_settings_cannot_be_planted() {
    let machine = Machine::new(System::Plain);
    machine.prepare("mkdir -p .git/hooks made; printf '[core]\\nhooksPath = checks\\n' > .git/config; touch made/mcp.json policy.yaml");
    let mut client = machine.start("files", &["readwrite=true", "protect=policy.yaml"]);
    let settings = ".git/hooks/pre-commit .GIT/Hooks/x .git/config .git/commondir checks/pre-commit new/.git/config .mcp.json \
        sub/.cursor/mcp.json .claude/settings.local.json policy.yaml";
    for path in settings.split_whitespace() {
        assert!(
            client
                .failure("forbidden", "write-file", json!({"path": path, "content": "x"}))
                .contains("unprotect=")
        );
        client.failure("forbidden", "move-file", json!({"path": "a.txt", "to": path, "overwrite": true}));
    }
    client.failure(
        "forbidden",
        "edit-file",
        json!({"path": ".git/config", "oldText": "checks", "newText": "x"}),
    );
    client.failure("forbidden", "move-file", json!({"path": "made", "to": ".vscode"}));
    client.failure("forbidden", "move-file", json!({"path": ".git", "to": "old"}));
    client.failure("forbidden", "delete-file", json!({"path": ".git", "recursive": true, "confirm": true}));
    for path in ["bare/config", "bare/refs/x", "src/hooks/use.js", ".git/info/exclude", "new/.env"] {
        client.call("write-file", json!({"path": path, "content": "[core] pager = x"}));
    }
    client.failure("forbidden", "write-file", json!({"path": "bare/objects/x", "content": "x"}));
    assert!(read(&mut client, ".git/config").contains("checks"));
}
