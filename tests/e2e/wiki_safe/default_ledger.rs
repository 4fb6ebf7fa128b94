//! The ledger that each wiki has under the home.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::{Value, json};

use super::{ACME, EXHAUSTED, IN_MEMORY, INVALID, first, granted, in_parallel, pages, query};
use crate::support::{Client, Folder, HttpServer, Ran, files_below, run};

const LEDGERS: &str = "../home/.openaf-mini-a/wiki-safe";

fn at_home(folder: &Folder, words: &[&str]) -> Command {
    let mut command = folder.command(words);
    command.env("HOME", folder.path("../home")).env("AWS_EC2_METADATA_DISABLED", "true");
    command
}

fn connect(folder: &Folder, options: &[&str]) -> Client {
    Client::connect(&mut at_home(folder, &[&["wiki-safe"], options].concat()))
}

fn once(folder: &Folder, call: &[&str]) -> Ran {
    run(&mut at_home(
        folder,
        &[&["wiki-safe", "wikiroot=wiki", "wikirestrictmaxsearches=2", "--"], call].concat(),
    ))
}

fn ledgers(folder: &Folder) -> Vec<Value> {
    let files = files_below(&folder.path(LEDGERS));
    let books = files.iter().filter(|(path, _)| path.extension().is_some_and(|ending| ending == "json"));
    books.map(|(_, bytes)| serde_json::from_slice(bytes).unwrap()).collect()
}

#[test]
fn a_wiki_has_one_budget_however_its_root_is_spelt() {
    let folder = pages(1);
    folder.write("../other/a.md", "common");
    symlink("wiki", folder.path("../alias")).unwrap();
    let one = "wikirestrictmaxsearches=1";
    connect(&folder, &["wikiroot=wiki", one]).call("search", query("common"));
    let absolute = format!("wikiroot={}", folder.path("").display());
    for root in [
        "wikiroot=./wiki/",
        "wikiroot=alias",
        "wikiroot=other/../wiki",
        &absolute,
        "wikimounts=(name: w, root: wiki)",
    ] {
        connect(&folder, &[root, one]).failure(EXHAUSTED, "search", query("common"));
    }
    let mut inside = Client::connect(at_home(&folder, &["wiki-safe", one]).current_dir(folder.path("")));
    inside.failure(EXHAUSTED, "search", query("common"));
    connect(&folder, &["wikiroot=other", one]).call("search", query("common"));

    let mounts = "wikimounts=[(name: a, root: wiki) | (name: b, root: other)]";
    connect(&folder, &[mounts, one]).call("search", query("common"));
    let reordered = "wikimounts=[(name: c, root: other/) | (name: a, root: alias)]";
    connect(&folder, &[reordered, one]).failure(EXHAUSTED, "search", query("common"));
}

#[test]
fn each_bucket_index_and_site_has_one_ledger() {
    let folder = pages(0);
    // This listener accepts connections and never answers. No call is made, so the wikis need not exist.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("wikiurl=http://{}", silent.local_addr().unwrap());
    let bucket = "wikibackend=s3 wikibucket=b wikiaccesskey=a wikisecret=hunter2 wikiregion=us-east-1";
    let spellings = [
        [format!("{bucket} {url}"), format!("{bucket} {url}/ wikiprefix=/wiki")],
        [format!("{bucket} {url} wikiprefix=a"), format!("{bucket} {url} wikiprefix=a/")],
        [format!("wikibackend=es {url}/es"), format!("wikibackend=es {url}/es/ wikiprefix=mini_a_wiki")],
        [format!("wikibackend=http {url}/docs"), format!("wikibackend=https {url}/docs/")],
    ];
    for (before, same) in spellings.iter().enumerate() {
        for options in same {
            connect(&folder, &Vec::from_iter(options.split(' ')));
            assert_eq!(ledgers(&folder).len(), before + 1, "{options}");
        }
    }
}

