//! Taking out comments, tags, shortcodes and template code, with all content that is not known to be shown.

use std::ops::Range;

use super::links::stand_in_target;
use super::visibility::{self, Html};
use super::{Context, Cut};
use crate::markup::{BLANK_LINE, Lookahead, joined, span_at, starts_line};
use crate::page::embedded::{self, Element, Syntax};
use crate::page::{BlockKind, LinkKind, Structure};
use crate::publish::reach::Reach;

/// Fences that a site runs and does not show.
const PROGRAMS: &str =
    "base button dataview dataviewjs datacorejsx eval_rst mdx-code-block meta-bind query tasks";
/// Without these tags a value would change, as 10<sup>3</sup> would to 103.
const MEANINGFUL_TAGS: [&str; 5] = ["del", "s", "strike", "sub", "sup"];
const LINKING_ATTRIBUTES: [&str; 8] = ["href", "to", "link", "url", "page", "ref", "relref", "doc"];
const CODE_SHORTCODES: [&str; 2] = ["code-toggle", "highlight"];
const FENCE: &str = "````";
const CAPTIONS: [&str; 4] = ["label", "text", "caption", "alt"];

pub(super) fn cuts(text: &str, context: &Context<'_>) -> Vec<Cut> {
    let has_fence = text.contains("```") || text.contains("~~~");
    if !has_fence && !embedded::may_be_in(text) && !text.contains("%%") {
        return Vec::new();
    }
    let structure = Structure::cautious(text);
    let mut cutter = Cutter {
        text,
        context,
        cuts: structure.comments.iter().cloned().map(Cut::out).collect(),
        blank_line: Lookahead::new(&BLANK_LINE, text),
        rows: Vec::new(),
    };
    for block in &structure.blocks {
        if let BlockKind::Fence(info) = &block.kind {
            cutter.fence(info, block.span.clone());
        }
    }
    let holders = structure.blocks.iter().filter(|block| !matches!(block.kind, BlockKind::Fence(_)));
    let holders = joined(holders.map(|block| block.span.start..block.span.end - 1).collect());
    for element in embedded::elements(text, &structure, context.is_mdx) {
        if element.syntax == Syntax::AttributeList && visibility::is_hidden(&element) {
            cutter.cuts.extend(span_at(&holders, element.opening.start).cloned().map(Cut::out));
        }
        cutter.element(&element);
    }
    cutter.cuts
}

struct Cutter<'a> {
    text: &'a str,
    context: &'a Context<'a>,
    cuts: Vec<Cut>,
    blank_line: Lookahead<'a>,
    /// The rows and items of HTML that have opened, the innermost last.
    rows: Vec<Range<usize>>,
}

