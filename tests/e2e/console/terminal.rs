//! The console on a pseudo-terminal.

use serde_json::json;

use super::console;
use crate::agent::{assert_has, empty};
use crate::support::model::{KEY, Model, Say, call, text};
use crate::support::{Folder, Terminal, eventually, exit_of, terminate};

static LONG: [&str; 60] = {
    let mut pieces = ["."; 60];
    (pieces[0], pieces[59]) = ("Once upon a time", " the end");
    pieces
};

#[test]
fn a_conversation_is_held_interrupted_and_resumed_in_a_new_process() {
    let answer = "# Noted\n\n| Name | Age |\n|---|--:|\n| Ada | 36 |\n\n```rust\nfn greet() {}\n```";
    let script = [
        call("current-time", json!({"timezone": "UTC"})),
        text(answer),
        Say::Slowly(&LONG),
        call("current-time", json!({})),
        text("Still here"),
        text("You are Ada"),
    ];
    let (folder, model) = (empty(), Model::saying(script));
    let mut terminal = Terminal::run(&console(&folder, &model, &["mcp=time"]));
    terminal.enter("I am Ada");
    terminal.sees("200 tokens in");
    assert_has(
        &terminal.text(),
        &[
            "mini-a · openai/scripted · time",
            "✓ current-time timezone=UTC",
            "110 tokens",
            "\nNoted\n",
            "Name  Age\n────  ───\nAda    36",
        ],
    );
    assert!(terminal.has_colour("fn greet") && !terminal.text().contains("```"));

    terminal.enter("Tell a story");
    terminal.sees("Once upon a time");
    terminal.press("\x03");
    terminal.sees("Stopped.");
    terminal.enter("Are you there?");
    terminal.sees("Still here");
    assert!(
        !terminal.text().contains("the end") && model.sent()[4].results()[1].contains("UTC"),
        "the servers outlive Ctrl-C"
    );
    terminal.enter("half a line\x03");
    terminal.enter("\x04");
    assert!(exit_of(&mut terminal.child).success());

    let mut terminal = Terminal::run(&console(&folder, &model, &["resume=true"]));
    terminal.sees("Going on after 3 exchanges");
    terminal.enter("Who am I?");
    terminal.sees("You are Ada");
    assert_has(&terminal.text(), &["› Tell a story\nOnce upon a time", "Stopped."]);
    let last = model.sent().pop().unwrap();
    assert!(last.has("I am Ada") && last.has("stopped this turn") && !last.has("half a line"));
    terminal.enter("\x1b[A\x1b[A");
    eventually("the earlier process's line is sent again", || {
        model.sent().pop().unwrap().last().starts_with("Are you there?")
    });
}

#[test]
fn tab_completes_commands_options_and_files_and_lines_are_joined() {
    let (folder, model) =
        (Folder::with([("docs/release notes.txt", "Version 7")]), Model::always(text("Fine")));
    let mut terminal = Terminal::run(&console(&folder, &model, &[]));
    terminal.enter("/togg\tusethi\t");
    terminal.sees("usethinking is true");
    terminal.enter("Read @do\trel\t");
    terminal.sees("+ docs/release notes.txt");
    terminal.enter("one \\\rtwo\x1b\rthree");
    terminal.enter("\x1b[200~pasted\n\tlines\x1b[201~");
    terminal.enter(&format!("/set model (type: openai, model: other, key: '{KEY}', url: '{}')", model.url));
    terminal.sees("model is openai/other");
    terminal.enter("/set secpas hunter2");
    terminal.enter("set model (key: hunter3)");
    terminal.enter("/exit");
    assert!(exit_of(&mut terminal.child).success());
    let sent = model.sent();
    assert_has(sent[0].last(), &["```attachment docs/release notes.txt\nVersion 7\n```"]);
    assert!(
        sent[1].last().starts_with("one \ntwo\nthree\n") && sent[2].last().starts_with("pasted\n\tlines\n"),
        "{}",
        sent[1].last()
    );
    let lines = folder.read("../home/.openaf-mini-a/console-lines");
    assert!(
        lines.contains("/toggle usethinking") && !lines.contains(KEY) && !lines.contains("hunter"),
        "{lines}"
    );
}

