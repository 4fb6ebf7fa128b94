//! Sphinx's descriptions of functions, classes, options and the like.

use super::Reader;
use super::directives::Directive;
use crate::markup::{definition, item, labelled};
use crate::model::{Block, Inline, Label};

/// Python's objects, and what is shown before their names.
#[rustfmt::skip]
const PYTHON: [(&str, &str); 17] = [
    ("function", ""), ("method", ""), ("data", ""), ("attribute", ""), ("class", "class "), ("type", "type "),
    ("exception", "exception "), ("property", "property "), ("decorator", "@"), ("decoratormethod", "@"),
    ("classmethod", "classmethod "), ("staticmethod", "static "), ("abstractmethod", "abstract "),
    ("coroutinefunction", "async "), ("coroutinemethod", "async "), ("awaitablefunction", "awaitable "),
    ("awaitablemethod", "awaitable "),
];

/// Options that are shown as a word before the name.
const QUALIFIERS: [&str; 5] = ["final", "abstractmethod", "async", "classmethod", "staticmethod"];
/// Options that say something about the object, and do not steer Sphinx.
const FACTS: [(&str, &str); 4] =
    [("type", "Type"), ("value", "Value"), ("default", "Default"), ("annotation", "Annotation")];
const OTHERS: [&str; 11] = [
    "cmdoption",
    "confval",
    "describe",
    "envvar",
    "event",
    "macro",
    "member",
    "object",
    "opcode",
    "option",
    "setting",
];

impl Reader {
    pub(super) fn object(&mut self, directive: &Directive<'_>) -> Option<Vec<Block>> {
        let (domain, kind) = directive.name.split_once(':').unwrap_or(("py", &directive.name));
        let python = PYTHON.iter().find(|(name, _)| domain == "py" && *name == kind);
        if directive.arguments.is_empty() || (domain == "py" && python.is_none() && !OTHERS.contains(&kind)) {
            return None;
        }
        let qualifiers = QUALIFIERS.iter().filter(|name| directive.option(name).is_some());
        let mut prefix: String = qualifiers.map(|name| format!("{name} ")).collect();
        match (python, domain, kind) {
            (Some((_, word)), ..) => prefix += word,
            (_, "http", _) => prefix += &format!("{} ", kind.to_uppercase()),
            (_, _, "class" | "struct" | "union" | "enum" | "concept" | "type") => {
                prefix += &format!("{kind} ")
            }
            _ => {}
        }
        // A member is written without its module, and so is everything within a class.
        let module = std::mem::take(&mut self.module);
        let is_member = kind.ends_with("method") || matches!(kind, "attribute" | "property");
        let owner = directive.option("module").unwrap_or(&module);
        if python.is_some() && !is_member && !owner.is_empty() {
            prefix += &format!("{owner}.");
        }
        let mut signatures = Vec::new();
        for lines in directive.arguments.chunk_by(|line, _| line.ends_with('\\')) {
            let parts: Vec<_> = lines.iter().map(|line| line.trim_end_matches('\\').trim()).collect();
            let signature = parts.join(" ").replace("\\*", "*");
            signatures.extend([Inline::code(format!("{prefix}{signature}")), Inline::plain("\n")]);
        }
        let mut blocks = Vec::new();
        for (option, value) in &directive.options {
            // Fields that follow the signature without a blank line are the author's text all the same.
            let is_field = option.contains(' ') || matches!(*option, "return" | "returns" | "rtype");
            let fact = FACTS.iter().find(|(name, _)| name == option).map(|(_, label)| *label);
            if let Some(label) = fact.or(is_field.then_some(*option)) {
                let value = vec![Block::Paragraph(self.inline(value))];
                blocks.push(item(Label::Bullet, labelled(vec![Inline::plain(label)], value)));
            }
        }
        blocks.extend(self.blocks(&directive.content));
        self.module = module;
        Some(vec![definition(signatures, blocks)])
    }
}
