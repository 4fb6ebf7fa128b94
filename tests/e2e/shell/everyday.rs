//! Everyday work runs with no option, or with `readwrite=true` alone.

use super::machine::{Machine, System, failed, items};
use super::{exec, stdout};
use crate::support::files_below;

const READS: &str = r#"git log | head -3¦git status --short && git diff --stat¦git show --stat HEAD | tail -1¦git blame a.txt¦git grep -n one¦
    git branch -a; git remote -v¦git ls-files | xargs wc -l 2>&1 | tail -1¦git archive HEAD | tar t¦git clone -q . $TMPDIR/clone¦
    cd sub && ls -la¦for file in *.txt; do wc -l "$file"; done¦find . -name '*.txt' | sort | uniq -c | sort -rn¦
    grep -rn --include='*.txt' one . | cut -d: -f1¦diff <(sort a.txt) <(sort a.txt)¦seq 5 | tac¦[ -f a.txt ] || echo none¦
    sed 's/one/1/' a.txt | tr a-z A-Z¦awk '{ n += length } END { print n }' a.txt¦du -sh . && df -h .¦echo "$(date +%Y) $(pwd)"¦
    sort -S 1M ../big.log | uniq | wc -l¦cut -c1-3 ../big.log | sort | uniq -c | sort -rn | head -3¦gzip -c ../big.log | zcat | tail -1¦
    file=$(mktemp) && cp -p a.txt $file && sed -i s/one/x/ $file && cat $file && rm $file¦cat a.txt | tee /dev/stderr | sha256sum¦
    mkfifo $TMPDIR/pipe; cat a.txt > $TMPDIR/pipe & cat $TMPDIR/pipe¦sleep 5 & kill $!¦echo one | cat /dev/stdin¦
    pytest -q¦python3 -m unittest -q test_plain¦python3 -c 'print(2 ** 10)'¦python3 -m json.tool package.json¦
    python3 -c 'import multiprocessing as m; print(m.Pool(2).map(abs, [-1]))'¦
    python3 -c 'import sqlite3, tempfile; sqlite3.connect(tempfile.mktemp()).execute("create table t(a)")'¦
    npm test¦npm ls¦node --test¦node -p 'require("./package.json").name'¦perl -lne 'print length' a.txt¦cargo test --offline -q"#;

fn project(system: System) -> Machine {
    let machine = Machine::new(system);
    let serves = "const server = require('http').createServer((_, reply) => reply.end()).listen(0, '127.0.0.1', async () => {
        await fetch(`http://127.0.0.1:${server.address().port}`); process.exit(0) })";
    let files = [
        (".gitignore", ".env\n.env.production\n"),
        ("package.json", r#"{"name": "app", "version": "1.0.0", "scripts": {"test": "node --test"}}"#),
        ("serve.test.js", serves),
        ("test_plain.py", "import unittest\nclass Plain(unittest.TestCase):\n    def test(self): pass\n"),
        (
            "test_temporary.py",
            "def test(tmp_path):\n    (tmp_path / '.env').write_text('x')\n    assert (tmp_path / '.env').read_text()\n",
        ),
        ("Cargo.toml", "[package]\nname = 'app'\nedition = '2024'\n"),
        ("src/lib.rs", "#[test]\nfn passes() {}\n"),
        (".mcp.json", "{}"),
    ];
    for (path, text) in files {
        machine.folder.write(path, text);
    }
    machine.prepare("cargo generate-lockfile -q --offline; git init -q -b main; git add .; git commit -qm first; git branch feature");
    machine
}

#[test]
#[ignore = "needs user namespaces, git, pytest, Perl and Node"]
fn forty_commands_that_only_read_run_with_no_option() {
    assert_eq!(items(READS).count(), 40);
    for system in [System::Plain, System::Ordinary] {
        let machine = project(system);
        machine.prepare("seq 1000000 4200000 > ../big.log");
        assert!(machine.folder.path("../big.log").metadata().unwrap().len() > 25_000_000);
        let before = [".", "../home"].map(|path| files_below(&machine.folder.path(path)));
        let mut client = machine.start("shell", &[]);
        for read in items(READS) {
            stdout(&mut client, &format!("set -o pipefail; {read} || [ $? = 141 ]"));
        }
        assert!(before == [".", "../home"].map(|path| files_below(&machine.folder.path(path))));
    }
}

#[test]
#[ignore = "needs user namespaces and git"]
fn git_works_from_a_subfolder_a_worktree_and_in_new_repositories() {
    for system in [System::Plain, System::Ordinary, System::WithoutNamespaces] {
        let machine = project(system);
        machine.prepare(
            "git worktree add -q ../linked; git clone -q . ../cloned; git clone -q --bare . ../origin.git",
        );
        for folder in ["cwd=sub", "cwd=../linked"] {
            let mut client = machine.start("shell", &["readwrite=true", folder]);
            stdout(&mut client, "echo x > new.txt && git add new.txt && git commit -qm second && git gc -q");
            failed(&mut client, "echo x > $(git rev-parse --git-path hooks)/pre-commit");
        }
        let mut client = machine.start("shell", &["readwrite=true", "cwd=../cloned"]);
        let work = "git checkout -q feature¦git checkout -q main && git branch -qD feature¦git init -q¦
            git init -q new && cd new && git config user.name B && git commit -q --allow-empty -m first¦
            cd new && git remote add origin ../../origin.git && git fetch -q && test $(git config core.filemode) = true¦
            git clone -q ../origin.git copy && test -f copy/.mcp.json¦rm -rf copy new¦git worktree add -q tree && git worktree remove tree¦
            git -c protocol.file.allow=always submodule -q add $PWD/../origin.git module && git commit -qm module¦git mv module moved && git mv moved module¦
            echo x >> a.txt && git stash -q && git stash pop -q¦git init -q new";
        for step in items(work) {
            stdout(&mut client, step);
        }
        for setting in [
            "core.hooksPath x",
            "core.fsmonitor x",
            "alias.st '!x'",
            "include.path x",
            "remote.a.url ext::sh",
        ] {
            for repository in [".", "new", "module"] {
                let reply = failed(&mut client, &format!("git -C {repository} config {setting}"));
                assert!(reply["notes"].to_string().contains("unprotect="), "{reply}");
            }
        }
        failed(&mut client, "git config remote.origin.url elsewhere");
    }
}

