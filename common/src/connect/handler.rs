//! What a server sends of its own accord, and which running request that belongs to.

use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::{
    ClientConfig, ClientResult, ErrorCode, ProgressNotificationParam, ProgressToken, ServerNotification,
    ServerRequest,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleClient, Service};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::{Change, Event, Observer};
use crate::Progress;

pub enum Aside {
    Progress(Progress),
    /// The parameters of an elicitation.
    Question(Value, oneshot::Sender<Value>),
}

/// It travels with a request, as an extension.
#[derive(Clone)]
pub struct Ear {
    pub asides: mpsc::Sender<Aside>,
    pub owner: Arc<str>,
}

/// The requests that are running.
#[derive(Default)]
pub struct Ears(Mutex<Vec<(ProgressToken, Ear)>>);

impl Ears {
    pub fn add(&self, token: ProgressToken, ear: Ear) {
        let mut ears = self.0.lock();
        ears.retain(|(_, ear)| !ear.asides.is_closed());
        ears.push((token, ear));
    }

    pub fn report(&self, notice: &ProgressNotificationParam) {
        if let Some((_, ear)) = self.0.lock().iter().find(|(token, _)| *token == notice.progress_token) {
            let progress =
                Progress { done: notice.progress, total: notice.total, message: notice.message.clone() };
            // A caller that lags behind misses some.
            let _ = ear.asides.try_send(Aside::Progress(progress));
        }
    }

    /// Older revisions do not say which call a question is about, so it is put only where one owner has them all.
    fn for_question(&self) -> Option<Ear> {
        let ears = self.0.lock();
        let mut running = ears.iter().rev().map(|(_, ear)| ear).filter(|ear| !ear.asides.is_closed());
        let latest = running.next()?;
        running.all(|other| other.owner == latest.owner).then(|| latest.clone())
    }
}

pub struct Handler {
    pub config: ClientConfig,
    pub ears: Arc<Ears>,
    pub observer: Arc<dyn Observer>,
}

pub fn unanswered() -> Value {
    json!({"action": "cancel"})
}

pub fn change(notification: &ServerNotification) -> Option<Change> {
    match notification {
        ServerNotification::ToolListChangedNotification(_) => Some(Change::Tools),
        ServerNotification::PromptListChangedNotification(_) => Some(Change::Prompts),
        ServerNotification::ResourceListChangedNotification(_) => Some(Change::Resources),
        _ => None,
    }
}

impl Handler {
    async fn ask(&self, question: Value) -> Option<Value> {
        let (reply, answer) = oneshot::channel();
        self.ears.for_question()?.asides.send(Aside::Question(question, reply)).await.ok()?;
        answer.await.ok()
    }
}

impl Service<RoleClient> for Handler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        match request {
            ServerRequest::PingRequest(_) => Ok(ClientResult::empty(())),
            ServerRequest::ElicitRequest(request) => {
                let question = serde_json::to_value(request.params).unwrap_or_default();
                let answer = serde_json::from_value(self.ask(question).await.unwrap_or_else(unanswered));
                answer
                    .map(ClientResult::ElicitResult)
                    .map_err(|error| ErrorData::internal_error(error.to_string(), None))
            }
            _ => {
                Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "This client offers only elicitation.", None))
            }
        }
    }

    async fn handle_notification(
        &self,
        notice: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        change(&notice).into_iter().for_each(|change| self.observer.see(Event::Changed(change)));
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        self.config.clone()
    }
}
