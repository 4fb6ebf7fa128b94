//! Interpreted text, such as :func:`open`. A cross reference gives its text alone, since its target is known only
//! to the manual's build.

use super::Reader;
use super::explicit::normal_name;
use super::inline::{linked, titled, unescaped};
use crate::markup::{bold, html, italic, restyled};
use crate::model::{Inline, Position};

/// Roles that are set as code, beside all those of a domain such as `c:`.
const CODE: [&str; 24] = [
    "any", "attr", "class", "command", "confval", "const", "data", "deco", "envvar", "exc", "file", "func",
    "kbd", "keyword", "makevar", "meth", "mod", "obj", "opcode", "option", "program", "regexp", "token",
    "type",
];

impl Reader {
    pub(super) fn role(&self, name: &str, source: &str) -> Vec<Inline> {
        let name = if name.is_empty() { self.default_role.clone() } else { name.to_lowercase() };
        let name = self.derived_roles.get(&name).unwrap_or(&name);
        let (domain, name) = name.rsplit_once(':').unwrap_or(("", name));
        let plain = |text: &str| vec![Inline::plain(unescaped(text))];
        let (title, target) = match titled(source) {
            Some((title, target)) if !title.is_empty() => (Some(title), target),
            _ => (None, source),
        };
        match name {
            "" | "title-reference" | "title" | "t" | "emphasis" | "dfn" => italic(plain(source)),
            "strong" => bold(plain(source)),
            "code" => vec![Inline::code(source)],
            _ if name.starts_with("code-") => vec![Inline::code(source)],
            "literal" | "samp" | "expr" | "texpr" => vec![Inline::code(unescaped(source))],
            "math" => vec![Inline::Formula(source.to_owned())],
            "raw" => html::inlines(source),
            "sub" | "subscript" => restyled(plain(source), &|style| style.position = Position::Subscript),
            "sup" | "superscript" => restyled(plain(source), &|style| style.position = Position::Superscript),
            "guilabel" | "menuselection" => bold(plain(&without_accelerators(source).replace("-->", "‣"))),
            "pep" | "pep-reference" | "rfc" | "rfc-reference" => standard(&name[..3], title, target),
            "ref" | "numref" if title.is_none() => {
                plain(self.known.titles.get(&normal_name(target)).map_or(target, String::as_str))
            }
            "ref" | "numref" | "doc" | "term" => plain(title.unwrap_or(target)),
            _ if CODE.contains(&name) || !domain.is_empty() => {
                let is_call = title.is_none() && matches!(name, "func" | "meth") && !target.ends_with(')');
                let shown = if matches!(name, "file" | "kbd" | "regexp") {
                    source
                } else {
                    title.unwrap_or(object(target))
                };
                let mark = if name == "deco" { "@" } else { "" };
                vec![Inline::code(format!("{mark}{}{}", unescaped(shown), if is_call { "()" } else { "" }))]
            }
            // A project's own role around a number, such as :issue:`12`, says what the number is.
            _ if title.is_none() && target.bytes().all(|byte| byte.is_ascii_digit()) => {
                plain(&format!("{name} {target}"))
            }
            _ => plain(title.unwrap_or(target)),
        }
    }
}

/// How a reference shows the name of an object: `!` only keeps it from being a link, and `~` shortens it.
fn object(target: &str) -> &str {
    let target = target.strip_prefix('!').filter(|name| !name.is_empty()).unwrap_or(target);
    match target.strip_prefix('~') {
        Some(path) => path.rsplit(['.', ':']).next().unwrap_or(path),
        None => target.strip_prefix('.').unwrap_or(target),
    }
}

/// In a label, `&` underlines the next letter, and `&&` is an ampersand.
fn without_accelerators(label: &str) -> String {
    let parts: Vec<_> = label.replace("& ", "&& ").split("&&").map(|part| part.replace('&', "")).collect();
    parts.join("&")
}

/// A link to a PEP or an RFC.
fn standard(series: &str, title: Option<&str>, target: &str) -> Vec<Inline> {
    let target = target.trim_start_matches('!');
    let (number, anchor) = target.split_at(target.find('#').unwrap_or(target.len()));
    let address = number.parse::<u32>().ok().map(|number| match series {
        "pep" => format!("https://peps.python.org/pep-{number:04}/{anchor}"),
        _ => format!("https://datatracker.ietf.org/doc/html/rfc{number}{anchor}"),
    });
    let text = title.map_or(format!("{} {number}", series.to_uppercase()), unescaped);
    linked(address, vec![Inline::plain(text)])
}
