//! The shared ledger, on real servers.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{
    ACME, COOLDOWN, EXHAUSTED, INVALID, NO_COOLDOWN, chars, first, granted, in_parallel, over_http,
    over_stdio, pages, query,
};
use crate::support::redis::{PASSWORD, Redis, free_port};
use crate::support::{Folder, HttpServer, eventually, project, self_signed};

const UNAVAILABLE: &str = "restricted-unavailable";
const REPLICA: [&str; 3] = ["wikiid=test", "wikirestrictrate=100000", "wikirestrictprofile=relaxed"];

impl Redis {
    fn option(&self, more: &str) -> String {
        format!(
            "wikirestrictrefch=(type: redis, options: (host: 127.0.0.1, port: {}, password: {PASSWORD}, {more}))",
            self.port
        )
    }

    fn replicas(&self, folder: &Folder, options: &[&str]) -> [HttpServer; 2] {
        [(); 2].map(|()| over_http(folder, &[&REPLICA[..], &[&self.option("")], options].concat()))
    }
}

#[test]
#[ignore = "needs Redis and Valkey"]
fn redis_and_valkey_keep_the_rules_and_every_key_expires() {
    for flavour in ["redis", "valkey"] {
        let redis = Redis::start(flavour, &[]);
        let mut ids = 0..;
        super::budgets::check_ledger(&[&redis.option("dbid: 3")], || {
            format!("wikiid=wiki{}", ids.next().unwrap())
        });
        super::cooldowns::check_cooldowns(&[&redis.option("dbid: 3")], || {
            format!("wikiid=wiki{}", ids.next().unwrap())
        });
        super::budgets::check_shared_window(&[&redis.option(""), "wikiid=shared"]);
        super::tenants::check_tenants(&[&redis.option("")]);
        let keys = redis.ask(&["keys", "*"]);
        assert!(
            [":window", ":cooldown:", ":ref:"].iter().all(|kind| keys.contains(kind))
                && !keys.contains("{wiki"),
            "{keys}"
        );
        for key in keys.lines() {
            assert!(redis.ask(&["pttl", key]).trim().parse::<i64>().unwrap() > 0, "{key}");
        }
    }
}

#[test]
#[ignore = "needs Redis"]
fn the_stored_samples_of_redis_keys_open_and_a_newer_version_is_refused_untouched() {
    let folder = pages(2);
    folder.write("../tenants.yaml", format!("- {{name: acme, token: {ACME}}}"));
    for version in [1, 2] {
        let redis = Redis::start("redis", &[]);
        let sample = std::fs::read(project().join(format!("tests/samples/wiki-safe-redis-v{version}.json")));
        let sample: Value = serde_json::from_slice(&sample.unwrap()).unwrap();
        for (key, value) in sample.as_object().unwrap() {
            if let Some(text) = value.as_str() {
                redis.ask(&["set", key, text]);
            }
            for (field, count) in value.as_object().into_iter().flatten() {
                redis.ask(&["hset", key, field, count.as_str().unwrap()]);
            }
            redis.ask(&["expire", key, "600"]);
        }
        let ledger = redis.option("");
        let capped = [&ledger, "wikiid=sample", "apitokens=tenants.yaml", "wikirestricttotal=(searches: 28)"];
        let refusal = over_http(&folder, &capped).attempt(ACME, "search", query("common")).unwrap_err();
        assert_eq!([&refusal["used"], &refusal["limit"]], [28, 28]);

        let mut client = over_stdio(&folder, &[&ledger, "wikiid=sample"]);
        let stored = client.call("read", json!({"reference": "0".repeat(32)}));
        assert_eq!(stored["content"], "# Page 1\n\ncommon word1");
        let found = client.call("search", query("word0"));
        match client.attempt("read", first(&found)) {
            Ok(read) => assert_eq!((version, read), (2, json!({"content": "# Page 0\n\ncommon word0"}))),
            Err(refusal) => assert_eq!((version, &refusal["error"]), (1, &json!(COOLDOWN))),
        }
        client.call("search", query("common"));
        client.failure(EXHAUSTED, "search", query("common"));

        let window = "mini-a:wiki-safe:1:{sample}:window";
        assert_eq!(redis.ask(&["hget", window, "version"]).trim(), "2");
        redis.ask(&["hset", window, "version", "3", "searches", "0"]);
        let before = redis.ask(&["hgetall", window]);
        client.failure(UNAVAILABLE, "search", query("common"));
        assert_eq!(redis.ask(&["hgetall", window]), before);
    }
}

#[test]
#[ignore = "needs Redis"]
fn fault_38_two_replicas_and_64_clients_share_one_budget_and_each_reference() {
    let (redis, folder) = (Redis::start("redis", &[]), pages(64));
    let replicas = redis.replicas(
        &folder,
        &["wikirestrictmaxsearches=45", "wikirestrictmaxreads=13", "wikirestrictpagecooldown=600"],
    );
    let same_page = in_parallel(5, |n| replicas[n % 2].attempt("", "search", query("word63")).unwrap());
    let reads = in_parallel(64, |n| replicas[n % 2].attempt("", "read", first(&same_page[0])));
    assert_eq!(granted(&reads), 1);
    assert!(reads.iter().all(|read| read.as_ref().err().is_none_or(|error| error["error"] == INVALID)));

    let searches =
        in_parallel(64, |n| replicas[n % 2].attempt("", "search", query(&format!("word{}", n % 63))));
    assert_eq!(granted(&searches), 40);
    let found: Vec<_> = searches.iter().flatten().collect();
    let reads = in_parallel(found.len(), |n| replicas[(n + 1) % 2].attempt("", "read", first(found[n])));
    assert_eq!(granted(&reads), 12);
    assert!(
        reads
            .iter()
            .chain(&searches)
            .all(|call| call.as_ref().err().is_none_or(|error| error["error"] == EXHAUSTED))
    );
}

