//! Markup as the tree of what it shows. An element that no rule knows gives its children.

mod callouts;
mod code;
mod controls;
mod formulas;
mod hidden;
mod icons;
mod lists;
mod looks;
mod media;
mod rendered;
mod roles;
mod tables;
mod tabs;
mod tex;

use dom_query::{Document, NodeId, NodeRef};
use hidden::Visibility;
pub use hidden::is_hidden;
use tabs::Tabs;
use url::Url;

use super::dom::{Element, absolute, find, selector, tag};
use super::tree::{Kind, Part};
use crate::model::{Label, Position, Style, symbols};

/// A page that shows less than this, and hides far more, is waiting for its scripts to show it.
const MIN_SHOWN_BYTES: usize = 100;
const MIN_WAITING_BYTES: usize = 500;

pub fn page(page: &Document, base: Option<&Url>) -> Part {
    let mut reader = Reader::new(page, base);
    let body = page.body().unwrap_or(page.root());
    let shown = reader.inside(&body);
    let is_waiting = shown.size.text < MIN_SHOWN_BYTES && shown.size.hidden > MIN_WAITING_BYTES;
    if !is_waiting && !shown.size.is_empty() {
        return shown;
    }
    reader.shows_hidden = true;
    reader.inside(&body)
}

pub struct Reader<'a> {
    base: Option<&'a Url>,
    tabs: Tabs,
    shows_hidden: bool,
    /// Whether a script on the page renders the TeX in its text.
    renders_tex: bool,
}

/// What encloses the element that is being read.
#[derive(Default, Clone, Copy)]
struct Context {
    in_cell: bool,
    in_code: bool,
    in_heading: bool,
    /// In a link, a button or a title, whose icons are ornaments.
    in_control: bool,
    in_callout: bool,
    in_formula: bool,
    keeps_lines: bool,
    symbol_font: Option<&'static str>,
    /// A callout's title, which has been read already.
    skipped: Option<NodeId>,
}

