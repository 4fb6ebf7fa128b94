//! One pass over the Markdown, for headings, links, tags and block boundaries. Code holds none of these.

use std::ops::Range;
use std::sync::LazyLock;

use common::confined::MAX_PATH_BYTES;
use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::path;

const MAX_ADMONITION_DEPTH: usize = 4;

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

    fn link(&mut self, target: &str, kind: LinkKind) -> bool {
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

    /// `<a href>`, outside comments.
    fn links_in_markup(&mut self, markup: &str) {
        static HREF: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?s)<!--.*?-->|<[aA]\s[^<>]*?href\s*=\s*["']([^"'<>]*)["']"#)
                .expect("a valid pattern")
        });
        if markup.contains("href") {
            for target in HREF.captures_iter(markup).filter_map(|found| found.get(1)) {
                self.link(target.as_str(), LinkKind::Markdown);
            }
        }
    }

    fn hugo_links(&mut self, body: &str, code: &[Range<usize>]) {
        static REF: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"\{\{[<%] *(?:rel)?ref +(?:path=)?"([^"\n]+)""#).expect("a valid pattern")
        });
        if !body.contains("ref ") {
            return;
        }
        for target in REF.captures_iter(body).filter_map(|found| found.get(1)) {
            let next_code = code.get(code.partition_point(|span| span.end <= target.start()));
            if !next_code.is_some_and(|span| span.contains(&target.start())) {
                self.link(target.as_str(), LinkKind::Wiki);
            }
        }
    }

    /// Obsidian's `#tag`: after a space, and not just a number.
    fn inline_tags(&mut self, body: &str, span: Range<usize>) {
        for at in memchr::memchr_iter(b'#', body[span.clone()].as_bytes()).map(|at| span.start + at) {
            if body[..at].chars().next_back().is_some_and(|before| !before.is_whitespace()) {
                continue;
            }
            let rest = &body[at + 1..];
            let tag = &rest
                [..rest.find(|c: char| !c.is_alphanumeric() && !"_-/".contains(c)).unwrap_or(rest.len())];
            if tag.len() <= 100 && tag.contains(char::is_alphabetic) {
                self.tags.push(tag.to_owned());
            }
        }
    }
}

/// Offsets are into `text`, whose Markdown begins at `start`.
pub(super) fn read(text: &str, start: usize) -> Structure {
    read_nested(text, start, 0)
}

fn read_nested(text: &str, start: usize, nesting: usize) -> Structure {
    let body = &text[start..];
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
                        if kind == CodeBlockKind::Indented && nesting < MAX_ADMONITION_DEPTH {
                            let inner = admonition(body, span.clone())
                                .map(|inner| read_nested(&inner, 0, nesting + 1));
                            found.links.extend(inner.into_iter().flat_map(|inner| inner.links));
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
                in_code = false;
                if let TagEnd::Heading(_) = tag {
                    found.headings.extend(heading.take());
                }
            }
            Event::Text(words) if !in_code => {
                heading.iter_mut().for_each(|heading| heading.text += &words);
                found.inline_tags(body, span);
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
    found.hugo_links(body, &code);
    found
}

/// MkDocs indents the content of `!!! note` and of tabs, which CommonMark takes for code.
fn admonition(body: &str, block: Range<usize>) -> Option<String> {
    let opener = body[..block.start].trim_end().rsplit("\n\n").next()?.trim_start();
    let dedented =
        || body[block].lines().map(|line| line.strip_prefix("    ").unwrap_or(line)).collect::<Vec<_>>();
    ["!!! ", "??? ", "???+ ", "=== "]
        .iter()
        .any(|mark| opener.starts_with(mark))
        .then(|| dedented().join("\n"))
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
