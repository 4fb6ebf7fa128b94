//! The commands that ask the wiki, its graph and the skill library.

use std::time::Instant;

use common::options::UserPath;
use common::text::{prefix_chars, quoted};
use common::{Call, Code, Error, Members, Result, json, slon};
use serde_json::{Value, json};

use super::markdown::{escaped, listed, outlined, table};
use super::{Session, misused, split, unquoted, words};
use crate::library;
use crate::session::Settings;

pub const OPERATIONS: &[&str] = &[
    "search",
    "read",
    "list",
    "tree",
    "browse",
    "backlinks",
    "context",
    "lint",
    "reindex",
    "mounts",
    "attach",
    "detach",
];
pub const GRAPH_OPERATIONS: &[&str] =
    &["stats", "hubs", "communities", "neighbors", "path", "build", "export"];

const PAGE_CHARS: usize = 32_000;
const SUMMARY_CHARS: usize = 200;

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// What a result says besides its list.
fn remarks(result: &Value) -> String {
    let cut =
        (result["truncated"] == true).then(|| "There is more. Narrow it down to see the rest.".to_owned());
    items(&result["warnings"])
        .map(|own| escaped(&json::plain(own).replace('`', "")))
        .chain(cut)
        .map(|line| format!("\n\n{line}"))
        .collect()
}

fn hit(hit: &Value) -> String {
    let text = |key: &str| escaped(prefix_chars(hit[key].as_str().unwrap_or_default(), SUMMARY_CHARS));
    format!("1. **{}** {}\\\n   {}\n", text("title"), text("path"), text("summary"))
}

impl Session {
    async fn counted(&self, server: &str, tool: &str, arguments: Value, call: &Call) -> Result<Value> {
        let started = Instant::now();
        let result = self.host.ask(server, tool, arguments, call).await;
        self.tally.lock().count(
            &format!("{server}/{tool}"),
            result.is_ok(),
            started.elapsed().as_millis() as u64,
        );
        result
    }

    pub(super) async fn wiki(&mut self, rest: &str, call: &Call) -> Result<String> {
        let (operation, typed) = split(rest);
        let path = unquoted(typed);
        let (server, tool, arguments) = match (operation, typed.is_empty()) {
            ("attach" | "detach", false) => return self.mount(operation == "attach", typed, call).await,
            ("read", false) => return self.page(path, call).await,
            ("search", false) => ("wiki", operation, json!({"query": typed, "limit": 10})),
            ("backlinks", false) => ("wiki", operation, json!({"path": path, "compact": false})),
            ("list", _) => ("wiki", operation, json!({"path": path, "withMeta": true})),
            ("tree" | "browse", _) => ("wiki", operation, json!({"path": path})),
            ("" | "context" | "mounts", true) => ("wiki", "context", json!({})),
            ("lint", _) => ("wiki-ops", operation, json!({"page": path})),
            ("reindex", true) => (self.writer()?, operation, json!({})),
            _ => return Err(misused("wiki")),
        };
        let mut result = self.counted(server, tool, arguments, call).await?;
        // `wiki` speaks only for itself.
        result
            .get_mut("access")
            .filter(|_| self.writer().is_ok())
            .into_iter()
            .for_each(|own| *own = "rw".into());
        let pages = [("Page", "path"), ("Title", "title")];
        let shown = match operation {
            "search" if items(&result["results"]).next().is_none() => "No page matches.".to_owned(),
            "search" => items(&result["results"]).map(hit).collect(),
            "list" => listed(&result["pages"], pages, "There is no such page."),
            "backlinks" => listed(&result["backlinks"], pages, "No page links to it."),
            "mounts" => mounts(&result),
            "lint" => listed(
                &result["issues"],
                [("Severity", "severity"), ("Page", "page"), ("Line", "line"), ("Fix", "fix")],
                "No fault is found.",
            ),
            _ => return Ok(outlined(result)),
        };
        Ok(shown + &remarks(&result))
    }

