use serde_json::{Value, json};

use super::service::{Mood, Service};
use super::{command, warnings};
use crate::support::{Client, Folder, each, eventually, files_below, run};

const FACTS: [&str; 3] = ["Ana has a puppy", "The automobile is leased", "Each invoice goes to finance"];

fn filled(folder: &Folder, options: &[&str]) -> Client {
    let mut client = Client::connect(&mut command(folder, "memory", options));
    for (key, value) in ["pet", "ride", "money"].into_iter().zip(FACTS) {
        client.call("memory_write", json!({"key": key, "value": value}));
    }
    client
}

fn recall(client: &mut Client, arguments: Value) -> Vec<String> {
    each(&client.call("memory_search", arguments)["results"], "value")
        .into_iter()
        .map(str::to_owned)
        .collect()
}

fn ask(client: &mut Client, query: &str) -> Vec<String> {
    recall(client, json!({"query": query}))
}

/// The records of the store's vector files that are not overwritten with zeros.
fn kept_vectors(folder: &Folder) -> usize {
    let files = files_below(&folder.path("store"))
        .into_iter()
        .filter(|(path, _)| path.extension().is_some_and(|own| own == "vectors"));
    files
        .map(|(_, bytes)| {
            bytes[20 + 4 * 256..]
                .chunks(16 + 256)
                .filter(|record| record.iter().any(|byte| *byte != 0))
                .count()
        })
        .sum()
}

#[test]
fn memories_are_found_in_other_words_by_any_process_and_the_default_policy_stays_strict() {
    for store in ["storagescope=custom", "memorych=wiki/memory.json"] {
        let (service, folder) = (Service::start(), Folder::with([("unused", "")]));
        let options = [&*service.option(), store];
        let mut other = Client::connect(&mut command(&folder, "memory", &options));
        let mut client = filled(&folder, &options);
        for client in [&mut client, &mut other] {
            assert_eq!(ask(client, "hound"), [FACTS[0]], "{store}");
            assert!(ask(client, "xylophone lessons").is_empty());
        }
        other.call("memory_write", json!({"key": "pet", "value": "Ana has a tyre"}));
        for client in [&mut client, &mut other] {
            assert!(ask(client, "hound").is_empty() && ask(client, "vehicle").len() == 2, "{store}");
        }
        let context = client.call("memory_context", json!({"goal": "refund"}));
        assert!(context["text"].as_str().unwrap().contains(FACTS[2]), "{context}");
        assert_eq!(context["embedding"], json!({"model": "openai/topics", "coverage": 1.0}));
    }
}

#[test]
fn meaning_keeps_to_sessions_filters_and_identifiers() {
    let (service, folder) = (Service::start(), Folder::with([("unused", "")]));
    let mut client = filled(&folder, &[&service.option()]);
    client.call(
        "memory_write",
        json!({"value": "The kennel is full", "scope": "session", "session": "theirs"}),
    );
    assert_eq!(ask(&mut client, "hound"), [FACTS[0]]);
    assert_eq!(
        recall(&mut client, json!({"query": "hound", "scope": "session", "session": "theirs"})),
        ["The kennel is full"]
    );
    client.call("memory_write", json!({"value": "Error E4012 is a failure and a crash"}));
    client.call("memory_write", json!({"value": "The printer shows E4021 when its tray is open"}));
    assert!(ask(&mut client, "error E4021")[0].contains("printer"));
}

#[test]
fn forgetting_erases_the_vector_even_in_a_process_without_embedding() {
    let (service, folder) = (Service::start(), Folder::with([("unused", "")]));
    let mut client = filled(&folder, &[&service.option()]);
    assert_eq!((ask(&mut client, "hound").len(), kept_vectors(&folder)), (1, 3));
    client.call("memory_forget", json!({"key": "pet"}));
    assert_eq!((kept_vectors(&folder), ask(&mut client, "hound").len()), (2, 0));
    drop(client);
    assert_eq!(run(&mut command(&folder, "memory", &["--", "memory_forget", "key=ride"])).code, 0);
    assert_eq!(kept_vectors(&folder), 1);
}

#[test]
fn a_memory_that_is_forgotten_while_it_is_embedded_leaves_no_vector() {
    let (service, folder) = (Service::start(), Folder::with([("unused", "")]));
    let mut client = filled(&folder, &[&service.option()]);
    assert_eq!(ask(&mut client, "hound").len(), 1);
    service.state().mood = Mood::Holding;
    client.call("memory_write", json!({"key": "late", "value": "This one is held"}));
    assert_eq!(run(&mut command(&folder, "memory", &["--", "memory_forget", "key=late"])).code, 0);
    service.state().mood = Mood::Well;
    assert_eq!((ask(&mut client, "hound").len(), kept_vectors(&folder)), (1, 3));
}

#[test]
fn without_the_service_writes_and_keywords_work_and_a_reader_writes_no_vector() {
    let (service, folder) = (Service::start(), Folder::with([("unused", "")]));
    service.state().mood = Mood::Failing;
    let mut client = filled(&folder, &[&service.option()]);
    let found = client.call("memory_search", json!({"query": "puppy"}));
    assert!(
        each(&found["results"], "value") == [FACTS[0]] && warnings(&found).contains("lexical only"),
        "{found}"
    );
    drop(client);

    service.state().mood = Mood::Well;
    let before = files_below(&folder.path(".."));
    let mut reader =
        Client::connect(&mut command(&folder, "memory", &[&service.option(), "writeenabled=false"]));
    eventually("it is found", || ask(&mut reader, "hound") == [FACTS[0]]);
    assert!(files_below(&folder.path("..")) == before);
}
