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

use crate::address::{self, Address, Api, Mode};
use crate::catalog::{Family, OLLAMA_EXAMPLE};
use crate::provider::{self, Facts, Provider};
use crate::silence::{SilenceLimit, SilenceLimits};
use crate::wire;

const EXAMPLE: &str = "(type: openai, key: '...')";
const GITHUB_IS_GONE: &str = "GitHub Models was shut down on 2026-07-30. Choose another provider.";
const GITHUB_HOSTS: [&str; 2] = ["models.github.ai", "models.inference.ai.azure.com"];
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
    #[schemars(range(min = 1, max = 86_400_000))]
    first_token_timeout: Option<u64>,
    #[schemars(range(min = 1, max = 86_400_000))]
    inactivity_timeout: Option<u64>,
    #[schemars(range(max = 20))]
    retries: Option<u32>,
    stream: Option<bool>,
    #[schemars(extend("x-aliases" = ["promptCaching"]))]
    cache: Option<bool>,
    api: Option<Api>,
    mode: Option<Mode>,
    deployment: Option<String>,
    auth_type: Option<Auth>,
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

/// The header that carries the key.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Auth {
    Bearer,
    ApiKey,
    None,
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
    pub(crate) family: &'static Family,
    /// Azure's name for the model.
    pub(crate) deployment: Option<String>,
    pub(crate) key: Option<String>,
    /// `None` for the provider's own way.
    pub(crate) auth: Option<Auth>,
    /// `None` for Bedrock's own.
    pub(crate) address: Option<Address>,
    /// The API to start with. `None` for a provider with a format of its own.
    pub(crate) api: Option<Api>,
    /// Whether the definition rules out the other API.
    pub(crate) is_api_fixed: bool,
    pub(crate) headers: HeaderMap,
    pub(crate) silence: SilenceLimits,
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
        let is_github = |(key, value): (&String, &Value)| {
            key.eq_ignore_ascii_case("type")
                && value.as_str().is_some_and(|name| name.eq_ignore_ascii_case("github"))
        };
        if given.iter().any(is_github) {
            return Err(bad(GITHUB_IS_GONE));
        }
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
        let mut notices = notices.into_inner();
        if definition.api == Some(Api::Responses) {
            notices.extend(definition.dropped_params().map(|notice| format!("In `{option}`: {notice}")));
        }
        Ok(Definition { notices, ..definition })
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
            "Set one of {}, or name a model:\n  export OAF_MODEL=\"{EXAMPLE}\"\n  export OAF_MODEL=\"(type: ollama, model: {OLLAMA_EXAMPLE})\"",
            variables.join(", ")
        )
    }

    /// Such as `ollama/qwen3`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.facts.name, self.model)
    }

    pub(crate) fn azure_root(&self) -> Option<&Url> {
        self.address.as_ref()?.azure_root.as_ref()
    }

    /// A sentence on the `params` that a request by Responses leaves out, if there are any.
    pub(crate) fn dropped_params(&self) -> Option<String> {
        let dropped = wire::chat_only(&self.params);
        (!dropped.is_empty())
            .then(|| format!("Responses takes no `{}`, so that is left out.", dropped.join("` or `")))
    }
}

