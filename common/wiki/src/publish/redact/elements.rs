//! Taking out comments, tags, shortcodes and template code, with all content that is not known to be shown.

use std::cell::LazyCell;
use std::ops::Range;

use super::links::stand_in_target;
use super::visibility::{self, Html};
use super::{Context, Cut, captions, fences};
use crate::markup::{BLANK_LINE, Lookahead, ends_line, joined, lists, span_at, starts_line};
use crate::page::embedded::{self, Element, Syntax};
use crate::page::{BlockKind, LinkKind, Structure};
use crate::path;
use crate::publish::reach::Reach;

/// Without these tags a value would change, as 10<sup>3</sup> would to 103.
const MEANINGFUL_TAGS: &str = "del s strike sub sup";
const LINKING_ATTRIBUTES: &str = "doc href link page ref relref to url";
const CODE_SHORTCODES: &str = "code-toggle highlight";
const FENCE: &str = "````";
/// Stands for a value that the site fills in.
const VALUE: &str = "[value]";

pub(super) fn cuts(text: &str, context: &Context<'_>) -> Vec<Cut> {
    nested_cuts(text, context, 0)
}

/// `nesting` counts the fences that `text` is within.
pub(super) fn nested_cuts(text: &str, context: &Context<'_>, nesting: usize) -> Vec<Cut> {
    if !embedded::may_be_in(text) && !["```", "~~~", "%%"].iter().any(|mark| text.contains(mark)) {
        return Vec::new();
    }
    let structure = Structure::cautious(text, context.is_mdx);
    let mut cutter = Cutter {
        text,
        context,
        cuts: structure.comments.iter().cloned().map(Cut::out).collect(),
        blank_line: Lookahead::new(&BLANK_LINE, text),
        rows: Vec::new(),
        drops_definition: false,
    };
    for block in &structure.blocks {
        if let BlockKind::Fence(info) = &block.kind {
            cutter.cuts.extend(fences::cuts(text, info, block.span.clone(), context, nesting));
        }
    }
    // Blocks with no blank line between them count as one, as the items of a list do.
    let with_line_end = |span: &Range<usize>| {
        span.start..text.ceil_char_boundary(span.start + text[span.clone()].trim_end().len() + 1)
    };
    let runs =
        LazyCell::new(|| joined(structure.blocks.iter().map(|block| with_line_end(&block.span)).collect()));
    for element in embedded::elements(text, &structure, context.is_mdx) {
        if element.syntax == Syntax::AttributeList && visibility::is_hidden(&element) {
            cutter.cuts.extend(span_at(&runs, element.opening.start).cloned().map(Cut::out));
        }
        cutter.element(&element);
    }
    cutter.cuts
}

/// The length of the `:name: value` lines that open the content of a directive of MyST, from the end of its first
/// line. `None` if they hide the directive, or make it a link to a withheld page.
pub(super) fn directive_options(content: &str, context: &Context<'_>) -> Option<usize> {
    let mut length = 0;
    for line in content.split('\n').skip(1) {
        let option = line.trim_start().strip_prefix(':').and_then(|option| option.split_once(": "));
        let Some((name, value)) = option.filter(|(name, _)| !name.is_empty() && !name.contains([' ', ':']))
        else {
            break;
        };
        if (name == "link" && context.names_withheld_page(value))
            || (name == "class" && visibility::has_hiding_class(value))
        {
            return None;
        }
        length += 1 + line.len();
    }
    Some(length)
}

struct Cutter<'a> {
    text: &'a str,
    context: &'a Context<'a>,
    cuts: Vec<Cut>,
    blank_line: Lookahead<'a>,
    /// The rows, items and terms of HTML that have opened, the innermost last.
    rows: Vec<Range<usize>>,
    /// The latest `<dt>` was the entry of a withheld page, so its `<dd>` goes too.
    drops_definition: bool,
}

