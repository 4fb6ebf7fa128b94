//! Staging a write so that the page keeps its ACL, extended attributes, owner and hard links.
//!
//! A write is staged as `new-<n>` if a rename keeps all of them. Otherwise it is staged as `rewrite-<n>`, and made in
//! place. That file is named `rewriting-<n>` from the moment that the page may differ from `old-<n>`.

use std::io;

use common::confined::open_within;
use common::durable::{self, Attributes, in_place};
use common::text::quoted;
use common::{Code, Error};

use super::{Journal, PENDING, Step, checkpoint, failure, staged};
use crate::write::history::{Kept, Record, STORE, Staged, Written};
use crate::write::{Change, Failure, Write, log};

impl Journal<'_> {
    pub(super) fn attributes_of(&self, path: &str) -> io::Result<Attributes> {
        Attributes::of(&open_within(self.dir(), path)?)
    }

    /// True if the write must be made in place.
    pub(super) fn stage_write(&self, number: usize, write: &Write) -> io::Result<bool> {
        let (new, old) = (staged(Staged::New, number), staged(Staged::Old, number));
        let Some(like) = &write.like else {
            return durable::create(self.dir(), &new, &write.bytes).map(|()| false);
        };
        let attributes = self.attributes_of(like)?;
        let is_exact = durable::create_like(self.dir(), &new, &write.bytes, &attributes)?;
        let loses_nothing = is_exact && attributes.allow_rename();
        let Some(original) = &write.original else {
            if !loses_nothing {
                self.stage_the_same_file(like, write, &new)?;
            }
            return Ok(false);
        };
        if loses_nothing {
            // A link needs no space, and still gets what is written through a descriptor that is open.
            if self.dir().hard_link(&original.path, self.dir(), &old).is_ok() {
                return Ok(false);
            }
        } else {
            // A page that this user may not write is refused before anything is changed.
            in_place::open(self.dir(), &original.path)?;
            self.dir().rename(&new, self.dir(), staged(Staged::Rewrite, number))?;
        }
        durable::create_like(self.dir(), &old, &original.bytes, &attributes).map(|_| !loses_nothing)
    }

    /// The history has a deleted page as the file that it was, so an undo can bring back that very file.
    fn stage_the_same_file(&self, like: &str, write: &Write, new: &str) -> io::Result<()> {
        let link = format!("{new}.link");
        if is_in_history(like)
            && self.read(like)? == write.bytes
            && self.dir().hard_link(like, self.dir(), &link).is_ok()
        {
            self.dir().rename(&link, self.dir(), new)?;
        }
        Ok(())
    }

    /// Puts a staged write into the wiki. Sets `is_begun` once the page may differ, even if it then fails.
    pub(super) fn make_write(&self, number: usize, record: &Record, is_begun: &mut bool) -> Step {
        let Written { old, new, in_place } = &record.writes[number];
        let path = &new.path;
        let is_as_planned = old.as_ref().map_or_else(|| !self.disk.exists(path), |old| self.holds(path, old));
        match (is_as_planned, *in_place) {
            (true, false) => {
                self.rename(&staged(Staged::New, number), path).map_err(failure(path))?;
                *is_begun = true;
                Ok(())
            }
            (true, true) => self.rewrite(number, path, is_begun).map_err(failure(path)),
            (false, true) => match self.rewritten_under_another_name(number, record) {
                Some(earlier) if earlier.new.revision == new.revision => Ok(()),
                Some(earlier) => Err(two_contents(&earlier.new.path, path)),
                None => Err(Failure::Overtaken),
            },
            (false, false) => Err(Failure::Overtaken),
        }
    }

    fn rewrite(&self, number: usize, path: &str, is_begun: &mut bool) -> io::Result<()> {
        let (old, new) =
            (self.read(&staged(Staged::Old, number))?, self.read(&staged(Staged::Rewrite, number))?);
        let file = in_place::open(self.dir(), path)?;
        self.dir().rename(staged(Staged::Rewrite, number), self.dir(), staged(Staged::Rewriting, number))?;
        durable::sync_folder(self.dir(), PENDING)?;
        checkpoint();
        *is_begun = true;
        in_place::overwrite(&file, &old, &new)
    }

    /// An earlier write of the change, to a hard link of this write's page.
    fn rewritten_under_another_name<'r>(&self, number: usize, record: &'r Record) -> Option<&'r Written> {
        let page = &record.writes[number].new.path;
        record.writes[..number]
            .iter()
            .find(|earlier| durable::is_same_file(self.dir(), &earlier.new.path, page))
    }

    /// Removes from a committed change what only its rollback needed. What is left only takes space.
    pub(super) fn tidy(&self, change: &Change, kept: &Kept) {
        let folder = kept.folder();
        let _ = self.dir().remove_file(format!("{folder}/.gitignore"));
        for (number, write) in change.writes.iter().enumerate() {
            let log_copy = log::owns(&write.path).then_some(Staged::Old);
            for kind in [Staged::Rewrite, Staged::Rewriting].into_iter().chain(log_copy) {
                let _ = self.dir().remove_file(kind.path(&folder, number));
            }
            if let Some(copy) = write.like.as_deref().filter(|like| is_in_history(like))
                && durable::is_same_file(self.dir(), copy, &write.path)
                && let Err(error) = self.part_from_page(copy, &write.bytes)
            {
                tracing::warn!("{copy} will change with {}: {error}", write.path);
            }
        }
    }

    /// Makes the history's `copy` a file of its own again, so that later edits of the page do not reach it.
    fn part_from_page(&self, copy: &str, bytes: &[u8]) -> io::Result<()> {
        let draft = format!("{copy}.draft");
        durable::create_like(self.dir(), &draft, bytes, &self.attributes_of(copy)?)?;
        self.dir().rename(&draft, self.dir(), copy)
    }
}

fn is_in_history(path: &str) -> bool {
    crate::path::is_within(path, STORE)
}

fn two_contents(first: &str, second: &str) -> Failure {
    let message = format!(
        "{} and {} are hard links to one file, and would need different content. Make one of them a copy.",
        quoted(first),
        quoted(second)
    );
    Failure::Error(Error::new(Code::CONFLICT, message))
}
