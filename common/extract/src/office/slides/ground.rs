//! What lies behind a slide's text, on which it depends whether white text is seen. Any doubt counts as a colour.

use std::collections::{HashMap, HashSet};

use roxmltree::Node;

use super::geometry::{Groups, Rectangle};
use super::templates::{Template, placeholder};
use crate::office::drawing::has_effect;
use crate::package::Relations;
use crate::xml::{attribute, children, descendants, elements, find, flag, name, number, parse};

/// Among more painted shapes than this, no place is searched for that is free of them.
const MAX_PATCHES: usize = 500;
/// An outline of six points or more can be the ground of text.
const BROAD_LINE: f64 = 76_200.0;
/// The ids of "No Style, No Grid" and "No Style, Table Grid".
const CLEAR_TABLE_STYLES: [&str; 2] =
    ["{2D5ABB26-0587-4C30-8999-92F81FD0307C}", "{5940675A-B579-460E-94D1-54222C63F5DA}"];

/// The places of a slide that are not white.
#[derive(Default, Clone)]
pub struct Patches {
    places: Vec<Rectangle>,
    may_be_anywhere: bool,
}

impl Patches {
    /// `None` is a place that is not known.
    pub fn add(&mut self, place: Option<Rectangle>) {
        match place.filter(|_| self.places.len() < MAX_PATCHES) {
            Some(place) => self.places.push(place),
            None => self.may_be_anywhere = true,
        }
    }

    pub fn leave_white(&self, place: Option<Rectangle>) -> bool {
        let is_free = |place: Rectangle| !self.places.iter().any(|patch| patch.overlaps(place));
        !self.may_be_anywhere && place.map_or(self.places.is_empty(), is_free)
    }
}

/// What a master's theme makes of the names of colours.
#[derive(Default, Clone)]
pub struct Scheme {
    /// The theme's names, such as `lt1`, of those that are white.
    whites: HashSet<String>,
    /// The theme's name for each of the master's, such as `bg1`.
    map: HashMap<String, String>,
    /// Whether the theme's first background is one plain colour.
    has_plain_background: bool,
}

impl Scheme {
    /// `theme` is the source of the master's theme.
    pub fn new(master: Node<'_, '_>, theme: &str) -> Scheme {
        let mut scheme =
            Scheme { map: find(master, &["clrMap"]).map(map).unwrap_or_default(), ..Scheme::default() };
        let Ok(theme) = parse(theme) else { return scheme };
        let first = |wanted| descendants(theme.root(), wanted).next();
        let colours = first("clrScheme").into_iter().flat_map(|colours| colours.children());
        scheme.whites =
            colours.filter(|colour| scheme.is_white(*colour)).map(|colour| name(colour).to_owned()).collect();
        let background = first("bgFillStyleLst").and_then(|list| list.first_element_child());
        scheme.has_plain_background = background
            .filter(|fill| name(*fill) == "solidFill")
            .and_then(|fill| fill.first_element_child())
            .is_some_and(|colour| {
                attribute(colour, "val") == Some("phClr") && colour.first_element_child().is_none()
            });
        scheme
    }

    /// Whether the colour that `holder` holds is white.
    pub fn is_white(&self, holder: Node<'_, '_>) -> bool {
        let Some(colour) = holder.first_element_child() else { return false };
        let value = attribute(colour, "lastClr").or(attribute(colour, "val")).unwrap_or_default();
        let is_white = match name(colour) {
            "schemeClr" => self.whites.contains(self.map.get(value).map_or(value, String::as_str)),
            _ => value.eq_ignore_ascii_case("FFFFFF") || value == "white",
        };
        is_white && colour.children().filter(Node::is_element).all(|change| name(change) == "alpha")
    }

    /// Whether the fill among `properties` is other than white, if they state one.
    fn fills(&self, properties: Node<'_, '_>) -> Option<bool> {
        properties.children().find_map(|fill| match name(fill) {
            "noFill" => Some(false),
            "solidFill" => Some(!self.is_white(fill)),
            "gradFill" | "blipFill" | "pattFill" | "grpFill" => Some(true),
            _ => None,
        })
    }

    /// Whether `shape` may show a colour other than that of its text, or gives its text a shadow or a relief.
    pub fn paints(&self, shape: Node<'_, '_>) -> bool {
        let is_styled =
            |part| find(shape, &["style", part]).is_some_and(|part| attribute(part, "idx") != Some("0"));
        let properties = find(shape, &["spPr"]);
        let has = |effect| properties.is_some_and(|properties| find(properties, &[effect]).is_some());
        let width = find(shape, &["spPr", "ln"]).and_then(|line| number(line, "w")).unwrap_or(0.0);
        match name(shape) {
            "sp" | "cxnSp" => {
                let is_filled =
                    properties.and_then(|properties| self.fills(properties)).unwrap_or(is_styled("fillRef"));
                (is_filled && name(shape) == "sp")
                    || width >= BROAD_LINE
                    || (name(shape) == "sp" && is_styled("effectRef") && !has("effectLst"))
                    || properties.into_iter().chain(find(shape, &["txBody", "bodyPr"])).any(has_effect)
            }
            _ => find(shape, &["graphic", "graphicData", "tbl"]).is_none_or(|table| self.paints_table(table)),
        }
    }

    fn paints_table(&self, table: Node<'_, '_>) -> bool {
        table.descendants().any(|node| match name(node) {
            "tableStyleId" => !CLEAR_TABLE_STYLES.contains(&node.text().unwrap_or_default()),
            "tableStyle" => true,
            "tblPr" | "tcPr" => self.fills(node) == Some(true),
            _ => false,
        })
    }

