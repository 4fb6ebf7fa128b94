//! Links as they are written: the whole of each, its label and its target.

use std::ops::Range;

use common::confined::MAX_PATH_BYTES;
use common::text::prefix_bytes;
use pulldown_cmark::{Event, LinkType, RefDefs, Tag, TagEnd};

use super::dialects;
use super::references::{Link, LinkKind, Reference, Role, destination};
use crate::path;

/// A link to anywhere, other sites included.
#[derive(Debug, Clone)]
pub struct WrittenLink {
    /// Without Markdown's escapes.
    pub target: String,
    pub kind: LinkKind,
    pub form: Form,
    /// Of the target. That of a reference-style link is in its definition.
    pub span: Range<usize>,
    /// The target is between `<` and `>`.
    pub is_enclosed: bool,
    pub whole: Range<usize>,
    pub label: Option<Range<usize>>,
    /// No reader can follow it, as in a comment or an image's description.
    pub is_dormant: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    Link,
    /// An image, or another page that is shown in place.
    Embed,
    /// An address that is its own label.
    Autolink,
    /// `[name]: target`.
    Definition,
    /// A target within a tag or a shortcode. Only the target's place is known.
    Attribute {
        is_media: bool,
    },
}

impl WrittenLink {
    /// A link without a label, whose target is written as it is at `span`.
    pub fn at(body: &str, span: Range<usize>, kind: LinkKind, form: Form) -> WrittenLink {
        WrittenLink {
            target: body[span.clone()].to_owned(),
            kind,
            form,
            whole: span.clone(),
            span,
            is_enclosed: false,
            label: None,
            is_dormant: false,
        }
    }

    /// `None` for a link to another site.
    pub fn reference(&self) -> Option<Reference> {
        let mut link = Link::new(&self.target, self.kind).filter(|_| self.form != Form::Autolink)?;
        let is_media = match self.form {
            Form::Embed => self.kind == LinkKind::Markdown && !path::is_page(link.place()),
            form => form == Form::Attribute { is_media: true },
        };
        if self.is_dormant || self.form == Form::Definition {
            link.role = Role::Dormant;
        } else if is_media && link.role == Role::Page {
            link.role = Role::Attachment;
        }
        Some(Reference { link, span: self.span.clone(), is_enclosed: self.is_enclosed })
    }

    /// The end of `[label](target)`, from its second bracket.
    pub fn inline_target(&self) -> Option<Range<usize>> {
        let label_end = self.label.as_ref().map_or(self.whole.start, |label| label.end);
        let is_inline = self.form == Form::Link && (label_end..self.whole.end).contains(&self.span.start);
        (is_inline && self.kind == LinkKind::Markdown).then_some(label_end..self.whole.end)
    }

    pub fn mapped(self, map: impl Fn(Range<usize>) -> Range<usize>) -> WrittenLink {
        WrittenLink { span: map(self.span), whole: map(self.whole), label: self.label.map(&map), ..self }
    }
}

/// Finds the links among the events of `body`.
#[derive(Default)]
pub struct LinkReader<'t> {
    body: &'t str,
    pub found: Vec<WrittenLink>,
    open: Vec<Open>,
    /// How many of the open links are images, whose description shows no link.
    images: usize,
    /// How far the events so far reach.
    reach: usize,
}

/// A link or image that has started.
struct Open {
    /// The link's place in `found`.
    at: usize,
    link_type: LinkType,
}

impl<'t> LinkReader<'t> {
    pub fn new(body: &'t str) -> Self {
        LinkReader { body, ..LinkReader::default() }
    }

    /// Where the innermost link that has started and not ended begins.
    pub fn innermost(&self) -> Option<usize> {
        self.open.last().map(|open| self.found[open.at].whole.start)
    }

    pub fn note(&mut self, event: &Event<'_>, span: Range<usize>, definitions: &RefDefs<'_>) {
        match event {
            Event::Start(
                tag
                @ (Tag::Link { link_type, dest_url, id, .. } | Tag::Image { link_type, dest_url, id, .. }),
            ) => {
                let form = if matches!(tag, Tag::Image { .. }) { Form::Embed } else { Form::Link };
                let mut link = WrittenLink {
                    target: dest_url.to_string(),
                    whole: span.clone(),
                    is_dormant: self.images > 0,
                    ..WrittenLink::at(self.body, span.start..span.start, LinkKind::Markdown, form)
                };
                match link_type {
                    LinkType::WikiLink { .. } => self.complete_wikilink(&mut link, definitions),
                    LinkType::Inline => {}
                    LinkType::Autolink | LinkType::Email => link.form = Form::Autolink,
                    _ => {
                        let definition =
                            definitions.get(id).map_or(span.end, |definition| definition.span.start);
                        (link.span, link.is_enclosed) = destination(self.body, definition, "]:");
                        if *link_type == LinkType::Collapsed && self.body[span.end..].starts_with("[]") {
                            link.whole.end += 2;
                        }
                    }
                }
                self.images += usize::from(form == Form::Embed);
                self.open.push(Open { at: self.found.len(), link_type: *link_type });
                self.found.push(link);
            }
            Event::End(tag @ (TagEnd::Link | TagEnd::Image)) => {
                self.images -= usize::from(*tag == TagEnd::Image);
                if let Some(open) = self.open.pop() {
                    self.close(&open);
                }
            }
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => self.in_markup(span.clone()),
            _ => {}
        }
        self.reach = if matches!(event, Event::Start(_)) { span.start } else { span.end };
    }

