//! What starts with two dots: targets, footnotes, citations, substitutions, directives and comments.

use std::collections::{HashMap, HashSet};

use common::text::{is_plain, one_line};

use super::Reader;
use super::directives::Directive;
use super::lines::hanging;
use crate::markup::item;
use crate::model::numerals::Numerals;
use crate::model::{Block, Label};

/// Of targets that lead to other targets.
const MAX_ALIASES: usize = 8;
const NOTE_SYMBOLS: Numerals = Numerals::Letters("*†‡§¶#♠♥♦♣");

/// What a file defines, by normal name.
#[derive(Default)]
pub struct Definitions {
    /// An address, `name_` for another target, or nothing for a place in the file.
    pub targets: HashMap<String, String>,
    pub anonymous_targets: Vec<String>,
    /// The title of the section that a label names.
    pub titles: HashMap<String, String>,
    /// The lines of a substitution's directive.
    pub substitutions: HashMap<String, Vec<String>>,
    pub top_sections: usize,
    pub numbering: Option<Numbering>,
    /// The labels of footnotes, in order.
    notes: Vec<String>,
    named_note_numbers: HashMap<String, usize>,
    unnamed_note_numbers: Vec<usize>,
    unnamed_note_count: usize,
    symbol_note_count: usize,
}

/// The options of `sectnum`.
pub struct Numbering {
    pub start: u32,
    pub depth: usize,
    pub prefix: String,
    pub suffix: String,
}

pub fn normal_name(name: &str) -> String {
    one_line(name).to_lowercase()
}

impl Definitions {
    /// Gives each `[#]` and `[#name]` the first number that no other footnote has.
    pub fn with_note_numbers(mut self) -> Definitions {
        let taken: HashSet<usize> = self.notes.iter().filter_map(|label| label.parse().ok()).collect();
        let free = (1..).filter(|number| !taken.contains(number));
        for (label, number) in self.notes.iter().filter(|label| label.starts_with('#')).zip(free) {
            if label == "#" {
                self.unnamed_note_numbers.push(number);
            } else {
                self.named_note_numbers.insert(label.clone(), number);
            }
        }
        self
    }

    /// The mark of a footnote or a citation. `place` counts the earlier ones with the label `#` or `*`.
    pub fn note_mark(&self, label: &str, place: usize) -> String {
        let number = match label {
            "*" => return format!("[{}]", NOTE_SYMBOLS.format(place as u32 + 1)),
            "#" => self.unnamed_note_numbers.get(place),
            _ => self.named_note_numbers.get(&normal_name(label)),
        };
        number.map_or(format!("[{label}]"), |number| format!("[{number}]"))
    }

    /// The address outside the file that `target` comes to.
    pub fn address<'d>(&'d self, mut target: &'d str) -> Option<String> {
        for _ in 0..MAX_ALIASES {
            let is_alias = |name: &&str| name.starts_with('`') || !name.contains(['/', '\\']);
            match target.strip_suffix('_').filter(is_alias) {
                Some(name) => target = self.targets.get(&normal_name(name.trim_matches('`')))?,
                None if target.is_empty() || target.starts_with('#') => return None,
                None => return Some(target.replace(|c: char| c.is_whitespace() || c == '\\', "")),
            }
        }
        None
    }
}

impl Reader {
    pub(super) fn explicit(&mut self, lines: &[&str], blocks: &mut Vec<Block>) -> usize {
        // An empty comment only parts two blocks.
        if lines[0] == ".." && lines.get(1).is_none_or(|next| next.is_empty()) {
            return 1;
        }
        let mut body = hanging(&lines[0][2..], lines, usize::MAX);
        let first = body[0];
        if lines[0].starts_with("__") {
            self.found.anonymous_targets.push(one_line(&body.join(" ")));
        } else if first.starts_with('_') {
            self.target(&one_line(&body.join(" "))[1..]);
        } else if let Some((label, text)) = note(first) {
            body[0] = text;
            blocks.push(self.note(label, &body));
        } else if let Some((name, text)) = first.strip_prefix('|').and_then(|rest| rest.split_once('|')) {
            body[0] = text.trim_start();
            let directive = body.iter().skip_while(|line| line.is_empty()).map(|line| (*line).to_owned());
            self.found.substitutions.insert(one_line(name), directive.collect());
        } else if let Some(directive) = Directive::parse(&body) {
            blocks.extend(self.directive(&directive));
        }
        body.len()
    }

    /// `text` is `name: address`.
    fn target(&mut self, text: &str) {
        let parts = match text.strip_prefix('`') {
            Some(quoted) => quoted.split_once("`:"),
            None => {
                let is_end = |at: &usize| {
                    !text[..*at].ends_with('\\')
                        && text[at + 1..].chars().next().is_none_or(|next| next == ' ')
                };
                let end = text.match_indices(':').map(|(at, _)| at).find(is_end);
                end.map(|end| (&text[..end], &text[end + 1..]))
            }
        };
        let Some((name, address)) = parts else { return };
        let address = address.trim().to_owned();
        if name == "_" {
            return self.found.anonymous_targets.push(address);
        }
        self.pending_labels.push(normal_name(&name.replace('\\', "")));
        if address.is_empty() {
            self.found.targets.extend(self.pending_labels.last().map(|name| (name.clone(), address)));
        } else {
            self.found.targets.extend(self.pending_labels.drain(..).map(|name| (name, address.clone())));
        }
    }

    /// A footnote is shown where it is written, often under a heading of its own.
    fn note(&mut self, label: &str, body: &[&str]) -> Block {
        let count =
            if label == "*" { &mut self.found.symbol_note_count } else { &mut self.found.unnamed_note_count };
        let mark = self.known.note_mark(label, *count);
        *count += usize::from(matches!(label, "#" | "*"));
        self.found.notes.push(normal_name(label));
        item(Label::Text(mark), self.blocks(body))
    }
}

/// The label of `[label] text`, and the text.
fn note(line: &str) -> Option<(&str, &str)> {
    let (label, text) = line.strip_prefix('[')?.split_once(']')?;
    (is_note_label(label) && (text.is_empty() || text.starts_with(' '))).then(|| (label, text.trim_start()))
}

pub fn is_note_label(label: &str) -> bool {
    let name = label.strip_prefix('#').unwrap_or(label).replace(char::is_alphanumeric, "a");
    matches!(label, "#" | "*") || (!name.is_empty() && is_plain(&name, "-_.+:"))
}
