//! What running work knows about its caller.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{Code, Error, Result};

/// One call of a tool. Long work checks it for cancellation and tells it what is going on.
#[derive(Clone, Default)]
pub struct Call {
    cancel: CancellationToken,
    status: Arc<Mutex<Option<String>>>,
}

impl Call {
    pub fn new(cancel: CancellationToken) -> Self {
        Call { cancel, status: Arc::default() }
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
        *self.status.lock() = Some(status.into());
    }

    pub fn status(&self) -> Option<String> {
        self.status.lock().clone()
    }

    fn cancellation() -> Error {
        Error::new(Code::CANCELLED, "The call was cancelled.")
    }
}
