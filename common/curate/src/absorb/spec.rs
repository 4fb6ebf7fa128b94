//! What to take from which wikis.

use common::coerce::{self, Input};
use common::confined::read_file;
use common::{Error, Result, schema, slon};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use wiki::page::Page;
use wiki::path::{self, comparable};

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
    #[schemars(extend("x-aliases" = ["id"]))]
    pub name: Option<String>,
    pub into: Option<String>,
    #[serde(default)]
    pub paths: Vec<String>,
    #[serde(default)]
    pub exclude: Vec<String>,
    #[serde(default)]
    pub tags: Vec<String>,
    pub query: Option<String>,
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
                common::editable::decode(&read_file(file, MAX_BYTES).map_err(|error| bad(&error))?).0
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
        Ok(spec)
    }
}

impl SourceSpec {
    pub fn covers(scope: &str, page: &str) -> bool {
        let (scope, page) = (comparable(scope.replace('\\', "/").trim_matches('/')), comparable(page));
        path::is_within(&page, &scope) || path::without_extension(&page) == scope
    }

    pub fn admits_path(&self, page: &str) -> bool {
        let any = |scopes: &[String]| scopes.iter().any(|scope| SourceSpec::covers(scope, page));
        (self.paths.is_empty() || any(&self.paths)) && !any(&self.exclude)
    }

    pub fn admits_tags(&self, page: &Page) -> bool {
        let has = |wanted: &String| {
            page.tags.iter().any(|tag| comparable(tag) == comparable(wanted.trim_start_matches('#')))
        };
        self.tags.is_empty() || self.tags.iter().any(has)
    }
}
