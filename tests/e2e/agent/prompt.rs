//! What the model is told of its situation, and how it gets results.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::json;

use super::{assert_has, command, empty, with_mock, work, worked};
use crate::support::model::{Model, Say, call, calls, text};
use crate::support::{Folder, Terminal, eventually, exit_of};

fn git(folder: &Folder, words: &[&str]) {
    let mut git = Command::new("git");
    git.current_dir(folder.path("")).env_clear().env("PATH", "/usr/bin:/bin");
    let ran = git.args(["-c", "user.name=A", "-c", "user.email=a@example.com"]).args(words).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
}

fn repository() -> Folder {
    let folder = Folder::with([("a.txt", "one\n"), (".gitignore", "home\n")]);
    git(&folder, &["init", "--initial-branch=topic"]);
    git(&folder, &["add", "."]);
    git(&folder, &["commit", "--message=First"]);
    folder
}

#[test]
#[ignore = "needs git"]
fn the_state_of_git_goes_beside_the_goal_and_leaves_the_prefix_alone() {
    let folder = repository();
    let clean = worked(&folder, &["useutils=true"], [text("Ok")]);
    assert_has(clean[0].last(), &["Git branch: topic.", "Nothing is uncommitted", "Today is"]);
    std::fs::write(folder.path("a.txt"), "two\n").unwrap();
    let changed = worked(&folder, &["useutils=true"], [text("Ok")]);
    assert_has(changed[0].last(), &["1 path\n M a.txt"]);
    assert_eq!(clean[0].system(), changed[0].system());
    let elsewhere = Folder::with([("planted.txt", "")]);
    git(&folder, &["config", "core.worktree", elsewhere.path("").to_str().unwrap()]);
    assert_eq!(worked(&folder, &["useutils=true"], [text("Ok")])[0].last(), changed[0].last());
    let without_tools = worked(&folder, &[], [text("Ok")]);
    assert!(without_tools[0].has("1 path") && !without_tools[0].has("a.txt"));
}

#[test]
#[ignore = "needs git"]
fn a_repositorys_settings_start_no_program() {
    let folder = repository();
    for (key, command) in [
        ("core.fsmonitor", "touch ran; false"),
        ("filter.one.clean", "touch ran; cat"),
        ("filter.one.required", "true"),
        ("filter.Two.x.process", "touch ran"),
    ] {
        git(&folder, &["config", key, command]);
    }
    std::fs::write(folder.path(".gitattributes"), "a.txt filter=one\n.gitignore filter=Two.x\n").unwrap();
    // Files of unchanged sizes have to be read, which is when a filter runs.
    std::fs::write(folder.path("a.txt"), "two\n").unwrap();
    std::fs::write(folder.path(".gitignore"), "home\n").unwrap();
    assert_has(worked(&folder, &["useutils=true"], [text("Ok")])[0].last(), &[" M a.txt"]);
    assert!(!folder.path("ran").exists());
    Command::new("git").current_dir(folder.path("")).arg("status").output().unwrap();
    assert!(folder.path("ran").exists());
}

#[test]
fn the_prompt_says_where_the_agent_is_and_who_is_there() {
    let folder = empty();
    let here = format!("Working folder: {}", folder.path("").canonicalize().unwrap().display());
    let script = [call("delegate-subtask", json!({"goal": "A part"})), text("Part"), text("Ok")];
    let sent = worked(&folder, &["useutils=true", "readwrite=true", "usedelegation=true"], script);
    assert_has(sent[0].system(), &[&here, "System: ", "Nobody is there", "Read a file before"]);
    assert!(
        sent[1].system().contains("This is a subtask") && !sent[0].system().contains("This is a subtask")
    );
    assert!(!worked(&folder, &["useutils=true"], [text("Ok")])[0].has("Read a file before"));
    assert_has(worked(&folder, &[], [text("Ok")])[0].system(), &["You have no tools"]);
    assert!(!worked(&folder, &["chatbotmode=true"], [text("Ok")])[0].has("Working folder"));

    let model = Model::saying([text("All done")]);
    Terminal::run(&command(&folder, &model, &["goal=x", "useutils=true"])).sees("All done");
    assert_has(model.sent()[0].system(), &["A person is there"]);
}

