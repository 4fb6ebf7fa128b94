//! `write-file` and `edit-file`. A file keeps all but its content, and is whole even after a crash.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, Metadata, OpenOptions};
use common::confined::{open_within, read_within};
use common::durable::{self, Access};
use common::editable::{Editable, Replacement};
use common::paging::Budget;
use common::protected::Change;
use common::text::quoted;
use common::{Call, Code, Error, Result, decode, diff, is_default, lock};
use encoding_rs::Encoding;
use extract::{Format, MAX_DOCUMENT_BYTES};
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::scope::{Place, Scope, Want};
use crate::{FilesServer, text};

const MAX_EDITED_BYTES: u64 = 64 << 20;
/// Enough to tell a document or an image by its start.
const HEAD_BYTES: u64 = 64;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WriteArgs {
    path: String,
    #[schemars(extend("x-keep-empty" = true))]
    content: String,
    #[serde(default)]
    append: bool,
    #[schemars(extend("default" = "utf-8"))]
    encoding: Option<String>,
    #[schemars(extend("default" = true))]
    create_missing_dirs: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WriteResult {
    /// The file, if it is not the one that `path` spells, as behind a link.
    #[serde(skip_serializing_if = "is_default")]
    relative_path: Option<String>,
    /// The bytes that the file has now.
    size: u64,
    /// The encoding, if a byte order mark has overruled the one that was asked for.
    #[serde(skip_serializing_if = "is_default")]
    encoding: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EditArgs {
    path: String,
    /// It must match once
    old_text: Option<String>,
    #[schemars(extend("x-keep-empty" = true))]
    new_text: Option<String>,
    /// Replace every match
    #[serde(default)]
    replace_all: bool,
    /// Several replacements, in order; all or none
    #[serde(default)]
    edits: Vec<Replacement>,
    /// Only return the diff
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EditResult {
    /// The file, if it is not the one that `path` spells, as behind a link.
    #[serde(skip_serializing_if = "is_default")]
    relative_path: Option<String>,
    replaced: usize,
    diff: String,
    /// Nothing was written.
    #[serde(skip_serializing_if = "is_default")]
    dry_run: bool,
    /// The diff is cut. The edit is whole.
    #[serde(skip_serializing_if = "is_default")]
    truncated: bool,
}

/// A place whose folder is locked against other copies of this server.
pub struct Locked<'p> {
    pub place: &'p Place,
    pub dir: Dir,
    pub name: &'p Path,
    _lock: Option<File>,
}

impl<'p> Locked<'p> {
    pub fn open(place: &'p Place, may_create: bool, call: &Call) -> Result<Locked<'p>> {
        let (dir, name) = place.open_parent(may_create).map_err(place.failure())?;
        // The folder, since a rename swaps the file. Not every disk can lock one.
        let lock = match open_within(&dir, ".").map(|folder| lock::acquire(folder, call)) {
            Ok(Err(error)) if error.code != Code::UNAVAILABLE => return Err(error),
            lock => lock.ok().and_then(|lock| lock.ok()),
        };
        // A journal that cannot be rolled back only stops a write in place, which then says why.
        let _ = durable::recover();
        Ok(Locked { place, dir, name, _lock: lock })
    }

    /// The file that is there, if one is. It must be one that text may be written to.
    fn existing(&self) -> Result<Option<Metadata>> {
        let metadata = match self.dir.symlink_metadata(self.name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            metadata => metadata.map_err(self.place.failure())?,
        };
        self.place.check_regular(&metadata)?;
        // A rename would not ask the file itself.
        if metadata.permissions().readonly()
            || self.open_to_append().is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
        {
            return Err(Error::new(
                Code::FORBIDDEN,
                format!("{} is a read-only file.", quoted(&self.place.shown)),
            ));
        }
        self.check_holds_text()?;
        Ok(Some(metadata))
    }

    fn open_to_append(&self) -> io::Result<cap_std::fs::File> {
        self.dir
            .open_with(self.name, OpenOptions::new().append(true).follow(FollowSymlinks::No).nonblock(true))
    }

    /// False, with nothing changed, if `is_current` fails at the last moment.
    fn replace(&self, bytes: &[u8], is_current: impl Fn() -> bool) -> Result<bool> {
        let draft = format!(".mini-a-{:016x}.tmp", getrandom::u64().map_err(Error::internal)?);
        let _exit = common::exit::postpone();
        let target = durable::Target {
            dir: &self.dir,
            path: self.name,
            real: &self.place.real,
            draft: draft.as_ref(),
            access: Access::Usual,
        };
        target.replace(bytes, is_current).map_err(self.place.failure())
    }

    /// Fails for a file that `read-file` converts or shows as an image, since text would destroy it.
    fn check_holds_text(&self) -> Result<()> {
        let mut head = Vec::new();
        let read =
            open_within(&self.dir, self.name).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
        // A log may be open to appends alone, and then `read-file` shows nothing of it.
        if read.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
            return Ok(());
        }
        read.map_err(self.place.failure())?;
        let is_text = !head.contains(&0) && !head.windows(5).any(|window| window == b"%PDF-");
        // A text with a document's ending, such as a pointer of Git LFS, is no document.
        let kind = match Format::of(if is_text { "" } else { &self.place.shown }, "", &head) {
            Some(Format::Image) => "an image",
            Some(Format::Document) => "a document or an archive",
            _ => return Ok(()),
        };
        let message = format!(
            "{} is {kind}, which text would destroy, so nothing was written. Write to another path, such as one that ends in `.md`.",
            quoted(&self.place.shown)
        );
        Err(Error::new(Code::FORBIDDEN, message))
    }

    /// `read-file` shows a notebook as Markdown, and a model may write that back. One that is broken can be mended.
    fn check_stays_notebook(&self, new: &str, is_appended: bool) -> Result<()> {
        if Format::of_name(&self.place.real.to_string_lossy()) != Some(Format::Notebook) {
            return Ok(());
        }
        let is_json = |text: &str| serde_json::from_str::<IgnoredAny>(decode::without_mark(text)).is_ok();
        let is_sound = || {
            read_within(&self.dir, self.name, MAX_DOCUMENT_BYTES)
                .is_ok_and(|old| is_json(&decode::lossy(&old).text))
        };
        let stays_json = if is_appended { new.trim().is_empty() } else { is_json(new) };
        if stays_json || !is_sound() {
            return Ok(());
        }
        Err(Error::argument(format!(
            "{} is a notebook, and would no longer be JSON, so nothing was written. Read it with `markdown=false`, and change that text.",
            quoted(&self.place.shown)
        )))
    }

    /// What the file's byte order mark says.
    fn marked_encoding(&self) -> Option<&'static Encoding> {
        let mut head = [0; 3];
        let size = open_within(&self.dir, self.name).ok()?.read(&mut head).ok()?;
        decode::mark(&head[..size]).map(|(encoding, _)| encoding)
    }

    /// In place, since other programs may be appending to a log too.
    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        let _exit = common::exit::postpone();
        let mut file = self.open_to_append()?;
        let size = file.metadata()?.len();
        file.write_all(bytes).inspect_err(|_| _ = file.set_len(size))?;
        file.sync_all()
    }

    fn size(&self) -> Result<u64> {
        Ok(self.dir.symlink_metadata(self.name).map_err(self.place.failure())?.len())
    }
}

