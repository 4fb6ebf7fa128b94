//! What a site's generator pulls into a page: MDX imports, includes and the arguments of shortcodes.

use std::sync::LazyLock;

use regex::Regex;

use super::code::Code;
use super::excerpt::Excerpt;
use super::{Kind, Origin, Pointer, scalars};
use crate::markup::pattern;

/// One way to name a file. The group of its pattern is the path.
struct Syntax {
    pattern: Regex,
    kind: Kind,
    /// Whether the generator also follows it within a code block, where the others are only examples.
    works_in_blocks: bool,
}

static SYNTAXES: LazyLock<Vec<Syntax>> = LazyLock::new(|| {
    // Up to the path of a module, past Webpack's loaders.
    const IMPORT: &str =
        r#"(?m)(?:^(?:import|export)\b[^"'`;.]*?\bfrom |^import |\brequire\()["'](?:[^"'\n]*!)?"#;
    let syntax =
        |source: &str, kind, works_in_blocks| Syntax { pattern: pattern(source), kind, works_in_blocks };
    vec![
        // MDX, and Docusaurus's name for the site's folder.
        syntax(&format!(r#"{IMPORT}(\.\.?/[^"'?\n]*)"#), Kind::Relative, false),
        syntax(&format!(r#"{IMPORT}@site/([^"'?\n]+)"#), Kind::Path, false),
        // mdBook.
        syntax(
            r"(?:^|[^\\])\{\{#(?:include|rustdoc_include|playground) +([^\s:}/][^\s:}]*)",
            Kind::Relative,
            true,
        ),
        // VitePress.
        syntax(r"<!-- *@include: *(\.\.?/[^\s#{>]*\.\w+)", Kind::Relative, true),
        syntax(r"(?m)^<<< +(\.\.?/[^\s#{]+)", Kind::Relative, false),
        syntax(r"(?m)(?:^<<< +|<!-- *@include: *)@/([^\s#{>]*\.\w+)", Kind::Path, false),
        // Jekyll, GitBook and MkDocs's `include-markdown`.
        syntax(r"\{%-? *include_relative +([^\s{%]+)", Kind::Relative, false),
        syntax(r"\{%-? *link +([^\s{%][^\n{%]*\.\w+)", Kind::Path, false),
        syntax(r#"\{%-?\s*include(?:-markdown)?\s+["'](\.\.?/[^"'\n]+)"#, Kind::Relative, false),
        syntax(r#"\{% *content-ref +url="([^"/:#\n][^":#\n]*)"#, Kind::Relative, false),
        // MkDocs's snippets, whose paths start at a folder that its configuration chooses.
        syntax(r#"(?m)^[ \t]*-+8<-+ +["']([^"':\n]+)"#, Kind::Mention(Origin::Page), true),
    ]
});

pub(super) fn read(code: &Code, source: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{[<%][^{}]*[>%]\}\}|\{%[^{}]*%\}"));
    static ARGUMENT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#""([^"\n]+)"|'([^'\n]+)'|([^\s"'=<>{}%]+)"#));
    for syntax in SYNTAXES.iter() {
        for path in syntax.pattern.captures_iter(&source.text).filter_map(|found| found.get(1)) {
            let is_example =
                if syntax.works_in_blocks { code.is_inline(path.start()) } else { code.holds(path.start()) };
            if !is_example {
                found.push(source.pointer(path.range(), syntax.kind.clone()));
            }
        }
    }
    // A site defines its own shortcodes, so nothing tells where their paths start.
    for tag in TAG.find_iter(&source.text).filter(|tag| !code.holds(tag.start())) {
        let arguments =
            ARGUMENT.captures_iter(tag.as_str()).filter_map(|found| found.iter().skip(1).flatten().next());
        // The name of a closing tag starts with a slash.
        for argument in arguments.skip(1).filter(|argument| scalars::looks_like_path(argument.as_str())) {
            let span = tag.start() + argument.start()..tag.start() + argument.end();
            found.push(source.pointer(span, Kind::Mention(Origin::Page)));
        }
    }
}
