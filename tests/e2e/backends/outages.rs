//! Backends that are down, slow, throttling or wrongly named.

use std::time::Duration;

use serde_json::json;

use super::front::{Fate, Front};
use super::homes::{Bucket, Home, Index, Pages, Served, Site, pages};
use super::{assert_has, command, serve, text_of, warnings};
use crate::support::services::SECRET;
use crate::support::{Folder, HttpServer, eventually, exit_of, run, terminate};

const FAULTS: [(Fate, &str); 4] = [
    (Fate::Drop, "cannot be reached"),
    (Fate::Hang, "did not answer"),
    (Fate::Status(503), "busy"),
    (Fate::Status(429), "busy"),
];

fn some_pages() -> Pages {
    (0..200).map(|at| (format!("{at}.md"), format!("# Page\n\nheron{at} wades\n"))).collect()
}

fn fails_and_recovers(front: &Front, options: &[String]) {
    let mut wiki = serve("wiki", options, &["wikihttptimeout=2500", "wikiartifactrefreshsecs=1"]);
    eventually("it is read", || wiki.attempt("search", json!({"query": "heron7"})).is_ok());
    for (fate, cause) in FAULTS {
        front.always(fate);
        assert_has(&wiki.failure("unavailable", "read", json!({"path": "7.md"})), cause);
        eventually("the answer from before says so", || {
            let found = wiki.call("search", json!({"query": "heron7"}));
            found["results"][0]["path"] == "7.md" && warnings(&found).contains(cause)
        });
        front.always(Fate::Pass);
        assert_has(&text_of(&mut wiki, "7.md"), "heron7");
        eventually("the warning ends", || {
            warnings(&wiki.call("search", json!({"query": "heron7"}))).is_empty()
        });
    }
}

/// A page that could not be read must never look like one that is not there.
fn an_outage_during_the_first_read_hides_no_page(home: &dyn Served) {
    home.put(&some_pages());
    let (front, options) = home.behind_a_front();
    front.decide(|request| if request.contains("99.md") { Fate::Drop } else { Fate::Pass });
    let mut wiki = serve("wiki", &options, &[]);
    wiki.failure("unavailable", "search", json!({"query": "heron99"}));
    let mut count = 0;
    front.decide(move |_| {
        count += 1;
        if count % 4 == 0 { Fate::Status(503) } else { Fate::Pass }
    });
    eventually("it reads through the throttling", || wiki.attempt("context", json!({})).is_ok());
    assert_eq!(
        (wiki.call("context", json!({}))["pages"].take(), wiki.find("heron99")),
        (json!(200), vec!["99.md".to_owned()])
    );

    let mut ops = serve("wiki-ops", &options, &[]);
    (0..5).for_each(|line| {
        drop(ops.call("edit", json!({"path": "0.md", "content": format!("line{line}"), "append": true})))
    });
    assert_eq!(home.text("0.md").unwrap().matches("line").count(), 5);
    front.always(Fate::Pass);
    fails_and_recovers(&front, &options);
}

#[test]
fn a_static_host_that_fails_is_named_and_recovers() {
    let (site, front) = Site::new();
    site.put(&some_pages());
    fails_and_recovers(&front, &site.options());
}

#[test]
#[ignore = "needs MinIO"]
fn a_bucket_that_fails_is_named_and_recovers() {
    an_outage_during_the_first_read_hides_no_page(&Bucket::new());
}

#[test]
#[ignore = "needs OpenSearch"]
fn a_cluster_that_fails_is_named_and_recovers() {
    an_outage_during_the_first_read_hides_no_page(&Index::new());
}

