//! Index pages. Of a page that exists, only two tables are ours, known by their heading and their header row.
//!
//! A page that is withheld from strangers is listed by its file's name, and without its description.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::OnceLock;

use common::Result;
use common::editable::{Editable, Splice};

use super::{Session, properties};
use crate::index::{Record, Snapshot, is_control_page};
use crate::links::{self, Atlas, encoded};
use crate::markup::escaped;
use crate::page::{Heading, Link, Page, Role};
use crate::publish::PublicPart;
use crate::sections::{self, INDEX_PAGE, Section};
use crate::store::while_waiting;
use crate::{dates, path};

struct Table {
    heading: &'static str,
    columns: [&'static str; 3],
}

const SECTIONS: Table = Table { heading: "Sections", columns: ["Section", "Pages", "Updated"] };
const PAGES: Table = Table { heading: "Pages", columns: ["Page", "Updated", "Summary"] };

impl Table {
    fn heading_in<'p>(&self, page: &'p Page) -> Option<&'p Heading> {
        page.headings.iter().find(|heading| heading.level == 2 && heading.title == self.heading)
    }

    /// The lines of its rows, if the page has the table.
    fn rows_in(&self, page: &Page) -> Option<Range<usize>> {
        let heading = self.heading_in(page)?;
        let is_header = |line: &usize| cells(page.lines(*line, *line)) == self.columns;
        let header = (heading.content_line..=heading.line_end).find(is_header)?;
        let is_row = |line: &usize| page.lines(*line, *line).starts_with('|');
        Some(header + 2..(header + 1..=heading.line_end).take_while(is_row).last()? + 1)
    }

    /// What a row says of a withheld page, which is no more than its link does.
    fn bare_label(&self, target: &str) -> String {
        match self.heading == SECTIONS.heading {
            true => title(path::parent(target)),
            false => path::without_extension(path::file_name(target)).to_owned(),
        }
    }
}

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
    /// The pages that are not withheld, once a row has needed them.
    public: OnceLock<Result<Snapshot>>,
    /// The paths of the pages whose deletion the history has, once a row has needed them.
    deleted: OnceLock<BTreeSet<String>>,
}

