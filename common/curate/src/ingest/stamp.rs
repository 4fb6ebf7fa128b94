//! The keys by which a page says where it is from.

use extract::Format;
use wiki::authoring::seal;
use wiki::provenance::{BASE, CONFLICT};
use wiki::publish::Keys;

/// Raise one of these, or `extract::VERSION`, whenever such a file would give another page than before. Older pages of
/// that kind are then made again, and merged.
const TEXT_VERSION: u64 = 1;
const LISTING_VERSION: u64 = 2;

pub const CONVERTER: &str = "source_converter";
/// Marks an edited page that pruning left, though its file is gone.
pub const GONE: &str = "source_gone";
/// Marks a page whose `source_conflict` only says that its file has changed and gives no page now.
pub const STALE: &str = "source_stale";
/// The keys that stand for the marks that the file inherits. A change in them makes the page again.
pub const MARKS: &str = "source_marks";

/// The value of [`CONVERTER`].
pub fn converter_version(format: Format) -> u64 {
    match format {
        Format::Markdown | Format::Text | Format::Image => TEXT_VERSION,
        Format::Json | Format::JsonLines | Format::Data(_) | Format::Code(_) => LISTING_VERSION,
        Format::Document | Format::Notebook | Format::Markup(_) | Format::Html | Format::Delimited => {
            extract::VERSION
        }
    }
}

/// The value of [`MARKS`].
pub fn noted(keys: &Keys) -> Option<String> {
    let keys: Vec<_> =
        keys.iter().map(|(key, value)| format!("{key}={}", common::json::plain(value))).collect();
    (!keys.is_empty()).then(|| keys.join(" "))
}

/// The keys that a merged page takes from the new conversion as they are.
pub const RENEWED: [&str; 13] = [
    "source",
    "source_ref",
    "source_hash",
    "source_id",
    "source_section",
    "source_mode",
    "source_filter",
    MARKS,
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
