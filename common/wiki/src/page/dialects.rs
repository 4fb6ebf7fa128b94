//! What site generators and Obsidian add to CommonMark, as far as it bears on structure.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::markup::{pattern, span_at};

/// The text to parse, at the same offsets. A JSX tag on a line of its own is blanked, or CommonMark would take
/// what follows for HTML; so is Hugo's highlighted code. The flag says whether there was such a tag.
pub fn masked(body: &str) -> (Cow<'_, str>, bool) {
    static MASKED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^[ \t]*(?<jsx></?[A-Z][a-z][^<>\n]*>)[ \t]*$|^\{\{[<%] *highlight (?s:.*?)(?:/ *highlight *[>%]\}\}|\z)",
        )
    });
    let mut has_jsx = false;
    let blank = |found: &Captures<'_>| {
        has_jsx |= found.name("jsx").is_some();
        found[0].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect::<String>()
    };
    (MASKED.replace_all(body, blank), has_jsx)
}

/// MkDocs indents the content of `!!! note` and of tabs, which CommonMark takes for code.
pub fn opens_admonition(block: &str) -> bool {
    ["!!! ", "??? ", "???+ ", "=== "].iter().any(|mark| block.starts_with(mark))
}

/// The targets of `<a href>` and `<Link to>`, outside comments.
pub fn markup_targets(markup: &str) -> impl Iterator<Item = &str> {
    static TARGET: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?s)<!--.*?(?:-->|\z)|<(?:[aA]|Link)\s[^<>]*?(?:href|to)\s*=\s*["']([^"'<>]*)["']"#)
    });
    TARGET.captures_iter(markup).filter_map(|found| Some(found.get(1)?.as_str()))
}

/// The targets of Hugo's `ref` and `relref`, outside `code`.
pub fn hugo_targets<'a>(body: &'a str, code: &'a [Range<usize>]) -> impl Iterator<Item = &'a str> {
    static REF: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"\{\{[<%] *(?:rel)?ref +(?:path=)?(?:["`]([^"`\n{]+)|([^\s"`>%{]+))"#));
    REF.captures_iter(if body.contains("ref ") { body } else { "" }).filter_map(|found| {
        let start = found.get(0)?.start();

        found.get(1).or(found.get(2)).filter(|_| span_at(code, start).is_none()).map(|target| target.as_str())
    })
}

/// The target of a property that is a link, such as `up: "[[Home|label]]"`.
pub fn property_target(value: &str) -> Option<&str> {
    value.strip_prefix("[[")?.strip_suffix("]]")?.split('|').next()
}

/// Obsidian's `#tag` within `span`: after a space, and not just a number.
pub fn inline_tags(body: &str, span: Range<usize>) -> impl Iterator<Item = &str> {
    memchr::memchr_iter(b'#', &body.as_bytes()[span.clone()]).filter_map(move |at| {
        let (before, rest) = (&body[..span.start + at], &body[span.start + at + 1..]);
        before.chars().next_back().is_none_or(char::is_whitespace).then_some(())?;
        let tag =
            &rest[..rest.find(|c: char| !c.is_alphanumeric() && !"_-/".contains(c)).unwrap_or(rest.len())];
        (tag.len() <= 100 && tag.contains(char::is_alphabetic)).then_some(tag)
    })
}
