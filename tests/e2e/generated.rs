//! Every tool gets arguments that are made from its own schema, and wrong ones.
//!
//! `MINI_A_TEST_ROUNDS` sets how many calls each tool gets, for a longer hunt.

use serde_json::{Map, Value, json};

use crate::support::model::{Model, text};
use crate::support::{Client, Folder, Random};
use crate::web::site::{Reply, Site};

const PAGE: &str = "---\ntitle: Café\ntype: skill\ntags: [a]\n---\n# Café\n\nSee [b](sub/b.md#two) and [[b]].\n\n## Two\n\nword 語\n";
/// Names that exist, so that calls get past their first check.
const PLAUSIBLE: &[&str] =
    &["a.md", "sub/b.md", "sub", "new.md", "word", "Two", "a", "time", "UTC", "2027-03-28T02:30"];
const ODD: &[&str] = &[
    "",
    " ",
    "\0",
    "\n",
    "\r\n",
    "\u{feff}",
    "\u{202e}",
    "é",
    "e\u{301}",
    "İß",
    "語",
    "👩‍👩‍👧",
    ".",
    "..",
    "*",
    "**",
    "?",
    "#",
    "@",
    "%",
    "%00",
    "\\",
    "\"",
    "'",
    "`",
    "(",
    ")",
    "[",
    "]]",
    "{",
    "|",
    ":",
    "-",
    "---\n",
    "```",
    "<!--",
    "$1",
    "-1",
    "1e999",
    "9999-12-31",
    "null",
    "(a*)*b",
];
const NUMBERS: &[f64] = &[0.0, 1.0, 2.0, 3.0, 7.0, 100.0, -1.0, 0.5, 65_536.0, 2_147_483_648.0, 4e18, 1e300];

fn some_text(random: &mut Random) -> String {
    match random.below(12) {
        0..6 => random.pick(PLAUSIBLE).to_owned(),
        6 => random.pick(ODD).repeat(random.pick(&[300, 5000])),
        _ => (0..=random.below(4)).map(|turn| random.pick(if turn == 1 { PLAUSIBLE } else { ODD })).collect(),
    }
}

fn some_value(schema: &Value, random: &mut Random) -> Value {
    let is_wrong = random.below(25) == 0 || schema["type"].is_null();
    let any = random.pick(&["string", "integer", "boolean", "array", "object", "null"]);
    match (if is_wrong { any } else { schema["type"].as_str().unwrap() }, schema["enum"].as_array()) {
        ("string", Some(choices)) if !is_wrong => choices[random.below(choices.len())].clone(),
        ("string", _) => some_text(random).into(),
        ("integer" | "number", _) => match (random.below(8), random.pick(NUMBERS)) {
            (0, _) => schema["minimum"].clone(),
            (1, _) => schema.get("maximum").cloned().unwrap_or(u64::MAX.into()),
            (_, number) if number == (number as i64) as f64 => (number as i64).into(),
            (_, number) => number.into(),
        },
        ("boolean", _) => random.pick(&[true, false]).into(),
        ("array", _) => (0..random.below(3)).map(|_| some_value(&schema["items"], random)).collect(),
        ("object", _) => some_map(schema, random).into(),
        _ => Value::Null,
    }
}

fn some_map(schema: &Value, random: &mut Random) -> Map<String, Value> {
    let Some(members) = schema["properties"].as_object().filter(|members| !members.is_empty()) else {
        return (0..random.below(3)).map(|_| (some_text(random), some_value(&Value::Null, random))).collect();
    };
    let is_required =
        |key: &str| schema["required"].as_array().is_some_and(|keys| keys.contains(&key.into()));
    // About three a call, so that most calls are not refused for one of them.
    let chosen = |(key, member): (&String, &Value)| {
        (is_required(key) || random.below(members.len() + 1) < 3)
            .then(|| (key.clone(), some_value(member, random)))
    };
    members.iter().filter_map(chosen).collect()
}

/// `pinned` replaces the arguments that would reach outside the test, or wait.
fn call_every_tool(words: &[&str], pinned: Value) {
    let rounds = std::env::var("MINI_A_TEST_ROUNDS").map_or(40, |rounds| rounds.parse().unwrap());
    let mut successes = 0;
    for tool in
        Client::connect(&mut Folder::with([("a.md", PAGE)]).command(words)).tools().as_array().unwrap()
    {
        let folder = Folder::with([("a.md", PAGE), ("sub/b.md", PAGE)]);
        let mut client = Client::connect(folder.command(words).env("HOME", folder.path("../home")));
        let (name, mut random) = (tool["name"].as_str().unwrap(), Random(11));
        for _ in 0..rounds {
            let mut arguments = some_map(&tool["inputSchema"], &mut random);
            for (key, value) in &mut arguments {
                *value = pinned.get(key).unwrap_or(value).clone();
            }
            let reply = client.request("tools/call", json!({"name": name, "arguments": arguments}));
            let (result, call) = (&reply["result"], format!("{name} {}", Value::from(arguments)));
            let said = result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{call}: {reply}"));
            if result["isError"] == true {
                let error: Value = serde_json::from_str(said).unwrap();
                assert!(error["error"] != "internal" && error["message"].is_string(), "{call}: {said}");
            } else {
                successes += 1;
                let output = client.output_schema(name);
                let valid = result.get("structuredContent").map_or(Ok(()), |value| output.validate(value));
                valid.unwrap_or_else(|error| panic!("{call} breaks its schema: {error}"));
            }
        }
        let log = client.log();
        assert!(!log.contains("panicked"), "{name}: {log}");
    }
    assert!(successes >= 4, "{words:?} refused nearly everything");
}

#[test]
fn the_wikis_take_any_arguments() {
    for server in ["wiki", "wiki-ops", "skills"] {
        call_every_tool(&[server, "wikiroot=wiki", "usewikigraph=true"], json!({}));
    }
    call_every_tool(&["wiki-ops", "wikiroot=wiki", "ingestallow=."], json!({"source": "wiki/a.md"}));
    call_every_tool(&["wiki-safe", "wikiroot=wiki", "wikirestrictprofile=relaxed"], json!({}));
}

#[test]
fn the_memory_and_the_files_take_any_arguments() {
    call_every_tool(&["memory", "datadir=store"], json!({}));
    call_every_tool(&["files", "root=wiki", "readwrite=true"], json!({}));
}

#[test]
fn the_shell_the_time_and_the_web_take_any_arguments() {
    call_every_tool(&["shell", "cwd=wiki"], json!({"command": "true", "commands": ["true", "false"]}));
    call_every_tool(&["time"], json!({"milliseconds": 1}));
    let site = Site::of([("/", Reply::html("<h1>Café</h1><p>A word.</p>"))]);
    let engines = ["searxngurl", "braveurl", "duckduckgourl"].map(|key| format!("{key}={}", site.url("/")));
    let words = [
        "web",
        "allowprivate=true",
        "readwrite=true",
        "webrate=100000",
        &engines[0],
        &engines[1],
        &engines[2],
    ];
    call_every_tool(&words, json!({"url": site.url("/")}));
}

#[test]
fn the_proxy_and_the_agent_take_any_arguments() {
    call_every_tool(&["proxy", "mcp=time"], json!({}));
    let model = Model::always(text("Done."));
    call_every_tool(&["agent", &format!("model={}", model.definition(""))], json!({}));
}
