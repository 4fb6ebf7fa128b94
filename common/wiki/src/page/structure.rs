//! One pass over the Markdown, for headings, links, tags and block boundaries. Code holds none of these.

use std::ops::Range;

use common::confined::MAX_PATH_BYTES;
use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};

use serde::{Deserialize, Serialize};

use super::dialects;
use crate::path;

/// For prose that is indented like code.
const MAX_NESTING: usize = 4;

/// A link that may lead to a page. Links to other sites, to images and within the page are not kept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Link {
    /// As written, with its anchor.
    pub target: String,
    pub kind: LinkKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum LinkKind {
    Markdown,
    /// `[[Page]]`, and Hugo's `ref`, which also finds a page by its name.
    Wiki,
}

pub(super) struct RawHeading {
    pub start: usize,
    pub level: u8,
    pub text: String,
}

#[derive(Default)]
pub(super) struct Structure {
    pub headings: Vec<RawHeading>,
    pub links: Vec<Link>,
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
        let opens = text[body_start..first.start].trim().is_empty();
        let (title, _) = super::headings::split_id(&first.text);
        ((opens || top.next().is_none()) && !title.is_empty()).then(|| title.to_owned())
    }

    pub fn link(&mut self, target: &str, kind: LinkKind) -> bool {
        let target = match kind {
            // In a table, the bar before a label is written `\|`.
            LinkKind::Wiki => target.trim_end_matches('\\').trim(),
            LinkKind::Markdown => target.trim(),
        };
        let kept = target.len() <= MAX_PATH_BYTES && may_be_page(target, kind);
        if kept {
            self.links.push(Link { target: target.to_owned(), kind });
        }
        kept
    }

    fn links_in_markup(&mut self, markup: &str) {
        for target in dialects::markup_targets(markup) {
            self.link(target, LinkKind::Markdown);
        }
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
    let mut code = Vec::new();
    let mut heading: Option<RawHeading> = None;
    let (mut depth, mut in_code) = (0, false);
    for (event, span) in Parser::new_ext(body, options).into_offset_iter() {
        match event {
            Event::Start(tag) => {
                if depth == 0 || (depth == 1 && matches!(tag, Tag::Item | Tag::TableRow)) {
                    found.block_starts.push(start + span.start);
                }
                depth += 1;
                match tag {
                    Tag::Heading { level, .. } => {
                        heading = Some(RawHeading {
                            start: start + span.start,
                            level: level as u8,
                            text: String::new(),
                        });
                    }
                    Tag::CodeBlock(kind) => {
                        in_code = true;
                        if kind == CodeBlockKind::Indented
                            && (is_mdx || after_admonition)
                            && nesting < MAX_NESTING
                        {
                            let lines: Vec<_> = body[span.clone()]
                                .lines()
                                .map(|line| line.strip_prefix("    ").unwrap_or(line))
                                .collect();
                            found.links.extend(read_nested(&lines.join("\n"), 0, nesting + 1, is_mdx).links);
                        }
                        code.push(span);
                    }
                    Tag::HtmlBlock => found.links_in_markup(&body[span]),
                    Tag::Link { link_type: LinkType::WikiLink { .. }, dest_url, .. }
                    | Tag::Image { link_type: LinkType::WikiLink { .. }, dest_url, .. } => {
                        found.link(&dest_url, LinkKind::Wiki);
                    }
                    Tag::Link { link_type, dest_url, .. } if link_type != LinkType::Email => {
                        let inline =
                            found.link(&dest_url, LinkKind::Markdown) && link_type == LinkType::Inline;
                        let opening = body[span.clone()].rfind("](").filter(|_| inline);
                        found.unseen.extend(opening.map(|at| start + span.start + at..start + span.end));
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
            Event::InlineHtml(markup) => found.links_in_markup(&markup),
            _ => {}
        }
    }
    for target in dialects::hugo_targets(body, &code) {
        found.link(target, LinkKind::Wiki);
    }
    found
}

fn may_be_page(target: &str, kind: LinkKind) -> bool {
    let place = target.split('#').next().unwrap_or_default();
    let has_scheme = place.split_once(':').is_some_and(|(scheme, _)| {
        !scheme.is_empty() && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    });
    if place.is_empty() || (kind == LinkKind::Markdown && (has_scheme || place.starts_with("//"))) {
        return false;
    }
    // Names such as `Node.js` have dots too, so only the usual attachments are ruled out.
    const ATTACHMENTS: &str = "png jpg jpeg gif svg webp avif bmp pdf mp3 mp4 wav ogg webm mov zip canvas";
    let extension = path::file_name(place).rsplit_once('.').map(|(_, extension)| extension);
    !extension
        .is_some_and(|extension| ATTACHMENTS.split(' ').any(|known| known.eq_ignore_ascii_case(extension)))
}
