//! Running text: emphasis, literals, roles, links, footnote marks and substitutions.

use common::text::{one_line, prefix_bytes};

use super::Reader;
use super::directives::Directive;
use super::explicit::{is_note_label, normal_name};
use crate::Failure;
use crate::markup::{MAX_NESTING, bold, italic, too_deep};
use crate::model::{Inline, flatten};

/// A longer word is no name of a role, a target or a footnote.
const MAX_NAME_BYTES: usize = 160;
/// Substitutions may hold each other, so a few lines could stand for gigabytes.
const MAX_SUBSTITUTED_BYTES: usize = 8 << 20;

/// A paragraph that is being read.
struct Scan<'t> {
    text: &'t str,
    /// The marks that close nowhere in the rest of it, so that no search for them is repeated.
    unclosed: Vec<&'static str>,
}

/// What stands between two marks.
struct Span<'t> {
    inner: &'t str,
    /// What is joined to the closing mark: `_`, `__` or `:role:`.
    suffix: &'t str,
    end: usize,
}

impl<'t> Scan<'t> {
    /// The span whose text starts at `start` and is closed by `mark`.
    fn span(&mut self, start: usize, mark: &'static str) -> Option<Span<'t>> {
        let text = self.text;
        if self.unclosed.contains(&mark) || text[start..].starts_with(char::is_whitespace) {
            return None;
        }
        let mut from = start + text[start..].chars().next()?.len_utf8();
        while let Some(found) = text[from..].find(mark) {
            let close = from + found;
            from = close + 1;
            let inner = &text[start..close];
            let is_escaped = mark != "``" && (inner.len() - inner.trim_end_matches('\\').len()) % 2 == 1;
            let after = &text[close + mark.len()..];
            let suffix = match mark {
                "`" | "|" if after.starts_with("__") => "__",
                "`" | "|" if after.starts_with('_') => "_",
                "`" => role(after).filter(|role| may_follow(&after[role.len()..])).unwrap_or_default(),
                _ => "",
            };
            if !is_escaped && !inner.ends_with(char::is_whitespace) && may_follow(&after[suffix.len()..]) {
                return Some(Span { inner, suffix, end: close + mark.len() + suffix.len() });
            }
        }
        self.unclosed.push(mark);
        None
    }
}

impl Reader {
    pub(super) fn inline(&mut self, text: &str) -> Vec<Inline> {
        self.inline_with_lines(&text.split('\n').map(str::trim).collect::<Vec<_>>().join(" "))
    }

    pub(super) fn inline_with_lines(&mut self, text: &str) -> Vec<Inline> {
        let mut scan = Scan { text, unclosed: Vec::new() };
        let mut line = Vec::new();
        let mut plain_start = 0;
        let mut at = 0;
        while let Some(c) = text[at..].chars().next() {
            if c == '\\' {
                at += 1 + text[at + 1..].chars().next().map_or(0, char::len_utf8);
            } else if may_precede(&text[..at])
                && let Some((markup, end)) = self.markup(&mut scan, at)
            {
                line.push(Inline::plain(unescaped(&text[plain_start..at])));
                line.extend(markup);
                at = end;
                plain_start = end;
            } else {
                at += c.len_utf8();
            }
        }
        line.push(Inline::plain(unescaped(&text[plain_start..])));
        line
    }

    /// The markup that starts at `at`, and its end.
    fn markup(&mut self, scan: &mut Scan<'_>, at: usize) -> Option<(Vec<Inline>, usize)> {
        let (before, rest) = scan.text.split_at(at);
        let prefix = role(rest).filter(|role| rest[role.len()..].starts_with('`')).unwrap_or_default();
        let opener =
            ["``", "**", "*", "_`", "`", "|"].into_iter().find(|mark| rest[prefix.len()..].starts_with(mark));
        let Some(opener) = opener else {
            return self.short_reference(rest).map(|(markup, length)| (markup, at + length));
        };
        let start = at + prefix.len() + opener.len();
        // A mark between quotes or brackets is spoken of, and opens nothing.
        let around = before.chars().next_back().zip(scan.text[start..].chars().next());
        let pairs = [('"', '"'), ('\'', '\''), ('(', ')'), ('[', ']'), ('{', '}'), ('<', '>'), ('“', '”')];
        if prefix.is_empty() && around.is_some_and(|around| pairs.contains(&around)) {
            return None;
        }
        let Span { inner, suffix, end } = scan.span(start, opener.trim_start_matches('_'))?;
        let plain = || vec![Inline::plain(unescaped(inner))];
        let markup = match (opener, suffix) {
            ("``", _) => vec![Inline::code(inner)],
            ("**", _) => bold(plain()),
            ("*", _) => italic(plain()),
            ("_`", _) => {
                self.found.targets.insert(normal_name(inner), String::new());
                plain()
            }
            ("|", "") => self.substitution(inner),
            ("|", _) => {
                let text = self.substitution(inner);
                self.link(inner, suffix, text)
            }
            (_, "_" | "__") => self.phrase_reference(inner, suffix),
            _ => self.role(if prefix.is_empty() { suffix } else { prefix }.trim_matches(':'), inner),
        };
        Some((markup, end))
    }

