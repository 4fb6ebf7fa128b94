//! The pages, in Chromium. `MINI_A_TEST_PICTURES` names a folder for a screenshot of each.

use std::process::Command;

use serde_json::json;

use super::{TOKEN, Web, recorder};
use crate::files::documents::pdf;
use crate::support::model::{Model, Say, Sent, call, calls, text};
use crate::support::{Folder, has_own_network, installed, project, run};

const MARKUP: &str = "<script>alert(1)</script>\n\nA <img src=x onerror=alert(1)> and a [link](javascript:alert(1)).\n\n\
    ![A cat](https://pictures.example/cat.png)";
const SVG: &str = r##"<svg viewBox="0 0 300 60" onload="alert(1)" onclick="alert(1)"><script>alert(1)</script><image href="https://pictures.example/a.png"/><rect width="300" height="60" rx="8" fill="#e2f3f0"/></svg>"##;
const ANSWER: &[&str] = &[
    "Roll back in three steps, ",
    "as [the runbook](runbooks/rollback.md) has it:\n\n",
    "1. Freeze deploys.\n2. Put the **previous image** back.\n",
    "3. Watch the error rate for ten minutes.\n\n",
    "```sh\n# The revision before this one\n",
    "kubectl rollout undo deployment/api --namespace \"$ENV\"\n```\n\n",
    "| Service | Owner | Minutes |\n|---|---|--:|\n",
    "| api | Platform | 4 |\n",
    "| billing | Payments | 12 |\n\n",
    "If a migration ",
    "has run, ",
    "page whoever ",
    "is on call first.",
];
const FIGURES: &str = r#"A release passes three gates. With $n$ of them, the chance of a clean run is

$$P = \prod_{i=1}^{n} \left(1 - \frac{f_i}{\sqrt{r_i}}\right)$$

```mermaid
flowchart LR
  A["Build"] --> B["Test"] --> C{"Canary"}
  C -->|healthy| D["Release"]
  C -->|errors| E["Roll back"]
```

```chart
{type: 'bar', data: {labels: ['Jul', 'Aug', 'Sep', 'Oct'], datasets: [{label: 'Releases', data: [12, 15, 14, 19]}, {label: 'Rollbacks', data: [3, 2, 2, 1]}]}}
```

```chart
{type: 'line', data: {labels: ['2026-01-01', '2026-01-02', '2026-01-11'], datasets: [{label: 'Errors', data: [3, 5, 1]}]},
 options: {scales: {x: {type: 'time', time: {unit: 'day', displayFormats: {day: 'YYYY-MM-DD'}}}}}}
```

```chart
{type: 'line', data: {labels: ['Spring', 'Summer', 'Autumn'], datasets: [{label: 'Pages', data: [3, 5, 1]}]}, options: {scales: {x: {type: 'time'}}}}
```

```mermaid
no such <img src=x onerror=alert(1)> diagram
```

```leaflet
{"center": [38.72, -9.14], "zoom": 11, "markers": [{"lat": 38.72, "lon": -9.14, "popup": "<b onclick=alert(1)>Lisbon</b>", "icon": "red"}],
 "layers": [{"type": "circle", "center": [38.72, -9.14], "radius": 900, "fillColor": "gold", "fillOpacity": 0.6, "weight": 7}], "options": {"dragging": false}}
```"#;

fn script(sent: &Sent) -> Say {
    match sent.last() {
        last if last.starts_with("How do we") => {
            call("retrieve", json!({"query": "how to roll back a release"}))
        }
        last if last.starts_with("Ask me") => {
            call("question", json!({"question": "Which region?", "options": ["Lisbon", "Tokyo"]}))
        }
        last if last.starts_with("The user answers") => text(last),
        last if last.starts_with("Never") => Say::Silence,
        last if last.starts_with("Draw") => text(FIGURES),
        last if last.starts_with("Read this") => {
            let said = last.lines().find(|line| line.starts_with("Quarterly")).unwrap_or("nothing");
            text(format!("The file says: {said}\n\n{MARKUP}\n\n```svg\n{SVG}\n```"))
        }
        _ => Say::Slowly(ANSWER),
    }
}

fn wiki() -> Folder {
    let page = |title: &str, about: &str, body: &str| {
        format!("---\ntitle: {title}\ndescription: {about}\ntags: [operations]\n---\n# {title}\n\n{body}\n")
    };
    let rollback = "Roll back a release when its error rate doubles. Tell whoever is [[On call|on call]] first.\n\n## Steps\n\n\
        1. Freeze deploys.\n2. Put the previous image back:\n\n   ```sh\n   kubectl rollout undo deployment/api\n   ```\n\n\
        > A migration is never undone. Write another.";
    let filler = "Filler.\n\n".repeat(60);
    let links = format!(
        "---\nowner: \"[[On call]]\"\n---\n# Links\n\n[[C++]], [[C]], [[Plain]], [all](../runbooks/), [[old/C|old]], [[C--]], \
        [[links#^far|block]], [[#Outer#Inner|inner]], [[C#Nope|lost]] and [[spec.pdf]]. %%Hidden [[C]]%% $[[C]]$\n\n\
        ## Inner\n\n{filler}Far down ^far\n\n{filler}## Outer\n\n### Inner\n\n{filler}"
    );
    Folder::with([
        ("runbooks/rollback.md", page("Rolling back", "What to do when a release goes wrong", rollback)),
        (
            "runbooks/deploy.md",
            page(
                "Deploying",
                "From a merge to production",
                "Each release goes to the canary first. See [rolling back](rollback.md#steps) and [the checklist](checklist.md).",
            ),
        ),
        ("notes/C++.md", "# C++".to_owned()),
        ("notes/C.md", "---\naliases: [Plain]\n---\n# C".to_owned()),
        ("notes/links.md", links),
        ("notes/spec.pdf", String::new()),
        ("on-call.md", page("On call", "Who is paged, and when", MARKUP)),
        (
            "architecture.md",
            page(
                "Architecture",
                "The services and their owners",
                "The api is [deployed](runbooks/deploy.md) daily.",
            ),
        ),
    ])
}

