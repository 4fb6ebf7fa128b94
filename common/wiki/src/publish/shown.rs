//! A page as strangers get it: its title, its description and its prose.

use serde_json::json;

use super::marks::bare_metadata_end;
use super::reach::Outlook;
use super::redact::{Context, redacted};
use super::withheld::Source;
use crate::page::Page;
use crate::path;

const MAX_FIELD_CHARS: usize = 2000;

/// `None` for a page that has no prose, and would only be found by its front matter.
pub(super) fn page(source: &Source, outlook: &Outlook<'_>, shows: &dyn Fn(&str) -> bool) -> Option<String> {
    let context = Context {
        reach: &|target, kind| outlook.reach(target, kind),
        shows,
        is_mdx: path::extension(outlook.from).is_some_and(|extension| extension.eq_ignore_ascii_case("mdx")),
        is_index: path::index_rank(outlook.from).is_some(),
    };
    let body_start = if source.body_start > 0 { source.body_start } else { bare_metadata_end(&source.text) };
    let body = Some(redacted(&source.text[body_start..], &context)).filter(|body| !body.trim().is_empty())?;
    let field =
        |key| Some(shown_field(&source.fields.text(key)?, &context)).filter(|shown| !shown.is_empty());
    // The file's name alone stands in for a title, and never its folder's.
    let by_heading = || {
        printable(&Page::parse(path::file_name(outlook.from), format!("---\n---\n{body}").as_bytes()).title)
    };
    // Aliases are searched and never shown. Those of Hugo are paths, which no query may probe for.
    let aliases = source.fields.aliases();
    let names = aliases.iter().filter(|alias| !alias.contains(['/', '\\']));
    let front_matter = json!({
        "title": field("title").unwrap_or_else(by_heading),
        "description": field("description").unwrap_or_default(),
        "aliases": names.map(|alias| shown_field(alias, &context)).collect::<Vec<_>>(),
    });
    Some(format!("---\n{front_matter}\n---\n{body}"))
}

/// Sites show front matter as text, so a lone tag stays, as in the title `<a>: The anchor element`.
fn shown_field(text: &str, context: &Context<'_>) -> String {
    const ANGLE: &str = "\u{E000}";
    let is_markup = ["</", "<!", "<%", "<?", "{{<", "href", "src="].iter().any(|mark| text.contains(mark));
    let text = if is_markup { text.to_owned() } else { text.replace('<', ANGLE) };
    printable(&redacted(&text, &Context { is_mdx: false, is_index: false, ..*context }).replace(ANGLE, "<"))
}

/// Short, and without the characters that YAML forbids even in quotes.
fn printable(text: &str) -> String {
    let is_printable = |c: &char| !c.is_control() && !matches!(c, '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}');
    common::text::one_line(common::text::prefix_chars(text, MAX_FIELD_CHARS))
        .chars()
        .filter(is_printable)
        .collect()
}
