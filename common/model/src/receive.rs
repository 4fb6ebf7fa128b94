//! A response's body as JSON events, whichever way it is framed.

use aws_smithy_eventstream::frame::read_message_from;
use common::Code;
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};
use sse_stream::SseStream;

use crate::failure::Failure;
use crate::message::is_huge;
use crate::silence::{SilenceClock, SilenceLimit};

/// Each token of a stream comes in some hundred bytes of framing.
const MAX_BYTES: usize = 128 << 20;

pub enum Event {
    Part(Value),
    /// The framing says that the reply is whole.
    End,
}

/// The first `limit` bytes of a body.
pub async fn start_of(mut response: Response, limit: usize, silence: SilenceLimit) -> String {
    let mut body = Vec::new();
    while body.len() < limit
        && let Ok(Some(chunk)) = silence.within(response.chunk()).await
    {
        body.extend(chunk);
    }
    String::from_utf8_lossy(&body).into_owned()
}

pub async fn events(
    response: Response,
    clock: &SilenceClock,
    mut take: impl FnMut(Event) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let kind = response
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|kind| kind.to_str().ok())
        .unwrap_or_default()
        .to_owned();
    let mut chunks = stream::try_unfold((response, 0), move |(mut response, size)| async move {
        let Some(chunk) = clock.limit().within(response.chunk()).await? else { return Ok(None) };
        let size = size + chunk.len();
        if size > MAX_BYTES {
            Err(Failure::lasting(Code::TOO_LARGE, format!("sent over {MAX_BYTES} bytes")))
        } else {
            Ok(Some((chunk, (response, size))))
        }
    })
    .boxed();
    if kind.contains("text/event-stream") {
        let lost = parking_lot::Mutex::new(None);
        let chunks = chunks.map_err(|failure| {
            *lost.lock() = Some(failure);
            std::io::Error::other("lost")
        });
        let mut events = SseStream::from_bytes_stream(chunks);
        while let Some(event) = events.next().await {
            let event = event.map_err(|_| {
                lost.lock().take().unwrap_or_else(|| Failure::passing("sent a malformed stream"))
            })?;
            match event.data.as_deref().map(str::trim) {
                None | Some("") => {}
                Some("[DONE]") => return take(Event::End),
                Some(data) => take(Event::Part(parsed(data.as_bytes())?))?,
            }
        }
        return Ok(());
    }
    let (is_framed, is_lines, mut held) =
        (kind.contains("amazon.eventstream"), kind.contains("ndjson"), Vec::new());
    while let Some(chunk) = chunks.try_next().await? {
        held.extend_from_slice(&chunk);
        while is_framed && let Some(event) = frame(&mut held)? {
            take(Event::Part(event))?;
        }
        while is_lines
            && chunk.contains(&b'\n')
            && let Some(end) = held.iter().position(|byte| *byte == b'\n')
        {
            let line: Vec<_> = held.drain(..=end).collect();
            if !line.trim_ascii().is_empty() {
                take(Event::Part(parsed(&line)?))?;
            }
        }
    }
    if is_framed || held.trim_ascii().is_empty() {
        return Ok(());
    }
    match parsed(&held)? {
        Value::Array(parts) => parts.into_iter().try_for_each(|part| take(Event::Part(part)))?,
        whole => take(Event::Part(whole))?,
    }
    if is_lines { Ok(()) } else { take(Event::End) }
}

fn parsed(bytes: &[u8]) -> Result<Value, Failure> {
    let text = String::from_utf8_lossy(bytes);
    let value = match common::json::parse_leniently(&text) {
        // Several providers send a call's arguments as JSON within the event. `ToolCall::parsed` must see their digits.
        Ok(value) if is_huge(&value) => common::json::parse_keeping_digits(&text),
        other => other,
    };
    value.map_err(|_| Failure::passing("sent something that is not JSON"))
}

/// The first of AWS's frames, if it is whole, as `{KIND: payload}`.
fn frame(held: &mut Vec<u8>) -> Result<Option<Value>, Failure> {
    let length = held.first_chunk().map(|length| u32::from_be_bytes(*length) as usize);
    let Some(length) = length.filter(|length| *length <= held.len()) else { return Ok(None) };
    let message =
        read_message_from(&held[..length]).map_err(|_| Failure::passing("sent a malformed stream"))?;
    held.drain(..length);
    let header = |name: &str| {
        let header = message.headers().iter().find(|header| header.name().as_str() == name)?;
        Some(header.value().as_string().ok()?.as_str())
    };
    let payload = parsed(message.payload())?;
    Ok(Some(match header(":event-type") {
        Some(kind) => json!({kind: payload}),
        None => json!({"error": {"type": header(":exception-type"), "message": payload["message"]}}),
    }))
}

#[cfg(test)]
mod tests {
    use crate::draft::Draft;
    use crate::wire::{Anthropic, Bedrock, Gemini, Ollama, OpenAi, Wire};
    use crate::{Finish, Request};

    #[test]
    fn an_integer_that_would_be_rounded_is_refused_in_arguments_that_come_parsed() {
        let events: [(&dyn Wire, &str); 5] = [
            (&Anthropic, r#"{"content": [{"type": "tool_use", "name": "f", "input": ARGS}]}"#),
            (
                &Bedrock,
                r#"{"output": {"message": {"content": [{"toolUse": {"name": "f", "input": ARGS}}]}}}"#,
            ),
            (&Gemini, r#"{"candidates": [{"content": {"parts": [{"functionCall": {"args": ARGS}}]}}]}"#),
            (&Ollama, r#"{"message": {"tool_calls": [{"function": {"arguments": ARGS}}]}}"#),
            (&OpenAi, r#"{"choices": [{"message": {"tool_calls": [{"function": {"arguments": ARGS}}]}}]}"#),
        ];
        for (wire, event) in events {
            for (number, is_refused) in [("1180591620717411303425", true), ("2e30", false)] {
                let event = event.replace("ARGS", &format!(r#"{{"n": {number}}}"#));
                let mut draft = Draft { finish: Some(Finish::Done), ..Draft::default() };
                wire.absorb(&mut draft, super::parsed(event.as_bytes()).unwrap()).unwrap();
                let reply = draft.sealed(&Request::default(), Some(String::new())).unwrap();
                assert_eq!(reply.calls[0].fault.is_some(), is_refused, "{event}");
                assert!(!format!("{reply:?}").contains('~'), "a literal's marker is left in {reply:?}");
            }
        }
    }
}
