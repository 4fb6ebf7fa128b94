//! Getting a token for a remote server: from a person in a browser, or with the client's own credentials.

mod browser;
mod discovery;
mod foreign_keys;
mod reach;
mod requests;
mod settings;
mod store;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rmcp::transport::auth::{
    AuthClient, AuthorizationManager, AuthorizationRequest, AuthorizationSession, ClientCredentialsConfig,
    JwtSigningAlgorithm, OAuthClientConfig, WWWAuthenticateParams,
};
use tokio::sync::Mutex;
use url::Url;

use self::browser::Callback;
use self::discovery::endpoints;
pub use self::foreign_keys::excuse_auth_key;
use self::reach::Reach;
use self::requests::Overriding;
pub use self::settings::OAuth;
use self::settings::{Algorithm, Grant};
use self::store::Store;
use super::definition::Remote;
use super::transport::poster::Poster;
use super::{Event, Observer};
use crate::text::clip;
use crate::{Code, Error, Result, blocking};

const CLIENT_NAME: &str = "mini-a";
const MAX_FILE_BYTES: u64 = 1 << 20;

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

fn failed(error: impl std::fmt::Display) -> Error {
    Error::new(
        Code::SIGN_IN,
        format!("Signing in failed: {}. Check the connection's `auth`.", clip(&error.to_string(), 500)),
    )
}

async fn manager(url: &Url, settings: &OAuth) -> Result<AuthorizationManager> {
    let overrides = settings.token_overrides();
    let reach = Reach::of(url, settings);
    let (url, runtime) = (url.clone(), tokio::runtime::Handle::current());
    // Building a client loads the system's certificates, which blocks.
    blocking(move || {
        if overrides.is_empty() {
            // A company's sign-in server often has a private address.
            return runtime
                .block_on(AuthorizationManager::new_allowing_private_addresses(url))
                .map_err(failed);
        }
        let client = Arc::new(Overriding { overrides, reach });
        runtime.block_on(AuthorizationManager::new_with_oauth_http_client(url, client)).map_err(failed)
    })
    .await
}

impl Authority {
    pub async fn new(
        remote: &Remote,
        http: reqwest::Client,
        observer: Arc<dyn Observer>,
    ) -> Result<Option<Arc<Authority>>> {
        let Some(settings) = remote.oauth.clone() else { return Ok(None) };
        let store = Store::of(&remote.url, &settings.account());
        let mut manager = match manager(&remote.url, &settings).await {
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
        let mut fresh = manager(&self.url, &self.settings).await?;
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
        if self.settings.interactive == Some(false) {
            return Err(Error::new(
                Code::SIGN_IN,
                "No kept token is valid, and `auth.interactive` is false. Sign in once without it, as with `mini-a mcptest`.",
            ));
        }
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
        let mut address = Url::parse(&session.auth_url).map_err(failed)?;
        let query = self
            .settings
            .authorization_overrides()
            .applied_to(address.query().unwrap_or_default().as_bytes());
        address.set_query(Some(&query));
        self.observer.see(Event::SignIn(address.as_str()));
        if !self.settings.disable_open_browser {
            browser::open(address.as_str());
        }
        let answer = callback.answer(address.as_str(), self.settings.login_timeout()).await?;
        session.handle_callback_url(&answer).await.map_err(failed)?;
        Ok(session.auth_manager)
    }
}
