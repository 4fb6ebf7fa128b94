//! Word, as it shows a document with its tracked changes accepted and its hidden text off.

mod body;
mod bound;
mod drawings;
mod fields;
mod ground;
mod notes;
mod numbering;
mod runs;
mod sections;
mod styles;
mod tables;
#[cfg(test)]
mod tests;

use roxmltree::Node;

use crate::Outcome;
use crate::model::{Block, Document, Warnings};
use crate::package::{Package, Relations};
use crate::xml::{attribute, find, flag, parse};

const HIDDEN: &str = "Hidden text is left out";
const TRACKED: &str = "Tracked changes are shown as accepted";

struct Reader<'r, 'b> {
    package: &'r mut Package<'b>,
    /// The relationships of the part that is being read.
    relations: Relations,
    styles: styles::Styles,
    numbering: numbering::Numbering,
    notes: notes::Notes,
    fields: fields::Fields,
    bound: bound::Stores,
    /// Whether white text may stand on something other than the white page.
    has_backdrop: bool,
    /// Text boxes and charts, which follow the paragraph that anchors them.
    floating: Vec<Block>,
    warnings: Warnings,
}

pub fn read(package: &mut Package<'_>, main: &str) -> Outcome<Document> {
    let relations = package.relations(main)?;
    let styles = styles::Styles::read(parse(&package.related(&relations, "styles")?)?.root_element());
    let numbering = numbering::Numbering::read(
        parse(&package.related(&relations, "numbering")?)?.root_element(),
        &styles,
    );
    let settings = package.related(&relations, "settings")?;
    let source = package.text(main)?;
    let (settings, document) = (parse(&settings)?, parse(&source)?);
    let (settings, root) = (settings.root_element(), document.root_element());
    let sections = sections::of(root);
    let mut reader = Reader {
        bound: bound::Stores::read(package, &relations, root)?,
        has_backdrop: ground::has_backdrop(package, &relations, root)?,
        package,
        relations,
        styles,
        numbering: numbering.clone(),
        notes: notes::Notes::new(settings, &sections),
        fields: fields::Fields::default(),
        floating: Vec::new(),
        warnings: Warnings::default(),
    };
    reader.read_notes()?;
    // The lists of the body count on from none in a note.
    reader.numbering = numbering;
    let body = reader.story(root)?;
    let mut blocks = reader.margins(&sections, settings, sections::Margin::Header)?;
    blocks.extend(body);
    blocks.extend(reader.margins(&sections, settings, sections::Margin::Footer)?);
    Ok(Document { title: None, blocks, warnings: reader.warnings })
}

impl Reader<'_, '_> {
    /// Reads another part of the package, whose links and pictures have ids of their own.
    fn in_part<T>(
        &mut self,
        part: &str,
        read: impl FnOnce(&mut Self, Node<'_, '_>) -> Outcome<T>,
    ) -> Outcome<T> {
        let source = self.package.text(part)?;
        let outer = std::mem::replace(&mut self.relations, self.package.relations(part)?);
        let result = read(self, parse(&source)?.root_element());
        self.relations = outer;
        result
    }

    /// A flow of text: the body, a note, a header or a text box. No field runs from one into another.
    fn story(&mut self, parent: Node<'_, '_>) -> Outcome<Vec<Block>> {
        let open_fields = self.fields.start_story(parent);
        let floating = std::mem::take(&mut self.floating);
        let blocks = self.blocks(parent);
        self.floating = floating;
        self.fields.resume(open_fields);
        blocks
    }
}

/// A property that is on where its element stands, unless its `val` turns it off.
fn switch(properties: Node<'_, '_>, tag: &str) -> Option<bool> {
    find(properties, &[tag]).map(|node| flag(node, "val").unwrap_or(true))
}

/// The `val` of a property that is a number.
fn count(properties: Node<'_, '_>, tag: &str) -> Option<u32> {
    attribute(find(properties, &[tag])?, "val")?.trim().parse().ok()
}
