//! Obsidian's bases, in a `.base` file or a `base` code block: YAML whose filters and formulas are expressions.

use super::excerpt::{Excerpt, Quoting};
use super::{Kind, Pointer, expression, pages, scalars};

pub(super) fn read(source: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    let is_yaml = scalars::yaml(source, &mut |keys, scalar| {
        let is_expression =
            keys.iter().take(2).any(|key| matches!(&**key, "filters" | "formulas" | "summaries"));
        match keys.last().map_or("", String::as_str) {
            _ if is_expression => expression::read(scalar, &[], found),
            "newItemFolder" => found.push(scalar.as_pointer(Kind::Location { must_exist: false })),
            "newItemTemplate" => found.push(scalar.as_pointer(Kind::Note)),
            "name" | "displayName" => {}
            // A view keeps the values of properties, such as the columns of a board.
            _ => pages::wikilinks(scalar, found),
        }
    });
    if !is_yaml {
        expression::read(&source.part(0..source.text.len(), Quoting::Unknown), &[], found);
    }
}
