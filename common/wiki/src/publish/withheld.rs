//! What a page says of itself that bears on whether it is withheld.

use super::marks::{Marks, Rule};
use crate::index::is_control_page;
use crate::page::{Fenced, FrontMatter, Page, Placeholders};
use crate::path;
use crate::store::Entry;

const CONTENTS_PAGES: [&str; 3] = ["SUMMARY.md", "_sidebar.md", "_navbar.md"];
/// Keys that a site may make a page's address of, besides its aliases and its slug.
const NAMING_KEYS: [&str; 3] = ["title", "id", "redirect_from"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verdict {
    Served,
    /// A log, a generated index or a table of contents. It names other pages, withheld ones too.
    ListsPages,
    /// An edit is in conflict with the page's source, so its text may be out of date.
    Stale,
    Private,
    /// Its front matter may be hiding a mark, and is itself not for strangers.
    Unreadable,
}

impl Verdict {
    /// Whether even the page's existence is not to be shown.
    pub fn is_secret(self) -> bool {
        matches!(self, Verdict::Private | Verdict::Unreadable)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Facts {
    /// As far as marks and the scope have no say.
    pub verdict: Verdict,
    pub marks: Marks,
    /// For the pages below its folder.
    pub cascade: Vec<Rule>,
    /// The page that it is a symbolic link to.
    pub location: Option<String>,
    pub aliases: Vec<String>,
    pub slug: Option<String>,
    pub other_names: Vec<String>,
}

/// A page's text and its front matter, without a parse of its Markdown.
pub struct Source {
    pub text: String,
    pub fields: FrontMatter,
    pub body_start: usize,
}

impl Source {
    pub fn of(bytes: &[u8]) -> Source {
        let text = common::decode::normalized(bytes).text;
        let (fields, body_start) = FrontMatter::read(&text).unwrap_or_default();
        Source { text, fields, body_start }
    }

    pub fn own_marks(&self) -> Marks {
        own_marks(&self.text, &self.fields, self.body_start)
    }
}

impl Facts {
    pub fn of(entry: &Entry, Source { text, fields, body_start }: &Source) -> Facts {
        let is_unreadable = has_unread_front_matter(text, fields, *body_start);
        let is_listing = |path: &String| {
            // Some wikis call every page `index.md`, so the Markdown is parsed only where it may hold the tag.
            let needs_parse = path::file_name(path) == "index.md" && may_have_index_tag(text);
            is_listing(path, &if needs_parse { Page::parse("", text.as_bytes()).tags } else { fields.tags() })
        };
        let verdict = if is_unreadable {
            Verdict::Unreadable
        } else if [&entry.path].into_iter().chain(&entry.location).any(is_listing) {
            Verdict::ListsPages
        } else if fields.get("source_conflict").is_some() {
            Verdict::Stale
        } else {
            Verdict::Served
        };
        let folder = path::parent(&entry.path);
        let cascade = match fields.get("cascade") {
            _ if !stands_for_folder(&entry.path) => Vec::new(),
            _ if is_unreadable && text.to_lowercase().contains("cascade") => vec![Rule::hiding(folder)],
            cascade => cascade.map(|cascade| Rule::of_cascade(folder, cascade)).unwrap_or_default(),
        };
        let names = NAMING_KEYS.into_iter().filter_map(|key| fields.get(key));
        let names =
            names.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        Facts {
            verdict,
            marks: marks(text, fields, *body_start),
            cascade,
            location: entry.location.clone(),
            aliases: fields.aliases(),
            slug: fields.slug(),
            other_names: names.filter_map(|name| Some(name.as_str()?.to_owned())).collect(),
        }
    }

    /// Of a page that is no symbolic link. `bytes` is `None` if it cannot be read.
    pub fn at(page: &str, bytes: Option<&[u8]>) -> Facts {
        let entry = Entry { path: page.to_owned(), stamp: 0, size: 0, location: None };
        bytes.map_or_else(|| Facts::unread(&entry), |bytes| Facts::of(&entry, &Source::of(bytes)))
    }

    /// Of a file that cannot be read at all.
    pub fn unread(entry: &Entry) -> Facts {
        let cascade = Some(Rule::hiding(path::parent(&entry.path))).filter(|_| is_hugo_section(&entry.path));
        Facts {
            verdict: Verdict::Unreadable,
            cascade: Vec::from_iter(cascade),
            ..Facts::of(entry, &Source::of(b""))
        }
    }
}

/// Jekyll takes a post's date from its file's name.
pub fn post_date(page: &str) -> Option<jiff::Timestamp> {
    let date =
        path::file_name(page).get(..10).filter(|_| page.split('/').any(|folder| folder == "_posts"))?;
    crate::dates::parse(date).ok()
}

/// `_index.md`, also in another language, as `_index.fr.md`.
pub fn is_hugo_section(page: &str) -> bool {
    path::file_name(page).starts_with("_index.")
}

fn stands_for_folder(page: &str) -> bool {
    path::index_rank(page).is_some() || is_hugo_section(page)
}

/// Whether other pages may inherit from a page at this path, by a `cascade` or as parts of its bundle.
pub(crate) fn passes_marks_on(page: &str) -> bool {
    stands_for_folder(page) || path::file_name(page).starts_with("index.")
}

/// Whether a page at `path` names other pages, withheld ones too.
pub fn lists_pages(path: &str, page: &Page) -> bool {
    is_listing(path, &page.tags)
}

fn is_listing(path: &str, tags: &[String]) -> bool {
    is_control_page(path, tags)
        || CONTENTS_PAGES.iter().any(|name| name.eq_ignore_ascii_case(path::file_name(path)))
}

fn may_have_index_tag(text: &str) -> bool {
    let starts_with_index = |rest: &str| rest.get(..5).is_some_and(|word| word.eq_ignore_ascii_case("index"));
    text.split('#').skip(1).any(starts_with_index)
}

/// Whether its own text keeps it from strangers, at any time.
pub fn is_withheld(page: &Page) -> bool {
    own_marks(&page.text, &page.front_matter, page.body_start).hide_always()
}

/// Front matter that cannot be read counts as a mark.
pub fn own_marks(text: &str, fields: &FrontMatter, body_start: usize) -> Marks {
    if has_unread_front_matter(text, fields, body_start) {
        Marks::hiding()
    } else {
        marks(text, fields, body_start)
    }
}

pub(crate) fn has_bare_mark(text: &str) -> bool {
    Marks::of_bare_lines(text).hide_always()
}

fn marks(text: &str, fields: &FrontMatter, body_start: usize) -> Marks {
    let mut marks = Marks::of(&fields.0);
    marks.0.extend(Marks::of_repeated_keys(&text[..body_start]).0);
    marks.0.extend(Marks::of_bare_lines(text).0);
    marks.0.extend(Marks::of_inline_fields(text).0);
    marks
}

fn has_unread_front_matter(text: &str, fields: &FrontMatter, body_start: usize) -> bool {
    let mut start = text.trim_start();
    while let Some((_, after)) = start.strip_prefix("<!--").and_then(|comment| comment.split_once("-->")) {
        start = after.trim_start();
    }
    // Hugo also takes JSON.
    let is_json = start.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'));
    let is_fenced = ["---", "+++", ";;;"].iter().any(|fence| start.starts_with(fence));
    // A tool that adds front matter without seeing the first pushes that into the body.
    let body = &text[body_start..];
    let has_second = body_start > 0
        && Fenced::of(body).is_some()
        && FrontMatter::read(body).is_ok_and(|(second, _)| Marks::of(&second.0).hide_always());
    (body_start == 0 && (is_json || is_fenced))
        || has_second
        || fields.placeholders() == Placeholders::MayHideKeys
        || text.contains('\0')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_is_known_by_its_tag_in_the_front_matter_or_the_text() {
        for (text, verdict) in [
            ("---\ntags: [index]\n---\nPages", Verdict::ListsPages),
            ("Pages #Index", Verdict::ListsPages),
            ("See `#index` and [a](b#index).", Verdict::Served),
        ] {
            assert_eq!(Facts::at("a/index.md", Some(text.as_bytes())).verdict, verdict, "{text}");
        }
    }
}
