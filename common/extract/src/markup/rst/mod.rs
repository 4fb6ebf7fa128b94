//! reStructuredText with Sphinx's additions. It is read here because `rst_parser`, the one crate for it, knows no
//! tables and few directives.

mod blocks;
mod directives;
mod explicit;
mod inline;
mod lines;
mod objects;
mod roles;
mod tables;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use explicit::Definitions;

use super::{item, labelled};
use crate::model::{Block, Document, Inline, Label, Warnings};
use crate::{Failure, Outcome};

/// The state of one pass over a file.
#[derive(Default)]
struct Reader {
    /// What the pass before found, since a name may be used above its definition.
    known: Definitions,
    found: Definitions,
    title: Option<String>,
    warnings: Warnings,
    failure: Option<Failure>,
    nesting: usize,
    /// The mark of each level of titles, and whether it also stands above them.
    title_styles: Vec<(char, bool)>,
    /// The levels above the first style, which a PEP's own title takes.
    title_offset: usize,
    section_numbers: Vec<u32>,
    /// Targets that wait for the title or the address that follows them.
    pending_labels: Vec<String>,
    /// How many anonymous links, `[#]_` and `[*]_` have been passed.
    anonymous_links: usize,
    unnamed_notes: usize,
    symbol_notes: usize,
    substituted_bytes: usize,
    /// What the directives `highlight`, `default-role`, `role` and `module` have set.
    language: String,
    default_role: String,
    derived_roles: HashMap<String, String>,
    module: String,
}

pub fn read(text: &str) -> Outcome<Document> {
    let lines: Vec<_> = text.lines().map(lines::normalised).collect();
    let lines: Vec<_> = lines.iter().map(String::as_str).collect();
    let mut survey = Reader::default();
    survey.document(&lines)?;
    let mut reader = Reader { known: survey.found.with_note_numbers(), ..Reader::default() };
    let blocks = reader.document(&lines)?;
    Ok(Document { title: reader.title, blocks, warnings: reader.warnings })
}

impl Reader {
    fn document(&mut self, lines: &[&str]) -> Outcome<Vec<Block>> {
        let is_pep = lines.first().is_some_and(|line| line.starts_with("PEP:"));
        let (header, body) = lines.split_at(if is_pep { lines::unbroken(lines) } else { 0 });
        let mut blocks = self.pep_header(header);
        blocks.extend(self.blocks(body));
        self.failure.take().map_or(Ok(blocks), Err)
    }

    /// A PEP starts with fields in the form of a mail's.
    fn pep_header(&mut self, mut lines: &[&str]) -> Vec<Block> {
        let mut blocks = Vec::new();
        let mut number = String::new();
        while let Some(line) = lines.first() {
            let (name, first) = line.split_once(':').unwrap_or((line, ""));
            let value = lines::hanging(first, lines, usize::MAX);
            lines = &lines[value.len()..];
            let value = common::text::one_line(&value.join(" "));
            match name {
                "PEP" => number = value,
                "Title" => {
                    let text = self.inline(&format!("PEP {number} – {value}"));
                    self.title = Some(crate::model::words(&text));
                    self.title_offset = 1;
                    blocks.insert(0, Block::Heading { level: 1, text });
                }
                _ if value.is_empty() => {}
                _ => {
                    let value = vec![Block::Paragraph(self.inline(&value))];
                    blocks.push(item(Label::Bullet, labelled(vec![Inline::plain(name)], value)));
                }
            }
        }
        blocks
    }
}
