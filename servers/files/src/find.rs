//! `list-directory` and `glob`.

use common::paging::{self, Budget, DEFAULT_REPLY_BYTES};
use common::text::quoted;
use common::{Call, Error, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::FilesServer;
use crate::info::{Times, filename};
use crate::scope::{Place, Scope, Want};
use crate::walk::{Entry, Walk, globs};

/// More than a reply can hold.
const ENTRIES: usize = DEFAULT_REPLY_BYTES / 100;
const PATHS: usize = 1000;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListArgs {
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("default" = "."))]
    path: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    recursive: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    include_hidden: bool,
    /// Globs, such as node_modules
    #[serde(default, skip_serializing_if = "is_default")]
    exclude: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    offset: usize,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    filename: String,
    relative_path: String,
    size: u64,
    #[serde(skip_serializing_if = "is_default")]
    is_file: bool,
    #[serde(skip_serializing_if = "is_default")]
    is_directory: bool,
    #[serde(skip_serializing_if = "is_default")]
    is_symbolic_link: bool,
    #[serde(flatten)]
    times: Times,
    #[serde(skip_serializing_if = "is_default")]
    hidden: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct ListResult {
    entries: Vec<Listed>,
    /// Entries that could not be read.
    #[serde(skip_serializing_if = "is_default")]
    skipped: usize,
    #[serde(skip_serializing_if = "is_default")]
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<ListArgs>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GlobArgs {
    /// Without a /, it matches names at any depth
    #[schemars(length(max = 4000))]
    pattern: String,
    /// The folder to start in
    #[serde(skip_serializing_if = "is_default")]
    path: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    exclude: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    include_hidden: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    include_ignored: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    offset: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct GlobResult {
    /// Those of folders end in `/`.
    paths: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    skipped: usize,
    #[serde(skip_serializing_if = "is_default")]
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<GlobArgs>,
}

fn folder(scope: &Scope, typed: Option<&str>) -> Result<Place> {
    let place = scope.place(typed.unwrap_or("."), Want::Listing)?;
    if place.metadata()?.is_dir() {
        Ok(place)
    } else {
        Err(Error::argument(format!("{} is not a folder.", quoted(&place.shown))))
    }
}

pub fn list(_: &FilesServer, scope: &Scope, args: ListArgs, call: &Call) -> Result<ListResult> {
    let walk = Walk {
        scope,
        call,
        max_depth: if args.recursive { usize::MAX } else { 1 },
        includes_hidden: args.include_hidden,
        includes_ignored: true,
        excluded: globs(&args.exclude)?,
        wanted: args.offset.saturating_add(ENTRIES + 1),
    };
    let found = walk.run(&folder(scope, args.path.as_deref())?, |entry: &Entry<'_>| {
        let relative_path = scope.shown(entry.real);
        let metadata = entry.dir.symlink_metadata(entry.name)?;
        Ok(vec![Listed {
            filename: filename(&relative_path),
            relative_path,
            size: metadata.len(),
            is_file: metadata.is_file(),
            is_directory: metadata.is_dir(),
            is_symbolic_link: metadata.is_symlink(),
            times: Times::of(&metadata),
            hidden: entry.name.as_encoded_bytes().starts_with(b"."),
        }])
    })?;
    let part = paging::take(found.items, args.offset, ENTRIES, Budget::default())?;
    Ok(ListResult {
        entries: part.items,
        skipped: found.skipped,
        truncated: part.next.is_some(),
        next: part.next.map(|offset| ListArgs { offset, ..args }),
    })
}

pub fn glob(_: &FilesServer, scope: &Scope, args: GlobArgs, call: &Call) -> Result<GlobResult> {
    let start = folder(scope, args.path.as_deref())?;
    let typed = args
        .pattern
        .strip_prefix(&format!("{}/", start.real.display()))
        .map_or(args.pattern.clone(), |below| format!("/{below}"));
    let pattern = globs(std::slice::from_ref(&typed))?;
    let walk = Walk {
        scope,
        call,
        max_depth: if typed.contains("**") || !typed.trim_end_matches('/').contains('/') {
            usize::MAX
        } else {
            typed.split('/').count()
        },
        // Whoever spells out a hidden name wants it.
        includes_hidden: args.include_hidden
            || typed.split('/').any(|name| name.starts_with('.') && name != "."),
        includes_ignored: args.include_ignored,
        excluded: globs(&args.exclude)?,
        wanted: args.offset.saturating_add(PATHS + 1),
    };
    let found = walk.run(&start, |entry: &Entry<'_>| {
        let is_folder = entry.is_folder == Some(true);
        let is_match = pattern.is_match(entry.relative) && (is_folder || !typed.ends_with('/'));
        Ok(is_match.then(|| scope.shown(entry.real) + if is_folder { "/" } else { "" }).into_iter().collect())
    })?;
    let part = paging::take(found.items, args.offset, PATHS, Budget::default())?;
    Ok(GlobResult {
        paths: part.items,
        skipped: found.skipped,
        truncated: part.next.is_some(),
        next: part.next.map(|offset| GlobArgs { offset, ..args }),
    })
}
