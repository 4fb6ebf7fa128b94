//! One TOML file, with its variables filled in. A message names the file, the line and the key, and never a value.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use common::{Error, Result};
use regex::{Captures, Regex};
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::variables::Variables;
use crate::custom::files;

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    let whole = r#"(\w+)\s*(?:\|\s*default\s*:\s*(?:'([^']*)'|"([^"]*)")\s*)?\}\}"#;
    Regex::new(&format!(r"\{{\{{\s*env\.(?:{whole})?")).expect("a valid pattern")
});

/// Past this, a float no longer holds every whole number.
const MAX_EXACT_FLOAT: f64 = (1_u64 << 53) as f64;

pub struct Document {
    path: PathBuf,
    text: String,
    /// Where each key is written, and each value. A key is dotted, as in `vector_stores.0.name`.
    places: Vec<(String, Range<usize>)>,
}

impl Document {
    pub fn read<T: DeserializeOwned>(path: &Path, variables: &Variables) -> Result<(Document, T)> {
        common::protected::in_use::register(path);
        let text = with_whole_floats_as_integers(files::text(path)?);
        let mut document = Document { path: path.to_owned(), text: text.clone(), places: Vec::new() };
        let mut table = DeTable::parse(&text).map_err(|error| {
            document.at(
                error.span().map(|span| span.start),
                "",
                &format!("It is not valid TOML: {}.", error.message()),
            )
        })?;
        document.fill_table(table.get_mut(), "", variables)?;
        let read = T::deserialize(Deserializer::from(table)).map_err(|error| {
            let place = document.places.iter().rfind(|(_, span)| Some(span) == error.span().as_ref());
            let (key, start) = place.map_or(("", None), |(key, span)| (key, Some(span.start)));
            document.at(start, key, &without_value(error.message()))
        })?;
        Ok((document, read))
    }

    fn fill_table(&mut self, table: &mut DeTable, within: &str, variables: &Variables) -> Result<()> {
        for (key, value) in table.iter_mut() {
            let name = format!("{within}{}", key.get_ref());
            self.places.push((name.clone(), key.span()));
            self.fill(value, &name, variables)?;
        }
        Ok(())
    }

    fn fill(&mut self, value: &mut Spanned<DeValue>, key: &str, variables: &Variables) -> Result<()> {
        self.places.push((key.to_owned(), value.span()));
        match value.get_mut() {
            DeValue::String(text) => {
                *text = filled(text, variables).map_err(|why| self.fault(key, why))?.into()
            }
            DeValue::Table(table) => self.fill_table(table, &format!("{key}."), variables)?,
            DeValue::Array(items) => {
                for (at, item) in items.iter_mut().enumerate() {
                    self.fill(item, &format!("{key}.{at}"), variables)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// For a key that is missing, the line is that of its table.
    pub fn fault(&self, key: &str, why: impl std::fmt::Display) -> Error {
        let mut outward = std::iter::successors(Some(key), |key| Some(key.rsplit_once('.')?.0));
        let place = outward.find_map(|key| self.places.iter().find(|(own, _)| own == key));
        self.at(place.map(|(_, span)| span.start), key, &why.to_string())
    }

    pub fn notice(&self, key: &str, why: &str) {
        tracing::warn!("{}", self.fault(key, why).message);
    }

    fn at(&self, byte: Option<usize>, key: &str, why: &str) -> Error {
        let line = self.text.bytes().take(byte.unwrap_or(0)).filter(|byte| *byte == b'\n').count() + 1;
        let key = if key.is_empty() { String::new() } else { format!(" `{key}`:") };
        Error::option(format!("{}:{line}:{key} {why}", self.path.display()))
    }
}

/// Helm writes every number as a float, as in `turn_depth = 6.0`. Each line keeps its number.
fn with_whole_floats_as_integers(text: String) -> String {
    let Ok(table) = DeTable::parse(&text) else { return text.clone() };
    let mut open: Vec<_> = table.get_ref().values().collect();
    let mut wholes = Vec::new();
    while let Some(value) = open.pop() {
        match value.get_ref() {
            DeValue::Table(table) => open.extend(table.values()),
            DeValue::Array(items) => open.extend(items.iter()),
            DeValue::Float(float) => {
                let number = float.as_str().parse::<f64>().unwrap_or(f64::NAN);
                if number.fract() == 0.0 && number.abs() <= MAX_EXACT_FLOAT {
                    wholes.push((value.span(), number as i64));
                }
            }
            _ => {}
        }
    }
    wholes.sort_by_key(|(span, _)| span.start);
    let mut rewritten = String::with_capacity(text.len());
    let mut copied = 0;
    for (span, number) in wholes {
        rewritten += &text[copied..span.start];
        rewritten += &number.to_string();
        copied = span.end;
    }
    rewritten + &text[copied..]
}

fn filled(text: &str, variables: &Variables) -> Result<String, String> {
    let mut fault = None;
    let value = |found: &Captures| {
        let (name, fallback) = (found.get(1).map(|name| name.as_str()), found.get(2).or(found.get(3)));
        let value =
            name.and_then(|name| variables.get(name)).or(fallback.map(|text| text.as_str().to_owned()));
        if value.is_none() {
            fault.get_or_insert(match name {
                Some(name) => format!(
                    "The variable {name} is not set. Set it, put it in .env, or add `| default: '...'`."
                ),
                None => "Write a variable as {{ env.NAME }} or {{ env.NAME | default: '...' }}.".to_owned(),
            });
        }
        value.unwrap_or_default()
    };
    let text = VARIABLE.replace_all(text, value).into_owned();
    fault.map_or(Ok(text), Err)
}

/// Serde quotes a value that does not fit, which may be a secret in the wrong place.
fn without_value(message: &str) -> String {
    match (message.rsplit_once(", expected "), message.strip_prefix("missing field ")) {
        (_, Some(key)) => format!("{key} is required."),
        (Some((_, known)), _) if message.starts_with("unknown field") => {
            format!("There is no such key. Expected {known}.")
        }
        (Some((_, "u64" | "u32" | "usize")), _) => "Expected a whole number, not below 0.".to_owned(),
        (Some((_, "a nonzero u64" | "a nonzero u32")), _) => "Expected a whole number above 0.".to_owned(),
        (Some((_, "a sequence")), _) => "Expected a list, as in [\"a\", \"b\"].".to_owned(),
        (Some((_, "f64")), _) => "Expected a number.".to_owned(),
        (Some((_, kind)), _) if kind.starts_with("struct ") => "Expected a table.".to_owned(),
        (Some((_, kind)), _) => format!("Expected {kind}."),
        (None, _) => format!("{message}."),
    }
}
