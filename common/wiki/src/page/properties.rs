//! Links in front matter.

use std::sync::LazyLock;

use regex::{Match, Regex};

use super::FrontMatter;
use super::references::{Link, LinkKind, Reference, Role};
use crate::markup::pattern;

static LINK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\[\[(?<name>[^\[\]|\n]+)[^\[\]\n]*\]\]|\[[^\[\]\n]*\]\((?:<(?<enclosed>[^<>\n]+)>|(?<path>(?:[^\s()]|\([^\s()]*\))+))\)",
    )
});
static RELATIVE_PATH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^[^#\n]*?[:=(-] *["']?(\.\.?/[^\s"'(),\]]+\.\w+)"#));
static POINTER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?m)^supersede(?:s|d_by) *[:=] *["']?([^\["'\s][^\n]*?\.(?:md|markdown|mdx))["']? *(?:#.*)?$"#)
});

/// The properties that are links, such as `up: "[[Home|label]]"`, and the keys that hold a file's path.
pub fn references(source: &str, fields: &FrontMatter) -> Vec<Reference> {
    let mut found =
        if source.contains("[[") || source.contains("](") { links(source, fields) } else { Vec::new() };
    if source.contains("./") {
        let starts: foldhash::HashSet<_> = found.iter().map(|link| link.span.start).collect();
        let values = RELATIVE_PATH.captures_iter(source).filter(|value| !value[0].starts_with("supersede"));
        let paths = values.filter_map(|value| value.get(1)).filter(|path| !starts.contains(&path.start()));
        found.extend(paths.filter_map(|path| with_role(path, LinkKind::Markdown, Role::Dormant)));
    }
    if source.contains("supersede") {
        let paths = POINTER.captures_iter(source).filter_map(|pointer| pointer.get(1));
        found.extend(paths.filter_map(|path| with_role(path, LinkKind::Wiki, Role::Pointer)));
    }
    found
}

/// As in Obsidian, a link must be a whole value. Brackets in a comment, or around a nested list, are none.
fn links(source: &str, fields: &FrontMatter) -> Vec<Reference> {
    let values: foldhash::HashSet<_> = fields.values_except(&[]).into_iter().collect();
    let links = LINK.captures_iter(source).filter_map(|link| {
        let quote = source[..link.get_match().start()].chars().next_back();
        let unquoted = |text: &str| match quote {
            Some('\'') => text.replace("''", "'"),
            Some('"') => text.replace("\\\"", "\""),
            _ => text.to_owned(),
        };
        let (name, enclosed) = (link.name("name"), link.name("enclosed"));
        let target =
            name.or(enclosed).or(link.name("path")).filter(|_| values.contains(&unquoted(&link[0])))?;
        let kind = if name.is_some() { LinkKind::Wiki } else { LinkKind::Markdown };
        let link = Link::new(&unquoted(target.as_str()), kind)?;
        Some(Reference { link, span: target.range(), is_enclosed: enclosed.is_some() })
    });
    links.collect()
}

fn with_role(target: Match<'_>, kind: LinkKind, role: Role) -> Option<Reference> {
    let link = Link { role, ..Link::new(target.as_str(), kind)? };
    Some(Reference { link, span: target.range(), is_enclosed: false })
}
