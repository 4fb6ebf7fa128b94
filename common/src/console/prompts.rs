//! Asking the person at the terminal.

use inquire::validator::Validation;
use inquire::{InquireError, MultiSelect, Password, PasswordDisplayMode, Select, Text};
use parking_lot::Mutex;

use super::style::note;
use crate::Error;

const MAX_PAGE: usize = 14;
const MAX_HELD: usize = 500;

/// The person left a prompt without an answer.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Left {
    /// With Esc.
    Back,
    /// With Ctrl-C, or by closing the terminal.
    Quit,
}

pub type Answered<T> = Result<T, Left>;

/// Why a menu's action ended early.
pub enum Stop {
    Left(Left),
    Failed(Error),
}

impl From<Left> for Stop {
    fn from(left: Left) -> Stop {
        Stop::Left(left)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        Stop::Failed(error)
    }
}

/// Lines that wait for the open prompt to close.
static HELD: Mutex<Option<Vec<String>>> = Mutex::new(None);

pub fn note_between(painted: String) {
    match &mut *HELD.lock() {
        Some(held) => held.extend((held.len() < MAX_HELD).then_some(painted)),
        None => note(painted),
    }
}

fn open<T>(prompt: impl FnOnce() -> Result<T, InquireError>) -> Answered<T> {
    *HELD.lock() = Some(Vec::new());
    let answer = prompt();
    let held = HELD.lock().take();
    held.into_iter().flatten().for_each(note);
    answer.map_err(
        |error| if matches!(error, InquireError::OperationCanceled) { Left::Back } else { Left::Quit },
    )
}

/// The rows of a list. On a low terminal, most of the screen stays with what was shown before.
fn page() -> usize {
    crossterm::terminal::size().map_or(MAX_PAGE, |(_, rows)| usize::from(rows) / 4).clamp(3, MAX_PAGE)
}

/// One line that fits the terminal, with no control characters.
fn row(text: &str) -> String {
    let width = crossterm::terminal::size().map_or(80, |(columns, _)| usize::from(columns)).max(20) - 4;
    let plain = crate::launch::terminal::harmless(&text.replace(['\n', '\r', '\t'], " "));
    match crate::text::prefix_chars(&plain, width - 1) {
        cut if cut.len() < plain.len() => format!("{cut}…"),
        _ => plain,
    }
}

/// A name and what to say of it.
pub type Choice = (String, String);

/// Gives the place of the choice. Typing filters, and a match in a name counts for more than one in its text.
pub fn choose(question: &str, choices: &[Choice], start: usize) -> Answered<usize> {
    use fuzzy_matcher::FuzzyMatcher;
    const MAX_COLUMN: usize = 34;
    let column = choices.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0).min(MAX_COLUMN);
    let rows = choices.iter().map(|(name, text)| row(format!("{name:column$}  {text}").trim_end())).collect();
    let matcher = fuzzy_matcher::skim::SkimMatcherV2::default().ignore_case();
    let score = |typed: &str, _: &String, _: &str, at: usize| {
        let ((name, text), order) = (&choices[at], -(at as i64));
        let in_name = matcher
            .fuzzy_match(name, typed)
            .map(|score| ((score + 1) << 24) + (i64::from(name.eq_ignore_ascii_case(typed)) << 40));
        let in_text = || {
            typed
                .split_whitespace()
                .all(|word| text.to_lowercase().contains(&word.to_lowercase()))
                .then_some(0)
        };
        in_name.or_else(in_text).map(|score| score + order)
    };
    let name_only = |chosen: inquire::list_option::ListOption<&String>| row(&choices[chosen.index].0);
    let (question, help) =
        (row(question), row("type to search, ↑↓ to move, Enter to choose, Esc to go back"));
    let select = Select::new(&question, rows)
        .with_page_size(page())
        .with_starting_cursor(start)
        .with_scorer(&score)
        .with_formatter(&name_only)
        .with_help_message(&help);
    open(|| select.raw_prompt()).map(|chosen| chosen.index)
}

/// The same for choices that each stand for a value.
pub fn pick<T>(question: &str, choices: Vec<(impl Into<String>, T)>) -> Answered<T> {
    let (names, mut values): (Vec<_>, Vec<_>) =
        choices.into_iter().map(|(name, value)| ((name.into(), String::new()), value)).unzip();
    choose(question, &names, 0).map(|at| values.swap_remove(at))
}

pub fn confirmed(question: &str) -> Answered<bool> {
    pick(question, vec![("No", false), ("Yes", true)])
}

pub fn choose_many(question: &str, names: &[String], chosen: &[usize]) -> Answered<Vec<usize>> {
    let (question, rows) = (row(question), names.iter().map(|name| row(name)).collect());
    let all =
        open(|| MultiSelect::new(&question, rows).with_page_size(page()).with_default(chosen).raw_prompt())?;
    Ok(all.into_iter().map(|chosen| chosen.index).collect())
}

/// Asks until `read` takes the text.
pub fn typed<T>(
    question: &str,
    help: &str,
    initial: &str,
    read: impl Fn(&str) -> Result<T, String>,
) -> Answered<T> {
    let (question, help) = (row(question), row(help));
    let check = |text: &str| {
        Ok(read(text).map_or_else(|why| Validation::Invalid(row(&why).into()), |_| Validation::Valid))
    };
    let mut prompt = Text::new(&question).with_initial_value(initial).with_validator(check);
    prompt.help_message = Some(&*help).filter(|help| !help.is_empty());
    read(&open(|| prompt.prompt())?).map_err(|_| Left::Back)
}

/// What is typed is not shown.
pub fn secret(question: &str, help: &str) -> Answered<String> {
    let (question, help) = (row(question), row(help));
    let mut prompt =
        Password::new(&question).without_confirmation().with_display_mode(PasswordDisplayMode::Masked);
    prompt.help_message = Some(&*help).filter(|help| !help.is_empty());
    open(|| prompt.prompt())
}
