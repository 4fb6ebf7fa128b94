//! The keys of front matter by which authors and site generators keep a page from the public.

use std::cell::LazyCell;
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;
use serde_json::{Map, Value};

use crate::dates;
use crate::markup::{lists, pattern, span_at};
use crate::page::{Structure, holds_placeholder};

/// These count at any depth, since each theme has its own place for them.
const AT_ANY_DEPTH: [&str; 4] = ["private", "draft", "publish", "published"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mark {
    /// The page is said to be public, which outweighs a mark of the same key from its folder.
    Shown,
    Hidden,
    /// The time from which it is published.
    From(Timestamp),
    /// From `date`, which a site takes for that time. In a vault it is rather the day that a note is about.
    Dated(Timestamp),
    /// The time at which it expires.
    Until(Timestamp),
}

impl Mark {
    /// When the mark starts or stops to hide its page.
    pub fn turn(self, is_vault: bool) -> Option<Timestamp> {
        match self {
            Mark::From(time) | Mark::Until(time) => Some(time),
            Mark::Dated(time) if !is_vault => Some(time),
            _ => None,
        }
    }
}

/// By key, in lower case.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Marks(pub Vec<(String, Mark)>);

impl Marks {
    pub fn of(fields: &Map<String, Value>) -> Marks {
        let mut marks = Marks::default();
        marks.add_fields("", fields);
        marks
    }

    /// MkDocs, Pelican and Logseq also take `Key: value` lines at the top of a page, without fences.
    pub fn of_bare_lines(text: &str) -> Marks {
        let mut marks = Marks::default();
        let is_metadata = bare_metadata_end(text) > 0;
        let lines = text.trim_start().lines().filter(|line| !line.starts_with("    "));
        for (key, value) in lines.map_while(|line| line.split_once(':')) {
            let is_sentence_case = key.starts_with(char::is_uppercase);
            let key = key.trim().to_lowercase();
            let value = value.trim_start_matches(':').trim();
            // Without a title among them, the lines may be prose, such as "Password: required".
            let is_key = !is_sentence_case
                || AT_ANY_DEPTH.contains(&&*key)
                || lists("public status visibility", &key)
                || lists("true yes", value);
            if is_metadata || (is_key && !value.contains(' ')) {
                marks.add(&key, value);
            }
        }
        marks
    }

    /// Dataview and Logseq take `key:: value` lines anywhere in a page, outside its code.
    pub fn of_inline_fields(text: &str) -> Marks {
        static FIELD: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?im)^[ \t]*(?:[-*] )?(confidential|draft|internal|private|public|publish|published|status|tags|visibility):: *(\S.*)$",
            )
        });
        let mut marks = Marks::default();
        let code = LazyCell::new(|| Structure::cautious(text, true).code);
        for field in FIELD.captures_iter(if text.contains("::") { text } else { "" }) {
            if span_at(&code, field.get_match().end() - 1).is_none() {
                marks.add(&field[1].to_lowercase(), &field[2]);
            }
        }
        marks
    }

    /// Parsers disagree on which value of a repeated key counts, so here each does.
    pub fn of_repeated_keys(source: &str) -> Marks {
        let mut marks = Marks::default();
        for (key, value) in source.lines().filter_map(|line| line.split_once(':')) {
            let value = value.split(" #").next().unwrap_or_default().trim_matches([' ', '"', '\'']);
            marks.add(&key.trim_end().trim_matches(['"', '\'']).to_lowercase(), value);
        }
        let mut counts = foldhash::HashMap::<_, usize>::default();
        for (key, _) in &marks.0 {
            *counts.entry(key.clone()).or_default() += 1;
        }
        marks.0.retain(|(key, _)| counts[key] > 1);
        marks
    }

    /// For marks that cannot be read.
    pub fn hiding() -> Marks {
        Marks(vec![("unreadable".to_owned(), Mark::Hidden)])
    }

    pub fn hide_always(&self) -> bool {
        self.0.iter().any(|(_, mark)| *mark == Mark::Hidden)
    }

    /// Adds those of `farther` whose keys are not set yet.
    pub fn inherit(&mut self, farther: &Marks) {
        let nearer = self.0.len();
        for entry in &farther.0 {
            if !self.0[..nearer].iter().any(|(key, _)| *key == entry.0) {
                self.0.push(entry.clone());
            }
        }
    }

    fn add_fields(&mut self, prefix: &str, fields: &Map<String, Value>) {
        for (name, value) in fields {
            let name = name.trim().to_lowercase();
            let key = if AT_ANY_DEPTH.contains(&&*name) { name.clone() } else { format!("{prefix}{name}") };
            match value {
                Value::Object(_) if key == "cascade" => {}
                Value::Object(inner) if key == "params" => self.add_fields("", inner),
                Value::Object(inner) if !AT_ANY_DEPTH.contains(&&*key) => {
                    self.add_fields(&format!("{key}."), inner)
                }
                Value::String(text) => self.add(&key, text),
                Value::Array(items) => {
                    for item in items {
                        self.add(&key, &item.as_str().map_or_else(|| item.to_string(), str::to_owned));
                    }
                }
                Value::Null => {}
                other => self.add(&key, &other.to_string()),
            }
        }
    }

    fn add(&mut self, key: &str, value: &str) {
        let key = key.trim_start_matches('_');
        self.0.extend(mark(key, value.trim()).map(|mark| (key.to_owned(), mark)));
    }
}

