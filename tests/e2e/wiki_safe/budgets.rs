//! Profiles, budgets, cooldowns and the state file.

use serde_json::{Value, json};

use super::{
    ACME, COOLDOWN, EXHAUSTED, IN_MEMORY, INVALID, NO_COOLDOWN, chars, first, granted, in_parallel,
    over_http, over_stdio, pages, query,
};
use crate::support::{Folder, each, eventually, hello, project, refusal, run};

const STATE: &str = "wikirestrictstate=state/ledger.json";

#[test]
fn each_profile_has_the_originals_limits() {
    let body = format!("{}\n", "common ".repeat(10)).repeat(400) + &"x".repeat(20_000);
    let folder = Folder::with((0..12).map(|n| {
        (
            format!("{n}.md"),
            format!(
                "---\ntitle: t{0}\ndescription: common {1}\n---\n{body}",
                "t".repeat(249),
                "d".repeat(243)
            ),
        )
    }));
    for (profile, results, meta, lines, read_chars, searches) in [
        ("", 3, 300, 40, 6000, 30),
        ("moderate", 5, 500, 70, 10_000, 60),
        ("RELAXED", 10, 500, 100, 16_000, 120),
    ] {
        let mut client = over_stdio(&folder, &[&format!("wikirestrictprofile={profile}")]);
        let found = client.call("search", query("common"));
        assert_eq!(chars(&found), results * (meta + 32), "{profile}");
        assert_eq!(client.call("read", first(&found))["content"].as_str().unwrap().lines().count(), lines);
        let last_line = json!({"reference": found["results"][1]["reference"], "startLine": 401});
        assert_eq!(chars(&client.call("read", last_line)), read_chars);
        assert_eq!(
            1 + (0..200).take_while(|_| client.attempt("search", query("nothing")).is_ok()).count(),
            searches
        );
    }
}

#[test]
fn an_override_past_its_ceiling_fails_the_start() {
    let ceilings = "searchlimit=10 minquerychars=64 metachars=2000 readlines=100 readchars=16000 refttl=3600 maxsearches=200 \
        maxreads=100 maxchars=500000 window=86400 pagecooldown=86400";
    let at_ceilings: Vec<_> = ceilings.split_whitespace().map(|pair| format!("wikirestrict{pair}")).collect();
    over_stdio(&pages(1), &at_ceilings.iter().map(String::as_str).collect::<Vec<_>>());
    for (key, ceiling) in at_ceilings.iter().filter_map(|pair| pair.split_once('=')) {
        let floor = if key.ends_with("cooldown") { "-1" } else { "0" };
        for value in [&(ceiling.parse::<u32>().unwrap() + 1).to_string(), floor, "1.5"] {
            assert!(refusal(&["wiki-safe", &format!("{key}={value}")]).contains(key), "{key}={value}");
        }
    }
    for (options, named) in [
        (&["wikirestrictprofile=loose"][..], "wikirestrictprofile"),
        (&["wikirestrictprofile=off", "onport=0", "host=0.0.0.0"], "apitoken"),
        (&["allowanonymous=true"], "allowanonymous"),
        (&["wikirestrictexclude=a["], "wikirestrictexclude"),
        (&["wikirestrictexclude=a", "wikirestrictexclude=b"], "given twice"),
        (&["wikilexical=(ngrams: true)"], "ngrams"),
        (&["wikirestrictrefch=(type: file)"], "wikirestrictrefch.type"),
        (&["wikirestrictrefch=(type: redis)", "wikiid=a}b"], "wikiid"),
        (&["wikirestricttotal=(reads: 5)"], "apitokens"),
        (&["apitokens=/nowhere"], "onport"),
    ] {
        assert!(refusal(&[&["wiki-safe"], options].concat()).contains(named), "{options:?}");
    }
}

#[test]
fn the_originals_example_command_line_parses() {
    let folder =
        Folder::with([("a.md", "common"), ("synonyms.txt", "a, b"), ("../team-wiki/b.md", "common")]);
    let plain = "mcp-wiki-safe onport=0 wikibackend=fs wikiroot=./wiki wikibucket=my-wiki-bucket wikiprefix=wiki/ \
        wikiurl=https://s3.example wikiaccesskey= wikisecret= wikiregion= wikiuseversion1=false wikiignorecertcheck=false \
        wikis3artifactprefix=wiki-artifacts/ s3artifactbundle= wikihttpindexurl= wikihttptimeout= wikiartifactrefreshsecs=300 \
        usewikigraph=true wikiindexdir=cache toolPrefix=wiki- wikirestrictprofile=moderate audit=false";
    let unset = "searchlimit minquerychars metachars readlines readchars refttl maxsearches maxreads maxchars window pagecooldown state";
    let mut command = folder.command(&plain.split_whitespace().collect::<Vec<_>>());
    command.args(unset.split(' ').map(|name| format!("wikirestrict{name}="))).args([
        "wikilexical={ language: 'english', synonymsFile: 'synonyms.txt' }",
        "label=Team wiki",
        "wikimounts=[{name: 'team', backend: 'fs', root: './team-wiki'}]",
        "wikirestrictrefch=(type: 'redis', options: (host: 'localhost', port: 6379))",
    ]);
    // Listing tools does not connect to Redis.
    let server = crate::support::HttpServer::spawn(&mut command);
    assert_eq!(
        each(&server.request(&[], "tools/list", json!({})).json()["result"]["tools"], "name"),
        ["wiki-search", "wiki-read"]
    );
}

