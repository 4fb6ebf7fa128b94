//! One writer at a time, across processes. The system releases the lock when its holder dies.

use std::fs::{File, TryLockError};
use std::io;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use crate::{Call, Code, Error, POLL_CANCELLATION, Result};

const PATIENCE: Duration = Duration::from_secs(120);

/// `file`, locked until it is dropped.
pub fn acquire(file: File, call: &Call) -> Result<File> {
    let failed =
        |error: io::Error| Error::new(Code::UNAVAILABLE, format!("The lock cannot be taken: {error}."));
    match file.try_lock() {
        Ok(()) => return Ok(file),
        Err(TryLockError::Error(error)) => return Err(failed(error)),
        Err(TryLockError::WouldBlock) => call.report("Waiting for another writer"),
    }
    // Polling would starve behind a busy writer. If the call gives up, the thread drops the lock when it gets it.
    let (sender, locked) = mpsc::channel();
    std::thread::spawn(move || drop(sender.send(file.lock().map(|()| file))));
    let since = Instant::now();
    while since.elapsed() < PATIENCE {
        call.check()?;
        if let Ok(outcome) = locked.recv_timeout(POLL_CANCELLATION) {
            return outcome.map_err(failed);
        }
    }
    Err(Error::new(
        Code::BUSY,
        format!("Another writer has held the lock for {} s. Try again later.", PATIENCE.as_secs()),
    ))
}