impl Cutter<'_> {
    fn element(&mut self, element: &Element<'_>) {
        let opening = element.opening.clone();
        if element.syntax != Syntax::Tag && is_destination(self.text, opening.start) {
            return self.cuts.push(Cut::to(opening, templated_target(element, self.context)));
        }
        match element.syntax {
            Syntax::Expression => self.expression(element),
            Syntax::AttributeList | Syntax::Instruction => self.cuts.push(Cut::out(opening)),
            Syntax::Tag if self.is_prose(element) => {}
            _ if self.hides_content(element) => self.cut_whole(element),
            // The mark of a container is short, and says what kind of remark follows.
            Syntax::Container if !element.arguments.contains(['{', '}', '=']) => {}
            Syntax::Container => match directive_options(&self.text[opening.end..], self.context) {
                Some(length) => {
                    self.cuts.push(Cut::out(opening.end..opening.end + length));
                    self.unwrap(element);
                }
                None => self.cut_whole(element),
            },
            Syntax::Shortcode if element.name == "param" => self.cuts.push(Cut::to(opening, VALUE)),
            _ => match &element.closing {
                // Hugo and Jekyll show what is inside these as code.
                Some(closing)
                    if lists(CODE_SHORTCODES, element.name)
                        && element.syntax != Syntax::Tag
                        && starts_line(self.text, opening.start)
                        && starts_line(self.text, closing.start) =>
                {
                    self.cuts.extend([Cut::to(opening, FENCE), Cut::to(closing.clone(), FENCE)]);
                }
                _ => self.unwrap(element),
            },
        }
    }

    /// An element that is never closed takes the rest of the page.
    fn cut_whole(&mut self, element: &Element<'_>) {
        let end = element.closing.as_ref().map_or(self.text.len(), |closing| closing.end);
        self.cuts.push(Cut::out(element.opening.start..end));
    }

    /// `{{name}}` is as likely a placeholder that the page explains. `{{xref("a/b", "label")}}` shows its label.
    fn expression(&mut self, element: &Element<'_>) {
        if element.arguments.is_empty() && !element.name.contains(['/', '.']) {
            return;
        }
        let is_macro = element.arguments.trim_start().starts_with('(');
        let stand_in = match element.strings().last() {
            _ if !is_macro && !element.name.is_empty() => VALUE,
            _ if !is_macro || element.strings().any(|text| self.context.names_withheld_page(text)) => "",
            label => label.filter(|label| !label.contains(['/', '\n', '<'])).unwrap_or_default(),
        };
        self.cuts.push(Cut::to(element.opening.clone(), stand_in));
    }

    /// Whether a tag is more likely text, as in `Vec<String>`, `<file to upload>` or "a <script> tag".
    fn is_prose(&self, tag: &Element<'_>) -> bool {
        let html = visibility::html(tag.name);
        let is_bare = tag.arguments.is_empty();
        if tag.closing.is_some() || tag.is_empty {
            return match html {
                Some(_) => is_bare && lists(MEANINGFUL_TAGS, tag.name),
                // Browsers show what is in an element that they do not know, so this is a sample of XML.
                None => is_bare && is_unknown_to_browsers(tag.name) && !visibility::has_hiding_word(tag.name),
            };
        }
        let opens_line = starts_line(self.text, tag.opening.start);
        let is_alone = opens_line && ends_line(self.text, tag.opening.end);
        let wraps_text =
            opens_line && is_bare && self.text[tag.opening.end..].starts_with(char::is_alphanumeric);
        let is_markup = tag.arguments.contains(['=', '{'])
            || tag.arguments.trim() == "hidden"
            || (is_bare && lists("br hr wbr", tag.name))
            || (opens_line && lists("li p script style td th", tag.name) && is_bare)
            || ((is_alone || wraps_text) && (html.is_some() || visibility::has_hiding_word(tag.name)));
        !is_markup
    }

    fn hides_content(&self, element: &Element<'_>) -> bool {
        let (name, is_closed) = (element.name, element.closing.is_some());
        let html = visibility::html(name).filter(|_| element.syntax == Syntax::Tag);
        if element.is_empty || html == Some(Html::Void) {
            return false;
        }
        match (html, element.syntax) {
            (Some(html), _) => {
                html == Html::Unshown
                    || visibility::is_hidden(element)
                    || (name == "dd" && self.drops_definition)
            }
            (_, Syntax::Container) => {
                visibility::has_hiding_word(name)
                    || (element.arguments.contains('}') && visibility::is_hidden(element))
            }
            (_, Syntax::Statement) if !is_closed => {
                (name.starts_with("if") || lists("capture unless", name))
                    && starts_line(self.text, element.opening.start)
            }
            (_, Syntax::Tag) if !is_closed => {
                visibility::has_hiding_word(name) && element.arguments.is_empty()
            }
            _ if !is_closed => false,
            (_, Syntax::Statement) if name.starts_with("if") || name == "block" => true,
            (_, Syntax::Tag) if is_unknown_to_browsers(name) => {
                visibility::has_hiding_word(name) || visibility::is_hidden(element)
            }
            _ => {
                visibility::is_hidden(element)
                    || !(visibility::frames_text(name) || (self.context.shows)(name))
            }
        }
    }

    /// Removes an element's tags and leaves its content, unless that is the label of a link that must go.
    fn unwrap(&mut self, element: &Element<'_>) {
        let (opening, name) = (element.opening.clone(), element.name.to_lowercase());
        let end = match &element.closing {
            Some(closing) => closing.end,
            None if element.is_empty || element.syntax != Syntax::Tag => opening.end,
            None => self.blank_line.start_from(opening.end),
        };
        while self.rows.pop_if(|row| row.end <= opening.start).is_some() {}
        if lists("dt li tr", &name) {
            self.rows.push(opening.start..end);
            self.drops_definition = false;
        }
        let after = match self.reach(element) {
            Some(Reach::Withheld) if !self.rows.is_empty() => {
                self.drops_definition = true;
                return self.cuts.extend(self.rows.last().cloned().map(Cut::out));
            }
            Some(reach @ (Reach::Withheld | Reach::Unknown)) => {
                return self
                    .cuts
                    .push(Cut::to(opening.start..end, format!("[link]({})", stand_in_target(&reach))));
            }
            Some(Reach::Public(address)) => format!(" ({address})"),
            _ => separator(element.name).to_owned(),
        };
        let mut before = captions::of(element, self.context);
        match element.closing.clone() {
            Some(closing) => self.cuts.push(Cut::to(closing, after)),
            None => before += &after,
        }
        self.cuts.push(Cut::to(opening, before));
    }

    /// Where an element leads, if it is a link. Themes have many names for the argument that says so.
    fn reach(&self, element: &Element<'_>) -> Option<Reach> {
        let mut attributes = element.attributes();
        if let Some(target) = attributes
            .find(|attribute| lists(LINKING_ATTRIBUTES, attribute.name) && !attribute.value.is_empty())
        {
            return Some(attribute_reach(target.value, self.context));
        }
        let mut paths = element.strings().filter(|text| text.contains('/') || path::is_page(text));
        let is_barred = element.closing.is_some() && paths.any(|text| self.context.names_withheld_page(text));
        is_barred.then_some(Reach::Withheld)
    }
}

