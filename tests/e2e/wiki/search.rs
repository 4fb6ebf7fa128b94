use serde_json::json;

use super::NOTHING;
use crate::support::{Folder, each};

#[test]
fn a_hit_names_the_passage_that_read_returns() {
    let filler = "Nothing of note stands here.\n\n".repeat(80);
    let text = format!(
        "---\ntitle: Runbook\n---\n\n## Intro\n\n{filler}## Retries\n\nA failed job is retried with backoff.\n\n## End\n\n{filler}"
    );
    let folder =
        Folder::with([("ops/runbook.md", text.replace('\n', "\r\n")), ("other.md", "A job.".to_owned())]);
    let mut client = folder.serve(&[]);
    let result = client.call("search", json!({"query": "How are failed jobs retried?"}));
    assert!(result.as_object().unwrap().keys().eq(["query", "backend", "results"]));
    assert_eq!(each(&result["results"], "path"), ["ops/runbook.md", "other.md"]);

    let mut hit = result["results"][0].clone();
    assert!(hit["score"].take().as_f64().unwrap() > 2.0 * result["results"][1]["score"].as_f64().unwrap());
    let expected = json!({
        "ref": "wiki:ops/runbook.md", "path": "ops/runbook.md", "title": "Runbook", "heading": "Retries",
        "summary": "## Retries A failed job is retried with backoff.", "score": null, "lineStart": 167, "lineEnd": 169,
    });
    assert_eq!(hit, expected);
    let read = client.call("read", json!({"path": hit["ref"], "startLine": 167, "endLine": 169}));
    assert_eq!(read["body"], "## Retries\n\nA failed job is retried with backoff.");

    let around = client.call("search", json!({"query": "backoff", "contextLines": 2}))["results"][0].take();
    assert_eq!((&around["line"], &around["contextBefore"]), (&json!(169), &json!(["## Retries", ""])));
}

#[test]
fn faults_18_to_20_any_query_finds_the_page_that_holds_it() {
    let cases = [
        ("don't", "Please don’t."),
        ("state: open", "The state is open."),
        ("MB/s", "It reads 40 MB/s."),
        ("why, then?", "Why then wait?"),
        ("\"unclosed", "An unclosed tag."),
        ("(zeta", "zeta"),
        ("-x", "Pass -x here."),
        ("retry OR", "We retry."),
        ("ADR-0042", "See ADR-0042."),
        ("ADR-0043", "ADR-0043 replaces the other ADR, number 0042."),
        ("load_user_config", "Call `load_user_config()`."),
        ("load user config quickly", "Load user config, load user config quickly."),
        ("3.14.2", "Version 3.14.2."),
        ("2.14.3", "Version 2.14.3."),
        ("src/main.rs", "Edit crates/app/src/main.rs first."),
        ("@scope/pkg", "Install @scope/pkg."),
        ("Array.prototype.flatMap", "Use Array.prototype.flatMap."),
        ("parse http header", "parseHTTPHeader(line)"),
        ("C++", "Written in C++."),
        ("C#", "Written in C#."),
        ("C", "C, plain C, only C."),
        ("検索", "全文検索の設定"),
        ("数据库", "如何备份数据库文件"),
        ("猫", "我的猫很小"),
        ("검색", "전문검색을 설정합니다"),
        ("привет", "Привет, мир"),
        ("resume", "My re\u{301}sume\u{301}."),
        ("naïve café", "A naive cafe."),
        ("??=", "Assign with `??=`."),
        ("🦀", "Ferris 🦀"),
    ];
    let folder =
        Folder::with(cases.iter().enumerate().map(|(n, (_, text))| (format!("page{}.md", 100 + n), text)));
    let mut client = folder.serve(&[]);
    for (n, (query, _)) in cases.iter().enumerate() {
        assert_eq!(client.find(query).first(), Some(&format!("page{}.md", 100 + n)), "{query}");
    }
    for query in ["ADR-0042", "3.14.2", "src/main.rs", "@scope/pkg", "検索"] {
        assert_eq!(client.find(&format!("\"{query}\"")), client.find(query)[..1], "{query}");
    }
    for query in
        ["\"", "\"\"", "*", "\\", "a:[1 TO", "\u{0}", "\u{301}", &"word ".repeat(1500), &"🦀".repeat(8000)]
    {
        client.call("search", json!({"query": query}));
    }
    client.failure("invalid-argument", "search", json!({"query": "  "}));
}

