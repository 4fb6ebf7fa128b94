//! `maintain op=copy`: a mount's pages and files into the main wiki, byte for byte. What is there already is
//! passed over, so a copy that was cut short is simply run again.
//!
//! Only a page that would lose a mark that it inherits is changed: it gets that mark as its own.

use std::collections::{BTreeMap, BTreeSet};

use common::editable::Editable;
use common::text::quoted;
use common::{Call, Code, Error, Result};
use rayon::prelude::*;

use super::moves::check_exposure;
use super::{Copied, MaintainArgs, MaintainResult};
use crate::index::{LOG_PAGE, RULES_PAGE};
use crate::page::{MAX_PAGE_BYTES, revision};
use crate::publish::{Inheritance, passes_marks_on};
use crate::sections::{INDEX_PAGE, is_protected};
use crate::source::unreadable;
use crate::store::while_waiting;
use crate::wiki::Member;
use crate::write::{Change, ChangeKind, Diff, MAX_FILE_BYTES, Session, Write, after_changes, properties};
use crate::{Editor, path};

/// Of one change.
const BATCH_PAGES: usize = 2000;
const BATCH_BYTES: u64 = 32 << 20;
const BATCH_FILES: usize = 32;
const NAMED: usize = 5;

struct Item {
    from: String,
    to: String,
    size: u64,
}

#[derive(Default)]
struct Sorted<'i> {
    /// The pages that take the place of a new wiki's own.
    starters: Vec<&'i Item>,
    pages: Vec<&'i Item>,
    files: Vec<&'i Item>,
    unchanged: usize,
    left: Vec<String>,
}

struct Copier<'e> {
    editor: &'e Editor,
    mount: &'e Member,
    args: &'e MaintainArgs,
    call: &'e Call,
    /// `None` if the copies lose no mark.
    marks: Option<Marks>,
}

struct Marks {
    in_mount: Inheritance,
    in_copy: Inheritance,
}

impl Editor {
    pub(super) fn copy(&self, args: &MaintainArgs, call: &Call) -> Result<MaintainResult> {
        let place = self.wiki.place(Some(args.required_path()?), &[])?;
        let mount = match place.members[..] {
            [mount] if mount.id > 0 => mount,
            _ => {
                return Err(Error::argument(
                    "`op=copy` copies from a mount: give `path` as `@name`, or a folder of it.",
                ));
            }
        };
        let mut copier = Copier { editor: self, mount, args, call, marks: None };
        let (items, skipped) = copier.items(&place.path)?;
        copier.marks = copier.marks(&place.path, &items)?;
        let mut sorted = copier.look(|session| copier.sort(&items, session))?;
        sorted.left.extend(skipped);
        // No page may arrive before the index page that withholds it.
        sorted.pages.sort_by_key(|item| !passes_marks_on(&item.to));

        let (pages_copied, files_copied) = (sorted.starters.len() + sorted.pages.len(), sorted.files.len());
        let mut result = MaintainResult {
            copied: Some(Copied { pages_copied, files_copied, unchanged: sorted.unchanged }),
            ..MaintainResult::default()
        };
        if args.dry_run {
            let all = sorted.starters.iter().chain(&sorted.pages).chain(&sorted.files);
            let lines: String = all
                .map(|item| format!("copy from {}\ncopy to {}\n", mount.address(&item.from), item.to))
                .collect();
            result.diff = Some(Diff::of(&lines, args.offset)?);
        } else {
            let mut made = Vec::new();
            if let Err(mut error) = copier.copy(&sorted, &mut made) {
                error.message += " What was copied before stays, and a second run passes over it.";
                return Err(after_changes(error, &made));
            }
            result.id = made.pop();
        }
        result.warnings = result.listed(sorted.left.iter());
        Ok(result)
    }
}

