//! What other languages put into Markdown: HTML, JSX, shortcodes, template tags and MDX's modules.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;

use super::Structure;
use crate::markup::{BLANK_LINE, Lookahead, joined, lists, pattern, span_at, starts_line};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Syntax {
    /// HTML or JSX.
    Tag,
    /// Hugo's `{{< name >}}`.
    Shortcode,
    /// `{% name %}` of Liquid, Jinja and Markdoc, and the blocks of Go's templates and Handlebars.
    Statement,
    /// `{{ value }}`.
    Expression,
    /// `:::name`, as in Docusaurus and Pandoc.
    Container,
    /// Kramdown's `{: .class}`, which describes the block that it is in.
    AttributeList,
    /// A declaration, a program or an include, of which nothing is shown.
    Instruction,
}

/// A tag or the like, with its closing if it has one.
#[derive(Debug)]
pub struct Element<'t> {
    pub syntax: Syntax,
    pub name: &'t str,
    /// What follows the name.
    pub arguments: &'t str,
    pub opening: Range<usize>,
    pub closing: Option<Range<usize>>,
    /// The element can have no content, like `<a />` and a lone `</a>`.
    pub is_empty: bool,
}

pub struct Attribute<'t> {
    pub name: &'t str,
    /// Without its quotes.
    pub value: &'t str,
}

impl<'t> Element<'t> {
    pub fn attributes(&self) -> impl Iterator<Item = Attribute<'t>> + use<'t> {
        static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"([\w:@.-]+)(?:\s*=\s*(?:"((?:\{\{[^{}]*\}\}|\{%[^{}]*%\}|[^"])*)"|'([^']*)'|\{\s*["'`]([^"'`]*)["'`]\s*\}|(\{(?:[^{}]|\{[^{}]*\})*\}|[^\s>]+)))?|"[^"]*""#,
            )
        });
        ATTRIBUTE.captures_iter(self.arguments).filter_map(|found| {
            let value = found.iter().skip(2).flatten().next().map_or("", |value| value.as_str());
            Some(Attribute { name: found.get(1)?.as_str(), value })
        })
    }

    /// The quoted texts among its arguments.
    pub fn strings(&self) -> impl Iterator<Item = &'t str> + use<'t> {
        static STRING: LazyLock<Regex> = LazyLock::new(|| pattern(r#""[^"]*"|'[^']*'|`[^`]*`"#));
        STRING.find_iter(self.arguments).map(|found| &found.as_str()[1..found.len() - 1])
    }
}

/// Where anything may start. A brace stands for all that starts with one.
static OPENING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)<[A-Za-z/!?%]|\{|:::|^(?:import[ \t]|export[ \t]|% |--8<--$)"));

/// The opening and closing of each kind of [`Syntax::Instruction`] that may hold anything.
const INSTRUCTIONS: [(&str, &str); 7] = [
    (r"<!\[CDATA\[", r"\]\]>"),
    (r"<![A-Za-z]", ">"),
    (r"<\?", r"\?>"),
    ("<%", "%>"),
    (r"\{!", r"!\}"),
    (r"\{--", r"--\}"),
    ("--8<--", "--8<--"),
];
static INSTRUCTION_PATTERNS: LazyLock<[(Regex, Regex); INSTRUCTIONS.len()]> = LazyLock::new(|| {
    INSTRUCTIONS.map(|(opening, closing)| (pattern(&format!(r"\A{opening}")), pattern(closing)))
});
static TEMPLATE_CLOSINGS: LazyLock<[Regex; 3]> =
    LazyLock::new(|| [r"[>%]\}\}", r"%\}", r"\}\}+"].map(pattern));

static RAW_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{%-? *endraw *-?%\}"));

pub fn may_be_in(text: &str) -> bool {
    OPENING.is_match(text)
}

/// The elements of `text` that open outside its code and comments, in order. In MDX, any braces hold a program.
pub fn elements<'t>(text: &'t str, structure: &Structure, is_mdx: bool) -> Vec<Element<'t>> {
    let skipped = joined([&structure.code[..], &structure.comments].concat());
    let mut scanner = Scanner {
        text,
        is_mdx,
        maths: &structure.maths,
        raw_until: 0,
        raw_end: Lookahead::new(&RAW_END, text),
        blank_line: Lookahead::new(&BLANK_LINE, text),
        instruction_ends: INSTRUCTION_PATTERNS.each_ref().map(|(_, closing)| Lookahead::new(closing, text)),
        template_ends: TEMPLATE_CLOSINGS.each_ref().map(|closing| Lookahead::new(closing, text)),
    };
    let (mut elements, mut at) = (Vec::<Element<'t>>::new(), 0);
    let mut unclosed = HashMap::<_, Vec<usize>>::default();
    while let Some(start) = OPENING.find_at(text, at).map(|opening| opening.start()) {
        if let Some(span) = span_at(&skipped, start) {
            at = span.end;
            continue;
        }
        let Some(Token { element, is_closing }) = scanner.token(start) else {
            at = start + 1;
            continue;
        };
        at = element.opening.end;
        let waiting = unclosed.entry((element.syntax, family(&element))).or_default();
        match waiting.pop_if(|_| is_closing) {
            Some(opened) => elements[opened].closing = Some(element.opening),
            None if is_closing || element.is_empty => elements.push(Element { is_empty: true, ..element }),
            None => {
                waiting.push(elements.len());
                elements.push(element);
            }
        }
    }
    elements
}

