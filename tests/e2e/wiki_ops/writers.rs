//! Several processes on one wiki.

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
fn four_processes_bootstrap_one_root_once() {
    let folder = Folder::with([("../unused", "")]);
    std::thread::scope(|scope| {
        (0..4).for_each(|_| drop(scope.spawn(|| serve(&folder, &[]).call("context", json!({})))))
    });
    assert_eq!(folder.read("log.md").matches("] init |").count(), 1);
}
