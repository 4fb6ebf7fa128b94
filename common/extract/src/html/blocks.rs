//! The tree of a page as the shared model's blocks.

use std::collections::HashSet;
use std::mem::{replace, take};

use indexmap::IndexSet;

use super::tables;
use super::tree::{Kind, Part};
use crate::model::{Block, Inline, Position, Style, Warnings, flatten, is_blank};

/// Nearly every page hides a few words of its controls.
const MIN_HIDDEN_BYTES: usize = 40;
/// A shorter description may be a value, which counts each time.
const MIN_REPEATED_BYTES: usize = 40;

pub fn of(part: &Part, warnings: &mut Warnings) -> Vec<Block> {
    let mut builder = Builder::default();
    builder.add(part);
    builder.end_line();
    if builder.has_hidden_text {
        warnings.add("Hidden text is left out");
    }
    builder.blocks
}

#[derive(Default)]
struct Builder {
    blocks: Vec<Block>,
    line: Vec<Inline>,
    /// The last character of `line`, if it has one.
    last: Option<char>,
    style: Style,
    link: Option<String>,
    list_depth: usize,
    /// Whether an icon is all that the present cell has to say.
    marks_icons: bool,
    icons: IndexSet<String>,
    descriptions: HashSet<String>,
    has_hidden_text: bool,
}

impl Builder {
    fn add(&mut self, part: &Part) {
        if part.kind.is_block() {
            self.end_line();
        }
        match &part.kind {
            Kind::Span => self.add_children(part),
            Kind::Text(text) => self.add_text(text),
            Kind::Styled(style) => {
                let outer = self.style;
                self.style = combined(outer, *style);
                self.add_children(part);
                self.style = outer;
            }
            Kind::Link(target) => {
                let outer = self.link.replace(target.clone());
                self.add_children(part);
                self.link = outer;
            }
            Kind::Formula { latex, is_display: true } => self.blocks.push(Block::Formula(latex.clone())),
            Kind::Formula { latex, .. } => self.add_object(Inline::Formula(latex.clone())),
            Kind::Object(Inline::Picture { description, name }) => {
                // A gallery gives each of its pictures the same description.
                let is_new =
                    description.len() < MIN_REPEATED_BYTES || self.descriptions.insert(description.clone());
                let description = if is_new { description.clone() } else { String::new() };
                self.add_object(Inline::Picture { description, name: name.clone() });
            }
            Kind::Object(object) => self.add_object(object.clone()),
            Kind::Icon(key) if self.marks_icons => {
                let number = self.icons.insert_full(key.clone()).0 + 1;
                self.add_object(Inline::Unread(format!("icon {number}")));
            }
            Kind::Icon(_) => {}
            Kind::Hidden(bytes) => self.has_hidden_text |= *bytes >= MIN_HIDDEN_BYTES,
            Kind::Heading(level) => self.add_heading(*level, part),
            Kind::Item(label) => {
                let depth = self.list_depth.saturating_sub(1);
                let mut blocks = self.within(part);
                // The lists that end an item stay close to it.
                let last_of_item = blocks.iter().rposition(|block| !matches!(block, Block::Item { .. }));
                let nested = blocks.split_off(last_of_item.map_or(0, |last| last + 1));
                if !blocks.is_empty() || !nested.is_empty() {
                    self.blocks.push(Block::Item { depth, label: label.clone(), blocks });
                }
                self.blocks.extend(nested);
            }
            Kind::List => {
                self.list_depth += 1;
                self.add_children(part);
                self.list_depth -= 1;
            }
            Kind::Quote | Kind::Callout => {
                let blocks = self.within(part);
                self.blocks.push(Block::Quote(blocks));
            }
            Kind::Code { language, text } => {
                self.blocks.push(Block::Code { language: language.clone(), text: text.clone() });
            }
            Kind::Table => {
                let table = tables::grid(part, |cell| {
                    let outer = replace(&mut self.marks_icons, cell.size.is_empty());
                    let text = flatten(self.within(cell));
                    self.marks_icons = outer;
                    text
                });
                self.blocks.push(Block::Table(table));
            }
            Kind::Box | Kind::Paragraph | Kind::Panel | Kind::Row | Kind::Cell { .. } => {
                self.add_children(part)
            }
        }
        if part.kind.is_block() {
            self.end_line();
        }
    }

    fn add_children(&mut self, part: &Part) {
        for child in &part.children {
            self.add(child);
        }
    }

    fn within(&mut self, part: &Part) -> Vec<Block> {
        let outer = take(&mut self.blocks);
        self.add_children(part);
        self.end_line();
        replace(&mut self.blocks, outer)
    }

    /// A heading that was never closed holds the blocks that follow it.
    fn add_heading(&mut self, level: usize, part: &Part) {
        let mut blocks = self.within(part);
        let is_whole = part.size.text < 300 && part.size.technical + part.size.structures == 0;
        let rest = blocks.split_off(if is_whole { blocks.len() } else { blocks.len().min(1) });
        self.blocks.push(Block::Heading { level, text: flatten(blocks) });
        self.blocks.extend(rest);
    }

    /// A line end in `text` is a `<br>`, and two in a row end the paragraph.
    fn add_text(&mut self, text: &str) {
        for (at, line) in text.split('\n').enumerate() {
            match self.last {
                Some('\n') if at > 0 => self.end_line(),
                Some(_) if at > 0 => self.add_run("\n"),
                _ => {}
            }
            let follows_space = self.last.is_none_or(char::is_whitespace);
            self.add_run(if follows_space { line.trim_start_matches(' ') } else { line });
        }
    }

    fn add_run(&mut self, text: &str) {
        if let Some(last) = text.chars().next_back() {
            self.push(Inline::Text { text: text.to_owned(), style: self.style });
            self.last = Some(last);
        }
    }

    fn add_object(&mut self, object: Inline) {
        // Two formulas without a space between them would read as one `$$`.
        if self.last == Some('$') && matches!(object, Inline::Formula(_)) {
            self.add_run(" ");
        }
        self.push(object);
        self.last = Some('$');
    }

    fn push(&mut self, inline: Inline) {
        // A picture and its caption often link to one address, which is then given once.
        if let [.., Inline::Link { target, text }, space @ Inline::Text { .. }] = &mut self.line[..]
            && self.link.as_ref() == Some(target)
            && is_blank(std::slice::from_ref(space))
        {
            text.push(space.clone());
            self.line.pop();
        }
        match (&self.link, self.line.last_mut()) {
            (None, _) => self.line.push(inline),
            (Some(link), Some(Inline::Link { target, text })) if target == link => text.push(inline),
            (Some(link), _) => self.line.push(Inline::Link { target: link.clone(), text: vec![inline] }),
        }
    }

    fn end_line(&mut self) {
        let line = take(&mut self.line);
        self.last = None;
        if is_blank(&line) {
            return;
        }
        // Markdown has no link around blocks, so the first of them takes it.
        if matches!(line.last(), Some(Inline::Link { target, .. }) if Some(target) == self.link.as_ref()) {
            self.link = None;
        }
        self.blocks.push(Block::Paragraph(line));
    }
}

/// Code takes no emphasis, which would cut it into pieces.
fn combined(outer: Style, inner: Style) -> Style {
    if outer.code {
        return Style { struck: outer.struck || inner.struck, ..outer };
    }
    Style {
        bold: outer.bold || inner.bold,
        italic: outer.italic || inner.italic,
        struck: outer.struck || inner.struck,
        underlined: outer.underlined || inner.underlined,
        code: inner.code,
        position: if inner.position == Position::Baseline { outer.position } else { inner.position },
    }
}
