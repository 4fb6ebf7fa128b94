//! Links, and where in the text their targets are written.

use std::borrow::Cow;
use std::ops::Range;

use common::text::is_plain;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use crate::path;

/// Names such as `Node.js` have dots too, so only these are known to be no pages.
const ATTACHMENTS: &str = "png jpg jpeg gif svg webp avif bmp pdf mp3 mp4 wav ogg webm mov zip canvas";

/// A link within the wiki. Links to other sites are not kept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Link {
    /// With its anchor, and without Markdown's escapes.
    pub target: String,
    pub kind: LinkKind,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum LinkKind {
    Markdown,
    /// `[[Page]]`, and Hugo's `ref`, which also finds a page by its name.
    Wiki,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// It may lead to a page.
    Page,
    /// An image, or a link to a file that is no page.
    Attachment,
    /// `#id`, in the same page.
    Anchor,
    /// No reader sees it, yet it must follow a move: an unused definition, or a link in a comment.
    Dormant,
    /// A key such as `superseded_by`, which holds a page's path from the root.
    Pointer,
}

/// A link in a page's text. The uses of one definition share its span.
#[derive(Debug, Clone)]
pub struct Reference {
    pub link: Link,
    /// Of the target as it is written.
    pub span: Range<usize>,
    /// It is between `<` and `>`, where it may hold spaces.
    pub is_enclosed: bool,
}

impl Link {
    /// `None` for a link to another site.
    pub fn new(target: &str, kind: LinkKind) -> Option<Link> {
        let target = target.trim();
        let place = target.split('#').next().unwrap_or_default();
        let has_scheme =
            place.split_once(':').is_some_and(|(scheme, _)| !scheme.is_empty() && is_plain(scheme, "+-."));
        let is_external = kind == LinkKind::Markdown && (has_scheme || place.starts_with("//"));
        if is_external || target.is_empty() || target.len() > common::confined::MAX_PATH_BYTES {
            return None;
        }
        let is_attachment = path::extension(place).is_some_and(|extension| {
            ATTACHMENTS.split(' ').any(|known| known.eq_ignore_ascii_case(extension))
        });
        let role = match place {
            "" => Role::Anchor,
            _ if is_attachment => Role::Attachment,
            _ => Role::Page,
        };
        Some(Link { target: target.to_owned(), kind, role })
    }

    /// From what stands between the brackets of `[[target#anchor|label]]`.
    pub(crate) fn wiki(inside: &str) -> Option<Link> {
        // In a table, the bar before a label is written `\|`.
        let target = inside.split_once('|').map_or(inside, |(target, _)| target.trim_end_matches('\\'));
        Link::new(target, LinkKind::Wiki)
    }

    /// The target without its anchor and query.
    pub fn place(&self) -> &str {
        let ends: &[char] = if self.kind == LinkKind::Markdown { &['#', '?'] } else { &['#'] };
        self.target.split(ends).next().unwrap_or_default().trim()
    }

    pub fn decoded_place(&self) -> Cow<'_, str> {
        match self.kind {
            LinkKind::Markdown => percent_decode_str(self.place()).decode_utf8_lossy(),
            LinkKind::Wiki => self.place().into(),
        }
    }

    pub fn anchor(&self) -> Option<&str> {
        self.target.split_once('#').map(|(_, anchor)| anchor).filter(|anchor| !anchor.is_empty())
    }
}

impl Reference {
    /// The part of `span` that [`Link::place`] comes from.
    pub fn place_span(&self, text: &str) -> Range<usize> {
        let written = &text[self.span.clone()];
        let is_markdown = self.link.kind == LinkKind::Markdown;
        let ends = |&(at, c): &(usize, char)| match c {
            // `&#233;` is a letter.
            '#' => !(is_markdown && written[..at].ends_with('&')),
            c => c == '?' && is_markdown,
        };
        let place = &written[..written.char_indices().find(ends).map_or(written.len(), |(at, _)| at)];
        let start = self.span.start + place.len() - place.trim_start().len();
        start..start + place.trim().trim_end_matches('\\').len()
    }
}

/// The destination that follows `opening` at or after `from`, and whether it is in angle brackets.
pub(super) fn destination(text: &str, from: usize, opening: &str) -> (Range<usize>, bool) {
    let opened = unescaped(text, from).find(|(at, _)| text[*at..].starts_with(opening));
    let mut start = opened.map_or(text.len(), |(at, _)| at + opening.len());
    let mut rest = text[start..].trim_start_matches([' ', '\t']);
    if rest.starts_with('\n') {
        rest = rest[1..].trim_start_matches([' ', '\t', '>']);
    }
    let is_enclosed = rest.starts_with('<');
    start = text.len() - rest.len() + usize::from(is_enclosed);
    let mut depth = 0;
    let end = unescaped(text, start).find(|&(_, c)| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        if is_enclosed { c == '>' } else { c.is_ascii_whitespace() || depth < 0 }
    });
    (start..end.map_or(text.len(), |(at, _)| at), is_enclosed)
}

/// The characters from `from` on that no backslash escapes.
fn unescaped(text: &str, from: usize) -> impl Iterator<Item = (usize, char)> {
    let mut after_backslash = false;
    text[from..].char_indices().filter_map(move |(at, c)| {
        let is_escaped = after_backslash && c.is_ascii_punctuation();
        after_backslash = c == '\\' && !is_escaped;
        (!is_escaped).then_some((from + at, c))
    })
}
