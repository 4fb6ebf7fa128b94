//! Notes and threaded comments on cells.

use std::collections::{HashMap, HashSet};

use super::address::{Address, Area};
use super::sheet::Sheet;
use super::stream::{self, Item, RichTextReader, unescaped};
use super::styles::{Font, RichText};
use crate::model::{Block, Inline};
use crate::{Outcome, xml};

pub struct Note {
    pub address: Address,
    pub author: String,
    pub text: RichText,
}

impl Note {
    /// The message that a validation shows beside a selected cell. The binary formats store none as a null.
    pub fn prompt(address: Address, title: &str, message: &str) -> Note {
        let text = message.trim_matches('\0').to_owned().into();
        Note { address, author: title.trim_matches('\0').to_owned(), text }
    }

    pub fn add_to(self, sheet: &mut Sheet) {
        if self.text.text.trim().is_empty() {
            return;
        }
        let mut line = Vec::new();
        self.text.add_to(&mut line, &Font::default());
        // Excel starts a new note with its author's name.
        let signature = format!("{}:", self.author);
        if let Some(Inline::Text { text, .. }) = line.first_mut()
            && let Some(rest) = text.strip_prefix(&signature)
        {
            *text = rest.to_owned();
        }
        sheet.annotate(
            self.address,
            vec![Inline::Comment { author: self.author, blocks: vec![Block::Paragraph(line)] }],
        );
    }
}

pub fn notes(source: &str) -> Outcome<Vec<Note>> {
    let mut notes = Vec::new();
    let mut authors = Vec::new();
    let mut open = None;
    let mut text = RichTextReader::default();
    stream::read(source.as_bytes(), |item| {
        match item {
            Item::Close("author", name) => authors.push(unescaped(name).into_owned()),
            Item::Open("comment", tag) => {
                let area = tag.text("ref").as_deref().and_then(Area::parse);
                let author = tag.number::<usize>("authorId").and_then(|id| authors.get(id).cloned());
                open = Some((area.map(|area| area.first).unwrap_or_default(), author.unwrap_or_default()));
            }
            Item::Close("comment", _) => {
                notes.extend(open.take().map(|(address, author)| Note {
                    address,
                    author,
                    text: text.take(),
                }));
            }
            item => text.read(&item),
        }
        Ok(())
    })?;
    Ok(notes)
}

/// The names of those who wrote threaded comments, by id.
pub fn persons(source: &str) -> Outcome<HashMap<String, String>> {
    let person = |node| {
        Some((xml::attribute(node, "id")?.to_owned(), xml::attribute(node, "displayName")?.to_owned()))
    };
    Ok(xml::parse(source)?.descendants().filter_map(person).collect())
}

/// Adds the threads, and gives their cells. The note of such a cell is only a copy for older programs.
pub fn add_threads(
    source: &str,
    persons: &HashMap<String, String>,
    sheet: &mut Sheet,
) -> Outcome<HashSet<Address>> {
    let mut cells = HashSet::new();
    for comment in xml::descendants(xml::parse(source)?.root(), "threadedComment") {
        let Some(address) = xml::attribute(comment, "ref").and_then(Address::parse) else { continue };
        let author = xml::attribute(comment, "personId").and_then(|id| persons.get(id));
        let text = xml::find(comment, &["text"]).and_then(|text| text.text()).unwrap_or_default();
        let state = if xml::flag(comment, "done") == Some(true) { " (resolved)" } else { "" };
        let text = format!("{}{state}", unescaped(text)).into();
        Note { address, author: author.cloned().unwrap_or_default(), text }.add_to(sheet);
        cells.insert(address);
    }
    Ok(cells)
}
