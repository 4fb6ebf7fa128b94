//! Time limits and retries, the same for every backend.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::fault::{self, Fault};

const ATTEMPTS_WHILE_BUSY: u32 = 8;
/// Enough for a pooled connection that has gone stale. A server that is down should be named soon.
const ATTEMPTS_WHILE_UNREACHABLE: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// A large object gets one more second for each of these.
const SLOWEST_BYTES_A_SECOND: u64 = 1 << 20;

/// Requests that one caller has under way.
pub const AT_ONCE: usize = 16;

#[derive(Clone)]
pub struct Patience {
    pub timeout: Duration,
    answers: Arc<AtomicU64>,
    is_failing: Arc<AtomicBool>,
}

impl Patience {
    pub fn new(timeout: Duration) -> Patience {
        Patience { timeout, answers: Arc::default(), is_failing: Arc::default() }
    }

    pub fn is_failing(&self) -> bool {
        self.is_failing.load(Ordering::Relaxed)
    }

    pub fn answers(&self) -> u64 {
        self.answers.load(Ordering::Relaxed)
    }

    /// Runs `attempt` until it succeeds, fails for good, or the time is up.
    pub async fn request<T, F>(&self, place: &str, sent: usize, attempt: impl Fn() -> F) -> io::Result<T>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let limit = self.timeout + Duration::from_secs(sent as u64 / SLOWEST_BYTES_A_SECOND);
        self.retry(|| async {
            tokio::time::timeout(limit, attempt()).await.map_err(|_| fault::late(place, limit))?
        })
        .await
    }

    /// For an attempt that limits each of its own steps, as a download does.
    pub async fn retry<T, F>(&self, attempt: impl Fn() -> F) -> io::Result<T>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let (since, mut attempts) = (Instant::now(), 0);
        loop {
            let Fault { error, retry_after } = match attempt().await {
                Ok(answer) => {
                    self.answers.fetch_add(1, Ordering::Relaxed);
                    self.is_failing.store(false, Ordering::Relaxed);
                    return Ok(answer);
                }
                Err(fault) => fault,
            };
            let longest = (FIRST_PAUSE * 2u32.pow(attempts)).min(LONGEST_PAUSE);
            let share = 0.5 + f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX) / 2.0;
            let pause = longest.mul_f64(share).max(retry_after.unwrap_or_default());
            attempts += 1;
            let allowed = match error.kind() {
                io::ErrorKind::ResourceBusy => ATTEMPTS_WHILE_BUSY,
                io::ErrorKind::HostUnreachable => ATTEMPTS_WHILE_UNREACHABLE,
                _ => 1,
            };
            if attempts >= allowed || since.elapsed().saturating_add(pause) > self.timeout {
                self.is_failing.store(fault::is_outage(&error), Ordering::Relaxed);
                return Err(error);
            }
            tokio::time::sleep(pause).await;
        }
    }

    pub fn download<'a>(&'a self, place: &'a str, limit: u64) -> Download<'a> {
        Download { patience: self, place, limit, since: Instant::now(), bytes: Vec::new() }
    }
}

/// One attempt at an object whose size is not known beforehand.
pub struct Download<'a> {
    patience: &'a Patience,
    place: &'a str,
    limit: u64,
    since: Instant,
    pub bytes: Vec<u8>,
}

impl Download<'_> {
    /// Waits for the next part of the answer, while the whole keeps up with the slowest rate.
    pub async fn step<T>(&self, step: impl Future<Output = T>) -> io::Result<T> {
        let timeout = self.patience.timeout;
        let earned = Duration::from_secs(self.bytes.len() as u64 / SLOWEST_BYTES_A_SECOND);
        let left = (timeout + earned).saturating_sub(self.since.elapsed()).min(timeout);
        tokio::time::timeout(left, step).await.map_err(|_| fault::late(self.place, timeout))
    }

    pub fn expect(&mut self, more: u64) -> io::Result<()> {
        if more.saturating_add(self.bytes.len() as u64) > self.limit {
            return Err(fault::too_large(self.place, self.limit));
        }
        self.bytes.reserve(more as usize);
        Ok(())
    }

    pub fn add(&mut self, part: &[u8]) -> io::Result<()> {
        self.expect(part.len() as u64)?;
        self.bytes.extend_from_slice(part);
        self.patience.answers.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }
}

/// The results of `requests` in their order, with [`AT_ONCE`] under way. The first error ends them all.
pub async fn in_parallel<T>(requests: Vec<impl Future<Output = io::Result<T>>>) -> io::Result<Vec<T>> {
    use futures_util::{StreamExt, TryStreamExt, stream};
    stream::iter(requests).buffered(AT_ONCE).try_collect().await
}