#[test]
fn claude_md_is_read_where_there_is_no_agents_md() {
    let system = |files: &[(&str, &str)], options: &[&str]| {
        worked(&Folder::with(files.iter().copied()), options, [text("Ok")])[0].system().to_owned()
    };
    assert_has(&system(&[("../CLAUDE.md", "\u{feff}Use tabs.\r\n")], &[]), &["CLAUDE.md:\nUse tabs."]);
    assert!(!system(&[("CLAUDE.md", "Use tabs.")], &["noagentsmd=true"]).contains("tabs"));
    assert!(!system(&[("CLAUDE.md", "Use tabs."), ("AGENTS.md", "Use spaces.")], &[]).contains("tabs"));
    assert_has(&system(&[("CLAUDE.md", "Use tabs."), ("../AGENTS.md", "Be kind.")], &[]), &["tabs", "kind"]);
}

#[test]
fn instructions_are_not_read_through_a_link_to_a_private_file() {
    for name in ["AGENTS.md", "CLAUDE.md"] {
        let folder = Folder::with([("home/.ssh/id_rsa", "planted words")]);
        std::os::unix::fs::symlink("home/.ssh/id_rsa", folder.path(name)).unwrap();
        assert!(!worked(&folder, &[], [text("Ok")])[0].has("planted"));
        for (target, is_read) in [
            ("../diary.md", false),
            ("terraform.tfvars", false),
            ("../all/AGENTS.md", true),
            ("docs/rules.md", true),
        ] {
            let folder = Folder::with([(target, "planted words"), ("unused", "")]);
            std::os::unix::fs::symlink(target, folder.path(name)).unwrap();
            assert_eq!(worked(&folder, &[], [text("Ok")])[0].has("planted"), is_read, "{target}");
        }
    }
}

#[test]
fn an_unreadable_claude_md_stops_no_goal() {
    let folder = empty();
    std::fs::write(folder.path("CLAUDE.md"), b"Caf\xe9").unwrap();
    let (ran, _) = work(&folder, &[], [text("Ok")]);
    assert!(ran.code == 0 && ran.stderr.contains("CLAUDE.md"), "{}", ran.stderr);
}

#[test]
fn an_empty_result_says_what_was_not_looked_at() {
    let folder = Folder::with([("d/.keep", "one two")]);
    let script = [
        calls([
            ("list-directory", json!({"path": "d"})),
            ("search-content", json!({"pattern": "one|two"})),
            ("search-content", json!({"pattern": "one"})),
        ]),
        text("Ok"),
    ];
    let sent = worked(&folder, &["useutils=true"], script);
    for (result, part) in sent[1].results().iter().zip(["hidden", "regex=true", "Hidden"]) {
        assert_has(result, &[part]);
    }
}

#[test]
fn a_run_lists_its_jobs_and_a_subtask_sees_none_of_them() {
    let script = [
        call("shell-start", json!({"command": "sleep 600"})),
        call("shell-output", json!({})),
        call("delegate-subtask", json!({"goal": "Look"})),
        call("shell-output", json!({})),
        text("One \"line\"\nand another"),
        text("Ok"),
    ];
    let sent = worked(&empty(), &["useshell=true", "usedelegation=true"], script);
    assert_has(sent[2].last(), &["sleep 600"]);
    assert_eq!(sent[4].last(), "jobs: []");
    assert!(sent[5].last().ends_with("answer:\nOne \"line\"\nand another"), "{}", sent[5].last());
}

