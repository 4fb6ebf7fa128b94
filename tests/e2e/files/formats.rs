//! Text formats that can be converted, and the one decision of what a file is.

use serde_json::json;

use super::start;

pub const NOTEBOOK: &str = r##"{
 "nbformat": 4,
 "metadata": {"language_info": {"name": "python"}},
 "cells": [
  {"cell_type": "markdown", "source": ["# Churn"]},
  {"cell_type": "code", "source": ["plot()"], "outputs": [{"output_type": "display_data", "data": {"image/png": "iVBORw0K"}}]},
  {"cell_type": "code", "metadata": {"tags": ["remove-cell"]}, "source": ["setup()"], "outputs": []}
 ]
}
"##;
pub const NOTEBOOK_AS_MARKDOWN: &str = "# Churn\n\n```python\nplot()\n```\n\n[not read: picture]\n";
pub const RST: &str = "Backups\n=======\n\nRun ``make``.\n";

#[test]
fn a_notebook_reads_as_markdown_and_is_edited_as_json() {
    let (folder, mut client) = start([("a.ipynb", NOTEBOOK), ("merged.ipynb", "<<<<<<< ours\n{}")]);
    let shown = client.call("read-file", json!({"path": "a.ipynb"}));
    assert_eq!((&shown["content"], &shown["converted"]), (&json!(NOTEBOOK_AS_MARKDOWN), &json!(true)));
    let warnings = shown["warnings"].to_string();
    assert!(warnings.contains("cell 3") && warnings.contains("markdown=false"), "{warnings}");
    assert_eq!(client.call("read-file", json!({"path": "a.ipynb", "markdown": false}))["content"], NOTEBOOK);

    for (tool, arguments) in [
        ("write-file", json!({"path": "a.ipynb", "content": NOTEBOOK_AS_MARKDOWN})),
        ("write-file", json!({"path": "a.ipynb", "content": "{}", "append": true})),
        ("edit-file", json!({"path": "a.ipynb", "oldText": "plot()", "newText": "plot(\"a\")"})),
    ] {
        assert!(client.attempt(tool, arguments).unwrap_err().to_string().contains("markdown=false"));
    }
    client.call("edit-file", json!({"path": "a.ipynb", "oldText": "plot()", "newText": "draw()"}));
    assert_eq!(folder.read("a.ipynb"), NOTEBOOK.replace("plot()", "draw()"));

    let broken = client.attempt("read-file", json!({"path": "merged.ipynb"})).unwrap_err();
    assert!(broken.to_string().contains("markdown=false"), "{broken}");
    client.call("edit-file", json!({"path": "merged.ipynb", "oldText": "ours", "newText": "theirs"}));
}
