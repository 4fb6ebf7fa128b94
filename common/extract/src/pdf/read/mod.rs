//! What a page draws: glyphs, rules and pictures with their places. hayro parses the file and its fonts.

pub mod annotations;
mod canvas;
mod content;
pub mod encryption;
mod fonts;
mod layers;
mod path;
pub mod shapes;
pub mod tags;

pub use canvas::{Drawing, Glyph, Ink, turned};
use common::decode;
pub use content::Interpreter;
pub use fonts::{Face, UNKNOWN};
use hayro::hayro_syntax::object::{Dict, Name, Object};
use hayro::hayro_syntax::xref::XRef;

/// PDFDocEncoding from 0x80 to 0xa0. The rest of it is Latin-1.
const DOC_ENCODING: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";

pub fn catalog(xref: &XRef) -> Dict<'_> {
    xref.get(xref.root_id()).unwrap_or_default()
}

/// A string that is meant for people, such as a title or a field's value.
pub fn text_string(bytes: &[u8]) -> String {
    if decode::mark(bytes).is_some() {
        return decode::lossy(bytes).text;
    }
    let decoded = |byte: &u8| {
        let special = byte.checked_sub(0x80).and_then(|at| DOC_ENCODING.chars().nth(at.into()));
        special.unwrap_or(char::from(*byte))
    };
    bytes.iter().map(decoded).collect()
}

fn text_of(object: &Object) -> Option<String> {
    match object {
        Object::String(text) => Some(text_string(text)),
        Object::Name(name) => Some(String::from_utf8_lossy(name).into_owned()),
        Object::Stream(stream) => stream.decoded_data().ok().map(|bytes| text_string(&bytes)),
        _ => None,
    }
}

fn text_at(dict: &Dict, key: &str) -> Option<String> {
    text_of(&dict.get::<Object>(key)?)
}

fn has_name(dict: &Dict, key: &str, name: &str) -> bool {
    dict.get::<Name>(key).is_some_and(|found| *found == *name.as_bytes())
}

/// For a key that holds one object or an array of them.
fn one_or_many<'a>(dict: &Dict<'a>, key: &str) -> Vec<Object<'a>> {
    match dict.get::<Object>(key) {
        Some(Object::Array(array)) => array.filter_iter::<Object>().collect(),
        other => Vec::from_iter(other),
    }
}
