//! `maintain op=init`, `indexes` and `repair`.

use std::collections::{BTreeMap, BTreeSet};

use common::editable::{Editable, Splice};
use common::text::{clip, quoted};
use common::{Error, Result};

use super::{MaintainArgs, MaintainResult, Planned};
use crate::index::Snapshot;
use crate::links::{self, Route};
use crate::lint::{Field, Issue, Problem, Request};
use crate::markup::escaped;
use crate::page::{MAX_PAGE_BYTES, Page};
use crate::sections::INDEX_PAGE;
use crate::write::indexes::Indexes;
use crate::write::{Change, ChangeKind, Original, Session, Vacancies, Write, properties, starter};
use crate::{Editor, dates, path};

const WARNINGS: usize = 5;

pub(super) fn init(args: &MaintainArgs, session: &Session<'_>) -> Planned {
    let typed = args.path.as_deref().unwrap_or_default();
    let folder = session.disk.spelled(&session.path(typed)?);
    let (mut change, mut skipped) = if folder.is_empty() {
        starter::plan(session)?
    } else if path::is_page(&folder) && !session.disk.is_folder(&folder) {
        return Err(Error::argument(format!("{} is a page. `op=init` takes a folder.", quoted(&folder))));
    } else {
        if !session.disk.exists(&folder) {
            Session::check_relative(typed)?;
        }
        let page = path::join(&folder, INDEX_PAGE);
        let mut change = Change::new(ChangeKind::Indexes, "New index", &page);
        let text = Indexes::of(session, &*session.snapshot()?).create(&folder)?;
        let existing = text.map(|text| change.write(Write::new(page, text))).err();
        (change, existing.into_iter().collect())
    };
    session.check_captures(&change)?;
    let mut result = MaintainResult::default();
    if !skipped.is_empty() {
        let snapshot = session.snapshot()?;
        let mut drafts = Drafts::new(session, &snapshot);
        drafts.redact_indexes(|index| path::parent(index) == folder)?;
        let (redaction, redacted) = drafts.into_change(change.kind, &folder);
        if !redaction.is_empty() || !redacted.warnings.is_empty() {
            result = redacted;
        }
        skipped.retain(|page| redaction.paths().all(|path| path != page));
        change.writes.extend(redaction.writes);
    }
    let result = result.with_created(&change, &skipped);
    Ok((change, result))
}

pub(super) fn indexes(args: &MaintainArgs, session: &Session<'_>) -> Planned {
    let snapshot = session.snapshot()?;
    let scope = scope(args, session, &snapshot)?;
    let mut drafts = Drafts::new(session, &snapshot);
    let skipped = drafts.write_indexes(|folder| path::is_within(folder, &scope), &BTreeSet::new())?;
    if !skipped.is_empty() && !session.is_managed {
        drafts.warnings.insert(
            0,
            "This wiki is not managed, so no index was created. `op=init` makes it so.".to_owned(),
        );
    }
    let (change, result) = drafts.into_change(ChangeKind::Indexes, &scope);
    let result = result.with_created(&change, &skipped);
    Ok((change, result))
}

pub(super) fn repair(args: &MaintainArgs, editor: &Editor, session: &Session<'_>) -> Planned {
    let snapshot = session.snapshot()?;
    let scope = scope(args, session, &snapshot)?;
    let report = editor.report(Request::default(), session.call)?;
    let is_due =
        |issue: &&Issue| issue.problem.is_fixable(session.is_managed) && path::is_within(&issue.page, &scope);
    let (mut by_page, mut folders, mut dated, mut fixed) =
        (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new(), BTreeSet::new(), 0);
    for issue in report.issues.iter().filter(is_due) {
        if issue.problem.is_of_index() {
            fixed += 1;
            folders.insert(path::parent(&issue.page));
        } else {
            by_page.entry(&*issue.page).or_default().push(&issue.problem);
        }
    }
    let mut drafts = Drafts::new(session, &snapshot);
    for (page, problems) in by_page {
        fixed +=
            problems.len() * usize::from(drafts.change(page, |file| mend(page, file, &problems, session))?);
        if problems.iter().any(|problem| matches!(problem, Problem::MissingFrontMatter(Field::Updated))) {
            dated.insert(path::parent(page));
        }
    }
    // A new index must be listed by the one above it.
    let is_new = |folder: &&str| snapshot.find(&path::join(folder, INDEX_PAGE)).is_none();
    folders.extend(folders.clone().into_iter().filter(is_new).map(path::parent).chain(dated.iter().copied()));
    drafts.write_indexes(|folder| folders.contains(folder), &dated)?;
    drafts.redact_indexes(|index| path::is_within(index, &scope))?;
    let (change, result) = drafts.into_change(ChangeKind::Repair, &scope);
    let result = MaintainResult { fixed: Some(fixed), ..result }.with_created(&change, &[]);
    Ok((change, result))
}

