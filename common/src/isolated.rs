//! Work on hostile input, in a helper process.
//!
//! A parser that overflows its stack, eats memory or never ends would take a server with it, and a thread cannot
//! be stopped. A helper is killed instead. One that behaved is kept for the next job.

use std::io::{self, Read, Write};
use std::process::{Child, ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::confined::read_limited;
use crate::{Call, Code, Error, POLL_CANCELLATION, Result, child};

/// Address space, of which the allocator reserves a good part unused.
#[cfg(unix)]
const MEMORY_BYTES: u64 = 3 << 30;
const STACK_BYTES: usize = 64 << 20;
const MAX_MESSAGE_BYTES: u64 = 512 << 20;
/// After a larger job, the helper ends and so frees all that it took.
const REUSED_UP_TO_BYTES: usize = 4 << 20;
const MAX_IDLE: usize = 2;
const MAX_AT_ONCE: usize = 4;

pub struct Isolated<Job, Outcome> {
    pub name: &'static str,
    work: fn(Job) -> Outcome,
    patience: Duration,
    idle: Mutex<Vec<Worker>>,
    turns: [Mutex<()>; MAX_AT_ONCE],
}

struct Worker {
    process: Child,
    replies: Receiver<Vec<u8>>,
}

impl<Job, Outcome> Isolated<Job, Outcome>
where
    Job: Serialize + DeserializeOwned + 'static,
    Outcome: Serialize + DeserializeOwned + 'static,
{
    pub const fn new(name: &'static str, work: fn(Job) -> Outcome, patience: Duration) -> Self {
        Isolated {
            name,
            work,
            patience,
            idle: Mutex::new(Vec::new()),
            turns: [const { Mutex::new(()) }; MAX_AT_ONCE],
        }
    }

    /// Blocks until a helper has done `job`. `None` if that crashed it or took too long.
    pub fn run(&self, job: &Job, call: &Call) -> Result<Option<Outcome>> {
        let _turn = loop {
            call.check()?;
            let free = self.turns.iter().find_map(Mutex::try_lock);
            if let Some(turn) = free.or_else(|| self.turns[0].try_lock_for(POLL_CANCELLATION)) {
                break turn;
            }
        };
        let request = postcard::to_stdvec(job).map_err(Error::internal)?;
        let mut idle = std::iter::from_fn(|| self.idle.lock().pop());
        let worker = match idle.find_map(|mut worker| worker.send(&request).ok().map(|()| worker)) {
            Some(worker) => worker,
            None => Worker::start(self.name)
                .and_then(|mut worker| worker.send(&request).map(|()| worker))
                .map_err(|error| {
                    Error::new(Code::UNAVAILABLE, format!("A helper process cannot be started: {error}."))
                })?,
        };
        let since = Instant::now();
        let reply = loop {
            call.check()?;
            match worker.replies.recv_timeout(POLL_CANCELLATION) {
                Ok(reply) => break reply,
                Err(RecvTimeoutError::Timeout) if since.elapsed() < self.patience => {}
                Err(_) => return Ok(None),
            }
        };
        if request.len().max(reply.len()) <= REUSED_UP_TO_BYTES && self.idle.lock().len() < MAX_IDLE {
            self.idle.lock().push(worker);
        }
        postcard::from_bytes(&reply).map(Some).map_err(Error::internal)
    }

    /// The helper's `main`.
    pub fn serve(&self) -> ExitCode {
        #[cfg(unix)]
        {
            use rustix::process::{Resource, Rlimit, setrlimit};
            for (resource, limit) in [(Resource::As, MEMORY_BYTES), (Resource::Core, 0)] {
                let _ = setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) });
            }
            std::thread::spawn(|| {
                child::wait_until_abandoned();
                std::process::exit(0)
            });
        }
        let work = self.work;
        let serve = move || loop {
            let job = postcard::from_bytes(&receive(&mut io::stdin().lock()).ok()?).ok()?;
            send(&mut io::stdout().lock(), &postcard::to_stdvec(&work(job)).ok()?).ok()?;
        };
        let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn::<_, Option<()>>(serve);
        ExitCode::from(u8::from(!worker.is_ok_and(|worker| worker.join().is_ok())))
    }
}

impl Worker {
    fn start(name: &str) -> io::Result<Worker> {
        let mut process = child::helper(name)?
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let mut output = process.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let (sender, replies) = mpsc::channel();
        std::thread::spawn(
            move || while receive(&mut output).is_ok_and(|reply| sender.send(reply).is_ok()) {},
        );
        Ok(Worker { process, replies })
    }

    fn send(&mut self, request: &[u8]) -> io::Result<()> {
        send(self.process.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?, request)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn send(pipe: &mut impl Write, message: &[u8]) -> io::Result<()> {
    pipe.write_all(&(message.len() as u64).to_le_bytes())?;
    pipe.write_all(message)?;
    pipe.flush()
}

fn receive(pipe: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut size = [0; 8];
    pipe.read_exact(&mut size)?;
    let size = u64::from_le_bytes(size);
    let message = read_limited(pipe.take(size), size, MAX_MESSAGE_BYTES)?;
    if message.len() as u64 == size { Ok(message) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}