/// What an opening and its closing have in common.
fn family(element: &Element<'_>) -> String {
    match element.syntax {
        Syntax::Container => String::new(),
        // `ifversion` and its like end with `endif`.
        Syntax::Statement if element.name.starts_with("if") => "if".to_owned(),
        _ => element.name.to_lowercase(),
    }
}

struct Token<'t> {
    element: Element<'t>,
    is_closing: bool,
}

impl<'t> Token<'t> {
    fn new(syntax: Syntax, name: &'t str, arguments: &'t str, opening: Range<usize>) -> Token<'t> {
        let is_empty = matches!(syntax, Syntax::Expression | Syntax::AttributeList | Syntax::Instruction)
            || (arguments.trim_end().ends_with('/') && !arguments.trim_end().ends_with("=/"));
        Token {
            element: Element { syntax, name, arguments, opening, closing: None, is_empty },
            is_closing: false,
        }
    }

    fn instruction(span: Range<usize>) -> Token<'t> {
        Token::new(Syntax::Instruction, "", "", span)
    }

    fn closing_if(self, is_closing: bool) -> Token<'t> {
        Token { is_closing, ..self }
    }
}

struct Scanner<'t, 's> {
    text: &'t str,
    is_mdx: bool,
    maths: &'s [Range<usize>],
    /// Where the latest `{% raw %}` ends, within which a template's tags are text.
    raw_until: usize,
    raw_end: Lookahead<'t>,
    blank_line: Lookahead<'t>,
    instruction_ends: [Lookahead<'t>; INSTRUCTIONS.len()],
    template_ends: [Lookahead<'t>; 3],
}

impl<'t> Scanner<'t, '_> {
    fn token(&mut self, start: usize) -> Option<Token<'t>> {
        let rest = &self.text[start..];
        let is_template_tag = ["{{<", "{{%", "{%"].iter().any(|opening| rest.starts_with(opening));
        if !is_template_tag && !rest.starts_with('<') && span_at(self.maths, start).is_some() {
            return None;
        }
        // An opening that prose may have too is text, unless it opens a line or closes within its paragraph.
        let is_sure = is_template_tag
            || ["<?php", "<%", "{--", "<![CDATA["].iter().any(|opening| rest.starts_with(opening));
        let limit = if is_sure || starts_line(self.text, start) {
            self.text.len()
        } else {
            self.blank_line.start_from(start)
        };
        let mut instructions = INSTRUCTION_PATTERNS.iter().zip(&mut self.instruction_ends);
        if let Some((opening, end)) =
            instructions.find_map(|((opening, _), end)| Some((opening.find(rest)?, end)))
            && let Some(end) = end.next_from(start + opening.end()).filter(|end| end.start <= limit)
        {
            return Some(Token::instruction(start..end.end));
        }
        match rest.as_bytes() {
            [b'<', ..] => self.tag(start),
            [b'{', b'{' | b'%', ..] if start < self.raw_until => None,
            [b'{', b'{' | b'%', ..] => {
                let token = self.template(start, limit)?;
                if token.element.syntax == Syntax::Statement
                    && token.element.name == "raw"
                    && !token.is_closing
                {
                    self.raw_until = self.raw_end.next_from(start).map_or(0, |end| end.start);
                }
                Some(token)
            }
            [b'{', ..] => self.braces(start),
            [b':', ..] => self.container(start),
            [b'%', ..] => {
                self.is_myst_comment(start).then(|| Token::instruction(start..start + line(rest).len()))
            }
            _ => module_length(rest, self.is_mdx).map(|length| Token::instruction(start..start + length)),
        }
    }

