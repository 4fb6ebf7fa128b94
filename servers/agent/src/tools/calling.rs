//! From a model's calls to their results.

use std::time::{Duration, Instant};

use common::paging::DEFAULT_REPLY_BYTES;
use common::text::{nearest, quoted};
use common::{Code, Error, Members, Result};
use futures_util::future::join_all;
use model::{Image, ToolCall, ToolResult};
use proxy_server::{Called, DISPATCH, Found, Guard, Hub, Onward, is_error};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::offer::{READER, subject};
use super::own::Own;
use super::{Board, Offer};
use crate::events::Event;
use crate::job::Job;

pub const KEPT: &str =
    "The result is large, and is kept whole. `readresult` reads parts of this `resultFile`.";
const MAX_CALLS: usize = 100;
const AT_ONCE: usize = 16;
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
/// In Base64. Providers refuse more.
const MAX_IMAGE_BYTES: usize = 5 << 20;

/// A call, and where it leads.
pub struct Order {
    pub call: ToolCall,
    route: Result<Route>,
}

enum Route {
    Own(Own, Members),
    /// The arguments of `proxy-dispatch`, and the tool that they call.
    Hub(Members, Option<Found>),
}

pub struct Done {
    pub call: ToolCall,
    pub result: ToolResult,
    pub elapsed: Duration,
    /// A server's tool has answered.
    pub is_evidence: bool,
}

impl Order {
    fn hint(&self, name: &str) -> Option<bool> {
        let Ok(Route::Hub(_, Some(found))) = &self.route else { return None };
        found.tool.listed["annotations"][name].as_bool()
    }

    /// Its server says that it changes things.
    pub fn writes(&self) -> bool {
        self.hint("readOnlyHint").map_or(self.hint("destructiveHint") == Some(true), |only_reads| !only_reads)
    }

    pub fn may_destroy(&self) -> bool {
        self.writes() && self.hint("destructiveHint") != Some(false)
    }

    pub fn refuse(&mut self, why: String) {
        self.route = Err(Error::new(Code::FORBIDDEN, why));
    }

    /// A person answers one question at a time.
    fn runs_alone(&self) -> bool {
        self.writes() || matches!(self.route, Ok(Route::Own(Own::Question, _)))
    }
}

impl Offer {
    pub async fn resolve(&self, job: &Job<'_>, calls: Vec<ToolCall>) -> Vec<Order> {
        let mut orders = Vec::new();
        for call in calls {
            let route = match &call.fault {
                Some(fault) => Err(Error::argument(format!(
                    "The call did not run, because its arguments cannot be read: {fault}."
                ))),
                None if orders.len() >= MAX_CALLS => {
                    Err(Error::new(Code::TOO_LARGE, format!("A step makes at most {MAX_CALLS} calls.")))
                }
                None => self.route(job, &call).await,
            };
            orders.push(Order { call, route });
        }
        orders
    }

    async fn route(&self, job: &Job<'_>, call: &ToolCall) -> Result<Route> {
        let (toolbox, name) = (&job.agent.toolbox, call.name.trim_start_matches("functions."));
        let mut given = call.arguments.clone();
        let op = name.strip_prefix("result_").filter(|_| !self.upstream.contains_key(name));
        let mut given = match name {
            DISPATCH if self.has_servers => Hub::dispatch_arguments(given)?,
            _ if self.has_servers && (name == READER || op.is_some()) => {
                given.extend(
                    op.map(|op| ("op".to_owned(), op.into()))
                        .into_iter()
                        .chain([("action".to_owned(), READER.into())]),
                );
                Hub::dispatch_arguments(given)?
            }
            _ => Members::from_iter([
                ("action".into(), "call".into()),
                ("tool".into(), name.into()),
                ("arguments".into(), given.into()),
            ]),
        };
        // A model may ask for less than the operator allows in the context, and not for more.
        let mut cap = |key: &str, usual: usize| {
            let asked = given
                .get(key)
                .and_then(Value::as_u64)
                .filter(|bytes| *bytes > 0)
                .map_or(usual, |bytes| bytes as usize);
            given.insert(key.to_owned(), asked.min(toolbox.inline_bytes).into());
        };
        cap("resultSizeThreshold", usize::MAX);
        if name != DISPATCH && name != READER && op.is_none() {
            return self.called(job, given).await;
        }
        match given["action"].as_str() {
            Some("call") => return self.called(job, given).await,
            Some(READER) if toolbox.inline_bytes < DEFAULT_REPLY_BYTES => {
                drop(given.insert("maxBytes".into(), toolbox.inline_bytes.into()))
            }
            _ => {}
        }
        Ok(Route::Hub(given, None))
    }

