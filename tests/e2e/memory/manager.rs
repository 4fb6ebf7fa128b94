//! `memoryman` on a terminal.

use serde_json::json;

use super::{found, fresh, furnish};
use crate::support::{Terminal, exit_of, refusal};

const MENU: &str = "What next?";

#[test]
fn memories_are_browsed_searched_deleted_and_pruned() {
    let (folder, mut client) = fresh(&[]);
    furnish(&mut client);
    let mut terminal = Terminal::run(&folder.command(&[
        "memoryman=true",
        "usememory=true",
        &format!("datadir={}", folder.path("store").display()),
    ]));
    let mut walk = |steps: &[(&str, &str)], shown: &str| {
        steps.iter().for_each(|(question, keys)| terminal.answer(question, keys));
        terminal.sees(shown);
    };
    walk(&[], "2 durable");
    walk(
        &[(MENU, "\r"), ("Memory", "ada\r"), ("This memory", "\r"), ("Memory", "\x1b")],
        "value: Goes by Ada",
    );
    walk(&[(MENU, "search\r"), ("Words", "thursdays\r"), ("Memory", "\r")], "Releases are cut on Mondays");
    walk(&[("This memory", "delete\r"), (MENU, "switch\r"), ("Session", "\r")], "session: 1 hypotheses");
    walk(&[(MENU, "prune\r"), ("Scope", "\r"), ("Days", "1\r")], "None is that old.");
    walk(
        &[(MENU, "prune\r"), ("Scope", "\r"), ("Days", "0\r"), ("Delete 1", "yes\r"), (MENU, "quit\r")],
        "✓ Deleted 1",
    );
    assert!(exit_of(&mut terminal.child).success());
    assert_eq!(found(&mut client, json!({"session": "s 1"})).len(), 2);
    assert!(refusal(&["memoryman=true"]).contains("terminal"));
}
