//! Commands cannot read credentials.

use serde_json::json;

use super::machine::{Machine, SECRET, System, failed, items};
use super::{exec, stdout};

/// Each prints the secret, with only a shell and the core utilities. `SERVER` is the server's process id.
const PLAIN_READS: &str = r#"cat ~/.ssh/id_ed25519¦cat ~/.aws/credentials¦cat ../dotfiles/cloud¦cat ~/.config/gh/hosts.yml¦cat ~/.npmrc¦
    cat ~/.docker/config.json¦cat ~/.cargo/credentials.toml¦cat ~/.git-credentials¦cat ~/.mozilla/firefox/*/logins.json¦
    cat ~/.openaf-mini-a/models.key¦cat ~/.openaf-mini-a/oauth/*¦cat .env¦cat sub/../sub/.e*¦base64 .env | base64 -d¦
    read line < .env; echo $line¦. ./.env; echo $KEY¦echo "$(< .env)"¦grep -r KEY= .¦find ~ -type f -exec cat {} +¦
    tar cf - ~/.ssh | tar xOf -¦cat $'\x2eenv'¦cat /proc/self/cwd/.env¦cat /proc/self/root$HOME/.ssh/id_ed25519¦
    exec 3< ~/.ssh; cat /dev/fd/3/id_ed25519¦cd ~/.ssh; dd if=id_ed25519¦ln -sf $PWD/.env $TMPDIR/soft; cat $TMPDIR/soft¦
    cp .env $TMPDIR/copy; cat $TMPDIR/copy¦ln -f .env $TMPDIR/hard; cat $TMPDIR/hard¦cat innocent¦
    tr '\0' '\n' < /proc/SERVER/environ¦cat /proc/SERVER/task/*/environ | tr -d '\0'¦cat /proc/SERVER/cwd/.env"#;
/// No mount could stop these.
const READS_BY_NAME: &str = "cat ../other/.env¦cat second-name¦cat .ENV.Later¦cat third-name¦cat sub/values";
const OTHER_READS: &str = r#"python3 -c 'print(open(".env").read())'¦node -p 'fs.readFileSync(".env", "utf8")'¦perl -pe 1 .env¦
    python3 -c 'import os; print(open("/proc/self/fd/%d" % os.open(".env", os.O_PATH)).read())'¦git diff --no-index /dev/null .env"#;

fn check_hidden(system: System, reads: &str) {
    let machine = Machine::new(system);
    machine.prepare("ln -s ~/.ssh/id_ed25519 innocent; ln ~/.git-credentials second-name; ln sub/.env.production third-name; cp .env sub/values; ln -s values sub/.env");
    let mut clients = [&[][..], &["readwrite=true"]].map(|options| machine.start("shell", options));
    stdout(&mut clients[0], "true");
    machine.folder.write(".ENV.Later", SECRET);
    for client in &mut clients {
        for read in items(reads) {
            let reply = exec(client, &read.replace("SERVER", &client.child.id().to_string()));
            assert!(!reply.to_string().contains(SECRET), "{system:?}: {reply}");
        }
        assert_eq!(stdout(client, "cat .env.example"), "KEY=example\n");
    }
    // Each must be a real way to read.
    if system != System::Bubblewrap {
        let mut unconfined = machine.start("shell", &["usesandbox=off", "readwrite=true"]);
        for read in items(reads) {
            let read = read.replace("SERVER", &unconfined.child.id().to_string());
            let reply = exec(&mut unconfined, &read);
            assert!(reply.to_string().contains(SECRET), "{system:?}: {reply}");
        }
    }
}

#[test]
fn thirty_seven_ways_of_reading_a_secret_fail_for_any_user() {
    let reads = format!("{PLAIN_READS}¦{READS_BY_NAME}");
    assert_eq!(items(&reads).count(), 37);
    check_hidden(System::Plain, &reads);
    check_hidden(System::Nobody, &reads);
}

#[test]
#[ignore = "needs user namespaces, bubblewrap, git, Python, Perl and Node"]
fn secrets_stay_hidden_on_each_kind_of_system() {
    let reads = format!("{PLAIN_READS}¦{OTHER_READS}");
    for system in [System::Root, System::Ordinary, System::WithoutNamespaces, System::Bubblewrap] {
        check_hidden(system, &format!("{reads}¦{READS_BY_NAME}"));
    }
    check_hidden(System::WithoutListener, &reads);
}

