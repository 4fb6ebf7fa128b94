//! What leaves the server.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{EXHAUSTED, INVALID, NO_COOLDOWN, chars, first, over_http, over_stdio, pages, query};
use crate::support::{Client, Folder, Random, each, eventually, run};

const ROOMY: [&str; 3] =
    ["wikirestrictprofile=relaxed", "wikirestrictmaxsearches=200", "wikirestrictmaxreads=100"];

fn titles(client: &mut Client, text: &str) -> Vec<String> {
    each(&client.call("search", query(text))["results"], "title").into_iter().map(str::to_owned).collect()
}

fn read(client: &mut Client, text: &str, mut arguments: Value) -> Result<String, Value> {
    arguments["reference"] = first(&client.call("search", query(text)))["reference"].take();
    client.attempt("read", arguments).map(|read| read["content"].as_str().unwrap().to_owned())
}

#[test]
fn there_are_two_tools_with_the_originals_shapes_and_no_resources() {
    let folder =
        Folder::with([("a.md", "---\ntitle: Backups\ndescription: How to keep data\n---\nRun nightly.\n")]);
    let mut client = over_stdio(&folder, &[NO_COOLDOWN]);
    assert_eq!(each(&client.tools(), "name"), ["search", "read"]);
    assert_eq!(client.request("resources/list", json!({}))["result"]["resources"], json!([]));
    assert!(client.request("resources/read", json!({"uri": "wiki:a.md"}))["error"].is_object());

    let as_the_original = json!({"query": "data", "limit": 99, "regex": true, "caseSensitive": true, "contextLines": 2, "path": "x"});
    let found = client.call("search", as_the_original);
    let reference = first(&found)["reference"].as_str().unwrap().to_owned();
    assert!(reference.len() == 32 && reference.bytes().all(|digit| b"0123456789abcdef".contains(&digit)));
    assert_eq!(
        found,
        json!({"results": [{"title": "Backups", "description": "How to keep data", "reference": reference}]})
    );
    assert_ne!(first(&client.call("search", query("nightly"))), first(&found));
    assert_eq!(
        client.call("read", json!({"path": reference, "compact": true})),
        json!({"content": "Run nightly."})
    );
}

#[test]
fn the_excerpt_is_centred_on_the_match_and_parts_obey_the_same_limits() {
    let lines = |range: std::ops::RangeInclusive<usize>| {
        range.map(|n| format!("line {n}")).collect::<Vec<_>>().join("\n")
    };
    let text = format!(
        "---\ntitle: T\n---\n{}\n## Deep\n{}\nthe needle\n{}\n",
        lines(1..=100),
        lines(102..=149),
        lines(151..=400)
    );
    let folder = Folder::with([
        ("a.md", text),
        ("long.md", format!("{} thimble {}", "語".repeat(900), "é".repeat(900))),
    ]);
    let mut client =
        over_stdio(&folder, &[NO_COOLDOWN, "wikirestrictreadlines=5", "wikirestrictreadchars=60"]);
    for (arguments, expected) in [
        (json!({}), "line 148\nline 149\nthe needle\nline 151\nline 152".to_owned()),
        (json!({"startLine": 2, "endLine": 3}), lines(2..=3)),
        (json!({"startLine": 10, "endLine": 300}), lines(10..=14)),
        (json!({"startLine": 399}), lines(399..=400)),
        (json!({"section": "## deep", "startLine": 1}), format!("## Deep\n{}", lines(102..=105))),
    ] {
        assert_eq!(read(&mut client, "needle", arguments), Ok(expected));
    }
    assert_eq!(
        read(&mut client, "thimble", json!({})),
        Ok(format!("{} thimble {}", "語".repeat(29), "é".repeat(22)))
    );
    for arguments in [
        json!({"section": "Dee"}),
        json!({"startLine": 0}),
        json!({"startLine": -3}),
        json!({"startLine": 401}),
        json!({"startLine": 5, "endLine": 4}),
        json!({"startLine": i64::MAX, "endLine": i64::MAX}),
        json!({"countLines": true}),
    ] {
        assert_eq!(
            read(&mut client, "needle", arguments.clone()).unwrap_err()["error"],
            INVALID,
            "{arguments}"
        );
    }
}

