//! The ways to a server.

pub mod http;
pub mod keeper;
mod posting;
pub mod process;
pub mod sse;

use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::RoleClient;
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, CustomResult, GetExtensions, GetMeta, JsonRpcMessage, RequestId,
    ServerJsonRpcMessage, ServerNotification, ServerResult,
};
use rmcp::transport::Transport;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::handler::{Ear, Ears};
use super::{Event, Observer};

/// A result of 100 MB comes twice in one message, as text and as structure.
pub const MAX_MESSAGE_BYTES: usize = 512 << 20;

/// A transport that reports its traffic, and hands on progress in the order of its arrival.
pub struct Tapped<T> {
    pub inner: T,
    pub ears: Arc<Ears>,
    pub observer: Arc<dyn Observer>,
    pub open: Option<DropGuard>,
    /// Ends it where the transport itself would wait on.
    pub gone: CancellationToken,
}

impl<T> Tapped<T> {
    fn shown(&self, message: &impl Serialize) -> Option<Value> {
        self.observer.wants_traffic().then(|| serde_json::to_value(message).ok())?
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Tapped<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        if let JsonRpcMessage::Request(sent) = &message
            && let Some(ear) = sent.request.extensions().get::<Ear>()
            && let Some(token) = sent.request.get_meta().get_progress_token()
        {
            self.ears.add(token, ear.clone());
        }
        self.shown(&message).iter().for_each(|json| self.observer.see(Event::Sent(json)));
        self.inner.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let Some(message) = self.gone.run_until_cancelled(self.inner.receive()).await.flatten() else {
            self.open = None;
            return None;
        };
        self.shown(&message).iter().for_each(|json| self.observer.see(Event::Received(json)));
        if let JsonRpcMessage::Notification(notice) = &message
            && let ServerNotification::ProgressNotification(progress) = &notice.notification
        {
            self.ears.report(&progress.params);
        }
        Some(message)
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.inner.close().await
    }
}

/// Reads messages so that results stay JSON. rmcp would try each of its types in turn, and drop the keys that it
/// does not know.
#[derive(Clone, Default)]
pub struct Decoder {
    /// The requests whose results rmcp reads itself.
    typed: Arc<Mutex<Vec<RequestId>>>,
}

impl Decoder {
    pub fn note(&self, message: &ClientJsonRpcMessage) {
        use ClientRequest::{DiscoverRequest, InitializeRequest, SubscriptionsListenRequest};
        if let JsonRpcMessage::Request(sent) = message
            && matches!(
                sent.request,
                InitializeRequest(_) | DiscoverRequest(_) | SubscriptionsListenRequest(_)
            )
        {
            self.typed.lock().push(sent.id.clone());
        }
    }

    /// `None` if it is no message.
    pub fn decode(&self, text: &str) -> Option<ServerJsonRpcMessage> {
        let mut json: Value = crate::json::parse_leniently(text).ok()?;
        if let Some(id) = json.get("id").and_then(|id| RequestId::deserialize(id).ok())
            && !self.typed.lock().contains(&id)
            && json.get("jsonrpc").is_some()
            && let Some(result) = json.get_mut("result").filter(|result| result.is_object())
        {
            return Some(JsonRpcMessage::response(
                ServerResult::CustomResult(CustomResult(result.take())),
                id,
            ));
        }
        serde_json::from_value(json).ok()
    }
}
