//! Questions at a terminal, where a key that was meant for something else must not answer them.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use common::console::prompts::{Answered, Left, pick};
use common::console::style::{Ink, note};
use common::console::{has_terminal, questions};
use common::{Asked, Client, Error, Members, POLL_CANCELLATION};
use crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};
use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::terminal::Person;

/// Longer than the pause before a held key repeats, which is up to 660 ms by default.
const QUIET: Duration = Duration::from_millis(700);

/// Drops keys until none has come for a moment, so that what was typed ahead, pressed twice or held down cannot
/// answer the next prompt. It blocks, and gives up when `is_over` is cancelled.
pub fn wait_for_quiet(is_over: &CancellationToken) -> Answered<()> {
    let outcome = enable_raw_mode().and_then(|()| drop_keys(is_over));
    let _ = disable_raw_mode();
    let has_dropped = outcome.unwrap_or(Err(Left::Quit))?;
    if has_dropped {
        note(Ink::Dim.on("What you typed before this prompt is dropped."));
    }
    Ok(())
}

/// Returns whether any key was dropped.
fn drop_keys(is_over: &CancellationToken) -> io::Result<Answered<bool>> {
    let mut last_key = Instant::now();
    let mut has_dropped = false;
    while !is_over.is_cancelled() {
        if !event::poll(POLL_CANCELLATION.min(QUIET.saturating_sub(last_key.elapsed())))? {
            if last_key.elapsed() >= QUIET {
                return Ok(Ok(has_dropped));
            }
            continue;
        }
        match event::read()? {
            Event::Key(key) if key.kind == KeyEventKind::Release => {}
            Event::Key(key)
                if key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL) =>
            {
                return Ok(Err(Left::Quit));
            }
            Event::Key(_) | Event::Paste(_) => {
                last_key = Instant::now();
                has_dropped = true;
            }
            _ => {}
        }
    }
    Ok(Err(Left::Back))
}

/// Whether an elicitation only wants a yes or a no.
pub fn is_confirmation(params: &Value) -> bool {
    let fields = params["requestedSchema"]["properties"].as_object();
    params["mode"] != "url" && fields.is_none_or(Members::is_empty)
}

/// Puts the questions of `mini-a goal=...` to the person at the terminal, one at a time.
pub struct TerminalClient {
    run: CancellationToken,
    /// Held for as long as a prompt reads keys, which may be longer than its question waits.
    keyboard: Arc<Mutex<()>>,
}

impl TerminalClient {
    /// Ctrl-C at a prompt cancels `run`.
    pub fn new(run: CancellationToken) -> TerminalClient {
        TerminalClient { run, keyboard: Arc::default() }
    }
}

/// Shows the question before the pause, so that it has been on the screen when Enter can first accept it.
fn confirm(params: &Value, is_over: &CancellationToken) -> Answered<Value> {
    let message = params["message"].as_str().unwrap_or_default();
    note(format!("{} {}", Ink::Yellow.on("Question:"), Ink::Plain.on(message)));
    wait_for_quiet(is_over)?;
    Ok(match pick("Your answer", vec![("Accept", "accept"), ("Decline", "decline"), ("Cancel", "cancel")])? {
        "accept" => questions::accepted(params, Members::new()),
        action => json!({"action": action}),
    })
}

async fn ask(
    params: Value,
    run: CancellationToken,
    is_over: CancellationToken,
) -> common::Result<Option<Value>> {
    let answer = if is_confirmation(&params) {
        tokio::task::spawn_blocking(move || confirm(&params, &is_over)).await.map_err(Error::internal)?
    } else {
        match tokio::task::spawn_blocking(move || wait_for_quiet(&is_over)).await.map_err(Error::internal)? {
            Ok(()) => return Person(run).elicit(params).await,
            Err(left) => Err(left),
        }
    };
    if answer == Err(Left::Quit) {
        run.cancel();
    }
    Ok(Some(answer.unwrap_or_else(|_| json!({"action": "cancel"}))))
}

impl Client for TerminalClient {
    fn can_elicit(&self) -> bool {
        has_terminal()
    }

    fn elicit(&self, params: Value) -> Asked<'_, Option<Value>> {
        Box::pin(async move {
            if !has_terminal() {
                return Ok(None);
            }
            let keyboard = self.keyboard.clone().lock_owned().await;
            let is_over = CancellationToken::new();
            let _on_leaving = is_over.clone().drop_guard();
            let asked = ask(params, self.run.clone(), is_over);
            let prompt = tokio::spawn(async move {
                let _keyboard = keyboard;
                asked.await
            });
            prompt.await.map_err(Error::internal)?
        })
    }
}
