//! `mini-a wiki-safe`: a wiki that strangers can ask and cannot copy.
//!
//! `wiki::publish` decides what may be shown at all. This crate decides how much of it, and to whom: nothing
//! is disclosed before the [`ledger`] has been charged for it.

mod gate;
mod ledger;
mod limits;
mod options;
mod restricted;
mod tenants;
mod unrestricted;

use std::sync::Arc;

use common::checkup::{Finding, Verdict};
use common::options::Unsupported;
use common::{About, Asked, Call, Error, Gate, Mode, Result, Server, Tool, Trust, blocking};
use wiki::Wiki;
use wiki::publish::{Published, Scope};

use crate::gate::Door;
use crate::ledger::Storage;
use crate::options::SafeOptions;
use crate::restricted::Restricted;
use crate::tenants::Tenants;

pub struct WikiSafeServer {
    access: Access,
    door: Door,
}

enum Access {
    Restricted(Arc<Restricted>),
    /// The profile `off`.
    Unrestricted(Box<Wiki>),
}

impl Server for WikiSafeServer {
    const ABOUT: About = About {
        name: "wiki-safe",
        aliases: &["mcp-wiki-safe"],
        summary: "Let untrusted clients ask a wiki, within budgets and without learning its layout.",
        instructions: "Call `search` with a specific question, then `read` the result that fits best. \
            Searches and reads are rationed, and for a while a page gives only the excerpt that was read first.",
        examples: &[
            "wikiroot=docs onport=8888 wikirestrictprofile=moderate",
            "wikiroot=docs onport=8888 host=0.0.0.0 apitokens=tenants.yaml",
        ],
        trust: Trust::Public,
        sessions: false,
    };

    const UNSUPPORTED: &'static [&'static [Unsupported]] = &[wiki::READ_ONLY, wiki::UNSUPPORTED];

    type Options = SafeOptions;

    fn start(mut options: SafeOptions, mode: Mode) -> Result<Self> {
        let scope = Scope::new(
            ("wikirestrictinclude", &options.wikirestrictinclude),
            ("wikirestrictexclude", &options.wikirestrictexclude),
        )?;
        let long_lived = mode.is_long_lived();
        options.check(mode)?;
        let Some(limits) = options.limits() else {
            tracing::warn!(
                "`wikirestrictprofile=off`: clients see paths and whole pages, unmetered. Use it only for trusted ones."
            );
            let door = Door::new(&options, None);
            let wiki = Wiki::start_screened(options.wiki, scope, long_lived)?;
            return Ok(WikiSafeServer { access: Access::Unrestricted(Box::new(wiki)), door });
        };
        let tenants = Arc::new(Tenants::new(
            options.apitokens.as_deref(),
            limits,
            options.overrides.clone(),
            options.total(),
        )?);
        let door = Door::new(&options, Some(tenants.clone()));
        let storage = Storage::of(&options)?;
        options.drop_unrestricted();
        let wiki = Published::start(
            options.wiki,
            scope,
            tenants.audiences.clone(),
            options.wikirestrictcomponents,
            long_lived,
        )?;
        let ledger = storage.open(&wiki, mode)?;
        Ok(WikiSafeServer {
            access: Access::Restricted(Arc::new(Restricted { wiki, ledger, tenants })),
            door,
        })
    }

    fn examine(self: Arc<Self>, call: Call) -> Asked<'static, Vec<Finding>> {
        Box::pin(async move {
            let ledger = match &self.access {
                Access::Restricted(restricted) => restricted.ledger.examine().await,
                Access::Unrestricted(_) => Some(Finding::new(
                    "profile",
                    Verdict::Doubtful,
                    "With `off`, clients see paths and whole pages.",
                )),
            };
            let wiki = blocking(move || {
                Ok(match &self.access {
                    Access::Restricted(restricted) => restricted.wiki.examine(&call),
                    Access::Unrestricted(wiki) => wiki.examine(&call),
                })
            });
            Ok(wiki.await?.into_iter().chain(ledger).collect())
        })
    }

    fn tools() -> Vec<Tool<Self>> {
        vec![
            Tool::reads("search", "Search the wiki in plain words. Each result has a reference that read takes once, and soon. No results means that no page matches.")
                .running(async |server: Arc<Self>, args, call| server.restricted()?.search(args, call).await),
            Tool::reads("read", "Read the excerpt of a wiki page that a search has matched. A reference works only once. After a read, the rest of that page is held back for a while.")
                .running(async |server: Arc<Self>, args, call| server.restricted()?.read(args, call).await),
        ]
    }

    fn own_tools(&self) -> Vec<Tool<Self>> {
        match self.access {
            Access::Restricted(_) => Self::tools(),
            Access::Unrestricted(_) => unrestricted::tools(),
        }
    }

    fn is_ready(&self) -> bool {
        match &self.access {
            Access::Restricted(restricted) => restricted.wiki.is_ready(),
            Access::Unrestricted(wiki) => wiki.is_ready(),
        }
    }

    fn gate(&self) -> Option<&dyn Gate> {
        Some(&self.door)
    }
}

impl WikiSafeServer {
    fn restricted(&self) -> Result<Arc<Restricted>> {
        match &self.access {
            Access::Restricted(restricted) => Ok(restricted.clone()),
            Access::Unrestricted(_) => Err(Error::internal("a tool of another profile")),
        }
    }

    fn unrestricted(&self) -> Result<&Wiki> {
        match &self.access {
            Access::Unrestricted(wiki) => Ok(wiki),
            Access::Restricted(_) => Err(Error::internal("a tool of another profile")),
        }
    }
}