#[test]
#[ignore = "needs Redis"]
fn killing_redis_midway_discloses_nothing_unmetered_and_the_replicas_recover() {
    let (redis, folder) = (Redis::start("redis", &[]), pages(64));
    let replicas =
        redis.replicas(&folder, &["wikirestrictmaxsearches=200", "wikirestrictmaxreads=100", NO_COOLDOWN]);
    let (redis, calls) = (Mutex::new(redis), AtomicUsize::new(0));
    let replies = in_parallel(64, |n| {
        let mut replies = Vec::new();
        for _ in 0..3 {
            if calls.fetch_add(1, Ordering::Relaxed) == 110 {
                redis.lock().unwrap().kill();
            }
            let found = replicas[n % 2].attempt("", "search", query(&format!("word{n}")));
            replies.extend(
                found.as_ref().ok().map(|found| replicas[(n + 1) % 2].attempt("", "read", first(found))),
            );
            replies.push(found);
        }
        replies
    })
    .concat();
    let is_refusal = |error: &Value| error["error"] == UNAVAILABLE || error["error"] == EXHAUSTED;
    assert!(replies.iter().filter_map(|reply| reply.as_ref().err()).all(is_refusal));
    assert!((1..replies.len()).contains(&granted(&replies)));
    for replica in &replicas {
        assert_eq!(replica.attempt("", "search", query("common")).unwrap_err()["error"], UNAVAILABLE);
    }

    let mut redis = redis.into_inner().unwrap();
    redis.restart();
    let metered = |field| {
        redis.ask(&["hget", "mini-a:wiki-safe:1:{test}:window", field]).trim().parse::<usize>().unwrap()
    };
    assert!(replies.iter().flatten().map(chars).sum::<usize>() <= metered("chars"));
    assert!(granted(&replies) <= metered("searches") + metered("reads"));
    for replica in &replicas {
        eventually("the replica recovers", || replica.attempt("", "search", query("common")).is_ok());
        assert!(!replica.log().contains(PASSWORD));
    }

    // A connection that died while idle costs no call.
    redis.kill();
    redis.restart();
    replicas[0].attempt("", "search", query("common")).unwrap();
}

#[test]
#[ignore = "needs Redis"]
fn a_redis_that_hangs_or_refuses_the_password_fails_closed() {
    let (redis, folder) = (Redis::start("redis", &[]), pages(1));
    let mut client = over_stdio(&folder, &[&redis.option("password: wrong2")]);
    client.failure(UNAVAILABLE, "search", query("common"));
    assert!(client.log().contains("Redis fails") && !client.log().contains("wrong2"), "{}", client.log());

    let url = format!(
        "wikirestrictrefch=(type: redis, options: (url: 'redis://:{PASSWORD}@127.0.0.1:{}/2'))",
        redis.port
    );
    let mut client = over_stdio(&folder, &[&url, NO_COOLDOWN]);
    let found = client.call("search", query("common"));
    redis.ask(&["client", "pause", "600000", "write"]);
    client.failure(UNAVAILABLE, "read", first(&found));
    redis.ask(&["client", "unpause"]);
    eventually("it recovers", || client.attempt("search", query("common")).is_ok());
}

/// Makes a certificate for 127.0.0.1, and gives Redis's flags for it and the file to trust.
fn certificate(folder: &Folder) -> (Vec<String>, String) {
    let (cert, key) = self_signed(folder);
    let flags = [
        "--tls-cert-file",
        &cert,
        "--tls-key-file",
        &key,
        "--tls-ca-cert-file",
        &cert,
        "--tls-auth-clients",
        "no",
    ];
    (flags.map(str::to_owned).to_vec(), cert)
}

#[test]
#[ignore = "needs Redis"]
fn tls_and_clusters_work() {
    let folder = pages(9);
    let (tls, trusted) = certificate(&folder);
    for (is_cluster, uses_tls) in [(false, true), (true, false), (true, true)] {
        let (tls_port, bus_port) = (free_port(), free_port());
        let mut flags: Vec<&str> = tls.iter().map(String::as_str).chain(["--tls-port", &tls_port]).collect();
        if is_cluster {
            flags.extend([
                "--cluster-enabled",
                "yes",
                "--cluster-port",
                &bus_port,
                "--cluster-announce-ip",
                "127.0.0.1",
            ]);
            flags.extend(["--tls-cluster", if uses_tls { "yes" } else { "no" }]);
        }
        let redis = Redis::start("redis", &flags);
        if is_cluster {
            redis.ask(&["cluster", "addslotsrange", "0", "16383"]);
            eventually("the cluster is up", || redis.ask(&["cluster", "info"]).contains("cluster_state:ok"));
        }
        let secure = if uses_tls { format!("port: {tls_port}, cafile: '{trusted}'") } else { String::new() };
        let mut client = over_stdio(&folder, &[&redis.option(&format!("cluster: {is_cluster}, {secure}"))]);
        let found = client.call("search", query("common"));
        client.call("read", first(&found));
        client.failure(INVALID, "read", first(&found));

        let untrusted = redis.option(&format!("cluster: {is_cluster}, port: {tls_port}, tls: true"));
        over_stdio(&folder, &[&untrusted]).failure(UNAVAILABLE, "search", query("common"));
    }
}