#[test]
fn a_phrase_must_stand_in_order_unless_it_is_part_of_a_question() {
    let folder = Folder::with([
        ("a.md", "The [rate](limits.md) limit of\nthe API."),
        ("b.md", "Limit the rate. Limit it, rate it. The API of the gateway rejects bursts."),
    ]);
    let mut client = folder.serve(&[]);
    assert_eq!(client.find("\"rate limit of the API\""), ["a.md"]);
    assert_eq!(client.find("“limit the rate” api"), ["b.md"]);
    let none = client.call("search", json!({"query": "\"api limit\""}));
    assert!(
        none["results"] == json!([]) && none["warnings"][0].as_str().unwrap().contains("without the quotes")
    );
    assert_eq!(client.find("why does the gateway reject sudden bursts with \"api limit\""), ["b.md", "a.md"]);
}

#[test]
fn fault_21_no_word_is_mandatory_and_shared_front_matter_does_not_crowd() {
    let page = |body: &str| format!("---\nstatus: stable\nowner: platform team\n---\n{body}\n");
    let folder = Folder::with([
        ("a.md", page("Rotate signing keys monthly.")),
        ("b.md", page("Keys open doors.")),
        ("c.md", page("The platform is stable.")),
        ("d.md", page("What is it about?")),
    ]);
    let mut client = folder.serve(&[]);
    assert_eq!(client.find("rotate signing keys xylophone monthly"), ["a.md", "b.md"]);
    assert_eq!(client.find("stable platform")[0], "c.md");
    assert_eq!(client.find("what is the xylophone"), NOTHING);
}

#[test]
fn names_come_first_and_titles_headings_and_tags_weigh_more() {
    let filler = "Plain words fill this page up. ".repeat(10);
    let folder = Folder::with([
        ("body.md", format!("# One\n\n## Part\n\nA kestrel. {filler}")),
        ("heading.md", format!("# Two\n\n## Kestrel part\n\n{filler}")),
        ("title.md", format!("---\ntitle: Kestrel care\n---\n{filler}")),
        ("tag.md", format!("---\ntags: [kestrel]\n---\n{filler}")),
        (
            "spam.md",
            "# Notes on the deploy guide, oncall and flatMap\n\n".to_owned()
                + &"deploy guide oncall flatMap retry policy. ".repeat(30),
        ),
        ("x.md", "---\ntitle: Deploy Guide\naliases: [On-call]\n---\nText.".to_owned()),
        ("array/flatmap/index.md", "# Array.prototype.flatMap()\n".to_owned()),
        ("adr/0042-retry-policy.md", "Text.".to_owned()),
        ("css/pseudo.md", "# ::before (:before)\n".to_owned()),
        ("dom/before/index.md", "# Node.before()\n\nbefore before".to_owned()),
        ("upper.md", "# Window\n".to_owned()),
        ("lower.md", "# window\n\nwindow window".to_owned()),
    ]);
    let mut client = folder.serve(&[]);
    let by_field = client.find("kestrel");
    assert_eq!(
        (by_field.len(), by_field[0].as_str(), by_field[3].as_str()),
        (4, "title.md", "body.md"),
        "{by_field:?}"
    );
    for (name, path) in [
        ("deploy guide", "x.md"),
        ("oncall", "x.md"),
        ("flatMap", "array/flatmap/index.md"),
        ("Array.prototype.flatMap", "array/flatmap/index.md"),
        ("retry policy", "adr/0042-retry-policy.md"),
        ("adr/0042-retry-policy.md", "adr/0042-retry-policy.md"),
        ("Array.flatMap", "array/flatmap/index.md"),
        ("::before", "css/pseudo.md"),
        ("Window", "upper.md"),
        ("window", "lower.md"),
    ] {
        assert_eq!(client.find(name)[0], path, "{name}");
    }
}

