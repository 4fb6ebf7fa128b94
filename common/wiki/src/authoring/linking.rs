//! Links between files that become pages elsewhere. They are resolved by the wiki's own rule.

use std::collections::BTreeMap;

use crate::index::Record;
use crate::links::{self, Atlas, Names, encoded, normalised, spelled_out};
use crate::page::{Anchors, FrontMatter, LinkKind, Page, Reference, Role};
use crate::path;

/// A file that has a page, or is about to get one.
#[derive(Clone)]
pub struct Known {
    pub page: String,
    aliases: Vec<String>,
    slug: Option<String>,
}

impl Known {
    pub fn new(page: String, fields: &FrontMatter) -> Known {
        Known { page, aliases: fields.aliases(), slug: fields.text("slug") }
    }
}

pub struct Sources {
    /// Sorted by the file's path.
    files: Vec<(String, String)>,
    names: Names,
}

impl Atlas for Sources {
    fn path(&self, at: usize) -> &str {
        &self.files[at].0
    }

    fn position(&self, path: &str) -> Option<usize> {
        self.files.binary_search_by(|(own, _)| own.as_str().cmp(path)).ok()
    }

    fn names(&self) -> &Names {
        &self.names
    }
}

impl Sources {
    pub fn new(by_file: BTreeMap<String, Known>) -> Sources {
        let record = |known: &Known| Record {
            aliases: known.aliases.clone(),
            slug: known.slug.clone(),
            ..Record::default()
        };
        let records: Vec<_> = by_file.values().map(record).collect();
        let names = Names::of(by_file.keys().map(String::as_str).zip(&records));
        Sources { files: by_file.into_iter().map(|(file, known)| (file, known.page)).collect(), names }
    }

    /// The text of the file `from`, for the page `to`. `outside` gives the address of a path that has no page.
    pub fn relinked(&self, page: &Page, from: &str, to: &str, outside: &dyn Fn(&str) -> String) -> String {
        let mut references: Vec<_> = page.references.iter().collect();
        // Only Markdown keeps its anchors through a conversion.
        let anchors = (!path::is_page(from)).then(|| Anchors::of(page));
        references.sort_by_key(|reference| reference.span.start);
        let (mut text, mut done) = (String::with_capacity(page.text.len()), 0);
        for reference in references {
            let new = match self.target(from, reference) {
                _ if reference.link.role == Role::Anchor => {
                    let is_lost = anchors
                        .as_ref()
                        .zip(reference.link.anchor())
                        .is_some_and(|(own, anchor)| !own.has(anchor));
                    let start = reference.span.start;
                    (is_lost && reference.link.kind == LinkKind::Markdown)
                        .then(|| (start..start, outside(from)))
                }
                Some((file, target)) => {
                    let (span, new) = to_page(page, reference, to, target);
                    let drops_anchor = !path::is_page(file) && reference.link.kind == LinkKind::Markdown;
                    Some((span.start..if drops_anchor { reference.span.end } else { span.end }, new))
                }
                None => to_outside(page, reference, from, outside),
            };
            // The uses of one definition share its span.
            if let Some((span, new)) = new.filter(|(span, _)| span.start >= done) {
                text.extend([&page.text[done..span.start], &new]);
                done = span.end;
            }
        }
        text + &page.text[done..]
    }

    /// The text of the file `from`, with the page that each link leads to in place of the way there.
    /// However a link is spelled, and wherever the two files are, it then reads the same. Every line keeps its number.
    pub fn with_targets(&self, page: &Page, from: &str) -> String {
        let mut references: Vec<_> = page.references.iter().collect();
        references.sort_by_key(|reference| reference.span.start);
        let mut text = String::with_capacity(page.text.len());
        let mut done = 0;
        for reference in references {
            let span = reference.place_span(&page.text);
            if span.start >= done
                && !reference.link.place().is_empty()
                && !page.text[span.clone()].contains('\n')
                && let Some(at) = links::find(self, from, reference.link.place(), reference.link.kind, true)
            {
                text.extend([&page.text[done..span.start], &self.files[at].1]);
                done = span.end;
            }
        }
        text + &page.text[done..]
    }

    fn target(&self, from: &str, Reference { link, .. }: &Reference) -> Option<&(String, String)> {
        let place = link.decoded_place();
        let base = if place.starts_with('/') { "" } else { path::parent(from) };
        let exactly = normalised(base, &place).filter(|_| link.kind == LinkKind::Markdown);
        let at = exactly.and_then(|file| self.position(&file));
        Some(&self.files[at.or_else(|| links::find(self, from, link.place(), link.kind, false))?])
    }
}

type Replacement = (std::ops::Range<usize>, String);

fn to_page(page: &Page, reference: &Reference, to: &str, target: &str) -> Replacement {
    let span = reference.place_span(&page.text);
    if reference.link.kind == LinkKind::Markdown {
        return (span, encoded(&path::relative(path::parent(to), target)));
    }
    let (before, after) = (&page.text[..span.start], &page.text[reference.span.end..]);
    if !after.starts_with("]]") || !before.ends_with("[[") || before.ends_with("![[") {
        return (span, target.to_owned());
    }
    // The old name was the label.
    let is_in_table = before.rsplit('\n').next().is_some_and(|line| line.trim_start().starts_with('|'));
    let (anchor, bar) = (&page.text[span.end..reference.span.end], if is_in_table { "\\|" } else { "|" });
    let new = format!("{}{anchor}{bar}{}", path::without_extension(target), &page.text[span.clone()]);
    (span.start..reference.span.end, new)
}

fn to_outside(
    page: &Page,
    reference: &Reference,
    from: &str,
    outside: &dyn Fn(&str) -> String,
) -> Option<Replacement> {
    let (span, place) = (reference.place_span(&page.text), reference.link.decoded_place());
    if span.start < page.body_start {
        return None;
    }
    if reference.link.kind == LinkKind::Markdown {
        return Some((span, outside(&spelled_out(from, &place).unwrap_or_else(|| place.to_string()))));
    }
    let start = page.text[..span.start].trim_end_matches(' ').strip_suffix("[[")?.len();
    let end = span.end + page.text[span.end..].find("]]")?;
    let label = page.text[span.end..end].rsplit_once('|').map_or(&*place, |(_, label)| label);
    Some((start..end + 2, format!("[{label}]({})", outside(&place))))
}
