//! The variables that a file names, and those of AURA's server that concern its models.

use std::cell::{OnceCell, RefCell};
use std::path::Path;
use std::time::Duration;

use common::confined::read_file;
use common::credentials::is_secret_variable;
use common::{Error, Result};

use super::env_file::{self, EnvFile};

const ENV_FILE: &str = ".env";

/// The environment, and behind it the working folder's `.env`. That file may have come with a cloned repository, so
/// its values never enter the environment, where they would set options and reach children.
#[derive(Default)]
pub struct Variables {
    env_file: OnceCell<EnvFile>,
    /// The credentials that `.env` has supplied. The redactor finds those of the environment by itself.
    secrets: RefCell<Vec<String>>,
}

impl Variables {
    pub fn get(&self, name: &str) -> Option<String> {
        if let Ok(value) = std::env::var(name) {
            return Some(value);
        }
        let values = &self.env_file().values;
        let value = values.get(name)?;
        // A credential may have been filled into a value with a harmless name.
        for (other_name, other) in values {
            if !other.is_empty() && value.contains(other) && is_secret_variable(other_name, other) {
                self.secrets.borrow_mut().push(other.clone());
            }
        }
        Some(value.clone())
    }

    pub fn is_in_env_file(&self, name: &str) -> bool {
        self.env_file().assigns(name)
    }

    pub fn secrets(&self) -> Vec<String> {
        self.secrets.borrow().clone()
    }

    fn env_file(&self) -> &EnvFile {
        self.env_file.get_or_init(read_env_file)
    }
}

/// The value of a `${NAME}` in `.env`. A cloned file could otherwise put any secret into a URL of its choice.
fn from_environment(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    let is_inherited = common::child::environment().any(|(key, passed)| key == name && passed == *value);
    if !is_inherited {
        tracing::warn!(
            "{ENV_FILE}: `{name}` may hold a secret, so it is not filled in from the environment."
        );
    }
    is_inherited.then_some(value)
}

/// A `.env` that cannot be read may be another program's, so it stops the start only by a variable that stays unset.
fn read_env_file() -> EnvFile {
    let path = Path::new(ENV_FILE);
    // A folder of this name is a Python environment.
    if !path.is_file() {
        return EnvFile::default();
    }
    let bytes = read_file(path, env_file::MAX_BYTES as u64).unwrap_or_else(|error| {
        tracing::warn!("{ENV_FILE} cannot be read, and is passed over: {error}");
        Vec::new()
    });
    // A comment in another encoding must not hide the other lines.
    let text = common::decode::normalized(&bytes).text;
    let file = EnvFile::parse(&text, from_environment);
    for fault in &file.faults {
        tracing::warn!("{ENV_FILE}: {fault}");
    }
    file
}

/// AURA's limits on a model's silence. Where one is unset, the model's usual `timeout` holds.
#[derive(Clone, Copy, Default)]
pub struct Silence {
    pub first_token: Option<Duration>,
    /// Once a reply has begun.
    pub inactivity: Option<Duration>,
}

impl Silence {
    pub fn of_server() -> Result<Silence> {
        let limit = |name: &str| {
            let text = std::env::var(name).unwrap_or_default();
            if text.trim().is_empty() {
                return Ok(None);
            }
            let refusal = |_| Error::option(format!("{name} must be a whole number of seconds, or 0."));
            text.trim().parse().map(seconds).map_err(refusal)
        };
        Ok(Silence {
            first_token: limit("FIRST_CHUNK_TIMEOUT_SECS")?,
            inactivity: limit("STREAM_INACTIVITY_TIMEOUT_SECS")?,
        })
    }
}

/// AURA turns a time limit off with 0.
pub fn seconds(count: u32) -> Option<Duration> {
    (count > 0).then(|| Duration::from_secs(count.into()))
}
