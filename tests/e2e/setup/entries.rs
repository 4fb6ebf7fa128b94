use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use super::{at_home, home};
use crate::support::{Client, Folder, each, files_below, refusal};

const CURSOR: &str = "../.cursor/mcp.json";
const CODEX: &str = "../.codex/config.toml";

fn write(folder: &Folder, client: &str, words: &[&str]) -> String {
    let ran = at_home(folder, &[&["setup", client], words, &["write=true"]].concat());
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    ran.stdout + &ran.stderr
}

fn absolute(folder: &Folder, path: &str) -> String {
    folder.path(path).canonicalize().unwrap().display().to_string()
}

#[test]
fn each_clients_entry_serves_from_another_folder() {
    let settings = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
    for (client, scope, file, list) in [
        ("claude-code", "user", ".claude.json", "mcpServers"),
        ("Claude Code", "project", ".mcp.json", "mcpServers"),
        ("claude-desktop", "user", &format!("{settings}/Claude/claude_desktop_config.json"), "mcpServers"),
        ("cursor", "user", ".cursor/mcp.json", "mcpServers"),
        ("vscode", "user", &format!("{settings}/Code/User/mcp.json"), "servers"),
        ("vs-code", "project", ".vscode/mcp.json", "servers"),
        ("gemini-cli", "user", ".gemini/settings.json", "mcpServers"),
    ] {
        let folder = home();
        let words = ["wiki", "wikiroot=wiki", &format!("scope={scope}")];
        let printed = at_home(&folder, &[&["setup", client], &words[..]].concat());
        assert!(printed.stderr.contains(file) && !folder.path(&format!("../{file}")).exists(), "{client}");
        write(&folder, client, &words);
        let written: Value = serde_json::from_str(&folder.read(&format!("../{file}"))).unwrap();
        assert_eq!(written, printed.json());
        let entry = &written[list]["wiki"];
        let mut command = Command::new(entry["command"].as_str().unwrap());
        command.args(each(&entry["args"], "")).current_dir("/").env_clear();
        assert_eq!(Client::connect(&mut command).find("descale"), ["page.md"]);
    }
}

#[test]
fn paths_become_absolute_wherever_they_are_and_other_values_stay() {
    let folder = home();
    let args = |words: &[&str]| {
        at_home(&folder, &[&["setup", "cursor"], words].concat()).json()["mcpServers"][words[0]]["args"]
            .take()
    };
    let root = absolute(&folder, "");
    assert_eq!(
        args(&[
            "wiki",
            "wikiroot=${workspaceFolder}/docs",
            "label=wiki",
            "wikimounts=[(name: wiki, root: wiki)]"
        ]),
        json!([
            "wiki",
            "wikiroot=${workspaceFolder}/docs",
            "label=wiki",
            format!("wikimounts={}", json!([{"name": "wiki", "root": root}]))
        ])
    );
    assert_eq!(
        args(&["files", "root=wiki", "fileallow=page.md"]),
        json!(["files", format!("root={root}"), "fileallow=page.md"])
    );
    assert_eq!(args(&["agent", "usewiki=true", "wikiroot=wiki"])[2], format!("wikiroot={root}"));
}

#[test]
fn the_rest_of_a_file_stays_as_it_was_saved_and_a_backup_is_kept() {
    let plain = "{\n\t// Mine\n\t\"big\": 12345678901234567890123,\n\t\"mcpServers\": {\n\t\t\"café\": { \"url\": \"x\" }, // too\n\t},\n}\n";
    for old in [plain.to_owned(), format!("\u{feff}{}", plain.replace('\n', "\r\n"))] {
        let folder = home();
        folder.write(CURSOR, &old);
        write(&folder, "cursor", &["time"]);
        let new = folder.read(CURSOR);
        let mut lines = new.split_inclusive('\n');
        assert!(old.split_inclusive('\n').all(|line| lines.any(|own| own == line)), "{new}");
        assert!(new.contains("\t\t\"time\": {"), "{new}");
        assert!(!old.contains('\r') || !new.replace("\r\n", "").contains('\n'), "{new:?}");

        assert!(write(&folder, "cursor", &["time"]).contains("has this entry already"));
        write(&folder, "cursor", &["time", "timezone=UTC"]);
        assert_eq!(folder.read(CURSOR).matches("\"command\"").count(), 1);
        assert_eq!([1, 2].map(|number| folder.read(&format!("{CURSOR}.{number}.bak"))), [old, new]);
    }
}

