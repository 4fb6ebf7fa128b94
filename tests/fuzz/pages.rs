//! Pages, queries and edits.

use std::sync::LazyLock;

use common::{Call, Code, Result};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wiki::page::{Anchors, Page};
use wiki::{Editor, Wiki};

fn typed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn may_be_refused<T>(outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|error| assert_ne!(error.code, Code::INTERNAL, "{error}")).ok()
}

pub fn every_span_is_in_the_text(bytes: &[u8]) {
    let page = Page::parse("a/page.md", bytes);
    assert!(page.text.is_char_boundary(page.body_start));
    for reference in &page.references {
        assert!(page.text.get(reference.span.clone()).is_some(), "{reference:?}");
        reference.link.decoded_place();
        reference.link.anchor();
    }
    let passages = page.passages(40);
    for passage in &passages {
        assert_eq!(&page.text[passage.span.clone()], page.lines(passage.line_start, passage.line_end));
    }
    assert!(passages.is_sorted_by(|one, next| one.line_end < next.line_start));
    page.headings.iter().for_each(|heading| drop(page.part(&heading.id)));
    Anchors::of(&page);
    page.description();
    page.front_matter.updated();
    page.front_matter.aliases();
}

pub fn no_query_fails(query: &str) {
    static MANUAL: LazyLock<Wiki> = LazyLock::new(|| {
        Wiki::start(typed(json!({"wikiroot": format!("{}/docs", crate::PROJECT)})), false).unwrap()
    });
    let found = may_be_refused(MANUAL.search(typed(json!({"query": query, "limit": 3})), &Call::default()));
    assert!(found.is_none_or(|found| found.results.len() <= 3));
}

/// The bytes are a page, and their last line is a value for its front matter.
pub fn any_page_is_served_and_edited(bytes: &[u8]) {
    let (root, call) = (tempfile::tempdir().unwrap(), &Call::default());
    std::fs::write(root.path().join("a.md"), bytes).unwrap();
    std::fs::write(root.path().join("b.md"), "# B\n\n[A](a.md)\n").unwrap();
    let editor = Editor::start(typed(json!({"wikiroot": root.path()})), false, false).unwrap();
    let page = Page::parse("a.md", bytes);
    let last = page.text.lines().last().unwrap_or_default();
    may_be_refused(editor.wiki(call).search(typed(json!({"query": last})), call));
    may_be_refused(editor.lint(typed(json!({})), call));
    for operation in [
        json!({"op": "move", "path": "a.md", "to": "c/d e.md", "dryRun": true}),
        json!({"op": "move", "path": "b.md", "to": "c/d e.md", "dryRun": true}),
        json!({"op": "repair", "dryRun": true}),
    ] {
        may_be_refused(editor.maintain(typed(operation), call));
    }
    let section = page.headings.first().map(|heading| &heading.id);
    for edit in [
        json!({"path": "a.md", "dryRun": true, "frontmatter": {"title": last, "tags": [last], "a": null}}),
        json!({"path": "a.md", "dryRun": true, "section": section, "append": true, "content": last}),
        json!({"path": "a.md", "dryRun": true, "content": page.text}),
    ] {
        may_be_refused(editor.edit(typed(edit), call));
    }
}
