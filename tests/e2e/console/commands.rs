//! The commands, through a pipe.

use serde_json::json;

use super::piped;
use crate::agent::{assert_has, empty};
use crate::support::model::{KEY, Model, Say, call, text};
use crate::support::{Folder, files_below, mini_a, run};

#[test]
fn a_pipe_gets_only_answers_on_stdout_and_learns_of_a_failure() {
    let (folder, model) = (
        empty(),
        Model::saying([
            call("current-time", json!({})),
            text("**One**"),
            text("Two"),
            Say::Status(400, "", "No."),
        ]),
    );
    let ran = piped(
        &folder,
        &model,
        &["mcp=time"],
        "\u{feff}First\r\n\r\n\"\"\"\r\nSecond\r\n\r\nmore\r\n\"\"\"\r\n/etc/hosts is odd",
    );
    assert_eq!((ran.code, &*ran.stdout), (1, "**One**\nTwo\n"));
    assert!(ran.stderr.contains("✓ current-time") && !ran.stderr.contains('\x1b'), "{}", ran.stderr);
    let asked: Vec<_> =
        [0, 2, 3].map(|at| model.sent()[at].last().split("\n\n<context>").next().unwrap().to_owned()).into();
    assert_eq!(asked, ["First", "Second\n\nmore", "/etc/hosts is odd"]);
    let bare = run(mini_a(&[]).env("HOME", folder.path("../bare")));
    assert_eq!((bare.code, &*bare.stdout), (2, ""));
    assert_has(&bare.stderr, &["No model is set", "OAF_MODEL", "--help"]);
}

#[test]
fn options_are_shown_changed_and_reset_and_a_bad_one_changes_nothing() {
    let (folder, model) = (empty(), Model::always(text("Fine")));
    let input = "/set rules \"\"\"\nBe kind\nBe brief\n\"\"\"\n/toggle useutils\nA\n/set maxsteps zero\n/set utilsroot\n/set policyfile missing\n/set maxstep 1\nB\n\
        /unset rules\n/set auditch (type: file, file: a.log, options: (password: hush))\n/set workertoken hush-0123456789\n/show\n/show maxs\n/models\nC\n/reset\nD\n/shwo";
    let ran = piped(&folder, &model, &["youare=A butler"], input);
    let state: Vec<_> = model
        .sent()
        .iter()
        .map(|sent| {
            (
                sent.system().contains("Be kind\nBe brief"),
                sent.tools().contains(&"question"),
                sent.has("A butler"),
            )
        })
        .collect();
    assert_eq!(state, [(true, true, true), (true, true, true), (false, true, true), (false, false, true)]);
    assert!(model.sent()[3].has("A\n"), "the conversation outlasts the changes");
    assert_has(
        &ran.stderr,
        &["`maxsteps`", "`/set KEY VALUE`", "`missing` cannot be read", "The nearest is `/show`"],
    );
    assert_has(
        &ran.stdout,
        &[
            "| useutils | true |",
            "| workertoken | (hidden) |",
            "| maxsteps | 15 |",
            "| Main | model | openai/scripted | OAF\\_MODEL |",
        ],
    );
    assert!(
        ![KEY, "hush"].iter().any(|secret| (ran.stdout.clone() + &ran.stderr).contains(secret)),
        "{}",
        ran.stdout
    );
}

#[test]
fn the_history_is_listed_saved_measured_and_folded() {
    let script = [
        text("Red"),
        text("Green"),
        text("**Blue**"),
        text("They asked for colours."),
        text("Mostly colours."),
        text("Done"),
        text("All of it."),
    ];
    let (folder, model) = (Folder::with([("taken.md", "mine")]), Model::saying(script));
    let input = "One\nTwo\nThree\n/history 2\n/last md\n/save out/answer.md\n/save taken.md\n/compact 1\n/context llm\n/context vm\n/stats detailed out=stats.json";
    let ran = piped(&folder, &model, &["conversation=talk.json"], input);
    assert_has(
        &ran.stdout,
        &[
            "| 2 | Two |\n| 3 | Three |\n**Blue**",
            "| Summary |",
            "Mostly colours.",
            "historyvm=true",
            "| Goals | 3 |",
            "| Compactions | 1 |",
        ],
    );
    assert_eq!((&*folder.read("out/answer.md"), &*folder.read("taken.md")), ("**Blue**\n", "mine"));
    assert_eq!(serde_json::from_str::<serde_json::Value>(&folder.read("stats.json")).unwrap()["requests"], 5);

    let ran = piped(&folder, &model, &["conversation=talk.json"], "Four\n/summarize 0\n/history");
    let sent = &model.sent()[5];
    assert!(sent.has("asked for colours") && sent.has("Three") && !sent.has("Green"));
    assert_has(&ran.stdout, &["All of it.", "| 1 | One |"]);
}

