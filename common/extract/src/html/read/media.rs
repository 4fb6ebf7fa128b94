//! Pictures, and the marks of what a page embeds.

use common::text::{clip, one_line};
use url::Url;

use crate::html::dom::{Element, absolute, attribute, find, find_all, selector, words};
use crate::html::tree::{Kind, Part};
use crate::model::Inline;

/// Anything smaller counts visits.
const MIN_PIXELS: f32 = 4.0;

pub fn read(element: &Element<'_>, base: Option<&Url>) -> Option<Part> {
    let what = match &*element.tag {
        "img" | "amp-img" => "picture",
        "svg" => "drawing",
        "iframe" | "frame" | "amp-iframe" => "frame",
        "video" | "lite-youtube" | "amp-youtube" => "video",
        "audio" => "audio",
        "canvas" => "canvas",
        "object" | "embed" | "applet" => "embedded object",
        _ => return None,
    };
    if ["width", "height"].iter().any(|side| element.pixels(side).is_some_and(|pixels| pixels < MIN_PIXELS)) {
        return Some(Part::default());
    }
    let source = source(element, base);
    Some(match what {
        "picture" => picture(element, source),
        "drawing" => drawing(element),
        "frame" if source.is_none() && !element.node.has_attr("srcdoc") => Part::default(),
        _ => embedded(what, element, source),
    })
}

/// A script moves the address of what loads late into `src`.
fn source(element: &Element<'_>, base: Option<&Url>) -> Option<String> {
    let addresses =
        ["data-src", "data-lazy-src", "data-original", "src", "data"].map(|name| element.attribute(name));
    let inner = find(&element.node, selector!("source[src]")).map(|source| attribute(&source, "src"));
    addresses
        .into_iter()
        .chain(inner)
        .filter(|source| !source.is_empty())
        .find_map(|source| absolute(&source, base))
}

fn picture(image: &Element<'_>, source: Option<String>) -> Part {
    let mut description = one_line(&image.attribute("alt"));
    // Publishing tools fill in the file's name.
    if description.is_ascii()
        && !description.contains(' ')
        && description.matches(['-', '_', '.']).count() > 1
    {
        description.clear();
    }
    let is_ornament = image.attribute("role") == "presentation"
        || description.is_empty() && image.pixels("width").is_some_and(|width| width <= 48.0);
    if is_ornament || description.is_empty() && source.is_none() {
        return Part::default();
    }
    Part::leaf(Kind::Object(Inline::Picture { description, name: source.unwrap_or_default() }))
}

/// The labels of a diagram are given, but not how they are joined.
fn drawing(svg: &Element<'_>) -> Part {
    let labels = find_all(&svg.node, selector!("svg > title, svg > desc, text, foreignObject"));
    let labels = [svg.attribute("aria-label")].into_iter().chain(labels.iter().map(words));
    let labels: Vec<_> = labels.filter(|label| !label.is_empty()).collect();
    if labels.is_empty() && svg.attribute("aria-hidden") == "true" {
        return Part::default();
    }
    Part::new(Kind::Box, vec![Part::unread("drawing"), Part::text(format!(" {}", labels.join("; ")))])
}

fn embedded(what: &str, element: &Element<'_>, source: Option<String>) -> Part {
    let mut titles = ["title", "aria-label"].into_iter().map(|name| one_line(&element.attribute(name)));
    let title = titles.find(|title| !title.is_empty()).map(|title| clip(&title, 200).into_owned());
    let about = match source {
        Some(target) => Inline::Link { target, text: vec![Inline::plain(title.unwrap_or("source".into()))] },
        None => Inline::plain(title.unwrap_or_default()),
    };
    Part::new(Kind::Box, vec![Part::unread(what), Part::text(" "), Part::leaf(Kind::Object(about))])
}
