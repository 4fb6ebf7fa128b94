//! `wikilexical`: the language, synonyms, and the opt-in ways of matching.

use std::path::Path;
use std::sync::Arc;

use common::confined::read_file;
use common::options::UserPath;
use common::text::{nearest, quoted};
use common::{Error, Result, json, slon};
use foldhash::HashMap;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::analysis::{Analyzer, split};

const MAX_SYNONYMS_BYTES: u64 = 8 << 20;
const MAX_GROUP: usize = 64;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LexicalOptions {
    /// The language to stem in, by name or ISO code, or `none`.
    #[schemars(extend("default" = "english"))]
    pub language: Option<String>,
    /// Rules: `'a, b, c'` or `[a | b | c]` for words that mean the same, `'a => b'` for one direction.
    #[serde(default)]
    pub synonyms: Vec<Vec<String>>,
    /// A file with one rule a line, or a JSON or SLON list of rules, and `#` comments. A relative path is tried in the wiki's root first.
    #[schemars(extend("x-in-root" = true))]
    pub synonyms_file: Option<UserPath>,
    #[serde(flatten)]
    pub opt_ins: OptIns,
}

#[derive(Debug, Default, Clone, Copy, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OptIns {
    /// Count each two neighbouring words of a query as a phrase too.
    pub shingles: bool,
    /// Match a word inside longer ones: `bahn` finds `Autobahn`.
    #[schemars(extend("x-aliases" = ["ngram"]))]
    pub ngrams: bool,
    /// Add near spellings and completions of every word, not only of those with no hit.
    pub query_expansion: bool,
    /// Search again with telling words from the best passages added.
    pub pseudo_relevance_feedback: bool,
}

/// Terms in a row.
pub type Sequence = Vec<String>;

#[derive(Default)]
pub struct Lexical {
    pub analyzer: Analyzer,
    pub opt_ins: OptIns,
    /// Whether near matches must come only from pages that the caller may see.
    pub is_for_strangers: bool,
    pub synonyms: HashMap<Sequence, Vec<Sequence>>,
    /// The most words on the left of a rule.
    pub longest_synonym: usize,
    /// A word of the rules for each of their terms.
    pub spellings: HashMap<String, String>,
    rules: Vec<String>,
    /// The same in the languages of bundles.
    translated: Mutex<Vec<Arc<Lexical>>>,
}

impl Lexical {
    pub fn new(options: LexicalOptions, root: &Path, is_for_strangers: bool) -> Result<Lexical> {
        let language = options.language.as_deref().unwrap_or("english");
        let analyzer = Analyzer::for_language(language).ok_or_else(|| {
            let near = nearest(language, Analyzer::languages(), 3).join(", ");
            Error::option(format!(
                "`wikilexical.language` {} is unknown. The nearest: {near}.",
                quoted(language)
            ))
        })?;
        let mut lexical =
            Lexical { analyzer, opt_ins: options.opt_ins, is_for_strangers, ..Lexical::default() };

        for (number, rule) in listed_rules(&options.synonyms).iter().enumerate() {
            lexical
                .add_rule(rule)
                .map_err(|problem| Error::option(format!("`wikilexical.synonyms[{number}]` {problem}.")))?;
        }
        if let Some(file) = &options.synonyms_file {
            let failed = |problem| {
                Error::option(format!("`wikilexical.synonymsFile` ({}): {problem}.", file.display()))
            };
            let text = read_text(&root.join(&**file))
                .or_else(|_| read_text(file))
                .map_err(|error| failed(error.to_string()))?;
            for (place, rule) in file_rules(&text).map_err(failed)? {
                lexical.add_rule(&rule).map_err(|problem| failed(format!("{place} {problem}")))?;
            }
        }
        Ok(lexical)
    }

    pub fn with_analyzer(self: &Arc<Self>, analyzer: Analyzer) -> Arc<Lexical> {
        if analyzer == self.analyzer {
            return self.clone();
        }
        let mut translated = self.translated.lock();
        if let Some(known) = translated.iter().find(|known| known.analyzer == analyzer) {
            return known.clone();
        }
        let mut other = Lexical {
            analyzer,
            opt_ins: self.opt_ins,
            is_for_strangers: self.is_for_strangers,
            ..Lexical::default()
        };
        // A rule is one in any language, since only the stems differ.
        self.rules.iter().for_each(|rule| drop(other.add_rule(rule)));
        translated.push_mut(Arc::new(other)).clone()
    }

