//! Deletions and crashes at every step of a change, and of its rollback.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use common::Call;
use jiff::Timestamp;

use super::{Bounds, Disk, Journal, Locks, PENDING, RECOVERED, STORE};
use crate::write::{Change, ChangeKind, Failure, Original, Rename, Write};

thread_local! {
    static AT_CHECKPOINT: RefCell<Option<Box<dyn FnMut()>>> = const { RefCell::new(None) };
}

pub(super) fn checkpoint() {
    AT_CHECKPOINT.with_borrow_mut(|hook| {
        if let Some(hook) = hook {
            hook();
        }
    });
}

fn crash() {
    resume_unwind(Box::new("a crash"));
}

/// Runs `work`, and `fault` with the number of each checkpoint. Gives no outcome after a crash, and the count.
fn with_fault<T>(mut fault: impl FnMut(usize) + 'static, work: impl FnOnce() -> T) -> (Option<T>, usize) {
    let passed = Rc::new(Cell::new(0));
    let counter = passed.clone();
    AT_CHECKPOINT.set(Some(Box::new(move || fault(counter.replace(counter.get() + 1)))));
    let outcome = catch_unwind(AssertUnwindSafe(work));
    AT_CHECKPOINT.set(None);
    match outcome {
        Err(panic) if panic.downcast_ref::<&str>() != Some(&"a crash") => resume_unwind(panic),
        outcome => (outcome.ok(), passed.get()),
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Deletion {
    History,
    /// As `git clean -fdx` does.
    AllHidden,
    /// As a deletion that is under way does: the staged files at the even or the odd places.
    HalfOfStaged(usize),
}

const DELETIONS: [Deletion; 4] =
    [Deletion::History, Deletion::AllHidden, Deletion::HalfOfStaged(0), Deletion::HalfOfStaged(1)];

impl Deletion {
    fn make(self, root: &Path) {
        let _ = fs::remove_dir_all(root.join(STORE));
        match self {
            Deletion::History => {}
            Deletion::AllHidden => drop(fs::remove_dir_all(root.join(PENDING))),
            Deletion::HalfOfStaged(first) => {
                let staged = fs::read_dir(root.join(PENDING)).into_iter().flatten();
                let mut staged: Vec<_> = staged.map(|file| file.unwrap().path()).collect();
                staged.sort();
                for file in staged.iter().skip(first).step_by(2) {
                    fs::remove_file(file).unwrap();
                }
            }
        }
    }
}

struct Scenario {
    files: &'static [(&'static str, &'static str)],
    /// These get a second name outside the wiki, and so are written in place.
    linked: &'static [&'static str],
    removals: &'static [&'static str],
    renames: &'static [(&'static str, &'static str)],
    /// The path before the renames, which is empty for a new file, the path after them, and the text.
    writes: &'static [(&'static str, &'static str, &'static str)],
}

const FOLDER_MOVE: Scenario = Scenario {
    files: &[("f/a.md", "a ../hub"), ("f/b.png", "b"), ("hub.md", "f/a"), ("log.md", "")],
    linked: &[],
    removals: &[],
    renames: &[("f", "g/h")],
    writes: &[
        ("f/a.md", "g/h/a.md", "a ../../hub"),
        ("", "f/a.md", "stub"),
        ("hub.md", "hub.md", "g/h/a"),
        ("log.md", "log.md", "moved"),
    ],
};

const SCENARIOS: [Scenario; 7] = [
    FOLDER_MOVE,
    // A move over a page that has the very text which the moved one gets.
    Scenario {
        files: &[("a.md", "one"), ("d/b.md", "two")],
        linked: &[],
        removals: &["d/b.md"],
        renames: &[("a.md", "d/b.md")],
        writes: &[("a.md", "d/b.md", "two"), ("", "a.md", "stub")],
    },
    // A move over a twin.
    Scenario {
        files: &[("a.md", "same"), ("b.md", "same"), ("hub.md", "a")],
        linked: &[],
        removals: &["b.md"],
        renames: &[("a.md", "b.md")],
        writes: &[("", "a.md", "stub"), ("hub.md", "hub.md", "b")],
    },
    // The undo of a folder's move that left stubs.
    Scenario {
        files: &[("f/a.md", "stub a"), ("f/s/b.md", "stub b"), ("g/a.md", "a"), ("g/s/b.md", "b")],
        linked: &[],
        removals: &["f/a.md", "f/s/b.md"],
        renames: &[("g", "f")],
        writes: &[("g/a.md", "f/a.md", "A")],
    },
    // Files that are no pages, and writes in place.
    Scenario {
        files: &[("a.md", "a long text"), ("b.canvas", "{}"), (".obsidian/app.json", "[]"), ("x.png", "x")],
        linked: &["a.md", "b.canvas"],
        removals: &[],
        renames: &[("a.md", "d/a.md"), ("x.png", "d/x.png")],
        writes: &[
            ("a.md", "d/a.md", "short"),
            ("b.canvas", "b.canvas", "{ }"),
            (".obsidian/app.json", ".obsidian/app.json", "[1]"),
        ],
    },
    // A new spelling.
    Scenario {
        files: &[("a.md", "a"), ("hub.md", "a")],
        linked: &[],
        removals: &[],
        renames: &[("a.md", "A.md")],
        writes: &[("a.md", "A.md", "A"), ("hub.md", "hub.md", "A")],
    },
    // An ingestion that prunes.
    Scenario {
        files: &[("d/gone.md", "gone"), ("e.md", "")],
        linked: &[],
        removals: &["d/gone.md", "e.md"],
        renames: &[],
        writes: &[("", "n/e/w.md", "new")],
    },
];

