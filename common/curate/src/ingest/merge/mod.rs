//! Merging a new conversion of a file into the page that a person has edited.
//!
//! A merge only asks whether a line or a key is as it was, so the page keeps hashes of its base and no second text.
//! Links are compared by the file that they lead to, so the repairs of a move are no edits.

pub mod base;
mod hunks;
mod keys;
mod lines;
mod notes;
pub mod remake;
#[cfg(test)]
mod tests;
mod words;

use std::collections::BTreeMap;

use common::text::{clip, one_line, quoted};
use serde_json::Value;
use wiki::authoring::{Known, Sources};
use wiki::page::{FrontMatter, Page};
use wiki::provenance::CONFLICT;

use self::base::{Base, LineHash, StoredBase, hash};
use self::keys::{Key, Keys, name_hash};
use self::lines::{Line, TEXT_LEVEL};
use super::stamp::is_bookkeeping;
use crate::description;
use crate::pages::sha1;

const DESCRIPTION: &str = "description";
const CONFLICTS_QUOTED: usize = 3;
const QUOTE_BYTES: usize = 200;
/// Of what both sides say before their first difference.
const LEAD_IN_BYTES: usize = 60;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OnConflict {
    /// The page's text stays, until someone settles it.
    Report,
    KeepPage,
    TakeSource,
    /// Only the converter has changed. Its text wins over what the person has left alone, and the rest is reported.
    Remake,
}

/// What the two sides say in one place. An empty text is one that was removed.
#[derive(Debug, PartialEq)]
pub struct Conflict {
    key: Option<String>,
    page: String,
    source: String,
}

/// Tells the file that a link in a page leads to.
pub struct LinkTargets(Sources);

impl LinkTargets {
    /// From each file's id and its page.
    pub fn new<'a>(files: impl Iterator<Item = (&'a str, &'a str)>) -> LinkTargets {
        // A hash disturbs no syntax around it, and one of the comparable id survives a change of letter case.
        let target = |file| {
            Known::new(format!("f{}", &sha1(wiki::path::comparable(file))[..16]), &FrontMatter::default())
        };
        LinkTargets(Sources::new(
            files.map(|(file, page)| (page.to_owned(), target(file))).collect::<BTreeMap<_, _>>(),
        ))
    }
}

/// A page, ready to be compared.
#[derive(Clone)]
pub struct Version<'p> {
    keys: Keys,
    lines: Vec<Line<'p>>,
    body: &'p str,
}

pub struct Merged {
    pub body: String,
    /// What to set in the page's front matter. Null removes a key.
    pub keys: Vec<(String, Value)>,
    pub base: StoredBase,
    pub conflicts: Vec<Conflict>,
}

