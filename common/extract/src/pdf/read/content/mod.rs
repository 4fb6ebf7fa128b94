//! Runs a content stream.
//!
//! hayro's own interpreter is made for painting: it tells a device neither the name of a Type 1 font, which is how
//! bold is known, nor that a stream broke off, and it loads colour profiles that text has no use for.

use std::rc::Rc;

use foldhash::HashMap;
use hayro::hayro_interpret::{RectExt, TransformExt};
use hayro::hayro_syntax::content::{Instruction, UntypedIter};
use hayro::hayro_syntax::object::{self, Dict, Object, Stream};
use hayro::hayro_syntax::page::{Page, Resources};
use hayro::kurbo::{Affine, Point, Rect};

use super::canvas::{Drawing, Ink};
use super::fonts::{Font, Fonts};
use super::layers::Layers;
use super::path::Path;
use super::shapes::{Colour, Paint};
use super::{has_name, one_or_many, text_at};

mod text;

const MAX_FORM_DEPTH: usize = 32;
/// For one page, with all its forms.
const MAX_INSTRUCTIONS: usize = 20_000_000;
const MAX_GLYPHS: usize = 1_000_000;
/// How often reading goes on at the next line after something that is no instruction.
const MAX_RESUMPTIONS: usize = 100;
/// An operator of our own after each stream, since the parser does not tell the end from a fault.
const END: &[u8] = b"\nEOS";

/// What the pages of a document share.
pub struct Interpreter<'a> {
    fonts: Fonts<'a>,
    pub(super) layers: Layers,
    /// The form asks viewers to draw its fields anew, since their appearances may show earlier values.
    pub(super) redraws_fields: bool,
}

#[derive(Clone)]
struct State<'a> {
    transform: Affine,
    /// The extent of the clipping path.
    clip: Rect,
    /// A filled shape may leave what is under it visible, through a blend, a mask or a clip that is no rectangle.
    may_show_through: bool,
    alpha: f64,
    /// Of fills.
    ink: Ink,
    is_pattern: bool,
    fill_colour: Colour,
    stroke_colour: Colour,
    line_width: f64,
    font: Option<Rc<Font<'a>>>,
    text: text::Settings,
}

/// A sequence of marked content that is open.
struct Marked {
    is_hidden: bool,
    content_id: Option<i32>,
    /// The text that its glyphs stand for, and the first of them.
    actual_text: Option<(String, usize)>,
}

struct Painter<'i, 'a> {
    shared: &'i mut Interpreter<'a>,
    drawing: &'i mut Drawing,
    state: State<'a>,
    path: Path,
    clips_next: bool,
    text_matrix: Affine,
    line_matrix: Affine,
    marked: Vec<Marked>,
    forms: Vec<object::ObjectIdentifier>,
    instructions: usize,
}

/// What belongs to one stream.
struct Scope<'r, 'a> {
    resources: &'r Resources<'a>,
    saved: Vec<State<'a>>,
    fonts: HashMap<Vec<u8>, Option<Rc<Font<'a>>>>,
}

