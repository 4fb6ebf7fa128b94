//! What a turn shows. On a terminal, finished lines scroll up, and below them the rest is drawn again and again.
//! Through a pipe, stdout has the answers as Markdown and stderr all else.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use agent::session::{Note, PlanItem, Seen, Watcher};
use common::console::style::{Ink, size, time};
use common::launch::terminal::harmless;
use common::text::one_line;
use common::{Members, Result, json};
use model::Usage;
use parking_lot::Mutex;
use serde_json::Value;

use crate::line::Line;
use crate::markdown::{self, Page};
use crate::{Look, charts, tty};

pub const FRAME: Duration = Duration::from_millis(40);
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
/// Prose is hard to read in longer lines.
const MAX_WIDTH: usize = 120;
const HIGHLIGHTED_BYTES: usize = 64 << 10;
/// Of a block that is still growing, and so is coloured in every frame.
const LIVE_HIGHLIGHTED_BYTES: usize = 2 << 10;
/// A longer one is drawn in fewer frames.
const BYTES_A_FRAME: usize = 32 << 10;

type Printer = Box<dyn rustyline::ExternalPrinter + Send>;

/// The widths of the lines that the next frame replaces.
static DRAWN: Mutex<Vec<usize>> = Mutex::new(Vec::new());
/// It prints above the prompt while one is open.
pub static PRINTER: Mutex<Option<Printer>> = Mutex::new(None);

pub fn log(message: &str) {
    let mut printer = PRINTER.lock();
    match printer.as_mut().filter(|_| DRAWN.lock().is_empty()) {
        Some(printer) => drop(printer.print(Ink::Yellow.on(message) + "\n")),
        None => remark(Ink::Yellow, message),
    }
}

fn width() -> usize {
    (tty::size().0 - 1).clamp(1, MAX_WIDTH)
}

/// Adds `finished`, and puts `live` in place of the last frame.
fn paint(finished: &[Line], live: &[Line]) {
    if !tty::is_live() {
        return finished.iter().for_each(|line| _ = writeln!(io::stderr(), "{}", line.text()));
    }
    let (mut drawn, (columns, rows)) = (DRAWN.lock(), tty::size());
    let live = live[live.len().saturating_sub(rows.saturating_sub(2))..]
        .iter()
        .map(|line| line.clone().clipped(columns - 1));
    let live: Vec<_> = live.collect();
    // A terminal that has become narrower has broken them. Row by row, since tmux saves a screen that is cleared at once.
    let taken: usize = drawn.iter().map(|width| width.div_ceil(columns).max(1)).sum();
    let mut frame = if taken > 0 {
        "\r\x1b[2K".to_owned() + &"\x1b[A\x1b[2K".repeat(taken.min(rows - 1))
    } else {
        String::new()
    };
    frame.extend(finished.iter().chain(&live).map(|line| line.painted() + "\r\n"));
    *drawn = live.iter().map(Line::width).collect();
    let _ = io::stdout().write_all(frame.as_bytes()).and_then(|()| io::stdout().flush());
}

pub fn lines(finished: &[Line]) {
    paint(finished, &[]);
}

fn wrapped(line: &Line) -> Vec<Line> {
    if tty::is_live() { line.wrapped(width()) } else { line.split() }
}

pub fn remark(ink: Ink, text: &str) {
    lines(&wrapped(&Line::of(ink, text)));
}

/// An empty line, for the eye.
pub fn gap() {
    if tty::is_live() {
        lines(&[Line::default()]);
    }
}

pub fn clear() {
    use crossterm::{
        cursor::MoveTo,
        terminal::{Clear, ClearType},
    };
    let _ = crossterm::execute!(io::stdout(), Clear(ClearType::All), MoveTo(0, 0));
}

/// As it is, on stdout.
pub fn source(text: &str) {
    lines(&[]);
    let text = if io::stdout().is_terminal() { harmless(text) } else { text.to_owned() };
    let _ = writeln!(io::stdout(), "{}", text.trim_end());
}

fn page(look: Look, highlighted: usize) -> Page {
    Page { width: width(), draws_charts: look.useasciiviz, highlighted }
}

pub fn show(text: &str, look: Look) {
    if tty::is_live() {
        lines(&markdown::render(text, page(look, HIGHLIGHTED_BYTES)))
    } else {
        source(text.trim_start_matches('\n'))
    }
}

