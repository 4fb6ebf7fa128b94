//! Credentials and a region: those that were given, or else the standard chain's.

use std::time::{Duration, SystemTime};

use aws_config::meta::region::RegionProviderChain;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use common::options::Secret;
use common::{Code, Error, Result};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::OnceCell;

pub const DEFAULT_REGION: &str = "us-east-1";
/// Credentials that end sooner are fetched again.
const MARGIN: Duration = Duration::from_secs(120);

#[derive(Default, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AccountOptions {
    /// By default the standard chain's, or else `us-east-1`.
    region: Option<String>,
    /// With `secret`, in place of the standard chain.
    access_key: Option<Secret>,
    #[schemars(extend("x-aliases" = ["secretKey"]))]
    secret: Option<Secret>,
    session_token: Option<Secret>,
    /// A profile of the shared configuration.
    profile: Option<String>,
}

impl AccountOptions {
    pub fn new(region: Option<String>, access_key: Option<Secret>, secret: Option<Secret>) -> AccountOptions {
        AccountOptions { region, access_key, secret, ..AccountOptions::default() }
    }

    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        [&self.access_key, &self.secret, &self.session_token].into_iter().flatten().map(Secret::expose)
    }
}

/// It looks nothing up before its first use.
pub struct Account {
    options: AccountOptions,
    config: OnceCell<SdkConfig>,
    credentials: Mutex<Option<Credentials>>,
}

impl Account {
    /// `option` is for messages.
    pub fn new(options: AccountOptions, option: &str) -> Result<Account> {
        if options.access_key.is_some() != options.secret.is_some() {
            return Err(Error::option(format!("In `{option}`, `accessKey` and `secret` go together.")));
        }
        Ok(Account { options, config: OnceCell::new(), credentials: Mutex::default() })
    }

    pub(crate) async fn config(&self) -> &SdkConfig {
        let AccountOptions { region, access_key, secret, session_token, profile } = &self.options;
        let load = || async {
            let mut loader = aws_config::defaults(BehaviorVersion::latest());
            let mut standard = aws_config::default_provider::region::Builder::default();
            if let Some(profile) = profile {
                (loader, standard) = (loader.profile_name(profile), standard.profile_name(profile));
            }
            let mut regions = RegionProviderChain::first_try(region.clone().map(Region::new));
            match access_key.as_ref().zip(secret.as_ref()) {
                Some((key, secret)) => {
                    let token = session_token.as_ref().map(|token| token.expose().to_owned());
                    let given = Credentials::new(key.expose(), secret.expose(), token, None, "options");
                    // Whoever brings keys is not waiting for an instance's metadata.
                    regions =
                        regions.or_else(aws_config::environment::EnvironmentVariableRegionProvider::new());
                    loader = loader.credentials_provider(given);
                }
                None => regions = regions.or_else(standard.build()),
            }
            loader.region(regions.or_else(DEFAULT_REGION)).load().await
        };
        self.config.get_or_init(load).await
    }

    /// The region in the options, with nothing looked up.
    pub fn given_region(&self) -> Option<&str> {
        self.options.region.as_deref()
    }

    pub async fn region(&self) -> &str {
        self.config().await.region().map_or(DEFAULT_REGION, AsRef::as_ref)
    }

    pub async fn credentials(&self) -> Result<Credentials> {
        let lasts = |known: &Credentials| known.expiry().is_none_or(|end| end > SystemTime::now() + MARGIN);
        if let Some(known) = self.credentials.lock().clone().filter(lasts) {
            return Ok(known);
        }
        let missing = || {
            let advice = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or sign in again";
            Error::new(Code::FORBIDDEN, format!("No AWS credentials were found. {advice}."))
        };
        let provider = self.config().await.credentials_provider().ok_or_else(missing)?;
        let fresh = provider.provide_credentials().await.map_err(|_| missing())?;
        Ok(self.credentials.lock().insert(fresh).clone())
    }

    /// The headers that sign a POST to `service`.
    pub async fn sign(&self, service: &str, url: &str, body: &[u8]) -> Result<Vec<(String, String)>> {
        self.sign_as("POST", service, url, body).await
    }

    pub async fn sign_as(
        &self,
        method: &str,
        service: &str,
        url: &str,
        body: &[u8],
    ) -> Result<Vec<(String, String)>> {
        let identity = self.credentials().await?.into();
        let params = SigningParams::builder()
            .identity(&identity)
            .region(self.region().await)
            .name(service)
            .time(SystemTime::now())
            .settings(SigningSettings::default());
        let params = params.build().map_err(Error::internal)?.into();
        let request = SignableRequest::new(method, url, std::iter::empty(), SignableBody::Bytes(body));
        let signed = sign(request.map_err(Error::internal)?, &params).map_err(Error::internal)?;
        Ok(signed.output().headers().map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }
}
