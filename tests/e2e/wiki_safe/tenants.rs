//! Tokens, tenants, and the limits on HTTP clients.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use super::{ACME, BETA, EXHAUSTED, IN_MEMORY, INVALID, NO_COOLDOWN, first, over_http, pages, query};
use crate::http::open_post;
use crate::support::{HttpServer, PATIENCE, each, eventually, run};

const TENANTS: &str = "apitokens=tenants.yaml";
/// Of `beta-token-0123456789`.
const BETA_DIGEST: &str = "93ef582756b955585cc1a600ef7e9235cfbdc517d0e840acf3f2210a699743d4";

fn status(server: &HttpServer, token: &str) -> u16 {
    server.request(&[("Authorization", &format!("Bearer {token}"))], "ping", json!({})).status
}

/// The rules for tenants that every ledger must keep. `redis` runs them too.
pub fn check_tenants(options: &[&str]) {
    let folder = pages(3);
    let page = "# Page 0\n\nword0\n\n## More\n\nText.";
    folder.write("p0.md", page);
    folder.write(
        "../tenants.yaml",
        format!(
            "- name: acme\n  token: {ACME}\n  maxsearches: 2\n- name: beta\n  token: sha256:{BETA_DIGEST}\n"
        ),
    );
    let server = over_http(&folder, &[&[TENANTS, "wikirestricttotal=(searches: 5)"], options].concat());
    let of_acme = first(&server.attempt(ACME, "search", query("word0")).unwrap());
    let again = first(&server.attempt(ACME, "search", query("word0")).unwrap());
    assert_eq!(server.attempt(ACME, "search", query("word1")).unwrap_err()["limit"], 2);

    // Another tenant is not starved, has no cooldown, and can neither use nor spend that reference.
    let of_beta = first(&server.attempt(BETA, "search", query("word0")).unwrap());
    assert_eq!(server.attempt(BETA, "read", of_acme.clone()).unwrap_err()["error"], INVALID);
    server.attempt(ACME, "read", json!({"reference": of_acme["reference"], "endLine": 1})).unwrap();
    assert_eq!(server.attempt(ACME, "read", again).unwrap()["content"], "# Page 0");
    assert_eq!(server.attempt(BETA, "read", of_beta).unwrap()["content"], page);

    assert_eq!((0..9).take_while(|_| server.attempt(BETA, "search", query("nothing")).is_ok()).count(), 2);
    let overall = server.attempt(BETA, "search", query("nothing")).unwrap_err();
    assert_eq!((&overall["error"], &overall["limit"]), (&json!(EXHAUSTED), &json!(5)));
}

#[test]
fn tenants_have_their_own_budgets_cooldowns_and_references() {
    check_tenants(&[IN_MEMORY]);
    check_tenants(&["wikirestrictstate=state.json"]);
}

#[test]
fn the_servers_overrides_hold_over_a_tenants_profile() {
    let folder = pages(9);
    folder.write("../tenants.yaml", format!("- {{name: acme, token: {ACME}, profile: moderate}}"));
    let server = over_http(&folder, &[TENANTS, "wikirestrictmaxsearches=1"]);
    assert_eq!(each(&server.attempt(ACME, "search", query("common")).unwrap()["results"], "title").len(), 5);
    assert_eq!(server.attempt(ACME, "search", query("common")).unwrap_err()["limit"], 1);
}