impl<'p> Version<'p> {
    /// `path` is where its links start from.
    pub fn of(page: &'p Page, path: &str, targets: &LinkTargets) -> Version<'p> {
        let compared = targets.0.with_targets(page, path);
        let is_same = compared.get(..page.body_start) == Some(&page.text[..page.body_start]);
        let compared_keys = if is_same { None } else { FrontMatter::read(&compared).ok() };
        let mut keys = Keys::new();
        for (name, value) in
            page.front_matter.0.iter().filter(|(name, value)| !is_bookkeeping(name) && !value.is_null())
        {
            let compared = compared_keys.as_ref().and_then(|(keys, _)| keys.0.get(name));
            keys.insert(name_hash(name), Key::new(name, value, compared.unwrap_or(value)));
        }

        let body = &page.text[page.body_start..];
        let mut lines = Vec::new();
        let (mut blanks_start, mut start) = (0, 0);
        let levels: BTreeMap<_, _> =
            page.headings.iter().map(|heading| (heading.line_start, heading.level)).collect();
        for (text, (compared, number)) in
            body.split('\n').zip(compared.split('\n').zip(1..).skip(page.body_line() - 1))
        {
            let end = start + text.len() + 1;
            if !text.trim().is_empty() {
                let (text, ending) = text.split_at(text.trim_end().len());
                let level = levels.get(&number).copied().unwrap_or(TEXT_LEVEL);
                let hash = LineHash { text: hash(compared.trim_end()), follows_blank: blanks_start < start };
                lines.push(Line { blanks: &body[blanks_start..start], text, ending, hash, level });
                blanks_start = end;
            }
            start = end;
        }
        Version { keys, lines, body }
    }

    pub fn base(&self) -> Base {
        Base {
            keys: self.keys.iter().map(|(name, key)| (*name, key.hashes.clone())).collect(),
            lines: self.lines.iter().map(Line::stored).collect(),
        }
    }

    /// The base that `origin` stands in for, though another converter may have made the page from it.
    pub fn rebuilt_base(&self, origin: &Version<'_>) -> Base {
        self.with_quoted_description(origin.base(), origin)
    }

    /// The base by which each difference from `source` is a conflict.
    pub fn unknown_base(&self, source: &Version<'_>) -> Base {
        let base = Base {
            keys: keys::unknown_base(&self.keys, &source.keys),
            lines: lines::unknown_base(&self.lines, &source.lines),
        };
        self.with_quoted_description(base, source)
    }

    /// A description that only quotes the text is an ingestion's, and no edit, if `other` has none of its own.
    fn with_quoted_description(&self, mut base: Base, other: &Version<'_>) -> Base {
        let name = name_hash(DESCRIPTION);
        let is_quote = |key: &Key| {
            let words = key.value.as_str().unwrap_or_default().trim_end_matches('…');
            [self.body, other.body].iter().any(|body| one_line(body).contains(words))
        };
        let is_derived = other
            .keys
            .get(&name)
            .is_none_or(|key| key.value.as_str() == description::of(other.body).as_deref());
        if let Some(key) = self.keys.get(&name).filter(|key| is_derived && is_quote(key)) {
            base.keys.insert(name, key.hashes.clone());
        }
        base
    }
}

/// `defaults` are the keys that the ingestion filled in for the source.
pub fn merge(
    base: &Base,
    page: &Version<'_>,
    source: &Version<'_>,
    defaults: &[&str],
    on_conflict: OnConflict,
) -> Merged {
    let merged_lines = lines::merge(&base.lines, &page.lines, &source.lines, on_conflict);
    let mut body: String =
        merged_lines.lines.iter().flat_map(|line| [line.blanks, line.text, line.ending, "\n"]).collect();
    let ending = &page.body[page.body.trim_end().len()..];
    match ending.split_once('\n') {
        Some((_, blank_lines)) if !page.lines.is_empty() => body += blank_lines,
        None if !page.lines.is_empty() => body.truncate(body.len().saturating_sub(1)),
        _ => {}
    }

    let mut source = source.clone();
    if defaults.contains(&DESCRIPTION) {
        // The description must not bring back words that the person has changed or hidden.
        source.keys.remove(&name_hash(DESCRIPTION));
        let description = description::of(&body).map(Value::from);
        source
            .keys
            .extend(description.map(|text| (name_hash(DESCRIPTION), Key::new(DESCRIPTION, &text, &text))));
    }
    let merged_keys = keys::merge(&base.keys, &page.keys, &source.keys, defaults, on_conflict);

    let conflicts: Vec<_> = merged_lines.conflicts.into_iter().chain(merged_keys.conflicts).collect();
    let disputed = Base { keys: merged_keys.disputed_base, lines: merged_lines.disputed_base };
    let base =
        StoredBase { settled: source.base(), disputed: Some(disputed).filter(|_| !conflicts.is_empty()) };
    Merged { body, keys: merged_keys.changes, base, conflicts }
}

/// The text of `source_conflict`.
pub fn notice(conflicts: &[Conflict], file: &str) -> String {
    let mut sentences =
        vec![format!("This page was edited, and disagrees with its source {}.", quoted(file))];
    sentences.extend(conflicts.iter().take(CONFLICTS_QUOTED).map(Conflict::sentence));
    if conflicts.len() > CONFLICTS_QUOTED {
        sentences.push(format!(
            "They differ in {} more place(s): see the source.",
            conflicts.len() - CONFLICTS_QUOTED
        ));
    }
    sentences.push(format!("To keep the page's text, remove the key `{CONFLICT}`; to take the source's, ingest with `ingesttakesource`."));
    sentences.join(" ")
}

impl Conflict {
    fn sentence(&self) -> String {
        let (page, source) = (one_line(&self.page), one_line(&self.source));
        let shared = page.bytes().zip(source.bytes()).take_while(|(a, b)| a == b).count();
        let start = page.floor_char_boundary(shared.saturating_sub(LEAD_IN_BYTES));
        let quote = |text: &str| {
            // Brackets in front matter would be links, for lint to check and for moves to repair.
            let words =
                clip(&text[start..], QUOTE_BYTES).replace("[[", "[").replace("]]", "]").replace("](", "] (");
            match (text.is_empty(), start) {
                (true, _) => "nothing".to_owned(),
                (false, 0) => format!("“{words}”"),
                (false, _) => format!("“…{words}”"),
            }
        };
        let place = self.key.as_ref().map_or("the page".to_owned(), |key| format!("the key {}", quoted(key)));
        format!("Where {place} has {}, the source now has {}.", quote(&page), quote(&source))
    }
}
