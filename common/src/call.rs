//! What running work knows about its caller.

use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use crate::{Code, Error, Result};

/// How long a blocking wait may go without looking at [`Call::check`].
pub const POLL_CANCELLATION: std::time::Duration = std::time::Duration::from_millis(50);

/// One call of a tool. Long work checks it for cancellation and tells it what is going on.
#[derive(Clone, Default)]
pub struct Call {
    cancel: CancellationToken,
    caller: Option<String>,
    owner: Option<Arc<str>>,
    headers: Headers,
    hosts_apps: bool,
    client: Option<Arc<dyn Client>>,
    notes: Arc<Mutex<Notes>>,
}

/// Those of an HTTP request, with their names in lower case. They hold credentials.
#[derive(Clone, Default)]
pub struct Headers(Arc<[(String, String)]>);

impl Headers {
    /// One that is no text is left out.
    pub fn of<'h>(given: impl Iterator<Item = (&'h str, &'h [u8])>) -> Headers {
        let as_text =
            |(name, value): (&str, _)| Some((name.to_owned(), str::from_utf8(value).ok()?.to_owned()));
        Headers(given.filter_map(as_text).collect())
    }

    /// Whether the call came by another way than HTTP.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }
}

pub type Asked<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>;

/// The client, as far as it can be asked things. A tool asks before it changes anything and passes errors on,
/// since the newest protocol revision ends the call with the question and repeats it with the answer.
pub trait Client: Send + Sync {
    fn can_elicit(&self) -> bool;

    /// The user's answer to an elicitation with `params`, or `None` if the client cannot ask them.
    fn elicit(&self, params: Value) -> Asked<'_, Option<Value>>;

    fn can_sample(&self) -> bool {
        false
    }

    /// What the client's model makes of `params`, or `None` if it lends none.
    fn sample(&self, _params: Value) -> Asked<'_, Option<Value>> {
        Box::pin(async { Ok(None) })
    }

    /// The local folders that the client works in, or `None` if it names no roots.
    fn roots(&self) -> Asked<'_, Option<Vec<PathBuf>>> {
        Box::pin(async { Ok(None) })
    }

    fn progress(&self, _: Progress) {}
}

/// What another server reports of its work.
#[derive(Debug, Clone)]
pub struct Progress {
    pub done: f64,
    pub total: Option<f64>,
    pub message: Option<String>,
}

#[derive(Default)]
struct Notes {
    status: Option<String>,
    share: Option<(usize, usize)>,
    has_asked: bool,
    audited: Map<String, Value>,
}

impl Call {
    pub fn new(cancel: CancellationToken, caller: Option<String>) -> Self {
        Call { cancel, caller, ..Call::default() }
    }

    pub fn with_client(self, client: Arc<dyn Client>) -> Self {
        Call { client: Some(client), ..self }
    }

    pub fn cancelled_by(self, cancel: CancellationToken) -> Self {
        Call { cancel, ..self }
    }

    /// A call that ends with this one, and what ends it alone.
    pub fn branch(&self) -> (Call, CancellationToken) {
        let cancel = self.cancel.child_token();
        (self.clone().cancelled_by(cancel.clone()), cancel)
    }

    pub fn with_headers(self, headers: Headers) -> Self {
        Call { headers, ..self }
    }

    pub fn headers(&self) -> &Headers {
        &self.headers
    }

    pub fn with_app_host(self, hosts_apps: bool) -> Self {
        Call { hosts_apps, ..self }
    }

    /// Whether the client has declared the MCP Apps extension, and so keeps an app's own tools from its model.
    pub fn hosts_apps(&self) -> bool {
        self.hosts_apps
    }

    pub fn owned_by(self, owner: &str) -> Self {
        Call { owner: Some(owner.into()), ..self }
    }

    /// The id of the HTTP session, or the goal, that the call belongs to. It is empty where there is none.
    pub fn owner(&self) -> &str {
        self.owner.as_deref().unwrap_or_default()
    }

    /// Whether the user agrees, or `None` if the client cannot ask them.
    pub async fn confirm(&self, question: &str) -> Result<Option<bool>> {
        // With no fields, accepting is the whole answer.
        let form = json!({"mode": "form", "message": question, "requestedSchema": {"type": "object", "properties": {}}});
        Ok(self.elicit(form).await?.map(|answer| answer["action"] == "accept"))
    }

    pub fn can_elicit(&self) -> bool {
        self.client.as_ref().is_some_and(|client| client.can_elicit())
    }

    pub async fn elicit(&self, params: Value) -> Result<Option<Value>> {
        let Some(client) = &self.client else { return Ok(None) };
        self.notes.lock().has_asked = true;
        client.elicit(params).await
    }

    pub fn can_sample(&self) -> bool {
        self.client.as_ref().is_some_and(|client| client.can_sample())
    }

    pub async fn sample(&self, params: Value) -> Result<Option<Value>> {
        let Some(client) = &self.client else { return Ok(None) };
        client.sample(params).await
    }

    /// Whether the outcome may rest on an answer of the user's.
    pub fn has_asked(&self) -> bool {
        self.notes.lock().has_asked
    }

    pub fn progress(&self, progress: Progress) {
        self.client.iter().for_each(|client| client.progress(progress.clone()));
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

    /// The same for work that can be counted, of which a terminal shows a bar.
    pub fn advance(&self, what: &str, done: usize, total: usize) {
        let mut notes = self.notes.lock();
        notes.status = Some(if total > 1 { format!("{what}: {done} of {total}") } else { what.to_owned() });
        notes.share = Some((done, total));
    }

    pub fn share(&self) -> Option<(usize, usize)> {
        self.notes.lock().share
    }

    pub fn status(&self) -> Option<String> {
        self.notes.lock().status.clone()
    }

    fn cancellation() -> Error {
        Error::new(Code::CANCELLED, "The call was cancelled.")
    }
}
