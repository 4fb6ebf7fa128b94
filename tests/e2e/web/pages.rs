//! `get-url`.

use serde_json::json;

use super::{Reply, Site, content, serve};
use crate::files::documents::{HELLO, pdf};

fn prose(topic: &str) -> String {
    (1..=4).map(|number| format!("<p>Paragraph {number} explains the {topic} at length, so that a reader can follow each of its steps and see why it works, with nothing left out.</p>")).collect()
}

#[test]
fn the_main_content_comes_as_markdown_with_links_tables_and_code() {
    let html = format!(
        r#"<html><head><title>Guide</title><base href="/docs/"><script>var hidden = 1;</script></head><body>
        <nav><a href="/">Home</a> <a href="/pricing">Pricing</a></nav><main><article><h1>Retries</h1>{}
        <h2>Use</h2><p>First read <a href="setup.html#a">the set-up</a>, then call <code>retry()</code> as below.</p>
        <pre><code class="language-rust">fn main() {{
    retry(a &lt; b);
}}</code></pre><table><tr><th>Option</th><th>Default</th></tr><tr><td>tries</td><td><a href="/n">3</a></td></tr></table>
        <ul><li>One point</li><li>Another point</li></ul>{}</article></main><footer>All rights reserved</footer></body></html>"#,
        prose("method"),
        prose("result")
    );
    let site = Site::of([("/a", Reply::redirect(301, "/b")), ("/b", Reply::html(html.clone()))]);
    let mut client = serve(&[]);
    let page = client.call("get-url", json!({"url": site.url("/a")}));
    assert_eq!(
        (&page["title"], &page["url"], &page["contentType"]),
        (&json!("Guide"), &json!(site.url("/b")), &json!("text/html"))
    );
    let (text, link) =
        (page["content"].as_str().unwrap(), format!("[the set-up]({})", site.url("/docs/setup.html#a")));
    for wanted in [
        "# Retries\n",
        "## Use\n",
        &link,
        "`retry()`",
        "```rust\nfn main() {\n    retry(a < b);\n}\n```",
        "| Option |",
        "| tries |",
        "* One point",
    ] {
        assert!(text.contains(wanted), "{wanted} in {text}");
    }
    assert!(!["Pricing", "reserved", "hidden"].iter().any(|word| text.contains(word)), "{text}");
    let mut styled = |style| content(&mut client, &site.url("/b"), style);
    assert!(
        styled("html") == html
            && styled("full").contains("[Pricing]")
            && styled("text").contains("read the set-up, then")
    );
    assert!(styled("map").contains(&format!("## Use\n* {link}\n")));
}

#[test]
fn code_and_tables_survive_the_markup_of_documentation_sites() {
    let blocks = r##"<h2>Use<a href="#use">¶</a></h2><figure class="listing"><div class="highlight-python code-toolbar"><pre><button>Copy</button><div>a = <a href="x">f</a>()</div><div>  <span class="comment"># b</span></div></pre></div></figure>
        <figure><table><tr><td>k</td><td>v</td></tr><tr><th rowspan=2>r</th><td>10<sup>6</sup></td></tr><tr><td>2</td></tr></table></figure>
        <aside class="warning">Never as root.</aside>"##;
    let site = Site::of([(
        "/",
        Reply::html(format!("<main>{}{blocks}{}</main>", prose("method"), prose("result"))),
    )]);
    let text = content(&mut serve(&[]), &site.url("/"), "basic");
    assert!(
        text.contains("## Use\n\n```python\na = f()\n  # b\n```\n") && text.contains("> Never as root."),
        "{text}"
    );
    assert!(text.replace([' ', '-'], "").contains("|k|v|\n|||\n|r|10^6|\n|r|2|\n"), "{text}");
}

#[test]
fn fault_58_a_page_is_read_in_its_charset() {
    let encoded = |label: &str, text: &str| {
        encoding_rs::Encoding::for_label(label.as_bytes()).unwrap().encode(text).0.into_owned()
    };
    let mut client = serve(&[]);
    for (label, text) in [
        ("Shift_JIS", "日本語のページです"),
        ("GBK", "这是中文网页"),
        ("ISO-8859-1", "Café à côté"),
        ("UTF-8", "Café 語"),
    ] {
        let site = Site::of([
            (
                "/header",
                Reply::of(
                    &format!("text/html; charset=\"{label}\""),
                    encoded(label, &format!("<meta charset=koi8-r><p>{text}")),
                ),
            ),
            (
                "/meta",
                Reply::html(encoded(
                    label,
                    &format!("<meta http-equiv=Content-Type content='text/html; charset={label}'><p>{text}"),
                )),
            ),
            ("/none", Reply::html(encoded(label, &format!("<p>{text}")))),
        ]);
        for path in ["/header", "/meta", "/none"] {
            assert_eq!(content(&mut client, &site.url(path), "basic").trim(), text, "{label} {path}");
        }
    }
}