    /// `name_` or `[1]_`, and its length.
    fn short_reference(&mut self, text: &str) -> Option<(Vec<Inline>, usize)> {
        if let Some(rest) = text.strip_prefix('[') {
            let (label, _) = prefix_bytes(rest, MAX_NAME_BYTES).split_once("]_")?;
            let length = label.len() + "[]_".len();
            if !is_note_label(label) || !may_follow(&text[length..]) {
                return None;
            }
            let count = if label == "*" { &mut self.symbol_notes } else { &mut self.unnamed_notes };
            let mark = self.known.note_mark(label, *count);
            *count += usize::from(matches!(label, "#" | "*"));
            return Some((vec![Inline::plain(mark)], length));
        }
        let name = simple_name(text);
        let after = &text[name.len()..];
        let suffix = ["__", "_"].into_iter().find(|suffix| !name.is_empty() && after.starts_with(suffix))?;
        // Without a target, the word is more likely a name in code, such as `class_`.
        let is_known = match suffix {
            "__" => self.anonymous_links < self.known.anonymous_targets.len(),
            _ => [&self.known.targets, &self.known.titles]
                .iter()
                .any(|names| names.contains_key(&normal_name(name))),
        };
        if !is_known || !may_follow(&after[suffix.len()..]) {
            return None;
        }
        Some((self.link(name, suffix, vec![Inline::plain(name)]), name.len() + suffix.len()))
    }

    fn phrase_reference(&mut self, phrase: &str, suffix: &str) -> Vec<Inline> {
        let Some((text, target)) = titled(phrase) else {
            let name = unescaped(phrase);
            return self.link(&name, suffix, vec![Inline::plain(&name)]);
        };
        let text = unescaped(if text.is_empty() { target } else { text });
        let target = match target.strip_suffix('_').filter(|name| !name.contains('/')) {
            Some(name) => format!("`{name}`_"),
            None => target.to_owned(),
        };
        let address = self.known.address(&target);
        if suffix == "_" {
            self.found.targets.entry(normal_name(&text)).or_insert(target);
        }
        linked(address, vec![Inline::plain(text)])
    }

    fn link(&mut self, name: &str, suffix: &str, text: Vec<Inline>) -> Vec<Inline> {
        let target = if suffix == "__" {
            self.anonymous_links += 1;
            self.known.anonymous_targets.get(self.anonymous_links - 1)
        } else {
            self.known.targets.get(&normal_name(name))
        };
        linked(target.and_then(|target| self.known.address(target)), text)
    }

    /// One that the file does not define, such as `|release|`, stays as it is written.
    fn substitution(&mut self, name: &str) -> Vec<Inline> {
        let name = one_line(name);
        let substitutions = &self.known.substitutions;
        let Some(lines) = substitutions.get(&name).or_else(|| substitutions.get(&name.to_lowercase())) else {
            return vec![Inline::plain(format!("|{name}|"))];
        };
        self.substituted_bytes += lines.iter().map(|line| line.len() + 1).sum::<usize>();
        if self.substituted_bytes > MAX_SUBSTITUTED_BYTES {
            let excess =
                format!("has substitutions that stand for more than {} MiB", MAX_SUBSTITUTED_BYTES >> 20);
            self.failure = Some(Failure::TooLarge(excess));
        } else if self.nesting > MAX_NESTING {
            self.failure = Some(too_deep());
        }
        if self.failure.is_some() {
            return Vec::new();
        }
        let lines = lines.clone();
        let lines: Vec<_> = lines.iter().map(String::as_str).collect();
        self.nesting += 1;
        let blocks = Directive::parse(&lines).map(|directive| self.directive(&directive));
        self.nesting -= 1;
        match blocks.unwrap_or_default().as_slice() {
            [crate::model::Block::Paragraph(text)] => text.clone(),
            blocks => flatten(blocks.to_vec()),
        }
    }
}

pub fn linked(address: Option<String>, text: Vec<Inline>) -> Vec<Inline> {
    match address {
        Some(target) => vec![Inline::Link { target, text }],
        None => text,
    }
}

/// The parts of `title <target>`.
pub fn titled(text: &str) -> Option<(&str, &str)> {
    let (title, target) = text.strip_suffix('>')?.rsplit_once('<')?;
    (title.is_empty() || title.ends_with(char::is_whitespace)).then_some((title.trim_end(), target))
}

/// A backslash keeps the next character from being markup, and removes a space.
pub fn unescaped(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut characters = text.chars();
    while let Some(c) = characters.next() {
        plain.extend(if c == '\\' {
            characters.next().filter(|next| !next.is_whitespace())
        } else {
            Some(c)
        });
    }
    plain
}

/// The words that `text` starts with, joined by single marks.
fn simple_name(text: &str) -> &str {
    let mut end = 0;
    for (at, c) in prefix_bytes(text, MAX_NAME_BYTES).char_indices() {
        if c.is_alphanumeric() {
            end = at + c.len_utf8();
        } else if at != end || at == 0 || !"-_.+:".contains(c) {
            break;
        }
    }
    &text[..end]
}

/// The `:name:` that `text` starts with.
fn role(text: &str) -> Option<&str> {
    let name = simple_name(text.strip_prefix(':')?);
    (!name.is_empty() && text[1 + name.len()..].starts_with(':')).then(|| &text[..name.len() + 2])
}

fn may_precede(before: &str) -> bool {
    before.chars().next_back().is_none_or(|c| is_gap(c) || "-:/'\"<([{".contains(c))
}

fn may_follow(after: &str) -> bool {
    after.chars().next().is_none_or(|c| is_gap(c) || "-.,:;!?\\/'\")]}>".contains(c))
}

/// A space, or punctuation outside ASCII.
fn is_gap(c: char) -> bool {
    c.is_whitespace() || !(c.is_ascii() || c.is_alphanumeric())
}
