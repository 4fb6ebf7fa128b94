use std::io::Read;

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::json;

use crate::support::{Client, Folder, SERVERS, each, mini_a, refusal, run};

#[test]
fn a_bad_option_exits_2_and_is_named() {
    for (words, expected) in [
        (&["wiki", "wikirot=."][..], "`wikirot`. The nearest valid one is `wikiroot`"),
        (&["wiki", "onport=70000"], "`onport` must be at most 65535"),
        (&["wiki", "audit=maybe"], "`audit` must be true or false"),
        (&["wiki", "wikiroot=nowhere"], "`wikiroot` cannot be opened"),
        (&["wiki", "wikimounts=[(name: a"], "`wikimounts` is not SLON or JSON"),
        (&["wiki", "wikimounts=[(name: a, rot: b)]"], "`wikimounts[0].root`"),
        (&["wiki", "wikimounts=[(name: primary, root: .)]"], "selects the main wiki"),
        (&["wiki", "wikimounts=[(name: a, root: .) | (name: A, root: .)]"], "twice"),
        (&["wiki", "wikimounts=[(name: a, backend: s3)]"], "bucket"),
        (&["wiki", "wikilexical=(language: englsh)"], "The nearest: english"),
        (&["wiki", "wikigraphcommunity=leiden"], "louvain"),
        (&["wiki", "wikigraphfalkorhost=redis://h"], "only a name or an address"),
        (&["wiki-ops", "wikiopsreadonly=true", "wikigraphsemantic=true"], "need a model"),
        (&["wiki", "embedding=minilm"], "a folder, or a name on Hugging Face"),
        (&["wiki", "embedding=../a/b"], "a folder, or a name on Hugging Face"),
        (&["wiki", "embedding=ollama"], "(type: ollama)"),
        (&["wiki", "embedding=(url: 'http://h')"], "`url` needs the `type`"),
        (&["memory", "embedding=(type: openai)"], "OPENAI_API_KEY is not set"),
        (&["wiki", "vectorstore=(type: qdrant, url: 'http://h')"], "needs `embedding`"),
        (&["wiki", "embedding=local", "vectorstore=qdrant"], "`url` must be"),
        (&["wiki", "wikiaccess=rw"], "always read-only"),
        (&["wiki", "wikisourceurl=https://x.example/{{nope}}"], "no variable `nope`"),
        (&["wiki", "toolprefix=a.b"], "`toolprefix`"),
        (&["wiki", "toon=true", "outputschemas=true"], "`outputschemas`"),
        (&["time", "timezone=Mars/Base"], "`timezone`"),
        (&["time", "stateless=true"], "Unknown option `stateless`"),
        (&["wikki"], "The nearest is `wiki`"),
        (&["goal=hello"], "No model is set"),
    ] {
        let message = refusal(words);
        assert!(message.contains(expected), "{words:?}: {message}");
    }
}

#[test]
fn the_originals_command_line_works_and_idle_options_get_a_notice() {
    let folder = Folder::with([("a.md", "alpha"), ("../team/b.md", "beta")]);
    let mut client = Client::connect(&mut folder.command(&[
        "mcp-wiki",
        "wikiBackend=fs",
        "WIKIROOT=./wiki",
        "wikisecret=hunter2",
        "wikiregion=",
        "usewikigraph=false",
        "toolPrefix=docs-",
        "label=Team wiki",
        "wikimounts=[{name: 'team', backend: 'fs', root: './team'}]",
        "wikilexical={ language: 'english' }",
        "apitoken=hunter3",
        "wikiretrievalconfig=(cacheBytes: 1000, maxMillis: 900)",
    ]));
    let tools = client.tools();
    assert!(each(&tools, "name").iter().all(|name| name.starts_with("docs-")));
    assert!(each(&tools, "description").iter().all(|text| text.starts_with("[Team wiki] ")));
    let reply = client.request("tools/call", json!({"name": "docs-search", "arguments": {"query": "beta"}}));
    assert_eq!(reply["result"]["structuredContent"]["results"][0]["path"], "@team/b.md");
    assert_eq!(client.request("tools/call", json!({"name": "search"}))["error"]["code"], -32602);

    let log = client.log();
    assert!(
        log.contains("`wikisecret` has no effect")
            && log.contains("`apitoken` has no effect without `onport`"),
        "{log}"
    );
    assert!(log.contains("`wikiretrievalconfig.cacheBytes` has no effect"), "{log}");
    assert!(!log.contains("hunter") && !log.contains("wikiregion"), "{log}");
}