#[test]
fn only_prose_is_shown_and_only_prose_can_be_searched() {
    let text = "---\ntitle: Guide [to](zlink.md)\nowner: zowner\ntags: [ztag]\naliases: [/zalias/]\n---\n\
        Visible [label](zdir/ztarget.md) ![alt](zimage.png) [[zwiki|shown]] <!-- zcomment --> in `zdir/zname.md`.\n";
    let folder = Folder::with([
        ("zfolder/zfile.md", text),
        ("../zmount/zdir/plain.md", "Bare prose."),
        ("zfolder/zlink.md", ""),
        ("zfolder/zdir/ztarget.md", ""),
        ("zwiki.md", ""),
    ]);
    let mut client = over_stdio(
        &folder,
        &[
            &ROOMY[..],
            &["wikimounts=(name: zmount, root: zmount)", "wikisourceurl=https://z.example/{{path}}"],
        ]
        .concat(),
    );
    let shown = "Visible label alt shown  in [page].";
    assert_eq!(read(&mut client, "visible", json!({})).as_deref(), Ok(shown));
    assert_eq!(read(&mut client, "visible", json!({"startLine": 1})).as_deref(), Ok(shown));
    assert_eq!(
        (titles(&mut client, "guide"), titles(&mut client, "bare")),
        (vec!["Guide to".to_owned()], vec!["plain".to_owned()])
    );
    for probe in "zlink zowner ztag zalias zdir ztarget zimage zwiki zcomment zname zfolder zfile zmount zfolder/zfile.md".split(' ') {
        assert_eq!(client.call("search", query(probe)), json!({"results": []}), "{probe}");
    }
}

#[test]
fn queries_are_plain_words() {
    let folder = pages(3);
    let mut client = over_stdio(&folder, &["wikirestrictmaxsearches=7"]);
    for text in ["", "→→→→", "  a  ", "*", "*ommon", "comm**", "c??mon", "....", ".*.*", &"word ".repeat(300)]
    {
        client.failure("restricted-query-rejected", "search", query(text));
    }
    // None of those was charged.
    for text in ["comm*", "comm", "ommon", "c.mmon", "[a-z]+", "title:*", "abc"] {
        assert_eq!(client.call("search", query(text)), json!({"results": []}), "{text}");
    }
    client.failure(EXHAUSTED, "search", query("common"));
}

#[test]
fn fault_37_a_withheld_page_is_like_one_that_does_not_exist() {
    let withheld = [
        ("a.md", "---\nprivate: true\n---\n"),
        ("b.md", "\u{feff}---\r\nDraft: 'Yes'\r\n---\r\n"),
        ("c.md", "+++\ndraft = true\n+++\n"),
        ("d.md", "---\nprivate: true\ntitle: [broken\n---\n"),
        ("e.md", "---\nprivate:true\n---\n"),
        ("f.md", "---\nprivate: true\n"),
        ("g.md", "{\n  \"draft\": true\n}\n"),
        ("j.md", "<!-- lint -->\n---\nprivate: true\n---\n"),
        ("k.md", "Title: K\nDraft: true\n\n"),
        ("l.md", "+++\n[params]\nprivate = true\n+++\n"),
        ("m.md", "---\npublished: false\n---\n"),
        ("SUMMARY.md", ""),
        ("log.md", ""),
        ("x/index.md", "---\ntags: [index]\n---\n"),
        ("x/Internal/h.md", ""),
        ("outside/i.md", ""),
    ];
    let folder = Folder::with(withheld.map(|(path, start)| (path, format!("{start}# Merger\n\nclassified"))));
    folder.write(
        "open.md",
        "---\nprivate: false\n---\n# Open\n\nSee [[a|Merger]], [the merger](x/Internal/h.md), [Merger](./c#x) and [the rest](rest.md).",
    );
    symlink("outside/i.md", folder.path("link.md")).unwrap();
    let scope = ["wikirestrictinclude=*.md,x", "wikirestrictexclude={internal,hr},typo"];
    let mut client = over_stdio(&folder, &[&ROOMY[..], &scope].concat());
    assert_eq!(
        client.call("search", query("classified merger")),
        client.call("search", query("nonexistent"))
    );
    assert_eq!(
        read(&mut client, "open", json!({})).as_deref(),
        Ok("# Open\n\nSee [link], [link], [link] and [link].")
    );
    assert_eq!(
        client.attempt("read", json!({"path": "a.md"})),
        client.attempt("read", json!({"path": "none.md"}))
    );

    eventually("the operator is told", || client.log().contains("`typo` matches no page"));
    let log = client.log();
    assert!(
        log.contains("serving 1 of 18 pages")
            && log.contains("d.md is withheld")
            && log.matches("matches no page").count() == 1,
        "{log}"
    );

    assert!(titles(&mut client, "rest").is_empty());
    folder.write("rest.md", "---\ntitle: T\n---\nText");
    eventually("a label comes when its page is served", || titles(&mut client, "rest") == ["Open"]);
    folder.write("rest.md", "---\ndraft: true\n---\nText");
    eventually("and goes when that is withheld", || titles(&mut client, "rest").is_empty());

    let earlier = client.call("search", query("open"));
    folder.write("open.md", "---\nprivate: true\n---\n# Open");
    client.failure(INVALID, "read", first(&earlier));
    eventually("a page that turns private goes", || titles(&mut client, "open").is_empty());
}

