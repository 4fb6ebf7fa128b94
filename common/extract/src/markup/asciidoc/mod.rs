//! AsciiDoc, from the tree that `asciidoc-parser` makes of it as Asciidoctor would.

mod inline;
mod source;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use std::cell::RefCell;

use asciidoc_parser::blocks::{
    Block as Node, ColumnStyle, ContentModel, FindBlocks, IsBlock, ListBlock, ListItemMarker, ListType,
    MediaBlock, MediaType, QuoteBlock, QuoteType, SectionBlock, SimpleBlockStyle, TableBlock, TableCell,
    TableCellContent,
};
use asciidoc_parser::document::InterpretedValue;
use asciidoc_parser::parser::ModificationContext;
use asciidoc_parser::warnings::WarningType;
use asciidoc_parser::{HasSpan, Parser, SafeMode};
use inline::{Lines, inlines};
use regex::Regex;

use super::{admonition, bold, definition, html, included, item, restyled, too_deep};
use crate::Outcome;
use crate::model::numerals::{LOWER_LATIN, Numerals, UPPER_LATIN};
use crate::model::{Block, Cell, Document, Inline, Label, Table, Warnings, flatten, words};

pub fn read(text: &str) -> Outcome<Document> {
    // The secure mode opens no file. Keys and menus are "experimental", and every site turns them on.
    let parsed = Parser::default()
        .with_safe_mode(SafeMode::Secure)
        .with_intrinsic_attribute_bool("experimental", true, ModificationContext::Anywhere)
        .parse(&source::prepare(text));
    let mut document = Document::default();
    for warning in parsed.warnings() {
        match warning.warning {
            WarningType::MaxBlockNestingExceeded(_) => return Err(too_deep()),
            WarningType::TableCellExceedsColumnCount | WarningType::TableIncompleteRowAtEndOfTable => {
                let cause = "Cells that do not fit their table's columns are left out, as Asciidoctor does";
                document.warnings.name(cause, warning.source.data().trim());
            }
            _ => {}
        }
    }
    let attribute = |name: &str| match parsed.attribute_value(name) {
        InterpretedValue::Value(value) => Some(value),
        InterpretedValue::Set | InterpretedValue::Unset => None,
    };
    if let Some(title) = parsed.header().title() {
        document.blocks.push(Block::Heading { level: 1, text: html::inlines(title) });
        let authors = parsed.authors().iter().map(|author| match author.email() {
            Some(email) => format!("{} ({email})", author.name()),
            None => author.name().to_owned(),
        });
        let version = attribute("revnumber").map(|number| format!("version {number}"));
        let details: Vec<_> =
            authors.chain(version).chain(attribute("revdate")).chain(attribute("revremark")).collect();
        document.blocks.push(Block::Paragraph(html::inlines(&details.join(", "))));
    }
    let reader = Reader {
        language: attribute("source-language").unwrap_or_default(),
        is_latex: attribute("stem").is_some_and(|notation| notation.contains("tex")),
        warnings: RefCell::default(),
    };
    document.blocks.extend(reader.blocks(parsed.child_blocks()));
    document.warnings.extend(reader.warnings.into_inner());
    document.title = document.blocks.iter().find_map(|block| match block {
        Block::Heading { text, .. } => Some(words(text).trim().to_owned()),
        _ => None,
    });
    Ok(document)
}

struct Reader {
    /// Of source blocks that name none.
    language: String,
    /// Whether `stem` means LaTeX, and not AsciiMath.
    is_latex: bool,
    warnings: RefCell<Warnings>,
}