    fn add_rule(&mut self, rule: &str) -> std::result::Result<(), String> {
        let side = |text: &str| -> Vec<Sequence> {
            text.split([',', ';', '\t'])
                .map(|words| self.analyzer.sequence(words))
                .filter(|terms| !terms.is_empty())
                .collect()
        };
        let (from, to) = rule
            .split_once("=>")
            .map_or_else(|| (side(rule), side(rule)), |(from, to)| (side(from), side(to)));
        if from.is_empty() || to.is_empty() || (from.len() == 1 && !rule.contains("=>")) {
            return Err("is not a rule: write `a, b` or `a => b`".to_owned());
        }
        if from.len().max(to.len()) > MAX_GROUP {
            return Err(format!("has more than {MAX_GROUP} synonyms"));
        }
        self.rules.push(rule.to_owned());
        split(rule, |kind, span| {
            self.spellings.insert(self.analyzer.term(kind, &rule[span.clone()]), rule[span].to_lowercase());
        });
        for terms in from {
            self.longest_synonym = self.longest_synonym.max(terms.len());
            let others: Vec<_> = to.iter().filter(|other| **other != terms).cloned().collect();
            self.synonyms.entry(terms).or_default().extend(others);
        }
        Ok(())
    }
}

/// Each item of a list as a rule's text. A list of bare words, such as `[a | b]`, is one group.
fn listed_rules(items: &[Vec<String>]) -> Vec<String> {
    let rules: Vec<_> = items.iter().map(|terms| terms.join(",")).collect();
    let is_one_group = rules.len() > 1 && rules.iter().all(|rule| !rule.contains([',', '=']));
    if is_one_group { vec![rules.join(",")] } else { rules }
}

/// The rules of a synonyms file, each after its place for a message.
fn file_rules(text: &str) -> std::result::Result<Vec<(String, String)>, String> {
    let text = text.replace("\r\n", "\n");
    let lines = (1..).zip(text.split(['\n', '\r']).map(str::trim));
    let lines: Vec<_> = lines
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#') && !line.starts_with("//"))
        .collect();
    let whole = lines.iter().map(|(_, line)| *line).collect::<Vec<_>>().join("\n");
    if whole.starts_with('{') {
        return Err("it must be a list of rules, or have one rule a line".to_owned());
    }
    if whole.starts_with('[') {
        let is_bracketed_rule = |line: &str| {
            let inner = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
            inner.is_some_and(|inner| !inner.contains(['[', ']']))
        };
        match slon::parse(&whole) {
            Ok(Value::Array(items)) => return structured_rules(&items),
            // Read by lines, a broken list would join the groups that share a line.
            Err(error) if !lines.iter().all(|(_, line)| is_bracketed_rule(line)) => {
                return Err(format!("its list is not JSON or SLON: {error}"));
            }
            _ => {}
        }
    }
    if let Some((number, _)) = lines.iter().find(|(_, line)| line.contains("],")) {
        return Err(format!("line {number} is part of a list, which must then be the whole file"));
    }
    let rules = lines.into_iter().filter(|(_, line)| line.contains(char::is_alphanumeric));
    Ok(rules.map(|(number, line)| (format!("line {number}"), line.to_owned())).collect())
}

fn structured_rules(items: &[Value]) -> std::result::Result<Vec<(String, String)>, String> {
    let mut listed = Vec::new();
    for (number, item) in (1..).zip(items) {
        let terms = item.as_array().map_or(std::slice::from_ref(item), Vec::as_slice);
        if terms.iter().any(|term| term.is_array() || term.is_object() || term.is_null()) {
            return Err(format!("item {number} must be a text, or a list of terms"));
        }
        listed.push(terms.iter().map(json::plain).collect());
    }
    Ok((1..).zip(listed_rules(&listed)).map(|(number, rule)| (format!("item {number}"), rule)).collect())
}

fn read_text(path: &Path) -> std::io::Result<String> {
    common::decode::strict(&read_file(path, MAX_SYNONYMS_BYTES)?)
        .ok_or_else(|| std::io::Error::other("it is not UTF-8 text"))
}
