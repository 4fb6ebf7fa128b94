//! Fields. Most store the result that they show. The rest are drawn from their code each time.

use std::collections::{HashMap, HashSet};

use roxmltree::Node;

use super::runs::link;
use super::{count, switch};
use crate::model::{Inline, Style, is_blank, symbols, words};
use crate::xml::{attribute, children, descendants, find, name, value};

/// Stands for a page's number, which differs on each page.
pub const PAGE_NUMBER: &str = "#";
/// Fields that mark a place or hold data, and show nothing.
const UNSEEN: [&str; 12] =
    ["", "XE", "TC", "TA", "RD", "SET", "ASK", "ADDIN", "PRIVATE", "ADVANCE", "PRINT", "NEXT"];

#[derive(Default)]
pub struct Fields {
    open: Vec<Field>,
    /// The ids of the marks in this story that begin a field which never ends. Its code would swallow all later text.
    endless: HashSet<u32>,
    /// The last number of each sequence, such as `Figure`.
    sequences: HashMap<String, u32>,
}

/// The fields of a story, while another story is read.
pub struct Suspended {
    open: Vec<Field>,
    endless: HashSet<u32>,
}

struct Field {
    code: String,
    has_result: bool,
    /// Where its result starts in the line. `None` once it has run over the end of a paragraph.
    start: Option<usize>,
    /// What a form's checkbox or list shows.
    choice: Option<Inline>,
}

impl Fields {
    pub fn start_story(&mut self, story: Node<'_, '_>) -> Suspended {
        Suspended {
            open: std::mem::take(&mut self.open),
            endless: std::mem::replace(&mut self.endless, endless_fields(story)),
        }
    }

    pub fn resume(&mut self, outer: Suspended) {
        self.open = outer.open;
        self.endless = outer.endless;
    }

    /// `carried` is how much of the line is left from the paragraph before.
    pub fn start_line(&mut self, carried: usize) {
        if carried == 0 {
            for field in &mut self.open {
                field.start = None;
            }
        }
    }

    pub fn is_in_code(&self) -> bool {
        self.open.iter().any(|field| !field.has_result)
    }

    /// A `fldChar`.
    pub fn mark(&mut self, node: Node<'_, '_>, is_hidden: bool, line: &mut Vec<Inline>) {
        match attribute(node, "fldCharType") {
            Some("begin") if self.endless.contains(&node.id().get()) => {}
            Some("begin") => self.begin(node, line.len()),
            Some("separate") => self.separate(line.len()),
            _ if is_hidden => drop(self.open.pop()),
            _ => self.end(self.open.last().is_some_and(|field| field.has_result), line),
        }
    }

    pub fn begin(&mut self, node: Node<'_, '_>, at: usize) {
        let choice = find(node, &["ffData"]).and_then(choice);
        self.open.push(Field { code: String::new(), has_result: false, start: Some(at), choice });
    }

    pub fn add_code(&mut self, code: &str) {
        if let Some(field) = self.open.last_mut().filter(|field| !field.has_result) {
            field.code += code;
        }
    }

    pub fn separate(&mut self, at: usize) {
        if let Some(field) = self.open.last_mut() {
            (field.has_result, field.start) = (true, Some(at));
        }
    }

    /// `is_stored` says whether the file has a result for the field, which may be an empty one.
    pub fn end(&mut self, is_stored: bool, line: &mut Vec<Inline>) {
        let Some(field) = self.open.pop().filter(|_| !self.is_in_code()) else { return };
        let Some(start) = field.start.map(|start| start.min(line.len())) else { return };
        let code = Code::parse(&field.code);
        let is_empty = is_blank(&line[start..]);
        match &*code.name {
            _ if field.choice.is_some() => {
                line.truncate(start);
                line.extend(field.choice);
            }
            "HYPERLINK" if let Some(address) = code.argument() => {
                if is_empty && !is_stored {
                    line.push(Inline::plain(address));
                }
                link(line, start, address, code.switch("\\l"));
            }
            "PAGE" | "NUMPAGES" | "SECTIONPAGES" => {
                line.truncate(start);
                line.push(Inline::plain(PAGE_NUMBER));
            }
            "SEQ" | "AUTONUM" | "AUTONUMLGL" => self.count(&code, start, line),
            _ if !is_empty => {}
            "SYMBOL" if let Some(sign) = code.argument().and_then(character) => {
                symbols::add_run(
                    line,
                    &sign.to_string(),
                    code.switch("\\f").unwrap_or_default(),
                    Style::default(),
                );
            }
            "MACROBUTTON" | "GOTOBUTTON" => {
                line.push(Inline::plain(code.words.get(1..).unwrap_or_default().join(" ")))
            }
            "QUOTE" if let Some(text) = code.argument() => line.push(Inline::plain(text)),
            // The code of an old equation is the only form that it has.
            "EQ" => line.push(Inline::code(field.code.trim())),
            name if UNSEEN.contains(&name) || name.starts_with("FORM") || (is_stored && name != "TOC") => {}
            name => line.push(Inline::Unread(format!("field {name} with no stored result"))),
        }
    }