impl<'a> Interpreter<'a> {
    pub fn new(catalog: &Dict<'a>) -> Interpreter<'a> {
        let redraws_fields =
            catalog.get::<Dict>("AcroForm").and_then(|form| form.get("NeedAppearances")) == Some(true);
        Interpreter { fonts: Fonts::default(), layers: Layers::new(catalog), redraws_fields }
    }

    pub fn page(&mut self, page: &Page<'a>) -> Drawing {
        let mut drawing = Drawing::default();
        let mut content = Vec::new();
        let streams = one_or_many(page.raw(), "Contents");
        drawing.is_damaged = streams.is_empty()
            && page.raw().get::<Object>("Contents").is_none()
            && page.raw().contains_key("Contents");
        for stream in streams.into_iter().filter_map(Object::into_stream) {
            match stream.decoded_data() {
                Ok(data) => content.extend(data.iter().chain(b"\n")),
                Err(_) => drawing.is_damaged = true,
            }
        }
        self.painter(page, &mut drawing).run(content, page.resources());
        drawing
    }

    /// Draws an annotation's appearance so that it fills `area`, which is in the page's own coordinates.
    pub(super) fn appearance(
        &mut self,
        page: &Page<'a>,
        form: &Stream<'a>,
        area: Rect,
        may_show_through: bool,
        drawing: &mut Drawing,
    ) {
        let Some(bounds) = form.dict().get::<object::Rect>("BBox") else { return };
        let from = form_matrix(form).transform_rect_bbox(bounds.to_kurbo());
        let mut painter = self.painter(page, drawing);
        painter.state.transform *= Affine::translate(area.origin().to_vec2())
            * Affine::scale_non_uniform(area.width() / from.width(), area.height() / from.height())
            * Affine::translate(-from.origin().to_vec2());
        painter.state.may_show_through = may_show_through;
        painter.form(form, page.resources());
    }

    fn painter<'i>(&'i mut self, page: &Page<'a>, drawing: &'i mut Drawing) -> Painter<'i, 'a> {
        let (width, height) = page.render_dimensions();
        let state = State {
            transform: page.initial_transform(true).to_kurbo(),
            clip: Rect::new(0.0, 0.0, width.into(), height.into()),
            may_show_through: false,
            alpha: 1.0,
            ink: Ink::Black,
            is_pattern: false,
            fill_colour: Colour::BLACK,
            stroke_colour: Colour::BLACK,
            line_width: 1.0,
            font: None,
            text: text::Settings::default(),
        };
        Painter {
            shared: self,
            drawing,
            state,
            path: Path::default(),
            clips_next: false,
            text_matrix: Affine::IDENTITY,
            line_matrix: Affine::IDENTITY,
            marked: Vec::new(),
            forms: Vec::new(),
            instructions: 0,
        }
    }
}

fn form_matrix(form: &Stream) -> Affine {
    form.dict().get::<[f64; 6]>("Matrix").map_or(Affine::IDENTITY, Affine::new)
}

