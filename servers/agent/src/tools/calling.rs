//! From a model's calls to their results.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use common::paging::DEFAULT_REPLY_BYTES;
use common::text::{nearest, quoted};
use common::{Code, Error, Members, Result};
use futures_util::future::join_all;
use model::{ToolCall, ToolResult};
use proxy_server::{Called, DISPATCH, Found, Guard, Hub, Onward};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::offer::READER;
use super::own::{Own, subject};
use super::plain::{self, Source};
use super::results::{KEPT, for_model};
use super::{Board, Offer, Scratchpad};
use crate::crew;
use crate::durable::Entry;
use crate::events::Event;
use crate::history::TurnLog;
use crate::job::Job;
use crate::traces::Span;

const MAX_CALLS: usize = 100;
const AT_ONCE: usize = 16;
const INTERRUPTED: &str = "The run was interrupted during this call, so it may have had its effect. It was not repeated. \
    Check whether it did before you make it again.";

/// A call, and where it leads.
pub struct Order {
    pub call: ToolCall,
    route: Result<Route>,
}

enum Route {
    Own(Own, Members),
    /// The arguments of `proxy-dispatch`, and the tool that they call, followed by those that may stand in for it.
    Hub(Members, Vec<Found>),
}

/// What came of a call, as a durable run's journal has it.
#[derive(Serialize, Deserialize)]
struct Made {
    result: ToolResult,
    ms: u64,
    handle: Option<String>,
    /// What the handle stands for. Only a journal needs it.
    kept: Option<String>,
}

pub struct Done {
    pub call: ToolCall,
    /// As the model gets it.
    pub result: ToolResult,
    /// The result's text as the tool gave it, for checks that look into its JSON.
    pub original_text: String,
    pub elapsed: Duration,
    /// A server's tool has answered.
    pub is_evidence: bool,
    /// The server's name for the tool, and the arguments that it got.
    pub made: (String, Members),
    /// That of a result that is kept in a file.
    pub handle: Option<String>,
}

impl Order {
    fn found(&self) -> Option<&Found> {
        let Ok(Route::Hub(_, found)) = &self.route else { return None };
        found.first()
    }

    fn hint(&self, name: &str) -> Option<bool> {
        self.found()?.tool.listed["annotations"][name].as_bool()
    }

    /// Its server does not say that it only reads.
    fn may_change(&self) -> bool {
        self.found().is_some_and(|found| !found.subject().only_reads())
    }

    pub fn forks(&self) -> bool {
        matches!(self.route, Ok(Route::Own(Own::Crew(crew::Tool::Delegate), _)))
    }

    /// The tool and its arguments, without `proxy-dispatch` around them.
    fn meant(&self) -> (&str, &Members) {
        static NONE: LazyLock<Members> = LazyLock::new(Members::new);
        match (&self.route, self.found()) {
            (Ok(Route::Hub(given, _)), Some(found)) => {
                // Arguments that are in a file are shown as the call that names the file.
                let absent = if given.contains_key("argumentsFile") { given } else { &*NONE };
                (&found.tool.name, given.get("arguments").and_then(Value::as_object).unwrap_or(absent))
            }
            (Ok(Route::Own(_, arguments)), _) if self.call.name.ends_with(DISPATCH) => {
                (self.call.arguments.get("tool").and_then(Value::as_str).unwrap_or_default(), arguments)
            }
            _ => (self.call.name.trim_start_matches("functions."), &self.call.arguments),
        }
    }

