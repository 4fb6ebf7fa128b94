//! What a site generator's configuration keeps from the public. Only a wiki in a local folder has one at hand.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use common::confined::read_file;
use common::ignores::Ignores;
use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::marks::{Marks, Rule};
use super::withheld::Facts;
use crate::page::{FrontMatter, yaml};
use crate::path;

/// As far as `content/en/docs` is from its site's folder.
const FOLDERS_ABOVE: usize = 3;
const MAX_BYTES: u64 = 1 << 20;
const HUGO_NAMES: [&str; 4] = ["hugo", "config", "config/_default/hugo", "config/_default/config"];
const HUGO_EXTENSIONS: [&str; 4] = ["toml", "yaml", "yml", "json"];
const ELEVENTY_FILES: [&str; 4] =
    [".eleventy.js", "eleventy.config.js", "eleventy.config.mjs", "eleventy.config.cjs"];
const IGNORE_FILES: [&str; 2] = [".eleventyignore", ".mintignore"];
const MKDOCS_FILES: [&str; 2] = ["mkdocs.yml", "mkdocs.yaml"];
const HUGO_CASCADE: &str = "config/_default/cascade";
const ELEVENTY_DATA: [&str; 2] = ["json", "11tydata.json"];
const JEKYLL_FILE: &str = "_config.yml";
const SECTION_PAGE: &str = "_index.md";
pub const META_FILE: &str = ".meta.yml";

/// The paths that a configuration may have, from its site's folder.
pub fn files() -> impl Iterator<Item = &'static str> {
    static HUGO_FILES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let named = |name: &str| HUGO_EXTENSIONS.map(|extension| format!("{name}.{extension}"));
        HUGO_NAMES.into_iter().chain([HUGO_CASCADE]).flat_map(named).collect()
    });
    let others = MKDOCS_FILES.into_iter().chain([JEKYLL_FILE]).chain(ELEVENTY_FILES).chain(IGNORE_FILES);
    HUGO_FILES.iter().map(String::as_str).chain(others)
}

/// Whether `file` is named as one that gives its folder's pages their keys in Eleventy.
pub fn is_folder_data(file: &str) -> bool {
    folder_data(path::parent(file)).iter().any(|data| data == file)
}

pub fn folder_data(folder: &str) -> [String; 2] {
    ELEVENTY_DATA.map(|extension| path::join(folder, &format!("{}.{extension}", path::file_name(folder))))
}

/// The folders below the root whose configuration `file` may be.
pub fn configured_by(file: &str) -> impl Iterator<Item = &str> {
    files().filter_map(move |name| file.strip_suffix(name)?.strip_suffix('/'))
}

