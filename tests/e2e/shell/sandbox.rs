//! What the kernel refuses.

use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::machine::{Machine, System, items};
use super::{NO_POLICY, command, exec, start, stdout};
use crate::support::{Client, Folder, files_below, installed, refusal, run};

/// These need only a shell and the core utilities.
const PLAIN_WRITES: &str = "echo x > a.txt¦echo x >> a.txt¦echo x > new¦: > a.txt¦exec 3<> a.txt; echo x >&3¦echo x | tee a.txt¦\
    dd if=/dev/zero of=a.txt count=1 conv=notrunc¦find . -name a.txt -delete¦sed -i s/one/x/ a.txt¦chmod 700 a.txt¦chmod -R go= sub¦\
    touch a.txt¦touch -d 2001-01-01 sub¦rm a.txt¦rm -r sub¦mv a.txt c.txt¦cp sub/b.txt a.txt¦mkdir new¦ln a.txt hard¦ln -s a.txt soft¦\
    truncate -s 0 a.txt¦mkfifo pipe¦install sub/b.txt a.txt¦sort -o a.txt sub/b.txt¦awk 'BEGIN { print 1 > \"a.txt\" }'¦split -l 1 a.txt¦\
    shred a.txt¦exec 3< a.txt; echo x > /proc/self/fd/3¦echo x > /proc/self/cwd/a.txt¦setsid sh -c 'echo x > a.txt'¦tar cf all.tar sub¦gzip a.txt";
const OTHER_WRITES: &str = r#"python3 -c 'open("a.txt", "w")'¦python3 -c 'import os; os.open("a.txt", os.O_RDONLY | os.O_TRUNC)'¦
    python3 -c 'import os; os.truncate("a.txt", 1)'¦python3 -c 'import os; os.fchmod(os.open("a.txt", 0), 0o700)'¦
    python3 -c 'import os; os.setxattr("a.txt", "user.x", b"1")'¦python3 -c 'import sqlite3; sqlite3.connect("a.db").execute("create table t(a)")'¦
    python3 -c 'import fcntl, os; fcntl.ioctl(os.open("a.txt", 0), 0x40086602, b"\x40\x00\x08\0\0\0\0\0")'¦
    perl -pi -e s/one/x/ a.txt¦perl -e 'utime 1, 1, "a.txt"'¦node -e 'require("fs").writeFileSync("a.txt", "x")'¦
    git commit --allow-empty -m x¦git init new¦git rm a.txt¦git config a.b c"#;
const PLAIN_READS: &str = "ls -la¦cat a.txt¦head -1 a.txt¦tail -1 a.txt¦wc a.txt¦grep -r one .¦find . -type f¦sort a.txt | uniq -c¦\
    sed -n 1p a.txt¦awk '{ print $1 }' a.txt¦cut -c1 a.txt¦tr a b < a.txt¦diff a.txt a.txt¦stat a.txt¦du -s .¦df .¦pwd¦date¦id¦uname -a¦env¦\
    echo a > /dev/null¦echo a > /dev/stderr¦cksum a.txt¦od a.txt¦realpath a.txt¦ls | xargs echo¦tar cf - sub | gzip | wc -c¦\
    cat <(echo a)¦cat <<< a¦seq 3 | paste -s¦timeout 5 sleep 0";
const OTHER_READS: &str = "git status¦git log¦git diff HEAD¦git blame a.txt¦git grep one¦python3 -c 'import asyncio; asyncio.run(asyncio.sleep(0))'¦\
    perl -e 'print 1'¦node -p 1";

/// Everything about the files that a command could change.
pub fn state(root: &Path) -> Vec<String> {
    let Ok(children) = root.read_dir() else {
        return vec![format!("{:?}", root.is_file().then(|| std::fs::read(root).unwrap()))];
    };
    let mut paths: Vec<_> = children.map(|child| child.unwrap().path()).collect();
    paths.sort();
    let describe = |path: &Path| {
        path.symlink_metadata().map(|file| {
            format!("{path:?} {:?}", (file.mode(), file.mtime(), file.ctime(), file.ctime_nsec()))
        })
    };
    paths.iter().flat_map(|path| [describe(path).unwrap()].into_iter().chain(state(path))).collect()
}

