//! The first run, and the saved models.

use super::console;
use crate::agent::{assert_has, empty};
use crate::support::model::{KEY, Model, Say, text};
use crate::support::{Terminal, exit_of, files_below, project, run};

#[test]
fn a_first_run_leads_to_a_model_that_is_tried_and_kept_encrypted() {
    let (folder, model) = (
        empty(),
        Model::saying([
            Say::Status(401, "", "Wrong key."),
            text("ok"),
            text("Hello there"),
            text("By name"),
            text("Unlocked"),
        ]),
    );
    let bare = |words: &[&str]| {
        let mut command = console(&folder, &model, words);
        command.env_remove("OAF_MODEL");
        command
    };
    let mut terminal = Terminal::run(&bare(&[]));
    for key in ["wrong-0123456789", KEY] {
        terminal.answer("Provider", "another\r");
        terminal.answer("Address", &format!("{}\r", model.url));
        terminal.answer("Model", "tiny\r");
        terminal.answer("API key", &format!("{key}\r"));
        (key != KEY).then(|| terminal.answer("Save it all the same?", "\r"));
    }
    terminal.answer("Save it as", "\r");
    terminal.enter("Hi");
    terminal.sees("Hello there");
    assert!(model.sent()[2].head.contains(KEY) && !terminal.text().contains(KEY));
    drop(terminal);
    let stored = files_below(&folder.path("../home"));
    assert!(stored.values().all(|bytes| !String::from_utf8_lossy(bytes).contains(KEY)));
    assert_eq!(run(&mut bare(&["goal=Hi", "model=tiny"])).stdout, "By name\n");
    assert_has(&run(&mut bare(&["goal=Hi", "model=huge"])).stderr, &["no saved model", "`tiny`"]);

    let mut manager = Terminal::run(folder.command(&["modelman=true"]).env("HOME", folder.path("../home")));
    manager.answer("Saved models", "password\r");
    manager.answer("New password", "open sesame\r");
    manager.answer("Once more", "open sesame\r");
    manager.answer("Saved models", "Done\r");
    assert!(exit_of(&mut manager.child).success());
    assert_has(&run(&mut bare(&["goal=Hi"])).stderr, &["have a password", "No model is set"]);
    assert_has(&run(&mut bare(&["goal=Hi", "secpass=wrong"])).stderr, &["does not open"]);
    assert_eq!(run(bare(&["goal=Hi"]).env("MINI_A_SECPASS", "open sesame")).stdout, "Unlocked\n");

    let mut terminal = Terminal::run(&bare(&["model=tiny"]));
    terminal.answer("Password of the saved models", "open sesame\r");
    terminal.enter("/model manage");
    for (question, keys) in
        [("Saved models", "\r"), ("tiny", "Rename\r"), ("Save it as", "2\r"), ("Saved models", "Done\r")]
    {
        terminal.answer(question, keys);
    }
    ["/set maxsteps 5", "/reset", "/model"].iter().for_each(|line| terminal.enter(line));
    terminal.sees("The model is openai/tiny");
    assert_has(&terminal.text(), &["maxsteps is 5"]);
}

#[test]
fn stored_models_open_and_a_newer_or_damaged_file_is_left_alone() {
    let (folder, model) = (empty(), Model::always(text("")));
    let sample = std::fs::read_to_string(project().join("tests/samples/models-v1.json")).unwrap();
    let listed = |text: &str| {
        folder.write("../home/.openaf-mini-a/models.json", text);
        let ran = super::piped(&folder, &model, &["model=local", "secpass=sample password"], "/models");
        assert_eq!(folder.read("../home/.openaf-mini-a/models.json"), text);
        ran.stdout + &ran.stderr
    };
    assert_has(&listed(&sample), &["ollama/gemma3"]);
    assert_has(&listed(&sample.replace("\"version\": 1", "\"version\": 2")), &["newer format"]);
    assert_has(&listed(&sample[..100]), &["damaged"]);
}
