//! The terminal's modes, and the signals that it sends.

use std::io::{self, IsTerminal};

use common::{Error, Result};
#[cfg(unix)]
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr};
#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

fn is_capable() -> bool {
    std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// Whether what has been printed can be drawn again.
pub fn is_live() -> bool {
    io::stdout().is_terminal() && is_capable()
}

pub fn is_typed() -> bool {
    io::stdin().is_terminal()
}

/// Whether a person types, and sees it.
pub fn is_attended() -> bool {
    common::console::has_terminal() && is_live()
}

/// The line editor then takes a paste as one text. Menus do not understand the marks.
pub fn mark_pastes(is_on: bool) {
    if cfg!(unix) && is_attended() {
        let _ = crossterm::execute!(
            io::stdout(),
            crossterm::style::Print(if is_on { "\x1b[?2004h" } else { "\x1b[?2004l" })
        );
    }
}

/// Columns and rows.
pub fn size() -> (usize, usize) {
    let known = io::stdout().is_terminal().then(|| crossterm::terminal::size().ok()).flatten();
    known
        .filter(|(columns, rows)| *columns > 0 && *rows > 0)
        .map_or((80, 24), |(columns, rows)| (columns.into(), rows.into()))
}

/// Puts the modes back when it is dropped.
pub struct Modes(#[cfg(unix)] Option<Termios>);

#[cfg(unix)]
impl Modes {
    /// What is typed or pasted during a turn then waits for the prompt, unseen and whole: a terminal that edits lines
    /// itself would cut a long one.
    pub fn take() -> Modes {
        let kept = tcgetattr(io::stdin()).ok().filter(|_| is_attended());
        if let Some(mut quiet) = kept.clone() {
            quiet.local_modes.remove(LocalModes::ECHO | LocalModes::ICANON);
            (quiet.special_codes[SpecialCodeIndex::VMIN], quiet.special_codes[SpecialCodeIndex::VTIME]) =
                (1, 0);
            let _ = tcsetattr(io::stdin(), OptionalActions::Now, &quiet);
        }
        Modes(kept)
    }
}

#[cfg(unix)]
impl Drop for Modes {
    fn drop(&mut self) {
        self.0.iter().for_each(|modes| _ = tcsetattr(io::stdin(), OptionalActions::Now, modes));
    }
}

#[cfg(not(unix))]
impl Modes {
    pub fn take() -> Modes {
        Modes()
    }
}

#[derive(PartialEq)]
pub enum Sign {
    /// Ctrl-C.
    Interrupt,
    /// The program is to end, or the terminal is gone.
    End,
}

#[cfg(unix)]
pub struct Signals([Signal; 3]);

#[cfg(unix)]
impl Signals {
    pub fn new() -> Result<Signals> {
        let of = |kind| signal(kind).map_err(Error::internal);
        Ok(Signals([of(SignalKind::interrupt())?, of(SignalKind::terminate())?, of(SignalKind::hangup())?]))
    }

    pub async fn next(&mut self) -> Sign {
        let [interrupt, terminate, hangup] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => Sign::Interrupt,
            _ = terminate.recv() => Sign::End,
            _ = hangup.recv() => Sign::End,
        }
    }
}

#[cfg(not(unix))]
pub struct Signals(tokio::signal::windows::CtrlC, tokio::signal::windows::CtrlClose);

#[cfg(not(unix))]
impl Signals {
    pub fn new() -> Result<Signals> {
        use tokio::signal::windows::{ctrl_c, ctrl_close};
        Ok(Signals(ctrl_c().map_err(Error::internal)?, ctrl_close().map_err(Error::internal)?))
    }

    pub async fn next(&mut self) -> Sign {
        tokio::select! {
            _ = self.0.recv() => Sign::Interrupt,
            _ = self.1.recv() => Sign::End,
        }
    }
}
