//! Finding an authorisation server's endpoints, from what `auth` gives and what the servers publish.

use std::time::Duration;

use rmcp::transport::auth::{AuthError, AuthorizationManager, AuthorizationMetadata};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::reach::Reach;
use super::settings::{Grant, OAuth};
use super::{MAX_FILE_BYTES, failed};
use crate::{Code, Error, Result};

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
struct ProtectedResource {
    authorization_servers: Vec<String>,
}

pub async fn endpoints(
    manager: &AuthorizationManager,
    settings: &OAuth,
    url: &Url,
    client: &reqwest::Client,
    challenge: &str,
) -> Result<AuthorizationMetadata> {
    let are_given = settings.token_url.is_some()
        && (settings.auth_url.is_some() || settings.grant() == Grant::ClientCredentials);
    let mut metadata = if are_given {
        AuthorizationMetadata::default()
    } else if let Some(metadata) = of_named_server(settings, url).await? {
        metadata
    } else {
        discovered(manager, url, client, challenge).await?
    };
    if let Some(given) = &settings.token_url {
        metadata.token_endpoint.clone_from(given);
    }
    if let Some(given) = &settings.auth_url {
        metadata.authorization_endpoint.clone_from(given);
    } else if are_given {
        // rmcp wants an address here even for a grant that never goes there.
        metadata.authorization_endpoint = metadata.token_endpoint.clone();
    }
    Ok(metadata)
}

async fn discovered(
    manager: &AuthorizationManager,
    url: &Url,
    client: &reqwest::Client,
    challenge: &str,
) -> Result<AuthorizationMetadata> {
    // In 2025-03-26 they are at the server's root, and the issuer that they name may lie below it.
    let at_root = async {
        let found: AuthorizationMetadata =
            fetch(client, url.join("/.well-known/oauth-authorization-server").ok()?).await?;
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

/// `None` if `auth` overrules no step of the discovery.
async fn of_named_server(settings: &OAuth, server: &Url) -> Result<Option<AuthorizationMetadata>> {
    let unusable = |key: &str| Error::new(Code::SIGN_IN, format!("`auth.{key}` leads to no OAuth metadata."));
    let reach = Reach::of(server, settings);
    if let Some(address) = &settings.authorization_server_metadata_url {
        return document(&reach, address)
            .await
            .map(Some)
            .ok_or_else(|| unusable("authorizationServerMetadataURL"));
    }
    let (key, issuer) = match (&settings.authorization_server, &settings.protected_resource_metadata_url) {
        (Some(issuer), _) => ("authorizationServer", Some(issuer.clone())),
        (None, Some(address)) => {
            let resource = document::<ProtectedResource>(&reach, address).await;
            let issuer = resource.and_then(|resource| resource.authorization_servers.into_iter().next());
            ("protectedResourceMetadataURL", issuer)
        }
        (None, None) => return Ok(None),
    };
    let issuer = issuer.and_then(|issuer| Url::parse(&issuer).ok()).ok_or_else(|| unusable(key))?;
    reach.check(&issuer).map_err(failed)?;
    let origin = issuer.origin().ascii_serialization();
    let path = issuer.path().trim_end_matches('/');
    for address in [
        format!("{origin}/.well-known/oauth-authorization-server{path}"),
        format!("{origin}/.well-known/openid-configuration{path}"),
        format!("{origin}{path}/.well-known/openid-configuration"),
    ] {
        if let Some(metadata) = document(&reach, &address).await {
            return Ok(Some(metadata));
        }
    }
    Err(unusable(key))
}

async fn document<T: DeserializeOwned>(reach: &Reach, address: &str) -> Option<T> {
    let url = Url::parse(address).ok()?;
    fetch(&reach.client_for(&url).await.ok()?, url).await
}

async fn fetch<T: DeserializeOwned>(client: &reqwest::Client, url: Url) -> Option<T> {
    let mut response = client.get(url).timeout(TIMEOUT).send().await.ok()?.error_for_status().ok()?;
    let mut body = Vec::new();
    while let Some(piece) = response.chunk().await.ok()? {
        body.extend_from_slice(&piece);
        if body.len() as u64 > MAX_FILE_BYTES {
            return None;
        }
    }
    serde_json::from_slice(&body).ok()
}
