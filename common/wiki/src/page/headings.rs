//! A page's outline, and the one rule by which a section is named.

use std::ops::Range;

use common::text::{clip, nearest, one_line, quoted};
use common::{Code, Error, Result};
use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;
use unicode_normalization::char::is_combining_mark;

use super::anchors::loose;
use super::structure::RawHeading;
use super::{Lines, MAX_TITLE_BYTES, Page};
use crate::path::comparable;

const CANDIDATES_SHOWN: usize = 10;

/// A heading, with the lines of its section: up to the next heading of its level or higher.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Heading {
    pub id: String,
    pub title: String,
    pub level: u8,
    pub line_start: usize,
    pub line_end: usize,
    /// The first line after the heading itself, which may be underlined.
    #[serde(skip)]
    pub content_line: usize,
}

pub(super) fn outline(raw: &[RawHeading], lines: &Lines) -> Vec<Heading> {
    let mut headings: Vec<Heading> = Vec::with_capacity(raw.len());
    let mut unfinished: Vec<usize> = Vec::new();
    let mut repeats: HashMap<String, usize> = HashMap::default();
    for heading in raw {
        let line_start = lines.number_at(heading.span.start);
        while let Some(ended) = unfinished.pop_if(|open| headings[*open].level >= heading.level) {
            headings[ended].line_end = line_start - 1;
        }
        let (title, own_id) = split_id(&heading.text);
        let title = clip(&one_line(title), MAX_TITLE_BYTES).into_owned();
        let base = own_id
            .map_or_else(|| slug(&title, |c| c.is_alphanumeric() || is_combining_mark(c)), str::to_owned);
        // A repeated id is numbered, as GitHub does it.
        let mut id = base.clone();
        while repeats.contains_key(&id) {
            id = format!(
                "{base}-{}",
                repeats.entry(base.clone()).and_modify(|count| *count += 1).or_default()
            );
        }
        repeats.insert(id.clone(), 0);
        unfinished.push(headings.len());
        let content_line = lines.number_at(heading.span.end - 1) + 1;
        headings.push(Heading {
            id,
            title,
            level: heading.level,
            line_start,
            line_end: lines.count(),
            content_line,
        });
    }
    headings
}

/// Takes `{#id}`, `{: #id }` or `{/* #id */}` off the end of a heading.
pub(super) fn split_id(text: &str) -> (&str, Option<&str>) {
    let text = text.trim();
    let own =
        text.strip_suffix('}').and_then(|rest| rest.rsplit_once('{')).and_then(|(title, attributes)| {
            let id =
                attributes.trim_start_matches([':', '/', '*', ' ']).strip_prefix('#')?.split(' ').next()?;
            (1..MAX_TITLE_BYTES).contains(&id.len()).then(|| (title.trim_end(), Some(id)))
        });
    own.unwrap_or((text, None))
}

pub(super) fn slug(title: &str, keeps: impl Fn(char) -> bool) -> String {
    let mut slug = String::with_capacity(title.len());
    for c in comparable(title).chars() {
        match c {
            ' ' | '-' if slug.ends_with('-') => {}
            ' ' | '-' => slug.push('-'),
            c if c == '_' || keeps(c) => slug.push(c),
            _ => {}
        }
    }
    slug
}

/// What a `section` argument names.
pub struct Part<'p> {
    pub first: usize,
    pub last: usize,
    /// `None` for the paragraph that ends in Obsidian's `^id`.
    pub heading: Option<&'p Heading>,
}

