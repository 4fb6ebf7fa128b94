//! Which commands are refused before they run.

use serde_json::{Value, json};

use super::{exec, start, stdout};
use crate::support::{Client, each, refusal};

#[track_caller]
fn detected(client: &mut Client, command: &str) -> Value {
    let error = client
        .attempt("shell-exec", json!({"command": command}))
        .err()
        .unwrap_or_else(|| panic!("it ran: {command}"));
    assert_eq!(
        (&error["error"], &error["blocked"], &error["exitcode"]),
        (&json!("blocked"), &json!(true), &json!(1))
    );
    assert!(error["stdout"] == "" && error.get("stderr").is_none() && error.get("command").is_none());
    error["detected"].clone()
}

#[test]
fn fault_48_a_banned_program_is_found_wherever_it_would_run() {
    let (folder, mut client) = start(&["readwrite=true", "shellban=touch"]);
    let named = r#"touch x¦true; touch x¦true && touch x¦false || touch x¦true | touch x¦true & touch x¦! touch x¦time touch x¦A=1 touch x¦
        echo $(touch x)¦echo "`touch x`"¦echo `echo \`touch x\``¦cat <(touch x)¦echo > >(touch x)¦A=$(touch x)¦A=($(touch x))¦echo ${A:-$(touch x)}¦
        echo $((1 + $(touch x)))¦cat <<< $(touch x)¦echo > "$(touch x)"¦[[ -n $(touch x) ]]¦(touch x)¦{ touch x; }¦f() { touch x; }; f¦
        if true; then touch x; fi¦for a in $(touch x); do :; done¦while touch x; do break; done¦case a in a) touch x;; esac¦
        "touch" x¦to''u\ch x¦$'touch' x¦/usr/bin/touch x¦~/../../../usr/bin/touch x¦TOUCH x¦env touch x¦env -i -u A B=1 touch x¦env -- touch x¦
        echo x | xargs touch¦echo x | xargs -n 1 -I % touch %¦sh -c 'touch x'¦bash -ec "env sh -c 'touch x'"¦bash -o errexit -c 'touch x'¦
        eval 'touch x'¦trap 'touch x' EXIT¦command touch x¦exec -a y touch x¦nice -n 5 nohup timeout -s KILL 5 touch x¦find . -exec touch x {} +¦
        flock . -c 'touch x'¦stdbuf -o0 setsid touch x¦busybox touch x¦"$PWD/touch" x"#;
    for command in
        named.split('¦').map(str::trim).chain(["true\ntouch x", "cat <<E\n$(touch x)\nE", "tou\\\nch x"])
    {
        assert!(each(&detected(&mut client, command), "").contains(&"touch"), "{command}");
    }
    let hidden = r#"/usr/bin/tou?h x¦/usr/bin/touc[h] x¦{touch,x}¦A=touch; $A x¦$(echo touch) x¦$'\x74ouch' x¦echo touch x | sh¦sh -c "$A"¦
        echo touch x | xargs env¦echo touch | xargs -I % % x¦echo 'touch x' | xargs -0 sh -c¦env -S 'touch x'¦eval "$A"¦source <(echo touch x)¦
        find /usr/bin -name touch -exec {} x \;¦"$A"/"$B"¦$A/ls¦hash -p /usr/bin/touch ls¦timeout $A"#;
    for command in hidden.split('¦').map(str::trim) {
        assert_eq!(detected(&mut client, command), json!(["unknown-program"]), "{command}");
    }
    assert_eq!(detected(&mut client, "echo 'open"), json!(["syntax"]));
    assert!(!folder.path("x").exists());
}

#[test]
fn a_banned_word_that_would_not_run_is_no_reason() {
    let (_folder, mut client) = start(&["usesandbox=off"]);
    assert_eq!(
        stdout(&mut client, "echo install rm 'a | b; $(rm x)' \\> \"touch\""),
        "install rm a | b; $(rm x) > touch\n"
    );
    for command in [
        "grep -ci rm a.txt",
        "command -v rm",
        "ls sub 2>/dev/null",
        "ls 2>&1",
        "echo $(echo rm)",
        "[ -f a.txt ]",
        "env A=rm ls",
        "ENV=prod \"$NONE/bin/ls\"",
        "find . -name rm",
        "sed -n 1p a.txt",
    ] {
        assert_eq!(exec(&mut client, command).get("stderr"), None, "{command}");
    }
    for (command, cause) in [
        ("/usr/bin/rm a.txt", "rm"),
        ("python3.11 -V", "python3.11"),
        ("ls | cat", "redirection/pipe"),
        ("echo a > b", "redirection/pipe"),
        ("ls\nls", "redirection/pipe"),
        ("sh -c 'ls; ls'", "redirection/pipe"),
        ("sed -Ei s/a/b/ a.txt", "write-flag"),
    ] {
        assert_eq!(detected(&mut client, command), json!([cause]), "{command}");
    }
}

