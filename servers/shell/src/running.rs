//! A command that has started.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::FusedFuture;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, ChildStdin};
use tokio::sync::Notify;

use crate::capture::Capture;

/// For output that is still in a pipe when the command has ended.
const DRAIN: Duration = Duration::from_millis(200);

/// A command's output so far.
pub struct Output {
    pub stdout: Mutex<Capture>,
    pub stderr: Mutex<Capture>,
    pub changed: Notify,
}

impl Output {
    pub fn new(limit: usize) -> Arc<Output> {
        Arc::new(Output {
            stdout: Mutex::new(Capture::new(limit)),
            stderr: Mutex::new(Capture::new(limit)),
            changed: Notify::new(),
        })
    }

    async fn fill(&self, capture: &Mutex<Capture>, pipe: Option<impl AsyncRead + Unpin>) {
        let (Some(mut pipe), mut buffer) = (pipe, Vec::with_capacity(64 << 10)) else { return };
        while pipe.read_buf(&mut buffer).await.is_ok_and(|size| size > 0) {
            capture.lock().push(&buffer);
            buffer.clear();
            self.changed.notify_waiters();
        }
    }
}

/// Dropping it ends the command.
pub struct Running(pub Child);

impl Running {
    pub fn input(&mut self) -> Option<ChildStdin> {
        self.0.stdin.take()
    }

    /// Gathers output until the command ends, or `stop` ends it. Gives its exit code, and whether it was stopped.
    pub async fn finish(mut self, output: &Output, stop: impl Future<Output = ()>) -> (i32, bool) {
        let mut stdout = Box::pin(output.fill(&output.stdout, self.0.stdout.take()).fuse());
        let mut stderr = Box::pin(output.fill(&output.stderr, self.0.stderr.take()).fuse());
        let mut stop = std::pin::pin!(stop);
        let is_stopped = loop {
            tokio::select! {
                _ = self.0.wait() => break false,
                () = &mut stop => break true,
                () = &mut stdout => {}
                () = &mut stderr => {}
            }
        };
        if is_stopped {
            // What is already in the pipe is read, and closing it tells the supervisor to end everything.
            stdout.now_or_never();
        } else if !stdout.is_terminated() {
            let _ = tokio::time::timeout(DRAIN, stdout).await;
        }
        if !stderr.is_terminated() {
            let _ = tokio::time::timeout(DRAIN, &mut stderr).await;
        }
        (self.0.wait().await.ok().and_then(|status| status.code()).unwrap_or(-1), is_stopped)
    }
}