    /// A sentence that is wrapped after a word or a number may also have `%` at the start of a line.
    fn is_myst_comment(&self, start: usize) -> bool {
        let above = self.text[..start].rsplit('\n').nth(1).unwrap_or_default();
        above.starts_with(['%', '#', ':', '`']) || !above.ends_with(char::is_alphanumeric)
    }

    fn tag(&self, start: usize) -> Option<Token<'t>> {
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"\A<(/?)([A-Za-z][A-Za-z0-9_.-]*(?::[A-Za-z-]+)?)(?:\s|/?>)"));
        let before = self.text[..start].trim_end_matches(' ');
        let is_destination = before.ends_with("](") || before.ends_with("]:") || before.ends_with('\\');
        let found = NAME.captures(&self.text[start..]).filter(|_| !is_destination)?;
        let name = found.get(2)?;
        let after_name = start + name.end();
        let end = after_name + tag_length(&self.text[after_name..])?;
        let arguments = &self.text[after_name..end];
        let mut token = Token::new(
            Syntax::Tag,
            name.as_str(),
            arguments.strip_suffix('>').unwrap_or(arguments),
            start..end,
        );
        // Only JSX heeds the slash of `<div />`.
        token.element.is_empty &= self.is_mdx || !lists("div p section span", name.as_str());
        Some(token.closing_if(!found[1].is_empty()))
    }

    fn template(&mut self, start: usize, limit: usize) -> Option<Token<'t>> {
        let [shortcode_end, statement_end, expression_end] = &mut self.template_ends;
        let (syntax, opened, end) = match self.text.as_bytes()[start + 1..] {
            [b'{', b'<' | b'%', ..] => (Syntax::Shortcode, start + 3, shortcode_end),
            [b'%', ..] => (Syntax::Statement, start + 2, statement_end),
            _ => (Syntax::Expression, start + 2, expression_end),
        };
        let end = end.next_from(start + 2).filter(|end| end.start >= opened && end.start <= limit)?;
        let inside =
            self.text[opened..end.start].trim_matches(|c: char| c.is_whitespace() || "-~".contains(c));
        let named = inside.trim_start_matches(['/', '#', '^', ' ']);
        let name_end =
            named.find(|c: char| !c.is_alphanumeric() && !"_-./".contains(c)).unwrap_or(named.len());
        let (name, arguments) = named.split_at(name_end);
        let token = |syntax, name| Token::new(syntax, name, arguments, start..end.end);
        Some(match (syntax, name.strip_prefix("end")) {
            (Syntax::Expression, Some("")) => token(Syntax::Statement, "if").closing_if(true),
            (Syntax::Expression, _) if ["if", "with", "range", "define", "block"].contains(&name) => {
                token(Syntax::Statement, "if").closing_if(inside.starts_with('/'))
            }
            (Syntax::Expression, _) if !inside.starts_with(['/', '#', '^']) => token(syntax, name),
            (Syntax::Shortcode, _) => token(syntax, name).closing_if(inside.starts_with('/')),
            (_, Some(ended)) => token(Syntax::Statement, ended).closing_if(true),
            _ => token(Syntax::Statement, name).closing_if(inside.starts_with('/')),
        })
    }

    fn braces(&self, start: usize) -> Option<Token<'t>> {
        static LIST: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"\A\{(?::[ .#]|:[\w-]+=|:toc| ?\.|[ :]?hidden| ?style=)(?:[^{}\n,"']|"[^"\n]*"|'[^'\n]*')*\}"#,
            )
        });
        let rest = &self.text[start..];
        if let Some(list) = LIST.find(rest) {
            let arguments = rest[1..list.end() - 1].trim_start_matches(':');
            return Some(Token::new(Syntax::AttributeList, "", arguments, start..start + list.end()));
        }
        let is_program = self.is_mdx && !rest.starts_with("{#") && !self.text[..start].ends_with('\\');
        is_program.then(|| Token::instruction(start..start + program_length(rest)))
    }

    fn container(&self, start: usize) -> Option<Token<'t>> {
        let mark = line(Some(&self.text[start..]).filter(|_| starts_line(self.text, start))?);
        let inside = mark.trim_matches([':', ' ', '\t']);
        let named = inside.trim_start_matches(['{', '.']);
        let name = named.split(|c: char| !c.is_alphanumeric() && c != '-').next().unwrap_or_default();
        let token = Token::new(Syntax::Container, name, &named[name.len()..], start..start + mark.len());
        Some(token.closing_if(inside.is_empty()))
    }
}