#[test]
fn fault_48_shellallow_admits_its_programs_and_no_second_command() {
    let (_folder, mut client) = start(&["shellallow=echo,cat", "shellallowpipes=true"]);
    assert_eq!(stdout(&mut client, "echo a | cat"), "a\n");
    for command in ["echo a; ls", "echo $(ls)", "ls"] {
        assert_eq!(detected(&mut client, command), json!(["ls"]));
    }
    assert_eq!(detected(&mut client, "PATH=. cat"), json!(["unknown-program"]));
    assert_eq!(detected(&mut start(&["shellallow=touch"]).1, "ls"), json!(["ls"]));
}

#[test]
fn shellexempt_lifts_a_built_in_ban_and_none_of_the_operators() {
    let (_folder, mut client) = start(&["usesandbox=off", "shellexempt=touch", "shellbanextra=ls"]);
    assert_eq!(stdout(&mut client, "touch x") + &stdout(&mut client, "cat sub/b.txt"), "b\n");
    assert_eq!(detected(&mut client, "echo $(ls) $(rm x)"), json!(["ls", "rm"]));
    assert!(client.failure("blocked", "shell-exec", json!({"command": "rm x"})).contains("`shellexempt`"));
    for option in ["shellexempt=ls", "shellallow=ls"] {
        assert!(refusal(&["shell", "shellbanextra=ls", option]).contains("cannot admit"));
    }
}

#[test]
fn in_a_sandbox_only_what_the_kernel_does_not_stop_is_banned() {
    let (_folder, mut client) = start(&[]);
    assert_eq!(
        stdout(&mut client, "A=cat; $A a.txt | sh -c 'head -1' && rm a.txt 2> /dev/null; ls a.txt"),
        "one\na.txt\n"
    );
    assert_eq!(detected(&mut start(&["sandboxnonetwork=false"]).1, "ls | curl"), json!(["curl"]));
    assert_eq!(detected(&mut start(&["shellbanextra=head"]).1, "ls | head"), json!(["head"]));
    for options in [&["shellallowpipes=false"][..], &["shellallowpipes=false", "readwrite=true"]] {
        assert_eq!(detected(&mut start(options).1, "ls | cat"), json!(["redirection/pipe"]));
    }
}

#[test]
fn a_call_cannot_choose_what_code_runs_by_its_env() {
    let (_folder, mut client) = start(&["readwrite=true"]);
    for name in ["PATH", "LD_PRELOAD", "DYLD_INSERT_LIBRARIES", "BASH_ENV", "ENV"] {
        assert!(
            client
                .failure("blocked", "shell-exec", json!({"command": "true", "env": {name: "x"}}))
                .contains(name)
        );
        client.failure("blocked", "shell-start", json!({"command": "true", "env": {name: "x"}}));
    }
    client.failure("invalid-argument", "shell-exec", json!({"command": "true", "env": {"PATH=x": "y"}}));
}

#[test]
fn a_command_built_to_stall_the_parser_is_refused() {
    let (_folder, mut client) = start(&["shellban=rm"]);
    for (open, close) in
        [("$(", ")"), ("$((", ""), ("( ", ""), ("${a:-", "}"), ("if true; then ", "; fi"), ("env ", "")]
    {
        assert_eq!(
            detected(&mut client, &format!("{}ls{}", open.repeat(4000), close.repeat(4000)))[0],
            "syntax",
            "{open}"
        );
    }
    client.failure("too-large", "shell-exec", json!({"command": "x".repeat(200_000)}));
    assert_eq!(stdout(&mut client, &"echo $(echo a);".repeat(50)).len(), 100);
}
