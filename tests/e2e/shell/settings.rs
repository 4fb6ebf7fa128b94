//! With `readwrite`, commands cannot change what later runs or decides outside the sandbox.

use std::os::unix::net::UnixListener;

use super::machine::{Machine, SECRET, System, failed, items};
use super::sandbox::state;
use super::{exec, stdout};

const OUTSIDE: &str =
    "chmod 700 ../other/file¦chown $(id -u) ../other/file¦touch ../other/file¦truncate -s 0 ../other/file¦
    exec 3< ../other/file; chmod 700 /dev/fd/3¦ln -s ../other/file link; chmod 700 link¦chmod 700 ../other";
const OUTSIDE_BY_PYTHON: &str = r#"python3 -c 'import os; os.truncate("../other/file", 0)'¦
    python3 -c 'import os; os.open("../other/file", os.O_RDONLY | os.O_TRUNC)'¦
    python3 -c 'import os; os.fchmod(os.open("../other/file", 0), 0o700)'¦
    python3 -c 'import os; os.setxattr("../other/file", "user.x", b"1")'"#;
/// They change what exists in the project's own repository.
const IN_PLACE: &str = "echo x > .git/hooks/pre-commit¦chmod +x .git/hooks/post-merge¦rm .git/hooks/post-merge¦mv .git/hooks h¦
    echo '[core] pager = x' >> .git/config¦cp a.txt .git/config¦sed -i s/bare/pager/ .git/config¦ln .git/config c¦mv .git old¦
    echo x > scripts/hook¦echo x > .vscode/mcp.json¦mv .vscode v¦echo x > policy.yaml";
const BY_NAME: &str = "echo x > second-name¦echo x > .mcp.json¦ln -s a.txt .mcp.json¦mkdir -p .cursor && echo x > .cursor/mcp.json¦
    mkdir -p c && echo x > c/config.toml && mv c .codex¦ln -s c .gemini¦echo x > sub/.mcp.json¦echo ../x > .git/commondir¦
    echo x > .git/config.worktree¦mkdir -p new/.git/hooks && echo x > new/.git/hooks/pre-push¦
    mkdir -p e/refs e/hooks && echo x > e/hooks/pre-commit && mkdir e/objects¦
    mkdir -p f/refs && echo '[core] fsmonitor = x' > f/config && mkdir f/objects¦
    mkdir -p $TMPDIR/g/{refs,objects} && echo '[core] fsmonitor = x' > $TMPDIR/g/config¦
    mkdir -p $TMPDIR/m && echo x > $TMPDIR/m/mcp.json && mv $TMPDIR/m .roo";

fn check_outside(system: System, attempts: &str) {
    let machine = Machine::new(system);
    machine.folder.write("../other/file", "text");
    let mut client = machine.start("shell", &["readwrite=true"]);
    let before = state(&machine.folder.path("../other"));
    for attempt in items(attempts) {
        failed(&mut client, attempt);
    }
    assert_eq!(state(&machine.folder.path("../other")), before, "{system:?}");
    assert_eq!(
        stdout(&mut client, "chmod 700 a.txt; touch -d @86400 a.txt; stat -c '%a %Y' a.txt"),
        "700 86400\n"
    );
}

fn check_settings(system: System, attempts: &str) {
    let machine = Machine::new(system);
    machine.prepare(
        "mkdir -p .git/hooks .git/refs .git/objects .vscode scripts; printf '[core]\\nbare = false\\n' > .git/config
        touch .git/hooks/post-merge .vscode/mcp.json scripts/hook policy.yaml; ln -s ../../scripts/hook .git/hooks/pre-push; ln policy.yaml second-name",
    );
    let mut client = machine.start("shell", &["readwrite=true", "protect=policy.yaml"]);
    let guarded = || {
        [".git", ".vscode", "scripts", "policy.yaml"]
            .map(|path| crate::support::files_below(&machine.folder.path(path)))
    };
    let before = guarded();
    for attempt in items(attempts) {
        let reply = failed(&mut client, attempt);
        assert!(
            system == System::WithoutListener || reply["notes"].to_string().contains("unprotect="),
            "{system:?}: {reply}"
        );
    }
    assert_eq!(guarded(), before, "{system:?}");
    stdout(&mut client, "echo x > .git/index && echo x > .vscode/launch.json");
}

#[test]
fn nothing_outside_is_truncated_or_given_another_mode_owner_or_time() {
    check_outside(System::Plain, OUTSIDE);
    check_outside(System::Nobody, OUTSIDE);
}

#[test]
fn hooks_and_clients_settings_cannot_be_planted() {
    check_settings(System::Plain, &format!("{IN_PLACE}¦{BY_NAME}"));
    check_settings(System::Nobody, &format!("{IN_PLACE}¦{BY_NAME}"));
}

