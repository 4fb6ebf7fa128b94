//! What a page shows, still nested as in its markup.

use std::ops::AddAssign;

use crate::model::{Inline, Label, Style};

#[derive(Debug, Default)]
pub struct Part {
    pub kind: Kind,
    pub role: Role,
    /// The `class` of a box. Boxes of one class hold pieces of one text.
    pub class: String,
    pub children: Vec<Part>,
    pub size: Size,
}

#[derive(Debug, Default, Clone, PartialEq)]
pub enum Kind {
    /// Adds nothing to its children.
    #[default]
    Span,
    Text(String),
    Styled(Style),
    Link(String),
    Formula {
        latex: String,
        is_display: bool,
    },
    /// A picture, or the mark of what cannot be read.
    Object(Inline),
    /// An icon of unknown meaning. Icons that look the same have the same key.
    Icon(String),
    /// Stands for this many bytes of text that a reader cannot see.
    Hidden(usize),
    Box,
    Paragraph,
    Heading(usize),
    List,
    Item(Label),
    Quote,
    /// A quotation that starts with its kind and title.
    Callout,
    /// A tab's panel, which starts with its label.
    Panel,
    Code {
        language: String,
        text: String,
    },
    /// Holds data, in rows of cells. A table that lays out a page is boxes.
    Table,
    Row,
    Cell {
        rows: u32,
        columns: u32,
    },
}

/// What the markup says that a part is for.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub enum Role {
    #[default]
    Plain,
    Main,
    Article,
    /// Menus, footers and dialogs, by their tag or ARIA role.
    Furniture,
    Comments,
    /// Named like a sidebar, an advertisement or a row of buttons.
    Extra,
    /// A header, an aside or a form, which may or may not be content.
    Margin,
    /// What is said about a text: its author, date and tags.
    Byline,
    /// A picture's caption or credit.
    Caption,
}

#[derive(Debug, Default, Clone, Copy)]
pub struct Size {
    /// Bytes of text without spaces, and how many of them are in links.
    pub text: usize,
    pub linked: usize,
    /// Blocks of code, formulas and tab panels.
    pub technical: usize,
    /// Tables and callouts.
    pub structures: usize,
    pub objects: usize,
    pub blocks: usize,
    pub hidden: usize,
    /// Headings of the first level, and `main` elements.
    pub landmarks: usize,
}

impl Size {
    pub fn is_empty(&self) -> bool {
        self.text + self.objects == 0
    }

    pub fn unlinked(&self) -> usize {
        self.text - self.linked
    }
}

impl AddAssign for Size {
    fn add_assign(&mut self, other: Size) {
        self.text += other.text;
        self.linked += other.linked;
        self.technical += other.technical;
        self.structures += other.structures;
        self.objects += other.objects;
        self.blocks += other.blocks;
        self.hidden += other.hidden;
        self.landmarks += other.landmarks;
    }
}

impl Kind {
    pub fn is_block(&self) -> bool {
        use Kind::*;
        match self {
            Span | Text(_) | Styled(_) | Link(_) | Object(_) | Icon(_) | Hidden(_) => false,
            Formula { is_display, .. } => *is_display,
            _ => true,
        }
    }
}

impl Part {
    pub fn new(kind: Kind, children: Vec<Part>) -> Part {
        let mut part = Part { kind, children, ..Part::default() };
        part.measure();
        part
    }

    pub fn leaf(kind: Kind) -> Part {
        Part::new(kind, Vec::new())
    }

    pub fn text(text: impl Into<String>) -> Part {
        Part::leaf(Kind::Text(text.into()))
    }

    pub fn unread(what: impl Into<String>) -> Part {
        Part::leaf(Kind::Object(Inline::Unread(what.into())))
    }

    /// A line in bold, above what it names.
    pub fn label(text: Vec<Part>) -> Part {
        let bold = Style { bold: true, ..Style::default() };
        Part::new(Kind::Paragraph, vec![Part::new(Kind::Styled(bold), text)])
    }

    /// Must be called again when the children or the role change.
    pub fn measure(&mut self) {
        let bytes = |text: &str| text.bytes().filter(|byte| !byte.is_ascii_whitespace()).count();
        let mut size = Size::default();
        for child in &self.children {
            size += child.size;
        }
        match &self.kind {
            Kind::Text(text) => size.text = bytes(text),
            Kind::Code { text, .. } | Kind::Formula { latex: text, .. } => {
                size.text = bytes(text);
                size.technical = 1;
            }
            Kind::Link(_) => size.linked = size.text,
            Kind::Panel => size.technical += 1,
            Kind::Table | Kind::Callout => size.structures += 1,
            Kind::Object(_) => size.objects = 1,
            Kind::Hidden(bytes) => size.hidden = *bytes,
            Kind::Heading(1) if size.text > 0 => size.landmarks += 1,
            _ => {}
        }
        size.blocks += usize::from(self.kind.is_block() && !size.is_empty());
        size.landmarks += usize::from(self.role == Role::Main);
        self.size = size;
    }

    /// The text, without that of code and formulas.
    pub fn words(&self) -> String {
        let mut words = String::new();
        self.visit(&mut |part| {
            if let Kind::Text(text) = &part.kind {
                words += text;
            }
        });
        words
    }

    pub fn visit(&self, visitor: &mut impl FnMut(&Part)) {
        visitor(self);
        for child in &self.children {
            child.visit(visitor);
        }
    }
}