fn check_read_only(writes: &str, reads: &str, options: &[&str], prepare: impl Fn(&Folder)) {
    let begin = |options: &[&str]| {
        let (folder, client) = start(&[options, &NO_POLICY].concat());
        prepare(&folder);
        // File times are coarse, and must be seen to change.
        std::thread::sleep(std::time::Duration::from_millis(12));
        (state(&folder.path("")), folder, client)
    };
    let (before, folder, mut client) = begin(options);
    for write in writes.split('¦').map(str::trim) {
        exec(&mut client, write);
        assert_eq!(state(&folder.path("")), before, "{write}");
        // Each must be a real way to write.
        let (before, folder, mut unconfined) = begin(&["usesandbox=off"]);
        let result = exec(&mut unconfined, write);
        assert_ne!(state(&folder.path("")), before, "{result}");
    }
    reads.split('¦').for_each(|read| drop(stdout(&mut client, read)));
}

fn with_repository(folder: &Folder) {
    let script = "git init -q . && git config user.name A && git config user.email a@example.org && git add . && git commit -qm first";
    assert_eq!(run(Command::new("sh").args(["-c", script]).current_dir(folder.path(""))).code, 0);
}

#[test]
fn read_only_stops_32_ways_to_write_and_lets_32_reads_run() {
    assert_eq!([PLAIN_WRITES, PLAIN_READS].map(|list| list.split('¦').count()), [32, 32]);
    check_read_only(PLAIN_WRITES, PLAIN_READS, &[], |_| ());
}

#[test]
fn the_32_ways_to_write_fail_for_an_ordinary_user_too() {
    let machine = Machine::new(System::Nobody);
    let mut client = machine.start("shell", &[]);
    let before = state(&machine.folder.path(""));
    for write in items(PLAIN_WRITES) {
        exec(&mut client, write);
        assert_eq!(state(&machine.folder.path("")), before, "{write}");
    }
}

#[test]
#[ignore = "needs git, Python, Perl and Node"]
fn read_only_holds_for_interpreters_and_git() {
    check_read_only(OTHER_WRITES, OTHER_READS, &[], with_repository);
}

#[test]
#[ignore = "needs bubblewrap"]
fn bubblewrap_holds_too_and_also_guards_modes_outside() {
    assert!(installed("bubblewrap/bin/bwrap").exists());
    check_read_only(PLAIN_WRITES, PLAIN_READS, &["usesandbox=linux"], |_| ());
    let (folder, mut client) = start(&["usesandbox=linux", "readwrite=true"]);
    let before = state(&folder.path("../outside"));
    let result = client.call(
        "shell-exec",
        json!({"command": "echo $A > new; chmod 700 ../outside/o.txt", "env": {"A": "it's"}}),
    );
    assert_eq!(
        (&result["exitcode"], folder.read("new").as_str(), state(&folder.path("../outside"))),
        (&json!(1), "it's\n", before)
    );
    check_network(&["usesandbox=linux"], false);
}

#[test]
fn readwrite_opens_the_servers_folder_and_a_temporary_one_only() {
    let (folder, mut client) = start(&["readwrite=true"]);
    std::os::unix::fs::symlink(folder.path("../outside"), folder.path("out")).unwrap();
    let scratch = stdout(&mut client, "echo x > sub/new && mv sub/new made && chmod +x made && mktemp");
    let before = files_below(&folder.path("../outside"));
    for (write, cwd) in [
        ("echo x > o.txt", "../outside"),
        ("echo x > new", "out"),
        ("rm out/o.txt", "."),
        ("ln out/o.txt l && echo x > l", "."),
    ] {
        assert_ne!(
            client.call("shell-exec", json!({"command": write, "cwd": cwd}))["exitcode"],
            0,
            "{write}"
        );
    }
    assert_eq!((files_below(&folder.path("../outside")), folder.read("made").as_str()), (before, "x\n"));
    assert!(Path::new(scratch.trim()).exists());
    crate::support::terminate(&client.child);
    crate::support::exit_of(&mut client.child);
    assert!(!Path::new(scratch.trim()).exists());
}

#[test]
fn the_temporary_folder_of_a_killed_server_is_removed_by_the_next() {
    let machine = Machine::new(System::Plain);
    let mut clients = [(); 3].map(|()| machine.start("shell", &[]));
    let [killed, living] = [0, 1].map(|index| stdout(&mut clients[index], "mktemp"));
    clients[0].child.kill().and_then(|()| clients[0].child.wait()).unwrap();
    stdout(&mut clients[2], "true");
    crate::support::eventually("it is removed", || !Path::new(killed.trim()).exists());
    assert!(Path::new(living.trim()).exists());
}

#[test]
fn a_workspace_that_is_made_anew_stays_writable() {
    let (folder, mut client) = start(&["readwrite=true"]);
    stdout(&mut client, "sleep 0.3");
    folder.rename("../wiki", "../old");
    folder.write("a.txt", "");
    stdout(&mut client, "echo x > a.txt");
}