/// Neither a component of JSX nor a custom element, whose programs decide what is shown.
fn is_unknown_to_browsers(name: &str) -> bool {
    name.starts_with(char::is_lowercase) && !name.contains(['-', '.'])
}

/// What keeps the text before a tag's end apart from the text after it.
fn separator(name: &str) -> &'static str {
    match &*name.to_lowercase() {
        "td" | "th" => " | ",
        _ if visibility::has_word("card field step tab tabitem", name) => " ",
        "br" | "p" | "div" | "li" | "dt" | "dd" | "tr" | "summary" | "caption" | "h1" | "h2" | "h3"
        | "h4" => " ",
        _ => "",
    }
}

fn is_destination(text: &str, offset: usize) -> bool {
    let before = text[..offset].trim_end_matches([' ', '<']);
    before.ends_with("](") || before.ends_with("]:")
}

/// What stands for a template tag that opens a link's target, so that the next step can judge the link.
fn templated_target(element: &Element<'_>, context: &Context<'_>) -> String {
    let argument = element.strings().next().or_else(|| element.arguments.split_whitespace().next());
    match (element.name, argument) {
        ("ref" | "relref" | "link" | "post_url", Some(page)) => {
            stand_in_target(&(context.reach)(page, LinkKind::Wiki)).to_owned()
        }
        // `{{ "/setup" | relative_url }}`.
        ("", Some(address)) => stand_in_target(&(context.reach)(address, LinkKind::Markdown)).to_owned(),
        // `{{ site.baseurl }}/setup` leaves an address from the root, and any other value no target at all.
        _ => String::new(),
    }
}

fn attribute_reach(value: &str, context: &Context<'_>) -> Reach {
    let templated = embedded::elements(value, &Structure::default(), false);
    let target = match templated.first() {
        Some(element) if element.opening.start == 0 => {
            templated_target(element, context) + &value[element.opening.end..]
        }
        _ => value.to_owned(),
    };
    super::links::reach(&target, LinkKind::Markdown, context)
}
