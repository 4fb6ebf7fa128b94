//! The tester on a terminal.

use crate::support::{Terminal, exit_of, mini_a, mock, run};

const MENU: &str = "What next?";

fn connected(switches: &[&str]) -> Terminal {
    let terminal = Terminal::run(&mini_a(&["mcptest", &format!("mcp={}", mock("a", switches))]));
    terminal.sees("● mock 1 stdio, protocol 2025-06-18");
    terminal
}

fn walk(terminal: &mut Terminal, steps: &[(&str, &str)]) {
    steps.iter().for_each(|(question, keys)| terminal.answer(question, keys));
}

#[test]
fn a_tool_is_found_filled_in_called_repeated_and_edited() {
    let mut terminal = connected(&[]);
    walk(&mut terminal, &[(MENU, "\r"), ("Tool", "eho\r")]);
    terminal.sees("message* (string) What to say.\n  times (integer, default 2)");
    walk(&mut terminal, &[("message", "olá\r"), ("Arguments", "times\r"), ("times 2", "x")]);
    terminal.press("\r");
    terminal.sees("It must be of the type integer.");
    walk(&mut terminal, &[("times", "\x7f5\r"), ("Arguments", "tone\r"), ("tone", "loud\r")]);
    walk(&mut terminal, &[("Arguments", "addr\r"), ("address.city", "Porto\r"), ("address", "\r")]);
    walk(
        &mut terminal,
        &[("Arguments", "tags\r"), ("tags", "\r"), ("tags[0]", "a\r"), ("tags", "\r"), ("Arguments", "\r")],
    );
    terminal.sees("{\n  \"message\": \"olá\",\n  \"times\": 25,\n  \"tone\": \"loud\",\n  \"address\": {\"city\": \"Porto\"},\n  \"tags\": [\"a\"]\n}\n✓ ");
    terminal.sees(" B\n");
    assert!(terminal.has_colour("\"Porto\""));

    walk(
        &mut terminal,
        &[
            (MENU, "repeat\r"),
            (MENU, "edit\r"),
            ("Arguments", "message\r"),
            ("message olá", "!\r"),
            ("Arguments", "\r"),
        ],
    );
    terminal.sees("\"message\": \"olá!\"");
    assert_eq!(terminal.text().matches("\"times\": 25").count(), 3);
    terminal.answer(MENU, "quit\r");
    assert!(exit_of(&mut terminal.child).success());
}

#[test]
fn resources_prompts_traffic_and_stderr_are_shown() {
    let mut terminal = connected(&["noisy"]);
    walk(&mut terminal, &[(MENU, "resources\r"), ("Resource", "users\r"), ("user", "a b\r")]);
    terminal.sees("[mock://users/a%20b]\nWritten by a.");
    walk(&mut terminal, &[(MENU, "prompts\r"), ("Prompt", "\r"), ("who", "Ada\r"), ("Arguments", "\r")]);
    terminal.sees("user: a greets \"Ada\"");
    for (keys, expected) in [
        ("traffic so\r", "stdout Welcome to the mock!"),
        ("stderr\r", "stderr a long line of logs"),
        ("check\r", "stdout has lines that are not protocol"),
    ] {
        terminal.answer(MENU, keys);
        terminal.sees(expected);
    }
    walk(&mut terminal, &[(MENU, "watch\r"), (MENU, "inspect\r"), ("Tool", "count\r")]);
    terminal.sees("\"idempotentHint\": true");
    terminal.sees(r#""method":"tools/list""#);
}

#[test]
fn it_outlives_a_cancelled_call_a_crash_and_a_hostile_result() {
    let mut terminal = connected(&[]);
    walk(&mut terminal, &[(MENU, "watch\r"), (MENU, "\r"), ("Tool", "hang\r"), ("Arguments", "\r")]);
    terminal.sees(r#""name":"hang""#);
    terminal.press("\x03");
    terminal.sees("✗ Cancelled.");
    walk(
        &mut terminal,
        &[
            (MENU, "stop watch\r"),
            (MENU, "\r"),
            ("Tool", "\x1b"),
            (MENU, "\r"),
            ("Tool", "crash\r"),
            ("Arguments", "\r"),
        ],
    );
    terminal.sees("exit status: 7");
    terminal.answer(MENU, "traffic so\r");
    terminal.sees("notifications/cancelled");
    walk(
        &mut terminal,
        &[(MENU, "\r"), ("Tool", "ask\r"), ("Arguments", "\r"), ("Your answer", "\r"), ("Answer", "\r")],
    );
    terminal.sees("\"content\": {\"name\": \"Ada\"}");
    walk(&mut terminal, &[(MENU, "\r"), ("Tool", "big\r"), ("Arguments", "json\r")]);
    walk(
        &mut terminal,
        &[("Arguments", "\x7f\"text\": \"\\u001b[2J\\n\", \"times\": 70}\r"), ("Arguments", "\r")],
    );
    terminal.sees("\\u{1b}[2J\n… there is more");
    terminal.answer(MENU, "\x03");
    assert!(exit_of(&mut terminal.child).success());
}

#[test]
fn a_connection_is_made_by_prompts_and_printed_for_reuse() {
    let mut terminal = Terminal::run(mini_a(&["mcptest=true"]).env("NO_COLOR", "1"));
    walk(&mut terminal, &[("Connect to", "\r"), ("Command", "echo the cause >&2; exit 4\r")]);
    terminal.sees("exit status: 4. Its stderr ends:\n  the cause");
    walk(
        &mut terminal,
        &[
            ("Connect to", "mini-a\r"),
            ("Server", "time\r"),
            ("Options", "timezone=Asia/Tokyo\r"),
            (MENU, "print\r"),
        ],
    );
    let printed = "(cmd: 'mini-a time timezone=Asia/Tokyo')";
    terminal.sees(&format!("mcp=\"{printed}\""));
    assert!(!terminal.has_colour("●") && !terminal.has_colour("? What"));
    assert!(
        run(&mut mini_a(&["mcptest", &format!("mcp={printed}"), "--", "current-time"]))
            .stdout
            .contains("+09:00")
    );
}