/// The rules that every ledger must keep. `redis` runs them too.
pub fn check_ledger(options: &[&str], mut fresh_id: impl FnMut() -> String) {
    let folder = pages(5);
    let mut start = |limits: &[&str]| over_stdio(&folder, &[options, &[&fresh_id()], limits].concat());

    let mut client = start(&[]);
    let found = client.call("search", query("common"));
    client.call("read", first(&found));
    client.failure(INVALID, "read", first(&found));

    // A call that does not fit is refused whole, and a refused read still spends its reference.
    let mut client = start(&["wikirestrictmaxchars=70", "wikirestrictmaxsearches=3", "wikirestrictwindow=3"]);
    let mut refusal = client.attempt("search", query("common")).unwrap_err();
    assert!(
        (1..=3).contains(&refusal["retryAfterSeconds"].take().as_u64().unwrap())
            && refusal["message"].take().is_string()
    );
    let expected = json!({
        "ok": false, "error": EXHAUSTED, "message": null, "operation": "search", "budget": "characters",
        "used": 0, "limit": 70, "windowSeconds": 3, "retryAfterSeconds": null,
    });
    assert_eq!(refusal, expected);
    let found = client.call("search", query("word0"));
    let refusal = client.attempt("read", first(&found)).unwrap_err();
    assert_eq!((&refusal["operation"], &refusal["used"]), (&json!("read"), &json!(chars(&found))));
    client.failure(INVALID, "read", first(&found));

    // The search that was refused for its characters counted, or such refusals would be a free oracle.
    client.call("search", query("nothing"));
    let refusal = client.attempt("search", query("nothing")).unwrap_err();
    assert_eq!([&refusal["budget"], &refusal["used"]], [&json!("searches"), &json!(3)]);
    eventually("the window turns", || client.attempt("search", query("word1")).is_ok());
}

#[test]
fn the_memory_and_file_ledgers_keep_the_rules() {
    check_ledger(&[], || IN_MEMORY.to_owned());
    let mut files = 0..;
    check_ledger(&[], || format!("wikirestrictstate=state{}.json", files.next().unwrap()));
}

#[test]
fn fault_38_parallel_reads_get_exactly_what_is_left_and_handshakes_are_free() {
    let folder = pages(20);
    for ledger in [IN_MEMORY, STATE] {
        let server = over_http(&folder, &["wikirestrictmaxreads=3", "wikirestrictmaxsearches=20", ledger]);
        for _ in 0..25 {
            assert_eq!(
                [
                    server.request(&[], "initialize", hello("2025-06-18")).status,
                    server.request(&[], "tools/list", json!({})).status
                ],
                [200; 2]
            );
        }
        let found =
            in_parallel(20, |n| first(&server.attempt("", "search", query(&format!("word{n}"))).unwrap()));
        let reads = in_parallel(20, |n| server.attempt("", "read", found[n].clone()));
        assert_eq!(granted(&reads), 3);
        for refusal in reads.iter().filter_map(|read| read.as_ref().err()) {
            assert!(
                refusal["budget"] == "reads" && refusal["retryAfterSeconds"].as_u64().unwrap() > 3000,
                "{refusal}"
            );
        }
    }
}

#[test]
fn the_state_file_survives_a_kill_and_is_shared_by_processes() {
    let folder = pages(3);
    let options = [STATE, "wikirestrictmaxsearches=25"];
    let found = over_stdio(&folder, &options).call("search", query("word0"));
    // That server has just been killed.
    let mut client = over_stdio(&folder, &options);
    client.call("search", query("word0"));
    client.call("read", first(&found));
    client.failure(INVALID, "read", first(&found));

    let counts = in_parallel(4, |_| {
        let mut client = over_stdio(&folder, &options);
        (0..10).filter(|_| client.attempt("search", query("nothing")).is_ok()).count()
    });
    assert_eq!(counts.iter().sum::<usize>(), 23);
    let state = std::fs::read_to_string(folder.path("../state/ledger.json")).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&state).unwrap()["usage"]["searches"], 25);
    assert!(!state.contains(first(&found)["reference"].as_str().unwrap()));

    client.failure(EXHAUSTED, "search", query("word1"));
    std::fs::remove_file(folder.path("../state/ledger.json")).unwrap();
    client.failure(EXHAUSTED, "search", query("word1"));
}

