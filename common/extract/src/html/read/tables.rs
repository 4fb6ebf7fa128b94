//! Tables of data, told from those that lay out a page.

use dom_query::NodeRef;

use super::hidden::{Visibility, is_hidden, visibility};
use super::{Context, Reader};
use crate::html::dom::{Element, attribute, tag, words};
use crate::html::tree::{Kind, Part};

/// A table without headers that has more in one cell lays out a page.
const MAX_CELL_BYTES: usize = 1500;

impl Reader<'_> {
    pub(super) fn table(&self, table: &Element<'_>, context: Context) -> Option<Part> {
        let role = table.attribute("role");
        if table.tag != *"table" && !matches!(&*role, "table" | "grid" | "treegrid") {
            return None;
        }
        let mut groups = row_groups(&table.node);
        let hidden = groups.iter_mut().flat_map(|rows| rows.extract_if(.., |row| is_hidden_row(row)));
        let hidden = hidden.map(|row| words(&row).len()).sum();
        if groups.iter().all(Vec::is_empty) {
            return None;
        }
        let has_header = groups.iter().flatten().flat_map(cells).any(|cell| is_header(&cell));
        let is_layout = matches!(&*role, "presentation" | "none");
        let context = Context { in_cell: !is_layout, ..context };
        let rows: Vec<_> = groups.iter().flat_map(|group| self.rows(group, context)).collect();
        let captions = captions(&table.node).into_iter();
        let mut parts: Vec<_> =
            captions.filter_map(|node| self.element(&Element::of(node), context)).collect();
        if !is_layout && holds_data(&rows, has_header) {
            parts.push(Part::new(Kind::Table, rows));
        } else {
            let is_headed =
                groups.iter().flatten().next().is_some_and(|row| cells(row).iter().all(is_header));
            parts.extend(as_boxes(rows, is_headed));
        }
        parts.push(Part::leaf(Kind::Hidden(hidden)));
        Some(Part::new(Kind::Box, parts))
    }

    /// No cell reaches past its group of rows, and a `rowspan` of 0 reaches to its end.
    fn rows(&self, group: &[NodeRef<'_>], context: Context) -> Vec<Part> {
        let row = |(at, row): (usize, &NodeRef<'_>)| {
            let left = u32::try_from(group.len() - at).unwrap_or(1);
            let cell = |node: NodeRef<'_>| {
                let cell = Element::of(node);
                let rows =
                    span(&node, "rowspan").map_or(1, |rows| if rows == 0 { left } else { rows.min(left) });
                let kind = Kind::Cell { rows, columns: span(&node, "colspan").unwrap_or(1) };
                let mut children = self.children(&node, context);
                if children.iter().all(|child| child.size.is_empty()) {
                    children.extend(super::icons::of_empty_cell(&cell));
                }
                Part { role: super::roles::of(&cell), ..Part::new(kind, children) }
            };
            let shown = cells(row).into_iter().filter(|cell| !is_hidden(&Element::of(*cell)));
            Part::new(Kind::Row, shown.map(cell).collect())
        };
        group.iter().enumerate().map(row).collect()
    }
}

fn span(cell: &NodeRef<'_>, name: &str) -> Option<u32> {
    let value = cell.attr(name).or_else(|| cell.attr(&format!("aria-{name}")))?;
    value.trim().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// A caption, or whatever else an element with the role of a table holds beside its rows.
fn captions<'a>(table: &NodeRef<'a>) -> Vec<NodeRef<'a>> {
    let is_rows = |node: &NodeRef<'a>| is_row(node) || node.descendants_it().any(|inner| is_row(&inner));
    let mut children = table.element_children();
    children.retain(|child| child.has_name("caption") || !is_rows(child));
    children
}

fn is_row(node: &NodeRef<'_>) -> bool {
    node.has_name("tr") || attribute(node, "role") == "row"
}

fn is_cell(node: &NodeRef<'_>) -> bool {
    node.has_name("td") || is_header(node) || attribute(node, "role").ends_with("cell")
}

fn is_header(cell: &NodeRef<'_>) -> bool {
    cell.has_name("th") || attribute(cell, "role").ends_with("header")
}

/// The outermost elements within `node` that are `wanted`.
fn outermost<'a>(node: &NodeRef<'a>, wanted: fn(&NodeRef<'a>) -> bool) -> Vec<NodeRef<'a>> {
    let children = node.element_children().into_iter();
    children.flat_map(|child| if wanted(&child) { vec![child] } else { outermost(&child, wanted) }).collect()
}

/// Many pages give a row its role, and forget those of its cells.
fn cells<'a>(row: &NodeRef<'a>) -> Vec<NodeRef<'a>> {
    outermost(row, |node| {
        let is_bare = || !node.descendants_it().any(|inner| is_cell(&inner)) && !words(node).is_empty();
        is_cell(node) || !matches!(&*tag(node), "script" | "style" | "template") && is_bare()
    })
}

/// In the order in which they are shown.
fn row_groups<'a>(table: &NodeRef<'a>) -> Vec<Vec<NodeRef<'a>>> {
    if !table.has_name("table") {
        return vec![outermost(table, is_row)];
    }
    let mut groups = table.element_children();
    groups.retain(|group| !group.has_name("caption"));
    groups.sort_by_key(|group| ["thead", "tbody", "tfoot"].iter().position(|name| tag(group) == **name));
    groups.iter().map(|group| outermost(group, is_row)).collect()
}

fn is_hidden_row(row: &NodeRef<'_>) -> bool {
    let is_hidden = |node| matches!(visibility(&Element::of(node), Context::default()), Visibility::Hidden);
    is_hidden(*row) || row.parent().is_some_and(|group| !group.has_name("table") && is_hidden(group))
}

fn holds_data(rows: &[Part], has_header: bool) -> bool {
    let mut has_listing = false;
    let mut has_sections = false;
    let mut has_display = false;
    for row in rows {
        row.visit(&mut |part| match &part.kind {
            Kind::Code { text, .. } => has_listing |= text.trim().contains('\n'),
            Kind::Heading(1..=3) | Kind::Table => has_sections = true,
            Kind::Formula { is_display, .. } => has_display |= is_display,
            _ => {}
        });
    }
    let is_small = rows.iter().flat_map(|row| &row.children).all(|cell| cell.size.text <= MAX_CELL_BYTES);
    let is_grid = rows.iter().any(|row| row.children.iter().filter(|cell| !cell.size.is_empty()).count() > 1);
    // A numbered equation is set as a table.
    let is_equation = has_display && rows.len() == 1;
    !has_listing
        && (has_header && (is_small || !has_sections) || is_grid && is_small && !has_sections && !is_equation)
}

/// Each cell in turn, under its column's header if the table has a row of them.
fn as_boxes(mut rows: Vec<Part>, is_headed: bool) -> Vec<Part> {
    let width = rows.first().map_or(0, |row| row.children.len());
    let is_regular = rows.len() > 1 && width > 1 && rows.iter().all(|row| row.children.len() == width);
    let headers: Vec<_> = if is_headed && is_regular {
        rows.remove(0).children.iter().map(Part::words).collect()
    } else {
        Vec::new()
    };
    for row in &mut rows {
        row.kind = Kind::Box;
        for (column, cell) in row.children.iter_mut().enumerate() {
            cell.kind = Kind::Box;
            if let Some(header) = headers.get(column).filter(|_| !cell.size.is_empty()) {
                cell.children.insert(0, Part::label(vec![Part::text(header)]));
            }
            cell.measure();
        }
        row.measure();
    }
    rows
}
