use std::path::Path;
use std::process::Command;

use crate::support::{installed, mini_a, refusal, run};

const CASES: [(&str, &[&str]); 8] = [
    ("wiki-", &["wiki-ops", "wiki-safe"]),
    ("wiki wikiro", &["wikiroot="]),
    ("wiki wikibackend=s3", &["wikibackend=s3", "wikibackend=s3fs"]),
    ("wiki wikiroot=docs -- retr", &["retrieve"]),
    ("wiki -- search que", &["query="]),
    ("setup claude-", &["claude-code", "claude-desktop"]),
    ("setup cursor time wri", &["write="]),
    ("doctor shell readwrite=t", &["readwrite=true"]),
];

/// What `script` prints for each case, which it finds in `$LINE`.
fn check(shell: &Path, script: &str, shown: impl Fn(&str) -> &str) {
    let folder = Path::new(env!("CARGO_BIN_EXE_mini-a")).parent().unwrap();
    let home = tempfile::tempdir().unwrap();
    for (typed, due) in CASES {
        let mut command = Command::new(shell);
        command
            .args(["-c", script])
            .env_clear()
            .env("HOME", home.path())
            .env("LINE", format!("mini-a {typed}"));
        let ran = run(command.env("PATH", format!("{}:/usr/bin:/bin", folder.display())));
        let due: Vec<_> = due.iter().map(|word| shown(word)).collect();
        assert_eq!(ran.stdout.lines().collect::<Vec<_>>(), due, "{typed}: {}", ran.stderr);
    }
}

#[test]
fn bash_completes_servers_options_values_and_tools() {
    let script = r#"eval "$(mini-a completions bash)"; COMP_WORDBREAKS=' ='; COMP_LINE=$LINE; COMP_POINT=${#LINE}
        _mini_a mini-a; printf '%s\n' "${COMPREPLY[@]}""#;
    // Bash replaces only what follows the `=`.
    check(Path::new("bash"), script, |word| word.split_terminator('=').nth(1).unwrap_or(word));
    assert!(refusal(&["completions", "csh"]).contains("zsh"));
    assert_eq!(run(&mut mini_a(&["completions", "--", "wiki", "wikiroot="])).stdout, "");
}

#[test]
#[ignore = "needs fish and zsh"]
fn fish_and_zsh_do_too() {
    check(&installed("shells/bin/fish"), "mini-a completions fish | source; complete -C $LINE", |word| word);
    let script = r#"compdef() { :; }; compadd() { shift $@[(i)--]; (( $# )) && print -l -- $@; }
        eval "$(mini-a completions zsh)"; words=(${(z)LINE}); CURRENT=$#words; _mini_a"#;
    check(&installed("shells/bin/zsh"), script, |word| word);
}
