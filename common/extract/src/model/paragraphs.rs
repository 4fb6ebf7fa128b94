//! Word processors keep a flat run of paragraphs. Their styles and fonts tell which are headings, quotations or code.

use super::{Block, Inline, Label, Position, is_blank, words};

/// Contracts give whole clauses a heading's style, for its numbers.
const MAX_HEADING_CHARS: usize = 250;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Text,
    Heading(usize),
    Quote,
    Code,
    /// "List Bullet 2" and its kin are lists of one level, indented by this many.
    Nested(usize),
}

impl Role {
    /// The names of built-in styles are English in every language.
    pub fn of_style(name: &str) -> Option<Role> {
        let name = name.to_lowercase().replace(' ', "");
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        match (stem, name[stem.len()..].parse::<usize>().ok()) {
            ("title", None) => Some(Role::Heading(1)),
            ("heading", Some(level @ 1..=10)) => Some(Role::Heading(level)),
            ("listbullet" | "listnumber", Some(level @ 2..=5)) => Some(Role::Nested(level - 1)),
            ("quote" | "intensequote" | "blocktext" | "quotations", None) => Some(Role::Quote),
            ("code" | "codeblock" | "sourcecode" | "htmlpreformatted" | "preformattedtext", None) => {
                Some(Role::Code)
            }
            ("verbatimchar" | "htmlcode" | "sourcetext" | "inlinecode" | "teletype", None) => {
                Some(Role::Code)
            }
            _ => None,
        }
    }
}

/// Few documents have a style for code. Most set it in one of these fonts.
pub fn is_monospaced(font: &str) -> bool {
    const FAMILIES: [&str; 8] =
        ["Cascadia", "Consolas", "Courier", "Fira Code", "Lucida Console", "Menlo", "Monaco", "Source Code"];
    font.ends_with(" Mono") || FAMILIES.iter().any(|family| font.starts_with(family))
}

/// Whether `line` says the same in a block of code, where nothing is struck, raised, linked or noted.
fn fits_listing(line: &[Inline]) -> bool {
    line.iter().all(|inline| {
        matches!(inline, Inline::Text { text, style }
            if text.trim().is_empty() || (!style.struck && style.position == Position::Baseline))
    })
}

/// Whether `line` is all code, and can be a line in a block of code.
pub fn is_listing(line: &[Inline]) -> bool {
    let is_code = |inline: &Inline| matches!(inline, Inline::Text { text, style } if style.code || text.trim().is_empty());
    line.iter().all(is_code) && fits_listing(line)
}

/// Adds a paragraph, which may continue the code or the quotation before it. `label` has its depth in a list.
pub fn add(
    blocks: &mut Vec<Block>,
    role: Option<Role>,
    label: Option<(usize, Label)>,
    mut text: Vec<Inline>,
) {
    let role = match role.unwrap_or(Role::Text) {
        Role::Text if is_listing(&text) && !is_blank(&text) => Role::Code,
        Role::Code if !fits_listing(&text) => Role::Text,
        role => role,
    };
    let block = match (role, label, blocks.last_mut()) {
        (Role::Heading(level), label, _) if words(&text).chars().count() <= MAX_HEADING_CHARS => {
            if let Some((_, Label::Text(label))) = label {
                text.insert(0, Inline::plain(format!("{label} ")));
            }
            Block::Heading { level, text }
        }
        (Role::Nested(indent), Some((depth, label)), _) => Block::item(depth.max(indent), label, text),
        (_, Some((depth, label)), _) => Block::item(depth, label, text),
        (Role::Code, _, Some(Block::Code { text: code, .. })) => return code.extend(["\n", &words(&text)]),
        _ if is_blank(&text) => return,
        (Role::Code, ..) => Block::Code { language: String::new(), text: words(&text) },
        (Role::Quote, _, Some(Block::Quote(quoted))) => return quoted.push(Block::Paragraph(text)),
        (Role::Quote, ..) => Block::Quote(vec![Block::Paragraph(text)]),
        _ if matches!(text[..], [Inline::Formula(_)]) => Block::Formula(words(&text)),
        _ => Block::Paragraph(text),
    };
    blocks.push(block);
}