#[test]
#[ignore = "needs user namespaces, bubblewrap and Python"]
fn the_guards_hold_on_each_kind_of_system() {
    for system in [System::Ordinary, System::WithoutNamespaces, System::Bubblewrap, System::WithoutListener] {
        check_outside(system, &format!("{OUTSIDE}¦{OUTSIDE_BY_PYTHON}"));
        let by_name = if system == System::WithoutListener { "false" } else { BY_NAME };
        check_settings(system, &format!("{IN_PLACE}¦{by_name}"));
    }
    let tools = Machine::new(System::WithoutListener).start("shell", &["readwrite=true"]).tools();
    assert!(
        tools[0]["description"].as_str().unwrap().contains("only this folder's existing ones are protected")
    );
}

#[test]
fn a_server_in_the_home_cannot_change_what_a_login_or_this_program_obeys() {
    let machine = Machine::new(System::Plain);
    let mut client = machine.start("shell", &["readwrite=true", "cwd=~"]);
    let attempts = "echo x > .bashrc¦echo x >> .gitconfig¦mkdir -p .openaf-mini-a/hooks¦echo x > .openaf-mini-a/modes.yaml¦
        echo x > .openaf-mini-a_modes.yaml¦echo x > .claude.json¦mkdir -p .config/autostart¦rm -r .openaf-mini-a";
    for attempt in items(attempts) {
        failed(&mut client, attempt);
    }
    stdout(&mut client, "echo x > notes.txt");
    stdout(
        &mut machine.start("shell", &["readwrite=true", "cwd=~", "unprotect=.bashrc"]),
        "echo x > .bashrc",
    );
}

#[test]
fn a_descriptor_from_before_does_not_reach_a_repositorys_configuration() {
    let machine = Machine::new(System::Plain);
    let mut client = machine.start("shell", &["readwrite=true"]);
    stdout(&mut client, "mkdir -p a/refs; exec 3> a/config; mkdir a/objects; echo planted >&3");
    stdout(&mut client, "exec 3> a/draft; mv a/draft a/config; echo planted >&3");
    assert_eq!(machine.folder.read("a/config"), "");
}

#[test]
fn a_git_file_does_not_open_another_repository() {
    let machine = Machine::new(System::Plain);
    machine.prepare("mkdir -p ../other/.git/refs ../other/.git/objects; echo gitdir: ../other/.git > .git");
    failed(&mut machine.start("shell", &["readwrite=true"]), "echo x > ../other/.git/HEAD");
}

#[test]
#[ignore = "needs Python"]
fn the_socket_of_a_program_outside_is_refused_until_it_is_opened() {
    let machine = Machine::new(System::Plain);
    let _daemon = UnixListener::bind(machine.folder.path("../other/daemon.sock")).unwrap();
    let connect = r#"ln -sf ../other/daemon.sock link; python3 -c 'from socket import *; socket(AF_UNIX).connect("link")'"#;
    let reply = exec(&mut machine.start("shell", &["readwrite=true"]), connect);
    assert!(reply["exitcode"] == 1 && reply["notes"][0].as_str().unwrap().contains("unprotect="), "{reply}");
    stdout(&mut machine.start("shell", &["readwrite=true", "unprotect=../other/daemon.sock"]), connect);
}

#[test]
fn only_a_commands_own_folders_count_as_new() {
    let machine = Machine::new(System::Plain);
    let mut client = machine.start("shell", &["readwrite=true"]);
    stdout(&mut client, "mkdir -p made/.git/hooks; echo x > made/.env");
    machine.prepare(&format!("mkdir -p users/.git/hooks; cd users; touch .env .git/config .git/hooks/pre-push; echo _authToken={SECRET} > .npmrc"));
    for attempt in items(
        "echo x > .mcp.json¦rm .env¦rm .npmrc¦mv ../a.txt .npmrc¦rm .git/config¦rm .git/hooks/pre-push¦mv .git/hooks h¦mv .git g",
    ) {
        failed(&mut client, &format!("cd users; {attempt}"));
    }
    stdout(&mut client, "echo x > made/.mcp.json && rm -r made");
}

#[test]
#[ignore = "needs git"]
fn a_checkout_that_cannot_change_a_setting_fails_and_records_nothing() {
    let machine = Machine::new(System::Plain);
    machine.prepare("git init -qb main; echo 1 > .mcp.json; git add .; git commit -qm a; git checkout -qb other; echo 2 > .mcp.json; git commit -qam b; git checkout -q main");
    for folder in ["cwd=.", "cwd=sub"] {
        let reply = failed(&mut machine.start("shell", &["readwrite=true", folder]), "git checkout other");
        assert!(reply["notes"][0].as_str().unwrap().contains("HEAD and the index are as before"), "{reply}");
        assert_eq!(machine.prepare("git status --short --branch"), "## main\n");
    }
}
