//! The dates that a query names.

use std::ops::Range;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, ToSpan, ZonedDateTime};

use super::english::MONTHS;

/// A month without a year stands for that month in so many years.
const YEARS_BACK: i16 = 10;

#[derive(Default)]
pub struct Named {
    /// In microseconds.
    pub periods: Vec<Range<i64>>,
    /// All time since, after or before them, if the query says so.
    pub open: Vec<Range<i64>>,
    /// Where in the query they are named.
    pub spans: Vec<Range<usize>>,
}

/// How many words name them, and each period's first day and length.
type Found = (usize, Vec<(Date, Span)>);

pub fn named(query: &str, now: &ZonedDateTime) -> Named {
    let mut start = 0;
    let mut words = Vec::new();
    for piece in query.split_inclusive(|c: char| c.is_whitespace() || ",?!;()".contains(c)) {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric()).trim_end_matches("'s");
        words.extend((!word.is_empty()).then(|| (word.to_lowercase(), start..start + word.len())));
        start += piece.len();
    }
    let texts: Vec<_> = words.iter().map(|(word, _)| word.as_str()).collect();
    let (mut named, mut at) = (Named::default(), 0);
    while at < words.len() {
        let before = at.checked_sub(1).map_or("", |at| texts[at]);
        // Stored times are shown in UTC, while "yesterday" is the user's.
        let found = relative(&texts[at..], now.date()).map(|found| (found, now.time_zone().clone()));
        let Some(((count, periods), zone)) =
            found.or_else(|| Some((absolute(before, &texts[at..], now.year())?, TimeZone::UTC)))
        else {
            at += 1;
            continue;
        };
        let instant =
            |day: Date| Some(day.to_zoned_datetime(zone.clone()).ok()?.timestamp().as_microsecond());
        named.periods.extend(
            periods
                .into_iter()
                .filter_map(|(day, length)| Some(instant(day)?..instant(day.checked_add(length).ok()?)?)),
        );
        let present = now.timestamp().as_microsecond();
        let latest = named.periods.iter().rev().find(|period| period.start <= present);
        let open = latest.and_then(|period| match before {
            "since" => Some(period.start..present + 1),
            "after" => Some(period.end..present + 1),
            "before" => Some(i64::MIN..period.start),
            _ => None,
        });
        let first = at - usize::from(open.is_some());
        named.open.extend(open);
        named.spans.push(words[first].1.start..words[at + count - 1].1.end);
        at += count;
    }
    named
}

fn relative(words: &[&str], today: Date) -> Option<Found> {
    let back = |unit: &str, count: i64| {
        let (first, length) = match unit.trim_end_matches('s') {
            "day" => (today, 1.day()),
            "week" => (today.checked_sub(today.weekday().to_monday_zero_offset().days()).ok()?, 1.week()),
            "month" => (today.first_of_month(), 1.month()),
            "year" => (today.first_of_year(), 1.year()),
            _ => return None,
        };
        Some(vec![(first.checked_sub(length.checked_mul(count).ok()?).ok()?, length)])
    };
    let number = |word: &str| {
        let spelled =
            "one two three four five six seven eight nine ten".split(' ').position(|own| own == word);
        word.parse().ok().or(spelled.map(|at| at as i64 + 1)).or((word == "a").then_some(1))
    };
    let weekday = |word: &str| {
        let days = (1..=7).filter_map(|count| today.checked_sub(count.days()).ok());
        Some(vec![(
            days.into_iter().find(|day| day.strftime("%A").to_string().eq_ignore_ascii_case(word))?,
            1.day(),
        )])
    };
    match words {
        ["today", ..] => Some((1, back("day", 0)?)),
        ["yesterday", ..] => Some((1, back("day", 1)?)),
        [count, unit, "ago", ..] => Some((3, back(unit, number(count)?)?)),
        ["this", unit, ..] => Some((2, back(unit, 0)?)),
        ["last" | "on", word, ..] if word.ends_with("day") => Some((2, weekday(word)?)),
        ["last", unit, ..] => Some((2, back(unit, 1)?)),
        _ => None,
    }
}

