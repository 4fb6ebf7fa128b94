//! A model as `OAF_MODEL` names it.

use std::time::Duration;

use aws::{Account, AccountOptions};
use common::coerce::{self, Input};
use common::options::Secret;
use common::{Error, Result, schema, slon};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use crate::provider::{self, Facts, Provider};

const EXAMPLE: &str = "(type: openai, model: gpt-5-mini, key: '...')";
const DEFAULT_TIMEOUT_MS: u64 = 300_000;
const DEFAULT_RETRIES: u32 = 4;
/// They work around the original's own clients.
const WITHOUT_EFFECT: [&str; 2] = ["options.strictToolMsg", "noResponseFormat"];

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Written {
    r#type: Provider,
    key: Option<Secret>,
    url: Option<String>,
    #[schemars(extend("x-keep-empty" = true))]
    api_version: Option<String>,
    #[schemars(range(min = 1, max = 86_400_000))]
    timeout: Option<u64>,
    #[schemars(range(max = 20))]
    retries: Option<u32>,
    stream: Option<bool>,
    cache: Option<bool>,
    #[serde(default)]
    no_system: bool,
    #[serde(default)]
    headers: Map<String, Value>,
    #[serde(flatten)]
    tuning: Tuning,
    /// Where the original has Bedrock's.
    #[serde(default)]
    options: Inner,
}

#[derive(Default, Deserialize, JsonSchema)]
struct Tuning {
    model: Option<String>,
    temperature: Option<f64>,
    #[serde(default)]
    params: Map<String, Value>,
}

#[derive(Default, Deserialize, JsonSchema)]
struct Inner {
    #[serde(flatten)]
    tuning: Tuning,
    #[serde(flatten)]
    account: AccountOptions,
}

pub struct Definition {
    pub(crate) facts: &'static Facts,
    pub(crate) model: String,
    pub(crate) key: Option<String>,
    /// With the version's segment. `None` for Bedrock's own.
    pub(crate) base: Option<Url>,
    pub(crate) headers: HeaderMap,
    /// The longest silence.
    pub(crate) timeout: Duration,
    pub(crate) retries: u32,
    pub(crate) streams: bool,
    pub(crate) caches: Option<bool>,
    pub(crate) has_system: bool,
    pub(crate) temperature: Option<f64>,
    pub(crate) params: Map<String, Value>,
    pub(crate) account: Account,
    pub secrets: Vec<String>,
    pub notices: Vec<String>,
}

impl Definition {
    /// `option` is for messages, which never repeat `text`.
    pub fn parse(text: &str, option: &str) -> Result<Definition> {
        let bad = |problem: &str| Error::option(format!("In `{option}`: {problem}"));
        let given = match slon::parse(text.trim()) {
            Ok(Value::Object(given)) => given,
            Ok(_) => return Err(bad(&format!("It must be a map, such as {EXAMPLE}."))),
            Err(error) => {
                return Err(bad(&format!(
                    "{error}. Quote a text that holds `:` or `,`, as in url: 'http://host'."
                )));
            }
        };
        let notices = std::cell::RefCell::new(Vec::new());
        let excuses = |key: &str, _: &Value| {
            let is_idle = WITHOUT_EFFECT.iter().any(|idle| idle.eq_ignore_ascii_case(key));
            notices
                .borrow_mut()
                .extend(is_idle.then(|| format!("In `{option}`, `{key}` is not needed here.")));
            Ok(is_idle)
        };
        let fitted = coerce::object(given, &schema::input::<Written>(), Input::Options(&excuses));
        let written = Written::deserialize(Value::from(fitted.map_err(|error| bad(&error.message))?));
        let definition = written.map_err(|_| "A key has a value of the wrong kind.".to_owned());
        let definition =
            definition.and_then(|written| written.checked(option)).map_err(|problem| bad(&problem))?;
        Ok(Definition { notices: notices.into_inner(), ..definition })
    }

    /// The first provider whose usual variable holds a key, and that variable.
    pub fn from_keys() -> Result<Option<(Definition, &'static str)>> {
        let mut keyed =
            provider::ALL.iter().flat_map(|facts| facts.key_variables.iter().map(move |name| (facts, *name)));
        let found = keyed.find(|(_, name)| provider::variable(name).is_some());
        found
            .map(|(facts, name)| Ok((Definition::parse(&format!("(type: {})", facts.name), name)?, name)))
            .transpose()
    }

    pub fn key_variables() -> impl Iterator<Item = &'static str> {
        provider::ALL.iter().flat_map(|facts| facts.key_variables).copied()
    }

    /// What to tell someone who has set no model.
    pub fn how_to_set() -> String {
        let variables: Vec<_> =
            provider::ALL.iter().filter_map(|facts| facts.key_variables.first().copied()).collect();
        format!(
            "Set one of {}, or name a model:\n  export OAF_MODEL=\"{EXAMPLE}\"\n  export OAF_MODEL=\"(type: ollama, model: gemma3)\"",
            variables.join(", ")
        )
    }

    /// Such as `openai/gpt-5-mini`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.facts.name, self.model)
    }
}

