//! The broker: a thread of the supervisor that makes a command's system calls on files for it, or refuses them.
//!
//! The kernel hands over each call by seccomp's user notification. The broker copies the arguments (`request`), finds
//! the file (`resolve`), asks the `rules`, and makes the call itself, so that what it has judged is what happens.

mod caller;
mod files;
mod git_config;
mod git_worktree;
mod request;
mod resolve;
mod rules;
mod sockets;
mod waiting;

use std::collections::HashMap;
use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use rustix::fs::OFlags;
use rustix::io::{Errno, Result};

use self::caller::Caller;
use self::files::Opening;
use self::request::Request;
use self::resolve::resolve;
use self::rules::Rules;
use self::waiting::Wait;
use super::sys::Listener;
use crate::denial::Denial;
use crate::sandbox::Confinement;

pub struct Broker {
    listener: Arc<Listener>,
    rules: Rules,
    /// By thread, a call that was made but whose answer a signal cut off, which can happen before Linux 5.19. The
    /// kernel then repeats the call, and a second `mkdir` would fail.
    unanswered: HashMap<u32, (Registers, Answer)>,
}

type Registers = (i32, u64, [u64; 6]);

enum Answer {
    Done,
    Opened(OwnedFd, OFlags),
    /// The kernel makes the call.
    Resumed,
}

enum Outcome {
    Now(Answer),
    Later(Wait),
}

/// Whether this system lets a process read memory as the broker must. A container's filter may not.
pub fn can_read_memory() -> bool {
    let known = [7u8];
    Caller { thread: std::process::id() }.bytes(known.as_ptr() as u64, 1).is_ok_and(|read| read == known)
}

impl Broker {
    pub fn new(confinement: Arc<Confinement>, listener: Listener, denials: File) -> Broker {
        Broker {
            listener: Arc::new(listener),
            rules: Rules::new(confinement, denials),
            unanswered: HashMap::new(),
        }
    }

    pub fn serve(mut self) {
        while let Some(call) = self.listener.receive() {
            let caller = Caller { thread: call.pid };
            let registers = (call.data.nr, call.data.instruction_pointer, call.data.args);
            let outcome = match self.unanswered.remove(&call.pid) {
                Some((earlier, answer)) if earlier == registers => Ok(Outcome::Now(answer)),
                _ => request::decode(caller, &call.data).and_then(|request| self.perform(caller, request)),
            };
            match outcome {
                Ok(Outcome::Now(answer)) => {
                    if let Some(answer) = deliver(&self.listener, call.id, Ok(answer)) {
                        self.unanswered.insert(call.pid, (registers, answer));
                    }
                }
                Ok(Outcome::Later(wait)) => {
                    let listener = self.listener.clone();
                    if std::thread::Builder::new()
                        .spawn(move || {
                            drop(deliver(&listener, call.id, wait.finish(&listener, call.id, caller)))
                        })
                        .is_err()
                    {
                        deliver(&self.listener, call.id, Err(Errno::NOMEM));
                    }
                }
                Err(errno) => _ = deliver(&self.listener, call.id, Err(errno)),
            }
        }
    }

    fn perform(&mut self, caller: Caller, request: Request) -> Result<Outcome> {
        let rules = &mut self.rules;
        let find = |argument| resolve(caller, &argument);
        match request {
            Request::Open { file, flags, mode } => {
                return Ok(match files::open(rules, caller, &file, flags, mode)? {
                    Opening::Done(file) => Outcome::Now(Answer::Opened(file, flags)),
                    Opening::Waits(pipe) => Outcome::Later(Wait::Pipe(pipe, flags)),
                });
            }
            Request::Connect { socket, address } => match sockets::prepare(rules, caller, socket, address)? {
                None => return Ok(Outcome::Now(Answer::Resumed)),
                Some(connection) if connection.may_wait() => {
                    return Ok(Outcome::Later(Wait::Connection(connection)));
                }
                Some(connection) => connection.make()?,
            },
            Request::NetworkSocket => return Err(rules.refuse(Denial::Network)),
            Request::MakeFolder { folder, mode } => files::make_folder(rules, caller, &find(folder)?, mode)?,
            Request::MakeNode { node, mode } => files::make_node(rules, caller, &find(node)?, mode)?,
            Request::Symlink { target, link } => files::symlink(rules, &target, &find(link)?)?,
            Request::Link { from, to } => files::link(rules, &find(from)?, &find(to)?)?,
            Request::Rename { from, to, flags } => {
                files::rename(rules, caller, &find(from)?, &find(to)?, flags)?
            }
            Request::Remove { entry, is_folder } => files::remove(rules, caller, &find(entry)?, is_folder)?,
            Request::SetAttribute { file, attribute } => {
                files::set_attribute(rules, &find(file)?, attribute)?
            }
        }
        Ok(Outcome::Now(Answer::Done))
    }
}

/// Ends the call `id`. It returns the answer if the caller no longer waits for it.
fn deliver(listener: &Listener, id: u64, answer: Result<Answer>) -> Option<Answer> {
    let (file, flags) = match answer {
        Ok(Answer::Opened(file, flags)) => (file, flags),
        Ok(Answer::Done) => return listener.reply(id, Ok(0)).is_err().then_some(Answer::Done),
        Ok(Answer::Resumed) => return listener.resume(id).ok().and(None),
        Err(errno) => return listener.reply(id, Err(errno)).ok().and(None),
    };
    let hand_over =
        |ends_call| listener.hand_over(id, file.as_fd(), flags.contains(OFlags::CLOEXEC), ends_call);
    // A program cannot be started while the broker has it open for writing, so the caller must wait until it has not.
    let writes = flags.intersects(OFlags::WRONLY | OFlags::RDWR);
    if !writes && hand_over(true).is_ok() {
        return None;
    }
    match hand_over(false) {
        Err(Errno::NOENT | Errno::SRCH) => {
            flags.contains(OFlags::EXCL).then_some(Answer::Opened(file, flags))
        }
        number => {
            drop(file);
            listener.reply(id, number).ok().and(None)
        }
    }
}