    fn source(&self) -> Source<'_> {
        match (self.found().map(Found::subject), &self.route) {
            (Some(tool), _) if !tool.server.is_empty() => {
                Source::Suite { server: tool.server, tool: tool.name }
            }
            (None, Ok(Route::Hub(given, _)))
                if given.get("action").is_some_and(|action| action == READER) =>
            {
                Source::KeptResult
            }
            (None, Ok(Route::Own(Own::Crew(crew::Tool::Delegate | crew::Tool::Status), _))) => {
                Source::Subtask
            }
            _ => Source::Other,
        }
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
        self.writes() || matches!(self.route, Ok(Route::Own(Own::Question | Own::RequestApproval, _)))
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
        if let Some(reading) = job.seat.post.scratchpad.as_ref().and_then(|own| own.reading(name, &given)) {
            return Ok(Route::Hub(Hub::dispatch_arguments(reading)?, Vec::new()));
        }
        let op = name
            .strip_prefix("result_")
            .filter(|_| !self.upstream.contains_key(name) && !self.own.contains_key(name));
        let mut given = match name {
            DISPATCH if self.has_dispatch => Hub::dispatch_arguments(given)?,
            _ if name == READER || op.is_some() => {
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
        Ok(Route::Hub(given, Vec::new()))
    }

    async fn called(&self, job: &Job<'_>, mut given: Members) -> Result<Route> {
        let text = |key| given.get(key).and_then(Value::as_str);
        let (connection, name) =
            (text("connection"), text("tool").ok_or_else(|| Error::argument("`call` needs `tool`."))?);
        if let Some(own) = self.own.get(name).filter(|_| connection.is_none()) {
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
            None if self.has_servers => Box::pin(job.hub.find(connection, name, &job.call)).await?,
            None => return Err(unknown()),
        };
        // A model may ask for less than the operator allows in the context, and not for more.
        let (router, scratchpad) = (&job.agent.options.tools.router, job.seat.post.scratchpad.as_ref());
        let allowed = scratchpad.map_or(job.agent.toolbox.inline_bytes, |own| own.threshold(found.subject()));
        let asked = given.get("resultSizeThreshold").and_then(Value::as_u64).filter(|bytes| *bytes > 0);
        let lower = asked.map(|bytes| bytes as usize).into_iter().chain(router.threshold());
        given.insert("resultSizeThreshold".to_owned(), lower.fold(allowed, usize::min).into());
        let twins = router.twins(&found, self.upstream.values());
        Ok(Route::Hub(given, [found].into_iter().chain(twins).collect()))
    }

    /// A call that writes runs alone, in its turn. Those between such calls run at once.
    pub async fn dispatch(
        &mut self,
        job: &Job<'_>,
        board: &Board,
        orders: Vec<Order>,
        log: Option<&Arc<TurnLog>>,
    ) -> Vec<Done> {
        let (mut done, slots) = (Vec::new(), Semaphore::new(AT_ONCE));
        for batch in orders.chunk_by(|a, b| !a.runs_alone() && !b.runs_alone()) {
            let running: Vec<_> = (done.len()..)
                .zip(batch)
                .map(|(index, order)| run(job, board, order, &slots, log, index))
                .collect();
            done.extend(join_all(running).await);
        }
        if done.iter().any(|done| done.result.text.starts_with(KEPT)) {
            self.add_reader();
        }
        done
    }
}

/// `index` is the call's place in its step.
async fn run(
    job: &Job<'_>,
    board: &Board,
    order: &Order,
    slots: &Semaphore,
    log: Option<&Arc<TurnLog>>,
    index: usize,
) -> Done {
    let (id, (tool, arguments)) = (&order.call.id, order.meant());
    // By what it is and not by its place, so that no change of course can make a resumed run repeat it.
    let entry = match &order.route {
        Ok(Route::Own(own, _)) if !own.is_journalled() => None,
        _ if job.seat.origin.journal.is_none() => None,
        _ => job.entry(&format!(
            "call-{}",
            crate::digest([&order.call.name, &*json!(order.call.arguments).to_string()])
        )),
    };
    // Subtasks have a limit of their own.
    let _slot = if order.forks() { None } else { slots.acquire().await.ok() };
    // Calls of one step run at once, and a resumed run may replay some of them while it makes the others.
    let is_made_now = entry.as_ref().is_some_and(|entry| !entry.is_done());
    let emit = |event: Event| if is_made_now { job.tell_anew(event) } else { job.tell(event) };
    emit(Event::Call { id, tool, arguments });
    if let Some(log) = log {
        log.started(index);
        if order.may_change() || order.forks() {
            log.sync().await;
        }
    }
    let made = match &entry {
        Some(entry) => {
            journalled(job, board, order, entry).await.unwrap_or_else(|error| Made::failed(&error))
        }
        None => make(job, board, order).await,
    };
    let Made { mut result, ms, handle, .. } = made;
    let mut text = plain::render(order.source(), &result.text, result.is_error);
    // Unescaping may bring out a secret that the JSON spelled in another way.
    job.agent.record.redact_result(&mut text);
    let original_text = std::mem::replace(&mut result.text, text);
    if let (Some(narrator), Some(handle)) = (job.narrator(), &handle) {
        narrator.result_kept(job, handle).await;
    }
    if let Some(log) = log {
        log.result(index, &result);
    }
    {
        let mut metrics = job.metrics.lock();
        metrics.count_call(result.is_error);
        metrics.changes += u64::from(order.may_change());
    }
    emit(Event::Result { id, tool, ok: !result.is_error, ms, text: &original_text });
    Done {
        is_evidence: !result.is_error
            && (order.found().is_some()
                || matches!(
                    order.route,
                    Ok(Route::Own(Own::Crew(_) | Own::Team(_) | Own::VectorSearch(_), _))
                )),
        made: (tool.to_owned(), arguments.clone()),
        call: order.call.clone(),
        elapsed: Duration::from_millis(ms),
        result,
        original_text,
        handle,
    }
}

impl Made {
    fn failed(error: &Error) -> Made {
        let result = ToolResult { text: error.to_json().to_string(), images: Vec::new(), is_error: true };
        Made { result, ms: 0, handle: None, kept: None }
    }
}

async fn journalled(job: &Job<'_>, board: &Board, order: &Order, entry: &Entry<'_>) -> Result<Made> {
    if let Some(made) = entry.outcome::<Made>()? {
        if let Some((handle, text)) = made.handle.as_ref().zip(made.kept.as_ref()) {
            job.hub.restore(handle, text, &job.call).await?;
        }
        return Ok(made);
    }
    job.call.check()?;
    let is_risky = order.may_change() && order.hint("idempotentHint") != Some(true);
    let mut made = if is_risky && entry.has_begun() {
        Made::failed(&Error::new(Code::CONFLICT, INTERRUPTED))
    } else {
        if is_risky {
            entry.begin().await?;
        }
        make(job, board, order).await
    };
    // A call that was cut short has no outcome.
    if made.result.is_error {
        job.call.check()?;
    }
    if let Some(handle) = &made.handle {
        made.kept = job
            .hub
            .kept(handle, &job.call)
            .await
            .ok()
            .map(|text| job.agent.record.without_keys(&text).into_owned());
    }
    entry.keep(&made).await.map(|()| made)
}

async fn make(job: &Job<'_>, board: &Board, order: &Order) -> Made {
    let (started, (tool, arguments)) = (Instant::now(), order.meant());
    let span = Span::of_tool(&job.seat.trace, tool, &order.call.id);
    let outcome = match job.call.check().and(order.route.as_ref().map_err(Clone::clone)) {
        Err(error) => {
            job.agent.record.tool(job.id(), "", tool, arguments, Err(&error), Duration::ZERO);
            Err(error)
        }
        Ok(Route::Hub(given, found)) => Box::pin(routed(job, given, found)).await,
        Ok(Route::Own(own, arguments)) => {
            let onward: Onward = Box::new(|arguments| {
                Box::pin(async {
                    let text = own.run(job, board, &order.call.id, tool, arguments).await?;
                    Ok(Called::of(Members::from_iter([(
                        "content".to_owned(),
                        json!([{"type": "text", "text": text}]),
                    )])))
                })
            });
            let called =
                job.agent.toolbox.gate.around(subject(tool), arguments.clone(), &job.call, onward).await;
            called.map(|called| (called.result, None))
        }
    };
    span.end(match &outcome {
        Ok((result, _)) if proxy_server::is_error(result) => Err("tool-error"),
        outcome => outcome.as_ref().map(|_| None).map_err(|error| error.code.0),
    });
    let mut made = outcome.map_or_else(
        |error| Made::failed(&error),
        |(result, handle)| {
            let has_scratchpad = job.seat.post.scratchpad.is_some();
            let lead = handle
                .as_deref()
                .map(|handle| if has_scratchpad { Scratchpad::pointer(handle) } else { KEPT.to_owned() });
            Made { result: for_model(&result, lead), ms: 0, handle, kept: None }
        },
    );
    job.agent.record.redact_result(&mut made.result.text);
    Made { ms: started.elapsed().as_millis() as u64, ..made }
}

/// The first of `found` that is up takes the call.
async fn routed(job: &Job<'_>, given: &Members, found: &[Found]) -> Result<(Members, Option<String>)> {
    let (mut trail, mut given) = (Vec::new(), given.clone());
    let mut found: Vec<_> = found.iter().collect();
    if found.iter().any(|found| found.upstream.ready().is_some()) {
        trail.extend(
            found.extract_if(..1, |first| first.upstream.ready().is_none()).map(|first| first.upstream.id()),
        );
    }
    for (at, tool) in found.iter().enumerate() {
        given.extend([
            ("connection".to_owned(), tool.upstream.id().into()),
            ("tool".to_owned(), tool.tool.name.as_str().into()),
        ]);
        match job.hub.dispatched(given.clone(), &job.call).await {
            Err(error) if at + 1 < found.len() && matches!(error.code, Code::UNAVAILABLE | Code::TIMEOUT) => {
                trail.push(tool.upstream.id())
            }
            Ok((mut result, handle)) if !trail.is_empty() => {
                let note = format!(
                    "[ROUTE] `{}` answered, since `{}` is down.",
                    tool.upstream.id(),
                    trail.join("`, `")
                );
                job.notice(&note);
                result
                    .get_mut("content")
                    .and_then(Value::as_array_mut)
                    .into_iter()
                    .for_each(|blocks| blocks.push(json!({"type": "text", "text": note})));
                return Ok((result, handle));
            }
            outcome => return outcome,
        }
    }
    job.hub.dispatched(given, &job.call).await
}
