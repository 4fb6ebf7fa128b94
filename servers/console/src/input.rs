//! What the person says: from a line editor, or line by line from a pipe.

use std::io::{self, BufRead, IsTerminal, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use agent::session::{Session, Suggestion};
use common::console::style::{Ink, has_colour};
use common::{Code, Error, Result, durable, home};
use parking_lot::Mutex;
use rustyline::error::ReadlineError;
use rustyline::history::{FileHistory, History};
use rustyline::{Cmd, ColorMode, CompletionType, Config, Editor, KeyCode, KeyEvent, Modifiers};

use crate::completion::Guide;
use crate::{screen, tty};

const PROMPT: &str = "› ";
const BLOCK: &str = r#"""""#;
/// As of a goal.
const MAX_BYTES: usize = 4 << 20;

pub enum Typed {
    Text(String),
    /// A line that cannot be read. The next one can.
    Faulty(Error),
    /// Ctrl-C.
    Dropped,
    End,
}

pub struct Input {
    editor: Option<Arc<Mutex<Editor<Guide, FileHistory>>>>,
    /// The lines that outlast the process, which are not all that the editor recalls.
    stored: Option<(PathBuf, FileHistory)>,
}

/// Whether the next line belongs to it.
pub fn is_open(text: &str) -> bool {
    let is_fence = |line: &&str| line.trim_start().starts_with("```") && line.matches("```").count() == 1;
    match text.lines().next().map(str::trim) {
        Some(BLOCK) => text.lines().skip(1).all(|line| line.trim() != BLOCK),
        _ if Session::is_command(text) => text.matches(BLOCK).count() % 2 == 1,
        _ => text.lines().filter(is_fence).count() % 2 == 1,
    }
}

/// A path may end in a backslash, but not after a space.
fn is_continued(text: &str) -> bool {
    text.strip_suffix('\\').is_some_and(|rest| rest.is_empty() || rest.ends_with([' ', '\n']))
}

/// Without the lines of a block's marks.
fn whole(text: &str) -> String {
    let inner = text.trim().split_once('\n').and_then(|(first, rest)| Some((first, rest.rsplit_once('\n')?)));
    match inner {
        Some((first, (inner, last))) if [first, last].map(str::trim) == [BLOCK; 2] => inner.to_owned(),
        _ => text.trim().to_owned(),
    }
}

/// Enter after a backslash asks for more. A backslash within a paste stays.
fn edited(editor: &mut Editor<Guide, FileHistory>) -> rustyline::Result<String> {
    let mut text = editor.readline(PROMPT)?;
    while is_continued(&text) {
        text.pop();
        text += &format!("\n{}", editor.readline("  ")?);
    }
    Ok(text)
}

fn piped() -> Result<Typed> {
    static NUMBER: AtomicUsize = AtomicUsize::new(0);
    let (mut text, mut input, mut fault, mut was_open) = (String::new(), io::stdin().lock(), None, false);
    if io::stdin().is_terminal() {
        let _ = io::Write::write_all(&mut io::stderr(), PROMPT.as_bytes());
    }
    loop {
        let (mut bytes, number) = (Vec::new(), NUMBER.fetch_add(1, Ordering::Relaxed) + 1);
        let room = (MAX_BYTES + 2).saturating_sub(text.len());
        input.by_ref().take(room as u64).read_until(b'\n', &mut bytes).map_err(Error::internal)?;
        if text.len() + bytes.len() > MAX_BYTES {
            return Err(Error::new(
                Code::TOO_LARGE,
                format!("A goal has at most {MAX_BYTES} bytes. Attach the rest as @file."),
            ));
        }
        if bytes.is_empty() && text.is_empty() {
            return Ok(Typed::End);
        }
        let line = common::decode::lossy(&bytes);
        if line.is_malformed {
            fault.get_or_insert(Error::argument(format!("Line {number} is not UTF-8, and is left out.")));
        }
        let line = line.text;
        text += line.trim_end_matches(['\r', '\n']);
        // Only a line with one of the marks can change that.
        was_open = if line.contains(BLOCK) || line.contains("```") { is_open(&text) } else { was_open };
        if bytes.is_empty() || !(was_open || is_continued(&text)) {
            return Ok(fault.map_or_else(|| Typed::Text(whole(&text)), Typed::Faulty));
        }
        text.truncate(text.len() - usize::from(!was_open));
        text.push('\n');
    }
}

impl Input {
    pub fn new(remembered: usize) -> Result<Input> {
        if !tty::is_attended() {
            return Ok(Input { editor: None, stored: None });
        }
        let config = Config::builder()
            .completion_type(CompletionType::List)
            .completion_show_all_if_ambiguous(true)
            .color_mode(if has_colour() { ColorMode::Enabled } else { ColorMode::Disabled });
        let config = config.max_history_size(remembered.max(1)).map_err(Error::internal)?.build();
        let mut editor = Editor::with_config(config.clone()).map_err(Error::internal)?;
        editor.set_helper(Some(Guide::default()));
        editor.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);

        let file = (remembered > 0).then(|| home::folder().join("console-lines"));
        file.iter().for_each(|file| _ = editor.load_history(file));
        *screen::PRINTER.lock() = editor.create_external_printer().ok().map(|own| Box::new(own) as _);
        Ok(Input {
            editor: Some(Arc::new(Mutex::new(editor))),
            stored: file.map(|file| (file, FileHistory::with_config(&config))),
        })
    }

    pub fn suggest(&self, suggestions: impl FnOnce() -> Vec<Suggestion>) {
        if let Some(editor) = &self.editor {
            editor.lock().set_helper(Some(Guide { suggestions: suggestions() }));
        }
    }

    pub fn remember(&self, text: &str) {
        self.editor.iter().for_each(|editor| _ = editor.lock().add_history_entry(text));
    }

    pub fn store(&mut self, text: &str) {
        let Some((file, lines)) = &mut self.stored else { return };
        let added = lines.add(text).and_then(|_| Ok(durable::private_folder(&home::folder())?));
        if let Err(error) = added.and_then(|()| lines.append(file)) {
            screen::remark(Ink::Yellow, &format!("The line is not kept in `{}`: {error}.", file.display()));
        }
    }

    pub async fn read(&self) -> Result<Typed> {
        let editor = self.editor.clone();
        let read = move || match editor.map(|editor| edited(&mut editor.lock())) {
            None => piped(),
            Some(Ok(text)) => Ok(Typed::Text(whole(&text))),
            Some(Err(ReadlineError::Interrupted)) => Ok(Typed::Dropped),
            Some(Err(ReadlineError::Io(error))) if error.kind() == io::ErrorKind::InvalidData => {
                Ok(Typed::Dropped)
            }
            Some(Err(_)) => Ok(Typed::End),
        };
        tokio::task::spawn_blocking(read).await.map_err(Error::internal)?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_or_a_fence_holds_lines_together_and_other_text_stays_as_it_is() {
        for open in ["\"\"\"\na", "/set rules \"\"\"", "see\n```sh\nls"] {
            assert!(is_open(open), "{open}");
        }
        for closed in [
            "what is \"\"\" in Python?",
            "```a```",
            "\"\"\"Doc.\"\"\"\npass\n\"\"\"More\"\"\"",
            "gcc a.c \\\n  -O2",
        ] {
            assert!(!is_open(closed) && whole(closed) == closed, "{closed}");
        }
        assert_eq!(whole("\"\"\"\n  a \\\nb\n\"\"\""), "  a \\\nb");
        assert!(is_continued("a \\") && !is_continued(r"C:\dir\"));
    }
}
