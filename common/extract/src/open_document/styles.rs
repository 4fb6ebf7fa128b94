//! What styles say about meaning: emphasis, fonts, what is hidden, and the part that a paragraph plays.

use std::collections::HashMap;

use roxmltree::{Attribute, Node};

use super::Kind;
use crate::model::paragraphs::{Role, is_monospaced};
use crate::model::{Position, Style};
use crate::xml::{attribute, children, find, name};

/// A longer chain of parents is a loop.
const MAX_ANCESTORS: usize = 32;

/// How a run of text is set.
#[derive(Default, Clone, Copy)]
pub struct Format<'a> {
    pub style: Style,
    pub font: &'a str,
    pub has_code_style: bool,
    pub is_hidden: bool,
    pub is_white: bool,
    /// Whether a background or an effect would show white text.
    pub is_set_off: bool,
}

/// A style's family and name. The family of a list's style is `list`, and that of a number format is `data`.
type Key<'a> = (&'a str, &'a str);

pub struct Styles<'a> {
    /// The root of `styles.xml`.
    pub shared: Node<'a, 'a>,
    named: HashMap<Key<'a>, Node<'a, 'a>>,
    /// The content and the master pages each have automatic styles of their own, whose names may be the same.
    of_content: HashMap<Key<'a>, Node<'a, 'a>>,
    of_masters: HashMap<Key<'a>, Node<'a, 'a>>,
    fonts: HashMap<&'a str, &'a str>,
    master_pages: HashMap<&'a str, Node<'a, 'a>>,
    /// The font of ordinary text, which marks no code even if it is a typewriter's. In a sheet, no font does.
    usual_font: Option<&'a str>,
}

