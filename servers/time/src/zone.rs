//! Finding a zone by name, and describing a moment in it.

use std::sync::Once;

use common::text::{is_near, nearest, quoted};
use common::{Error, Result};
use jiff::tz::{self, Offset, TimeZone, TimeZoneTransition};
use jiff::{SignedDuration, ZonedDateTime};

/// An abbreviation has no rules, and often several meanings, so it only leads to suggestions.
const ABBREVIATIONS: &[(&str, &str)] = &[
    ("PT PST PDT", "America/Los_Angeles"),
    ("MT MDT", "America/Denver"),
    ("CT CST CDT", "America/Chicago"),
    ("ET EDT", "America/New_York"),
    ("AKST AKDT", "America/Anchorage"),
    ("AST ADT", "America/Halifax"),
    ("BRT", "America/Sao_Paulo"),
    ("BST", "Europe/London"),
    ("WEST", "Europe/Lisbon"),
    ("CEST MESZ MEZ", "Europe/Berlin"),
    ("EEST", "Europe/Athens"),
    ("MSK", "Europe/Moscow"),
    ("IST India", "Asia/Kolkata"),
    ("IST", "Europe/Dublin"),
    ("IST IDT", "Asia/Jerusalem"),
    ("CST China", "Asia/Shanghai"),
    ("HKT", "Asia/Hong_Kong"),
    ("SGT", "Asia/Singapore"),
    ("JST", "Asia/Tokyo"),
    ("KST", "Asia/Seoul"),
    ("WAT", "Africa/Lagos"),
    ("SAST", "Africa/Johannesburg"),
    ("EAT", "Africa/Nairobi"),
    ("AWST", "Australia/Perth"),
    ("ACST ACDT", "Australia/Adelaide"),
    ("AEST AEDT", "Australia/Sydney"),
    ("NZST NZDT", "Pacific/Auckland"),
];

pub fn local() -> TimeZone {
    static WARN: Once = Once::new();
    TimeZone::try_system().unwrap_or_else(|_| {
        WARN.call_once(|| {
            tracing::warn!("the system's time zone is unknown, so UTC stands in for it; set `timezone`")
        });
        TimeZone::UTC
    })
}

/// An IANA name in any case, the city of one, or an offset such as `UTC+5:30`.
pub fn named(typed: &str) -> Result<TimeZone> {
    if let Some(offset) = parse_offset(typed.trim()) {
        return Ok(TimeZone::fixed(offset));
    }
    let name = typed.trim().replace(' ', "_");
    if let Some(zone) = TimeZone::get(&name).ok().filter(|zone| !zone.is_unknown()) {
        return Ok(zone);
    }
    let all = all_names();
    let is_city =
        |known: &&String| known.rsplit('/').next().is_some_and(|city| city.eq_ignore_ascii_case(&name));
    let cities: Vec<_> = all.iter().filter(is_city).filter_map(|known| TimeZone::get(known).ok()).collect();
    if let Some(first) = cities.first()
        && cities.iter().all(|other| other.primary_iana_name() == first.primary_iana_name())
    {
        return Ok(cities.iter().find(|zone| zone.is_primary()).unwrap_or(first).clone());
    }
    let abbreviates =
        |(short, _): &&(&str, &str)| short.split(' ').any(|short| short.eq_ignore_ascii_case(&name));
    let mut suggested: Vec<_> = ABBREVIATIONS.iter().filter(abbreviates).map(|(_, zone)| *zone).collect();
    if suggested.is_empty() {
        let city = |zone: &'_ str| zone.rsplit('/').next().unwrap_or_default().to_owned();
        let alike = all.iter().map(String::as_str).filter(|zone| is_near(&city(&name), &city(zone)));
        suggested = nearest(&name, alike, 3);
    }
    let advice = match &suggested[..] {
        [] => "Give the IANA zone that the place lies in, in the form Area/City".to_owned(),
        some => format!("Use an IANA name, such as {}", some.join(" or ")),
    };
    let message = format!("{} is not a time zone. {advice}.", quoted(typed));
    Err(Error::argument(message).with("suggestions", suggested))
}

