//! The program's log.

use std::io;

use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::credentials::redact;
use crate::serve::options::LogLevel;

/// Takes each message, bare, in a mode that draws on the terminal.
pub type Log = fn(&str);

/// Redacts each message, and hands it to the mode's own log or to stderr.
struct Redacting(Option<Log>);

impl io::Write for Redacting {
    // A message comes in one piece.
    fn write(&mut self, message: &[u8]) -> io::Result<usize> {
        let line = redact(String::from_utf8_lossy(message).trim());
        match self.0 {
            Some(log) => log(&line),
            None => io::stderr().write_all(format!("{line}\n").as_bytes())?,
        }
        Ok(message.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn start(level: LogLevel, log: Option<Log>) {
    let level = match level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
        LogLevel::Trace => Level::TRACE,
    };
    // Other crates log whole messages, secrets included, at their lower levels, and rmcp logs addresses at any.
    let filter = Targets::new()
        .with_default(Level::ERROR)
        .with_target("rmcp", LevelFilter::OFF)
        .with_target("mini_a", level);
    let format = tracing_subscriber::fmt::layer().with_target(false).log_internal_errors(false);
    let format = format.with_writer(move || Redacting(log));
    let format = match log {
        Some(_) => format.without_time().with_level(false).boxed(),
        None => format.boxed(),
    };
    // The doctor reads the options of several servers.
    let _ = tracing_subscriber::registry().with(format).with(filter).try_init();
}
