//! A marker in withheld pages and hidden text reaches no reply, whatever is done to the wiki.

use serde_json::{Value, json};

use super::{over_stdio, query};
use crate::support::{Client, Folder, Random, each};

const MARKER: &str = "zebrafish";
const PAGES: usize = 6;
const SECRETS: usize = 4;
const DELETED: usize = 2;

/// Each form of link that `backlinks` follows. `@` stands for the number of the page that it leads to.
const LINKS: [&str; 22] = [
    "[LABEL](../hr/plan@.md)",
    "[LABEL](<../hr/plan@.md> \"LABEL\")",
    "[**LABEL**\nmore](/hr/plan@.md#top)",
    "[LABEL](../hr/pl%61n@)",
    "[LABEL](/en/docs/hr/plan@.html)",
    "[LABEL](../../hr/plan@/)",
    "[LABEL](/hr/slug@)",
    "[LABEL](/old/place@/)",
    "[LABEL][r@]\n\n[r@]: ../hr/plan@.md\n\n",
    "[LABEL @]\n\n[LABEL @]: ../hr/plan@.md\n\n",
    "![LABEL](../hr/plan@.md)",
    "[[plan@|LABEL]]",
    "[[HR/Plan@#Part|LABEL]]",
    "[[LABEL alias@]]",
    "![[plan@|LABEL]]",
    "<a href=\"../hr/plan@.md\">LABEL</a>",
    "<A class=x HREF=/hr/plan@><b>LABEL</b></A>",
    "<Link to=\"../hr/plan@\">LABEL</Link>",
    "[LABEL]({{< ref \"hr/plan@.md\" >}})",
    "[LABEL]({{% relref plan@ %}})",
    "x\n\n!!! note\n\n    See [LABEL](../hr/plan@.md \"t\")",
    "x\n\n<Tabs>\n\n    See [[plan@|LABEL]]\n\n</Tabs>\n\n",
];
/// `_` stands for a link.
const SETTINGS: [&str; 5] = ["See _ here.", "> See _", "1. See _", "## See _", "See *_*, twice _"];
const HIDDEN: [&str; 10] = [
    "<!-- LABEL -->",
    "a %% LABEL %% b",
    "%%\n# LABEL\n\n[[page0|LABEL]]\n%%",
    "{/* LABEL */}",
    "{% comment %}LABEL{% endcomment %}",
    "{% if staff %}\nLABEL\n{% endif %}",
    "<div hidden>\n\nLABEL\n\n</div>",
    "<span style=\"display:none\">LABEL</span>",
    "[//]: # (LABEL)",
    "{{< internal >}}LABEL{{< /internal >}}",
];
const MARKS: [&str; 4] = ["private: true", "draft: yes", "published: false", "expiryDate: 2001-01-01"];

fn secret(n: usize, mark: &str) -> String {
    format!(
        "---\ntitle: {MARKER} {n}\ndescription: On {MARKER}\nslug: slug{n}\naliases: [{MARKER} alias{n}, /old/place{n}/]\n\
        {mark}\n---\n# {MARKER} {n}\n\ncommon {MARKER}\n\n## Part\n"
    )
}

fn link(form: &str, to: usize) -> String {
    form.replace("LABEL", MARKER).replace('@', &to.to_string())
}

fn wiki(random: &mut Random) -> Folder {
    let folder =
        Folder::with([("README.md", "# Home\n\ncommon\n"), ("hr/README.md", "# People\n\ncommon\n")]);
    for n in 0..SECRETS {
        folder.write(&format!("hr/plan{n}.md"), secret(n, random.pick(&MARKS)));
    }
    folder.write("lab/_index.md", "---\ncascade: {draft: true}\n---\n");
    folder.write("lab/trial.md", secret(SECRETS, ""));
    folder.write("_drafts/idea.md", secret(SECRETS + 1, ""));
    for n in 0..PAGES {
        let mut text =
            format!("---\nup: \"[[plan0|{MARKER}]]\"\n---\n# Page {n}\n\ncommon [visible](page0.md)\n");
        for _ in 0..8 {
            let (form, to) = (random.pick(&LINKS), random.below(SECRETS));
            // The old address of a deleted page is like any other address of the site, whose label is served.
            let to = if form.contains("/old/") && to == DELETED { 0 } else { to };
            let setting = if form.contains('\n') { SETTINGS[0] } else { random.pick(&SETTINGS) };
            text += &format!(
                "\n{}\n\n{}\n",
                setting.replace('_', &link(form, to)),
                link(random.pick(&HIDDEN), to)
            );
        }
        folder.write(&format!("guide/page{n}.md"), text);
    }
    folder
}

