//! The options of backends.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use super::front::{Behind, Front};
use super::homes::{Bucket, Home, Index, Served, Site, folder, pages};
use super::{assert_has, command, serve, text_of};
use crate::support::model::{Model, call, text};
use crate::support::services::{ACCESS_KEY, SECRET};
use crate::support::{installed, mini_a, project, refusal, run, self_signed};

#[test]
fn what_cannot_work_is_refused_by_name_and_without_its_secret() {
    for (line, cause) in [
        ("wiki wikibackend=s3", "`wikibucket` is needed"),
        ("wiki wikibackend=s3 wikibucket=s3://team", "bare name"),
        ("wiki wikibackend=s3 wikibucket=team wikisecret=hunter2", "go together"),
        ("wiki wikibackend=s3fs wikibucket=team", "`wikiroot` is needed"),
        ("wiki wikibackend=es", "`wikiurl` is needed"),
        ("wiki wikibackend=es wikiurl=localhost:9", "starts with `https://`"),
        ("wiki wikibackend=es wikiurl=http://ana:hunter2@127.0.0.1:9", "must not hold a login"),
        ("wiki wikibackend=es wikiurl=http://127.0.0.1:9 wikiprefix=wiki/", "name of one index"),
        ("wiki-safe wikibackend=es wikiurl=http://127.0.0.1:9 wikiessearch=native", "withheld text"),
        ("wiki wikimounts=[(name:a,backend:http)]", "`wikimounts[0].url` is needed"),
        ("wiki wikimounts=[(name:a)]", "`wikimounts[0].root` is needed"),
    ] {
        let message = refusal(&Vec::from_iter(line.split(' ')));
        assert!(message.contains(cause) && !message.contains("hunter2"), "{line}: {message}");
    }
}

#[test]
fn a_login_goes_to_its_own_host_only() {
    let (site, front) = Site::new();
    site.put(&pages([("a.md", "A heron")]));
    let elsewhere = Front::of(Behind::Folder(site.folder.path("")));
    let index = format!("wikihttpindexurl={}/mini-a-wiki-index.zip?signature=hunter2", elsewhere.url());
    let mut wiki =
        serve("wiki", &site.options(), &[&index, "wikiaccesskey=ana", "wikisecret=hunter2", "audit=true"]);
    assert_eq!((wiki.find("heron").len(), text_of(&mut wiki, "a.md").as_str()), (1, "A heron"));
    assert_has(&front.take_requests().concat(), "authorization: Basic YW5hOmh1bnRlcjI=");
    assert!(!elsewhere.take_requests().concat().contains("authorization"));
    assert!(
        wiki.log().contains(r#"/wiki/a.md","bytes":7"#) && !wiki.log().contains("hunter2"),
        "{}",
        wiki.log()
    );

    run(command("wiki", &site.options(), &["--", "read", "path=a.md"]).env("OAF_MINI_A_WIKI_SECRET", "token"));
    assert_has(&front.take_requests().concat(), "authorization: Bearer token");
}

#[test]
#[ignore = "needs MinIO, OpenSearch, OpenSSL and Python"]
fn an_unknown_certificate_is_refused_until_it_is_named_or_waived() {
    let (keys, bucket, index, (site, front)) = (folder(), Bucket::new(), Index::new(), Site::new());
    let (certificate, key) = self_signed(&keys);
    let homes: [(&dyn Home, _, _, _); 3] = [
        (&bucket, bucket.port(), "", true),
        (&index, index.port(), "", false),
        (&site, front.port, "/wiki", true),
    ];
    for (home, port, path, can_waive) in homes {
        home.put(&pages([("a.md", "A heron")]));
        let mut tls = Command::new(installed("venv/bin/python"));
        tls.arg(project().join("tests/servers/tls_front.py")).args([&certificate, &key, &port.to_string()]);
        let mut tls = tls.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(tls.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let url = format!("wikiurl=https://127.0.0.1:{port}{path}");
        let search =
            |waiver| command("wiki", &home.options(), &[&url, waiver, "--", "search", "query=heron"]);

        assert_has(&run(&mut search("wikiignorecertcheck=false")).stderr, "is not trusted");
        assert_has(
            &run(search("wikiignorecertcheck=false").env("SSL_CERT_FILE", &certificate)).stdout,
            "a.md",
        );
        assert_eq!(run(&mut search("wikiignorecertcheck=true")).stdout.contains("a.md"), can_waive);
        tls.wait().unwrap();
    }
}

#[test]
#[ignore = "needs MinIO"]
fn the_standard_chain_gives_the_keys_also_to_an_agents_wiki() {
    let bucket = Bucket::new();
    bucket.put(&pages([("a.md", "A heron wades")]));
    let model = Model::saying([call("search", serde_json::json!({"query": "heron"})), text("Done")]);
    let mut agent = mini_a(&["goal=Look", "usetools=true", "usewiki=true"]);
    agent.args(&bucket.options()[..3]).env("OAF_MODEL", model.definition("")).envs([
        ("AWS_ACCESS_KEY_ID", ACCESS_KEY),
        ("AWS_SECRET_ACCESS_KEY", SECRET),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ]);
    assert_eq!(run(&mut agent).code, 0);
    assert_has(&model.sent()[1].body.to_string(), "A heron wades");
}
