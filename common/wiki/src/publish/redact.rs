//! Markdown without what a reader of the rendered page would not see, and without the names of pages.
//!
//! The parser finds real links, and `unseen` what only looks like one or belongs to another dialect.
//! Line ends are kept, so lines keep their numbers.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};
use regex::Regex;

use super::unseen;
use crate::markup::pattern;
use crate::page::LinkKind;

pub(super) const LINK: &str = "[link]";
const PAGE: &str = "[page]";

/// Fences that a site runs and does not show.
const DIRECTIVES: &str =
    "dataview dataviewjs query tasks mdx-code-block {toctree} {image} {figure} {include} {literalinclude}";

/// Cut in code too: what includes or names another file.
static PAGE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    const STOP: &str = r#"\s`'"()\[\]<>|=,;*、。，；："#;
    const UNSPACED: &str = r"\p{Han}\p{Hiragana}\p{Katakana}";
    const EXTENSION: &str = r"\.(?i:md|markdown|mdx)(?-u:\b)";
    let patterns = [
        r"--8<--.*|\{\{#(?:include|rustdoc_include|playground).*|\{doc\}`[^`\n]*`?".to_owned(),
        // In backticks, a path may have spaces.
        format!(r"`[^`\n/]*/[^`\n]*{EXTENSION}`"),
        format!(r"(?:[^{STOP}]*/[^{STOP}]*|[^{STOP}{UNSPACED}]+|[{UNSPACED}]+){EXTENSION}(?:#[\w-]+)?"),
    ];
    pattern(&patterns.join("|"))
});

/// A span, and what stands in for it.
pub(super) type Cut = (Range<usize>, String);

/// Whether a link's target is a withheld page, so that its label must go too.
pub(super) type IsSecret<'a> = &'a dyn Fn(&str, LinkKind) -> bool;

pub fn redacted(markdown: &str, is_secret: IsSecret<'_>) -> String {
    let (code, mut cuts) = code_and_links(markdown, is_secret);
    cuts.extend(unseen::cuts(markdown, &code, is_secret));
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

/// A link's text, unless that only spells out its path.
pub(super) fn label_of<'a>(label: &'a str, target: &str) -> Option<&'a str> {
    let bare = label.trim_matches(['`', '*', ' ']);
    (!(bare.contains('/') && target.contains(bare))).then_some(label)
}

/// The fences and code spans of a block that CommonMark takes for indented code.
fn code_within(markdown: &str, block: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^[ \t]*(?:```(?s:.*?)(?:^[ \t]*```+[ \t]*$|\z)|~~~(?s:.*?)(?:^[ \t]*~~~+[ \t]*$|\z))|`[^`\n]+`",
        )
    });
    CODE.find_iter(&markdown[block.clone()])
        .map(move |found| block.start + found.start()..block.start + found.end())
}

/// The spans of fenced and inline code, and the cuts that reduce each link and image to its text. Indented
/// code is not spared, since MkDocs indents prose.
fn code_and_links(markdown: &str, is_secret: IsSecret<'_>) -> (Vec<Range<usize>>, Vec<Cut>) {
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
                .filter(|text| link.shows_text && label_of(&markdown[text.clone()], &link.target).is_some())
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
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => code.extend(code_within(markdown, span)),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info)))
                if DIRECTIVES.split(' ').any(|name| info.split(' ').next() == Some(name)) =>
            {
                cuts.push((span, String::new()))
            }
            Event::Code(_) | Event::Start(Tag::CodeBlock(_)) => code.push(span),
            Event::Start(Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. }) => {
                let shows_text = !matches!(link_type, LinkType::Autolink | LinkType::Email)
                    && !is_secret(&dest_url, LinkKind::Markdown);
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

    fn redacted(markdown: &str) -> String {
        super::redacted(markdown, &|target, _| target.contains("withheld"))
    }

    const CASES: &[(&str, &str)] = &[
        ("See [the **guide**](SECRET/a#b \"SECRET\").", "See the **guide**."),
        ("[![logo](SECRET.png)](<SECRET x>) ![](SECRET)", "logo "),
        ("[text][r]\n\n[r]: SECRET\n  \"SECRET\"", "text\n\n\n"),
        ("- [a][d]\n- [d]: SECRET", "- a\n"),
        ("[//]: # (SECRET)", ""),
        ("[SECRET](withheld) [[withheld|SECRET]]\n\n    [SECRET](withheld)", "[link] [link]\n\n    [link]"),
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
        ("{{< figure src=\"SECRET\" >}}{% include SECRET %}\n--8<-- \"SECRET\"", "\n[page]"),
        ("import {A} from './SECRET';", ""),
        ("Edit `@SECRET/a.MD` or SECRET/b.md#top.", "Edit [page] or [page]."),
        ("`A SECRET/b c.md` 请编辑SECRET.md文件", "[page] 请编辑[page]文件"),
        ("访问https://SECRET.example，然后 |https://SECRET/ページ|cell|", "访问[link]，然后 |[link]|cell|"),
        ("[Node.js](SECRET/node.js) [TCP/IP](SECRET/tcp/ip.md)", "Node.js TCP/IP"),
        (
            "{% comment %}\nSECRET\n{% endcomment %}{{- /* SECRET */ -}}{#- SECRET -#}{#SECRET#}{\n /* SECRET */\n}",
            "\n\n\n\n",
        ),
        ("{{xref(\"SECRET/a\", \"for...of\")}}{{Embed('SECRET/b.html')}}", "for...of"),
        (
            "<Tab label=\"Linux\" icon={<I/>} go={() => f('SECRET')} {...p} @click=\"x\" href=\"SECRET\">apt",
            "Linux: apt",
        ),
        ("export const a = require(\n'SECRET')", "\n"),
        ("```dataview\nLIST FROM \"SECRET\"\n```", "\n\n"),
        ("```rust\n{{#include SECRET.rs}}\n```\n{doc}`SECRET`", "```rust\n[page]\n```\n[page]"),
    ];

    #[test]
    fn targets_comments_and_page_names_are_cut() {
        for (markdown, expected) in CASES {
            assert_eq!(redacted(markdown), *expected, "{markdown}");
        }
        for unclosed in ["a\n<!-- SECRET\nSECRET", "a\n%%\nSECRET"] {
            assert_eq!(redacted(unclosed), "a\n\n");
        }
    }

    /// Each of these would take many minutes if redacting were quadratic.
    #[test]
    fn repetitive_pages_are_redacted() {
        for unit in ["`<!--` ", "[[a www.x ", "<a b www.x ", "import {\n", "](( "] {
            assert!(!redacted(&(unit.repeat(20_000) + "\n\n<!-- SECRET -->")).contains("SECRET"));
        }
    }

    #[test]
    fn prose_and_code_stay() {
        for markdown in [
            "A `Vec<String>` or Vec<u8>, a < b, x[0], 5%.\n\n- [ ] task[^1]\n\n[^1]: A note.\n\n## Title {#id}",
            "```html\n<!-- shown --> <a href=\"https://x.example\">[[a]](b)\n```\n`https://api.example`",
            "import duties are high",
            "Alert when latency<threshold and retries=3.\n\nIf a > b, write %% or put it in a <script> tag.\n\nMore.",
            "- [Beta]: only for paid plans.\n1. [10:32]: database failed over",
            "=== \"Linux\"\n\n    Use `a%%b`:\n\n    ```sh\n    curl https://x.example; [[ -f a ]] && echo ${f%%.*} <a b=\"c\"/>\n    ```\n\nMore.",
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
