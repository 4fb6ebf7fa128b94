//! What a site pulls into a page or a script: imports, includes, and the files that tags and styles name.

use std::cell::LazyCell;
use std::sync::LazyLock;

use regex::{Captures, Match, Regex};

use super::code::{Regions, Scope};
use super::excerpt::Excerpt;
use super::{Kind, Origin, Pointer, scalars};
use crate::markup::pattern;
use crate::page::Page;

/// One way to name a file. The group of its pattern is the path.
struct Syntax {
    pattern: Regex,
    kind: Kind,
    scope: Scope,
}

static SYNTAXES: LazyLock<Vec<Syntax>> = LazyLock::new(|| {
    // Up to the path of a module, past comments and Webpack's loaders.
    const IMPORT: &str = concat!(
        r#"(?m)(?:^[ \t]*(?:import|export)[\s{*](?:[^"'`;./]|//[^\n]*\n|/\*[^*]*\*+/)*?from\s*|^[ \t]*import\s*"#,
        r#"|(?-u:\b)(?:require|import)\(\s*(?:/\*[^*]*\*/\s*)?)["'`](?:[^"'`\n]*!)?"#
    );
    const SITE: Kind = Kind::Mention(Origin::Page);
    let syntax = |source: &str, kind, scope| Syntax { pattern: pattern(source), kind, scope };
    vec![
        // JavaScript, Docusaurus's name for the site's folder, and the roots that each site chooses for itself.
        syntax(&format!(r#"{IMPORT}(\.\.?/[^"'`?\n]*)"#), Kind::Relative, Scope::Program),
        syntax(&format!(r#"{IMPORT}@site/([^"'`?\n]+)"#), Kind::Path, Scope::Program),
        syntax(&format!(r#"{IMPORT}[@~]?(/[^"'`?\n]+)"#), SITE, Scope::Program),
        // mdBook.
        syntax(
            r"(?:^|[^\\])\{\{#(?:include|rustdoc_include|playground) +([^\s:}/][^\s:}]*)",
            Kind::Relative,
            Scope::Blocks,
        ),
        // VitePress.
        syntax(r"<!-- *@include: *(\.\.?/[^\s#{>]*\.\w+)", Kind::Relative, Scope::Blocks),
        syntax(r"(?m)^<<< +(\.\.?/[^\s#{]+)", Kind::Relative, Scope::Prose),
        syntax(r"(?m)(?:^<<< +|<!-- *@include: *)@/([^\s#{>]*\.\w+)", Kind::Path, Scope::Prose),
        // Jekyll, GitBook and MkDocs's `include-markdown`.
        syntax(r"\{%-? *include_relative +([^\s{%]+)", Kind::Relative, Scope::Template),
        syntax(r"\{%-? *link +([^\s{%][^\n{%]*\.\w+)", Kind::Path, Scope::Template),
        syntax(r#"\{%-?\s*include(?:-markdown)?\s+["'](\.\.?/[^"'\n]+)"#, Kind::Relative, Scope::Template),
        syntax(r#"\{% *content-ref +url="([^"/:#\n][^":#\n]*)"#, Kind::Relative, Scope::Template),
        // MkDocs's snippets, whose paths start at a folder that its configuration chooses.
        syntax(r#"(?m)^[ \t]*-+8<-+ +["']([^"':\n]+)"#, SITE, Scope::Blocks),
        // CSS.
        syntax(
            r#"(?:url\(\s*["']?|@import\s+["'])([^\s"'():?#][^\n"'():?#]*\.[A-Za-z0-9]+)"#,
            Kind::Mention(Origin::Address),
            Scope::Prose,
        ),
        // Obsidian's URIs.
        syntax(
            r#"obsidian://(?:vault/[^\s/]+/|[a-z-]+\?(?:[^\s()<>"]*&)?file(?:path)?=)([^\s&()<>"]+)"#,
            Kind::Uri,
            Scope::Prose,
        ),
    ]
});

pub(super) fn read_page(page: &Page, source: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    let regions = LazyCell::new(|| Regions::of(page));
    read(source, Origin::Page, &|scope, offset| regions.is_in(scope, offset), found);
}

/// A script, a style sheet or an HTML file, of which no part is an example.
pub(super) fn read_asset(source: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    read(source, Origin::Address, &|_, _| true, found);
}

type IsInScope<'s> = &'s dyn Fn(Scope, usize) -> bool;

/// `origin` is that of the paths in tags.
fn read(source: &Excerpt<'_>, origin: Origin, is_in: IsInScope<'_>, found: &mut Vec<Pointer>) {
    // Every page is looked at when it is indexed, so one search rules out all syntaxes.
    static ANY: LazyLock<Regex> = LazyLock::new(|| {
        let each: Vec<_> = SYNTAXES.iter().map(|syntax| format!("(?:{})", syntax.pattern)).collect();
        pattern(&each.join("|"))
    });
    if ANY.is_match(&source.text) {
        for syntax in SYNTAXES.iter() {
            let paths = syntax.pattern.captures_iter(&source.text).filter_map(first_group);
            let paths = paths.filter(|path| is_in(syntax.scope, path.start()));
            found.extend(paths.map(|path| source.pointer(path.range(), syntax.kind.clone())));
        }
    }
    read_shortcodes(source, is_in, found);
    read_tags(source, origin, is_in, found);
}

fn first_group(found: Captures<'_>) -> Option<Match<'_>> {
    found.iter().skip(1).flatten().next()
}

/// A site defines its own shortcodes, so nothing tells where their paths start.
fn read_shortcodes(source: &Excerpt<'_>, is_in: IsInScope<'_>, found: &mut Vec<Pointer>) {
    static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{[<%][^{}]*[>%]\}\}|\{%[^{}]*%\}"));
    static ARGUMENT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#""([^"\n]+)"|'([^'\n]+)'|([^\s"'=<>{}%]+)"#));
    for tag in TAG.find_iter(&source.text) {
        // The name of a closing tag starts with a slash.
        for argument in ARGUMENT.captures_iter(tag.as_str()).filter_map(first_group).skip(1) {
            if scalars::looks_like_path(argument.as_str()) && is_in(Scope::Template, tag.start()) {
                let span = tag.start() + argument.start()..tag.start() + argument.end();
                found.push(source.pointer(span, Kind::Mention(Origin::Page)));
            }
        }
    }
}

/// The files in attributes of HTML and JSX: alone, in a list, or with a size as in `srcset`.
fn read_tags(source: &Excerpt<'_>, origin: Origin, is_in: IsInScope<'_>, found: &mut Vec<Pointer>) {
    static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"<[A-Za-z][A-Za-z0-9.:-]*\s[^<>]*\.[^<>]*>"));
    static FILE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r#"\s(?:alt|title|label|caption|class|className|id|name|style|download)=(?:"[^"]*"|'[^']*')"#,
            r#"|["'`]([^\s"'`:?#={}<>,][^\n"'`:?#={}<>]*?\.[A-Za-z][A-Za-z0-9]*)(?:["'`?#]| [0-9])"#,
            r#"|(?:src|href)=([^\s"'`:?#{}<>]+\.[A-Za-z0-9]+)|[wx],\s*([^\s"'`:?#{}<>]+\.[A-Za-z][A-Za-z0-9]*)"#
        ))
    });
    for tag in TAG.find_iter(&source.text) {
        for file in FILE.captures_iter(tag.as_str()).filter_map(first_group) {
            if is_in(Scope::Prose, tag.start()) {
                let span = tag.start() + file.start()..tag.start() + file.end();
                found.push(source.pointer(span, Kind::Mention(origin)));
            }
        }
    }
}
