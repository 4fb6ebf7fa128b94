//! `get-file-info`, and the record that other tools give of a file.

use std::io;
use std::time::UNIX_EPOCH;

use cap_std::fs::Metadata;
use cap_std::time::SystemTime;
use common::{Call, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::FilesServer;
use crate::scope::{Place, Scope, Want};

#[derive(Deserialize, JsonSchema)]
pub struct InfoArgs {
    path: String,
}

/// Times are milliseconds since 1970.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Info {
    filename: String,
    relative_path: String,
    /// Absolute. Lists leave it out.
    #[serde(skip_serializing_if = "is_default")]
    path: Option<String>,
    size: u64,
    is_file: bool,
    is_directory: bool,
    #[serde(skip_serializing_if = "is_default")]
    is_symbolic_link: bool,
    last_modified: u64,
    create_time: u64,
    last_access: u64,
    /// In octal.
    #[serde(skip_serializing_if = "is_default")]
    mode: Option<String>,
}

impl Info {
    pub fn listed(relative_path: String, metadata: &Metadata) -> Info {
        let millis = |time: io::Result<SystemTime>| {
            let time = time.or_else(|_| metadata.modified()).ok();
            time.and_then(|time| time.into_std().duration_since(UNIX_EPOCH).ok())
                .map_or(0, |since| since.as_millis() as u64)
        };
        Info {
            filename: relative_path.rsplit(std::path::is_separator).next().unwrap_or_default().to_owned(),
            relative_path,
            path: None,
            size: metadata.len(),
            is_file: metadata.is_file(),
            is_directory: metadata.is_dir(),
            is_symbolic_link: metadata.is_symlink(),
            last_modified: millis(metadata.modified()),
            create_time: millis(metadata.created()),
            last_access: millis(metadata.accessed()),
            mode: None,
        }
    }

    pub fn of(place: &Place, metadata: &Metadata) -> Info {
        Info {
            path: Some(place.real.to_string_lossy().into_owned()),
            #[cfg(unix)]
            mode: Some(format!("{:o}", cap_std::fs::MetadataExt::mode(metadata) & 0o7777)),
            ..Info::listed(place.shown.clone(), metadata)
        }
    }
}

pub fn get(_: &FilesServer, scope: &Scope, args: InfoArgs, _: &Call) -> Result<Info> {
    let place = scope.place(&args.path, Want::Listing)?;
    Ok(Info::of(&place, &place.metadata()?))
}
