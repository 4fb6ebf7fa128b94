//! Reading a time by a pattern.

use common::text::quoted;
use common::{Error, Result};
use jiff::civil::{self, Date, DateTime, Time};
use jiff::tz::TimeZone;

use super::{Item, Pattern};
use crate::input::Written;
use crate::names::Locale;
use crate::zone;

/// What has been read so far.
#[derive(Clone, Default)]
struct Fields {
    year: Option<i32>,
    month: Option<i32>,
    day: Option<i32>,
    day_of_year: Option<i32>,
    /// Monday is 1.
    weekday: Option<i32>,
    hour: i32,
    hour_of_half_day: Option<i32>,
    is_afternoon: Option<bool>,
    minute: i32,
    second: i32,
    nanosecond: i32,
    zone: Option<String>,
}

/// What was expected and not found.
type Step<T> = std::result::Result<T, String>;

impl Pattern {
    /// `home` is where today is, if the text has no date, and what explains an abbreviation such as `EDT`.
    pub fn parse(&self, text: &str, locale: &Locale, home: &TimeZone) -> Result<Written> {
        let mut reader = Reader { rest: text, fields: Fields::default(), locale };
        let read = reader.items(self).and_then(|()| {
            if reader.rest.is_empty() { reader.fields.local(home) } else { Err("its end".into()) }
        });
        let local = read.map_err(|expected| {
            let place =
                if reader.rest.is_empty() { String::new() } else { format!(" at {}", quoted(reader.rest)) };
            Error::argument(format!("`datetime` does not fit `inputFormat`: expected {expected}{place}."))
        })?;
        let Some(typed) = reader.fields.zone else { return Ok(Written { local, zone: None }) };
        let readings = home.to_ambiguous_zoned_datetime(local);
        let mut readings = [readings.clone().earlier(), readings.later()].into_iter().flatten();
        let abbreviated = readings.find(|time| zone::abbreviation(time).eq_ignore_ascii_case(&typed));
        let zone =
            abbreviated.map_or_else(|| zone::named(&typed), |time| Ok(TimeZone::fixed(time.offset())))?;
        Ok(Written { local, zone: Some(zone) })
    }
}

#[derive(Clone)]
struct Reader<'a> {
    rest: &'a str,
    fields: Fields,
    locale: &'a Locale,
}

