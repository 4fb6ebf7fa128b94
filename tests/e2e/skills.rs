//! `mini-a skills`, alone and in the agent.

use serde_json::json;

use crate::support::model::{Model, call, text};
use crate::support::{Client, Folder, each, eventually, run};

fn library() -> Folder {
    let skill = |keys: &str, body: &str| format!("---\n{keys}\n---\n{body}\n");
    Folder::with([
        (
            "release/SKILL.md",
            skill(
                "name: release\ndescription: Cut a release\ntags: [ops]\nrequires: [changelog]",
                "# Release\n\nTag $ARGUMENTS. See [notes](../notes.md).\n\n## Rollback\n\nRevert the tag.",
            ),
        ),
        ("release/run.sh", "git tag".to_owned()),
        ("release/more.md", "# More on a release\n".to_owned()),
        (
            "changelog.md",
            skill("type: Skill\ndescription: Write the changelog", &"Each line is one change.\n".repeat(40)),
        ),
        ("notes.md", skill("type: skill\nname: Notes\ndescription: Announce a version", "Be brief.")),
        (
            "deploy.md",
            skill(
                "type: skill\ndisable-model-invocation: true\ndescription: Deploy a release",
                "Only people deploy.",
            ),
        ),
        (
            "wipe/SKILL.md",
            skill("description: Use when: a release fails\ndisable-model-invocation: true", "Wipe it."),
        ),
        ("page.md", "# Release history\n".to_owned()),
    ])
}

fn serve(folder: &Folder, options: &[&str]) -> Client {
    Client::connect(&mut folder.command(&[&["skills", "skillwikiroot=wiki"], options].concat()))
}

#[test]
fn only_skills_are_found_and_each_is_opened_read_and_related() {
    let folder = library();
    let mut client = serve(&folder, &[]);
    assert_eq!(each(&client.call("search", json!({"query": "release"}))["skills"], "name"), ["release"]);
    assert_eq!(
        client.call("recommend", json!({"task": "I must announce the new version"}))["skills"][0]["name"],
        "Notes"
    );
    assert_eq!(client.call("context", json!({}))["skills"], 3);
    let opened = client.call("open", json!({"name": "Release"}));
    assert_eq!(
        (&opened["files"], &opened["headings"]),
        (&json!(["more.md"]), &json!(["Release", "Rollback"]))
    );
    assert_eq!(
        client.call("read", json!({"name": "release", "section": "Rollback"}))["text"],
        "## Rollback\n\nRevert the tag."
    );
    assert_eq!(client.call("read", json!({"name": "release", "file": "run.sh"}))["text"], "git tag");
    assert_eq!(
        each(&client.call("related", json!({"name": "release"}))["skills"], "name"),
        ["changelog", "Notes"]
    );
    client.failure("forbidden", "read", json!({"name": "release", "file": "../deploy.md"}));
    for arguments in
        [json!({"name": "deploy"}), json!({"name": "page.md"}), json!({"name": "notes", "file": "deploy.md"})]
    {
        client.failure("not-found", "read", arguments);
    }
    folder.write("new/SKILL.md", "Water the plants.");
    eventually("the new skill", || client.attempt("open", json!({"name": "new"})).is_ok());
}

#[test]
fn replies_keep_to_the_budgets_and_requirements_come_first() {
    let folder = library();
    let mut client = serve(&folder, &["skillsmaxchars=300", "skillsmaxloaded=2"]);
    let composed = client.call("compose", json!({"names": ["release"]}));
    assert_eq!(each(&composed["skills"], "name"), ["changelog", "release"]);
    assert!(
        each(&composed["skills"], "text").concat().len() <= 300 && composed["skills"][0]["truncated"] == true
    );
    assert_eq!(
        client.call("compose", json!({"names": ["release", "notes"]}))["omitted"],
        json!(["changelog"])
    );
    let parts = client.all_replies("read", json!({"name": "changelog", "maxChars": 5000}));
    assert_eq!(
        (parts.len(), each(&parts.into(), "text").concat()),
        (4, "Each line is one change.\n".repeat(40).trim().to_owned())
    );
}

#[test]
fn every_skill_is_a_prompt_in_pages() {
    let folder = library();
    (0..150).for_each(|n| folder.write(&format!("s{n}/SKILL.md"), "Do it."));
    let mut client = serve(&folder, &[]);
    let first = client.request("prompts/list", json!({}))["result"].take();
    let second = client.request("prompts/list", json!({"cursor": first["nextCursor"]}))["result"].take();
    assert_eq!(
        (
            each(&first["prompts"], "name").len(),
            each(&second["prompts"], "name").len(),
            second.get("nextCursor")
        ),
        (100, 55, None)
    );
    let mut get =
        |name: &str| client.request("prompts/get", json!({"name": name, "arguments": {"arguments": "v2"}}));
    assert!(
        get("release").to_string().contains("Tag v2.") && get("deploy").to_string().contains("Only people")
    );
    assert_eq!(get("nothing")["error"]["code"], -32602);
}

#[test]
fn a_run_is_told_only_what_fits_its_goal_and_reads_within_one_budget() {
    let folder = library();
    let read = |name: &str| call("skillwiki_read", json!({"name": name}));
    let model = Model::saying([read("release"), read("changelog"), read("notes"), text("Done.")]);
    let options = [
        "goal=Cut a release",
        "homedir=home",
        "usetools=true",
        "useskillswiki=true",
        "skillwikiroot=wiki",
        "skillsautosearch=true",
        "skillsmaxloaded=2",
        "skillsmaxchars=400",
    ];
    let ran = run(folder.command(&options).env("OAF_MODEL", model.definition("")));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    let sent = model.sent();
    assert!(sent[0].has("- release: Cut a release") && !sent[0].body.to_string().contains("Announce"));
    let results = sent[3].results();
    assert!(
        results[0].contains("Revert the tag")
            && results[1].contains("truncated")
            && results[2].contains("at most 2 skills"),
        "{results:?}"
    );
}
