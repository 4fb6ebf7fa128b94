//! Searching.

use serde_json::{Value, json};

use super::{found, fresh, search, write};
use crate::support::each;

const FACTS: [&str; 7] = [
    "The user prefers tabs over spaces for indentation",
    "The staging database runs PostgreSQL 16 on port 5433",
    "Deploys go out on Thursdays after the standup",
    "Alice is allergic to peanuts",
    "We bought a résumé parser, and call it from build_index.py",
    "東京の事務所は月曜日に休み",
    "The user lives in Lisbon",
];

#[test]
fn a_related_query_finds_its_memory_and_an_unrelated_one_nothing() {
    let queries = [
        "what indentation does the user prefer?",
        "which port is postgres on",
        "when do we deploy",
        "Can Alice eat a peanut butter sandwich?",
        "did we buy a RESUME parser",
        "事務所の休み",
        "where does the user live",
    ];
    let (_folder, mut client) = fresh(&[]);
    // From a store of one memory on.
    for (fact, query) in FACTS.into_iter().zip(queries) {
        write(&mut client, json!(fact));
        assert_eq!(search(&mut client, query), [fact], "{query}");
        for unrelated in
            ["what is the capital of France", "the user's favourite movie genre", "what's the weather today"]
        {
            assert_eq!(search(&mut client, unrelated), [""; 0], "{unrelated}");
        }
    }
    assert_eq!(search(&mut client, "build_index.py"), [FACTS[4]]);
    write(&mut client, json!({"value": "Use pnpm, not npm", "kind": "pitfall"}));
    for query in ["pnpm install fails with a lockfile error", "known pitfalls"] {
        assert_eq!(search(&mut client, query), ["Use pnpm, not npm"]);
    }
    assert!(
        client
            .failure("invalid-argument", "memory_search", json!({"kind": "pitfalls"}))
            .contains("`pitfall`")
    );
}

#[test]
fn policies_cut_one_ranking_at_different_scores() {
    let (_folder, mut client) = fresh(&[]);
    write(&mut client, json!({"value": "The kafka broker needs a restart", "at": "2020-01-01"}));
    (1..8).for_each(|day| {
        _ = write(
            &mut client,
            json!({"value": format!("A restart fixed ticket {day}"), "at": format!("2021-01-0{day}")}),
        )
    });
    let mut scores = |query: &str, policy: &str| -> Vec<f64> {
        let reply = client.call("memory_search", json!({"query": query, "policy": policy}));
        reply["results"].as_array().unwrap().iter().map(|hit| hit["score"].as_f64().unwrap()).collect()
    };
    let all = scores("kafka restart", "exhaustive-v1");
    assert!(
        all.len() == 8 && all.is_sorted_by(|a, b| a >= b) && all[0] > 0.6 && all[0] <= 1.0 && all[7] > 0.0
    );
    assert_eq!(
        (scores("kafka restart", "strict-v1"), scores("kafka restart", "balanced-v1")),
        (all[..5].to_vec(), all)
    );
    let policies = ["strict-v1", "balanced-v1", "exhaustive-v1"];
    assert_eq!(policies.map(|policy| scores("restart toaster oven bread crumbs", policy).len()), [0, 0, 8]);
}

#[test]
fn fault_43_filters_are_exact_and_come_before_the_limit() {
    let (_folder, mut client) = fresh(&[]);
    write(
        &mut client,
        json!({"value": "An old note on the gateway, among other things", "tags": ["API", "a_%*"], "kind": "pitfall", "space": "work", "at": "2020-02-03T23:00:00Z"}),
    );
    (0..120).for_each(|at| {
        _ = write(&mut client, json!({"value": format!("gateway {at}"), "tags": ["rapid", "a_%*"]}))
    });
    for mut filter in [
        json!({"tags": ["api"]}),
        json!({"tags": ["api", "a_%*"]}),
        json!({"kind": "pitfall"}),
        json!({"space": "Work"}),
        json!({"until": "2020-02-03"}),
    ] {
        filter["limit"] = 1.into();
        for query in [Value::Null, json!("gateway")] {
            filter["query"] = query;
            assert!(
                matches!(&found(&mut client, filter.clone())[..], [only] if only.starts_with("An old")),
                "{filter}"
            );
        }
    }
    [json!(["api", "rapid"]), json!(["a%"]), json!(["ap"])]
        .into_iter()
        .for_each(|tags| assert!(found(&mut client, json!({"tags": tags})).is_empty()));
    assert_eq!(found(&mut client, json!({"since": "2020-02-04"})).len(), 120);
    assert_eq!(
        std::collections::BTreeSet::from_iter(found(&mut client, json!({"query": "gateway"}))).len(),
        121
    );
    for odd in ["what's a.b, c?", "\"AND (", "=tag:api", "*", "\u{0}\u{301}", "%"] {
        client.call("memory_search", json!({"query": odd}));
    }
}

