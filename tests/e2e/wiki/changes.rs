use std::fs;

use serde_json::json;

use super::NOTHING;
use crate::support::{Client, Folder, Random, each, eventually};

#[test]
fn fault_24_other_programs_changes_show_in_every_tool() {
    for options in [&[][..], &["wikiwatch=false"], &["wikiindexdir=index"]] {
        let folder = Folder::with([("a.md", "alpha")]);
        let mut client = folder.serve(options);
        assert_eq!(client.find("alpha"), ["a.md"]);

        folder.write("new/deep/b.md", "bravo [[a]]");
        eventually("a new page is found", || client.find("bravo") == ["new/deep/b.md"]);
        assert_eq!(client.call("backlinks", json!({"path": "a.md"}))["count"], 1);

        // The same size and modification time, as `cp -p` can leave them.
        let modified = folder.path("a.md").metadata().unwrap().modified().unwrap();
        folder.write("a.md", "delta");
        fs::File::options().write(true).open(folder.path("a.md")).unwrap().set_modified(modified).unwrap();
        eventually("an edit is found", || client.find("delta") == ["a.md"]);
        assert_eq!(client.find("alpha"), NOTHING);

        folder.write(".a.md.swp", "echo");
        folder.rename(".a.md.swp", "a.md");
        eventually("a save by rename is found", || client.find("echo") == ["a.md"]);

        folder.rename("new", "moved");
        eventually("a moved folder is found", || client.find("bravo") == ["moved/deep/b.md"]);
        folder.write("moved/deep/b.md", "foxtrot");
        eventually("a moved folder is still watched", || client.find("foxtrot") == ["moved/deep/b.md"]);
        assert_eq!(client.call("backlinks", json!({"path": "a.md"}))["count"], 0);

        fs::remove_dir_all(folder.path("moved")).unwrap();
        fs::remove_file(folder.path("a.md")).unwrap();
        client.failure("not-found", "read", json!({"path": "a.md"}));
        eventually("the last page goes", || client.call("list", json!({}))["count"] == 0);
        assert_eq!(client.find("echo foxtrot"), NOTHING);
    }
}

#[test]
fn a_root_that_is_replaced_is_followed() {
    let folder = Folder::with([("a.md", "alpha")]);
    let mut client = folder.serve(&[]);
    assert_eq!(client.find("alpha"), ["a.md"]);
    fs::remove_dir_all(folder.path("")).unwrap();
    eventually("its loss is an error", || client.attempt("search", json!({"query": "alpha"})).is_err());
    folder.write("b.md", "bravo");
    eventually("the new root is served", || {
        client.attempt("list", json!({})).is_ok_and(|list| list["pages"] == json!(["b.md"]))
    });
    folder.write("c.md", "charlie");
    eventually("and watched", || client.find("charlie") == ["c.md"]);
}

#[test]
fn after_any_changes_the_answers_are_those_of_a_fresh_start() {
    let words = ["alpha", "bravo", "charlie", "delta", "echo"];
    let mut seeded = Random(24);
    let mut random = |bound| seeded.below(bound);
    let folder = Folder::with([("start.md", "alpha")]);
    let mut client = folder.serve(&["wikiindexdir=index"]);
    for _ in 0..150 {
        let (path, other) = (format!("d{}/p{}.md", random(3), random(12)), format!("d{}", random(4)));
        // A move or a removal may find nothing to act on.
        let _ = match random(8) {
            0 => fs::remove_file(folder.path(&path)),
            1 => fs::rename(folder.path(&path[..2]), folder.path(&other)),
            _ => {
                let text: Vec<_> = (0..=random(20)).map(|_| words[random(words.len())]).collect();
                folder.write(&path, text.join(" "));
                Ok(())
            }
        };
        client.find("alpha");
    }
    let query = json!({"query": words.join(" ")});
    let expected = folder.serve(&[]).call("search", query.clone());
    assert!(each(&expected["results"], "path").len() > 10);
    eventually("the running server agrees", || client.call("search", query.clone()) == expected);
    eventually("segments are merged", || crate::support::files_below(&folder.path("../index")).len() <= 9);
    assert_eq!(folder.serve(&["wikiindexdir=index"]).call("search", query), expected);
}

#[test]
#[ignore = "needs user namespaces"]
fn changes_are_found_when_the_watches_run_out() {
    for (limit, count) in [("watches", 2), ("instances", 0)] {
        let folder = Folder::with([("one/a.md", "alpha")]);
        // The limit holds in the new namespace only.
        let limited = format!(r#"echo {count} >/proc/sys/user/max_inotify_{limit} && exec "$@""#);
        let mut command = std::process::Command::new("unshare");
        command.args(["-r", "sh", "-c", &limited, "sh", env!("CARGO_BIN_EXE_mini-a"), "wiki"]);
        let mut client = Client::connect(command.current_dir(folder.path(""))).checking("wiki");
        assert_eq!(client.find("alpha"), ["one/a.md"]);
        folder.write("two/three/b.md", "bravo");
        eventually("a new page is found", || client.find("bravo") == ["two/three/b.md"]);
        folder.write("two/three/b.md", "charlie");
        eventually("its edit is found", || client.find("charlie") == ["two/three/b.md"]);
        assert!(client.log().contains("WARN"), "{}", client.log());
    }
}

#[test]
#[cfg(target_os = "linux")]
fn running_out_of_file_handles_drops_no_page_and_shows_no_ignored_one() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
    let folder = Folder::with([("a.md", "alpha"), ("sub/b.md", "bravo"), ("sub/.gitignore", "secret.md")]);
    let mut client = folder.serve(&[]);
    assert_eq!(client.find("alpha"), ["a.md"]);
    let server = Pid::from_child(&client.child);
    let usual = getrlimit(Resource::Nofile);
    prlimit(Some(server), Resource::Nofile, Rlimit { current: Some(0), ..usual }).unwrap();

    folder.write("a.md", "delta");
    folder.write("sub/secret.md", "delta");
    folder.write("sub/new/c.md", "delta");
    eventually("the outage is told", || {
        client.call("search", json!({"query": "alpha"})).to_string().contains("as it was last seen")
    });
    assert_eq!([client.find("alpha"), client.find("bravo")], [["a.md"], ["sub/b.md"]]);

    prlimit(Some(server), Resource::Nofile, usual).unwrap();
    eventually("the changes are found", || client.find("delta").len() == 2);
    assert!(!client.find("delta").contains(&"sub/secret.md".to_owned()));
}
