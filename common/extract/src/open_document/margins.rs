//! The headers and footers of the page styles that a document uses.

use std::collections::HashSet;

use common::text::one_line;
use roxmltree::Node;

use super::{Kind, Reader};
use crate::Outcome;
use crate::model::{Block, Inline, flatten, words};
use crate::xml::{attribute, descendants, find, flag, name};

/// The words around a page's number, which say nothing without it.
const PAGE_WORDS: [&str; 17] = [
    "page",
    "of",
    "sur",
    "seite",
    "von",
    "página",
    "pagina",
    "de",
    "di",
    "van",
    "strona",
    "sida",
    "side",
    "страница",
    "из",
    "ページ",
    "页",
];

impl<'a> Reader<'a, '_> {
    /// Notes the page style that a paragraph, a table or a sheet starts.
    pub(super) fn note_master_page(&mut self, user: Node<'a, 'a>, family: &'a str) {
        if self.is_in_margin || self.kind == Kind::Slides {
            return;
        }
        let named = self.styles.setting(user, family, "master-page-name").filter(|name| !name.is_empty());
        if named.is_some() || self.master_pages.is_empty() {
            let first = || attribute(find(self.styles.shared, &["master-styles", "master-page"])?, "name");
            let default =
                ["Standard", "Default"].into_iter().find(|name| self.styles.master_page(name).is_some());
            self.master_pages.insert(named.or(default).or_else(first).unwrap_or_default());
        }
    }

    /// A paragraph for each different header or footer. `tag` says which of the two.
    pub(super) fn margins(&mut self, tag: &str, label: &str) -> Outcome<Vec<Block>> {
        self.is_in_margin = true;
        let mut said = HashSet::new();
        let mut blocks = Vec::new();
        let mut at = 0;
        while let Some(used) = self.master_pages.get_index(at) {
            at += 1;
            let Some(page) = self.styles.master_page(used) else { continue };
            self.master_pages.extend(attribute(page, "next-style-name"));
            let is_shown = |margin: &Node<'_, '_>| {
                name(*margin).starts_with(tag) && flag(*margin, "display") != Some(false)
            };
            // The margins of left and first pages are switched off with the main one.
            if !page.children().filter(is_shown).any(|margin| name(margin) == tag) {
                continue;
            }
            for margin in page.children().filter(is_shown) {
                let mut text = flatten(self.blocks(margin)?);
                text.retain(
                    |inline| !matches!(inline, Inline::Picture { description, .. } if description.is_empty()),
                );
                let shown = one_line(&words(&text));
                let is_numbered = descendants(margin, "page-number").next().is_some();
                let says_something =
                    |word: &str| !(word.is_empty() || (is_numbered && PAGE_WORDS.contains(&word)));
                let has_words =
                    shown.to_lowercase().split(|c: char| !c.is_alphanumeric()).any(says_something);
                let has_more = text.iter().any(|inline| !matches!(inline, Inline::Text { .. }));
                if (has_words || has_more) && said.insert(shown) {
                    text.insert(0, Inline::plain(label));
                    blocks.push(Block::Paragraph(text));
                }
            }
        }
        Ok(blocks)
    }
}