/// Each file's text, mode and number of names.
type State = BTreeMap<PathBuf, (String, u32, u64)>;

struct Wiki {
    scratch: tempfile::TempDir,
    root: PathBuf,
    change: Change,
}

impl Wiki {
    fn of(scenario: &Scenario) -> Wiki {
        // Thousands of changes are made, and in memory their syncs cost nothing.
        let scratch = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let root = scratch.path().join("wiki");
        for (path, text) in scenario.files {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), text).unwrap();
            fs::set_permissions(root.join(path), fs::Permissions::from_mode(0o640)).unwrap();
        }
        for path in scenario.linked {
            fs::hard_link(root.join(path), scratch.path().join(path)).unwrap();
        }
        let original =
            |path: &str| Original { path: path.to_owned(), bytes: fs::read(root.join(path)).unwrap() };
        let mut change = Change::new(ChangeKind::Move, "", "");
        change.removals.extend(scenario.removals.iter().map(|path| original(path)));
        for &(from, to) in scenario.renames {
            change.renames.push(Rename { from: from.to_owned(), to: to.to_owned() });
        }
        for &(before, after, text) in scenario.writes {
            change.writes.push(match before {
                "" => Write::new(after, text),
                _ => Write { path: after.to_owned(), ..Write::over(original(before), text.into()) },
            });
        }
        Wiki { scratch, root, change }
    }

    fn state(&self) -> State {
        let mut state = State::new();
        let mut folders = vec![self.root.clone()];
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                let metadata = path.metadata().unwrap();
                if metadata.is_file() {
                    let facts = (fs::read_to_string(&path).unwrap(), metadata.mode(), metadata.nlink());
                    state.insert(path.strip_prefix(&self.root).unwrap().to_owned(), facts);
                } else if !path.ends_with(STORE) && !path.ends_with(RECOVERED) {
                    folders.push(path);
                }
            }
        }
        state
    }

    fn as_user<T>(&self, user: &str, work: impl FnOnce(&Journal<'_>) -> T) -> T {
        let disk = Disk::open(&self.root).unwrap();
        let home = self.scratch.path().join(user);
        let journal = Journal::open_with_home(&disk, true, &home, &Call::default()).unwrap().unwrap();
        work(&journal)
    }

    /// The id, or `None` if it is to be planned again.
    fn commit(&self, user: &str) -> Option<u64> {
        let bounds = Bounds { changes: 10, bytes: 1 << 20 };
        match self.as_user(user, |journal| journal.commit(&self.change, Timestamp::now(), bounds)) {
            Ok(id) => Some(id),
            Err(Failure::Overtaken) => None,
            Err(Failure::Error(error)) => panic!("{error}"),
        }
    }

    fn commit_until(&self, point: usize) {
        let fault = move |now| {
            if now == point {
                crash();
            }
        };
        assert_eq!(with_fault(fault, || self.commit("ana")).0, None);
    }

    fn recover(&self, user: &str) {
        self.as_user(user, |journal| {
            journal.recover().unwrap();
            assert!(!journal.backup.exists());
        });
        assert!(!self.root.join(PENDING).exists());
    }
}

/// A change that a backup finds complete may lack its line in the log.
fn is_all_or_nothing([before, after]: [&State; 2], state: &State) -> bool {
    let mut unlogged = after.clone();
    unlogged.extend(before.get_key_value(Path::new("log.md")).map(|(path, log)| (path.clone(), log.clone())));
    [before, after, &unlogged].contains(&state)
}

/// Calls `check` for each scenario and each of its checkpoints, with the states before and after the change.
fn at_every_step(check: impl Fn(&Scenario, usize, [&State; 2])) {
    for scenario in &SCENARIOS {
        let wiki = Wiki::of(scenario);
        let before = wiki.state();
        let (id, points) = with_fault(|_| {}, || wiki.commit("ana"));
        let after = wiki.state();
        assert!(id == Some(Some(1)) && points > 10 && before != after);
        for point in 0..points {
            check(scenario, point, [&before, &after]);
        }
    }
}