fn line(text: &str) -> &str {
    text.split('\n').next().unwrap_or_default()
}

/// The length of the `import` or `export` of MDX that opens `text`.
fn module_length(text: &str, is_mdx: bool) -> Option<usize> {
    static IMPORT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"\Aimport\s(?:[^'"\n{]*(?:\{[^{}]*\})?\s*from\s*)?['"].*"#));
    static EXPORT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\Aexport (?:[{*]|(?:const|let|var) (?:[{\[]|\S+ ?[=:])|default (?:[^a-z]|\w+[(;])|(?:default |async )*(?:function|class)[ *]\w* ?[({<]|class \w+ extends )",
        )
    });
    if !is_mdx && !EXPORT.is_match(text) {
        return IMPORT.find(text).map(|import| import.end());
    }
    // A module's block ends at the first blank line that is outside its brackets.
    let (mut blank_line, mut at) = (Lookahead::new(&BLANK_LINE, text), 0);
    loop {
        let end = blank_line.start_from(at);
        match text[at..end].find(['{', '(', '[']) {
            Some(bracket) => at += bracket + balanced_length(&text[at + bracket..]),
            None => return Some(end),
        }
    }
}

/// Like [`balanced_length`] for braces, which do not count in a string of one line.
fn program_length(text: &str) -> usize {
    static PART: LazyLock<Regex> = LazyLock::new(|| pattern(r#"[{}]|"[^"\n]{0,200}"|'[{}]'"#));
    let mut depth = 0;
    let end = PART.find_iter(text).find(|part| {
        depth += i32::from(part.as_str() == "{") - i32::from(part.as_str() == "}");
        depth == 0
    });
    end.map_or(text.len(), |part| part.end())
}

/// From the bracket that opens `text` to the one that closes it, or else to the end.
fn balanced_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let opening = bytes[0];
    let closing = if opening == b'(' { b')' } else { opening + 2 };
    let mut depth = 0_usize;
    let end = memchr::memchr2_iter(opening, closing, bytes).find(|&at| {
        depth = if bytes[at] == opening { depth + 1 } else { depth - 1 };
        depth == 0
    });
    end.map_or(text.len(), |at| at + 1)
}

/// The length of a tag's attributes with its `>`. `None` for prose that only starts like a tag, as in `a <b, or c`.
fn tag_length(attributes: &str) -> Option<usize> {
    let bytes = attributes.as_bytes();
    let (mut at, mut has_value, mut has_only_names) = (0, false, true);
    // Prose has no such braces, and a tag that gave up after them would have them scanned again and again.
    let mut has_braces = false;
    loop {
        match bytes[at..] {
            [b'>', ..] => return (has_value || has_only_names).then_some(at + 1),
            [] | [b'<', ..] => return has_braces.then_some(at),
            [b'\n', b'\n', ..] if !has_value || !bytes[at + 2..].starts_with(b" ") => {
                return has_braces.then_some(at);
            }
            [b'=', ..] => {
                let value = attributes[at + 1..].trim_start_matches(' ');
                at = attributes.len() - value.len() + quoted_length(value).or(has_braces.then_some(0))?;
                has_value = true;
            }
            [b'{', next, ..] if bytes[..at].ends_with(b"=") || b".{%".contains(&next) => {
                at += balanced_length(&attributes[at..]);
                has_value = true;
                has_braces = true;
            }
            [byte, ..] => {
                has_only_names &= byte.is_ascii_alphanumeric() || b" \t\n_:./-".contains(&byte);
                at += 1;
            }
        }
    }
}

/// The length of the quoted value that opens `text`, or 0 without one. A template tag in it may hold the same quote.
fn quoted_length(text: &str) -> Option<usize> {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"\A(?:"(?:\{\{[^{}]*\}\}|\{%[^{}]*%\}|[^"])*"|'(?:\{\{[^{}]*\}\}|\{%[^{}]*%\}|[^'])*')"#)
    });
    if text.starts_with(['"', '\'']) { QUOTED.find(text).map(|value| value.end()) } else { Some(0) }
}
