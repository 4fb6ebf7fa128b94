//! The memory that all requests of this process may hold together.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::memory;

const MAX_BYTES: usize = 128 << 20;
/// What a value takes once it is parsed, at the worst.
const VALUE_BYTES: usize = 256;
/// Each request has this much outside the quota, so that large ones cannot lock out everyday calls.
const FREE_BYTES: usize = 64 << 10;

pub const EXHAUSTED: &str = "Other large requests are using the memory for requests. Retry shortly.";

static TAKEN: AtomicUsize = AtomicUsize::new(0);

/// One request's part of the quota, until it is dropped.
#[derive(Default)]
pub struct Reservation(usize);

impl Reservation {
    /// Grows to cover a request of this size, if the quota has room.
    pub fn cover(&mut self, bytes: usize, values: usize) -> bool {
        let more = (bytes + values * VALUE_BYTES).saturating_sub(FREE_BYTES + self.0);
        let grown = |taken| Some(taken + more).filter(|total| *total <= MAX_BYTES);
        let has_room = more == 0 || TAKEN.try_update(Ordering::Relaxed, Ordering::Relaxed, grown).is_ok();
        if has_room {
            self.0 += more;
        }
        has_room
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        TAKEN.fetch_sub(self.0, Ordering::Relaxed);
        if self.0 >= memory::LARGE_BYTES {
            memory::release_soon();
        }
    }
}
