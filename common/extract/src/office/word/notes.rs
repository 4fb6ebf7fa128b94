//! Footnotes, endnotes and comments.

use std::collections::{HashMap, HashSet};

use roxmltree::Node;

use super::numbering::Format;
use super::{Reader, count};
use crate::Outcome;
use crate::model::numerals::Numerals;
use crate::model::{Block, Inline, Warnings};
use crate::xml::{attribute, children, descendants, find, flag, parse, value};

#[derive(Clone, Copy)]
pub enum NoteKind {
    Footnote,
    Endnote,
}

/// Each note is taken out at its first reference, so that a file cannot repeat a long one without end.
pub struct Notes {
    footnotes: Series,
    endnotes: Series,
    comments: HashMap<String, Inline>,
    section: usize,
}

struct Series {
    texts: HashMap<String, Vec<Block>>,
    /// By section.
    rules: Vec<Rule>,
    counted: u32,
}

/// How a section numbers its notes.
struct Rule {
    format: Format,
    start: u32,
    restarts: bool,
}

impl Series {
    fn new(tag: &str, usual: Numerals, settings: Node<'_, '_>, sections: &[Node<'_, '_>]) -> Series {
        let rule = |section: Option<&Node<'_, '_>>| {
            let stated = section.and_then(|section| find(*section, &[tag])).or(find(settings, &[tag]));
            Rule {
                format: stated.and_then(Format::read).unwrap_or(Format::Counted(usual)),
                start: stated.and_then(|stated| count(stated, "numStart")).unwrap_or(1),
                restarts: stated.and_then(|stated| value(stated, &["numRestart"])) == Some("eachSect"),
            }
        };
        let rules = (0..sections.len().max(1)).map(|at| rule(sections.get(at))).collect();
        Series { texts: HashMap::new(), rules, counted: 0 }
    }

    fn rule(&self, section: usize) -> &Rule {
        &self.rules[section.min(self.rules.len() - 1)]
    }
}

impl Notes {
    pub fn new(settings: Node<'_, '_>, sections: &[Node<'_, '_>]) -> Notes {
        Notes {
            footnotes: Series::new("footnotePr", Numerals::Decimal(1), settings, sections),
            endnotes: Series::new("endnotePr", Numerals::LowerRoman, settings, sections),
            comments: HashMap::new(),
            section: 0,
        }
    }

    fn series(&mut self, kind: NoteKind) -> &mut Series {
        match kind {
            NoteKind::Footnote => &mut self.footnotes,
            NoteKind::Endnote => &mut self.endnotes,
        }
    }

    pub fn end_section(&mut self) {
        self.section += 1;
        for series in [&mut self.footnotes, &mut self.endnotes] {
            if series.rule(self.section).restarts {
                series.counted = 0;
            }
        }
    }

    /// A note with a `mark` that its author chose takes no number.
    pub fn note(
        &mut self,
        kind: NoteKind,
        reference: Node<'_, '_>,
        mark: Option<String>,
        warnings: &mut Warnings,
    ) -> Inline {
        let section = self.section;
        let series = self.series(kind);
        let label = mark.unwrap_or_else(|| {
            series.counted += 1;
            let rule = series.rule(section);
            rule.format.show(rule.start.saturating_add(series.counted - 1), warnings)
        });
        match attribute(reference, "id").and_then(|id| series.texts.remove(id)) {
            Some(blocks) => Inline::Note { label, blocks },
            None => Inline::Unread("note whose text is missing".into()),
        }
    }

    pub fn comment(&mut self, reference: Node<'_, '_>) -> Option<Inline> {
        self.comments.remove(attribute(reference, "id")?)
    }
}

impl Reader<'_, '_> {
    /// Comments come first, since a note may have one.
    pub(super) fn read_notes(&mut self) -> Outcome<()> {
        let states = self.package.related(&self.relations, "commentsExtended")?;
        let states = parse(&states)?;
        let resolved: HashSet<_> = descendants(states.root(), "commentEx")
            .filter(|state| flag(*state, "done") == Some(true))
            .filter_map(|state| attribute(state, "paraId"))
            .collect();
        self.each_entry("comments", "comment", |notes, id, node, mut blocks| {
            if children(node, "p")
                .filter_map(|last| attribute(last, "paraId"))
                .any(|id| resolved.contains(id))
            {
                blocks.push(Block::paragraph("(resolved)"));
            }
            let author = attribute(node, "author").unwrap_or_default().to_owned();
            notes.comments.insert(id, Inline::Comment { author, blocks });
        })?;
        for (kind, part, tag) in
            [(NoteKind::Footnote, "footnotes", "footnote"), (NoteKind::Endnote, "endnotes", "endnote")]
        {
            self.each_entry(part, tag, |notes, id, _, blocks| {
                drop(notes.series(kind).texts.insert(id, blocks))
            })?;
        }
        Ok(())
    }

    fn each_entry(
        &mut self,
        relation: &str,
        tag: &str,
        keep: impl Fn(&mut Notes, String, Node<'_, '_>, Vec<Block>),
    ) -> Outcome<()> {
        let part = self.relations.of_type(relation).find(|part| self.package.has(part)).map(str::to_owned);
        let Some(part) = part else { return Ok(()) };
        self.in_part(&part, |reader, root| {
            for entry in children(root, tag) {
                let blocks = reader.story(entry)?;
                keep(&mut reader.notes, attribute(entry, "id").unwrap_or_default().to_owned(), entry, blocks);
            }
            Ok(())
        })
    }
}
