//! Ingestion: a source's files become pages, and stay in step with it.

mod convert;
pub(crate) mod distil;
mod fetch;
mod git;
mod holdings;
mod options;
mod run;
mod source;

use common::confined::RelativePath;
use common::{Call, Error, Result};
pub use options::{IngestArgs, IngestReport};
use wiki::authoring::{self, ChangeKind};

use self::holdings::Holdings;
use self::options::Mode;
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
        let found = source.discover(&args, wiki.as_deref(), call)?;
        let source_id = args.source_id.as_deref().map_or(source.id.clone(), common::text::one_line);
        let holdings = Holdings::of(&self.editor, &source_id, &section, call)?;
        let run =
            Run { editor: &self.editor, args: &args, source: &source, adviser, section, source_id, call };
        let mut report = run.work(found, holdings)?;
        if !args.dry_run {
            report.changes.extend(self.finish(ChangeKind::Ingest, !report.changes.is_empty(), call)?);
        }
        Ok(report.conclude(args.dry_run))
    }
}
