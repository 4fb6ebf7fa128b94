//! Reasons to stop serving.

use std::io;

/// Resolves on a request to end. The handlers are in place once this returns.
#[cfg(unix)]
pub fn signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub fn signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}

/// Cancels `gone` when nobody reads stdout any more, or the parent has died.
///
/// End of input misses both if some other process still holds the far end of stdin.
#[cfg(unix)]
pub fn watch_client(gone: tokio_util::sync::CancellationToken) {
    std::thread::spawn(move || {
        crate::child::wait_until_abandoned();
        gone.cancel();
    });
}

#[cfg(not(unix))]
pub fn watch_client(_: tokio_util::sync::CancellationToken) {}