#[test]
#[ignore = "needs Chromium"]
fn a_person_chats_reads_the_wiki_forgets_a_memory_and_calls_a_tool() {
    if !has_own_network() {
        return;
    }
    let (folder, model) = (wiki(), Model::choosing(script));
    folder.write("../report.pdf", pdf(&["BT /F 12 Tf 72 700 Td (Quarterly figures) Tj ET"]));
    let memory = |words: &[&str]| {
        let home = format!("homedir={}", folder.path("../home").display());
        run(&mut folder.command(&[&["memory", &home, "--"], words].concat())).json()
    };
    memory(&["memory_write", "value=Releases are cut on Thursdays", "key=release-day", "kind=procedure"]);
    memory(&[
        "memory_write",
        "value=The staging database is reset each night at 02:00 UTC",
        "kind=environment",
        "tags=staging",
    ]);
    memory(&[
        "memory_runtime",
        "op=add",
        "target=user",
        "text=Prefers short answers, with the command first",
    ]);
    memory(&[
        "memory_document",
        "op=write",
        "title=Billing migration",
        "text=Invoices move to the new ledger in three batches.",
    ]);
    let options = "usehistory=true usewiki=true usememory=true memoryreflect=false useutils=true requireapproval=retrieve \
        approvaltimeout=600 usevectors=true usecharts=true usemaps=true usemath=true";
    let mcp = format!("mcp={}", json!(["time", crate::support::mock("odd", &["odd"])]));
    let web = Web::start(&folder, &model, &options.split(' ').chain([&*mcp]).collect::<Vec<_>>());

    let mut node = Command::new("node");
    node.arg(project().join("tests/clients/webui.mjs")).arg(installed("node_modules"));
    node.args([&web.server.url(""), TOKEN]).arg(folder.path("../report.pdf"));
    let ran = run(node.args(std::env::var_os("MINI_A_TEST_PICTURES")));
    let seen = ran.json();
    for key in ["faults", "outside", "violations"] {
        assert_eq!(seen[key], json!([]), "{seen:#}");
    }
    assert!((1..300_000).contains(&seen["firstLoadUnpacked"].as_u64().unwrap()), "{seen}");
    assert!(model.sent()[1].results()[0].contains("error rate doubles"));
    assert_eq!(memory(&["memory_get", "id=release-day"])["error"], "not-found");
    std::env::var_os("MINI_A_TEST_PICTURES")
        .inspect(|own| std::fs::write(std::path::Path::new(own).join("seen.json"), &ran.stdout).unwrap());
}

#[test]
#[ignore = "needs the libraries' npm packages"]
fn the_libraries_are_their_packages_files_with_their_licences() {
    let vendor = project().join("servers/webui/vendor");
    let files = crate::support::files_below(&vendor);
    for package in std::fs::read_to_string(vendor.join("packages.txt")).unwrap().lines() {
        let name = package.split('@').next().unwrap();
        assert!(
            files.keys().any(|path| path.to_str().unwrap().starts_with(&format!("{name}/LICENSE"))),
            "{name}"
        );
    }
    for (path, bytes) in files.iter().filter(|(path, _)| !path.ends_with("packages.txt")) {
        assert!(std::fs::read(installed("node_modules").join(path)).unwrap() == *bytes, "{path:?} differs");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_click_approves_one_call_and_a_form_keeps_its_digits() {
    if !has_own_network() {
        return;
    }
    let model = Model::choosing(|sent| match sent.last() {
        last if last.starts_with("Write") => calls([
            ("write-file", json!({"path": "n.txt", "content": "x"})),
            ("delete-file", json!({"path": "precious.txt"})),
        ]),
        last if last.starts_with("Read") => {
            calls([("read-file", json!({"path": "n.txt"})), ("read-file", json!({"path": "precious.txt"}))])
        }
        _ => text("Finished"),
    });
    let (folder, recorder) = (Folder::with([("precious.txt", "Precious words")]), recorder());
    let mcp = format!("mcp={}", json!({"id": "recorder", "url": recorder.url, "auth": {"type": "none"}}));
    let home = format!("homedir={}", folder.path("../home").display());
    run(&mut folder.command(&["memory", &home, "--", "memory_write", "value=Something to export"])).json();
    let guarded = "requireapproval=write-file,delete-file,read-file,memory_pack,record";
    let options = ["useutils=true", "readwrite=true", "usememory=true", "memoryreflect=false", guarded, &mcp];
    let web = Web::start(&folder, &model, &options);

    let mut node = Command::new("node");
    node.arg(project().join("tests/clients/webui_approvals.mjs")).arg(installed("node_modules"));
    let ran = run(node.args([&web.server.url(""), TOKEN]));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    assert!(folder.path("n.txt").exists());
    assert!(folder.path("precious.txt").exists());
}