impl Page {
    /// The one rule by which `read` and `edit` find a section or a marked block.
    pub fn part(&self, name: &str) -> Result<Part<'_>> {
        let text = |line| self.lines(line, line).trim_end();
        let mark = Some(name.trim_start_matches('#')).filter(|mark| mark.starts_with('^'));
        let marked = mark
            .and_then(|mark| (self.body_line()..=self.line_count()).find(|&line| text(line).ends_with(mark)));
        if let Some(last) = marked {
            let is_heading = |line| self.headings.iter().any(|heading| heading.content_line == line + 1);
            let above = (self.body_line()..last)
                .rev()
                .take_while(|&line| !text(line).is_empty() && !is_heading(line));
            return Ok(Part { first: above.last().unwrap_or(last), last, heading: None });
        }
        let heading = &self.headings[self.section(name)?];
        Ok(Part { first: heading.line_start, last: heading.line_end, heading: Some(heading) })
    }

    /// The text of `heading` with its markup, as the file has it.
    pub fn written(&self, heading: &Heading) -> &str {
        // The last line of an underlined heading is the underline.
        let last = heading.content_line.saturating_sub(2).max(heading.line_start);
        without_hashes(self.lines(heading.line_start, last))
    }

    /// The place in `headings` of the section that `name` means: an exact heading or id, else a unique substring.
    pub fn section(&self, name: &str) -> Result<usize> {
        let all = 0..self.headings.len();
        match self.section_among(name, all.clone()) {
            Err(error) if error.code == Code::NOT_FOUND => {
                // Obsidian writes a heading below another as `#outer#inner`.
                let steps = name.trim().strip_prefix('#').map(|rest| Vec::from_iter(rest.split('#')));
                let Some(steps) = steps.filter(|steps| steps.len() > 1 && !steps.contains(&"")) else {
                    return Err(error);
                };
                let mut among = all;
                for step in steps {
                    let at = self.section_among(&format!("#{step}"), among)?;
                    let end = self.headings[at].line_end;
                    among = at + 1..self.headings.partition_point(|heading| heading.line_start <= end);
                }
                Ok(among.start - 1)
            }
            found => found,
        }
    }

    fn section_among(&self, name: &str, among: Range<usize>) -> Result<usize> {
        let name = name.trim();
        let text = name.trim_start_matches('#').trim_start();
        // `#setup` is an id, while `## Setup` is a heading as the page has it.
        let is_anchor = name.len() == text.len() + 1;
        let wanted = comparable(&one_line(text));
        let without_markup = wanted.replace(['`', '*'], "");
        // GitHub keeps a hyphen for each space, also around punctuation that it drops.
        let as_id = slug(text, |_| true);
        let loosely = loose(text);
        let line = format!("# {text}");
        let written = without_hashes(&line);
        // The first is for a heading that starts with a `#tag`.
        let loosely_written = [name, written].map(|spelling| comparable(&one_line(spelling)));
        let rules: [&dyn Fn(&Heading) -> bool; 11] = [
            &|heading| !is_anchor && self.lines(heading.line_start, heading.content_line - 1).trim() == name,
            &|heading| !is_anchor && [name, written].contains(&self.written(heading)),
            &|heading| !is_anchor && (heading.title == name || heading.title == text),
            &|heading| heading.id == text,
            &|heading| loosely_written.contains(&comparable(&one_line(self.written(heading)))),
            &|heading| comparable(&heading.title) == wanted,
            // The original's ids drop every letter outside ASCII.
            &|heading| slug(&heading.title, |c| c.is_ascii_alphanumeric()) == wanted,
            &|heading| heading.id == as_id || comparable(&heading.title) == without_markup,
            &|heading| is_anchor && !loosely.is_empty() && loose(&heading.title) == loosely,
            &|heading| is_anchor && !loosely.is_empty() && loose(self.written(heading)) == loosely,
            &|heading| comparable(&heading.title).contains(&wanted),
        ];
        for rule in rules {
            let matching: Vec<_> = among.clone().filter(|&at| rule(&self.headings[at])).collect();
            match matching[..] {
                [] => {}
                [only] => return Ok(only),
                _ => {
                    let problem =
                        format!("{} names {} sections. Pass one of these ids", quoted(name), matching.len());
                    let ids = matching
                        .iter()
                        .take(CANDIDATES_SHOWN)
                        .map(|&at| format!("#{}", self.headings[at].id));
                    return Err(with_candidates(Code::AMBIGUOUS, &problem, ids.collect()));
                }
            }
        }
        if self.headings.is_empty() {
            return Err(Error::new(Code::NOT_FOUND, "This page has no headings. Leave `section` out."));
        }
        let searched = if among.is_empty() { &self.headings[..] } else { &self.headings[among] };
        let titles = searched.iter().take(2000).map(|heading| heading.title.as_str());
        let near = nearest(text, titles, CANDIDATES_SHOWN).into_iter().map(str::to_owned).collect();
        Err(with_candidates(
            Code::NOT_FOUND,
            &format!("There is no section {}. The nearest", quoted(name)),
            near,
        ))
    }
}

/// A heading's line without the hashes that open and close it. Hashes that touch a word are text, as in `C#` or `#tag`.
fn without_hashes(line: &str) -> &str {
    let line = line.trim();
    // A heading may stand in a quotation.
    let unquoted = line.trim_start_matches(['>', ' ', '\t']);
    let opened = unquoted.trim_start_matches('#');
    if opened.len() == unquoted.len() || !opened.starts_with([' ', '\t']) {
        return line;
    }
    let closed = opened.trim_end_matches('#');
    if closed.ends_with([' ', '\t']) { closed.trim() } else { opened.trim() }
}

fn with_candidates(code: Code, problem: &str, candidates: Vec<String>) -> Error {
    Error::new(code, format!("{problem}: `{}`.", candidates.join("`, `"))).with("candidates", candidates)
}