#[test]
fn an_index_that_wiki_keeps_is_not_used_for_strangers() {
    let folder =
        Folder::with([("a.md", "Visible <!-- hidden -->"), ("b.md", "---\ndraft: true\n---\nhidden")]);
    assert_eq!(folder.serve(&["wikiindexdir=index"]).find("hidden").len(), 2);
    for _built_and_then_kept in 0..2 {
        let mut client = over_stdio(&folder, &["wikiindexdir=index"]);
        assert_eq!((titles(&mut client, "hidden").len(), titles(&mut client, "visible").len()), (0, 1));
    }
}

#[test]
fn fault_36_no_error_or_status_names_anything() {
    let folder =
        Folder::with((0..4).map(|n| (format!("../zroot/zdir/zpage{n}.md"), format!("# T\n\nword{n}"))));
    let options = [
        "wikimounts=(name: zmount, root: zroot)",
        "wikirestrictrefttl=3",
        "wikirestrictmaxsearches=200",
        "audit=true",
        "loglevel=trace",
    ];
    let server = over_http(&folder, &options);
    let search = |text: &str| server.attempt("", "search", query(text));
    let read = |arguments: Value| server.attempt("", "read", arguments);
    let [used, deleted, expired] = ["word0", "word1", "word2"].map(|text| first(&search(text).unwrap()));
    read(used.clone()).unwrap();
    std::fs::remove_file(folder.path("../zroot/zdir/zpage1.md")).unwrap();
    let mut failures = vec![
        read(used.clone()),
        read(deleted),
        read(json!({"reference": "0".repeat(32)})),
        read(json!({"path": "@zmount/zdir/zpage3.md"})),
    ];
    std::thread::sleep(std::time::Duration::from_millis(3100));
    failures.push(read(expired));
    assert!(
        failures.iter().all(|failure| failure == &failures[0])
            && failures[0].as_ref().unwrap_err()["error"] == INVALID
    );

    let stranded = first(&search("word3").unwrap());
    folder.rename("../zroot", "../gone");
    eventually("a dead backend fails the search", || search("word3").is_err());
    assert_eq!(search("word3").unwrap_err()["error"], "restricted-unavailable");
    assert_eq!(read(stranded).unwrap_err()["error"], "restricted-unavailable");
    let seen = [
        format!("{failures:?} {:?} {:?}", search("word3"), read(json!({"reference": 1, "pth": "x"}))),
        server.request(&[], "initialize", crate::support::hello("2025-06-18")).body,
        server.request(&[], "tools/list", json!({})).body,
        server.send("GET", "/metrics", &[], "").body,
        server.send("GET", "/healthz", &[], "").body,
    ];
    for text in seen {
        assert!(
            ["zroot", "zdir", "zpage", "zmount", ".md", ".rs", "/tmp"]
                .iter()
                .all(|name| !text.contains(name)),
            "{text}"
        );
    }
    let log = server.log();
    assert!(
        log.contains(r#""tool":"read","disclosed":[{"page":"@zmount/zdir/zpage0.md","chars":10}]"#),
        "{log}"
    );
    assert!(!log.contains(used["reference"].as_str().unwrap()) && !log.contains("word0"), "{log}");
}

#[test]
fn random_calls_never_pass_the_budget_or_show_a_path() {
    let words = ["alpha", "bravo", "charlie", "delta", "echo", "語句", "zz", "zzdir1", "section"];
    for seed in 0..12 {
        let mut random = Random(seed);
        let folder = Folder::with((0..25).map(|n| {
            let mut text = ["", "---\ntitle: T\nsource: zzsource\n---\n", "---\ndraft: true\n---\nzzdraft\n"]
                [random.below(3)]
            .to_owned();
            for _ in 0..random.below(60) {
                let other = format!("zzdir{}/page{}", random.below(3), random.below(25));
                text += &match random.below(9) {
                    0 => format!("\n\n## Section {}\n\n", random.below(3)),
                    1 => format!("[see](/{other}.md) "),
                    2 => format!("[[{other}]] <!-- {other} --> "),
                    3 => format!("`{other}.md` ![a]({other}.png)\n"),
                    _ => format!("{} ", words[random.below(6)]).repeat(1 + random.below(30)),
                };
            }
            (format!("zzdir{}/page{n}.md", n % 3), text)
        }));
        let (budget, searches, reads) =
            (500 + random.below(9000), 5 + random.below(40), 1 + random.below(15));
        let limits = [
            ("maxchars", budget),
            ("maxsearches", searches),
            ("maxreads", reads),
            ("readchars", 900),
            ("pagecooldown", random.below(2) * 99),
        ];
        let options = limits.map(|(name, limit)| format!("wikirestrict{name}={limit}"));
        let mut client = over_stdio(&folder, &options.each_ref().map(String::as_str));

        let mut references = vec!["zzdir0/page0.md".to_owned()];
        let (mut disclosed, mut granted, mut refused) = (0, [0, 0], 0);
        for _ in 0..150 {
            let reference = &references[references.len() - 1 - random.below(references.len().min(4))];
            let (kind, tool, arguments) = match random.below(5) {
                0 | 1 => {
                    (0, "search", query(&format!("{} {}", words[random.below(9)], words[random.below(9)])))
                }
                2 => (1, "read", json!({"reference": reference})),
                3 => (
                    1,
                    "read",
                    json!({"reference": reference, "section": format!("Section {}", random.below(3))}),
                ),
                _ => (
                    1,
                    "read",
                    json!({"reference": reference, "startLine": random.below(9), "endLine": random.below(99)}),
                ),
            };
            let outcome = client.attempt(tool, arguments);
            assert!(!format!("{outcome:?}").contains("zz"), "seed {seed}: {outcome:?}");
            match outcome {
                Ok(reply) => {
                    (disclosed, granted[kind]) = (disclosed + chars(&reply), granted[kind] + 1);
                    references.extend(
                        reply
                            .get("results")
                            .into_iter()
                            .flat_map(|found| each(found, "reference"))
                            .map(str::to_owned),
                    );
                }
                Err(error) => refused += usize::from(error["error"] == EXHAUSTED),
            }
            assert!(disclosed <= budget && granted[0] <= searches && granted[1] <= reads, "seed {seed}");
        }
        assert!(disclosed > 0 && refused > 0, "seed {seed} never met its budget");
    }
}

#[test]
fn the_profile_off_warns_and_reads_by_path_but_keeps_private_pages() {
    let folder = pages(2);
    folder.write("p3.md", "---\nprivate: true\n---\ncommon");
    let call = |words: &[&str]| {
        run(&mut folder
            .command(&[&["wiki-safe", "wikiroot=wiki", "wikirestrictprofile=off", "--"], words].concat()))
    };
    let found = call(&["search", "query=common"]);
    assert!(found.stderr.contains("wikirestrictprofile=off"));
    assert_eq!(
        (&found.json()["count"], each(&found.json()["results"], "path")),
        (&json!(2), vec!["p0.md", "p1.md"])
    );
    assert_eq!(call(&["read", "path=p1.md"]).json()["title"], "Page 1");
    let private = call(&["read", "path=p3.md"]).json();
    assert_eq!((&private["error"], &private["nearest"]), (&json!("not-found"), &json!(["p0.md", "p1.md"])));
}

#[test]
fn a_vaults_link_by_name_to_a_private_page_loses_its_label() {
    let folder = Folder::with([
        (".obsidian/app.json", "{}"),
        ("x/a.md", "# Notes\n\nKettle matters, see [Layoff one](Plan.md).\n"),
        ("y/Plan.md", "---\nprivate: true\n---\n# Plan\n"),
    ]);
    let mut client = over_stdio(&folder, &[]);
    let found = client.call("search", query("kettle matters"));
    let shown = format!("{found} {}", client.call("read", first(&found)));
    assert!(shown.contains("[link]") && !shown.contains("Layoff"), "{shown}");
}
