//! A cooldown holds back new text of a page that was read, and nothing else.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{COOLDOWN, IN_MEMORY, INVALID, chars, first, granted, in_parallel, over_http, over_stdio, query};
use crate::support::{Client, Folder, Random, each, eventually};

const ANSWERS: usize = 40;

/// One long page. Each section has the word `common`, and words of its own: `topic0`, `answer0` and so on.
fn faq() -> Folder {
    let sections: String =
        (0..ANSWERS).map(|n| format!("## About topic{n}\n\nThe common answer{n}.\n\n")).collect();
    Folder::with([("faq.md", format!("# FAQ\n\n{sections}")), ("other.md", "# Other\n\ncommon".to_owned())])
}

/// Searches, and reads the first result with `arguments`.
#[track_caller]
fn ask(client: &mut Client, text: &str, mut arguments: Value) -> Result<Value, Value> {
    arguments["reference"] = first(&client.call("search", query(text)))["reference"].take();
    client.attempt("read", arguments)
}

fn shown(client: &mut Client, text: &str) -> Vec<String> {
    let found = client.call("search", query(text));
    ["title", "description"].iter().flat_map(|key| each(&found["results"], key)).map(str::to_owned).collect()
}

/// The rules of cooldowns that every ledger must keep. `redis` runs them too.
pub fn check_cooldowns(options: &[&str], mut fresh_id: impl FnMut() -> String) {
    let folder = faq();
    let mut start = |limits: &[&str]| over_stdio(&folder, &[options, &[&fresh_id()], limits].concat());

    // Neither an offer nor a wrong guess starts a cooldown.
    let mut client = start(&[]);
    let offered = shown(&mut client, "common topic20");
    assert_eq!(shown(&mut client, "common topic20"), offered);
    assert!(shown(&mut client, "topic39")[1].contains("answer39"));
    for guess in [json!({"section": "Prices"}), json!({"startLine": 2, "endLine": 2})] {
        assert_eq!(ask(&mut client, "topic39", guess).unwrap_err()["error"], INVALID);
    }
    let answer = ask(&mut client, "topic20", json!({})).unwrap();
    assert!(answer["content"].as_str().unwrap().contains("answer20") && answer["notice"].is_null());

    // The first question again, a rewording, and another question that the excerpt answers.
    assert_eq!(shown(&mut client, "common topic20"), offered);
    for text in ["topic20", "what is answer20", "topic22"] {
        assert_eq!(ask(&mut client, text, json!({})), Ok(answer.clone()), "{text}");
    }
    let inside = ask(&mut client, "topic20", json!({"section": "About topic21"})).unwrap();
    assert!(inside["content"].as_str().unwrap().starts_with("## About topic21\n\nThe common answer21."));

    // New text is held back, by name, in a description and in a read.
    let found = client.call("search", query("topic39"));
    let result = &found["results"][0];
    assert!(result["title"] == "FAQ" && result["description"].as_str().unwrap().contains("cooldown"));
    let held = client.call("read", first(&found));
    assert!(held["content"] == answer["content"] && held["notice"].as_str().unwrap().contains("cooldown"));
    let section = ask(&mut client, "topic20", json!({"section": "About topic39"})).unwrap_err();
    let lines = ask(&mut client, "topic20", json!({"startLine": 1})).unwrap_err();
    assert_eq!([&section["error"], &lines["error"]], [COOLDOWN; 2]);
    for reply in [result, &held, &section] {
        assert!((3000..=3600).contains(&reply["retryAfterSeconds"].as_u64().unwrap()), "{reply}");
    }

    // What is given again is charged again, and a read that the cooldown refuses is free.
    let mut client =
        start(&["wikirestrictmaxreads=2", "wikirestrictmaxchars=600", "wikirestrictreadlines=3"]);
    let mut disclosed = 0;
    for (text, section) in [("topic1", None), ("topic9", Some("About topic9")), ("topic9", None)] {
        let found = client.call("search", query(text));
        let read =
            client.attempt("read", json!({"reference": first(&found)["reference"], "section": section}));
        assert_eq!(read.is_ok(), section.is_none());
        disclosed += chars(&found) + read.as_ref().map_or(0, chars);
    }
    let refusal = loop {
        match client.attempt("search", query("topic1")) {
            Ok(found) => disclosed += chars(&found),
            Err(refusal) => break refusal,
        }
    };
    assert_eq!((&refusal["budget"], &refusal["used"]), (&json!("characters"), &json!(disclosed)));

    // The description of a result that was read stays, wherever the read went.
    let mut client = start(&[]);
    let offered = shown(&mut client, "topic39");
    ask(&mut client, "topic39", json!({"section": "About topic1"})).unwrap();
    assert_eq!(shown(&mut client, "topic39"), offered);

    // Reading the excerpt again does not prolong the cooldown.
    let mut client = start(&[
        "wikirestrictpagecooldown=2",
        "wikirestrictmaxsearches=200",
        "wikirestrictmaxreads=100",
        "wikirestrictmaxchars=500000",
    ]);
    ask(&mut client, "topic1", json!({})).unwrap();
    eventually("the cooldown ends", || {
        std::thread::sleep(std::time::Duration::from_millis(100));
        ask(&mut client, "topic39", json!({})).unwrap()["content"].as_str().unwrap().contains("answer39")
    });

    // Of reads of different parts at once, one starts the cooldown.
    let server = over_http(&folder, &[options, &[&fresh_id()]].concat());
    let reads = in_parallel(12, |n| {
        let found = first(&server.attempt("", "search", query("topic39")).unwrap());
        server.attempt(
            "",
            "read",
            json!({"reference": found["reference"], "section": format!("About topic{n}")}),
        )
    });
    assert_eq!(granted(&reads), 1);
}

