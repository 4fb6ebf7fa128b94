//! What to take from which wikis, in this program's keys or in the original's.

use common::coerce::{self, Input};
use common::confined::read_file;
use common::text::quoted;
use common::{Error, Result, schema, slon};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Allowed;

const MAX_BYTES: u64 = 1 << 20;
const MAX_SOURCES: usize = 100;

#[derive(Deserialize, JsonSchema)]
pub struct Spec {
    pub sources: Vec<SourceSpec>,
    /// For the model that merges pages.
    pub instructions: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("x-shorthand" = "root"))]
pub struct SourceSpec {
    pub root: String,
    pub name: Option<String>,
    /// The original's `name`.
    pub id: Option<String>,
    pub into: Option<String>,
    #[serde(default)]
    pub paths: Vec<String>,
    #[serde(default)]
    pub exclude: Vec<String>,
    #[serde(default)]
    pub tags: Vec<String>,
    pub query: Option<String>,
    /// A subject, on which the model judges each page that has one of its words.
    pub topic: Option<String>,
    pub all: Option<bool>,
    #[serde(rename = "match")]
    pub matching: Option<Matching>,
}

/// How many of a source's selectors must choose a page.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Matching {
    Any,
    All,
}

impl Spec {
    /// `typed` is the specification itself, or its file. A file's relative roots start beside it.
    pub fn read(typed: &str, allowed: &Allowed) -> Result<Spec> {
        let bad =
            |why: &dyn std::fmt::Display| Error::argument(format!("The specification cannot be read: {why}"));
        let is_inline = |text: &str| text.trim_start().starts_with(['(', '[', '{']);
        let file = (!is_inline(typed)).then(|| allowed.path(typed)).transpose()?;
        let text = match &file {
            Some(file) => {
                common::decode::normalized(&read_file(file, MAX_BYTES).map_err(|error| bad(&error))?).text
            }
            None => typed.to_owned(),
        };
        let value: Value = match is_inline(&text) {
            true => slon::parse(text.trim()).map_err(|error| bad(&error))?,
            false => serde_saphyr::from_str(&text).map_err(|error| bad(&error))?,
        };
        let Value::Object(given) = (if value.is_array() { json!({"sources": value}) } else { value }) else {
            return Err(bad(&"it must be a map with `sources`, or a list of them."));
        };
        let fitted = coerce::object(given, &schema::input::<Spec>(), Input::Arguments)?;
        let mut spec: Spec = serde_json::from_value(fitted.into()).map_err(|error| bad(&error))?;
        if !(1..=MAX_SOURCES).contains(&spec.sources.len()) {
            return Err(bad(&format!("it must have 1 to {MAX_SOURCES} sources.")));
        }
        for source in spec.sources.iter_mut().filter(|source| !source.root.starts_with('~')) {
            if let Some(folder) = file.as_ref().and_then(|file| file.parent()) {
                source.root = folder.join(&source.root).to_string_lossy().into_owned();
            }
        }
        spec.settle_matching().map_err(|why| bad(&why))?;
        Ok(spec)
    }

    /// Whether the original could have read it. That needs an `id` in each source, and has none of our keys.
    pub fn is_the_originals(&self) -> bool {
        let fits = |source: &SourceSpec| {
            source.id.is_some() && source.name.is_none() && source.into.is_none() && source.query.is_none()
        };
        self.instructions.is_none() && self.sources.iter().all(fits)
    }

    /// The original unites selectors and our own format intersects them, so a file that mixes the two must say which.
    fn settle_matching(&mut self) -> Result<(), String> {
        let usual = if self.is_the_originals() {
            Some(Matching::Any)
        } else if self.sources.iter().any(|source| source.all.is_some() || source.topic.is_some()) {
            None
        } else {
            Some(Matching::All)
        };
        for source in &mut self.sources {
            let root = quoted(&source.root);
            let selectors = source.selector_count();
            source.matching = source.matching.or(usual);
            if source.id.is_some() && source.name.is_some() {
                return Err(format!("{root} has both `id` and `name`."));
            } else if selectors == 0 && source.all == Some(false) {
                return Err(format!(
                    "{root} has `all: false`, and so needs `paths`, `tags`, `query` or `topic`."
                ));
            } else if selectors > 1 && source.matching.is_none() {
                return Err(format!(
                    "{root} has several selectors, and the file has keys of the original, which unites them, beside keys \
                     of the format that intersects them. Add `match: any` or `match: all` to the source."
                ));
            }
        }
        Ok(())
    }
}

impl SourceSpec {
    pub fn selector_count(&self) -> usize {
        let given = [
            self.all == Some(true),
            !self.paths.is_empty(),
            !self.tags.is_empty(),
            self.query.is_some(),
            self.topic.is_some(),
        ];
        given.into_iter().filter(|is_given| *is_given).count()
    }
}
