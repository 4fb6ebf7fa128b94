//! From lines to the blocks of a document: paragraphs, headings, lists and listings. What counts as large type
//! or as a broken word depends on the whole document, so this comes after every page is laid out.

mod hyphens;
mod paragraphs;
mod text;

use std::collections::BTreeMap;

use foldhash::HashMap;
use hyphens::Vocabulary;
use paragraphs::Paragraph;

use super::layout::{Line, Region, TableCell};
use super::read::UNKNOWN;
use crate::model::{Block, Cell, Inline, Table};

/// How much larger than the body a heading's type is, unless it is bold.
const HEADING_SIZE: f64 = 1.14;
const MAX_HEADING_CHARS: usize = 160;
const MAX_BOLD_HEADING_CHARS: usize = 90;
/// Sizes beyond this many share a level.
const SIZE_LEVELS: usize = 4;
/// A size in which this many long lines are set, with a tenth of the text, is that of a second body.
const MIN_PROSE_LINES: usize = 5;
const PROSE_LINE_CHARS: usize = 70;
const MAX_INDENT: usize = 60;

pub struct Composer {
    vocabulary: Vocabulary,
    body_size: f64,
    /// In half points. Running text has these sizes too, as the answers in a form may, so they mark no heading.
    prose_sizes: Vec<i64>,
    /// Of headings, in half points, from the largest.
    heading_sizes: Vec<i64>,
    /// The whole document is in a typewriter's face, so that does not mark code.
    is_typewritten: bool,
    has_tagged_headings: bool,
    /// On how many pages a line is the first.
    first_lines: HashMap<String, usize>,
}

fn half_points(size: f64) -> i64 {
    (2.0 * size).round() as i64
}

pub fn lines(regions: &[Region]) -> impl Iterator<Item = &Line> {
    regions.iter().flat_map(|region| -> Box<dyn Iterator<Item = &Line>> {
        match region {
            Region::Text(lines) => Box::new(lines.iter()),
            Region::Table(cells) => Box::new(cells.iter().flat_map(|cell| &cell.lines)),
            Region::Picture => Box::new(std::iter::empty()),
        }
    })
}

fn running_text(regions: &[Region]) -> impl Iterator<Item = &Line> {
    regions.iter().flat_map(|region| if let Region::Text(lines) = region { &lines[..] } else { &[] })
}

fn prose_sizes(pages: &[&[Region]]) -> Vec<i64> {
    let mut long_lines = BTreeMap::<i64, Vec<usize>>::new();
    let mut total = 0;
    for line in pages.iter().flat_map(|page| running_text(page)) {
        let length = line.chars().count();
        total += length;
        if length >= PROSE_LINE_CHARS
            && !line.is_bold()
            && line.chars().next().is_some_and(char::is_lowercase)
        {
            long_lines.entry(half_points(line.size)).or_default().push(length);
        }
    }
    long_lines
        .retain(|_, lengths| lengths.len() >= MIN_PROSE_LINES && 10 * lengths.iter().sum::<usize>() >= total);
    long_lines.into_keys().collect()
}

fn is_unread(block: &Block) -> bool {
    matches!(block, Block::Paragraph(text) if matches!(text[..], [Inline::Unread(_)]))
}

impl Composer {
    pub fn new(pages: &[&[Region]]) -> Composer {
        let all = || pages.iter().flat_map(|page| lines(page));
        let length = |line: &Line| line.runs.iter().map(|run| run.text.len()).sum::<usize>();
        let mut by_size = BTreeMap::<i64, usize>::new();
        let mut first_lines = HashMap::default();
        for page in pages {
            // The small type of a long table does not make headings of the paragraphs around it.
            for (line, weight) in
                lines(page).map(|line| (line, 1)).chain(running_text(page).map(|line| (line, 4)))
            {
                *by_size.entry(half_points(line.size)).or_default() += weight * length(line);
            }
            if let Some(first) = lines(page).next() {
                *first_lines.entry(first.text()).or_default() += 1;
            }
        }
        let monospaced: usize = all().filter(|line| line.pitch.is_some()).map(length).sum();
        let mut composer = Composer {
            vocabulary: Vocabulary::new(all),
            body_size: by_size
                .iter()
                .max_by_key(|(_, count)| **count)
                .map_or(0.0, |(size, _)| *size as f64 / 2.0),
            prose_sizes: prose_sizes(pages),
            heading_sizes: Vec::new(),
            is_typewritten: 4 * monospaced > 3 * all().map(length).sum::<usize>(),
            has_tagged_headings: all().filter(|line| line.heading.is_some()).count() >= 3,
            first_lines,
        };
        let large = pages.iter().flat_map(|page| running_text(page)).filter(|line| composer.is_large(line));
        let mut sizes: Vec<_> = large.map(|line| half_points(line.size)).collect();
        sizes.sort_unstable_by(|a, b| b.cmp(a));
        sizes.dedup_by(|size, larger| *larger - *size <= 1);
        sizes.truncate(SIZE_LEVELS);
        composer.heading_sizes = sizes;
        composer
    }

    fn is_large(&self, line: &Line) -> bool {
        line.size >= HEADING_SIZE * self.body_size
            && (line.is_bold() || !self.prose_sizes.contains(&half_points(line.size)))
            && line.chars().filter(|c| c.is_alphabetic()).nth(1).is_some()
    }

