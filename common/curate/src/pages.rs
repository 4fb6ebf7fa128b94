//! What the pages that ingestion and absorption write have in common.

use common::Result;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::Value;
use sha1::{Digest, Sha1};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use wiki::authoring::{self, escaped, seal};
use wiki::page::Page;

const MAX_SLUG_BYTES: usize = 200;
const UNFIT_FOR_LINKS: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'\'')
    .add(b'<')
    .add(b'>')
    .add(b'(')
    .add(b')')
    .add(b'[')
    .add(b']')
    .add(b'#')
    .add(b'?')
    .add(b'%')
    .add(b'|')
    .add(b'`')
    .add(b'{')
    .add(b'}')
    .add(b'\\')
    .add(b'&');

pub fn sha1(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha1::digest(bytes))
}

/// In lower case, with `-` for each run of punctuation but `_`.
pub fn slug(name: &str) -> String {
    let lower: String = name.to_lowercase().nfc().collect();
    let is_kept = |c: char| c.is_alphanumeric() || c == '_' || is_combining_mark(c);
    let slug = lower.split(|c| !is_kept(c)).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    match slug.len() {
        0 => sha1(name)[..8].to_owned(),
        1..=MAX_SLUG_BYTES => slug,
        _ => format!("{}-{}", common::text::prefix_bytes(&slug, MAX_SLUG_BYTES), &sha1(name)[..8]),
    }
}

pub fn in_link(path: &str) -> String {
    utf8_percent_encode(path, UNFIT_FOR_LINKS).to_string()
}

/// Where a link leads whose target has no page and no public address.
pub fn in_source(path: &str) -> String {
    format!("source:{}", in_link(path))
}

/// The page's front matter, if it has any, over another body.
pub fn with_body(page: &Page, body: &str) -> String {
    let front = Some(&page.text[..page.body_start]).filter(|front| !front.is_empty());
    // New front matter must not bury a mark that keeps the page from strangers.
    let new = if wiki::publish::is_withheld(page) { "---\nprivate: true\n---" } else { "---\n---" };
    format!("{}\n\n{}\n", front.unwrap_or(new).trim_end(), body.trim_matches('\n'))
}

/// `body` under a heading with the title, unless it has a first-level heading.
pub fn titled(body: &str, title: &str) -> String {
    let page = Page::parse("", format!("---\n---\n{body}").as_bytes());
    match page.headings.iter().any(|heading| heading.level == 1) {
        true => body.to_owned(),
        false => format!("# {}\n\n{}", escaped(title), body.trim_start_matches('\n')),
    }
}

/// `text` with `defaults` where it lacks them, then `keys`, then its seal.
pub fn stamped(text: &str, defaults: Vec<(&str, String)>, keys: Vec<(&str, Value)>) -> Result<String> {
    let fields = wiki::page::FrontMatter::read(text).map(|(fields, _)| fields).unwrap_or_default();
    let defaults = defaults.into_iter().filter(|(key, _)| fields.text(key).is_none());
    let mut all: Vec<_> = defaults.map(|(key, value)| (key, value.into())).collect();
    // The author's own values of our keys are kept.
    let replaced = keys.iter().filter(|(_, value)| !value.is_null()).map(|(key, _)| *key).chain([seal::KEY]);
    let is_ours =
        fields.text(seal::KEY).is_some_and(|own| own.len() == seal::BLANK.len() && own.starts_with('x'));
    let kept: Vec<_> = replaced
        .filter(|_| !is_ours)
        .filter_map(|key| Some((format!("original_{key}"), fields.get(key)?)))
        .collect();
    all.extend(kept.iter().map(|(key, value)| (key.as_str(), (*value).clone())));
    all.extend(keys.into_iter().chain([(seal::KEY, seal::BLANK.into())]));
    authoring::with_keys(text, &all).map(seal::sealed)
}

/// The share of the longer words and numbers of `text` that `other` has too.
pub fn share_in(text: &str, other: &str) -> f64 {
    let (text, other) = (text.to_lowercase(), other.to_lowercase());
    let words = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| word.len() >= 5 || word.contains(char::is_numeric));
    let stems: std::collections::BTreeSet<_> =
        words.map(|word| common::text::prefix_bytes(word, 6)).collect();
    stems.iter().filter(|stem| other.contains(**stem)).count() as f64 / stems.len().max(1) as f64
}

pub fn now() -> String {
    wiki::dates::stamp(jiff::Timestamp::now())
}

/// As the original estimates them.
pub fn tokens(text: &str) -> usize {
    text.chars().count().div_ceil(4)
}