fn mark(key: &str, value: &str) -> Option<Mark> {
    // A vault's values are often links, as in `status: "[[Draft]]"`.
    let value = value.strip_prefix("[[").and_then(|name| name.strip_suffix("]]")).unwrap_or(value);
    let word = value.to_lowercase();
    let is_off = matches!(&*word, "false" | "no" | "n" | "off" | "0");
    let is_on = matches!(&*word, "true" | "yes" | "y" | "on" | "1");
    let hidden_if = |hides| Some(if hides { Mark::Hidden } else { Mark::Shown });
    let time = || dates::parse(value).ok();
    match key {
        _ if value.is_empty() => None,
        "status" if holds_placeholder(value) => Some(Mark::Hidden),
        "private" | "draft" | "unlisted" | "hidden" | "headless" | "internal" | "confidential"
        | "password" | "searchhidden" | "search.exclude" | "search_exclude" | "exclude_search" => {
            hidden_if(!is_off)
        }
        "publish" | "dg-publish" | "public" => time().map(Mark::From).or(hidden_if(!is_on)),
        // A book's or an article's year is written here too.
        "published" if is_off || holds_placeholder(value) => Some(Mark::Hidden),
        "published" => Some(time().map_or(Mark::Shown, Mark::From)),
        "tags" | "tag" => {
            let mut tags = value.split([',', '#']).map(str::trim);
            tags.any(|tag| lists("draft private", tag)).then_some(Mark::Hidden)
        }
        "permalink" | "search" | "pagefind" => hidden_if(is_off),
        "build.render" => hidden_if(!is_on && word != "always"),
        "build.list" => hidden_if(is_off || word == "never"),
        "status" => hidden_if(lists("confidential draft hidden internal private skip unpublished", value)),
        "visibility" => hidden_if(!is_on && !lists("all everyone external public visible", value)),
        "publishdate" | "pubdate" => {
            Some(time().or_else(|| year_end(value)).map_or(Mark::Hidden, Mark::From))
        }
        "expirydate" | "unpublishdate" if is_off || word == "never" => Some(Mark::Shown),
        "expirydate" | "unpublishdate" => Some(time().map_or(Mark::Hidden, Mark::Until)),
        "date" => time().map(Mark::Dated),
        _ => None,
    }
}

/// The latest time that a date can mean of which only the year is clear, such as `07/08/2022`.
fn year_end(date: &str) -> Option<Timestamp> {
    let year = date.split(|c: char| !c.is_ascii_digit()).find(|digits| digits.len() == 4)?;
    dates::parse(&format!("{year}-12-31 23:59:59")).ok()
}

/// Where the `Key: value` lines that open `text` end, if they are a page's metadata: several, and one is its title.
pub fn bare_metadata_end(text: &str) -> usize {
    let (mut end, mut keys, mut has_title) = (0, 0, false);
    for line in text.split_inclusive('\n').take_while(|line| !line.trim().is_empty()) {
        match line.split_once(':').filter(|(key, _)| !key.is_empty() && !key.contains(' ')) {
            Some((key, _)) => {
                keys += 1;
                has_title |= key.eq_ignore_ascii_case("title");
            }
            None if keys > 0 && line.starts_with("    ") => {}
            None => break,
        }
        end += line.len();
    }
    if has_title && keys > 1 { end } else { 0 }
}

/// Marks that the pages below a folder get, as from Hugo's `cascade`.
#[derive(Debug, Clone, PartialEq)]
pub struct Rule {
    pub folder: String,
    /// Of a page's path in its site. Without one, the rule is for all.
    pub glob: Option<String>,
    pub marks: Marks,
}

impl Rule {
    /// The rules of a `cascade`, which is a map or a list of maps.
    pub fn of_cascade(folder: &str, cascade: &Value) -> Vec<Rule> {
        let rule = |entry: &Value| {
            let Some(fields) = entry.as_object() else { return Rule::hiding(folder) };
            let target = member(entry, "target").or_else(|| member(entry, "_target"));
            let glob = target.and_then(|target| member(target, "path")?.as_str());
            let mut marks = Marks::of(fields);
            // The kind, language or environment that a target asks for is not known here. It may always be met
            // when it hides, and never when it shows.
            if target
                .and_then(Value::as_object)
                .is_some_and(|target| target.len() > usize::from(glob.is_some()))
            {
                marks.0.retain(|(_, mark)| *mark != Mark::Shown);
            }
            Rule { folder: folder.to_owned(), glob: glob.map(str::to_owned), marks }
        };
        let entries = match cascade {
            Value::Null => &[],
            Value::Array(entries) => &entries[..],
            entry => std::slice::from_ref(entry),
        };
        entries.iter().map(rule).filter(|rule| !rule.marks.0.is_empty()).collect()
    }

    /// For rules that cannot be read.
    pub fn hiding(folder: &str) -> Rule {
        Rule { folder: folder.to_owned(), glob: None, marks: Marks::hiding() }
    }
}

fn member<'v>(object: &'v Value, key: &str) -> Option<&'v Value> {
    object.as_object()?.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
}
