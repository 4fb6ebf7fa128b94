//! The ways to a server.

mod decoder;
pub mod http;
pub mod keeper;
pub mod poster;
mod posting;
pub mod process;
mod reply_stream;
pub mod sse;

use std::sync::Arc;

use rmcp::RoleClient;
use rmcp::model::{
    ClientJsonRpcMessage, GetExtensions, GetMeta, JsonRpcMessage, ServerJsonRpcMessage, ServerNotification,
};
use rmcp::transport::Transport;
use serde::Serialize;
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

/// A message as it is sent, with its literals as numbers.
fn encode(message: &ClientJsonRpcMessage) -> serde_json::Result<String> {
    serde_json::to_string(message).map(crate::json::restore_digits)
}

fn text_of(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into_owned())
}
