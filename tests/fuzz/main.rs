//! What must hold of each parser for any input. `MINI_A_FUZZ` names the parser, and `tests/fuzz/run` does the rest.
#![cfg_attr(feature = "libfuzzer", no_main)]
#![allow(clippy::unwrap_used)]

mod pages;
#[allow(dead_code, unused_imports)]
#[path = "../../servers/agent/src/reply/mod.rs"]
mod reply;

use std::sync::LazyLock;

use common::schema::Schema;
use common::{Code, options, slon};
use reply::{Names, Protocol, Showing};

const PROJECT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

static CHECK: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("MINI_A_FUZZ").as_deref() {
    Ok("slon") => |bytes| slon_reads_what_it_wrote(&String::from_utf8_lossy(bytes)),
    Ok("options") => |bytes| options_are_taken_or_refused(&String::from_utf8_lossy(bytes)),
    Ok("reply") => |bytes| a_reply_has_a_meaning(&String::from_utf8_lossy(bytes)),
    Ok("page") => pages::every_span_is_in_the_text,
    Ok("query") => |bytes| pages::no_query_fails(&String::from_utf8_lossy(bytes)),
    Ok("edit") => pages::any_page_is_served_and_edited,
    _ => panic!("Set MINI_A_FUZZ to slon, options, reply, page, query or edit."),
});

#[cfg(feature = "libfuzzer")]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| CHECK(bytes));

#[cfg(not(feature = "libfuzzer"))]
fn main() {
    std::env::args().skip(1).for_each(|file| CHECK(&std::fs::read(file).unwrap()));
}

fn slon_reads_what_it_wrote(text: &str) {
    if let Ok(value) = slon::parse(text) {
        let written = slon::to_string(&value);
        assert_eq!(slon::parse(&written).ok(), Some(value), "{written}");
    }
}

/// Each line is a word of the command line.
fn options_are_taken_or_refused(text: &str) {
    static SCHEMAS: LazyLock<Vec<Schema>> = LazyLock::new(|| {
        let servers = std::fs::read_dir(format!("{PROJECT}/schemas")).unwrap();
        let files = servers.map(|server| std::fs::read(server.unwrap().path().join("options.json")).unwrap());
        files.map(|file| serde_json::from_slice(&file).unwrap()).collect()
    });
    let words: Vec<_> = text.lines().map(str::to_owned).collect();
    for schema in &*SCHEMAS {
        match options::parse(&words, &[], schema, wiki::UNSUPPORTED) {
            Ok(parsed) => drop(serde_json::from_value::<wiki::EditorOptions>(parsed.values)),
            Err(error) => assert_ne!(error.code, Code::INTERNAL),
        }
    }
}

struct OneTool;

impl Names for OneTool {
    fn has(&self, tool: &str) -> bool {
        tool == "find"
    }
}

fn a_reply_has_a_meaning(text: &str) {
    for protocol in [Protocol::Native, Protocol::Actions] {
        reply::read(model::Reply { text: text.to_owned(), ..Default::default() }, protocol, &OneTool);
        let mut showing = Showing::new(protocol);
        text.split_inclusive(|_| true).for_each(|piece| drop(showing.take(piece)));
        Showing::new(protocol).take(text);
    }
    reply::json::all(text);
    reply::json::only(text);
}