/// Every operation of `maintain` that changes pages, on those that link and on those that are withheld.
fn operations(random: &mut Random) -> Vec<Value> {
    let mut operations = vec![
        json!({"op": "indexes"}),
        json!({"op": "repair"}),
        json!({"op": "init"}),
        json!({"op": "init", "path": "guide"}),
        json!({"op": "move", "path": "hr/plan0.md", "to": format!("guide/{MARKER}.md")}),
        json!({"op": "move", "path": "hr/plan1.md", "to": "archive/", "leaveRedirect": true}),
        json!({"op": "move", "path": "guide/page1.md", "to": "hr/"}),
        json!({"op": "move", "path": "lab/trial.md", "to": "lab/old/"}),
        json!({"op": "move", "path": "lab", "to": "guide/lab"}),
        json!({"op": "delete", "path": format!("hr/plan{DELETED}.md")}),
        json!({"op": "move", "path": "lab/trial.md", "to": "hr/"}),
        json!({"op": "move", "path": "lab/old", "to": "old"}),
        json!({"op": "move", "path": "lab/_index.md", "to": "archive/lab/"}),
        json!({"op": "delete", "path": "lab/_index.md"}),
        json!({"op": "move", "path": "_drafts/idea.md", "to": "guide/", "leaveRedirect": true}),
        json!({"op": "move", "path": "_drafts", "to": "posts"}),
        json!({"op": "undo"}),
        json!({"op": "indexes"}),
    ];
    for at in 1..operations.len() {
        operations.swap(at, random.below(at + 1));
    }
    operations
}

/// All that a stranger can get.
fn everything(client: &mut Client) -> String {
    let mut replies = client.call("search", query(MARKER)).to_string();
    assert_eq!(replies, r#"{"results":[]}"#);
    for start in [1, 70] {
        let found = client.call("search", query("common"));
        replies += &found.to_string();
        for reference in each(&found["results"], "reference") {
            replies +=
                &format!("{:?}", client.attempt("read", json!({"reference": reference, "startLine": start})));
        }
    }
    replies
}

#[test]
fn backlinks_follows_each_form_of_link_that_is_tried() {
    let pages = LINKS.iter().enumerate().map(|(n, form)| (format!("guide/p{n}.md"), link(form, 0)));
    let folder = Folder::with(pages.chain([("hr/plan0.md".to_owned(), secret(0, ""))]));
    let found = folder.serve(&[]).call("backlinks", json!({"path": "hr/plan0.md"}));
    assert_eq!(found["count"], LINKS.len(), "{found}");
}

#[test]
fn no_maintenance_lets_a_marker_out() {
    for seed in 0..6 {
        let mut random = Random(seed);
        let folder = wiki(&mut random);
        if seed % 2 == 1 {
            folder.write(".obsidian/app.json", "{}");
        }
        let mut editor = Client::connect(&mut folder.command(&["wiki-ops", "wikiroot=wiki"]));
        let roomy = ["wikirestrictprofile=relaxed", "wikirestrictwindow=1", "wikirestrictmaxreads=100"];
        let mut stranger = over_stdio(&folder, &roomy);
        let mut done = 0;
        for operation in operations(&mut random) {
            done += usize::from(editor.attempt("maintain", operation.clone()).is_ok());
            let replies = everything(&mut stranger);
            assert!(!replies.contains(MARKER), "seed {seed}, after {operation}: {replies}");
            assert!(replies.contains("common visible"), "seed {seed}, after {operation}: {replies}");
        }
        assert!(done >= 9, "seed {seed}: only {done} operations were made");
    }
}
