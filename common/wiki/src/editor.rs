//! A wiki that is also linted and changed.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use common::{Call, Error, POLL_CANCELLATION, Result};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::backend::{Kind, Origin};
use crate::graph::{Autosave, BuildOptions};
use crate::lint::{DEFAULT_STALE_DAYS, ReportCache};
use crate::source::unreadable;
use crate::tools::context::{Access, ContextArgs, ContextResult};
use crate::tools::reindex::Outlets;
use crate::wiki::Role;
use crate::write::remote::Shelf;
use crate::write::{Bounds, Journal, RECOVERED};
use crate::{Wiki, WikiOptions};

const DEFAULT_CHANGES: usize = 200;
const DEFAULT_HISTORY_MIB: u64 = 256;

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct EditorOptions {
    #[serde(flatten)]
    pub wiki: WikiOptions,
    #[serde(flatten)]
    pub building: BuildOptions,
    /// Offer only the tools that change nothing.
    #[serde(default)]
    pub wikiopsreadonly: bool,
    /// `ro` is the same as `wikiopsreadonly=true`.
    #[schemars(extend("default" = "rw"))]
    pub wikiaccess: Option<Access>,
    /// The default of `lint`'s `staleDays`. Without either, age counts only in a managed wiki.
    #[schemars(extend("default" = DEFAULT_STALE_DAYS, "x-aliases" = ["wikilintstaledays"]))]
    pub wikilintstaleddays: Option<u32>,
    /// How many changes are kept for `undo`.
    #[schemars(range(min = 1, max = 10_000), extend("default" = DEFAULT_CHANGES))]
    pub wikihistory: Option<usize>,
    /// How many MiB they may take. The last change is kept whatever its size.
    #[schemars(range(min = 1, max = 1_000_000), extend("default" = DEFAULT_HISTORY_MIB))]
    pub wikihistorymb: Option<u64>,
    /// An empty wiki gets its first pages with the first `rewrite`, so a command that fails leaves none.
    #[serde(skip)]
    pub defers_starter_pages: bool,
}

pub struct Editor {
    /// When the last attempt ended, and how.
    preparation: Mutex<Option<(Instant, Result<()>)>>,
    pub(crate) wiki: Wiki,
    /// `None` if nothing may be written.
    pub(crate) target: Option<Target>,
    pub(crate) outlets: Option<Outlets>,
    /// Whether a wiki that is missing may be made.
    may_create: bool,
    pub(crate) defers_starter_pages: bool,
    /// The main wiki's folder or archive.
    pub(crate) root: Option<PathBuf>,
    pub(crate) bounds: Bounds,
    pub(crate) stale_days: Option<u32>,
    pub(crate) reports: ReportCache,
    pub(crate) building: BuildOptions,
    pub(crate) autosave: Autosave,
}

pub(crate) enum Target {
    Folder(PathBuf),
    Remote(Arc<Shelf>),
}

impl Editor {
    /// Deals with a change that a crash cut short, and gives an empty wiki its first pages.
    pub fn start(options: EditorOptions, long_lived: bool, may_create: bool) -> Result<Arc<Editor>> {
        let is_read_only = options.wikiopsreadonly || options.wikiaccess == Some(Access::ReadOnly);
        let root = options.wiki.main_root().filter(|_| !is_read_only).map(std::path::absolute);
        let root =
            root.transpose().map_err(|error| Error::option(format!("`wikiroot` is unusable: {error}.")))?;
        let is_new = |root: &&PathBuf| may_create && !root.exists() && !crate::store::names_an_archive(root);
        if let Some(root) = root.as_ref().filter(is_new) {
            std::fs::create_dir_all(root).map_err(|error| {
                Error::option(format!("`wikiroot` cannot be created at {}: {error}.", root.display()))
            })?;
        }
        // The home has the backup of an interrupted change.
        if let Some(folder) = &options.wiki.homedir {
            common::home::move_to(folder.to_path_buf());
        }
        if let Some(root) = root.as_ref().filter(|root| root.is_dir()) {
            Journal::recover_at(root)?;
        }
        options.building.check(options.wiki.graph.is_on())?;
        let (named_root, retrieval) = (
            options.wiki.main_root().map(std::path::Path::to_owned),
            options.wiki.wikiretrievalconfig.clone(),
        );
        let wiki = Wiki::start_with(
            options.wiki,
            long_lived,
            if is_read_only { Role::Reader } else { Role::Writer },
        )?;
        let main = &wiki.members[0];
        let (target, bucket) = match &main.origin {
            Origin::Remote(distant) if !is_read_only => {
                let shelf = |history| {
                    Arc::new(Shelf::new(
                        distant.pages.clone(),
                        history,
                        distant.kind == Kind::S3,
                        &distant.identity,
                    ))
                };
                (distant.history.clone().map(shelf).map(Target::Remote), distant.bundle.clone())
            }
            _ => (root.filter(|root| root.is_dir()).map(Target::Folder), None),
        };
        let file = retrieval.bundle_path.as_deref().map(std::path::Path::to_owned).filter(|_| !is_read_only);
        if file.is_some() && (main.cluster.is_some() || target.is_none()) {
            return Err(Error::option(
                "`bundlePath` needs a main wiki that can be written and has `wikiessearch=local`.",
            ));
        }
        let editor = Arc::new(Editor {
            preparation: Mutex::default(),
            outlets: (file.is_some() || bucket.is_some()).then(|| Outlets {
                file,
                bucket,
                limits: retrieval.limits(),
                includes_private: retrieval.bundle_private == Some(true),
            }),
            root: named_root,
            wiki,
            target,
            may_create,
            defers_starter_pages: options.defers_starter_pages,
            bounds: Bounds {
                changes: options.wikihistory.unwrap_or(DEFAULT_CHANGES),
                bytes: options.wikihistorymb.unwrap_or(DEFAULT_HISTORY_MIB) << 20,
            },
            stale_days: options.wikilintstaleddays,
            reports: ReportCache::default(),
            building: options.building,
            autosave: Autosave::default(),
        });
        if !editor.is_writable() && !is_read_only {
            tracing::warn!("this wiki cannot be written, so the tools that write are left out.");
        }
        if editor.wiki.members[0].kind() == Kind::Fs {
            editor.prepare(&Call::default())?;
        } else if long_lived {
            editor.prepare_in_background();
        }
        if long_lived {
            editor.start_autosave();
        }
        Ok(editor)
    }