#[test]
fn nothing_is_disclosed_while_the_state_file_cannot_be_written() {
    let folder = pages(1);
    let mut client = over_stdio(&folder, &[STATE, NO_COOLDOWN]);
    std::fs::create_dir(folder.path("../state/ledger.json.new")).unwrap();
    assert!(!client.failure(EXHAUSTED, "search", query("word0")).contains("ledger"));
    std::fs::remove_dir(folder.path("../state/ledger.json.new")).unwrap();
    client.call("search", query("word0"));
}

#[test]
fn a_state_file_that_is_unsafe_damaged_or_newer_is_refused_untouched() {
    let folder = pages(1);
    folder.write("../team/a.md", "");
    std::os::unix::fs::symlink("wiki", folder.path("../alias")).unwrap();
    let refused = |state: &str| {
        let option = format!("wikirestrictstate={state}");
        let ran = run(&mut folder.command(&[
            "wiki-safe",
            "wikiroot=wiki",
            "wikimounts=(name: t, root: team)",
            &option,
        ]));
        assert_eq!(ran.code, 2, "{state}");
        ran.stderr
    };
    for inside in ["wiki/s.json", "wiki/.new/s.json", "alias/s.json", "none/../wiki/s.json", "team/s.json"] {
        assert!(refused(inside).contains("outside the wiki"));
    }
    for (text, cause) in
        [("{\"usage\": {", "unusable"), ("{}", "usage"), ("", "unusable"), ("{\"version\": 3}", "newer")]
    {
        folder.write("../s.json", text);
        assert!(refused("s.json").contains(cause), "{text}");
        assert_eq!(std::fs::read_to_string(folder.path("../s.json")).unwrap(), text);
    }
}

/// Version 0 is the original's. The samples' times lie far ahead, so their windows are still open.
#[test]
fn the_stored_samples_of_the_state_file_open() {
    let folder = pages(2);
    let sample = |version| {
        std::fs::read(project().join(format!("tests/samples/wiki-safe-state-v{version}.json"))).unwrap()
    };
    for version in [0, 1, 2] {
        folder.write("../state/ledger.json", sample(version));
        let mut client = over_stdio(&folder, &[STATE]);
        let found = client.call("search", query("common"));
        assert_eq!(each(&found["results"], "title"), ["Page 0", "Page 1"]);
        // Only version 2 knows what was read of the cooling page, and so would give that again.
        assert_eq!(found["results"][0]["retryAfterSeconds"].is_null(), version == 2);
        client.failure(if version == 2 { EXHAUSTED } else { COOLDOWN }, "read", first(&found));
        let other = json!({"reference": found["results"][1]["reference"]});
        assert_eq!(client.attempt("read", other).unwrap_err()["budget"], "reads");
        assert_eq!(client.attempt("search", query("common")).unwrap_err()["budget"], "searches");
        let saved = std::fs::read(folder.path("../state/ledger.json")).unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&saved).unwrap()["version"], 2);
    }

    folder.write("../tenants.yaml", format!("- {{name: acme, token: {ACME}}}"));
    for version in [1, 2] {
        folder.write("../state/ledger.json", sample(version));
        let server = over_http(&folder, &[STATE, "apitokens=tenants.yaml"]);
        assert_eq!(server.attempt(ACME, "search", query("common")).unwrap_err()["used"], 30);
    }
    let mut client = over_stdio(&folder, &[STATE, "wikirestrictmaxreads=16"]);
    assert_eq!(
        client.call("read", json!({"reference": "0".repeat(32)}))["content"],
        "# Page 1\n\ncommon word1"
    );
}

/// `ledger` names one that outlasts a process. `redis` runs this too.
pub fn check_shared_window(ledger: &[&str]) {
    let folder = pages(1);
    let start = |window| over_stdio(&folder, &[ledger, &[window, "wikirestrictmaxsearches=2"]].concat());
    let mut brief = start("wikirestrictwindow=2");
    let mut long = start("wikirestrictwindow=600");
    brief.call("search", query("common"));
    while long.attempt("search", query("common")).is_ok() {}
    std::thread::sleep(std::time::Duration::from_millis(2100));
    for client in [&mut brief, &mut long] {
        let refusal = client.attempt("search", query("common")).unwrap_err();
        assert!(refusal["retryAfterSeconds"].as_u64().unwrap() > 500, "{refusal}");
    }
}

#[test]
fn a_process_with_a_short_window_does_not_refill_anothers_budget() {
    check_shared_window(&[STATE]);
}
