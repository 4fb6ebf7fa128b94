//! On a stand-in that checks requests with Qdrant's own models.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::service::Service;
use super::{PAGES, command, embedded, warnings};
use crate::support::{Client, Folder, each, eventually, installed, project, run, send};

const KEY: &str = "qdrant-key-0123";

struct Qdrant {
    url: String,
    /// It ends when its stdin closes.
    _child: Child,
}

impl Qdrant {
    fn start() -> Qdrant {
        let mut python = Command::new(installed("venv/bin/python"));
        python.arg("-BP").arg(project().join("tests/servers/qdrant.py")).arg(KEY);
        let mut child = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Qdrant { url: format!("http://127.0.0.1:{port}"), _child: child }
    }

    fn option(&self) -> String {
        format!("vectorstore=(type: qdrant, url: '{}', key: {KEY}, collection: team)", self.url)
    }

    fn switch(&self, state: &str) {
        send("PUT", &format!("{}/{state}", self.url), &[], "");
    }

    /// For each collection, without its anchor.
    fn points(&self) -> Vec<u64> {
        let counts: Value = send("GET", &format!("{}/points", self.url), &[], "").json();
        counts.as_object().unwrap().values().map(|count| count.as_u64().unwrap() - 1).collect()
    }
}

#[test]
#[ignore = "needs qdrant-client"]
fn a_wikis_vectors_are_kept_shared_filtered_and_dropped_there() {
    let (qdrant, service, folder) = (Qdrant::start(), Service::start(), Folder::with(PAGES));
    (0..30).for_each(|n| folder.write(&format!("cars/c{n}.md"), "car car car\n"));
    folder.write("../small/s.md", "A tyre, among other matters.\n");
    let options = [&*service.option(), &qdrant.option(), "wikimounts=[(name: small, root: small)]"];
    drop(embedded(&folder, &options));
    assert_eq!(
        (service.take_texts("\n").len(), qdrant.points(), folder.path("../home").exists()),
        (35, vec![35], false)
    );

    let mut client = embedded(&folder, &options);
    assert_eq!((service.take_texts("\n").len(), client.find("hound")), (0, vec!["pets.md".to_owned()]));
    assert_eq!(client.find_with(json!({"query": "vehicle", "wiki": "small"})), ["@small/s.md"]);
    assert_eq!(client.find_with(json!({"query": "vehicle", "path": "garage.md"})), ["garage.md"]);
    std::fs::remove_dir_all(folder.path("cars")).unwrap();
    eventually("they are deleted", || qdrant.points() == [5]);

    qdrant.switch("down");
    let found = client.call("search", json!({"query": "puppy"}));
    assert!(
        each(&found["results"], "path") == ["pets.md"] && warnings(&found).contains("lexical only. Qdrant"),
        "{found}"
    );
    qdrant.switch("up");
    eventually("it is back", || client.find("hound") == ["pets.md"]);

    service.state().seed = 1;
    assert_eq!(
        (embedded(&folder, &options).find("hound"), qdrant.points()),
        (vec!["pets.md".to_owned()], vec![5, 5])
    );
}

#[test]
#[ignore = "needs qdrant-client"]
fn a_forgotten_memory_leaves_qdrant_and_a_wrong_key_is_named() {
    let (qdrant, service, folder) = (Qdrant::start(), Service::start(), Folder::with(PAGES));
    let once = |words: &[&str]| {
        run(&mut command(&folder, "memory", &[&[&*service.option(), &qdrant.option(), "--"], words].concat()))
            .json()
    };
    once(&["memory_write", "key=pet", "value=Ana has a puppy"]);
    assert_eq!(
        (each(&once(&["memory_search", "query=hound"])["results"], "key"), qdrant.points()),
        (vec!["pet"], vec![1])
    );
    service.state().seed = 1;
    once(&["memory_search", "query=hound"]);
    assert_eq!((&once(&["memory_forget", "key=pet"])["count"], qdrant.points()), (&json!(1), vec![0, 0]));

    let wrong = qdrant.option().replace(KEY, "hush-hush");
    let mut client = Client::connect(&mut command(&folder, "wiki", &[&service.option(), &wrong]));
    eventually("it is named", || {
        warnings(&client.call("search", json!({"query": "puppy"}))).contains("does not accept the key")
    });
    assert!(!client.log().contains("hush"));
}
