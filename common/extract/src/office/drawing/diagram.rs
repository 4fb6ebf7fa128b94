//! SmartArt, as the nested list that its author typed.

use std::collections::{HashMap, HashSet};

use roxmltree::Node;

use super::text_body;
use crate::Outcome;
use crate::model::{Block, Inline, Label, Warnings, flatten};
use crate::package::{Package, Relations};
use crate::xml::{attribute, descendants, find, number, parse};

const NOT_DRAWN: &str = "SmartArt text that its layout has no place for is left out";
/// The kinds of layout in which the order or the nesting of items says something.
const KINDS: [&str; 6] = ["process", "cycle", "hierarchy", "pyramid", "matrix", "timeline"];
/// Deeper items are written at this depth, so that indentation cannot outgrow the text.
const MAX_DEPTH: usize = 30;

/// `parts` is the `dgm:relIds` that names the diagram's data.
pub fn diagram(
    parts: Node<'_, '_>,
    package: &mut Package<'_>,
    relations: &Relations,
    warnings: &mut Warnings,
) -> Outcome<Vec<Block>> {
    let Some(part) =
        attribute(parts, "dm").and_then(|id| relations.by_id(id)).filter(|part| package.has(part))
    else {
        return Ok(vec![Block::unread("diagram")]);
    };
    let relations = package.relations(part)?;
    let source = package.text(part)?;
    let data = parse(&source)?;
    let items = Outline::read(data.root(), &relations).items(warnings);
    if items.is_empty() {
        return Ok(items);
    }
    let kind = descendants(data.root(), "prSet").find_map(|layout| attribute(layout, "loCatId"));
    let caption = match kind.filter(|kind| KINDS.contains(kind)) {
        Some(kind) => format!("Diagram ({kind}):"),
        None => "Diagram:".to_owned(),
    };
    Ok([Block::paragraph(caption)].into_iter().chain(items).collect())
}

struct Outline<'a, 'x> {
    relations: &'a Relations,
    /// In the file's order.
    points: Vec<Node<'a, 'x>>,
    by_id: HashMap<&'a str, Node<'a, 'x>>,
    /// The connections from each point to its children, in order.
    branches: HashMap<&'a str, Vec<Node<'a, 'x>>>,
    /// The points that the layout draws. Empty if the file does not say.
    drawn: HashSet<&'a str>,
}

impl<'a, 'x> Outline<'a, 'x> {
    fn read(data: Node<'a, 'x>, relations: &'a Relations) -> Outline<'a, 'x> {
        let points: Vec<_> = descendants(data, "pt").collect();
        let by_id = points.iter().map(|point| (key(*point, "modelId"), *point)).collect();
        let mut branches: HashMap<_, Vec<_>> = HashMap::new();
        let mut drawn = HashSet::new();
        for connection in descendants(data, "cxn") {
            match key(connection, "type") {
                "" | "parOf" => branches.entry(key(connection, "srcId")).or_default().push(connection),
                "presOf" => drawn.extend([key(connection, "srcId")]),
                _ => {}
            }
        }
        for children in branches.values_mut() {
            children.sort_by_key(|connection| number::<u32>(*connection, "srcOrd"));
        }
        Outline { relations, points, by_id, branches, drawn }
    }

    fn items(&self, warnings: &mut Warnings) -> Vec<Block> {
        // Points that the root does not lead to follow its tree.
        let mut roots: Vec<_> = self
            .points
            .iter()
            .filter(|point| matches!(key(**point, "type"), "doc" | "" | "node" | "asst"))
            .collect();
        roots.sort_by_key(|point| key(**point, "type") != "doc");
        let mut pending: Vec<_> =
            roots.into_iter().rev().map(|point| (key(*point, "modelId"), None, 0)).collect();
        let mut seen = HashSet::new();
        let mut items = Vec::new();
        while let Some((id, connection, mut depth)) = pending.pop() {
            if !seen.insert(id) {
                continue;
            }
            let line = self.line(id, connection, warnings);
            if !line.is_empty() {
                items.push(Block::item(depth, Label::Bullet, line));
                depth = MAX_DEPTH.min(depth + 1);
            }
            let children = self.branches.get(id).into_iter().flatten().rev();
            pending.extend(children.map(|connection| (key(*connection, "destId"), Some(*connection), depth)));
        }
        items
    }

    /// A point's text, then that on the line from its parent and on the arrow to its next sibling.
    fn line(&self, id: &str, connection: Option<Node<'_, '_>>, warnings: &mut Warnings) -> Vec<Inline> {
        let mut line = self.text(id, warnings);
        if !line.is_empty() && self.by_id.get(id).is_some_and(|point| key(*point, "type") == "asst") {
            line.push(Inline::plain(" (assistant)"));
        }
        for transition in
            ["parTransId", "sibTransId"].into_iter().filter_map(|end| attribute(connection?, end))
        {
            let label = self.text(transition, warnings);
            if !label.is_empty() {
                line.extend([Inline::plain(" (")].into_iter().chain(label).chain([Inline::plain(")")]));
            }
        }
        line
    }

    fn text(&self, id: &str, warnings: &mut Warnings) -> Vec<Inline> {
        let Some(body) = self.by_id.get(id).and_then(|point| find(*point, &["t"])) else { return Vec::new() };
        let text = flatten(text_body(body, self.relations));
        if text.is_empty() || self.drawn.is_empty() || self.drawn.contains(id) {
            return text;
        }
        warnings.add(NOT_DRAWN);
        Vec::new()
    }
}

fn key<'a>(node: Node<'a, '_>, wanted: &str) -> &'a str {
    attribute(node, wanted).unwrap_or_default()
}
