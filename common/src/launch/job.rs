//! Long work that a person has started: a progress bar, Ctrl-C, and the report.

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::{print, signal, terminal};
use crate::console::style::{Ink, note};
use crate::console::{has_terminal, prompts};
use crate::{Call, Error, Result};

const REDRAW: Duration = Duration::from_millis(100);

pub struct Job {
    pub call: Call,
    bar: ProgressBar,
}

impl Job {
    /// Ctrl-C cancels the call, and the work then ends at its next check.
    pub fn run<T: Send>(work: impl FnOnce(&Job) -> Result<T> + Send) -> Result<T> {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::internal)?;
        let cancel = CancellationToken::new();
        let style = ProgressStyle::with_template("{bar:30} {wide_msg}").map_err(Error::internal)?;
        let job = Job { call: Call::new(cancel.clone(), None), bar: ProgressBar::new(1).with_style(style) };
        let interrupted = runtime.block_on(async { signal() }).map_err(Error::internal)?;
        let ended = CancellationToken::new();
        let outcome = std::thread::scope(|scope| {
            let (job, guard) = (&job, ended.clone().drop_guard());
            let worker = scope.spawn(move || {
                let _guard = guard;
                work(job)
            });
            runtime.block_on(async {
                tokio::select! {
                    () = ended.cancelled() => {}
                    () = interrupted => cancel.cancel(),
                    () = job.draw() => {}
                }
            });
            worker.join().unwrap_or_else(|_| Err(Error::internal("the work panicked")))
        });
        job.bar.finish_and_clear();
        outcome
    }

    async fn draw(&self) {
        loop {
            tokio::time::sleep(REDRAW).await;
            let (done, total) = self.call.share().unwrap_or((0, 1));
            self.bar.update(|state| {
                state.set_len(total as u64);
                state.set_pos(done as u64);
            });
            self.bar.set_message(terminal::harmless(&self.call.status().unwrap_or_default()));
        }
    }

    /// Shows `text`, and asks. Where there is nobody to ask, the answer is no.
    pub fn confirm(&self, text: &str, question: &str) -> bool {
        has_terminal()
            && self.bar.suspend(|| {
                note(Ink::Plain.on(text));
                prompts::confirmed(question).unwrap_or(false)
            })
    }
}

pub fn is_read_by_a_person() -> bool {
    io::stdout().is_terminal()
}

/// Prints it for a person on a terminal, and as JSON when piped.
pub fn conclude(report: &impl Serialize, is_ok: bool) -> Result<ExitCode> {
    let value = serde_json::to_value(report).map_err(Error::internal)?;
    let text = if is_read_by_a_person() {
        terminal::harmless(&terminal::outline(&value))
    } else {
        value.to_string()
    };
    print(&text).map(|_| ExitCode::from(u8::from(!is_ok)))
}
