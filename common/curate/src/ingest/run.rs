//! One ingestion, from the files that were found to the changes.
//!
//! Pages that exist are written first, then new ones, then the removals. So whenever a run is cut short, the next one
//! still sees that the set of pages is changing, and looks at every link again.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use common::text::quoted;
use common::{Call, Code, Error, Result};
use model::Adviser;
use rayon::prelude::*;
use serde_json::json;
use wiki::Editor;
use wiki::authoring::{ChangeKind, Known, Label, OnRefusal, Rewrite, Sources, seal};
use wiki::page::{FrontMatter, Page};
use wiki::tools::lint::{IssueType, LintArgs};

use super::convert::{Converted, Format, convert};
use super::distil;
use super::holdings::{Held, Holdings, Names, Placed};
use super::options::{IngestArgs, IngestReport, Mode, Note};
use super::source::{Discovery, File, Source, stem};
use crate::pages::{self, sha1};

/// Of one change.
const BATCH_PAGES: usize = 2000;
const BATCH_BYTES: u64 = 32 << 20;
/// For each request at once. A crash wastes no more of the model's work.
const BATCH_REQUESTS: usize = 4;
/// A shorter text needs no headings.
const UNSTRUCTURED_BYTES: usize = 2000;

pub struct Run<'a> {
    pub editor: &'a Editor,
    pub args: &'a IngestArgs,
    pub source: &'a Source,
    pub adviser: Option<Adviser>,
    pub section: String,
    pub source_id: String,
    pub call: &'a Call,
}

/// A file that gets a page.
struct Draft<'f> {
    file: &'f File,
    hash: String,
    mode: Mode,
    /// `None` for an image, which is read again when its turn comes.
    converted: Option<Converted>,
    page: String,
}

enum Looked<'f> {
    Unchanged,
    Skipped(String),
    Failed(Error),
    Edited(String),
    Due(Box<Draft<'f>>),
}

fn name_of(mode: Mode) -> String {
    common::json::plain(&json!(mode))
}

/// A file that may be a missing one, moved or saved in another format, and that failed or was skipped.
fn unwritten_heir<'r>(missing: &[(&String, &Held)], report: &'r IngestReport) -> Option<&'r str> {
    let name = |file: &str| wiki::path::comparable(stem(wiki::path::file_name(file)));
    let gone: HashSet<_> = missing.iter().map(|(file, _)| name(file)).collect();
    let unwritten = report.failed.iter().chain(&report.skipped).map(|note| note.source.as_str());
    unwritten
        .filter(|file| Format::of_name(file).is_some_and(|own| own != Format::Image))
        .find(|file| gone.contains(&name(file)))
}

