//! People type ±, ≤ and ≥ as an underlined `+`, `<` and `>`. No other underline changes what a text says.

use super::Inline;

pub fn is_underlined(inline: &Inline) -> bool {
    matches!(inline, Inline::Text { style, .. } if style.underlined)
}

/// `line` with those signs, and without underlines.
pub fn resolved(mut line: Vec<Inline>) -> Vec<Inline> {
    // An editor may cut underlined text into runs anywhere, so neighbours are judged together.
    for stretch in line.chunk_by_mut(|left, right| is_underlined(left) && is_underlined(right)) {
        if !is_underlined(&stretch[0]) {
            continue;
        }
        let typed: String = texts(stretch).map(|text| text.as_str()).collect();
        // One space is a slip of the selection. More are a blank that has been filled in.
        let sign = match typed.trim() {
            _ if typed.chars().count() > 2 => None,
            "+" => Some("±"),
            "<" => Some("≤"),
            ">" => Some("≥"),
            _ => None,
        };
        if let Some(sign) = sign {
            for text in texts(stretch) {
                *text = text.replace(typed.trim(), sign);
            }
        }
        remove(stretch);
    }
    line
}

/// For a link's text, which is underlined because it is a link.
pub fn remove(line: &mut [Inline]) {
    for inline in line {
        if let Inline::Text { style, .. } = inline {
            style.underlined = false;
        }
    }
}

fn texts(line: &mut [Inline]) -> impl Iterator<Item = &mut String> {
    line.iter_mut().filter_map(|inline| match inline {
        Inline::Text { text, .. } => Some(text),
        _ => None,
    })
}