#[test]
fn a_word_with_no_hit_falls_back_to_near_matches() {
    let folder = Folder::with([
        ("a.md", "Kubernetes configuration."),
        ("b.md", "Receive a form."),
        ("c.md", "A farm, ticket1234."),
    ]);
    let mut client = folder.serve(&[]);
    for (typo, path) in [
        ("configuraton", "a.md"),
        ("kuberneets", "a.md"),
        ("kubarnetis", "a.md"),
        ("kuber", "a.md"),
        ("recieve", "b.md"),
    ] {
        assert_eq!(client.find(typo), [path], "{typo}");
    }
    assert_eq!(
        client.call("search", json!({"query": "recieve"}))["nearMatches"],
        json!({"recieve": ["receive"]})
    );
    assert_eq!(client.find("form"), ["b.md"]);
    assert_eq!(client.find("ticket1235"), NOTHING);
    assert_eq!(client.find("\"recieve\""), NOTHING);
}

#[test]
fn filters_apply_before_the_limit() {
    let mut files: Vec<_> =
        (0..60).map(|n| (format!("guides-old/{n}.md"), "deploy deploy deploy".to_owned())).collect();
    files.push(("guides/a.md".into(), "---\ntags: [API, ops/db]\n---\nOne deploy among other words.".into()));
    files.push(("guides/b.md".into(), "One deploy among other words. #rapid #ops".into()));
    let folder = Folder::with(files);
    let mut client = folder.serve(&[]);
    for (mut arguments, expected) in [
        (json!({"path": "guides"}), &["guides/a.md", "guides/b.md"][..]),
        (json!({"path": "/Guides/"}), &["guides/a.md", "guides/b.md"]),
        (json!({"path": "guides/b.md"}), &["guides/b.md"]),
        (json!({"path": "nowhere"}), &[]),
        (json!({"tag": "api"}), &["guides/a.md"]),
        (json!({"tag": ["#ops", "rapid"]}), &["guides/b.md"]),
        (json!({"tag": "api|rapid"}), &["guides/a.md", "guides/b.md"]),
        (json!({"tag": "ops", "regex": true}), &["guides/a.md", "guides/b.md"]),
    ] {
        (arguments["query"], arguments["limit"]) = ("deploy".into(), 2.into());
        let mut found = client.find_with(arguments.clone());
        found.sort();
        assert_eq!(found, expected, "{arguments}");
    }
    for tool in ["search", "retrieve"] {
        assert_eq!(
            client.call(tool, json!({"query": "deploy", "path": "nope"}))["warnings"],
            json!(["There is no page under `nope`."])
        );
        assert_eq!(
            client.call(tool, json!({"query": "deploy", "tag": "nope"}))["warnings"],
            json!(["No page here has those tags."])
        );
    }
    assert_eq!(client.call("list", json!({"tag": "ops"}))["pages"], json!(["guides/a.md", "guides/b.md"]));
    assert_eq!(client.find_with(json!({"query": "deploy", "limit": 500})).len(), 20);
}

#[test]
fn regex_and_case_sensitive_searches_scan() {
    let folder = Folder::with([
        ("a.md", "# A\n\nintro\n\n## B\n\nCode E1042 in Rust\n"),
        ("b.md", "rust"),
        ("c.md", "---\nid: E7\n---\nText"),
    ]);
    let mut client = folder.serve(&[]);
    let result = client.call("search", json!({"query": r"e\d{4}\b", "regex": true}));
    let hit = &result["results"][0];
    assert_eq!(
        (&result["backend"], &hit["heading"], &hit["lineStart"], &hit["lineEnd"]),
        (&json!("scan"), &json!("B"), &json!(5), &json!(7))
    );
    assert_eq!(client.find_with(json!({"query": "Rust", "caseSensitive": true})), ["a.md"]);
    assert_eq!(client.call("search", json!({"query": "^id:", "regex": true}))["results"][0]["lineStart"], 2);
    assert!(
        client
            .failure("invalid-argument", "search", json!({"query": "(", "regex": true}))
            .contains("unclosed group")
    );
    client.failure("invalid-argument", "search", json!({"query": r"(\w{1000}){1000}", "regex": true}));

    let cut =
        folder.serve(&["wikisearchscanbudget=1"]).call("search", json!({"query": "rust", "regex": true}));
    assert_eq!(
        (&cut["truncated"], &cut["scanned"], &cut["scanBudget"]),
        (&json!(true), &json!(1), &json!(1))
    );
}

