//! The directives of Docutils, of Sphinx and of its common extensions. Any other keeps its text.

use common::text::one_line;

use super::Reader;
use super::explicit::Numbering;
use super::inline::{linked, titled};
use super::lines::{dedented, field, hanging, unbroken};
use crate::markup::{admonition, bold, definition, included, item, labelled};
use crate::model::{Block, Inline, Label, words};

/// Directives that show nothing, or only repeat the file's headings.
const UNSEEN: [&str; 24] = [
    "codeauthor",
    "contents",
    "cssclass",
    "default-domain",
    "highlightlang",
    "index",
    "meta",
    "moduleauthor",
    "namespace",
    "namespace-pop",
    "namespace-push",
    "program",
    "sectionauthor",
    "spelling",
    "tabularcolumns",
    "target-notes",
    "testcleanup",
    "testsetup",
    "todolist",
    "vale",
    "word-list",
    "redirect-from",
    "default-literal-role",
    "restructuredtext-test-directive",
];

/// Directives that only lay out their content, which may start at once, since they take no argument.
const CONTAINERS: [&str; 6] = ["acks", "compound", "grid-item", "hlist", "tab-set", "tabs"];

pub struct Directive<'t> {
    /// In lower case, with its domain if it names one.
    pub name: String,
    pub arguments: Vec<&'t str>,
    pub options: Vec<(&'t str, String)>,
    pub content: Vec<&'t str>,
}

impl<'t> Directive<'t> {
    /// `lines` start with `name:: argument`.
    pub fn parse(lines: &[&'t str]) -> Option<Directive<'t>> {
        let (name, first) =
            lines.first()?.split_once("::").filter(|(_, rest)| rest.is_empty() || rest.starts_with(' '))?;
        let name = name.strip_suffix(' ').unwrap_or(name);
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "-_.+:".contains(c)) {
            return None;
        }
        let (head, content) = lines[1..].split_at(unbroken(&lines[1..]));
        let count = head.iter().take_while(|line| field(line.trim_start()).is_none()).count();
        let mut arguments = head[..count].to_vec();
        if !first.is_empty() {
            arguments = [vec![first.trim_start()], dedented(&arguments, usize::MAX)].concat();
        }
        let fields = dedented(&head[count..], usize::MAX);
        let mut rest = fields.as_slice();
        let mut options = Vec::new();
        while let Some((name, text)) = rest.first().and_then(|line| field(line)) {
            let value = hanging(text, rest, usize::MAX);
            rest = &rest[value.len()..];
            options.push((name, value.join("\n").trim().to_owned()));
        }
        Some(Directive { name: name.to_lowercase(), arguments, options, content: [rest, content].concat() })
    }

    pub fn argument(&self) -> String {
        one_line(&self.arguments.join(" "))
    }

    pub fn option(&self, wanted: &str) -> Option<&str> {
        self.options
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
            .map(|(_, value)| value.as_str())
    }

    /// The lines of a directive that takes no argument, and whose content may so start on its first line.
    pub fn body(&self) -> Vec<&'t str> {
        [self.arguments.as_slice(), &self.content].concat()
    }

    fn listing(&self, language: &str, skipped_arguments: usize) -> Block {
        let text = dedented(self.body().get(skipped_arguments..).unwrap_or_default(), usize::MAX).join("\n");
        Block::Code { language: language.to_owned(), text }
    }
}

impl Reader {
    pub(super) fn directive(&mut self, directive: &Directive<'_>) -> Vec<Block> {
        let name = directive.name.rsplit(':').next().unwrap_or_default();
        if UNSEEN.contains(&name) || directive.option("hide").is_some() || self.setting(name, directive) {
            return Vec::new();
        }
        self.pending_labels.clear();
        let caption = directive.option("caption").filter(|_| directive.option("hidden").is_none());
        let mut blocks: Vec<_> = caption.map(|caption| self.caption(caption)).into_iter().collect();
        let known = self.prose(name, directive).or_else(|| self.insert(name, directive));
        blocks.extend(known.or_else(|| self.object(directive)).unwrap_or_else(|| self.unknown(directive)));
        blocks
    }