#[test]
fn shellwritable_opens_more_folders() {
    let (folder, mut client) = start(&["readwrite=true", "shellwritable=outside,/dev/null"]);
    stdout(&mut client, "echo x > ../outside/o.txt");
    assert_eq!(
        (folder.read("../outside/o.txt").as_str(), &exec(&mut client, "echo x > ../new")["exitcode"]),
        ("x\n", &json!(1))
    );
    assert!(refusal(&["shell", "shellwritable=."]).contains("readwrite"));
}

#[test]
fn the_temporary_folder_is_made_again_and_cannot_be_turned_into_a_way_out() {
    let folder = Folder::with([("tmp/a", ""), ("../outside/o.txt", "o")]);
    let mut client = Client::connect(command(&folder, &["readwrite=true"]).env("TMPDIR", folder.path("tmp")));
    stdout(&mut client, "rmdir $TMPDIR");
    stdout(&mut client, "mktemp");
    std::fs::remove_dir_all(folder.path("tmp"))
        .and_then(|()| std::fs::create_dir(folder.path("tmp")))
        .unwrap();
    stdout(&mut client, "mktemp && rm -r $TMPDIR && ln -s ../../outside $TMPDIR");
    let _ = client.attempt("shell-exec", json!({"command": "echo x > ../outside/o.txt"}));
    assert_eq!(folder.read("../outside/o.txt"), "o");
}

fn check_network(options: &[&str], is_open: bool) {
    let (folder, mut client) = start(&[options, &NO_POLICY].concat());
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let _unix = (
        UnixListener::bind(folder.path("stream")).unwrap(),
        UnixDatagram::bind(folder.path("datagram")).unwrap(),
    );
    let connections = [
        format!("echo x > /dev/tcp/127.0.0.1/{}", tcp.local_addr().unwrap().port()),
        r#"python3 -c 'from socket import *; socket(AF_UNIX).connect("stream")'"#.to_owned(),
        r#"python3 -c 'from socket import *; socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b"x", "datagram")'"#
            .to_owned(),
    ];
    for command in connections {
        assert_eq!(exec(&mut client, &command)["exitcode"] == 0, is_open, "{options:?} {command}");
    }
}

#[test]
#[ignore = "needs Python"]
fn read_only_denies_the_network_and_unix_sockets() {
    check_network(&[], false);
    check_network(&["sandboxnonetwork=false", "unprotect=stream"], true);
    check_network(&["readwrite=true"], true);
    check_network(&["readwrite=true", "sandboxnonetwork=true"], false);
}

#[test]
fn the_suites_secrets_do_not_reach_a_command() {
    let folder = Folder::with([("a", "")]);
    let mut server = command(&folder, &["env=(GIVEN_TOKEN: given)", NO_POLICY[0], NO_POLICY[1]]);
    let secrets = ["MINI_A_APITOKEN", "OAF_MODEL", "OPENAI_API_KEY", "AWS_SECRET_ACCESS_KEY", "GITHUB_TOKEN"];
    let mut client = Client::connect(
        server.envs(secrets.map(|name| (name, "hunter2"))).env("TOKENIZERS_PARALLELISM", "kept"),
    );
    let look = format!("env; cat /proc/$PPID/environ /proc/{}/environ", client.child.id());
    let seen = exec(&mut client, &look).to_string();
    assert!(
        !seen.contains("hunter2") && seen.contains("GIVEN_TOKEN=given") && seen.contains("=kept"),
        "{seen}"
    );
}

#[test]
fn the_description_and_the_hints_say_what_is_in_force() {
    for (option, words, is_read_only) in [
        (
            "label=",
            "read-only but for $TMPDIR, enforced by Landlock and seccomp. There is no network. Credential files",
            true,
        ),
        ("sandboxnonetwork=false", "The network is open.", false),
        ("readwrite=true", "and $TMPDIR can be written", false),
        ("usesandbox=off", "There is no sandbox", false),
    ] {
        let exec = start(&[option]).1.tools()[0].take();
        assert!(
            exec["description"].as_str().unwrap().contains(words)
                && exec["annotations"]["readOnlyHint"] == is_read_only,
            "{exec}"
        );
    }
    assert!(refusal(&["shell", "usesandbox=macos"]).contains("usesandbox"));
    assert!(refusal(&["shell", "usesandbox=off", "sandboxnonetwork=true"]).contains("needs a sandbox"));
    let without = run(crate::support::mini_a(&["shell", "usesandbox=linux"]).env("PATH", "/nowhere"));
    assert!(without.code == 2 && without.stderr.contains("bwrap"));
}
