//! Where a fetch may go, and how much it may take. Every address here is a site of the test's own.

use std::io::Write;

use serde_json::json;

use super::{Reply, Site, content, serve};
use crate::support::{Client, mini_a, refusal};

#[test]
fn fault_57_private_addresses_are_refused_in_every_spelling_and_at_every_hop() {
    let inner = Site::of([("/", Reply::of("text/plain", "secret"))]);
    let named = format!("http://localhost:{}/", inner.port);
    let outer = Site::of([
        ("/a", Reply::redirect(302, &inner.url("/"))),
        ("/b", Reply::redirect(307, &named)),
        ("/c", Reply::redirect(302, "ftp://localhost/")),
        ("/", Reply::of("text/plain", "fine")),
    ]);
    let tricky = Site::of([("/robots.txt", Reply::redirect(301, &inner.url("/")))]);
    let hosts = format!("privatehosts=127.0.0.1:{},127.0.0.1:{}", outer.port, tricky.port);
    let mut client = Client::connect(&mut mini_a(&["web", "readwrite=true", &hosts]));
    assert_eq!(content(&mut client, &outer.url("/"), "basic"), "fine");

    let spellings = [
        "127.0.0.1",
        "localhost",
        "LOCALHOST",
        "2130706433",
        "0x7f.1",
        "0177.0.0.1",
        "[::ffff:127.0.0.1]",
        "public.example@127.0.0.1",
    ];
    let direct = spellings.map(|host| format!("http://{host}:{}/", inner.port));
    for url in direct
        .into_iter()
        .chain(["/a", "/b", "/c"].map(|path| outer.url(path)))
        .chain(["file:///a".to_owned(), "data:,a".to_owned()])
    {
        for tool in ["get-url", "http-request"] {
            client.failure("forbidden", tool, json!({"url": url}));
        }
    }
    client.failure("forbidden", "get-url", json!({"url": tricky.url("/")}));
    assert!(inner.is_untouched());
}

#[test]
fn domains_are_allowed_and_denied_at_every_hop() {
    let target = Site::of([("/", Reply::of("text/plain", "there"))]);
    let first = Site::of([("/", Reply::redirect(302, &format!("http://localhost:{}/", target.port)))]);
    for option in ["allowdomains=127.0.0.1,host", "denydomains=*.LocalHost."] {
        assert!(
            serve(&[option])
                .failure("forbidden", "get-url", json!({"url": first.url("/")}))
                .contains("domains")
        );
    }
    assert!(target.is_untouched());
    assert_eq!(
        content(
            &mut serve(&["allowdomains=127.0.0.1,localhost", "denydomains=host"]),
            &first.url("/"),
            "basic"
        ),
        "there"
    );
    assert!(refusal(&["web", "denydomains=example.org/path"]).contains("denydomains"));
}

#[test]
fn credentials_stay_with_their_origin_and_out_of_replies() {
    let other = Site::of([("/", Reply::status(200))]);
    let first = Site::of([
        ("/a", Reply::redirect(302, "/b")),
        ("/b", Reply::redirect(307, &other.url("/"))),
        ("/c", Reply::status(500)),
    ]);
    let mut client = serve(&[]);
    let headers =
        json!({"Authorization": "hunter2", "Cookie": "hunter2", "X-Own": "hunter2", "Accept": "a/b"});
    let with_password = |path| first.url(path).replace("//", "//me:hunter2@");
    client.call("http-request", json!({"url": first.url("/a"), "headers": headers}));
    client.call("http-request", json!({"url": with_password("/a")}));
    assert_eq!(first.requests()[1].matches("hunter2").count(), 3);
    let forwarded = other.requests().concat();
    assert!(
        forwarded.contains("accept: a/b")
            && !forwarded.contains("hunter2")
            && !forwarded.contains("authorization"),
        "{forwarded}"
    );
    for tool in ["get-url", "http-request"] {
        assert!(
            !format!("{:?}", client.attempt(tool, json!({"url": with_password("/c")}))).contains("hunter2")
        );
    }
}

#[test]
fn fault_59_time_size_redirects_and_rate_are_limited() {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(&vec![b'a'; 3_000_000]).unwrap();
    let bomb = Reply::Whole(200, "Content-Encoding: gzip\r\n".to_owned(), packed.finish().unwrap());
    let site = Site::of([
        ("/stall", Reply::Stall),
        ("/endless", Reply::Endless),
        ("/bomb", bomb),
        ("/loop", Reply::redirect(302, "/loop")),
    ]);
    let mut client = serve(&["webmaxbytes=1000000"]);
    for (path, code) in [
        ("/endless", "too-large"),
        ("/bomb", "too-large"),
        ("/loop", "http-error"),
        ("/absent", "http-error"),
    ] {
        client.failure(code, "get-url", json!({"url": site.url(path)}));
    }
    let mut client = serve(&["webtimeout=500"]);
    client.failure("timeout", "get-url", json!({"url": site.url("/stall")}));
    client.failure("timeout", "get-url", json!({"url": Site::of([("/robots.txt", Reply::Stall)]).url("/")}));
    let mut client = serve(&["webrate=1"]);
    client.call("http-request", json!({"url": site.url("/")}));
    assert!(client.failure("busy", "http-request", json!({"url": site.url("/")})).contains("Try again in"));
}

#[test]
fn fault_59_robots_txt_is_followed_as_the_standard_says() {
    let page = Reply::of("text/plain", "page");
    let rules = Reply::of(
        "text/plain",
        "\u{feff}User-agent: *\r\nDisallow: /\r\n\r\nUser-agent: mini-a\r\nDisallow: /private\r\n",
    );
    let site = Site::of([
        ("/robots.txt", Reply::redirect(301, "/rules")),
        ("/rules", rules),
        ("/a", page.clone()),
        ("/private", page.clone()),
        ("/b", Reply::redirect(302, "/private")),
    ]);
    let mut client = serve(&[]);
    assert_eq!(content(&mut client, &site.url("/a"), "basic"), "page");
    for path in ["/private", "/b"] {
        assert!(
            client.failure("forbidden", "get-url", json!({"url": site.url(path)})).contains("robots.txt")
        );
    }
    assert_eq!(site.requests().len(), 3);
    assert_eq!(content(&mut serve(&["ignorerobots=true"]), &site.url("/private"), "basic"), "page");
    for (robots, is_allowed) in [
        (Reply::status(404), true),
        (Reply::status(403), true),
        (Reply::Endless, true),
        (Reply::status(503), false),
    ] {
        let site = Site::of([("/robots.txt", robots), ("/", page.clone())]);
        assert_eq!(client.attempt("get-url", json!({"url": site.url("/")})).is_ok(), is_allowed);
    }
}

#[test]
fn proxy_variables_are_honoured_and_open_no_way_in() {
    let (inner, url) = (Site::of([("/", Reply::of("text/plain", "direct"))]), "http://proxied.invalid/a");
    let proxy = Site::of([(url, Reply::of("text/plain", "through"))]);
    let connect = |option, no_proxy| {
        Client::connect(mini_a(&["web", option]).env("HTTP_PROXY", proxy.url("")).env("NO_PROXY", no_proxy))
    };
    let mut client = connect("privatehosts=proxied.invalid", "");
    assert_eq!(content(&mut client, url, "basic"), "through");
    for url in [inner.url("/"), format!("http://localhost:{}/", inner.port)] {
        client.failure("forbidden", "get-url", json!({"url": url}));
    }
    assert_eq!(content(&mut connect("allowprivate=true", "127.0.0.1"), &inner.url("/"), "basic"), "direct");
    assert_eq!(proxy.requests().len(), 1);
}
