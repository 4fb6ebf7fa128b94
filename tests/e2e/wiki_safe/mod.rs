mod budgets;
mod cooldowns;
mod default_ledger;
mod disclosure;
mod inherited;
mod leaks;
mod marks;
mod questions;
mod redis;
mod tenants;

use serde_json::{Value, json};

use crate::support::{Client, Folder, HttpServer, each};

const EXHAUSTED: &str = "restricted-budget-exhausted";
const INVALID: &str = "invalid-or-expired-reference";
const COOLDOWN: &str = "restricted-page-cooldown";
const IN_MEMORY: &str = "wikirestrictrefch=(type: simple)";
const NO_COOLDOWN: &str = "wikirestrictpagecooldown=0";
const ACME: &str = "acme-token-0123456789";
const BETA: &str = "beta-token-0123456789";

/// `p0.md` and so on. Each has the word `common`, and a word of its own, `word0` and so on.
fn pages(count: usize) -> Folder {
    Folder::with((0..count).map(|n| (format!("p{n}.md"), format!("# Page {n}\n\ncommon word{n}\n"))))
}

fn over_stdio(folder: &Folder, options: &[&str]) -> Client {
    Client::connect(&mut folder.command(&[&["wiki-safe", "wikiroot=wiki"], options].concat()))
}

fn over_http(folder: &Folder, options: &[&str]) -> HttpServer {
    HttpServer::spawn(&mut folder.command(&[&["wiki-safe", "wikiroot=wiki", "onport=0"], options].concat()))
}

fn query(text: &str) -> Value {
    json!({"query": text})
}

/// The arguments that read a search's first result.
#[track_caller]
fn first(found: &Value) -> Value {
    json!({"reference": each(&found["results"], "reference")[0]})
}

/// The characters that a reply discloses.
fn chars(reply: &Value) -> usize {
    match reply {
        Value::String(text) => text.chars().count(),
        Value::Array(items) => items.iter().map(chars).sum(),
        Value::Object(members) => members.values().map(chars).sum(),
        _ => 0,
    }
}

/// `work` for each number below `count`, all at once.
fn in_parallel<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (barrier, work) = (&std::sync::Barrier::new(count), &work);
    std::thread::scope(|scope| {
        let run = |n| {
            scope.spawn(move || {
                barrier.wait();
                work(n)
            })
        };
        (0..count).map(run).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn granted(outcomes: &[Result<Value, Value>]) -> usize {
    outcomes.iter().flatten().count()
}