#[test]
fn a_living_writer_finishes_without_the_history_and_rolls_back_without_its_staged_files() {
    at_every_step(|scenario, point, [before, after]| {
        for (deletion, is_repeated) in
            DELETIONS.into_iter().flat_map(|deletion| [(deletion, false), (deletion, true)])
        {
            let wiki = Wiki::of(scenario);
            let root = wiki.root.clone();
            let fault = move |now| {
                if now == point || (is_repeated && now > point) {
                    deletion.make(&root);
                }
            };
            let is_made = with_fault(fault, || wiki.commit("ana")).0.unwrap().is_some();
            let expected = if is_made { after } else { before };
            assert_eq!(&wiki.state(), expected, "{deletion:?} at {point}, repeated: {is_repeated}");
            assert!(is_made || deletion != Deletion::History);
            wiki.recover("ana");
            assert_eq!(&wiki.state(), expected, "{deletion:?} at {point}, after the next turn");
        }
    });
}

#[test]
fn a_crash_before_or_after_a_deletion_leaves_all_or_nothing() {
    at_every_step(|scenario, point, states| {
        for (deletion, later) in
            DELETIONS.into_iter().flat_map(|deletion| [0, 1, 3, 6].map(|later| (deletion, later)))
        {
            let wiki = Wiki::of(scenario);
            let root = wiki.root.clone();
            let fault = move |now| {
                if now == point {
                    deletion.make(&root);
                }
                if now == point + later {
                    crash();
                }
            };
            with_fault(fault, || wiki.commit("ana"));
            // Without the history alone, any user can recover.
            let first = if deletion == Deletion::History { "bo" } else { "ana" };
            for user in [first, "ana"] {
                wiki.recover(user);
                let state = wiki.state();
                assert!(
                    is_all_or_nothing(states, &state),
                    "{deletion:?} at {point}, crash {later} later: {state:?}"
                );
            }
        }
    });
}

#[test]
fn a_recovery_survives_a_deletion_and_a_crash_of_its_own() {
    at_every_step(|scenario, point, states| {
        for (user, deletion, is_fatal) in [
            ("ana", Deletion::AllHidden, true),
            ("bo", Deletion::History, true),
            ("bo", Deletion::AllHidden, false),
        ] {
            for step in 0.. {
                let wiki = Wiki::of(scenario);
                wiki.commit_until(point);
                let root = wiki.root.clone();
                let fault = move |now| {
                    if now == step {
                        deletion.make(&root);
                    }
                    if now == step && is_fatal {
                        crash();
                    }
                };
                let (_, steps) = with_fault(fault, || wiki.recover(user));
                wiki.recover(user);
                let state = wiki.state();
                assert!(
                    is_all_or_nothing(states, &state),
                    "crash at {point}, {deletion:?} at {step}: {state:?}"
                );
                if steps <= step {
                    break;
                }
            }
        }
    });
}

#[test]
fn a_backup_never_takes_back_what_another_user_has_done_since() {
    let wiki = Wiki::of(&FOLDER_MOVE);
    let root = wiki.root.clone();
    let fault = move |_| {
        if root.join("g/h").exists() {
            crash();
        }
    };
    with_fault(fault, || wiki.commit("ana"));
    wiki.recover("bo");
    wiki.commit("bo").unwrap();
    // Without its stub, the move looks like the one that was cut short.
    fs::remove_dir_all(wiki.root.join("f")).unwrap();
    let before = wiki.state();
    assert!(wiki.as_user("ana", |journal| journal.backup.exists()));
    wiki.recover("ana");
    assert_eq!(wiki.state(), before);
}

#[test]
fn a_rollback_that_cannot_restore_everything_says_so() {
    let wiki = Wiki::of(&FOLDER_MOVE);
    let root = wiki.root.clone();
    // `git clean` also takes the moved folder, which git does not know yet.
    let fault = move |_| {
        if fs::remove_dir_all(root.join("g")).is_ok() {
            Deletion::AllHidden.make(&root);
        }
    };
    let bounds = Bounds { changes: 10, bytes: 1 << 20 };
    let commit = || wiki.as_user("ana", |journal| journal.commit(&wiki.change, Timestamp::now(), bounds));
    let (Some(Err(Failure::Error(error))), _) = with_fault(fault, commit) else { panic!("no error") };
    assert!(error.message.contains("wrote or deleted `f`") && !error.message.contains("not made"), "{error}");
}

#[test]
fn no_deletion_lets_a_second_writer_in() {
    let wiki = Wiki::of(&FOLDER_MOVE);
    let Disk::Folder(root) = Disk::open(&wiki.root).unwrap() else { panic!("no folder") };
    wiki.as_user("ana", |_| {
        Deletion::AllHidden.make(&wiki.root);
        assert!(Locks::take_if_free(&root).unwrap().is_none());
    });
    assert!(Locks::take_if_free(&root).unwrap().is_some());
}
