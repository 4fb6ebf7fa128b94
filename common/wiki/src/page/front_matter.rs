//! YAML between `---` lines, or TOML between `+++` lines.

mod placeholders;

pub(crate) use placeholders::Mask;
pub use placeholders::{Placeholders, holds_placeholder};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

const MAX_BYTES: usize = 256 << 10;

/// Keys are looked up in any letter case.
#[derive(Debug, Default, Clone)]
pub struct FrontMatter(pub Map<String, Value>, Placeholders);

pub(super) struct Block {
    /// Past the closing fence, or 0 if the page has no front matter.
    pub end: usize,
    pub fields: Result<FrontMatter, String>,
}

pub(super) fn read(text: &str) -> Block {
    let none = Block { end: 0, fields: Ok(FrontMatter::default()) };
    let Some(Fenced { is_toml, source: span, end }) = Fenced::of(text) else { return none };
    let (start, source) = (span.start, &text[span]);
    let parsed = match is_toml {
        _ if source.len() > MAX_BYTES => Err(format!("it is longer than {MAX_BYTES} bytes")),
        true if holds_placeholder(source) => toml(source).map(|value| (value, Placeholders::InValues)),
        true => toml(source).map(|value| (value, Placeholders::None)),
        // The blank lines make a message count lines as the file does.
        _ => placeholders::parse(source)
            .or_else(|_| placeholders::parse(&("\n".repeat(text[..start].lines().count()) + source))),
    };
    match parsed {
        Ok((Value::Object(fields), placeholders)) => {
            Block { end, fields: Ok(FrontMatter(fields, placeholders)) }
        }
        Ok((Value::Null, placeholders)) if !source.trim_start().starts_with("# ") => {
            Block { end, fields: Ok(FrontMatter(Map::new(), placeholders)) }
        }
        // Prose between two horizontal rules.
        Ok(_) => none,
        Err(problem) => Block { end, fields: Err(problem) },
    }
}

/// Where a block that looks like front matter is.
pub struct Fenced {
    pub is_toml: bool,
    /// The lines between the fences.
    pub source: std::ops::Range<usize>,
    /// Past the closing line.
    pub end: usize,
}

impl Fenced {
    pub fn of(text: &str) -> Option<Fenced> {
        let mut end = 0;
        let mut lines = text.split_inclusive('\n').map(|line| {
            end += line.len();
            (line.trim_end(), end - line.len(), end)
        });
        let (fence, _, start) =
            lines.find(|(line, ..)| !line.is_empty()).filter(|(line, ..)| matches!(*line, "---" | "+++"))?;
        let (_, close, end) =
            lines.find(|(line, ..)| *line == fence || (fence == "---" && *line == "..."))?;
        Some(Fenced { is_toml: fence == "+++", source: start..close, end })
    }
}

/// YAML as it stands, in which a bare placeholder is an error.
pub(crate) fn yaml(source: &str) -> Result<Value, String> {
    #[derive(Deserialize)]
    struct Title {
        title: String,
    }
    #[derive(Deserialize)]
    struct Tags {
        tags: Vec<String>,
    }
    let mut value: Value = yaml_as(source)?;
    // `1.10` and `007` are names here, so they are read again as they were written.
    if value["title"].is_number()
        && let Ok(Title { title }) = yaml_as(source)
    {
        value["title"] = title.into();
    }
    if value["tags"].as_array().is_some_and(|tags| tags.iter().any(Value::is_number))
        && let Ok(Tags { tags }) = yaml_as(source)
    {
        value["tags"] = tags.into();
    }
    Ok(value)
}

fn yaml_as<T: DeserializeOwned>(source: &str) -> Result<T, String> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        budget: serde_saphyr::budget! { max_aliases: 100, max_nodes: 50_000, max_total_scalar_bytes: 4 * MAX_BYTES },
    };
    serde_saphyr::from_str_with_options(source, options)
        .map_err(|error| error.render_with_formatter(&serde_saphyr::UserMessageFormatter))
}