impl Copier<'_> {
    fn look<T>(&self, look: impl Fn(&Session<'_>) -> Result<T>) -> Result<T> {
        let nothing = || Change::new(ChangeKind::Copy, "", "");
        Ok(self.editor.transact(true, self.call, |session| Ok((nothing(), look(session)?)))?.facts)
    }

    /// With the source's own warnings.
    fn items(&self, scope: &str) -> Result<(Vec<Item>, Vec<String>)> {
        let failed = |cause| unreadable(&cause, self.mount.source.is_remote());
        let to = self.args.to.as_deref().map(|typed| self.look(|session| session.path(typed))).transpose()?;
        let listing = self.mount.store().list_now(scope).map_err(failed)?;
        let others = self.mount.store().attachments().map_err(failed)?.unwrap_or_default();
        let paths = || others.iter().chain(listing.entries.iter().map(|page| &page.path));
        let folders: BTreeSet<_> = paths().flat_map(|file| path::ancestors(file).skip(1)).collect();
        let files =
            others.iter().filter(|file| path::is_within(file, scope) && !folders.contains(file.as_str()));
        let item = |(from, size): (&String, u64)| {
            let to = match to.as_deref() {
                None => from.clone(),
                Some(to) if from == scope && !path::is_page(to) => path::join(to, path::file_name(from)),
                Some(to) => path::join(to, from[scope.len()..].trim_start_matches('/')),
            };
            Item { from: from.clone(), to, size }
        };
        let pages = listing.entries.iter().map(|page| (&page.path, page.size));
        let mut items: Vec<_> = pages.chain(files.map(|file| (file, 0))).map(item).collect();
        if items.is_empty() {
            return Err(Error::new(
                Code::NOT_FOUND,
                format!("There is nothing to copy at {}.", quoted(&self.mount.address(scope))),
            ));
        }
        items.sort_by(|a, b| a.to.cmp(&b.to));
        let warnings =
            listing.warnings.iter().map(|(page, why)| format!("{} {why}", self.mount.address(page)));
        Ok((items, warnings.collect()))
    }

    fn marks(&self, scope: &str, items: &[Item]) -> Result<Option<Marks>> {
        let main = &self.editor.wiki.members[0];
        let in_mount = Inheritance::of_member(self.mount, scope)?;
        let pages = || items.iter().filter(|item| path::is_page(&item.from));
        let loses_dates = main.store().is_obsidian_vault() && !self.mount.store().is_obsidian_vault();
        if !loses_dates && !pages().any(|item| in_mount.has_rules_for(&item.from)) {
            return Ok(None);
        }
        let indexes = self.look(|session| {
            let is_copied = |item: &&Item| {
                passes_marks_on(&item.to) && session.disk.check_servable(&item.to, false).is_ok()
            };
            Ok(pages().filter(is_copied).collect::<Vec<_>>())
        })?;
        let mut added = BTreeMap::new();
        for item in indexes {
            added.extend(self.read(item)?.ok().map(|bytes| (item.to.as_str(), bytes)));
        }
        let in_copy = Inheritance::of_member_with(main, None, "", &added)?;
        Ok(Some(Marks { in_mount, in_copy }))
    }

    /// The inner error is why this one cannot be copied.
    fn read(&self, item: &Item) -> Result<std::io::Result<Vec<u8>>> {
        self.call.check()?;
        let limit = if path::is_page(&item.from) { MAX_PAGE_BYTES } else { MAX_FILE_BYTES };
        match self.mount.store().read_file(&item.from, limit) {
            Err(cause) if !remote::is_about_one_object(&cause) => Err(unreadable(&cause, true)),
            Ok(bytes) if path::is_page(&item.from) => Ok(match &self.marks {
                Some(marks) => marks.carried(item, bytes),
                None => Ok(bytes),
            }),
            bytes => Ok(bytes),
        }
    }

    fn read_all(&self, items: &[&Item]) -> Result<Vec<Vec<u8>>> {
        let read = |item: &&Item| {
            let address = || quoted(&self.mount.address(&item.from));
            let failed =
                |error| Error::new(Code::UNAVAILABLE, format!("{} cannot be read: {error}.", address()));
            self.read(item)?.map_err(failed)
        };
        while_waiting(self.mount.store(), || items.par_iter().map(read).collect())
    }

    /// Finds every conflict before anything is written.
    fn sort<'i>(&self, items: &'i [Item], session: &Session<'_>) -> Result<Sorted<'i>> {
        let (mut sorted, mut conflicts) = (Sorted::default(), Vec::new());
        let untouched = untouched_starters(session)?;
        let verdict = |item: &Item| self.judge(item, &untouched, session);
        let verdicts: Result<Vec<_>> = while_waiting(self.mount.store(), || {
            while_waiting(session.member().store(), || items.par_iter().map(verdict).collect())
        });
        for (item, verdict) in items.iter().zip(verdicts?) {
            match verdict {
                Verdict::Copy if is_protected(&item.to) || untouched.contains(&item.to) => {
                    sorted.starters.push(item)
                }
                Verdict::Copy if path::is_page(&item.to) => sorted.pages.push(item),
                Verdict::Copy => sorted.files.push(item),
                Verdict::Same => sorted.unchanged += 1,
                Verdict::Conflict => conflicts.push(item.to.as_str()),
                Verdict::Left(why) => {
                    sorted.left.push(format!("{} is not copied: {why}", self.mount.address(&item.from)))
                }
                Verdict::Nothing => {}
            }
        }
        if conflicts.is_empty() {
            session.check_captures_by_copies(items.iter().map(|item| item.to.as_str()))?;
            return Ok(sorted);
        }
        let (count, named) = (conflicts.len(), conflicts[..conflicts.len().min(NAMED)].join("`, `"));
        let message = format!(
            "{count} pages are there already with another text, so nothing was copied: `{named}`. Set `overwrite`, or another `to`."
        );
        Err(Error::new(Code::CONFLICT, message))
    }

    fn judge(&self, item: &Item, untouched: &[String], session: &Session<'_>) -> Result<Verdict> {
        let (is_page, is_there) = (path::is_page(&item.to), session.disk.exists(&item.to));
        if let Err(error) = session.disk.check_servable(&item.to, false) {
            return Ok(Verdict::Left(error.message));
        }
        let may_need_marks =
            self.marks.as_ref().is_some_and(|marks| marks.in_mount.has_rules_for(&item.from));
        if is_page && !is_there && !may_need_marks && item.size <= MAX_PAGE_BYTES {
            return Ok(Verdict::Copy);
        }
        let source = match self.read(item)? {
            Ok(bytes) => bytes,
            // An empty folder.
            Err(error) if error.kind() == std::io::ErrorKind::NotFound && !is_page => {
                return Ok(Verdict::Nothing);
            }
            Err(error) => return Ok(Verdict::Left(error.to_string())),
        };
        if !is_page && !session.disk.holds_files() {
            return Ok(Verdict::Left("an index holds only pages".to_owned()));
        }
        let there = (is_there && !session.disk.is_folder(&item.to))
            .then(|| session.disk.read(&item.to, MAX_FILE_BYTES));
        Ok(match there {
            None if !is_there => Verdict::Copy,
            Some(Ok(there)) if there == source || (item.to == LOG_PAGE && there.starts_with(&source)) => {
                Verdict::Same
            }
            _ if untouched.contains(&item.to) => Verdict::Copy,
            _ if is_protected(&item.to) => Verdict::Left("this wiki's own is protected".to_owned()),
            Some(Ok(_)) if is_page && self.args.overwrite => Verdict::Copy,
            Some(Ok(_)) if is_page => Verdict::Conflict,
            _ => Verdict::Left("something else is there".to_owned()),
        })
    }

    /// Adds the id of each change to `made`.
    fn copy(&self, sorted: &Sorted<'_>, made: &mut Vec<u64>) -> Result<()> {
        made.extend(self.copy_pages(&sorted.starters, ChangeKind::Init)?);
        let mut rest = &sorted.pages[..];
        while !rest.is_empty() {
            self.call.report(format!(
                "Copying: {} of {} pages",
                sorted.pages.len() - rest.len(),
                sorted.pages.len()
            ));
            let mut bytes = 0;
            let fits = |item: &&&Item| {
                bytes += item.size;
                bytes <= BATCH_BYTES
            };
            let batch;
            (batch, rest) = rest.split_at(rest.iter().take(BATCH_PAGES).take_while(fits).count().max(1));
            made.extend(self.copy_pages(batch, ChangeKind::Copy)?);
        }
        for files in sorted.files.chunks(BATCH_FILES) {
            let paths = files.iter().map(|file| file.to.as_str());
            self.editor.add_files(&Vec::from_iter(paths.zip(self.read_all(files)?)), self.call)?;
        }
        Ok(())
    }

    fn copy_pages(&self, items: &[&Item], kind: ChangeKind) -> Result<Option<u64>> {
        let (Some(first), contents) = (items.first(), self.read_all(items)?) else { return Ok(None) };
        let plan = |session: &Session<'_>| {
            let mut change =
                Change::new(kind, format!("{} pages from @{}", items.len(), self.mount.name), &first.to);
            let untouched = if kind == ChangeKind::Init { untouched_starters(session)? } else { Vec::new() };
            for (Item { to, .. }, bytes) in items.iter().zip(&contents) {
                let may_replace = untouched.contains(to) || (self.args.overwrite && !is_protected(to));
                let there = if session.disk.exists(to) { session.read(to)? } else { None };
                change.write(match there {
                    None => Write::new(to, bytes.clone()),
                    Some(there) if may_replace || there.bytes == *bytes => Write::over(there, bytes.clone()),
                    Some(_) => {
                        return Err(Error::new(
                            Code::CONFLICT,
                            format!("{} was written during the copy. Run it again.", quoted(to)),
                        ));
                    }
                });
            }
            if change.writes.iter().any(|write| passes_marks_on(&write.path)) {
                check_exposure(&change, session, &*session.snapshot()?)?;
            }
            Ok((change, ()))
        };
        Ok(self.editor.transact(false, self.call, plan)?.id)
    }
}