impl<'a> Reader<'a> {
    pub fn new(page: &Document, base: Option<&'a Url>) -> Reader<'a> {
        Reader { base, tabs: Tabs::of(page), shows_hidden: false, renders_tex: tex::is_rendered(page) }
    }

    /// The children of `node`, whether or not it is hidden itself.
    pub fn inside(&self, node: &NodeRef<'_>) -> Part {
        Part::new(Kind::Box, self.children(node, Context::default()))
    }

    fn children(&self, node: &NodeRef<'_>, context: Context) -> Vec<Part> {
        let mut parts = Vec::new();
        // A formula in the text may span line breaks.
        let mut text = String::new();
        let mut beside_heading = None;
        for child in node.children_it(false) {
            if child.is_text() {
                add_collapsed(&mut text, &child.text(), context.keeps_lines);
            } else if child.has_name("br") {
                text.push('\n');
            } else if child.is_element() {
                self.end_text(&mut text, &mut parts, context);
                let element = Element::of(child);
                let part = self.element(&element, context);
                if looks::floats_beside_heading(&element) {
                    beside_heading = part;
                } else {
                    parts.extend(part.into_iter().chain(beside_heading.take()));
                }
            }
        }
        self.end_text(&mut text, &mut parts, context);
        parts
    }

    fn end_text(&self, text: &mut String, parts: &mut Vec<Part>, context: Context) {
        if let Some(font) = context.symbol_font {
            *text = symbols::shown(font, text).into_owned();
        }
        match std::mem::take(text) {
            text if text.is_empty() => {}
            text if context.in_code => parts.push(Part::text(text)),
            text => tex::split(text, self.renders_tex || context.in_formula, parts),
        }
    }

    fn element(&self, element: &Element<'_>, context: Context) -> Option<Part> {
        if context.skipped == Some(element.node.id) {
            return None;
        }
        if let Some(label) = self.tabs.labels.get(&element.node.id) {
            return Some(self.panel(element, label, context));
        }
        if let Some(missing) = self.tabs.controls.get(&element.node.id) {
            return Some(tabs::marks(missing));
        }
        if matches!(&*element.tag, "head" | "title" | "style" | "template" | "datalist" | "rp" | "noframes") {
            return None;
        }
        match hidden::visibility(element, context) {
            Visibility::Shown => {}
            Visibility::Hidden | Visibility::WithoutScripts if self.shows_hidden => {}
            Visibility::Spoken | Visibility::WithoutScripts => return None,
            Visibility::Hidden => {
                let size = self.shown(element, context)?.size;
                // Hidden menus are no loss.
                let bytes = if size.linked > size.unlinked() { 0 } else { size.text + size.hidden };
                return Some(Part { role: roles::of(element), ..Part::leaf(Kind::Hidden(bytes)) });
            }
        }
        let mut part = self.shown(element, context)?;
        if matches!(part.kind, Kind::Box | Kind::Span | Kind::Paragraph | Kind::List | Kind::Item(_)) {
            part.role = roles::of(element);
            part.measure();
        }
        Some(part)
    }

    fn shown(&self, element: &Element<'_>, context: Context) -> Option<Part> {
        if element.tag == *"script" {
            return formulas::script(element);
        }
        // rustdoc shows this label only once a reader has folded the text.
        let is_fold_label = element.tag == *"summary" && element.has_class(&["hideme"]);
        if is_fold_label || code::is_trimming(element) {
            return None;
        }
        formulas::read(element)
            .or_else(|| code::read(element))
            .or_else(|| icons::read(element, context))
            .or_else(|| media::read(element, self.base))
            .or_else(|| self.control(element, context))
            .or_else(|| self.callout(element, context))
            .or_else(|| self.table(element, context))
            .or_else(|| self.list(element, context))
            .or_else(|| self.container(element, context))
    }

    fn container(&self, element: &Element<'_>, mut context: Context) -> Option<Part> {
        let kind = match &*element.tag {
            "a" => return self.link(element, context),
            // Sphinx sets the parameters of a signature in italics, whose marks would read as Python's.
            "dt" if element.has_class(&["sig"]) => {
                let code = Kind::Styled(Style { code: true, ..Style::default() });
                let words = self.children(&element.node, Context { in_code: true, ..context });
                return Some(Part::new(Kind::Paragraph, vec![Part::new(code, words)]));
            }
            "code" if find(&element.node, selector!("pre")).is_some() => Kind::Box,
            _ => kind_of(element),
        };
        context.in_code |= matches!(kind, Kind::Styled(Style { code: true, .. }));
        context.in_heading |= matches!(kind, Kind::Heading(_));
        context.in_formula |= element.tag == *"math-renderer" || element.has_class(&["math", "arithmatex"]);
        context.keeps_lines |= element.style("white-space").starts_with("pre");
        context.symbol_font = looks::symbol_font(element, context.symbol_font);
        let mut children = looks::applied(element, self.children(&element.node, context));
        let (before, after) = match &*element.tag {
            "q" => ("“", "”"),
            "rt" => ("(", ")"),
            "label" => (" ", " "),
            _ => ("", ""),
        };
        if !before.is_empty() {
            children.insert(0, Part::text(before));
            children.push(Part::text(after));
        }
        let class = if kind == Kind::Box { element.class.clone() } else { String::new() };
        Some(Part { class, ..Part::new(kind, children) })
    }

    fn link(&self, element: &Element<'_>, context: Context) -> Option<Part> {
        let Some(href) = element.node.attr("href") else {
            return Some(Part::new(Kind::Span, self.children(&element.node, context)));
        };
        let in_control = !context.in_cell || !element.node.text().trim().is_empty();
        let children = self.children(&element.node, Context { in_control, ..context });
        let mut link = Part::new(Kind::Span, looks::applied(element, children));
        let is_local = href.starts_with('#');
        let words =
            if link.size.text < 80 && link.size.technical == 0 { link.words() } else { String::new() };
        let words = words.trim_matches([' ', '\u{200b}', '\u{fe0e}', '\u{fe0f}']);
        if is_local && matches!(words, "§" | "¶" | "#" | "🔗" | "↩" | "↑" | "^" | "⚓" | "\u{f0c1}")
        {
            return None;
        }
        let is_backlink = element.attribute("role") == "doc-backlink";
        let is_own_anchor = is_local && (context.in_heading || link.size.blocks > 0 || is_backlink);
        let bracketed = words.strip_prefix('[').and_then(|words| words.strip_suffix(']'));
        if let Some(target) = absolute(&href, self.base).filter(|_| !is_own_anchor) {
            link.kind = Kind::Link(target);
            // In Markdown, `[[1]](…)` starts like a wiki link.
            if let Some(inner) = bracketed {
                link.children = vec![Part::text(inner)];
            }
        } else if bracketed.is_none() && is_note_mark(element, words) {
            link.children = vec![Part::text(format!("[{words}]"))];
        }
        link.measure();
        Some(link)
    }
}

/// Such a mark would run into the word or the number before it, where no link sets it apart.
fn is_note_mark(link: &Element<'_>, words: &str) -> bool {
    !words.is_empty() && link.node.parent().is_some_and(|parent| parent.has_name("sup"))
}

fn kind_of(element: &Element<'_>) -> Kind {
    let plain = Style::default();
    match &*element.tag {
        "b" | "strong" => Kind::Styled(Style { bold: true, ..plain }),
        "i" | "em" | "var" | "dfn" => Kind::Styled(Style { italic: true, ..plain }),
        "del" | "s" | "strike" => Kind::Styled(Style { struck: true, ..plain }),
        "u" => Kind::Styled(Style { underlined: true, ..plain }),
        "code" | "kbd" | "samp" | "tt" => Kind::Styled(Style { code: true, ..plain }),
        // A raised link is a footnote's mark, and no power.
        "sup"
            if element.node.descendants_it().chain(element.node.parent()).any(|node| tag(&node) == *"a") =>
        {
            Kind::Span
        }
        "sup" => Kind::Styled(Style { position: Position::Superscript, ..plain }),
        "sub" => Kind::Styled(Style { position: Position::Subscript, ..plain }),
        "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => Kind::Heading(element.tag[1..].parse().unwrap_or(1)),
        "p" | "dt" | "summary" | "legend" | "figcaption" | "caption" => Kind::Paragraph,
        "blockquote" => Kind::Quote,
        "li" => Kind::Item(Label::Bullet),
        _ if element.attribute("role") == "heading" => {
            Kind::Heading(element.attribute("aria-level").parse().unwrap_or(2))
        }
        "address" | "article" | "aside" | "center" | "dd" | "details" | "dialog" | "div" | "dl"
        | "fieldset" | "figure" | "footer" | "form" | "frameset" | "header" | "hgroup" | "hr" | "main"
        | "nav" | "search" | "section" | "td" | "th" | "tr" => Kind::Box,
        _ if element.attribute("data-as") == "p" => Kind::Paragraph,
        _ if matches!(&*element.style("display"), "block" | "flex" | "grid") => Kind::Box,
        _ if element.has_class(&["block", "d-block"]) => Kind::Box,
        _ => Kind::Span,
    }
}

/// A run of spaces and line ends in the markup shows as one space.
fn add_collapsed(text: &mut String, source: &str, keeps_lines: bool) {
    for c in source.chars() {
        match c {
            '\n' if keeps_lines => text.push('\n'),
            ' ' | '\t' | '\n' | '\r' | '\x0c' | '\u{a0}' if text.ends_with(' ') => {}
            '\t' | '\n' | '\r' | '\x0c' | '\u{a0}' => text.push(' '),
            _ => text.push(c),
        }
    }
}