#[test]
fn a_mount_that_is_down_is_named_and_the_others_answer() {
    let ((site, front), own) = (Site::new(), Folder::with([("own.md", "A heron7 here")]));
    site.put(&some_pages());
    front.always(Fate::Hang);
    let mounts = format!(
        "wikimounts={}",
        json!([{"name": "far", "backend": "http", "url": format!("{}/wiki", front.url())}])
    );
    let mut wiki = own.serve(&[&mounts, "wikiretrievalconfig=(maxMillis: 700)"]);
    let found = wiki.call("search", json!({"query": "heron7"}));
    assert!(
        found["results"][0]["path"] == "own.md" && warnings(&found).contains("`far` is left out"),
        "{found}"
    );
    wiki.failure("unavailable", "search", json!({"query": "heron7", "wiki": "far"}));
    front.always(Fate::Pass);
    eventually("it is back", || wiki.find("heron7").contains(&"@far/7.md".to_owned()));
}

#[test]
fn a_server_is_ready_once_it_can_answer_and_finishes_its_calls_before_it_ends() {
    let (site, front) = Site::new();
    for server in ["wiki", "wiki-ops", "wiki-safe"] {
        site.put(&some_pages());
        front.always(Fate::Drop);
        let server = HttpServer::spawn(&mut command(server, &site.options(), &["onport=0"]));
        let status = |path| server.send("GET", path, &[], "").status;
        eventually("it has tried", || server.log().contains("cannot be reached"));
        assert_eq!((status("/healthz"), status("/readyz")), (200, 503));
        front.always(Fate::Pass);
        eventually("it is ready", || status("/readyz") == 200);
    }
    let mut server = HttpServer::spawn(&mut command("wiki", &site.options(), &["onport=0"]));
    front.decide(
        |request| if request.contains("7.md") { Fate::Slow(Duration::from_secs(4)) } else { Fate::Pass },
    );
    std::thread::scope(|scope| {
        scope.spawn(|| server.attempt("", "read", json!({"path": "7.md"})).unwrap());
        eventually("the call runs", || front.take_requests().concat().contains("7.md"));
        terminate(&server.child);
    });
    assert!(exit_of(&mut server.child).success());
}

#[test]
#[ignore = "needs MinIO and OpenSearch"]
fn a_wrong_key_bucket_or_index_is_named_and_no_secret_is_shown() {
    let (bucket, index) = (Bucket::new(), Index::new());
    bucket.put(&pages([("a.md", "heron")]));
    let (front, guarded) = index.behind_a_front();
    front.always(Fate::Status(401));
    let cases: [(_, &[&str], _); 7] = [
        (bucket.options(), &["wikisecret=s3cr3t-value"], "SignatureDoesNotMatch"),
        (bucket.options(), &["wikisecret=s3cr3t-value", "s3artifactbundle=true"], "SignatureDoesNotMatch"),
        (bucket.options(), &["wikiaccesskey=s3cr3t-value"], "InvalidAccessKeyId"),
        (bucket.options(), &["wikibucket=no-such-one"], "the bucket `no-such-one` does not exist"),
        (index.options(), &["wikiprefix=no-such-one"], "the index `no-such-one` does not exist"),
        (
            index.options(),
            &["wikiprefix=no-such-one", "wikiessearch=native"],
            "the index `no-such-one` does not exist",
        ),
        (
            guarded,
            &["wikiaccesskey=ana", "wikisecret=s3cr3t-value"],
            "does not accept the access key and secret",
        ),
    ];
    for (options, wrong, cause) in cases {
        for (server, call) in [
            ("wiki", ["search", "query=heron"]),
            ("wiki", ["read", "path=a.md"]),
            ("wiki-ops", ["lint", "limit=1"]),
        ] {
            let ran =
                run(&mut command(server, &options, &[wrong, &["loglevel=trace", "--"], &call].concat()));
            let said = ran.stdout + &ran.stderr;
            assert!(ran.code == 1 && said.contains(cause), "{wrong:?} {call:?}: {said}");
            assert!(!said.contains("s3cr3t-value") && !said.contains(SECRET), "{said}");
        }
        let mut server = serve("wiki", &options, wrong);
        eventually("the log names it before any call", || server.log().contains(cause));
    }
    assert_has(&front.take_requests()[0], "authorization: Basic YW5hOnMzY3IzdC12YWx1ZQ==");
}
