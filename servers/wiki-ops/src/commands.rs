//! `mini-a ingest` and `mini-a absorb`, and the wiki's half of `mini-a dream`.

use std::path::Path;
use std::process::ExitCode;

use common::child::Helper;
use common::launch::Program;
use common::launch::job::{self, Job};
use common::options::{Prefixed, Treatment, Unsupported, UserPath};
use common::{About, Error, Result, Trust};
use curate::absorb::{AbsorbArgs, Op};
use curate::dream::{DreamArgs, DreamOptions, DreamReport, Mode};
use curate::ingest::IngestArgs;
use curate::{Allowed, Curator};
use schemars::JsonSchema;
use serde::Deserialize;
use wiki::tools::context::Access;
use wiki::{Editor, EditorOptions};

const LEDGER: &[Unsupported] = &[Unsupported {
    keys: &["ingestledger", "ingestindependent"],
    treatment: Treatment::Notice,
    reason: "each page holds its own provenance, and an interrupted run leaves nothing pending",
}];

/// For the operator, who may name any source.
fn curator(options: EditorOptions, may_create: bool) -> Result<Curator> {
    Ok(Curator { editor: Editor::start(options, false, may_create)?, allowed: Allowed::Any })
}

pub(crate) fn refuse_call(call: Option<&[String]>) -> Result<()> {
    call.map_or(Ok(()), |_| Err(Error::option("This command has no tools, so nothing goes after `--`.")))
}

pub struct Ingest;

#[derive(Deserialize, JsonSchema)]
pub struct IngestOptions {
    #[serde(flatten)]
    args: Prefixed<IngestArgs>,
    #[serde(flatten)]
    editor: EditorOptions,
}

impl Program for Ingest {
    const ABOUT: About = About {
        name: "ingest",
        aliases: &["mini-a-ingest"],
        summary: "Turn a folder, a git repository or a web page into wiki pages, and keep them in step.",
        instructions: "",
        examples: &[
            "ingestsource=./docs wikiroot=./wiki",
            "ingestsource=./docs wikiroot=./wiki ingestprune=true ingestdryrun=true",
            "ingestsource=https://github.com/rust-lang/rfcs ingestinclude=text/ wikiroot=./wiki",
        ],
        trust: Trust::Privileged,
        sessions: false,
    };
    const UNSUPPORTED: &'static [&'static [Unsupported]] = &[LEDGER, wiki::UNSUPPORTED];
    const HELPERS: &'static [Helper] = curate::HELPERS;

    type Options = IngestOptions;

    fn run(
        IngestOptions { args: Prefixed(args), mut editor }: IngestOptions,
        call: Option<&[String]>,
    ) -> Result<ExitCode> {
        refuse_call(call)?;
        if editor.wiki.wikiroot.is_none() && editor.wiki.main_root().is_some() {
            return Err(Error::option(
                "Give `wikiroot`, the wiki to fill. A folder that is missing is made.",
            ));
        }
        curate::check_source(&args)?;
        editor.wikiopsreadonly |= args.dry_run;
        // A dry run must not make the wiki, so it plans for an empty one.
        let is_missing = args.dry_run && editor.wiki.main_root().is_some_and(|root| !root.exists());
        let empty = is_missing.then(tempfile::tempdir).transpose().map_err(Error::internal)?;
        if let Some(empty) = &empty {
            editor.wiki.wikiroot = Some(empty.path().to_string_lossy().into_owned().into());
        }
        editor.wiki.is_indexed_on_demand = true;
        editor.defers_starter_pages = true;
        let root = editor.wiki.main_root().into_iter().flat_map(Path::ancestors);
        let new_folders: Vec<_> = root.take_while(|folder| !folder.exists()).map(Path::to_owned).collect();
        let outcome =
            curator(editor, true).and_then(|curator| Job::run(|job| curator.ingest(args, &job.call)));
        if !outcome.as_ref().is_ok_and(|report| report.ok) {
            for folder in new_folders {
                // A folder that has got anything meanwhile stays.
                let _ = std::fs::remove_dir(folder);
            }
        }
        let report = outcome?;
        let report = if job::is_read_by_a_person() { report.bounded() } else { report };
        job::conclude(&report, report.ok)
    }
}

