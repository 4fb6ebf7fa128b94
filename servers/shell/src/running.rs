//! A command that has started.

use std::pin::pin;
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
        let pipes = (self.0.stdout.take(), self.0.stderr.take());
        let both = async {
            tokio::join!(output.fill(&output.stdout, pipes.0), output.fill(&output.stderr, pipes.1))
        };
        let (mut gathered, mut stop) = (pin!(both.fuse()), pin!(stop.fuse()));
        let status = loop {
            tokio::select! {
                status = self.0.wait() => break status,
                () = &mut stop => self.ask_to_end(),
                _ = &mut gathered => {}
            }
        };
        if !gathered.is_terminated() {
            let _ = tokio::time::timeout(DRAIN, gathered).await;
        }
        (status.ok().and_then(|status| status.code()).unwrap_or(-1), stop.is_terminated())
    }

    /// The pipes stay open, so that a command can still say that it is shutting down.
    fn ask_to_end(&self) {
        #[cfg(unix)]
        if let Some(supervisor) = self.0.id().and_then(|id| rustix::process::Pid::from_raw(id as i32)) {
            use rustix::process::Signal;
            // Without a sandbox, a command can suspend its supervisor.
            let _ =
                [Signal::TERM, Signal::CONT].map(|signal| rustix::process::kill_process(supervisor, signal));
        }
    }
}