fn title(folder: &str) -> String {
    let name =
        if folder.is_empty() { "index".to_owned() } else { path::file_name(folder).replace(['-', '_'], " ") };
    let mut letters = name.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Whether the text of an index has a row with a title or a summary for one of these files, by their paths from it.
pub fn describes(index: &str, files: &[String]) -> bool {
    let links: Vec<_> = files
        .iter()
        .flat_map(|file| ["", "./"].map(|start| (file, format!("]({start}{})", encoded(file)))))
        .collect();
    index.lines().filter(|line| line.starts_with('|')).any(|line| match cells(line)[..] {
        [name, _, summary] => links.iter().any(|(file, link)| {
            let is_bare =
                |label: &str| label.strip_prefix('[') == Some(&*escaped(path::without_extension(file)));
            name.strip_suffix(link.as_str()).is_some_and(|label| !is_figure(summary) || !is_bare(label))
        }),
        _ => false,
    })
}

/// Whether `text` may have one of the two tables. Most pages are spared the parse.
fn may_have_tables(text: &str) -> bool {
    text.lines().any(|line| {
        line.contains("Updated")
            && [SECTIONS.columns, PAGES.columns].iter().any(|columns| cells(line) == columns)
    })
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
        Indexes {
            session,
            snapshot,
            sections: sections::of(snapshot),
            planned: BTreeSet::new(),
            is_obsidian,
            public: OnceLock::new(),
            deleted: OnceLock::new(),
        }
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
        self.text_of_new(folder).map(Ok)
    }

    /// The text of an index for a folder that has none.
    pub fn text_of_new(&self, folder: &str) -> Result<String> {
        let mut file = Editable::new(blank(folder, self.session).into_bytes());
        self.update(&path::join(folder, INDEX_PAGE), &mut file)?;
        Ok(file.text().to_owned())
    }

    /// Brings the tables of the index at `path` up to date.
    pub fn update(&self, path: &str, file: &mut Editable) -> Result<()> {
        let Some(section) = self.sections.get(path::parent(path)) else { return Ok(()) };
        self.redact(path, file)?;

        let day = |time: Option<_>| time.map(dates::day).unwrap_or_default();
        let mut children = Vec::new();
        for &child in &section.children {
            let below = &self.sections[child];
            let cells = [below.count.to_string(), day(below.updated)];
            match below.index {
                Some(at) => children.push(self.row(&SECTIONS, at, cells)?),
                None if self.planned.contains(child) => {
                    children.push(Row { target: path::join(child, INDEX_PAGE), title: title(child), cells });
                }
                None => {}
            }
        }
        self.update_table(path, file, &SECTIONS, children)?;
        let mut pages = Vec::new();
        for &at in &section.pages {
            let page = &self.snapshot.pages[at];
            let summary = if self.is_withheld(at)? { String::new() } else { escaped(&page.description) };
            pages.push(self.row(&PAGES, at, [day(dates::parse(&page.updated).ok()), summary])?);
        }
        self.update_table(path, file, &PAGES, pages)
    }

    /// Takes out of the tables what an earlier run copied from pages that are withheld. It adds and removes no row.
    pub fn redact(&self, path: &str, file: &mut Editable) -> Result<()> {
        if !may_have_tables(file.text()) {
            return Ok(());
        }
        let page = Page::parse(path, file.bytes());
        let first_links: BTreeMap<_, _> = links_by_line(&page).into_iter().rev().collect();
        let is_generated = is_control_page(path, &page.tags);
        let mut splices = Vec::new();
        for table in [&SECTIONS, &PAGES] {
            for line in table.rows_in(&page).unwrap_or_default() {
                let link = first_links.get(&line).filter(|link| link.anchor().is_none());
                let Some(at) = link.and_then(|link| self.target(path, link)) else { continue };
                let (row, start) = (page.lines(line, line), page.line_start(line));
                if self.is_withheld(at)?
                    && let Some(redacted) = self.redacted_row(table, row, at, is_generated)?
                    && cells(&redacted) != cells(row)
                {
                    splices.push(Splice::new(start..start + row.len(), redacted));
                }
            }
        }
        if splices.is_empty() { Ok(()) } else { file.splice(splices) }
    }

    /// `None` for a row in a person's own words.
    fn redacted_row(
        &self,
        table: &Table,
        row: &str,
        at: usize,
        is_generated: bool,
    ) -> Result<Option<String>> {
        let [name, second, third] = cells(row)[..] else { return Ok(None) };
        let link = name.strip_prefix('[').and_then(|link| link.strip_suffix(')')?.split_once("]("));
        let Some((label, place)) = link.filter(|(_, place)| is_figure(second) && !place.contains("]("))
        else {
            return Ok(None);
        };
        let target = &self.snapshot.pages[at];
        // Front matter that has since been broken gives no title or description, but still has their words.
        let words = escaped(&[&*target.title, &*target.description, &*target.stored()?.text].join(" "));
        let is_quoted = |cell: &str| !is_figure(cell) && words.contains(cell);
        if !is_generated && second.is_empty() && !is_quoted(label) && !is_quoted(third) {
            return Ok(None);
        }
        let is_copied =
            table.heading == PAGES.heading && (!target.description.is_empty() || is_quoted(third));
        let third = if is_copied { "" } else { third };
        Ok(Some(format!("| [{}]({place}) | {second} | {third} |", escaped(&table.bare_label(&target.path)))))
    }

    fn row(&self, table: &Table, at: usize, cells: [String; 2]) -> Result<Row> {
        let page = &self.snapshot.pages[at];
        let title = if self.is_withheld(at)? { table.bare_label(&page.path) } else { page.title.clone() };
        Ok(Row { target: page.path.clone(), title, cells })
    }

    fn is_withheld(&self, at: usize) -> Result<bool> {
        // Marks are inherited from folders and from a site's settings, so all pages are judged together.
        let public = self.public.get_or_init(|| {
            let member = self.session.member();
            let judge = || PublicPart::of(self.snapshot, member.origin.local_folder(), self.is_obsidian);
            while_waiting(member.store(), judge).map(|public| public.snapshot)
        });
        Ok(public.as_ref().map_err(Clone::clone)?.find(&self.snapshot.pages[at].path).is_none())
    }

    fn update_table(&self, path: &str, file: &mut Editable, table: &Table, mut rows: Vec<Row>) -> Result<()> {
        let page = Page::parse(path, file.bytes());
        let heading = table.heading_in(&page);
        let old = table.rows_in(&page);
        let lines = old.clone().unwrap_or_default();
        let links = links_by_line(&page);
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
                    let has_label = |label: &str| name.starts_with(&format!("[{}](", escaped(label)));
                    let has_our_label = |target: &Record| {
                        has_label(&target.title)
                            || (summary.is_none() && has_label(&table.bare_label(&target.path)))
                    };
                    match self.target(path, link).map(|at| &self.snapshot.pages[at]) {
                        // It was deleted, unless somebody has written down a page that is yet to come.
                        None => {
                            !link.place().starts_with('@')
                                && (summary.is_none() || !second.is_empty() || self.was_deleted(path, link))
                        }
                        Some(target) if !is_generated && !has_our_label(target) => false,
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

    /// Whether the history has the deletion of the page that `link` leads to. One that cannot be read has none.
    fn was_deleted(&self, from: &str, link: &Link) -> bool {
        let deleted = self.deleted.get_or_init(|| {
            let records = self.session.history(usize::MAX).unwrap_or_default().into_iter();
            records.flat_map(|(_, record)| record.removals).map(|removal| removal.path).collect()
        });
        deleted.contains(&path::join(path::parent(from), link.decoded_place().trim_start_matches("./")))
    }

    fn target(&self, from: &str, link: &Link) -> Option<usize> {
        links::find(self.snapshot, from, link.place(), link.kind, self.is_obsidian)
    }
}

/// The links to pages, each with its line.
fn links_by_line(page: &Page) -> Vec<(usize, &Link)> {
    let links = page.references.iter().filter(|reference| reference.link.role == Role::Page);
    links.map(|reference| (page.line_at(reference.span.start), &reference.link)).collect()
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
