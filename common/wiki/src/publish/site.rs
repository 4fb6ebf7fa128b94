//! What a site generator's configuration keeps from the public. Only a wiki in a local folder has one at hand.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use common::confined::read_file;
use common::ignores::Ignores;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::marks::{Marks, Rule};
use crate::page::{FrontMatter, yaml};
use crate::path;

/// As far as `content/en/docs` is from its site's folder.
const FOLDERS_ABOVE: usize = 3;
const MAX_BYTES: u64 = 1 << 20;
const HUGO_FILES: [&str; 9] = [
    "hugo.toml",
    "hugo.yaml",
    "hugo.yml",
    "hugo.json",
    "config.toml",
    "config.yaml",
    "config/_default/hugo.toml",
    "config/_default/hugo.yaml",
    "config/_default/config.toml",
];
const IGNORE_FILES: [&str; 2] = [".eleventyignore", ".mintignore"];

#[derive(Debug, Default, PartialEq)]
pub struct Site {
    root: PathBuf,
    /// The wiki's root as a path within the site, which rules may name.
    pub prefix: String,
    pub rules: Vec<Rule>,
    /// Patterns as in `.gitignore`, each with the folder that they start from.
    exclusions: Vec<(PathBuf, String)>,
    /// Each file that may hide pages and cannot be read, and why.
    pub problems: Vec<String>,
}

/// An entry of Jekyll's `defaults`.
#[derive(Deserialize)]
struct JekyllDefault {
    #[serde(default)]
    scope: JekyllScope,
    #[serde(default)]
    values: Map<String, Value>,
}

#[derive(Default, Deserialize)]
struct JekyllScope {
    path: Option<String>,
    r#type: Option<String>,
}

