//! Giving each change an id that no earlier one had, even if the history has been deleted since.
//!
//! Otherwise an id that a caller still holds would undo another change. So the last id is also noted outside the
//! history: in an extended attribute of the root, which all users see, or failing that in this user's home.

use std::fs::File;
use std::path::{Path, PathBuf};

use common::durable;
use jiff::Timestamp;

use super::backup::file_in;

pub(super) struct Ids {
    /// `None` for a bucket or a cluster, and where folders cannot be opened.
    root: Option<File>,
    in_home: Option<PathBuf>,
}

impl Ids {
    pub fn of(root: Option<File>, home: &Path, identity: &str) -> Ids {
        Ids { root, in_home: file_in(home, identity, "last-id") }
    }

    /// The last id that was noted, or 0.
    pub fn last(&self) -> u64 {
        self.last_of_anyone().max(self.last_of_this_user())
    }

    /// `newest_kept` is 0 for an empty history.
    pub fn next(&self, newest_kept: u64) -> u64 {
        let known = newest_kept.max(self.last_of_anyone());
        let last_of_this_user = self.last_of_this_user();
        if last_of_this_user <= known {
            return known.saturating_add(1);
        }
        // Other users may have counted on before the history was deleted, but not faster than the clock.
        last_of_this_user.saturating_add(1).max(Timestamp::now().as_millisecond().unsigned_abs())
    }

    /// The change is made by now, so a failure to note its id must not fail it.
    pub fn note(&self, id: u64) {
        let text = id.to_string();
        if self.root.as_ref().is_some_and(|root| attribute::write(root, &text)) {
            return;
        }
        let Some(path) = &self.in_home else { return };
        let has_folder = path.parent().map_or(Ok(()), durable::private_folder);
        if let Err(error) = has_folder.and_then(|()| std::fs::write(path, text)) {
            tracing::debug!("the last change's id is not noted in {}: {error}", path.display());
        }
    }

    fn last_of_anyone(&self) -> u64 {
        number(self.root.as_ref().and_then(attribute::read))
    }

    fn last_of_this_user(&self) -> u64 {
        number(self.in_home.as_ref().and_then(|path| std::fs::read_to_string(path).ok()))
    }
}

/// Whether a change can have had this id. Another is ignored, since counting on from it would run out of numbers.
///
/// The bound stays below 2^53, above which JSON's readers lose digits. It grows with the clock, so that an id at the
/// bound has a successor too.
pub(super) fn is_plausible(id: u64) -> bool {
    id <= (1 << 52) + Timestamp::now().as_microsecond().unsigned_abs()
}

fn number(text: Option<String>) -> u64 {
    text.and_then(|text| text.trim().parse().ok()).filter(|id| is_plausible(*id)).unwrap_or(0)
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
mod attribute {
    use std::fs::File;

    use rustix::fs::{XattrFlags, fgetxattr, fsetxattr};

    const NAME: &str = "user.mini-a.last-change";

    pub fn read(root: &File) -> Option<String> {
        let mut value = [0_u8; 32];
        let length = fgetxattr(root, NAME, &mut value[..]).ok()?;
        String::from_utf8(value[..length].to_vec()).ok()
    }

    pub fn write(root: &File, value: &str) -> bool {
        fsetxattr(root, NAME, value.as_bytes(), XattrFlags::empty()).is_ok()
    }
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod attribute {
    use std::fs::File;

    pub fn read(_: &File) -> Option<String> {
        None
    }

    pub fn write(_: &File, _: &str) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_the_attribute_ids_count_on_and_then_leap_past_those_of_other_users() {
        let home = tempfile::tempdir().unwrap();
        let ids = Ids::of(None, home.path(), "a bucket");
        assert_eq!(ids.next(0), 1);
        ids.note(5);
        assert_eq!([ids.next(5), ids.next(9)], [6, 10]);
        assert!(ids.next(0) > 1_000_000_000 && ids.next(4) > 1_000_000_000);
        assert_eq!(Ids::of(None, home.path(), "another bucket").next(0), 1);
        ids.note(u64::MAX);
        assert_eq!(ids.next(3), 4);
    }
}
