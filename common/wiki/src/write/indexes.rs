//! Index pages. Of a page that exists, only two tables are ours, known by their heading and their header row.

use std::collections::{BTreeMap, BTreeSet};

use common::Result;
use common::editable::{Editable, Splice};

use super::{Session, properties};
use crate::index::{Snapshot, is_control_page};
use crate::links::{self, Atlas, encoded};
use crate::markup::escaped;
use crate::page::{Link, Page, Role};
use crate::sections::{self, INDEX_PAGE, Section};
use crate::{dates, path};

struct Table {
    heading: &'static str,
    columns: [&'static str; 3],
}

const SECTIONS: Table = Table { heading: "Sections", columns: ["Section", "Pages", "Updated"] };
const PAGES: Table = Table { heading: "Pages", columns: ["Page", "Updated", "Summary"] };

struct Row {
    target: String,
    title: String,
    cells: [String; 2],
}

pub(crate) struct Indexes<'s> {
    session: &'s Session<'s>,
    snapshot: &'s Snapshot,
    pub sections: BTreeMap<&'s str, Section<'s>>,
    /// The folders that get an index in the same change.
    pub planned: BTreeSet<&'s str>,
    is_obsidian: bool,
}

fn title(folder: &str) -> String {
    let name =
        if folder.is_empty() { "index".to_owned() } else { path::file_name(folder).replace(['-', '_'], " ") };
    let mut letters = name.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// An index without its tables.
pub fn blank(folder: &str, session: &Session<'_>) -> String {
    let (title, now) = (title(folder), dates::stamp(session.now));
    let description =
        if folder.is_empty() { "What this wiki holds.".to_owned() } else { format!("What {folder} holds.") };
    let mut file = Editable::new(format!("\n# {}\n", escaped(&title)).into_bytes());
    let values = [title.into(), description.into(), ["index"].into(), now.as_str().into(), now.into()];
    // A name that YAML cannot hold leaves the page without keys, which lint then names.
    let _ = properties::set(
        &mut file,
        ["title", "description", "tags", "created", "updated"].into_iter().zip(&values),
    );
    file.text().to_owned()
}

impl<'s> Indexes<'s> {
    pub fn of(session: &'s Session<'s>, snapshot: &'s Snapshot) -> Indexes<'s> {
        let is_obsidian = session.member().store().is_obsidian_vault();
        Indexes { session, snapshot, sections: sections::of(snapshot), planned: BTreeSet::new(), is_obsidian }
    }

    pub fn existing(&self, folder: &str) -> Option<&'s str> {
        self.sections.get(folder)?.index.map(|at| self.snapshot.pages[at].path.as_str())
    }

    /// The text of a new index, or the path of the one that is there.
    pub fn create(&self, folder: &str) -> Result<std::result::Result<String, String>> {
        let path = self.session.disk.spelled(&path::join(folder, INDEX_PAGE));
        if self.existing(folder).is_some() || self.session.disk.exists(&path) {
            return Ok(Err(self.existing(folder).map_or(path, str::to_owned)));
        }
        self.session.disk.check_servable(&path, false)?;
        let mut file = Editable::new(blank(folder, self.session).into_bytes());
        self.update(&path, &mut file)?;
        Ok(Ok(file.text().to_owned()))
    }

    /// Brings the tables of the index at `path` up to date.
    pub fn update(&self, path: &str, file: &mut Editable) -> Result<()> {
        let Some(section) = self.sections.get(path::parent(path)) else { return Ok(()) };
        let day = |time: Option<_>| time.map(dates::day).unwrap_or_default();
        let children = section.children.iter().filter_map(|&child| {
            let below = &self.sections[child];
            let (target, title) = match below.index.map(|at| &self.snapshot.pages[at]) {
                Some(index) => (index.path.clone(), index.title.clone()),
                None => {
                    self.planned.contains(child).then(|| (path::join(child, INDEX_PAGE), title(child)))?
                }
            };
            Some(Row { target, title, cells: [below.count.to_string(), day(below.updated)] })
        });
        self.update_table(path, file, &SECTIONS, children.collect())?;
        let pages = section.pages.iter().map(|&at| &self.snapshot.pages[at]).map(|page| Row {
            target: page.path.clone(),
            title: page.title.clone(),
            cells: [day(dates::parse(&page.updated).ok()), escaped(&page.description)],
        });
        self.update_table(path, file, &PAGES, pages.collect())
    }

    fn update_table(&self, path: &str, file: &mut Editable, table: &Table, mut rows: Vec<Row>) -> Result<()> {
        let page = Page::parse(path, file.bytes());
        let heading =
            page.headings.iter().find(|heading| heading.level == 2 && heading.title == table.heading);
        let is_header = |line: &usize| cells(page.lines(*line, *line)) == table.columns;
        let old = heading.and_then(|heading| {
            let header = (heading.content_line..=heading.line_end).find(is_header)?;
            let is_row = |line: &usize| page.lines(*line, *line).starts_with('|');
            Some(header + 2..(header + 1..=heading.line_end).take_while(is_row).last()? + 1)
        });
        let lines = old.clone().unwrap_or_default();
        let links = page.references.iter().filter(|reference| reference.link.role == Role::Page);
        let links: Vec<_> =
            links.map(|reference| (page.line_at(reference.span.start), &reference.link)).collect();
        let first_links: BTreeMap<_, _> = links.iter().rev().copied().collect();
        let is_generated = is_control_page(path, &page.tags);
        let places: BTreeMap<_, _> =
            rows.iter().enumerate().map(|(at, row)| (row.target.clone(), at)).collect();
        let mut own_lines = BTreeSet::new();
        for line in lines.clone() {
            let link =
                first_links.get(&line).filter(|link| link.anchor().is_none() && path::is_page(link.place()));
            let is_ours = match (&cells(page.lines(line, line))[..], link) {
                (&[name, second, third], Some(link)) if name.starts_with('[') && is_figure(second) => {
                    let summary =
                        Some(third).filter(|cell| table.heading == PAGES.heading && !is_figure(cell));
                    match self.target(path, link).map(|at| &self.snapshot.pages[at]) {
                        // It was deleted, unless somebody has written down a page that is yet to come.
                        None => !link.place().starts_with('@') && (summary.is_none() || !second.is_empty()),
                        Some(target)
                            if !is_generated
                                && !name.starts_with(&format!("[{}](", escaped(&target.title))) =>
                        {
                            false
                        }
                        Some(target) => match (places.get(&target.path), summary) {
                            (Some(&row), Some(summary)) if target.description.is_empty() => {
                                rows[row].cells[1] = summary.to_owned();
                                true
                            }
                            (Some(_), _) => true,
                            // It has moved to another folder.
                            (None, summary) => {
                                is_generated
                                    && summary.is_none_or(|own| {
                                        own == target.description || own == escaped(&target.description)
                                    })
                            }
                        },
                    }
                }
                _ => false,
            };
            own_lines.extend((!is_ours).then_some(line));
        }
        // Somebody's own contents page only gets what it lacks.
        let by_hand = links
            .iter()
            .filter(|(line, _)| own_lines.contains(line) || !(is_generated || lines.contains(line)));
        let linked: BTreeSet<_> = by_hand
            .filter_map(|(_, link)| Some(&self.snapshot.pages[self.target(path, link)?].path))
            .collect();
        rows.retain(|row| !linked.contains(&row.target));
        let own_rows: String =
            own_lines.iter().map(|&line| format!("{}\n", page.lines(line, line))).collect();
        let row = |Row { target, title, cells: [second, third] }: &Row| {
            let place = path::relative(path::parent(path), target);
            // In a vault, a page at that path from the root would win.
            let is_taken = self.is_obsidian
                && place != *target
                && self.snapshot.names().at_path(self.snapshot, &place).is_some();
            let place = if is_taken { format!("./{}", encoded(&place)) } else { encoded(&place) };
            format!("| [{}]({place}) | {second} | {third} |\n", escaped(title))
        };
        let body = rows.iter().map(row).collect::<String>() + &own_rows;
        let start = page.line_start(lines.start);
        let line_end = |at: usize| if page.text[..at].ends_with('\n') || at == 0 { "" } else { "\n" };
        if old.is_some() {
            let body = if body.is_empty() { body } else { format!("{}{body}", line_end(start)) };
            return file.rewrite(start..page.line_start(lines.end), &body);
        }
        if body.is_empty() {
            return Ok(());
        }
        let end = heading.map_or(page.line_count(), |heading| heading.line_end);
        let at = page.line_start(page.last_filled_line(0, end) + 1);
        let title = if heading.is_none() { format!("\n## {}\n", table.heading) } else { String::new() };
        let gap = if at < page.text.len() && !page.text[at..].starts_with('\n') { "\n" } else { "" };
        let text =
            format!("{}{title}\n| {} |\n|---|---|---|\n{body}{gap}", line_end(at), table.columns.join(" | "));
        file.splice(vec![Splice::new(at..at, text)])
    }

    fn target(&self, from: &str, link: &Link) -> Option<usize> {
        links::find(self.snapshot, from, link.place(), link.kind, self.is_obsidian)
    }
}

/// Whether a cell is a date, a count or empty.
fn is_figure(cell: &str) -> bool {
    cell.chars().all(|c| c.is_ascii_digit() || matches!(c, '-' | '—'))
}

fn cells(row: &str) -> Vec<&str> {
    let row = row.trim();
    let mut before = ' ';
    let separates = |c| std::mem::replace(&mut before, c) != '\\' && c == '|';
    let row = row.strip_prefix('|').unwrap_or(row);
    row.strip_suffix('|').unwrap_or(row).split(separates).map(str::trim).collect()
}
