//! The event streams of Streamable HTTP, on their way to rmcp. It would round their numbers, and pass over in silence
//! an event that it cannot read.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use rmcp::model::{JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use sse_stream::Sse;

use super::FrameTap;
use super::decoder::{self, Decoded, MALFORMED, Salvage};
use super::poster::Events;

/// The request that a stream is to answer.
#[derive(Clone)]
pub struct Awaited {
    pub id: RequestId,
    pub is_typed: bool,
}

/// The requests whose streams broke off, by the id of the last event, from which rmcp resumes them.
pub type Interrupted = Arc<Mutex<HashMap<String, Awaited>>>;

pub struct ReplyStream {
    /// `None` for the stream of notices, and once the reply has passed.
    pub awaited: Option<Awaited>,
    pub last_event: Option<String>,
    pub interrupted: Interrupted,
    pub tap: Option<FrameTap>,
}

impl ReplyStream {
    pub fn screen(self, events: Events) -> Events {
        let next = async |(mut this, mut events): (ReplyStream, Events)| {
            let event = match events.next().await {
                Some(Ok(event)) => Ok(this.rewritten(event)),
                Some(Err(error)) => this.broken(error),
                None => {
                    this.interrupt();
                    return None;
                }
            };
            Some((event, (this, events)))
        };
        stream::unfold((self, events), next).fuse().boxed()
    }

    fn rewritten(&mut self, mut event: Sse) -> Sse {
        if event.id.is_some() {
            self.last_event.clone_from(&event.id);
        }
        let is_message = matches!(event.event.as_deref(), None | Some("" | "message"));
        if let Some(data) = event.data.take_if(|data| is_message && !data.trim().is_empty()) {
            let message = self.message(&data);
            if let Some(tap) = &self.tap {
                tap.show(&data, message.is_none());
            }
            event.data = message.and_then(|message| serde_json::to_string(&message).ok());
        }
        event
    }

    fn message(&mut self, data: &str) -> Option<ServerJsonRpcMessage> {
        let is_typed = self.awaited.as_ref().is_some_and(|awaited| awaited.is_typed);
        let reply = match decoder::decode(data, |_| is_typed) {
            Decoded::Message(message) => match *message {
                reply @ (JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_)) => reply,
                other => return Some(other),
            },
            Decoded::Spoilt(id) => decoder::failure(id, MALFORMED),
            // A broken notice, or a word that keeps the stream open, is no reason to give up.
            Decoded::Other if data.contains("\"method\"") || !data.contains('{') => {
                decoder::failure(Salvage::default().feed(data)?, MALFORMED)
            }
            Decoded::Other => {
                let awaited = self.awaited.as_ref().map(|awaited| awaited.id.clone());
                decoder::failure(awaited.or_else(|| Salvage::default().feed(data))?, MALFORMED)
            }
        };
        // rmcp ends a request's stream at the first reply, whatever its id.
        Some(match (self.awaited.take(), reply) {
            (Some(Awaited { id, .. }), JsonRpcMessage::Error(error)) => {
                JsonRpcMessage::error(error.error, Some(id))
            }
            (Some(Awaited { id, .. }), reply) if decoder::reply_id(&reply) != Some(&id) => {
                decoder::failure(id, "its reply is not to this request")
            }
            (_, reply) => reply,
        })
    }

    /// Only a fault of the network is worth resuming after. Any other would come again.
    fn broken(&mut self, error: sse_stream::Error) -> Result<Sse, sse_stream::Error> {
        let why = match &error {
            _ if super::sse::is_too_large(&error) => decoder::too_large(),
            sse_stream::Error::Body(_) => {
                self.interrupt();
                return Err(error);
            }
            _ => MALFORMED.to_owned(),
        };
        let failure = self.awaited.take().map(|awaited| decoder::failure(awaited.id, &why));
        let data = failure.and_then(|failure| serde_json::to_string(&failure).ok());
        data.map(|data| Sse::default().data(data)).ok_or(error)
    }

    fn interrupt(&mut self) {
        if let Some((event, awaited)) = self.last_event.take().zip(self.awaited.take()) {
            self.interrupted.lock().insert(event, awaited);
        }
    }
}