    /// Sets what is only known once the label has been read.
    fn close(&mut self, open: &Open) {
        let link = &mut self.found[open.at];
        if matches!(open.link_type, LinkType::WikiLink { .. }) || link.form == Form::Autolink {
            return;
        }
        let label_start = link.whole.start + if link.form == Form::Embed { 2 } else { 1 };
        let label_end = self.reach.clamp(link.whole.start, link.whole.end);
        link.label = Some(label_start..label_end).filter(|label| !label.is_empty());
        if open.link_type == LinkType::Inline {
            (link.span, link.is_enclosed) = destination(&self.body[..link.whole.end], label_end, "](");
        }
    }

    fn in_markup(&mut self, span: Range<usize>) {
        let (body, markup) = (self.body, &self.body[span.clone()]);
        let attribute = |target: Range<usize>, is_media| {
            let target = span.start + target.start..span.start + target.end;
            WrittenLink::at(body, target, LinkKind::Markdown, Form::Attribute { is_media })
        };
        for (target, is_media) in dialects::markup_targets(markup) {
            self.found.push(WrittenLink { is_dormant: self.images > 0, ..attribute(target, is_media) });
        }
        for target in dialects::targets_within_markup(markup) {
            self.found.push(WrittenLink { is_dormant: true, ..attribute(target, false) });
        }
    }

    fn complete_wikilink(&self, link: &mut WrittenLink, definitions: &RefDefs<'_>) {
        let (body, whole) = (self.body, link.whole.clone());
        let start = whole.start + body[whole.start..].find("[[").map_or(0, |at| at + 2);
        let start = body.len() - body[start..].trim_start_matches('[').len();
        let inside = start..whole.end.saturating_sub(2).max(start);
        // `[[1]]` with a definition of `1`, and `[[1]](notes.md)`, are CommonMark links that show brackets.
        if let Some(definition) = definitions.get(&link.target) {
            (link.span, link.is_enclosed) = destination(body, definition.span.start, "]:");
            link.target = definition.dest.to_string();
            link.label = Some(inside);
            return;
        }
        let is_citation = !link.target.contains(char::is_alphabetic);
        if body[whole.end..].starts_with('(')
            && let near = prefix_bytes(body, whole.end + MAX_PATH_BYTES)
            && let (place, is_enclosed) = destination(near, whole.end - 1, "](")
            && near[place.end..].trim_start_matches(['>', ' ']).starts_with([')', '"'])
            && (is_citation || is_address(&body[place.clone()]))
        {
            link.whole.end = near[place.end..].find(')').map_or(place.end, |at| place.end + at + 1);
            link.target = body[place.clone()].to_owned();
            (link.span, link.is_enclosed) = (place, is_enclosed);
            link.label = is_citation.then_some(inside);
            return;
        }
        // In a table, the bar before a label is written `\|`.
        link.target.truncate(link.target.trim_end_matches('\\').len());
        link.kind = LinkKind::Wiki;
        link.span = start..body.floor_char_boundary(start + link.target.len());
        link.label = wikilink_label(body, inside);
    }

    /// Adds the definitions that no link uses.
    pub fn note_unused(&mut self, definitions: &RefDefs<'_>) {
        let mut definitions: Vec<_> = definitions.iter().map(|(_, definition)| definition).collect();
        if definitions.is_empty() {
            return;
        }
        definitions.sort_by_key(|definition| definition.span.start);
        let used: foldhash::HashSet<_> = self.found.iter().map(|found| found.span.start).collect();
        for definition in definitions {
            let (span, is_enclosed) = destination(self.body, definition.span.start, "]:");
            if !used.contains(&span.start) {
                self.found.push(WrittenLink {
                    target: definition.dest.to_string(),
                    is_enclosed,
                    whole: definition.span.clone(),
                    ..WrittenLink::at(self.body, span, LinkKind::Markdown, Form::Definition)
                });
            }
        }
    }
}

/// What follows the last bar of `inside`, the span between a wikilink's brackets.
pub fn wikilink_label(body: &str, inside: Range<usize>) -> Option<Range<usize>> {
    let bar = body.get(inside.clone())?.rfind('|')?;
    Some(inside.start + bar + 1..inside.end).filter(|label| !label.is_empty())
}

/// Whether the brackets after a wikilink hold a destination, and not a remark such as a year.
fn is_address(text: &str) -> bool {
    let has_extension =
        path::extension(text).is_some_and(|extension| extension.starts_with(char::is_alphabetic));
    has_extension || text.contains('#') || (text.contains('/') && text.contains(char::is_alphabetic))
}
