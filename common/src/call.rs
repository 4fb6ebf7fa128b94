//! What running work knows about its caller.

use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use crate::{Code, Error, Result};

/// One call of a tool. Long work checks it for cancellation and tells it what is going on.
#[derive(Clone, Default)]
pub struct Call {
    cancel: CancellationToken,
    caller: Option<String>,
    client: Option<Arc<dyn Client>>,
    notes: Arc<Mutex<Notes>>,
}

pub type Asked<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>;

/// The client, as far as it can be asked things. A tool asks before it changes anything and passes errors on,
/// since the newest protocol revision ends the call with the question and repeats it with the answer.
pub trait Client: Send + Sync {
    /// Whether the user agrees, or `None` if the client cannot ask them.
    fn confirm<'a>(&'a self, question: &'a str) -> Asked<'a, Option<bool>>;

    /// The local folders that the client works in, or `None` if it names no roots.
    fn roots(&self) -> Asked<'_, Option<Vec<PathBuf>>>;
}

#[derive(Default)]
struct Notes {
    status: Option<String>,
    audited: Map<String, Value>,
}

impl Call {
    pub fn new(cancel: CancellationToken, caller: Option<String>) -> Self {
        Call { cancel, caller, client: None, notes: Arc::default() }
    }

    pub fn with_client(self, client: Arc<dyn Client>) -> Self {
        Call { client: Some(client), ..self }
    }

    pub async fn confirm(&self, question: &str) -> Result<Option<bool>> {
        let Some(client) = &self.client else { return Ok(None) };
        client.confirm(question).await
    }

    pub async fn roots(&self) -> Result<Option<Vec<PathBuf>>> {
        let Some(client) = &self.client else { return Ok(None) };
        client.roots().await
    }

    /// The name under which the server's gate admitted the request.
    pub fn caller(&self) -> Option<&str> {
        self.caller.as_deref()
    }

    /// Adds a key to this call's line in the audit log.
    pub fn audit(&self, key: &str, value: impl Into<Value>) {
        self.notes.lock().audited.insert(key.to_owned(), value.into());
    }

    pub fn take_audited(&self) -> Map<String, Value> {
        std::mem::take(&mut self.notes.lock().audited)
    }

    /// Fails once the caller has given up.
    pub fn check(&self) -> Result<()> {
        if self.cancel.is_cancelled() { Err(Call::cancellation()) } else { Ok(()) }
    }

    /// Resolves, to the error to return, once the caller has given up.
    pub async fn cancelled(&self) -> Error {
        self.cancel.cancelled().await;
        Call::cancellation()
    }

    /// Sets the message of the progress notices, which are sent each second without further ado.
    pub fn report(&self, status: impl Into<String>) {
        self.notes.lock().status = Some(status.into());
    }

    pub fn status(&self) -> Option<String> {
        self.notes.lock().status.clone()
    }

    fn cancellation() -> Error {
        Error::new(Code::CANCELLED, "The call was cancelled.")
    }
}
