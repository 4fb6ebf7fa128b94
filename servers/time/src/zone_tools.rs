//! `timezone-tools`.

use common::{Call, Error, Result, is_default};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::input::{Disambiguation, Input, Moment};
use crate::names::Locale;
use crate::pattern::{self, Pattern};
use crate::{TimeServer, zone};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ZoneToolsArgs {
    operation: Operation,
    /// ISO 8601, an epoch, or as inputFormat; default now
    #[schemars(length(max = 200))]
    datetime: Option<String>,
    /// The zone of datetime; default local, or firstTimezone
    source_timezone: Option<String>,
    /// For convert
    target_timezone: Option<String>,
    /// For difference
    first_timezone: Option<String>,
    /// For difference
    second_timezone: Option<String>,
    /// A Java pattern
    #[schemars(length(max = pattern::MAX_CHARS))]
    input_format: Option<String>,
    /// A Java pattern
    #[schemars(length(max = pattern::MAX_CHARS))]
    output_format: Option<String>,
    locale: Option<String>,
    /// For a time that clocks skip or repeat
    disambiguation: Option<Disambiguation>,
    /// For list: part of a name
    search: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Operation {
    Convert,
    Difference,
    List,
}

#[derive(Serialize, JsonSchema)]
pub struct ZoneToolsResult {
    operation: Operation,
    #[serde(flatten)]
    answer: Answer,
    /// How a time that clocks skip or repeat was read, and which arguments the operation has no use for.
    #[serde(skip_serializing_if = "is_default")]
    note: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Answer {
    Converted {
        source_timezone: String,
        target_timezone: String,
        source_iso8601: String,
        target_iso8601: String,
        #[serde(rename = "targetZonedISO")]
        target_zoned_iso: String,
        formatted: String,
        source_offset_seconds: i32,
        target_offset_seconds: i32,
        unix_epoch_seconds: i64,
        unix_epoch_milliseconds: i64,
    },
    Compared {
        first_timezone: String,
        second_timezone: String,
        reference_iso8601: String,
        first_offset_seconds: i32,
        second_offset_seconds: i32,
        /// The second zone's offset minus the first's.
        difference_seconds: i32,
        difference_hours: f64,
        difference_formatted: String,
    },
    Listed {
        timezones: Vec<String>,
    },
}

impl TimeServer {
    pub(crate) fn zone_tools(&self, args: ZoneToolsArgs, _: &Call) -> Result<ZoneToolsResult> {
        let (answer, note) = match args.operation {
            Operation::Convert => self.convert(&args)?,
            Operation::Difference => difference(&args)?,
            Operation::List => {
                let part = args.search.as_deref().unwrap_or_default().trim().replace(' ', "_").to_lowercase();
                let timezones = zone::all_names()
                    .into_iter()
                    .filter(|name| name.to_lowercase().contains(&part))
                    .collect();
                (Answer::Listed { timezones }, None)
            }
        };
        let note = note
            .into_iter()
            .chain(args.unused())
            .chain(args.without_summer())
            .reduce(|first, second| format!("{first} {second}"));
        Ok(ZoneToolsResult { operation: args.operation, answer, note })
    }

    fn convert(&self, args: &ZoneToolsArgs) -> Result<(Answer, Option<String>)> {
        let target_zone = required_zone(args.target_timezone.as_deref(), "targetTimezone")?;
        let source_zone = self.zone_or_local(args.source_timezone.as_deref())?;
        let (pattern, locale) =
            (Pattern::new(args.output_format.as_deref())?, Locale::parse(args.locale.as_deref())?);
        let Moment { time, note } = args.moment(&source_zone, &locale)?;
        let source = if args.source_timezone.is_some() { time.with_time_zone(source_zone) } else { time };
        let target = source.with_time_zone(target_zone);
        let answer = Answer::Converted {
            source_timezone: zone::name(&source),
            target_timezone: zone::name(&target),
            source_iso8601: zone::iso(&source),
            target_iso8601: zone::iso(&target),
            target_zoned_iso: zone::zoned_iso(&target),
            formatted: pattern.format(&target, &locale),
            source_offset_seconds: source.offset().seconds(),
            target_offset_seconds: target.offset().seconds(),
            unix_epoch_seconds: target.timestamp().as_millisecond().div_euclid(1000),
            unix_epoch_milliseconds: target.timestamp().as_millisecond(),
        };
        Ok((answer, note))
    }
}

fn difference(args: &ZoneToolsArgs) -> Result<(Answer, Option<String>)> {
    let first_zone = required_zone(args.first_timezone.as_deref(), "firstTimezone")?;
    let second_zone = required_zone(args.second_timezone.as_deref(), "secondTimezone")?;
    let source_zone = args.source_timezone.as_deref().map_or_else(|| Ok(first_zone.clone()), zone::named)?;
    let Moment { time, note } = args.moment(&source_zone, &Locale::parse(args.locale.as_deref())?)?;
    let (first, second) = (time.with_time_zone(first_zone), time.with_time_zone(second_zone));
    let difference = second.offset().seconds() - first.offset().seconds();
    let answer = Answer::Compared {
        first_timezone: zone::name(&first),
        second_timezone: zone::name(&second),
        reference_iso8601: zone::iso(&first),
        first_offset_seconds: first.offset().seconds(),
        second_offset_seconds: second.offset().seconds(),
        difference_seconds: difference,
        difference_hours: f64::from(difference) / 3600.0,
        difference_formatted: zone::offset_text(difference),
    };
    Ok((answer, note))
}

impl ZoneToolsArgs {
    /// Models fill in every argument that they see, so this is a note and not an error.
    fn unused(&self) -> Option<String> {
        use Operation::{Convert, Difference, List};
        let uses: [(&str, &Option<String>, &[Operation]); 9] = [
            ("datetime", &self.datetime, &[Convert, Difference]),
            ("sourceTimezone", &self.source_timezone, &[Convert, Difference]),
            ("inputFormat", &self.input_format, &[Convert, Difference]),
            ("locale", &self.locale, &[Convert, Difference]),
            ("targetTimezone", &self.target_timezone, &[Convert]),
            ("outputFormat", &self.output_format, &[Convert]),
            ("firstTimezone", &self.first_timezone, &[Difference]),
            ("secondTimezone", &self.second_timezone, &[Difference]),
            ("search", &self.search, &[List]),
        ];
        let unused = uses
            .iter()
            .filter(|(_, value, operations)| value.is_some() && !operations.contains(&self.operation));
        let names: Vec<_> = unused.map(|(name, ..)| *name).collect();
        (!names.is_empty()).then(|| format!("This operation does not use {}.", names.join(", ")))
    }

    fn without_summer(&self) -> Option<String> {
        let given =
            [&self.source_timezone, &self.target_timezone, &self.first_timezone, &self.second_timezone];
        let is_given =
            |name: &str| given.into_iter().flatten().any(|own| own.trim().eq_ignore_ascii_case(name));
        let (name, usual) = [("EST", "America/New_York"), ("MST", "America/Denver")]
            .into_iter()
            .find(|(name, _)| is_given(name))?;
        Some(format!("{name} has no summer time. {usual} has."))
    }

    fn moment(&self, zone: &TimeZone, locale: &Locale) -> Result<Moment> {
        let (text, format) = (self.datetime.as_deref(), self.input_format.as_deref());
        Input { text, format, locale, disambiguation: self.disambiguation }.moment(zone)
    }
}

fn required_zone(name: Option<&str>, argument: &str) -> Result<TimeZone> {
    zone::named(name.ok_or_else(|| Error::argument(format!("This operation needs `{argument}`.")))?)
}
