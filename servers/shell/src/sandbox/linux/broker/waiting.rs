//! Calls that wait for another process, whose own calls the broker must go on serving meanwhile.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use rustix::fs::OFlags;
use rustix::io::{Errno, Result};

use super::super::sys::Listener;
use super::Answer;
use super::caller::Caller;
use super::resolve::Handle;
use super::sockets::Connection;

const POLL: Duration = Duration::from_millis(5);
/// The kernel's `ERESTARTSYS`: it runs the signal's handler, and then repeats the call or fails it, as the handler asks.
const INTERRUPTED: i32 = 512;

pub enum Wait {
    /// Opening a named pipe waits for its other end.
    Pipe(Handle, OFlags),
    Connection(Connection),
}

impl Wait {
    /// Makes the call `id`, unless its caller dies or gets a signal first.
    pub fn finish(self, listener: &Listener, id: u64, caller: Caller) -> Result<Answer> {
        let wait = Arc::new(self);
        let (sender, outcome) = mpsc::channel();
        let waiting = wait.clone();
        std::thread::Builder::new()
            .spawn(move || drop(sender.send(waiting.make())))
            .map_err(|_| Errno::NOMEM)?;
        loop {
            if let Ok(answer) = outcome.recv_timeout(POLL) {
                return answer;
            }
            if !listener.is_waiting(id) || caller.has_signal() {
                // An open that went on waiting would take the next writer's data. The pipe's other end releases it.
                if let Wait::Pipe(pipe, _) = &*wait
                    && let Ok(_both_ends) = pipe.reopen(OFlags::RDWR | OFlags::NONBLOCK)
                {
                    let _ = outcome.recv();
                }
                return Err(Errno::from_raw_os_error(INTERRUPTED));
            }
        }
    }

    fn make(&self) -> Result<Answer> {
        match self {
            Wait::Pipe(pipe, flags) => Ok(Answer::Opened(pipe.reopen(*flags)?, *flags)),
            Wait::Connection(connection) => connection.make().map(|()| Answer::Done),
        }
    }
}