impl<'a> Painter<'_, 'a> {
    fn run(&mut self, mut content: Vec<u8>, resources: &Resources<'a>) {
        content.extend(END);
        let mut scope = Scope { resources, saved: Vec::new(), fonts: HashMap::default() };
        let mut numbers = Vec::new();
        let mut rest = &content[..];
        for _ in 0..MAX_RESUMPTIONS {
            let mut instructions = UntypedIter::new(rest);
            let mut read_up_to = 0;
            while let Some(instruction) = instructions.next() {
                if instruction.operator.ends_with(&END[1..]) {
                    return;
                }
                self.instructions += 1;
                if self.instructions > MAX_INSTRUCTIONS || self.drawing.glyphs.len() > MAX_GLYPHS {
                    self.drawing.is_damaged = true;
                    return;
                }
                let end = instruction.operator.as_ptr_range().end.addr().wrapping_sub(rest.as_ptr().addr());
                if end <= rest.len() {
                    read_up_to = end;
                }
                numbers.clear();
                numbers.extend(instruction.operands().filter_map(|operand| match operand {
                    Object::Number(number) => Some(number.as_f64()),
                    _ => None,
                }));
                self.obey(&instruction, &numbers, &mut scope);
            }
            self.drawing.is_damaged = true;
            rest = rest[read_up_to..].trim_ascii_start();
            let Some(line_end) = rest.iter().position(|byte| matches!(byte, b'\n' | b'\r')) else { return };
            rest = &rest[line_end..];
        }
    }

    fn obey(&mut self, instruction: &Instruction, numbers: &[f64], scope: &mut Scope<'_, 'a>) {
        let state = &mut self.state;
        let transform = state.transform;
        let at = |x: f64, y: f64| transform * Point::new(x, y);
        let name = match instruction.operands().next() {
            Some(Object::Name(name)) => Some(name),
            _ => None,
        };
        match (&instruction.operator[..], numbers) {
            (b"q", _) => scope.saved.push(state.clone()),
            (b"Q", _) => {
                if let Some(saved) = scope.saved.pop() {
                    *state = saved;
                }
            }
            (b"cm", &[.., a, b, c, d, e, f]) => state.transform *= Affine::new([a, b, c, d, e, f]),
            (b"w", &[width]) => state.line_width = width,
            (b"gs", _) => {
                if let Some(settings) = name.and_then(|name| scope.resources.get_ext_g_state(name)) {
                    self.set_graphics_state(&settings);
                }
            }
            (b"g" | b"rg" | b"k" | b"sc" | b"scn" | b"cs", _) => {
                // One component in a named space may be a tint or an index, so it says nothing.
                state.ink = match (&instruction.operator[..], numbers) {
                    (b"g", [1.0]) | (_, [1.0, 1.0, 1.0] | [0.0, 0.0, 0.0, 0.0]) => Ink::White,
                    (b"g", [0.0]) | (b"k", [_, _, _, 1.0]) | (_, [0.0, 0.0, 0.0]) => Ink::Black,
                    _ => Ink::Coloured,
                };
                state.is_pattern = instruction.operands().any(|operand| matches!(operand, Object::Name(_)))
                    && &instruction.operator[..] == b"scn";
                state.fill_colour = Colour::set_by(instruction.operator, numbers);
            }
            (operator @ (b"G" | b"RG" | b"K" | b"SC" | b"SCN" | b"CS"), _) => {
                state.stroke_colour = Colour::set_by(operator, numbers);
            }
            (b"m", &[.., x, y]) => self.path.move_to(at(x, y)),
            (b"l", &[.., x, y]) => self.path.line_to(at(x, y)),
            (b"c" | b"v" | b"y", _) => {
                self.path.curve_to(numbers.as_chunks().0.iter().map(|[x, y]| at(*x, *y)))
            }
            (b"h", _) => self.path.close(),
            (b"re", &[.., x, y, width, height]) => {
                self.path.move_to(at(x, y));
                for (x, y) in [(x + width, y), (x + width, y + height), (x, y + height), (x, y)] {
                    self.path.line_to(at(x, y));
                }
            }
            (b"W" | b"W*", _) => self.clips_next = true,
            (operator @ (b"S" | b"s" | b"f" | b"F" | b"f*" | b"B" | b"B*" | b"b" | b"b*" | b"n"), _) => {
                self.paint(operator[0]);
            }
            (b"sh", _) => self.drawing.backdrop(state.clip),
            (b"BI", _) => {
                if let Some(Object::Stream(picture)) = instruction.operands().next() {
                    self.picture(picture.dict());
                }
            }
            (b"Do", _) => match name.and_then(|name| scope.resources.get_x_object(name)) {
                Some(object) if has_name(object.dict(), "Subtype", "Image") => self.picture(object.dict()),
                Some(object) => self.form(&object, scope.resources),
                None => self.drawing.is_damaged = true,
            },
            (b"BMC" | b"BDC", _) => self.begin_marked(instruction, scope.resources),
            (b"EMC", _) => {
                if let Some(Marked { actual_text: Some((text, first)), .. }) = self.marked.pop() {
                    self.replace_text(first, &text);
                }
            }
            (b"Tf", &[.., size]) => {
                state.text.size = size;
                let Some(name) = name else { return };
                if !scope.fonts.contains_key(&name[..]) {
                    let font = self.shared.fonts.get(scope.resources.get_font(name).unwrap_or_default());
                    scope.fonts.insert(name.to_vec(), font);
                }
                state.font = scope.fonts[&name[..]].clone();
            }
            _ => self.obey_text(instruction, numbers),
        }
    }

    fn set_graphics_state(&mut self, settings: &Dict<'a>) {
        let state = &mut self.state;
        state.alpha = settings.get("ca").unwrap_or(state.alpha);
        let blends = text_at(settings, "BM").is_some_and(|mode| !matches!(&*mode, "Normal" | "Compatible"));
        state.may_show_through |=
            blends || settings.get::<Dict>("SMask").is_some() || settings.get::<bool>("op") == Some(true);
        if let [Object::Dict(font), Object::Number(size)] = &one_or_many(settings, "Font")[..] {
            state.font = self.shared.fonts.get(font.clone());
            state.text.size = size.as_f64();
        }
    }

    fn is_on_hidden_layer(&self) -> bool {
        self.marked.last().is_some_and(|marked| marked.is_hidden)
    }

    /// `operator` is the first letter of a painting operator.
    fn paint(&mut self, operator: u8) {
        let shows = !self.is_on_hidden_layer();
        let content_id = self.marked.last().and_then(|marked| marked.content_id);
        let state = &mut self.state;
        if matches!(operator, b's' | b'b') {
            self.path.close();
        }
        if shows && matches!(operator, b'f' | b'F' | b'B' | b'b') && state.alpha > 0.0 {
            let is_opaque = state.alpha >= 1.0 && !state.may_show_through && !state.is_pattern;
            self.drawing.fill(&self.path, state.ink, is_opaque, state.clip);
            let paint = Paint { colour: state.fill_colour, is_solid: true, content_id };
            self.drawing.shapes.paint(&self.path, paint, state.clip);
        }
        if shows && matches!(operator, b'S' | b's' | b'B' | b'b') {
            let width = state.line_width * state.transform.determinant().abs().sqrt();
            self.drawing.stroke(&self.path, width, state.clip);
            let paint = Paint { colour: state.stroke_colour, is_solid: false, content_id };
            self.drawing.shapes.paint(&self.path, paint, state.clip);
        }
        if std::mem::take(&mut self.clips_next)
            && let Some(bounds) = self.path.bounds()
        {
            state.clip = state.clip.intersect(bounds);
            state.may_show_through |= !self.path.is_rectangle();
        }
        self.path.clear();
    }

    fn picture(&mut self, picture: &Dict) {
        let area = self.state.transform.transform_rect_bbox(Rect::new(0.0, 0.0, 1.0, 1.0));
        let area = area.intersect(self.state.clip);
        if !self.is_on_hidden_layer() && area.area() > 0.0 {
            // A picture within a content stream has short keys.
            let is_bilevel = ["BitsPerComponent", "BPC"].iter().any(|key| picture.get::<u8>(key) == Some(1))
                || ["ImageMask", "IM"].iter().any(|key| picture.get::<bool>(key) == Some(true));
            self.drawing.picture(area, is_bilevel);
        }
    }

    fn form(&mut self, form: &Stream<'a>, outer: &Resources<'a>) {
        if self.forms.contains(&form.obj_id()) {
            return;
        }
        let Some(content) = form.decoded_data().ok().filter(|_| self.forms.len() < MAX_FORM_DEPTH) else {
            self.drawing.is_damaged = true;
            return;
        };
        let saved = self.state.clone();
        let open = self.marked.len();
        let state = &mut self.state;
        state.transform *= form_matrix(form);
        state.may_show_through |= state.alpha < 1.0;
        if let Some(bounds) = form.dict().get::<object::Rect>("BBox") {
            state.clip = state.clip.intersect(state.transform.transform_rect_bbox(bounds.to_kurbo()));
        }
        self.marked.push(Marked {
            is_hidden: self.is_on_hidden_layer() || self.shared.layers.hides_object(form.dict()),
            content_id: self.marked.last().and_then(|marked| marked.content_id),
            actual_text: None,
        });
        self.forms.push(form.obj_id());
        let resources = form.dict().get::<Dict>("Resources").map(Resources::new);
        self.run(content.into_owned(), resources.as_ref().unwrap_or(outer));
        self.forms.pop();
        self.marked.truncate(open);
        self.state = saved;
    }

    fn begin_marked(&mut self, instruction: &Instruction, resources: &Resources<'a>) {
        let properties = match instruction.operands().nth(1) {
            Some(Object::Name(name)) => resources.properties.get::<Dict>(name).unwrap_or_default(),
            Some(Object::Dict(properties)) => properties.clone(),
            _ => Dict::default(),
        };
        // The numbers within a form are not those of the page.
        let content_id = properties.get::<i32>("MCID").filter(|_| self.forms.is_empty());
        self.marked.push(Marked {
            is_hidden: self.is_on_hidden_layer() || self.shared.layers.hides(&properties),
            content_id: content_id.or(self.marked.last().and_then(|marked| marked.content_id)),
            actual_text: text_at(&properties, "ActualText").map(|text| (text, self.drawing.glyphs.len())),
        });
    }

    fn ink(&self) -> Ink {
        match self.state.text.mode {
            _ if self.is_on_hidden_layer() => Ink::Hidden,
            3 => Ink::Invisible,
            0 | 4 if self.state.alpha <= 0.0 => Ink::Invisible,
            0 | 4 if !self.state.may_show_through => self.state.ink,
            _ => Ink::Coloured,
        }
    }
}
