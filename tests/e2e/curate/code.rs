//! Source code and notebooks.

use serde_json::json;

use super::{assert_no_broken_link, ingest, pages, report, source, tool};
use crate::files::formats::NOTEBOOK;
use crate::support::{Folder, each, files_below};

fn repository() -> Folder {
    source([
        ("api.txt", "How to call it."),
        ("api.py", "\u{feff}# Calls\r\ndef descale():\r\n    return '```'\r\n"),
        ("guide.md", "See [the package](pkg/__init__.py).\n"),
        ("pkg/__init__.py", "VERSION = 1\n"),
        ("pkg/index.js", "export {};\n"),
        ("pkg/all.min.js", "x=1"),
        ("Makefile", "all:\n\ttrue\n"),
    ])
}

#[test]
fn code_is_taken_on_request_under_names_of_its_own() {
    let folder = repository();
    let plain = ingest(&folder, &[]);
    assert_eq!(plain["written"], json!(["src/api.md", "src/guide.md"]));
    assert!(each(&plain["skipped"], "reason").iter().all(|reason| reason.contains("ingestcode=true")));

    let folder = repository();
    let whole = ingest(&folder, &["ingestcode=true", "ingestlayout=source"]);
    let names = ["makefile", "api-py", "api", "guide", "pkg/__init__-py", "pkg/index-js"];
    assert_eq!(whole["written"], json!(names.map(|name| format!("src/{name}.md"))));
    assert!(
        folder
            .read("src/api-py.md")
            .ends_with("# api.py\n\n````python\n# Calls\ndef descale():\n    return '```'\n````\n")
    );
    assert!(folder.read("src/pkg/__init__-py.md").contains("title: \"pkg/__init__.py\""));
    assert!(folder.read("src/guide.md").contains("(pkg/__init__-py.md)"));
    assert_no_broken_link(&folder);
    assert_eq!(each(&tool(&folder, &["search", "query=descale"])["results"], "path"), ["src/api-py.md"]);
}

#[test]
fn to_name_a_file_or_its_kind_is_a_request_and_to_name_its_folder_is_not() {
    let written = |options: &[&str]| report(&repository(), "ingest", options)["written"].take();
    assert_eq!(written(&["ingestsource=src/api.py"]), json!(["src/api-py.md"]));
    assert_eq!(
        written(&["ingestsource=src", "ingestinclude=*.py"]),
        json!(["src/api-py.md", "src/pkg-__init__-py.md"])
    );
    assert_eq!(written(&["ingestsource=src", "ingestinclude=pkg/,makefile"]), json!(["src/makefile.md"]));
}

#[test]
fn no_credential_reaches_the_wiki() {
    let planted = "Zq81xT4mWv7Lp2Rk9Yb3";
    let notebook = json!({"nbformat": 4, "cells": [{"cell_type": "code", "source": format!("api_key = \"{planted}\"")}]});
    let folder = source([
        (".env", format!("A={planted}")),
        ("prod.env", format!("A={planted}")),
        ("id_rsa", planted.to_owned()),
        ("prod.tfvars", format!("a = \"{planted}\"")),
        ("credentials.json", format!(r#"{{"a": "{planted}"}}"#)),
        ("conf/Secrets.toml", format!("a = \"{planted}\"")),
        (".docker/config.json", format!(r#"{{"a": "{planted}"}}"#)),
        ("deploy.sh", format!("export DB_PASSWORD={planted}\nmake\n")),
        ("secrets.py", format!("TOKEN = '{planted}'\ntoken = load()\n")),
        ("study.ipynb", notebook.to_string()),
        ("values.yaml", format!("apiKey: {planted}\n")),
    ]);
    let done = ingest(&folder, &["ingestcode=true"]);
    assert_eq!(each(&done["warnings"], "source"), ["deploy.sh", "secrets.py", "study.ipynb", "values.yaml"]);
    assert_eq!(done["counts"]["written"], 4);
    assert!(pages(&folder)["src/secrets-py.md"].contains("TOKEN = '<redacted>'\ntoken = load()"));
    for named in ["ingestsource=src/.env", "ingestsource=src/.docker", "ingestsource=src/credentials.json"] {
        assert_eq!(report(&folder, "ingest", &[named, "ingestcode=true"])["counts"]["skipped"], 1, "{named}");
    }
    for (path, bytes) in files_below(&folder.path("")) {
        assert!(!String::from_utf8_lossy(&bytes).contains(planted), "{}", path.display());
    }
}

#[test]
fn a_notebook_s_page_has_its_title_its_marks_and_its_warnings() {
    let folder = source([("study.ipynb", NOTEBOOK)]);
    let warnings = ingest(&folder, &[])["warnings"].to_string();
    assert!(warnings.contains("picture") && warnings.contains("cell 3"), "{warnings}");
    let page = folder.read("src/study.md");
    assert!(
        page.contains("title: \"Churn\"") && page.ends_with("plot()\n```\n\n[not read: picture]\n"),
        "{page}"
    );
}