impl Reader<'_> {
    fn items(&mut self, pattern: &Pattern) -> Step<()> {
        for item in &pattern.0 {
            match item {
                Item::Literal(' ') if self.rest.starts_with(char::is_whitespace) => {
                    self.rest = self.rest.trim_start()
                }
                Item::Literal(c) => self.rest = self.rest.strip_prefix(*c).ok_or_else(|| format!("`{c}`"))?,
                Item::Field { letter, count } => self.field(*letter, *count)?,
                Item::Optional(inner) => {
                    let mut attempt = self.clone();
                    if attempt.items(inner).is_ok() {
                        *self = attempt;
                    }
                }
            }
        }
        Ok(())
    }

    fn field(&mut self, letter: char, count: usize) -> Step<()> {
        match (letter, count) {
            ('y' | 'u', 2) => self.fields.year = Some(2000 + self.number(2, 2)?),
            ('y' | 'u', _) => self.fields.year = Some(self.number(4, 4)?),
            ('M' | 'L', 3..) => {
                self.fields.month = Some(self.name(letter, 12, |month| civil::date(2001, month, 1).into())?)
            }
            ('M' | 'L', _) => self.fields.month = Some(self.number(1, 2)?),
            // 1 January 2001 was a Monday.
            ('E', _) => {
                self.fields.weekday = Some(self.name('E', 7, |day| civil::date(2001, 1, day).into())?)
            }
            ('a', _) => {
                let half = self.name('a', 2, |half| civil::date(2001, 1, 1).at(half * 12 - 11, 0, 0, 0))?;
                self.fields.is_afternoon = Some(half == 2);
            }
            ('d', _) => self.fields.day = Some(self.number(1, 2)?),
            ('D', _) => self.fields.day_of_year = Some(self.number(1, 3)?),
            ('H', _) => self.fields.hour = self.number(1, 2)?,
            ('k', _) => self.fields.hour = self.number(1, 2).map(|hour| if hour == 24 { 0 } else { hour })?,
            ('h' | 'K', _) => self.fields.hour_of_half_day = Some(self.number(1, 2)?),
            ('m', _) => self.fields.minute = self.number(1, 2)?,
            ('s', _) => self.fields.second = self.number(1, 2)?,
            ('S', _) => self.fields.nanosecond = self.number(count, count)? * 10_i32.pow(9 - count as u32),
            ('n', _) => self.fields.nanosecond = self.number(1, 9)?,
            ('V' | 'z' | 'Z' | 'X' | 'x' | 'O', _) => {
                let end = self
                    .rest
                    .find(|c: char| !c.is_ascii_alphanumeric() && !"/_+-:".contains(c))
                    .unwrap_or(self.rest.len());
                if end == 0 {
                    return Err("an offset or a zone".to_owned());
                }
                self.fields.zone = Some(self.rest[..end].to_owned());
                self.rest = &self.rest[end..];
            }
            _ => return Err(format!("a pattern without `{letter}`, which can only be written,")),
        }
        Ok(())
    }

    fn number(&mut self, fewest: usize, most: usize) -> Step<i32> {
        let digits = self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count();
        let number = self.rest[..digits].parse().ok().filter(|_| digits >= fewest);
        let number = number
            .ok_or_else(|| if fewest > 1 { format!("{fewest} digits") } else { "a number".to_owned() })?;
        self.rest = &self.rest[digits..];
        Ok(number)
    }

    /// Which of `choices` examples, from 1, has the long or short name that comes next.
    fn name(&mut self, letter: char, choices: i8, example: impl Fn(i8) -> DateTime) -> Step<i32> {
        let mut found = Vec::new();
        for choice in 1..=choices {
            let time = example(choice).to_zoned_datetime(TimeZone::UTC).map_err(|error| error.to_string())?;
            for name in [4, 3].map(|count| self.locale.name(letter, count, &time)) {
                for name in [name.as_str(), name.trim_end_matches('.')] {
                    let start = common::text::prefix_chars(self.rest, name.chars().count());
                    found.extend(
                        (start.to_lowercase() == name.to_lowercase()).then_some((start.len(), choice)),
                    );
                }
            }
        }
        let (length, choice) = found
            .into_iter()
            .max()
            .ok_or_else(|| format!("a name for `{letter}` in {}", self.locale.tag()))?;
        self.rest = &self.rest[length..];
        Ok(choice.into())
    }
}

impl Fields {
    /// Numbers have at most the digits of their type, so the casts lose nothing.
    fn local(&self, home: &TimeZone) -> Step<DateTime> {
        let date = match (self.year, self.month, self.day, self.day_of_year) {
            (Some(year), Some(month), Some(day), _) => Date::new(year as i16, month as i8, day as i8),
            (Some(year), _, _, Some(day)) => {
                Date::new(year as i16, 1, 1).and_then(|first| first.with().day_of_year(day as i16).build())
            }
            (None, None, None, None) => Ok(home.to_datetime(crate::input::now()).date()),
            _ => return Err("a year, a month and a day".to_owned()),
        };
        let date = date.map_err(|_| "a day that exists")?;
        if self.weekday.is_some_and(|weekday| weekday != i32::from(date.weekday().to_monday_one_offset())) {
            return Err(format!("the weekday of {date}, which is {:?}", date.weekday()));
        }
        let hour = match (self.hour_of_half_day, self.is_afternoon) {
            (None, Some(true)) if self.hour < 12 => return Err("`h`, not `H`, beside `a`".to_owned()),
            (None, _) => self.hour,
            (Some(hour @ ..=12), Some(is_afternoon)) => hour % 12 + 12 * i32::from(is_afternoon),
            (Some(_), _) => {
                return Err("an hour up to 12 and `a` for `h`; `H` is the 24-hour clock".to_owned());
            }
        };
        let time = Time::new(hour as i8, self.minute as i8, self.second as i8, self.nanosecond)
            .map_err(|_| "a time of day that exists")?;
        Ok(date.to_datetime(time))
    }
}