impl Run<'_> {
    pub fn work(&self, found: Discovery, mut holdings: Holdings) -> Result<IngestReport> {
        let Discovery { files, skipped, errors, has_any } = found;
        let (section, source_id, is_whole) =
            (self.section.clone(), self.source_id.clone(), errors.is_empty());
        let mut report =
            IngestReport { section, source_id, skipped, failed: errors, ..IngestReport::default() };
        holdings.follow_changes_of_case(&files, self.source);
        let (names, mut known) = (Names::of(&files, &self.section, self.args.layout), BTreeMap::new());
        let (mut drafts, mut unchanged) = (Vec::new(), Vec::new());
        for (file, looked) in files
            .iter()
            .zip(self.each("Reading", &files, |file| self.look(file, holdings.pages.get(&file.id), false))?)
        {
            match looked {
                Looked::Unchanged => unchanged.push(file),
                Looked::Skipped(why) => report.skipped.push(Note::new(&file.id, why)),
                Looked::Failed(error) => report.failed.push(Note::new(&file.id, error)),
                Looked::Edited(why) => report.conflicts.push(Note::new(&file.id, why)),
                Looked::Due(draft) if !draft.page.is_empty() => drafts.push(*draft),
                Looked::Due(draft) => match holdings.place(file, &draft.hash, &names) {
                    Placed::At(page) => drafts.push(Draft { page, ..*draft }),
                    Placed::Current(page) => {
                        known.insert(file.id.clone(), Known::new(page, &FrontMatter::default()));
                        report.counts.unchanged += 1;
                    }
                    Placed::Taken(why) => report.conflicts.push(Note::new(&file.id, why)),
                },
            }
        }
        let held = &holdings.pages;
        let missing: Vec<_> = held.iter().filter(|(file, _)| self.source.lacks(file)).collect();
        if self.args.prune && !missing.is_empty() {
            report.prune_blocked = self.objection_to_pruning(&missing, is_whole, has_any, &report);
        }
        let prunes = self.args.prune && report.prune_blocked.is_none() && !missing.is_empty();

        known.extend(held.iter().map(|(file, held)| (file.clone(), held.known.clone())));
        missing.iter().filter(|_| prunes).for_each(|(file, _)| drop(known.remove(*file)));
        let none = FrontMatter::default();
        known.extend(drafts.iter().map(|draft| {
            let fields = draft.converted.as_ref().map_or(&none, |converted| &converted.page.front_matter);
            (draft.file.id.clone(), Known::new(draft.page.clone(), fields))
        }));
        report.counts.unchanged += unchanged.len();
        if prunes || drafts.iter().any(|draft| !held.contains_key(&draft.file.id)) {
            let is_ours = |held: &Held| held.seal.is_some() && held.mode != name_of(Mode::Distill);
            unchanged.retain(|file| file.format.is_prose() && is_ours(&held[&file.id]));
            for looked in
                self.each("Checking links", &unchanged, |file| self.look(file, held.get(&file.id), true))?
            {
                if let Looked::Due(draft) = looked {
                    report.counts.unchanged -= 1;
                    drafts.push(*draft);
                }
            }
        }
        drafts.sort_by_key(|draft| (draft.mode == Mode::Distill, !held.contains_key(&draft.file.id)));
        let failures = report.failed.len() + report.conflicts.len();
        if !drafts.is_empty() {
            self.write(&drafts, &Sources::new(known), held, &mut report)?;
        }

        if prunes && report.failed.len() + report.conflicts.len() > failures {
            report.prune_blocked = Some("Some pages could not be written.".to_owned());
        } else if prunes {
            let removal = |(file, held): &(&String, &Held)| {
                let (path, before) = (held.known.page.clone(), Some(held.revision.clone()));
                ((*file).clone(), Rewrite { path, before, text: None })
            };
            let removed = self.commit(missing.iter().map(removal).collect(), &mut report)?;
            report.removed = removed;
            if !self.args.dry_run {
                self.name_orphaned_links(&mut report)?;
            }
            return Ok(report);
        }
        report.missing = missing.into_iter().map(|(file, _)| file.clone()).collect();
        Ok(report)
    }

    fn each<'i, I: Sync, T: Send>(
        &self,
        what: &str,
        items: &'i [I],
        work: impl Fn(&'i I) -> T + Sync,
    ) -> Result<Vec<T>> {
        let done = AtomicUsize::new(0);
        let one = |item| {
            self.call.advance(what, done.fetch_add(1, Ordering::Relaxed), items.len());
            self.call.check().map(|()| work(item))
        };
        let all = items.par_iter().map(one).collect();
        self.call.check().and(all)
    }

    fn read(&self, file: &File) -> io::Result<Vec<u8>> {
        self.source.read(file, self.args.max_file_kb << 10)
    }

    /// `is_for_links` converts an unchanged file again, in the mode that it had.
    fn look<'f>(&self, file: &'f File, held: Option<&Held>, is_for_links: bool) -> Looked<'f> {
        let asked = self.args.mode;
        let bytes = match self.read(file) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                return Looked::Skipped(format!(
                    "It is larger than {} KiB (`ingestmaxfilekb`).",
                    self.args.max_file_kb
                ));
            }
            Err(error) => {
                return Looked::Failed(Error::new(Code::UNREADABLE, format!("It cannot be read: {error}.")));
            }
        };
        let hash = sha1(&bytes);
        let fixed = match asked {
            _ if file.format == Format::Image => Some(Mode::Distill),
            Mode::Auto if is_for_links => Some(if held.is_some_and(|held| held.mode == name_of(Mode::Raw)) {
                Mode::Raw
            } else {
                Mode::Normalize
            }),
            Mode::Auto => None,
            // A model would drop cells and records.
            Mode::Distill if !file.format.is_prose() => Some(Mode::Normalize),
            mode => Some(mode),
        };
        let is_current =
            |held: &Held| held.hash == hash && fixed.is_none_or(|mode| name_of(mode) == held.mode);
        match held {
            Some(held) if is_current(held) && !self.args.force && !is_for_links => return Looked::Unchanged,
            _ if bytes.starts_with(b"version https://git-lfs.github.com/spec/") => {
                return Looked::Skipped(
                    "It only points to Git LFS. Ingest a checkout that has the file.".to_owned(),
                );
            }
            _ if bytes.trim_ascii().is_empty() => return Looked::Skipped("It is empty.".to_owned()),
            _ if file.format == Format::Image
                && (self.adviser.is_none() || matches!(asked, Mode::Normalize | Mode::Raw)) =>
            {
                return Looked::Skipped(
                    "An image needs a model, and the mode `auto` or `distill`.".to_owned(),
                );
            }
            Some(Held { seal: None, known, .. }) => {
                let page = quoted(&known.page);
                return Looked::Edited(format!(
                    "{page} has been edited, and stays. To take the file's text, undo the edit or delete the page."
                ));
            }
            _ => {}
        }
        let converted = match (file.format != Format::Image)
            .then(|| convert(file, bytes, self.source, self.call))
            .transpose()
        {
            Ok(converted) => converted,
            Err(error) => return Looked::Failed(error),
        };
        let is_unstructured = converted.as_ref().is_some_and(|own| {
            file.format == Format::Text
                && own.page.headings.is_empty()
                && own.body().len() > UNSTRUCTURED_BYTES
        });
        let mode = fixed.unwrap_or(if is_unstructured && self.adviser.is_some() {
            Mode::Distill
        } else {
            Mode::Normalize
        });
        Looked::Due(Box::new(Draft {
            file,
            hash,
            mode,
            converted,
            page: held.map(|held| held.known.page.clone()).unwrap_or_default(),
        }))
    }

    /// Those of people's own pages, which no ingestion rewrites.
    fn name_orphaned_links(&self, report: &mut IngestReport) -> Result<()> {
        let removed: HashSet<_> =
            report.removed.iter().map(|page| wiki::path::without_extension(page)).collect();
        let mut next = Some(LintArgs {
            r#type: Some(IssueType::BrokenLink),
            limit: Some(usize::MAX),
            ..LintArgs::default()
        });
        while let Some(args) = next {
            let found = self.editor.lint(args, self.call)?;
            for issue in found.issues.iter().filter(|issue| wiki::path::file_name(&issue.page) != "index.md")
            {
                if let Some(target) = issue
                    .details
                    .resolved
                    .as_deref()
                    .filter(|own| removed.contains(wiki::path::without_extension(own)))
                {
                    report.warnings.push(Note::new(
                        &issue.page,
                        format!("It links to {}, which is pruned.", quoted(target)),
                    ));
                }
            }
            next = found.next;
        }
        Ok(())
    }

    fn objection_to_pruning(
        &self,
        missing: &[(&String, &Held)],
        is_whole: bool,
        has_any: bool,
        report: &IngestReport,
    ) -> Option<String> {
        let any = |is_so: &dyn Fn(&Held) -> bool| {
            missing.iter().find(|(_, held)| is_so(held)).map(|(_, held)| quoted(&held.known.page))
        };
        if !is_whole {
            Some("A folder of the source could not be read.".to_owned())
        } else if !has_any && !self.args.allow_empty_prune {
            Some("The source is empty. If that is meant, set `ingestallowemptyprune`.".to_owned())
        } else if let Some(page) = any(&|held| held.seal.is_none()) {
            Some(format!(
                "{page} has been edited. Delete it yourself, or take out its key `source_id` to keep it."
            ))
        } else if let Some(page) = any(&|held| held.filter != self.args.filter()) {
            Some(format!("{page} was ingested with other filters or another size limit. Prune with those."))
        } else if let Some(heir) = unwritten_heir(missing, report) {
            Some(format!("{} has the name of a file that is gone, and gets no page.", quoted(heir)))
        } else {
            (!report.conflicts.is_empty()).then(|| "There are conflicts.".to_owned())
        }
    }

    fn write(
        &self,
        drafts: &[Draft],
        sources: &Sources,
        held: &BTreeMap<String, Held>,
        report: &mut IngestReport,
    ) -> Result<()> {
        let concurrency = self.args.concurrency as usize;
        let requests =
            rayon::ThreadPoolBuilder::new().num_threads(concurrency).build().map_err(Error::internal)?;
        let mut rest = drafts;
        while let Some(first) = rest.first() {
            let (asks, mut bytes) = (first.mode == Mode::Distill, 0);
            let fits = |draft: &&Draft| {
                bytes += draft.converted.as_ref().map_or(0, |own| own.page.text.len() as u64);
                (draft.mode == Mode::Distill) == asks && bytes <= BATCH_BYTES
            };
            let most = if asks { BATCH_REQUESTS * concurrency } else { BATCH_PAGES };
            let batch;
            (batch, rest) = rest.split_at(rest.iter().take(most).take_while(fits).count().max(1));
            let done = AtomicUsize::new(drafts.len() - rest.len() - batch.len());
            let render = |draft: &Draft| {
                self.call.advance("Writing", done.fetch_add(1, Ordering::Relaxed), drafts.len());
                self.render(draft, sources, held.get(&draft.file.id))
            };
            let work = || batch.par_iter().map(render).collect::<Vec<_>>();
            let texts = if asks { requests.install(work) } else { work() };
            let (mut rewrites, mut outage) = (Vec::new(), None);
            for (draft, text) in batch.iter().zip(texts) {
                let (id, held) = (&draft.file.id, held.get(&draft.file.id));
                if asks {
                    let parts = draft
                        .converted
                        .as_ref()
                        .map(|own| distil::chunks(own.body(), self.args.chunk_chars as usize));
                    report.model_calls += parts.as_ref().map_or(1, Vec::len);
                    report.estimated_tokens += parts.into_iter().flatten().map(pages::tokens).sum::<usize>();
                }
                match text {
                    Ok(text) if held.is_some_and(|held| held.seal == Some(seal::of(&text))) => {
                        report.counts.unchanged += 1
                    }
                    Ok(text) => {
                        let warnings = draft.converted.iter().flat_map(|own| &own.warnings);
                        report.warnings.extend(warnings.map(|warning| Note::new(id, warning)));
                        let before = held.map(|held| held.revision.clone());
                        rewrites.push((
                            id.clone(),
                            Rewrite { path: draft.page.clone(), before, text: Some(text) },
                        ));
                    }
                    Err(error) => {
                        outage = outage.or((error.code == model::MODEL_ERROR).then(|| error.clone()));
                        report.failed.push(Note::new(id, error));
                    }
                }
            }
            self.call.check()?;
            let is_down = rewrites.is_empty();
            let written = self.commit(rewrites, report)?;
            report.written.extend(written);
            // Each further file would wait for the same retries.
            if let Some(error) = outage.filter(|_| is_down) {
                report.failed.extend(
                    rest.iter().map(|draft| Note::new(&draft.file.id, format!("It was not tried. {error}"))),
                );
                break;
            }
        }
        Ok(())
    }

    fn render(&self, draft: &Draft, sources: &Sources, held: Option<&Held>) -> Result<String> {
        let Draft { file, hash, mode, converted, page: to } = draft;
        self.call.check()?;
        let image = Converted::of_body("", None, file);
        let converted = converted.as_ref().unwrap_or(&image);
        let body = match &self.adviser {
            _ if *mode != Mode::Distill => converted.body().to_owned(),
            Some(adviser) if !self.args.dry_run && file.format == Format::Image => {
                let bytes = self.read(file).ok().filter(|bytes| sha1(bytes) == *hash);
                distil::described(
                    &bytes.ok_or_else(|| Error::new(Code::CONFLICT, "It changed meanwhile."))?,
                    adviser,
                    self.call,
                )?
            }
            Some(adviser) if !self.args.dry_run => {
                distil::distilled(converted, self.args.chunk_chars as usize, adviser, self.call)?
            }
            _ => String::new(),
        };
        let body = if *mode == Mode::Raw { body } else { pages::titled(&body, &converted.title) };

        let page = Page::parse("", pages::with_body(&converted.page, &body).as_bytes());
        let text = match file.format.is_prose() || *mode == Mode::Distill {
            true => {
                sources.relinked(&page, self.source.linking_path(file), to, &|path| self.source.outside(path))
            }
            false => page.text.clone(),
        };
        let now = pages::now();
        let mut defaults = vec![("title", converted.title.clone())];
        defaults.extend(
            pages::description(&page).filter(|_| *mode != Mode::Raw).map(|text| ("description", text)),
        );
        let created = held.and_then(|held| held.created.clone()).unwrap_or_else(|| now.clone());
        defaults.extend([("type", "reference".to_owned()), ("created", created), ("updated", now.clone())]);
        let keys = [
            ("source", file.id.clone()),
            ("source_ref", self.source.reference.clone()),
            ("source_hash", hash.clone()),
            ("source_id", self.source_id.clone()),
            ("source_section", self.section.clone()),
            ("source_mode", name_of(*mode)),
            ("ingested", now),
        ];
        let keys = keys.into_iter().chain(self.args.filter().map(|filter| ("source_filter", filter)));
        // Under its new name, `wiki-safe` would no longer know it for a log or a list of pages.
        let keys = keys.chain(
            wiki::publish::lists_pages(&file.id, &converted.page).then(|| ("private", "true".to_owned())),
        );
        pages::stamped(&text, defaults, keys.map(|(key, value)| (key, value.into())).collect())
    }

    /// Each comes with its file's id. Gives the pages that were changed.
    fn commit(&self, all: Vec<(String, Rewrite)>, report: &mut IngestReport) -> Result<Vec<String>> {
        let (files, rewrites): (Vec<_>, Vec<_>) = all.into_iter().unzip();
        let mut pages: Vec<_> = rewrites.iter().map(|rewrite| Some(rewrite.path.clone())).collect();
        if !self.args.dry_run && !rewrites.is_empty() {
            let verb = if rewrites[0].text.is_some() { "from" } else { "gone from" };
            let title = format!("{} page(s) {verb} {}", rewrites.len(), self.source.name);
            let label = Label { kind: ChangeKind::Ingest, title: &title, path: &self.section };
            let done = self.editor.rewrite(&rewrites, label, OnRefusal::ChangeTheRest, self.call)?;
            report.changes.extend(done.id);
            for (at, error) in done.refused {
                let list =
                    if error.code == Code::CONFLICT { &mut report.conflicts } else { &mut report.failed };
                list.push(Note::new(&files[at], error));
                pages[at] = None;
            }
        }
        Ok(pages.into_iter().flatten().collect())
    }
}
