//! Export and import.

use serde_json::{Value, json};

use super::{FILE, assert_furnished, found, fresh, furnish, open, search, write};
use crate::support::{Client, each};

const PACKS: &str = "packdir=wiki/packs";

fn pack(client: &mut Client, op: &str, file: &str, switch: &str) -> Value {
    let mut arguments = json!({"op": op, "file": file});
    arguments[switch] = (!switch.is_empty()).then_some(true).into();
    client.call("memory_pack", arguments)
}

#[test]
fn a_pack_round_trips_byte_for_byte_through_any_store() {
    let (folder, mut client) = fresh(&[PACKS]);
    furnish(&mut client);
    pack(&mut client, "export", "first.zip", "");
    let stores: [&[_]; 4] =
        [&["datadir=wiki/new"], &[FILE], &["memorych=wiki/md.json", "memorymd=true"], &["memoryuser=true"]];
    for (at, options) in stores.into_iter().enumerate() {
        let options = [options, &[PACKS]].concat();
        let mut other = open(&folder, &options);
        let preview = pack(&mut other, "import", "first.zip", "dryRun");
        assert_eq!(
            ["entries", "added", "versions", "links", "spaces"].map(|key| preview[key].as_u64().unwrap()),
            [5, 5, 1, 1, 1]
        );
        assert!(found(&mut other, json!({})).is_empty());
        pack(&mut other, "import", "first.zip", "");
        let mut other = open(&folder, &options);
        assert_furnished(&mut other);
        assert_eq!(pack(&mut other, "import", "first.zip", "")["unchanged"], 5);
        pack(&mut other, "export", &format!("{at}.zip"), "");
        let bytes = |name: &str| std::fs::read(folder.path(&format!("packs/{name}.zip"))).unwrap();
        assert!(bytes("first") == bytes(&at.to_string()), "{options:?}");
    }
}

#[test]
fn an_import_loses_nothing_and_a_client_reaches_only_the_pack_folder() {
    let (folder, mut client) = fresh(&[PACKS]);
    write(&mut client, json!({"key": "k", "value": "Packed"}));
    pack(&mut client, "export", "a.zip", "");
    write(&mut client, json!({"key": "k", "value": "Later"}));
    assert_eq!(
        (&pack(&mut client, "import", "a.zip", "")["conflicts"], found(&mut client, json!({}))),
        (&json!(1), vec!["Later".into()])
    );
    pack(&mut client, "import", "a.zip", "overwrite");
    let entry = client.call("memory_get", json!({"id": "k"}));
    assert_eq!((&entry["value"], each(&entry["history"], "value")[0]), (&json!("Packed"), "Later"));

    let whole = std::fs::read(folder.path("packs/a.zip")).unwrap();
    folder.write("packs/cut.zip", &whole[..whole.len() / 2]);
    std::os::unix::fs::symlink(folder.path("unused"), folder.path("packs/link")).unwrap();
    for (code, op, file) in [
        ("conflict", "export", "a.zip"),
        ("forbidden", "export", "../a.zip"),
        ("forbidden", "import", "link"),
        ("unreadable", "import", "cut.zip"),
        ("not-found", "import", "none.zip"),
    ] {
        client.failure(code, "memory_pack", json!({"op": op, "file": file}));
    }
}

#[test]
fn the_reference_servers_graph_is_imported_once() {
    let lines = [
        json!({"type": "entity", "name": "Zoë", "entityType": "person", "observations": ["Speaks Dutch", "Her password is hunter2x"]}),
        json!({"type": "entity", "name": "Acme", "entityType": "company", "observations": []}),
        json!({"type": "relation", "from": "Zoë", "to": "Acme", "relationType": "works_at"}),
        json!({"type": "relation", "from": "Zoë", "to": "Nobody", "relationType": "knows"}),
    ]
    .map(|line| line.to_string());
    let (folder, mut client) = fresh(&[PACKS]);
    folder.write("packs/bad.jsonl", format!("{}\n\n{{\"type\": \"entity\"", lines[0]));
    assert!(
        client
            .failure("unreadable", "memory_pack", json!({"op": "import", "file": "bad.jsonl"}))
            .contains("line 3")
    );
    for (text, added) in [(lines.join("\n"), 5), (format!("\u{feff}{}\r\n", lines.join("\r\n\r\n")), 0)] {
        folder.write("packs/memory.jsonl", text);
        let reply = pack(&mut client, "import", "memory.jsonl", "");
        assert_eq!(
            (&reply["added"], &reply["skipped"], &reply["conflicts"]),
            (&json!(added), &json!(1), &json!(0))
        );
    }
    assert_eq!(search(&mut client, "who speaks Dutch")[0], "Zoë: Speaks Dutch");
    assert_eq!(
        each(&client.call("memory_related", json!({"id": "Zoë", "type": "works_at"}))["results"], "key"),
        ["Acme"]
    );
}

#[test]
fn an_import_hides_repeats_and_overfills_nothing() {
    let (folder, mut theirs) = fresh(&[PACKS]);
    let mut ours = open(&folder, &["datadir=wiki/ours", PACKS, "runtimememory=(userLimitBytes: 30)"]);
    ours.failure("not-found", "memory_pack", json!({"op": "export", "file": "a.zip"}));
    for (client, note) in [(&mut theirs, "Goes by Ada, always"), (&mut ours, "Lives in Porto now")] {
        write(client, json!({"value": "The router is blue", "space": "work"}));
        client.call("memory_runtime", json!({"op": "add", "target": "user", "text": note}));
    }
    for value in ["Maybe MySQL", "Maybe Oracle"] {
        write(&mut theirs, json!({"key": "db", "value": value, "section": "hypotheses"}));
    }
    write(&mut ours, json!({"key": "db", "value": "Postgres"}));
    theirs.call("memory_spaces", json!({"op": "off", "name": "work"}));
    pack(&mut theirs, "export", "a.zip", "");
    let reply = pack(&mut ours, "import", "a.zip", "overwrite");
    assert_eq!(
        ["added", "unchanged", "conflicts", "archived"].map(|key| reply[key].as_u64().unwrap()),
        [1; 4]
    );
    let kept = ours.call("memory_get", json!({"id": "db"}));
    assert_eq!((&kept["value"], &kept["versions"]), (&json!("Postgres"), &json!(0)));
    assert_eq!(search(&mut ours, "router"), ["The router is blue"]);

    folder.write("packs/empty", "\n");
    ours.failure("unreadable", "memory_pack", json!({"op": "import", "file": "empty"}));
    let channel = json!({r#"{"section":"_meta"}"#: {}, r#"{"section":"facts"}"#: ["DB_PASSWORD=swordfish"]});
    folder.write("packs/channel.json", channel.to_string());
    assert_eq!(pack(&mut ours, "import", "channel.json", "")["skipped"], 1);
}