    pub(super) fn writer(&self) -> Result<&'static str> {
        match self.host.is_child("wiki-ops") && !self.host.agent.toolbox.policy().denies_wiki_writes() {
            true => Ok("wiki-ops"),
            false => Err(Error::new(
                Code::FORBIDDEN,
                "This needs `usewiki=true wikiaccess=rw`, and a policy that allows it.",
            )),
        }
    }

    async fn page(&self, path: &str, call: &Call) -> Result<String> {
        let (mut text, mut next) = (String::new(), json!({"path": path, "maxChars": PAGE_CHARS}));
        while next.is_object() {
            let mut part = self.counted("wiki", "read", next, call).await?;
            text += part["body"].as_str().unwrap_or_default();
            next = part["next"].take();
        }
        Ok(text)
    }

    async fn mount(&mut self, is_attaching: bool, typed: &str, call: &Call) -> Result<String> {
        self.host.ask("wiki", "context", json!({}), call).await?;
        let words = words(typed)?;
        let (name, earlier) =
            (words.first().map_or("", |name| name.trim_start_matches('@')), self.settings.clone());
        let given = earlier
            .value("wikimounts")
            .map(|text| slon::parse(&text))
            .transpose()
            .map_err(Error::internal)?;
        let mut all =
            given.map(|own| own.as_array().cloned().unwrap_or_else(|| vec![own])).unwrap_or_default();
        let (had_none, place) =
            (all.is_empty(), all.iter().position(|own| json::plain(&own["name"]).eq_ignore_ascii_case(name)));
        match (is_attaching, place) {
            (true, None) => all.push(described(name, &words[1..])?.into()),
            (false, Some(at)) if words.len() == 1 => drop(all.remove(at)),
            (false, Some(_)) => return Err(misused("wiki")),
            (true, Some(_)) => {
                return Err(Error::new(
                    Code::CONFLICT,
                    format!("{} is attached. Detach it first.", quoted(name)),
                ));
            }
            (false, None) => {
                return Err(Error::new(Code::NOT_FOUND, format!("There is no mount {}.", quoted(name))));
            }
        }
        let mut changes = vec![(
            "wikimounts".to_owned(),
            if all.is_empty() { String::new() } else { json!(all).to_string() },
        )];
        // With mounts and no root there is no main wiki, and without either it is the current folder.
        if ["wikiroot", "wikibackend"].iter().all(|key| earlier.value(key).is_none()) {
            match (had_none, all.is_empty()) {
                (true, _) => changes.push(("wikiroot".to_owned(), ".".to_owned())),
                (_, true) => {
                    return Err(Error::argument("That is the only wiki. `/set usewiki false` turns it off."));
                }
                _ => {}
            }
        }
        self.remount(earlier.with(changes)?).await?;
        match self.host.check_wiki(call).await {
            Ok(context) => Ok(mounts(&context) + &remarks(&context)),
            Err(error) => self.remount(earlier).await.and(Err(error)),
        }
    }

    async fn remount(&mut self, settings: Settings) -> Result<()> {
        // Others who share the agent keep their mounts.
        if self.is_sharing {
            return self.adopt(settings).await;
        }
        self.host.remount(&settings).map(|()| self.settings = settings)
    }

    pub(super) async fn graph(&self, rest: &str, call: &Call) -> Result<String> {
        if !self.settings.is_on("usewikigraph") {
            return Err(Error::new(Code::UNAVAILABLE, "This needs `usewiki=true usewikigraph=true`."));
        }
        let words = words(rest)?;
        let (server, tool, arguments) = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [] => ("wiki", "graph", json!({"op": "stats"})),
            [op @ ("stats" | "hubs" | "communities")] => ("wiki", "graph", json!({"op": op})),
            [op @ ("neighbors" | "communities"), path] => ("wiki", "graph", json!({"op": op, "path": path})),
            ["path", from, to] => ("wiki", "graph", json!({"op": "path", "path": from, "to": to})),
            ["build"] => (self.writer()?, "graph_build", json!({})),
            ["export"] => (self.writer()?, "graph_build", json!({"export": ["html"]})),
            ["export", ref formats @ ..] => (self.writer()?, "graph_build", json!({"export": formats})),
            _ => return Err(misused("graph")),
        };
        self.counted(server, tool, arguments, call).await.map(outlined)
    }

    pub(super) async fn skills(&self, rest: &str, call: &Call) -> Result<String> {
        let (operation, typed) = split(rest);
        let arguments = match (operation, typed.is_empty()) {
            ("search", false) => json!({"query": typed}),
            ("recommend", false) => json!({"task": typed}),
            ("open" | "read" | "related", false) => json!({"name": unquoted(typed)}),
            ("compose", false) => json!({"names": words(&typed.replace(',', " "))?}),
            ("context", true) if self.host.is_child(library::SERVER) => json!({}),
            ("search" | "recommend" | "open" | "read" | "related" | "compose", true)
                if self.host.is_child(library::SERVER) =>
            {
                return Err(misused("skills"));
            }
            (prefix, true) => {
                let all = self.host.agent.custom.skills.all().iter();
                let own = all.filter(|skill| skill.name.to_lowercase().starts_with(&prefix.to_lowercase()));
                let rows = own.map(|skill| [format!("/{}", skill.name), skill.description.clone()]);
                return Ok(table(
                    ["Skill", "What it is for"],
                    rows,
                    "There is no such skill. `mini-a --skill` prints an example.",
                ));
            }
            _ => return Err(misused("skills")),
        };
        let result = self
            .counted(library::SERVER, &format!("{}{operation}", library::PREFIX), arguments, call)
            .await?;
        Ok(match (operation, result["text"].as_str()) {
            ("read", Some(text)) => text.to_owned() + &remarks(&result),
            ("search" | "recommend", _) => listed(
                &result["skills"],
                [("Skill", "name"), ("What it is for", "description")],
                "No skill matches.",
            ),
            _ => outlined(result),
        })
    }
}

fn mounts(context: &Value) -> String {
    listed(
        &context["mounts"],
        [("Mount", "name"), ("Pages", "pages"), ("Description", "description")],
        "No wiki is attached.",
    )
}

/// An item of `wikimounts`. A bare word is its `root`, which by default is its name.
fn described(name: &str, words: &[String]) -> Result<Members> {
    let mut mount = Members::from_iter([("name".to_owned(), name.into())]);
    for word in words {
        let (key, value) = word.split_once('=').unwrap_or(("root", word));
        mount.insert(key.to_lowercase(), value.into());
    }
    if mount.get("backend").is_none_or(|backend| backend == "fs") {
        let root = json::plain(mount.entry("root").or_insert(name.into()));
        if !UserPath::from(root.clone()).exists() {
            return Err(Error::new(
                Code::NOT_FOUND,
                format!("There is no folder or archive {}. Give one as `root=PATH`.", quoted(&root)),
            ));
        }
    }
    Ok(mount)
}
