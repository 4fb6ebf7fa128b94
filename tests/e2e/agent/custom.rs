//! Agent files, modes, skills, commands, hooks and plugins.

use serde_json::json;

use super::{assert_has, command, empty, with_mock, work, worked};
use crate::support::model::{Model, call, calls, text};
use crate::support::{Folder, mini_a, mock, run};

const HOME: &str = "home/.openaf-mini-a";

#[test]
fn each_starter_works_as_it_is_printed() {
    let folder = Folder::with([("notes.txt", "High water at six.")]);
    for (flag, path) in [
        ("--agent", "agents/reviewer.agent.md"),
        ("--skill", "skills/release-notes/SKILL.md"),
        ("--command", "commands/explain.md"),
        ("--hook", "hooks/no-push.yaml"),
    ] {
        folder.write(
            &format!("{HOME}/{path}"),
            format!("\u{feff}{}", run(&mut mini_a(&[flag])).stdout.replace('\n', "\r\n")),
        );
    }
    let model = Model::saying([
        calls([("skill", json!({"name": "release-notes"})), ("shell-exec", json!({"command": "git push"}))]),
        text("Done"),
        text("Done"),
    ]);
    assert_eq!(
        run(&mut command(&folder, &model, &["agent=reviewer", "useskills=true", "useshell=true"])).code,
        0
    );
    assert_eq!(
        run(&mut command(&folder, &model, &["exec=/explain 'spring tides' @notes.txt a@b.example"])).code,
        0
    );
    let sent = model.sent();
    assert_has(
        sent[0].system(),
        &["careful reviewer", "- Name the file", "- release-notes: Write release notes"],
    );
    assert!(
        sent[0].last().starts_with("Review the project")
            && sent[0].tools().contains(&"read-file")
            && !sent[0].has("Group the changes")
    );
    assert!(
        sent[1].results()[0].contains("Group the changes")
            && sent[1].results()[1].contains("Pushing is for people.")
    );
    assert_has(sent[2].last(), &["Explain spring tides to a newcomer", "High water at six.", "a@b.example"]);
}

#[test]
fn the_command_line_covers_the_agent_file_which_covers_the_modes() {
    let folder = Folder::with([
        (
            &*format!("{HOME}/modes.yaml"),
            "modes:\n  Mine: {include: internet, params: {youare: Mode, rules: [From the mode], mcpproxy: false, maxtokens: 7}}",
        ),
        ("team/a.md", "---\nyouare: File\nknowledge: facts.md\nmini-a: {maxtokens: 8}\n---\n"),
        ("team/facts.md", "Beside the file."),
    ]);
    let (ran, sent) =
        work(&folder, &["agent=team/a.md", "mode=mine,shell", "rules=Typed", "maxtokens=9"], [text("Done")]);
    assert_has(&ran.stderr, &["goes without `weather`, `net`"]);
    assert_has(sent[0].system(), &["File", "Beside the file.", "- From the mode\n- Typed"]);
    assert!(
        sent[0].body["max_tokens"] == 9
            && ["current-time", "get-url", "shell-exec"].iter().all(|name| sent[0].tools().contains(name))
    );
    for mode in ["shellrw", "shellutils", "chatbot", "news", "poweruser", "webfull"] {
        worked(&folder, &[&format!("mode={mode}")], [text("Done")]);
    }
    assert_eq!(work(&folder, &["mode=nosuch"], []).0.code, 2);
}