impl<'a> Styles<'a> {
    pub fn new(content: Node<'a, 'a>, shared: Node<'a, 'a>, kind: Kind) -> Styles<'a> {
        let within = |root, group| children(root, group).flat_map(|group| group.children());
        let keyed = |style: Node<'a, 'a>| {
            let family = match name(style) {
                "list-style" => "list",
                "number-style" | "currency-style" | "percentage-style" | "date-style" | "time-style"
                | "boolean-style" | "text-style" => "data",
                _ => attribute(style, "family")?,
            };
            Some(((family, attribute(style, "name")?), style))
        };
        let faces = within(shared, "font-face-decls").chain(within(content, "font-face-decls"));
        let masters = within(shared, "master-styles").filter(|page| name(*page) == "master-page");
        let mut styles = Styles {
            shared,
            usual_font: None,
            named: within(shared, "styles").filter_map(keyed).collect(),
            of_content: within(content, "automatic-styles").filter_map(keyed).collect(),
            of_masters: within(shared, "automatic-styles").filter_map(keyed).collect(),
            fonts: faces
                .filter_map(|face| attribute(face, "name").zip(attribute(face, "font-family")))
                .collect(),
            master_pages: masters.filter_map(|page| Some((attribute(page, "name")?, page))).collect(),
        };
        styles.usual_font = (kind != Kind::Sheets).then(|| styles.standard_font().unwrap_or_default());
        styles
    }

    fn standard_font(&self) -> Option<&'a str> {
        let standard = self.named.get(&("paragraph", "Standard")).copied();
        standard.into_iter().chain(self.default("paragraph")).find_map(|style| {
            let text = find(style, &["text-properties"])?;
            Some(self.font(attribute(text, "font-name").or(attribute(text, "font-family"))?))
        })
    }

    /// What holds where no style of `family` says otherwise.
    pub fn default(&self, family: &str) -> Option<Node<'a, 'a>> {
        children(find(self.shared, &["styles"])?, "default-style")
            .find(|style| attribute(*style, "family") == Some(family))
    }

    pub fn master_page(&self, name: &str) -> Option<Node<'a, 'a>> {
        self.master_pages.get(name).copied()
    }

    /// The style that `user` means by that name.
    pub fn get(&self, user: Node<'a, 'a>, family: &'a str, name: &'a str) -> Option<Node<'a, 'a>> {
        let is_on_master = std::ptr::eq(user.document(), self.shared.document());
        let automatic = if is_on_master { &self.of_masters } else { &self.of_content };
        automatic.get(&(family, name)).or_else(|| self.named.get(&(family, name))).copied()
    }

    /// The style of `user`, and then its ancestors.
    pub fn chain(&self, user: Node<'a, 'a>, family: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
        self.lineage(user, family, attribute(user, "style-name"))
    }

    /// The style that `user` means by that name, and then its ancestors.
    pub fn lineage(
        &self,
        user: Node<'a, 'a>,
        family: &'a str,
        name: Option<&'a str>,
    ) -> impl Iterator<Item = Node<'a, 'a>> {
        let first = name.and_then(|name| self.get(user, family, name));
        let parent = move |style: &Node<'a, 'a>| {
            self.named.get(&(family, attribute(*style, "parent-style-name")?)).copied()
        };
        std::iter::successors(first, parent).take(MAX_ANCESTORS)
    }

    /// An attribute of the style itself, such as `list-style-name`.
    pub fn setting(&self, user: Node<'a, 'a>, family: &'a str, wanted: &str) -> Option<&'a str> {
        self.chain(user, family).find_map(|style| attribute(style, wanted))
    }

    /// An attribute of the style's properties for its own family, such as a table's `display`.
    pub fn property(&self, user: Node<'a, 'a>, family: &'a str, wanted: &str) -> Option<&'a str> {
        let groups = self.chain(user, family).flat_map(|style| style.children());
        groups.filter(|group| name(*group).starts_with(family)).find_map(|group| attribute(group, wanted))
    }

    /// The format of the text within `user`, where the text around it has the format `outer`.
    pub fn format(&self, user: Node<'a, 'a>, family: &'a str, outer: Format<'a>) -> Format<'a> {
        self.format_as(user, family, attribute(user, "style-name"), outer)
    }

    /// As [`Styles::format`], where `user` has the style of that name.
    pub fn format_as(
        &self,
        user: Node<'a, 'a>,
        family: &'a str,
        name: Option<&'a str>,
        outer: Format<'a>,
    ) -> Format<'a> {
        let mut format = outer;
        let chain: Vec<_> = self.lineage(user, family, name).collect();
        for style in chain.into_iter().rev() {
            format.has_code_style |= family == "text" && role_of(style) == Some(Role::Code);
            format.is_set_off |= style.children().any(sets_off_white);
            for property in find(style, &["text-properties"]).iter().flat_map(Node::attributes) {
                let value = property.value();
                match property.name() {
                    "font-weight" => {
                        format.style.bold =
                            value == "bold" || value.parse().is_ok_and(|weight: u32| weight >= 600)
                    }
                    "font-style" => format.style.italic = value != "normal",
                    "text-line-through-style" => format.style.struck = value != "none",
                    "text-underline-style" => format.style.underlined = value != "none",
                    "text-position" => format.style.position = position(value),
                    "display" => format.is_hidden = value == "none",
                    "color" => {
                        format.is_white =
                            value.eq_ignore_ascii_case("#ffffff") && !has_automatic_colour(style)
                    }
                    "use-window-font-color" if value == "true" => format.is_white = false,
                    "font-name" => format.font = self.font(value),
                    "font-family" => format.font = value.trim_matches(['\'', '"']),
                    _ => {}
                }
            }
        }
        let has_code_font =
            is_monospaced(format.font) && self.usual_font.is_some_and(|usual| usual != format.font);
        format.style.code = format.has_code_style || has_code_font;
        format
    }

    /// Whether the number format `format` has a colour in any of its sections.
    pub fn colours_numbers(&self, format: Node<'a, 'a>) -> bool {
        let section = |map| self.get(format, "data", attribute(map, "apply-style-name")?);
        let mut sections = children(format, "map").filter_map(section).chain([format]);
        sections.any(|section| find(section, &["text-properties"]).is_some())
    }

    /// Whether some page has a background, or a shape behind its text.
    pub fn has_backdrop(&self, kind: Kind) -> bool {
        let is_behind = |group: Node<'_, '_>| match name(group) {
            // Every spreadsheet has the page style "Report", whose header is grey.
            tag if kind == Kind::Sheets => tag == "page-layout-properties" && sets_off_white(group),
            "page-layout-properties" | "header-footer-properties" | "drawing-page-properties" => {
                sets_off_white(group)
            }
            _ => attribute(group, "run-through") == Some("background"),
        };
        self.of_content.values().flat_map(Node::children).chain(self.shared.descendants()).any(is_behind)
    }

    /// The family of the font that is declared as `name`.
    pub fn font(&self, name: &'a str) -> &'a str {
        self.fonts.get(name).copied().unwrap_or(name).trim_matches(['\'', '"'])
    }

    /// A subtitle's style may be derived from the title's, so only a paragraph's nearest named style counts.
    pub fn role(&self, paragraph: Node<'a, 'a>) -> Option<Role> {
        let is_named = |style: &Node<'a, 'a>| style.parent().is_some_and(|group| name(group) == "styles");
        role_of(self.chain(paragraph, "paragraph").find(is_named)?)
    }
}

fn has_automatic_colour(style: Node<'_, '_>) -> bool {
    find(style, &["text-properties"]).and_then(|text| attribute(text, "use-window-font-color"))
        == Some("true")
}

/// Whether a group of properties has a background or an effect that would show white text.
pub fn sets_off_white(group: Node<'_, '_>) -> bool {
    let sets_off = |property: Attribute<'_, '_>| match property.name() {
        "background-color" => !matches!(&*property.value().to_ascii_lowercase(), "transparent" | "#ffffff"),
        "fill" | "text-shadow" | "font-relief" => property.value() != "none",
        "text-outline" => property.value() == "true",
        _ => false,
    };
    group.attributes().any(sets_off)
        || children(group, "background-image")
            .any(|image| image.has_children() || attribute(image, "href").is_some())
}

fn role_of(style: Node<'_, '_>) -> Option<Role> {
    Role::of_style(&attribute(style, "name")?.replace("_20_", " "))
}

/// `value` is `super`, `sub` or a percentage by which text is raised, and then a size.
fn position(value: &str) -> Position {
    match value.split(' ').next().unwrap_or_default().trim_end_matches('%') {
        "super" => Position::Superscript,
        "sub" => Position::Subscript,
        // Text of full size that is moved a little is only being aligned.
        _ if value.ends_with(" 100%") => Position::Baseline,
        raised => match raised.parse::<f32>().unwrap_or(0.0) {
            ..0.0 => Position::Subscript,
            0.0 => Position::Baseline,
            _ => Position::Superscript,
        },
    }
}
