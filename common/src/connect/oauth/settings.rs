//! The OAuth keys of a connection's `auth`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use crate::coerce::Fitted;
use crate::credentials::is_secret_parameter;
use crate::http::is_loopback;
use crate::json;
use crate::options::UserPath;

const DEFAULT_LOGIN_TIMEOUT_MS: u64 = 300_000;
/// Parameters of the authorisation address that tie the redirect to this sign-in.
const BINDING_PARAMETERS: [&str; 4] = ["state", "code_challenge", "code_challenge_method", "redirect_uri"];

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OAuth {
    grant_type: Option<Grant>,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub private_key_file: Option<UserPath>,
    pub algorithm: Option<Algorithm>,
    #[schemars(extend("x-aliases" = ["scopes"]))]
    #[serde(default)]
    scope: Vec<String>,
    audience: Option<String>,
    resource: Option<String>,
    send_resource: Option<bool>,
    #[serde(default)]
    extra_params: Map<String, Value>,
    #[serde(default)]
    extra_auth_params: Map<String, Value>,
    pub token_url: Option<String>,
    pub auth_url: Option<String>,
    pub protected_resource_metadata_url: Option<String>,
    #[schemars(extend("x-aliases" = ["authorizationServerIssuer"]))]
    pub authorization_server: Option<String>,
    pub authorization_server_metadata_url: Option<String>,
    pub redirect_uri: Option<String>,
    pub client_metadata_url: Option<String>,
    #[serde(default)]
    pub disable_open_browser: bool,
    /// With `false`, only a kept token is used, and nobody is asked to sign in.
    pub interactive: Option<bool>,
    #[schemars(range(min = 1, max = 86_400_000))]
    login_timeout_ms: Option<u64>,
    token_store: Option<Profile>,
}

/// The original's names for a place in its vault. Each keeps a sign-in of its own.
#[derive(Clone, Deserialize, JsonSchema)]
struct Profile {
    repo: Option<String>,
    bucket: Option<String>,
    key: Option<String>,
}

/// Parameters to set in a request, or with `None` to take out of it.
#[derive(Clone, Default)]
pub struct Overrides(Vec<(String, Option<String>)>);

impl Overrides {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `form` is a query, or a body of the same encoding.
    pub fn applied_to(&self, form: &[u8]) -> String {
        let mut pairs: Vec<_> = url::form_urlencoded::parse(form).into_owned().collect();
        for (name, value) in &self.0 {
            pairs.retain(|(other, _)| other != name);
            pairs.extend(value.clone().map(|value| (name.clone(), value)));
        }
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    AuthorizationCode,
    ClientCredentials,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Algorithm {
    Rs256,
    Rs384,
    Rs512,
    Es256,
    Es384,
}

impl OAuth {
    pub fn grant(&self) -> Grant {
        let has_credential = self.client_secret.is_some() || self.private_key_file.is_some();
        let has_person = self.redirect_uri.is_some() || self.auth_url.is_some();
        self.grant_type.unwrap_or(if has_credential && !has_person {
            Grant::ClientCredentials
        } else {
            Grant::AuthorizationCode
        })
    }

    pub fn checked(self) -> Fitted<OAuth> {
        let credentials =
            usize::from(self.client_secret.is_some()) + usize::from(self.private_key_file.is_some());
        let is_local =
            |uri: &String| Url::parse(uri).is_ok_and(|url| url.scheme() == "http" && is_loopback(&url));
        let is_http =
            |address: &str| Url::parse(address).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        let problem = match self.grant() {
            _ if credentials > 0 && self.client_id.is_none() => {
                "A secret or a key in `auth` needs `clientId`."
            }
            Grant::ClientCredentials if credentials != 1 => {
                "`client_credentials` needs one of `clientSecret` and `privateKeyFile`."
            }
            Grant::AuthorizationCode if self.private_key_file.is_some() => {
                "`privateKeyFile` goes with `client_credentials` only."
            }
            _ if self.addresses().any(|address| !is_http(address)) => {
                "An address in `auth` must start with http:// or https://."
            }
            _ if self.resource.is_some() && self.send_resource == Some(false) => {
                "`resource` rules out `sendResource: false`."
            }
            _ if BINDING_PARAMETERS.iter().any(|name| self.extra_auth_params.contains_key(*name)) => {
                "`extraAuthParams` cannot set `state`, `redirect_uri` or the code challenge."
            }
            _ if !self.redirect_uri.iter().all(is_local) => {
                "`redirectUri` must start with http://127.0.0.1 or http://localhost."
            }
            _ => return Ok(self),
        };
        Err(problem.to_owned())
    }

    pub fn scopes(&self) -> Vec<String> {
        self.scope.iter().flat_map(|scopes| scopes.split_whitespace()).map(str::to_owned).collect()
    }

    /// The servers that the operator names.
    pub fn addresses(&self) -> impl Iterator<Item = &str> {
        let all = [
            &self.token_url,
            &self.auth_url,
            &self.protected_resource_metadata_url,
            &self.authorization_server,
            &self.authorization_server_metadata_url,
        ];
        all.into_iter().filter_map(Option::as_deref)
    }

    pub fn token_overrides(&self) -> Overrides {
        self.overrides(&self.extra_params)
    }

    pub fn authorization_overrides(&self) -> Overrides {
        self.overrides(&self.extra_auth_params)
    }

    fn overrides(&self, extra: &Map<String, Value>) -> Overrides {
        let mut all = Vec::new();
        if self.audience.is_some() {
            all.push(("audience".to_owned(), self.audience.clone()));
        }
        if self.resource.is_some() || self.send_resource == Some(false) {
            all.push(("resource".to_owned(), self.resource.clone()));
        }
        let text = |value: &Value| (!value.is_null()).then(|| json::plain(value));
        all.extend(extra.iter().map(|(name, value)| (name.clone(), text(value))));
        Overrides(all)
    }

    pub fn login_timeout(&self) -> Duration {
        Duration::from_millis(self.login_timeout_ms.unwrap_or(DEFAULT_LOGIN_TIMEOUT_MS))
    }

    /// What tells this sign-in's tokens from another's at the same server.
    pub fn account(&self) -> String {
        let mut account = self.client_id.clone().unwrap_or_default();
        let profile = self.token_store.as_ref().map(|profile| [&profile.repo, &profile.bucket, &profile.key]);
        if profile.is_some() || self.audience.is_some() || self.resource.is_some() {
            account += &serde_json::json!([profile, self.audience, self.resource]).to_string();
        }
        account
    }

    pub fn secrets(&self) -> impl Iterator<Item = String> {
        let extra = self.extra_params.iter().chain(&self.extra_auth_params);
        let secret = extra.filter(|(name, _)| is_secret_parameter(name) || name.ends_with("assertion"));
        secret.map(|(_, value)| json::plain(value)).chain(self.client_secret.clone())
    }
}
