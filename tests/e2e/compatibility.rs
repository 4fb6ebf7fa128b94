//! Every option in the manuals of the three systems works here, or is in `docs/compatibility.md` with the reason.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::support::{files_below, project, test_data};

/// The manuals write these as `name=`, but they are arguments of commands and of other programs, or a provider's own keys.
const NO_OPTIONS: [&str; 10] =
    ["backend", "dir", "file", "key", "out", "output", "path", "num_ctx", "thinking", "top_k"];

type Names = BTreeSet<String>;

fn spec(name: &str) -> String {
    fs::read_to_string(test_data("../spec").join(name)).unwrap()
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
}

fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-=/.?&".contains(c))
}

fn variables<'t>(text: &'t str, prefix: &'t str) -> impl Iterator<Item = String> {
    let all = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    all.filter(move |word| word.starts_with(prefix) && !word.ends_with('_')).map(str::to_owned)
}

/// The first cells of tables, which have tabs or bars, and each `name=` in the text.
fn of_the_original(text: &str) -> Vec<String> {
    let (mut names, mut head) = (Vec::from_iter(variables(text, "OAF_")), None);
    for line in text.lines() {
        let Some((cell, _)) = line.split_once('\t') else {
            head = None;
            let rows = line.split_once("| ").into_iter().flat_map(|(_, rows)| rows.split("| | "));
            let cells = rows.filter_map(|row| row.split_once(" | ")).map(|(cell, _)| cell);
            names.extend(
                cells.filter(|cell| is_name(cell) && cell.starts_with(char::is_lowercase)).map(str::to_owned),
            );
            continue;
        };
        let own =
            if cell.contains('`') { quoted(cell).collect::<Vec<_>>() } else { cell.split(" / ").collect() };
        match head.replace(head.unwrap_or(cell)) {
            Some("Parameter" | "Option" | "Variable") => names.extend(own.into_iter().map(str::to_owned)),
            Some("`wikiretrievalconfig` key") => {
                names.extend(own.iter().map(|key| format!("wikiretrievalconfig.{key}")))
            }
            _ => {}
        }
    }
    let assigned = words(text).filter_map(|word| Some(word.split_once('=')?.0));
    names.extend(
        assigned
            .filter(|key| {
                key.len() > 2 && is_name(key) && !key.contains(['.', '_']) && *key == key.to_lowercase()
            })
            .map(str::to_owned),
    );
    names
}

/// The keys of its YAML, each with those above it.
fn of_mnemon(text: &str) -> Vec<String> {
    let (mut names, mut path) = (Vec::from_iter(variables(text, "MNEMON_")), None::<Vec<&str>>);
    for line in text.lines() {
        let key = line
            .trim_start()
            .trim_start_matches("# ")
            .split_once(':')
            .map(|(key, _)| key)
            .filter(|key| is_name(key));
        match (key, &mut path, (line.len() - line.trim_start().len()) / 2) {
            (Some("mnemon"), _, 0) => path = Some(Vec::new()),
            (Some(key), Some(path), depth @ 1..) => {
                path.truncate(depth - 1);
                path.push(key);
                names.push(path.join("."));
            }
            _ => path = None,
        }
    }
    names
}

fn of_aura(text: &str) -> Vec<String> {
    let key = |line: &'_ str| {
        let own =
            line.strip_prefix("| `").and_then(|rest| rest.split_once('`')).or(line.split_once(" = "))?.0;
        (is_name(own) && own == own.to_lowercase()).then(|| own.to_owned())
    };
    text.lines().filter_map(key).chain(variables(text, "AURA_")).collect()
}

fn declare(schema: &Value, prefix: &str, names: &mut Names) {
    for (name, option) in schema["properties"].as_object().into_iter().flatten() {
        let aliases = option["x-aliases"].as_array().into_iter().flatten().filter_map(Value::as_str);
        names.extend(aliases.chain([&**name]).map(|own| format!("{prefix}{own}").to_lowercase()));
        names.extend(option["x-env"].as_str().map(str::to_lowercase));
        names.insert(format!("mini_a_{name}"));
        declare(option, &format!("{prefix}{name}."), names);
    }
}

