//! `wikisourceurl`: the public address of a page.

use std::collections::BTreeMap;

use common::text::quoted;
use common::{Error, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::path;

/// A page's name stays a name wherever in the URL it goes.
pub const ESCAPED_IN_URL: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The URL of a result under the key that the operator chose, or nothing.
pub type Citation = BTreeMap<String, String>;

#[derive(Clone)]
pub struct Template(Vec<Piece>);

#[derive(Clone, PartialEq)]
enum Piece {
    Text(String),
    Path,
    PathWithoutExtension,
    Route,
    Title,
    Mount,
}

const VARIABLES: [(&str, Piece); 6] = [
    ("path", Piece::Path),
    ("encodedPath", Piece::Path),
    ("pathNoExt", Piece::PathWithoutExtension),
    ("route", Piece::Route),
    ("title", Piece::Title),
    ("mount", Piece::Mount),
];

impl Template {
    /// Reads `{{name}}` and `{{{name}}}`. `option` names the template in messages.
    pub fn parse(template: &str, option: &str) -> Result<Template> {
        let mut pieces = Vec::new();
        let mut rest = template;
        while let Some((text, after)) = rest.split_once("{{") {
            let (inner, after) =
                after.split_once("}}").ok_or_else(|| Error::option(format!("`{option}` lacks a `}}}}`.")))?;
            rest = if inner.starts_with('{') { after.strip_prefix('}').unwrap_or(after) } else { after };
            let name = inner.trim_start_matches('{').trim();
            let Some((_, variable)) = VARIABLES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))
            else {
                let known = VARIABLES.map(|(known, _)| known).join(", ");
                return Err(Error::option(format!(
                    "`{option}` has no variable {}. It knows {known}.",
                    quoted(name)
                )));
            };
            pieces.extend([Piece::Text(text.to_owned()), variable.clone()]);
        }
        if pieces.is_empty() {
            return Err(Error::option(format!("`{option}` needs a variable, such as {{{{path}}}}.")));
        }
        pieces.push(Piece::Text(rest.to_owned()));
        Ok(Template(pieces))
    }

    pub fn names_the_mount(&self) -> bool {
        self.0.contains(&Piece::Mount)
    }

    pub fn render(&self, mount: &str, page: &str, title: &str) -> String {
        let mut url = String::new();
        for piece in &self.0 {
            let value = match piece {
                Piece::Text(text) => {
                    url += text;
                    continue;
                }
                Piece::Path => page,
                Piece::PathWithoutExtension => path::without_extension(page),
                Piece::Route if path::index_rank(page).is_some() => path::parent(page),
                Piece::Route => path::without_extension(page),
                Piece::Title => title,
                Piece::Mount => mount,
            };
            url.extend(utf8_percent_encode(value, ESCAPED_IN_URL));
        }
        url
    }
}
