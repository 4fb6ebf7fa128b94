//! What lies over a page: form fields, links, comments and stamps.

use std::rc::Rc;

use hayro::hayro_interpret::{RectExt, TransformExt};
use hayro::hayro_syntax::object::{self, Array, Dict, Object, Stream};
use hayro::hayro_syntax::page::Page;
use hayro::kurbo::{Affine, Point, Rect};

use super::{Drawing, Interpreter, UNKNOWN, has_name, one_or_many, text_at, text_of};

pub const EMPTY_BOX: &str = "☐";
pub const TICKED_BOX: &str = "☒";

const HIDDEN_FLAGS: u32 = 1 << 1 | 1 << 5;
const PASSWORD_FLAG: u32 = 1 << 13;
const PUSH_BUTTON_FLAG: u32 = 1 << 16;
const COMB_FLAG: u32 = 1 << 24;
/// Of fields within fields.
const MAX_DEPTH: usize = 32;
const MAX_FILE_NODES: usize = 10_000;

#[derive(Default)]
pub struct Annotations {
    pub links: Vec<(Rect, Rc<str>)>,
    pub struck: Vec<Rect>,
    pub comments: Vec<Comment>,
    /// What fields and text boxes show, where no appearance draws it.
    pub values: Vec<(Rect, String)>,
    pub files: Vec<String>,
}

pub struct Comment {
    /// The end of the text that it is about, or its icon.
    pub place: Point,
    pub author: String,
    pub text: String,
}

/// Reads the annotations of `page`, and adds to `drawing` the text that they draw.
pub fn read<'a>(page: &Page<'a>, interpreter: &mut Interpreter<'a>, drawing: &mut Drawing) -> Annotations {
    let to_display = page.initial_transform(true).to_kurbo();
    let mut found = Annotations::default();
    for annotation in page.raw().get::<Array>("Annots").unwrap_or_default().filter_iter::<Dict>() {
        let is_hidden = annotation.get::<u32>("F").is_some_and(|flags| flags & HIDDEN_FLAGS != 0);
        let Some(bounds) = annotation.get::<object::Rect>("Rect").map(|bounds| bounds.to_kurbo().abs())
        else {
            continue;
        };
        let area = to_display.transform_rect_bbox(bounds);
        if is_hidden || !area.is_finite() || interpreter.layers.hides_object(&annotation) {
            continue;
        }
        let redraws_fields = interpreter.redraws_fields;
        // An appearance is drawn apart, so that it can be dropped.
        let mut drawn = |may_show_through| {
            let mut drawn = Drawing::default();
            if let Some(form) = appearance(&annotation) {
                interpreter.appearance(page, &form, bounds, may_show_through, &mut drawn);
            }
            drawn
        };
        // Tells whether the appearance shows text that can be read, and that says `value` if one is given.
        let mut draw = |value: Option<&str>| {
            let mut glyphs = drawn(true).glyphs;
            let text: String = glyphs.iter().map(|glyph| &*glyph.text).collect();
            let is_readable = !text.trim().is_empty()
                && !text.contains(UNKNOWN)
                && value.is_none_or(|value| without_spaces(value).eq(without_spaces(&text)));
            if is_readable {
                drawing.backdrop(area);
                drawing.glyphs.append(&mut glyphs);
            }
            is_readable
        };
        let contents = text_at(&annotation, "Contents").filter(|text| !text.trim().is_empty());
        match &*text_at(&annotation, "Subtype").unwrap_or_default() {
            "Popup" => {}
            "Link" => {
                if let Some(target) = annotation.get::<Dict>("A").and_then(|action| text_at(&action, "URI")) {
                    found.links.push((area, target.into()));
                }
            }
            "Widget" => {
                found.values.extend(field_value(&annotation, redraws_fields, draw).map(|value| (area, value)))
            }
            "FreeText" | "Watermark" => {
                if !draw(None) {
                    found.values.extend(contents.map(|text| (area, text)));
                }
            }
            kind => {
                let lines = marked_lines(&annotation, to_display);
                let end = lines.last().map_or(area.center(), |line| Point::new(line.x1, line.center().y));
                match kind {
                    "Stamp" if draw(None) => {}
                    // People tick a printed box with a pen or a stamp.
                    "Stamp" | "Ink" | "Line" | "PolyLine" => {
                        let strokes = drawn(true).shapes.all.into_iter().map(|shape| shape.bounds);
                        drawing.shapes.blot(strokes.reduce(|all, stroke| all.union(stroke)).unwrap_or(area));
                    }
                    // People black out text with a filled rectangle. Its blending may be stated outside its stream.
                    "Square" => {
                        let blends = annotation.contains_key("BM")
                            || annotation.get::<f64>("CA").is_some_and(|alpha| alpha < 1.0);
                        drawing.cover_with(&drawn(blends));
                    }
                    "StrikeOut" => found.struck.extend(if lines.is_empty() { vec![area] } else { lines }),
                    "FileAttachment" => {
                        found.files.extend(annotation.get::<Object>("FS").and_then(file_name))
                    }
                    _ => {}
                }
                let author = text_at(&annotation, "T").unwrap_or_default();
                found.comments.extend(contents.map(|text| Comment { place: end, author, text }));
            }
        }
    }
    found
}

