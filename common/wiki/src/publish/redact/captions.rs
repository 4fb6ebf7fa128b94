//! The arguments that an element shows as text, such as the name of a tab.

use super::{Context, visibility};
use crate::markup::lists;
use crate::page::embedded::{Attribute, Element, Syntax};

const CAPTIONS: &str = "alt caption header label text";
const MAX_CAPTIONS: usize = 4;

pub(super) fn of(element: &Element<'_>, context: &Context<'_>) -> String {
    let is_html = element.syntax == Syntax::Tag && visibility::html(element.name).is_some();
    let is_text = |value: &&str| !value.is_empty() && !value.contains(['/', '{', '<']);
    let named = |names: &str| -> Vec<_> {
        let attributes = element.attributes().filter(|attribute| lists(names, attribute.name));
        attributes.map(|Attribute { value, .. }| value).filter(is_text).take(MAX_CAPTIONS).collect()
    };
    let mut captions = named(if is_html { "alt" } else { CAPTIONS });
    if captions.is_empty() && !is_html && visibility::frames_text(element.name) {
        captions = named("title");
        // Tabs and the fields of an API are called by their names.
        if captions.is_empty() && element.closing.is_some() && visibility::has_word("field tab", element.name)
        {
            captions = named("name value path query body");
            let is_positional = !element.arguments.contains('=');
            captions.extend(element.strings().take(usize::from(is_positional)).filter(is_text));
        }
    }
    // Any other argument may name the page that a caption is the title of.
    let is_barred = || {
        visibility::is_hidden(element)
            || visibility::has_hiding_word(element.name)
            || element.strings().any(|text| !captions.contains(&text) && context.names_withheld_page(text))
    };
    match element.closing {
        _ if captions.is_empty() || is_barred() => String::new(),
        Some(_) => captions.join(", ") + ": ",
        None => captions.join(", "),
    }
}
