//! Reading the chosen pages of a source wiki.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use common::text::quoted;
use common::{Call, Error, Result};
use serde_json::Value;
use wiki::authoring::{is_control_page, with_keys};
use wiki::page::{Heading, Page};
use wiki::path::{self, comparable};
use wiki::publish::{Inheritance, Restriction, is_withheld, without_cascade};
use wiki::tools::search::SearchArgs;
use wiki::{Editor, EditorOptions, WikiOptions};

use super::scope::Scope;
use super::spec::{Matching, SourceSpec};
use super::topic;
use crate::pages;

#[derive(Default)]
pub struct Selection {
    /// By path.
    pub candidates: Vec<Candidate>,
    pub notes: Vec<String>,
}

pub struct Candidate {
    pub path: String,
    /// The page, or its chosen sections under its front matter and with its revision.
    pub page: Page,
    /// Whether `page` is taken only if the model finds it to be about `topic`.
    pub awaits_verdict: bool,
    /// The sections that `paths` takes whatever that verdict is.
    pub fallback: Option<Page>,
}

pub fn open(root: &Path) -> Result<Arc<Editor>> {
    let wiki =
        WikiOptions { wikiroot: Some(root.to_string_lossy().into_owned().into()), ..WikiOptions::default() };
    Editor::start(EditorOptions { wiki, wikiopsreadonly: true, ..EditorOptions::default() }, false, false)
}

/// A source's rules, log, generated indexes and stubs are its own, and are never chosen.
pub fn candidates(
    source: &SourceSpec,
    is_the_originals: bool,
    root: &Path,
    call: &Call,
) -> Result<Selection> {
    let wiki = open(root)?;
    let every_path = wiki.scan(call, |path, _| Some(path.to_owned()))?;
    let missing = |written: &str| {
        Error::argument(format!("{} has no page or section at {}.", quoted(&source.root), quoted(written)))
    };
    let mut selection = Selection::default();
    let mut selector =
        Selector { source, is_the_originals, paths: Vec::new(), exclusions: Vec::new(), hits: None };
    for written in &source.paths {
        selector.paths.push(Scope::among(written, &every_path).ok_or_else(|| missing(written))?);
    }
    for written in &source.exclude {
        match Scope::among(written, &every_path) {
            Some(scope) => selector.exclusions.push(scope),
            None if written.contains('*') => {
                let entry = quoted(written);
                return Err(Error::argument(format!(
                    "`exclude` takes folders and pages, and no pattern such as {entry}."
                )));
            }
            None => selection.notes.push(format!("The exclusion {} names no page.", quoted(written))),
        }
    }
    if let Some(query) = source.query.clone() {
        let hits = wiki.wiki(call).search(SearchArgs { query, ..SearchArgs::default() }, call)?.results;
        selector.hits = Some(hits.into_iter().map(|hit| hit.path).collect());
    }
    let inheritance = wiki.inheritance(call)?;
    selection.notes.extend(inheritance.problems.iter().cloned());
    let pages = wiki.scan(call, |path, bytes| {
        selector
            .may_take(path)
            .then(|| (path.to_owned(), with_marks(path, Page::parse(path, bytes), &inheritance)))
    })?;
    for scope in selector.paths.iter().filter(|scope| scope.heading.is_some()) {
        let mut covered = pages.iter().filter(|(path, _)| scope.covers(path)).peekable();
        if covered.peek().is_some() && covered.all(|(_, page)| matches!(scope.section(page), Ok(None))) {
            return Err(missing(scope.written));
        }
    }
    for (path, page) in pages {
        if !is_control_page(&path, &page.tags) && !page.is_redirect() {
            selector.add(path, page, &mut selection)?;
        }
    }
    Ok(selection)
}

/// `page` with the keys that keep it withheld in another wiki, and under other front matter.
fn with_marks(path: &str, mut page: Page, inheritance: &Inheritance) -> Page {
    let restriction = inheritance.restriction(path, &page);
    let cascade = without_cascade(&page);
    if page.warning.is_some() || (restriction == Restriction::default() && cascade.is_none()) {
        return page;
    }
    let text = pages::with_body(&page, &page.text[page.body_start..]);
    let mut keys = restriction.keys_beyond(Restriction::of(&Page::parse(path, text.as_bytes())));
    keys.extend(cascade);
    if keys.is_empty() {
        return page;
    }
    match with_keys(&text, &keys) {
        Ok(text) => {
            let mut marked = Page::parse(path, text.as_bytes());
            marked.revision = page.revision;
            marked
        }
        Err(_) => {
            page.warning =
                Some("is withheld in its wiki, and no mark can be added to its front matter".to_owned());
            page
        }
    }
}

struct Selector<'s> {
    source: &'s SourceSpec,
    is_the_originals: bool,
    paths: Vec<Scope<'s>>,
    exclusions: Vec<Scope<'s>>,
    /// The pages that `query` finds.
    hits: Option<BTreeSet<String>>,
}

