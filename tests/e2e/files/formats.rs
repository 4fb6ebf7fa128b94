//! Text formats that can be converted, and the one decision of what a file is.

use std::io::{Cursor, Read, Write};

use serde_json::json;

use super::{read, start};
use crate::support::project;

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

#[test]
fn markup_is_exact_unless_markdown_is_asked_for() {
    let (_folder, mut client) = start([("a.RST", RST), ("a.adoc", "= Backups\n\nRun `make`.\n")]);
    assert_eq!(read(&mut client, "a.RST"), RST);
    for path in ["a.RST", "a.adoc"] {
        let shown = client.call("read-file", json!({"path": path, "markdown": true}));
        assert_eq!(shown["content"], "# Backups\n\nRun `make`.\n", "{path}");
    }
}

/// The package with each part in UTF-16, which the standard allows.
fn in_utf16(package: Vec<u8>, mark: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    let mut old = zip::ZipArchive::new(Cursor::new(package)).unwrap();
    let mut new = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for at in 0..old.len() {
        let mut part = old.by_index(at).unwrap();
        let mut xml = format!(r#"{mark}<?xml version="1.0" encoding="UTF-16"?>"#);
        part.read_to_string(&mut xml).unwrap();
        new.start_file(part.name().unwrap(), zip::write::SimpleFileOptions::default()).unwrap();
        new.write_all(&xml.encode_utf16().flat_map(bytes_of).collect::<Vec<_>>()).unwrap();
    }
    new.finish().unwrap().into_inner()
}

#[test]
fn templates_shows_and_parts_in_utf16_read_as_the_usual_files_do() {
    let (folder, mut client) = start([("../unused", "")]);
    let sample =
        |name| std::fs::read(project().join("tests/samples/ingested-v1-documents/src").join(name)).unwrap();
    let cells = r#"<row r="1"><c r="A1" t="inlineStr"><is><t>Café</t></is></c><c r="B1"><v>7</v></c></row>"#;
    let relation = |kind: &str, target: &str| {
        format!(
            r#"<Relationships><Relationship Id="r0" Type="{RELATIONS}/{kind}" Target="{target}"/></Relationships>"#
        )
    };
    const RELATIONS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let workbook = format!(
        r#"<workbook xmlns:r="{RELATIONS}"><sheets><sheet name="S" sheetId="1" r:id="r0"/></sheets></workbook>"#
    );
    let parts = [
        ("_rels/.rels", &*relation("officeDocument", "xl/workbook.xml")),
        ("xl/workbook.xml", &*workbook),
        ("xl/_rels/workbook.xml.rels", &*relation("worksheet", "worksheets/s.xml")),
        ("xl/worksheets/s.xml", &*format!("<worksheet><sheetData>{cells}</sheetData></worksheet>")),
    ];
    crate::wiki::archives::zip(&folder, "a.xlsx", &parts);
    let book = std::fs::read(folder.path("a.xlsx")).unwrap();
    for (name, package, words) in [
        ("a.dotx", sample("memo.docx"), "with water"),
        ("a.ppsx", sample("deck.pptx"), "10 euros"),
        ("a.xltx", book, "Café"),
    ] {
        folder.write(name, &package);
        let usual = read(&mut client, name);
        assert!(usual.contains(words), "{usual}");
        for other in [
            in_utf16(package.clone(), "\u{feff}", u16::to_le_bytes),
            in_utf16(package.clone(), "", u16::to_be_bytes),
        ] {
            folder.write(name, other);
            assert_eq!(read(&mut client, name), usual, "{name}");
        }
    }
}

#[test]
fn an_empty_file_and_a_pointer_of_git_lfs_are_named_as_such() {
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n";
    let (_folder, mut client) =
        start([("a.pdf", pointer), ("a.ipynb", pointer), ("b.ipynb", ""), ("b.docx", "")]);
    for (path, cause) in
        [("a.pdf", "Git LFS"), ("a.ipynb", "Git LFS"), ("b.ipynb", "is empty"), ("b.docx", "is empty")]
    {
        let message = client.failure("unreadable", "read-file", json!({"path": path}));
        assert!(message.contains(cause), "{message}");
    }
}