fn counted(tokens: u64) -> String {
    match tokens {
        ..10_000 => tokens.to_string(),
        _ => format!("{:.1}k", tokens as f64 / 1000.0),
    }
}

fn brief(arguments: &Value) -> String {
    let members = arguments.as_object().into_iter().flatten();
    one_line(
        &members.map(|(key, value)| format!("{key}={}", json::plain(value))).collect::<Vec<_>>().join(" "),
    )
}

#[derive(Default)]
struct Progress {
    /// All text since the last other event, and how much of it has scrolled up.
    streamed: String,
    finished: usize,
    /// The lines of the rest, and the length of `streamed` that they were made for.
    unfinished: (Vec<Line>, usize),
    /// Each with its id.
    calls: Vec<(String, Line)>,
    tokens: Usage,
    is_planning: bool,
    is_answered: bool,
    is_paused: bool,
    frames: usize,
    /// Whether what scrolled up last was prose, if anything did.
    was_prose: Option<bool>,
}

pub struct Turn {
    look: Look,
    started: Instant,
    progress: Mutex<Progress>,
}

impl Progress {
    /// An empty line sets prose apart.
    fn add(&mut self, is_prose: bool, mut new: Vec<Line>) {
        if new.is_empty() {
            return;
        }
        if self.was_prose.replace(is_prose).is_some_and(|was| was || is_prose) && tty::is_live() {
            new.insert(0, Line::default());
        }
        lines(&new);
    }

    fn finish_text(&mut self, until: usize, look: Look) {
        if until > self.finished {
            self.add(
                true,
                markdown::render(&self.streamed[self.finished..until], page(look, HIGHLIGHTED_BYTES)),
            );
            self.finished = until;
        }
    }

    fn end_text(&mut self, look: Look) {
        self.finish_text(self.streamed.len(), look);
        (self.streamed, self.finished, self.unfinished) = Default::default();
    }
}

impl Turn {
    pub fn new(look: Look) -> Turn {
        Turn { look, started: Instant::now(), progress: Mutex::default() }
    }

    /// While a question has the screen.
    pub fn pause(&self, is_paused: bool) {
        let mut progress = self.progress.lock();
        progress.end_text(self.look);
        progress.is_paused = is_paused;
        tty::mark_pastes(!is_paused);
        lines(&[]);
    }

    pub fn draw_frame(&self) {
        let own = &mut *self.progress.lock();
        own.frames += 1;
        if own.is_paused
            || !tty::is_live()
            || !own.frames.is_multiple_of(1 + (own.streamed.len() - own.finished) / BYTES_A_FRAME)
        {
            return;
        }
        if own.unfinished.1 != own.streamed.len() {
            own.finish_text(own.finished + markdown::settled(&own.streamed[own.finished..]), self.look);
            let rest =
                markdown::render(&own.streamed[own.finished..], page(self.look, LIVE_HIGHLIGHTED_BYTES));
            own.unfinished = (rest, own.streamed.len());
        } else if own.frames % 2 == 1 {
            return;
        }
        let spinner = Line::of(Ink::Cyan, format!("{} ", SPINNER[own.frames / 2 % SPINNER.len()]));
        let doing = match () {
            () if own.is_planning => "Planning",
            () if own.is_answered => "Finishing",
            () => "Working",
        };
        let tokens = own.tokens.total() + model::tokens::of_text(&own.streamed);
        let used = if tokens > 0 { format!(" · {} tokens", counted(tokens)) } else { String::new() };
        let status = format!("{doing} · {} s{used} · Ctrl-C stops it", self.started.elapsed().as_secs());
        let text = &own.unfinished.0[own.unfinished.0.len().saturating_sub(tty::size().1)..];
        let mut live = Vec::from_iter((own.was_prose.is_some() && !text.is_empty()).then(Line::default));
        live.extend(text.iter().cloned().chain(own.calls.iter().map(|(_, call)| spinner.clone().join(call))));
        live.push(spinner.and(Ink::Dim, status));
        paint(&[], &live);
    }

    pub fn end(&self) {
        let mut own = self.progress.lock();
        own.end_text(self.look);
        let Usage { input_tokens, output_tokens, .. } = own.tokens;
        let used = format!(
            "{} tokens in, {} out · {}",
            counted(input_tokens),
            counted(output_tokens),
            time(self.started.elapsed())
        );
        let shown = Vec::from_iter(own.is_answered.then(|| Line::of(Ink::Dim, used)));
        own.add(false, shown);
        lines(&[]);
    }

