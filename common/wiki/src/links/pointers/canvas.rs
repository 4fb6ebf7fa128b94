//! JSON Canvas (<https://jsoncanvas.org/spec/1.0/>). A node's `subpath` is an anchor, and so outlasts a move.

use super::excerpt::{Excerpt, Quoting};
use super::{Kind, Origin, Pointer, pages, scalars};

pub(super) fn read(source: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    let is_json = scalars::json(source, false, &mut |keys, string| match keys {
        [list, key] if list == "nodes" && (key == "file" || key == "background") => {
            found.push(string.as_pointer(Kind::Path));
        }
        [list, key] if list == "nodes" && (key == "text" || key == "url") => {
            pages::read_markdown(string, found)
        }
        _ => {}
    });
    if !is_json {
        pages::wikilinks(&source.part(0..source.text.len(), Quoting::Unknown), found);
        scalars::mentions(source, Origin::Vault, found);
    }
}
