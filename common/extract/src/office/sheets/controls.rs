//! Form controls. A control that holds an answer stands in the cell that it lies over, beside its question.

use super::address::Address;
use super::sheet::Sheet;
use super::stream::{self, Item};
use crate::Outcome;
use crate::model::{Block, Inline};

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub enum Kind {
    Checkbox,
    Radio,
    Button,
    EditBox,
    List,
    /// A label, a group's frame, or a shape with text.
    Text,
    /// An OLE object or an ActiveX control.
    Embedded,
    /// A note's box, a scroll bar or a spin button, whose content is elsewhere.
    #[default]
    Silent,
}

#[derive(Default)]
pub struct Control {
    pub kind: Kind,
    pub address: Option<Address>,
    pub caption: String,
    /// 0 is off, 1 is on and 2 is mixed.
    pub state: u16,
    pub is_hidden: bool,
}

/// What a list control has chosen among cells.
pub struct Choice {
    pub address: Address,
    /// A range or a defined name.
    pub source: String,
    /// Counts from 1.
    pub item: u32,
}

impl Control {
    pub fn add_to(self, sheet: &mut Sheet) {
        let caption = self.caption.trim();
        if self.is_hidden {
            sheet.has_hidden_objects |= !matches!(self.kind, Kind::Silent | Kind::List);
            return;
        }
        let answer = |mark: Inline| vec![mark, Inline::plain(format!(" {caption}").trim_end())];
        let line = match self.kind {
            Kind::Checkbox if self.state == 2 => answer(Inline::plain("▣")),
            Kind::Checkbox | Kind::Radio => answer(Inline::checkbox(self.state == 1)),
            Kind::Embedded => return sheet.objects.push(Block::unread("embedded object or ActiveX control")),
            Kind::List if caption.is_empty() => vec![Inline::Unread("list control".into())],
            _ if caption.is_empty() => return,
            Kind::EditBox | Kind::List => vec![Inline::plain(caption)],
            Kind::Button => return sheet.objects.push(Block::paragraph(format!("Button: {caption}"))),
            Kind::Text => return sheet.objects.push(Block::paragraph(caption)),
            Kind::Silent => return,
        };
        match self.address {
            Some(address) => sheet.annotate(address, line),
            None => sheet.objects.push(Block::Paragraph(line)),
        }
    }
}

/// The cell at a control's left end and middle height. `top` and `bottom` are in rows, with their fractions.
pub fn cell_under(column: u32, top: f64, bottom: f64) -> Address {
    Address { row: ((top + bottom) / 2.0) as u32, column }
}

/// A shape of a VML drawing, while it is read.
#[derive(Default)]
struct Shape {
    control: Control,
    is_in_text: bool,
    source: String,
    items: Vec<String>,
    /// Counts from 1, and 0 is none.
    selected: u32,
}

/// Excel keeps every control's kind, state and caption in the sheet's VML drawing.
pub fn add_from_vml(source: &str, sheet: &mut Sheet) -> Outcome<()> {
    let mut shape = Shape::default();
    stream::read_loosely(source.as_bytes(), |item| {
        match item {
            Item::Open("shape" | "rect" | "roundrect" | "oval", tag) => {
                shape = Shape::default();
                let style = tag.text("style").unwrap_or_default();
                shape.control.is_hidden = style.replace(' ', "").contains("visibility:hidden");
            }
            Item::Close("ClientData", _) => std::mem::take(&mut shape).add_to(sheet),
            item => shape.read(item),
        }
        Ok(())
    })
}

impl Shape {
    fn read(&mut self, item: Item) {
        let control = &mut self.control;
        match item {
            Item::Open("textbox", _) => self.is_in_text = true,
            Item::Close("textbox", text) => {
                self.is_in_text = false;
                control.caption = common::text::one_line(&format!("{}{text}", control.caption));
            }
            Item::Open(name, tag) if self.is_in_text => {
                control
                    .caption
                    .extend([tag.text_before, if matches!(name, "br" | "div") { " " } else { "" }]);
            }
            Item::Close(_, text) if self.is_in_text => control.caption += text,
            Item::Open("ClientData", tag) => {
                control.kind = match tag.text("ObjectType").unwrap_or_default().as_str() {
                    "Checkbox" => Kind::Checkbox,
                    "Radio" => Kind::Radio,
                    "Button" => Kind::Button,
                    "Edit" => Kind::EditBox,
                    "Drop" | "List" => Kind::List,
                    "Pict" | "Movie" => Kind::Embedded,
                    "Note" | "Scroll" | "Spin" => Kind::Silent,
                    _ => Kind::Text,
                }
            }
            // A camera's picture is in the sheet's other drawing too, and a filter's arrow is no part of the sheet.
            Item::Open("Camera" | "UIObj", _) => control.kind = Kind::Silent,
            Item::Close("Checked", state) => control.state = state.trim().parse().unwrap_or(1),
            Item::Close("Anchor", anchor) => control.address = anchored_cell(anchor),
            Item::Close("FmlaRange", source) => self.source = source.trim().to_owned(),
            Item::Close("ListItem", item) => self.items.push(item.to_owned()),
            Item::Close("Sel", item) => self.selected = item.trim().parse().unwrap_or(0),
            Item::Close("MultiSel", items) if !items.trim().is_empty() => {
                control.caption = format!("items {} of {}", items.trim(), self.source);
            }
            _ => {}
        }
    }

    fn add_to(mut self, sheet: &mut Sheet) {
        if self.control.kind == Kind::List && self.control.caption.is_empty() && !self.control.is_hidden {
            let Some(index) = self.selected.checked_sub(1) else { return };
            if let Some(item) = self.items.get(index as usize) {
                self.control.caption = item.clone();
            } else if let Some(address) = self.control.address {
                return sheet.choices.push(Choice { address, source: self.source, item: self.selected });
            }
        }
        self.control.add_to(sheet);
    }
}

/// `anchor` has the column and the row of two corners, each with an offset in pixels.
fn anchored_cell(anchor: &str) -> Option<Address> {
    const ROW_PIXELS: f64 = 20.0;
    let numbers: Option<Vec<u32>> = anchor.split(',').map(|number| number.trim().parse().ok()).collect();
    let [column, _, top, top_offset, _, _, bottom, bottom_offset] = numbers?[..] else { return None };
    let height = |row: u32, offset: u32| f64::from(row) + (f64::from(offset) / ROW_PIXELS).min(0.95);
    Some(cell_under(column, height(top, top_offset), height(bottom, bottom_offset)))
}
