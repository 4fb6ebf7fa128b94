//! What `.ci/release.py` packs, used as someone who downloads it would.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{Folder, each, installed, project, run};

/// Runs `script` in the folder, and gives its stdout.
#[track_caller]
fn sh(folder: &Folder, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(folder.path("../"));
    command.env("BUILT", env!("CARGO_BIN_EXE_mini-a")).env("PROJECT", project());
    let ran = run(command.env("TOOLS", installed("")));
    assert_eq!(ran.code, 0, "{script}\n{}{}", ran.stdout, ran.stderr);
    ran.stdout
}

/// The server gets an empty `PATH`.
fn inspect(folder: &Folder, words: &[&str], tool: &str, argument: &str) -> String {
    let mut inspector = Command::new(installed("node_modules/.bin/mcp-inspector"));
    inspector.args(["--cli", "env", "PATH="]).args(words).env("HOME", folder.path("../"));
    inspector.args(["--method", "tools/call", "--tool-name", tool, "--tool-arg", argument]);
    let ran = run(inspector.current_dir(folder.path("../")));
    assert_eq!(ran.code, 0, "{words:?}\n{}{}", ran.stdout, ran.stderr);
    ran.stdout
}

#[test]
#[ignore = "needs the MCP Inspector, and the schemas of bundles and of the registry"]
fn the_archive_and_each_bundle_serve_and_fit_their_schemas() {
    let folder = Folder::with([("a.md", "# Alpha\n\nbravo charlie\n")]);
    sh(
        &folder,
        r#"strip -o stripped "$BUILT"
        python3 -B "$PROJECT/.ci/release.py" owner/mini-a --executable stripped --out dist
        (cd dist && sha256sum --check SHA256SUMS)
        "$TOOLS/venv/bin/check-jsonschema" --schemafile "$TOOLS/server.schema.json" dist/*.server.json
        mkdir unpacked && tar -xf dist/*.tar.gz -C unpacked --strip-components=1"#,
    );
    assert!(folder.read("../unpacked/THIRD-PARTY-LICENSES").contains("tantivy 0."));
    let found = inspect(&folder, &["unpacked/mini-a", "wiki", "wikiroot=wiki"], "search", "query=bravo");
    assert!(found.contains("charlie"), "{found}");

    for (server, tool, argument, due) in [
        ("wiki", "search", "query=bravo", "charlie"),
        ("files", "read-file", "path=a.md", "charlie"),
        ("memory", "memory_write", "value=Releases are on Thursdays", "stored"),
    ] {
        let entry: Value =
            serde_json::from_str(&folder.read(&format!("../dist/{server}.server.json"))).unwrap();
        let [address] = each(&entry["packages"], "identifier")[..] else { panic!("{entry}") };
        let file = Path::new(address).file_name().unwrap().display();
        let listed = format!("{}  {file}\n", each(&entry["packages"], "fileSha256")[0]);
        assert!(folder.read("../dist/SHA256SUMS").contains(&listed), "{listed}");
        let said = sh(
            &folder,
            &format!(
                r#""$TOOLS/node_modules/.bin/mcpb" unpack dist/{file} {server}-bundle
                node "$PROJECT/tests/clients/bundle.mjs" "$TOOLS/node_modules" "$PWD/{server}-bundle" "$PWD/wiki""#
            ),
        );
        let words: Value = serde_json::from_str(said.lines().last().unwrap()).unwrap();
        let result = inspect(&folder, &each(&words, ""), tool, argument);
        assert!(result.contains(due), "{server}: {result}");
    }
}