/// The folder or page that `path` limits the work to.
fn scope(args: &MaintainArgs, session: &Session<'_>, snapshot: &Snapshot) -> Result<String> {
    let typed = args.path.as_deref().unwrap_or_default();
    match snapshot.folder(&session.path(typed)?) {
        Some(folder) => Ok(folder.to_owned()),
        None if args.op == super::Op::Repair => Ok(session.existing(typed)?.0),
        None => Err(session.missing("folder", typed)),
    }
}

fn mend(path: &str, file: &mut Editable, problems: &[&Problem], session: &Session<'_>) -> Result<()> {
    let page = Page::parse(path, file.bytes());
    // When the file was last written is the best that is known of both dates.
    let written = session.disk.modified(path);
    let written = dates::stamp(written.unwrap_or(session.now).min(session.now));
    let (mut splices, mut keys, mut targets) = (Vec::new(), Vec::new(), BTreeMap::new());
    for problem in problems {
        match problem {
            Problem::BrokenLink { link, moved_to: Some(target), .. } => {
                targets.insert(&link.target, target);
            }
            Problem::MissingH1 => {
                let at = page.body_start + usize::from(page.text[page.body_start..].starts_with('\n'));
                let line_end = if at > 0 && !page.text[..at].ends_with('\n') { "\n" } else { "" };
                splices.push(Splice::new(at..at, format!("{line_end}# {}\n\n", escaped(&page.title))));
            }
            Problem::MissingFrontMatter(field) => keys.push(match field {
                Field::Title => ("title", page.title.clone()),
                Field::Created => ("created", page.front_matter.updated().unwrap_or_else(|| written.clone())),
                Field::Updated => ("updated", written.clone()),
                Field::Type => ("type", "concept".to_owned()),
                Field::Description => continue,
            }),
            _ => {}
        }
    }
    for reference in &page.references {
        let Some(to) = targets.get(&reference.link.target) else { continue };
        let place = Route::new(path, to).exact_place(&reference.link.decoded_place(), reference.link.kind);
        splices.push(Splice::new(
            reference.place_span(&page.text),
            links::written(&place, reference, &page.text, ""),
        ));
    }
    file.splice(splices)?;
    if keys.is_empty() { Ok(()) } else { properties::fill(file, keys) }
}

/// Pages as they will be, each of which may get several changes.
struct Drafts<'s> {
    session: &'s Session<'s>,
    snapshot: &'s Snapshot,
    pages: BTreeMap<String, (Option<Original>, Vec<u8>)>,
    warnings: Vec<String>,
}

