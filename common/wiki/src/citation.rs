//! `wikisourceurl`: the public address of a page, from a template in the part of Handlebars that addresses need.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use common::text::quoted;
use common::{Error, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;

use crate::page::{Heading, Page, Passage};
use crate::path;
use crate::wiki::PRIMARY;

/// A page's name stays a name wherever in the URL it goes.
pub const ESCAPED_IN_URL: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const ESCAPED_IN_COMPONENT: &AsciiSet = &ESCAPED_IN_URL.add(b'/');
const MAX_DEPTH: usize = 16;

/// A word of a tag. The brackets of a subexpression only part words, since `#if` takes one test and no more.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""[^"]*"|'[^']*'|[^\s()]+"#).expect("the pattern is valid"));

/// The URL of a result under the key that the operator chose, or nothing.
pub type Citation = BTreeMap<String, String>;

/// What a result shows.
#[derive(Clone, Copy)]
pub struct Cited<'c> {
    pub path: &'c str,
    pub title: &'c str,
    pub extent: Extent<'c>,
}

#[derive(Clone, Copy)]
pub enum Extent<'c> {
    Page,
    Section(&'c Heading),
    /// A passage, with the text of its whole page.
    Passage(&'c Passage, &'c str),
}

/// Where one wiki is kept. No member holds a credential, and what its backend lacks is empty.
#[derive(Clone, Default)]
pub struct Location {
    pub backend: String,
    pub root: String,
    pub bucket: String,
    pub prefix: String,
    pub url: String,
}

#[derive(Clone)]
pub struct Template {
    pieces: Vec<Piece>,
    variables: Vec<Variable>,
    location: Location,
}

#[derive(Clone)]
enum Piece {
    Text(String),
    Value(Variable, Encoding),
    Choice { test: Test, if_true: Vec<Piece>, if_false: Vec<Piece> },
}

#[derive(Clone, Copy, PartialEq)]
enum Variable {
    Path,
    PathWithoutExtension,
    Route,
    Title,
    Section,
    Anchor,
    Mount,
    Backend,
    Root,
    Bucket,
    Prefix,
    Url,
}

#[derive(Clone, Copy)]
enum Encoding {
    Path,
    Component,
    /// For the operator's own address, whose `:` and `/` must stay.
    Verbatim,
}

#[derive(Clone)]
enum Test {
    IsSet(Variable),
    Equals(Variable, String),
    StartsWith(Variable, String),
    EndsWith(Variable, String),
}

const VARIABLES: [(&str, Variable); 13] = [
    ("path", Variable::Path),
    ("encodedPath", Variable::Path),
    ("pathNoExt", Variable::PathWithoutExtension),
    ("route", Variable::Route),
    ("title", Variable::Title),
    ("section", Variable::Section),
    ("anchor", Variable::Anchor),
    ("mount", Variable::Mount),
    ("backend", Variable::Backend),
    ("root", Variable::Root),
    ("bucket", Variable::Bucket),
    ("prefix", Variable::Prefix),
    ("url", Variable::Url),
];

/// What ends a run of pieces.
#[derive(PartialEq)]
enum End<'t> {
    Template,
    Else,
    Closing(&'t str),
}

/// An error is a sentence without its subject, which is the option's name.
type Parsed<T> = std::result::Result<T, String>;

struct Parser<'t> {
    rest: &'t str,
    variables: Vec<Variable>,
}