    async fn called(&self, job: &Job<'_>, mut given: Members) -> Result<Route> {
        let text = |key| given.get(key).and_then(Value::as_str);
        let (connection, name) =
            (text("connection"), text("tool").ok_or_else(|| Error::argument("`call` needs `tool`."))?);
        if let Some(own) = self.own.iter().find(|own| own.name() == name && connection.is_none()) {
            return Ok(Route::Own(
                *own,
                given.get("arguments").and_then(Value::as_object).cloned().unwrap_or_default(),
            ));
        }
        let unknown = || {
            let near = nearest(name, self.specs().iter().map(|spec| spec.name.as_str()), 3).join(", ");
            let advice = if near.is_empty() {
                "You have no tools.".to_owned()
            } else {
                format!("The nearest: {near}.")
            };
            Error::new(Code::NOT_FOUND, format!("There is no tool {}. {advice}", quoted(name)))
        };
        let found = match self.upstream.get(name).filter(|_| connection.is_none()) {
            Some(found) => found.clone(),
            None if self.has_servers => job.agent.toolbox.hub.find(connection, name, &job.call).await?,
            None => return Err(unknown()),
        };
        given.extend([
            ("connection".to_owned(), found.upstream.id().into()),
            ("tool".to_owned(), found.tool.name.as_str().into()),
        ]);
        Ok(Route::Hub(given, Some(found)))
    }

    /// A call that writes runs alone, in its turn. Those between such calls run at once.
    pub async fn dispatch(&mut self, job: &Job<'_>, board: &Board, orders: Vec<Order>) -> Vec<Done> {
        let (mut done, slots) = (Vec::new(), Semaphore::new(AT_ONCE));
        for batch in orders.chunk_by(|a, b| !a.runs_alone() && !b.runs_alone()) {
            let running: Vec<_> = batch.iter().map(|order| run(job, board, order, &slots)).collect();
            done.extend(join_all(running).await);
        }
        if done.iter().any(|done| done.result.text.starts_with(KEPT)) {
            self.add_reader();
        }
        done
    }
}

async fn run(job: &Job<'_>, board: &Board, Order { call, route }: &Order, slots: &Semaphore) -> Done {
    let (_slot, toolbox) = (slots.acquire().await, &job.agent.toolbox);
    let (started, id) = (Instant::now(), &call.id);
    let (tool, arguments) = match route {
        Ok(Route::Hub(given, Some(found))) => {
            (&found.tool.name, given.get("arguments").and_then(Value::as_object).unwrap_or(given))
        }
        _ => (&call.name, &call.arguments),
    };
    job.tell(Event::Call { id, tool, arguments });
    let outcome = match job.call.check().and(route.as_ref().map_err(Clone::clone)) {
        Err(error) => {
            job.agent.record.tool(job.id(), "", tool, arguments, Err(&error), Duration::ZERO);
            Err(error)
        }
        Ok(Route::Hub(given, _)) => toolbox.hub.dispatched(given.clone(), &job.call).await,
        Ok(Route::Own(own, arguments)) => {
            let onward: Onward = Box::new(|arguments| {
                Box::pin(async {
                    let text = own.run(job, board, arguments).await?;
                    Ok(Called::of(Members::from_iter([(
                        "content".to_owned(),
                        json!([{"type": "text", "text": text}]),
                    )])))
                })
            });
            toolbox
                .gate
                .around(subject(*own), arguments.clone(), &job.call, onward)
                .await
                .map(|called| (called.result, false))
        }
    };
    let mut result = match outcome {
        Ok((result, is_kept)) => for_model(&result, is_kept),
        Err(error) => ToolResult { text: error.to_json().to_string(), images: Vec::new(), is_error: true },
    };
    result.text = job.agent.record.without_keys(&result.text).into_owned();
    let elapsed = started.elapsed();
    job.metrics.lock().count_call(result.is_error);
    job.tell(Event::Result {
        id,
        tool,
        ok: !result.is_error,
        ms: elapsed.as_millis() as u64,
        text: &result.text,
    });
    Done {
        is_evidence: !result.is_error && matches!(route, Ok(Route::Hub(_, Some(_)))),
        call: call.clone(),
        result,
        elapsed,
    }
}

/// However many blocks it has, it is one result.
fn for_model(result: &Members, is_kept: bool) -> ToolResult {
    let (mut texts, mut images) = (Vec::from_iter(is_kept.then(|| KEPT.to_owned())), Vec::new());
    for block in result.get("content").and_then(Value::as_array).into_iter().flatten() {
        let inner = block.get("resource").unwrap_or(block);
        let (mime_type, data) = (
            inner["mimeType"].as_str().unwrap_or_default(),
            inner["data"].as_str().or(inner["blob"].as_str()),
        );
        match (inner["text"].as_str(), data) {
            (Some(text), _) => texts
                .push(inner["uri"].as_str().map_or_else(|| text.to_owned(), |uri| format!("{uri}\n{text}"))),
            (_, Some(data)) if IMAGE_TYPES.contains(&mime_type) && data.len() <= MAX_IMAGE_BYTES => {
                images.push(Image { mime_type: mime_type.to_owned(), data: data.to_owned() });
            }
            (_, Some(data)) => texts.push(format!(
                "({} bytes of {}, which you cannot be shown.)",
                data.len() / 4 * 3,
                quoted(mime_type)
            )),
            _ => texts.push(block.to_string()),
        }
    }
    let text = Some(texts.join("\n")).filter(|text| !text.trim().is_empty());
    ToolResult { text: text.unwrap_or_else(|| "(No text.)".to_owned()), images, is_error: is_error(result) }
}
