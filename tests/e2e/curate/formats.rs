//! Each kind of file, as people save it.

use serde_json::{Value, json};

use super::{assert_no_broken_link, ingest, report, source, tool};
use crate::files::formats::RST;
use crate::support::{Folder, each, files_below, test_data};
use crate::wiki::archives::zip;

fn body(folder: &Folder, page: &str) -> String {
    folder.read(&format!("src/{page}.md")).split_once("\n---\n").unwrap().1.trim().to_owned()
}

#[test]
fn a_csv_keeps_every_cell_however_it_was_saved() {
    let saved = "Price list\r\n\r\nItem;Price;Note\r\nCafé;1,50;\"two\r\nlines; \"\"quoted\"\"\"\r\n;;\r\nTea;2;a|b <b> [x](y.md) c:\\*\r\n";
    let utf16: Vec<u8> =
        [0xfeff].into_iter().chain(saved.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let legacy = encoding_rs::WINDOWS_1252.encode(saved).0.into_owned();
    let folder = source([
        ("a/t.csv", format!("\u{feff}{saved}").into_bytes()),
        ("b/t.CSV", utf16),
        ("c/t.csv", legacy),
        ("d/t.csv", format!("sep=;\r\n{saved}").into_bytes()),
    ]);
    ingest(&folder, &[]);
    let table = "# t\n\nPrice list\n\n| Item | Price | Note |\n| --- | --- | --- |\n| Café | 1,50 | two<br>lines; \"quoted\" |\n| Tea | 2 | a\\|b \\<b> [x\\](y.md) c:\\\\\\* |";
    for page in ["a-t", "b-t", "c-t", "d-t"] {
        assert_eq!(body(&folder, page), table, "{page}");
    }
    assert_no_broken_link(&folder);
}

#[test]
fn data_is_fenced_whole_and_a_bad_file_fails_alone() {
    let folder = source([
        ("a.json", r#"{"big":12345678901234567890123,"code":"```"}"#),
        ("a.md", "\u{feff}Private: true\r\n\r\nSalaries\r\n"),
        ("a.yaml", "# why\nport: 1\n"),
        ("bad.json", "{\n\"a\": }"),
        ("broken.md", "---\nprivate: [\n---\nText"),
        ("cut.docx", "PK\u{3}\u{4}"),
        ("lines.ndjson", "{\"a\":1}\n\n{\"a\":2}\n"),
        ("notes.txt", "---\nnot: front matter\n---\n"),
        ("page.html", "<title>Page</title><main><p>Read <a href=\"notes.txt\">the notes</a>.</p></main>"),
        ("run.sh", "rm -rf x"),
    ]);
    let report = ingest(&folder, &[]);
    assert_eq!(
        (&report["status"], each(&report["failed"], "source")),
        (&json!("partial"), vec!["bad.json", "broken.md", "cut.docx"])
    );
    assert!(report["failed"][0]["reason"].as_str().unwrap().contains("line 2"));
    assert_eq!(each(&report["skipped"], "source"), ["run.sh"]);
    assert_eq!(
        body(&folder, "a-json"),
        "# a\n\n````json\n{\"big\":12345678901234567890123,\"code\":\"```\"}\n````"
    );
    assert!(folder.read("src/a.md").starts_with("---\nprivate: true\n"));
    for (page, part) in [
        ("a-yaml", "# why\nport: 1"),
        ("lines", "{\"a\":1}\n\n{\"a\":2}"),
        ("notes", "not: front matter"),
        ("page", "[the notes](notes.md)"),
    ] {
        assert!(body(&folder, page).contains(part), "{}", body(&folder, page));
    }
}

#[test]
fn open_documents_templates_and_markup_get_pages_with_their_headings() {
    let folder = source([("a.rst", RST), ("b.asciidoc", "= Backups\n\nRun it.\n")]);
    let spaces = ["office", "text", "draw"].map(|name| {
        let long = if name == "draw" { "drawing" } else { name };
        format!(r#"xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{long}:1.0" "#)
    });
    let heading = r#"<text:h text:outline-level="1">Backups</text:h>"#;
    let slide =
        format!("<draw:page><draw:frame><draw:text-box>{heading}</draw:text-box></draw:frame></draw:page>");
    for (name, kind, content) in
        [("c.odt", "text", heading), ("d.ott", "text", heading), ("e.odp", "presentation", &*slide)]
    {
        let body = format!("<office:body><office:{kind}>{content}</office:{kind}></office:body>");
        let content =
            format!("<office:document-content {}>{body}</office:document-content>", spaces.concat());
        let media_type = format!("application/vnd.oasis.opendocument.{kind}");
        zip(&folder, &format!("../src/{name}"), &[("mimetype", &media_type), ("content.xml", &content)]);
    }
    assert_eq!(ingest(&folder, &[])["counts"]["written"], 5);
    assert!(body(&folder, "e").ends_with("<!-- Slide 1 -->\n\nBackups"));
    for page in ["a", "b", "c", "d"] {
        assert!(body(&folder, page).contains("# Backups"), "{}", body(&folder, page));
    }
    assert!(folder.read("src/b.md").contains("title: \"Backups\"\ndescription: \"Run it.\""));
}

#[test]
#[ignore = "needs the test data"]
fn the_office_set_and_the_rfcs_are_found_and_break_no_link() {
    let folder = Folder::unpacked("rust-rfcs.tar.xz");
    folder.rename("", "../rfcs");
    let office = format!("ingestsource={}", test_data("formats/office").display());
    let first = report(&folder, "ingest", &[&office]);
    assert_eq!(each(&first["failed"], "source"), ["MEDRPT-2024-PAT-3847_medical_report_scan.pdf"]);
    let rfcs = report(&folder, "ingest", &["ingestsource=rfcs"]);
    assert!(rfcs["ok"] == true && rfcs["counts"]["written"].as_u64() > Some(600), "{}", rfcs["failed"]);
    assert_no_broken_link(&folder);
    let found = |query: &str| -> Value {
        tool(&folder, &["search", &format!("query={query}"), "limit=4"])["results"].take()
    };
    assert!(each(&found("314b0a30-5b04-470b-b9f7-eed2c2bec74a"), "path").contains(&"office/test-docx.md"));
    assert!(each(&found("non-lexical lifetimes"), "path").iter().any(|path| path.ends_with("2094-nll.md")));
    let before = files_below(&folder.path(""));
    assert_eq!(report(&folder, "ingest", &["ingestsource=rfcs"])["status"], "noop");
    assert_eq!(report(&folder, "ingest", &[&office])["counts"]["written"], 0);
    assert!(files_below(&folder.path("")) == before);
}

#[test]
fn a_document_or_a_page_is_not_skipped_for_the_size_of_its_pictures() {
    let padding = "a".repeat(600 << 10);
    let folder =
        source([("guide.html", format!("<p>Short.</p><script>{padding}</script>")), ("dump.txt", padding)]);
    let limited = ingest(&folder, &["ingestmaxfilekb=512", "ingestdryrun=true"]);
    assert_eq!(each(&limited["skipped"], "source"), ["dump.txt", "guide.html"]);
    assert_eq!(each(&ingest(&folder, &[])["skipped"], "source"), ["dump.txt"]);
    assert!(body(&folder, "guide").ends_with("Short."));
}
