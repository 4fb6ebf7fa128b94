//! The variables and helpers of `wikisourceurl`.

use serde_json::json;

use crate::support::{Folder, run};
use crate::web::site::{Reply, Site};

const PAGE: &str = "a b/Q&A.md";

#[test]
fn helpers_encode_and_blocks_choose() {
    let folder = Folder::with([(PAGE, "# Guide\n\nText.\n")]);
    for (template, url) in [
        ("u/{{$encodePath pathNoExt}}", "u/a%20b/Q%26A"),
        ("u?p={{{ $encodeURIComponent path }}}", "u?p=a%20b%2FQ%26A.md"),
        ("u/{{$encodeURI title}}", "u/Guide"),
        ("{{backend}}/{{root}}/{{bucket}}{{prefix}}{{url}}", "fs/wiki/"),
        ("{{#if mount}}m{{else}}main{{/if}}{{#unless anchor}}!{{/unless}}", "main!"),
        (r#"{{#if ($startsWith path "a b/")}}in{{#$eq title 'Other'}}?{{/$eq}}{{/if}}"#, "in"),
    ] {
        let mut client = folder.serve(&[&format!("wikisourceurl={template}")]);
        assert_eq!(client.call("read", json!({"path": PAGE}))["sourceUrl"], url, "{template}");
    }
    for (template, why) in [
        ("u/{{$date path}}", "cannot use `$date path`"),
        ("u/{{#if anchor}}x", "lacks a `{{/if}}`"),
        ("u/{{path}}{{/if}}", "outside any block"),
        (&"{{#if path}}".repeat(20), "nests more than"),
    ] {
        let refused =
            run(&mut folder.command(&["wiki", "wikiroot=wiki", &format!("wikisourceurl={template}")]));
        assert!(refused.code == 2 && refused.stderr.contains(why), "{}", refused.stderr);
    }
}

#[test]
fn a_result_cites_the_section_that_it_shows() {
    let text =
        "---\ntitle: T\n---\n# Guide\n\n## Set up\n\nFirst.\n\n## Set up\n\nThe plover.\n\n## End\n\nLast.\n";
    let folder = Folder::with([("a.md", text)]);
    let template = "wikisourceurl=u/{{pathNoExt}}{{#if anchor}}?s={{section}}#{{anchor}}{{/if}}";
    let mut client = folder.serve(&[template, "wikiretrievalconfig=(passageChars: 64)"]);
    let url = "u/a?s=Set%20up#set-up-1";
    assert_eq!(client.call("search", json!({"query": "plover"}))["results"][0]["sourceUrl"], url);
    assert_eq!(client.call("retrieve", json!({"query": "plover"}))["passages"][0]["url"], url);
    assert_eq!(client.call("read", json!({"path": "a.md#set-up-1"}))["sourceUrl"], url);
    assert_eq!(client.call("open", json!({"path": "a.md"}))["sourceUrl"], "u/a");
}

#[test]
fn wiki_safe_cites_no_local_path_and_no_credential() {
    let folder = Folder::with([("a.md", "plover")]);
    let safe = |words: &[&str]| run(&mut folder.command(&[&["wiki-safe"], words].concat()));
    let off = "wikirestrictprofile=off";
    for template in
        ["wikisourceurl={{root}}", "wikimounts=(name: m, root: wiki, sourceurl: '{{#if root}}x{{/if}}')"]
    {
        let refused = safe(&["wikiroot=wiki", off, template, "--", "search", "query=plover"]);
        assert!(refused.code == 2 && refused.stderr.contains("cannot use `root`"), "{}", refused.stderr);
        let found = safe(&["wikiroot=wiki", template, "--", "search", "query=plover"]);
        assert!(found.code == 0 && !found.stdout.contains("sourceUrl"), "{}", found.stdout);
    }
    let publishing =
        ["wiki-ops", "wikiroot=wiki", "wikiretrievalconfig=(bundlePath: b.zip)", "--", "reindex"];
    assert_eq!(run(&mut folder.command(&publishing)).code, 0);
    let bundle = Reply::of("application/zip", std::fs::read(folder.path("../b.zip")).unwrap());
    let site =
        Site::of([("/w/a.md", Reply::of("text/markdown", "plover")), ("/w/mini-a-wiki-index.zip", bundle)]);
    let url = format!("wikiurl={}", site.url("/w/?sig=planted"));
    let mut words = vec!["wikibackend=http", &url, off, "wikisourceurl={{url}}{{path}}"];
    words.extend(["--", "read", "path=a.md"]);
    let read = safe(&words);
    assert!(
        read.stdout.contains(&site.url("/w/a.md")) && !read.stdout.contains("planted"),
        "{}",
        read.stdout
    );
}
