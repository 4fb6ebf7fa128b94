//! Icons that carry a value, as their label or as a tick or a cross.

use common::text::one_line;
use dom_query::NodeRef;

use super::Context;
use crate::html::dom::{Element, attribute, find, name_words, selector, words};
use crate::html::tree::{Kind, Part};

const MAX_ICON_PIXELS: f32 = 64.0;
const MAX_LABEL_BYTES: usize = 80;
/// The words by which icon sets name themselves.
const SETS: [&str; 18] = [
    "icon",
    "icons",
    "fa",
    "fas",
    "far",
    "bi",
    "glyphicon",
    "octicon",
    "mdi",
    "lucide",
    "feather",
    "dashicons",
    "codicon",
    "tabler",
    "ti",
    "ri",
    "ph",
    "ion",
];
/// The words of an icon's name that tell only how it is drawn or stored.
const STYLES: &str = "svg png gif webp img image sd i ic md mark sign circle circled square fill filled solid outline \
    outlined line bold thick heavy small large lg sm o alt green red white black rounded px table cell";
const ABSENT: &str = "line outline fill bold icon icons img image table cell rounded";
/// How the outlines of Material's, GitHub's and Tailwind's ticks and crosses start, for sites that embed them unnamed.
const OUTLINES: [(&str, &str); 10] = [
    ("M21 7 9 19l-5.5", "✓"),
    ("m9 20.42-6.21", "✓"),
    ("M.41 13.41 6 19", "✓"),
    ("M13.78 4.22a", "✓"),
    ("M5 13l4 4L19 7", "✓"),
    ("M19 6.41 17.59 5", "✗"),
    ("M20 6.91 17.09 4", "✗"),
    ("M3.72 3.72a", "✗"),
    ("M6 18L18 6", "✗"),
    ("M6 18 18 6", "✗"),
];

pub fn read(element: &Element<'_>, context: Context) -> Option<Part> {
    let is_ligature = element
        .classes()
        .any(|class| class.starts_with("material-icons") || class.starts_with("material-symbols"));
    let label = match &*element.tag {
        "img" => return image(element, context),
        "svg" if is_drawing(element) => return None,
        "svg" => {
            label(element).or_else(|| find(&element.node, selector!("title")).map(|title| words(&title)))
        }
        _ if is_ligature || is_glyph(element, context) => label(element),
        _ => return None,
    };
    if context.in_control || context.in_heading {
        return Some(Part::default());
    }
    let label = label.or_else(|| label_of_wrapper(&element.node)).filter(|label| !label.is_empty());
    let is_for_the_eye = element.attribute("aria-hidden") == "true" && !context.in_cell;
    let ligature = if is_ligature { words(&element.node) } else { String::new() };
    let shape = shape(element);
    let names = ["data-icon", "data-lucide", "data-feather", "data-testid", "icon", "name"];
    let names = names.map(|name| element.attribute(name));
    let mut names =
        element.classes().chain(names.iter().map(String::as_str)).chain([&*ligature, file_name(&shape)]);
    let outline = OUTLINES.iter().find(|(start, _)| shape.starts_with(start)).map(|(_, sign)| *sign);
    Some(match (label.filter(|_| !is_for_the_eye), names.find_map(sign).or(outline)) {
        (Some(label), _) => as_word(element, &label),
        (None, Some(sign)) => as_word(element, sign),
        (None, None) if is_ligature && context.in_cell => as_word(element, &ligature),
        (None, None) => Part::leaf(Kind::Icon(format!("{} {shape}", element.class))),
    })
}

/// An icon stands apart from its neighbours without any space in the markup.
fn as_word(icon: &Element<'_>, text: &str) -> Part {
    let is_stop = |next: NodeRef<'_>| next.is_text() && next.text().starts_with(['.', ',', ';', ':', ')']);
    Part::text(format!(" {text}{}", if icon.node.next_sibling().is_some_and(is_stop) { "" } else { " " }))
}

/// A style sheet may draw the tick of a cell that holds nothing.
pub fn of_empty_cell(cell: &Element<'_>) -> Option<Part> {
    label(cell).or_else(|| cell.classes().find_map(sign).map(str::to_owned)).map(Part::text)
}