#[test]
fn processes_and_their_parallel_calls_share_it_exactly_and_only_the_user_can_read_it() {
    let folder = pages(1);
    let words = ["wiki-safe", "wikiroot=wiki", "onport=0"];
    let servers = in_parallel(3, |_| HttpServer::spawn(&mut at_home(&folder, &words)));
    let searches = in_parallel(60, |n| servers[n % 3].attempt("", "search", query("common")));
    assert_eq!(granted(&searches), 30);
    assert!(searches.iter().filter_map(|search| search.as_ref().err()).all(|refusal| refusal["used"] == 30));
    drop(servers);
    connect(&folder, &["wikiroot=wiki"]).failure(EXHAUSTED, "search", query("common"));

    let files = folder.path(LEDGERS).read_dir().unwrap().map(|file| file.unwrap().path());
    for path in files.chain([folder.path(LEDGERS)]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}

#[test]
fn single_calls_are_charged_and_one_can_read_what_another_found() {
    let folder = pages(1);
    let found = once(&folder, &["search", "query=word0"]).json();
    let reference = format!("reference={}", first(&found)["reference"].as_str().unwrap());
    assert_eq!(once(&folder, &["read", &reference]).json(), json!({"content": "# Page 0\n\ncommon word0"}));
    assert_eq!(once(&folder, &["read", &reference]).json()["error"], INVALID);
    assert_eq!(once(&folder, &["search", "query=word0"]).code, 0);
    assert_eq!(once(&folder, &["search", "query=word0"]).json()["error"], EXHAUSTED);
}

#[test]
fn tenants_do_not_spend_the_budget_of_callers_without_a_name() {
    let folder = pages(1);
    folder.write("../tenants.yaml", format!("- {{name: acme, token: {ACME}}}"));
    let words = ["wiki-safe", "wikiroot=wiki", "onport=0", "apitokens=tenants.yaml"];
    let server = HttpServer::spawn(&mut at_home(&folder, &words));
    assert_eq!(granted(&in_parallel(5, |_| server.attempt(ACME, "search", query("common")))), 5);
    assert_eq!(once(&folder, &["search", "query=word0"]).code, 0);
    assert_eq!(ledgers(&folder).len(), 1);
}

#[test]
fn a_home_inside_the_wiki_is_not_served() {
    let folder = pages(1);
    let mut client = connect(&folder, &["wikiroot=wiki", "homedir=wiki"]);
    client.call("search", query("common"));
    assert!(folder.path(".openaf-mini-a/wiki-safe").is_dir());
    for root in ["wikiroot=wiki", "wikiroot=wiki/.openaf-mini-a"] {
        let mut client = connect(&folder, &[root, "homedir=wiki"]);
        assert_eq!(client.call("search", query("usage searches cooldowns")), json!({"results": []}));
    }
}

#[test]
fn where_it_cannot_be_written_the_server_and_doctor_say_what_to_set() {
    let folder = pages(1);
    let healthy = run(&mut at_home(&folder, &["doctor", "wiki-safe", "wikiroot=wiki"]));
    assert!(
        healthy.stdout.contains("ok      ledger:") && !folder.path("../home").exists(),
        "{}",
        healthy.stdout
    );

    // Permissions would not stop a test that runs as root.
    folder.write("../home", "A file, where the folder should be.");
    let started = run(&mut at_home(&folder, &["wiki-safe", "wikiroot=wiki"]));
    let called = once(&folder, &["search", "query=word0"]);
    let examined = run(&mut at_home(&folder, &["doctor", "wiki-safe", "wikiroot=wiki"]));
    let homeless = run(folder.command(&["wiki-safe", "wikiroot=wiki"]).env("HOME", "relative"));
    for (ran, code) in [(started, 2), (called, 2), (examined, 1), (homeless, 2)] {
        let said = ran.stdout + &ran.stderr;
        let names_the_ways =
            ["`homedir`", "`wikirestrictstate`", "`wikirestrictrefch`"].map(|key| said.contains(key));
        assert!(ran.code == code && names_the_ways == [true; 3] && !said.contains("word0"), "{said}");
    }
    for way in ["homedir=elsewhere", "wikirestrictstate=state.json", IN_MEMORY, "wikirestrictprofile=off"] {
        let ran =
            run(&mut at_home(&folder, &["wiki-safe", "wikiroot=wiki", way, "--", "search", "query=word0"]));
        assert_eq!(ran.json()["results"][0]["title"], "Page 0");
    }
}
