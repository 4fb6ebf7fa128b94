//! The ways to a server.

mod decoder;
pub mod http;
pub mod keeper;
pub mod outgoing;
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
use tokio_util::sync::{CancellationToken, DropGuard};

use super::handler::{Ear, Ears};
use super::{Event, Observer};

/// A result of 100 MB comes twice in one message, as text and as structure.
pub const MAX_MESSAGE_BYTES: usize = 512 << 20;

/// One line, event or body, as the server wrote it.
#[derive(Debug, Clone, Copy)]
pub struct Frame<'a> {
    pub text: &'a str,
    /// Whether the frame is from STDIO. Then `text` has its line end if the server wrote one.
    pub is_line: bool,
    /// Neither a message nor a spoilt reply was found in it.
    pub is_noise: bool,
}

/// Travels with a request, as an extension, so that an HTTP transport can show an observer its frames.
#[derive(Clone)]
pub struct FrameTap(Arc<dyn Observer>);

impl FrameTap {
    fn of(message: &ClientJsonRpcMessage) -> Option<FrameTap> {
        let JsonRpcMessage::Request(sent) = message else { return None };
        sent.request.extensions().get().cloned()
    }

    fn show(&self, text: &str, is_noise: bool) {
        self.0.see_frame(Frame { text, is_line: false, is_noise });
    }
}

/// A transport that reports its traffic, and hands on progress in the order of its arrival.
pub struct Tapped<T> {
    pub inner: T,
    pub ears: Arc<Ears>,
    pub observer: Arc<dyn Observer>,
    pub open: Option<DropGuard>,
    /// Ends it where the transport itself would wait on.
    pub gone: CancellationToken,
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Tapped<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        mut message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        if let JsonRpcMessage::Request(sent) = &message
            && let Some(ear) = sent.request.extensions().get::<Ear>()
            && let Some(token) = sent.request.get_meta().get_progress_token()
        {
            self.ears.add(token, ear.clone());
        }
        if self.observer.wants_traffic()
            && let Ok(json) =
                outgoing::encode(&message).and_then(|text| crate::json::parse_keeping_digits(&text))
        {
            self.observer.see(Event::Sent(&json));
        }
        if self.observer.wants_traffic()
            && let JsonRpcMessage::Request(sent) = &mut message
        {
            sent.request.extensions_mut().insert(FrameTap(self.observer.clone()));
        }
        self.inner.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let Some(message) = self.gone.run_until_cancelled(self.inner.receive()).await.flatten() else {
            self.open = None;
            return None;
        };
        if self.observer.wants_traffic()
            && let Ok(json) = serde_json::to_value(&message)
        {
            self.observer.see(Event::Received(&json));
        }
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

fn text_of(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into_owned())
}
