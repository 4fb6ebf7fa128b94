//! A run's outcome as a chat completion, whole or in chunks.

use axum::http::{HeaderValue, StatusCode};
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use common::{Code, Error, Result};
use futures_util::{StreamExt, stream};
use model::{ToolCall, Usage};
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::{JoinError, JoinHandle};
use tokio_util::sync::DropGuard;

use super::web::{event, reply, status_of, streamed};
use crate::goal::Ending;
use crate::shared::{Kind, News};

pub const SESSION_HEADER: &str = "x-chat-session-id";

pub struct Completion {
    pub id: String,
    pub model: String,
    /// In seconds since 1970.
    pub created: u64,
    pub session_id: String,
    pub streams: bool,
    pub tells_usage: bool,
    pub tells_steps: bool,
    /// Whether the caller gets the words of a model or a server that has failed.
    pub tells_errors: bool,
    pub news: UnboundedReceiver<News>,
    pub work: JoinHandle<Result<Finished>>,
    /// A caller that hangs up ends the run.
    pub _cancel: DropGuard,
}

pub struct Finished {
    pub ending: Ending,
    pub usage: Usage,
    /// For the caller to make.
    pub calls: Vec<ToolCall>,
}

/// What has been streamed.
#[derive(Default)]
struct Shown {
    /// Of the last step that had any.
    text: String,
    /// That step is over.
    is_closed: bool,
}

impl Shown {
    fn next_step(&mut self) {
        self.is_closed = !self.text.is_empty();
    }

    fn add(&mut self, piece: &str) -> String {
        let is_new = !piece.is_empty() && std::mem::take(&mut self.is_closed);
        if is_new {
            self.text.clear();
        }
        self.text += piece;
        format!("{}{piece}", if is_new { "\n\n" } else { "" })
    }

    /// What the caller still lacks of `answer`.
    fn rest(&mut self, answer: &str) -> String {
        match answer.trim().strip_prefix(self.text.trim()) {
            Some(rest) => rest.to_owned(),
            None if self.text.contains(answer.trim()) => String::new(),
            None => {
                self.next_step();
                self.add(answer)
            }
        }
    }
}

fn described(error: &Error) -> Value {
    let kind = if status_of(error).is_client_error() { "invalid_request_error" } else { "server_error" };
    let code = if error.code == Code::NOT_FOUND { "model_not_found" } else { error.code.0 };
    json!({"error": {"message": error.message, "type": kind, "param": null, "code": code}})
}

pub fn failure(error: &Error) -> Response {
    reply(status_of(error), &described(error))
}

/// A [`failure`] to find the agent. AURA's CLI then offers the list of models.
pub fn model_failure(error: &Error) -> Response {
    let mut body = described(error);
    body["error"]["param"] = "model".into();
    reply(status_of(error), &body)
}

/// A model that refuses the operator's key is no fault of the caller's request.
fn settled(joined: Result<Result<Finished>, JoinError>, tells_errors: bool) -> Result<Finished> {
    joined
        .map_err(Error::internal)?
        .map_err(|error| match error.code {
            Code::TOO_LARGE | Code::TIMEOUT => error,
            Code::CANCELLED => Error::new(
                Code::UNAVAILABLE,
                "The server is stopping. What the run has done so far stays done.",
            ),
            _ => Error::new(Code::UPSTREAM, error.message),
        })
        .inspect_err(|error| {
            tracing::warn!("A chat has failed: {}", common::credentials::redact(&error.message))
        })
        .map_err(|error| match error.code {
            Code::UPSTREAM if !tells_errors => {
                Error::new(Code::UPSTREAM, "A model or a server has failed. The agent's log says why.")
            }
            _ => error,
        })
}

impl Finished {
    fn reason(&self) -> &'static str {
        match () {
            () if !self.calls.is_empty() => "tool_calls",
            () if self.ending.reason.is_some() => "length",
            () => "stop",
        }
    }

    fn usage(&self) -> Value {
        let Usage { input_tokens, cached_tokens, output_tokens } = self.usage;
        json!({
            "prompt_tokens": input_tokens,
            "completion_tokens": output_tokens,
            "total_tokens": self.usage.total(),
            "prompt_tokens_details": {"cached_tokens": cached_tokens},
        })
    }

    fn message(&self, text: String) -> Value {
        let call = |(index, call): (usize, &ToolCall)| json!({"index": index, "id": call.id, "type": "function", "function": {"name": call.name, "arguments": json!(call.arguments).to_string()}});
        match self.calls.is_empty() {
            true => json!({"content": text}),
            false => {
                json!({"content": null, "tool_calls": Vec::from_iter(self.calls.iter().enumerate().map(call))})
            }
        }
    }
}

