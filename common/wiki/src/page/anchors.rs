//! The names by which a link may point into a page.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use xxhash_rust::xxh3::xxh3_64;

use super::Page;
use super::headings::slug;
use crate::markup::pattern;
use crate::path::comparable;

/// Hashes, so that those of every page fit in memory.
#[derive(Debug, Default)]
pub struct Anchors(Vec<u64>);

impl Anchors {
    pub fn of(page: &Page) -> Anchors {
        let of_headings = page.headings.iter().flat_map(|heading| {
            [
                loose(&heading.id),
                loose(&heading.title),
                loose(&slug(&heading.title, |c| c.is_ascii_alphanumeric())),
            ]
        });
        let marked = marks(&page.text).map(|mark| loose(mark.as_str()));
        let mut hashes: Vec<_> = of_headings.chain(marked).map(|name| xxh3_64(name.as_bytes())).collect();
        hashes.sort_unstable();
        hashes.dedup();
        Anchors(hashes)
    }

    pub fn has(&self, anchor: &str) -> bool {
        let decoded = percent_decode_str(anchor).decode_utf8_lossy();
        // Obsidian writes a heading below another as `outer#inner`.
        let innermost = decoded.rsplit('#').next().unwrap_or_default();
        let is_known = |name: &str| self.0.binary_search(&xxh3_64(loose(name).as_bytes())).is_ok();
        // Browsers know these two in any page, and GitHub its lines.
        static UNIVERSAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:(?i:top)$|:~:|L\d+(?:-L\d+)?$)"));
        is_known(decoded.trim_start_matches("user-content-"))
            || is_known(innermost)
            || UNIVERSAL.is_match(anchor)
    }
}

/// The names that `text` gives to places: by an HTML id, an attribute list, or Obsidian's block mark.
pub(super) fn marks(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    static MARKED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?m) (?:id|name)=["']?([^"'\s<>]+)|\{:? *#([^\s}]+)|(\^[A-Za-z0-9-]+)[ \t]*$"#)
    });
    MARKED.captures_iter(text).filter_map(|found| found.iter().flatten().nth(1))
}

/// What the ids of a heading have in common, from one site generator to the next.
pub(super) fn loose(name: &str) -> String {
    comparable(name).chars().filter(|&c| c.is_alphanumeric() || c == '^').collect()
}