#[test]
fn options_come_from_the_environment_and_tilde_is_home() {
    let folder = Folder::with([("a.md", "alpha")]);
    let mut command = mini_a(&["wiki", "--", "list"]);
    command
        .env("HOME", folder.path("../."))
        .env("MINI_A_WIKIROOT", "~/wiki")
        .env("MINI_A_NO_SUCH", "x")
        .env("OJOB_MCP_AUDIT", "true");
    let ran = run(&mut command);
    assert_eq!(ran.json()["pages"], json!(["a.md"]));
    let audit: serde_json::Value = serde_json::from_str(&ran.stderr).unwrap();
    assert_eq!(
        (&audit["audit"], &audit["tool"], &audit["outcome"]),
        (&json!("wiki"), &json!("list"), &json!("ok"))
    );
}

#[test]
fn one_call_prints_json_when_piped_and_its_exit_code_is_true() {
    let folder = Folder::with([("a.md", "one\ntwo\n")]);
    let call = |words: &[&str]| run(&mut folder.command(&[&["wiki", "wikiroot=wiki", "--"], words].concat()));
    let read = call(&["read", "path=a.md", "startline=2", "endLine=2"]);
    assert_eq!((read.code, &read.json()["body"]), (0, &json!("two")));
    for (words, code, error) in [
        (&["read", "path=b.md"][..], 1, "not-found"),
        (&["read"], 2, "invalid-argument"),
        (&["raed", "path=a.md"], 2, "invalid-argument"),
        (&[], 2, "invalid-argument"),
    ] {
        let ran = call(words);
        assert_eq!((ran.code, &ran.json()["error"]), (code, &json!(error)), "{words:?}");
    }
}

#[test]
fn one_call_is_laid_out_for_a_person_on_a_terminal() {
    let folder = Folder::with([("a.md", "# Title\n\n## Part\n\nalpha \u{1b}[2J beta\n")]);
    let terminal = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&terminal).and_then(|()| unlockpt(&terminal)).unwrap();
    let screen =
        std::fs::File::options().write(true).open(ptsname(&terminal, []).unwrap().to_str().unwrap()).unwrap();
    assert!(
        folder
            .command(&["wiki", "wikiroot=wiki", "--", "search", "query=alpha"])
            .stdout(screen)
            .status()
            .unwrap()
            .success()
    );

    let mut shown = Vec::new();
    // A terminal whose other side has closed ends with an error.
    let _ = std::fs::File::from(terminal).read_to_end(&mut shown);
    let expected = "a.md:1-5  Title › Part\r\n    # Title ## Part alpha \\u{1b}[2J beta\r\n";
    assert_eq!(String::from_utf8(shown).unwrap(), expected);
}

#[test]
fn help_shows_options_defaults_tools_and_examples() {
    let overview = run(&mut mini_a(&["--help"])).stdout;
    for server in SERVERS {
        let help = run(&mut mini_a(&[server, "--help"]));
        assert!(help.code == 0 && overview.contains(server));
        for part in ["onport", "default 127.0.0.1", "Tools", &format!("Examples:\n  mini-a {server} ")] {
            assert!(help.stdout.contains(part), "{part}");
        }
    }
    assert!(run(&mut mini_a(&["wiki", "--", "read", "--help"])).stdout.contains("default 8000"));
}
