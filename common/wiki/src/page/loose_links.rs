//! What CommonMark takes for text, and another renderer or a reader takes for a link.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashMap;
use regex::{Captures, Regex};

use super::comments::FILLER;
use super::link_syntax::{Form, WrittenLink, wikilink_label};
use super::references::LinkKind;
use crate::markup::{joined, pattern, span_at};
use crate::path::comparable;

/// A link's definition, but not a footnote's.
static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?m)^[ \t>*+0-9.)-]{0,64}\[(?<name>[^\[\]^\n][^\[\]\n]*)\]:[ \t]*\n?[ \t]*(?:<(?<enclosed>[^<>\n]*)>|(?<target>[!-~]+))(?:[ \t]*\n?[ \t]*["'(].*)?[ \t]*$"#,
    )
});
static WIKILINK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"!?\[\[([^\s\[\]](?:[^\[\]\n]|\[[^\[\]\n]*\])*| [^\[\]\n$]*)\]\]"));
/// A label may hold one pair of brackets and run over lines, but not over a blank one.
static INLINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:!?\[(?<label>(?:\n?[^\[\]\n]|\[[^\[\]\n]*\])*))?\]\((?<target>(?:[^()\n]|\([^()\n]*\)?)*)\)?",
    )
});
static BY_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"!?\[(?<label>(?:\n?[^\[\]\n])+)\](?: ?\[(?<name>[^\[\]\n]*)\])?"));
/// A part of every [`ADDRESS`] that is quick to look for.
static ADDRESS_SIGN: LazyLock<Regex> = LazyLock::new(|| pattern(r"://|(?i-u:ww\.|lto:)"));
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?i:[a-z][a-z0-9+]{0,20}://|www\.|mailto:)(?:[A-Za-z0-9_.:@%+\[\]-]*[A-Za-z0-9])?(?:[/?#](?:[^\s\x1f<>|、。，；：！？（）]*[^\s\x1f<>|、。，；：！？（）.,;:!?)\]'"*_])?)?"#,
    )
});

/// The links of `body` that are outside `code` and not among `known`.
pub fn find(body: &str, code: &[Range<usize>], known: &[WrittenLink]) -> Vec<WrittenLink> {
    let mut rest = Rest { body, text: body.to_owned(), found: Vec::new() };
    rest.blank(code.iter().cloned().chain(known.iter().flat_map(syntax_of)).collect());

    let may_define = body.contains("]:");
    let definitions = joined(
        DEFINITION.find_iter(if may_define { &rest.text } else { "" }).map(|found| found.range()).collect(),
    );
    // The parser's own definitions count too, since it does not see them from within indented prose.
    let mut targets = HashMap::default();
    for found in DEFINITION.captures_iter(if may_define { body } else { "" }) {
        if let Some(target) = found.name("enclosed").or(found.name("target"))
            && span_at(code, found.get_match().start()).is_none()
        {
            targets.entry(comparable(&found["name"])).or_insert(target.range());
        }
    }
    rest.add(definitions.into_iter().map(|whole| markdown_link(body, whole, Form::Definition)).collect());

    rest.add_matches(&WIKILINK, "[[", |found| {
        let inside = found.get(1)?.range();
        let name = body[inside.clone()].split('|').next()?.trim_end_matches('\\');
        let link =
            WrittenLink::at(body, inside.start..inside.start + name.len(), LinkKind::Wiki, form_of(found));
        Some(WrittenLink { label: wikilink_label(body, inside), ..link })
    });
    rest.add_matches(&INLINE, "](", |found| {
        let link = markdown_link(body, found.name("target")?.range(), form_of(found));
        let target = link.target.split(" \"").next()?.trim_matches([' ', '<', '>']).to_owned();
        Some(WrittenLink { target, label: found.name("label").map(|label| label.range()), ..link })
    });
    if !targets.is_empty() {
        rest.add_matches(&BY_NAME, "[", |found| {
            let label = found.name("label")?.range();
            let name =
                found.name("name").filter(|name| !name.is_empty()).map_or(label.clone(), |name| name.range());
            let target = targets.get(&comparable(&body[name]))?.clone();
            Some(WrittenLink { label: Some(label), ..markdown_link(body, target, form_of(found)) })
        });
    }
    let addresses = ADDRESS
        .find_iter(if ADDRESS_SIGN.is_match(&rest.text) { &rest.text } else { "" })
        .map(|found| markdown_link(body, found.range(), Form::Autolink));
    rest.found.extend(addresses);
    rest.found
}

/// The text in which no link has been found yet.
struct Rest<'t> {
    body: &'t str,
    /// `body`, with filler for code and for the syntax of links.
    text: String,
    found: Vec<WrittenLink>,
}

impl Rest<'_> {
    fn blank(&mut self, spans: Vec<Range<usize>>) {
        for span in joined(spans) {
            let filler = |byte| if byte == b'\n' { '\n' } else { FILLER };
            self.text.replace_range(span.clone(), &self.body[span].bytes().map(filler).collect::<String>());
        }
    }

    fn add(&mut self, links: Vec<WrittenLink>) {
        self.blank(links.iter().flat_map(syntax_of).collect());
        self.found.extend(links);
    }

    /// `mark` is a text that every match has, and is quicker to look for.
    fn add_matches(
        &mut self,
        pattern: &Regex,
        mark: &str,
        link: impl Fn(&Captures<'_>) -> Option<WrittenLink>,
    ) {
        if self.text.contains(mark) {
            let whole =
                |found: Captures<'_>| Some(WrittenLink { whole: found.get_match().range(), ..link(&found)? });
            self.add(pattern.captures_iter(&self.text).filter_map(whole).collect());
        }
    }
}

/// The parts of a link around its label.
fn syntax_of(link: &WrittenLink) -> [Range<usize>; 2] {
    match (&link.label, link.form) {
        (_, Form::Attribute { .. }) => [0..0, 0..0],
        (Some(label), _) => [link.whole.start..label.start, label.end..link.whole.end],
        (None, _) => [link.whole.clone(), 0..0],
    }
}

fn form_of(found: &Captures<'_>) -> Form {
    if found[0].starts_with('!') { Form::Embed } else { Form::Link }
}

fn markdown_link(body: &str, target: Range<usize>, form: Form) -> WrittenLink {
    WrittenLink::at(body, target, LinkKind::Markdown, form)
}
