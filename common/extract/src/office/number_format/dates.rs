//! Dates, times and durations, which a sheet stores as a count of days.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time, date};

use super::Shown;
use super::code::{DatePart, Section, Token};
use super::decimal::general;

const DAY_SECONDS: i64 = 86_400;
/// More than lie between 1900 and the year 10000.
const MAX_DAYS: f64 = 3e6;
/// Excel counts 29 February 1900, a day that never was.
const FALSE_LEAP_DAY: i64 = 60;

fn epoch(is_1904: bool) -> Date {
    if is_1904 { date(1904, 1, 1) } else { date(1899, 12, 30) }
}

/// The count of days for a date or time in ISO form.
pub fn serial(iso: &str, is_1904: bool) -> Option<f64> {
    let iso = iso.trim().trim_end_matches('Z');
    let days = |duration: SignedDuration| duration.as_secs_f64() / DAY_SECONDS as f64;
    let Ok(moment) = iso.parse::<DateTime>() else {
        let time = iso.parse::<Time>().map(|time| time.duration_since(Time::midnight()));
        return time.or_else(|_| iso.parse::<SignedDuration>()).ok().map(days);
    };
    let count = days(moment.duration_since(epoch(is_1904).to_datetime(Time::midnight())));
    let is_before_leap_day = !is_1904 && (1.0..=FALSE_LEAP_DAY as f64).contains(&count.floor());
    Some(if is_before_leap_day { count - 1.0 } else { count })
}

struct Moment {
    /// Since the epoch.
    seconds: i64,
    /// The digits after the seconds' point.
    subseconds: String,
    year: i32,
    month: usize,
    day: i32,
    /// From Sunday.
    weekday: usize,
}

impl Moment {
    /// Rounded to `places` digits of a second.
    fn new(value: f64, places: usize, is_1904: bool) -> Option<Moment> {
        if value.abs() > MAX_DAYS {
            return None;
        }
        let per_second = 10i64.pow(places as u32);
        let ticks = (value * (DAY_SECONDS * per_second) as f64).round() as i64;
        let seconds = ticks.div_euclid(per_second);
        let days = seconds.div_euclid(DAY_SECONDS);
        let after = |days| epoch(is_1904).checked_add(SignedDuration::from_hours(24 * days)).ok();
        let (year, month, day) = match days {
            0 if !is_1904 => (1900, 1, 0),
            FALSE_LEAP_DAY if !is_1904 => (1900, 2, 29),
            _ => {
                let date = after(days + i64::from(!is_1904 && (1..FALSE_LEAP_DAY).contains(&days)))?;
                (date.year().into(), date.month() as usize, date.day().into())
            }
        };
        let weekday = (days + if is_1904 { 5 } else { 6 }).rem_euclid(7) as usize;
        let subseconds = match places {
            0 => String::new(),
            _ => format!("{:0places$}", ticks.rem_euclid(per_second)),
        };
        Some(Moment { seconds, subseconds, year, month, day, weekday })
    }

    fn second_of_day(&self) -> i64 {
        self.seconds.rem_euclid(DAY_SECONDS)
    }

    fn iso(&self) -> String {
        let date = format!("{:04}-{:02}-{:02}", self.year, self.month, self.day);
        match self.second_of_day() {
            0 => date,
            seconds => format!("{date} {}", clock(seconds)),
        }
    }
}

