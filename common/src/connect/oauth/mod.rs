//! Getting a token for a remote server: from a person in a browser, or with the client's own credentials.

mod browser;
mod store;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rmcp::transport::auth::{
    AuthClient, AuthError, AuthorizationManager, AuthorizationMetadata, AuthorizationRequest,
    AuthorizationSession, ClientCredentialsConfig, JwtSigningAlgorithm, OAuthClientConfig,
    WWWAuthenticateParams,
};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Mutex;
use url::Url;

use self::browser::Callback;
use self::store::Store;
use super::definition::Remote;
use super::transport::poster::Poster;
use super::{Event, Observer};
use crate::coerce::Fitted;
use crate::http::is_loopback;
use crate::options::UserPath;
use crate::text::clip;
use crate::{Code, Error, Result, blocking};

const CLIENT_NAME: &str = "mini-a";
const MAX_FILE_BYTES: u64 = 1 << 20;
const DISCOVERY_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OAuth {
    grant_type: Option<Grant>,
    client_id: Option<String>,
    pub client_secret: Option<String>,
    private_key_file: Option<UserPath>,
    algorithm: Option<Algorithm>,
    #[schemars(extend("x-aliases" = ["scopes"]))]
    #[serde(default)]
    scope: Vec<String>,
    token_url: Option<String>,
    auth_url: Option<String>,
    redirect_uri: Option<String>,
    client_metadata_url: Option<String>,
    #[serde(default)]
    disable_open_browser: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Grant {
    AuthorizationCode,
    ClientCredentials,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum Algorithm {
    Rs256,
    Rs384,
    Rs512,
    Es256,
    Es384,
}

impl OAuth {
    fn grant(&self) -> Grant {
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
            Grant::AuthorizationCode if self.auth_url.is_some() != self.token_url.is_some() => {
                "Give both `authUrl` and `tokenUrl`, or neither."
            }
            _ if !self.redirect_uri.iter().all(is_local) => {
                "`redirectUri` must start with http://127.0.0.1 or http://localhost."
            }
            _ => return Ok(self),
        };
        Err(problem.to_owned())
    }

    fn scopes(&self) -> Vec<String> {
        self.scope.iter().flat_map(|scopes| scopes.split_whitespace()).map(str::to_owned).collect()
    }

    /// The endpoints, where they are given and need no discovery.
    fn metadata(&self) -> Option<AuthorizationMetadata> {
        let mut metadata = AuthorizationMetadata::default();
        metadata.token_endpoint = self.token_url.clone()?;
        metadata.authorization_endpoint =
            self.auth_url.clone().unwrap_or_else(|| metadata.token_endpoint.clone());
        Some(metadata)
    }
}

/// One server's tokens.
pub struct Authority {
    /// It adds the token to each request, and refreshes it.
    pub client: AuthClient<Poster>,
    settings: OAuth,
    url: Url,
    store: Store,
    observer: Arc<dyn Observer>,
    generation: AtomicU64,
    turn: Mutex<()>,
}

fn failed(error: AuthError) -> Error {
    Error::new(
        Code::SIGN_IN,
        format!("Signing in failed: {}. Check the connection's `auth`.", clip(&error.to_string(), 500)),
    )
}

async fn manager(url: &Url) -> Result<AuthorizationManager> {
    let (url, runtime) = (url.clone(), tokio::runtime::Handle::current());
    // It loads the system's certificates. A company's sign-in server often has a private address.
    blocking(move || {
        runtime.block_on(AuthorizationManager::new_allowing_private_addresses(url)).map_err(failed)
    })
    .await
}

async fn endpoints(
    manager: &AuthorizationManager,
    settings: &OAuth,
    url: &Url,
    http: &reqwest::Client,
    challenge: &str,
) -> Result<AuthorizationMetadata> {
    if let Some(given) = settings.metadata() {
        return Ok(given);
    }
    // In 2025-03-26 they are at the server's root, and the issuer that they name may lie below it.
    let at_root = async {
        let response = http
            .get(url.join("/.well-known/oauth-authorization-server").ok()?)
            .timeout(DISCOVERY_PATIENCE)
            .send()
            .await
            .ok()?;
        let is_small = response.content_length().is_some_and(|bytes| bytes < MAX_FILE_BYTES);
        let found: AuthorizationMetadata =
            serde_json::from_slice(&is_small.then_some(response)?.bytes().await.ok()?).ok()?;
        (Url::parse(found.issuer.as_ref()?).ok()?.origin() == url.origin()).then_some(found)
    };
    match manager
        .resolve_metadata_from_challenge(Some(challenge).filter(|challenge| !challenge.is_empty()))
        .await
    {
        Ok(resolved) => Ok(resolved.metadata),
        Err(error @ AuthError::AuthorizationServerMismatch { .. }) => {
            at_root.await.ok_or_else(|| failed(error))
        }
        Err(error) => Err(failed(error)),
    }
}

impl Authority {
    pub async fn new(
        remote: &Remote,
        http: reqwest::Client,
        observer: Arc<dyn Observer>,
    ) -> Result<Option<Arc<Authority>>> {
        let Some(settings) = remote.oauth.clone() else { return Ok(None) };
        let store = Store::of(&remote.url, settings.client_id.as_deref());
        let mut manager = match manager(&remote.url).await {
            Ok(manager) => manager,
            // Plain HTTP needs no certificates.
            Err(_) if remote.url.scheme() == "http" && settings.client_id.is_none() => return Ok(None),
            Err(error) => return Err(error),
        };
        if settings.grant() == Grant::AuthorizationCode
            && let Some(kept) = store.read()?
        {
            manager.set_credential_store(store.clone());
            manager.set_metadata(endpoints(&manager, &settings, &remote.url, &http, "").await?);
            if manager.initialize_from_store().await.map_err(failed)?
                && let Some(secret) = settings.client_secret.clone().or(kept.client_secret)
            {
                let client = OAuthClientConfig::new(kept.credentials.client_id, remote.url.as_str());
                manager.configure_client(client.with_client_secret(secret)).map_err(failed)?;
            }
        }
        Ok(Some(Arc::new(Authority {
            client: AuthClient::new(Poster(http), manager),
            url: remote.url.clone(),
            generation: AtomicU64::new(0),
            turn: Mutex::new(()),
            settings,
            store,
            observer,
        })))
    }

    /// It changes with each sign-in.
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Relaxed)
    }

    /// Gets a token, unless another request has done so since `seen`.
    pub async fn authorize(&self, challenge: &str, seen: u64) -> Result<()> {
        let _turn = self.turn.lock().await;
        if self.generation() != seen {
            return Ok(());
        }
        let mut fresh = manager(&self.url).await?;
        let metadata =
            endpoints(&fresh, &self.settings, &self.url, &self.client.http_client.0, challenge).await?;
        let takes_documents =
            metadata.additional_fields.get("client_id_metadata_document_supported") == Some(&true.into());
        fresh.set_metadata(metadata);

        let mut scopes = self.settings.scopes();
        let asked = WWWAuthenticateParams::parse(challenge, &self.url);
        if asked.is_insufficient_scope() {
            scopes.extend(self.client.auth_manager.lock().await.get_current_scopes().await);
            scopes.extend(asked.scope.iter().flat_map(|scope| scope.split_whitespace()).map(str::to_owned));
            scopes.sort();
            scopes.dedup();
        }
        let fresh = match self.settings.grant() {
            Grant::ClientCredentials => self.as_client(fresh, scopes).await?,
            Grant::AuthorizationCode => self.as_person(fresh, scopes, takes_documents).await?,
        };
        *self.client.auth_manager.lock().await = fresh;
        self.generation.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    async fn as_client(
        &self,
        mut manager: AuthorizationManager,
        scopes: Vec<String>,
    ) -> Result<AuthorizationManager> {
        let (client_id, resource) =
            (self.settings.client_id.clone().unwrap_or_default(), Some(self.url.to_string()));
        let config = match &self.settings.private_key_file {
            Some(path) => ClientCredentialsConfig::PrivateKeyJwt {
                signing_key: crate::confined::read_file(path, MAX_FILE_BYTES).map_err(|error| {
                    Error::new(Code::SIGN_IN, format!("`privateKeyFile` cannot be read: {error}."))
                })?,
                signing_algorithm: match self.settings.algorithm.unwrap_or(Algorithm::Rs256) {
                    Algorithm::Rs256 => JwtSigningAlgorithm::RS256,
                    Algorithm::Rs384 => JwtSigningAlgorithm::RS384,
                    Algorithm::Rs512 => JwtSigningAlgorithm::RS512,
                    Algorithm::Es256 => JwtSigningAlgorithm::ES256,
                    Algorithm::Es384 => JwtSigningAlgorithm::ES384,
                },
                token_endpoint_audience: None,
                client_id,
                scopes,
                resource,
            },
            None => {
                let client_secret = self.settings.client_secret.clone().unwrap_or_default();
                ClientCredentialsConfig::ClientSecret { client_id, client_secret, scopes, resource }
            }
        };
        manager.configure_client_credentials(&config).map_err(failed)?;
        // This future of rmcp's cannot move between threads.
        let runtime = tokio::runtime::Handle::current();
        blocking(move || {
            runtime.block_on(manager.exchange_client_credentials(&config)).map_err(failed).map(|_| manager)
        })
        .await
    }

    async fn as_person(
        &self,
        mut manager: AuthorizationManager,
        mut scopes: Vec<String>,
        takes_documents: bool,
    ) -> Result<AuthorizationManager> {
        let callback = Callback::bind(self.settings.redirect_uri.as_deref()).await?;
        if scopes.is_empty() {
            scopes = manager.select_initial_scopes(&[]).await;
        }
        let mut request = AuthorizationRequest::new(callback.uri.as_str())
            .with_initial_scope_selection()
            .with_scopes(&scopes);
        let mut store = self.store.clone();
        match (&self.settings.client_id, &self.settings.client_metadata_url) {
            (Some(id), _) => {
                (request.client_id, request.client_secret) =
                    (Some(id.clone()), self.settings.client_secret.clone())
            }
            (None, Some(document)) if takes_documents => request.client_metadata_url = Some(document.clone()),
            _ => {
                // Done here, since rmcp would forget the secret that a later refresh needs.
                let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
                let client = manager
                    .register_client(CLIENT_NAME, callback.uri.as_str(), &scopes)
                    .await
                    .map_err(failed)?;
                store.issued_secret = client.client_secret.clone();
                (request.client_id, request.client_secret) = (Some(client.client_id), client.client_secret);
            }
        }
        manager.set_credential_store(store);
        let session =
            AuthorizationSession::new(manager, request).await.map_err(|(_, error)| failed(error))?;
        self.observer.see(Event::SignIn(&session.auth_url));
        if !self.settings.disable_open_browser {
            browser::open(&session.auth_url);
        }
        let answer = callback.answer(&session.auth_url).await?;
        session.handle_callback_url(&answer).await.map_err(failed)?;
        Ok(session.auth_manager)
    }
}
