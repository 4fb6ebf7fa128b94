//! Tables as a plain grid under one header row, which is all that Markdown has.

use dom_query::NodeRef;

/// A table with more in one cell lays out a page.
const MAX_CELL_BYTES: usize = 2000;
const MAX_COLUMNS: usize = 200;

/// False, with nothing changed, for a table that holds no data.
pub fn regularise(table: &NodeRef<'_>) -> bool {
    let rows: Vec<Vec<_>> =
        table.descendants_it().filter(|node| node.is("tr")).map(|row| row.element_children()).collect();
    let has_header = table.is("table:has(th)");
    let is_data = |cell: &NodeRef<'_>| cell.text().len() <= MAX_CELL_BYTES;
    let is_grid = rows.iter().any(|row| row.len() > 1) && rows.iter().flatten().all(is_data);
    if !has_header && !is_grid {
        return false;
    }
    let mut grid: Vec<Vec<Option<String>>> = vec![Vec::new(); rows.len()];
    for (top, row) in rows.iter().enumerate() {
        for cell in row {
            let span = |name| {
                cell.attr(name)
                    .and_then(|span| span.trim().parse().ok())
                    .unwrap_or(1_usize)
                    .clamp(1, MAX_COLUMNS)
            };
            let left = grid[top].iter().position(Option::is_none).unwrap_or(grid[top].len());
            let right = left + if left < MAX_COLUMNS { span("colspan") } else { 1 };
            for covered in grid[top..].iter_mut().take(span("rowspan")) {
                covered.resize(covered.len().max(right), None);
                covered[left..right].iter_mut().for_each(|place| _ = place.get_or_insert_default());
            }
            grid[top][left] = Some(cell.inner_html().to_string());
        }
    }
    let width = grid.iter().map(Vec::len).max().unwrap_or(0);
    let row = |(number, cells): (usize, &Vec<Option<String>>)| {
        let tag = if number == 0 { "th" } else { "td" };
        let cell = |column| {
            format!("<{tag}>{}</{tag}>", cells.get(column).and_then(Option::as_deref).unwrap_or_default())
        };
        format!("<tr>{}</tr>", (0..width).map(cell).collect::<String>())
    };
    let caption = table.element_children().into_iter().find(|child| child.is("caption"));
    let caption = caption.map(|caption| format!("<p>{}</p>", caption.inner_html())).unwrap_or_default();
    table.rename("div");
    table.remove_all_attrs();
    table.set_html(format!(
        "{caption}<table>{}</table>",
        grid.iter().enumerate().map(row).collect::<String>()
    ));
    true
}
