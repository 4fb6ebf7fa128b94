//! Several processes on one wiki.

use std::io::Write;

use serde_json::json;

use super::{errors, move_to, serve};
use crate::support::Folder;

#[test]
fn four_processes_that_append_200_lines_each_lose_none() {
    let folder = Folder::with([("../unused", "")]);
    serve(&folder, &[]).call("edit", json!({"path": "a.md", "content": ""}));
    let lines = |writer| (0..200).map(move |number| format!("line {writer} {number:03}"));
    std::thread::scope(|scope| {
        for writer in 0..4 {
            let mut client = serve(&folder, &[]);
            scope.spawn(move || {
                lines(writer).for_each(|line| {
                    drop(client.call("edit", json!({"path": "a.md", "append": true, "content": line})))
                })
            });
        }
    });
    let page = folder.read("a.md");
    let mut found: Vec<_> = page.lines().filter(|line| line.starts_with("line")).collect();
    found.sort();
    assert_eq!(found, (0..4).flat_map(lines).collect::<Vec<_>>());
    assert_eq!(folder.read("log.md").matches("] write |").count(), 801);
}

#[test]
fn fault_14_a_write_is_seen_by_the_next_call_of_every_process() {
    let folder = Folder::with([("x0.md", "")]);
    let [mut writer, mut mover] = [(); 2].map(|()| serve(&folder, &["wikiindexdir=index"]));
    let (mut reader, mut unwatched) =
        (folder.serve(&["wikiindexdir=index"]), serve(&folder, &["wikiwatch=false"]));
    for round in 0..12 {
        let (page, word) = (format!("p{round}.md"), format!("round{round}"));
        let client = if round % 2 == 0 { &mut writer } else { &mut unwatched };
        client.call("edit", json!({"path": page, "content": format!("{word} [x](x{round}.md)")}));
        for client in [client, &mut reader] {
            assert_eq!(client.find(&word), [page.as_str()]);
        }
        let client = if round % 3 == 0 { &mut unwatched } else { &mut mover };
        let moved = move_to(client, &format!("x{round}.md"), &format!("x{}.md", round + 1));
        assert_eq!(moved["pages_changed"], round + 1);
        assert_eq!(mover.call("reindex", json!({})), json!({"ok": true, "pages": round + 2}));
    }
    assert_eq!(errors(&mut writer), json!([]));
}

#[test]
fn what_a_person_writes_through_an_open_file_during_a_change_is_kept() {
    let links = (0..200).map(|number| (format!("p{number}.md"), "[x](x.md)\n"));
    let folder = Folder::with(links.chain([("x.md".to_owned(), "")]));
    let (mut client, mut kept) = (serve(&folder, &[]), 0);
    for (round, (from, to)) in [("x.md", "y.md"), ("y.md", "x.md")].into_iter().cycle().take(6).enumerate() {
        let (old, pending) = (folder.read("p0.md"), folder.path(super::PENDING));
        let mut open = std::fs::File::options().append(true).open(folder.path("p0.md")).unwrap();
        client.send(
            "tools/call",
            json!({"name": "maintain", "arguments": {"op": "move", "path": from, "to": to}}),
        );
        while folder.read("p0.md") == old {}
        writeln!(open, "line {round}").unwrap();
        // Later pages are still to be replaced, so the write came before the last check.
        let is_in_time = pending.join("new-199").exists();
        assert_eq!(client.receive()["result"]["isError"], false);
        assert!(!is_in_time || folder.read("p0.md").contains(&format!("line {round}")));
        kept += usize::from(is_in_time);
    }
    assert!(kept > 0 && errors(&mut client) == json!([]));
}

#[test]
fn four_processes_bootstrap_one_root_once() {
    let folder = Folder::with([("../unused", "")]);
    std::thread::scope(|scope| {
        (0..4).for_each(|_| drop(scope.spawn(|| serve(&folder, &[]).call("context", json!({})))))
    });
    assert_eq!(folder.read("log.md").matches("] init |").count(), 1);
}