#[test]
fn only_a_yes_typed_after_the_question_approves() {
    let model = Model::choosing(|sent| match sent.last() {
        last if last.starts_with("Go") => {
            (std::thread::sleep(std::time::Duration::from_millis(300)), call("current-time", json!({}))).1
        }
        last => text(if last.contains("denied") { "Refused" } else { "Allowed" }),
    });
    let folder = empty();
    let mut terminal =
        Terminal::run(&console(&folder, &model, &["mcp=time", "requireapproval=current-time"]));
    terminal.enter("Go");
    eventually("the turn runs", || model.sent().len() == 1);
    terminal.press("y\r");
    terminal.reply("Approve? [y/N]", "\r");
    terminal.sees("Refused");
    assert_has(&terminal.text(), &["Without an answer in 60 s, it is denied."]);
    terminal.enter("Go again");
    terminal.reply("Approve? [y/N]", "y\r");
    terminal.sees("Allowed");
    terminal.enter("Go once more");
    terminal.reply("Approve? [y/N]", "\x03");
    terminal.sees("Stopped.");
    terminal.enter("/stats tools");
    terminal.sees("Calls  Failed");
}

#[test]
fn a_narrow_terminal_without_colour_gets_plain_lines_and_no_commands_from_a_model() {
    let chart = r#"{"type": "bars", "data": {"pears": 2, "figs": 4}}"#;
    let answer =
        format!("Some words that will not fit one line \x1b]0;title\x07\n\n```oafPrintChart\n{chart}\n```");
    let model = Model::saying([
        call("printChart", json!({"data": {"type": "sparkline", "data": [1, 8]}})),
        text(answer),
    ]);
    let folder = empty();
    let mut terminal =
        Terminal::sized(console(&folder, &model, &["useasciiviz=true"]).env("NO_COLOR", "1"), 30);
    terminal.enter("Draw");
    terminal.sees("tokens in");
    assert_has(
        &terminal.text(),
        &[
            "▁█ 1 to 8",
            "Some words that will not fit\none line \\u{1b}]0;title\\u{7}",
            "pears ███████████ 2",
            "figs  █████████████████████ 4",
        ],
    );
    assert!(!terminal.has_colour("pears") && !terminal.has_colour("█") && !terminal.has_colour("› Draw"));
    assert!(model.sent()[0].system().contains("oafPrintChart"));
}

#[test]
fn a_signal_to_end_saves_the_turn_and_kept_conversations_can_be_picked() {
    let (folder, model) = (empty(), Model::saying([text("Apples"), Say::Silence, text("More apples")]));
    let mut terminal = Terminal::run(&console(&folder, &model, &["historykeep=true"]));
    terminal.enter("About fruit");
    terminal.enter("/clear");
    terminal.enter("About trains");
    eventually("the model is asked", || model.sent().len() == 2);
    terminate(&terminal.child);
    assert_eq!(exit_of(&mut terminal.child).code(), Some(130));

    let mut terminal = Terminal::run(&console(&folder, &model, &["historykeep=true", "resume=true"]));
    terminal.sees("About trains");
    terminal.answer("Go on with", "fruit\r");
    terminal.enter("More");
    terminal.sees("More apples");
    assert!(model.sent()[2].has("About fruit") && !model.sent()[2].has("trains"));
}

#[test]
fn a_long_paste_during_a_turn_waits_whole_for_enter() {
    let (folder, model) =
        (empty(), Model::saying([Say::Slowly(&["One ", "moment ", "please"]), text("Read")]));
    let mut terminal = Terminal::run(&console(&folder, &model, &[]));
    terminal.enter("First");
    terminal.sees("One");
    let pasted = format!("gcc a.c \\\n/clear\n{} end", "x".repeat(6000));
    terminal.press(&format!("\x1b[200~{pasted}\x1b[201~"));
    terminal.sees("x end");
    assert_eq!(model.sent().len(), 1);
    terminal.press("\r");
    terminal.sees("Read");
    assert!(model.sent()[1].last().starts_with(&pasted));
}

