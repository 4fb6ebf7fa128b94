//! A request that has no answer yet.

use rmcp::service::{RequestHandle, ServiceRole};

/// Tells the other side when it is dropped. Its holder empties it once the answer has come.
pub struct Pending<R: ServiceRole>(pub Option<RequestHandle<R>>);

impl<R: ServiceRole> Drop for Pending<R> {
    fn drop(&mut self) {
        if let Some((handle, runtime)) = self.0.take().zip(tokio::runtime::Handle::try_current().ok()) {
            runtime.spawn(handle.cancel(Some("The caller gave up.".to_owned())));
        }
    }
}