fn absolute(before: &str, words: &[&str], this_year: i16) -> Option<Found> {
    let word = |at: usize| words.get(at).copied().unwrap_or_default();
    let year = |at| word(at).parse::<i16>().ok().filter(|year| (1900..2100).contains(year));
    let day = |at| {
        word(at)
            .trim_end_matches(['s', 't', 'n', 'd', 'r', 'h'])
            .parse::<i8>()
            .ok()
            .filter(|day| (1..=31).contains(day))
    };
    let month = |at| {
        let is_it = |name: &&str| {
            *name == word(at) || name[..3] == *word(at) || (word(at) == "sept" && *name == "september")
        };
        MONTHS.iter().position(is_it).map(|at| at as i8 + 1)
    };
    let dated = |count: usize, month: i8, day: Option<i8>| {
        let years = year(count).map_or(this_year - YEARS_BACK..=this_year, |only| only..=only);
        let length = if day.is_some() { 1.day() } else { 1.month() };
        let periods = years.filter_map(|year| Some((Date::new(year, month, day.unwrap_or(1)).ok()?, length)));
        Some((count + usize::from(year(count).is_some()), periods.collect()))
    };
    // Alone, "may" is a verb and 2048 is a number.
    let is_announced =
        ["in", "during", "of", "since", "before", "after", "from", "until", "early", "late", "last"]
            .contains(&before);
    match (day(0), month(0)) {
        (Some(day), _) if word(1) == "of" => dated(3, month(2)?, Some(day)),
        (Some(day), _) => dated(2, month(1)?, Some(day)),
        (_, Some(month)) if day(1).is_some() => dated(2, month, day(1)),
        (_, Some(month)) if is_announced || year(1).is_some() => dated(1, month, None),
        _ if is_announced && year(0).is_some() => {
            Some((1, vec![(Date::new(year(0)?, 1, 1).ok()?, 1.year())]))
        }
        _ if word(0).len() == 7 => Some((1, vec![(format!("{}-01", word(0)).parse().ok()?, 1.month())])),
        _ if word(0).contains(['-', '/', '.']) => Some((
            1,
            vec![(wiki::dates::parse(word(0)).ok()?.to_zoned_datetime(TimeZone::UTC).date(), 1.day())],
        )),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_are_found_as_people_write_them() {
        let now: ZonedDateTime = "2026-12-26T10:00Z[UTC]".parse().unwrap();
        let last = |query: &str| {
            let day = |time| jiff::Timestamp::from_microsecond(time).unwrap().strftime("%F").to_string();
            named(query, &now)
                .periods
                .last()
                .map(|period| format!("{} {}", day(period.start), day(period.end)))
        };
        for query in [
            "on 7 May, 2023?",
            "May 7th 2023",
            "the 7th of may 2023",
            "2023-05-07",
            "07.05.2023",
            "2023/05/07",
        ] {
            assert_eq!(last(query).unwrap(), "2023-05-07 2023-05-08", "{query}");
        }
        for (query, expected) in [
            ("in June", "2026-06-01 2026-07-01"),
            ("Feb 2024", "2024-02-01 2024-03-01"),
            ("2024-02", "2024-02-01 2024-03-01"),
            ("during 2023", "2023-01-01 2024-01-01"),
            ("yesterday's bug", "2026-12-25 2026-12-26"),
            ("last week", "2026-12-14 2026-12-21"),
            ("two months ago", "2026-10-01 2026-11-01"),
            ("last Tuesday", "2026-12-22 2026-12-23"),
        ] {
            assert_eq!(last(query).unwrap(), expected, "{query}");
        }
        for query in ["it may fail", "port 2048", "version 1.2.3", "99999999999 years ago", "é 語"] {
            assert_eq!(last(query), None, "{query}");
        }
    }
}