#[test]
fn fault_13_no_cut_splits_a_character_or_shifts_the_match() {
    let folder = Folder::with(
        ["İ", "é", "→", "語", "🦀"].map(|c| (format!("{c}.md"), format!("{0} Needle {0}", c.repeat(999)))),
    );
    let mut client = folder.serve(&[]);
    for (tool, arguments, list, key) in [
        ("search", json!({"query": "needle"}), "results", "summary"),
        ("search", json!({"query": "needle", "regex": true}), "results", "summary"),
        ("grep", json!({"pattern": "NEEDLE"}), "matches", "text"),
        ("retrieve", json!({"query": "needle", "maxChars": 101}), "passages", "text"),
    ] {
        let result = client.call(tool, arguments);
        let texts = each(&result[list], key);
        assert!(
            !texts.is_empty()
                && texts.iter().all(|text| text.contains("Needle") && !text.contains('\u{fffd}')),
            "{result}"
        );
    }
}

#[test]
fn only_a_managed_wikis_control_pages_are_left_out() {
    let folder = Folder::with([
        ("AGENTS.md", "heron"),
        ("index.md", "---\ntags: [index]\n---\nheron"),
        ("a/index.md", "heron"),
        ("a/log.md", "heron"),
        ("@types/@@species/index.md", "heron"),
    ]);
    assert_eq!(folder.serve(&[]).find("heron").len(), 5);
    folder.write(
        "log.md",
        "heron\n\n## [2026-08-20] write | A — a.md\n\n## [2026-08-21] move | a.md → b.md — b.md\n",
    );
    let mut client = folder.serve(&[]);
    for regex in [false, true] {
        let mut found = client.find_with(json!({"query": "heron", "regex": regex}));
        found.sort();
        assert_eq!(found, ["@types/@@species/index.md", "a/index.md", "a/log.md"]);
    }
    assert_eq!(client.call("read", json!({"path": "AGENTS.md"}))["body"], "heron");
    assert_eq!(client.call("read", json!({"path": "@types/@@species/index.md"}))["body"], "heron");
    let context = client.call("context", json!({}));
    assert_eq!((&context["pages"], &context["sections"]), (&json!(6), &json!(["@types/", "a/"])));
    assert_eq!(
        context["recent"],
        json!(["[2026-08-21] move | a.md → b.md — b.md", "[2026-08-20] write | A — a.md"])
    );
}

#[test]
fn retrieve_packs_the_best_passages_into_its_budget() {
    let section = |n: usize| {
        format!("## Part {n}\n\nThe backup runs nightly. {}\n\n", "More words follow. ".repeat(20))
    };
    let folder = Folder::with([
        (
            "a.md",
            format!(
                "# A\n\n{}## Restore\n\nRestore a backup with the restore tool.\n",
                (0..30).map(section).collect::<String>()
            ),
        ),
        ("b.md", "Unrelated.".to_owned()),
    ]);
    let mut client = folder.serve(&[]);
    assert_eq!(
        client.call("retrieve", json!({"query": "restore backup"}))["passages"][0]["heading"],
        "Restore"
    );
    for (budget, truncated) in [(8000, true), (1000, true), (32_000, false)] {
        let result = client.call("retrieve", json!({"query": "nightly backup", "maxChars": budget}));
        let used: usize = each(&result["passages"], "text").iter().map(|text| text.chars().count()).sum();
        assert!(used <= budget && (used > budget - 500 || !truncated), "{used} of {budget}");
        assert_eq!(result.get("truncated").is_some(), truncated);
        for passage in result["passages"].as_array().unwrap() {
            let lines = json!({"path": passage["path"], "startLine": passage["lineStart"], "endLine": passage["lineEnd"]});
            assert_eq!(client.call("read", lines)["body"], passage["text"]);
        }
    }
    assert_eq!(
        client.call("retrieve", json!({"query": "xylophone"})),
        json!({"query": "xylophone", "passages": []})
    );
}