    pub fn blocks(&self, regions: Vec<Region>) -> Vec<Block> {
        let mut blocks = Vec::new();
        let mut paragraphs = Vec::<Paragraph>::new();
        for region in regions {
            let figure = match region {
                Region::Text(lines) => {
                    paragraphs::add(&mut paragraphs, lines);
                    continue;
                }
                Region::Table(cells) => Block::Table(self.table(cells)),
                Region::Picture => Block::Paragraph(vec![Inline::picture(None, None)]),
            };
            self.add_paragraphs(&mut blocks, std::mem::take(&mut paragraphs));
            blocks.push(figure);
        }
        self.add_paragraphs(&mut blocks, paragraphs);
        blocks.dedup_by(|block, before| is_unread(block) && is_unread(before));
        blocks
    }

    fn add_paragraphs(&self, blocks: &mut Vec<Block>, mut paragraphs: Vec<Paragraph>) {
        // A listing goes on past its blank lines.
        paragraphs.dedup_by(|next, before| {
            let is_code = |paragraph: &Paragraph| {
                paragraph.lines.iter().rev().take(5).all(|(line, _)| line.pitch.is_some())
            };
            let goes_on = !self.is_typewritten
                && is_code(before)
                && is_code(next)
                && next.lines[0].0.baseline > before.lines[0].0.baseline;
            if goes_on {
                before.lines.append(&mut next.lines);
            }
            goes_on
        });
        // Where the items of the open list start, from the outermost.
        let mut indents = Vec::<f64>::new();
        for mut paragraph in paragraphs {
            let first = &paragraph.lines[0].0;
            let (start, size) = (first.start, first.size);
            if let Some(level) = self.heading_level(&paragraph) {
                indents.clear();
                blocks.push(Block::Heading { level, text: self.inlines(paragraph) });
            } else if let Some(text) = self.listing(&paragraph) {
                indents.clear();
                blocks.push(Block::Code { language: String::new(), text });
            } else if let Some(label) = paragraph.take_label() {
                indents.retain(|indent| *indent < start - 0.8 * size && *indent > start - 12.0 * size);
                blocks.push(Block::item(indents.len(), label, self.inlines(paragraph)));
                indents.push(start);
            } else {
                indents.clear();
                blocks.push(Block::Paragraph(self.inlines(paragraph)));
            }
        }
    }

    fn inlines(&self, paragraph: Paragraph) -> Vec<Inline> {
        text::inlines(paragraph, &self.vocabulary, !self.is_typewritten)
    }

    fn heading_level(&self, paragraph: &Paragraph) -> Option<usize> {
        let first = &paragraph.lines[0].0;
        if let Some(level) = first.heading {
            return Some(level.into());
        }
        let most_lines = if first.size > 1.5 * self.body_size { 4 } else { 2 };
        if paragraph.lines.len() > most_lines
            || first.has_wide_gap
            || !(self.is_large(first) || first.is_bold())
        {
            return None;
        }
        let text = paragraph.lines.iter().map(|(line, _)| line.text()).collect::<Vec<_>>().join(" ");
        let length = text.chars().count();
        let is_running_header = self.first_lines.get(&text).is_some_and(|pages| *pages > 2);
        let starts_well =
            text.starts_with(|c: char| !c.is_lowercase() && c != UNKNOWN && !paragraphs::BULLETS.contains(c));
        if is_running_header || !starts_well || text.ends_with([',', ';']) || length > MAX_HEADING_CHARS {
            return None;
        }
        let by_size =
            self.heading_sizes.iter().filter(|size| **size > half_points(first.size) + 1).count() + 1;
        if self.is_large(first) {
            let is_sentence = text.ends_with('.') && length > 40;
            return (!is_sentence).then_some(by_size);
        }
        let letters = text.chars().filter(|c| c.is_alphabetic()).count();
        let is_title = length <= MAX_BOLD_HEADING_CHARS
            && letters >= 3.max(length / 2)
            && !text.ends_with(['.', ':'])
            && first.size >= 0.95 * self.body_size
            && paragraph.lines.iter().all(|(line, _)| line.is_bold());
        (is_title && !self.has_tagged_headings).then_some(by_size.max(2))
    }

    /// Monospaced lines with their spacing, where that may carry meaning.
    fn listing(&self, paragraph: &Paragraph) -> Option<String> {
        let lines = || paragraph.lines.iter().map(|(line, _)| line);
        let is_plain =
            |line: &Line| line.runs.iter().all(|run| run.comments.is_empty() && run.link.is_none());
        if paragraph.lines.len() < 2 || !lines().all(|line| line.pitch.is_some() && is_plain(line)) {
            return None;
        }
        let left = lines().map(|line| line.start).fold(f64::MAX, f64::min);
        let mut text = String::new();
        let mut above = None;
        for line in lines() {
            if above.replace(line.baseline).is_some_and(|above| line.baseline - above > 2.0 * line.size) {
                text.push('\n');
            }
            let indent = ((line.start - left) / line.pitch?).round() as usize;
            text.extend([&" ".repeat(indent.min(MAX_INDENT)), &line.text(), "\n"]);
        }
        let has_layout = text.lines().filter(|line| line.contains("   ")).count() > 1;
        (has_layout || !self.is_typewritten).then_some(text)
    }

    fn table(&self, cells: Vec<TableCell>) -> Table {
        let mut table = Table::default();
        for TableCell { rows, columns, mut lines } in cells {
            // Markdown sets the header apart by itself.
            for run in lines.iter_mut().flat_map(|line| &mut line.runs).filter(|_| rows.start == 0) {
                run.style.bold = false;
            }
            table.add(Cell { rows, columns, text: self.inlines(Paragraph::of_cell(lines)) });
        }
        table
    }
}
