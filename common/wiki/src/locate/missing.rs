//! What to say of a path that leads to no page: what is there instead, or what may have been meant.

use common::text::{prefix_chars, quoted};
use common::{Call, Code, Error, Result};
use rayon::prelude::*;

use super::{Form, Place};
use crate::links::Atlas;
use crate::path::{self, comparable};
use crate::source::unreadable;
use crate::wiki::{Member, View, Wiki};

const NEAREST_SHOWN: usize = 3;
/// The share of its letters that a name must have in place to pass for a misspelling.
const MIN_LIKENESS: f64 = 0.65;

/// A wiki's files that are no pages, and its folders.
pub(crate) struct OtherFiles<'w> {
    member: &'w Member,
    /// Sorted.
    paths: Vec<String>,
}

impl Member {
    /// Lists the whole store, and so is only for a path that leads to no page.
    pub(crate) fn other_files(&self) -> Result<OtherFiles<'_>> {
        let listed =
            self.store().attachments().map_err(|cause| unreadable(&cause, self.source.is_remote()))?;
        let mut paths = listed.unwrap_or_default();
        paths.sort_unstable();
        Ok(OtherFiles { member: self, paths })
    }
}

impl OtherFiles<'_> {
    fn at(&self, typed: &str) -> Option<&str> {
        let wanted = comparable(typed);
        let exactly = self.paths.iter().find(|path| *path == typed);
        exactly.or_else(|| self.paths.iter().find(|path| comparable(path) == wanted)).map(String::as_str)
    }

    fn is_folder(&self, path: &str) -> bool {
        let prefix = format!("{path}/");
        let next = self.paths.get(self.paths.partition_point(|other| *other < prefix));
        next.is_some_and(|next| next.starts_with(&prefix)) || self.member.store().has_folder(path)
    }

    /// The folder's name as the store has it.
    pub fn folder(&self, typed: &str) -> Option<&str> {
        self.at(typed).filter(|path| self.is_folder(path))
    }

    /// Folders end in `/`.
    pub fn directly_in(&self, folder: &str) -> Vec<String> {
        let children = self.paths.iter().filter(|path| path::parent(path) == folder);
        children.map(|path| if self.is_folder(path) { format!("{path}/") } else { path.clone() }).collect()
    }

    /// The files that a link to `name` may mean.
    pub fn named(&self, name: &str) -> Vec<&str> {
        let ending = comparable(&format!("/{name}"));
        let alike = match self.at(name) {
            Some(path) => vec![path],
            None => self
                .paths
                .iter()
                .map(String::as_str)
                .filter(|path| comparable(path).ends_with(&ending))
                .collect(),
        };
        alike.into_iter().filter(|path| path::extension(path).is_some() && !self.is_folder(path)).collect()
    }
}

impl Wiki {
    /// The error for a path that leads to no `what`.
    pub(crate) fn missing(&self, what: &str, place: &Place<'_>, selector: &[String], call: &Call) -> Error {
        let views = match self.select(selector).and_then(|members| self.views(members, call)) {
            Ok((views, _)) => views,
            Err(error) => return error,
        };
        let member = place.members[0];
        let view = views.iter().find(|view| view.member.id == member.id);
        if let Some(Err(error)) = view.map(|view| check_nothing_there(view, place)) {
            return error;
        }
        let problem = format!("There is no {what} {}", quoted(&member.address(&place.path)));
        let near = nearest_pages(&views, &place.path);
        match near.first() {
            None => Error::new(Code::NOT_FOUND, format!("{problem}. Try `search`.")),
            Some(nearest) => {
                let message = format!("{problem}. The nearest page is {}.", quoted(nearest));
                Error::new(Code::NOT_FOUND, message).with("nearest", near)
            }
        }
    }
}

/// Says what it is, if a skipped page, another kind of file or a folder of those is at `place`.
fn check_nothing_there(view: &View<'_>, place: &Place<'_>) -> Result<()> {
    view.check_not_skipped(&place.path)?;
    let without_anchor = place.path.split('#').next().unwrap_or_default();
    let skipped = view.snapshot.skipped_atlas();
    if let Some(at) =
        [&place.path, without_anchor].into_iter().find_map(|path| skipped.names().at_path(&skipped, path))
    {
        return view.check_not_skipped(skipped.path(at));
    }
    if path::is_page(without_anchor) || view.snapshot.folder(&place.path).is_some() {
        return Ok(());
    }
    let files = view.member.other_files()?;
    let address = |path: &str| quoted(&view.member.address(path));
    if let Some(folder) = files.folder(&place.path) {
        let message =
            format!("{} is a folder that holds no pages. `browse` lists its files.", address(folder));
        return Err(Error::argument(message));
    }
    let by_name = || files.named(without_anchor).first().copied().filter(|_| place.form != Form::Path);
    match files.at(&place.path).or_else(|| files.at(without_anchor)).or_else(by_name) {
        Some(file) if !files.is_folder(file) => Err(Error::argument(format!(
            "{} is there, but it is no Markdown page. Open it with a tool for files.",
            address(file)
        ))),
        _ => Ok(()),
    }
}

/// Ranks by name first, since a page is more often moved or misspelt than renamed outright.
fn nearest_pages(views: &[View<'_>], wanted: &str) -> Vec<String> {
    const SHORTLIST: usize = 200;
    let route = |path: &str| comparable(path::route(path));
    let wanted = route(wanted);
    let wanted = prefix_chars(&wanted, 200);
    let likeness = |a: &str, b: &str| strsim::normalized_damerau_levenshtein(a, prefix_chars(b, 200));

    let pages =
        views.par_iter().flat_map(|view| view.snapshot.pages.par_iter().map(move |page| (view, page)));
    let mut ranked: Vec<_> = pages
        .map(|(view, page)| {
            let route = route(&page.path);
            let shared_start = route.bytes().zip(wanted.bytes()).take_while(|(a, b)| a == b).count();
            let by_name = strsim::jaro_winkler(path::file_name(wanted), path::file_name(&route));
            (by_name + 0.3 * shared_start as f64 / wanted.len().max(1) as f64, view, page)
        })
        .collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.truncate(SHORTLIST);
    ranked.retain(|(_, _, page)| is_near(path::file_name(wanted), path::file_name(&route(&page.path))));
    for (score, _, page) in &mut ranked {
        let route = route(&page.path);
        *score = likeness(path::file_name(wanted), path::file_name(&route)) + likeness(wanted, &route);
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.iter().take(NEAREST_SHOWN).map(|(_, view, page)| view.member.address(&page.path)).collect()
}

/// Whether one name could be a misspelling or a part of the other.
fn is_near(wanted: &str, name: &str) -> bool {
    const MIN_PART_BYTES: usize = 4;
    let name = prefix_chars(name, 200);
    let is_part =
        wanted.len().min(name.len()) >= MIN_PART_BYTES && (wanted.contains(name) || name.contains(wanted));
    is_part
        || strsim::damerau_levenshtein(wanted, name) <= 1
        || strsim::normalized_damerau_levenshtein(wanted, name) >= MIN_LIKENESS
}
