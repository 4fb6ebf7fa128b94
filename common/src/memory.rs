//! The allocator. The system's keeps what a burst of work has freed, which nearly doubles a server's footprint.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

pub use mimalloc::MiMalloc as Allocator;

/// A message this large leaves enough behind to be worth handing back.
pub const LARGE_BYTES: usize = 1 << 20;
/// Between the rounds of [`release_soon`]. The last comes after idle threads have ended and left their heaps.
const PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(3), Duration::from_secs(10)];

/// Counts the releases, so that each thread knows whether it has done its part of the latest.
static RELEASES: AtomicUsize = AtomicUsize::new(0);

/// Hands freed memory back to the system now. An idle process would otherwise sit on it.
pub fn release() {
    RELEASES.fetch_add(1, Ordering::Relaxed);
    release_if_due();
}

/// Calls [`release`] if the step that has just ended worked on that many bytes, so that steps do not add up to a peak.
pub fn release_after(bytes: usize) {
    if bytes >= LARGE_BYTES {
        release();
    }
}

/// For a thread that is about to idle. Memory that it allocated and another thread freed is only its own to release.
pub fn release_if_due() {
    thread_local!(static DONE: Cell<usize> = const { Cell::new(0) });
    let due = RELEASES.load(Ordering::Relaxed);
    if DONE.replace(due) != due {
        mimalloc::collect(true);
    }
}

/// Calls [`release`] a few times over the next seconds, for large work whose end the caller does not see.
pub fn release_soon() {
    static IS_WANTED: AtomicBool = AtomicBool::new(false);
    static IS_RUNNING: AtomicBool = AtomicBool::new(false);
    IS_WANTED.store(true, Ordering::SeqCst);
    if IS_RUNNING.swap(true, Ordering::SeqCst) {
        return;
    }
    let spawned = std::thread::Builder::new().spawn(|| {
        while IS_WANTED.swap(false, Ordering::SeqCst) {
            for pause in PAUSES {
                std::thread::sleep(pause);
                release();
            }
        }
        IS_RUNNING.store(false, Ordering::SeqCst);
    });
    if spawned.is_err() {
        IS_RUNNING.store(false, Ordering::SeqCst);
    }
}