    /// Follows a sequence, and writes its number where none is stored.
    fn count(&mut self, code: &Code, start: usize, line: &mut Vec<Inline>) {
        let last = self.sequences.entry(code.argument().unwrap_or_default().to_lowercase()).or_default();
        let stated = words(&line[start..]).trim().parse().ok().or_else(|| code.switch("\\r")?.parse().ok());
        *last = stated.unwrap_or(last.saturating_add(u32::from(!code.has("\\c"))));
        if is_blank(&line[start..]) && !code.has("\\h") {
            line.push(Inline::plain(if code.name == "SEQ" { last.to_string() } else { format!("{last}.") }));
        }
    }
}

fn endless_fields(story: Node<'_, '_>) -> HashSet<u32> {
    let is_read = |mark: &Node<'_, '_>| {
        let mut owners = mark.ancestors().take_while(|owner| *owner != story);
        !owners.any(|owner| matches!(name(owner), "del" | "moveFrom" | "txbxContent"))
    };
    let mut open = Vec::new();
    for mark in descendants(story, "fldChar").filter(is_read) {
        match attribute(mark, "fldCharType") {
            Some("begin") => open.push(mark.id().get()),
            Some("separate") => {}
            _ => open.truncate(open.len().saturating_sub(1)),
        }
    }
    open.into_iter().collect()
}

/// A form's `ffData`. A text field has none, since its result is stored.
fn choice(data: Node<'_, '_>) -> Option<Inline> {
    if let Some(checkbox) = find(data, &["checkBox"]) {
        return Some(Inline::checkbox(
            switch(checkbox, "checked").or(switch(checkbox, "default")) == Some(true),
        ));
    }
    let list = find(data, &["ddList"])?;
    let chosen = count(list, "result").or(count(list, "default")).unwrap_or(0);
    Some(Inline::plain(value(children(list, "listEntry").nth(chosen as usize)?, &[])?))
}

/// A character's code, in decimal or after `0x`.
fn character(code: &str) -> Option<char> {
    let hexadecimal = code.strip_prefix("0x").map(|digits| u32::from_str_radix(digits, 16));
    char::from_u32(hexadecimal.unwrap_or_else(|| code.parse()).ok()?)
}

/// Such as `HYPERLINK "https://example.org" \l "top"`.
struct Code {
    name: String,
    words: Vec<String>,
}

impl Code {
    fn parse(code: &str) -> Code {
        let mut words = Vec::new();
        for (at, piece) in code.split('"').enumerate() {
            match at % 2 {
                0 => words.extend(piece.split_whitespace().map(str::to_owned)),
                _ => words.push(piece.replace("\\\\", "\\")),
            }
        }
        let name = if words.is_empty() { String::new() } else { words.remove(0).to_uppercase() };
        Code { name, words }
    }

    fn argument(&self) -> Option<&str> {
        self.words.first().map(String::as_str).filter(|word| word.len() != 2 || !word.starts_with('\\'))
    }

    fn has(&self, switch: &str) -> bool {
        self.words.iter().any(|word| word.eq_ignore_ascii_case(switch))
    }

    /// The word after `switch`.
    fn switch(&self, switch: &str) -> Option<&str> {
        self.words.iter().skip_while(|word| !word.eq_ignore_ascii_case(switch)).nth(1).map(String::as_str)
    }
}
