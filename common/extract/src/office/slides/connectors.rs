//! The lines that join shapes, without which a flow chart is a heap of words.

use std::collections::HashMap;

use common::text::{clip, one_line};
use indexmap::IndexSet;
use roxmltree::Node;

use crate::model::{Block, Inline, Label, flatten, words};
use crate::xml::{attribute, find};

/// The start of a shape's text is enough to name it.
const MAX_LABEL_BYTES: usize = 80;

#[derive(Default)]
pub struct Connectors {
    /// By their shapes' ids.
    labels: HashMap<String, String>,
    lines: Vec<Line>,
}

struct Line {
    from: String,
    sign: char,
    to: String,
}

impl Connectors {
    pub fn label(&mut self, id: &str, text: &[Block]) {
        let label = one_line(&words(&flatten(text.to_vec())));
        self.labels.insert(id.to_owned(), clip(&label, MAX_LABEL_BYTES).into_owned());
    }

    /// Keeps the `p:cxnSp` `connector` if both of its ends are fixed to shapes.
    pub fn add(&mut self, connector: Node<'_, '_>) {
        let shape = |end| attribute(find(connector, &["nvCxnSpPr", "cNvCxnSpPr", end])?, "id");
        let Some((start, end)) = shape("stCxn").zip(shape("endCxn")) else { return };
        let is_arrow = |end| {
            let tip = find(connector, &["spPr", "ln", end]).and_then(|tip| attribute(tip, "type"));
            matches!(tip, Some("arrow" | "triangle" | "stealth"))
        };
        self.join(start, end, [is_arrow("headEnd"), is_arrow("tailEnd")]);
    }

    /// Keeps a line between the shapes with these ids. `arrows` says whether it points to the one and to the other.
    pub fn join(&mut self, start: &str, end: &str, arrows: [bool; 2]) {
        let (from, sign, to) = match arrows {
            [false, false] => (start, '—', end),
            [false, true] => (start, '→', end),
            [true, false] => (end, '→', start),
            [true, true] => (start, '↔', end),
        };
        self.lines.push(Line { from: from.to_owned(), sign, to: to.to_owned() });
    }

    /// A list of the lines between shapes that have text.
    pub fn into_blocks(self) -> Vec<Block> {
        let said = |line: &Line| {
            Some(format!("{} {} {}", self.labels.get(&line.from)?, line.sign, self.labels.get(&line.to)?))
        };
        let lines: IndexSet<_> = self.lines.iter().filter_map(said).collect();
        if lines.is_empty() {
            return Vec::new();
        }
        let items = lines.into_iter().map(|line| Block::item(0, Label::Bullet, vec![Inline::plain(line)]));
        [Block::paragraph("Connections:")].into_iter().chain(items).collect()
    }
}