/// The options of the servers and modes that are `meant`, and their names, since `name=true` selects one.
fn declared(meant: impl Fn(&str) -> bool) -> Names {
    let mut names = Names::new();
    for (path, bytes) in files_below(&project().join("schemas")) {
        if let Some(mode) = path.to_str().unwrap().strip_suffix("/options.json").filter(|mode| meant(mode)) {
            declare(&serde_json::from_slice(&bytes).unwrap(), "", &mut names);
            names.insert(mode.to_owned());
        }
    }
    names
}

/// Each name in the list, with its mode and its treatment.
fn listed() -> Vec<(String, String, String)> {
    let page = fs::read_to_string(project().join("docs/compatibility.md")).unwrap();
    let section = page.split("\n## ").find(|own| own.starts_with("Options that are not here")).unwrap();
    let mut all = Vec::new();
    for row in section.lines().filter(|line| line.starts_with("| `")) {
        let [names, mode, treatment, reason] =
            row.trim_matches('|').split('|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            panic!("{row}")
        };
        assert!(reason.len() > 10, "{row}");
        all.extend(
            quoted(names).map(|name| (name.to_lowercase(), mode.replace('`', ""), treatment.to_owned())),
        );
    }
    all
}

#[test]
fn each_listed_option_is_treated_as_the_list_says() {
    let all = listed();
    assert!(all.len() > 50);
    for (name, mode, treatment) in all.iter().filter(|(_, _, treatment)| treatment != "Not read") {
        // That part of a reference page is generated from the rules that the parser goes by.
        let page =
            fs::read_to_string(project().join(format!("docs/reference/{mode}.md"))).unwrap().to_lowercase();
        let rules = page.split("## options of the original without effect").nth(1).unwrap();
        let rule = rules.lines().find(|row| row.split(" | ").next().unwrap().contains(&format!("`{name}`")));
        let expected = if treatment == "Notice" { "| accepted with a notice" } else { "| refused" };
        assert!(rule.is_some_and(|row| row.contains(expected)), "`{name}` of {mode}: {rule:?}");
    }
}

#[test]
#[ignore = "needs the three systems' manuals"]
fn every_option_of_the_manuals_works_or_is_listed() {
    let (everywhere, listed) =
        (declared(|_| true), listed().into_iter().map(|(name, ..)| name).collect::<Names>());
    // A field that is read without being used would not pass the lints.
    let reader = fs::read_to_string(project().join("servers/agent/src/aura/written.rs")).unwrap();
    let fields = reader
        .lines()
        .filter_map(|line| line.trim().trim_start_matches("pub ").trim_start_matches("r#").split_once(": "));
    let in_toml: Names = fields
        .map(|(name, _)| name.to_owned())
        .chain(declared(|mode| mode == "agent").into_iter().filter(|name| name.starts_with("aura_")))
        .collect();
    let manuals = [
        ("mini-a-configuration.txt", of_the_original as fn(&str) -> Vec<String>, 400, &everywhere),
        ("mini-a-overview.txt", of_the_original, 200, &everywhere),
        ("wiki-safe-options.txt", of_the_original, 35, &declared(|mode| mode == "wiki-safe")),
        ("mnemon-configuration.txt", of_mnemon, 55, &declared(|mode| ["memory", "agent"].contains(&mode))),
        ("aura-configuration.txt", of_aura, 70, &in_toml),
    ];
    assert_eq!(fs::read_dir(test_data("../spec")).unwrap().count(), manuals.len());
    let mut lacking = Names::new();
    for (file, read, at_least, working) in manuals {
        let names: Names = read(&spec(file))
            .iter()
            .map(|name| name.to_lowercase())
            .filter(|name| !NO_OPTIONS.contains(&&**name))
            .collect();
        assert!(names.len() >= at_least, "only {} options are found in {file}", names.len());
        // What is listed covers the keys below it.
        let outermost = |name: &String| {
            Some(name.split('.').next().unwrap().to_owned())
                .filter(|top| listed.contains(top))
                .unwrap_or(name.clone())
        };
        lacking.extend(names.difference(working).map(outermost));
    }
    let differences = [lacking.difference(&listed), listed.difference(&lacking)].map(Vec::from_iter);
    assert!(differences.iter().all(Vec::is_empty), "[not listed, listed without need]: {differences:?}");
}