impl<'t> Parser<'t> {
    fn pieces(&mut self, depth: usize) -> Parsed<(Vec<Piece>, End<'t>)> {
        let mut pieces = Vec::new();
        while let Some((text, after)) = self.rest.split_once("{{") {
            let (inner, after) = after.split_once("}}").ok_or("lacks a `}}`")?;
            self.rest = if inner.starts_with('{') { after.strip_prefix('}').unwrap_or(after) } else { after };
            pieces.push(Piece::Text(text.to_owned()));
            let tag = inner.trim_start_matches('{').trim();
            if tag == "else" {
                return Ok((pieces, End::Else));
            } else if let Some(name) = tag.strip_prefix('/') {
                return Ok((pieces, End::Closing(name.trim())));
            }
            pieces.push(match tag.strip_prefix('#') {
                Some(opening) => self.block(&words(opening), depth + 1)?,
                None => self.value(&words(tag))?,
            });
        }
        pieces.push(Piece::Text(std::mem::take(&mut self.rest).to_owned()));
        Ok((pieces, End::Template))
    }

    fn block(&mut self, words: &[&str], depth: usize) -> Parsed<Piece> {
        if depth > MAX_DEPTH {
            return Err(format!("nests more than {MAX_DEPTH} blocks"));
        }
        let name = words.first().copied().unwrap_or_default();
        let test = self.test(if matches!(name, "if" | "unless") { &words[1..] } else { words })?;
        let (mut if_true, mut end) = self.pieces(depth)?;
        let mut if_false = Vec::new();
        if end == End::Else {
            (if_false, end) = self.pieces(depth)?;
        }
        if end != End::Closing(name) {
            return Err(format!("lacks a `{{{{/{name}}}}}`"));
        }
        if name == "unless" {
            std::mem::swap(&mut if_true, &mut if_false);
        }
        Ok(Piece::Choice { test, if_true, if_false })
    }

    fn test(&mut self, words: &[&str]) -> Parsed<Test> {
        let literal = |word: &str| {
            let text = word.strip_prefix(['"', '\'']).and_then(|rest| rest.strip_suffix(['"', '\'']));
            text.map(str::to_owned).ok_or_else(|| format!("needs quotes around {}", quoted(word)))
        };
        Ok(match *words {
            [name] => Test::IsSet(self.variable(name)?),
            ["$eq", name, text] => Test::Equals(self.variable(name)?, literal(text)?),
            ["$startsWith", name, text] => Test::StartsWith(self.variable(name)?, literal(text)?),
            ["$endsWith", name, text] => Test::EndsWith(self.variable(name)?, literal(text)?),
            _ => return Err(unknown_helper(words)),
        })
    }

    fn value(&mut self, words: &[&str]) -> Parsed<Piece> {
        Ok(match *words {
            [name] | ["$encodeURI", name] => match self.variable(name)? {
                Variable::Url => Piece::Value(Variable::Url, Encoding::Verbatim),
                variable => Piece::Value(variable, Encoding::Path),
            },
            ["$encodePath", name] => Piece::Value(self.variable(name)?, Encoding::Path),
            ["$encodeURIComponent", name] => Piece::Value(self.variable(name)?, Encoding::Component),
            _ => return Err(unknown_helper(words)),
        })
    }

    fn variable(&mut self, name: &str) -> Parsed<Variable> {
        let Some(&(_, variable)) = VARIABLES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))
        else {
            let known = VARIABLES.map(|(known, _)| known).join(", ");
            return Err(format!("has no variable {}. It knows {known}", quoted(name)));
        };
        self.variables.push(variable);
        Ok(variable)
    }
}

fn words(tag: &str) -> Vec<&str> {
    WORD.find_iter(tag).map(|word| word.as_str()).collect()
}

fn unknown_helper(words: &[&str]) -> String {
    format!(
        "cannot use {}. Its helpers are $encodePath, $encodeURI and $encodeURIComponent with a variable, and #if and #unless \
         with a variable, or with $eq, $startsWith or $endsWith of a variable and a text",
        quoted(&words.join(" "))
    )
}

