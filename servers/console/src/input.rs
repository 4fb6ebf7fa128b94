//! What the person says: from a line editor, or line by line from a pipe.

use std::io::{self, BufRead, IsTerminal, Read};
use std::path::PathBuf;
use std::sync::Arc;

use agent::session::{Session, Suggestion};
use common::console::style::{Ink, has_colour};
use common::{Code, Error, Result, durable, home};
use parking_lot::Mutex;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Cmd, ColorMode, CompletionType, Config, Editor, KeyCode, KeyEvent, Modifiers};

use crate::completion::Guide;
use crate::{screen, tty};

const PROMPT: &str = "› ";
const BLOCK: &str = r#"""""#;
/// As of a goal.
const MAX_BYTES: usize = 4 << 20;

pub enum Typed {
    Text(String),
    /// Ctrl-C.
    Dropped,
    End,
}

pub struct Input {
    editor: Option<Arc<Mutex<Editor<Guide, FileHistory>>>>,
    file: Option<PathBuf>,
}

/// Whether the next line belongs to it.
pub fn is_open(text: &str) -> bool {
    let may_be_block = text.trim_start().starts_with(BLOCK) || Session::is_command(text);
    let fences = text
        .lines()
        .filter(|line| line.trim_start().starts_with("```") && line.matches("```").count() == 1)
        .count();
    if may_be_block && text.contains(BLOCK) {
        text.matches(BLOCK).count() % 2 == 1
    } else {
        fences % 2 == 1 || is_continued(text)
    }
}

/// A path may end in a backslash, but not after a space.
fn is_continued(line: &str) -> bool {
    line.ends_with(" \\") || line == "\\" || line.ends_with("\n\\")
}

/// Without the marks that held its lines together. Within a fence or a block, a backslash is the text's own.
fn whole(text: &str) -> String {
    let text = text.trim();
    if let Some(inner) = text.strip_prefix(BLOCK).and_then(|rest| rest.strip_suffix(BLOCK)) {
        return inner.trim_matches('\n').to_owned();
    }
    let is_typed_on = text.lines().next().is_some_and(is_continued) && !Session::is_command(text);
    if is_typed_on {
        text.lines()
            .map(|line| line.strip_suffix('\\').filter(|_| is_continued(line)).unwrap_or(line).trim_end())
            .collect::<Vec<_>>()
            .join("\n")
    } else {
        text.to_owned()
    }
}

fn piped() -> Result<Typed> {
    let (mut text, mut input) = (String::new(), io::stdin().lock());
    if io::stdin().is_terminal() {
        let _ = io::Write::write_all(&mut io::stderr(), PROMPT.as_bytes());
    }
    loop {
        let mut line = Vec::new();
        input
            .by_ref()
            .take((MAX_BYTES + 1 - text.len()) as u64)
            .read_until(b'\n', &mut line)
            .map_err(Error::internal)?;
        if line.is_empty() {
            return Ok(if text.is_empty() { Typed::End } else { Typed::Text(whole(&text)) });
        }
        if text.len() + line.len() > MAX_BYTES {
            return Err(Error::new(
                Code::TOO_LARGE,
                format!("A goal has at most {MAX_BYTES} bytes. Attach the rest as @file."),
            ));
        }
        let line = common::text::decode(&line).ok_or_else(|| Error::argument("The input is not UTF-8."))?;
        text += line.trim_end_matches(['\r', '\n']);
        // Only a line with one of the marks can close what is open.
        let may_close = !text.contains('\n')
            || line.contains(BLOCK)
            || line.contains("```")
            || text.lines().next().is_some_and(is_continued);
        if may_close && !is_open(&text) {
            return Ok(Typed::Text(whole(&text)));
        }
        text.push('\n');
    }
}

impl Input {
    pub fn new(remembered: usize) -> Result<Input> {
        if !tty::is_attended() {
            return Ok(Input { editor: None, file: None });
        }
        let config = Config::builder()
            .completion_type(CompletionType::List)
            .completion_show_all_if_ambiguous(true)
            .color_mode(if has_colour() { ColorMode::Enabled } else { ColorMode::Disabled });
        let config = config.max_history_size(remembered).map_err(Error::internal)?.build();
        let mut editor = Editor::with_config(config).map_err(Error::internal)?;
        editor.set_helper(Some(Guide::default()));
        editor.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
        let file = (remembered > 0).then(|| home::folder().join("console-lines"));
        file.iter().for_each(|file| _ = editor.load_history(file));
        *screen::PRINTER.lock() = editor.create_external_printer().ok().map(|own| Box::new(own) as _);
        Ok(Input { editor: Some(Arc::new(Mutex::new(editor))), file })
    }

    pub fn suggest(&self, suggestions: impl FnOnce() -> Vec<Suggestion>) {
        if let Some(editor) = &self.editor {
            editor.lock().set_helper(Some(Guide { suggestions: suggestions() }));
        }
    }

    pub fn remember(&self, text: &str) {
        let (Some(editor), Some(file)) = (&self.editor, &self.file) else { return };
        let mut editor = editor.lock();
        let added =
            editor.add_history_entry(text).and_then(|_| Ok(durable::private_folder(&home::folder())?));
        if let Err(error) = added.and_then(|()| editor.append_history(file)) {
            screen::remark(Ink::Yellow, &format!("The line is not kept in `{}`: {error}.", file.display()));
        }
    }

    pub async fn read(&self) -> Result<Typed> {
        let editor = self.editor.clone();
        let read = move || match editor.map(|editor| editor.lock().readline(PROMPT)) {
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
    fn lines_are_held_together_by_a_backslash_a_block_or_a_fence() {
        for open in ["a \\", "\"\"\"\na", "/set rules \"\"\"", "see\n```sh\nls"] {
            assert!(is_open(open), "{open}");
        }
        for closed in [r"C:\dir\", "what is \"\"\" in Python?", "```a```", "/set rules \"\"\"\na\n\"\"\""] {
            assert!(!is_open(closed), "{closed}");
        }
        assert_eq!(whole("a \\\nb"), "a\nb");
        assert_eq!(whole("\"\"\"\n  a \\\nb\n\"\"\""), "  a \\\nb");
        assert_eq!(whole("run:\nls \\\n -l"), "run:\nls \\\n -l");
    }
}
