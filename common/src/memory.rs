//! The allocator. The system's keeps what a burst of work has freed, which nearly doubles a server's footprint.

pub use mimalloc::MiMalloc as Allocator;

/// Hands freed memory back to the system now. An idle process would otherwise sit on it.
pub fn release() {
    mimalloc::collect(true);
}
