//! How much a part is like running text: the bytes of its prose, less those of its bare links.

use std::mem::take;

use super::{is_container, is_indivisible};
use crate::html::tree::{Kind, Part, Size};

/// A shorter run of text is a label or a date as often as a sentence.
pub const MIN_PROSE_BYTES: usize = 50;
const MIN_HEADLINE_BYTES: usize = 20;
const MAX_CARD_BYTES: usize = 600;
const MIN_CARDS: usize = 3;

pub fn worth(part: &Part) -> f32 {
    worth_by(part, |_, child| worth(child))
}

/// The greatest worth of a container within `part`.
pub fn peak(part: &Part) -> f32 {
    fn search(part: &Part, peak: &mut f32) -> f32 {
        let worth = worth_by(part, |_, child| search(child, peak));
        if is_container(part) {
            *peak = peak.max(worth);
        }
        worth
    }
    let mut peak = 0.0;
    search(part, &mut peak);
    peak
}

/// `of_child` gives the worth of each child that holds blocks, from its place and itself.
pub fn worth_by(part: &Part, mut of_child: impl FnMut(usize, &Part) -> f32) -> f32 {
    match part.kind {
        Kind::Code { .. } | Kind::Formula { .. } => return part.size.text as f32,
        Kind::Heading(_) | Kind::Link(_) => return -(part.size.linked as f32),
        _ if is_indivisible(part) => return part.size.unlinked() as f32,
        _ => {}
    }
    let has_cards = part.children.iter().filter(|child| is_card(child)).count() >= MIN_CARDS;
    let mut worth = 0.0;
    let mut run = Size::default();
    for (at, child) in part.children.iter().enumerate() {
        if child.size.blocks == 0 {
            run += child.size;
        } else if !(has_cards && is_card(child)) {
            worth += worth_of_run(take(&mut run)) + of_child(at, child);
        }
    }
    worth + worth_of_run(run)
}

fn worth_of_run(run: Size) -> f32 {
    match run.unlinked() {
        unlinked if unlinked * 2 < run.linked => -(run.linked as f32),
        unlinked if unlinked < MIN_PROSE_BYTES => unlinked as f32 / 4.0,
        _ => run.text as f32,
    }
}

/// The linked headline of another page, with a line or two about it.
fn is_card(part: &Part) -> bool {
    fn has_headline(part: &Part) -> bool {
        let is_link = part.size.linked == part.size.text;
        let is_block = part.size.blocks > 0 || matches!(part.kind, Kind::Link(_));
        let lines = part.children.iter().filter(|child| child.size.text >= MIN_HEADLINE_BYTES);
        is_link && is_block || lines.take(1).any(has_headline)
    }
    let size = &part.size;
    matches!(part.kind, Kind::Box | Kind::Item(_))
        && size.linked >= MIN_HEADLINE_BYTES
        && size.unlinked() >= MIN_PROSE_BYTES
        && size.text <= MAX_CARD_BYTES
        && size.technical == 0
        && has_headline(part)
}
