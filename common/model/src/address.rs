//! From the `url` of a definition to the addresses of its service, in Azure's several layouts too.

use common::text::is_within;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use crate::wire::push_segments;

const AZURE_DOMAINS: [&str; 5] = [
    "openai.azure.com",
    "cognitiveservices.azure.com",
    "services.ai.azure.com",
    "openai.azure.us",
    "openai.azure.cn",
];
const VERSION_KEY: &str = "api-version";
/// The last stable version of the API at a deployment's own address.
const DEPLOYMENT_VERSION: &str = "2024-10-21";
const FOUNDRY_VERSION: &str = "2024-05-01-preview";

/// OpenAI's two APIs.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    Chat,
    Responses,
}

/// The original's names for the layouts of an address.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    Openai,
    AzureOpenaiV1,
    AzureV1,
    AzureOpenaiLegacy,
    AzureLegacy,
    Foundry,
    AzureFoundry,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Address {
    /// With the version's segment or query. The path of a call is added to it.
    pub base: Url,
    /// An Azure resource's address, before `/openai`.
    pub azure_root: Option<Url>,
    /// The deployment that the written address names.
    pub deployment: Option<String>,
    /// The API that the address names, or the only one that it has.
    pub api: Option<Api>,
}

pub fn parse(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("`url` must start with http:// or https://. In SLON, quote it.")
}

pub fn is_at(url: &Url, domain: &str) -> bool {
    url.host_str().is_some_and(|host| is_within(host, domain))
}

impl Address {
    /// Providers' manuals give an address with its version, and the original's gives it without.
    pub fn versioned(mut base: Url, version: &str) -> Address {
        let api = strip_call(&mut base);
        let is_version = |part: &str| {
            part.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        };
        if !version.is_empty() && !base.path().split('/').any(is_version) {
            base.set_path(&format!("{}/{version}", base.path().trim_end_matches('/')));
        }
        Address { base, azure_root: None, deployment: None, api }
    }

    /// Whether the mode, the host or the path says that the service is Azure's.
    pub fn is_azure(url: &Url, mode: Option<Mode>) -> bool {
        mode.is_some_and(|mode| mode != Mode::Openai)
            || url.path().contains("/openai/deployments/")
            || AZURE_DOMAINS.iter().any(|domain| is_at(url, domain))
    }

    /// `deployment` is for a layout that has one in its path, unless `url` names one.
    pub fn azure(
        mut url: Url,
        mode: Option<Mode>,
        version: Option<&str>,
        deployment: &str,
    ) -> Result<Address, &'static str> {
        let api = strip_call(&mut url);
        let path = url.path().trim_end_matches('/').to_owned();
        let named = path.split_once("/openai/deployments/").and_then(|(_, rest)| rest.split('/').next());
        let is_v1 = path.ends_with("/openai/v1");
        let is_models = !is_v1 && named.is_none() && path.ends_with("/models");
        let is_date = |version: &String| version.starts_with(|c: char| c.is_ascii_digit());
        let written_date = version.map(str::to_owned).filter(is_date);
        let date = written_date.clone().or(take_version(&mut url).filter(is_date));

        let before_openai = format!("{path}/").rfind("/openai/").map(|at| &path[..at]);
        url.set_path(before_openai.unwrap_or(path.trim_end_matches("/models")));
        let mut base = url.clone();
        let is_foundry = matches!(mode, Some(Mode::Foundry | Mode::AzureFoundry));
        let has_deployment = match mode {
            Some(Mode::AzureOpenaiV1 | Mode::AzureV1) if written_date.is_some() => {
                return Err("A dated `apiVersion` goes with the `mode` azure-legacy or foundry.");
            }
            Some(Mode::AzureOpenaiV1 | Mode::AzureV1) => false,
            Some(Mode::AzureOpenaiLegacy | Mode::AzureLegacy) => true,
            _ => named.is_some() || (written_date.is_some() && !is_foundry && !is_models && !is_v1),
        };
        let date = if has_deployment {
            push_segments(&mut base, ["openai", "deployments"]);
            match named {
                Some(encoded) => base.set_path(&format!("{}/{encoded}", base.path())),
                None => push_segments(&mut base, [deployment]),
            }
            date.or(Some(DEPLOYMENT_VERSION.to_owned()))
        } else if is_models || (is_foundry && date.is_some() && api != Some(Api::Responses)) {
            push_segments(&mut base, ["models"]);
            date.or(Some(FOUNDRY_VERSION.to_owned()))
        } else {
            push_segments(&mut base, ["openai", "v1"]);
            None
        };
        if let Some(date) = &date {
            base.query_pairs_mut().append_pair(VERSION_KEY, date);
        }
        Ok(Address {
            base,
            azure_root: Some(url),
            deployment: named.map(str::to_owned),
            api: api.or(date.is_some().then_some(Api::Chat)),
        })
    }

    pub fn is_openais_or_azures(&self) -> bool {
        self.azure_root.is_some() || is_at(&self.base, "api.openai.com")
    }
}

/// Takes the path of a call off the end of `url`, and says whose call it was.
fn strip_call(url: &mut Url) -> Option<Api> {
    let path = url.path().trim_end_matches('/').to_owned();
    let calls = [("/chat/completions", Api::Chat), ("/responses", Api::Responses)];
    let found = calls.into_iter().find_map(|(call, api)| Some((path.strip_suffix(call)?, api)));
    url.set_path(found.map_or(&path, |(rest, _)| rest));
    found.map(|(_, api)| api)
}

/// Whether a call's URL is of one of Azure's dated APIs.
pub fn is_dated(url: &Url) -> bool {
    url.query_pairs()
        .any(|(key, version)| key == VERSION_KEY && version.starts_with(|c: char| c.is_ascii_digit()))
}

fn take_version(url: &mut Url) -> Option<String> {
    let (versions, others): (Vec<_>, Vec<_>) =
        url.query_pairs().into_owned().partition(|(key, _)| key == VERSION_KEY);
    url.set_query(None);
    if !others.is_empty() {
        url.query_pairs_mut().extend_pairs(others);
    }
    versions.into_iter().next().map(|(_, version)| version)
}
