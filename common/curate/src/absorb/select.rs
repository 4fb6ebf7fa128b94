//! Reading the chosen pages of a source wiki.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use common::text::quoted;
use common::{Call, Error, Result};
use wiki::authoring::is_control_page;
use wiki::page::Page;
use wiki::tools::search::SearchArgs;
use wiki::{Editor, EditorOptions, WikiOptions};

use super::spec::SourceSpec;

pub fn open(root: &Path) -> Result<Arc<Editor>> {
    let wiki =
        WikiOptions { wikiroot: Some(root.to_string_lossy().into_owned().into()), ..WikiOptions::default() };
    Editor::start(EditorOptions { wiki, wikiopsreadonly: true, ..EditorOptions::default() }, false, false)
}

/// By path. A source's rules, log, generated indexes and stubs are its own.
pub fn chosen(source: &SourceSpec, root: &Path, call: &Call) -> Result<Vec<(String, Page)>> {
    let wiki = open(root)?;
    let found = source.query.clone().map(|query| {
        let hits = wiki.wiki(call).search(SearchArgs { query, ..SearchArgs::default() }, call)?.results;
        Ok::<_, Error>(hits.into_iter().map(|hit| hit.path).collect::<BTreeSet<_>>())
    });
    let found = found.transpose()?;
    let all = wiki.scan(call, |path, bytes| {
        source.admits_path(path).then(|| (path.to_owned(), Page::parse(path, bytes)))
    })?;
    if let Some(scope) =
        source.paths.iter().find(|scope| !all.iter().any(|(path, _)| SourceSpec::covers(scope, path)))
    {
        return Err(Error::argument(format!("{} has no page at {}.", quoted(&source.root), quoted(scope))));
    }
    let is_chosen = |(path, page): &(String, Page)| {
        source.admits_tags(page)
            && found.as_ref().is_none_or(|found| found.contains(path))
            && !is_control_page(path, &page.tags)
            && !page.is_redirect()
    };
    Ok(all.into_iter().filter(is_chosen).collect())
}