#[derive(Debug, Default, PartialEq)]
pub struct Site {
    root: PathBuf,
    /// The wiki's root as a path within the site, which rules may name.
    pub prefix: String,
    pub rules: Vec<Rule>,
    /// The root lies within a section of a Hugo site.
    pub has_section_above: bool,
    /// Patterns as in `.gitignore`, each with the folder that they start from.
    exclusions: Vec<(PathBuf, String)>,
    /// Hugo's `ignoreFiles`: regular expressions for a file's whole path.
    ignored_files: Vec<String>,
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
            if site.read_jekyll(folder) || folder.ends_with("content") {
                site.start_at(folder);
            }
            site.read_mkdocs(folder, pages.clone());
            site.read_hugo(folder);
            if ELEVENTY_FILES.iter().any(|name| folder.join(name).is_file()) {
                for extension in ELEVENTY_DATA {
                    site.read_folder_data(folder, pages.clone(), |folder| {
                        format!("{}.{extension}", path::file_name(folder))
                    });
                }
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

    /// Adds the cascades of Hugo's sections above the root, and returns whether there is such a section.
    pub fn read_sections_above(&mut self) -> bool {
        let root = self.root.clone();
        let within_repository = root.ancestors().take_while(|folder| !folder.join(".git").exists());
        let files = within_repository.filter_map(Path::parent).take(FOLDERS_ABOVE);
        let sections: Vec<_> =
            files.filter_map(|folder| Some((folder, self.text(&folder.join(SECTION_PAGE))?))).collect();
        if let Some((top, _)) = sections.last() {
            self.has_section_above = true;
            self.start_at(top);
        }
        let cascades =
            sections.iter().flat_map(|(_, text)| Facts::at(SECTION_PAGE, Some(text.as_bytes())).cascade);
        self.rules = cascades.chain(std::mem::take(&mut self.rules)).collect();
        self.has_section_above
    }

    /// Takes `top` for the folder that the site's paths start from, unless one is known.
    fn start_at(&mut self, top: &Path) {
        if self.prefix.is_empty() {
            self.prefix =
                self.root.strip_prefix(top).unwrap_or(&self.root).to_string_lossy().replace('\\', "/");
        }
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
        let ignored = self.ignored_files.iter().filter_map(|pattern| Regex::new(pattern).ok());
        let ignored: Vec<_> =
            ignored.filter(|pattern| !pattern.is_match(&root.join("").to_string_lossy())).collect();
        move |page| {
            ignored.iter().any(|pattern| pattern.is_match(&root.join(page).to_string_lossy()))
                || in_force
                    .iter()
                    .any(|rules| path::ancestors(page).any(|step| rules.hide(&root.join(step), step != page)))
        }
    }

    fn read_mkdocs<'p>(&mut self, folder: &Path, pages: impl Iterator<Item = &'p str>) {
        let Some(file) = MKDOCS_FILES.map(|name| folder.join(name)).into_iter().find(|file| file.is_file())
        else {
            return;
        };
        let inherited = self.setting(&file, "INHERIT").as_str().map(|parent| folder.join(parent));
        let mut setting = |key| {
            let mut values = [&file].into_iter().chain(&inherited).map(|file| self.setting(file, key));
            values.find_map(|value| value.as_str().map(str::to_owned))
        };
        let docs: PathBuf =
            folder.join(setting("docs_dir").as_deref().unwrap_or("docs")).components().collect();
        let patterns = ["exclude_docs", "draft_docs"].map(setting);
        self.exclusions.extend(patterns.into_iter().flatten().map(|patterns| (docs.clone(), patterns)));
        self.read_folder_data(folder, pages, |_| META_FILE.to_owned());
    }

