//! Setting front-matter keys, and leaving the bytes of all others alone.
//!
//! The result is parsed again, and refused unless it says just what was asked for.

mod toml;
mod yaml;

use common::editable::{Editable, Splice};
use common::text::{clip, quoted};
use common::{Error, Result};
use serde_json::{Map, Value};

use crate::page::{Fenced, FrontMatter, Placeholders};

const MAX_KEYS: usize = 200;

struct Setting<'a> {
    key: &'a str,
    /// `None` removes the key.
    value: Option<&'a Value>,
    /// The value as its author wrote it in YAML.
    written: Option<&'a str>,
}

/// Sets each key, or removes it if its value is null. A page without front matter gets some.
pub fn set<'a>(file: &mut Editable, values: impl IntoIterator<Item = (&'a str, &'a Value)>) -> Result<()> {
    let setting = |(key, value): (_, &'a Value)| Setting {
        key,
        value: Some(value).filter(|value| !value.is_null()),
        written: None,
    };
    apply(file, values.into_iter().map(setting).collect())
}

/// Sets the keys that the page lacks or has left blank.
pub fn fill<'a>(file: &mut Editable, values: impl IntoIterator<Item = (&'a str, String)>) -> Result<()> {
    let (fields, _) = read(file.text())?;
    let missing = values.into_iter().filter(|(key, _)| fields.text(key).is_none());
    let missing: Vec<(_, Value)> = missing.map(|(key, value)| (key, value.into())).collect();
    set(file, missing.iter().map(|(key, value)| (*key, value)))
}

/// Sets the keys of the front matter that opens `other`.
pub fn merge(file: &mut Editable, other: &str) -> Result<()> {
    let ((own, _), (fields, _)) = (read(file.text())?, read(other)?);
    if fields.placeholders() == Placeholders::MayHideKeys {
        return Err(Error::argument(
            "The front matter in `content` has a placeholder that is no key's value, so it cannot be merged key by key. Send the whole file with `raw`.",
        ));
    }
    let source = Fenced::of(other).filter(|block| !block.is_toml).map_or("", |block| &other[block.source]);
    let entries = yaml::entries(source);
    let changed = fields.0.iter().filter(|(key, value)| own.get(key) != Some(value));
    let settings = changed.map(|(key, value)| {
        let entry = entries.iter().rfind(|entry| entry.key == *key);
        Setting { key, value: Some(value), written: entry.map(|entry| &source[entry.value(source)]) }
    });
    apply(file, settings.collect())
}

pub fn read(text: &str) -> Result<(FrontMatter, usize)> {
    FrontMatter::read(text).map_err(|problem| {
        Error::argument(format!(
            "The front matter is broken: {}. Mend it with `oldText` or a line range.",
            clip(&problem, 200)
        ))
    })
}

fn apply(file: &mut Editable, settings: Vec<Setting<'_>>) -> Result<()> {
    if settings.len() > MAX_KEYS {
        return Err(Error::argument(format!("One edit sets at most {MAX_KEYS} keys.")));
    }
    let (mut fields, end) = read(file.text())?;
    let block = Fenced::of(file.text()).filter(|_| end > 0);
    let is_toml = block.as_ref().is_some_and(|block| block.is_toml);
    let fence = if is_toml { "+++" } else { "---" };
    let before = block.as_ref().map_or("", |block| &file.text()[block.source.clone()]);
    let mut source = before.to_owned();
    for Setting { key, value, written } in settings {
        let exactly = fields.0.keys().find(|own| *own == key);
        let key = exactly
            .or_else(|| fields.0.keys().find(|own| own.eq_ignore_ascii_case(key)))
            .map_or(key, String::as_str);
        if fields.0.get(key) == value {
            continue;
        }
        let mut expected = fields.0.clone();
        match value {
            Some(value) => expected.insert(key.to_owned(), value.clone()),
            None => expected.shift_remove(key),
        };
        let checked = |source: String| {
            let (fields, _) = FrontMatter::read(&format!("{fence}\n{source}{fence}\n")).ok()?;
            are_alike(&fields.0, &expected).then_some((source, fields))
        };
        let changed = match is_toml {
            _ if fields.placeholders() == Placeholders::MayHideKeys
                && yaml::depends_on_placeholder(&source, key) =>
            {
                None
            }
            true => toml::with(&source, key, value).and_then(checked),
            false => (written.and_then(|_| checked(yaml::with(&source, key, value, written)?)))
                .or_else(|| checked(yaml::with(&source, key, value, None)?)),
        };
        let refusal = || {
            format!("{} cannot be set without disturbing other keys. Change it with `oldText`.", quoted(key))
        };
        (source, fields) = changed.ok_or_else(|| Error::argument(refusal()))?;
    }
    match block {
        _ if source == before => Ok(()),
        None if has_other_metadata(file.text()) || crate::publish::has_bare_mark(file.text()) => Err(
            Error::argument("The page opens with JSON or other metadata, which a block of YAML would hide."),
        ),
        Some(block) => file.rewrite(block.source, &source),
        None => file.splice(vec![Splice::new(0..0, format!("---\n{source}---\n"))]),
    }
}

/// Hugo's JSON, Eleventy's `---js`, and the `Title:` lines of MkDocs.
fn has_other_metadata(text: &str) -> bool {
    let first = text.lines().next().unwrap_or_default().trim_end().to_lowercase();
    first == "{"
        || ["{\"", "---js", "---toml", "---yaml", "title:"].iter().any(|start| first.starts_with(start))
}

fn are_alike(read: &Map<String, Value>, wanted: &Map<String, Value>) -> bool {
    fn is_alike(read: &Value, wanted: &Value) -> bool {
        match (read, wanted) {
            (Value::Object(read), Value::Object(wanted)) => are_alike(read, wanted),
            (Value::Array(read), Value::Array(wanted)) => {
                read.len() == wanted.len()
                    && read.iter().zip(wanted).all(|(read, wanted)| is_alike(read, wanted))
            }
            // Numbers in titles and tags are read as text.
            (Value::String(read), Value::Number(wanted)) => *read == wanted.to_string(),
            (Value::Number(read), Value::Number(wanted)) => read.as_f64() == wanted.as_f64(),
            _ => read == wanted,
        }
    }
    read.len() == wanted.len()
        && wanted.iter().all(|(key, wanted)| read.get(key).is_some_and(|read| is_alike(read, wanted)))
}
