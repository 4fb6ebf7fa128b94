//! Paragraphs, headings, lists and sections.

use roxmltree::Node;

use super::numbering::{Count, OUTLINE, level_style};
use super::styles::Format;
use super::{HIDDEN, Kind, Reader, drawings, has_content};
use crate::Outcome;
use crate::model::paragraphs::{self, Role};
use crate::model::{Block, Inline, is_blank};
use crate::xml::{attribute, descendants, find, flag, name, number};

/// A paragraph's place in a list.
#[derive(Clone, Copy)]
struct Listed<'a> {
    count: Count,
    style: Option<Node<'a, 'a>>,
    level: usize,
    start: Option<u32>,
}

impl<'a> Reader<'a, '_> {
    /// What `parent` holds: the body, a cell, a note or a text box.
    pub(super) fn blocks(&mut self, parent: Node<'a, 'a>) -> Outcome<Vec<Block>> {
        let outer = std::mem::take(&mut self.floating);
        let mut blocks = Vec::new();
        self.add_blocks(parent, &mut blocks)?;
        self.floating = outer;
        Ok(blocks)
    }

    fn add_blocks(&mut self, parent: Node<'a, 'a>, blocks: &mut Vec<Block>) -> Outcome<()> {
        let mut last_list = None;
        for node in parent.children().filter(Node::is_element) {
            if name(node) == "list" {
                let list = self.outer_list(node, last_list);
                self.list(node, list, blocks)?;
                last_list = Some(list);
            } else {
                self.add_block(node, blocks)?;
                last_list = last_list.filter(|_| !has_content(node));
            }
        }
        Ok(())
    }

    pub(super) fn add_block(&mut self, node: Node<'a, 'a>, blocks: &mut Vec<Block>) -> Outcome<()> {
        match name(node) {
            "p" | "h" => self.paragraph(node, None, blocks)?,
            "numbered-paragraph" => {
                let level = number(node, "level").unwrap_or(1_usize).saturating_sub(1);
                let list = self.outer_list(node, None);
                self.item(node, Listed { level, ..list }, blocks)?;
            }
            "table" => blocks.extend(self.text_table(node)?),
            "section" if self.is_hidden_section(node) => {
                // Writer counts the hidden clauses too, so the next one that shows keeps its number.
                let warnings = std::mem::take(self.warnings);
                self.blocks(node)?;
                *self.warnings = warnings;
                if has_content(node) {
                    self.warnings
                        .name("Hidden sections are left out", attribute(node, "name").unwrap_or_default());
                }
            }
            "section" if !has_content(node) && find(node, &["section-source"]).is_some() => {
                blocks.push(Block::unread("section that is linked to another file"));
            }
            "tracked-changes" => self.accept_changes(node),
            "forms" => self.register_controls(node),
            "user-field-decls" => {
                for field in node.children() {
                    self.set_variable(field);
                }
            }
            // Declarations, the templates of indexes, and what describes the element around them.
            tag if tag.ends_with("-decls") || tag.ends_with("-source") => {}
            "title"
            | "desc"
            | "number"
            | "creator"
            | "date"
            | "date-string"
            | "creator-initials"
            | "sender-initials"
            | "binary-data"
            | "event-listeners"
            | "enhanced-geometry"
            | "content-validations"
            | "script" => {}
            tag if drawings::is_shape(node) || tag.starts_with("change") || tag == "annotation" => {
                let mut line = Vec::new();
                self.add_inline(node, Format::default(), &mut line)?;
                paragraphs::add(blocks, None, None, line);
                blocks.append(&mut self.floating);
            }
            _ => {
                let loose: String =
                    node.children().filter(Node::is_text).filter_map(|text| text.text()).collect();
                paragraphs::add(blocks, None, None, vec![Inline::plain(loose)]);
                self.add_blocks(node, blocks)?;
            }
        }
        Ok(())
    }

    /// `previous` is the list right before this one.
    fn outer_list(&mut self, list: Node<'a, 'a>, previous: Option<Listed<'a>>) -> Listed<'a> {
        let outline = find(self.styles.shared, &["styles", "outline-style"]);
        let first_paragraph = || list.descendants().find(|node| matches!(name(*node), "p" | "h"));
        let style_name = attribute(list, "style-name")
            .or_else(|| self.styles.setting(first_paragraph()?, "paragraph", "list-style-name"));
        let style = style_name.and_then(|name| self.styles.get(list, "list", name));
        if style.is_none()
            && style_name.is_some()
            && style_name == outline.and_then(|outline| attribute(outline, "name"))
        {
            return Listed { count: OUTLINE, style: outline, level: 0, start: None };
        }
        // A slide numbers paragraphs that follow each other, however the file groups them into lists.
        let previous = previous.filter(|_| self.kind != Kind::Text);
        let count = self.numbering.count_of(list, previous.map(|previous| previous.count));
        if let Some((previous, first)) = previous.zip(first_paragraph()) {
            let level = first
                .ancestors()
                .take_while(|node| *node != list)
                .filter(|node| name(*node) == "list")
                .count();
            let form = |style| {
                level_style(style, level)
                    .map(|part| ["num-format", "start-value"].map(|name| attribute(part, name)))
            };
            if form(style) != form(previous.style) {
                self.numbering.restart(count, level);
            }
        }
        Listed { count, style, level: 0, start: None }
    }

    fn list(&mut self, list: Node<'a, 'a>, place: Listed<'a>, blocks: &mut Vec<Block>) -> Outcome<()> {
        for item in list.children().filter(Node::is_element) {
            let style =
                attribute(item, "style-override").and_then(|name| self.styles.get(item, "list", name));
            self.item(item, Listed { style: style.or(place.style), ..place }, blocks)?;
        }
        Ok(())
    }

    fn item(&mut self, item: Node<'a, 'a>, place: Listed<'a>, blocks: &mut Vec<Block>) -> Outcome<()> {
        // Only an item's first paragraph has a label, and a list's header has none.
        let mut unlabelled = Some(Listed { start: number(item, "start-value"), ..place })
            .filter(|_| name(item) != "list-header");
        let first = blocks.len();
        let mut has_sublist = false;
        for node in item.children().filter(Node::is_element) {
            match name(node) {
                "list" => {
                    if has_sublist && flag(node, "continue-numbering") != Some(true) {
                        self.numbering.restart(place.count, place.level + 1);
                    }
                    let style =
                        attribute(node, "style-name").and_then(|name| self.styles.get(node, "list", name));
                    self.list(
                        node,
                        Listed { style: style.or(place.style), level: place.level + 1, ..place },
                        blocks,
                    )?;
                    has_sublist = true;
                    unlabelled = None;
                }
                "p" | "h" if unlabelled.is_some() => self.paragraph(node, unlabelled.take(), blocks)?,
                "p" if blocks.len() == first + 1
                    && let Some(Block::Item { blocks: inner, .. }) = blocks.last_mut() =>
                {
                    self.paragraph(node, None, inner)?;
                }
                _ => self.add_block(node, blocks)?,
            }
        }
        Ok(())
    }

    fn paragraph(
        &mut self,
        node: Node<'a, 'a>,
        place: Option<Listed<'a>>,
        blocks: &mut Vec<Block>,
    ) -> Outcome<()> {
        self.note_master_page(node, "paragraph");
        let format = self.styles.format(node, "paragraph", Format::default());
        let is_hidden = descendants(node, "hidden-paragraph")
            .any(|field| is_directly_in(field, node) && self.condition_hides(field));
        let mut text = Vec::new();
        if !is_hidden {
            self.add_inlines(node, format, &mut text)?;
        } else if has_content(node) {
            self.warnings.add(HIDDEN);
        }
        let is_empty = is_blank(&text) && self.floating.is_empty();
        // Only a text document counts a paragraph that is empty or hidden.
        let place = place.or_else(|| self.chapter(node)).filter(|_| !is_empty || self.kind == Kind::Text);
        let label = place.and_then(|place| {
            Some((place.level, self.label(place.count, place.style, place.level, place.start)?))
        });
        if is_empty && (is_hidden || format.is_hidden || has_content(node)) {
            return Ok(());
        }
        let role = match name(node) {
            "h" if self.kind == Kind::Text => Some(Role::Heading(number(node, "outline-level").unwrap_or(1))),
            _ => self.styles.role(node),
        };
        paragraphs::add(blocks, role, label, text);
        blocks.append(&mut self.floating);
        Ok(())
    }

    /// A heading outside any list is numbered as a chapter, unless it or its style says otherwise.
    fn chapter(&self, heading: Node<'a, 'a>) -> Option<Listed<'a>> {
        let is_in_list = heading.parent().is_some_and(|parent| name(parent).starts_with("list-"));
        if name(heading) != "h" || is_in_list || flag(heading, "is-list-header") == Some(true) {
            return None;
        }
        let outline = find(self.styles.shared, &["styles", "outline-style"])?;
        let list = self.styles.setting(heading, "paragraph", "list-style-name");
        let level = number(heading, "outline-level").unwrap_or(1_usize).saturating_sub(1);
        let first =
            || level_style(Some(outline), level).and_then(|part| number(part, "start-value")).unwrap_or(1);
        let restarts = flag(heading, "restart-numbering") == Some(true);
        let start = restarts.then(|| number(heading, "start-value").unwrap_or_else(first));
        let is_numbered = level_style(Some(outline), level).is_some()
            && list.is_none_or(|list| Some(list) == attribute(outline, "name"));
        is_numbered.then_some(Listed { count: OUTLINE, style: Some(outline), level, start })
    }

    fn is_hidden_section(&self, section: Node<'a, 'a>) -> bool {
        match attribute(section, "display") {
            Some("none") => true,
            Some("condition") => self.condition_hides(section),
            _ => false,
        }
    }
}

/// Whether `field` stands in `paragraph` itself, and not in a note or a frame of it.
fn is_directly_in(field: Node<'_, '_>, paragraph: Node<'_, '_>) -> bool {
    field.ancestors().find(|node| matches!(name(*node), "p" | "h")) == Some(paragraph)
}
