//! How long a provider may send nothing.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use common::Code;

use crate::failure::{Failure, MODEL_ERROR};

#[derive(Clone, Copy)]
pub struct SilenceLimit {
    pub time: Duration,
    /// Whether a request that passes the limit is sent again.
    pub is_retried: bool,
}

impl SilenceLimit {
    /// What `read` gives, unless it takes longer than the limit.
    pub async fn within<T>(self, read: impl Future<Output = reqwest::Result<T>>) -> Result<T, Failure> {
        match tokio::time::timeout(self.time, read).await {
            Ok(outcome) => outcome.map_err(|error| Failure::of_transport(error, self.time)),
            Err(_) => {
                let code = if self.is_retried { MODEL_ERROR } else { Code::TIMEOUT };
                Err(Failure::lasting(code, format!("was silent for {} s", self.time.as_secs_f64())))
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct SilenceLimits {
    /// Until the reply's first token. Headers, pings and opening events may come long before that.
    pub first_token: SilenceLimit,
    pub between_chunks: SilenceLimit,
}

/// Knows which of the limits holds for one response.
pub struct SilenceClock {
    limits: SilenceLimits,
    has_token: AtomicBool,
}

impl SilenceClock {
    pub fn new(limits: SilenceLimits) -> SilenceClock {
        SilenceClock { limits, has_token: AtomicBool::new(false) }
    }

    pub fn note_token(&self) {
        self.has_token.store(true, Ordering::Relaxed);
    }

    pub fn limit(&self) -> SilenceLimit {
        if self.has_token.load(Ordering::Relaxed) {
            self.limits.between_chunks
        } else {
            self.limits.first_token
        }
    }
}
