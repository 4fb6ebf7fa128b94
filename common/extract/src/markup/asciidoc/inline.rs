//! AsciiDoc's running text.

use asciidoc_parser::inlines::{
    CalloutGuard, CharRef, InlineNode, RawForm, Ref, RefVariant, StemNotation, StyleVariant, Styled, UiKind,
};

use crate::markup::{bold, html, included, italic, restyled};
use crate::model::{Block, Inline, Position, is_blank};

/// What a line end in the source stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Lines {
    Filled,
    Kept,
}

pub fn inlines(nodes: &[InlineNode<'_>], lines: Lines) -> Vec<Inline> {
    let is_text = |node: &InlineNode<'_>| matches!(node, InlineNode::Text { .. } | InlineNode::Raw { .. });
    let read = |run: &[InlineNode<'_>]| match as_html(run, lines) {
        Some(source) => html::inlines(&source),
        None => run.iter().flat_map(|node| inline(node, lines)).collect(),
    };
    nodes.chunk_by(|left, right| is_text(left) && is_text(right)).flat_map(read).collect()
}

/// A run of text as HTML, if some of it is. The parser cuts an attribute's value such as `&#160;` after its `&`.
fn as_html(run: &[InlineNode<'_>], lines: Lines) -> Option<String> {
    if !run.iter().any(|node| matches!(node, InlineNode::Raw { form: RawForm::AsIs, .. })) {
        return None;
    }
    let piece = |node: &InlineNode<'_>| match node {
        InlineNode::Raw { value, form: RawForm::AsIs, .. } if lines == Lines::Filled => value.to_string(),
        InlineNode::Raw { value, form: RawForm::AsIs, .. } => value.replace('<', "&lt;"),
        InlineNode::Text { value, .. } | InlineNode::Raw { value, .. } => {
            value.replace('&', "&amp;").replace('<', "&lt;")
        }
        _ => String::new(),
    };
    let source: String = run.iter().map(piece).collect();
    Some(if lines == Lines::Kept { source.replace('\n', "<br>") } else { source })
}

fn inline(node: &InlineNode<'_>, lines: Lines) -> Vec<Inline> {
    let plain = |text: &str| vec![Inline::plain(text)];
    match node {
        InlineNode::Text { value, .. } | InlineNode::Raw { value, .. } => match lines {
            Lines::Kept => plain(value),
            Lines::Filled => plain(&filled(value)),
        },
        InlineNode::CharRef { value, .. } => match value {
            CharRef::Special(character) => plain(&character.to_string()),
            CharRef::Replacement(text) => plain(&text.replace('\u{2009}', " ")),
            CharRef::Entity(entity) => html::inlines(entity),
        },
        InlineNode::Styled(span) => styled(span, lines),
        InlineNode::Ref(link) => reference(link),
        InlineNode::Image(icon) if icon.is_icon => {
            plain(&format!("[{}]", icon.alt.as_deref().unwrap_or(&icon.target)))
        }
        InlineNode::Image(image) => vec![Inline::picture(image.alt.as_deref(), Some(&image.target))],
        InlineNode::Footnote(note) => {
            let label = note.number.as_deref().or(note.id.as_deref()).unwrap_or_default().to_owned();
            if note.is_reference {
                return plain(&format!(" (note {label})"));
            }
            vec![Inline::Note {
                label,
                blocks: vec![Block::Paragraph(inlines(&note.children, Lines::Filled))],
            }]
        }
        InlineNode::Anchor(anchor) if anchor.is_bibliography => {
            let label = anchor.reftext.as_ref().map_or(plain(&anchor.id), |text| inlines(text, lines));
            let label = crate::model::words(&label);
            plain(&format!("[{}]", label.trim_matches(['[', ']'])))
        }
        InlineNode::Anchor(_) => Vec::new(),
        InlineNode::Ui(control) => match &control.kind {
            UiKind::Keyboard(keys) => {
                let keys: Vec<&str> = keys.iter().map(|key| &**key).collect();
                restyled(html::inlines(&keys.join("+")), &|style| style.code = true)
            }
            UiKind::Button(label) => bold(html::inlines(label)),
            UiKind::Menu { menu, submenus, item } => {
                let path: Vec<&str> =
                    [menu].into_iter().chain(submenus).chain(item).map(|step| &**step).collect();
                bold(html::inlines(&path.join(" › ")))
            }
        },
        InlineNode::IndexTerm(term) if !term.visible => Vec::new(),
        InlineNode::IndexTerm(term) if term.children.is_empty() => {
            term.terms.first().map(|term| html::inlines(term)).unwrap_or_default()
        }
        InlineNode::IndexTerm(term) => inlines(&term.children, lines),
        InlineNode::Callout(callout) => plain(&match &callout.guard {
            CalloutGuard::LineComment(mark) => format!("{}({})", &**mark, &*callout.number),
            CalloutGuard::Xml => format!("<!--({})-->", &*callout.number),
        }),
        InlineNode::Stem(formula) => {
            let source = crate::model::words(&html::inlines(&formula.value));
            match formula.notation {
                StemNotation::LatexMath => vec![Inline::Formula(source)],
                StemNotation::AsciiMath => vec![Inline::code(source)],
            }
        }
        InlineNode::LineBreak { .. } => plain("\n"),
    }
}

/// A blank line, which a table's cell may hold, still parts two paragraphs.
fn filled(text: &str) -> String {
    text.split("\n\n").map(|paragraph| paragraph.replace('\n', " ")).collect::<Vec<_>>().join("\n")
}

fn styled(span: &Styled<'_>, lines: Lines) -> Vec<Inline> {
    let mut text = inlines(&span.children, lines);
    if span.roles.iter().any(|role| &**role == "line-through") {
        text = restyled(text, &|style| style.struck = true);
    }
    let quoted = |open, text, close| [vec![Inline::plain(open)], text, vec![Inline::plain(close)]].concat();
    match span.variant {
        StyleVariant::Strong => bold(text),
        StyleVariant::Emphasis => italic(text),
        StyleVariant::Code => restyled(text, &|style| style.code = true),
        StyleVariant::Superscript => restyled(text, &|style| style.position = Position::Superscript),
        StyleVariant::Subscript => restyled(text, &|style| style.position = Position::Subscript),
        StyleVariant::DoubleQuote => quoted("“", text, "”"),
        StyleVariant::SingleQuote => quoted("‘", text, "’"),
        StyleVariant::Mark | StyleVariant::Unquoted => text,
    }
}

/// A cross reference gives its text alone, since its target is known only to the site's build.
fn reference(link: &Ref<'_>) -> Vec<Inline> {
    let target = link.target.replace("&amp;", "&");
    if link.location.data().ends_with("[role=include]") {
        return vec![included(&target)];
    }
    let text = inlines(&link.children, Lines::Filled);
    let title = link.resolved.as_ref().and_then(|resolved| resolved.text.as_deref());
    match (&link.variant, title) {
        (RefVariant::Link, _) if is_blank(&text) => vec![Inline::plain(target)],
        (RefVariant::Link, _) => vec![Inline::Link { target, text }],
        (RefVariant::Xref, _) if !is_blank(&text) => text,
        (RefVariant::Xref, Some(title)) if link.derived.is_none() => html::inlines(title),
        (RefVariant::Xref, _) => vec![Inline::plain(format!("[{target}]"))],
    }
}