impl Marks {
    /// The page with the keys that keep its copy withheld.
    fn carried(&self, item: &Item, bytes: Vec<u8>) -> std::io::Result<Vec<u8>> {
        let restriction = self.in_mount.restriction_of_file(&item.from, &bytes);
        let lacking = |copy: &[u8]| restriction.keys_beyond(self.in_copy.restriction_of_file(&item.to, copy));
        let keys = lacking(&bytes);
        if keys.is_empty() {
            return Ok(bytes);
        }
        let mut file = Editable::new(bytes);
        let is_set = properties::set(&mut file, keys.iter().map(|(key, value)| (*key, value))).is_ok();
        if is_set && lacking(file.bytes()).is_empty() {
            return Ok(file.into_bytes());
        }
        Err(std::io::Error::other(
            "its folder or site withholds it, and no mark can be added to its metadata",
        ))
    }
}

enum Verdict {
    Copy,
    Same,
    Conflict,
    Left(String),
    Nothing,
}

/// The pages that a new wiki was given, if nobody has changed it since.
fn untouched_starters(session: &Session<'_>) -> Result<Vec<String>> {
    let [kept] = &session.disk.kept()?[..] else { return Ok(Vec::new()) };
    let is_start =
        |record: &crate::write::history::Record| record.op == ChangeKind::Init && record.path.is_empty();
    let mut untouched = Vec::new();
    for write in kept.record(session.disk)?.filter(is_start).into_iter().flat_map(|record| record.writes) {
        let is_starter =
            write.old.is_none() && [RULES_PAGE, INDEX_PAGE, LOG_PAGE].contains(&write.new.path.as_str());
        if is_starter
            && session.read(&write.new.path)?.is_some_and(|page| revision(&page.bytes) == write.new.revision)
        {
            untouched.push(write.new.path);
        }
    }
    Ok(untouched)
}