impl Completion {
    pub async fn respond(self) -> Response {
        // An id from `metadata` may be no header's value, and its caller knows it anyway.
        let session = HeaderValue::try_from(&self.session_id).ok();
        let mut response = if self.streams { self.stream() } else { self.whole().await };
        if let Some(session) = session {
            response.headers_mut().insert(SESSION_HEADER, session);
        }
        response
    }

    async fn whole(mut self) -> Response {
        self.news.close();
        match settled((&mut self.work).await, self.tells_errors) {
            Ok(finished) => {
                let mut message = finished.message(finished.ending.printed.clone());
                message["role"] = "assistant".into();
                let mut whole = self.frame(
                    "chat.completion",
                    json!([{"index": 0, "message": message, "finish_reason": finished.reason()}]),
                );
                whole["usage"] = finished.usage();
                reply(StatusCode::OK, &whole)
            }
            // OpenAI's clients would otherwise send it again, and its tools would run twice.
            Err(error) => IntoResponse::into_response(([("x-should-retry", "false")], failure(&error))),
        }
    }

    fn frame(&self, object: &str, choices: Value) -> Value {
        json!({"id": self.id, "object": object, "created": self.created, "model": self.model, "choices": choices})
    }

    fn chunk(&self, delta: Value, reason: Option<&str>) -> Value {
        self.frame("chat.completion.chunk", json!([{"index": 0, "delta": delta, "finish_reason": reason}]))
    }

    /// It is an empty chunk too, for clients that take every event for one.
    fn custom(&self, name: &str, data: Value) -> Event {
        let mut chunk = self.chunk(json!({}), None);
        // AURA's CLI takes whatever has a `model` and a `session_id` for `session_info`.
        if let Some(members) = chunk.as_object_mut().filter(|_| data.get("session_id").is_some()) {
            members.shift_remove("model");
        }
        data.as_object().into_iter().flatten().for_each(|(key, value)| chunk[key] = value.clone());
        event(&chunk).event(format!("aura.{name}"))
    }

    fn pass(&self, news: News, shown: &mut Shown) -> Option<Event> {
        match news.event {
            Kind::Text => Some(event(&self.chunk(json!({"content": shown.add(&news.message)}), None))),
            Kind::Step => {
                shown.next_step();
                (self.tells_steps && !news.message.is_empty()).then(|| self.custom("step", news.data))
            }
            Kind::ApprovalRequested | Kind::ApprovalPending | Kind::ApprovalCompleted => {
                Some(self.custom(&common::json::plain(&json!(news.event)), news.data))
            }
            Kind::Narrated => Some(self.custom(&news.message, news.data)),
            Kind::ToolDelta => Some(event(&self.chunk(json!({"tool_calls": news.data}), None))),
            // Only tasks get these events. The narrator tells a chat of its calls, in AURA's form.
            Kind::ToolStart | Kind::ToolComplete | Kind::Progress => None,
        }
    }

    fn closing(&self, outcome: Result<Finished>, shown: &mut Shown) -> Vec<Event> {
        let chunks = match outcome {
            Err(error) => {
                // OpenAI's libraries read the error. AURA's CLI reads only chunks, and would end without a word.
                shown.next_step();
                let mut chunk = self.chunk(json!({"content": shown.add(&error.message)}), None);
                chunk["error"] = described(&error)["error"].take();
                vec![chunk]
            }
            Ok(finished) => {
                let mut usage = self.frame("chat.completion.chunk", json!([]));
                usage["usage"] = finished.usage();
                let last = [
                    self.chunk(finished.message(shown.rest(&finished.ending.printed)), None),
                    self.chunk(json!({}), Some(finished.reason())),
                ];
                last.into_iter().chain(self.tells_usage.then_some(usage)).collect()
            }
        };
        chunks.iter().map(event).chain([Event::default().data("[DONE]")]).collect()
    }

    fn stream(self) -> Response {
        let opening = [event(&self.chunk(json!({"role": "assistant", "content": ""}), None))];
        let later = stream::unfold(Some((self, Shown::default())), |going| async move {
            let (mut own, mut shown) = going?;
            tokio::select! {
                biased;
                Some(news) = own.news.recv() => Some((Vec::from_iter(own.pass(news, &mut shown)), Some((own, shown)))),
                outcome = &mut own.work => {
                    let late: Vec<_> = std::iter::from_fn(|| own.news.try_recv().ok()).collect();
                    let mut events: Vec<_> = late.into_iter().filter_map(|news| own.pass(news, &mut shown)).collect();
                    events.extend(own.closing(settled(outcome, own.tells_errors), &mut shown));
                    Some((events, None))
                }
            }
        });
        streamed(stream::iter(opening).chain(later.flat_map(stream::iter)))
    }
}
