//! Files that a contract or an evaluation looks at. None is reached outside the folder of the work.

use std::path::Path;

use common::confined::{RelativePath, Root};
use common::protected::{ProtectOptions, Protected};
use common::text::quoted;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::custom::files;

const MAX_BYTES: u64 = 16 << 20;
const MAX_HASHED_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Text,
    Json,
    Yaml,
}

impl Format {
    pub fn parse(self, text: &str) -> Option<Value> {
        match self {
            Format::Text => Some(text.into()),
            Format::Json => serde_json::from_str(text).ok(),
            Format::Yaml => files::yaml(text).ok(),
        }
    }
}

/// `path` from `workspace` down. An absolute one must lie inside it. `workspace` has no links in it.
pub fn within(workspace: &Path, path: &str) -> Result<RelativePath, String> {
    let outside = || format!("The file {} is outside {}.", quoted(path), files::shown(workspace));
    let given = Path::new(path);
    if !given.is_absolute() {
        return RelativePath::parse(path).map_err(|_| outside());
    }
    // The path may reach the workspace through a link, as `/tmp` does on macOS.
    let start = given.ancestors().find(|folder| folder.canonicalize().is_ok_and(|real| real == workspace));
    let below = given.strip_prefix(start.unwrap_or(workspace)).map_err(|_| outside())?;
    RelativePath::parse(&below.to_string_lossy()).map_err(|_| outside())
}

fn bytes(workspace: &Path, path: &str, limit: u64) -> Result<Vec<u8>, String> {
    let relative = within(workspace, path)?;
    Root::open(workspace).and_then(|root| root.read(relative.as_str(), limit)).map_err(|error| {
        match error.kind() {
            std::io::ErrorKind::NotFound => format!("The file {} is missing.", quoted(path)),
            _ => format!("The file {} cannot be read: {error}.", quoted(path)),
        }
    })
}

pub fn text(workspace: &Path, path: &str) -> Result<String, String> {
    let bytes = bytes(workspace, path, MAX_BYTES)?;
    Ok(common::decode::lossy(&bytes).text)
}

pub fn value(workspace: &Path, path: &str, format: Format) -> Result<Value, String> {
    format
        .parse(&text(workspace, path)?)
        .ok_or_else(|| format!("The file {} is not in its format.", quoted(path)))
}

/// As `text`, but never a file of credentials.
pub fn text_for_a_model(workspace: &Path, path: &str) -> Result<String, String> {
    let text = text(workspace, path)?;
    let named = workspace.join(within(workspace, path)?.as_str());
    let protected = Protected::new(&ProtectOptions::default(), workspace);
    let real = named.canonicalize().unwrap_or_else(|_| named.clone());
    if protected.check_read(&named).is_err() || protected.check_read(&real).is_err() {
        return Err(format!("The file {} holds credentials, so no model is shown it.", quoted(path)));
    }
    Ok(common::credentials::redact(&text))
}

pub fn sha256(workspace: &Path, path: &str) -> Result<String, String> {
    Ok(hex::encode(Sha256::digest(bytes(workspace, path, MAX_HASHED_BYTES)?)))
}
