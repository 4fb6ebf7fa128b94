//! From the `datetime` argument to a moment, across the gaps and folds of daylight saving.

use common::text::quoted;
use common::{Code, Error, Result};
use jiff::civil::{DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{Timestamp, ZonedDateTime};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::names::Locale;
use crate::pattern::Pattern;
use crate::zone;

/// A wall-clock time, and its zone or offset if the text gave one.
pub struct Written {
    pub local: DateTime,
    pub zone: Option<TimeZone>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Disambiguation {
    Earlier,
    Later,
    Reject,
}

pub struct Moment {
    pub time: ZonedDateTime,
    /// How a time that is skipped or repeated was settled.
    pub note: Option<String>,
}

pub struct Input<'a> {
    pub text: Option<&'a str>,
    pub format: Option<&'a str>,
    pub locale: &'a Locale,
    pub disambiguation: Option<Disambiguation>,
}

impl Input<'_> {
    /// In the text's own zone if it has one, or else in `zone`.
    pub fn moment(&self, zone: &TimeZone) -> Result<Moment> {
        let exactly =
            |timestamp: Timestamp| Moment { time: timestamp.to_zoned_datetime(zone.clone()), note: None };
        let Some(text) = self.text.map(str::trim).filter(|text| !text.eq_ignore_ascii_case("now")) else {
            return Ok(exactly(now()));
        };
        let written = if self.format.is_some() {
            Pattern::new(self.format)?.parse(text, self.locale, zone)?
        } else if let Some(timestamp) = epoch(text) {
            return Ok(exactly(timestamp));
        } else if let Ok(time) = text.parse::<ZonedDateTime>()
            && Pieces::parse(text).is_ok_and(|pieces| pieces.offset().is_some())
        {
            return Ok(Moment { time, note: None });
        } else {
            iso(text, zone)?
        };
        settle(written.local, written.zone.as_ref().unwrap_or(zone), self.disambiguation)
    }
}

/// To the millisecond, like the epoch beside it.
pub fn now() -> Timestamp {
    Timestamp::from_millisecond(Timestamp::now().as_millisecond()).unwrap_or_default()
}

fn epoch(text: &str) -> Option<Timestamp> {
    let number = text.parse().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()))?;
    match text.len() {
        10 => Timestamp::from_second(number).ok(),
        13 => Timestamp::from_millisecond(number).ok(),
        _ => None,
    }
}

fn iso(text: &str, zone: &TimeZone) -> Result<Written> {
    let unreadable = |cause: &str| {
        Error::argument(format!(
            "`datetime` {} {cause}. Write it as 2027-03-28T14:30, with an offset if you like, or give an `inputFormat`.",
            quoted(text)
        ))
    };
    let Ok(pieces) = Pieces::parse(text) else {
        // A bare time of day is today's.
        let time = ["%H:%M", "%H:%M:%S", "%I%p", "%I %p", "%I:%M%p", "%I:%M %p"]
            .iter()
            .find_map(|clock| Time::strptime(clock, text).ok());
        let time = time
            .ok_or_else(|| unreadable("is neither a valid ISO 8601 time nor an epoch of 10 or 13 digits"))?;
        return Ok(Written { local: zone.to_datetime(now()).date().to_datetime(time), zone: None });
    };
    let zone = match (pieces.to_numeric_offset(), pieces.to_time_zone()) {
        (Some(offset), Ok(None)) => Some(TimeZone::fixed(offset)),
        (None, Ok(zone)) => zone,
        _ => return Err(unreadable("has a zone that is unknown, or that does not have that offset")),
    };
    Ok(Written { local: pieces.date().to_datetime(pieces.time().unwrap_or_default()), zone })
}

/// Unless told otherwise, a skipped time moves forward and a repeated one is the first, as in Java.
fn settle(local: DateTime, zone: &TimeZone, choice: Option<Disambiguation>) -> Result<Moment> {
    let ambiguous = zone.to_ambiguous_zoned_datetime(local);
    let out_of_range = |_| Error::argument("`datetime` is too far in the past or future.");
    let (earlier, later) = (
        ambiguous.clone().earlier().map_err(out_of_range)?,
        ambiguous.clone().later().map_err(out_of_range)?,
    );
    let (name, minutes) = (zone::name(&later), later.duration_since(&earlier).as_mins());
    let (problem, usual) = match ambiguous.offset() {
        AmbiguousOffset::Unambiguous { .. } => return Ok(Moment { time: earlier, note: None }),
        AmbiguousOffset::Gap { .. } => (
            format!("{local} does not exist in {name}: clocks go forward {minutes} minutes."),
            Disambiguation::Later,
        ),
        AmbiguousOffset::Fold { .. } => (
            format!("{local} occurs twice in {name}: clocks go back {minutes} minutes."),
            Disambiguation::Earlier,
        ),
    };
    let (time, other) = match choice.unwrap_or(usual) {
        Disambiguation::Earlier => (earlier, later),
        Disambiguation::Later => (later, earlier),
        Disambiguation::Reject => {
            let message = format!("{problem} Pass {} or {}.", zone::iso(&earlier), zone::iso(&later));
            return Err(Error::new(Code::AMBIGUOUS, message));
        }
    };
    let note = format!(
        "{problem} It was taken as {}; the other reading is {}.",
        zone::iso(&time),
        zone::iso(&other)
    );
    Ok(Moment { time, note: Some(note) })
}
