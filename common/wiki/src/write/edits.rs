//! The ways to change a page's text.

use std::ops::Range;
use std::sync::LazyLock;

use common::decode::with_plain_line_ends;
use common::editable::{Editable, Splice};
use common::{Error, Result};

use foldhash::HashSet;
use regex::Regex;

use super::properties;
use crate::markup::pattern;
use crate::page::{FrontMatter, Heading, MAX_PAGE_BYTES, Page, Part};
use crate::path::comparable;

/// Where new text goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Place<'a> {
    /// The end of the page, or of a section.
    End(Option<&'a str>),
    /// Below the front matter and the title, or below a section's heading.
    Start(Option<&'a str>),
    Section(&'a str),
    BeforeLine(usize),
    Lines(usize, usize),
    /// Its front matter is merged into the page's.
    Whole,
    /// Its front matter replaces the page's.
    Raw,
}

pub fn put(file: &mut Editable, place: Place<'_>, content: &str) -> Result<()> {
    let page = Page::parse("", file.bytes());
    let content = &*with_plain_line_ends(common::decode::without_mark(content));
    let (total, body) = (page.line_count(), page.body_line());
    let outside = |line: usize| Error::argument(format!("There is no line {line}: the page has {total}."));
    let part = |name: Option<&str>| name.map(|name| page.part(name)).transpose();
    let (lines, content) = match place {
        Place::Whole | Place::Raw => return replace_whole(file, &page, content, place == Place::Raw),
        Place::Section(name) => match page.part(name)? {
            Part { heading: Some(heading), .. } => return replace_section(file, &page, heading, content),
            Part { first, last, .. } => {
                let mark = name.trim_start_matches('#');
                let keeps_mark = content.trim().is_empty() || content.trim_end().ends_with(mark);
                let marked =
                    if keeps_mark { content.to_owned() } else { format!("{} {mark}", content.trim_end()) };
                return put(file, Place::Lines(first, last), &marked);
            }
        },
        Place::End(name) => match part(name)? {
            Some(part) => (
                before(page.last_filled_line(part.first, part.last) + 1),
                without_heading(content, &page, part.heading, false),
            ),
            None => (before(total + 1), content),
        },
        Place::Start(name) => {
            let title = page.headings.first().filter(|first| {
                first.level == 1 && first.line_start == first_filled_line(&page, body, total)
            });
            let (from, last, heading) = match part(name)? {
                Some(part) => {
                    (part.heading.map_or(part.first, |heading| heading.content_line), part.last, part.heading)
                }
                None => (title.map_or(body, |title| title.content_line), total, None),
            };
            let first = first_filled_line(&page, from, last);
            (before(if first > last { from } else { first }), without_heading(content, &page, heading, false))
        }
        Place::BeforeLine(line) if line > total + 1 => return Err(outside(line)),
        // Above the front matter, it would make that plain text.
        Place::BeforeLine(1) => (before(body), content),
        Place::BeforeLine(line) => (before(line), content),
        Place::Lines(_, last) if last > total => return Err(outside(last)),
        Place::Lines(first, last) if first > last => {
            return Err(Error::argument("`lineStart` cannot follow `lineEnd`."));
        }
        Place::Lines(first, last) => (first..last + 1, content),
    };
    if lines.is_empty() && content.is_empty() {
        return Err(Error::argument("`content` is empty, so there is nothing to add."));
    }
    let range = page.line_start(lines.start)..page.line_start(lines.end);
    if range.start > 0 || page.body_start > range.end {
        check_no_front_matter(content)?;
    }
    let is_by_section = matches!(place, Place::End(Some(_)) | Place::Start(Some(_)));
    replace_lines(file, &page, range, content, is_by_section)?;
    check_front_matter(&page, file)
}

/// Replaces `old` with `new` in the page, or in one section of it.
pub fn replace(file: &mut Editable, section: Option<&str>, old: &str, new: &str, all: bool) -> Result<usize> {
    let page = Page::parse("", file.bytes());
    let part = section.map(|name| page.part(name)).transpose()?;
    let within =
        part.map_or(0..page.text.len(), |part| page.line_start(part.first)..page.line_start(part.last + 1));
    let count = file.replace(within, old, new, all, MAX_PAGE_BYTES)?;
    check_front_matter(&page, file).map(|()| count)
}

fn before(line: usize) -> Range<usize> {
    line..line
}

/// Past `last` if all are blank.
fn first_filled_line(page: &Page, first: usize, last: usize) -> usize {
    (first..=last).find(|&line| !page.lines(line, line).trim().is_empty()).unwrap_or(last + 1)
}

fn replace_whole(file: &mut Editable, page: &Page, content: &str, is_raw: bool) -> Result<()> {
    let (_, end) = FrontMatter::read(content).map_err(broken_content)?;
    if end > 0 && (is_raw || (page.body_start == 0 && !page.has_broken_front_matter)) {
        return file.rewrite(0..page.text.len(), content);
    }
    if page.has_broken_front_matter {
        return Err(Error::argument(
            "The page's front matter is broken, and would be lost. Mend it with `oldText`, or send the whole file, front matter included, with `raw`.",
        ));
    }
    let body = &content[end..];
    check_no_front_matter(body)?;
    let keeps_gap =
        page.body_start > 0 && page.text[page.body_start..].starts_with('\n') && !body.starts_with('\n');
    let start = page.body_start + usize::from(keeps_gap);
    let line_end =
        if start > 0 && !page.text[..start].ends_with('\n') && !body.is_empty() { "\n" } else { "" };
    file.rewrite(start..page.text.len(), &format!("{line_end}{body}"))?;
    if end > 0 { properties::merge(file, content) } else { Ok(()) }
}

/// Keeps the heading, and the blank lines at both ends of the section.
fn replace_section(file: &mut Editable, page: &Page, heading: &Heading, content: &str) -> Result<()> {
    let content = without_heading(content, page, Some(heading), true);
    check_no_front_matter(content)?;
    let first = first_filled_line(page, heading.content_line, heading.line_end);
    let is_blank = content.trim().is_empty();
    let lines = match page.last_filled_line(first - 1, heading.line_end) {
        last if last < first => before(heading.content_line),
        last if is_blank => heading.content_line..last + 1,
        last => first..last + 1,
    };
    let range = page.line_start(lines.start)..page.line_start(lines.end);
    let mut content = if is_blank { "" } else { content };
    if lines.start > heading.content_line {
        content = content.trim_start_matches('\n');
    }
    if lines.end <= heading.line_end {
        content = content.trim_end_matches('\n');
    }
    let kept = definitions_in_use(page, range.clone(), content);
    let content =
        if kept.is_empty() { content.to_owned() } else { format!("{}\n\n{kept}", content.trim_end()) };
    replace_lines(file, page, range, &content, true)
}

/// The definitions of links and footnotes in `range` that other text needs. They gather in a page's last section.
fn definitions_in_use(page: &Page, range: Range<usize>, content: &str) -> String {
    static DEFINITION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^ {0,3}\[([^\[\]\n]+)\]:.*(?:\n+(?: {2}|\t).*)*"));
    static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[([^\[\]\n]+)\]"));
    let labels = |pattern: &Regex, text: &str| {
        pattern.captures_iter(text).map(|found| comparable(&found[1])).collect::<HashSet<_>>()
    };
    let staying = [&page.text[..range.start], content, &page.text[range.end..]].join("\n");
    let (used, defined) = (labels(&LABEL, &staying), labels(&DEFINITION, &staying));
    let is_needed = |label: String| used.contains(&label) && !defined.contains(&label);
    DEFINITION
        .captures_iter(&page.text[range])
        .filter(|found| is_needed(comparable(&found[1])))
        .map(|found| format!("{}\n", &found[0]))
        .collect()
}

/// `range` is whole lines. With `guards_headings`, the new text may not swallow a heading after it.
fn replace_lines(
    file: &mut Editable,
    page: &Page,
    range: Range<usize>,
    content: &str,
    guards_headings: bool,
) -> Result<()> {
    let (above, below) = (&page.text[..range.start], &page.text[range.end..]);
    let mut text = content.to_owned();
    if !text.is_empty() && !above.is_empty() && !above.ends_with('\n') {
        text.insert(0, '\n');
    }
    // Right below a paragraph, a rule would make a heading of it.
    let is_rule = content
        .lines()
        .next()
        .is_some_and(|line| line.len() > 2 && line.trim_end().bytes().all(|byte| byte == b'-'));
    if is_rule && range.is_empty() && range.start > page.body_start && !above.ends_with("\n\n") {
        text.insert(0, '\n');
    }
    let replaces_open_end = below.is_empty() && !range.is_empty() && !page.text.ends_with('\n');
    if !text.is_empty() && !text.ends_with('\n') && !replaces_open_end {
        text.push('\n');
    }
    let headings_below = |page: &Page| {
        let start = page.text.len() - below.len();
        page.headings.iter().filter(|heading| page.line_start(heading.line_start) >= start).count()
    };
    let attempt = |text: &str| {
        let mut changed = file.clone();
        match range.is_empty() {
            true => changed.splice(vec![Splice::new(range.clone(), text)])?,
            false => changed.rewrite(range.clone(), text)?,
        }
        let is_sound =
            !guards_headings || headings_below(&Page::parse("", changed.bytes())) == headings_below(page);
        Ok::<_, Error>(is_sound.then_some(changed))
    };
    // A blank line keeps a paragraph from running into an underlined heading, and ends HTML.
    let changed =
        attempt(&text)?.map_or_else(|| attempt(&format!("{text}\n")), |changed| Ok(Some(changed)))?;
    *file = changed.ok_or_else(|| {
        Error::argument(
            "`content` would swallow the headings after it. Close its code fence or HTML comment.",
        )
    })?;
    Ok(())
}

/// Models often repeat the heading of the section that they write, and then not always at its level.
fn without_heading<'c>(
    content: &'c str,
    old: &Page,
    heading: Option<&Heading>,
    is_any_level: bool,
) -> &'c str {
    let Some(heading) = heading else { return content };
    let page = Page::parse("", content.as_bytes());
    let repeats = |first: &&Heading| {
        content[..page.line_start(first.line_start)].trim().is_empty()
            // Headings of markup alone, such as pictures, have no title to compare.
            && (page.written(first) == old.written(heading)
 || (!first.title.is_empty() && comparable(&first.title) == comparable(&heading.title)))
            && (is_any_level || first.level <= heading.level)
    };
    page.headings
        .first()
        .filter(repeats)
        .map_or(content, |first| &content[page.line_start(first.content_line)..])
}

fn opens_with_keys(text: &str) -> bool {
    FrontMatter::read(text).is_ok_and(|(fields, _)| !fields.0.is_empty())
}

fn check_no_front_matter(content: &str) -> Result<()> {
    match opens_with_keys(content) {
        true => Err(Error::argument(
            "`content` would put a second front matter into the page. Set keys with `frontmatter`.",
        )),
        false => Ok(()),
    }
}

pub fn broken_content(problem: String) -> Error {
    Error::argument(format!(
        "The front matter would be broken: {}. Nothing was changed.",
        common::text::clip(&problem, 200)
    ))
}

/// A page's front matter may be edited as text, but not broken, lost or doubled that way.
fn check_front_matter(old: &Page, file: &Editable) -> Result<()> {
    if old.has_broken_front_matter {
        return Ok(());
    }
    let (_, end) = FrontMatter::read(file.text()).map_err(broken_content)?;
    if end == 0 && !old.front_matter.0.is_empty() {
        return Err(Error::argument(
            "The page would lose its front matter: line numbers count it too. To remove keys, set them to null in `frontmatter`.",
        ));
    }
    if opens_with_keys(&old.text[old.body_start..]) {
        Ok(())
    } else {
        check_no_front_matter(&file.text()[end..])
    }
}