#[test]
fn a_skill_is_read_in_pages_and_only_within_its_folder() {
    let long = format!(
        "---\ndescription: Long\nmax-context-chars: 200\n---\n{}\n## Second\nThe end.",
        "Step by step. ".repeat(13)
    );
    let folder = Folder::with([
        ("s/long/SKILL.md", &*long),
        ("s/long/more/ref.md", "A reference."),
        (
            "s/packed/SKILL.yaml",
            "schema: mini-a.skill/v1\nsummary: Packed\nbody: Hello {{arg1}}\nchildren: [{path: a, refs: {b.md: Inside}}]",
        ),
        ("s/private.md", "---\ndisable-model-invocation: true\n---\nOnly by hand."),
        ("s/old.disabled/SKILL.md", "Old"),
        ("s/broken.md", "---\n: [\n---\n"),
    ]);
    let asked = [
        json!({"name": "long"}),
        json!({"name": "long", "offset": 182}),
        json!({"name": "long", "file": "more/ref.md"}),
        json!({"name": "long", "file": "../private.md"}),
        json!({"name": "packed", "file": "a/b.md"}),
        json!({"name": "private"}),
    ];
    let (ran, sent) = work(
        &folder,
        &["extraskills=s", "goal=Use $packed."],
        [calls(asked.map(|arguments| ("skill", arguments))), text("Done")],
    );
    assert!(
        ran.stderr.contains("broken.md")
            && sent[0].has("Hello")
            && !sent[0].has("private")
            && !sent[0].has("Old")
    );
    for (result, part) in sent[1].results().iter().zip([
        "offset=182",
        "## Second\nThe end.",
        "A reference.",
        "Error (forbidden)",
        "Inside",
        "no skill",
    ]) {
        assert_has(result, &[part]);
    }
    assert!(
        worked(&folder, &["extraskills=s", "goal=", "exec=/private now"], [text("Done")])[0]
            .has("Only by hand.\n\nnow")
    );
}

#[test]
fn hooks_see_text_as_text_and_may_add_to_it_or_block() {
    let hook =
        |event: &str, more: &str, command: &str| format!("event: {event}\n{more}\ncommand: |\n  {command}");
    let folder = Folder::with([
        (
            "h/1.yaml",
            hook(
                "before_goal",
                "injectOutput: true\nenv: {A: 1}",
                r#"echo "$A $MINI_A_HOOK_EVENT $MINI_A_GOAL $OAF_MODEL""#,
            ),
        ),
        (
            "h/2.yml",
            hook("before_tool", "toolFilter: count, fail\nfailBlocks: true\ntimeout: 100", "sleep 600"),
        ),
        (
            "h/3.yaml",
            hook("after_tool", "injectOutput: true", r#"echo "saw $MINI_A_TOOL $MINI_A_TOOL_PARAMS""#),
        ),
        ("h/4.yaml", hook("after_goal", "", r#"printf %s "$MINI_A_RESULT" > result"#)),
        ("h/5.yaml", hook("before_shell", "failBlocks: true", r#"test "$MINI_A_SHELL_COMMAND" != date"#)),
    ]);
    let hidden = json!({"COMMANDS": r#"[{"Command": "date"}]"#});
    let script = [
        calls([("echo", json!({"message": "m"})), ("count", json!({})), ("shell-batch", hidden)]),
        text("$(touch pwned)"),
    ];
    let sent =
        worked(&folder, &["extrahooks=h", "goal=`touch pwned`", "useshell=true", &with_mock(&[])], script);
    assert!(
        sent[0].has("1 before_goal `touch pwned`\n")
            && folder.read("result") == "$(touch pwned)"
            && !folder.path("pwned").exists()
    );
    sent[1]
        .results()
        .iter()
        .zip([r#"saw echo {"message":"m"}"#, "took too long", "`5` blocked"])
        .for_each(|(result, part)| assert_has(result, &[part]));
    folder.write("h/6.yaml", "event: before_tool\ncommand: x\nfailblock: true");
    assert_eq!(work(&folder, &["extrahooks=h"], []).0.code, 2);
}

#[test]
fn a_plugin_brings_its_skills_and_its_servers() {
    let (folder, root) = (empty(), format!("{HOME}/plugins/kit"));
    let server = json!({"type": "stdio", "command": "./serve", "env": {"CONFIG": "${PLUGIN_ROOT}/config"}});
    folder.write(&format!("{root}/plugin.json"), json!({"name": "kit", "version": "1"}).to_string());
    folder.write(&format!("{root}/mcp.json"), json!({"mcpServers": {"main": server}}).to_string());
    folder.write(&format!("{root}/skills/greet/SKILL.md"), "---\ndescription: Says hello\n---\nHi");
    std::os::unix::fs::symlink(
        mock("m", &[])["cmd"][0].as_str().unwrap(),
        folder.path(&format!("{root}/serve")),
    )
    .unwrap();
    let sent = worked(&folder, &[], [call("env", json!({})), text("Done")]);
    assert!(sent[0].has("greet: Says hello"));
    assert_has(sent[1].last(), &["plugins/kit/config", "plugin-data/kit"]);
}