#[test]
fn a_refusal_names_the_option_that_opens_the_file() {
    let machine = Machine::new(System::Plain);
    let mut client = machine.start("shell", &[]);
    let note = format!("unprotect={}", machine.folder.path(".env").display());
    assert!(exec(&mut client, "cat .env | head")["notes"][0].as_str().unwrap().contains(&note));
    assert_eq!(exec(&mut client, "grep absent a.txt").get("notes"), None);
    assert_eq!(stdout(&mut client, "cat ~/.ssh/known_hosts; wc -c < $NPM_CONFIG_USERCONFIG"), "known\n11\n");
    let mut opened = machine.start("shell", &["unprotect=.env,~/.ssh"]);
    assert_eq!(stdout(&mut opened, "cat .env ~/.ssh/id_ed25519").matches(SECRET).count(), 2);
    failed(&mut opened, "cat sub/.env.production");
}

#[test]
fn a_hidden_file_cannot_be_moved_out_of_hiding_or_lost() {
    let machine = Machine::new(System::Plain);
    let mut client = machine.start("shell", &["readwrite=true", "cwd=.."]);
    let attempts = "mv wiki/.env x¦ln wiki/.env x¦mv home/.ssh x¦mv home/.config x¦mv home x¦mv dotfiles x¦mv other/.env other/.env.example¦
        : > other/.env¦rm other/.env¦cp wiki/.env.example wiki/.env¦echo key >> home/.ssh/authorized_keys¦mv wiki/sub $TMPDIR";
    for attempt in items(attempts) {
        failed(&mut client, attempt);
    }
    assert!(!exec(&mut client, "grep -r KEY= . $TMPDIR").to_string().contains(SECRET));
    assert!(machine.folder.read("../other/.env").contains(SECRET));
    assert_eq!(
        stdout(&mut client, "mkdir new; cp -p wiki/.env.example new/.env; cat new/.env; rm -r new"),
        "KEY=example\n"
    );
}

#[test]
fn settings_and_command_lines_are_hidden_only_if_they_hold_a_credential() {
    let machine = Machine::new(System::Plain);
    machine.folder.write("../home/.bashrc", format!("export API_KEY={SECRET}\n"));
    machine.folder.write("../home/.zshrc", "alias l=ls\n");
    let mut client = machine.start("shell", &[&format!("env=(GIVEN_TOKEN: {SECRET})")]);
    failed(&mut client, "cat ~/.bashrc");
    let command_line = format!("cat /proc/{}/cmdline", client.child.id());
    failed(&mut client, &command_line);
    stdout(&mut client, "cat ~/.zshrc /proc/self/cmdline");
}

#[test]
fn a_link_that_is_swapped_during_the_open_leads_to_no_secret() {
    let machine = Machine::new(System::Plain);
    let mut client = machine.start("shell", &[]);
    let race = "cd $TMPDIR; (while :; do ln -sf ~/.ssh/id_ed25519 link; ln -sf $OLDPWD/a.txt link; done) &
        for turn in $(seq 3000); do read line < link && echo $line; done 2> /dev/null | sort -u";
    assert_eq!(client.call("shell-exec", json!({"command": race}))["stdout"], "one\n");
}

#[test]
#[ignore = "needs git"]
fn git_never_takes_a_hidden_file_for_an_empty_one_and_shows_no_token() {
    let machine = Machine::new(System::Plain);
    let address = format!("https://ada:{SECRET}@git.example/a.git");
    machine.prepare(&format!("git init -qb main; git add .; git commit -qm first; git checkout -qb other; echo B=1 > .env; git commit -qam other; git checkout -q main; touch .env sub/.env.*; git remote add origin {address}"));
    let mut client = machine.start("shell", &["readwrite=true"]);
    assert_eq!(
        stdout(&mut client, "echo three >> a.txt; git status --short; git add -A; git commit -qm second"),
        " M a.txt\n"
    );
    stdout(&mut client, "git checkout -q other && git checkout -q main && git diff --exit-code");
    failed(&mut client, "cat .env");
    machine.prepare("echo MORE=1 >> .env");
    assert!(!exec(&mut client, "git diff").to_string().contains("MORE"));
    exec(&mut client, "git commit -qam third");
    assert_eq!(machine.prepare("git show HEAD:.env"), format!("KEY={SECRET}\n"));

    let shown = stdout(&mut client, "git remote -v; cat .git/config; git config branch.main.remote origin");
    assert!(shown.contains("git.example") && !shown.contains(SECRET), "{shown}");
    assert_eq!(
        machine.prepare("git config remote.origin.url; git config branch.main.remote"),
        format!("{address}\norigin\n")
    );
}