pub fn all_names() -> Vec<String> {
    let is_zone = |name: &String| name.starts_with(|c: char| c.is_ascii_uppercase()) && name != "Factory";
    let mut names: Vec<_> = tz::db().available().map(|name| name.to_string()).filter(is_zone).collect();
    names.sort();
    names
}

/// `Z`, `+05:30`, `-0800`, `+2`, or one of those after `UTC` or `GMT`.
pub fn parse_offset(text: &str) -> Option<Offset> {
    let upper = text.to_ascii_uppercase();
    let signed =
        upper.strip_prefix("UTC").or_else(|| upper.strip_prefix("GMT")).unwrap_or(&upper).trim_start();
    let (sign, digits) = match signed.split_at_checked(1)? {
        ("Z", "") => return Some(Offset::UTC),
        ("+", digits) => (1, digits),
        ("-", digits) => (-1, digits),
        _ => return None,
    };
    if !digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b':') {
        return None;
    }
    let (hours, minutes) = digits
        .split_once(':')
        .unwrap_or_else(|| if digits.len() > 2 { digits.split_at(digits.len() - 2) } else { (digits, "0") });
    let (hours, minutes): (u8, u8) = (hours.parse().ok()?, minutes.parse().ok()?);
    (hours <= 18 && minutes < 60)
        .then(|| Offset::from_seconds(sign * (i32::from(hours) * 3600 + i32::from(minutes) * 60)).ok())?
}

/// `+05:30`, with seconds only where there are any.
pub fn offset_text(seconds: i32) -> String {
    let (sign, size) = (if seconds < 0 { '-' } else { '+' }, seconds.unsigned_abs());
    let odd_seconds = if size % 60 == 0 { String::new() } else { format!(":{:02}", size % 60) };
    format!("{sign}{:02}:{:02}{odd_seconds}", size / 3600, size / 60 % 60)
}

pub fn name(time: &ZonedDateTime) -> String {
    time.time_zone().iana_name().map_or_else(|| offset_text(time.offset().seconds()), str::to_owned)
}

pub fn abbreviation(time: &ZonedDateTime) -> String {
    time.time_zone().to_offset_info(time.timestamp()).abbreviation().to_owned()
}

pub fn iso(time: &ZonedDateTime) -> String {
    let offset = if time.offset().is_zero() { "Z".to_owned() } else { offset_text(time.offset().seconds()) };
    format!("{}{offset}", time.datetime())
}

pub fn zoned_iso(time: &ZonedDateTime) -> String {
    format!("{}[{}]", iso(time), name(time))
}

/// Whether clocks are put forward. The database marks Ireland's winter as its saving time, a negative one.
pub fn is_daylight_saving(time: &ZonedDateTime) -> bool {
    let (zone, now) = (time.time_zone(), time.timestamp());
    let marked = zone.to_offset_info(now).dst().is_dst();
    let ends_season = |change: &TimeZoneTransition<'_>| {
        change.dst().is_dst() != marked
            && change.timestamp().duration_since(now) < SignedDuration::from_hours(366 * 24)
    };
    match zone.following(now).next().filter(ends_season) {
        Some(change) if change.offset() != time.offset() => change.offset() < time.offset(),
        _ => marked,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_suggestion_is_a_zone() {
        for (_, zone) in ABBREVIATIONS {
            assert_eq!(named(zone).unwrap().iana_name(), Some(*zone));
        }
    }

    #[test]
    fn summer_is_the_saving_season_also_in_ireland_and_the_south() {
        for (zone, in_july) in [("Europe/Dublin", true), ("Europe/Berlin", true), ("Australia/Sydney", false)]
        {
            let saving = |day: &str| is_daylight_saving(&format!("{day}T12:00[{zone}]").parse().unwrap());
            assert_eq!((saving("2027-07-01"), saving("2027-01-15")), (in_july, !in_july), "{zone}");
        }
        assert!(!is_daylight_saving(&"2027-07-01T12:00[Asia/Tokyo]".parse().unwrap()));
    }
}