fn clock(seconds: i64) -> String {
    format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

pub fn show(section: &Section, value: f64, is_signed: bool, is_1904: bool) -> Shown {
    use DatePart::*;
    let has = |wanted: DatePart| section.tokens.iter().any(|token| token.date_part() == Some(wanted));
    let has_date = [Year, EraYear, BuddhistYear, Month, Day, Weekday].into_iter().any(has);
    let is_elapsed = [3600, 60, 1].map(Elapsed).into_iter().any(has);
    let is_negative_time = value < 0.0 && (is_elapsed || !has_date);
    let days = if is_negative_time { -value } else { value };
    let places = section.tokens.split(|token| *token == Token::Point).skip(1).map(leading_zeros).max();
    let Some(moment) = Moment::new(days, places.unwrap_or(0).min(3), is_1904) else {
        return Shown::exactly(general(value));
    };
    let sign = if is_negative_time { "-" } else { "" };
    // A time of day that has run past midnight is a sum of hours, unless it is large enough to be a date.
    let is_duration = is_elapsed || (!has_date && days < 366.0) || (!is_1904 && (0.0..1.0).contains(&days));
    let iso = || if is_duration { format!("{sign}{}", clock(moment.seconds)) } else { moment.iso() };
    // Excel cannot display a date before its epoch, so the number may never have been meant as one.
    let number = (days < 0.0).then(|| general(value));
    if section.locale.is_iso {
        return Shown { text: iso(), exact: number };
    }
    let text = format!("{}{}", if is_signed { sign } else { "" }, write(section, &moment));
    let units =
        [(Second, 1), (Elapsed(1), 1), (Minute, 60), (Elapsed(60), 60), (Hour, 3600), (Elapsed(3600), 3600)];
    let smallest = units.into_iter().find(|(part, _)| has(*part)).map_or(DAY_SECONDS, |(_, seconds)| seconds);
    let largest = if has(Hour) {
        DAY_SECONDS
    } else if has(Minute) {
        3600
    } else {
        60
    };
    let drops_end = moment.second_of_day() % smallest != 0;
    let drops_start = match has_date {
        _ if is_elapsed => false,
        true => !is_clear_date(section),
        false => moment.seconds >= largest,
    };
    let hides_sign = is_negative_time && !text.contains(['-', '(']);
    Shown { text, exact: number.or_else(|| (drops_start || drops_end || hides_sign).then(iso)) }
}

fn leading_zeros(tokens: &[Token]) -> usize {
    tokens.iter().take_while(|token| **token == Token::Digit('0')).count()
}

/// Whether the section shows the whole year, the month and the day, such that none can be taken for another.
fn is_clear_date(section: &Section) -> bool {
    use DatePart::{Day, Month, Year};
    let mut parts = section.tokens.iter().filter_map(|token| match token {
        Token::Date(part @ (Year | Month | Day), letters) => Some((*part, letters.len())),
        _ => None,
    });
    matches!(
        [parts.next(), parts.next(), parts.next()],
        [Some((Year, 3..)), Some((Month, ..=4)), Some((Day, _))]
            | [Some((Day, _)), Some((Month, 3 | 4)), Some((Year, 3..))]
            | [Some((Month, 3 | 4)), Some((Day, _)), Some((Year, 3..))]
    )
}

fn write(section: &Section, moment: &Moment) -> String {
    let is_twelve_hours = section.tokens.iter().any(|token| token.date_part() == Some(DatePart::HalfOfDay));
    let mut text = String::new();
    let mut subseconds = "".chars();
    for token in &section.tokens {
        match token {
            Token::Date(part, letters) => {
                text += &write_part(section, moment, *part, letters, is_twelve_hours)
            }
            Token::Point => {
                text.push('.');
                subseconds = moment.subseconds.chars();
            }
            Token::Digit(_) => text.push(subseconds.next().unwrap_or('0')),
            _ => text += token.literal(),
        }
    }
    text
}

fn write_part(
    section: &Section,
    moment: &Moment,
    part: DatePart,
    letters: &str,
    is_twelve_hours: bool,
) -> String {
    let count = letters.len();
    let number = |number: i64| if count > 1 { format!("{number:02}") } else { number.to_string() };
    let year = |year: i32| if count > 2 { year.to_string() } else { format!("{:02}", year.rem_euclid(100)) };
    let era = || section.locale.era(moment.year, moment.month, moment.day);
    let hour = moment.second_of_day() / 3600;
    match part {
        DatePart::Era => era().map_or("", |(names, _)| names[count.min(3) - 1]).to_owned(),
        DatePart::EraYear => number(era().map_or(moment.year, |(_, year)| year).into()),
        DatePart::BuddhistYear => year(moment.year + 543),
        DatePart::Year => year(moment.year),
        DatePart::Month if count <= 2 => number(moment.month as i64),
        DatePart::Month if count == 5 => section.locale.month(moment.month, true).chars().take(1).collect(),
        DatePart::Month => section.locale.month(moment.month, count > 3).to_owned(),
        DatePart::Day => number(moment.day.into()),
        DatePart::Weekday => section.locale.weekday(moment.weekday, count > 3).to_owned(),
        DatePart::Hour if is_twelve_hours => number((hour + 11) % 12 + 1),
        DatePart::Hour => number(hour),
        DatePart::Minute => number(moment.second_of_day() / 60 % 60),
        DatePart::Second => number(moment.second_of_day() % 60),
        DatePart::Elapsed(seconds) => number(moment.seconds / i64::from(seconds)),
        DatePart::HalfOfDay => {
            let half = letters.split('/').nth(usize::from(hour >= 12)).unwrap_or_default();
            if half.len() > 1 { half.to_uppercase() } else { half.to_owned() }
        }
    }
}