impl Site {
    /// `root` is the wiki's folder, if it is a local one.
    pub fn of<'p>(root: Option<&Path>, pages: impl Iterator<Item = &'p str> + Clone) -> Site {
        let Some(root) = root else { return Site::default() };
        let mut site =
            Site { root: root.canonicalize().unwrap_or_else(|_| root.to_owned()), ..Site::default() };
        let root = site.root.clone();
        for folder in root.ancestors().take(1 + FOLDERS_ABOVE) {
            let is_top = site.read_jekyll(folder) || folder.ends_with("content");
            if is_top && site.prefix.is_empty() {
                site.prefix = root.strip_prefix(folder).unwrap_or(&root).to_string_lossy().replace('\\', "/");
            }
            site.read_mkdocs(folder, pages.clone());
            for name in HUGO_FILES {
                let cascade = site.setting(&folder.join(name), "cascade");
                site.rules.extend(Rule::of_cascade("", &cascade));
            }
            for name in IGNORE_FILES {
                let patterns = site.text(&folder.join(name));
                site.exclusions.extend(patterns.map(|patterns| (folder.to_owned(), patterns)));
            }
            if folder.join(".git").exists() {
                break;
            }
        }
        site
    }

    /// Tells whether a page is left out of the site. Someone who serves a folder that is left out means it, so
    /// patterns that cover the root itself do not count.
    pub fn exclusion(&self) -> impl Fn(&str) -> bool + Send + Sync + use<> {
        let root = self.root.clone();
        let compiled = self
            .exclusions
            .iter()
            .map(|(folder, patterns)| Ignores::default().with(folder, patterns.as_bytes()));
        let in_force: Vec<_> =
            compiled.filter(|rules| !root.ancestors().any(|folder| rules.hide(folder, true))).collect();
        move |page| {
            in_force
                .iter()
                .any(|rules| path::ancestors(page).any(|step| rules.hide(&root.join(step), step != page)))
        }
    }

    fn read_mkdocs<'p>(&mut self, folder: &Path, pages: impl Iterator<Item = &'p str>) {
        let Some(file) = ["mkdocs.yml", "mkdocs.yaml"]
            .map(|name| folder.join(name))
            .into_iter()
            .find(|file| file.is_file())
        else {
            return;
        };
        let docs = folder
            .join(self.setting(&file, "docs_dir").as_str().unwrap_or("docs"))
            .components()
            .collect::<PathBuf>();
        for key in ["exclude_docs", "draft_docs"] {
            let patterns = self.setting(&file, key);
            self.exclusions.extend(patterns.as_str().map(|patterns| (docs.clone(), patterns.to_owned())));
        }
        // Material's meta plugin gives a folder's pages the keys of this file.
        let folders: BTreeSet<_> =
            pages.flat_map(|page| path::ancestors(path::parent(page))).chain([""]).collect();
        for folder in folders {
            let file = self.root.join(folder).join(".meta.yml");
            match self.text(&file).map(|text| yaml(&text)) {
                Some(Ok(fields)) => self.rules.extend(Rule::of_cascade(folder, &fields)),
                Some(Err(problem)) => self.fail(&file, folder, &problem),
                None => {}
            }
        }
    }

    /// Returns whether `folder` is a site of Jekyll's.
    fn read_jekyll(&mut self, folder: &Path) -> bool {
        let file = folder.join("_config.yml");
        if !file.is_file() {
            return false;
        }
        let excluded = self.setting(&file, "exclude");
        let paths = excluded.as_array().into_iter().flatten().filter_map(Value::as_str);
        let anchored = |path: &str| {
            if path.starts_with('*') { path.to_owned() } else { format!("/{}", path.trim_start_matches('/')) }
        };
        self.exclusions.push((folder.to_owned(), paths.map(anchored).collect::<Vec<_>>().join("\n")));

        let defaults = serde_json::from_value::<Option<Vec<JekyllDefault>>>(self.setting(&file, "defaults"));
        let defaults = defaults.unwrap_or_else(|error| {
            self.fail(&file, "", &error.to_string());
            None
        });
        let rule = |JekyllDefault { scope, values }| {
            let path = scope
                .path
                .map(|path| path.trim_matches(['/', '.']).to_owned())
                .filter(|path| !path.is_empty());
            let collection = scope.r#type.filter(|kind| kind != "pages").map(|kind| format!("_{kind}"));
            let glob = path.or(collection).map(|path| format!("{{/{path},/{path}/**}}"));
            Rule { folder: String::new(), glob, marks: Marks::of(&values) }
        };
        // The narrowest scope wins, and of equal ones the last.
        let mut rules: Vec<_> = defaults.into_iter().flatten().rev().map(rule).collect();
        rules.sort_by_key(|rule| std::cmp::Reverse(rule.glob.as_ref().map(String::len)));
        self.rules.extend(rules.into_iter().filter(|rule| !rule.marks.0.is_empty()));
        true
    }

    /// The value of a top-level key, or null. Only that key's lines are parsed, since the rest of a YAML file may
    /// have tags that only its own generator knows.
    fn setting(&mut self, file: &Path, key: &str) -> Value {
        let Some(text) = self.text(file).filter(|text| text.contains(key)) else { return Value::Null };
        let parsed = match file.extension().and_then(|extension| extension.to_str()) {
            Some("toml") => {
                FrontMatter::read(&format!("+++\n{text}\n+++\n")).map(|(fields, _)| Value::Object(fields.0))
            }
            Some("json") => serde_json::from_str(&text).map_err(|error| error.to_string()),
            _ => {
                let is_key =
                    |line: &str| line.split_once(':').is_some_and(|(name, _)| name.trim_end() == key);
                let mut lines = text.lines().skip_while(|line| !is_key(line));
                let first = lines.next().into_iter();
                let below =
                    lines.take_while(|line| line.is_empty() || line.starts_with([' ', '-', '#', ']', '}']));
                yaml(&first.chain(below).collect::<Vec<_>>().join("\n"))
            }
        };
        match parsed {
            Ok(mut settings) => settings.get_mut(key).map(Value::take).unwrap_or_default(),
            Err(problem) => {
                self.fail(file, "", &problem);
                Value::Null
            }
        }
    }

    fn text(&mut self, file: &Path) -> Option<String> {
        match read_file(Some(file).filter(|file| file.is_file())?, MAX_BYTES) {
            Ok(bytes) => Some(common::editable::decode(&bytes).0),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            // A file of such a common name that is not ours to read belongs to something else.
            Err(_) if file.file_stem().is_some_and(|stem| stem == "config") => None,
            Err(error) => {
                self.fail(file, "", &error.to_string());
                None
            }
        }
    }

    /// Withholds all below `folder`, since `file` may have asked for that.
    fn fail(&mut self, file: &Path, folder: &str, problem: &str) {
        self.rules.push(Rule::hiding(folder));
        self.problems.push(format!(
            "{} cannot be read, so the pages that it may hide are withheld: {problem}",
            file.display()
        ));
    }
}
