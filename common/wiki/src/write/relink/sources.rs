//! The files that are no pages, and may point at what moves.

use std::collections::BTreeSet;
use std::io;

use common::Result;
use common::text::quoted;
use rayon::prelude::*;

use crate::links::pointers::{Format, HIDDEN_SITE_FILES, SETTINGS_FOLDER};
use crate::page::MAX_PAGE_BYTES;
use crate::path;
use crate::store::{is_transient, while_waiting};
use crate::write::disk::unavailable;
use crate::write::{Original, Session};

/// The visible files that are no pages, and the folders.
pub(crate) fn attachments(session: &Session<'_>) -> Result<Vec<String>> {
    let listed = session.member().store().attachments().map_err(|error| unavailable("The wiki", &error))?;
    Ok(listed.unwrap_or_default())
}

/// The paths of such files. Hidden ones are only looked for in the folders above what is `moving`.
pub(crate) fn list<'m>(
    session: &Session<'_>,
    attachments: &[String],
    moving: impl Iterator<Item = &'m str>,
) -> Vec<String> {
    let disk = session.disk;
    let is_source = |file: &String| Format::of(file).is_some() && !disk.is_folder(file);
    let mut files: Vec<_> = attachments.iter().filter(|file| is_source(file)).cloned().collect();
    let above: BTreeSet<_> = moving.flat_map(|moving| path::ancestors(moving).map(path::parent)).collect();
    let below = |folder: &str| -> Vec<String> {
        disk.names(folder).unwrap_or_default().iter().map(|name| path::join(folder, name)).collect()
    };
    for folder in above.into_iter().filter(|_| disk.holds_files()) {
        for hidden in
            HIDDEN_SITE_FILES.into_iter().chain([SETTINGS_FOLDER]).map(|name| path::join(folder, name))
        {
            if !disk.is_folder(&hidden) {
                // A folder that is a symbolic link is listed too, so that the reply says that it was not read.
                files.extend(disk.exists(&hidden).then_some(hidden));
                continue;
            }
            let plugins = below(&path::join(&hidden, "plugins"));
            let data =
                plugins.iter().map(|plugin| path::join(plugin, "data.json")).filter(|data| disk.exists(data));
            files.extend(below(&hidden).into_iter().chain(data).filter(is_source));
        }
    }
    files.sort();
    files
}

/// Runs `examine` on each of `files`. Gives its results, and the files that cannot be read.
pub(crate) fn examine_each<T: Send>(
    session: &Session<'_>,
    files: Vec<String>,
    examine: impl Fn(Original) -> Result<T> + Sync,
) -> Result<(Vec<T>, Vec<String>)> {
    let examined = files.par_iter().map(|file| {
        session.call.check()?;
        read(session, file)?.map(|bytes| examine(Original { path: file.clone(), bytes })).transpose()
    });
    let examined = while_waiting(session.member().store(), || examined.collect::<Result<Vec<_>>>())?;
    let unread =
        files.into_iter().zip(&examined).filter(|(_, found)| found.is_none()).map(|(file, _)| file).collect();
    Ok((examined.into_iter().flatten().collect(), unread))
}

/// `None` if it cannot be read, for a reason that will not pass.
fn read(session: &Session<'_>, file: &str) -> Result<Option<Vec<u8>>> {
    let member = session.member();
    let is_remote = member.source.is_remote();
    // A bucket's survey would take one object that is too large for an outage.
    let outcome = match is_remote {
        true => member.store().read_file(file, MAX_PAGE_BYTES),
        false => session.disk.read(file, MAX_PAGE_BYTES),
    };
    let is_lasting = |error: &io::Error| match is_remote {
        true => remote::is_about_one_object(error) || error.kind() == io::ErrorKind::NotFound,
        false => !is_transient(error),
    };
    match outcome {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if is_lasting(&error) => Ok(None),
        Err(error) => Err(unavailable(&quoted(file), &error)),
    }
}
