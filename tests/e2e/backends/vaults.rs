//! An Obsidian vault in a bucket.

use serde_json::json;

use super::homes::{Bucket, Home, pages};
use super::serve;

#[test]
#[ignore = "needs MinIO"]
fn a_move_in_a_bucket_repairs_canvases_bases_and_settings_and_is_undone() {
    let bucket = Bucket::new();
    let before = pages([
        ("old/Kiln.md", "![](kiln.png)\n"),
        ("old/kiln.png", "PNG"),
        ("old/Plan.canvas", r#"{"nodes":[{"file":"old/Kiln.md"}]}"#),
        ("All.base", "filters: file.inFolder(\"old\")\n"),
        (".obsidian/templates.json", r#"{"folder":"old"}"#),
        (".obsidian/plugins/p/data.json", r#"{"folder":"old"}"#),
    ]);
    bucket.put(&before);
    let mut client = serve("wiki-ops", &bucket.options(), &[]);
    let moved = client.call("maintain", json!({"op": "move", "path": "old", "to": "new"}));
    assert_eq!(moved["unrepaired"], json!([{"file": ".obsidian/plugins/p/data.json", "line": 1}]));
    for (path, text) in &before[..5] {
        let [path, text] = [path.replacen("old/", "new/", 1), text.replace("\"old", "\"new")];
        assert_eq!(bucket.text(&path), Some(text));
    }
    client.call("maintain", json!({"op": "move", "path": "new/kiln.png", "to": "img/"}));
    assert_eq!(bucket.text("new/Kiln.md").unwrap(), "![](../img/kiln.png)\n");
    assert_eq!(bucket.text("img/kiln.png").unwrap(), "PNG");
    for _ in 0..2 {
        client.call("maintain", json!({"op": "undo"}));
    }
    for (path, text) in before {
        assert_eq!(bucket.text(&path), Some(text));
    }
}
