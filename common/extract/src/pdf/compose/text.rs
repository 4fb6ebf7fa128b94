//! A paragraph's lines as running text.

use super::hyphens::{Hyphen, Vocabulary, broken_start, first_letters};
use super::paragraphs::{Join, Paragraph};
use crate::model::{Inline, Position, Style};
use crate::pdf::layout::{Run, is_unspaced};
use crate::pdf::read::UNKNOWN;

/// `marks_code` says whether a monospaced face stands for code.
pub fn inlines(paragraph: Paragraph, vocabulary: &Vocabulary, marks_code: bool) -> Vec<Inline> {
    let mut runs = Vec::<Run>::new();
    for (line, join) in paragraph.lines {
        if let (Some(last), Some(first)) = (runs.last_mut(), line.runs.first()) {
            let is_code = marks_code && last.style.code;
            end_line(&mut last.text, &first.text, join, is_code, vocabulary);
        }
        runs.extend(line.runs);
    }
    let mut inlines = Vec::new();
    for Run { mut text, mut style, link, comments } in runs {
        let link = link.filter(|target| !spells(&text, target));
        style.code &= marks_code && link.is_none();
        if text.contains("  ") {
            let mut before = None;
            text.retain(|c| before.replace(c) != Some(' ') || c != ' ');
        }
        // A comment's mark stands right after its word.
        let rest = if comments.is_empty() { String::new() } else { text.split_off(text.trim_end().len()) };
        match (link, inlines.last_mut()) {
            (Some(link), Some(Inline::Link { target, text: label })) if **target == *link => {
                add(label, text, style)
            }
            (Some(link), _) => {
                let mut label = Vec::new();
                add(&mut label, text, style);
                inlines.push(Inline::Link { target: link.to_string(), text: label });
            }
            (None, _) => add(&mut inlines, text, style),
        }
        inlines.extend(comments);
        if !rest.is_empty() {
            inlines.push(Inline::plain(rest));
        }
    }
    inlines
}

/// Whether `text` is the address itself, so that a link would only repeat it.
fn spells(text: &str, target: &str) -> bool {
    fn bare(address: &str) -> &str {
        let address = address.trim().trim_start_matches("mailto:");
        address.split_once("://").map_or(address, |(_, rest)| rest).trim_end_matches(['/', '.', ','])
    }
    bare(text) == bare(target)
}

/// Ends `text` so that `next`, which starts the next line, can follow it.
fn end_line(text: &mut String, next: &str, join: Join, is_code: bool, vocabulary: &Vocabulary) {
    if join == Join::Broken {
        return text.push('\n');
    }
    match broken_start(text).map(|start| vocabulary.judge(start, first_letters(next), is_code)) {
        // As in "pre- and post-war".
        Some(_) if matches!(first_letters(next), "and" | "or" | "und" | "oder") && next.contains("- ") => {
            text.push(' ')
        }
        Some(Hyphen::BreaksWord) => drop(text.pop()),
        Some(Hyphen::JoinsWords) => {}
        // The line end stays, so that a reader of the text can judge as a reader of the page does.
        Some(Hyphen::Unknown) => text.push('\n'),
        None => {
            let last_word = text.rsplit(' ').next().unwrap_or_default();
            let is_range = last_word.len() > 3 && last_word.ends_with(['-', '–', '—']);
            let is_address =
                last_word.contains("://") && last_word.ends_with(['/', '_', '=']) && next.contains('/');
            if !(is_range || is_address || (text.ends_with(is_unspaced) && next.starts_with(is_unspaced))) {
                text.push(' ');
            }
        }
    }
}

/// Glyphs whose meaning is not known are marked, and those that follow each other only once.
fn add(inlines: &mut Vec<Inline>, text: String, style: Style) {
    if !text.contains(UNKNOWN) {
        return inlines.push(Inline::Text { text, style });
    }
    for (at, known) in text.split(UNKNOWN).enumerate() {
        let is_marked = match &inlines[..] {
            [.., Inline::Unread(_), Inline::Text { text, .. }] => text.trim().is_empty(),
            [.., last] => matches!(last, Inline::Unread(_)),
            [] => false,
        };
        if at > 0 && !is_marked {
            inlines.push(Inline::Unread("glyphs".into()));
        }
        let is_idle_space = known.trim().is_empty() && (known.is_empty() || is_marked);
        if !is_idle_space {
            inlines.push(Inline::Text {
                text: known.into(),
                style: Style { position: Position::Baseline, ..style },
            });
        }
    }
}