impl Reader {
    fn blocks<'d>(&self, nodes: impl IntoIterator<Item = &'d Node<'d>>) -> Vec<Block> {
        nodes.into_iter().flat_map(|node| self.block(node)).collect()
    }

    fn block<'d>(&self, node: &'d Node<'d>) -> Vec<Block> {
        if node.declared_style() == Some("comment") || &*node.raw_context() == "comment" {
            return Vec::new();
        }
        let body = match node {
            Node::Section(section) => return self.section(section),
            Node::Admonition(note) => {
                let text =
                    note.content().map(|text| Block::Paragraph(inlines(text.inlines(), Lines::Filled)));
                let body = title(node).into_iter().chain(text).chain(self.blocks(note.child_blocks()));
                return vec![admonition(note.label(), body.collect())];
            }
            Node::CompoundDelimited(sidebar) if &*node.resolved_context() == "sidebar" => {
                let body = title(node).into_iter().chain(self.blocks(sidebar.child_blocks()));
                return vec![Block::Quote(body.collect())];
            }
            Node::Simple(_) | Node::RawDelimited(_) => self.text(node),
            Node::Media(media) => vec![Block::Paragraph(vec![medium(media)])],
            Node::List(list) => self.list(list),
            Node::Quote(quote) => vec![self.quote(quote)],
            Node::Table(table) => vec![self.table(table)],
            _ => self.blocks(node.child_blocks()),
        };
        title(node).into_iter().chain(body).collect()
    }

    fn section<'d>(&self, section: &'d SectionBlock<'d>) -> Vec<Block> {
        let number = section.section_number().map(|number| format!("{number}. "));
        let label = section.caption().map(str::to_owned).or(number).unwrap_or_default();
        let text = html::inlines(&format!("{label}{}", section.section_title()));
        let heading = Block::Heading { level: section.level() + 1, text };
        [heading].into_iter().chain(self.blocks(section.child_blocks())).collect()
    }

    /// A paragraph, or a block that holds text and no other blocks.
    fn text<'d>(&self, node: &'d Node<'d>) -> Vec<Block> {
        let (content, is_verbatim) = match node {
            Node::Simple(block) => (block.content(), block.style() != SimpleBlockStyle::Paragraph),
            Node::RawDelimited(block) => (block.content(), node.content_model() == ContentModel::Verbatim),
            _ => return Vec::new(),
        };
        let source = content.original().data();
        let formula = match node.declared_style() {
            Some("stem") if self.is_latex => Some("latexmath"),
            style => style,
        };
        match formula {
            Some("latexmath") => return vec![Block::Formula(source.to_owned())],
            Some("stem" | "asciimath") => return code("asciimath", source),
            _ => {}
        }
        if is_verbatim {
            let text = inlines(content.inlines(), Lines::Kept);
            let line = |inline: &Inline| match inline {
                Inline::Unread(what) => format!("[not read: {what}]"),
                _ => words(std::slice::from_ref(inline)),
            };
            let text: String = text.iter().map(line).collect();
            let has_indent = node.attrlist().is_some_and(|list| list.named_attribute("indent").is_some());
            return code(self.language(node), &if has_indent { dedented(&text) } else { text });
        }
        if &*node.resolved_context() == "pass" {
            return crate::html::whole(content.rendered_html(), &mut self.warnings.borrow_mut());
        }
        // Spring's manuals take their examples from source files with this macro.
        if let Some((class, _)) = source.strip_prefix("include-code::").and_then(|rest| rest.split_once('['))
        {
            return vec![Block::Paragraph(vec![included(class)])];
        }
        vec![Block::Paragraph(inlines(content.inlines(), Lines::Filled))]
    }

    fn language<'a>(&'a self, node: &'a Node<'a>) -> &'a str {
        let named = node.attrlist().and_then(|list| list.named_or_positional_attribute("language", 2));
        match (node.declared_style(), named) {
            (Some("source") | None, Some(language)) => language.value(),
            (Some("source"), None) => &self.language,
            (Some("listing" | "literal") | None, _) => "",
            // A diagram, such as `plantuml` or `mermaid`.
            (Some(style), _) => style,
        }
    }

    fn list<'d>(&self, list: &'d ListBlock<'d>) -> Vec<Block> {
        let numerals = match list.declared_style().filter(|style| *style != "qanda").or(list.marker_style()) {
            Some("loweralpha") => Numerals::Alphabetic(LOWER_LATIN),
            Some("upperalpha") => Numerals::Alphabetic(UPPER_LATIN),
            Some("lowergreek") => Numerals::Alphabetic("αβγδεζηθικλμνξοπρστυφχψω"),
            Some("lowerroman") => Numerals::LowerRoman,
            Some("upperroman") => Numerals::UpperRoman,
            _ => Numerals::Decimal(1),
        };
        let step = if list.has_option("reversed") { -1 } else { 1 };
        let mut number =
            list.start().unwrap_or(if step < 0 { list.child_blocks().count() as i64 } else { 1 });
        let mut items = Vec::new();
        // Terms that follow each other share one description.
        let mut terms = Vec::new();
        for node in list.child_blocks() {
            let Node::ListItem(entry) = node else {
                items.extend(self.block(node));
                continue;
            };
            let blocks = self.blocks(entry.child_blocks());
            if let ListItemMarker::DefinedTerm { term, .. } = entry.list_item_marker() {
                terms.extend(bold(inlines(term.inlines(), Lines::Filled)));
                if blocks.is_empty() {
                    terms.push(Inline::plain("\n"));
                } else {
                    items.push(definition(std::mem::take(&mut terms), blocks));
                }
                continue;
            }
            let shown = u32::try_from(number).map_or(number.to_string(), |number| numerals.format(number));
            let label = match (list.type_(), entry.checkbox()) {
                (_, Some(is_ticked)) => Label::Text(words(&[Inline::checkbox(is_ticked)])),
                (ListType::Ordered, _) => Label::Text(format!("{shown}.")),
                (ListType::Callout, _) => {
                    Label::Text(format!("({})", callout_number(node).unwrap_or(&shown)))
                }
                _ => Label::Bullet,
            };
            items.push(item(label, blocks));
            number = number.saturating_add(step);
        }
        if !terms.is_empty() {
            items.push(definition(terms, Vec::new()));
        }
        items
    }

    fn quote<'d>(&self, quote: &'d QuoteBlock<'d>) -> Block {
        let lines = if quote.type_() == QuoteType::Verse { Lines::Kept } else { Lines::Filled };
        let text = quote.content().map(|text| Block::Paragraph(inlines(text.inlines(), lines)));
        let mut blocks: Vec<_> = text.into_iter().chain(self.blocks(quote.child_blocks())).collect();
        let source: Vec<_> = quote.attribution().into_iter().chain(quote.citetitle()).collect();
        if !source.is_empty() {
            blocks.push(Block::Paragraph(html::inlines(&format!("— {}", source.join(", ")))));
        }
        Block::Quote(blocks)
    }

    fn table<'d>(&self, source: &'d TableBlock<'d>) -> Block {
        let mut table = Table::default();
        // For each column, the first row that no cell from above covers.
        let mut free_from = vec![0; source.columns().len()];
        let rows = source.header_row().into_iter().chain(source.body_rows()).chain(source.footer_row());
        let count = |span: usize| u32::try_from(span).unwrap_or(u32::MAX);
        for (row, cells) in rows.enumerate() {
            let mut column = 0;
            for cell in cells.cells() {
                while free_from.get(column).is_some_and(|free| *free > row) {
                    column += 1;
                }
                let placed = Cell::at(count(row), count(column), self.cell(cell));
                table.add(placed.spanning(count(cell.rowspan()), count(cell.colspan())));
                for free in free_from.iter_mut().skip(column).take(cell.colspan()) {
                    *free = row.saturating_add(cell.rowspan());
                }
                column = column.saturating_add(cell.colspan());
            }
        }
        Block::Table(table)
    }

    fn cell<'d>(&self, cell: &'d TableCell<'d>) -> Vec<Inline> {
        let as_code = |text| restyled(text, &|style| style.code = true);
        match (cell.content(), cell.style()) {
            (TableCellContent::AsciiDoc(document), _) => flatten(self.blocks(document.blocks())),
            (TableCellContent::Simple(text), ColumnStyle::Literal) => {
                as_code(inlines(text.inlines(), Lines::Kept))
            }
            (TableCellContent::Simple(text), ColumnStyle::Monospace) => {
                as_code(inlines(text.inlines(), Lines::Filled))
            }
            (TableCellContent::Simple(text), _) => inlines(text.inlines(), Lines::Filled),
        }
    }
}