#[test]
fn codex_gets_toml_and_keeps_its_comments_and_the_entrys_other_keys() {
    let folder = home();
    let old = "# Mine\nmodel = 'x'\n\n[mcp_servers.time]\n# Ours\ncommand = \"/old/mini-a\"\nargs = []\nenabled = false\n";
    folder.write(CODEX, old);
    write(&folder, "codex", &["time", "label=a \"b\""]);
    let new =
        old.replace("/old/mini-a", env!("CARGO_BIN_EXE_mini-a")).replace("[]", r#"["time", 'label=a "b"']"#);
    assert_eq!(folder.read(CODEX), new);
    write(&folder, "codex", &["time", "name=clock"]);
    assert!(folder.read(CODEX).starts_with(&format!("{new}\n[mcp_servers.clock]\ncommand = ")));
}

#[test]
fn a_file_that_cannot_take_the_entry_is_left_alone() {
    for (client, file, text, cause) in [
        ("cursor", CURSOR, "{\n\"key\": \"hunter2\" ]", "line 2"),
        ("cursor", CURSOR, "[]", "no map"),
        ("cursor", CURSOR, r#"{"mcpServers": []}"#, "`mcpServers`"),
        ("cursor", CURSOR, r#"{"mcpServers": {"time": {"command": "uvx"}}}"#, "`name=`"),
        ("codex", CODEX, "\nkey = hunter2", "line 2"),
        ("codex", CODEX, "[mcp_servers.time]\nurl = 'x'", "`name=`"),
    ] {
        let folder = home();
        folder.write(file, text);
        let before = files_below(&folder.path("../"));
        let ran = at_home(&folder, &["setup", client, "time", "write=true"]);
        assert!(
            ran.code == 1 && ran.stderr.contains(cause) && !ran.stderr.contains("hunter2"),
            "{}",
            ran.stderr
        );
        assert_eq!(files_below(&folder.path("../")), before);
    }
}

#[test]
fn secrets_become_variables_in_a_private_file_and_are_never_printed() {
    for (server, key, value) in [
        ("wiki", "wikisecret", "hunter2"),
        ("wiki", "embedding", "(type: openai, model: m, key: hunter2)"),
        ("agent", "model", "(type: openai, model: m, key: hunter2)"),
        ("proxy", "mcp", "(url: 'https://me:hunter2@example.org/mcp')"),
        ("proxy", "mcp", "(cmd: 'server --token hunter2')"),
        ("proxy", "mcp", "(url: 'https://example.org/mcp', headers: (X-Auth: hunter2))"),
        ("proxy", "mcp", "time,wiki wikisecret=hunter2"),
        ("shell", "env", "(PGPW: hunter2)"),
    ] {
        let (folder, option) = (home(), format!("{key}={value}"));
        let printed = at_home(&folder, &["setup", "cursor", server, &option]);
        assert_eq!(printed.json()["mcpServers"][server]["args"], json!([server]));
        assert!(
            !(printed.stdout + &printed.stderr + &write(&folder, "cursor", &[server, &option]))
                .contains("hunter2")
        );
        let written: Value = serde_json::from_str(&folder.read(CURSOR)).unwrap();
        assert_eq!(
            written["mcpServers"][server]["env"],
            json!({format!("MINI_A_{}", key.to_uppercase()): value})
        );
        assert_eq!(folder.path(CURSOR).metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn a_new_entry_drops_the_options_that_the_old_one_held_as_variables() {
    for (client, file) in [("cursor", CURSOR), ("codex", CODEX)] {
        let folder = home();
        write(&folder, client, &["shell", "env=(PGPW: hunter2)"]);
        folder.write(
            file,
            folder.read(file).replace(
                "hunter2)\"",
                if client == "codex" { "hunter2)\"\nTZ = 'UTC'" } else { "hunter2)\", \"TZ\": \"UTC\"" },
            ),
        );
        assert!(write(&folder, client, &["shell"]).contains("Wrote"));
        assert!(!folder.read(file).contains("hunter2") && folder.read(file).contains("UTC"));
    }
}

#[test]
fn setups_at_once_all_land() {
    let folder = home();
    std::thread::scope(|scope| {
        for number in 0..8 {
            let folder = &folder;
            scope.spawn(move || write(folder, "cursor", &["time", &format!("name=t{number}")]));
        }
    });
    assert_eq!(folder.read(CURSOR).matches("\"command\"").count(), 8);
}

#[test]
fn mistakes_are_named() {
    for (words, named) in [
        (&["emacs", "wiki"][..], "claude-desktop"),
        (&["cursor"], "wiki-ops"),
        (&["cursor", "wikki"], "`wiki`"),
        (&["cursor", "wiki", "wikirot=x"], "`wikiroot`"),
        (&["cursor", "wiki", "onport=80"], "`onport`"),
        (&["cursor", "wiki", "name=a.b"], "`name`"),
        (&["claude-desktop", "wiki", "scope=project"], "`scope`"),
    ] {
        let message = refusal(&[&["setup"], words].concat());
        assert!(message.contains(named), "{message}");
    }
}

#[test]
fn a_list_of_own_servers_is_no_secret() {
    let printed = at_home(&home(), &["setup", "cursor", "proxy", "mcp=time,web"]).json();
    assert_eq!(printed["mcpServers"]["proxy"]["args"], json!(["proxy", "mcp=time,web"]));
}
