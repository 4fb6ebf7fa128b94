//! `get-file-info`, and the times that a listing also gives.

use std::io;
use std::time::UNIX_EPOCH;

use cap_std::fs::Metadata;
use cap_std::time::SystemTime;
use common::{Call, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::FilesServer;
use crate::scope::{Scope, Want};

#[derive(Deserialize, JsonSchema)]
pub struct InfoArgs {
    path: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Info {
    filename: String,
    relative_path: String,
    /// Absolute.
    path: String,
    size: u64,
    is_file: bool,
    is_directory: bool,
    #[serde(skip_serializing_if = "is_default")]
    is_symbolic_link: bool,
    #[serde(flatten)]
    times: Times,
    /// In octal.
    #[serde(skip_serializing_if = "is_default")]
    mode: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Times {
    /// In milliseconds since 1970, as are the other times.
    last_modified: u64,
    create_time: u64,
    last_access: u64,
}

impl Times {
    pub fn of(metadata: &Metadata) -> Times {
        let millis = |time: io::Result<SystemTime>| {
            let time = time.or_else(|_| metadata.modified()).ok();
            time.and_then(|time| time.into_std().duration_since(UNIX_EPOCH).ok())
                .map_or(0, |since| since.as_millis() as u64)
        };
        Times {
            last_modified: millis(metadata.modified()),
            create_time: millis(metadata.created()),
            last_access: millis(metadata.accessed()),
        }
    }
}

pub fn filename(path: &str) -> String {
    path.rsplit(std::path::is_separator).next().unwrap_or_default().to_owned()
}

pub fn get(_: &FilesServer, scope: &Scope, args: InfoArgs, _: &Call) -> Result<Info> {
    let place = scope.place(&args.path, Want::Listing)?;
    let metadata = place.metadata()?;
    #[cfg(unix)]
    let mode = Some(format!("{:o}", cap_std::fs::MetadataExt::mode(&metadata) & 0o7777));
    #[cfg(not(unix))]
    let mode = None;
    Ok(Info {
        filename: filename(&place.shown),
        path: place.real.to_string_lossy().into_owned(),
        relative_path: place.shown,
        size: metadata.len(),
        is_file: metadata.is_file(),
        is_directory: metadata.is_dir(),
        is_symbolic_link: metadata.is_symlink(),
        times: Times::of(&metadata),
        mode,
    })
}
