use serde_json::json;

use super::service::{KEY, Mood, Service};
use super::{PAGES, command, embedded, embedding, wait_for_vectors, warnings};
use crate::support::{Client, Folder, each, eventually, run};

#[test]
fn other_words_find_the_page_and_its_passage_and_nonsense_finds_nothing() {
    let (service, folder) = (Service::start(), Folder::with(PAGES));
    let mut client = embedded(&folder, &[&service.option()]);
    assert_eq!(embedding(&mut client), json!({"model": "openai/topics", "coverage": 1.0}));
    let found = client.call("search", json!({"query": "vehicle"}));
    assert_eq!(
        (each(&found["results"], "path"), &found["results"][0]["heading"]),
        (vec!["garage.md"], &json!("Parking"))
    );
    assert_eq!(warnings(&found), "");
    assert!(
        client.call("retrieve", json!({"query": "hound"}))["passages"][0]["text"]
            .as_str()
            .unwrap()
            .contains("puppy")
    );
    assert!(client.find("xylophone").is_empty() && client.find("\"vehicle outside\"").is_empty());

    let mut plain = folder.serve(&["homedir=bare", "embedding=off"]);
    assert!(
        plain.find("vehicle").is_empty()
            && embedding(&mut plain).is_null()
            && !folder.path("../bare").exists()
    );
}