#[test]
fn a_scanned_page_comes_as_an_image() {
    let site = Site::of([("/scan", Reply::of("application/pdf", pdf(&[crate::files::scans::SCAN])))]);
    let mut client = serve(&[]);
    assert!(client.failure("unreadable", "get-url", json!({"url": site.url("/scan")})).contains("`page=1`"));
    let arguments = json!({"url": site.url("/scan"), "page": 1});
    let reply = client.request("tools/call", json!({"name": "get-url", "arguments": arguments}));
    assert_eq!(reply["result"]["content"][1]["mimeType"], "image/png");
}

#[test]
fn fault_60_a_page_without_an_article_gives_its_text_or_an_error() {
    let site = Site::of([
        (
            "/streamed",
            Reply::html(format!(
                "<body><nav>Menu</nav><main>Loading…</main><div hidden id='S:0'>{}</div>",
                prose("stream")
            )),
        ),
        ("/links", Reply::html("<body><nav><a href=a>Only</a> <a href=b>links</a></nav>")),
        ("/app", Reply::html("<body><div id=app></div><script>render()</script>")),
        ("/deep", Reply::html(format!("{}bottom", "<div>".repeat(2000)))),
    ]);
    let mut client = serve(&[]);
    for (path, wanted) in
        [("/streamed", "Paragraph 4 explains the stream"), ("/links", "[Only]"), ("/deep", "bottom")]
    {
        assert!(content(&mut client, &site.url(path), "basic").contains(wanted), "{path}");
    }
    assert!(
        client.failure("unreadable", "get-url", json!({"url": site.url("/app")})).contains("has no text")
    );
}

#[test]
fn other_content_is_passed_on_converted_or_named() {
    let site = Site::of([
        ("/json", Reply::of("application/json", r#"{"a": "<b>"}"#)),
        ("/pdf", Reply::of("application/octet-stream", pdf(&[HELLO]))),
        ("/png", Reply::of("image/png", b"\x89PNG\r\n")),
        ("/bin", Reply::of("application/octet-stream", b"\0\x01")),
    ]);
    let mut client = serve(&[]);
    assert_eq!(content(&mut client, &site.url("/json"), "basic"), r#"{"a": "<b>"}"#);
    assert!(content(&mut client, &site.url("/pdf"), "basic").contains("Hello there"));
    let image =
        client.request("tools/call", json!({"name": "get-url", "arguments": {"url": site.url("/png")}}));
    assert_eq!(image["result"]["content"][1]["type"], "image");
    client.failure("unreadable", "get-url", json!({"url": site.url("/bin")}));
}

#[test]
fn fault_60_a_long_page_is_read_on_without_fetching_it_again() {
    let text = "é→語🦀 \"line\"\n".repeat(9000);
    let site = Site::of([("/", Reply::of("text/plain", text.clone()))]);
    let mut client = serve(&[]);
    assert!(content(&mut client, &site.url("/"), "basic") == text);
    assert!(
        client.call("get-url", json!({"url": site.url("/"), "offset": 2}))["content"]
            .as_str()
            .unwrap()
            .starts_with('語')
    );
    assert_eq!(site.requests().len(), 1);
    client.failure("conflict", "get-url", json!({"url": site.url("/"), "offset": 2, "revision": "other"}));
    client.failure("invalid-argument", "get-url", json!({"url": site.url("/"), "offset": 999_999}));
}

#[test]
fn a_short_page_keeps_its_table() {
    let ports = "<nav>Menu</nav><main><p>These are the ports.</p><table><tr><th>Name</th><th>Port</th></tr><tr><td>db</td><td>5432</td></tr></table></main>";
    let site = Site::of([("/ports", Reply::html(ports))]);
    let text = content(&mut serve(&[]), &site.url("/ports"), "basic");
    assert!(text.contains("5432") && !text.contains("Menu"), "{text}");
}
