//! The variables that a file names, and those of AURA's server that concern its models.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use common::connect::env_file;
use common::credentials::is_secret_variable;
use common::{Error, Result};

use crate::custom::files;

const ENV_FILE: &str = ".env";
const SILENCE_VARIABLES: [&str; 2] = ["FIRST_CHUNK_TIMEOUT_SECS", "STREAM_INACTIVITY_TIMEOUT_SECS"];

/// The environment, and behind it the working folder's `.env`. That file may have come with a cloned repository, so
/// its values never enter the environment, where they would set options and reach children.
#[derive(Default)]
pub struct Variables {
    env_file: OnceCell<HashMap<String, String>>,
    /// The credentials that `.env` has supplied. The redactor finds those of the environment by itself.
    secrets: RefCell<Vec<String>>,
}

impl Variables {
    pub fn get(&self, name: &str) -> Option<String> {
        if let Ok(value) = std::env::var(name) {
            return Some(value);
        }
        let value = self.env_file().get(name)?;
        if is_secret_variable(name, value) {
            self.secrets.borrow_mut().push(value.clone());
        }
        Some(value.clone())
    }

    pub fn is_in_env_file(&self, name: &str) -> bool {
        self.env_file().get(name).is_some_and(|value| !value.is_empty())
    }

    pub fn secrets(&self) -> Vec<String> {
        self.secrets.borrow().clone()
    }

    /// A `.env` that cannot be read may be another program's, so it stops the start only by a variable that stays unset.
    fn env_file(&self) -> &HashMap<String, String> {
        self.env_file.get_or_init(|| {
            read_env_file().unwrap_or_else(|error| {
                tracing::warn!("{} It is passed over.", error.message);
                HashMap::new()
            })
        })
    }
}

fn read_env_file() -> Result<HashMap<String, String>> {
    let path = Path::new(ENV_FILE);
    // A folder of this name is a Python environment.
    if !path.is_file() {
        return Ok(HashMap::new());
    }
    let pairs =
        env_file::pairs(&files::text(path)?).map_err(|why| Error::option(format!("{ENV_FILE} {why}")))?;
    // Of two lines for one name, AURA takes the first.
    Ok(pairs.into_iter().rev().collect())
}

/// How long a served agent's model may be silent. One clock runs before and within a reply, so the longer limit counts.
pub fn served_silence() -> Result<Option<Duration>> {
    let mut longest = 0;
    for name in SILENCE_VARIABLES {
        let text = std::env::var(name).unwrap_or_default();
        if !text.trim().is_empty() {
            let refusal = |_| Error::option(format!("{name} must be a whole number of seconds, or 0."));
            longest = longest.max(text.trim().parse::<u32>().map_err(refusal)?);
        }
    }
    Ok(seconds(longest))
}

/// AURA turns a time limit off with 0.
pub fn seconds(count: u32) -> Option<Duration> {
    (count > 0).then(|| Duration::from_secs(count.into()))
}
