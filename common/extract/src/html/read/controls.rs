//! Form controls, by the value that they show.

use super::{Context, Reader};
use crate::html::dom::{Element, find, find_all, name_words, selector, tag, words};
use crate::html::tree::{Kind, Part};

/// The words by which a button is named as the title of what it unfolds.
const OPENERS: [&str; 5] = ["accordion", "collapse", "collapsible", "faq", "question"];

impl Reader<'_> {
    pub(super) fn control(&self, control: &Element<'_>, context: Context) -> Option<Part> {
        let inside = || self.children(&control.node, Context { in_control: true, ..context });
        if matches!(&*control.attribute("role"), "checkbox" | "radio" | "switch") && control.tag != *"input" {
            let mut parts = inside();
            parts
                .insert(0, Part::text(format!("{} ", tick_box(control.attribute("aria-checked") == "true"))));
            return Some(Part::new(Kind::Span, parts));
        }
        let value = match &*control.tag {
            "input" => input(control),
            "select" => chosen(control),
            "textarea" => control.node.text().to_string(),
            "progress" | "meter" if control.node.has_attr("value") => {
                let most = control.node.attr_or("max", "1");
                format!("{} of {most}", control.attribute("value"))
            }
            "button" if is_content(control, context) => return Some(Part::new(Kind::Span, inside())),
            "button" => String::new(),
            _ => return None,
        };
        Some(if value.trim().is_empty() { Part::default() } else { Part::text(format!(" {value} ")) })
    }
}

fn tick_box(is_ticked: bool) -> &'static str {
    if is_ticked { "☒" } else { "☐" }
}

fn input(input: &Element<'_>) -> String {
    // Themes fold their menus with boxes that are never shown.
    let is_latch = || {
        let names = name_words(&format!("{} {}", input.class, input.attribute("id")));
        input.attribute("role") == "button"
            || names
                .iter()
                .any(|word| ["toggle", "trigger", "menu", "nav", "sidebar", "toctree"].contains(&&**word))
    };
    match &*input.attribute("type").to_lowercase() {
        "checkbox" | "radio" if is_latch() && input.attribute("role") != "switch" => String::new(),
        "checkbox" | "radio" => tick_box(input.node.has_attr("checked")).to_owned(),
        "hidden" | "password" | "submit" | "reset" | "button" | "image" | "file" => String::new(),
        _ => input.attribute("value"),
    }
}

/// A closed list with no choice made shows its first option.
fn chosen(select: &Element<'_>) -> String {
    let options = find_all(&select.node, selector!("option"));
    let mut chosen: Vec<_> = options.iter().filter(|option| option.has_attr("selected")).collect();
    if !select.node.has_attr("multiple") {
        chosen = Vec::from_iter(chosen.pop().or(options.first()));
    }
    chosen.into_iter().map(words).collect::<Vec<_>>().join(", ")
}

/// A button that is a word of a sentence, or the title of what it unfolds. Any other only acts.
fn is_content(button: &Element<'_>, context: Context) -> bool {
    let is_in_sentence = button.node.parent().is_some_and(|parent| {
        tag(&parent) == *"p" && parent.children_it(false).any(|child| child.is_nonempty_text())
    });
    let names = ["class", "data-toggle", "data-bs-toggle"].map(|name| button.attribute(name)).join(" ");
    let is_named_so = name_words(&names).iter().any(|word| OPENERS.contains(&&**word));
    let unfolds = (button.node.has_attr("aria-expanded") || is_named_so)
        && !button.node.has_attr("aria-haspopup")
        || words(&button.node).ends_with('?')
        || find(&button.node, selector!("h1, h2, h3, h4, h5, h6")).is_some();
    let is_copier =
        ["class", "id", "title"].iter().any(|name| button.attribute(name).to_lowercase().contains("copy"));
    !is_copier && (context.in_heading || context.in_cell || is_in_sentence || unfolds)
}
