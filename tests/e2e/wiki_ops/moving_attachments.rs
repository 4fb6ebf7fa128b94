//! Moving a file that is no page, alone or with its page.

use serde_json::json;

use super::{content, errors, move_to, start};

#[test]
fn one_attachment_moves_and_its_links_follow() {
    let (folder, mut client) = start([
        (".obsidian/app.json", &b"{}"[..]),
        ("img/a b.png", b"\x89PNG\xff"),
        ("n/p.md", b"---\ncover: \"[[a b.png]]\"\n---\n![[a b.png|90]] ![](../img/a%20b.png) ![](a%20b.png) <img src=\"/img/a%20b.png\">\n"),
        ("P.canvas", br#"{"nodes":[{"file":"img/a b.png"}]}"#),
        ("G.base", b"formulas:\n  c: image(\"a b.png\")\n"),
    ]);
    let before = content(&folder);
    let moved = move_to(&mut client, "img/a b.png", "media/kiln");
    assert_eq!((&moved["to"], &moved["pages_moved"]), (&json!("media/kiln.png"), &json!(0)));
    assert_eq!(
        folder.read("n/p.md"),
        "---\ncover: \"[[kiln.png]]\"\n---\n![[kiln.png|90]] ![](../media/kiln.png) ![](kiln.png) <img src=\"/media/kiln.png\">\n"
    );
    assert_eq!(folder.read("P.canvas"), r#"{"nodes":[{"file":"media/kiln.png"}]}"#);
    assert_eq!(folder.read("G.base"), "formulas:\n  c: image(\"kiln.png\")\n");
    assert_eq!(content(&folder)["media/kiln.png"], before["img/a b.png"]);
    assert_eq!(errors(&mut client), json!([]));
    client.call("maintain", json!({"op": "undo"}));
    assert_eq!(content(&folder), before);
}

#[test]
fn a_base_is_renamed_and_a_moved_file_captures_no_link() {
    let (folder, mut client) = start([
        ("b/Books.base", "filters: file.hasLink(\"./p\")"),
        ("b/p.md", "![[Books.base#Top]] ![[logo.png]]"),
        ("far/away/logo.png", "old"),
        ("new.png", "new"),
    ]);
    move_to(&mut client, "b/Books.base", "Shelf.base");
    move_to(&mut client, "new.png", "logo.png");
    assert_eq!(folder.read("b/p.md"), "![[Shelf.base#Top]] ![[far/away/logo.png]]");
    assert_eq!(folder.read("Shelf.base"), "filters: file.hasLink(\"./b/p\")");
}

#[test]
fn a_move_of_an_attachment_that_would_do_harm_is_refused() {
    let (folder, mut client) = start([
        ("p.md", "![[a.png]]"),
        ("a.png", "a"),
        ("b.png", "b"),
        (".gitignore", "secret.*"),
        ("secret.png", ""),
    ]);
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("b.png", folder.path("link.png")).unwrap();
        client.failure("forbidden", "maintain", json!({"op": "move", "path": "link.png", "to": "d/"}));
    }
    let before = content(&folder);
    for (code, mut arguments) in [
        ("conflict", json!({"path": "a.png", "to": "b.png", "overwrite": true})),
        ("invalid-argument", json!({"path": "a.png", "to": "a.md"})),
        ("invalid-argument", json!({"path": "a.png", "to": "c|d.png"})),
        ("invalid-argument", json!({"path": "a.png", "to": "c#d.png"})),
        ("invalid-argument", json!({"path": "a.png", "to": "c.png", "leaveRedirect": true})),
        ("invalid-argument", json!({"path": "a.png", "to": "c.png", "withAttachments": true})),
        ("forbidden", json!({"path": "a.png", "to": ".obsidian/a.png"})),
        ("forbidden", json!({"path": "a.png", "to": "secret.x.png"})),
        ("forbidden", json!({"path": "secret.png", "to": "open.png"})),
    ] {
        arguments["op"] = "move".into();
        client.failure(code, "maintain", arguments);
    }
    assert_eq!(content(&folder), before);
}

#[test]
fn a_page_takes_along_the_attachments_that_only_it_uses() {
    let page = "![](img/own.png) ![[central.jpg]] [t](ticket.pdf) ![](shared.png) ![](board.png) ![](cover.png) [c](run.py) ![[B.canvas]]";
    let others = [
        "n/img/own.png",
        "Files/central.jpg",
        "n/ticket.pdf",
        "n/shared.png",
        "n/board.png",
        "n/cover.png",
        "n/run.py",
    ];
    let (folder, mut client) = start(others.map(|path| (path, "x")).into_iter().chain([
        ("n/p.md", page),
        ("n/q.md", "---\ncover: cover.png\n---\n![[shared.png]]"),
        ("B.canvas", r#"{"nodes":[{"file":"n/board.png"}]}"#),
    ]));
    let before = content(&folder);
    let arguments = json!({"op": "move", "path": "n/p.md", "to": "done/", "withAttachments": true});
    let moved = client.call("maintain", arguments.clone());
    assert_eq!(
        moved["attachments_moved"],
        json!(["done/central.jpg", "done/img/own.png", "done/ticket.pdf"])
    );
    assert!(
        moved["warnings"][0].as_str().unwrap().ends_with("`n/board.png`, `n/cover.png`, `n/shared.png`.")
    );
    assert_eq!(
        folder.read("done/p.md"),
        "![](img/own.png) ![[central.jpg]] [t](ticket.pdf) ![](../n/shared.png) ![](../n/board.png) ![](../n/cover.png) [c](../n/run.py) ![[B.canvas]]"
    );
    assert_eq!(errors(&mut client), json!([]));
    client.call("maintain", json!({"op": "undo"}));
    assert_eq!(content(&folder), before);

    folder.write("done/ticket.pdf", "another");
    assert!(client.failure("conflict", "maintain", arguments).contains("done/ticket.pdf"));
}
