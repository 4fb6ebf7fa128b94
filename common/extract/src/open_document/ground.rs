//! What lies behind text, on which it depends whether white text is seen. Any doubt counts as a colour.

use roxmltree::Node;

use super::styles::{Format, sets_off_white};
use super::{Kind, Reader, characters, drawings, placement};
use crate::office::slides::geometry::{EMU_PER_POINT, Rectangle};
use crate::office::slides::ground::Patches;
use crate::xml::{attribute, children, descendants, find, name};

/// A stroke of six points or more, in EMU, can be the ground of text.
const BROAD_STROKE: f64 = 76_200.0;

impl<'a> Reader<'a, '_> {
    pub(super) fn is_white_on_white(&self, text: Node<'a, 'a>, format: Format<'a>) -> bool {
        if !format.is_white || format.is_set_off {
            return false;
        }
        let ground = text
            .ancestors()
            .skip(1)
            .find(|owner| self.white_grounds.contains(owner) || !self.is_clear(*owner));
        ground.is_some_and(|ground| self.white_grounds.contains(&ground))
    }

    /// Whether what is behind `owner` shows through it.
    fn is_clear(&self, owner: Node<'a, 'a>) -> bool {
        match name(owner) {
            "span" | "p" | "h" | "list" | "list-item" | "list-header" | "text-box" => true,
            _ if self.kind == Kind::Sheets => false,
            // On a slide, as in a sheet, a link has a colour of its own.
            "a" | "note" | "note-body" | "index-body" => self.kind == Kind::Text,
            "table-header-rows" | "table-rows" | "table-row-group" => true,
            "section" | "table-of-content" | "index-title" => {
                !self.has_background(owner, "section", "style-name")
            }
            "table-cell" => !self.has_background(owner, "table-cell", "style-name"),
            "table-row" => {
                !self.has_background(owner, "table-row", "style-name") && !self.shades_cells(owner)
            }
            "table" => self.is_clear_table(owner),
            _ => false,
        }
    }

    /// `reference` is the attribute of `user` that names its style.
    fn has_background(&self, user: Node<'a, 'a>, family: &'a str, reference: &str) -> bool {
        let mut styles = self.styles.lineage(user, family, attribute(user, reference));
        styles.any(|style| style.children().any(sets_off_white))
    }

    fn shades_cells(&self, row_or_column: Node<'a, 'a>) -> bool {
        self.has_background(row_or_column, "table-cell", "default-cell-style-name")
    }

    fn is_clear_table(&self, table: Node<'a, 'a>) -> bool {
        let is_clear_template = |wanted| {
            let mut templates =
                children(self.styles.shared, "styles").flat_map(|styles| children(styles, "table-template"));
            templates.find(|template| attribute(*template, "name") == Some(wanted)).is_some_and(|template| {
                !template.children().any(|part| self.has_background(part, "table-cell", "style-name"))
            })
        };
        let columns = table.children().take_while(|part| !name(*part).contains("row"));
        !self.has_background(table, "table", "style-name")
            && attribute(table, "template-name").is_none_or(is_clear_template)
            && !columns.flat_map(|part| part.descendants()).any(|column| self.shades_cells(column))
    }

    /// Whether nothing but their own styles colours the cells of the sheet `table`.
    pub(super) fn is_plain_sheet(&self, table: Node<'a, 'a>) -> bool {
        let is_paint = |node: Node<'_, '_>| {
            name(node) == "conditional-format" || attribute(node, "table-background") == Some("true")
        };
        self.has_white_pages && !table.descendants().any(is_paint)
    }

    /// Whether a condition or a number format may give a colour to `cell`, which has the style of that name.
    pub(super) fn may_be_recoloured(&self, cell: Node<'a, 'a>, style: Option<&'a str>) -> bool {
        self.styles.lineage(cell, "table-cell", style).any(|style| {
            let number =
                attribute(style, "data-style-name").and_then(|name| self.styles.get(cell, "data", name));
            find(style, &["map"]).is_some()
                || number.is_some_and(|number| self.styles.colours_numbers(number))
        })
    }

    /// The shapes of the slide `page` that have nothing but white behind their text.
    pub(super) fn shapes_on_white(&self, page: Node<'a, 'a>) -> Vec<Node<'a, 'a>> {
        let master = attribute(page, "master-page-name").and_then(|name| self.styles.master_page(name));
        let pages = || [page].into_iter().chain(master);
        let fill_of = |page| fill(&|wanted| self.styles.property(page, "drawing-page", wanted));
        let is_change = |node| {
            matches!(name(node), "animateColor" | "animateMotion" | "animateTransform")
                || attribute(node, "attributeName")
                    .is_some_and(|name| name.contains("color") || name.contains("fill"))
        };
        if !self.folder.is_empty()
            || pages().any(|page| fill_of(page) == Some(true))
            || page.descendants().any(is_change)
        {
            return Vec::new();
        }
        let mut patches = Patches::default();
        let mut clear = Vec::new();
        for owner in pages() {
            // A master's placeholders for titles and outlines are not drawn.
            let is_drawn = |shape: &Node<'_, '_>| {
                owner == page || !matches!(attribute(*shape, "class"), Some("title" | "outline" | "subtitle"))
            };
            for shape in members(owner).into_iter().filter(is_drawn) {
                let stroke =
                    self.graphic_property(shape, "stroke-width").and_then(placement::length).unwrap_or(0.0);
                if stroke >= BROAD_STROKE || self.paints(shape) {
                    patches.add(placement::bounds(shape).map(|bounds| bounds.grown(stroke + 1.0)));
                } else if owner == page {
                    clear.push(shape);
                }
            }
        }
        clear.retain(|shape| {
            patches.leave_white(placement::bounds(*shape).map(|bounds| self.with_overflow(*shape, bounds)))
        });
        clear
    }

    fn graphic_property(&self, shape: Node<'a, 'a>, wanted: &str) -> Option<&'a str> {
        self.shape_styles(shape).find_map(|style| attribute(find(style, &["graphic-properties"])?, wanted))
    }

    fn shape_styles(&self, shape: Node<'a, 'a>) -> impl Iterator<Item = Node<'a, 'a>> {
        self.styles
            .chain(shape, "graphic")
            .chain(self.styles.chain(shape, "presentation"))
            .chain(self.styles.default("graphic"))
    }

    /// Whether `shape` may show a colour other than that of its text, or gives its text a shadow or a relief.
    fn paints(&self, shape: Node<'a, 'a>) -> bool {
        let property = |wanted: &str| self.graphic_property(shape, wanted);
        let has_effect = property("shadow") == Some("visible")
            || self
                .shape_styles(shape)
                .filter_map(|style| find(style, &["text-properties"]))
                .any(sets_off_white);
        let is_filled = fill(&property);
        match (name(shape), shape.first_element_child()) {
            ("line" | "connector", _) => has_effect,
            ("frame", Some(content)) if name(content) == "text-box" => has_effect || is_filled == Some(true),
            ("frame", Some(content)) if name(content) == "table" => content.descendants().any(|part| {
                name(part).starts_with("table") && name(part) != "table-column" && !self.is_clear(part)
            }),
            ("frame" | "control" | "scene", _) => true,
            _ => has_effect || is_filled != Some(false),
        }
    }

    fn with_overflow(&self, shape: Node<'a, 'a>, bounds: Rectangle) -> Rectangle {
        let size_of = |owner: Node<'a, 'a>| {
            let mut styles =
                self.styles.chain(owner, if name(owner) == "span" { "text" } else { "paragraph" });
            placement::length(
                styles.find_map(|style| attribute(find(style, &["text-properties"])?, "font-size"))?,
            )
        };
        let line = |paragraph: Node<'a, 'a>| {
            let owners = paragraph.descendants().filter(Node::is_text).filter_map(|text| text.parent());
            let sizes: Option<Vec<_>> = owners.map(size_of).collect();
            let size =
                sizes.and_then(|sizes| sizes.into_iter().reduce(f64::max)).map(|size| size / EMU_PER_POINT);
            let breaks = std::iter::repeat_n((0, size), descendants(paragraph, "line-break").count());
            breaks.chain([(characters(paragraph).chars().count(), size)])
        };
        let wraps = self.graphic_property(shape, "wrap-option") != Some("no-wrap")
            && self.graphic_property(shape, "auto-grow-width") != Some("true");
        bounds.with_overflow(descendants(shape, "p").flat_map(line), wraps)
    }
}

/// Whether a page or a shape with these properties is filled with other than white, if they say.
fn fill<'p>(property: &dyn Fn(&str) -> Option<&'p str>) -> Option<bool> {
    Some(match property("fill")? {
        "none" => false,
        "solid" => !property("fill-color").is_some_and(|colour| colour.eq_ignore_ascii_case("#ffffff")),
        _ => true,
    })
}

/// The shapes of a page, with each group replaced by its members.
fn members<'a>(parent: Node<'a, 'a>) -> Vec<Node<'a, 'a>> {
    let shapes = parent.children().filter(|shape| drawings::is_shape(*shape) && name(*shape) != "layer-set");
    shapes.flat_map(|shape| if placement::is_group(shape) { members(shape) } else { vec![shape] }).collect()
}