pub fn write(_: &FilesServer, scope: &Scope, args: WriteArgs, call: &Call) -> Result<WriteResult> {
    let place = scope.place(&args.path, Want::Target)?;
    let asked = text::encoding(args.encoding.as_deref())?;
    let mut encoding = asked;
    if args.path.ends_with('/') {
        return Err(Error::argument("`path` ends in `/`. Name a file: its folders are made with it."));
    }
    if args.encoding.as_ref().is_some_and(|label| label.to_lowercase().ends_with("ascii"))
        && !args.content.is_ascii()
    {
        return Err(Error::argument("The text is not ASCII. Use utf-8."));
    }
    scope.check_change(&place, Change::Write, call)?;
    let whole = text::encode(&args.content, encoding, true)?;
    let file = Locked::open(&place, args.create_missing_dirs != Some(false), call)?;
    let existing = file.existing()?;
    file.check_stays_notebook(&args.content, args.append)?;
    match existing {
        Some(old) if args.append && old.len() > 0 => {
            encoding = file.marked_encoding().unwrap_or(encoding);
            file.append(&text::encode(&args.content, encoding, false)?).map_err(place.failure())?
        }
        _ => _ = file.replace(&whole, || true)?,
    }
    Ok(WriteResult {
        relative_path: place.redirection(),
        size: file.size()?,
        encoding: text::overruling(encoding, asked),
    })
}

pub fn edit(_: &FilesServer, scope: &Scope, args: EditArgs, call: &Call) -> Result<EditResult> {
    let edits = Replacement::list(args.old_text.as_deref(), args.new_text.as_deref(), &args.edits)?;
    let place = scope.place(&args.path, Want::Target)?;
    scope.check_change(&place, Change::Write, call)?;
    let file = Locked::open(&place, false, call)?;
    file.existing()?;
    let read = || read_within(&file.dir, file.name, MAX_EDITED_BYTES);
    let old = Editable::new(read().map_err(place.failure())?);
    if old.text().contains('\0') {
        return Err(Error::new(
            Code::UNREADABLE,
            format!("{} is binary, and cannot be edited as text.", quoted(&place.shown)),
        ));
    }
    let mut new = old.clone();
    let replaced = Replacement::apply_all(&edits, call, |old, text| {
        new.replace(0..new.text().len(), old, text, args.replace_all, MAX_EDITED_BYTES)
    })?;
    file.check_stays_notebook(new.text(), false)?;
    let is_current = || read().is_ok_and(|bytes| bytes == old.bytes());
    if !args.dry_run && new.bytes() != old.bytes() && !file.replace(new.bytes(), is_current)? {
        return Err(Error::new(
            Code::CONFLICT,
            "Another program has just changed the file, so nothing was done. Try again.",
        ));
    }
    let diff = diff::unified(Some((&place.shown, old.text())), Some((&place.shown, new.text())));
    let shown = Budget::default().prefix(&diff, usize::MAX);
    Ok(EditResult {
        relative_path: place.redirection(),
        replaced,
        truncated: shown.len() < diff.len(),
        diff: shown.to_owned(),
        dry_run: args.dry_run,
    })
}
