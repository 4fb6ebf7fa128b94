//! Approvals and other questions that wait for someone at a page.

use std::sync::Arc;

use common::{Asked, Client, Code, Error, Members, Result, random};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::oneshot;

struct Question {
    id: String,
    /// The conversation, or the call from the tools page.
    owner: String,
    params: Value,
    reply: oneshot::Sender<Answer>,
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    action: Action,
    #[serde(default)]
    content: Members,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Accept,
    Decline,
    Cancel,
}

#[derive(Default)]
pub struct Questions(Mutex<Vec<Question>>);

impl Questions {
    pub fn of(&self, owner: &str) -> Vec<Value> {
        let shown = |own: &Question| json!({"id": own.id, "message": own.params["message"], "schema": own.params["requestedSchema"], "url": own.params["url"]});
        self.0.lock().iter().filter(|own| own.owner == owner).map(shown).collect()
    }

    fn take(&self, id: &str) -> Option<Question> {
        self.0.lock().extract_if(.., |own| own.id == id).next()
    }

    pub fn answer(&self, id: &str, answer: Answer) -> Result<()> {
        let sent = self.take(id).and_then(|question| question.reply.send(answer).ok());
        sent.ok_or_else(|| {
            Error::new(Code::NOT_FOUND, "That question has been answered, or has run out of time.")
        })
    }
}

pub struct Asker {
    pub questions: Arc<Questions>,
    pub owner: String,
    pub on_change: Box<dyn Fn() + Send + Sync>,
}

/// Takes the question back when nobody waits for its answer any more.
struct Open<'a>(&'a Asker, String);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.0.questions.take(&self.1);
        (self.0.on_change)();
    }
}

impl Client for Asker {
    fn can_elicit(&self) -> bool {
        true
    }

    fn elicit(&self, params: Value) -> Asked<'_, Option<Value>> {
        Box::pin(async move {
            let ((reply, answer), open) = (oneshot::channel(), Open(self, random::handle()?));
            self.questions.0.lock().push(Question {
                id: open.1.clone(),
                owner: self.owner.clone(),
                params,
                reply,
            });
            (self.on_change)();
            Ok(Some(answer.await.map_or_else(|_| json!({"action": "cancel"}), |answer| json!(answer))))
        })
    }
}