    pub(super) fn caption(&mut self, text: &str) -> Block {
        Block::Paragraph(bold(self.inline(text)))
    }

    /// Obeys a directive that changes how the rest is read, and says whether it was one.
    fn setting(&mut self, name: &str, directive: &Directive<'_>) -> bool {
        let argument = directive.argument();
        match name {
            "highlight" => self.language = if argument == "none" { String::new() } else { argument },
            "default-role" => self.default_role = argument.to_lowercase(),
            "currentmodule" => self.module = if argument == "None" { String::new() } else { argument },
            "title" => self.title = Some(argument),
            "role" if directive.name == "role" => {
                if let Some((role, base)) = argument.to_lowercase().trim_end_matches(')').split_once('(') {
                    self.derived_roles.insert(role.trim().to_owned(), base.trim().to_owned());
                }
            }
            "sectnum" | "section-numbering" => {
                let number = |name| directive.option(name).and_then(|value| value.parse::<u32>().ok());
                self.found.numbering = Some(Numbering {
                    start: number("start").unwrap_or(1),
                    depth: number("depth").map_or(usize::MAX, |depth| depth as usize),
                    prefix: directive.option("prefix").unwrap_or_default().to_owned(),
                    suffix: directive.option("suffix").unwrap_or_default().to_owned(),
                });
            }
            _ => return false,
        }
        true
    }

    /// The directives whose content is reStructuredText.
    fn prose(&mut self, name: &str, directive: &Directive<'_>) -> Option<Vec<Block>> {
        let argument = directive.argument();
        let content = &directive.content;
        Some(match name {
            "attention" | "caution" | "danger" | "error" | "hint" | "important" | "note" | "tip"
            | "warning" => {
                let label = name[..1].to_uppercase() + &name[1..];
                vec![admonition(&label, self.blocks(&directive.body()))]
            }
            "seealso" => vec![admonition("See also", self.blocks(&directive.body()))],
            "impl-detail" => vec![admonition("Implementation detail", self.blocks(&directive.body()))],
            "availability" => labelled(vec![Inline::plain("Availability")], self.blocks(&directive.body())),
            "admonition" | "topic" | "sidebar" => {
                let title = self.inline(&argument);
                let subtitle = directive.option("subtitle").map(|subtitle| self.caption(subtitle));
                vec![Block::Quote(labelled(
                    title,
                    subtitle.into_iter().chain(self.blocks(content)).collect(),
                ))]
            }
            "epigraph" | "highlights" | "pull-quote" => vec![Block::Quote(self.blocks(&directive.body()))],
            "rubric" | "centered" | "tab" | "group-tab" | "tab-item" | "dropdown" | "collapse" | "card"
            | "grid-item-card" | "table" => [vec![self.caption(&argument)], self.blocks(content)].concat(),
            "versionadded" | "version-added" => self.version_note("Added in", directive),
            "versionchanged" | "version-changed" => self.version_note("Changed in", directive),
            "deprecated" | "version-deprecated" | "deprecated-removed" => {
                self.version_note("Deprecated since", directive)
            }
            "versionremoved" | "version-removed" => self.version_note("Removed in", directive),
            "replace" => vec![Block::Paragraph(self.inline(directive.body().join("\n").trim()))],
            "header" | "footer" => self.blocks(&directive.body()),
            "glossary" => self.glossary(&directive.body()),
            "line-block" => vec![Block::Paragraph(self.inline_with_lines(&directive.body().join("\n")))],
            "list-table" | "flat-table" => self.list_table(directive),
            "csv-table" => self.csv_table(directive),
            // Sphinx shows these only to the manual's authors.
            "todo" => {
                let blocks = self.blocks(&directive.body());
                vec![Block::Paragraph(vec![Inline::Comment { author: String::new(), blocks }])]
            }
            "only" if holds_for_html(&argument) => self.blocks(content),
            "only" => {
                self.warnings.name("Text for other editions than the web's is left out", argument);
                Vec::new()
            }
            "module" => {
                self.module = argument;
                self.blocks(content)
            }
            // In Docutils, `class` without content styles the next block. In Sphinx it describes a class.
            "class"
                if directive.name == "class"
                    && self.module.is_empty()
                    && is_style(&argument)
                    && content.iter().all(|line| line.is_empty()) =>
            {
                Vec::new()
            }
            "container" | "div" | "grid" | "rst-class" => self.blocks(content),
            _ if CONTAINERS.contains(&name) => self.blocks(&directive.body()),
            _ => return None,
        })
    }

