//! The time that agents spend waiting for a person, which counts against none of their limits.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::seat::Seat;

/// The waits of one seat and of the seats below it. Those that overlap count once.
#[derive(Default)]
pub struct Waits {
    above: Option<Arc<Waits>>,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    open: usize,
    /// Since when there has been an open wait.
    since: Option<Instant>,
    ended: Duration,
}

impl Waits {
    pub fn below(above: &Arc<Waits>) -> Arc<Waits> {
        Arc::new(Waits { above: Some(above.clone()), ..Waits::default() })
    }

    fn and_above(&self) -> impl Iterator<Item = &Waits> {
        std::iter::successors(Some(self), |waits| waits.above.as_deref())
    }

    fn total(&self) -> Duration {
        let tally = self.tally.lock();
        tally.ended + tally.since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}

/// While it lives, nobody in the seat's run counts as stalled, and the timers of the seat and those above it stand still.
pub struct Waiting<'s>(&'s Seat);

impl Waiting<'_> {
    pub fn in_seat(seat: Option<&Seat>) -> Option<Waiting<'_>> {
        let seat = seat?;
        seat.origin.waiting.fetch_add(1, Ordering::Relaxed);
        for waits in seat.waits.and_above() {
            let mut tally = waits.tally.lock();
            tally.open += 1;
            tally.since.get_or_insert_with(Instant::now);
        }
        Some(Waiting(seat))
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.origin.waiting.fetch_sub(1, Ordering::Relaxed);
        for waits in self.0.waits.and_above() {
            let mut tally = waits.tally.lock();
            tally.open -= 1;
            if tally.open == 0
                && let Some(since) = tally.since.take()
            {
                tally.ended += since.elapsed();
            }
        }
    }
}

/// Measures a seat's time without its waits.
pub struct WorkTimer {
    started: Instant,
    waits: Arc<Waits>,
    waited_before: Duration,
}

impl WorkTimer {
    pub fn start(seat: &Seat) -> WorkTimer {
        WorkTimer { started: Instant::now(), waits: seat.waits.clone(), waited_before: seat.waits.total() }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed().saturating_sub(self.waits.total().saturating_sub(self.waited_before))
    }
}
