//! Differences between texts, by line.

use std::ops::Range;
use std::time::Duration;

use similar::{DiffTag, TextDiff};

/// After this, the difference is still right but no longer the smallest.
const PATIENCE: Duration = Duration::from_millis(500);

/// Comparing takes memory for each line, and no reply could show more new ones.
const MAX_ADDED_LINES: usize = 200_000;

fn by_line<'t>(old: &'t str, new: &'t str) -> TextDiff<'t, 't, str> {
    TextDiff::configure().timeout(PATIENCE).diff_lines(old, new)
}

/// A unified diff. A side that is `None` is a file that does not exist.
pub fn unified(old: Option<(&str, &str)>, new: Option<(&str, &str)>) -> String {
    let name =
        |side: Option<(&str, _)>, mark| side.map_or("/dev/null".into(), |(path, _)| format!("{mark}/{path}"));
    let header = format!("--- {}\n+++ {}\n", name(old, 'a'), name(new, 'b'));
    let [old, new] = [old, new].map(|side| side.unwrap_or_default().1);
    let [old_lines, new_lines] =
        [old, new].map(|text| memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).count());
    if new_lines > old_lines + MAX_ADDED_LINES {
        return format!("{header}(Over {MAX_ADDED_LINES} lines are added, which is too many to show.)\n");
    }
    format!("{header}{}", by_line(old, new).unified_diff())
}

/// The byte ranges of the lines that differ, in `old` and in `new`.
pub fn changed_spans(old: &str, new: &str) -> Vec<(Range<usize>, Range<usize>)> {
    let starts = |text: &str| {
        let after_breaks = text.match_indices('\n').map(|(at, _)| at + 1);
        [0].into_iter().chain(after_breaks).chain([text.len()]).collect::<Vec<_>>()
    };
    let (old_starts, new_starts) = (starts(old), starts(new));
    let bytes = |starts: &[usize], lines: Range<usize>| starts[lines.start]..starts[lines.end];
    let diff = by_line(old, new);
    let changes = diff.ops().iter().filter(|change| change.tag() != DiffTag::Equal);
    changes
        .map(|change| (bytes(&old_starts, change.old_range()), bytes(&new_starts, change.new_range())))
        .collect()
}