impl<'s> Drafts<'s> {
    fn new(session: &'s Session<'s>, snapshot: &'s Snapshot) -> Drafts<'s> {
        Drafts { session, snapshot, pages: BTreeMap::new(), warnings: Vec::new() }
    }

    /// Whether `change` worked. A page that resists is left as it is, and named.
    fn change(&mut self, path: &str, change: impl FnOnce(&mut Editable) -> Result<()>) -> Result<bool> {
        self.session.call.check()?;
        let known = self.pages.get(path).cloned();
        let read = || Ok(self.read(path)?.map(|page| (Some(page.clone()), page.bytes)));
        let Some((original, bytes)) = known.map_or_else(read, |known| Ok::<_, Error>(Some(known)))? else {
            return Ok(false);
        };
        let mut file = Editable::new(bytes);
        let outcome = match self.session.disk.is_read_only(path) {
            true => Err(Error::argument("It is a read-only file.")),
            false => change(&mut file),
        };
        match &outcome {
            Ok(()) => drop(self.pages.insert(path.to_owned(), (original, file.into_bytes()))),
            Err(error) => self.warn(path, error),
        }
        Ok(outcome.is_ok())
    }

    /// `None` for a symbolic link. The snapshot lists the page, so the folders above it need no second look.
    fn read(&self, path: &str) -> Result<Option<Original>> {
        if self.snapshot.find(path).is_none_or(|page| page.link_target.is_some()) {
            return Ok(None);
        }
        match self.session.disk.read(path, MAX_PAGE_BYTES) {
            Ok(bytes) => Ok(Some(Original { path: path.to_owned(), bytes })),
            // The store knows what each failure means, and how to say it.
            Err(_) => Ok(self.session.read(path)?.filter(|page| page.path == path)),
        }
    }

    fn warn(&mut self, path: &str, error: &Error) {
        if self.warnings.len() < WARNINGS {
            self.warnings.push(format!("{} is left as it is. {}", quoted(path), clip(&error.message, 300)));
        }
    }

    /// Updates or creates the index of each wanted folder, and gives the paths of those that it may not create.
    /// Those in `dated` get a new date in any case.
    fn write_indexes(
        &mut self,
        is_wanted: impl Fn(&str) -> bool,
        dated: &BTreeSet<&str>,
    ) -> Result<Vec<String>> {
        let Drafts { session, snapshot, .. } = *self;
        let mut indexes = Indexes::of(session, snapshot);
        let wanted: Vec<_> = indexes.sections.keys().copied().filter(|folder| is_wanted(folder)).collect();
        let (mut skipped, missing) =
            (Vec::new(), wanted.iter().filter(|folder| indexes.existing(folder).is_none()));
        let mut planned = BTreeSet::new();
        let mut vacancies = Vacancies::of(session.disk);
        for &folder in missing {
            if session.is_managed && vacancies.has(folder, INDEX_PAGE) {
                planned.insert(folder);
            } else {
                skipped.push(path::join(folder, INDEX_PAGE));
            }
        }
        indexes.planned = planned;
        for folder in wanted {
            if let Some(page) = indexes.existing(folder) {
                let is_stale = dated.contains(folder)
                    || indexes.sections[folder].newer_page(snapshot, session.now).is_some();
                self.change(page, |file| {
                    let before = file.bytes().to_vec();
                    indexes.update(page, file)?;
                    if session.is_managed && (is_stale || file.bytes() != before) {
                        session.stamp(file)
                    } else {
                        Ok(())
                    }
                })?;
            } else if indexes.planned.contains(folder) {
                session.call.check()?;
                let text = indexes.text_of_new(folder)?;
                self.pages.insert(path::join(folder, INDEX_PAGE), (None, text.into_bytes()));
            }
        }
        Ok(skipped)
    }

    /// Takes what stems from withheld pages out of the wanted indexes, which no issue of lint's calls for.
    fn redact_indexes(&mut self, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
        let Drafts { session, snapshot, .. } = *self;
        let indexes = Indexes::of(session, snapshot);
        for page in snapshot.pages.iter().filter(|page| path::index_rank(&page.path).is_some()) {
            if !is_wanted(&page.path) {
                continue;
            }
            let mut trial = Editable::new(page.stored()?.text.into_bytes());
            let before = trial.bytes().to_vec();
            indexes.redact(&page.path, &mut trial)?;
            // Only a page that needs it is read, or named for being read-only.
            if trial.bytes() != before {
                self.change(&page.path, |file| indexes.redact(&page.path, file))?;
            }
        }
        Ok(())
    }

    fn into_change(self, kind: ChangeKind, scope: &str) -> (Change, MaintainResult) {
        let mut change = Change::new(kind, "", scope);
        for (path, (original, bytes)) in self.pages {
            change.write(match original {
                Some(original) => Write::over(original, bytes),
                None => Write::new(path, bytes),
            });
        }
        change.title = format!("{} page(s)", change.writes.len());
        let result =
            MaintainResult { warnings: self.warnings, ..MaintainResult::default() }.with_changed(&change);
        (change, result)
    }
}