impl Template {
    /// `option` names the template in messages.
    pub fn parse(template: &str, option: &str) -> Result<Template> {
        let refusal = |problem: &str| Error::option(format!("`{option}` {problem}."));
        let mut parser = Parser { rest: template, variables: Vec::new() };
        let (pieces, end) = parser.pieces(0).map_err(|problem| refusal(&problem))?;
        if end != End::Template {
            return Err(refusal("has an `{{else}}` or a closing tag outside any block"));
        } else if parser.variables.is_empty() {
            return Err(refusal("needs a variable, such as {{path}}"));
        }
        Ok(Template { pieces, variables: parser.variables, location: Location::default() })
    }

    pub fn at(self, location: Location) -> Template {
        Template { location, ..self }
    }

    pub fn names_the_mount(&self) -> bool {
        self.variables.contains(&Variable::Mount)
    }

    pub fn names_a_local_path(&self) -> bool {
        self.variables.contains(&Variable::Root)
    }

    pub fn render(&self, mount: &str, cited: Cited<'_>) -> String {
        let mut url = String::new();
        self.write(&self.pieces, mount, cited, &mut url);
        url
    }

    fn write(&self, pieces: &[Piece], mount: &str, cited: Cited<'_>, url: &mut String) {
        let value = |variable: &Variable| self.value(*variable, mount, cited);
        for piece in pieces {
            match piece {
                Piece::Text(text) => url.push_str(text),
                Piece::Value(variable, Encoding::Verbatim) => url.push_str(&value(variable)),
                Piece::Value(variable, Encoding::Path) => {
                    url.extend(utf8_percent_encode(&value(variable), ESCAPED_IN_URL));
                }
                Piece::Value(variable, Encoding::Component) => {
                    url.extend(utf8_percent_encode(&value(variable), ESCAPED_IN_COMPONENT));
                }
                Piece::Choice { test, if_true, if_false } => {
                    let holds = match test {
                        // The main wiki has a name, but is no mount.
                        Test::IsSet(Variable::Mount) => mount != PRIMARY,
                        Test::IsSet(variable) => !value(variable).is_empty(),
                        Test::Equals(variable, text) => value(variable) == text.as_str(),
                        Test::StartsWith(variable, text) => value(variable).starts_with(text.as_str()),
                        Test::EndsWith(variable, text) => value(variable).ends_with(text.as_str()),
                    };
                    self.write(if holds { if_true } else { if_false }, mount, cited, url);
                }
            }
        }
    }

    fn value<'v>(&'v self, variable: Variable, mount: &'v str, cited: Cited<'v>) -> Cow<'v, str> {
        Cow::Borrowed(match (variable, cited.extent) {
            (Variable::Path, _) => cited.path,
            (Variable::Route, _) if path::index_rank(cited.path).is_some() => path::parent(cited.path),
            (Variable::Route | Variable::PathWithoutExtension, _) => path::without_extension(cited.path),
            (Variable::Title, _) => cited.title,
            (Variable::Section | Variable::Anchor, Extent::Page) => "",
            (Variable::Section, Extent::Section(heading)) => &heading.title,
            (Variable::Section, Extent::Passage(passage, _)) => &passage.heading,
            (Variable::Anchor, Extent::Section(heading)) => &heading.id,
            (Variable::Anchor, Extent::Passage(passage, text)) => return anchor_of(passage, text).into(),
            (Variable::Mount, _) => mount,
            (Variable::Backend, _) => &self.location.backend,
            (Variable::Root, _) => &self.location.root,
            (Variable::Bucket, _) => &self.location.bucket,
            (Variable::Prefix, _) => &self.location.prefix,
            (Variable::Url, _) => &self.location.url,
        })
    }
}

/// The index keeps only a heading's title. Its id may be explicit or numbered, which takes the page to tell.
fn anchor_of(passage: &Passage, text: &str) -> String {
    let page = Page::parse("", text.as_bytes());
    let first_line = page.line_at(passage.content_start.min(page.text.len()));
    let heading = page
        .headings
        .into_iter()
        .rfind(|heading| heading.title == passage.heading && heading.line_start <= first_line);
    heading.map(|heading| heading.id).unwrap_or_default()
}
