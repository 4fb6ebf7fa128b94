use super::{at_home, home};
use crate::support::model::{KEY, Model, Say, text};
use crate::support::redis::free_port;
use crate::support::{Folder, SERVERS, files_below};

#[track_caller]
fn expect(folder: &Folder, words: &[&str], code: i32, lines: &[&str]) -> String {
    let ran = at_home(folder, &[&["doctor"], words].concat());
    assert!(
        ran.code == code && lines.iter().all(|line| ran.stdout.contains(line)),
        "{words:?} exits with {}:\n{}{}",
        ran.code,
        ran.stdout,
        ran.stderr
    );
    ran.stdout + &ran.stderr
}

#[test]
fn a_new_machine_has_no_fault_and_no_check_writes() {
    let folder = home();
    std::fs::create_dir(folder.path("../empty")).unwrap();
    let before = files_below(&folder.path("../"));
    expect(&folder, &[], 0, &["ok      sandbox:", "ok      store:", "warning model:"]);
    for server in SERVERS {
        expect(&folder, &[server], 0, &["ok      options:"]);
    }
    expect(&folder, &["wiki", "wikiroot=wiki"], 0, &["ok      wiki: Pages: 1."]);
    expect(&folder, &["wiki-ops", "wikiroot=empty"], 0, &["warning wiki:"]);
    expect(&folder, &["shell", "usesandbox=off"], 0, &["warning sandbox:"]);
    assert_eq!(files_below(&folder.path("../")), before);
}

#[test]
fn each_fault_is_named_with_what_to_change() {
    let (folder, closed) = (home(), free_port());
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    folder.write("../broken/memory.sqlite", "Not a database, and long enough to be read as one. ".repeat(9));
    let redis = format!("(type: redis, options: (host: 127.0.0.1, port: {closed}))");
    let service = format!("embedding=(type: ollama, url: 'http://127.0.0.1:{closed}')");
    let qdrant = format!("vectorstore=(type: qdrant, url: 'http://127.0.0.1:{closed}')");
    let mount = format!("wikimounts=[(name: far, backend: http, url: 'http://127.0.0.1:{closed}')]");
    for (words, lines) in [
        (&["wiki", "wikirot=wiki"][..], &["fault   options:", "`wikiroot`"][..]),
        (&["wiki", "wikiroot=nowhere"], &["fault   ", "`wikiroot`"]),
        (&["wiki", "wikiroot=wiki", &mount], &["ok      wiki:", "fault   mount far:"]),
        (&["wiki", &service, &qdrant], &["fault   embedding:", "fault   vectorstore:"]),
        (
            &["wiki-safe", "wikiid=a", &format!("wikirestrictrefch={redis}")],
            &["fault   ledger:", "`wikirestrictrefch`"],
        ),
        (&["memory", "datadir=broken"], &["fault   store:", "memory.sqlite"]),
        (&["memory", &format!("memorych={redis}")], &["fault   store:"]),
        (&["shell", "shell=no-such-shell"], &["fault   sandbox:", "`shell`"]),
        (&["time", &format!("onport={}", taken.local_addr().unwrap().port())], &["fault   port:"]),
        (
            &["proxy", "mcp=[(id: lost, cmd: no-such-server) | time]"],
            &["fault   connection lost:", "ok      connection time:"],
        ),
    ] {
        expect(&folder, words, 1, lines);
    }
}

#[test]
fn each_model_is_asked_once_and_its_key_is_not_shown() {
    let (main, cheap) = (Model::always(text("ok")), Model::always(Say::Status(401, "", KEY)));
    let words = [
        "agent",
        &format!("model={}", main.definition("")),
        &format!("modellc={}", cheap.definition("")),
        "mcp=time",
    ];
    let said =
        expect(&home(), &words, 1, &["ok      model:", "fault   modellc:", "ok      connection time:"]);
    assert!(!said.contains(KEY), "{said}");
    assert_eq!((main.sent().len(), cheap.sent().len()), (1, 1));
}
