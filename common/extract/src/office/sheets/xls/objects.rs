//! A sheet's notes, text boxes, pictures and controls. Each is a run of records: its shape in a `Drawing`, its kind
//! in an `Obj`, and its text in a `TxO`.

use std::collections::HashMap;

use super::Globals;
use super::records::*;
use crate::model::{Block, Inline};
use crate::office::sheets::address::Address;
use crate::office::sheets::comments::Note;
use crate::office::sheets::controls::{Control, Kind, cell_under};
use crate::office::sheets::fields::{Fields, utf16_units};
use crate::office::sheets::sheet::Sheet;
use crate::office::sheets::styles::RichText;

const PICTURE: u16 = 8;
const NOTE_BOX: u16 = 25;

#[derive(Default)]
pub struct Objects {
    /// The last shape, until its object is read.
    shape: Shape,
    /// The last object, until it is clear whether a text follows.
    control: Option<Control>,
    /// The id of the last object, if it is a note's box.
    note_id: Option<u16>,
    note_texts: HashMap<u16, RichText>,
}

#[derive(Default)]
struct Shape {
    address: Option<Address>,
    description: Option<String>,
    word_art: String,
    is_hidden: bool,
}

impl Objects {
    pub fn read(
        &mut self,
        kind: u16,
        fields: &mut Fields,
        globals: &Globals,
        sheet: &mut Sheet,
    ) -> Option<()> {
        match (kind, globals.version) {
            (NOTE, Version::Biff5(encoding)) => {
                const CONTINUATION: u16 = 0xffff;
                let [row, column, _length] = [fields.u16()?, fields.u16()?, fields.u16()?];
                if row != CONTINUATION {
                    self.shape.address = Some(Address { row: row.into(), column: column.into() });
                }
                let text = encoding.decode_without_bom_handling(fields.rest).0.into_owned().into();
                Note { address: self.shape.address?, author: String::new(), text }.add_to(sheet);
            }
            (OBJECT, Version::Biff5(_)) => {
                fields.skip(4)?;
                // The kinds before these are lines, plain shapes and charts.
                if fields.u16()? > 5 {
                    sheet.objects.push(Block::unread("text box, picture or control of Excel 5"));
                }
            }
            (NOTE, Version::Biff8) => {
                let [row, column, _flags, id] = [fields.u16()?, fields.u16()?, fields.u16()?, fields.u16()?];
                let author = globals.version.code(fields).unwrap_or_default();
                let text = self.note_texts.remove(&id).unwrap_or_default();
                Note { address: Address { row: row.into(), column: column.into() }, author, text }
                    .add_to(sheet);
            }
            (OBJECT, Version::Biff8) => self.read_object(&mut Fields::new(fields.rest), sheet)?,
            (TEXT_OBJECT, _) => self.read_text(fields, globals)?,
            _ => drop(self.shape.read(Fields::new(fields.rest))),
        }
        // In a large drawing, the next shape is in a `Continue` record after the last object.
        while fields.next_piece().is_some() {
            self.shape.read(Fields::new(fields.rest));
        }
        Some(())
    }

    /// Adds the last object.
    pub fn finish(&mut self, sheet: &mut Sheet) {
        if let Some(control) = self.control.take() {
            control.add_to(sheet);
        }
    }

