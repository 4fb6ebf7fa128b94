//! A wiki as strangers may see it.
//!
//! Pages are withheld and redacted in the store, before anything is indexed. So no query can even probe for
//! a withheld page, a comment or a path: the index has never seen them.

mod addresses;
mod bundled;
mod census;
mod excerpt;
mod exposure;
mod inheritance;
mod marks;
mod reach;
mod redact;
mod scope;
mod screen;
mod shown;
mod site;
mod withheld;

use std::path::Path;
use std::sync::Arc;

pub(crate) use bundled::PublicPart;
use common::checkup::Finding;
use common::text::one_line;
use common::{Call, Code, Error, Result};
pub use excerpt::{Excerpt, Extent, Focus, Selection, Size};
pub(crate) use exposure::Exposure;
pub use inheritance::{Inheritance, Keys, Restriction, without_cascade};
pub use redact::visible_text;
pub use scope::{Audiences, Scope};
pub(crate) use screen::Screen;
pub(crate) use withheld::{has_bare_mark, passes_marks_on};
pub use withheld::{is_withheld, lists_pages};

use crate::backend::Origin;
use crate::graph::hints::Reach;
use crate::index::Stored;
use crate::locate::load;
use crate::search::snippet::{self, Highlighter};
use crate::search::{Corpus, Filter, Ranked};
use crate::wiki::Role;
use crate::{Wiki, WikiOptions};

/// All that is said of how a page came to be hinted at.
const RELATED: &str = "Related page";
/// Shorter than a summary of `wiki`, since every result is paid for from the budget of characters.
const QUOTE_BYTES: usize = 200;
/// The share of the matching text's worth to a query from which a page's own description is shown instead.
const RELEVANT_DESCRIPTION: f32 = 0.8;
/// The share of a passage's worth that counts as all of it, since sums of the same terms differ by their rounding.
const WHOLE_WORTH: f32 = 0.999;
const PASSAGES_COMPARED: usize = 16;

/// A wiki without its private pages, and with nothing in the rest but their prose.
pub struct Published(Arc<Wiki>);

/// A page that a query found.
#[derive(Debug)]
pub struct Lead {
    /// Its path, for the server alone.
    pub address: String,
    pub title: String,
    /// The page's own if that bears on the query, or else the text that matched.
    pub description: String,
    /// Where the description is from, if it quotes the page's body.
    pub quote: Option<Extent>,
    pub focus: Focus,
}

/// Where the main wiki or a mount keeps its pages.
pub enum Place<'a> {
    Local(&'a Path),
    /// The store's address, without any secret.
    Remote(&'a str),
}

impl Wiki {
    /// Like [`Wiki::start`], without private pages and those outside `scope`.
    pub fn start_screened(options: WikiOptions, scope: Scope, long_lived: bool) -> Result<Wiki> {
        Wiki::start_with(options, long_lived, Role::Screened(&Screen::new(scope, false)))
    }
}

impl Published {
    /// `components` are those that are known to show their content.
    pub fn start(
        options: WikiOptions,
        scope: Scope,
        audiences: Audiences,
        components: Vec<String>,
        long_lived: bool,
    ) -> Result<Published> {
        let opt_ins = options.wikilexical.opt_ins;
        if opt_ins.ngrams || opt_ins.query_expansion {
            return Err(Error::option(
                "`wikilexical`'s `ngrams` and `queryExpansion` are refused, because they make every word a wildcard.",
            ));
        }
        let mut screen = Screen::new(scope, true);
        screen.keeps_ties = options.graph.is_on();
        screen.audiences = audiences;
        screen.components = components;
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

    pub fn places(&self) -> impl Iterator<Item = Place<'_>> {
        self.0.members.iter().filter_map(|member| match &member.origin {
            Origin::Nothing => None,
            Origin::Local(root) => Some(Place::Local(root)),
            Origin::Mirror(_, distant) | Origin::Remote(distant) => Some(Place::Remote(&distant.identity)),
        })
    }

    /// The best `count` pages within `scope`, or `None` if `query` has no word to look up. It fails if any mount
    /// does, since it cannot say which is missing.
    pub fn find(&self, query: &str, count: usize, scope: &Scope, call: &Call) -> Result<Option<Vec<Lead>>> {
        let views = self.0.members.iter().map(|member| member.view(call)).collect::<Result<Vec<_>>>()?;
        let mut filter = Filter::new("", &[]);
        filter.scope = scope.is_narrow().then_some(scope);
        let corpus = Corpus::new(&views, &filter);
        let Some(ranking) = self.0.rank(query, count, &corpus, call)? else {
            return Ok(None);
        };
        let leads = ranking.pages.iter().map(|hit| Lead::of(hit, ranking.highlighter(hit)));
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
                    quote: None,
                    focus: Focus::of(&hint.page.stored()?.passages[0], ""),
                });
            }
        }
        Ok(Some(leads))
    }

    /// Part of the page as it is now, or `None` if the page or that part is not to be had.
    pub fn excerpt(
        &self,
        address: &str,
        selection: &Selection,
        size: Size,
        scope: &Scope,
        call: &Call,
    ) -> Result<Option<Excerpt>> {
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

/// The place of the passage to offer. One read must do, so a title or a heading that has all of the query that the best
/// passage has goes first: its text is about the question, while that passage may only repeat its words.
fn answering_passage(hit: &Ranked<'_>, stored: &Stored, highlighter: &Highlighter) -> usize {
    let best = hit.passages[0].0;
    let worth = highlighter.worth(&stored.text[stored.passages[best].span.clone()]);
    let names_the_subject = |heading: &str| worth > 0.0 && highlighter.worth(heading) >= worth * WHOLE_WORTH;
    if names_the_subject(&hit.page.title) {
        return 0;
    }
    let matching = hit.passages.iter().take(PASSAGES_COMPARED).map(|(at, _)| *at);
    matching.filter(|at| names_the_subject(&stored.passages[*at].heading)).min().unwrap_or(best)
}

impl Lead {
    fn of(hit: &Ranked<'_>, highlighter: &Highlighter) -> Result<Lead> {
        let stored = hit.page.stored()?;
        let passage = &stored.passages[answering_passage(hit, &stored, highlighter)];
        let text = &stored.text[passage.span.clone()];
        let matched = highlighter.densest(text, QUOTE_BYTES * 3 / 4);
        let mut lead = Lead {
            address: hit.member.address(&hit.page.path),
            title: hit.page.title.clone(),
            description: hit.page.description.clone(),
            quote: None,
            focus: Focus::of(passage, &text[..matched.start]),
        };
        if lead.description.is_empty()
            || highlighter.worth(&lead.description)
                < RELEVANT_DESCRIPTION * highlighter.worth(&text[matched.clone()])
        {
            let quoted = snippet::window(text, matched.clone(), QUOTE_BYTES);
            lead.quote = Some(Extent::of(text, passage.line_start, quoted));
            lead.description = one_line(&snippet::excerpt(text, matched, QUOTE_BYTES));
        }
        Ok(lead)
    }
}