#[test]
fn a_tenants_scope_applies_before_the_limit_and_again_at_the_read() {
    let folder = pages(60);
    folder.write("acme/a.md", "# For Acme\n\nA common word among many other words.");
    folder.write("acme/old/b.md", "# Old\n\ncommon");
    std::os::unix::fs::symlink("../p1.md", folder.path("acme/link.md")).unwrap();
    folder.write(
        "../tenants.yaml",
        json!([{"name": "acme", "token": ACME, "include": ["acme"], "exclude": "old"}]).to_string(),
    );
    let server = over_http(&folder, &[TENANTS, "audit=true"]);
    let found = server.attempt(ACME, "search", query("common")).unwrap();
    assert_eq!(each(&found["results"], "title"), ["For Acme"]);
    eventually("it is audited", || {
        server.log().contains(r#""caller":"acme","disclosed":[{"page":"acme/a.md""#)
    });

    folder.write("../tenants.yaml", json!([{"name": "acme", "token": ACME, "include": "other"}]).to_string());
    assert_eq!(server.attempt(ACME, "read", first(&found)).unwrap_err()["error"], INVALID);
}

#[test]
fn the_token_file_is_read_again_when_it_changes() {
    let folder = pages(1);
    folder
        .write("../tenants.yaml", format!("\u{feff}- Name: acme\r\n  Token: {ACME}\r\n  maxSearches: 1\r\n"));
    let server = over_http(&folder, &[TENANTS, NO_COOLDOWN]);
    assert_eq!([ACME, BETA, ""].map(|token| status(&server, token)), [200, 401, 401]);
    assert_eq!(server.request(&[], "tools/list", json!({})).status, 401);
    server.attempt(ACME, "search", query("word0")).unwrap();

    // A new token for the same name refills nothing.
    folder.write("../tenants.yaml", format!("- {{name: acme, tokens: [{BETA}], maxsearches: 1}}"));
    assert_eq!(status(&server, ACME), 401);
    assert_eq!(server.attempt(BETA, "search", query("word0")).unwrap_err()["error"], EXHAUSTED);

    folder.write("../tenants.yaml", format!("- {{name: acme, token: {ACME}"));
    assert_eq!([ACME, BETA].map(|token| status(&server, token)), [401, 200]);
    std::fs::remove_file(folder.path("../tenants.yaml")).unwrap();
    assert_eq!(status(&server, BETA), 401);
    eventually("both are logged", || {
        server.log().contains("stay in force") && server.log().contains("No token is accepted")
    });
    assert!(!server.log().contains("0123456789"), "{}", server.log());
}

#[test]
fn a_bad_token_file_fails_the_start_without_showing_a_token() {
    let folder = pages(1);
    let refused = |option: &str| {
        let ran = run(&mut folder.command(&["wiki-safe", "wikiroot=wiki", "onport=0", TENANTS, option]));
        assert!(ran.code == 2 && !ran.stderr.contains("0123456789"), "{}", ran.stderr);
        ran.stderr
    };
    for (text, problem) in [
        (format!("{ACME}\n{BETA}"), "list of tenants"),
        (format!("- {ACME}: acme"), "unknown key"),
        (
            format!("- {{name: a, token: {ACME}}}\n- {{name: b, token: {ACME}}}"),
            "tenant 2: Its token is already in use",
        ),
        (format!("- {{name: a, token: {ACME}}}\n- {{name: a, token: {BETA}}}"), "unique"),
        (format!("- {{name: a, token: {ACME}, maxreads: 101}}"), "`maxreads` must be at most 100"),
        (format!("- {{name: a, token: {ACME}, maxread: 1}}"), "`maxreads`"),
        (format!("- {{name: a, token: {ACME}, profile: 'off'}}"), "cannot be off"),
        ("- {name: a, token: short}".to_owned(), "16 characters"),
        (format!("- {{name: a, token: {ACME}, include: []}}"), "`include` is empty"),
        ("- {name: a}".to_owned(), "`token` is required"),
    ] {
        folder.write("../tenants.yaml", &text);
        assert!(refused("label=").contains(problem), "{text}: {}", refused("label="));
    }
    folder.write("../tenants.yaml", "");
    assert!(refused("apitoken=x").contains("rule each other out"));
    assert!(refused("apitokens=wiki/tenants.yaml").contains("outside the wiki"));
}

#[test]
fn a_client_that_is_too_fast_gets_429_and_others_do_not() {
    let folder = pages(1);
    folder
        .write("../tenants.yaml", format!("[{{name: acme, token: {ACME}}}, {{name: beta, token: {BETA}}}]"));
    let server = over_http(&folder, &[TENANTS, "wikirestrictrate=1"]);
    for (token, before) in [(ACME, 200), ("wrong", 401)] {
        let send = || server.request(&[("Authorization", &format!("Bearer {token}"))], "ping", json!({}));
        assert!((0..6).all(|_| send().status == before));
        let limited = (0..100).map(|_| send()).find(|reply| reply.status == 429).unwrap();
        assert_eq!(limited.headers["Retry-After"], "1");
    }
    assert_eq!(status(&server, BETA), 200);
    eventually("the rate recovers", || status(&server, ACME) == 200);
}

/// What the server sends before it closes the connection.
fn until_closed(mut connection: TcpStream) -> String {
    connection.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut received = String::new();
    connection.read_to_string(&mut received).unwrap();
    received
}

#[test]
fn large_bodies_slow_senders_and_crowds_are_bounded() {
    let folder = pages(1);
    let server = over_http(&folder, &["wikirestrictsendtimeout=1"]);
    assert!(until_closed(open_post(&server, 70_000, "")).starts_with("HTTP/1.1 413"));
    assert!(until_closed(open_post(&server, 100, "{")).starts_with("HTTP/1.1 408"));
    let mut half_a_head = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    half_a_head.write_all(b"POST /mcp HTTP/1.1\r\nHost: loc").unwrap();
    assert_eq!(until_closed(half_a_head), "");

    let server = over_http(&folder, &["wikirestrictconnections=2", "wikirestrictsendtimeout=600"]);
    let [one, two, three] = [(); 3].map(|()| TcpStream::connect(("127.0.0.1", server.port)).unwrap());
    assert_eq!(until_closed(three), "");
    for admitted in [one, two] {
        (&admitted)
            .write_all(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
            .unwrap();
        assert!(until_closed(admitted).starts_with("HTTP/1.1 200"));
    }
}

#[test]
fn a_link_out_of_a_tenants_scope_loses_its_label() {
    let folder = pages(0);
    folder.write("public/a.md", "See [the heron deal](../beta/deal.md).");
    folder.write("beta/deal.md", "Terms");
    let tenant = format!("- name: acme\n  token: {ACME}\n");
    folder.write("../tenants.yaml", &tenant);
    let server = over_http(&folder, &[TENANTS, "wikirestrictprofile=relaxed", "wikirestrictwindow=1"]);
    let hits =
        || server.attempt(ACME, "search", query("heron")).unwrap()["results"].as_array().unwrap().len();
    assert_eq!(hits(), 1);
    folder.write("../tenants.yaml", tenant + "  include: [public]\n");
    eventually("the new scope counts", || hits() == 0);
}