fn image(image: &Element<'_>, context: Context) -> Option<Part> {
    let alt = one_line(&image.attribute("alt"));
    let is_emoji = image.class.contains("emoji") || image.class.contains("smil");
    if is_emoji && !alt.is_empty() {
        return Some(Part::text(alt));
    }
    let sign = sign(file_name(&image.attribute("src"))).or_else(|| image.classes().find_map(sign));
    let is_small = image.pixels("width").is_some_and(|width| width <= 32.0);
    if context.in_control
        || !(is_small
            || sign.is_some() && (context.in_cell || image.pixels("width").is_none() && alt.is_empty()))
    {
        return None;
    }
    let label = Some(alt).filter(|alt| !alt.is_empty()).or_else(|| label(image));
    Some(match label.or(sign.map(str::to_owned)) {
        Some(label) => as_word(image, &label),
        None => Part::leaf(Kind::Icon(image.attribute("src"))),
    })
}

fn is_drawing(svg: &Element<'_>) -> bool {
    let is_large = |side| svg.pixels(side).is_some_and(|pixels| pixels > MAX_ICON_PIXELS);
    let is_named_icon = name_words(&svg.class).iter().any(|word| SETS.contains(&&**word));
    !is_named_icon
        && (is_large("width") && is_large("height")
            || find(&svg.node, selector!("text, foreignObject")).is_some())
}

/// An empty element that a font or a style sheet draws.
fn is_glyph(element: &Element<'_>, context: Context) -> bool {
    let may_be =
        matches!(&*element.tag, "i" | "span" | "em" | "div" | "abbr") || element.tag.ends_with("icon");
    let is_private = |c: char| c.is_whitespace() || ('\u{e000}'..='\u{f8ff}').contains(&c);
    if !may_be || element.node.first_element_child().is_some() || !element.node.text().chars().all(is_private)
    {
        return false;
    }
    element.tag.ends_with("icon")
        || element.attribute("role") == "img"
        || name_words(&element.class).iter().any(|word| SETS.contains(&&**word))
        || context.in_cell
            && (label(element).is_some() || element.classes().any(|class| sign(class).is_some()))
}

fn label(element: &Element<'_>) -> Option<String> {
    let labels = ["aria-label", "title", "alt"].into_iter().map(|name| one_line(&element.attribute(name)));
    labels.into_iter().find(|label| !label.is_empty() && label.len() <= MAX_LABEL_BYTES)
}

fn label_of_wrapper(icon: &NodeRef<'_>) -> Option<String> {
    let wrapper = Element::of(icon.parent()?);
    let is_alone = icon.prev_element_sibling().is_none() && icon.next_element_sibling().is_none();
    label(&wrapper).filter(|_| is_alone && wrapper.tag != *"td" && wrapper.node.text().trim().is_empty())
}

/// The symbol that an `svg` refers to, or its outlines.
fn shape(icon: &Element<'_>) -> String {
    let parts = icon.node.descendants_it().filter(NodeRef::is_element);
    parts.flat_map(|part| ["href", "xlink:href", "d", "points"].map(|name| attribute(&part, name))).collect()
}

fn file_name(address: &str) -> &str {
    let path = address.split('?').next().unwrap_or_default();
    path.rsplit(['/', '#']).next().filter(|name| name.len() <= MAX_LABEL_BYTES).unwrap_or_default()
}

/// The whole name must mean it: `fa-x-twitter` is no cross.
fn sign(name: &str) -> Option<&'static str> {
    let mut words = name_words(name);
    // `no-line` and `no-image.png` name what is absent, and `x1` is a generated class.
    let is_absence =
        words.windows(2).any(|pair| pair[0] == "no" && ABSENT.split(' ').any(|word| word == pair[1]));
    if is_absence || words == ["x"] && name.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    words.retain(|word| !SETS.contains(&&**word) && !STYLES.split(' ').any(|style| style == word));
    Some(match &*words.join("-") {
        "check" | "checkmark" | "checked" | "tick" | "yes" | "ok" | "done" | "supported" | "check-box" => "✓",
        "x" | "xmark" | "times" | "cross" | "close" | "no" | "cancel" | "unsupported" | "not-supported" => {
            "✗"
        }
        "warning" | "exclamation-triangle" | "triangle-exclamation" | "alert-triangle" => "⚠",
        _ => return None,
    })
}
