//! Pages that point elsewhere: to their new place, their Markdown or their comments. Every address here is a site
//! of the test's own.

use serde_json::json;

use super::{Reply, Site, content, serve};
use crate::support::{Client, mini_a};

fn stub(target: &str) -> Reply {
    Reply::html(format!("<meta http-equiv=refresh content='0; url={target}'>Redirecting..."))
}

fn with_markdown(address: &str) -> Reply {
    Reply::html(format!("<link rel=alternate type=text/markdown href={address}><p>From HTML."))
}

#[test]
fn a_page_that_only_redirects_is_one_more_hop() {
    let hops = (1..=11).map(|left| {
        let next = format!("/{}", left - 1);
        (format!("/{left}"), if left % 2 == 0 { Reply::redirect(302, &next) } else { stub(&next) })
    });
    let site = Site::of(hops.chain([("/0".to_owned(), Reply::html("<p>Arrived."))]));
    let mut client = serve(&[]);
    let page = client.call("get-url", json!({"url": site.url("/10")}));
    assert_eq!((&page["url"], &page["content"]), (&json!(site.url("/0")), &json!("Arrived.\n")));
    client.failure("http-error", "get-url", json!({"url": site.url("/11")}));
    assert_eq!(content(&mut client, &site.url("/1"), "full"), "Arrived.\n");
    assert!(content(&mut client, &site.url("/1"), "html").contains("http-equiv"));
    assert!(
        client.call("http-request", json!({"url": site.url("/1")}))["body"]
            .to_string()
            .contains("http-equiv")
    );
}

#[test]
fn the_guards_hold_for_wherever_a_page_points() {
    let inner = Site::of([("/", Reply::of("text/markdown", "secret"))]);
    let outer = Site::of([
        ("/robots.txt", Reply::of("text/plain", "User-agent: *\nDisallow: /closed")),
        ("/closed", Reply::of("text/markdown", "secret")),
        ("/to-inner", stub(&inner.url("/"))),
        ("/to-closed", stub("/closed")),
        ("/inner-markdown", with_markdown(&inner.url("/"))),
        ("/markdown-closed", with_markdown("/closed")),
    ]);
    let mut client =
        Client::connect(&mut mini_a(&["web", &format!("privatehosts=127.0.0.1:{}", outer.port)]));
    for path in ["/to-inner", "/to-closed"] {
        client.failure("forbidden", "get-url", json!({"url": outer.url(path)}));
    }
    for path in ["/inner-markdown", "/markdown-closed"] {
        assert_eq!(content(&mut client, &outer.url(path), "basic"), "From HTML.\n");
    }
    assert!(
        inner.is_untouched() && !outer.requests().iter().any(|request| request.starts_with("GET /closed "))
    );
}

#[test]
fn a_sites_own_markdown_is_preferred_by_the_basic_style_alone() {
    fn answer(request: &str, to_markdown: Reply) -> Reply {
        if request.contains("accept: text/markdown") { to_markdown } else { Reply::html("<p>From HTML.") }
    }
    let long = "From HTML. ".repeat(50);
    let site = Site::of([
        ("/negotiated", Reply::By(|request| answer(request, Reply::of("text/markdown", "# Own")))),
        ("/refusing", Reply::By(|request| answer(request, Reply::status(406)))),
        ("/linked", with_markdown("linked.md")),
        ("/linked.md", Reply::of("text/plain", "# Own")),
        ("/broken", with_markdown("none.md")),
        ("/missing", with_markdown("missing.md")),
        ("/missing.md", Reply::of("text/plain", "Not found")),
        ("/long", Reply::html(format!("<link rel=alternate type=text/markdown href=linked.md><p>{long}"))),
        ("/catch-all", with_markdown("refusing.html")),
        ("/refusing.html", Reply::html("<p>Front page.")),
    ]);
    let mut client = serve(&[]);
    for path in ["/negotiated", "/linked"] {
        assert_eq!(content(&mut client, &site.url(path), "basic"), "# Own");
        for style in ["text", "full", "html"] {
            assert!(content(&mut client, &site.url(path), style).contains("From HTML."), "{path} {style}");
        }
    }
    for path in ["/refusing", "/broken", "/catch-all", "/missing"] {
        assert_eq!(content(&mut client, &site.url(path), "basic"), "From HTML.\n");
    }
    assert_eq!(content(&mut client, &site.url("/long"), "basic").trim(), long.trim());
}

#[test]
fn a_gitlab_issue_comes_with_its_comments() {
    let issue = "<body data-page=projects:issues:show><div class=description><div class=md>Why?</div></div></body></html>";
    let notes = json!([{"notes": [{"author": {"username": "bob"}, "note_html": "<p>Too fast.</p>"}]}]);
    let site = Site::of([
        ("/a/b/-/issues/1", Reply::html(issue)),
        ("/a/b/-/issues/1/discussions.json", Reply::of("application/json", notes.to_string())),
        ("/a/b/-/issues/2", Reply::html(issue)),
    ]);
    let mut client = serve(&[]);
    assert!(
        content(&mut client, &site.url("/a/b/-/issues/1"), "basic")
            .ends_with("Why?\n\n## bob\n\nToo fast.\n")
    );
    let page = client.call("get-url", json!({"url": site.url("/a/b/-/issues/2")}));
    assert!(page["warnings"].to_string().contains("posts"), "{page}");
}
