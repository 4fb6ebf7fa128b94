//! A page's description: the prose that it opens with, as plain text.
//!
//! Titles, badges, comments and directives are passed over. Whatever is not understood ends the search, since a
//! missing description misleads nobody, while a later paragraph or a hidden one does.

use std::sync::LazyLock;

use common::text::{clip, one_line, prefix_bytes};
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};
use regex::Regex;

const MAX_BYTES: usize = 200;
/// How far into the text the opening is looked for.
const SEARCHED_BYTES: usize = 16 << 10;
/// Stands for what is left out of a sentence.
const GAP: &str = "\u{fffc}";
/// With fewer, a text that has gaps says nothing.
const MIN_WORDS_AROUND_GAPS: usize = 4;
const MARKUP: [char; 4] = ['[', '{', '<', '|'];
const VOID_TAGS: [&str; 8] = ["img", "br", "hr", "source", "input", "meta", "link", "wbr"];

macro_rules! pattern {
    ($name:ident, $($part:literal),+) => {
        static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new(concat!($($part),+)).expect("a valid pattern"));
    };
}

// One that is never closed runs to the end.
pattern!(ASCIIDOC_COMMENT, r"(?ms)^////$.*?(?:^////$|\z)");
pattern!(TAG, r"<(/?)([A-Za-z][A-Za-z0-9_.:-]*)(?:\s[^<>]*?)?(/?)>");
pattern!(INLINE_TAG, r"^<(?i:b|i|u|em|strong|code|kbd|span|abbr|mark)[ >]");
pattern!(HEADING, r"^(?:#{1,6}|={1,6})(?:\s|$)");
// Directives, comments, fields and attributes of reStructuredText and AsciiDoc, and the admonitions of MkDocs.
pattern!(DIRECTIVE, r"^(?:\.\.(?:\s|$)|:[^:\s][^:]*:(?:\s|$)|//|[a-z]+::\S|(?:!!!|\?\?\?\+?) )");
pattern!(MODULE, r#"^(?:import\s(?:[{*'"]|.*\sfrom\s+['"])|export\s(?:const|default|function)\s)"#);
// A line of badges, macros, tags or substitutions.
pattern!(
    BADGES,
    r"^(?:\[?!\[.*|(?:\{\{[^{}<%]*\}\}\s*)+|(?:#[^\s#]+\s*)+|(?:\|[^|\s]+\|_?\s+)*\|[^|\s]+\|_?)$"
);
pattern!(LINK, r"\[(?:[^\[\]]|\[[^\[\]]*\])*\](?:\([^()]*\)|\[[^\[\]]*\]|:.*)?");
pattern!(MACRO, r"\{\{[^{}<%]*\}\}");
pattern!(METADATA, r"^[\w -]{1,30}:\s");

/// What some lines at the top of a page are, with how many there are.
enum Block {
    Heading(usize),
    /// Lines that say nothing of the page.
    Decoration(usize),
    /// A note or a banner: the page has begun, but its subject has not.
    Aside(usize),
    Paragraph(usize),
    Other,
}

/// `body` is a page without its front matter.
pub fn of(body: &str) -> Option<String> {
    let opening = wiki::page::without_comments(prefix_bytes(body, SEARCHED_BYTES));
    // A comment may close beyond the opening.
    let visible = ASCIIDOC_COMMENT.replace_all(opening.split("%%").next().unwrap_or_default(), "");
    let lines: Vec<_> = visible.lines().collect();
    let mut rest = &lines[..];
    let mut has_begun = false;
    while !rest.is_empty() {
        let count = match block(rest) {
            Block::Paragraph(count) => return prose(&rest[..count].join("\n")),
            Block::Other => return None,
            Block::Heading(_) if has_begun => return None,
            Block::Heading(count) | Block::Decoration(count) => count,
            Block::Aside(count) => {
                has_begun = true;
                count
            }
        };
        // An element or a template's tag that stays open may hide what follows.
        let passed = rest[..count].join("\n");
        if open_tags(&passed) > 0 || ["{%", "{{<", "{{%"].iter().any(|opening| passed.contains(opening)) {
            return None;
        }
        rest = &rest[count..];
    }
    None
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

/// Whether `line` repeats one mark, as a rule, a fence or the line under a title does.
fn is_adornment(line: &str) -> bool {
    let line = line.trim();
    line.len() >= 2 && "=-~^\"'*+#_`".chars().any(|mark| line.chars().all(|c| c == mark))
}

fn is_underlined(lines: &[&str]) -> bool {
    let [title, below, ..] = lines else { return false };
    // A fence may follow a line of prose, but is seldom as long as it.
    let is_fence = below.starts_with(['`', '~']) && below.trim().len() < title.trim().chars().count().max(4);
    !is_blank(title) && is_adornment(below) && !is_fence
}

/// The block that `lines` start with.
fn block(lines: &[&str]) -> Block {
    let first = lines[0].trim();
    let count = lines.iter().take_while(|line| !is_blank(line)).count();
    let has_words = |text: &str| text.contains(char::is_alphanumeric);
    match first {
        "" => Block::Decoration(1),
        _ if is_adornment(first) && lines.get(2) == Some(&lines[0]) && is_underlined(&lines[1..]) => {
            Block::Heading(3)
        }
        _ if first.starts_with("```") || first.starts_with("~~~") => Block::Other,
        _ if is_adornment(first) => Block::Decoration(1),
        _ if HEADING.is_match(first) => Block::Heading(1),
        _ if DIRECTIVE.is_match(first) => Block::Decoration(
            1 + lines[1..].iter().take_while(|line| is_blank(line) || line.starts_with([' ', '\t'])).count(),
        ),
        _ if first.starts_with('<') && !INLINE_TAG.is_match(first) => element(lines),
        _ if first.starts_with('>') => Block::Aside(count),
        // What a document has at the top of each of its pages.
        _ if first.starts_with("Header: ") => Block::Decoration(count),
        _ if MODULE.is_match(first) => Block::Decoration(count),
        _ if BADGES.is_match(first) && !lines.get(1).is_some_and(|next| next.contains("--")) => {
            Block::Decoration(1)
        }
        _ if first.starts_with("[![") => Block::Decoration(1),
        _ if is_underlined(lines) => Block::Heading(2),
        _ if !lines[..count].iter().any(|line| has_words(&LINK.replace_all(line, "")))
            && first.contains('[') =>
        {
            Block::Decoration(count)
        }
        _ if lines[..count].iter().all(|line| METADATA.is_match(line))
            && (count > 1 || first.split_whitespace().count() <= 3) =>
        {
            Block::Decoration(count)
        }
        _ if first.starts_with([':', '$']) && !first[1..].starts_with(|c: char| c.is_ascii_digit()) => {
            Block::Other
        }
        _ => Block::Paragraph(count),
    }
}

/// An element of HTML or a component, up to the blank line after its closing tag.
fn element(lines: &[&str]) -> Block {
    let mut count = 0;
    let mut open = 0;
    for part in lines.split(|line| is_blank(line)) {
        let text = part.join("\n");
        if count == 0 && !TAG.is_match(&text) {
            return Block::Other;
        }
        count += part.len();
        open += open_tags(&text);
        if open <= 0 {
            return Block::Aside(count);
        }
        count += 1;
    }
    Block::Other
}

/// How many more elements `text` opens than it closes.
fn open_tags(text: &str) -> isize {
    let is_void = |name: &str| VOID_TAGS.iter().any(|void| void.eq_ignore_ascii_case(name));
    let paired = TAG.captures_iter(text).filter(|tag| tag[3].is_empty() && !is_void(&tag[2]));
    paired.map(|tag| if tag[1].is_empty() { 1 } else { -1 }).sum()
}

/// The paragraph's words, up to any markup that may hide some. A link to a page leaves a gap, since its label may name
/// a withheld page, and outside a link nothing would show that. So do a macro, and code that would be read as markup.
fn prose(paragraph: &str) -> Option<String> {
    let paragraph = MACRO.replace_all(paragraph, GAP);
    let options = Options::ENABLE_TABLES | Options::ENABLE_WIKILINKS | Options::ENABLE_STRIKETHROUGH;
    let mut events = Parser::new_ext(&paragraph, options);
    if !matches!(events.next(), Some(Event::Start(Tag::Paragraph))) {
        return None;
    }
    let mut text = String::new();
    let mut is_whole = false;
    while let Some(event) = events.next() {
        match event {
            // A role of reStructuredText.
            Event::Code(_) if text.ends_with(':') => break,
            Event::Code(code) if code.contains(MARKUP) => text += GAP,
            Event::Text(words) | Event::Code(words) => text += &words,
            Event::SoftBreak | Event::HardBreak => text.push(' '),
            Event::Start(Tag::Link { link_type, dest_url, .. }) => {
                let is_external = ["https://", "http://"].iter().any(|scheme| dest_url.starts_with(scheme));
                if !is_external && link_type != LinkType::Email {
                    events.find(|event| *event == Event::End(TagEnd::Link));
                    text += GAP;
                }
            }
            Event::Start(Tag::Emphasis | Tag::Strong)
            | Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link) => {}
            event => {
                is_whole = event == Event::End(TagEnd::Paragraph);
                break;
            }
        }
    }
    let plain = text.split(MARKUP).next().unwrap_or_default();
    let plain = if is_whole && plain.len() == text.len() { plain } else { whole_sentences(plain)? };
    let plain = plain.split_once(GAP).and_then(|(before, _)| whole_sentences(before)).unwrap_or(plain);
    let words = plain.split_whitespace().filter(|word| word.contains(char::is_alphabetic)).count();
    let least = if plain.contains(GAP) { MIN_WORDS_AROUND_GAPS } else { 1 };
    (words >= least).then(|| clip(&one_line(&plain.replace(GAP, "…")), MAX_BYTES).into_owned())
}

/// `text` up to the end of its last sentence.
fn whole_sentences(text: &str) -> Option<&str> {
    let ends_sentence = |&(at, c): &(usize, char)| match c {
        '.' | '!' | '?' => text[at + 1..].chars().next().is_none_or(char::is_whitespace),
        c => matches!(c, '。' | '！' | '？'),
    };
    text.char_indices().rfind(ends_sentence).map(|(at, c)| &text[..at + c.len_utf8()])
}

#[cfg(test)]
mod tests {
    #[test]
    fn titles_badges_comments_and_directives_are_passed_over() {
        for top in [
            "",
            "# Title\n",
            "Header: Kettles of the world, second edition\n\n# Title\n\n",
            "# Title\n\n## Overview\n\n",
            "Installing\n==========\n\n",
            "==========\nInstalling\n==========\n\nFirst\n-----\n\n",
            ".. _label:\n\n.. note::\n\n   Not this.\n\n.. A comment\n   goes on.\n\n:Author: Ada\n\n|ci| |docs|\n\n",
            "= Title\n:toc: left\n// Not this.\n////\n\nNor this.\n\n////\n\n",
            "# Title\n[![CI](a.svg)](b)\n![Logo](c.png)\n\n[English](a.md) | [Deutsch](b.md)\n\n[TOC]\n\n",
            "<!--\n\nNot this.\n\n-->\n%%\n\nNor this.\n\n%%\n\n{/* Nor\n\nthis. */}\n\n",
            "{% comment %}\n\nNot this.\n\n{% endcomment %}\n",
            "<div hidden>\n\nNot this.\n\n<br>\n\n</div>\n\n",
            "import Tabs from '@theme/Tabs';\n\n{{CSSRef}}\n\n> [!note]\n> Not this.\n\n#draft #todo\n\n",
            "Private: true\n\n!!! note\n    Not this.\n\n",
        ] {
            let body = format!(
                "{top}Descale the **kettle** with <!-- secret -->`acid`,\nas [its maker](https://a.example) says.\n\nLater.\n"
            );
            assert_eq!(
                super::of(&body).as_deref(),
                Some("Descale the kettle with acid, as its maker says."),
                "{top}"
            );
        }
        assert_eq!(super::of("First\n~~~~~\n\nDescale it.\n").as_deref(), Some("Descale it."));
    }

    #[test]
    fn no_later_paragraph_and_no_hidden_one_stands_in() {
        for top in [
            "# Billing\n\n| Plan | Price |\n|---|---|\n| Team | 10 |\n\n",
            "|Plan|\n|---|\n|Team|\n\n",
            "Plan | Price\n--- | ---\nTeam | 10\n\n",
            "- One\n- Two\n\n",
            "```sh\nmake\n```\n\n",
            "See [the plans](plans.md).\n\n",
            "> Note\n\n## Cancelling\n\n",
            "<!-- never closed\n\n",
            "<details>\n\n",
            "{{< internal >}}\n\n",
            "{% if staff %}\n\n",
            ":::note\n\n",
        ] {
            assert_eq!(super::of(&format!("{top}Cancel at any time.\n")), None, "{top}");
        }
    }

    #[test]
    fn no_label_of_a_link_to_a_page_is_kept() {
        for (body, description) in [
            ("Plans are billed monthly. See [[Layoffs]] too.", "Plans are billed monthly."),
            ("Plans are billed monthly, as [Layoffs](a.md) says.", "Plans are billed monthly, as … says."),
            ("Plans are billed monthly.<span hidden>Layoffs</span>", "Plans are billed monthly."),
        ] {
            assert_eq!(super::of(body).as_deref(), Some(description));
        }
    }
}
