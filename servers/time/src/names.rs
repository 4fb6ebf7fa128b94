//! The names of months, days and zones in a locale, from CLDR.

use common::text::quoted;
use common::{Error, Result};
use icu_calendar::{Date, Gregorian};
use icu_datetime::fieldsets::enums::CompositeFieldSet;
use icu_datetime::pattern::{DateTimePattern, FixedCalendarDateTimeNames};
use icu_time::zone::{UtcOffset, ZoneNameTimestamp};
use icu_time::{Time, TimeZone};
use jiff::ZonedDateTime;
use writeable::TryWriteable;

use crate::zone;

pub struct Locale(icu_locale_core::Locale);

impl Locale {
    /// `pt-PT`, also as `pt_PT.UTF-8`. English if there is none.
    pub fn parse(typed: Option<&str>) -> Result<Locale> {
        let tag = typed.unwrap_or("en-US").split('.').next().unwrap_or_default().trim().replace('_', "-");
        let locale = tag.parse().ok().map(Locale);
        // CLDR answers for any language, with `M01` for January if it has no data.
        let is_known =
            |locale: &Locale| typed.is_none() || locale.name('M', 4, &ZonedDateTime::default()) != "M01";
        locale.filter(is_known).ok_or_else(|| {
            Error::argument(format!("`locale` {} is unknown. Give one such as en-GB or pt.", quoted(&tag)))
        })
    }

    pub fn tag(&self) -> String {
        self.0.to_string()
    }

    /// The text of a pattern field such as `MMMM`. A zone without a name shows its id.
    pub fn name(&self, letter: char, count: usize, time: &ZonedDateTime) -> String {
        self.lookup(&letter.to_string().repeat(count), time).unwrap_or_else(|| zone::name(time))
    }

    fn lookup(&self, field: &str, time: &ZonedDateTime) -> Option<String> {
        let pattern: DateTimePattern = field.parse().ok()?;
        let zone = time.time_zone().iana_name().map_or(TimeZone::UNKNOWN, TimeZone::from_iana_id);
        let input = icu_time::ZonedDateTime {
            date: Date::try_new_gregorian(time.year().into(), time.month() as u8, time.day() as u8).ok()?,
            time: Time::try_new(time.hour() as u8, time.minute() as u8, 0, 0).ok()?,
            zone: zone
                .with_offset(UtcOffset::try_from_seconds(time.offset().seconds()).ok())
                .with_zone_name_timestamp(ZoneNameTimestamp::from_epoch_seconds(
                    time.timestamp().as_second(),
                )),
        };
        let mut names =
            FixedCalendarDateTimeNames::<Gregorian, CompositeFieldSet>::try_new((&self.0).into()).ok()?;
        Some(
            names.include_for_pattern(&pattern).ok()?.format(&input).try_write_to_string().ok()?.into_owned(),
        )
    }
}
