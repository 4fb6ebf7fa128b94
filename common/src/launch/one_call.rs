//! `mini-a <server> ... -- TOOL key=value`.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use super::{exit_code, print, terminal};
use crate::serve::service::Service;
use crate::serve::shutdown;
use crate::serve::tool::{Output, Reader};
use crate::{Call, Error, Result, json, options};

/// The exit code after Ctrl-C, as a shell has it.
pub const INTERRUPTED: u8 = 130;

pub async fn run(service: &Service, words: &[String]) -> Result<ExitCode> {
    let reader = if io::stdout().is_terminal() { Reader::Person } else { Reader::Program };
    let interrupted = shutdown::signal().map_err(Error::internal)?;
    let outcome = tokio::select! {
        outcome = call(service, words, reader) => outcome,
        () = interrupted => return Ok(ExitCode::from(INTERRUPTED)),
    };
    match (outcome, reader) {
        (Ok(Output { mut value, shown, is_bad_news, .. }), _) => {
            let text = match reader {
                Reader::Person if !service.options.toon => {
                    json::unmark_literals(&mut value);
                    terminal::harmless(&shown.unwrap_or_else(|| terminal::outline(&value)))
                }
                _ => service.encode(&value),
            };
            print(&text).map(|_| ExitCode::from(u8::from(is_bad_news)))
        }
        (Err(error), Reader::Person) => Err(error),
        (Err(error), _) => print(&json::to_text(&error.to_json())).map(|_| exit_code(&error)),
    }
}

async fn call(service: &Service, words: &[String], reader: Reader) -> Result<Output> {
    let Some((name, words)) = words.split_first() else {
        let names: Vec<_> = service.tools.iter().map(|tool| tool.spec.name.as_str()).collect();
        return Err(Error::argument(format!("Name a tool after `--`: {}.", names.join(", "))));
    };
    let tool = service.tool(name)?;
    let pairs = options::pairs(words).map_err(|error| Error::argument(error.message))?;
    let arguments = pairs.into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect();
    service.call(tool, arguments, Call::default(), reader).await
}
