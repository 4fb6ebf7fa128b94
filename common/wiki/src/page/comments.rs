//! Comments, in each dialect that has them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::markup::{BLANK_LINE, Lookahead, ends_line, pattern, span_at, starts_line};

/// Stands for a comment that has text after it on its line, which spaces alone would turn into indented code.
pub const FILLER: char = '\u{1f}';

/// Each kind's opening and closing. An empty closing means that the opening is the whole comment.
const KINDS: [(&str, &str); 13] = [
    // HTML.
    ("<!---?>", ""),
    ("<!--", "-->"),
    // Obsidian.
    ("%%", "%%"),
    // Go's templates and MDX.
    (r"\{\{-? ?/\*", r"\*/ ?-?\}\}"),
    (r"\{\s{0,16}/\*", r"\*/\s*\}"),
    // Jinja, whose opening is also that of a heading's id.
    (r"\{#[\s-]", r"#\}"),
    (r"\{#[^{}]*#\}", ""),
    // Liquid.
    (r"\{%-? *comment *-?%\}", r"\{%-? *endcomment *-?%\}"),
    // Handlebars.
    (r"\{\{!--", r"--\}\}"),
    (r"\{\{!", r"\}\}"),
    // Kramdown, CriticMarkup and ERB.
    (r"\{::comment\}", r"\{:/(?:comment)?\}"),
    (r"\{>>", r"<<\}"),
    ("<%#", "%>"),
];

static ANY_OPENING: LazyLock<Regex> = LazyLock::new(|| pattern(&KINDS.map(|(opening, _)| opening).join("|")));
static PATTERNS: LazyLock<[(Regex, Regex); KINDS.len()]> =
    LazyLock::new(|| KINDS.map(|(opening, closing)| (pattern(&format!(r"\A{opening}")), pattern(closing))));

pub struct Comment {
    pub span: Range<usize>,
    /// Between the opening and the closing.
    pub content: Range<usize>,
}

/// Renderers disagree on how far a comment reaches.
#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    /// A comment that opens within a line must close within its paragraph, as in CommonMark and Obsidian.
    Markdown,
    /// Any comment runs to the next closing, as in templates.
    Template,
    /// As `Markdown`, for a renderer that knows only the comments of HTML.
    Html,
}

pub fn may_be_in(text: &str) -> bool {
    ANY_OPENING.is_match(text)
}

/// The comments that open outside `code`, which is sorted.
pub fn find(text: &str, code: &[Range<usize>], rule: Rule) -> Vec<Comment> {
    let mut closings = PATTERNS.each_ref().map(|(_, closing)| Lookahead::new(closing, text));
    let mut blank_line = Lookahead::new(&BLANK_LINE, text);
    let (mut comments, mut at) = (Vec::new(), 0);
    while let Some(start) = ANY_OPENING.find_at(text, at).map(|opening| opening.start()) {
        if let Some(span) = span_at(code, start) {
            at = span.end;
            continue;
        }
        at = start + 1;
        let mut kinds = PATTERNS.iter().zip(&mut closings);
        let Some((opening, closing)) =
            kinds.find_map(|((opening, _), closing)| Some((opening.find(&text[start..])?.as_str(), closing)))
        else {
            continue;
        };
        if rule == Rule::Html && !opening.starts_with("<!--") {
            continue;
        }
        let opened = start + opening.len();
        // A line that starts with `%%time` or `%%i` is a command, and opens no block.
        let is_command = opening == "%%" && text[opened..].starts_with(|c: char| c.is_ascii_alphabetic());
        let is_block = starts_line(text, start) && !is_command;
        let is_bounded = rule != Rule::Template && !is_block;
        if is_bounded && text[..start].ends_with('\\') {
            continue;
        }
        let may_stay_open = rule == Rule::Template || opening == "<!--" || ends_line(text, opened);
        let closing = match closing.next_from(opened) {
            Some(closing) if is_bounded && blank_line.start_from(opened) < closing.start => continue,
            Some(closing) => closing,
            None if is_block && may_stay_open => text.len()..text.len(),
            None => continue,
        };
        at = closing.end;
        // Docusaurus writes a heading's id as `{/* #id */}`.
        let content = text[opened..closing.start].trim();
        if is_bounded && opening == "{/*" && content.starts_with('#') && !content.contains(' ') {
            continue;
        }
        comments.push(Comment { span: start..closing.end, content: opened..closing.start });
    }
    comments
}

/// `text` with spaces for its comments, so that offsets and lines stay as they are.
pub fn blanked(text: &str, comments: &[Comment]) -> String {
    let mut blanked = String::with_capacity(text.len());
    for Comment { span, .. } in comments {
        blanked += &text[blanked.len()..span.start];
        let last_line = text[span.clone()].rfind('\n').map_or(span.start, |at| span.start + at + 1);
        let has_text_after = !ends_line(text, span.end);
        blanked.extend(span.clone().map(|at| match text.as_bytes()[at] {
            b'\n' => '\n',
            _ if at == last_line && has_text_after => FILLER,
            _ => ' ',
        }));
    }
    let done = blanked.len();
    blanked + &text[done..]
}
