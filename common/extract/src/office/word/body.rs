//! Paragraphs and what stands between them.

use roxmltree::Node;

use super::{Reader, TRACKED};
use crate::model::{Block, Inline, is_blank, paragraphs};
use crate::xml::{self, attribute, find, name};
use crate::{Failure, Outcome};

/// The blocks of a story or a cell so far.
#[derive(Default)]
struct Flow {
    blocks: Vec<Block>,
    /// The text of a paragraph whose mark is deleted, or of a drop capital, which the next paragraph continues.
    carried: Vec<Inline>,
}

impl Reader<'_, '_> {
    pub(super) fn blocks(&mut self, parent: Node<'_, '_>) -> Outcome<Vec<Block>> {
        let mut flow = Flow::default();
        self.add_blocks(parent, &mut flow)?;
        flow.end_line();
        flow.blocks.append(&mut self.floating);
        Ok(flow.blocks)
    }

    fn add_blocks(&mut self, parent: Node<'_, '_>, flow: &mut Flow) -> Outcome<()> {
        for node in xml::elements(parent) {
            match name(node) {
                "p" => self.paragraph(node, flow)?,
                "tbl" => {
                    flow.end_line();
                    flow.blocks.extend(self.table(node)?);
                }
                "del" | "moveFrom" => self.warnings.add(TRACKED),
                "sdt" if let Some(text) = self.bound.text_of(node) => {
                    flow.blocks.push(Block::paragraph(text))
                }
                "altChunk" => flow.blocks.extend(self.imported(node)?),
                // Runs and equations belong in a paragraph, but Word also shows them outside one.
                "r" | "oMath" | "oMathPara" => {
                    self.add_inline(node, &Default::default(), &mut flow.carried)?
                }
                tag if tag.ends_with("Pr") => {}
                _ => self.add_blocks(node, flow)?,
            }
        }
        Ok(())
    }

    fn paragraph(&mut self, node: Node<'_, '_>, flow: &mut Flow) -> Outcome<()> {
        let format = self.styles.of_paragraph(node);
        let mut text = std::mem::take(&mut flow.carried);
        self.fields.start_line(text.len());
        self.add_inlines(node, &format.run, &mut text)?;
        let has = |path: &[&str]| find(node, path).is_some();
        let is_deleted = has(&["pPr", "rPr", "del"]) || has(&["pPr", "rPr", "moveFrom"]);
        let drop_capital = find(node, &["pPr", "framePr"]).and_then(|frame| attribute(frame, "dropCap"));
        let ends_section = has(&["pPr", "sectPr"]);
        let is_hidden = self.styles.of_run(find(node, &["pPr"]).unwrap_or(node), &format.run).is_hidden();
        if is_deleted || drop_capital.is_some_and(|kind| kind != "none") {
            flow.carried = text;
        } else if !(is_blank(&text) && (is_hidden || ends_section || self.fields.is_in_code())) {
            let label = self.numbering.next(&format, &mut self.warnings);
            paragraphs::add(&mut flow.blocks, format.role, label, text);
        }
        flow.blocks.append(&mut self.floating);
        if ends_section {
            self.notes.end_section();
        }
        Ok(())
    }

    /// An `altChunk`: a file in another format, which Word merges in when it opens the document.
    fn imported(&mut self, node: Node<'_, '_>) -> Outcome<Vec<Block>> {
        let part = self.relations.target(node).unwrap_or_default().to_owned();
        let extension = part.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
        Ok(match &*extension {
            "txt" if self.package.has(&part) => {
                self.package.text(&part)?.lines().map(Block::paragraph).collect()
            }
            "htm" | "html" | "xhtml" if self.package.has(&part) => {
                crate::html::whole(&self.package.text(&part)?, &mut self.warnings)
            }
            "docx" | "docm" | "dotx" | "dat" if self.package.has(&part) => {
                let inner = self.package.within(&part, |inner| {
                    let main = inner.main_part()?;
                    super::read(inner, &main)
                });
                match inner {
                    Ok(document) => {
                        self.warnings.extend(document.warnings);
                        document.blocks
                    }
                    Err(Failure::Damaged(_)) => vec![Block::unread("imported file")],
                    Err(failure) => return Err(failure),
                }
            }
            _ => vec![Block::unread(format!("imported .{extension} file; save the document again in Word"))],
        })
    }
}

impl Flow {
    fn end_line(&mut self) {
        let text = std::mem::take(&mut self.carried);
        if !is_blank(&text) {
            self.blocks.push(Block::Paragraph(text));
        }
    }
}