    /// The directives whose content is something else, or stands in other files.
    fn insert(&mut self, name: &str, directive: &Directive<'_>) -> Option<Vec<Block>> {
        let argument = directive.argument();
        let line = |inline| vec![Block::Paragraph(vec![inline])];
        Some(match name {
            "code" | "code-block" | "sourcecode" | "code-tab" => match directive.arguments.first() {
                Some(first) => vec![directive.listing(first.split(' ').next().unwrap_or_default(), 1)],
                None => vec![directive.listing(&self.language, 0)],
            },
            "doctest" => vec![directive.listing("pycon", directive.arguments.len().min(1))],
            "testcode" => vec![directive.listing("python", directive.arguments.len().min(1))],
            "testoutput" => vec![directive.listing("", directive.arguments.len().min(1))],
            "ipython" | "jupyter-execute" | "plot" | "graphviz" | "mermaid" | "uml"
                if !directive.content.concat().is_empty() =>
            {
                vec![directive.listing(name, directive.arguments.len())]
            }
            "graph" | "digraph" => vec![directive.listing("graphviz", directive.arguments.len())],
            "productionlist" => {
                let has_group = directive.arguments.first().is_some_and(|first| !first.contains(':'));
                let rules = directive.body().into_iter().skip(usize::from(has_group)).map(production);
                vec![Block::Code { language: String::new(), text: rules.collect::<Vec<_>>().join("\n") }]
            }
            "parsed-literal" => {
                let text = words(&self.inline_with_lines(&directive.body().join("\n")));
                vec![Block::Code { language: String::new(), text }]
            }
            "math" => directive
                .body()
                .split(|line| line.is_empty())
                .map(|lines| Block::Formula(lines.join("\n")))
                .collect(),
            "image" | "figure" => {
                let picture = Inline::picture(directive.option("alt"), Some(&argument.replace(' ', "")));
                let address = directive.option("target").and_then(|target| self.known.address(target));
                [vec![Block::Paragraph(linked(address, vec![picture]))], self.blocks(&directive.content)]
                    .concat()
            }
            // Files in angle brackets come with Docutils, and only define substitutions.
            "include" if argument.starts_with('<') => Vec::new(),
            "include" | "literalinclude" | "mdinclude" | "plot" | "graphviz" | "mermaid" | "uml"
                if !argument.is_empty() =>
            {
                line(included(&argument))
            }
            "raw" if !argument.to_lowercase().contains("html") => Vec::new(),
            "raw" => match directive.option("file").or(directive.option("url")) {
                Some(file) => line(included(file)),
                None => crate::html::whole(&directive.body()[1..].join("\n"), &mut self.warnings),
            },
            "unicode" => line(Inline::plain(characters(&argument))),
            "date" => line(Inline::Unread("date of the build".to_owned())),
            "toctree" if directive.option("hidden").is_some() => Vec::new(),
            "toctree" | "autosummary" => {
                let entries = directive.body().into_iter().map(str::trim).filter(|entry| !entry.is_empty());
                entries
                    .map(|entry| item(Label::Bullet, vec![Block::paragraph(contents_entry(entry))]))
                    .collect()
            }
            _ if name.starts_with("auto") || name.starts_with("doxygen") || name == "kernel-doc" => {
                let mark = Block::unread(format!("text generated from the source of {argument}"));
                [vec![mark], self.blocks(&directive.content)].concat()
            }
            _ => return None,
        })
    }

