//! Sections, and the headers and footers of their pages.

use std::collections::{HashMap, HashSet};

use common::text::one_line;
use roxmltree::Node;

use super::{Reader, switch};
use crate::Outcome;
use crate::model::{Block, Inline, flatten, words};
use crate::xml::{attribute, children, descendants, name};

#[derive(Clone, Copy)]
pub enum Margin {
    Header,
    Footer,
}

/// The properties of each section, without the earlier ones that a tracked change keeps.
pub fn of<'a, 'x>(root: Node<'a, 'x>) -> Vec<Node<'a, 'x>> {
    let is_current =
        |section: &Node<'_, '_>| section.parent().is_some_and(|parent| name(parent) != "sectPrChange");
    descendants(root, "sectPr").filter(is_current).collect()
}

impl Reader<'_, '_> {
    /// A paragraph for each different header or footer that some page shows.
    pub(super) fn margins(
        &mut self,
        sections: &[Node<'_, '_>],
        settings: Node<'_, '_>,
        margin: Margin,
    ) -> Outcome<Vec<Block>> {
        let (tag, label) = match margin {
            Margin::Header => ("headerReference", "Header: "),
            Margin::Footer => ("footerReference", "Footer: "),
        };
        let has_even = switch(settings, "evenAndOddHeaders") == Some(true);
        // A section that names no part of a kind has that of the section before it.
        let mut parts = HashMap::new();
        let (mut read_parts, mut said) = (HashSet::new(), HashSet::new());
        let mut blocks = Vec::new();
        for section in sections {
            for reference in children(*section, tag) {
                let part = self.relations.target(reference).filter(|part| self.package.has(part));
                parts.insert(attribute(reference, "type").unwrap_or("default"), part.map(str::to_owned));
            }
            let has_first = switch(*section, "titlePg") == Some(true);
            for (kind, is_shown) in [("first", has_first), ("default", true), ("even", has_even)] {
                let Some(Some(part)) = parts.get(kind).filter(|_| is_shown) else { continue };
                if !read_parts.insert(part.clone()) {
                    continue;
                }
                let mut text = flatten(self.in_part(part, |reader, root| reader.story(root))?);
                // A logo without a description says nothing, and neither does a lone page number.
                text.retain(
                    |inline| !matches!(inline, Inline::Picture { description, .. } if description.is_empty()),
                );
                let shown = one_line(&words(&text));
                let has_more = text.iter().any(|inline| !matches!(inline, Inline::Text { .. }));
                if (has_more || shown.contains(char::is_alphanumeric)) && said.insert(shown) {
                    text.insert(0, Inline::plain(label));
                    blocks.push(Block::Paragraph(text));
                }
            }
        }
        Ok(blocks)
    }
}
