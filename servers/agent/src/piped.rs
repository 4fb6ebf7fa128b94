//! Input that is piped to `mini-a goal=...`.
//!
//! Programs that start others often leave them a pipe that is never written or closed, so waiting for its end by default
//! would hang them.

use std::io::{self, IsTerminal, Read};
use std::time::Duration;

use common::console::style::{Ink, note};
use common::{Call, Code, Error, Result};
use tokio::sync::mpsc;

use crate::goal::MAX_GOAL_BYTES;

/// How long a pipe may be silent before it has given anything.
const FIRST_BYTE: Duration = Duration::from_secs(3);
/// How long it may be silent after that. A build or a test run pauses between its lines.
const NEXT_BYTE: Duration = Duration::from_secs(60);
const CHUNK_BYTES: usize = 64 << 10;

/// Chunks of stdin, up to its end. The thread may outlive its reader, since a read cannot be cancelled.
fn chunks() -> mpsc::Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel(1);
    std::thread::spawn(move || {
        let mut buffer = vec![0; CHUNK_BYTES];
        loop {
            let chunk = match io::stdin().read(&mut buffer) {
                Ok(0) => return,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                // A parent such as Node may have made the shared pipe non-blocking.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock && !sender.is_closed() => {
                    std::thread::sleep(common::POLL_CANCELLATION);
                    continue;
                }
                outcome => outcome.map(|length| buffer[..length].to_vec()),
            };
            if sender.blocking_send(chunk).is_err() {
                return;
            }
        }
    });
    receiver
}

#[derive(Default)]
pub struct Piped {
    /// What to add to the goal. Empty if there was no input.
    pub text: String,
    /// The pipe, if it was given up on before its end.
    unended: Option<mpsc::Receiver<io::Result<Vec<u8>>>>,
}

impl Piped {
    /// What the model is told of a pipe that was given up on.
    pub fn caveat(&self) -> Option<String> {
        let caveat = if self.text.is_empty() {
            "A pipe for input was open and gave nothing in time. If the goal speaks of input, say that none arrived."
        } else {
            "The input had not ended when it fell silent, so its rest is missing."
        };
        self.unended.is_some().then(|| caveat.to_owned())
    }

    /// Whether more has come since the pipe was given up on, which the model has not seen.
    pub fn has_late_input(&mut self) -> bool {
        self.unended.as_mut().is_some_and(|chunks| matches!(chunks.try_recv(), Ok(Ok(_))))
    }
}

/// `wanted` is the option `usestdin`.
pub async fn read(wanted: Option<bool>, call: &Call) -> Result<Piped> {
    if !wanted.unwrap_or_else(|| !io::stdin().is_terminal()) {
        return Ok(Piped::default());
    }
    let mut chunks = chunks();
    let mut bytes = Vec::new();
    let mut has_ended = true;
    loop {
        let silence = if bytes.is_empty() { FIRST_BYTE } else { NEXT_BYTE };
        let chunk = tokio::select! {
            chunk = chunks.recv() => chunk,
            () = tokio::time::sleep(silence), if wanted.is_none() => {
                let kept = if bytes.is_empty() { "without it" } else { "with what has come" };
                note(Ink::Yellow.on(format!(
                    "The input has been silent for {} s, so the run goes on {kept}. `usestdin=true` waits for its end, and \
                     `usestdin=false` does not wait.",
                    silence.as_secs()
                )));
                has_ended = false;
                None
            }
            cancelled = call.cancelled() => return Err(cancelled),
        };
        match chunk {
            None => break,
            Some(Ok(chunk)) => bytes.extend(chunk),
            // `nohup` leaves a stdin that is open only for writing.
            Some(Err(_)) if bytes.is_empty() && wanted.is_none() => break,
            Some(Err(error)) => {
                return Err(Error::new(
                    Code::UNREADABLE,
                    format!("The piped input cannot be read: {error}."),
                ));
            }
        }
        if bytes.len() > MAX_GOAL_BYTES {
            let message = format!(
                "The piped input is over {MAX_GOAL_BYTES} bytes. Put it in a file, and let the agent search that with \
                 `useutils=true`."
            );
            return Err(Error::new(Code::TOO_LARGE, message));
        }
    }
    Ok(Piped { text: as_part_of_goal(&bytes)?, unended: (!has_ended).then_some(chunks) })
}

fn as_part_of_goal(bytes: &[u8]) -> Result<String> {
    // A stray byte in a log becomes U+FFFD. A byte order mark selects UTF-16, which PowerShell writes.
    let text = common::decode::normalized(bytes).text;
    if text.contains('\0') {
        let message =
            "The piped input is binary. Pipe text, or let the agent read the file with `useutils=true`.";
        return Err(Error::new(Code::UNREADABLE, message));
    }
    if text.trim().is_empty() {
        return Ok(String::new());
    }
    Ok(format!("\n\n<input>\n{}\n</input>", text.trim_end_matches('\n')))
}
