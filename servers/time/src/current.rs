//! `current-time`.

use std::sync::Arc;
use std::time::Duration;

use common::{Call, Error, Result};
use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names::Locale;
use crate::pattern::{self, Pattern};
use crate::{TimeServer, input, ntp, zone};

const DEFAULT_NTP_TIMEOUT_MS: u64 = 3000;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CurrentTimeArgs {
    /// An IANA name; default local
    timezone: Option<String>,
    /// A Java pattern, or iso, date or time
    #[schemars(length(max = pattern::MAX_CHARS))]
    format: Option<String>,
    /// For names, such as pt-PT
    locale: Option<String>,
    /// atomic asks an NTP server
    time_source: Option<TimeSource>,
    /// One that the operator listed
    ntp_server: Option<String>,
    #[schemars(range(min = 1, max = 30_000), extend("default" = DEFAULT_NTP_TIMEOUT_MS))]
    ntp_timeout_ms: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum TimeSource {
    System,
    Atomic,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CurrentTime {
    timezone: String,
    timezone_display: String,
    timezone_abbreviation: String,
    offset: String,
    offset_seconds: i32,
    offset_hours: f64,
    iso8601: String,
    #[serde(rename = "zonedISO")]
    zoned_iso: String,
    formatted: String,
    date: String,
    time: String,
    unix_epoch_seconds: i64,
    unix_epoch_milliseconds: i64,
    day_of_week: String,
    day_of_year: i16,
    week_of_year: i8,
    week_year: i16,
    is_daylight_saving: bool,
    locale: String,
    time_source: TimeSource,
}

impl TimeServer {
    pub(crate) async fn current_time(
        self: Arc<Self>,
        args: CurrentTimeArgs,
        call: Call,
    ) -> Result<CurrentTime> {
        let zone = self.zone_or_local(args.timezone.as_deref())?;
        let (pattern, locale) =
            (Pattern::new(args.format.as_deref())?, Locale::parse(args.locale.as_deref())?);
        let time_source = args.time_source.unwrap_or(if args.ntp_server.is_some() {
            TimeSource::Atomic
        } else {
            TimeSource::System
        });
        let mut correction = SignedDuration::ZERO;
        if time_source == TimeSource::Atomic {
            let server = ntp::permitted(&self.ntp_servers, args.ntp_server.as_deref())?;
            let timeout = Duration::from_millis(args.ntp_timeout_ms.unwrap_or(DEFAULT_NTP_TIMEOUT_MS));
            tokio::select! {
                offset = ntp::clock_offset(server, timeout) => correction = SignedDuration::from_millis(offset?.as_millis() as i64),
                cancelled = call.cancelled() => return Err(cancelled),
            }
        }
        let now = input::now().checked_add(correction).map_err(Error::internal)?.to_zoned_datetime(zone);
        let (offset, week) = (now.offset().seconds(), now.date().iso_week_date());
        Ok(CurrentTime {
            timezone: zone::name(&now),
            timezone_display: locale.name('z', 4, &now),
            timezone_abbreviation: zone::abbreviation(&now),
            offset: zone::offset_text(offset),
            offset_seconds: offset,
            offset_hours: f64::from(offset) / 3600.0,
            iso8601: zone::iso(&now),
            zoned_iso: zone::zoned_iso(&now),
            formatted: pattern.format(&now, &locale),
            date: now.date().to_string(),
            time: now.strftime("%H:%M:%S").to_string(),
            unix_epoch_seconds: now.timestamp().as_second(),
            unix_epoch_milliseconds: now.timestamp().as_millisecond(),
            day_of_week: format!("{:?}", now.weekday()).to_uppercase(),
            day_of_year: now.day_of_year(),
            week_of_year: week.week(),
            week_year: week.year(),
            is_daylight_saving: zone::is_daylight_saving(&now),
            locale: locale.tag(),
            time_source,
        })
    }
}