    fn version_note(&mut self, verb: &str, directive: &Directive<'_>) -> Vec<Block> {
        let mut body = directive.body();
        let first = body.first().copied().unwrap_or_default();
        let (version, mut rest) = first.split_once(' ').unwrap_or((first, ""));
        let mut label = format!("{verb} version {version}");
        if directive.name == "deprecated-removed" {
            let (removal, text) = rest.trim_start().split_once(' ').unwrap_or((rest, ""));
            label += &format!(", removed in version {}", removal.trim());
            rest = text;
        }
        body.splice(..body.len().min(1), [rest.trim_start()]);
        labelled(vec![Inline::plain(label)], self.blocks(&body))
    }

    /// Several terms may share a definition, which a plain definition list does not allow.
    fn glossary(&mut self, mut lines: &[&str]) -> Vec<Block> {
        let mut blocks = Vec::new();
        let mut terms = Vec::new();
        while let Some(line) = lines.first() {
            let body = hanging("", lines, usize::MAX);
            lines = &lines[body.len()..];
            if line.starts_with("..") {
                continue;
            }
            terms.extend(bold(self.inline(line.split(" : ").next().unwrap_or(line))));
            terms.push(Inline::plain("\n"));
            if body.len() > 1 || lines.is_empty() {
                blocks.push(definition(std::mem::take(&mut terms), self.blocks(&body)));
            }
        }
        blocks
    }

    fn unknown(&mut self, directive: &Directive<'_>) -> Vec<Block> {
        let mut blocks = self.blocks(&dedented(&directive.arguments, usize::MAX));
        for (name, value) in &directive.options {
            if !value.is_empty() && !matches!(*name, "class" | "name" | "caption") {
                blocks.push(Block::Paragraph(self.inline(&format!("{name}: {value}"))));
            }
        }
        blocks.extend(self.blocks(&directive.content));
        vec![Block::Quote(labelled(vec![Inline::plain(&directive.name)], blocks))]
    }
}

/// Whether the condition of `only` is met by an HTML build that sets no tag of its own.
fn holds_for_html(condition: &str) -> bool {
    let holds = |term: &str| {
        let (is_negated, tag) = term.trim().strip_prefix("not ").map_or((false, term), |tag| (true, tag));
        is_negated != matches!(tag.trim(), "html" | "builder_html" | "format_html")
    };
    match condition.trim().strip_prefix("not (").and_then(|inner| inner.strip_suffix(')')) {
        Some(inner) if !inner.contains('(') => !holds_for_html(inner),
        _ => condition.replace(['(', ')'], " ").split(" or ").any(|all| all.split(" and ").all(holds)),
    }
}

/// Whether `argument` names CSS classes rather than a class of a program.
fn is_style(argument: &str) -> bool {
    argument.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || " -".contains(c))
}

/// A line of a grammar, as Sphinx shows it.
fn production(line: &str) -> String {
    let rule = match line.split_once(':') {
        Some((name, rule)) if name.trim().is_empty() => format!("   {rule}"),
        Some((name, rule)) => format!("{} ::={rule}", name.trim()),
        None => line.to_owned(),
    };
    rule.replace("`~", "").replace('`', "")
}

fn contents_entry(entry: &str) -> String {
    match titled(entry) {
        Some((title, document)) => format!("{title} ({document})"),
        None => entry.trim_start_matches('~').to_owned(),
    }
}

/// The text of the directive `unicode`: codes such as `U+2014` or `0xA9`, and words, up to a comment.
fn characters(codes: &str) -> String {
    let character = |code: &str| {
        let code = code.to_lowercase();
        let hex = ["0x", "x", "\\x", "u+", "u", "\\u", "&#x"].iter().find_map(|prefix| {
            u32::from_str_radix(code.strip_prefix(prefix)?.trim_end_matches(';'), 16).ok()
        });
        char::from_u32(hex.or_else(|| code.parse().ok())?)
    };
    let codes = codes.split(' ').take_while(|code| *code != "..");
    codes.map(|code| character(code).map_or(code.to_owned(), String::from)).collect()
}