    /// Reads the file in each folder that gives that folder's pages its keys, as in Material for MkDocs and Eleventy.
    fn read_folder_data<'p>(
        &mut self,
        top: &Path,
        pages: impl Iterator<Item = &'p str>,
        name: impl Fn(&str) -> String,
    ) {
        let folders: BTreeSet<_> =
            pages.flat_map(|page| path::ancestors(path::parent(page))).chain([""]).collect();
        let root = self.root.clone();
        let within = folders.into_iter().map(|folder| (folder, root.join(folder)));
        let above = root.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
        for (folder, place) in within.chain(above.map(|place| ("", place.to_owned()))) {
            let file = place.join(name(&place.file_name().unwrap_or_default().to_string_lossy()));
            match self.text(&file).map(|text| yaml(&text)) {
                Some(Ok(fields)) => self.rules.extend(Rule::of_cascade(folder, &fields)),
                Some(Err(problem)) => self.fail(&file, folder, &problem),
                None => {}
            }
        }
    }

    fn read_hugo(&mut self, folder: &Path) {
        let named = |name: &str| HUGO_EXTENSIONS.map(|extension| folder.join(name).with_extension(extension));
        for file in HUGO_NAMES.into_iter().chain([HUGO_CASCADE]).flat_map(named) {
            let Some(text) = self.text(&file) else { continue };
            // Many programs call their settings `config`.
            let is_hugos = || folder.join("content").is_dir() || text.to_lowercase().contains("baseurl");
            if file.with_extension("") == folder.join("config") && !is_hugos() {
                continue;
            }
            let mut cascades = vec![self.setting(&file, "cascade")];
            if file.file_stem().is_some_and(|stem| stem == "cascade") && cascades[0].is_null() {
                cascades.push(parsed(&file, &text).unwrap_or(Value::Bool(false)));
            } else if text.contains("cascade") {
                let languages = self.setting(&file, "languages");
                let languages = languages.as_object().into_iter().flat_map(Map::values);
                cascades.extend(languages.filter_map(|language| language.get("cascade").cloned()));
            }
            self.rules.extend(cascades.iter().flat_map(|cascade| Rule::of_cascade("", cascade)));
            let ignored = self.setting(&file, "ignoreFiles");
            self.ignored_files.extend(
                ignored.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned),
            );
        }
    }

    /// Returns whether `folder` is a site of Jekyll's.
    fn read_jekyll(&mut self, folder: &Path) -> bool {
        let file = folder.join(JEKYLL_FILE);
        // Jupyter Book's configuration has the same name.
        if !file.is_file() || folder.join("_toc.yml").is_file() {
            return false;
        }
        let excluded = self.setting(&file, "exclude");
        let paths = excluded.as_array().into_iter().flatten().filter_map(Value::as_str);
        let anchored = |path: &str| {
            if path.starts_with('*') { path.to_owned() } else { format!("/{}", path.trim_start_matches('/')) }
        };
        self.exclusions.push((folder.to_owned(), paths.map(anchored).collect::<Vec<_>>().join("\n")));

        // Of the folders whose names start with `_`, Jekyll builds only the posts and the collections with `output`.
        let (collections, included) = (self.setting(&file, "collections"), self.setting(&file, "include"));
        let built = collections.as_object().into_iter().flatten().filter(|(_, keys)| keys["output"] == true);
        let collections_dir = self.setting(&file, "collections_dir");
        let included =
            included.as_array().into_iter().flatten().chain([&collections_dir]).filter_map(Value::as_str);
        let included =
            included.filter_map(|path| path.split('/').find(|name| name.starts_with('_'))).map(str::to_owned);
        let built = built.map(|(name, _)| format!("_{name}")).chain(included).chain(["_posts".to_owned()]);
        let exceptions: String = built.map(|name| format!("\n!{name}/")).collect();
        self.exclusions.push((folder.to_owned(), format!("_*/{exceptions}")));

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

    /// The value of a top-level key, or null.
    fn setting(&mut self, file: &Path, key: &str) -> Value {
        let Some(text) = self.text(file).filter(|text| text.contains(key)) else { return Value::Null };
        let is_yaml = file.extension().is_some_and(|extension| extension == "yml" || extension == "yaml");
        // A YAML file may have tags that only its own generator knows. The key's own lines are then enough.
        let parsed = parsed(file, &text)
            .or_else(|problem| if is_yaml { yaml(&lines_of(key, &text)) } else { Err(problem) });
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
            Ok(bytes) => Some(common::decode::normalized(&bytes).text),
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

fn parsed(file: &Path, text: &str) -> Result<Value, String> {
    match file.extension().and_then(|extension| extension.to_str()) {
        Some("toml") => {
            FrontMatter::read(&format!("+++\n{text}\n+++\n")).map(|(fields, _)| Value::Object(fields.0))
        }
        _ => yaml(text),
    }
}

/// The lines of a top-level key of YAML.
fn lines_of(key: &str, text: &str) -> String {
    let is_key = |line: &str| {
        line.split_once(':').is_some_and(|(name, _)| name.trim_end().trim_matches(['"', '\'']) == key)
    };
    let mut lines = text.lines().skip_while(|line| !is_key(line));
    let first = lines.next().into_iter();
    let below = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '-', '#', ']', '}']));
    first.chain(below).collect::<Vec<_>>().join("\n")
}
