//! One pass over the Markdown, for headings, links, tags and block boundaries. Code holds none of these.

use std::ops::Range;

use common::confined::MAX_PATH_BYTES;
use common::text::prefix_bytes;
use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, RefDefs, Tag, TagEnd};

use super::dialects;
use super::references::{Link, LinkKind, Reference, Role, destination};

/// For prose that is indented like code.
const MAX_NESTING: usize = 4;

pub(super) struct RawHeading {
    pub span: Range<usize>,
    pub level: u8,
    pub text: String,
}

#[derive(Default)]
pub(super) struct Structure {
    pub headings: Vec<RawHeading>,
    pub references: Vec<Reference>,
    pub tags: Vec<String>,
    pub unseen: Vec<Range<usize>>,
    /// Top-level blocks, and the items and rows of top-level lists and tables.
    pub block_starts: Vec<usize>,
}

impl Structure {
    /// A level-1 heading is the title if it is the only one, or if it opens the page.
    pub fn title(&self, text: &str, body_start: usize) -> Option<String> {
        let mut top = self.headings.iter().filter(|heading| heading.level == 1);
        let first = top.next()?;
        let opens = text[body_start..first.span.start].trim().is_empty();
        let (title, _) = super::headings::split_id(&first.text);
        ((opens || top.next().is_none()) && !title.is_empty()).then(|| title.to_owned())
    }
}

/// Offsets are into `text`, whose Markdown begins at `start`.
pub(super) fn read(text: &str, start: usize) -> Structure {
    read_nested(text, start, 0, false)
}

fn read_nested(text: &str, start: usize, nesting: usize, in_jsx: bool) -> Structure {
    let (body, has_jsx) = dialects::masked(&text[start..]);
    // MDX has no indented code.
    let (body, is_mdx) = (&*body, has_jsx || in_jsx);
    let mut after_admonition = false;
    let options = Options::ENABLE_TABLES | Options::ENABLE_WIKILINKS | Options::ENABLE_FOOTNOTES;
    let mut found = Structure::default();
    let mut links = Links { body, ..Links::default() };
    let mut code = Vec::new();
    let mut heading: Option<RawHeading> = None;
    let (mut depth, mut in_code) = (0, false);
    let mut events = Parser::new_ext(body, options).into_offset_iter();
    while let Some((event, span)) = events.next() {
        links.note(&event, span.clone(), events.reference_definitions());
        match event {
            Event::Start(tag) => {
                if depth == 0 || (depth == 1 && matches!(tag, Tag::Item | Tag::TableRow)) {
                    found.block_starts.push(start + span.start);
                }
                depth += 1;
                match tag {
                    Tag::Heading { level, .. } => {
                        let span = start + span.start..start + span.end;
                        heading = Some(RawHeading { span, level: level as u8, text: String::new() });
                    }
                    Tag::CodeBlock(kind) => {
                        in_code = true;
                        if kind == CodeBlockKind::Indented
                            && (is_mdx || after_admonition)
                            && nesting < MAX_NESTING
                        {
                            links.in_indented_prose(span.clone(), nesting, is_mdx);
                        }
                        code.push(span);
                    }
                    _ => {}
                }
            }
            Event::End(tag) => {
                depth -= 1;
                after_admonition = tag == TagEnd::Paragraph && dialects::opens_admonition(&body[span]);
                in_code = false;
                if let TagEnd::Heading(_) = tag {
                    found.headings.extend(heading.take());
                }
            }
            Event::Text(words) if !in_code => {
                heading.iter_mut().for_each(|heading| heading.text += &words);
                found.tags.extend(dialects::inline_tags(body, span).map(str::to_owned));
            }
            Event::Code(words) => {
                heading.iter_mut().for_each(|heading| heading.text += &words);
                code.push(span);
            }
            Event::SoftBreak | Event::HardBreak => {
                heading.iter_mut().for_each(|heading| heading.text.push(' '))
            }
            _ => {}
        }
    }
    for span in dialects::hugo_targets(body, &code) {
        links.written_at(span, LinkKind::Wiki, false);
    }
    links.unused(events.reference_definitions());

    let in_text = |span: Range<usize>| start + span.start..start + span.end;
    let references = links.found.into_iter().map(|found| Reference { span: in_text(found.span), ..found });
    Structure {
        references: references.collect(),
        unseen: links.unseen.into_iter().map(in_text).collect(),
        ..found
    }
}

/// The links of `body`, with offsets into it.
#[derive(Default)]
struct Links<'t> {
    body: &'t str,
    found: Vec<Reference>,
    unseen: Vec<Range<usize>>,
    /// For each link or image that has started: its place in `found`, if its destination is yet to come.
    open: Vec<Option<usize>>,
    /// How many of those are images, whose description shows no link.
    images: usize,
    /// How far the events so far reach.
    reach: usize,
}

