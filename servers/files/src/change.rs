//! `move-file` and `delete-file`. Both act on a link itself, not on what it leads to.

use std::io;

use cap_fs_ext::MetadataExt;
use common::protected::Change;
use common::text::quoted;
use common::{Call, Code, Error, Result, durable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::FilesServer;
use crate::scope::{Scope, Want};
use crate::write::Locked;

#[derive(Deserialize, JsonSchema)]
pub struct MoveArgs {
    #[schemars(extend("x-aliases" = ["from", "source"]))]
    path: String,
    /// The new path, or a folder that ends in /
    #[schemars(extend("x-aliases" = ["destination"]))]
    to: String,
    /// Replace a file that is there
    #[serde(default)]
    overwrite: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct MoveResult {
    /// Where it is now.
    to: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct DeleteArgs {
    path: String,
    /// Needed for a folder that is not empty
    #[serde(default)]
    recursive: bool,
    /// Must be true
    #[serde(default)]
    confirm: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct DeleteResult {
    deleted: bool,
    r#type: Kind,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    File,
    Directory,
}

pub fn rename(_: &FilesServer, scope: &Scope, args: MoveArgs, call: &Call) -> Result<MoveResult> {
    let from = scope.place(&args.path, Want::Entry)?;
    let name = from.real.file_name().filter(|_| args.to.ends_with('/')).unwrap_or_default().to_string_lossy();
    let to = scope.place(&format!("{}{name}", args.to), Want::Entry)?;
    let moved = from.metadata()?;
    if to.real.starts_with(&from.real) {
        return Err(Error::argument(format!("{} cannot be moved onto or into itself.", quoted(&from.shown))));
    }
    if moved.is_file() {
        scope.guard.check_read(&from.real)?;
    }
    scope.check_change(&from, Change::Move, call)?;
    scope.check_change(&to, if moved.is_file() { Change::Write } else { Change::Graft }, call)?;
    let (source, name) = from.open_parent(false).map_err(from.failure())?;
    let target = Locked::open(&to, true, call)?;
    if let Ok(there) = target.dir.symlink_metadata(target.name) {
        // Between two hard links to one file, a rename would do nothing.
        let advice = match (there.is_dir(), moved.is_dir()) {
            _ if (there.dev(), there.ino()) == (moved.dev(), moved.ino()) => {
                Some("Both are names of one file")
            }
            (true, _) => Some("To move into that folder, end `to` with `/`"),
            (_, true) => Some("A folder cannot replace a file"),
            _ => (!args.overwrite).then_some("Choose another name, or set `overwrite`"),
        };
        if let Some(advice) = advice {
            return Err(Error::new(
                Code::CONFLICT,
                format!("{} is there already. {advice}.", quoted(&to.shown)),
            ));
        }
    }
    source.rename(name, &target.dir, target.name).map_err(|error| match error.kind() {
        io::ErrorKind::CrossesDevices => {
            Error::new(Code::UNAVAILABLE, "The two paths are on different disks, so nothing was moved.")
        }
        _ => from.failure()(error),
    })?;
    [&target.dir, &source]
        .into_iter()
        .try_for_each(|dir| durable::sync_folder(dir, ""))
        .map_err(to.failure())?;
    Ok(MoveResult { to: to.shown.clone() })
}

pub fn delete(_: &FilesServer, scope: &Scope, args: DeleteArgs, call: &Call) -> Result<DeleteResult> {
    let place = scope.place(&args.path, Want::Entry)?;
    if !args.confirm {
        return Err(Error::argument("Deleting cannot be undone. Set `confirm` to true."));
    }
    let is_folder = place.metadata()?.is_dir();
    scope.check_change(&place, Change::Remove, call)?;
    let Locked { dir, name, .. } = &Locked::open(&place, false, call)?;
    let outcome = match (is_folder, args.recursive) {
        (false, _) => dir.remove_file(name),
        (true, false) => dir.remove_dir(name),
        (true, true) => dir.remove_dir_all(name),
    };
    outcome.and_then(|()| durable::sync_folder(dir, "")).map_err(|error| match error.kind() {
        io::ErrorKind::DirectoryNotEmpty if !args.recursive => {
            Error::argument(format!("{} is not empty. Set `recursive`.", quoted(&place.shown)))
        }
        _ => place.failure()(error),
    })?;
    let kind = if is_folder { Kind::Directory } else { Kind::File };
    Ok(DeleteResult { deleted: true, r#type: kind })
}
