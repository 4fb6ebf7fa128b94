//! XML as a stream of tags, for the parts that are too large for a tree.

use std::borrow::Cow;
use std::io::{BufReader, Read};
use std::rc::Rc;
use std::str::FromStr;

use quick_xml::encoding::DecodingReader;
use quick_xml::escape::{resolve_xml_entity, unescape};
use quick_xml::events::{BytesStart, Event};

use super::colours::Colour;
use super::styles::{Font, RichText};
use crate::model::Position;
use crate::package::broken_part;
use crate::xml::{broken_xml, is_true};
use crate::{Outcome, damaged};

const BUFFER_BYTES: usize = 64 << 10;

/// Names are without their prefixes. An empty element gives both kinds.
pub enum Item<'i> {
    Open(&'i str, Tag<'i>),
    /// With the text since the last tag.
    Close(&'i str, &'i str),
}

pub struct Tag<'t> {
    start: &'t BytesStart<'t>,
    /// The text since the last tag.
    pub text_before: &'t str,
}

impl Tag<'_> {
    /// Their values are still escaped.
    pub fn attributes(&self) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
        let mut attributes = self.start.attributes();
        attributes.with_checks(false);
        attributes
            .map_while(Result::ok)
            .map(|attribute| (attribute.key.local_name().into_inner(), attribute.value))
    }

    pub fn text(&self, wanted: &str) -> Option<String> {
        let (_, value) = self.attributes().find(|(name, _)| *name == wanted)?;
        Some(unescape(&value).unwrap_or(Cow::Borrowed(&value)).into_owned())
    }

    pub fn number<T: FromStr>(&self, wanted: &str) -> Option<T> {
        self.attributes().find(|(name, _)| *name == wanted)?.1.trim().parse().ok()
    }

    pub fn flag(&self, wanted: &str) -> Option<bool> {
        self.attributes().find(|(name, _)| *name == wanted).map(|(_, value)| is_true(&value))
    }
}

pub fn read(source: impl Read, on_item: impl FnMut(Item) -> Outcome<()>) -> Outcome<()> {
    if walk(source, true, on_item)? { Ok(()) } else { Err(damaged("a part of it ends too soon")) }
}

/// For VML, in which Excel leaves tags such as `<br>` open.
pub fn read_loosely(source: impl Read, on_item: impl FnMut(Item) -> Outcome<()>) -> Outcome<()> {
    walk(source, false, on_item).map(drop)
}

/// Gives whether every element was closed.
fn walk(source: impl Read, is_strict: bool, mut on_item: impl FnMut(Item) -> Outcome<()>) -> Outcome<bool> {
    let source = DecodingReader::new(BufReader::with_capacity(BUFFER_BYTES, source));
    let mut reader = quick_xml::Reader::from_reader(source);
    let config = reader.config_mut();
    config.check_end_names = is_strict;
    config.allow_unmatched_ends = !is_strict;
    config.allow_dangling_amp = true;
    let mut buffer = Vec::new();
    let mut text = String::new();
    let mut depth = 0i64;
    loop {
        buffer.clear();
        let event = reader.read_event_into(&mut buffer).map_err(|error| match error {
            quick_xml::Error::Io(_) => broken_part(),
            _ => broken_xml(),
        })?;
        match &event {
            Event::Start(start) | Event::Empty(start) => {
                let name = start.local_name().into_inner();
                on_item(Item::Open(name, Tag { start, text_before: &text }))?;
                text.clear();
                match event {
                    Event::Empty(_) => on_item(Item::Close(name, ""))?,
                    _ => depth += 1,
                }
            }
            Event::End(end) => {
                on_item(Item::Close(end.local_name().into_inner(), &text))?;
                text.clear();
                depth -= 1;
            }
            Event::Text(content) => text.push_str(content),
            Event::CData(content) => text.push_str(content),
            Event::GeneralRef(entity) => match entity.resolve_char_ref() {
                Ok(Some(character)) => text.push(character),
                _ => text += resolve_xml_entity(entity).unwrap_or(" "),
            },
            Event::Eof => return Ok(depth == 0),
            _ => {}
        }
    }
}

/// Turns escapes such as `_x000D_`, which stand for what XML cannot hold, into their characters.
pub fn unescaped(text: &str) -> Cow<'_, str> {
    const ESCAPE_BYTES: usize = "_x000D_".len();
    if !text.contains("_x") {
        return Cow::Borrowed(text);
    }
    let mut units = Vec::with_capacity(text.len());
    let mut rest = text;
    while let Some(next) = rest.chars().next() {
        let digits = rest.get(..ESCAPE_BYTES).and_then(|escape| escape.strip_prefix("_x")?.strip_suffix('_'));
        let unit = digits.and_then(|digits| u16::from_str_radix(digits, 16).ok());
        match unit {
            Some(unit) => units.push(unit),
            None => units.extend_from_slice(next.encode_utf16(&mut [0; 2])),
        }
        rest = &rest[if unit.is_some() { ESCAPE_BYTES } else { next.len_utf8() }..];
    }
    Cow::Owned(String::from_utf16_lossy(&units))
}

pub fn colour(tag: &Tag) -> Colour {
    let colour = match (tag.number("theme"), tag.text("rgb"), tag.number("indexed")) {
        (Some(index), ..) => Colour::of_theme(index),
        (_, Some(rgb), _) if rgb.to_ascii_uppercase().ends_with("FFFFFF") => Colour::White,
        (_, None, Some(index)) => Colour::Indexed(index),
        _ => Colour::Other,
    };
    colour.tinted(tag.number("tint").unwrap_or(0.0))
}

/// Applies a child of `font` or `rPr`.
pub fn set_font_property(font: &mut Font, name: &str, tag: &Tag) {
    let is_on = || tag.flag("val").unwrap_or(true);
    match name {
        "name" | "rFont" => font.name = tag.text("val").unwrap_or_default(),
        "b" => font.style.bold = is_on(),
        "i" => font.style.italic = is_on(),
        "strike" => font.style.struck = is_on(),
        "u" => font.style.underlined = tag.text("val").as_deref() != Some("none"),
        "color" => font.colour = colour(tag),
        "vertAlign" => {
            font.style.position = match tag.text("val").as_deref() {
                Some("superscript") => Position::Superscript,
                Some("subscript") => Position::Subscript,
                _ => Position::Baseline,
            }
        }
        _ => {}
    }
}

/// Gathers the runs of a shared string, a cell's own string or a note.
#[derive(Default)]
pub struct RichTextReader {
    text: RichText,
    font: Option<Font>,
    /// Phonetic runs are reading aids for Japanese, and would repeat the text.
    is_phonetic: bool,
}

impl RichTextReader {
    pub fn read(&mut self, item: &Item) {
        match item {
            Item::Open("rPh", _) => self.is_phonetic = true,
            Item::Close("rPh", _) => self.is_phonetic = false,
            Item::Open("rPr", _) => self.font = Some(Font::default()),
            Item::Close("r", _) => self.font = None,
            Item::Close("t", text) if !self.is_phonetic => {
                self.text.push(&unescaped(text), self.font.take().map(Rc::new));
            }
            Item::Open(name, tag) => {
                if let Some(font) = &mut self.font {
                    set_font_property(font, name, tag);
                }
            }
            Item::Close(..) => {}
        }
    }

    pub fn take(&mut self) -> RichText {
        std::mem::take(self).text
    }
}
