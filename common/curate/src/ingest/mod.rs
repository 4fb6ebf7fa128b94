//! Ingestion: a source's files become pages, and stay in step with it.

mod convert;
pub(crate) mod distil;
mod examine;
mod failures;
mod fetch;
mod filter;
mod git;
mod holdings;
mod merge;
mod options;
mod prune;
mod render;
mod report;
mod run;
mod scans;
mod secrets;
mod source;
mod stale;
mod stamp;
mod update;
mod write;

use common::confined::RelativePath;
use common::text::quoted;
use common::{Call, Error, Result};
pub use options::IngestArgs;
pub use report::IngestReport;
use wiki::authoring::{self, ChangeKind};

use self::filter::Filters;
use self::holdings::Holdings;
use self::options::Mode;
use self::report::Note;
use self::run::Run;
use self::source::Source;
use crate::Curator;
use crate::pages::slug;

impl Curator {
    pub fn ingest(&self, args: IngestArgs, call: &Call) -> Result<IngestReport> {
        if !args.dry_run {
            self.check_writable()?;
        }
        let adviser = self.editor.adviser()?;
        if args.mode == Mode::Distill && adviser.is_none() && !args.dry_run {
            return Err(Error::option(
                "The mode `distill` needs `model`, or OAF_MODEL. `normalize` and `raw` need none.",
            ));
        }
        if args.allow_empty_prune && !args.prune {
            return Err(Error::argument("Allowing an empty prune has no meaning without pruning."));
        }
        let source = Source::open(&args, &self.allowed, call)?;
        if args.prune && source.folder().is_none() {
            return Err(Error::argument("Only a folder or a repository can be pruned."));
        }
        let section = match &args.section {
            Some(typed) => {
                RelativePath::parse(typed)?.as_str().split('/').map(slug).collect::<Vec<_>>().join("/")
            }
            None => slug(&source.name),
        };
        if args.section.as_deref().is_some_and(|typed| !typed.contains(char::is_alphanumeric)) {
            return Err(Error::argument("The section must name a folder of the wiki."));
        }
        authoring::check_path(&format!("{section}/page.md"))?;
        let wiki = self.editor.folder().and_then(|folder| folder.canonicalize().ok());
        if let Some((wiki, root)) = wiki.as_ref().zip(source.folder())
            && root.path().starts_with(wiki)
        {
            return Err(Error::argument("The source lies in the wiki. Give another `wikiroot`."));
        }

        call.advance("Looking for files", 0, 1);
        let mut filters = Filters::of(&args);
        let found = source.discover(&mut filters, wiki.as_deref(), call)?;
        let source_id = args.source_id.as_deref().map_or(source.id.clone(), common::text::one_line);
        let mut holdings = Holdings::of(&self.editor, &source_id, &section, call)?;
        holdings.follow_changes_of_case(&found.files, &source);
        // A filter may match in a folder that could not be read.
        let complaint = filters.complaint().filter(|_| found.errors.is_empty());
        check_names(&args, complaint.as_deref(), &holdings)?;
        let inheritance = source.inheritance(&found);
        let run = Run {
            editor: &self.editor,
            args: &args,
            source: &source,
            inheritance,
            adviser,
            section,
            source_id,
            call,
        };
        let mut report = run.work(found, holdings)?;
        report.warnings.extend(complaint.map(|complaint| Note::new(&source.name, complaint)));
        report
            .warnings
            .extend(run.inheritance.problems.iter().map(|problem| Note::new(&source.name, problem)));
        let has_failed =
            report.changes.is_empty() && report.counts.unchanged == 0 && !report.failed.is_empty();
        if !args.dry_run && !has_failed {
            let indexed = self
                .finish(ChangeKind::Ingest, !report.changes.is_empty(), call)
                .map_err(|error| wiki::after_changes(error, &report.changes))?;
            // Any one of the changes undoes them all, and the history keeps the last one longest.
            report.changes = Vec::from_iter(indexed.or(report.changes.last().copied()));
        }
        Ok(report.conclude(args.dry_run))
    }
}

/// Fails for a filter, or an item of `takeSource`, that means nothing in this source.
fn check_names(args: &IngestArgs, complaint: Option<&str>, holdings: &Holdings) -> Result<()> {
    // Filters that have made pages are no mistake: their files have gone since, and only they can prune those pages.
    let filter = args.filter();
    if let Some(complaint) = complaint.filter(|_| !holdings.pages.values().any(|held| held.filter == filter))
    {
        return Err(Error::argument(complaint));
    }
    let is_known = |typed: &&String| {
        holdings.pages.iter().any(|(file, held)| options::names(typed, file, &held.known.page))
    };
    match args.take_source.iter().find(|typed| !is_known(typed)) {
        Some(typed) => Err(Error::argument(format!(
            "{} in `ingesttakesource` is neither an ingested file of this source nor its page. Give the whole path.",
            quoted(typed)
        ))),
        None => Ok(()),
    }
}