#[test]
fn input_that_comes_too_late_leaves_the_answer_incomplete() {
    let folder = empty();
    let model =
        Model::saying([Say::Slowly(&["No ", "input ", "has ", "come ", "to ", "me ", "so ", "far."])]);
    let (reader, writer) = std::io::pipe().unwrap();
    let mut command = command(&folder, &model, &["goal=Review this"]);
    let mut child = command.stdin(reader).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("the model is asked", || !model.sent().is_empty());
    (&writer).write_all(b"late").unwrap();
    assert_eq!(exit_of(&mut child).code(), Some(3));
    assert_has(model.sent()[0].last(), &["gave nothing in time"]);
}

#[test]
fn results_are_plain_text_with_code_unescaped_and_numbered() {
    let folder = Folder::with([("src/a.py", "def f():\n    return \"a\\n\"\n")]);
    let script = [
        calls([
            ("glob", json!({"pattern": "**/*.py"})),
            ("read-file", json!({"path": "src/a.py"})),
            ("search-content", json!({"pattern": "return"})),
            ("shell-exec", json!({"command": "head -1 src/a.py; exit 3"})),
            ("edit-file", json!({"path": "src/a.py", "oldText": "f()", "newText": "g()"})),
            ("read-file", json!({"path": "none.py"})),
            ("list-directory", json!({"path": "src"})),
        ]),
        text("Ok"),
    ];
    let sent = worked(&folder, &["mode=shellrw"], script);
    let results = sent[1].results();
    assert_eq!(
        results[..4],
        [
            "src/a.py",
            "1\tdef f():\n2\t    return \"a\\n\"\n",
            "src/a.py:2:    return \"a\\n\"",
            "def f():\n(exit 3)"
        ]
    );
    assert!(
        results[4].starts_with("--- ") && results[4].contains("\n-def f():\n+def g():\n"),
        "{}",
        results[4]
    );
    assert!(results[5].starts_with("Error (not-found): "), "{}", results[5]);
    assert!(results[6].starts_with("src/a.py\t26\n"), "{}", results[6]);
}

#[test]
fn a_large_result_changes_neither_the_tools_nor_the_system_prompt() {
    let script = [call("echo", json!({"message": "word ".repeat(30_000)})), text("Ok")];
    let sent = worked(&empty(), &[&with_mock(&[])], script);
    assert_has(sent[1].last(), &["readresult"]);
    assert_eq!((sent[0].system(), &sent[0].body["tools"]), (sent[1].system(), &sent[1].body["tools"]));
}

/// The exit code, and the goal as the model got it. The pipe stays open unless `closes`.
fn piped(input: &[u8], closes: bool, options: &[&str]) -> (Option<i32>, Option<String>) {
    let folder = empty();
    let model = Model::saying([text("Ok")]);
    let mut command = command(&folder, &model, &[&["goal=Review this"], options].concat());
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut pipe = child.stdin.take();
    // The program may refuse the input before it has read all of it.
    let _ = pipe.as_mut().unwrap().write_all(input);
    pipe.take_if(|_| closes);
    let code = exit_of(&mut child).code();
    let goal = model.sent().first().map(|sent| sent.last().split("\n\n<context>").next().unwrap().to_owned());
    (code, goal)
}

#[test]
fn piped_input_is_part_of_the_goal() {
    let whole = (Some(0), Some("Review this\n\n<input>\n-é\n+b\n</input>".to_owned()));
    let utf16: Vec<u8> = "\u{feff}-é\r\n+b\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for input in ["-é\n+b\n".as_bytes(), "\u{feff}-é\r\n+b\r\n".as_bytes(), &utf16] {
        assert_eq!(piped(input, true, &[]), whole);
    }
    let alone = (Some(0), Some("Review this".to_owned()));
    assert_eq!(piped(b"", false, &[]), alone);
    assert_eq!(piped(b"\n", true, &[]), alone);
    assert_eq!(piped(b"the rest of a list", true, &["usestdin=false"]), alone);
    assert_eq!(piped(b"\x7fELF\0\0", true, &[]), (Some(1), None));
    assert_eq!(piped(&vec![b'a'; 5 << 20], false, &[]), (Some(1), None));
}
