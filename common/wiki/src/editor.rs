//! A wiki that is also linted and changed.

use std::path::PathBuf;

use common::{Call, Code, Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::lint::ReportCache;
use crate::tools::context::{Access, ContextArgs, ContextResult};
use crate::write::{Bounds, Journal, PENDING};
use crate::{Wiki, WikiOptions};

const DEFAULT_STALE_DAYS: u32 = 90;
const DEFAULT_CHANGES: usize = 200;
const DEFAULT_HISTORY_MIB: u64 = 256;

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct EditorOptions {
    #[serde(flatten)]
    pub wiki: WikiOptions,
    /// Offer only the tools that change nothing.
    #[serde(default)]
    pub wikiopsreadonly: bool,
    /// `ro` is the same as `wikiopsreadonly=true`.
    #[schemars(extend("default" = "rw"))]
    pub wikiaccess: Option<Access>,
    /// The default of `lint`'s `staleDays`.
    #[schemars(extend("default" = DEFAULT_STALE_DAYS, "x-aliases" = ["wikilintstaledays"]))]
    pub wikilintstaleddays: Option<u32>,
    /// How many changes are kept for `undo`.
    #[schemars(range(min = 1, max = 10_000), extend("default" = DEFAULT_CHANGES))]
    pub wikihistory: Option<usize>,
    /// How many MiB they may take. The last change is kept whatever its size.
    #[schemars(range(min = 1, max = 1_000_000), extend("default" = DEFAULT_HISTORY_MIB))]
    pub wikihistorymb: Option<u64>,
}

pub struct Editor {
    pub wiki: Wiki,
    /// `None` if nothing may be written.
    root: Option<PathBuf>,
    /// Where a writer would leave an unfinished change.
    pending: Option<PathBuf>,
    pub(crate) bounds: Bounds,
    pub(crate) stale_days: u32,
    pub(crate) reports: ReportCache,
}

impl Editor {
    /// Rolls back a change that a crash cut short, and gives an empty root its first pages.
    pub fn start(options: EditorOptions, long_lived: bool, may_create_root: bool) -> Result<Editor> {
        let is_read_only = options.wikiopsreadonly || options.wikiaccess == Some(Access::ReadOnly);
        let root = options.wiki.main_root().filter(|_| !is_read_only).map(std::path::absolute);
        let root =
            root.transpose().map_err(|error| Error::option(format!("`wikiroot` is unusable: {error}.")))?;
        let is_new =
            |root: &&PathBuf| may_create_root && !root.exists() && !crate::store::names_an_archive(root);
        if let Some(root) = root.as_ref().filter(is_new) {
            std::fs::create_dir_all(root).map_err(|error| {
                Error::option(format!("`wikiroot` cannot be created at {}: {error}.", root.display()))
            })?;
        }
        let root = root.filter(|root| root.is_dir());
        if let Some(root) = &root {
            Journal::recover_at(root)?;
        }
        let editor = Editor {
            pending: options.wiki.main_root().map(|root| root.join(PENDING)),
            wiki: Wiki::start(options.wiki, long_lived)?,
            root,
            bounds: Bounds {
                changes: options.wikihistory.unwrap_or(DEFAULT_CHANGES),
                bytes: options.wikihistorymb.unwrap_or(DEFAULT_HISTORY_MIB) << 20,
            },
            stale_days: options.wikilintstaleddays.unwrap_or(DEFAULT_STALE_DAYS),
            reports: ReportCache::default(),
        };
        match editor.is_writable() {
            true => editor.bootstrap()?,
            false if is_read_only => {}
            false => tracing::warn!(
                "only a folder in `wikiroot` can be written, so the tools that write are left out."
            ),
        }
        Ok(editor)
    }

    pub fn is_writable(&self) -> bool {
        self.root.is_some()
    }

    pub(crate) fn root(&self) -> Result<&PathBuf> {
        self.root.as_ref().ok_or_else(|| Error::new(Code::FORBIDDEN, "This wiki is read-only."))
    }

    pub fn context(&self, args: ContextArgs, call: &Call) -> Result<ContextResult> {
        let mut context = self.wiki.context(args, call)?;
        if !self.is_writable() && self.pending.as_ref().is_some_and(|pending| pending.exists()) {
            context
                .warnings
                .push("A change is being made, or was cut short. A writable start rolls it back.".to_owned());
        }
        let (access, hint) = match (self.is_writable(), context.managed) {
            (false, _) => (Access::ReadOnly, "Use lint to find faults, and search and read to look at them."),
            (true, true) => (
                Access::ReadWrite,
                "Read AGENTS.md for the rules. Search before you add a page, and pass read's revision to edit.",
            ),
            (true, false) => (
                Access::ReadWrite,
                "Search before you add a page, and pass read's revision to edit. No dates, indexes or log are kept here unless maintain op=init is asked for.",
            ),
        };
        Ok(ContextResult { access, hint, ..context })
    }
}