#[test]
fn a_large_result_can_be_read_in_a_later_turn() {
    let model = Model::choosing(|sent| match sent.last() {
        last if last.starts_with("Read") => call("read-file", json!({"path": "big.txt"})),
        last if last.starts_with("Again") => {
            let kept: serde_json::Value =
                serde_json::from_str(sent.results()[0].lines().last().unwrap()).unwrap();
            call("readresult", json!({"resultFile": kept["resultFile"], "op": "grep", "pattern": "needle"}))
        }
        _ => text("Fine"),
    });
    let folder = Folder::with([("big.txt", "hay\n".repeat(500) + "needle\n" + &"hay\n".repeat(500))]);
    piped(&folder, &model, &["useutils=true", "toolresultmaxinline=1000"], "Read it\nAgain");
    assert!(model.sent()[2].tools().contains(&"readresult"));
    assert_has(model.sent()[3].last(), &["needle"]);
}

#[test]
fn only_the_latest_conversation_is_kept_unless_more_are_asked_for() {
    let (folder, model) = (empty(), Model::always(text("Fine")));
    let kept = || {
        let files = files_below(&folder.path("../home"))
            .into_iter()
            .filter(|(path, _)| path.extension().is_some_and(|own| own == "json"));
        let mut goals: Vec<_> = files
            .map(|(_, bytes)| {
                serde_json::from_slice::<serde_json::Value>(&bytes).unwrap()["last"]["goal"].to_string()
            })
            .collect();
        goals.sort();
        goals.concat().replace('"', "")
    };
    piped(&folder, &model, &[], "a\n/clear\nb");
    piped(&folder, &model, &[], "/help");
    assert_eq!(kept(), "b");
    piped(
        &folder,
        &model,
        &["historykeep=true", "historykeepcount=2"],
        "c\n/clear\nd\n/clear\ne\n/restore\nf",
    );
    assert_eq!(kept(), "bef");
    let old = std::time::SystemTime::now() - std::time::Duration::from_secs(600);
    folder.write("../home/.openaf-mini-a/history/c-old.json", r#"{"c": [], "last": {"goal": "z"}}"#);
    std::fs::File::open(folder.path("../home/.openaf-mini-a/history/c-old.json"))
        .unwrap()
        .set_modified(old)
        .unwrap();
    piped(&folder, &model, &["historykeepperiod=9"], "");
    assert_eq!(kept(), "bef");
}

#[test]
fn a_person_attaches_a_wiki_and_only_its_server_restarts() {
    let files = [
        ("a.md", "# Apples\nSee [b](b.md)."),
        ("b.md", "# Beans\n[Peas](gone.md)"),
        ("../team/zebra.md", "# Zebras\nStripes"),
    ];
    let search = || call("search", json!({"query": "stripes"}));
    let remember = call("memory_write", json!({"value": "Kept in the process"}));
    let script = [
        remember,
        search(),
        text("."),
        call("memory_search", json!({})),
        search(),
        text("."),
        search(),
        text("."),
    ];
    let (folder, model) = (Folder::with(files), Model::saying(script));
    let input = "Look\n/wiki attach team root=../team\n/wiki attach bad root=../nowhere\n/wiki attach bad/name root=../team\nLook\n/wiki read @team/zebra.md\n/wiki search apples\n/wiki backlinks b.md\n\
        /wiki list\n/wiki tree\n/wiki browse\n/wiki lint\n/wiki reindex\n/graph neighbors a.md\n/wiki detach team\nLook\n/stats wiki\n/stats memory";
    let options = [
        "usewiki=true",
        "usewikigraph=true",
        "usememory=true",
        "memorych=(type: simple)",
        "memoryreflect=false",
    ];
    let (ran, sent) = (piped(&folder, &model, &options, input), model.sent());
    assert_eq!(
        [2, 5, 7].map(|at| sent[at].last().contains("@team/zebra.md")),
        [false, true, false],
        "{}",
        ran.stderr
    );
    assert_has(sent[4].last(), &["Kept in the process"]);
    assert!(sent.iter().all(|own| !own.body["tools"].to_string().contains("attach")));
    assert_has(
        &ran.stdout,
        &[
            "| team | 1 |",
            "# Zebras\nStripes",
            "1. **Apples** a.md",
            "| b.md | Beans |",
            "| error | b.md | 2 |",
            "doc:b.md",
            "No wiki is attached.",
            "| wiki/search | 1 |",
            "entries: 1",
        ],
    );
    assert_has(&ran.stderr, &["no folder or archive", "wikiaccess=rw"]);
}

#[test]
fn ingest_absorb_and_dream_work_on_the_sessions_wiki() {
    let files = [
        ("a.md", "# Apples"),
        ("../New Docs/guide.md", "# Guide\nPruning pears"),
        ("../other/plums.md", "# Plums\nPurple"),
    ];
    let (folder, model) = (Folder::with(files), Model::always(text("")));
    let (options, ingest) = (["usewiki=true", "wikiaccess=rw"], "/ingest \"../New Docs\" garden");
    assert_has(&piped(&folder, &model, &options[..1], ingest).stderr, &["wikiaccess=rw"]);
    piped(&folder, &model, &options, &format!("{ingest} dryrun"));
    assert!(!folder.path("garden").exists());

    let ran = piped(
        &folder,
        &model,
        &options,
        &format!("{ingest}\n/wiki search pruning\n/dream wiki plan\n/absorb plan [(root: ../other)]"),
    );
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    assert_has(&ran.stdout, &["garden/guide.md\\", "mode: plan"]);
    let id = ran.stdout.lines().rev().find_map(|line| line.strip_prefix("id: ")).unwrap();
    let ran = piped(
        &folder,
        &model,
        &options,
        &format!("/absorb show {id}\n/absorb apply {id}\n/wiki search purple"),
    );
    assert_has(&ran.stdout, &["```diff", "+Purple", "**Plums**"]);
}

#[test]
fn subtasks_run_beside_the_conversation_and_the_model_learns_their_answers() {
    let model = Model::choosing(|sent| match sent.last() {
        last if last.starts_with("Count") => text("Forty-two"),
        last if last.starts_with("Never") => Say::Silence,
        _ => text("Fine"),
    });
    let input = "/delegate Count the beans\n/delegate Never end\n/subtask wait 1\nSo?\n/subtask cancel 2\n/subtasks\n/subtask 3\n/delegate Never end";
    let ran = piped(&empty(), &model, &[], input);
    assert_has(
        &ran.stdout,
        &["Forty-two", "| 1 | completed | Count the beans |\n| 2 | cancelled | Never end |"],
    );
    assert_has(&ran.stderr, &["Subtask 1: completed", "no subtask `3`", "still ran are cancelled"]);
    assert!(model.sent().iter().any(|sent| sent.last().starts_with("So?") && sent.has("Forty-two")));
    assert_has(
        &piped(&empty(), &model, &["policy=(delegation: deny)"], "/delegate Count\n/subtask wait 1").stdout,
        &["policy denies"],
    );
}

#[test]
fn a_users_own_commands_and_skills_are_listed_and_run() {
    let files = [
        (
            "../home/.openaf-mini-a/commands/review.md",
            "---\ndescription: Review a file\n---\nReview {{args}} with care",
        ),
        (
            "../home/.openaf-mini-a/skills/tidy/SKILL.md",
            "---\nname: tidy\ndescription: Tidies up\n---\nTidy {{args}}",
        ),
        ("a.txt", "Contents"),
    ];
    let (folder, model) = (Folder::with(files), Model::always(text("Fine")));
    let ran = piped(&folder, &model, &[], "/help\n/skills ti\n/Review @a.txt and \\@b\n/tidy the desk");
    assert_has(&ran.stdout, &["`/compact [N]`", "| /review | Review a file |", "| /tidy | Tidies up |"]);
    assert_has(model.sent()[0].last(), &["Review a.txt and @b with care", "Contents"]);
    assert_has(model.sent()[1].last(), &["Tidy the desk"]);
}

#[test]
fn slips_are_named_and_cost_nothing() {
    let (folder, model) = (Folder::with([("a.md", "# Apples")]), Model::saying([text("One"), text("Two")]));
    let input = b"caf\xe9\nSee @nope.txt\n/save n.md\n/stats out=n.md\nMore\n/save ./n.md\n/set wikiroot nowhere\n/wiki list\n/restore \"a.md\"";
    folder.write("../input", input);
    let ran = run(super::console(&folder, &model, &["usewiki=true"])
        .stdin(std::fs::File::open(folder.path("../input")).unwrap()));
    assert_has(
        &ran.stderr,
        &["Line 1 is not UTF-8", "no file nope.txt", "`n.md` exists", "nowhere", "is damaged"],
    );
    assert_has(&ran.stdout, &["| a.md | Apples |"]);
    assert_eq!((ran.code, &*folder.read("n.md"), folder.path("a.md.lock").exists()), (1, "Two\n", false));
}
