//! A page's blocks as text without Markdown's marks.

use crate::model::{Block, Inline, Label, Position, flatten};

pub fn write(blocks: &[Block]) -> String {
    let mut text = String::new();
    let mut follows_item = false;
    for block in blocks {
        let shown = match block {
            Block::Item { depth, label, blocks } => {
                let label = match label {
                    Label::Bullet => "•",
                    Label::Text(label) => label,
                };
                format!("{}{label} {}", "  ".repeat(*depth), write(blocks))
            }
            Block::Quote(blocks) => write(blocks),
            Block::Code { text, .. } => text.trim_end().to_owned(),
            other => line(&flatten(vec![other.clone()])).trim().to_owned(),
        };
        let is_item = matches!(block, Block::Item { .. });
        if !text.is_empty() && !shown.is_empty() {
            text += if is_item && follows_item { "\n" } else { "\n\n" };
        }
        text += &shown;
        follows_item = is_item;
    }
    text
}

fn line(text: &[Inline]) -> String {
    let mut line = String::new();
    for inline in text {
        let shown = shown(inline);
        // The mark of a footnote would run into the word or the number before it.
        let is_mark = matches!(inline, Inline::Link { .. })
            && shown.starts_with(char::is_numeric)
            && line.ends_with(|c: char| c.is_ascii_alphanumeric() || ".,]".contains(c));
        line += &if is_mark { format!("[{shown}]") } else { shown };
    }
    line
}

fn shown(inline: &Inline) -> String {
    match inline {
        // Run into their neighbours, these would say something else.
        Inline::Text { text, style } if style.struck => format!("(struck out: {text})"),
        Inline::Text { text, style }
            if style.position == Position::Superscript && text.contains(char::is_numeric) =>
        {
            format!("^{text}")
        }
        Inline::Text { text, .. } => text.clone(),
        Inline::Link { text, .. } => line(text),
        Inline::Formula(latex) => format!("${latex}$"),
        Inline::Picture { description, .. } => description.clone(),
        Inline::Unread(what) => format!("[not read: {what}]"),
        _ => String::new(),
    }
}
