//! Dates in front matter.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

const DAYS: [&str; 10] = [
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y",
    "%d-%b-%Y", "%Y%m%d",
];
const TIMES: [&str; 3] = ["%Y-%m-%d %H:%M:%S %z", "%Y-%m-%d %H:%M:%S %:z", "%a %d %b %Y %H:%M:%S %z"];

/// As the wiki writes a time.
pub fn stamp(time: Timestamp) -> String {
    format!("{time:.3}")
}

pub fn day(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d").to_string()
}

/// A time without a zone is in UTC. The error is the rest of a sentence about `text`.
pub fn parse(text: &str) -> Result<Timestamp, &'static str> {
    const UNKNOWN: &str = "is no date";
    let text = common::text::one_line(&text.replace(", ", " "));
    let in_utc = |time: DateTime| TimeZone::UTC.to_timestamp(time).map_err(|_| UNKNOWN);
    if let Some(time) =
        text.parse().ok().or_else(|| TIMES.iter().find_map(|form| Timestamp::strptime(form, &text).ok()))
    {
        return Ok(time);
    }
    if let Ok(time) = text.parse() {
        return in_utc(time);
    }
    if let Ok(number) = text.parse() {
        let time = match text.len() {
            10 => Timestamp::from_second(number),
            _ => Timestamp::from_millisecond(number),
        };
        return time.ok().filter(|_| matches!(text.len(), 10 | 13)).ok_or(UNKNOWN);
    }
    let day = text.split(' ').take_while(|word| !word.contains(':')).collect::<Vec<_>>().join(" ");
    let read = |form: &str, day: &str| Date::strptime(form, day).ok().filter(|date| date.year() >= 1000);
    let slashed = day.replace('-', "/");
    match (
        DAYS.iter().find_map(|form| read(form, &day)),
        read("%d/%m/%Y", &slashed),
        read("%m/%d/%Y", &slashed),
    ) {
        (None, Some(one), Some(other)) if one != other => Err("may have the day or the month first"),
        (Some(date), ..) | (_, Some(date), _) | (.., Some(date)) => in_utc(date.into()),
        _ => Err(UNKNOWN),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_spellings_are_read_and_an_ambiguous_one_is_named() {
        let spellings = "2025-01-19|2025-01-19T10:00:00.123Z|2025-01-19 10:00|2025-01-19 10:00:00 +0100|2025/1/19|19.01.2025|\
            19/01/2025|1/19/2025 10:00 AM|19-01-2025|19 January 2025|Jan 19, 2025|20250119|1737280800|1737280800000|\
            Sun, 19 Jan 2025 10:00:00 +0000";
        for text in spellings.split('|') {
            assert_eq!(parse(text).map(day).as_deref(), Ok("2025-01-19"), "{text}");
        }
        assert!(parse("01/02/2025").unwrap_err().contains("month first"));
        assert!(parse("last week").is_err() && parse("2025-02-30").is_err() && parse("2025").is_err());
    }
}
