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

use crate::capture::{Capture, Excerpt};
use crate::denial::Denials;
use crate::readback::Spool;

/// For output that is still in a pipe when the command has ended.
const DRAIN: Duration = Duration::from_millis(200);

/// A command's output so far.
pub struct Output {
    pub stdout: Stream,
    pub stderr: Stream,
    pub changed: Notify,
    denials: Arc<Denials>,
}

pub struct Stream {
    pub unread: Mutex<Capture>,
    pub kept: Mutex<Spool>,
}

/// What a reply shows of the output since the last one.
pub struct Shown {
    pub stdout: Excerpt,
    pub stderr: Excerpt,
    /// What the sandbox has refused, where that may explain the output.
    pub notes: Vec<String>,
}

impl Output {
    /// `exitcode` is `None` while the command runs.
    pub fn take(&self, bytes: usize, exitcode: Option<i32>) -> Shown {
        let [stdout, stderr] = [&self.stdout, &self.stderr]
            .map(|stream| stream.unread.lock().take_at_most(bytes, exitcode.is_none()));
        let has_failed = exitcode.is_some_and(|code| code != 0);
        let notes = self.denials.notes(&format!("{}\n{}", stdout.text, stderr.text), has_failed);
        Shown { stdout, stderr, notes }
    }

    async fn fill(&self, stream: &Stream, pipe: Option<impl AsyncRead + Unpin>) {
        let (Some(mut pipe), mut buffer) = (pipe, Vec::with_capacity(64 << 10)) else { return };
        while pipe.read_buf(&mut buffer).await.is_ok_and(|size| size > 0) {
            stream.kept.lock().push(&buffer);
            stream.unread.lock().push(&buffer);
            buffer.clear();
            self.changed.notify_waiters();
        }
    }
}

impl Shown {
    pub fn is_cut(&self) -> bool {
        self.stdout.cut_at.or(self.stderr.cut_at).is_some()
    }

    /// Says how to get the rest from the output that is kept as `id`.
    pub fn note_cuts(&mut self, id: u64) {
        for (name, excerpt) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if let Some(offset) = excerpt.cut_at {
                self.notes.push(format!(
                    "For the rest, call shell-output with id={id} stream={name}, and offset={offset} or grep."
                ));
            }
        }
    }
}

/// Dropping it ends the command.
pub struct Running {
    pub process: Child,
    pub denials: Arc<Denials>,
}

impl Running {
    pub fn input(&mut self) -> Option<ChildStdin> {
        self.process.stdin.take()
    }

    /// The place for its output, of which a reply shows `limit` bytes a stream.
    pub fn output(&mut self, limit: usize) -> Arc<Output> {
        let stream = || Stream { unread: Mutex::new(Capture::new(limit)), kept: Mutex::new(Spool::new()) };
        Arc::new(Output {
            stdout: stream(),
            stderr: stream(),
            changed: Notify::new(),
            denials: self.denials.clone(),
        })
    }

    /// Gathers output until the command ends, or `stop` ends it. Gives its exit code, and whether it was stopped.
    pub async fn finish(mut self, output: &Output, stop: impl Future<Output = ()>) -> (i32, bool) {
        let pipes = (self.process.stdout.take(), self.process.stderr.take());
        let both = async {
            tokio::join!(output.fill(&output.stdout, pipes.0), output.fill(&output.stderr, pipes.1))
        };
        let (mut gathered, mut stop) = (pin!(both.fuse()), pin!(stop.fuse()));
        let status = loop {
            tokio::select! {
                status = self.process.wait() => break status,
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
        if let Some(supervisor) = self.process.id().and_then(|id| rustix::process::Pid::from_raw(id as i32)) {
            use rustix::process::Signal;
            // Without a sandbox, a command can suspend its supervisor.
            let _ =
                [Signal::TERM, Signal::CONT].map(|signal| rustix::process::kill_process(supervisor, signal));
        }
    }
}