#[test]
fn dates_subjects_answers_and_links_count() {
    let (_folder, mut client) = fresh(&[]);
    for (value, at) in [
        ("The outage was in billing", "2025-03-04T10:00Z"),
        ("The outage was in search", "2025-06-10T10:00Z"),
        ("The outage was in login", "2025-09-01T10:00Z"),
        ("Ada reviews for Eva", "2024-01-01T10:00Z"),
        ("Eva reviews for Ada", "2024-02-01T10:00Z"),
        ("Which queue library did you choose?", "2023-01-01T10:00Z"),
        ("NATS, since it is small", "2023-01-01T10:01Z"),
        ("Lunch is at one", "2023-01-01T10:02Z"),
    ] {
        write(&mut client, json!({"value": value, "at": at}));
    }
    assert_eq!(search(&mut client, "the outage in March 2025")[0], "The outage was in billing");
    assert_eq!(search(&mut client, "what happened on 10 June 2025?"), ["The outage was in search"]);
    assert_eq!(
        search(&mut client, "what changed since May 2025"),
        ["The outage was in login", "The outage was in search"]
    );
    assert_eq!(search(&mut client, "what happened before 2024").len(), 3);
    assert_eq!(search(&mut client, "whom does Ada review")[0], "Ada reviews for Eva");
    assert_eq!(
        search(&mut client, "queue library"),
        ["Which queue library did you choose?", "NATS, since it is small"]
    );

    let [a, b, c] = ["Invoices are late", "The printer has no ink", "Nobody orders supplies"]
        .map(|value| write(&mut client, json!(value)));
    client.call("memory_link", json!({"from": b, "to": a, "type": "Causes"}));
    client.call("memory_link", json!({"from": c, "to": b, "type": "causes"}));
    assert_eq!(search(&mut client, "late invoices"), ["Invoices are late", "The printer has no ink"]);
    let related =
        client.call("memory_related", json!({"id": a, "depth": 2, "type": "causes"}))["results"].take();
    assert_eq!((each(&related, "id"), each(&related, "direction")), (vec![&*b, &*c], vec!["in"; 2]));
    client.call("memory_link", json!({"from": b, "to": a, "type": "causes", "remove": true}));
    assert_eq!(search(&mut client, "late invoices").len(), 1);
}

#[test]
fn a_store_keeps_its_language() {
    let (folder, mut client) = fresh(&[]);
    write(&mut client, json!("Die Häuser der Straße"));
    assert_eq!(search(&mut client, "der Bahnhof").len(), 1);
    write(&mut super::open(&folder, &[super::SQLITE, "memorylanguage=de"]), json!("Noch etwas"));
    assert_eq!((search(&mut client, "Haus").len(), search(&mut client, "der Bahnhof").len()), (1, 0));
}

#[test]
fn preferences_come_with_any_goal_and_an_epoch_is_no_whole_day() {
    let (_folder, mut client) = fresh(&[]);
    write(&mut client, json!({"value": "The user prefers pnpm.", "kind": "preference"}));
    let context = client.call("memory_context", json!({"goal": "deploy the app"}));
    assert!(context["text"].as_str().unwrap().contains("pnpm"), "{context}");
    write(&mut client, json!({"value": "The kettle broke.", "at": "2025-01-19T20:00:00Z"}));
    assert_eq!(found(&mut client, json!({"until": "1737280800"})).len(), 0);
    assert_eq!(found(&mut client, json!({"until": "2025-01-19"})).len(), 1);
}
