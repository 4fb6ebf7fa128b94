//! One task, with an exit code that tells what came of it.

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::Arc;

use common::connect::arguments::check;
use common::connect::{Definition, Failure, Fate, Listing};
use common::launch::INTERRUPTED;
use common::launch::{print, report};
use common::text::{nearest, quoted};
use common::{Code, Error, Members, Result};
use serde_json::{Value, json};

use crate::conformance::Rejection;
use crate::session::{Record, Session};
use crate::{TesterOptions, check, json_schema, show};
use common::console::forms::Field;
use common::console::style::{Ink, note};

const UNREACHABLE: u8 = 3;

const INVALID_PARAMS: i64 = -32602;

#[derive(Clone, Copy)]
pub enum Task<'w> {
    List,
    Check,
    Call(&'w [String]),
}

pub async fn run(task: Task<'_>, definition: Definition, options: &TesterOptions) -> Result<ExitCode> {
    let definition = Arc::new(definition);
    let record = Record::new(options.debug);
    let outcome = match Session::open(definition.clone(), record.clone(), options.elicit).await {
        Ok(session) => {
            let outcome = perform(task, &session).await;
            session.connection.close().await;
            outcome
        }
        Err(error) => Err(error),
    };
    let Err(mut error) = outcome else { return outcome };
    let rejected = noted(record.rejections(&definition).await);
    if !rejected.is_empty() {
        error = error.with("rejected", json!(rejected));
    }
    let usual = report(&error);
    if !io::stdout().is_terminal() {
        print(&error.to_json().to_string())?;
    }
    Ok(match error.code {
        Code::UNAVAILABLE | Code::TIMEOUT | Code::FORBIDDEN | Code::SIGN_IN => UNREACHABLE.into(),
        Code::CANCELLED => INTERRUPTED.into(),
        _ => usual,
    })
}

/// Rejections go to stderr, so that a call's output stays the result as it came.
fn noted(rejections: Vec<Rejection>) -> Vec<Rejection> {
    for rejection in &rejections {
        note(show::rejection(rejection));
    }
    rejections
}

async fn perform(task: Task<'_>, session: &Session) -> Result<ExitCode> {
    let (json, shown, has_failed) = match task {
        Task::List => {
            let (mut json, mut shown) = (json!(session.connection.identity), show::greeting(session));
            let mut has_failed = false;
            for listing in [Listing::Tools, Listing::Resources, Listing::Templates, Listing::Prompts] {
                let items = match session.list(listing).await {
                    Err(error) if listing != Listing::Tools && error.code == Code::UPSTREAM => {
                        note(Ink::Plain.on(format!("mini-a: `{}` failed. {error}", listing.method())));
                        has_failed = true;
                        continue;
                    }
                    outcome => outcome?,
                };
                shown.extend((!items.is_empty()).then(|| format!("\n\n{}", show::list(listing, &items))));
                json[listing.key()] = items.into();
            }
            let rejected = noted(session.rejections().await);
            if !rejected.is_empty() {
                json["rejected"] = json!(rejected);
            }
            (json, shown, has_failed || !rejected.is_empty())
        }
        Task::Check => {
            let report = check::run(session, &[]).await?;
            (json!(report), format!("{}\n{}", show::greeting(session), report.painted()), !report.ok)
        }
        Task::Call(words) => {
            let tools = session.list(Listing::Tools).await?;
            let params = request(words, &tools)?;
            let (outcome, elapsed) = session.request("tools/call", params).await;
            let result = outcome.map_err(|failure| match failure {
                Failure { fate: Fate::Rejected(json), error } if json["code"] == INVALID_PARAMS => {
                    Error::argument(error.message)
                }
                failure => failure.error,
            })?;
            let is_rejected = !noted(session.rejections().await).is_empty();
            let shown = io::stdout().is_terminal().then(|| {
                format!("{}\n{}", show::result(&result), show::outcome(&result, elapsed, is_rejected))
            });
            let has_failed = is_rejected || show::is_error(&result);
            (result.into(), shown.unwrap_or_default(), has_failed)
        }
    };
    print(&if io::stdout().is_terminal() { shown } else { common::json::to_text(&json) })?;
    Ok(u8::from(has_failed).into())
}

/// `TOOL key=value ...`, with each value typed as the tool's schema says.
fn request(words: &[String], tools: &[Value]) -> Result<Value> {
    let names = || tools.iter().map(|tool| show::text(&tool["name"]));
    let unknown = |problem: String, name| {
        Error::argument(format!("{problem} The nearest tools: {}.", nearest(name, names(), 10).join(", ")))
    };
    let (name, words) =
        words.split_first().ok_or_else(|| unknown("Name a tool after `--`.".to_owned(), ""))?;
    let tool = tools
        .iter()
        .find(|tool| tool["name"] == *name)
        .ok_or_else(|| unknown(format!("There is no tool {}.", quoted(name)), name))?;
    for warning in json_schema::warnings(tool) {
        note(Ink::Plain.on(format!("mini-a: {warning}")));
    }
    let (form, mut arguments) = (Field::root(&tool["inputSchema"]), Members::new());
    for (at, word) in words.iter().enumerate() {
        let (key, text) = word
            .split_once('=')
            .ok_or_else(|| Error::argument(format!("Argument {} is not key=value.", at + 1)))?;
        let members = form.members();
        let declared = members
            .iter()
            .find(|(own, _)| *own == key)
            .or_else(|| members.iter().find(|(own, _)| own.eq_ignore_ascii_case(key)));
        if declared.is_none() && !members.is_empty() {
            note(format!("mini-a: the tool does not list the argument {}.", quoted(key)));
        }
        let (key, field) = declared.copied().unwrap_or((key, Field::root(&Value::Null)));
        arguments.insert(
            key.to_owned(),
            field.read(text).map_err(|why| Error::argument(format!("{} {why}.", quoted(key))))?,
        );
    }
    check(&arguments, &tool["inputSchema"])?;
    Ok(json!({"name": name, "arguments": arguments}))
}
