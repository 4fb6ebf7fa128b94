//! `edit`, on a page's keys.

use serde_json::json;

use super::{edited, refused, start_managed};

const YAML: &str = "---\n# Kept.\ntitle:   'It''s'  # why\ndue: 2025-01-09\nat: 2025-01-09T10:00:00+05:30\ntags:\n  # first\n  - a  # one\n  - \"b\"\n\n\
    note: |\n  text\n  # more\n\"odd key\": \"a # b\"\nlist: [1, 2]\n---\nBody\n";

#[test]
fn fault_28_setting_a_key_leaves_the_bytes_of_the_others() {
    for (keys, old, new) in [
        (json!({"Title": "Don't"}), "'It''s'", "'Don''t'"),
        (json!({"due": "2026-02-01"}), "due: 2025-01-09", "due: 2026-02-01"),
        (json!({"due": null}), "due: 2025-01-09\n", ""),
        (json!({"due": "no"}), "due: 2025-01-09", "due: \"no\""),
        (json!({"due": "a: b\n---\nc"}), "due: 2025-01-09", r#"due: "a: b\n---\nc""#),
        (
            json!({"tags": ["c", "a"]}),
            "  # first\n  - a  # one\n  - \"b\"\n",
            "  - c\n  # first\n  - a  # one\n",
        ),
        (json!({"tags": null}), "tags:\n  # first\n  - a  # one\n  - \"b\"\n", ""),
        (json!({"note": 1.5}), " |\n  text\n  # more", " 1.5"),
        (json!({"odd key": "c"}), "\"a # b\"", "\"c\""),
        (json!({"list": ["a, b", "007", true]}), "[1, 2]", "[\"a, b\", \"007\", true]"),
        (json!({"new": {"a": [1]}, "absent": null}), "2]\n", "2]\nnew: {a: [1]}\n"),
    ] {
        assert_eq!(
            edited(YAML, json!({"frontmatter": keys, "content": ""})),
            YAML.replace(old, new),
            "{keys}"
        );
    }
    assert_eq!(
        edited("\u{feff}Body\r\n", json!({"frontmatter": {"a": "b"}})),
        "\u{feff}---\r\na: b\r\n---\r\nBody\r\n"
    );
}

#[test]
fn nested_keys_and_other_kinds_of_metadata_keep_their_form() {
    let nested = "---\nm: # map\n  a: 1 # one\n  b: 2\n  c: 3\n---\n";
    assert_eq!(
        edited(nested, json!({"frontmatter": {"m": {"a": 1, "b": 4}}})),
        nested.replace("2\n  c: 3", "4")
    );
    let json = "{\n\"title\": \"A\"\n}\n";
    let (folder, mut client) =
        start_managed(&[("a.md", json), ("b.md", "---\ntimestamp: 1700000000\n---\n")]);
    for path in ["a.md", "b.md"] {
        client.call("edit", json!({"path": path, "append": true, "content": "x"}));
    }
    assert_eq!(folder.read("a.md"), format!("{json}x\n"));
    assert!(folder.read("b.md")[15..25].parse::<u64>().unwrap() > 1_700_000_000);
}

#[test]
fn toml_stays_toml() {
    let toml = "+++\n# Kept.\ntitle = 'A'  # why\n# About the date.\ndate = 2025-01-09\n\n[params]\nx = 1\n+++\nBody\n";
    for (keys, old, new) in [
        (json!({"title": "B"}), "'A'", "\"B\""),
        (json!({"date": "2026-02-01", "tags": ["a"]}), "2025-01-09\n", "2026-02-01\ntags = [\"a\"]\n"),
        (json!({"params": {"x": 2}}), "x = 1", "x = 2"),
        (json!({"date": null}), "date = 2025-01-09\n", ""),
    ] {
        assert_eq!(edited(toml, json!({"frontmatter": keys})), toml.replace(old, new), "{keys}");
    }
}

#[test]
fn fault_28_no_page_loses_its_keys_or_gains_a_second_block() {
    let merged =
        edited(YAML, json!({"content": "---\ndue: 2025-01-09\ntitle: 1.10\nmore:\n- x\n---\nNew\n"}));
    assert_eq!(
        merged,
        YAML.replace("   'It''s'", " 1.10").replace("2]\n---\nBody", "2]\nmore:\n- x\n---\nNew")
    );
    assert_eq!(edited(YAML, json!({"content": "New\n", "raw": true})), YAML.replace("Body", "New"));
    assert_eq!(edited(YAML, json!({"content": "---\na: 1\n---\n", "raw": true})), "---\na: 1\n---\n");

    let (page, block) = ("---\na: 1\n---\n# A\n", "---\nb: 2\n---\nx");
    for arguments in [
        json!({"content": block, "append": true}),
        json!({"content": block, "lineInsert": 1}),
        json!({"content": block, "section": "A"}),
        json!({"oldText": "# A", "newText": block}),
        json!({"content": "x", "lineStart": 1, "lineEnd": 3}),
        json!({"oldText": "a: 1", "newText": "a: [1"}),
        json!({"content": "---\na: [1\n---\n"}),
    ] {
        refused(page, "invalid-argument", arguments);
    }
}

#[test]
fn fault_28_broken_or_entangled_front_matter_is_refused_and_can_be_mended() {
    let broken = "---\ntitle: [oops\n---\nBody\n";
    assert!(refused(broken, "invalid-argument", json!({"frontmatter": {"a": 1}})).contains("broken"));
    refused(broken, "invalid-argument", json!({"content": "New"}));
    refused("---\na: &x 1\nb: *x\n---\n", "invalid-argument", json!({"frontmatter": {"a": 2}}));
    assert_eq!(
        edited(broken, json!({"oldText": "[oops", "newText": "Fine"})),
        "---\ntitle: Fine\n---\nBody\n"
    );

    let (folder, mut client) = start_managed(&[("a.md", broken)]);
    let warnings =
        client.call("edit", json!({"path": "a.md", "append": true, "content": "More"}))["warnings"].take();
    assert_eq!((folder.read("a.md"), warnings.as_array().unwrap().len()), (format!("{broken}More\n"), 1));
}

#[test]
fn a_managed_wiki_dates_edits_and_not_moves() {
    let old =
        "---\ncreated: 2020-01-01\nupdated: \"2020-01-02\" # when\ntimestamp: 2020-01-02\n---\n[b](b.md)\n";
    let (folder, mut client) = start_managed(&[("a.md", old), ("b.md", old)]);
    super::move_to(&mut client, "b.md", "c.md");
    assert_eq!(
        [folder.read("a.md"), folder.read("c.md")],
        [old.replace("b.md", "c.md"), old.replace("b.md", "c.md")]
    );

    client.call("edit", json!({"path": "a.md", "oldText": "[b](c.md)", "newText": "x"}));
    let page = folder.read("a.md");
    let now = page.split('"').nth(1).unwrap();
    assert!(
        now.len() == 24 && now > "2026" && page == old.replace("2020-01-02", now).replace("[b](b.md)", "x"),
        "{page}"
    );

    client.call("edit", json!({"path": "a.md", "frontmatter": {"updated": "2021-01-01"}}));
    assert!(folder.read("a.md").contains("updated: \"2021-01-01\""));
    client.call("edit", json!({"path": "a.md", "content": "---\na: 1\n---\n", "raw": true}));
    assert!(folder.read("a.md").starts_with("---\na: 1\ncreated: 2020-01-01\nupdated: 2"));

    client.call("edit", json!({"path": "guides/first_steps.md", "content": "Text\n"}));
    let keys: Vec<_> = folder
        .read("guides/first_steps.md")
        .lines()
        .map(|line| line.split(": 2").next().unwrap().to_owned())
        .collect();
    assert_eq!(
        keys,
        ["---", "title: guides first steps", "type: concept", "created", "updated", "---", "Text"]
    );
}