#[test]
fn each_providers_format_is_spoken() {
    for (definition, sign) in [
        ("type: ollama", "POST /api/embed"),
        ("type: bedrock, region: eu-west-1", "/eu-west-1/bedrock/aws4_request"),
        ("type: bedrock, model: cohere.embed-english-v3, key: token", "Bearer token"),
    ] {
        let (service, folder) = (Service::start(), Folder::with(PAGES));
        let option = format!("embedding=({definition}, url: '{}')", service.url);
        let keys = [
            ("AWS_ACCESS_KEY_ID", "id"),
            ("AWS_SECRET_ACCESS_KEY", "secret"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ];
        let found =
            run(command(&folder, "wiki", &[&option, "--", "search", "query=hound"]).envs(keys)).json();
        assert_eq!(each(&found["results"], "path"), ["pets.md"], "{found}");
        assert!(service.state().requests.iter().all(|head| head.contains(sign)), "{definition}");
        assert_eq!(
            service.state().texts.contains(&"search_query: hound".to_owned()),
            definition == "type: ollama"
        );
    }
}

#[test]
fn an_exact_identifier_and_a_pages_name_still_win() {
    let filler = "Many other matters are told of here at some length, none of them like the rest. ".repeat(8);
    let (service, folder) = (
        Service::start(),
        Folder::with([
            ("codes.md", format!("# Codes\n\n{filler} E4021 and max_retry_count and flatMap.\n")),
            ("crash.md", "# Crash\n\nError, failure, fault: error E4012 and a max retry count.\n".to_owned()),
            ("fault.md", format!("# Fault\n\n{filler}\n")),
        ]),
    );
    let mut client = embedded(&folder, &[&service.option()]);
    for query in ["E4021", "error E4021", "max_retry_count", "flatMap failure"] {
        assert_eq!(client.find(query)[0], "codes.md", "{query}");
    }
    assert_eq!((client.find("Fault")[0].as_str(), client.find("crash9999")), ("fault.md", vec![]));
}

#[test]
fn fault_25_a_small_mount_or_folder_is_searched_whole_by_vector() {
    let big = (0..2000).map(|n| (format!("big/p{n}.md"), format!("# P{n}\n\ncar car car\n")));
    let few = |place| {
        (0..3).map(move |n| {
            (format!("{place}/s{n}.md"), format!("---\ntags: [few]\n---\nA car, and other matters {n}.\n"))
        })
    };
    let folder = Folder::with(
        big.chain(few("small")).chain(few("big/corner")).chain([("empty/x.txt".into(), String::new())]),
    );
    let mounts = "wikimounts=[(name: big, root: wiki/big) | (name: small, root: wiki/small) | (name: empty, root: wiki/empty)]";
    let service = Service::start();
    let mut client =
        Client::connect(&mut folder.command(&["wiki", "homedir=home", mounts, &service.option()]));
    wait_for_vectors(&mut client);
    let mut find = |mut arguments: serde_json::Value| {
        (arguments["query"], arguments["limit"]) = ("automobile".into(), 3.into());
        let mut found = client.find_with(arguments);
        found.sort();
        found
    };
    assert_eq!(find(json!({"wiki": "small"})), ["@small/s0.md", "@small/s1.md", "@small/s2.md"]);
    assert_eq!(find(json!({"path": "@big/corner"})), find(json!({"wiki": "big", "tag": "few"})));
    assert_eq!(find(json!({"path": "@big/corner"})).len(), 3);
    assert_eq!(find(json!({"wiki": ["big", "small", "empty"]})), find(json!({})));
    assert_eq!(find(json!({})).len(), 3);
}

#[test]
fn search_works_while_passages_wait_and_the_newest_are_embedded_first() {
    let (service, folder) = (
        Service::start(),
        Folder::with((0..200).map(|n| (format!("old{n}.md"), format!("A held page {n}.\n")))),
    );
    for n in 0..200 {
        let file = std::fs::File::options().write(true).open(folder.path(&format!("old{n}.md"))).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    (0..64).for_each(|n| folder.write(&format!("young{n}.md"), format!("A puppy {n}.\n")));
    service.state().mood = Mood::Holding;
    let mut client = Client::connect(&mut command(&folder, "wiki", &[&service.option()]));
    eventually("the first batch is in", || embedding(&mut client)["coverage"] == 0.242);
    let found = client.call("search", json!({"query": "hound"}));
    assert!(
        each(&found["results"], "path")[0].starts_with("young")
            && warnings(&found).contains("24% of `primary`"),
        "{found}"
    );
    assert_eq!(client.find("held 17")[0], "old17.md");
    service.state().mood = Mood::Well;
    wait_for_vectors(&mut client);
}

#[test]
fn a_failing_service_leaves_search_lexical_and_says_so_until_it_is_back() {
    let (service, folder) = (Service::start(), Folder::with(PAGES));
    service.state().mood = Mood::Failing;
    let mut client = Client::connect(&mut command(&folder, "wiki", &[&service.option()]));
    for _ in 0..2 {
        eventually("the failure is named", || {
            let found = client.call("search", json!({"query": "puppy"}));
            assert!(
                each(&found["results"], "path") == ["pets.md"] && !found.to_string().contains(KEY),
                "{found}"
            );
            warnings(&found).contains("lexical only") && warnings(&found).contains("500")
        });
        assert!(embedding(&mut client)["error"].is_string());
        service.state().mood = Mood::Well;
        eventually("meaning is back", || client.find("hound") == ["pets.md"]);
        service.state().mood = Mood::Failing;
    }
    assert!(!client.log().contains(KEY));
}

#[test]
fn a_passage_that_the_service_refuses_holds_up_no_other() {
    let (service, folder) = (Service::start(), Folder::with(PAGES));
    folder.write("odd.md", "Something unspeakable.\n");
    folder.write("odder.md", "Something indigestible.\n");
    let mut client = Client::connect(&mut command(&folder, "wiki", &[&service.option()]));
    eventually("they are named", || {
        embedding(&mut client)["error"].to_string().contains("2 passages have no vector")
    });
    assert_eq!(embedding(&mut client)["coverage"], 0.666);
    assert_eq!(
        (client.find("hound"), client.find("unspeakable")),
        (vec!["pets.md".to_owned()], vec!["odd.md".to_owned()])
    );
    assert_eq!(client.find("vehicle"), ["garage.md"]);
}

#[test]
fn wiki_safe_matches_by_meaning_and_embeds_nothing_that_it_withholds() {
    let (service, folder) = (Service::start(), Folder::with(PAGES));
    folder.write("private.md", "---\nprivate: true\n---\n# SECRET\n\nkennel kennel\n");
    folder.write("notes.md", "# Notes\n\nSee [this](SECRET.md). <!-- SECRET dog -->\n");
    let mut client = Client::connect(&mut command(
        &folder,
        "wiki-safe",
        &[&service.option(), "wikirestrictprofile=relaxed"],
    ));
    let mut found = json!({});
    eventually("it is found", || {
        found = client.call("search", json!({"query": "hound"}));
        found["results"] != json!([])
    });
    assert_eq!((each(&found["results"], "title"), found.as_object().unwrap().len()), (vec!["Pets"], 1));
    assert_eq!(service.take_texts("SECRET"), [""; 0]);
}