#[test]
fn the_memory_ledger_keeps_the_rules_of_cooldowns() {
    check_cooldowns(&[], || IN_MEMORY.to_owned());
}

#[test]
fn the_default_ledger_keeps_the_rules_of_cooldowns() {
    let mut homes = 0..;
    check_cooldowns(&[], || format!("homedir=home{}", homes.next().unwrap()));
}

#[test]
fn no_calls_get_new_text_of_a_page_that_was_read() {
    let answers = |reply: &str| -> BTreeSet<_> {
        (0..ANSWERS).filter(|n| reply.contains(&format!("answer{n}."))).collect()
    };
    for seed in 0..4 {
        let mut random = Random(seed);
        let folder = faq();
        let roomy =
            ["wikirestrictmaxsearches=200", "wikirestrictmaxreads=100", "wikirestrictmaxchars=500000"];
        let mut client = over_stdio(&folder, &[&roomy[..], &[IN_MEMORY]].concat());
        let read = ask(&mut client, &format!("topic{}", random.below(ANSWERS)), json!({})).unwrap();
        let had = answers(&read.to_string());
        assert!(!had.is_empty());
        for _ in 0..80 {
            let found = client.call("search", query(&format!("answer{}", random.below(ANSWERS))));
            let line = 1 + random.below(4 * ANSWERS);
            let mut arguments = match random.below(3) {
                0 => json!({}),
                1 => json!({"section": format!("About topic{}", random.below(ANSWERS))}),
                _ => json!({"startLine": line, "endLine": line + random.below(9)}),
            };
            arguments["reference"] = first(&found)["reference"].take();
            let replies = format!("{found} {:?}", client.attempt("read", arguments));
            assert!(answers(&replies).is_subset(&had), "seed {seed}: {replies}");
        }
    }
}

#[test]
fn a_correction_shows_in_the_excerpt_and_the_rest_stays_held_back() {
    let folder = faq();
    let mut client = over_stdio(&folder, &["wikirestrictreadlines=3", "wikirestrictmaxsearches=200"]);
    assert_eq!(
        ask(&mut client, "topic1", json!({})).unwrap()["content"],
        "## About topic1\n\nThe common answer1."
    );
    folder.write("faq.md", folder.read("faq.md").replace("answer1.", "answer1 has been corrected."));
    let after = ask(&mut client, "topic39", json!({})).unwrap();
    assert_eq!(after["content"], "## About topic1\n\nThe common answer1 has been corrected.");

    folder.write("faq.md", "# FAQ\n\ntopic39");
    assert_eq!(ask(&mut client, "topic39", json!({})).unwrap_err()["error"], COOLDOWN);
}

#[test]
fn a_page_on_one_line_cools_too() {
    let folder = Folder::with([("a.md", format!("# Long\n\nneedle {} thimble", "é語 ".repeat(4000)))]);
    let mut client = over_stdio(&folder, &[]);
    let start = ask(&mut client, "needle", json!({})).unwrap();
    assert_eq!(chars(&start), 6000);
    let found = client.call("search", query("thimble"));
    let end = client.call("read", first(&found));
    assert!(end["content"] == start["content"] && end["notice"].is_string());
    assert!(!found.to_string().contains("thimble"), "{found}");
}

#[test]
fn an_edit_above_an_excerpt_does_not_change_the_answer() {
    let folder = faq();
    let mut client = over_stdio(&folder, &[]);
    let answer = ask(&mut client, "topic20", json!({})).unwrap();
    folder.write("faq.md", "News.\n\n".repeat(60) + &folder.read("faq.md"));
    eventually("the edit is seen", || shown(&mut client, "news").len() == 2);
    assert_eq!(ask(&mut client, "topic20", json!({})), Ok(answer));
}
