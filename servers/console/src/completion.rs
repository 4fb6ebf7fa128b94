//! What the line editor knows of commands, options and files.

use std::borrow::Cow;

use agent::session::Suggestion;
use common::console::style::Ink;
use common::options::UserPath;
use rustyline::completion::{Completer, Pair};
use rustyline::highlight::Highlighter;
use rustyline::hint::{Hint, Hinter};
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};

use crate::input::is_open;

/// Their argument is a path.
const TAKE_PATHS: [&str; 3] = ["/save ", "/ingest ", "/absorb plan "];

#[derive(Default)]
pub struct Guide {
    pub suggestions: Vec<Suggestion>,
}

/// The rest of a word, and what the word does.
pub struct Ghost {
    shown: String,
    rest: usize,
}

impl Hint for Ghost {
    fn display(&self) -> &str {
        &self.shown
    }

    fn completion(&self) -> Option<&str> {
        Some(&self.shown[..self.rest])
    }
}

fn paths(typed: &str) -> Vec<Pair> {
    let typed = typed.trim_start_matches('"');
    let (folder, start) = typed.split_at(typed.rfind(std::path::is_separator).map_or(0, |at| at + 1));
    let entries = UserPath::from(if folder.is_empty() { "." } else { folder }.to_owned()).read_dir();
    let pair = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok().filter(|name| !name.contains(char::is_control))?;
        let is_meant = name.starts_with(start) && (!name.starts_with('.') || start.starts_with('.'));
        let is_folder = is_meant.then(|| entry.path().is_dir())?;
        let replacement = match (format!("{folder}{name}"), is_folder) {
            (path, true) if path.contains(' ') => format!("\"{path}/"),
            (path, false) if path.contains(' ') => format!("\"{path}\" "),
            (path, _) => path + if is_folder { "/" } else { " " },
        };
        Some(Pair { display: name + if is_folder { "/" } else { "" }, replacement })
    };
    let mut all: Vec<_> = entries.into_iter().flatten().flatten().filter_map(pair).collect();
    all.sort_by(|a, b| a.display.cmp(&b.display));
    all
}

impl Guide {
    /// Those that finish the last word of `typed`.
    fn finishing<'g>(&'g self, typed: &'g str) -> impl Iterator<Item = &'g Suggestion> {
        self.suggestions
            .iter()
            .filter(move |own| own.text.strip_prefix(typed).is_some_and(|rest| !rest.contains(' ')))
    }
}

impl Completer for Guide {
    type Candidate = Pair;

    fn complete(&self, line: &str, at: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        let typed = &line[..at];
        let quote = typed.rfind('"').filter(|_| typed.matches('"').count() % 2 == 1);
        let start = typed[..quote.unwrap_or(at)].rfind([' ', '\n', '\t']).map_or(0, |space| space + 1);
        if let Some(path) = typed[start..].strip_prefix('@') {
            return Ok((start + 1, paths(path)));
        }
        if TAKE_PATHS.contains(&&typed[..start]) {
            return Ok((start, paths(&typed[start..])));
        }
        let pair = |own: &Suggestion| Pair {
            display: own.text[start..].to_owned(),
            replacement: format!("{} ", &own.text[start..]),
        };
        Ok((start, self.finishing(typed).filter(|_| !typed.is_empty()).map(pair).collect()))
    }
}

impl Hinter for Guide {
    type Hint = Ghost;

    fn hint(&self, line: &str, at: usize, _: &Context) -> Option<Ghost> {
        let found = self
            .finishing(line)
            .next()
            .filter(|_| at == line.len() && line.len() > 1 && !line.ends_with(' '))?;
        let rest = &found.text[line.len()..];
        let room = crate::tty::size().0.saturating_sub(found.text.chars().count() + 6);
        let summary = common::launch::terminal::harmless(&common::text::one_line(&found.summary));
        Some(Ghost {
            shown: format!("{rest}  {}", common::text::prefix_chars(&summary, room)),
            rest: rest.len(),
        })
    }
}

impl Highlighter for Guide {
    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _: bool) -> Cow<'b, str> {
        Ink::Cyan.on(prompt).into()
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        Ink::Dim.on(hint).into()
    }
}

impl Validator for Guide {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(if is_open(context.input()) {
            ValidationResult::Incomplete
        } else {
            ValidationResult::Valid(None)
        })
    }
}

impl Helper for Guide {}