pub struct Absorb;

#[derive(Deserialize, JsonSchema)]
pub struct AbsorbOptions {
    #[serde(flatten)]
    args: Prefixed<AbsorbArgs>,
    /// The folder of plans. By default, `.mini-a-wiki-absorb` in the wiki.
    absorboutput: Option<UserPath>,
    #[serde(flatten)]
    editor: EditorOptions,
}

impl Program for Absorb {
    const ABOUT: About = About {
        name: "absorb",
        aliases: &["mini-a-absorb"],
        summary: "Combine chosen pages of other wikis, by a plan that you review. It writes only with `wikiaccess=rw`.",
        instructions: "",
        examples: &[
            "wikiroot=./wiki wikiaccess=rw absorbop=plan absorbspec=\"[(root: ./ops, tags: [runbook]), (root: ./dev)]\"",
            "wikiroot=./wiki absorbop=show absorbplan=ID",
            "wikiroot=./wiki wikiaccess=rw absorbop=apply absorbplan=ID",
        ],
        trust: Trust::Privileged,
        sessions: false,
    };
    const UNSUPPORTED: &'static [&'static [Unsupported]] = &[wiki::UNSUPPORTED];

    type Options = AbsorbOptions;

    fn run(options: AbsorbOptions, call: Option<&[String]>) -> Result<ExitCode> {
        refuse_call(call)?;
        let AbsorbOptions { args: Prefixed(args), absorboutput, mut editor } = options;
        editor.wikiopsreadonly |= editor.wikiaccess != Some(Access::ReadWrite);
        editor.wiki.is_indexed_on_demand = true;
        let (op, curator) = (args.op, curator(editor, args.op == Op::Plan)?);
        let mut report = Job::run(|job| curator.absorb(args, absorboutput.as_deref(), &job.call))?;
        match report.diff.take_if(|_| op == Op::Show && job::is_read_by_a_person()) {
            Some(diff) => {
                job::conclude(&report, true)?;
                let more = diff.next_offset.map(|offset| format!("\nIt goes on with absorboffset={offset}."));
                common::launch::print(&common::launch::terminal::harmless(
                    &(diff.diff + &more.unwrap_or_default()),
                ))
            }
            None => job::conclude(&report, true),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct WikiDream {
    #[serde(flatten)]
    args: Prefixed<DreamArgs>,
    #[serde(flatten)]
    options: DreamOptions,
    #[serde(flatten)]
    editor: EditorOptions,
}

impl WikiDream {
    pub const UNSUPPORTED: &'static [Unsupported] = wiki::UNSUPPORTED;

    /// Whether the options name a wiki. The current folder is not taken for one unasked.
    pub fn is_named(&self) -> bool {
        self.editor.wiki.wikiroot.is_some() || self.editor.wiki.main_root().is_none()
    }

    pub fn run(self, is_dry: bool, job: &Job) -> Result<DreamReport> {
        let WikiDream { args: Prefixed(mut args), options, mut editor } = self;
        args.dry_run |= is_dry;
        let is_dry = args.dry_run || args.mode == Mode::Plan;
        if args.mode == Mode::Auto && !is_dry && editor.wikiaccess != Some(Access::ReadWrite) {
            return Err(Error::option(
                "`dreamwikimode=auto` lets a model edit pages, and so needs `wikiaccess=rw`.",
            ));
        }
        // A writable start would give an empty folder its first pages.
        let is_empty = |root: &Path| {
            root.read_dir().is_ok_and(|mut all| {
                all.all(|own| own.is_ok_and(|own| own.file_name().as_encoded_bytes().starts_with(b".")))
            })
        };
        editor.wikiopsreadonly |= is_dry && editor.wiki.main_root().is_some_and(is_empty);
        curator(editor, false)?.dream(
            args,
            &options,
            &|diff| job.confirm(diff, "Make these changes?"),
            &job.call,
        )
    }
}
