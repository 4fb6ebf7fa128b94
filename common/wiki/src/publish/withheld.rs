//! Which pages are withheld, and which links lead to them.

use std::collections::BTreeSet;
use std::hash::Hash;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use crate::analysis::name_key;
use crate::index::is_control_page;
use crate::links::normalised;
use crate::page::{LinkKind, Page};
use crate::path;
use crate::store::Entry;

const CONTENTS_PAGES: [&str; 2] = ["SUMMARY.md", "_sidebar.md"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verdict {
    Served,
    /// A log, a generated index or a table of contents. It names other pages, withheld ones too.
    ListsPages,
    Private,
    /// Its front matter may be hiding a mark, and is itself not for strangers.
    Unreadable,
}

impl Verdict {
    pub fn on(entry: &Entry, page: &Page) -> Verdict {
        if has_unread_front_matter(page) {
            Verdict::Unreadable
        } else if is_marked(&page.front_matter.0) || has_bare_mark(&page.text) {
            Verdict::Private
        } else if [&entry.path].into_iter().chain(&entry.location).any(|path| lists_pages(path, page)) {
            Verdict::ListsPages
        } else {
            Verdict::Served
        }
    }
}

/// The pages whose very existence is not to be shown. A link's label is usually its page's title.
#[derive(Default, PartialEq)]
pub struct Secrets {
    routes: BTreeSet<String>,
    names: BTreeSet<String>,
    /// Differs for any other set of pages.
    pub fingerprint: u64,
}

impl Secrets {
    pub fn of<'a>(paths: impl Iterator<Item = &'a str>) -> Secrets {
        let routes: BTreeSet<_> = paths.map(key).collect();
        let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
        routes.hash(&mut hasher);
        let names = routes.iter().map(|route| path::file_name(route).to_owned()).collect();
        Secrets { routes, names, fingerprint: hasher.digest() }
    }

    /// Whether a link on the page `from` may lead to one. A link that is not relative is judged by name alone.
    /// In an Obsidian vault, any link may be meant by name.
    pub fn are_behind(&self, from: &str, target: &str, kind: LinkKind, is_obsidian: bool) -> bool {
        let target =
            percent_decode_str(target.split(['#', '?']).next().unwrap_or_default()).decode_utf8_lossy();
        let target = target.trim().trim_end_matches(['/', '\\']).trim_end_matches(".html");
        if self.routes.is_empty() || target.is_empty() || target.contains("://") {
            return false;
        }
        let is_named = self.names.contains(path::file_name(&key(target)));
        if kind == LinkKind::Wiki || target.starts_with('/') || (is_obsidian && is_named) {
            return is_named;
        }
        let bases = [path::parent(from), path::route(from), ""];
        bases.iter().filter_map(|base| normalised(base, target)).any(|page| self.routes.contains(&key(&page)))
    }
}

/// Whether a page at `path` names other pages, withheld ones too.
pub fn lists_pages(path: &str, page: &Page) -> bool {
    is_control_page(path, &page.tags) || CONTENTS_PAGES.contains(&path::file_name(path))
}

/// Whether its text keeps it from strangers.
pub fn is_withheld(page: &Page) -> bool {
    has_unread_front_matter(page) || is_marked(&page.front_matter.0) || has_bare_mark(&page.text)
}

fn key(page: &str) -> String {
    path::route(page)
        .split('/')
        .map(|segment| name_key(path::unnumbered(segment)))
        .collect::<Vec<_>>()
        .join("/")
}

fn has_unread_front_matter(page: &Page) -> bool {
    let mut start = page.text.trim_start();
    while let Some((_, after)) = start.strip_prefix("<!--").and_then(|comment| comment.split_once("-->")) {
        start = after.trim_start();
    }
    // Hugo also takes JSON.
    let is_json = start.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'));
    let is_fenced = ["---", "+++", ";;;"].iter().any(|fence| start.starts_with(fence));
    (page.body_start == 0 && (is_json || is_fenced)) || page.text.contains('\0')
}

/// At any depth, as in Hugo's `params`.
fn is_marked(fields: &Map<String, Value>) -> bool {
    fields.iter().any(|(key, value)| match value {
        Value::Object(inner) if is_marked(inner) => true,
        Value::String(text) => withholds(key, text),
        other => withholds(key, &other.to_string()),
    })
}

/// MkDocs and MultiMarkdown also take `Key: value` lines at the top, without fences.
pub(crate) fn has_bare_mark(text: &str) -> bool {
    let pairs = text.trim_start().lines().map_while(|line| line.split_once(':'));
    pairs.filter(|(_, value)| !value.trim().contains(' ')).any(|(key, value)| withholds(key, value))
}

fn withholds(key: &str, value: &str) -> bool {
    let value = value.trim().to_lowercase();
    let is_off = matches!(value.as_str(), "false" | "no" | "off" | "0");
    match key.trim().to_lowercase().as_str() {
        "private" | "draft" => !is_off && !matches!(value.as_str(), "null" | ""),
        "publish" | "published" => is_off,
        _ => false,
    }
}
