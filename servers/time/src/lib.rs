//! `mini-a time`: the current time, time zones, and waiting.

mod current;
mod input;
mod names;
mod ntp;
mod pattern;
mod zone;
mod zone_tools;

use std::sync::Arc;
use std::time::Duration;

use common::{About, Call, Error, Mode, Result, Server, Tool, Trust};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_SLEEP_MS: u64 = 3_600_000;

#[derive(Deserialize, JsonSchema)]
pub struct TimeOptions {
    /// The zone of calls that name none. By default, the system's.
    timezone: Option<String>,
    /// The NTP servers that `timeSource=atomic` may ask, each `host` or `host:port`. The first is the default.
    #[serde(default)]
    ntpservers: Vec<String>,
}

pub struct TimeServer {
    configured_zone: Option<TimeZone>,
    ntp_servers: Vec<String>,
}

impl Server for TimeServer {
    const ABOUT: About = About {
        name: "time",
        aliases: &["mcp-time"],
        summary: "Tell the time, convert between time zones, and wait.",
        instructions: "Call `current-time` and do not guess the date. Name zones as IANA does, such as Europe/Lisbon.",
        examples: &[
            "timezone=Europe/Lisbon",
            "-- current-time timezone=Asia/Tokyo",
            "-- timezone-tools operation=convert datetime=2027-03-28T09:00 targetTimezone=America/New_York",
        ],
        trust: Trust::ReadOnly,
        sessions: false,
    };

    type Options = TimeOptions;

    fn start(options: TimeOptions, _: Mode) -> Result<Self> {
        let zone = options.timezone.as_deref().map(zone::named).transpose();
        let configured_zone = zone.map_err(|error| Error::option(format!("`timezone`: {error}")))?;
        Ok(TimeServer { configured_zone, ntp_servers: options.ntpservers })
    }

    fn tools() -> Vec<Tool<Self>> {
        vec![
            Tool::reads("current-time", "The current date and time in a time zone.")
                .open_world()
                .running(TimeServer::current_time),
            Tool::reads(
                "timezone-tools",
                "Convert a time to another zone, compare two zones, or list zone names.",
            )
            .blocking(TimeServer::zone_tools),
            Tool::reads("sleep", "Wait for a while.").running(sleep),
        ]
    }
}

impl TimeServer {
    /// The system's zone is looked up for each call, since a laptop travels.
    fn zone_or_local(&self, name: Option<&str>) -> Result<TimeZone> {
        name.map_or_else(|| Ok(self.configured_zone.clone().unwrap_or_else(zone::local)), zone::named)
    }
}

#[derive(Deserialize, JsonSchema)]
struct SleepArgs {
    #[schemars(range(max = MAX_SLEEP_MS))]
    milliseconds: u64,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Slept {
    slept_milliseconds: u64,
}

async fn sleep(_: Arc<TimeServer>, args: SleepArgs, call: Call) -> Result<Slept> {
    tokio::select! {
        () = tokio::time::sleep(Duration::from_millis(args.milliseconds)) => Ok(Slept { slept_milliseconds: args.milliseconds }),
        cancelled = call.cancelled() => Err(cancelled),
    }
}
