//! The signals that stop a goal or the web UI in good order.

use std::io;

use common::launch;

/// Resolves on SIGINT or SIGTERM, or when the terminal is closed.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let interrupt = launch::signal()?;
    let hangup = hangup()?;
    Ok(async move {
        tokio::select! {
            () = interrupt => {}
            () = hangup => {}
        }
    })
}

/// Resolves on SIGHUP. A handler would undo `nohup`, so none is installed where the signal is ignored.
#[cfg(target_os = "linux")]
fn hangup() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    // SIGHUP is signal 1, the lowest bit of the mask.
    let is_fatal = ignored.is_some_and(|ignored| ignored & 1 == 0);
    let handler = if is_fatal { Some(signal(SignalKind::hangup())?) } else { None };
    Ok(async move {
        match handler {
            Some(mut handler) => _ = handler.recv().await,
            None => std::future::pending().await,
        }
    })
}

/// Only Linux tells without unsafe code whether `nohup` is in force. Elsewhere SIGHUP ends the process at once, and
/// the turn is recovered from its log.
#[cfg(not(target_os = "linux"))]
fn hangup() -> io::Result<impl Future<Output = ()>> {
    Ok(std::future::pending())
}
