//! Markdown without what a reader of the rendered page would not see, and without the names of pages.
//!
//! The parser finds real links, and patterns find what only looks like one or belongs to another dialect.
//! Line ends are kept, so lines keep their numbers.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};
use regex::Regex;

use crate::analysis::name_key;

const LINK: &str = "[link]";
const PAGE: &str = "[page]";

/// What is cut outside code: how each thing opens, and the rest of it. An opening is short, and a rest either
/// always matches or stops at the next opening of its kind, so no text is scanned over and over.
const HIDDEN: &[(&str, &str)] = &[
    // Comments of HTML, Obsidian, MDX and Jinja, and scripts. One that never closes runs to the end.
    ("<!--", r"(?s:.*?)(?:-->|\z)"),
    ("%%", r"(?s:.*?)(?:%%|\z)"),
    (r"\{ ?/\*", r"(?s:.*?)(?:\*/\s*\}|\z)"),
    (r"\{#\s", r"(?s:.*?)(?:#\}|\z)"),
    (r"(?i:<(?:script|style)[\s>])", r"(?s:.*?)(?i:</(?:script|style)\s*>|\z)"),
    // Tags with attributes, shortcodes, template tags, includes and imports.
    ("<[A-Za-z]", r#"[\w.:-]*(?:\s+[\w.:-]+)+\s*=(?:"[^"]*"?|'[^']*'?|[^<>])*>?"#),
    (r"\{\{[<%]", r"(?s:.*?)(?:[>%]\}\}|\z)"),
    (r"\{%", r"(?s:.*?)(?:%\}|\z)"),
    (r"--8<--|\{!|\{\{#include", ".*"),
    (r"^import\s", r#"(?:[^'"\n{]*(?:\{[^{}]*\})?\s*from\s*)?['"].*"#),
    // A link's definition, but not a footnote's.
    (r"^[ \t>*+0-9.)-]{0,64}\[", r#"[^\[\]^\n][^\[\]\n]*\]:[ \t]*\n?.*(?:\n[ \t]+["'(].*)?"#),
    // Wikilinks, the target of a link that is too broken to parse, and bare URLs.
    (r"!?\[\[", r"(?:[^\[\]\n]|\[[^\[\]\n]*\])*\]\]"),
    (r"\]\(", r"(?:[^()\n]|\([^()\n]*\)?)*\)?"),
    (r"(?i:[a-z][a-z0-9+]{0,20}://|www\.|mailto:)", r#"(?:[^\s<>]*[^\s<>.,;:!?)\]'"*_])?"#),
];

static OPENING: LazyLock<Regex> =
    LazyLock::new(|| any_of(HIDDEN.iter().map(|(opening, _)| opening.to_string())));
static WHOLE: LazyLock<Regex> =
    LazyLock::new(|| any_of(HIDDEN.iter().map(|(opening, rest)| format!(r"\A(?:{opening}){rest}"))));

fn any_of(patterns: impl Iterator<Item = String>) -> Regex {
    Regex::new(&format!("(?m){}", patterns.collect::<Vec<_>>().join("|"))).expect("a valid pattern")
}

/// Cut in code too.
static PAGE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"[^\s`'"()\[\]<>|=,;*]+\.(?i:md|markdown|mdx)(?-u:\b)(?:#[\w-]+)?"#)
        .expect("a valid pattern")
});

type Cut = (Range<usize>, String);

pub fn redacted(markdown: &str) -> String {
    let (code, mut cuts) = code_and_links(markdown);
    let mut at = 0;
    while let Some(start) = OPENING.find_at(markdown, at).map(|opening| opening.start()) {
        let next_code = code.get(code.partition_point(|span| span.end <= start));
        if let Some(span) = next_code.filter(|span| span.start <= start) {
            at = span.end;
        } else if let Some(found) = WHOLE.find(&markdown[start..]) {
            at = start + found.end();
            cuts.push((start..at, stand_in(found.as_str())));
        } else {
            at = markdown.ceil_char_boundary(start + 1);
        }
    }
    // Of cuts that start together, the parser's is the better informed.
    cuts.sort_by_key(|(span, _)| span.start);

    let (mut text, mut done) = (String::with_capacity(markdown.len()), 0);
    for (span, stand_in) in cuts {
        if span.start >= done {
            text += &markdown[done..span.start];
            text += &stand_in;
        }
        let end = span.end.max(done);
        text.extend(markdown[span.start.max(done)..end].matches('\n'));
        done = end;
    }
    text += &markdown[done..];
    PAGE_NAME.replace_all(&text, PAGE).into_owned()
}

fn stand_in(cut: &str) -> String {
    if let Some(inner) = cut.strip_prefix("[[").and_then(|rest| rest.strip_suffix("]]")) {
        let label = inner.rsplit_once('|').filter(|(target, label)| !gives_away(label, target));
        return label.map_or(LINK.to_owned(), |(_, label)| redacted(label));
    }
    // Of all the cuts, only a URL and an import start with a letter.
    let is_url = cut.starts_with(char::is_alphabetic) && !cut.contains(char::is_whitespace);
    if cut.starts_with("](") {
        "]"
    } else if is_url {
        LINK
    } else {
        ""
    }
    .to_owned()
}

/// Whether a link's text only spells out its path.
fn gives_away(label: &str, target: &str) -> bool {
    let label = label.trim_matches(['`', '*', ' ']);
    label.contains(['/', '.']) && name_key(target).contains(&name_key(label))
}

/// The spans of fenced and inline code, and the cuts that reduce each link and image to its text. Indented
/// code is not spared, since MkDocs indents prose.
fn code_and_links(markdown: &str) -> (Vec<Range<usize>>, Vec<Cut>) {
    /// A link that has begun, and the span of its text so far.
    struct Open {
        target: String,
        shows_text: bool,
        text: Option<Range<usize>>,
    }
    let (mut code, mut cuts) = (Vec::new(), Vec::new());
    let mut open: Vec<Open> = Vec::new();
    let mut events =
        Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES).into_offset_iter();
    for (event, span) in events.by_ref() {
        if let Event::End(end @ (TagEnd::Link | TagEnd::Image)) = event
            && let Some(link) = open.pop()
        {
            match link
                .text
                .filter(|text| link.shows_text && !gives_away(&markdown[text.clone()], &link.target))
            {
                Some(text) => cuts
                    .extend([(span.start..text.start, String::new()), (text.end..span.end, String::new())]),
                None => cuts.push((span.clone(), if end == TagEnd::Link { LINK } else { "" }.to_owned())),
            }
        }
        if let Some(link) = open.last_mut() {
            link.text.get_or_insert(span.clone()).end = span.end;
        }
        match event {
            Event::Code(_) | Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => code.push(span),
            Event::Start(Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. }) => {
                let shows_text = !matches!(link_type, LinkType::Autolink | LinkType::Email);
                open.push(Open { target: dest_url.into_string(), shows_text, text: None });
            }
            _ => {}
        }
    }
    cuts.extend(
        events.reference_definitions().iter().map(|(_, definition)| (definition.span.clone(), String::new())),
    );
    (code, cuts)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const CASES: &[(&str, &str)] = &[
        ("See [the **guide**](SECRET/a#b \"SECRET\").", "See the **guide**."),
        ("[![logo](SECRET.png)](<SECRET x>) ![](SECRET)", "logo "),
        ("[text][r]\n\n[r]: SECRET\n  \"SECRET\"", "text\n\n\n"),
        ("- [a][d]\n- [d]: SECRET", "- a\n"),
        ("[//]: # (SECRET)", ""),
        ("[[SECRET]], [[SECRET#x|label]], ![[SECRET.png|300]]", "[link], label, "),
        ("[SECRET/a](../SECRET/a) [[SECRET/b|SECRET/b]]", "[link] [link]"),
        ("[broken](SECRET file (1))", "[broken]"),
        ("<https://SECRET> and https://SECRET/a_b, www.SECRET.example.", "[link] and [link], [link]."),
        ("a <!-- SECRET\n\n```\nSECRET\n```\n--> b", "a \n\n\n\n\n b"),
        ("%% SECRET %%{/* SECRET */}{# SECRET #}", ""),
        ("<a title=\">\" href='SECRET'>here</a><img\n  src=SECRET>", "here</a>\n"),
        ("<div>\n[a](SECRET) [[SECRET]]\n</div>", "<div>\n[a] [link]\n</div>"),
        ("<script>SECRET</script>", ""),
        ("!!! note\n\n    [a](SECRET) <!-- SECRET -->", "!!! note\n\n    [a] "),
        ("{{< figure src=\"SECRET\" >}}{% include SECRET %}\n--8<-- \"SECRET\"", "\n"),
        ("import {A} from './SECRET';", ""),
        ("Edit `@SECRET/a.MD` or SECRET/b.md#top.", "Edit `[page]` or [page]."),
    ];

    #[test]
    fn targets_comments_and_page_names_are_cut() {
        for (markdown, expected) in CASES {
            assert_eq!(redacted(markdown), *expected, "{markdown}");
        }
        assert_eq!(redacted("a <!-- SECRET\nSECRET"), "a \n");
    }

    /// Each of these would take many minutes if redacting were quadratic.
    #[test]
    fn repetitive_pages_are_redacted() {
        for unit in ["`<!--` ", "[[a www.x ", "<a b www.x ", "import {\n", "](( "] {
            assert!(!redacted(&(unit.repeat(50_000) + "\n\n<!-- SECRET -->")).contains("SECRET"));
        }
    }

    #[test]
    fn prose_and_code_stay() {
        for markdown in [
            "A `Vec<String>` or Vec<u8>, a < b, x[0], 5%.\n\n- [ ] task[^1]\n\n[^1]: A note.\n\n## Title {#id}",
            "```html\n<!-- shown --> <a href=\"https://x.example\">[[a]](b)\n```\n`https://api.example`",
            "import duties are high",
        ] {
            assert_eq!(redacted(markdown), markdown);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(36), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_mixture_shows_a_secret_or_moves_a_line(
            parts in prop::collection::vec((prop::sample::select(CASES), prop::sample::select(&["", "é `code` ", "# 語\n"][..])), 1..6),
        ) {
            let markdown: String = parts.iter().map(|((case, _), filler)| format!("{filler}\n\n{case}\n\n")).collect();
            let text = redacted(&markdown);
            prop_assert!(!text.contains("SECRET"), "{text}");
            prop_assert_eq!(text.matches('\n').count(), markdown.matches('\n').count());
        }
    }
}