/// A block's title, after its caption such as `Table 2. `.
fn title<'d>(node: &'d Node<'d>) -> Option<Block> {
    let title = node.title_content().map(|title| inlines(title.inlines(), Lines::Filled));
    let title = title.filter(|title| !title.is_empty()).or_else(|| node.title().map(html::inlines))?;
    let caption = html::inlines(node.caption().unwrap_or_default());
    Some(Block::Paragraph(bold([caption, title].concat())))
}

fn medium<'d>(media: &'d MediaBlock<'d>) -> Inline {
    let target = media.resolved_target();
    match media.type_() {
        MediaType::Image => {
            let description = media.macro_attrlist().named_or_positional_attribute("alt", 1);
            Inline::picture(description.map(|description| description.value()), Some(target))
        }
        MediaType::Video => Inline::Unread(format!("video {target}")),
        MediaType::Audio => Inline::Unread(format!("sound {target}")),
    }
}

/// The number of an item such as `<2> Text`.
fn callout_number<'d>(item: &'d Node<'d>) -> Option<&'d str> {
    let (number, _) = item.span().data().trim_start().strip_prefix('<')?.split_once('>')?;
    number.parse::<u32>().is_ok().then_some(number)
}

/// `text` without the spaces and tabs that all its lines start with.
fn dedented(text: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let shared = text.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    text.lines().map(|line| line.get(shared..).unwrap_or_default()).collect::<Vec<_>>().join("\n")
}

/// A listing, which is cut where it includes a file.
fn code(language: &str, text: &str) -> Vec<Block> {
    static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
        let line = r"(?m)^(?:link:(?:pass:c\[)?(.+?)\]?\[role=include\]|\[not read: included file (.+)\])$";
        Regex::new(line).expect("a valid pattern")
    });
    let listing = |text: &str| Block::Code { language: language.to_owned(), text: text.to_owned() };
    let mut blocks = Vec::new();
    let mut start = 0;
    for found in INCLUDE.captures_iter(text) {
        let (_, [file]) = found.extract();
        blocks.push(listing(&text[start..found.get_match().start()]));
        blocks.push(Block::Paragraph(vec![included(file)]));
        start = found.get_match().end();
    }
    blocks.push(listing(&text[start..]));
    blocks
}