impl Selector<'_> {
    fn unites(&self) -> bool {
        self.source.matching == Some(Matching::Any) && self.source.selector_count() > 1
    }

    /// What can be told from the path alone.
    fn may_take(&self, path: &str) -> bool {
        let is_excluded = self.exclusions.iter().any(|scope| scope.heading.is_none() && scope.covers(path))
            || (self.is_the_originals && is_the_originals_housekeeping(path));
        !is_excluded
            && (self.unites() || self.paths.is_empty() || self.paths.iter().any(|scope| scope.covers(path)))
    }

    fn has_tag(&self, page: &Page) -> bool {
        let wanted = &self.source.tags;
        if self.is_the_originals {
            return page.front_matter.tags().iter().any(|tag| wanted.contains(tag));
        }
        let is_wanted = |tag: &String| {
            wanted.iter().any(|wanted| comparable(tag) == comparable(wanted.trim_start_matches('#')))
        };
        page.tags.iter().any(is_wanted)
    }

    fn add(&self, path: String, page: Page, selection: &mut Selection) -> Result<()> {
        let mut sections = Vec::new();
        let mut is_named_whole = false;
        for scope in self.paths.iter().filter(|scope| scope.covers(&path)) {
            sections.extend(scope.section(&page)?.cloned());
            is_named_whole |= scope.heading.is_none();
        }
        // A skill works only as a whole.
        is_named_whole |= !sections.is_empty() && is_skill(&page);
        let by_tags = (!self.source.tags.is_empty()).then(|| self.has_tag(&page));
        let by_query = self.hits.as_ref().map(|hits| hits.contains(&path));
        let by_topic = self.source.topic.as_ref().map(|subject| topic::shares_a_word(subject, &page));

        let (mut is_whole, mut awaits_verdict);
        if self.unites() {
            let is_certain = is_named_whole || [self.source.all, by_tags, by_query].contains(&Some(true));
            awaits_verdict = !is_certain && by_topic == Some(true);
            is_whole = is_certain || awaits_verdict;
        } else if [by_tags, by_query, by_topic].contains(&Some(false)) {
            return Ok(());
        } else {
            awaits_verdict = by_topic.is_some();
            is_whole = is_named_whole || self.paths.is_empty();
        }

        for exclusion in self.exclusions.iter().filter(|scope| scope.covers(&path)) {
            // A heading that cannot be found may have been renamed, so any section might be the one meant.
            let excluded = exclusion.section(&page).ok().flatten();
            let is_apart = |section: &Heading| {
                excluded.is_some_and(|other| {
                    section.line_end < other.line_start || other.line_end < section.line_start
                })
            };
            if is_whole || !sections.iter().all(is_apart) {
                let entry = quoted(exclusion.written);
                selection.notes.push(format!(
                    "{entry} is excluded, so what surrounds it in {} is left out too.",
                    quoted(&path)
                ));
            }
            sections.retain(|section| is_apart(section) && !is_skill(&page));
            is_whole = false;
            awaits_verdict &= !self.unites();
        }

        let excerpt = excerpt(&path, &page, sections)?;
        if is_whole {
            let fallback = excerpt.filter(|_| self.unites());
            selection.candidates.push(Candidate { path, page, awaits_verdict, fallback });
        } else if let Some(page) = excerpt {
            selection.candidates.push(Candidate { path, page, awaits_verdict, fallback: None });
        }
        Ok(())
    }
}

/// The original passes over these at any depth, whoever wrote them.
fn is_the_originals_housekeeping(page: &str) -> bool {
    let page = page.to_lowercase();
    matches!(path::file_name(&page), "index.md" | "agents.md" | "log.md" | "logs.md")
        || page.split('/').any(|segment| matches!(segment, "log" | "logs" | "node_modules"))
}

fn is_skill(page: &Page) -> bool {
    let is = |key, value| page.front_matter.text(key).as_deref() == Some(value);
    is("schema", "mini-a.skill/v1") || is("type", "skill")
}

/// `sections` as a page of their own, or `None` if there are none.
fn excerpt(path: &str, page: &Page, mut sections: Vec<Heading>) -> Result<Option<Page>> {
    sections.sort_by_key(|section| section.line_start);
    sections.dedup_by(|inner, outer| inner.line_start <= outer.line_end);
    if sections.is_empty() {
        return Ok(None);
    }
    let texts: Vec<_> =
        sections.iter().map(|section| page.lines(section.line_start, section.line_end).trim_end()).collect();
    let text = pages::with_body(page, &pages::titled(&texts.join("\n\n"), &page.title));
    let mut excerpt = Page::parse(path, text.as_bytes());
    // The mark that keeps the page from strangers may be in a part that stays behind.
    if page.warning.is_none() && is_withheld(page) && !is_withheld(&excerpt) {
        excerpt = Page::parse(path, with_keys(&text, &[("private", Value::Bool(true))])?.as_bytes());
    }
    excerpt.revision.clone_from(&page.revision);
    excerpt.warning.clone_from(&page.warning);
    Ok(Some(excerpt))
}