fn toml(source: &str) -> Result<Value, String> {
    fn to_json(value: toml::Value) -> Value {
        match value {
            toml::Value::String(text) => text.into(),
            toml::Value::Integer(number) => number.into(),
            toml::Value::Float(number) => number.into(),
            toml::Value::Boolean(flag) => flag.into(),
            toml::Value::Datetime(time) => time.to_string().into(),
            toml::Value::Array(items) => items.into_iter().map(to_json).collect(),
            toml::Value::Table(table) => {
                table.into_iter().map(|(key, value)| (key, to_json(value))).collect()
            }
        }
    }
    let table: toml::Table = source.parse().map_err(|error: toml::de::Error| error.message().to_owned())?;
    Ok(to_json(table.into()))
}

impl FrontMatter {
    /// The keys of the block that opens `text`, and where it ends, which is 0 if there is none.
    pub fn read(text: &str) -> Result<(FrontMatter, usize), String> {
        let Block { end, fields } = read(text);
        fields.map(|fields| (fields, end))
    }

    /// Whether it is a template's. Quoted placeholders, and those in comments, count too.
    pub fn placeholders(&self) -> Placeholders {
        self.1
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key).or_else(|| {
            self.0.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
        })
    }

    /// A scalar as text, unless it is blank.
    pub fn text(&self, key: &str) -> Option<String> {
        scalar(self.get(key)?)
    }

    /// When the page was last changed, as written.
    pub fn updated(&self) -> Option<String> {
        ["updated", "timestamp", "lastmod"].into_iter().find_map(|key| self.text(key))
    }

    /// The address that a site generator is told to give the page.
    pub fn slug(&self) -> Option<String> {
        let slug = ["slug", "permalink"].into_iter().find_map(|key| self.text(key));
        let slug = slug.or_else(|| self.text("url").filter(|url| url.starts_with('/')))?;
        Some(common::text::prefix_bytes(&slug, common::confined::MAX_PATH_BYTES).to_owned())
    }

    pub fn aliases(&self) -> Vec<String> {
        self.list(&["aliases", "alias"], |c| c == ',')
    }

    pub fn tags(&self) -> Vec<String> {
        // Spaces separate tags only where commas do not.
        let commas = self.text("tags").is_some_and(|tags| tags.contains(','));
        let tags = self.list(&["tags", "tag"], |c| if commas { c == ',' } else { c == ',' || c == ' ' });
        tags.iter().map(|tag| tag.trim_start_matches('#').to_owned()).collect()
    }

    /// The scalars under all keys but `except`, at any depth.
    pub fn values_except(&self, except: &[&str]) -> Vec<String> {
        let kept =
            self.0.iter().filter(|(key, _)| !except.iter().any(|skipped| skipped.eq_ignore_ascii_case(key)));
        let mut pending: Vec<_> = kept.map(|(_, value)| value).collect();
        let mut found = Vec::new();
        while let Some(value) = pending.pop() {
            match value {
                Value::Array(items) => pending.extend(items),
                Value::Object(members) => pending.extend(members.values()),
                value => found.extend(scalar(value)),
            }
        }
        found
    }

    /// An item that holds a placeholder is left out, since it names nothing yet.
    fn list(&self, keys: &[&str], separates: impl Fn(char) -> bool) -> Vec<String> {
        match keys.iter().find_map(|key| self.get(key)) {
            Some(Value::Array(items)) => {
                let names = items.iter().filter_map(|item| scalar(item.get("label").unwrap_or(item)));
                names.filter(|name| !holds_placeholder(name)).collect()
            }
            Some(value) => {
                let text = scalar(value).unwrap_or_default();
                placeholders::emptied(&text)
                    .split(separates)
                    .map(str::trim)
                    .filter(|item| !item.is_empty() && !holds_placeholder(item))
                    .map(str::to_owned)
                    .collect()
            }
            None => Vec::new(),
        }
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
