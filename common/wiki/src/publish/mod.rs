//! A wiki as strangers may see it.
//!
//! Pages are withheld and redacted in the store, before anything is indexed. So no query can even probe for
//! a withheld page, a comment or a path: the index has never seen them.

mod excerpt;
mod redact;
mod scope;
mod screen;
mod unseen;
mod withheld;

use std::sync::Arc;

use common::checkup::Finding;
use common::{Call, Code, Error, Result};
pub use excerpt::{Focus, Selection, Size};
pub(crate) use redact::redacted;
pub use scope::Scope;
pub(crate) use screen::Screen;
pub(crate) use withheld::has_bare_mark;
pub use withheld::{is_withheld, lists_pages};

use crate::graph::hints::Reach;
use crate::locate::load;
use crate::search::{Corpus, Filter, snippet};
use crate::wiki::Role;
use crate::{Wiki, WikiOptions};

/// All that is said of how a page came to be hinted at.
const RELATED: &str = "Related page";

/// A wiki without its private pages, and with nothing in the rest but their prose.
pub struct Published(Arc<Wiki>);

/// A page that a query found.
#[derive(Debug)]
pub struct Lead {
    /// Its path, for the server alone.
    pub address: String,
    pub title: String,
    /// The page's own, or else the text that matched.
    pub description: String,
    pub focus: Focus,
}

impl Wiki {
    /// Like [`Wiki::start`], without private pages and those outside `scope`.
    pub fn start_screened(options: WikiOptions, scope: Scope, long_lived: bool) -> Result<Wiki> {
        Wiki::start_with(options, long_lived, Role::Screened(&Screen::new(scope, false)))
    }
}

impl Published {
    pub fn start(options: WikiOptions, scope: Scope, long_lived: bool) -> Result<Published> {
        let opt_ins = options.wikilexical.opt_ins;
        if opt_ins.ngrams || opt_ins.query_expansion {
            return Err(Error::option(
                "`wikilexical`'s `ngrams` and `queryExpansion` are refused, because they make every word a wildcard.",
            ));
        }
        let mut screen = Screen::new(scope, true);
        screen.keeps_ties = options.graph.is_on();
        let wiki = Arc::new(Wiki::start_with(options, long_lived, Role::Screened(&screen))?);
        let indexing = wiki.clone();
        std::thread::spawn(move || {
            if let Ok((views, _)) = indexing.views(&indexing.members, &Call::default()) {
                screen.log_summary(views.iter().map(|view| view.snapshot.pages.len()).sum());
            }
        });
        Ok(Published(wiki))
    }

    pub fn examine(&self, call: &Call) -> Vec<Finding> {
        self.0.examine(call)
    }

    pub fn is_ready(&self) -> bool {
        self.0.members.iter().filter(|member| member.readiness() != Some(true)).count() == 0
    }

    /// The best `count` pages within `scope`. It fails if any mount does, since it cannot say which is missing.
    pub fn find(&self, query: &str, count: usize, scope: &Scope, call: &Call) -> Result<Vec<Lead>> {
        let views = self.0.members.iter().map(|member| member.view(call)).collect::<Result<Vec<_>>>()?;
        let mut filter = Filter::new("", &[]);
        filter.scope = scope.is_narrow().then_some(scope);
        let corpus = Corpus::new(&views, &filter);
        let Some(ranking) = self.0.rank(query, count, &corpus, call)? else {
            return Ok(Vec::new());
        };
        let leads = ranking.pages.iter().map(|hit| {
            let stored = hit.page.stored()?;
            let passage = &stored.passages[hit.passages[0].0];
            let text = &stored.text[passage.span.clone()];
            let matched = ranking.highlighter(hit).focus(text);
            let description = match hit.page.description.as_str() {
                "" => snippet::summary(text, matched.clone()),
                own => own.to_owned(),
            };
            let (address, title) = (hit.member.address(&hit.page.path), hit.page.title.clone());
            Ok(Lead { address, title, description, focus: Focus::of(passage, &text[..matched.start]) })
        });
        let mut leads: Vec<_> = leads.collect::<Result<_>>()?;
        if let Some(reach) = Reach::of_hints(&self.0.graphs).filter(|_| leads.len() < count) {
            for hint in self
                .0
                .hints(&ranking.pages, &views, &filter, reach, &mut Vec::new())?
                .iter()
                .take(count - leads.len())
            {
                leads.push(Lead {
                    address: hint.member.address(&hint.page.path),
                    title: hint.page.title.clone(),
                    description: RELATED.to_owned(),
                    focus: Focus::of(&hint.page.stored()?.passages[0], ""),
                });
            }
        }
        Ok(leads)
    }

    /// Part of the page as it is now, or `None` if the page or that part is not to be had.
    pub fn excerpt(
        &self,
        address: &str,
        selection: &Selection,
        size: Size,
        scope: &Scope,
        call: &Call,
    ) -> Result<Option<String>> {
        let (member, path) = self.0.split_mount(address).unwrap_or((&self.0.members[0], address));
        member.view(call)?;
        let found = match load(member, path) {
            Err(error) if error.code == Code::UNAVAILABLE && member.source.is_remote() => return Err(error),
            found => found.ok().flatten(),
        };
        let found = found.filter(|found| scope.admits(&member.prefix, path, found.entry.location.as_deref()));
        Ok(found.and_then(|found| selection.of(&found.page, size)))
    }
}
