//! Finding what a reader of the rendered page would not see, in the dialects that CommonMark does not know.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::redact::{Cut, IsSecret, LINK, label_of};
use crate::markup::{pattern, span_at};
use crate::page::LinkKind;

/// How far a tag's closing `>` is looked for, quoted values aside.
const MAX_TAG_STEPS: usize = 1000;

/// What follows an opening. None of these scans the same text twice over.
enum Rest {
    /// Up to this closing. Without one, an opening alone at the start of a line runs to the end of the page, and
    /// any other is prose.
    Until(&'static str),
    /// This, right after the opening.
    Then(&'static str),
    Tag,
}

/// Each thing's opening, its rest, and what stands in for it. The first that fits wins.
const RULES: &[(&str, Rest, StandIn)] = &[
    // Comments of HTML, Obsidian, MDX, Jinja, Liquid and Hugo.
    ("<!--", Rest::Until("-->"), nothing),
    ("%%", Rest::Until("%%"), nothing),
    (r"\{\{-? ?/\*", Rest::Until(r"\*/ ?-?\}\}"), nothing),
    (r"\{\s{0,16}/\*", Rest::Until(r"\*/\s*\}"), nothing),
    (r"\{#[\s-]", Rest::Until(r"#\}"), nothing),
    (r"\{#", Rest::Then(r"[^{}\n]*#\}"), nothing),
    (r"\{%-? ?comment ?-?%\}", Rest::Until(r"\{%-? ?endcomment ?-?%\}"), nothing),
    // Scripts, tags with attributes, shortcodes, template tags, macros and MDX's modules.
    (
        r"(?i:^[ \t]{0,16}<(?:script|style)(?:\s[^<>]*[^<>/])?>)",
        Rest::Until(r"(?i:</(?:script|style)\s*>)"),
        nothing,
    ),
    (r"(?i:<(?:script|style)[^<>]*>)", Rest::Then(r"(?i:[^<\n]*</(?:script|style)>)"), nothing),
    (r"<[A-Za-z][A-Za-z0-9_.:-]*\s", Rest::Tag, captions),
    (r"\{\{[<%]", Rest::Until(r"[>%]\}\}"), captions),
    (r"\{%", Rest::Until(r"%\}"), nothing),
    (r"\{\{ ?[A-Za-z_][A-Za-z0-9_-]* ?\(", Rest::Then(r"[^{}]*\}\}"), last_argument),
    (r"^import\s", Rest::Then(r#"(?:[^'"\n{]*(?:\{[^{}]*\})?\s*from\s*)?['"].*"#), nothing),
    (r"^export (?:const|default|function) ", Rest::Then(r".*(?:\n.+)*"), nothing),
    (r"^--8<--$", Rest::Until(r"--8<--"), nothing),
    (r"\{!", Rest::Then(r"[^{}\n]*!\}"), nothing),
    // A link's definition, but not a footnote's.
    (
        r"^[ \t>*+0-9.)-]{0,64}\[",
        Rest::Then(
            r#"[^\[\]^\n][^\[\]\n]*\]:[ \t]*\n?[ \t]*(?:<[^<>\n]*>|[!-~]+)(?:[ \t]*\n?[ \t]*["'(].*)?[ \t]*$"#,
        ),
        nothing,
    ),
    // Wikilinks, the target of a link that is too broken to parse, and bare URLs.
    (r"!\[\[", Rest::Then(r"[^\[\]\n]*\]\]"), nothing),
    (r"\[\[", Rest::Then(r"[^\s\[\]](?:[^\[\]\n]|\[[^\[\]\n]*\])*\]\]| [^\[\]\n$]*\]\]"), wikilink),
    (r"\]\(", Rest::Then(r"(?:[^()\n]|\([^()\n]*\)?)*\)?"), |_| "]".to_owned()),
    (
        r"(?i:[a-z][a-z0-9+]{0,20}://|www\.|mailto:)",
        Rest::Then(
            r#"(?:[A-Za-z0-9_.:@%-]*[A-Za-z0-9])?(?:[/?#](?:[^\s<>|、。，；：！？（）]*[^\s<>|、。，；：！？（）.,;:!?)\]'"*_])?)?"#,
        ),
        |_| LINK.to_owned(),
    ),
];

struct Compiled {
    any_opening: Regex,
    /// For each rule: its opening, anchored, and its rest.
    rules: Vec<(Regex, Regex)>,
}

static COMPILED: LazyLock<Compiled> = LazyLock::new(|| {
    let compile = |source: &str| pattern(&format!("(?m){source}"));
    let rule = |(opening, rest, _): &(&str, Rest, _)| {
        let rest = match rest {
            Rest::Until(closing) => compile(closing),
            Rest::Then(rest) => compile(&format!(r"\A(?:{rest})")),
            Rest::Tag => compile(""),
        };
        (compile(&format!(r"\A(?:{opening})")), rest)
    };
    let openings: Vec<_> = RULES.iter().map(|(opening, ..)| *opening).collect();
    Compiled { any_opening: compile(&openings.join("|")), rules: RULES.iter().map(rule).collect() }
});

/// `code` is sorted, and nothing that opens inside it counts.
pub fn cuts(text: &str, code: &[Range<usize>], is_secret: IsSecret<'_>) -> Vec<Cut> {
    let mut never_closes = [false; RULES.len()];
    let (mut cuts, mut at) = (Vec::new(), 0);
    while let Some(start) = COMPILED.any_opening.find_at(text, at).map(|opening| opening.start()) {
        if let Some(span) = span_at(code, start) {
            at = span.end;
        } else if let Some((end, stand_in)) = thing_at(text, start, &mut never_closes) {
            let thing = &text[start..end];
            let targets = |opening, kind| {
                thing.strip_prefix(opening).is_some_and(|rest| {
                    is_secret(rest.split(['|', ']', ')']).next().unwrap_or_default(), kind)
                })
            };
            if targets("[[", LinkKind::Wiki) {
                cuts.push((start..end, LINK.to_owned()));
            } else if targets("](", LinkKind::Markdown) {
                let done = cuts.last().map_or(0, |(span, _): &Cut| span.end);
                cuts.push((
                    text[done..start].rfind('[').map_or(start, |opening| done + opening)..end,
                    LINK.to_owned(),
                ));
            } else {
                cuts.push((start..end, stand_in(thing)));
            }
            at = end;
        } else {
            at = text.ceil_char_boundary(start + 1);
        }
    }
    cuts
}

type StandIn = fn(&str) -> String;

fn thing_at(text: &str, start: usize, never_closes: &mut [bool]) -> Option<(usize, StandIn)> {
    let starts_line = text[..start].chars().next_back().is_none_or(|before| before == '\n');
    let rules = RULES.iter().zip(&COMPILED.rules).zip(never_closes);
    rules
        .filter(|(((opening, ..), _), _)| starts_line || !opening.trim_start_matches("(?i:").starts_with('^'))
        .find_map(|(((_, kind, stand_in), (opening, rest)), never_closes)| {
            let opened = start + opening.find(&text[start..])?.end();
            let after = &text[opened..];
            let length = match kind {
                Rest::Then(_) => rest.find(after)?.end(),
                Rest::Tag => tag_length(after)?,
                Rest::Until(_) => {
                    let closing = (!*never_closes).then(|| rest.find(after)).flatten();
                    *never_closes = closing.is_none();
                    let is_block =
                        || starts_line && (text[start..].starts_with("<!--") || after.starts_with('\n'));
                    closing.map(|closing| closing.end()).or_else(|| is_block().then_some(after.len()))?
                }
            };
            Some((opened + length, *stand_in))
        })
}

/// Up to and with the `>`, if a value is given before it and within the paragraph.
fn tag_length(attributes: &str) -> Option<usize> {
    let bytes = attributes.as_bytes();
    let (mut at, mut braces, mut has_value) = (0, 0_usize, false);
    for _ in 0..MAX_TAG_STEPS {
        match bytes[at..] {
            [] | [b'\n', b'\n', ..] => return None,
            [b'=', quote @ (b'"' | b'\''), ..] => {
                at += 2 + memchr::memchr(quote, &bytes[at + 2..])?;
                has_value = true;
            }
            [b'=', ..] => has_value = true,
            [b'{', ..] => braces += 1,
            [b'}', ..] => braces = braces.saturating_sub(1),
            [b'<', ..] if braces == 0 => return None,
            [b'>', ..] if braces == 0 => return has_value.then_some(at + 1),
            _ => {}
        }
        at += 1;
    }
    // Too long to be prose that only looks like a tag.
    has_value.then(|| attributes.find("\n\n").unwrap_or(attributes.len()))
}

fn nothing(_: &str) -> String {
    String::new()
}

/// The attributes that a component shows as text, such as the name of a tab.
fn captions(tag: &str) -> String {
    static SHOWN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"\s(?:label|text|caption|alt)=["']([^"'\n/]+)["']"#));
    SHOWN.captures_iter(tag).map(|found| format!("{}: ", &found[1])).collect()
}

/// `{{xref("a/b", "label")}}` shows its label.
fn last_argument(call: &str) -> String {
    let last = call.split(['"', '\'']).skip(1).step_by(2).last();
    last.filter(|text| !text.contains(['/', '\n'])).unwrap_or_default().to_owned()
}

fn wikilink(link: &str) -> String {
    let labelled =
        link[2..link.len() - 2].rsplit_once('|').and_then(|(target, label)| label_of(label, target));
    labelled.map_or(LINK.to_owned(), |label| super::redact::redacted(label, &|_, _| false))
}
