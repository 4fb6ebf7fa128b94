//! Approvals and other questions, in the middle of a turn.

use std::io::{self, Write};
use std::sync::Arc;

use agent::session::{is_confirmation, wait_for_quiet};
use common::console::prompts::{Answered, Left};
use common::console::questions;
use common::console::style::Ink;
use common::{Asked, Client, Error, POLL_CANCELLATION};
use crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};
use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::screen::{self, Turn};

/// Whoever reads the keys. A form outlives a question that has ended, and must not take those meant for another.
pub static KEYBOARD: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

pub struct Person {
    pub turn: Arc<Turn>,
    pub cancel: CancellationToken,
}

fn echo(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Ends a question that nobody waits on any more.
struct Open(Option<CancellationToken>);

impl Drop for Open {
    fn drop(&mut self) {
        if let Some(is_over) = &self.0 {
            is_over.cancel();
            echo(&(Ink::Yellow.on("Too late: this is no longer asked.") + "\r\n"));
        }
    }
}

fn read_answer(is_over: &CancellationToken) -> io::Result<Answered<bool>> {
    echo(&Ink::Bold.on("Approve? [y/N] "));
    let mut typed = String::new();
    while !is_over.is_cancelled() {
        let key = event::poll(POLL_CANCELLATION)?.then(event::read).transpose()?;
        let Some(Event::Key(key)) =
            key.filter(|own| !matches!(own, Event::Key(key) if key.kind == KeyEventKind::Release))
        else {
            continue;
        };
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char('c' | 'd'), true) => return Ok(Err(Left::Quit)),
            (KeyCode::Esc, _) => return Ok(Ok(false)),
            (KeyCode::Enter, _) | (KeyCode::Char('j'), true) => {
                return Ok(Ok(["y", "yes"].contains(&typed.trim())));
            }
            (KeyCode::Backspace, _) if typed.pop().is_some() => echo("\x08 \x08"),
            (KeyCode::Char(c), false) if c.is_ascii() && typed.len() < 10 => {
                typed.push(c.to_ascii_lowercase());
                echo(&c.to_string());
            }
            _ => {}
        }
    }
    Ok(Err(Left::Back))
}

fn approve(params: &Value, is_over: &CancellationToken) -> Answered<Value> {
    screen::remark(Ink::Yellow, params["message"].as_str().unwrap_or_default());
    wait_for_quiet(is_over)?;
    let answer = enable_raw_mode().and_then(|()| read_answer(is_over));
    let _ = disable_raw_mode();
    if !is_over.is_cancelled() {
        echo("\r\n");
    }
    Ok(match answer.unwrap_or(Err(Left::Quit))? {
        true => questions::accepted(params, Default::default()),
        false => json!({"action": "decline"}),
    })
}

impl Client for Person {
    fn can_elicit(&self) -> bool {
        common::console::has_terminal()
    }

    fn elicit(&self, params: Value) -> Asked<'_, Option<Value>> {
        Box::pin(async move {
            if !self.can_elicit() {
                return Ok(None);
            }
            let (keyboard, turn, is_over) =
                (KEYBOARD.lock().await, self.turn.clone(), CancellationToken::new());
            let mut open = Open(Some(is_over.clone()));
            let ask = move || {
                turn.pause(true);
                let answer = if is_confirmation(&params) {
                    approve(&params, &is_over)
                } else {
                    wait_for_quiet(&is_over).and_then(|()| questions::ask("Question:", &params))
                };
                turn.pause(false);
                (answer, drop(keyboard)).0
            };
            let answer = tokio::task::spawn_blocking(ask).await.map_err(Error::internal)?;
            open.0 = None;
            if answer == Err(Left::Quit) {
                self.cancel.cancel();
                return Err(Error::new(common::Code::CANCELLED, "The turn was stopped."));
            }
            Ok(Some(answer.unwrap_or_else(|_| json!({"action": "cancel"}))))
        })
    }
}