    /// One line, unless `nologtrunc` is set. `tail` is dropped if there is no room for it.
    fn fitted(&self, head: Line, tail: &str) -> Vec<Line> {
        let room = width().saturating_sub(tail.chars().count());
        match () {
            () if self.look.show.nologtrunc => wrapped(&head.and(Ink::Dim, tail)),
            () if room < 20 => vec![head.clipped(width())],
            () => vec![head.clipped(room).and(Ink::Dim, tail)],
        }
    }
}

fn plan_line(item: &PlanItem) -> Line {
    let (ink, mark) = match item.status {
        "done" => (Ink::Green, "[x]"),
        "in_progress" => (Ink::Cyan, "[>]"),
        "skipped" => (Ink::Dim, "[-]"),
        "blocked" => (Ink::Red, "[!]"),
        _ => (Ink::Dim, "[ ]"),
    };
    Line::of(ink, mark).and(Ink::Plain, format!(" {}", item.title))
}

impl Watcher for Turn {
    fn draws_charts(&self) -> bool {
        self.look.useasciiviz
    }

    fn draw(&self, chart: &Members) -> Result<()> {
        charts::draw(&chart.clone().into(), width()).map(|chart| self.progress.lock().add(true, chart))
    }

    fn see(&self, seen: Seen) {
        let own = &mut *self.progress.lock();
        let shown = match seen {
            Seen::Text(text) => return own.streamed.extend(tty::is_live().then_some(text)),
            Seen::Tokens(tokens) => return own.tokens = tokens,
            Seen::Planning(is_on) => return own.is_planning = is_on,
            // It comes after the text that it led to, and belongs before it.
            Seen::Note(Note::Thinking, text) => return own.add(false, wrapped(&Line::of(Ink::Dim, text))),
            Seen::Answer { text, reason } => {
                own.is_answered = true;
                if !tty::is_live() {
                    source(text);
                } else if let Some(rest) = text.trim_start().strip_prefix(own.streamed[..own.finished].trim())
                {
                    (own.streamed, own.finished) = (rest.to_owned(), 0);
                } else {
                    (own.streamed, own.finished) = (text.to_owned(), 0);
                }
                reason
                    .map(|why| wrapped(&Line::of(Ink::Yellow, format!("The answer is incomplete. {why}"))))
                    .unwrap_or_default()
            }
            Seen::Note(Note::Notice, text) => wrapped(&Line::of(Ink::Yellow, text)),
            // The JSON protocol gives its reason only after an answer's text.
            Seen::Note(Note::Thought, _) if !own.streamed.is_empty() => return,
            Seen::Note(_, text) => self.fitted(Line::of(Ink::Dim, format!("· {}", one_line(text))), ""),
            Seen::Subtask { id, status, message } => {
                self.fitted(Line::of(Ink::Dim, format!("[{id}] {status}: {}", one_line(message))), "")
            }
            Seen::Plan(items) => items.iter().map(plan_line).flat_map(|line| wrapped(&line)).collect(),
            Seen::Call { id, tool, arguments } => {
                own.calls.push((
                    id.to_owned(),
                    Line::of(Ink::Bold, one_line(tool)).and(Ink::Plain, format!(" {}", brief(arguments))),
                ));
                Vec::new()
            }
            Seen::Result { id, ok, ms, bytes, text } => {
                let call = own
                    .calls
                    .iter()
                    .position(|(own, _)| own == id)
                    .map(|at| own.calls.remove(at).1)
                    .unwrap_or_default();
                let cost = |ms| {
                    format!(
                        "  {} · {} · {} tokens",
                        time(Duration::from_millis(ms)),
                        size(bytes),
                        counted(own.tokens.total())
                    )
                };
                let mark = if ok { Line::of(Ink::Green, "✓ ") } else { Line::of(Ink::Red, "✗ ") };
                let mut shown = self.fitted(mark.join(&call), &ms.map(cost).unwrap_or_default());
                if !ok || self.look.show.verbose {
                    shown.extend(self.fitted(
                        Line::of(if ok { Ink::Dim } else { Ink::Red }, format!("  {}", one_line(text))),
                        "",
                    ));
                }
                shown
            }
        };
        own.end_text(self.look);
        own.add(false, shown);
    }
}