#[test]
fn a_conversation_that_is_in_use_or_a_script_does_not_get_in_the_way() {
    let (folder, model) = (empty(), Model::always(text("Fine")));
    let mut first = Terminal::run(&console(&folder, &model, &[]));
    first.enter("Precious");
    first.sees("tokens in");
    Terminal::run(&console(&folder, &model, &["resume=true"]))
        .sees("no saved conversation that is not in use");
    drop(first);
    (0..12).for_each(|_| drop(super::piped(&folder, &model, &[], "A script")));
    Terminal::run(&console(&folder, &model, &["resume=true"])).sees("Precious");
}

#[test]
fn an_agent_file_without_a_goal_is_talked_to_and_a_bare_sentence_is_a_goal() {
    let (folder, model) = (
        Folder::with([("a.md", "---\nname: Butler\nyouare: A butler\n---\n")]),
        Model::always(text("Indeed")),
    );
    let mut terminal = Terminal::run(&console(&folder, &model, &["agent=a.md"]));
    terminal.enter("Tea, please");
    terminal.sees("Indeed");
    assert!(terminal.text().starts_with("Butler · ") && model.sent()[0].system().starts_with("A butler"));
    assert_eq!(
        crate::support::run(&mut crate::agent::command(&folder, &model, &["Is 1+1=2 true?"])).stdout,
        "Indeed\n"
    );
}

#[test]
fn a_yes_that_is_typed_over_and_over_approves_one_call() {
    let script =
        [call("current-time", json!({})), call("current-time", json!({"timezone": "UTC"})), text("Finished")];
    let (folder, model) = (empty(), Model::saying(script));
    let mut terminal =
        Terminal::run(&console(&folder, &model, &["mcp=time", "requireapproval=current-time"]));
    terminal.enter("Go");
    terminal.reply("Approve? [y/N]", "y\r");
    let mut typed_since = 0;
    eventually("the keys have gone on past the second question", || {
        terminal.press("y\r");
        typed_since += usize::from(terminal.text().matches("Allow this call?").count() == 2);
        typed_since == 10
    });
    terminal.sees("is dropped");
    terminal.reply("Approve? [y/N]", "\r");
    terminal.sees("Finished");
    let last = model.sent().pop().unwrap();
    assert_eq!(
        last.results().iter().map(|result| result.contains("denied")).collect::<Vec<_>>(),
        [false, true]
    );
}

#[test]
fn a_turn_with_its_calls_and_its_unfinished_answer_survives_a_signal() {
    use rustix::process::{Pid, Signal, kill_process};
    for (signal, remark) in [(Signal::KILL, "The program ended during this turn."), (Signal::HUP, "Stopped.")]
    {
        let script = [call("current-time", json!({"timezone": "UTC"})), Say::Slowly(&LONG), text("Back")];
        let (folder, model) = (empty(), Model::saying(script));
        let mut terminal = Terminal::run(&console(&folder, &model, &["mcp=time"]));
        terminal.enter("Tell a story");
        terminal.sees("Once upon a time");
        kill_process(Pid::from_child(&terminal.child), signal).unwrap();
        exit_of(&mut terminal.child);

        let mut terminal = Terminal::run(&console(&folder, &model, &["resume=true"]));
        terminal.enter("Go on");
        terminal.sees("Back");
        assert_has(&terminal.text(), &["› Tell a story", "✓ current-time", "Once upon a time", remark]);
        assert_has(model.sent()[2].results()[0], &["UTC"]);
    }
}

#[test]
fn the_banner_calls_an_unnamed_connection_by_its_servers_name() {
    let server = crate::proxy::names::unnamed("a", "deploy", &["slow=300"]);
    let options = [&*format!("mcp={server}"), "mcpproxywait=30000"];
    let (folder, model) = (empty(), Model::always(text("Hello")));
    Terminal::run(&console(&folder, &model, &options)).sees("openai/scripted · deploy");
}