impl Links<'_> {
    fn note(&mut self, event: &Event<'_>, span: Range<usize>, definitions: &RefDefs<'_>) {
        match event {
            Event::Start(
                tag
                @ (Tag::Link { link_type, dest_url, id, .. } | Tag::Image { link_type, dest_url, id, .. }),
            ) => {
                let (is_image, before) = (matches!(tag, Tag::Image { .. }), self.found.len());
                match (link_type, definitions.get(id)) {
                    (LinkType::WikiLink { .. }, _) => self.wikilink(dest_url, span.clone(), definitions),
                    (LinkType::Inline, _) => self.add(dest_url, LinkKind::Markdown, is_image, (0..0, false)),
                    (LinkType::Reference | LinkType::Collapsed | LinkType::Shortcut, Some(definition)) => {
                        let place = destination(self.body, definition.span.start, "]:");
                        self.add(dest_url, LinkKind::Markdown, is_image, place);
                    }
                    _ => {}
                }
                self.images += usize::from(is_image);
                self.open
                    .push((*link_type == LinkType::Inline && self.found.len() > before).then_some(before));
            }
            Event::End(tag @ (TagEnd::Link | TagEnd::Image)) => {
                self.images -= usize::from(*tag == TagEnd::Image);
                if let Some(at) = self.open.pop().flatten() {
                    let (body, found) = (&self.body[..span.end], &mut self.found[at]);
                    let label_end = self.reach.clamp(span.start, span.end);
                    (found.span, found.is_enclosed) = destination(body, label_end, "](");
                    let opening = body[label_end..].find("](").filter(|_| found.link.role == Role::Page);
                    self.unseen.extend(opening.map(|at| label_end + at..span.end));
                }
            }
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                for (target, is_media) in dialects::markup_targets(&self.body[span.clone()]) {
                    let target = span.start + target.start..span.start + target.end;
                    self.written_at(target, LinkKind::Markdown, is_media);
                }
                let (markup, known) = (self.body, self.found.len());
                for target in dialects::targets_within_markup(&markup[span.clone()]) {
                    self.written_at(
                        span.start + target.start..span.start + target.end,
                        LinkKind::Markdown,
                        false,
                    );
                }
                self.found[known..].iter_mut().for_each(|found| found.link.role = Role::Dormant);
            }
            _ => {}
        }
        self.reach = if matches!(event, Event::Start(_)) { span.start } else { span.end };
    }

    fn add(
        &mut self,
        target: &str,
        kind: LinkKind,
        is_media: bool,
        (span, is_enclosed): (Range<usize>, bool),
    ) {
        let Some(mut link) = Link::new(target, kind) else { return };
        if self.images > 0 {
            link.role = Role::Dormant;
        } else if is_media && link.role == Role::Page {
            link.role = Role::Attachment;
        }
        self.found.push(Reference { link, span, is_enclosed });
    }

    fn written_at(&mut self, span: Range<usize>, kind: LinkKind, is_media: bool) {
        self.add(&self.body[span.clone()], kind, is_media, (span, false));
    }

    fn wikilink(&mut self, target: &str, span: Range<usize>, definitions: &RefDefs<'_>) {
        // `[[1]](notes.md)`, and `[[1]]` with a definition of `1`, are CommonMark links that show brackets.
        if let Some(definition) = definitions.get(target) {
            let place = destination(self.body, definition.span.start, "]:");
            return self.add(&definition.dest, LinkKind::Markdown, false, place);
        }
        if self.body[span.end..].starts_with('(')
            && let near = prefix_bytes(self.body, span.end + MAX_PATH_BYTES)
            && let (place, is_enclosed) = destination(near, span.end - 1, "](")
            && let rest = near[place.end..].trim_start_matches(['>', ' '])
            && rest.starts_with([')', '"'])
        {
            return self.add(&self.body[place.clone()], LinkKind::Markdown, false, (place, is_enclosed));
        }
        let from = span.start;
        // In a table, the bar before a label is written `\|`.
        let target = target.trim_end_matches('\\');
        let start = from + self.body[from..].find("[[").map_or(0, |at| at + 2);
        let start = start + self.body[start..].len() - self.body[start..].trim_start_matches('[').len();
        let end = self.body.floor_char_boundary(start + target.len());
        self.add(target, LinkKind::Wiki, false, (start..end, false));
    }

    fn in_indented_prose(&mut self, block: Range<usize>, nesting: usize, is_mdx: bool) {
        // For each line: where it starts in `prose`, and in the body.
        let (mut prose, mut starts, mut end) = (String::new(), Vec::new(), block.start);
        for line in self.body[block].split_inclusive('\n') {
            let unindented = line.strip_prefix("    ").or_else(|| line.strip_prefix('\t')).unwrap_or(line);
            end += line.len();
            starts.push((prose.len(), end - unindented.len()));
            prose += unindented;
        }
        let in_body = |offset: usize| {
            let (in_prose, in_body) = starts[starts.partition_point(|(start, _)| *start <= offset) - 1];
            in_body + offset - in_prose
        };
        let nested = read_nested(&prose, 0, nesting + 1, is_mdx).references.into_iter();
        self.found.extend(
            nested
                .map(|found| Reference { span: in_body(found.span.start)..in_body(found.span.end), ..found }),
        );
    }

    fn unused(&mut self, definitions: &RefDefs<'_>) {
        let mut definitions: Vec<_> = definitions.iter().map(|(_, definition)| definition).collect();
        if definitions.is_empty() {
            return;
        }
        definitions.sort_by_key(|definition| definition.span.start);
        let used: foldhash::HashSet<_> = self.found.iter().map(|found| found.span.start).collect();
        for definition in definitions {
            let (span, is_enclosed) = destination(self.body, definition.span.start, "]:");
            let link =
                Link::new(&definition.dest, LinkKind::Markdown).filter(|_| !used.contains(&span.start));
            let link = link.map(|link| Link { role: Role::Dormant, ..link });
            self.found.extend(link.map(|link| Reference { link, span, is_enclosed }));
        }
    }
}