fn without_spaces(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| !c.is_whitespace())
}

fn appearance<'a>(annotation: &Dict<'a>) -> Option<Stream<'a>> {
    match annotation.get::<Dict>("AP")?.get::<Object>("N")? {
        Object::Stream(form) => Some(form),
        Object::Dict(by_state) => by_state.get(text_at(annotation, "AS")?),
        _ => None,
    }
}

/// The stretches of text that a highlight or a strike covers.
fn marked_lines(annotation: &Dict, to_display: Affine) -> Vec<Rect> {
    let numbers = annotation.get::<Vec<f64>>("QuadPoints").unwrap_or_default();
    let extent = |&[a, b, c, d, e, f, g, h]: &[f64; 8]| {
        to_display
            .transform_rect_bbox(Rect::from_points((a, b), (c, d)).union(Rect::from_points((e, f), (g, h))))
    };
    numbers.as_chunks().0.iter().map(extent).collect()
}

/// The field itself or the nearest one around it that has `key`.
fn holder<'a>(field: &Dict<'a>, key: &str) -> Dict<'a> {
    let mut family = std::iter::successors(Some(field.clone()), |field| field.get("Parent")).take(MAX_DEPTH);
    family.find(|field| field.contains_key(key)).unwrap_or_default()
}

/// What a field shows, unless `draw` has drawn it. The appearance comes first, since it has the value's format,
/// but in a form that `is_redrawn` it counts only if it shows the value.
fn field_value(field: &Dict, is_redrawn: bool, mut draw: impl FnMut(Option<&str>) -> bool) -> Option<String> {
    let flags = holder(field, "Ff").get::<u32>("Ff").unwrap_or(0);
    let values: Vec<_> = one_or_many(&holder(field, "V"), "V").iter().filter_map(text_of).collect();
    let is = |kind| has_name(&holder(field, "FT"), "FT", kind);
    if is("Btn") && flags & PUSH_BUTTON_FLAG == 0 {
        let states = field.get::<Dict>("AP").and_then(|looks| looks.get::<Object>("N")?.into_dict());
        let state = text_at(field, "AS").or(values.into_iter().next());
        let is_ticked = state.is_some_and(|state| {
            let is_own_state =
                field.contains_key("AS") || states.is_none_or(|states| states.contains_key(&state));
            !state.is_empty() && state != "Off" && is_own_state
        });
        return Some(if is_ticked { TICKED_BOX } else { EMPTY_BOX }.to_owned());
    }
    // A script formats the value also when a viewer redraws it.
    let has_format = holder(field, "AA").get::<Dict>("AA").is_some_and(|actions| actions.contains_key("F"));
    let expected = (is_redrawn && !has_format && !values.is_empty()).then(|| values.concat());
    let value = if is("Ch") {
        // The appearance of a list shows the choices that were not made too.
        let options = one_or_many(&holder(field, "Opt"), "Opt");
        let label = |value: String| {
            let mut pairs = options.iter().filter_map(|option| option.clone().into_array());
            let label = pairs.find_map(|pair| {
                let mut texts = pair.iter::<Object>().filter_map(|text| text_of(&text));
                texts.next().filter(|stored| *stored == value).and(texts.next())
            });
            label.unwrap_or(value)
        };
        values.into_iter().map(label).collect::<Vec<_>>().join(", ")
    } else if flags & PASSWORD_FLAG != 0
        || ((flags & COMB_FLAG == 0 || values.is_empty()) && draw(expected.as_deref()))
    {
        return None;
    } else if is("Sig") && holder(field, "V").contains_key("V") {
        "(signed)".to_owned()
    } else {
        values.concat()
    };
    Some(value).filter(|value| !value.trim().is_empty())
}

fn file_name(file: Object) -> Option<String> {
    match file {
        Object::Dict(file) => text_at(&file, "UF").or_else(|| text_at(&file, "F")),
        name => text_of(&name),
    }
}

/// The names of the files that are attached to the document as a whole.
pub fn attached_files(catalog: &Dict) -> Vec<String> {
    let mut nodes =
        Vec::from_iter(catalog.get::<Dict>("Names").and_then(|names| names.get::<Dict>("EmbeddedFiles")));
    let mut names = Vec::new();
    for _ in 0..MAX_FILE_NODES {
        let Some(node) = nodes.pop() else { break };
        names.extend(one_or_many(&node, "Names").into_iter().skip(1).step_by(2).filter_map(file_name));
        nodes.extend(one_or_many(&node, "Kids").into_iter().filter_map(Object::into_dict));
        nodes.truncate(MAX_FILE_NODES);
    }
    names
}