    fn is_white_background(&self, background: Node<'_, '_>) -> bool {
        match name(background) {
            "bgRef" => {
                attribute(background, "idx") == Some("1001")
                    && self.has_plain_background
                    && self.is_white(background)
            }
            _ => self.fills(background) == Some(false),
        }
    }
}

fn map(colours: Node<'_, '_>) -> HashMap<String, String> {
    colours.attributes().map(|colour| (colour.name().to_owned(), colour.value().to_owned())).collect()
}

/// What a slide, a layout or a master paints, together with what it inherits.
#[derive(Default, Clone)]
pub struct Ground {
    pub scheme: Scheme,
    is_coloured: bool,
    /// Whether names mean other colours than the master's, or colours and places change during the show.
    is_uncertain: bool,
    patches: Patches,
}

impl Ground {
    /// That which a master inherits.
    pub fn of_scheme(scheme: Scheme) -> Ground {
        let is_coloured = scheme.map.get("bg1").is_some_and(|colour| !scheme.whites.contains(colour));
        Ground { scheme, is_coloured, ..Ground::default() }
    }

    /// This ground with `page` over it. `layout` places the placeholders of a slide. A template's own are not drawn.
    pub fn under(mut self, page: Node<'_, '_>, relations: &Relations, layout: Option<&Template>) -> Ground {
        if let Some(background) = find(page, &["cSld", "bg"]).and_then(|holder| holder.first_element_child())
        {
            self.is_coloured = !self.scheme.is_white_background(background);
        }
        let is_change = |node: Node<'_, '_>| match name(node) {
            "attrName" => node.text().is_some_and(|name| name.contains("color") || name.contains("fill")),
            tag => matches!(tag, "animClr" | "animMotion" | "animScale" | "animRot"),
        };
        self.is_uncertain |= relations.of_type("themeOverride").next().is_some()
            || find(page, &["clrMapOvr", "overrideClrMapping"])
                .is_some_and(|mapping| map(mapping) != self.scheme.map)
            || children(page, "timing")
                .chain(children(page, "AlternateContent"))
                .any(|timing| timing.descendants().any(is_change));
        if flag(page, "showMasterSp") == Some(false) {
            self.patches = Patches::default();
        }
        if let Some(shapes) =
            find(page, &["cSld", "spTree"]).filter(|_| !self.is_coloured || layout.is_none())
        {
            self.add_patches(shapes, &mut Groups::default(), layout);
        }
        self
    }

    fn add_patches(&mut self, group: Node<'_, '_>, groups: &mut Groups, layout: Option<&Template>) {
        for shape in elements(group) {
            let inherited = match (name(shape), placeholder(shape), layout) {
                ("nvGrpSpPr" | "grpSpPr" | "extLst", ..) | (_, Some(_), None) => continue,
                ("grpSp", ..) => {
                    // A group's shadow falls from the text of its members too.
                    if find(shape, &["grpSpPr"]).is_some_and(has_effect) {
                        self.patches.add(Rectangle::of_shape(shape).map(|bounds| groups.place(bounds)));
                    }
                    groups.enter(shape);
                    self.add_patches(shape, groups, layout);
                    groups.leave();
                    continue;
                }
                (_, Some(mark), Some(layout)) => layout.inherited(mark),
                _ => Default::default(),
            };
            if inherited.is_painted || self.scheme.paints(shape) {
                let bounds =
                    Rectangle::of_shape(shape).map(|bounds| groups.place(bounds)).or(inherited.bounds);
                let width =
                    find(shape, &["spPr", "ln"]).and_then(|line| number::<u32>(line, "w")).unwrap_or(0);
                self.patches.add(bounds.map(|bounds| bounds.grown(f64::from(width) + 1.0)));
            }
        }
    }

    /// Whether there is nothing but white behind the text of `shape`, which stands at `bounds`.
    pub fn is_white_under(&self, shape: Node<'_, '_>, bounds: Option<Rectangle>) -> bool {
        !self.is_coloured
            && !self.is_uncertain
            && self.patches.leave_white(bounds.map(|bounds| with_overflow(shape, bounds)))
    }

    /// Only a colour that the run itself states counts. A link has the theme's colour for links.
    pub fn is_white_run(&self, run: Node<'_, '_>) -> bool {
        find(run, &["rPr", "solidFill"]).is_some_and(|fill| self.scheme.is_white(fill))
            && find(run, &["rPr", "hlinkClick"]).is_none()
    }
}

fn with_overflow(shape: Node<'_, '_>, bounds: Rectangle) -> Rectangle {
    let line = |paragraph: Node<'_, '_>| {
        let size = |text: Node<'_, '_>| Some(number::<u32>(find(text.parent()?, &["rPr"])?, "sz")? / 100 + 1);
        let characters =
            descendants(paragraph, "t").filter_map(|text| text.text()).flat_map(str::chars).count();
        let sizes: Option<Vec<_>> = descendants(paragraph, "t").map(size).collect();
        let size = sizes.and_then(|sizes| sizes.into_iter().max()).map(f64::from);
        let breaks = std::iter::repeat_n((0, size), descendants(paragraph, "br").count());
        breaks.chain([(characters, size)])
    };
    if descendants(shape, "t").next().is_none() {
        return bounds;
    }
    let wraps = find(shape, &["txBody", "bodyPr"]).and_then(|body| attribute(body, "wrap")) != Some("none");
    bounds.with_overflow(descendants(shape, "p").flat_map(line), wraps)
}