impl Written {
    /// `deployment` is for an address that must name one.
    fn address(&self, deployment: Option<&str>) -> Result<Option<Address>, String> {
        let facts = self.r#type.facts();
        let usual = provider::variable(facts.url_variable)
            .or(Some(facts.url.to_owned()).filter(|url| !url.is_empty()));
        let Some(url) = self.url.as_ref().or(usual.as_ref()) else { return Ok(None) };
        let url = address::parse(url)?;
        if GITHUB_HOSTS.iter().any(|host| address::is_at(&url, host)) {
            return Err(GITHUB_IS_GONE.to_owned());
        }
        let version = self.api_version.as_deref();
        if self.r#type != Provider::OpenAi || !Address::is_azure(&url, self.mode) {
            if self.deployment.is_some() {
                return Err("`deployment` needs an address of Azure's, or its `mode`.".to_owned());
            }
            return Ok(Some(Address::versioned(url, version.unwrap_or(facts.api_version))));
        }
        if address::is_at(&url, "api.openai.com") {
            return Err("This `mode` needs the `url` of an Azure resource.".to_owned());
        }
        Ok(Some(Address::azure(url, self.mode, version, deployment.unwrap_or_default())?))
    }

    /// `timeout` stands in for a limit that is not given, and only a request that passes `timeout` is tried again.
    fn silence_limits(&self) -> SilenceLimits {
        let limit = |given: Option<u64>| SilenceLimit {
            time: Duration::from_millis(given.or(self.timeout).unwrap_or(DEFAULT_TIMEOUT_MS)),
            is_retried: given.is_none(),
        };
        SilenceLimits {
            first_token: limit(self.first_token_timeout),
            between_chunks: limit(self.inactivity_timeout),
        }
    }

    fn check_openai_keys(&self) -> Result<(), String> {
        let keys = [
            ("api", self.api.is_some() && self.r#type != Provider::OpenRouter),
            ("mode", self.mode.is_some()),
            ("deployment", self.deployment.is_some()),
            ("authType", self.auth_type.is_some()),
        ];
        match keys.into_iter().find(|(_, is_given)| *is_given && self.r#type != Provider::OpenAi) {
            Some((key, _)) => Err(format!("`{key}` goes only with the `type` openai.")),
            None => Ok(()),
        }
    }

    fn checked(self, option: &str) -> Result<Definition, String> {
        self.check_openai_keys()?;
        let silence = self.silence_limits();
        let facts = self.r#type.facts();
        let named = self.tuning.model.as_deref().or(self.options.tuning.model.as_deref());
        let default = self.r#type.default_model();
        let address = self.address(self.deployment.as_deref().or(named).or(default))?;
        let deployment = address.as_ref().and_then(|address| address.deployment.clone()).or(self.deployment);
        let model = named.or(deployment.as_deref()).or(default).filter(|model| !model.is_empty());
        let model = model.ok_or("`model` is required.")?.to_owned();
        let base = address.as_ref().map(|address| &address.base);
        // A key from the environment goes only to the provider that it is for.
        let is_at = |url: &str| Url::parse(url).is_ok_and(|url| Some(url.origin()) == base.map(Url::origin));
        let owner = provider::ALL.iter().find(|facts| is_at(facts.url));
        let found = if self.url.is_none() { facts.key() } else { owner.and_then(Facts::key) };
        let key = self.key.map(|key| key.expose().trim().to_owned()).or(found);
        if let Some(variable) = owner
            .filter(|_| key.is_none() && self.headers.is_empty())
            .and_then(|facts| facts.key_variables.first())
        {
            return Err(format!("There is no `key`, and {variable} is not set."));
        }
        let wants_api_key = self.mode.is_some_and(|mode| mode != Mode::Openai);
        let Inner { tuning: inner, account } = self.options;
        let params: Map<_, _> = inner.params.into_iter().chain(self.tuning.params).collect();
        let api = address
            .as_ref()
            .filter(|_| matches!(self.r#type, Provider::OpenAi | Provider::OpenRouter))
            .map(|address| {
                let suits_responses = address.is_openais_or_azures() && wire::chat_only(&params).is_empty();
                self.api.or(address.api).unwrap_or(if suits_responses { Api::Responses } else { Api::Chat })
            });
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
            family: Family::of(&model),
            auth: self.auth_type.or(wants_api_key.then_some(Auth::ApiKey)),
            is_api_fixed: self.api.is_some(),
            retries: self.retries.unwrap_or(DEFAULT_RETRIES),
            streams: self.stream.unwrap_or(true),
            caches: self.cache,
            has_system: !self.no_system,
            temperature: self.tuning.temperature.or(inner.temperature),
            account: Account::new(account, option).map_err(|_| "`accessKey` and `secret` go together.")?,
            notices: Vec::new(),
            silence,
            facts,
            model,
            deployment,
            address,
            api,
            params,
            key,
            headers,
            secrets,
        })
    }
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
            ("type: openrouter", "https://openrouter.ai/api/v1"),
        ] {
            let definition = Definition::parse(&format!("({written}, key: k)"), "model").unwrap();
            assert_eq!(definition.address.unwrap().base.as_str(), base);
        }
        assert!(provider::ALL.iter().all(|facts| facts.provider.facts().name == facts.name));
    }

    #[test]
    fn responses_is_the_default_at_openai_and_azure_only() {
        let azure = "url: 'https://r.openai.azure.com";
        for (written, api, base) in [
            ("retries: 1".to_owned(), Api::Responses, "/v1"),
            ("url: 'https://eu.api.openai.com'".to_owned(), Api::Responses, "/v1"),
            ("params: (reasoning_effort: low)".to_owned(), Api::Responses, "/v1"),
            ("params: (seed: 1)".to_owned(), Api::Chat, "/v1"),
            ("api: chat".to_owned(), Api::Chat, "/v1"),
            ("url: 'https://api.openai.com.example.org'".to_owned(), Api::Chat, "/v1"),
            ("url: 'https://vm.cloudapp.azure.com'".to_owned(), Api::Chat, "/v1"),
            ("url: 'http://h', api: responses".to_owned(), Api::Responses, "/v1"),
            ("url: 'http://h/v1/responses'".to_owned(), Api::Responses, "/v1"),
            (format!("{azure}'"), Api::Responses, "/openai/v1"),
            (format!("{azure}/openai/v1/'"), Api::Responses, "/openai/v1"),
            (
                format!("{azure}/openai/responses?api-version=2025-04-01-preview'"),
                Api::Responses,
                "/openai/v1",
            ),
            (
                format!("{azure}', deployment: d, apiVersion: 2025-01-01-preview"),
                Api::Chat,
                "/openai/deployments/d?api-version=2025-01-01-preview",
            ),
        ] {
            let definition =
                Definition::parse(&format!("(type: openai, key: k, {written})"), "model").unwrap();
            let address = definition.address.unwrap();
            assert_eq!(
                (definition.api, &address.base[url::Position::BeforePath..]),
                (Some(api), base),
                "{written}"
            );
        }
    }

    #[test]
    fn a_message_names_the_fault_and_not_the_key() {
        for (written, named) in [
            ("(type: openai, key: hush-hush, modle: x)", "`model`"),
            ("(type: opnai, key: hush-hush)", "openai"),
            ("(type: openai, key: hush-hush, url: http://h)", "Quote"),
            ("(type: ollama, key: hush-hush)", "`model` is required"),
            ("(type: GitHub, key: hush-hush)", "shut down"),
            ("(type: openai, url: 'https://models.github.ai/inference', key: hush-hush)", "shut down"),
            ("(type: gemini, mode: foundry, key: hush-hush)", "`mode` goes only"),
            ("(type: openai, mode: azure-v1, key: hush-hush)", "needs the `url`"),
            ("(type: openai, deployment: d, key: hush-hush)", "`deployment` needs"),
            ("hush-hush", "must be a map"),
        ] {
            let message = Definition::parse(written, "model").err().unwrap().message;
            assert!(message.contains(named) && !message.contains("hush"), "{message}");
        }
    }
}