    pub fn is_writable(&self) -> bool {
        self.target.is_some()
    }

    pub fn is_ready(self: &Arc<Self>) -> bool {
        let is_prepared = self.preparation.try_lock().map(|last| matches!(*last, Some((_, Ok(())))));
        if is_prepared == Some(false) {
            self.prepare_in_background();
        }
        is_prepared == Some(true) && self.wiki.is_ready()
    }

    /// For reading, which a failure to prepare does not rule out.
    pub fn wiki(&self, call: &Call) -> &Wiki {
        if self.preparation.try_lock().is_none_or(|last| last.is_none()) {
            let _ = self.prepare(call);
        }
        &self.wiki
    }

    fn prepare_in_background(self: &Arc<Self>) {
        let editor = self.clone();
        std::thread::spawn(move || {
            let _ = editor.prepare(&Call::default());
            editor.wiki.members[0].warm_up();
        });
    }

    /// Does its work once. A failure is given to those who waited for it, and the next caller tries again.
    pub(crate) fn prepare(&self, call: &Call) -> Result<()> {
        let since = Instant::now();
        let mut last = loop {
            match self.preparation.try_lock_for(POLL_CANCELLATION) {
                Some(last) => break last,
                None => call.check()?,
            }
        };
        if let Some((_, outcome)) = last.as_ref().filter(|(ended, outcome)| outcome.is_ok() || *ended > since)
        {
            return outcome.clone();
        }
        let outcome = self.make_writable();
        if let (Err(error), None, Some(Target::Remote(_))) = (&outcome, &*last, &self.target) {
            tracing::warn!("{error}");
        }
        last.insert((Instant::now(), outcome)).1.clone()
    }

    fn make_writable(&self) -> Result<()> {
        let failed = |cause| unreadable(&cause, true);
        let may_bootstrap = !self.defers_starter_pages;
        match &self.target {
            None => Ok(()),
            Some(Target::Folder(_)) => self.wiki.members[0]
                .store()
                .prepare()
                .map_err(failed)
                .and_then(|()| self.tidy_up(may_bootstrap)),
            Some(Target::Remote(shelf)) if self.may_create => {
                shelf.pages.create().map_err(failed).and_then(|()| self.tidy_up(may_bootstrap))
            }
            Some(Target::Remote(_)) => self.tidy_up(false),
        }
    }

    pub fn context(&self, args: ContextArgs, call: &Call) -> Result<ContextResult> {
        let mut context = self.wiki(call).context(args, call)?;
        if !self.is_writable() && self.root.as_deref().is_some_and(Journal::has_staged_change) {
            context
                .warnings
                .push("A change is being made, or was cut short. A writable start rolls it back.".to_owned());
        }
        if matches!(&self.target, Some(Target::Folder(root)) if root.join(RECOVERED).exists()) {
            context.warnings.push(format!(
                "`{RECOVERED}` holds files that were set aside after a crash. A person should take what is needed, and delete it."
            ));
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