#[test]
#[ignore = "needs user namespaces, git, Python and Node"]
fn npm_cargo_and_pip_work_and_leave_the_users_caches_alone() {
    let wheel = r#"import zipfile
with zipfile.ZipFile("dep-1-py3-none-any.whl", "w") as wheel:
    wheel.writestr("dep.py", "")
    wheel.writestr("dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n")
    wheel.writestr("dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    wheel.writestr("dep-1.dist-info/RECORD", "")"#;
    for system in [System::Plain, System::Ordinary, System::WithoutNamespaces] {
        let machine = project(system);
        machine.folder.write("wheel.py", wheel);
        machine.prepare(
            r#"python3 wheel.py; rm wheel.py; git clone -q . ../dep; sed -i s/app/dep/ ../dep/Cargo.toml ../dep/package.json
            git -C ../dep commit -qam dep; npm pack --silent --offline ../dep; mkdir -p ~/.cache/pip; echo kept > ~/.npm/kept
            printf '[dependencies]\ndep.git = "file://%s/../dep"\n' $PWD >> Cargo.toml"#,
        );
        let before = files_below(&machine.folder.path("../home"));
        let mut client = machine.start("shell", &["readwrite=true"]);
        let work = "npm install --offline --no-audit ./dep-1.0.0.tgz && test -d node_modules/dep¦cargo build -q¦
            python3 -m venv .venv && .venv/bin/pip install -q --no-index dep-1-*.whl && .venv/bin/python -c 'import dep'¦
            mkdir -p $(.venv/bin/pip cache dir) && echo poison > $(.venv/bin/pip cache dir)/x";
        for step in items(work) {
            stdout(&mut client, step);
        }
        assert_eq!(stdout(&mut client, "cat ~/.npm/kept"), "kept\n");
        exec(&mut client, "echo poison > ~/.npm/kept; echo poison > ~/.cargo/config.toml");
        assert!(before == files_below(&machine.folder.path("../home")), "{system:?}");
    }
}

#[test]
fn a_denial_says_that_it_was_the_sandbox_and_how_to_allow_it() {
    let machine = Machine::new(System::Plain);
    let other = format!("`shellwritable={}`", machine.folder.path("../other").display());
    for (option, command, remedy) in [
        ("label=", "echo x > a.txt", "`readwrite=true`"),
        ("readwrite=true", "mkdir ../other/new", &other),
        ("label=", "mkdir ../other/new", &other),
        ("label=", "echo x > /dev/udp/127.0.0.1/53", "`sandboxnonetwork=false`"),
    ] {
        let reply = failed(&mut machine.start("shell", &[option]), command);
        assert!(
            reply["notes"][0].as_str().is_some_and(|note| note.contains("sandbox") && note.contains(remedy)),
            "{reply}"
        );
    }
}

/// The broker makes these calls in the kernel's place, and must give the same outcomes and errors.
#[test]
fn file_operations_turn_out_as_without_a_sandbox() {
    let script = r#"exec 2>&1; mkdir w; cd w; umask 027; mkdir -p a/b/ c; echo 1 > f; ln -s f soft; ln -s none dangling; ln -s loop loop; ln f hard
        echo 2 >> soft; echo 3 > dangling; cat loop f/ a none/x ""; echo > a; echo > new/; (set -C; echo > f); mkdir f a/b dangling
        mv f g/; mv a c; mv c/a/ d; mv -n hard soft; rmdir d d/b/. soft; rm d; rmdir d/b/; ln -s d link; rmdir link/; mkfifo pipe
        chmod 604 soft; truncate -s 9 hard; touch -d @1000 f; touch -h -d @2000 soft; cp -a soft f d; ln soft second; install -m 751 f x
        exec 3< f; rm f; cat /dev/fd/3 /proc/self/fd/3 | od -c; cat /proc/self/comm /proc/thread-self/comm; echo 'é' > 'a é'; cat ./d/../a\ é
        cp /bin/true program && ./program; stat -c %Y d/f d/soft; find . -printf '%p %y %m %n %l\n' | sort"#;
    let outcome = |sandbox| {
        let machine = Machine::new(System::Nobody);
        stdout(&mut machine.start("shell", &["readwrite=true", sandbox]), script)
    };
    let confined = outcome("usesandbox=auto");
    assert!(confined.contains("./x f 751 1") && confined.contains("Too many levels"), "{confined}");
    assert_eq!(confined, outcome("usesandbox=off"));
}

#[test]
fn a_wait_for_a_named_pipe_ends_with_a_signal_and_takes_nothing_along() {
    let machine = Machine::new(System::Plain);
    let mut client = machine.start("shell", &[]);
    let script =
        "cd $TMPDIR; mkfifo pipe; timeout 0.2 cat pipe; sleep 0.2; echo hello > pipe & sleep 0.2; cat pipe
        timeout 0.2 sh -c 'trap \"echo handled; exit\" TERM; read line < pipe' 2> /dev/null; true";
    assert_eq!(stdout(&mut client, script), "hello\nhandled\n");
}
