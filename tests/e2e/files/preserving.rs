//! A write loses nothing but the content that it replaces.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;

use serde_json::json;

use crate::support::attributes::{Attributes, decorate, set_acl};
use crate::support::{Client, Folder, files_below, project, run};

const JOURNAL: &str = "../home/.openaf-mini-a/write-journal/pending";

fn serve(folder: &Folder) -> Client {
    let mut command = folder.command(&["files", "root=wiki", "readwrite=true"]);
    Client::connect(command.env("HOME", folder.path("../home")))
}

/// Edits, replaces and appends to a file that holds `old`, and calls `check` with what it must hold after each.
fn write_in_every_way(client: &mut Client, path: &str, check: impl Fn(&str)) {
    client.call("edit-file", json!({"path": path, "oldText": "old", "newText": "much longer"}));
    check("much longer");
    client.call("write-file", json!({"path": path, "content": "a"}));
    check("a");
    client.call("write-file", json!({"path": path, "content": "b", "append": true}));
    check("ab");
}

#[test]
fn the_acl_extended_attributes_owner_and_hard_links_stay() {
    let folder = Folder::with([("alone", "old"), ("linked", "old")]);
    fs::hard_link(folder.path("linked"), folder.path("twin")).unwrap();
    let mut client = serve(&folder);
    for (path, other_name) in [("alone", "alone"), ("linked", "twin")] {
        let before = decorate(&folder.path(path));
        write_in_every_way(&mut client, path, |expected| {
            assert_eq!(folder.read(other_name), expected);
            assert_eq!(Attributes::of(&folder.path(path)), before);
        });
    }
    assert_eq!(files_below(&folder.path("")).len(), 3);
    assert!(!folder.path(JOURNAL).exists());
}

#[test]
fn a_file_does_not_gain_its_folders_default_acl() {
    let folder = Folder::with([("a", "old")]);
    set_acl(&folder.path(""), "default");
    let before = Attributes::of(&folder.path("a"));
    write_in_every_way(&mut serve(&folder), "a", |_| assert_eq!(Attributes::of(&folder.path("a")), before));
}

/// As root, the server runs as another user, who owns neither file.
#[test]
fn a_file_in_a_closed_folder_and_another_users_file_are_written_in_place() {
    let folder = Folder::with([("closed/a", "old"), ("open/a", "old"), ("../tmp/unused", "")]);
    let set_mode =
        |path, mode| fs::set_permissions(folder.path(path), fs::Permissions::from_mode(mode)).unwrap();
    for (path, mode) in [
        ("../", 0o755),
        ("../tmp", 0o777),
        ("open", 0o777),
        ("closed", 0o555),
        ("open/a", 0o666),
        ("closed/a", 0o666),
    ] {
        set_mode(path, mode);
    }
    // The build's folder may be closed to that user.
    let program = folder.path("../mini-a");
    let built = env!("CARGO_BIN_EXE_mini-a");
    fs::hard_link(built, &program).or_else(|_| fs::copy(built, &program).map(drop)).unwrap();
    let mut command = std::process::Command::new(program);
    command.args(["files", "readwrite=true"]).current_dir(folder.path("")).env_clear();
    command.env("HOME", folder.path("closed")).env("TMPDIR", folder.path("../tmp"));
    if rustix::process::geteuid().is_root() {
        command.uid(4321).gid(4321);
    }
    let mut client = Client::connect(&mut command);
    for path in ["closed/a", "open/a"] {
        let before = Attributes::of(&folder.path(path));
        write_in_every_way(&mut client, path, |expected| {
            assert_eq!(folder.read(path), expected);
            assert_eq!(Attributes::of(&folder.path(path)), before);
        });
    }
    set_mode("closed", 0o755);
}

/// A file that holds `found`, and the journal of a write from `the old content` to `THE NEW` that did not end.
fn crashed_with(found: &str) -> Folder {
    let folder = Folder::with([("a", found)]);
    let path = folder.path("a").canonicalize().unwrap();
    let journal = fs::read_to_string(project().join("tests/samples/write-journal-v1"))
        .unwrap()
        .replace("/work/a", path.to_str().unwrap())
        .replace("1000001", &path.metadata().unwrap().ino().to_string());
    folder.write(JOURNAL, journal);
    folder
}

#[test]
fn the_next_start_makes_a_torn_file_whole() {
    for (found, expected) in [("THE NEW content", "the old content"), ("THE NEW", "THE NEW")] {
        let folder = crashed_with(found);
        assert_eq!(super::read(&mut serve(&folder), "a"), expected);
        assert!(!folder.path(JOURNAL).exists());
    }
}

#[test]
fn a_torn_file_that_was_edited_since_stays_and_its_journal_is_kept() {
    let folder = crashed_with("Mended by hand");
    let mut client = serve(&folder);
    assert_eq!(super::read(&mut client, "a"), "Mended by hand");
    assert!(client.log().contains("Both versions are in"));
    let kept = files_below(&folder.path("../home")).into_values();
    assert_eq!(kept.filter(|bytes| bytes.ends_with(b"the old contentTHE NEW")).count(), 1);
}

#[test]
fn a_newer_journal_is_left_untouched() {
    let folder = Folder::with([("a", "old"), (JOURNAL, "{\"format\": 2}\n")]);
    fs::hard_link(folder.path("a"), folder.path("twin")).unwrap();
    let message = serve(&folder).failure("unavailable", "write-file", json!({"path": "a", "content": "new"}));
    assert!(message.contains("newer version"), "{message}");
    assert_eq!([folder.read("a"), folder.read(JOURNAL)], ["old", "{\"format\": 2}\n"]);
}

#[test]
fn setup_keeps_the_attributes_and_links_of_a_clients_file() {
    let folder = Folder::with([("../home/.cursor/mcp.json", "{}")]);
    let file = folder.path("../home/.cursor/mcp.json");
    fs::hard_link(&file, folder.path("dotfile")).unwrap();
    let before = decorate(&file);
    let ran =
        run(folder.command(&["setup", "cursor", "time", "write=true"]).env("HOME", folder.path("../home")));
    assert!(folder.read("dotfile").contains("mcpServers"), "{}", ran.stderr);
    assert_eq!(Attributes::of(&file), before);
}
