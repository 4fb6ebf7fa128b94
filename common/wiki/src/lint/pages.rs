//! The faults that one page shows on its own.

use common::text::quoted;
use jiff::Timestamp;

use super::{Field, Issue, Problem};
use crate::dates;
use crate::index::Record;
use crate::page::{FrontMatter, Page, Placeholders, holds_placeholder};
use crate::path::{self, comparable};
use crate::provenance::{CONFLICT, conflict_of};

const DAY_SECONDS: i64 = 86_400;

pub fn check(record: &Record, page: &Page, stale_days: u32, now: Timestamp) -> Vec<Issue> {
    let mut found = Vec::new();
    match record.warning.clone() {
        Some(why) if page.has_broken_front_matter => found.push((1, Problem::InvalidFrontMatter(why))),
        Some(why) => found.push((1, Problem::Unreadable(why))),
        None => {}
    }
    if let Some(conflict) = conflict_of(&page.text) {
        let line = page.text[..page.body_start].find(CONFLICT).map_or(1, |at| page.line_at(at));
        found.push((line, Problem::SourceConflict(conflict)));
    }
    // A key or a heading that is added to a template would be in every page that is made from it.
    if !record.is_redirect && !is_template(&page.front_matter) {
        if !page.has_broken_front_matter {
            check_keys(&record.path, page, &mut found);
            check_age(page, stale_days, now, &mut found);
        }
        check_headings(page, &mut found);
    }
    found.into_iter().map(|(line, problem)| Issue::new(&record.path, line, problem)).collect()
}

/// A title such as `Using {{ x }} in Vue` only speaks of a placeholder, while a template's values start with one.
fn is_template(fields: &FrontMatter) -> bool {
    let starts_with_one =
        |value: &String| value.trim_start_matches('[').starts_with(['{', '<']) && holds_placeholder(value);
    match fields.placeholders() {
        Placeholders::None => false,
        Placeholders::InValues => fields.values_except(&[]).iter().any(starts_with_one),
        Placeholders::MayHideKeys => true,
    }
}

fn check_keys(path: &str, page: &Page, found: &mut Vec<(usize, Problem)>) {
    let keys = &page.front_matter;
    let is_missing = |field: &Field| match field {
        Field::Updated => keys.updated().is_none(),
        Field::Type if path::index_rank(path).is_some() => false,
        field => {
            keys.text(field.key()).is_none()
                && !keys.get(field.key()).is_some_and(|value| value.is_array() || value.is_object())
        }
    };
    let fields = [Field::Title, Field::Created, Field::Updated, Field::Description, Field::Type];
    found.extend(fields.into_iter().filter(is_missing).map(|field| (1, Problem::MissingFrontMatter(field))));
}

fn check_age(page: &Page, stale_days: u32, now: Timestamp, found: &mut Vec<(usize, Problem)>) {
    let Some(date) = page.front_matter.updated().or_else(|| page.front_matter.text("created")) else {
        return;
    };
    let line = page.text[..page.body_start].rfind(&date).map_or(1, |at| page.line_at(at));
    match dates::parse(&date).map(|time| (now.as_second() - time.as_second()) / DAY_SECONDS) {
        Ok(age_days) if stale_days > 0 && age_days > stale_days.into() => {
            found.push((line, Problem::Stale { age_days }))
        }
        Ok(_) => {}
        Err(why) => {
            found.push((line, Problem::UnreadableDate(format!("is dated {}, which {why}", quoted(&date)))))
        }
    }
}

fn check_headings(page: &Page, found: &mut Vec<(usize, Problem)>) {
    let top: Vec<_> = page.headings.iter().filter(|heading| heading.level == 1).collect();
    match top[..] {
        [] if page.text.contains("<h1") => {}
        [] => found.push((page.body_line().min(page.line_count()).max(1), Problem::MissingH1)),
        [_] => {}
        [_, second, ..] => found.push((second.line_start, Problem::MultipleH1 { count: top.len() })),
    }
    // A heading's text comes without its markup.
    let plain = |title: &str| comparable(&title.replace(['`', '*'], ""));
    if let Some(first) = top.first().filter(|first| {
        page.front_matter.text("title").is_some() && plain(&first.title) != plain(&page.title)
    }) {
        found.push((
            first.line_start,
            Problem::TitleMismatch { title: page.title.clone(), heading: first.title.clone() },
        ));
    }
    let skips = page.headings.windows(2).filter(|pair| pair[1].level > pair[0].level + 1);
    found.extend(
        skips.map(|pair| {
            (pair[1].line_start, Problem::SkippedLevel { from: pair[0].level, to: pair[1].level })
        }),
    );
}
