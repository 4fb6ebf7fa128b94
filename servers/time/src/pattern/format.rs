//! Writing a time by a pattern. Weeks are ISO weeks, and digits are ASCII, in every locale.

use jiff::ZonedDateTime;

use super::{Item, Pattern};
use crate::names::Locale;
use crate::zone;

impl Pattern {
    pub fn format(&self, time: &ZonedDateTime, locale: &Locale) -> String {
        let written = self.0.iter().map(|item| match item {
            Item::Literal(c) => c.to_string(),
            Item::Field { letter, count } => field(*letter, *count, time, locale),
            Item::Optional(inner) => inner.format(time, locale),
        });
        written.collect()
    }
}

fn field(letter: char, count: usize, time: &ZonedDateTime, locale: &Locale) -> String {
    let (hour, quarter) = (i64::from(time.hour()), i64::from(time.month() + 2) / 3);
    let year = |year: i16| i64::from(if count == 2 { year.rem_euclid(100) } else { year });
    let number = match (letter, count) {
        ('G' | 'E' | 'a' | 'v', _) | ('M' | 'L' | 'c', 3..) | ('z', 4) => {
            return locale.name(letter, count, time);
        }
        ('e', 3..) => return locale.name('E', count, time),
        ('Q' | 'q', 3) => return format!("Q{quarter}"),
        ('S', _) => return format!("{:09}", time.subsec_nanosecond())[..count].to_owned(),
        ('V', _) => return zone::name(time),
        ('z', _) => return zone::abbreviation(time),
        ('Z' | 'X' | 'x' | 'O', _) => return offset(letter, count, time.offset().seconds()),
        ('y' | 'u', _) => year(time.year()),
        ('Y', _) => year(time.date().iso_week_date().year()),
        ('Q' | 'q', _) => quarter,
        ('M' | 'L', _) => time.month().into(),
        ('w', _) => time.date().iso_week_date().week().into(),
        ('D', _) => time.day_of_year().into(),
        ('d', _) => time.day().into(),
        ('F', _) => i64::from(time.day() + 6) / 7,
        ('e' | 'c', _) => time.weekday().to_monday_one_offset().into(),
        ('H', _) => hour,
        ('K', _) => hour % 12,
        ('h', _) => (hour + 11) % 12 + 1,
        ('k', _) => (hour + 23) % 24 + 1,
        ('m', _) => time.minute().into(),
        ('s', _) => time.second().into(),
        ('n', _) => time.subsec_nanosecond().into(),
        // `A`, the last letter that a pattern admits.
        _ => time.time().duration_since(jiff::civil::Time::midnight()).as_millis() as i64,
    };
    format!("{number:0count$}")
}

fn offset(letter: char, count: usize, seconds: i32) -> String {
    let full = zone::offset_text(seconds);
    match (letter, count) {
        ('X', _) | ('Z', 5) if seconds == 0 => "Z".to_owned(),
        ('O', _) | ('Z', 4) if seconds == 0 => "GMT".to_owned(),
        ('O' | 'Z', 4) => format!("GMT{full}"),
        ('O', _) => format!(
            "GMT{}{}",
            &full[..1],
            full[1..].strip_prefix('0').unwrap_or(&full[1..]).trim_end_matches(":00")
        ),
        ('X' | 'x', 1) => full.trim_end_matches(":00").replace(':', ""),
        ('X' | 'x', 3) | (_, 5) => full,
        _ => full.replace(':', ""),
    }
}
