//! Files that iCloud has offloaded to save space.
//!
//! Up to macOS 13, and on iOS, the file gives way to a hidden placeholder. Since macOS 14 it stays at its path as a
//! dataless file: reading it downloads it, or fails where the process may not start downloads.

use std::io;

use common::text::quoted;
use common::{Code, Error};

use crate::path;

/// The rest of a sentence about such a file.
pub const OFFLOADED: &str = "is offloaded to iCloud, and must be downloaded first (Finder: Download Now)";

/// The name of the file that `name` is the placeholder of.
pub fn original(name: &str) -> Option<&str> {
    name.strip_prefix('.')?.strip_suffix(".icloud").filter(|file| !file.is_empty() && !file.starts_with('.'))
}

/// Where the placeholder of `file` would be.
pub fn placeholder(file: &str) -> String {
    path::join(path::parent(file), &format!(".{}.icloud", path::file_name(file)))
}

pub fn refusal(file: &str) -> Error {
    Error::new(Code::UNAVAILABLE, format!("{} {OFFLOADED}.", quoted(file)))
}

/// macOS answers the reading of a dataless file that it will not download with EDEADLK.
pub fn is_not_downloaded(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::Deadlock
}

/// `error` in words that say more than "Resource deadlock avoided".
pub fn explained(error: io::Error) -> io::Error {
    if is_not_downloaded(&error) { io::Error::new(error.kind(), format!("it {OFFLOADED}")) } else { error }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Listing;

    #[test]
    fn a_dataless_file_is_named_as_such_and_tried_again() {
        let mut listing = Listing::default();
        listing.note_failure("a.md".into(), "read", explained(io::ErrorKind::Deadlock.into())).unwrap();
        assert!(listing.warnings[0].1.contains("offloaded to iCloud"));
        assert_eq!(listing.unreached, ["a.md"]);
    }
}
