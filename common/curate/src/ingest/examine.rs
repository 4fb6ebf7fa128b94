//! Whether a file needs work, and its conversion if it does.

use std::io;

use common::text::quoted;
use common::{Code, Error};
use extract::{Format, LFS_POINTER};
use wiki::publish::Keys;

use super::convert::{Converted, convert, is_prose};
use super::holdings::Held;
use super::options::Mode;
use super::run::Run;
use super::scans;
use super::secrets::is_credential_file;
use super::source::File;
use super::stamp::{converter_version, noted};
use crate::pages::sha1;

/// A shorter text needs no headings.
const UNSTRUCTURED_BYTES: usize = 2000;

/// A file whose page is to be made.
pub struct Draft<'f> {
    pub file: &'f File,
    pub hash: String,
    pub mode: Mode,
    pub content: Content,
    /// Empty until a new file's page has a place.
    pub page: String,
}

pub enum Content {
    Converted(Box<Converted>),
    /// A picture, which is read again when its turn comes.
    Image,
    /// A distilled page that is current and unedited, and only lacks its base.
    Page,
}

pub enum Examined<'f> {
    Unchanged,
    Skipped(String),
    /// With the file's hash, if it could be read.
    Failed(Error, Option<String>),
    /// As it was in the last run.
    InConflict(String),
    Due(Draft<'f>),
}

impl Draft<'_> {
    pub fn converted(&self) -> Option<&Converted> {
        if let Content::Converted(converted) = &self.content { Some(converted) } else { None }
    }

    pub fn asks_the_model(&self) -> bool {
        self.mode == Mode::Distill && !matches!(self.content, Content::Page)
    }
}

impl Run<'_> {
    pub fn read(&self, file: &File) -> io::Result<Vec<u8>> {
        self.source.read(file, self.args.max_bytes(file.format))
    }

    /// The keys that stand for what `file` inherits. Only a Markdown file can override that.
    pub fn inherited_keys(&self, file: &File, bytes: &[u8]) -> Keys {
        self.inheritance.inherited_keys(&file.id, if file.format == Format::Markdown { bytes } else { &[] })
    }

    /// `is_for_links` converts an unchanged file again.
    pub fn examine<'f>(&self, file: &'f File, held: Option<&Held>, is_for_links: bool) -> Examined<'f> {
        let bytes = match self.read(file) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                let limit = self.args.max_bytes(file.format) >> 10;
                return Examined::Skipped(format!("It is larger than {limit} KiB (`ingestmaxfilekb`)."));
            }
            Err(error) => {
                return Examined::Failed(
                    Error::new(Code::UNREADABLE, format!("It cannot be read: {error}.")),
                    None,
                );
            }
        };
        let hash = sha1(&bytes);
        let page = held.map(|held| held.known.page.clone()).unwrap_or_default();
        let of_same_file = held.filter(|held| held.is_of(&hash) && !self.args.force);
        let mode = match self.args.mode {
            _ if file.format == Format::Image => Some(Mode::Distill),
            Mode::Auto => of_same_file.and_then(|held| held.mode),
            Mode::Distill if !is_prose(file.format) => Some(Mode::Normalize),
            mode => Some(mode),
        };
        let has_same_marks = |held: &Held| held.marks == noted(&self.inherited_keys(file, &bytes));
        if let Some(held) =
            of_same_file.filter(|held| held.mode == mode && !is_for_links && has_same_marks(held))
        {
            // Only a new text, or the wish for the source's text, is worth asking a model again.
            let is_distilled = mode == Some(Mode::Distill);
            let is_outdated = held.is_outdated(file.format);
            match &held.conflict {
                Some(conflict) if is_distilled && !self.args.takes_source(&file.id, &page) => {
                    return Examined::InConflict(conflict.clone());
                }
                Some(_) => {}
                None if is_outdated && is_distilled && self.adviser.is_none() && !self.args.dry_run => {
                    let why = "Its page was distilled from an older conversion. Give `model`, or the mode `normalize`.";
                    return Examined::Skipped(why.to_owned());
                }
                None if is_outdated => {}
                None if is_distilled && held.is_intact && !held.has_base => {
                    return Examined::Due(Draft {
                        file,
                        hash,
                        mode: Mode::Distill,
                        content: Content::Page,
                        page,
                    });
                }
                None if is_distilled || held.converter >= converter_version(file.format) => {
                    return Examined::Unchanged;
                }
                None => {}
            }
        }
        if let Some(reason) = self.reason_to_skip(file, &bytes) {
            return Examined::Skipped(reason.to_owned());
        }
        if held.is_some_and(|held| held.is_of_newer_version) {
            let message = format!("A newer version of mini-a wrote {}. Upgrade to ingest it.", quoted(&page));
            return Examined::Failed(Error::new(Code::UNAVAILABLE, message), None);
        }
        if file.format == Format::Image {
            return Examined::Due(Draft { file, hash, mode: Mode::Distill, content: Content::Image, page });
        }
        let converted = match convert(file, bytes, self.source, self.call) {
            Ok(converted) => converted,
            Err(error) => return Examined::Failed(error, Some(hash)),
        };
        // What a model has read counts as distilled, so that it is asked again only when the file changes.
        let mode = match &converted.scans {
            Some(_) if self.sees_images() => Some(Mode::Distill),
            Some(scans) if scans.is_whole_file => {
                return Examined::Failed(scans::needs_model(file), Some(hash));
            }
            _ => mode,
        };
        let is_unstructured = file.format == Format::Text
            && converted.page.headings.is_empty()
            && converted.body().len() > UNSTRUCTURED_BYTES;
        let mode = mode.unwrap_or(if is_unstructured && self.adviser.is_some() {
            Mode::Distill
        } else {
            Mode::Normalize
        });
        Examined::Due(Draft { file, hash, mode, content: Content::Converted(Box::new(converted)), page })
    }

    fn sees_images(&self) -> bool {
        self.adviser.is_some() && matches!(self.args.mode, Mode::Auto | Mode::Distill)
    }

    fn reason_to_skip(&self, file: &File, bytes: &[u8]) -> Option<&'static str> {
        if is_credential_file(&file.id, self.source.path_of(file).as_deref(), file.format) {
            Some("It holds credentials, which are never ingested.")
        } else if bytes.starts_with(LFS_POINTER) {
            Some("It only points to Git LFS. Ingest a checkout that has the file.")
        } else if bytes.trim_ascii().is_empty() {
            Some("It is empty.")
        } else if file.format == Format::Image && !self.sees_images() {
            Some("An image needs a model, and the mode `auto` or `distill`.")
        } else {
            None
        }
    }
}