    fn read_object(&mut self, fields: &mut Fields, sheet: &mut Sheet) -> Option<()> {
        const PICTURE_SOURCE: u16 = 0x09;
        const CHECKED_STATE: u16 = 0x12;
        /// Set on the arrows of filters and validations.
        const MADE_BY_EXCEL: u16 = 0x100;
        self.finish(sheet);
        let Shape { address, description, word_art, is_hidden } = std::mem::take(&mut self.shape);
        fields.skip(4)?;
        let [object, id, flags] = [fields.u16()?, fields.u16()?, fields.u16()?];
        fields.skip(12)?;
        self.note_id = (object == NOTE_BOX).then_some(id);
        let kind = match object {
            _ if flags & MADE_BY_EXCEL != 0 => Kind::Silent,
            7 => Kind::Button,
            11 => Kind::Checkbox,
            12 => Kind::Radio,
            13 => Kind::EditBox,
            18 | 20 => Kind::List,
            16 | 17 | NOTE_BOX => Kind::Silent,
            _ => Kind::Text,
        };
        let mut control = Control { kind, address, caption: word_art, state: 0, is_hidden };
        while let (Some(part), Some(size)) = (fields.u16(), fields.u16()) {
            match (part, fields.bytes(size.into())) {
                (CHECKED_STATE, Some([state, ..])) => control.state = u16::from(*state),
                (PICTURE_SOURCE, _) if object == PICTURE => control.kind = Kind::Embedded,
                (_, None) => break,
                _ => {}
            }
        }
        if object == PICTURE && control.kind == Kind::Text && !is_hidden {
            sheet.objects.push(Block::Paragraph(vec![Inline::picture(description.as_deref(), None)]));
        }
        self.control = Some(control);
        Some(())
    }

    fn read_text(&mut self, fields: &mut Fields, globals: &Globals) -> Option<()> {
        const RUN_BYTES: u16 = 8;
        fields.skip(10)?;
        let [count, run_bytes] = [fields.u16()?, fields.u16()?];
        if count == 0 {
            return Some(());
        }
        // The characters start in a piece of their own.
        fields.rest = &[];
        let units = characters(fields, count.into(), 0)?;
        fields.rest = &[];
        let runs = fields.runs((run_bytes / RUN_BYTES * 2).into()).unwrap_or_default();
        let runs: Vec<_> = runs.into_iter().step_by(2).collect();
        let text = RichText::of_utf16(&units, &runs, &globals.styles.fonts);
        if let Some(id) = self.note_id {
            self.note_texts.insert(id, text);
        } else if let Some(control) = &mut self.control {
            control.caption = text.text;
        }
        Some(())
    }
}

impl Shape {
    /// Takes what it can from a piece of the drawing, whose records [MS-ODRAW] defines.
    fn read(&mut self, mut fields: Fields) -> Option<()> {
        const SHAPE: u16 = 0xf00a;
        const PROPERTIES: u16 = 0xf00b;
        const ANCHOR: u16 = 0xf010;
        const CONTAINER: u16 = 0xf;
        while !fields.is_empty() {
            let [header, kind] = [fields.u16()?, fields.u16()?];
            let size = fields.u32()?;
            if header & CONTAINER == CONTAINER {
                continue;
            }
            let mut body = Fields::new(fields.bytes(size as usize)?);
            match kind {
                SHAPE => *self = Shape::default(),
                PROPERTIES => drop(self.read_properties(header >> 4, body)),
                ANCHOR => {
                    let numbers = body.utf16(9)?;
                    // An offset within a row is in 256ths of its height.
                    let height =
                        |at: usize| f64::from(numbers[at]) + f64::from(numbers[at + 1].min(255)) / 256.0;
                    self.address = Some(cell_under(numbers[1].into(), height(3), height(7)));
                }
                _ => {}
            }
        }
        Some(())
    }

    /// The values that are too long for the list of properties follow it, in its order.
    fn read_properties(&mut self, count: u16, mut body: Fields) -> Option<()> {
        const IS_LONG: u16 = 0x8000;
        const WORD_ART: u16 = 0xc0;
        const DESCRIPTION: u16 = 0x381;
        const GROUP_FLAGS: u16 = 0x3bf;
        const HIDDEN: u32 = 0x2_0002;
        let mut list = Fields::new(body.bytes(usize::from(count) * 6)?);
        let text = |bytes| {
            String::from_utf16_lossy(&Vec::from_iter(utf16_units(bytes).take_while(|unit| *unit != 0)))
        };
        while let (Some(id), Some(value)) = (list.u16(), list.u32()) {
            let long = if id & IS_LONG != 0 { body.bytes(value as usize).unwrap_or_default() } else { &[] };
            match id & 0x3fff {
                WORD_ART => self.word_art = text(long),
                DESCRIPTION => self.description = Some(text(long)),
                GROUP_FLAGS => self.is_hidden = value & HIDDEN == HIDDEN,
                _ => {}
            }
        }
        Some(())
    }
}
