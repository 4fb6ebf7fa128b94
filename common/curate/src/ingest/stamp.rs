//! The keys by which a page says where it is from.

use wiki::authoring::seal;
use wiki::provenance::{BASE, CONFLICT};

/// Raise it whenever a file would give another page than before. Older pages are then made again, and merged.
pub const CONVERTER_VERSION: u64 = 1;
pub const CONVERTER: &str = "source_converter";
/// Marks an edited page that pruning left, though its file is gone.
pub const GONE: &str = "source_gone";
/// Marks a page whose `source_conflict` only says that its file has changed and gives no page now.
pub const STALE: &str = "source_stale";

/// The keys that a merged page takes from the new conversion as they are.
pub const RENEWED: [&str; 12] = [
    "source",
    "source_ref",
    "source_hash",
    "source_id",
    "source_section",
    "source_mode",
    "source_filter",
    CONVERTER,
    "ingested",
    "created",
    "updated",
    seal::KEY,
];

/// Whether programs keep the key, so that it takes no part in a merge.
pub fn is_bookkeeping(key: &str) -> bool {
    RENEWED
        .iter()
        .chain(&[BASE, CONFLICT, GONE, STALE, "timestamp"])
        .any(|known| known.eq_ignore_ascii_case(key))
}