impl Written {
    fn checked(self, option: &str) -> Result<Definition, String> {
        let facts = self.r#type.facts();
        let Inner { tuning: inner, account } = self.options;
        let model = self.tuning.model.or(inner.model).unwrap_or_else(|| facts.model.to_owned());
        if model.is_empty() {
            return Err("`model` is required.".to_owned());
        }
        let usual = provider::variable(facts.url_variable)
            .or(Some(facts.url.to_owned()).filter(|url| !url.is_empty()));
        let base = self.url.as_ref().or(usual.as_ref()).map(|url| address(url)).transpose()?;
        // A key from the environment goes only to the provider that it is for.
        let is_at =
            |url: &str| Url::parse(url).is_ok_and(|url| Some(url.origin()) == base.as_ref().map(Url::origin));
        let owner = provider::ALL.iter().find(|facts| is_at(facts.url));
        let found = if self.url.is_none() { facts.key() } else { owner.and_then(Facts::key) };
        let key = self.key.map(|key| key.expose().trim().to_owned()).or(found);
        if let Some(variable) = owner
            .filter(|_| key.is_none() && self.headers.is_empty())
            .and_then(|own| own.key_variables.first())
        {
            return Err(format!("There is no `key`, and {variable} is not set."));
        }
        let version = self
            .api_version
            .as_deref()
            .unwrap_or(owner.filter(|own| own.provider == Provider::GitHub).unwrap_or(facts).api_version);
        let mut secrets: Vec<String> =
            key.iter().cloned().chain(account.secrets().map(str::to_owned)).collect();
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            let text = common::json::plain(value);
            let pair = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(&text).ok());
            let (name, value) = pair.ok_or("A header has a character that HTTP does not allow.")?;
            secrets.extend(text.rsplit(' ').next().map(str::to_owned));
            headers.insert(name, value);
        }
        if key.as_ref().is_some_and(|key| HeaderValue::try_from(key).is_err()) {
            return Err("The key has a character that HTTP does not allow.".to_owned());
        }
        secrets.extend(base.iter().flat_map(|url| url.password()).map(str::to_owned));
        Ok(Definition {
            base: base.map(|base| versioned(base, version)),
            timeout: Duration::from_millis(self.timeout.unwrap_or(DEFAULT_TIMEOUT_MS)),
            retries: self.retries.unwrap_or(DEFAULT_RETRIES),
            streams: self.stream.unwrap_or(true),
            caches: self.cache,
            has_system: !self.no_system,
            temperature: self.tuning.temperature.or(inner.temperature),
            params: inner.params.into_iter().chain(self.tuning.params).collect(),
            account: Account::new(account, option).map_err(|_| "`accessKey` and `secret` go together.")?,
            notices: Vec::new(),
            facts,
            model,
            key,
            headers,
            secrets,
        })
    }
}

fn address(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("`url` must start with http:// or https://. In SLON, quote it.")
}

/// Providers' manuals give an address with its version, and the original's gives it without.
fn versioned(mut base: Url, version: &str) -> Url {
    let path = base.path().trim_end_matches('/').trim_end_matches("/chat/completions").to_owned();
    let is_version = |part: &str| {
        part.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let has_one = version.is_empty() || path.split('/').any(is_version);
    base.set_path(&if has_one { path } else { format!("{path}/{version}") });
    base
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_taken_with_or_without_their_version() {
        for (written, base) in [
            ("type: openai", "https://api.openai.com/v1"),
            ("type: openai, url: 'https://api.groq.com/openai'", "https://api.groq.com/openai/v1"),
            ("type: OpenAI, URL: 'http://h:1/v1/'", "http://h:1/v1"),
            ("type: openai, url: 'http://h/v1/chat/completions'", "http://h/v1"),
            ("type: openai, url: 'http://h/v1beta/openai'", "http://h/v1beta/openai"),
            ("type: openai, url: 'http://h/x', apiVersion: ''", "http://h/x"),
            ("type: openai, url: 'https://models.github.ai/inference'", "https://models.github.ai/inference"),
            ("type: openrouter", "https://openrouter.ai/api/v1"),
        ] {
            let definition = Definition::parse(&format!("({written}, key: k)"), "model").unwrap();
            assert_eq!(definition.base.unwrap().as_str(), base);
        }
        assert!(provider::ALL.iter().all(|facts| facts.provider.facts().name == facts.name));
    }

    #[test]
    fn a_message_names_the_fault_and_not_the_key() {
        for (written, named) in [
            ("(type: openai, key: hush-hush, modle: x)", "`model`"),
            ("(type: opnai, key: hush-hush)", "openai"),
            ("(type: openai, key: hush-hush, url: http://h)", "Quote"),
            ("(type: ollama, key: hush-hush)", "`model` is required"),
            ("hush-hush", "must be a map"),
        ] {
            let message = Definition::parse(written, "model").err().unwrap().message;
            assert!(message.contains(named) && !message.contains("hush"), "{message}");
        }
    }
}
