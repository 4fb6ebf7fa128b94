use super::NOTHING;
use crate::support::{Folder, run};

#[test]
fn the_language_decides_stems_and_stop_words() {
    let folder = Folder::with([("a.md", "Die Häuser der Stadt."), ("b.md", "Der Fluss fließt, running.")]);
    assert_eq!(folder.serve(&["wikilexical=(language: de)"]).find("der Haus"), ["a.md"]);
    assert_eq!(folder.serve(&[]).find("run"), ["b.md"]);
    assert_eq!(folder.serve(&["wikilexical=(language: none)"]).find("run"), NOTHING);
}

#[test]
fn synonyms_come_inline_or_from_a_file() {
    let folder = Folder::with([
        ("a.md", "Kubernetes"),
        ("b.md", "Single sign-on"),
        ("c.md", "SSO"),
        ("synonyms.txt", "\u{feff}# Rules\r\nK8s; Kubernetes\r\n\r\nsso, single sign on\r\nlogin => sso\r\n"),
    ]);
    for lexical in [
        "(synonyms: ['k8s, kubernetes' | 'sso, single sign on' | 'login => sso'])",
        r#"{"synonyms": [["k8s", "kubernetes"], ["sso", "single sign on"], "login => sso"]}"#,
        "(synonymsFile: synonyms.txt)",
        "(synonymsFile: wiki/synonyms.txt)",
    ] {
        let mut client = folder.serve(&[&format!("wikilexical={lexical}")]);
        assert_eq!(client.find("k8s"), ["a.md"], "{lexical}");
        assert_eq!(client.find("sso"), ["c.md", "b.md"]);
        assert_eq!(client.find("single sign-on"), ["b.md", "c.md"]);
        assert_eq!(client.find("login"), ["c.md"]);
    }
    folder.write("synonyms.txt", "a, b\nalone\n");
    let refused =
        run(&mut folder.command(&["wiki", "wikiroot=wiki", "wikilexical=(synonymsFile: synonyms.txt)"]));
    assert!(refused.code == 2 && refused.stderr.contains("line 2 is not a rule"), "{}", refused.stderr);
}

#[test]
fn a_synonyms_file_may_be_a_list_whose_groups_stay_apart() {
    let folder = Folder::with([("a.md", "automobile"), ("b.md", "bicycle")]);
    let option = "wikilexical=(synonymsFile: rules)";
    for rules in [
        r#"[["car", "automobile"], ["bike", "bicycle"]]"#,
        r#"["car, automobile", "bike, bicycle"]"#,
        "['car, automobile' | 'bike, bicycle']",
        "\u{feff}# Vehicles\r\n[\r\n  [\"car\",\r\n   \"automobile\"],\r\n  \"bike => bicycle\"\r\n]\r\n",
        "[car, automobile]\n[bike, bicycle]\n",
    ] {
        folder.write("rules", rules);
        let mut client = folder.serve(&[option]);
        assert_eq!(client.find("car"), ["a.md"], "{rules}");
        assert_eq!(client.find("bike"), ["b.md"], "{rules}");
    }
    for (rules, why) in [
        (r#"[["car", "automobile"], ["bike", "bicycle"]"#, "not JSON or SLON"),
        ("sso, login\n[[car, automobile], [bike, bicycle]]", "line 2 is part of a list"),
        (r#"{"car": "automobile", "bike": "bicycle"}"#, "must be a list"),
        (r#"[["car", "automobile"], ["bike"]]"#, "item 2 is not a rule"),
    ] {
        folder.write("rules", rules);
        let refused = run(&mut folder.command(&["wiki", "wikiroot=wiki", option]));
        assert!(refused.code == 2 && refused.stderr.contains(why), "{}", refused.stderr);
    }
}

#[test]
fn each_opt_in_finds_what_the_default_does_not() {
    let folder = Folder::with([
        ("a.md", "bahn colour"),
        ("b.md", "autobahn"),
        ("c.md", "color"),
        ("d.md", "The falcon is a raptor."),
        ("e.md", "A raptor hunts."),
    ]);
    for (opt_in, query, plain, added) in [
        ("ngrams", "bahn", "a.md", "b.md"),
        ("queryExpansion", "colour", "a.md", "c.md"),
        ("pseudoRelevanceFeedback", "falcon", "d.md", "e.md"),
    ] {
        assert_eq!(folder.serve(&[]).find(query), [plain]);
        assert_eq!(
            folder.serve(&[&format!("wikilexical=({opt_in}: true)")]).find(query),
            [plain, added],
            "{opt_in}"
        );
    }
    let folder = Folder::with([("1.md", "state the of art"), ("2.md", "state of the art")]);
    assert_eq!(folder.serve(&[]).find("state of the art"), ["1.md", "2.md"]);
    assert_eq!(folder.serve(&["wikilexical=(shingles: true)"]).find("state of the art"), ["2.md", "1.md"]);
}

#[test]
fn the_passage_size_can_be_set() {
    let folder = Folder::with([(
        "a.md",
        format!("{}needle\n", "A line of some forty characters, or so.\n\n".repeat(5)),
    )]);
    let start = |options| {
        folder.serve(options).call("search", serde_json::json!({"query": "needle"}))["results"][0]["lineStart"].take()
    };
    assert_eq!((start(&[]), start(&["wikiretrievalconfig=(passageChars: 64)"])), (1.into(), 9.into()));
}
