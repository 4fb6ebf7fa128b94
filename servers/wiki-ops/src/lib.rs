//! `mini-a wiki-ops`: edit, lint and maintain a wiki.

mod commands;
mod manager;

use std::sync::Arc;

use common::checkup::Finding;
use common::child::Helper;
use common::options::{Treatment, Unsupported};
use common::{About, Asked, Call, Mode, Result, Server, Tool, Trust, blocking};
use curate::dream::DreamOptions;
use curate::{Allowed, Curator};
use schemars::JsonSchema;
use serde::Deserialize;
use wiki::tools::lint::LintResult;
use wiki::tools::{read, search, show};
use wiki::{Editor, EditorOptions};

pub use self::commands::{Absorb, Ingest, WikiDream};
pub use self::manager::Manager;

const LINT_INTERNALS: &[Unsupported] = &[Unsupported {
    keys: &["wikilintstreamthreshold", "wikilintmaxpairs"],
    treatment: Treatment::Notice,
    reason: "lint has one mode, and does not compare all pairs of pages",
}];

pub struct WikiOpsServer(Arc<Editor>, Curation);

struct Curation {
    curator: Curator,
    dreams: DreamOptions,
}

#[derive(Deserialize, JsonSchema)]
pub struct WikiOpsOptions {
    #[serde(flatten)]
    editor: EditorOptions,
    /// The folders and the starts of addresses that the tools `ingest` and `absorb` may read. With none, they are left out.
    #[serde(default)]
    ingestallow: Vec<String>,
    #[serde(flatten)]
    dreams: DreamOptions,
}

impl Server for WikiOpsServer {
    const ABOUT: About = About {
        name: "wiki-ops",
        aliases: &["mcp-wiki-ops"],
        summary: "Edit, move and lint the pages of a wiki, with undo.",
        instructions: "Maintains a Markdown wiki that others edit too. Call `search` before you add a page. Call `read` \
            before you change one, pass its revision on, and change only the text, section or keys that need it. \
            Never move a page by writing a copy: moving it repairs its links. `lint` finds faults.",
        examples: &[
            "wikiroot=~/notes",
            "wikiroot=docs -- lint severity=error",
            "wikiroot=docs -- maintain op=move path=time.md to=servers/ dryRun=true",
            "wikibackend=s3 wikibucket=team wikimounts=\"[(name: old, root: docs)]\" -- maintain op=copy path=@old",
        ],
        trust: Trust::Privileged,
        sessions: false,
    };

    const UNSUPPORTED: &'static [&'static [Unsupported]] = &[LINT_INTERNALS, wiki::UNSUPPORTED];

    const HELPERS: &'static [Helper] = curate::HELPERS;

    type Options = WikiOpsOptions;

    fn start(
        WikiOpsOptions { editor: mut options, ingestallow, dreams }: WikiOpsOptions,
        mode: Mode,
    ) -> Result<Self> {
        let allowed = Allowed::only(&ingestallow)?;
        options.wikiopsreadonly |= matches!(mode, Mode::Checkup { .. });
        // A mistyped root must fail a lint in someone's CI, not become a new and faultless wiki.
        let may_create_root = mode != Mode::OneCall { writes: false };
        let editor = Editor::start(options, mode.is_long_lived(), may_create_root)?;
        Ok(WikiOpsServer(editor.clone(), Curation { curator: Curator { editor, allowed }, dreams }))
    }

    fn writable(&self) -> bool {
        self.0.is_writable()
    }

    fn is_ready(&self) -> bool {
        self.0.is_ready()
    }

    fn examine(self: Arc<Self>, call: Call) -> Asked<'static, Vec<Finding>> {
        Box::pin(blocking(move || Ok(self.0.wiki(&call).examine(&call))))
    }

    fn tools() -> Vec<Tool<Self>> {
        vec![
            Tool::reads("context", "Overview of the wiki: size, top folders, recent changes, and whether it is managed.")
                .blocking(|Self(editor, _), args, call| editor.context(args, call)),
            Tool::reads("search", search::DESCRIPTION)
                .shown_as(show::search)
                .blocking(|Self(editor, _), args, call| editor.wiki(call).search(args, call)),
            Tool::reads("read", read::DESCRIPTION)
                .shown_as(show::read)
                .blocking(|Self(editor, _), args, call| editor.wiki(call).read(args, call)),
            Tool::reads("lint", "Find the wiki's broken links and pages and, if it is managed, missing keys, unlisted pages and duplicates, each with a fix.")
                .shown_as(show::lint)
                .fails_if(|result: &LintResult| !result.passed)
                .blocking(|Self(editor, _), args, call| editor.lint(args, call)),
            Tool::destroys("edit", "Create a wiki page, or change an exact text, a section, lines, front-matter keys or all of one. The rest stays as it is.")
                .blocking(|Self(editor, _), args, call| editor.edit(args, call)),
            Tool::destroys("maintain", "Move, copy, delete or erase wiki pages, write indexes, repair faults, or undo a change.")
                .blocking(|Self(editor, _), args, call| editor.maintain(args, call)),
            Tool::adds("reindex", "Rebuild the wiki's search index, and publish it for replicas if that is set up. Changes are indexed here as they happen.")
                .blocking(|Self(editor, _), args, call| editor.reindex(args, call)),
            Tool::adds("graph_build", "Save the wiki's graph of links, tags and concepts, and export it.")
                .blocking(|Self(editor, _), args, call| editor.graph_build(args, call)),
            Tool::destroys("graph_falkor", "Run a Cypher query on the wiki's graph in FalkorDB. With no query, bring that up to date.")
                .blocking(|Self(editor, _), args, call| editor.graph_falkor(args, call)),
            Tool::destroys("dream", "Tend the whole wiki in one pass that can be undone: repairs, indexes, and what a model proposes.")
                .fails_if(|report: &curate::dream::DreamReport| !report.ok)
                .blocking(|Self(_, own), args, call| Ok(own.curator.dream(args, &own.dreams, &|_| false, call)?.bounded())),
            Tool::destroys("ingest", "Turn a folder, a git repository or a web page into wiki pages, or bring those up to date. Edits are merged.")
                .open_world()
                .fails_if(|report: &curate::ingest::IngestReport| !report.ok)
                .blocking(|Self(_, own), args, call| Ok(own.curator.ingest(args, call)?.bounded())),
            Tool::destroys("absorb", "Take chosen pages from other wikis: plan, show the plan's diff, then apply it.")
                .blocking(|Self(_, own), args, call| own.curator.absorb(args, None, call)),
        ]
    }

    fn own_tools(&self) -> Vec<Tool<Self>> {
        Self::tools()
            .into_iter()
            .filter(|tool| tool.name() != "graph_falkor" || self.0.has_falkor())
            .filter(|tool| {
                !["ingest", "absorb"].contains(&tool.name()) || !self.1.curator.allowed.is_nothing()
            })
            .collect()
    }

    fn close(&self) -> Asked<'_, ()> {
        let editor = self.0.clone();
        Box::pin(blocking(move || {
            editor.save_graph_if_due();
            Ok(())
        }))
    }
}
