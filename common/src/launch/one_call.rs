//! `mini-a <server> ... -- TOOL key=value`.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use super::{exit_code, print, terminal};
use crate::serve::service::Service;
use crate::serve::tool::{Output, Reader};
use crate::{Call, Error, Result, options};

pub async fn run(service: &Service, words: &[String]) -> Result<ExitCode> {
    let reader = if io::stdout().is_terminal() { Reader::Person } else { Reader::Program };
    match (call(service, words, reader).await, reader) {
        (Ok(output), Reader::Person) if !service.options.toon => {
            print(&terminal::harmless(&output.shown.unwrap_or_else(|| terminal::outline(&output.value))))
        }
        (Ok(output), _) => print(&service.encode(&output.value)),
        (Err(error), Reader::Person) => Err(error),
        (Err(error), Reader::Program) => print(&error.to_json().to_string()).map(|_| exit_code(&error)),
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