impl Cutter<'_> {
    fn fence(&mut self, info: &str, span: Range<usize>) {
        let mut words = info.split([' ', ',']);
        let language = words.next().unwrap_or_default();
        // MyST and Obsidian's admonitions put Markdown into fences, and R Markdown programs whose code may be hidden.
        let directive = language.strip_prefix('{').or_else(|| language.strip_prefix("ad-"));
        let directive =
            directive.filter(|name| !name.is_empty() && !name.starts_with('.') && !name.starts_with("code"));
        let lines = || {
            self.text[span.clone()].split_inclusive('\n').scan(span.start, |end, line| {
                *end += line.len();
                Some((*end - line.len()..*end, line.trim_start()))
            })
        };
        if PROGRAMS.split(' ').any(|name| name == language) || words.any(|word| word == "hidden") {
            self.cuts.push(Cut::out(span));
        } else if let Some(name) = directive {
            if visibility::frames_text(name) {
                self.nested_markdown(span);
            } else {
                self.cuts.push(Cut::out(span));
            }
        } else if language == "mermaid" {
            let unseen = lines().filter(|(_, line)| line.starts_with("%%") || line.starts_with("click "));
            self.cuts.extend(unseen.map(|(line, _)| Cut::out(line)));
        }
    }

    /// Removes the two lines of a fence, so that the next step reads its content as Markdown. Content with markup of
    /// its own was not judged here, and goes.
    fn nested_markdown(&mut self, span: Range<usize>) {
        let fence = self.text[span.clone()].trim_end();
        let content = fence.find('\n').zip(fence.rfind('\n')).filter(|(first, last)| first < last);
        match content {
            Some((first, last))
                if !embedded::may_be_in(&fence[first..last]) && !fence[first..last].contains("```") =>
            {
                self.cuts.extend([
                    Cut::out(span.start..span.start + first),
                    Cut::out(span.start + last..span.end),
                ]);
            }
            _ => self.cuts.push(Cut::out(span)),
        }
    }

    fn element(&mut self, element: &Element<'_>) {
        let opening = element.opening.clone();
        if element.syntax != Syntax::Tag && is_destination(self.text, opening.start) {
            return self.cuts.push(Cut::to(opening, templated_target(element, self.context)));
        }
        match element.syntax {
            Syntax::Expression => self.expression(element),
            Syntax::AttributeList | Syntax::Instruction => self.cuts.push(Cut::out(opening)),
            Syntax::Tag if self.is_prose(element) => {}
            _ if self.hides_content(element) => {
                let end = element.closing.as_ref().map_or(self.text.len(), |closing| closing.end);
                self.cuts.push(Cut::out(opening.start..end));
            }
            // The mark of a container is short, and says what kind of remark follows.
            Syntax::Container if !element.arguments.contains(['{', '}', '=']) => {}
            _ => match &element.closing {
                // Hugo and Jekyll show what is inside these as code.
                Some(closing)
                    if CODE_SHORTCODES.contains(&element.name)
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

    /// `{{name}}` is as likely a placeholder that the page explains. `{{xref("a/b", "label")}}` shows its label.
    fn expression(&mut self, element: &Element<'_>) {
        if element.arguments.is_empty() && !element.name.contains(['/', '.']) {
            return;
        }
        let is_withheld = |target| (self.context.reach)(target, LinkKind::Wiki) == Reach::Withheld;
        let is_macro = element.arguments.trim_start().starts_with('(') && !element.strings().any(is_withheld);
        let label = element.strings().last().filter(|label| is_macro && !label.contains(['/', '\n', '<']));
        self.cuts.push(Cut::to(element.opening.clone(), label.unwrap_or_default()));
    }

    /// Whether a tag is more likely text, as in `Vec<String>` or "a <script> tag".
    fn is_prose(&self, tag: &Element<'_>) -> bool {
        let (html, start) = (visibility::html(tag.name), tag.opening.start);
        let is_bare = tag.arguments.is_empty();
        let is_lone = tag.closing.is_none() && !tag.is_empty;
        let follows_word = self.text[..start].ends_with(char::is_alphanumeric);
        match html {
            Some(Html::Void) => false,
            None if is_lone && is_bare && !visibility::has_hiding_word(tag.name) => true,
            _ if is_lone && is_bare => !starts_line(self.text, start),
            Some(_) => is_bare && MEANINGFUL_TAGS.contains(&tag.name),
            None if is_lone => follows_word && !tag.arguments.contains('='),
            // Browsers show what is in an element that they do not know, so this is a sample of XML.
            None => is_bare && is_unknown_to_browsers(tag.name) && !visibility::has_hiding_word(tag.name),
        }
    }

    /// An element that hides its content and is never closed takes the rest of the page.
    fn hides_content(&self, element: &Element<'_>) -> bool {
        let (name, is_closed) = (element.name, element.closing.is_some());
        let html = visibility::html(name).filter(|_| element.syntax == Syntax::Tag);
        if element.is_empty || html == Some(Html::Void) {
            return false;
        }
        match (html, element.syntax) {
            (Some(html), _) => html == Html::Unshown || visibility::is_hidden(element),
            (_, Syntax::Container) => {
                visibility::has_hiding_word(name)
                    || (element.arguments.contains('}') && visibility::is_hidden(element))
            }
            (_, Syntax::Statement) if !is_closed => {
                name.starts_with("if") || ["unless", "capture"].contains(&name)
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
        if ["tr", "li"].contains(&&*name) {
            self.rows.push(opening.start..end);
        }
        let target = element.attributes().find(|attribute| is_among(&LINKING_ATTRIBUTES, attribute.name));
        let reach = target.map(|target| attribute_reach(target.value, self.context));
        let after = match reach {
            Some(Reach::Withheld) if !self.rows.is_empty() => {
                return self.cuts.extend(self.rows.last().cloned().map(Cut::out));
            }
            Some(reach @ (Reach::Withheld | Reach::Unknown)) => {
                return self
                    .cuts
                    .push(Cut::to(opening.start..end, format!("[link]({})", stand_in_target(&reach))));
            }
            Some(Reach::Public(address)) => format!(" ({address})"),
            _ => separator(&name).to_owned(),
        };
        let mut before = self.captions(element);
        match element.closing.clone() {
            Some(closing) => self.cuts.push(Cut::to(closing, after)),
            None => before += &after,
        }
        self.cuts.push(Cut::to(opening, before));
    }

    /// The attributes that a component shows as text, such as the name of a tab.
    fn captions(&self, element: &Element<'_>) -> String {
        let is_html = element.syntax == Syntax::Tag && visibility::html(element.name).is_some();
        let is_withheld = |target| (self.context.reach)(target, LinkKind::Wiki) == Reach::Withheld;
        let mut captions = String::new();
        for attribute in element.attributes().filter(|attribute| !attribute.value.contains(['/', '{', '<'])) {
            let is_shown = match is_html {
                true => attribute.name == "alt",
                false => {
                    is_among(&CAPTIONS, attribute.name)
                        || (attribute.name == "title" && visibility::frames_text(element.name))
                }
            };
            if is_shown && !attribute.value.is_empty() {
                captions += attribute.value;
                captions += if element.closing.is_some() { ": " } else { "" };
            }
        }
        // Any other argument may name the page that a caption is the title of.
        let is_barred = || {
            visibility::is_hidden(element)
                || visibility::has_hiding_word(element.name)
                || element.strings().filter(|text| !captions.contains(text)).any(is_withheld)
        };
        if captions.is_empty() || is_barred() { String::new() } else { captions }
    }
}

fn is_among(names: &[&str], name: &str) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// Neither a component of JSX nor a custom element, whose programs decide what is shown.
fn is_unknown_to_browsers(name: &str) -> bool {
    name.starts_with(char::is_lowercase) && !name.contains(['-', '.'])
}

/// What keeps the text before a tag's end apart from the text after it.
fn separator(name: &str) -> &'static str {
    match name {
        "td" | "th" => " | ",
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
