//! The key `seal`: the hash of a page as a program wrote it. While it fits, no person has edited the page.
//!
//! Line ends and dates do not count, since git and `wiki-ops` change them by themselves.

use common::decode;
use common::editable::{Editable, Splice};
use xxhash_rust::xxh3::Xxh3Default;

use crate::page::Fenced;
use crate::write::{Change, ChangeKind};

pub const KEY: &str = "seal";
/// The value to set before [`sealed`] fills it in. YAML would read a hash of digits alone as a number.
pub const BLANK: &str = "x0000000000000000";
const UNCOUNTED: [&str; 6] = [KEY, "created", "updated", "timestamp", "ingested", "source_ref"];

/// The lines of the front matter, each with its start and its key.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str, &str)> {
    let source = Fenced::of(text).map_or(0..0, |block| block.source);
    text[source.clone()].split_inclusive('\n').scan(source.start, |end, line| {
        *end += line.len();
        Some((*end - line.len(), line, line.split([':', ' ', '=']).next().unwrap_or_default()))
    })
}

/// The seal that `text` should have.
pub fn of(text: &str) -> String {
    let (mut hasher, mut done) = (Xxh3Default::new(), 0);
    for (start, line, _) in
        lines(text).filter(|(_, line, key)| UNCOUNTED.contains(key) && (*key == KEY || !line.contains(" #")))
    {
        hasher.update(&text.as_bytes()[done..start]);
        done = start + line.len();
    }
    hasher.update(text[done..].trim_end().as_bytes());
    format!("x{:016x}", hasher.digest())
}

fn place(text: &str) -> Option<std::ops::Range<usize>> {
    let (start, line, _) = lines(text).find(|(.., key)| *key == KEY)?;
    let start = start + line.find('x')?;
    text.get(start..start + BLANK.len()).map(|seal| start..start + seal.len())
}

pub fn is_intact(text: &str) -> bool {
    place(text).is_some_and(|place| text[place] == of(text))
}

pub fn sealed(mut text: String) -> String {
    if let Some(place) = place(&text) {
        text.replace_range(place, &of(&text));
    }
    text
}

/// Repairing links and tables is no person's edit, so a seal that held before holds after.
pub(crate) fn renew(change: &mut Change) {
    use ChangeKind::{Indexes, Move, Repair, Undo};
    let is_upkeep =
        matches!(change.kind, Move | Repair | Indexes) || (change.kind == Undo && !change.renames.is_empty());
    for write in change.writes.iter_mut().filter(|_| is_upkeep) {
        if write
            .original
            .as_ref()
            .is_some_and(|original| is_intact(&decode::normalized(&original.bytes).text))
        {
            let mut file = Editable::new(write.bytes.clone());
            let splices = place(file.text()).map(|place| Splice::new(place, of(file.text())));
            if file.splice(splices.into_iter().collect()).is_ok() {
                write.bytes = file.into_bytes();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_edit_but_a_date_breaks_the_seal() {
        for (fence, is) in [("---", ":"), ("+++", " =")] {
            let page = sealed(format!(
                "{fence}\ntitle{is} \"A\"\nupdated{is} \"1\"\nseal{is} \"{BLANK}\"\n{fence}\nText\n"
            ));
            assert!(is_intact(&page) && is_intact(&page.replace("\"1\"", "\"2\"")));
            for (old, new) in [
                ("Text", "Texts"),
                ("\"A\"", "\"B\""),
                ("Text", "updated: 3\nText"),
                ("seal", "was"),
                ("\"1\"", "\"1\" # checked"),
            ] {
                assert!(!is_intact(&page.replace(old, new)), "{new}");
            }
        }
    }
}
