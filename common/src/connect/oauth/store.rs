//! A person's tokens for one server, kept between starts in a file that only they can read.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use rmcp::transport::auth::{AuthError, CredentialRefreshGuard, CredentialStore, StoredCredentials};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::durable::{self, Access};
use crate::text::quoted;
use crate::{Call, Code, Error, Result, blocking, home, lock};

const VERSION: u64 = 1;
const MAX_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub struct Kept {
    version: u64,
    /// Only one that the server issued. The operator's own stays where they keep it.
    pub client_secret: Option<String>,
    pub credentials: StoredCredentials,
}

#[derive(Clone)]
pub struct Store {
    folder: PathBuf,
    path: PathBuf,
    pub issued_secret: Option<String>,
}

impl Store {
    pub fn of(url: &Url, account: &str) -> Store {
        use sha2::{Digest, Sha256};
        let digest = Sha256::digest(format!("{url} {account}"));
        let host =
            url.host_str().unwrap_or_default().replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
        let folder = home::folder().join("oauth");
        Store {
            path: folder.join(format!("{host}-{}.json", hex::encode(&digest[..16]))),
            folder,
            issued_secret: None,
        }
    }

    /// A file that is damaged counts as none, since signing in makes it again.
    pub fn read(&self) -> Result<Option<Kept>> {
        let bytes = crate::confined::read_file(&self.path, MAX_BYTES).unwrap_or_default();
        let json: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if json["version"].as_u64() > Some(VERSION) {
            let path = quoted(&self.path.to_string_lossy());
            return Err(Error::new(
                Code::SIGN_IN,
                format!("{path} is from a newer mini-a. Upgrade, or delete it."),
            ));
        }
        Ok(serde_json::from_value(json).ok())
    }

    fn write(&self, kept: &Kept) -> io::Result<()> {
        durable::private_folder(&self.folder)?;
        durable::replace(&self.path, &serde_json::to_vec(kept)?, Access::Private)
    }
}

fn unusable(error: impl std::fmt::Display) -> AuthError {
    AuthError::InternalError(format!("the tokens cannot be kept in `homedir`: {error}"))
}

#[async_trait::async_trait]
impl CredentialStore for Store {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read().map_err(unusable)?.map(|kept| kept.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let earlier =
            self.read().map_err(unusable)?.filter(|kept| kept.credentials.client_id == credentials.client_id);
        let client_secret = self.issued_secret.clone().or(earlier.and_then(|kept| kept.client_secret));
        let store = self.clone();
        let written =
            blocking(move || Ok(store.write(&Kept { version: VERSION, client_secret, credentials }))).await;
        written.map_err(unusable)?.map_err(unusable)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        let _ = std::fs::remove_file(&self.path);
        Ok(())
    }

    /// A refresh token may work only once, and each client starts its own copy of a server.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let Ok(file) = File::create(self.path.with_extension("lock")) else { return Ok(None) };
        let locked = blocking(move || lock::acquire(file, &Call::default())).await.map_err(unusable)?;
        Ok(Some(CredentialRefreshGuard::new(locked)))
    }
}
