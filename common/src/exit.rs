//! Work that an orderly exit lets finish.

use std::time::Duration;

use parking_lot::{RwLock, RwLockReadGuard};

const PATIENCE: Duration = Duration::from_secs(10);

static EXIT: RwLock<()> = RwLock::new(());

/// Holds up the exit while it lives. Once the exit has begun, this never returns, so no such work starts.
pub fn postpone() -> RwLockReadGuard<'static, ()> {
    EXIT.read()
}

/// Waits for that work. The process must end next.
pub fn begin() {
    std::mem::forget(EXIT.try_write_for(PATIENCE));
}
