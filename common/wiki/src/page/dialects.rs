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

/// Whether a block opens an admonition, a definition, a container, a tag or a template.
pub fn may_hold_indented_prose(block: &str) -> bool {
    let opens =
        |line: &str| opens_admonition(line) || line.starts_with(['<', '{', ':']) || line.starts_with("///");
    block.lines().any(|line| opens(line.trim_start()))
}

/// The targets of `<a href>`, `<Link to>` and media, outside comments. The flag is set for media.
pub fn markup_targets(markup: &str) -> Vec<(Range<usize>, bool)> {
    static TAG: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?s)<!--.*?(?:-->|\z)|<((?i:a|img|video|audio|source)|Link)\s[^<>]*"));
    static TARGET: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"\s((?i:href|to|src|srcset|poster))\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'{]+))"#)
    });
    static CANDIDATE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|,)\s*([^\s,]+)"));
    let mut targets = Vec::new();
    for tag in TAG.captures_iter(markup).filter(|tag| tag.get(1).is_some()).map(|tag| tag.get_match()) {
        for found in TARGET.captures_iter(tag.as_str()) {
            let (name, Some(value)) = (found[1].to_lowercase(), found.iter().skip(2).flatten().next()) else {
                continue;
            };
            let spans = match &*name {
                "srcset" if !value.as_str().contains("data:") => CANDIDATE
                    .captures_iter(value.as_str())
                    .filter_map(|one| Some(one.get(1)?.range()))
                    .collect(),
                _ => Vec::from_iter(Some(0..value.len())),
            };
            let start = tag.start() + value.start();
            targets.extend(
                spans
                    .into_iter()
                    .map(|span| (start + span.start..start + span.end, !matches!(&*name, "href" | "to"))),
            );
        }
    }
    targets
}

/// Markdown links in a block of HTML, which some generators render and CommonMark does not.
pub fn targets_within_markup(markup: &str) -> impl Iterator<Item = Range<usize>> {
    static TARGET: LazyLock<Regex> = LazyLock::new(|| pattern(r"`[^`]*`|\]\(([^\s()<>]+)[\s)]"));
    let is_code = ["<pre", "<code", "<script", "<style", "<textarea", "<!--", "```"]
        .iter()
        .any(|mark| markup.contains(mark));
    TARGET.captures_iter(if is_code { "" } else { markup }).filter_map(|found| Some(found.get(1)?.range()))
}

/// Whether `[[target]]` is more likely an index, a matrix or a table of contents than a link.
pub fn is_no_wikilink(before: &str, target: &str) -> bool {
    before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '$')
        || (target.contains(',') && !target.contains(char::is_alphabetic))
        || ["toc", "_toc_", "_tosp_"].iter().any(|mark| mark.eq_ignore_ascii_case(target))
}

/// The targets of Hugo's `ref` and `relref`, outside `code`.
pub fn hugo_targets<'a>(body: &'a str, code: &'a [Range<usize>]) -> impl Iterator<Item = Range<usize>> {
    static REF: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"\{\{[<%] *(?:rel)?ref +(?:path=)?(?:["`]([^"`\n{]+)|([^\s"`>%{]+))"#));
    REF.captures_iter(if body.contains("ref ") { body } else { "" }).filter_map(|found| {
        let start = found.get(0)?.start();

        found.get(1).or(found.get(2)).filter(|_| span_at(code, start).is_none()).map(|target| target.range())
    })
}

/// Obsidian's `#tag` within `span`, without its `#`: after a space, in any script, and not just a number.
pub fn inline_tags(body: &str, span: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    const MAX_BYTES: usize = 300;
    memchr::memchr_iter(b'#', &body.as_bytes()[span.clone()]).filter_map(move |at| {
        let start = span.start + at + 1;
        body[..start - 1].chars().next_back().is_none_or(char::is_whitespace).then_some(())?;
        let rest = &body[start..];
        let tag = &rest[..rest.find(|c| !is_in_tag(c)).unwrap_or(rest.len())];
        let is_tag = tag.contains(|c: char| c.is_alphanumeric() || !c.is_ascii())
            && !tag.bytes().all(|byte| byte.is_ascii_digit());
        (is_tag && tag.len() <= MAX_BYTES).then(|| start..start + tag.len())
    })
}

/// Letters, marks, emoji and other symbols belong to a tag, and punctuation ends it.
fn is_in_tag(c: char) -> bool {
    match c {
        // The joiners are part of emoji, and of words in Persian and in India's scripts.
        '_' | '-' | '/' | '\u{200C}' | '\u{200D}' => true,
        '\0'..='\u{BF}' | '\u{2000}'..='\u{206F}' | '\u{2E00}'..='\u{2E7F}' => c.is_alphanumeric(),
        '\u{3000}'..='\u{303F}' | '\u{FF00}'..='\u{FF65}' => c.is_alphanumeric(),
        '،' | '؛' | '؟' | '।' => false,
        c => !c.is_whitespace(),
    }
}
